"""FGSM and PGD on a classifier. Each example has its own settings, and leaves when it is done."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from grids_core.attacks.ascent import ascend
from grids_core.attacks.norms import Norm


@dataclass(frozen=True)
class Target:
    """Equally long waves, and the classifier that gets them right."""

    clean: Tensor  # [examples, samples]
    labels: Tensor
    logits: Callable[[Tensor, Tensor], Tensor]  # of waves, and of the examples that they stand for
    slack: float = 0  # how far a margin may be off when its gradient is taken too

    def split_logits(self, waves: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Those of the right classes, and those of all others."""
        logits, right = self.logits(waves, rows), self.labels[rows, None]
        return logits.gather(1, right)[:, 0], logits.scatter(1, right, -torch.inf)

    def margin(self, waves: Tensor, rows: Tensor) -> Tensor:
        """Negative where the classifier is fooled."""
        right, others = self.split_logits(waves, rows)
        return right - others.amax(1)

    @torch.enable_grad()
    def gradient(self, waves: Tensor, rows: Tensor) -> Tensor:
        """In the direction of the cross-entropy's, which vanishes for a confident classifier."""
        waves = waves.clamp(-1, 1).requires_grad_()
        right, others = self.split_logits(waves, rows)
        return torch.autograd.grad((others.logsumexp(1) - right).sum(), waves)[0]


def rounded(waves: Tensor) -> Tensor:
    """To 16 bits."""
    return (waves * 2**15).round().clamp(-(2**15), 2**15 - 1) / 2**15


def with_sign_steps(norm: Norm) -> Norm:
    return replace(norm, step=lambda gradient: norm.unit(gradient.sign()))


@torch.no_grad()
def bounded(
    target: Target,
    norm: Norm,
    budgets: Tensor,
    step_sizes: Tensor,
    steps: Tensor,
    restarts: Tensor,
    start: Callable[[int], Tensor],
) -> tuple[Tensor, Tensor]:
    """The attacked waves in 16 bits, and which of them fool the classifier.

    `start` gives an example's next start within the unit ball. One that succeeds is not restarted.
    """
    attacked, fooled = target.clean.clone(), torch.zeros_like(budgets, dtype=torch.bool)
    for restart in range(int(restarts.max())):
        tried = (~fooled & (restarts > restart)).nonzero()[:, 0]
        if not len(tried):
            break
        delta = torch.zeros_like(attacked)
        delta[tried] = torch.stack([start(row) for row in tried.tolist()])
        done = 0
        for until in steps[tried].unique().tolist():
            rows = tried[steps[tried] >= until]
            sizes = [(step_sizes / budgets)[rows, None]] * (until - done)
            gradient = partial(target.gradient, rows=rows)
            delta[rows], _ = ascend(
                gradient, target.clean[rows], delta[rows], budgets[rows], norm, sizes
            )
            done = until
        attacked[tried] = rounded(target.clean + delta * budgets[:, None])[tried]
        fooled[tried] = target.margin(attacked[tried], tried) < 0
    return attacked, fooled
