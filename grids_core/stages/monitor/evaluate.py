"""The monitor's rows of the `detection` table beside its rivals', and the `monitor` table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from grids_core.detection.paper import classifier, out_of_fold_scores
from grids_core.monitor.evaluation import Tests
from grids_core.monitor.examples import Examples
from grids_core.monitor.rivals import RIVALS, K
from grids_core.stages import storage
from grids_core.stages.detect import detection_row, lid_features, write_detection
from grids_core.stages.job import Progress
from grids_core.study.monitoring import Monitoring
from grids_core.study.study import Study


def evaluate(study: Study, model: str) -> None:
    monitoring = Monitoring(study, model)
    examples, (detectors, results) = Examples.load(monitoring.examples()), monitoring.evaluation()
    tests = Tests(examples, study.config.monitor.false_alarms, study.config.seed)
    scores = {"monitor": tests.outcome.score} | {
        name: _rival_scores(examples, name) for name in RIVALS
    }
    progress = Progress(f"evaluate {model}", len(tests.attacks) + len(tests.channels))
    table = pl.from_dicts(
        [row | {"model": model} for row in tests.rows(progress.advance)], storage.MONITOR_SCHEMA
    )
    write_detection(study, detectors, list(_detection_rows(study, model, examples, scores)))
    storage.write_parquet(results, table.fill_nan(None), storage.provenance(study))


def _rival_scores(examples: Examples, name: str) -> np.ndarray:
    features, is_attack, folds = examples[name], examples["is_attack"], examples["fold"]
    if name != "lid-reference":
        return out_of_fold_scores(features, is_attack, folds, c=1)
    # The next fold's speakers fill the bank, and are neither tested nor trained on.
    scores = np.empty(len(examples))
    for fold in np.unique(folds):
        bank = (fold + 1) % features.shape[1]
        training = (folds != fold) & (folds != bank)
        fitted = classifier(1).fit(features[training, bank], is_attack[training])
        scores[folds == fold] = fitted.decision_function(features[folds == fold, bank])
    return scores


def _detection_rows(
    study: Study, model: str, examples: Examples, scores: dict[str, np.ndarray]
) -> Iterator[dict[str, Any]]:
    for attack in study.detection_tasks(model):
        members = {
            each: np.flatnonzero(examples["condition"] == str(each))
            for each in (attack, *study.benign_beside(attack))
        }
        rows = np.concatenate(list(members.values()))
        is_attack, groups = examples["is_attack"][rows], examples["group"][rows]
        lids = np.concatenate(
            [
                lid_features(study, each, examples["utterance"][own].tolist())
                for each, own in members.items()
            ]
        )
        papers = out_of_fold_scores(
            lids, is_attack, examples["fold"][rows], c=study.config.detector.c
        )
        setting: dict[str, Any] = {
            "detector": "lid-condition",
            "pool": "condition",
            "k": study.config.detector.k,
        }
        yield detection_row(study, attack, setting, is_attack, papers, groups)
        for name, found in scores.items():
            setting = {
                "detector": name,
                "pool": RIVALS.get(name),
                "k": K if RIVALS.get(name) else None,
            }
            yield detection_row(study, attack, setting, is_attack, found[rows], groups)
