"""The paper's detector for each of one model's attacks and SNRs."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from grids_core.detection.paper import out_of_fold_scores, utterance_folds
from grids_core.metrics import detection_metrics, roc, speaker_weights
from grids_core.stages import storage
from grids_core.study.study import Condition, Study

FALSE_ALARMS = np.concatenate([np.arange(10) / 100, np.arange(2, 21) / 20])  # of the ROC curves


def detect(study: Study, model: str) -> None:
    detector, rows = study.config.detector, []
    ids, speakers = np.array([(each.id, each.voice) for each in study.utterances]).T
    for attack in study.detection_tasks(model):
        conditions = [attack, *study.benign_beside(attack)]
        features = np.concatenate([lid_features(study, each, list(ids)) for each in conditions])
        is_attack = np.arange(len(features)) < len(ids)
        folds = utterance_folds(np.tile(ids, len(conditions)), study.config.seed)
        scores = out_of_fold_scores(features, is_attack, folds, c=detector.c)
        setting = {"detector": "paper", "pool": "condition", "k": detector.k}
        rows.append(
            detection_row(
                study, attack, setting, is_attack, scores, np.tile(speakers, len(conditions))
            )
        )
    write_detection(study, study.detection(model), rows)


def lid_features(study: Study, condition: Condition, ids: list[str]) -> np.ndarray:
    """Eq. 6: [utterances, layers] of harmonic mean LIDs."""
    sums = storage.read_parquet(study.lid(condition)).filter(k=study.config.detector.k)
    lid = pl.col("weight").sum() / pl.col("inverse_sum").sum()
    by_layer = sums.group_by("layer", "utterance", maintain_order=True).agg(lid=lid)
    wide = by_layer.pivot("layer", index="utterance", values="lid")
    return (
        pl.DataFrame({"utterance": ids})
        .join(wide, "utterance", maintain_order="left")
        .drop("utterance")
        .to_numpy()
    )


def detection_row(
    study: Study,
    attack: Condition,
    setting: dict[str, Any],
    is_attack: np.ndarray,
    scores: np.ndarray,
    speakers: np.ndarray,
) -> dict[str, Any]:
    weights = speaker_weights(speakers, study.config.seed)
    (alarms,), (hits,), _ = roc(is_attack, scores, weights[:1])
    return {
        "model": attack.model,
        "attack": attack.perturbation,
        "snr": attack.snr,
        "benign": " ".join(
            dict.fromkeys(each.perturbation for each in study.benign_beside(attack))
        ),
        **setting,
        **detection_metrics(is_attack, scores, weights),
        "false_alarms": FALSE_ALARMS.tolist(),
        "hits": hits[np.searchsorted(alarms, FALSE_ALARMS, "right") - 1].tolist(),
    }


def write_detection(study: Study, path: Path, rows: list[dict[str, Any]]) -> None:
    table = pl.from_dicts(rows, storage.DETECTION_SCHEMA).fill_nan(None)
    storage.write_parquet(path, table, storage.provenance(study))
