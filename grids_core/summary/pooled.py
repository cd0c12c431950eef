"""A condition's LID by layer and overall (Eq. 2 to 5), its sampling error, and the choice of k."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

KEEP_FRACTION = 0.9


@dataclass(frozen=True)
class Pooled:
    """Arrays over [estimates, ks, layers]. Estimate 0 uses every query; when queries were
    sampled, each further one leaves a replicate out, for the jackknife."""

    ks: list[int]
    lid: np.ndarray
    undefined: np.ndarray  # [ks, layers]
    queries: int
    sampled_share: float

    @classmethod
    def from_sums(cls, sums: pl.DataFrame, frames: int) -> "Pooled":
        axes = [np.unique(sums[name], return_inverse=True) for name in ("replicate", "k", "layer")]
        cells = tuple(index for _, index in axes)

        def total(column: str) -> np.ndarray:
            out = np.zeros([len(values) for values, _ in axes])
            np.add.at(out, cells, sums[column].to_numpy())
            return out

        def estimates(column: str) -> np.ndarray:
            parts = total(column)
            whole = parts.sum(0, keepdims=True)
            return np.concatenate([whole, whole - parts]) if len(parts) > 1 else whole

        with np.errstate(invalid="ignore"):  # a layer may have no estimate at all
            lid = estimates("weight") / estimates("inverse_sum")
        queries = int(total("queries").sum(0)[0, 0])
        undefined = total("undefined").sum(0).astype(int)
        return cls(axes[1][0].tolist(), lid, undefined, queries, queries / frames)

    @property
    def overall(self) -> np.ndarray:
        """[estimates, ks]"""
        harmonic_mean: np.ndarray = 1 / (1 / self.lid).mean(2)
        return harmonic_mean

    def error(self, estimates: np.ndarray) -> np.ndarray:
        """The standard error that sampling the queries gives `estimates[0]`."""
        replicates = len(estimates) - 1
        if not replicates:
            return np.zeros_like(estimates[0])
        variance = (replicates - 1) * estimates[1:].var(0) * (1 - self.sampled_share)
        error: np.ndarray = np.sqrt(variance)
        return error


def select_k(ks: Sequence[int], delta: Sequence[float], layer_deltas: np.ndarray) -> int:
    """The paper's rule: of the k whose ΔLID is near the best, the steadiest across layers.

    "Near" is within a tenth of the best's size, which also holds when the best is negative.
    """
    candidates = [index for index in range(len(ks)) if np.isfinite(delta[index])]
    if not candidates:
        return min(ks)
    best = max(delta[index] for index in candidates)
    near = [i for i in candidates if delta[i] >= best - (1 - KEEP_FRACTION) * abs(best)]
    return ks[min(near, key=lambda i: (layer_deltas[i].std(), -delta[i], ks[i]))]
