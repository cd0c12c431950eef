"""Projected gradient ascent, for any loss and any norm."""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from grids_core.attacks.norms import Norm

# [utterances, samples] to each utterance's gradient of its own loss, up to a positive factor.
Gradient = Callable[[Tensor], Tensor]


def step_fraction(step: int, eta: float) -> float:
    """The schedule of Eq. 17."""
    return eta * (1 + 2 * math.exp(-step / 20))


def ascend(
    gradient: Gradient,
    clean: Tensor,
    delta: Tensor,
    budgets: Tensor,
    norm: Norm,
    step_sizes: Iterable[float | Tensor],
    on_step: Callable[[], object] = lambda: None,
) -> tuple[Tensor, Tensor]:
    """The perturbations, and for each whether all of its gradients were finite.

    Perturbations and steps are in units of each utterance's budget, so that quiet and loud
    recordings round alike. A step is one number or a column. Nothing waits for the host.
    """
    finite = torch.ones_like(budgets, dtype=torch.bool)
    for size in step_sizes:
        slope = gradient(torch.addcmul(clean, delta, budgets[:, None]))
        finite &= slope.abs().amax(1).isfinite()
        delta = norm.project(delta + size * norm.step(slope).nan_to_num(0.0))
        on_step()
    return delta, finite
