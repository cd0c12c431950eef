"""The maximum-likelihood estimate of local intrinsic dimensionality (Eq. 1)."""

import torch
from torch import Tensor

# An inverse this small is k equal distances, told apart only by rounding.
SMALLEST_INVERSE = 1e-5


def inverse_lid(squares: Tensor, ks: list[int]) -> Tensor:
    """[queries, ks] of 1 / LID from ascending squared distances; NaN where there is no estimate.

    The inverse is what harmonic means average (Eq. 2, 4 and 6).
    """
    logs = squares.double().log() / 2
    inverses = torch.stack([logs[:, k - 1] - logs[:, : k - 1].mean(1) for k in ks], 1)
    return inverses.where(inverses.isfinite() & (inverses > SMALLEST_INVERSE), torch.nan)
