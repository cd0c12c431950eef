"""The paper's detector for each of one model's attacks and SNRs."""

import numpy as np
import polars as pl

from grids_core.detection.paper import out_of_fold_scores
from grids_core.metrics import detection_metrics
from grids_core.stages import storage
from grids_core.study.study import Condition, Study


def detect(study: Study, model: str) -> None:
    detector, rows = study.config.detector, []
    for attack in study.detection_tasks(model):
        benign = study.benign_beside(attack)
        features = [_features(study, condition) for condition in (attack, *benign)]
        stacked = pl.concat(features)
        is_attack = np.arange(len(stacked)) < len(features[0])
        scores = out_of_fold_scores(
            stacked.drop("utterance").to_numpy(),
            is_attack,
            stacked["utterance"].to_numpy(),
            c=detector.c,
            seed=study.config.seed,
        )
        task = {"model": model, "attack": attack.perturbation, "snr": attack.snr}
        setting = {
            "detector": "paper",
            "pool": "condition",
            "k": detector.k,
            "benign": " ".join(condition.perturbation for condition in benign),
        }
        rows.append(task | setting | detection_metrics(is_attack, scores))
    table = pl.DataFrame(rows)
    storage.write_parquet(study.detection(model), table, storage.provenance(study))


def _features(study: Study, condition: Condition) -> pl.DataFrame:
    """Eq. 6: a row for each utterance, and its harmonic mean LID in a column for each layer."""
    sums = storage.read_parquet(study.lid(condition)).filter(k=study.config.detector.k)
    lid = pl.col("weight").sum() / pl.col("inverse_sum").sum()
    by_layer = sums.group_by("layer", "utterance", maintain_order=True).agg(lid=lid)
    return by_layer.pivot("layer", index="utterance", values="lid").sort("utterance")
