"""A shortlist from 8-bit products, for x86 CPUs.

Rounded points rank the pool, and the first few hundred are measured in float32. Where rounding
could have pushed a true neighbour off that list, the query meets the whole pool in float32.
"""

import warnings

import torch
from torch import Tensor

from grids_core.geometry.selection import smallest
from grids_core.geometry.shortlists import Shortlist, by_product, squared_norms

QUERY_LEVELS = 63  # on either side of zero: with 8 bits on both sides, AVX2's sums saturate
POOL_LEVELS = 127
# Of the rounding noise, between the last neighbour and the end of the list. Only near ties can be
# lost then, which LID barely feels; 3 would send a sixth of a late layer to float32.
DEVIATIONS = 1
HOPELESS = 0.7  # once this share of the queries has needed float32, the rest go straight there


def is_available() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


def by_integer_product(pool: Tensor) -> Shortlist:
    rounded, by_float, norms = _RoundedPool(pool), by_product(pool), squared_norms(pool)
    asked = doubted = 0

    def shortlist(queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
        nonlocal asked, doubted
        if doubted > HOPELESS * asked > 512:
            return by_float(queries, count)
        candidates, reach, noise = rounded.nearest(queries, min(2 * count + 64, len(pool)))
        scores = norms[candidates] - 2 * _products(queries, pool, candidates)
        scores, chosen = smallest(scores, count)
        squares, found = scores + squared_norms(queries)[:, None], candidates.gather(1, chosen)

        # Moving two points by noise n adds |n|² + 2 n·(q - x) to their squared distance.
        last = squares.amax(1).clamp(min=0)
        deviation = 2 * (last * noise / pool.shape[1]).sqrt()
        doubtful = reach < last + noise + DEVIATIONS * deviation
        if doubtful.any():
            squares[doubtful], found[doubtful] = by_float(queries[doubtful], count)
        asked, doubted = asked + len(queries), doubted + int(doubtful.sum())
        return squares, found

    return shortlist


class _RoundedPool:
    def __init__(self, pool: Tensor) -> None:
        # A random rotation spreads each point evenly over the axes, so that all use their 8 bits.
        width, random = pool.shape[1], torch.Generator().manual_seed(0)
        self.axes = torch.linalg.qr(torch.randn(width, width, generator=random)).Q
        levels = torch.empty(pool.shape, dtype=torch.int8)
        self.steps, self.norms = torch.empty(2, len(pool))
        for start in range(0, len(pool), 2048):
            rows = slice(start, start + 2048)
            turned = pool[rows] @ self.axes
            self.steps[rows] = steps = _step(turned.abs().amax(1), POOL_LEVELS)
            levels[rows] = turned.div_(steps[:, None]).round_()
            self.norms[rows] = squared_norms(turned) * steps.square()
        self.packed = torch.ops.onednn.qlinear_prepack(levels, None)
        self.zeros = torch.zeros(len(pool), dtype=torch.long)

    def nearest(self, queries: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each query's candidates, ascending; the squared distance of the farthest; and the
        squared norm of the rounding noise in such a distance."""
        turned = queries @ self.axes
        # All queries share a step. A rare large one is clipped, and its noise says so.
        step = _step(turned.abs().amax(1).quantile(0.95), QUERY_LEVELS).item()
        levels = (turned / step).round_().clamp_(-QUERY_LEVELS, QUERY_LEVELS)
        zero = QUERY_LEVELS + 1
        inputs = (zero - levels).to(torch.uint8), 2 * step, zero  # -2 q
        weights, outputs = (self.packed, self.steps, self.zeros), (1.0, 0, torch.float32)
        scores = torch.ops.onednn.qlinear_pointwise(
            *inputs, *weights, self.norms, *outputs, "none", [], ""
        )
        scores, candidates = smallest(scores, count)
        pool_noise = self.steps[candidates].square().mean(1) * queries.shape[1] / 12
        noise = squared_norms(turned - step * levels) + pool_noise
        return candidates.sort(1).values, scores.amax(1) + squared_norms(step * levels), noise


def _step(largest: Tensor, levels: int) -> Tensor:
    return largest.where(largest > 0, 1) / levels


def _products(queries: Tensor, pool: Tensor, candidates: Tensor) -> Tensor:
    """Each query's products with its own candidates, which ascend, without copying them."""
    starts = torch.arange(len(queries) + 1) * candidates.shape[1]
    values, shape = pool.new_zeros(candidates.numel()), (len(queries), len(pool))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # "sparse is in beta"
        pattern = torch.sparse_csr_tensor(starts, candidates.flatten(), values, shape)
        products: Tensor = torch.sparse.sampled_addmm(pattern, queries, pool.T).values()
    return products.view_as(candidates)
