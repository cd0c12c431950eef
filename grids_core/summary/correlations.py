"""How closely the change in LID follows the harm to transcripts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from grids_core.metrics import correlation, with_interval
from grids_core.summary.measured import MEASURES, Measured

LEAST_POINTS = 3


def correlation_rows(perturbed: list[Measured], clean: Measured) -> Iterator[dict[str, Any]]:
    """For one model: across its conditions, and across the utterances within each."""
    if not clean.words[clean.damage].count():
        return
    k, damage = clean.common_k, clean.damage
    for measure in MEASURES:
        about = {
            "model": clean.condition.model,
            "measure": measure,
            "against": damage,
            "k": clean.pooled.ks[k],
        }
        if len(perturbed) >= LEAST_POINTS:
            shifts = np.stack(
                [(each.overall(measure) - clean.overall(measure))[:, k] for each in perturbed], 1
            )
            harms = np.stack([each.mean(damage) for each in perturbed], 1)
            yield about | {"scope": "across"} | _figures(shifts, harms, np.ones_like(shifts))
        for each in perturbed if len(clean.words) >= LEAST_POINTS else ():
            shifts = each.utterance_lids(measure) - clean.utterance_lids(measure)
            place = {
                "scope": "within",
                "perturbation": each.condition.perturbation,
                "snr": each.condition.snr,
            }
            yield (
                about
                | place
                | _figures(shifts[None], each.words[damage].to_numpy()[None], each.weights)
            )


def _figures(shifts: np.ndarray, harms: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    known = ~np.isnan(shifts[0] + harms[0])
    first, second = (pl.Series(each[0, known]).rank().to_numpy() for each in (shifts, harms))
    spearman = correlation(first, second, np.ones(len(first)))
    pearson = with_interval("pearson", correlation(shifts, harms, weights))
    return pearson | {"spearman": float(spearman), "points": int(known.sum())}
