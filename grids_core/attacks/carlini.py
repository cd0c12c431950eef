"""Carlini and Wagner's attacks, which seek the smallest perturbation that fools a classifier.

Every step is judged in 16 bits. The three norms share one descent, and differ in their penalty,
their step and what they change between rounds.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from grids_core.attacks.classifier import Target, rounded
from grids_core.attacks.norms import unit_rows

ROUNDS = 9
BOUND_SHRINKS_BY = 0.75
MOMENTA = 0.9, 0.999  # Adam's
LEAST_BOUND = 2**-15
OVERSHOOT, RETREAT = 1.5, 0.6  # of the margin and of the penalty, that one L2 step aims to remove

Measure = Callable[[Tensor, Tensor], Tensor]  # of perturbations and their examples
# A step in units of the rate, from gradients, their examples, its number and the loss to shed.
Move = Callable[[Tensor, Tensor, int, Tensor], Tensor]


@dataclass(frozen=True)
class Search:
    """Each example's settings."""

    confidence: Tensor
    rate: Tensor
    steps: Tensor
    weight: Tensor  # c, of the classifier's margin against the penalty


@torch.no_grad()
def carlini_wagner(
    target: Target, norm: str, search: Search, rounds: int = ROUNDS
) -> tuple[Tensor, Tensor]:
    """The attacked waves in 16 bits, and which of them fool the classifier."""
    best = {"l2": _l2, "linf": _linf, "l0": _l0}[norm](target, search, rounds)
    return target.clean + best, best.any(1)


def _squares(delta: Tensor, _rows: Tensor) -> Tensor:
    return delta.square().sum(1)


def _l2(target: Target, search: Search, rounds: int) -> Tensor:
    """Bisect each weight."""
    best, weight = torch.zeros_like(target.clean), search.weight
    low, high = torch.zeros_like(weight), torch.full_like(weight, torch.inf)
    for _ in range(rounds):
        found = _descend(target, search, weight, best.clone(), _polyak, _squares)
        fooled = found.any(1)
        better = fooled & (~best.any(1) | (found.norm(dim=1) < best.norm(dim=1)))
        best[better] = found[better]
        low, high = low.where(fooled, weight), weight.where(fooled, high)
        weight = ((low + high) / 2).where(high.isfinite(), 10 * weight)
    return best


def _linf(target: Target, search: Search, rounds: int) -> Tensor:
    """Penalise what passes a bound, and shrink the bound after each success."""
    best, weight = torch.zeros_like(target.clean), search.weight
    largest = torch.full_like(weight, 2.0)

    def excess(delta: Tensor, rows: Tensor) -> Tensor:
        return (delta.abs() - BOUND_SHRINKS_BY * largest[rows, None]).relu().sum(1)

    def is_enough(delta: Tensor, rows: Tensor) -> Tensor:
        return delta.abs().amax(1) <= (BOUND_SHRINKS_BY * largest[rows]).clamp(min=LEAST_BOUND)

    for _ in range(rounds):
        bound = BOUND_SHRINKS_BY * largest[:, None]
        size: Measure = lambda delta, _: delta.abs().amax(1)  # noqa: E731
        start = best.clamp(-bound, bound)
        found = _descend(target, search, weight, start, _adam(best), excess, size, is_enough)
        better = found.any(1) & (found.abs().amax(1) < largest)
        best[better], largest[better] = found[better], found[better].abs().amax(1)
        weight = weight.where(better, 10 * weight)
    return best


def _l0(target: Target, search: Search, rounds: int) -> Tensor:
    """Bisect the number of samples that may change, keeping those that mattered most."""
    best, weight = torch.zeros_like(target.clean), search.weight
    everyone = torch.arange(len(best), device=best.device)
    too_few, allowed = torch.ones_like(weight), torch.ones_like(best, dtype=torch.bool)
    for _ in range(rounds):
        had_one = best.any(1)
        start = best * allowed
        found = _descend(
            target, search, weight, start, _adam(best), _squares, is_enough=_always, allowed=allowed
        )
        fooled = found.any(1)
        best[fooled] = found[fooled]
        too_few = allowed.sum(1).where(had_one & ~fooled, too_few)
        weight = weight.where(fooled, 10 * weight)
        importance = (best * target.gradient(target.clean + best, everyone)).abs()
        keep = (too_few * (best != 0).sum(1)).sqrt().floor()
        ranks = importance.argsort(dim=1, descending=True).argsort(dim=1)
        allowed = (ranks < keep[:, None]) | ~best.any(1, keepdim=True)
    return best


