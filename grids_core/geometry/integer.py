"""Points in 8 bits, for x86 CPUs, whose distances are lower bounds up to a known rounding noise.

A point keeps its place along the pool's main axes, and the length of the rest as one more axis.
Neither that nor clipping can move two points apart.
"""

import numpy as np
import torch
from torch import Tensor

from grids_core.geometry.shortlists import squared_norms

LEVELS = 63  # on either side of zero: with all 8 bits on both sides, AVX2's sums saturate
DEVIATIONS = 3  # of the rounding noise, that a bound may pass a distance by
ROWS_AT_ONCE = 512  # whose scores stay in the cache
AXES_STEP = 64
MOST_LET_THROUGH = 2.3  # points for each true neighbour; fewer axes make the bound looser


def is_available() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class Rounding:
    def __init__(self, sample: Tensor, share: float) -> None:
        """`share` of the pool are a point's neighbours."""
        axes = torch.linalg.eigh((sample.T @ sample).double()).eigenvectors.flip(1).float()
        width = _axes_needed(sample @ axes, share)
        # A random rotation spreads each point evenly over the axes, so that all use their bits.
        random = torch.Generator().manual_seed(0)
        turn = torch.linalg.qr(torch.randn(width, width, generator=random)).Q
        self._main, self._rest = axes[:, : width - 1] @ turn[:-1], turn[-1]
        self.step = self._turned(sample).abs().amax(1).quantile(0.9).item() / LEVELS or 1

    def levels(self, points: Tensor) -> Tensor:
        return self._turned(points).div_(self.step).round_().clamp_(-LEVELS, LEVELS)

    def widened(self, squares: Tensor) -> Tensor:
        """What rounding may make of these squared distances."""
        noise = self.step**2 / 6  # its variance along one axis of a difference
        return squares + len(self._rest) * noise + DEVIATIONS * 2 * (squares * noise).sqrt()

    def _turned(self, points: Tensor) -> Tensor:
        main = points @ self._main
        rest = (squared_norms(points) - squared_norms(main)).clamp(min=0).sqrt()
        return main.addr_(rest, self._rest)


def _axes_needed(sample: Tensor, share: float) -> int:
    """`sample` is on its principal axes."""
    queries, others = sample[:256], sample[256:]
    count = max(5, round(share * len(others)))
    reach = torch.cdist(queries, others).kthvalue(count, keepdim=True).values
    for width in range(AXES_STEP, sample.shape[1], AXES_STEP):
        kept = torch.cat([sample[:, : width - 1], sample[:, width - 1 :].norm(dim=1)[:, None]], 1)
        if (torch.cdist(kept[:256], kept[256:]) < reach).sum() < MOST_LET_THROUGH * count * 256:
            return width
    return sample.shape[1]


class Rounded:
    def __init__(self, points: Tensor, rounding: Rounding) -> None:
        levels = rounding.levels(points)
        self._rounding, self._norms = rounding, squared_norms(levels) * rounding.step**2
        self._as_rows = (LEVELS + 1 - levels).to(torch.uint8)
        self._as_columns = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)

    def near(self, columns: "Rounded", their_reach: Tensor, own_reach: Tensor | None) -> np.ndarray:
        """The flat indices of the [self, columns] pairs that may be within either squared reach."""
        widened, theirs = self._rounding.widened, self._rounding.widened(their_reach)
        scale, ones = 2 * self._rounding.step**2, torch.ones(1)
        weights = (
            columns._as_columns,
            ones,
            torch.zeros(1, dtype=torch.long),
            columns._norms - theirs,
        )
        limits = -self._norms.numpy()[:, None]
        own_limits = None if own_reach is None else widened(own_reach).numpy()[:, None] + limits
        is_near = np.empty((len(limits), len(theirs)), bool)
        for start in range(0, len(limits), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            scores = torch.ops.onednn.qlinear_pointwise(
                self._as_rows[rows],
                scale,
                LEVELS + 1,
                *weights,
                1.0,
                0,
                torch.float32,
                "none",
                [],
                "",
            )
            np.less(scores.numpy(), limits[rows], is_near[rows])
            if own_limits is not None:
                is_near[rows] |= scores.add_(theirs).numpy() < own_limits[rows]
        return np.flatnonzero(is_near)
