"""The study's tables, and the record of how they were made."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from grids_core.errors import GridsError
from grids_core.files import write_text
from grids_core.stages import storage
from grids_core.stages.excerpts import excerpts
from grids_core.study.monitoring import monitored, tables_record
from grids_core.study.study import Condition, Study
from grids_core.summary.condition import condition_row, layer_rows, utterance_rows
from grids_core.summary.correlations import correlation_rows
from grids_core.summary.measured import Measured
from grids_core.summary.spreadsheet import write_csv

CORRELATION_SCHEMA = storage.schema(
    "model scope perturbation measure against",
    "snr pearson pearson_low pearson_high spearman",
    "k points",
)


def tables(study: Study) -> None:
    runs = {name: _runs(study, condition) for name, condition in study.conditions.items()}
    _check_one_revision(study, runs)
    measured = {condition: Measured(study, condition) for condition in study.conditions.values()}
    pairs = [(each, measured[condition.clean]) for condition, each in measured.items()]
    conditions = pl.concat(condition_row(*pair) for pair in pairs)
    correlations = [
        row
        for clean in (measured[Condition(model)] for model in sorted(study.plan.sources))
        for row in correlation_rows(
            [e for e, own in pairs if own is clean and e is not clean], clean
        )
    ]
    found = {
        "layers": pl.concat(layer_rows(*pair) for pair in pairs),
        "conditions": conditions,
        "utterances": pl.concat(utterance_rows(*pair) for pair in pairs),
        "correlations": pl.from_dicts(correlations, CORRELATION_SCHEMA).fill_nan(None),
        **_detection(study, conditions),
    }

    # The record vouches for the tables: the old one goes before they change, the new one after.
    record, made = tables_record(study), storage.provenance(study)
    for outdated in record.parent.glob("study-*.json"):
        outdated.unlink()
    storage.write_tables(study, found)
    storage.write_parquet(study.excerpts(), excerpts(study), made)
    write_text(record, json.dumps(made | {"conditions": runs}, indent=1))


def summarise(study: Study, condition: Condition) -> None:
    """One condition's row, for a run that asks for nothing else."""
    row = condition_row(Measured(study, condition), Measured(study, condition.clean))
    for outdated in study.folder(condition).glob("summary-*.csv"):
        outdated.unlink()
    write_csv(study.summary(condition), row)
    print(row.select("realised_snr", "k", "lid", "delta_lid", "wer", "delta_wer", "success_rate"))


def _detection(study: Study, conditions: pl.DataFrame) -> dict[str, pl.DataFrame]:
    models = [model for model in sorted(study.plan.sources) if study.detection_tasks(model)]
    evaluations = [monitoring.evaluation() for monitoring in monitored(study).values()]

    def gathered(paths: list[Path], schema: Any) -> pl.DataFrame:
        return pl.concat([pl.DataFrame(schema=schema), *map(storage.read_parquet, paths)])

    scores = gathered(
        [*map(study.detection, models), *(e[0] for e in evaluations)], storage.DETECTION_SCHEMA
    )
    attacks = conditions.select(
        "model", "snr", "realised_snr", "success_rate", attack="perturbation"
    )
    task, curve = ["model", "attack", "snr"], ["false_alarms", "hits"]
    return {
        "detection": scores.drop(curve).join(
            attacks, task, nulls_equal=True, maintain_order="left"
        ),
        "roc": scores.select(*task, "detector", *curve).explode(curve),
        "monitor": gathered([each[1] for each in evaluations], storage.MONITOR_SCHEMA),
    }


def _runs(study: Study, condition: Condition) -> dict[str, list[dict[str, Any]]]:
    """For each stage, the distinct checkpoints, hardware and libraries that it ran with."""
    files = {
        "attack": [
            study.audio(condition, shard) for shard in study.shards if condition.is_made_by_gradient
        ],
        "embed": [study.transcripts(condition, shard) for shard in study.shards],
        "lid": [study.lid(condition)],
    }
    found: dict[str, list[dict[str, Any]]] = {}
    for stage, paths in files.items():
        for made in map(storage.read_provenance, paths):
            for run in made["runs"]:
                described = run | {"libraries": made["libraries"]}
                if described not in found.setdefault(stage, []):
                    found[stage].append(described)
    return found


def _check_one_revision(study: Study, runs: dict[str, dict[str, list[dict[str, Any]]]]) -> None:
    """A hub model that was fetched twice may have changed in between."""
    for model in study.plan.sources:
        revisions: dict[str, str] = {}
        for name, stages in runs.items():
            used = [run.get("checkpoints", {}) for stage in stages.values() for run in stage]
            for checkpoint, revision in (pair for each in used for pair in each.items()):
                mine = study.conditions[name].model == model
                if mine and revisions.setdefault(checkpoint, revision) != revision:
                    raise GridsError(
                        f"{name} used {checkpoint} at revision {revision}, and other conditions at "
                        f"{revisions[checkpoint]}; set the model's `revision` to one of them"
                    )
