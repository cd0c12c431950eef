"""Each norm's step and projection, for rows in its unit ball. Zero padding stays zero."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

L1_SHARE = 0.05  # of the samples that an L1 step moves; one at a time would take too many steps


@dataclass(frozen=True)
class Norm:
    order: float
    step: Callable[[Tensor], Tensor]  # from a gradient, to a direction of norm 1
    project: Callable[[Tensor], Tensor]
    per_l2: Callable[[int], float]  # this norm of a typical step of so many samples and L2 norm 1

    def unit(self, x: Tensor) -> Tensor:
        return unit_rows(x, self.order)


def unit_rows(x: Tensor, order: float = 2) -> Tensor:
    """Rows of norm 1, however small they were. Zero rows stay zero."""
    tiny = torch.finfo(x.dtype).tiny
    x = x / x.abs().amax(1, keepdim=True).clamp(min=tiny)  # squares would underflow
    return x / x.norm(order, dim=1, keepdim=True).clamp(min=tiny)


def _sparse_step(gradient: Tensor) -> Tensor:
    sizes = gradient.abs()
    moved = (L1_SHARE * (sizes > 0).sum(1, keepdim=True)).long()
    largest = sizes.topk(int(L1_SHARE * sizes.shape[1]) + 2).values
    return unit_rows(gradient.where(sizes >= largest.gather(1, moved), 0), 1)


def _onto_l1_ball(x: Tensor) -> Tensor:
    """The nearest point of the ball: every sample shrinks by the same amount."""
    sizes = x.abs()
    sums = sizes.sort(descending=True).values.double().cumsum(1)
    counts = torch.arange(1, x.shape[1] + 1, device=x.device)
    shrink = ((sums - 1) / counts).amax(1, keepdim=True).clamp(min=0)
    return x.sign() * (sizes - shrink.to(x.dtype)).clamp(min=0)


NORMS = {
    "l1": Norm(1, _sparse_step, _onto_l1_ball, lambda samples: (L1_SHARE * samples) ** 0.5),
    "l2": Norm(2, unit_rows, lambda x: x / x.norm(dim=1, keepdim=True).clamp(min=1), lambda _: 1),
    "linf": Norm(torch.inf, torch.sign, lambda x: x.clamp(-1, 1), lambda samples: samples**-0.5),
}
