"""Effective rank, explained variance and CKA, from what `geometry.spectrum` keeps of each layer."""

import numpy as np

from grids_core.arrays import Arrays


@np.errstate(invalid="ignore", divide="ignore")
def global_measures(sketch: Arrays, clean: Arrays) -> Arrays:
    """Each over the layers."""
    variances = sketch["variances"]
    singular = np.sqrt(variances) / np.sqrt(variances).sum(1, keepdims=True)
    explained = variances.cumsum(1) / variances.sum(1, keepdims=True)
    pairs = zip(sketch["similarities"], clean["similarities"], strict=True)
    return {
        "effective_rank": np.exp(-np.nansum(singular * np.log(singular), 1)),
        "pca_top1": explained[:, 0],
        "pca_top10": explained[:, :10][:, -1],
        "pca_components_90": (explained < 0.9).sum(1) + 1,
        "cka": np.array([_cosine(a.astype(np.float64), b.astype(np.float64)) for a, b in pairs]),
    }


def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(a @ b / np.sqrt((a @ a) * (b @ b)))