def _always(delta: Tensor, _rows: Tensor) -> Tensor:
    return delta.any(1)


def _adam(shape: Tensor) -> Move:
    mean, square = torch.zeros_like(shape), torch.zeros_like(shape)

    def move(gradient: Tensor, rows: Tensor, step: int, _fall: Tensor) -> Tensor:
        mean[rows] = mean[rows].lerp(gradient, 1 - MOMENTA[0])
        square[rows] = square[rows].lerp(gradient**2, 1 - MOMENTA[1])
        spread = (square[rows] / (1 - MOMENTA[1] ** step)).sqrt().clamp(min=1e-20)
        return mean[rows] / (1 - MOMENTA[0] ** step) / spread

    return move


def _polyak(gradient: Tensor, _rows: Tensor, _step: int, fall: Tensor) -> Tensor:
    """As far along the gradient as a linear loss needs to `fall` so much, and at most as Adam.

    Adam moves every sample alike, and in few steps ends far from the least L2 norm.
    """
    needed = fall / gradient.norm(dim=1).clamp(min=1e-20)
    return unit_rows(gradient) * needed.clamp(max=gradient.shape[1] ** 0.5)[:, None]


def _descend(
    target: Target,
    search: Search,
    weight: Tensor,
    delta: Tensor,
    move: Move,
    penalty: Measure,
    size: Measure = _squares,
    is_enough: Measure | None = None,
    allowed: Tensor | None = None,
) -> Tensor:
    """Lower penalty + weight * margin. Gives the smallest successes by `size`, or else zeros.

    An example leaves when its steps are used, its loss has stalled or its success `is_enough`.
    """
    rows = torch.arange(len(delta), device=delta.device)
    best, smallest = torch.zeros_like(delta), torch.full_like(weight, torch.inf)
    checked, patience = smallest.clone(), (search.steps // 10).clamp(min=5)
    confidence = search.confidence.clamp(min=target.slack)
    for step in range(1, int(search.steps.max()) + 2):
        clean = target.clean[rows]
        waves = rounded(clean + delta)
        with torch.enable_grad():
            delta.requires_grad_()
            margin = target.margin(waves + (delta - delta.detach()), rows) + confidence[rows]
            # An example past its margin, or at its end, needs no pass back through the model.
            pushed = (margin > 0) & (step <= search.steps[rows])
            paid, owed = penalty(delta, rows), weight[rows] * margin.relu()
            (gradient,) = torch.autograd.grad((paid + owed if pushed.any() else paid).sum(), delta)
        loss, stored = paid + owed, waves - clean
        sizes = size(stored, rows)
        better = (margin < 0) & (sizes < smallest[rows])
        best[rows[better]], smallest[rows[better]] = stored[better], sizes[better]

        is_due = step % patience[rows] == 0
        leaves = (step > search.steps[rows]) | (is_due & (loss > 0.9999 * checked[rows]))
        checked[rows] = loss.where(is_due, checked[rows])
        if is_enough:
            leaves |= (margin < 0) & is_enough(stored, rows)
        if allowed is not None:
            gradient *= allowed[rows]
        fall = OVERSHOOT * owed + RETREAT * (1 - step / (search.steps[rows] + 1)) * paid
        rate = search.rate[rows]
        moved = rate[:, None] * move(gradient, rows, step, fall / rate)
        delta = (clean + delta.detach() - moved).clamp(-1, 1) - clean
        rows, delta = rows[~leaves], delta[~leaves]
        if not len(rows):
            break
    found = best.any(1).nonzero()[:, 0]
    if target.slack and len(found):
        best[found[target.margin(target.clean[found] + best[found], found) >= 0]] = 0
    return best
