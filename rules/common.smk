from functools import cache
from pathlib import Path

from grids_core.config import ATTACKS
from grids_core.places import WORKFLOW
from grids_core.study import launch, status
from grids_core.study.monitoring import evaluations, monitored, tables_record
from grids_core.study.signing import EXTRACTORS, SignatureStudy

with launch.plain_errors():
    if workflow.is_main_process:
        study = launch.plan_study(
            launch.study_config(config, from_file=bool(workflow.overwrite_configfiles)),
            may_download=not workflow.output_settings.dryrun,
        )
    else:
        study = launch.current_study()

signing = SignatureStudy(study)
MONITORS = monitored(study)
RESULTS = study.results.as_posix()
CONDITION = f"{RESULTS}/conditions/{{condition}}"
TARGETS = {
    f"{study.folder(condition).as_posix()}{slash}": condition
    for condition in study.conditions.values()
    for slash in ("", "/")
}
WITH_CONDA = any(
    method.name == "CONDA" for method in workflow.deployment_settings.deployment_method
)
CONDITIONS_EMBEDDED_AT_ONCE = {"local": 2, "cluster": 4}


wildcard_constraints:
    condition=r"[^/]+/[^/]+(/[-+.e\d]+)?",
    algorithm=r"[^/]+",
    system=r"[a-z]+",
    task=r"[a-z]+",
    on=r"[a-z]+",
    part=r"\d+",
    model=r"[^/]+",
    shard=r"s[01]*",
    key=r"[0-9a-f]{16}",


def conditions_made(by_gradient):
    """A wildcard constraint."""
    is_attack = f"({'|'.join(ATTACKS)})/"
    return rf"[^/]+/(?{'=' if by_gradient else '!'}{is_attack})[^/]+(/[-+.e\d]+)?"


def wants(target):
    """Whether this run is for the GRIDS study ("all"), or for "signatures"."""
    targets = set(workflow.dag_settings.targets) or {"all"}
    return target in targets or (target == "all" and "signatures" not in targets)


def condition_of(wildcards):
    return study.conditions[wildcards.condition]


def each_shard(name, condition):
    return [name(condition, shard) for shard in study.shards]


def results_of(condition):
    """What a finished condition keeps."""
    kept = each_shard(study.audio, condition) + study.measures(condition)
    if study.config.keep_embeddings:
        kept += each_shard(study.embeddings, condition)
    return list(map(str, kept))


@cache
def wanted_conditions():
    """Those that the targets of this run need, in the order of measurement."""
    targets = set(workflow.dag_settings.targets)
    if not targets or "all" in targets:
        return list(study.conditions.values())
    named = [TARGETS[target] for target in targets if target in TARGETS]
    needed = {*named, *(condition.clean for condition in named)}
    return [condition for condition in study.conditions.values() if condition in needed]


@cache
def measured_before():
    """For each unmeasured condition, the one whose embeddings must be gone before it makes any."""
    if study.config.keep_embeddings or not workflow.is_main_process:
        return {}
    waiting = [each for each in wanted_conditions() if not study.lid(each).exists()]
    window = CONDITIONS_EMBEDDED_AT_ONCE["cluster" if on_cluster() else "local"]
    return dict(zip(waiting[window:], waiting))


def turn_to_embed(wildcards):
    condition = condition_of(wildcards)
    earlier = measured_before().get(condition)
    if earlier is None or study.embeddings(condition, wildcards.shard).exists():
        return []
    return ancient(str(study.lid(earlier)))


def drop_default_rate_limit():
    """Snakemake polls for it once a second for every job that has ended, however long ago."""
    limiter = workflow.scheduler.job_rate_limiter
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def begin_run():
    drop_default_rate_limit()
    with launch.plain_errors():
        if on_cluster():
            study.plan.on_cluster = True
            if study.config.device == "auto":  # a job that was given a GPU must use it
                study.config.device = "cuda" if site().gpu_request else "cpu"
        launch.tell_jobs(WITH_CONDA)
        cores = site().cores if on_cluster() else workflow.cores
        launch.begin(study, work_left(), cores)


def work_left():
    work = []
    if wants("all"):
        conditions = wanted_conditions() or study.conditions.values()
        work += status.jobs_left(study, conditions)
        if len(conditions) == len(study.conditions):
            work += status.monitor_jobs_left(study)
    if wants("signatures"):
        signing.splits  # refuses a corpus with too few speakers
        work += status.signature_jobs_left(signing)
    return work
