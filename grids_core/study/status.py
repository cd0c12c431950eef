"""How far a study has come, and an estimate of the work left."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from pathlib import Path

from grids_core.signatures.classes import ALGORITHMS, ON_RECOGNISER
from grids_core.study.costs import Cost, job_cost, monitor_cost, signature_cost
from grids_core.study.monitoring import monitored, tables_record
from grids_core.study.signing import EXTRACTORS, SignatureStudy
from grids_core.study.study import Condition, Study


def state(study: Study, condition: Condition) -> str:
    files = [*(study.audio(condition, shard) for shard in study.shards), *study.measures(condition)]
    if all(file.exists() for file in files):
        return "done"
    saved = (any(study.saved_batches(condition, shard).glob("*.parquet")) for shard in study.shards)
    return "partly" if any(file.exists() for file in files) or any(saved) else "missing"


def jobs_left(study: Study, conditions: Iterable[Condition]) -> list[Cost]:
    costs = []
    for condition in conditions:
        unmade = [shard for shard in study.shards if not study.audio(condition, shard).exists()]
        stage = "attack" if condition.is_made_by_gradient else "perturb"
        costs += [job_cost(study, stage, condition, shard) for shard in unmade]
        if unmade or not study.lid(condition).exists():
            bare = [s for s in study.shards if not study.embeddings(condition, s).exists()]
            costs += [job_cost(study, "embed", condition, shard) for shard in bare]
            costs.append(job_cost(study, "lid", condition))
    return costs


def monitor_jobs_left(study: Study) -> list[Cost]:
    costs = []
    for each in monitored(study).values():
        jobs = [
            (each.banks(), "banks", None),
            *((each.described(condition), "describe", None) for condition in each.conditions),
            *((each.varied(shard), "vary", shard) for shard in each.shards),
            (each.record(), "fit", None),
            (each.evaluation()[0], "evaluate", None),
        ]
        costs += [
            monitor_cost(each, stage, shard) for path, stage, shard in jobs if not path.exists()
        ]
    return costs


def signature_jobs_left(signing: SignatureStudy) -> list[Cost]:
    cost = partial(signature_cost, signing)
    jobs = [
        (signing.victim(), cost("victim")),
        *(
            (signing.forged(a, shard), cost("forge", a))
            for a in ALGORITHMS
            for shard in signing.shards
        ),
        *(
            (signing.forged_on_recogniser(a), cost("forge_on_recogniser"))
            for a in ON_RECOGNISER
            if signing.recogniser
        ),
        *((signing.extractor(*each), cost("extract", system=each[0])) for each in EXTRACTORS),
    ]
    return [job for path, job in jobs if not path.exists()]


def work_left(costs: list[Cost], cores: int) -> str:
    if not costs:
        return "Work left: no audio to make or measure."
    on_cpu = sum(cost.seconds(1, gpu=False) for cost in costs) / cores
    on_gpu = sum(cost.seconds(1, gpu=True) for cost in costs)
    return (
        f"Work left, estimated: {_duration(on_cpu)} on {cores} CPU core{'s' * (cores > 1)}, "
        f"or {_duration(on_gpu)} on one H100."
    )


def describe(study: Study, cores: int) -> str:
    snrs, lines = sorted(study.config.snrs), [size(study)]
    for model in sorted(study.plan.sources):
        own = (each for each in study.conditions.values() if each.model == model)
        rows = [[model, *(f"{snr:g} dB" for snr in snrs)]] + [
            [kind, *(state(study, each) for each in conditions)]
            for kind, conditions in groupby(own, lambda each: each.perturbation)
        ]
        first = max(len(row[0]) for row in rows) + 2
        lines += [
            "",
            *(f"{r[0]:{first}}" + "".join(f"{c:9}" for c in r[1:]).rstrip() for r in rows),
        ]
    superseded = sum(_bytes(study.superseded(c)) for c in study.conditions.values())
    disk = f"Disk used in {study.results}: {_size(_bytes(study.results))}"
    if superseded:
        disk += f", of which {_size(superseded)} is superseded attacks"
    report = tables_record(study).exists() and (study.results / "report.html").exists()
    lines += ["", f"Tables and report: {'done' if report else 'to do'}.", f"{disk}."]
    lines.append(
        work_left(jobs_left(study, study.conditions.values()) + monitor_jobs_left(study), cores)
    )
    if (signing := SignatureStudy(study)).work.exists():
        lines.append(f"Signatures. {work_left(signature_jobs_left(signing), cores)}")
    return "\n".join(lines)


def size(study: Study) -> str:
    audio = _duration(sum(utterance.seconds for utterance in study.utterances))
    return f"{len(study.utterances)} utterances ({audio}), {len(study.conditions)} conditions."


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
