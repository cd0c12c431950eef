from grids_core.study import requests
from grids_core.study.costs import job_cost, monitor_cost, signature_cost

LOCAL_GPUS = 0 if study.config.device == "cpu" else requests.gpus_here()


def on_cluster():
    return workflow.non_local_exec or workflow.remote_exec


@cache
def site():
    """The site file of the working folder, or else the workflow's own."""
    own = Path("slurm/site.yaml")
    with launch.plain_errors():
        found = requests.read_site(own if own.exists() else WORKFLOW / own)
    if study.config.device == "cpu":
        found.gpu_request = None
    return found


def environment(wildcards):
    gpu = site().gpu_request if on_cluster() else LOCAL_GPUS
    return str(WORKFLOW / "envs" / ("gpu.yaml" if gpu else "cpu.yaml"))


@cache
def cost(stage, condition=None, shard=None, model=None, algorithm="", system="", **_):
    if stage in ("perturb", "attack", "embed", "lid"):
        return job_cost(study, stage, study.conditions[condition], shard)
    if model or condition:
        monitoring = MONITORS[model or study.conditions[condition].model]
        return monitor_cost(monitoring, stage, shard)
    return signature_cost(signing, stage, algorithm, system)


def threads_of(stage, **known):
    def count(wildcards):
        job = cost(stage, **known, **dict(wildcards.items()))
        if on_cluster():
            return requests.threads(job, site().cores, gpus=site().gives_gpu(stage))
        return requests.threads(job, workflow._cores or 1, LOCAL_GPUS)

    return count


def resources_of(stage, **known):
    def resource(name):
        def amount(wildcards, threads, attempt):
            job = cost(stage, **known, **dict(wildcards.items()))
            place = site() if on_cluster() else requests.Site(gpu_request=None)
            return place.request(job, threads, attempt)[name]

        return amount

    return {name: resource(name) for name in requests.Site().request(None, 1, 1)}
