"""How far a study has come, and an estimate of the work left."""

from collections.abc import Iterable
from pathlib import Path

from grids_core.study.costs import Cost, job_cost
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
        stage = "attack" if condition.is_attack else "perturb"
        costs += [job_cost(study, stage, condition, shard) for shard in unmade]
        if unmade or not study.lid(condition).exists():
            bare = [s for s in study.shards if not study.embeddings(condition, s).exists()]
            costs += [job_cost(study, "embed", condition, shard) for shard in bare]
            costs.append(job_cost(study, "lid", condition))
    return costs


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
        rows = [
            [model, *(f"{snr:g} dB" for snr in snrs)],
            ["clean", state(study, Condition(model))],
        ]
        rows += [
            [kind, *(state(study, Condition(model, kind, snr)) for snr in snrs)]
            for kind in study.config.perturbations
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
    report = study.record().exists() and (study.results / "report.html").exists()
    lines += ["", f"Tables and report: {'done' if report else 'to do'}.", f"{disk}."]
    return "\n".join([*lines, work_left(jobs_left(study, study.conditions.values()), cores)])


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
