"""Projected gradient ascent in an L2 ball (Eq. 17), for any loss."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

# [utterances, samples] to each utterance's gradient of its own loss, up to a positive factor.
Gradient = Callable[[Tensor], Tensor]

START_FRACTION = 0.01  # of the budget: the MSE loss has no gradient at the clean audio


def step_fraction(step: int, eta: float) -> float:
    return eta * (1 + 2 * math.exp(-step / 20))


def ascend(
    gradient: Gradient,
    clean: Tensor,
    start: Tensor,
    budgets: Tensor,
    *,
    steps: int,
    eta: float,
    on_step: Callable[[], object] = lambda: None,
) -> tuple[Tensor, Tensor]:
    """The perturbations, and for each whether all of its gradients were finite.

    `start` gives only a direction. Every norm is one utterance's, and nothing waits for the host.
    """
    # In units of the budget, so that quiet and loud recordings round alike.
    delta = START_FRACTION * unit_rows(start)
    finite = torch.ones_like(budgets, dtype=torch.bool)
    for step in range(steps):
        direction = unit_rows(gradient(torch.addcmul(clean, delta, budgets[:, None])))
        finite &= direction.sum(1).isfinite()
        delta = delta.add(direction.nan_to_num(0.0), alpha=step_fraction(step, eta))
        delta = delta / delta.norm(dim=1, keepdim=True).clamp(min=1)
        on_step()
    return delta * budgets[:, None], finite


def unit_rows(x: Tensor) -> Tensor:
    """Rows of norm 1, however small they were. Zero rows stay zero."""
    tiny = torch.finfo(x.dtype).tiny
    x = x / x.abs().amax(1, keepdim=True).clamp(min=tiny)  # squares would underflow
    return x / x.norm(dim=1, keepdim=True).clamp(min=tiny)
