"""The maximum-likelihood estimate of local intrinsic dimensionality (Eq. 1)."""

import numpy as np
import torch
from torch import Tensor

# An inverse this small is k equal distances, told apart only by rounding.
SMALLEST_INVERSE = 1e-5
# Distances to the nearest neighbour, as shares of the median one.
COLLAPSED_UNDER, UNSTABLE_UNDER = 0.1, 0.5
MOST_UNSTABLE = 0.14  # of the points


def inverse_lid(squares: Tensor, ks: list[int]) -> Tensor:
    """[queries, ks] of 1 / LID from ascending squared distances; NaN where there is no estimate.

    The inverse is what harmonic means average (Eq. 2, 4 and 6).
    """
    logs = squares.double().log() / 2
    inverses = torch.stack([logs[:, k - 1] - logs[:, : k - 1].mean(1) for k in ks], 1)
    return inverses.where(inverses.isfinite() & (inverses > SMALLEST_INVERSE), torch.nan)


def is_collapsed(nearest: np.ndarray) -> np.ndarray:
    """From each point's distance to its nearest neighbour."""
    collapsed: np.ndarray = nearest < COLLAPSED_UNDER * np.median(nearest)
    return collapsed


def is_stable(nearest: np.ndarray) -> np.ndarray:
    """Whether a point counts in the stable estimate, which rounding barely moves."""
    stable: np.ndarray = nearest >= min(
        UNSTABLE_UNDER * np.median(nearest), np.quantile(nearest, MOST_UNSTABLE)
    )
    return stable
