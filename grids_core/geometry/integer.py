"""A shortlist from 8-bit products, for x86 CPUs.

Rounded points rank the pool, and the first few hundred are measured in float32. Where rounding
could have pushed a true neighbour off that list, the query meets the whole pool in float32.
"""

import math
import warnings

import torch
from torch import Tensor

from grids_core.geometry.selection import smallest
from grids_core.geometry.shortlists import Shortlist, by_product, squared_norms

QUERY_LEVELS = 63  # on either side of zero: with 8 bits on both sides, AVX2's sums saturate
POOL_LEVELS = 127
TILE = 16_384  # points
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
    """In tiles whose scores stay in the cache. Each takes every n-th point, and so about its
    share of any query's neighbours."""

    def __init__(self, pool: Tensor) -> None:
        # A random rotation spreads each point evenly over the axes, so that all use their 8 bits.
        width, random = pool.shape[1], torch.Generator().manual_seed(0)
        self.axes = torch.linalg.qr(torch.randn(width, width, generator=random)).Q
        self.steps, self.tiles = torch.empty(len(pool)), []
        stride = -(-len(pool) // TILE)
        for first in range(stride):
            turned = pool[first::stride] @ self.axes
            self.steps[first::stride] = steps = _step(turned.abs().amax(1), POOL_LEVELS)
            levels = turned.div_(steps[:, None]).round_()
            packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
            zeros, norms = torch.zeros(len(steps), dtype=torch.long), squared_norms(levels)
            self.tiles.append((packed, steps, zeros, norms * steps.square()))

    def nearest(self, queries: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each query's candidates, ascending; the squared distance within which they are all of
        the pool; and the squared norm of the rounding noise in such a distance."""
        turned = queries @ self.axes
        # All queries share a step. A rare large one is clipped, and its noise says so.
        step = _step(turned.abs().amax(1).quantile(0.95), QUERY_LEVELS).item()
        levels = (turned / step).round_().clamp_(-QUERY_LEVELS, QUERY_LEVELS)
        zero = QUERY_LEVELS + 1
        inputs, outputs = ((zero - levels).to(torch.uint8), 2 * step, zero), (1.0, 0, torch.float32)

        share = count / len(self.tiles)
        from_each = math.ceil(share + 3 * math.sqrt(share))
        best, members = [], []
        for first, tile in enumerate(self.tiles):
            scores = torch.ops.onednn.qlinear_pointwise(*inputs, *tile, *outputs, "none", [], "")
            scores, found = smallest(scores, min(from_each, scores.shape[1]))
            best.append(scores)
            members.append(first + found * len(self.tiles))
        scores, chosen = smallest(torch.cat(best, 1), count)
        candidates = torch.cat(members, 1).gather(1, chosen).sort(1).values
        reach = torch.stack([each.amax(1) for each in (scores, *best)]).amin(0)
        pool_noise = self.steps[candidates].square().mean(1) * queries.shape[1] / 12
        noise = squared_norms(turned - step * levels) + pool_noise
        return candidates, reach + squared_norms(step * levels), noise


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
