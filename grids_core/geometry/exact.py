"""The nearest points of a pool, with distances that can be trusted.

A matrix product gives |q|² + |x|² - 2 q·x, which rounding ruins when q and x nearly coincide, as
one frame in twenty does in the late layers. So the product only picks the neighbours: close ones
are measured again from differences, and a query with only close ones is searched again in float64.
"""

import torch
from torch import Tensor

from grids_core.geometry.selection import smallest
from grids_core.geometry.shortlists import QUERIES_IN_A_PIECE, Search, by_product, squared_norms

# Squared distances, as shares of the query's squared norm. float32 resolves about 1e-6 of it.
REMEASURE_UNDER = 2e-2
RESEARCH_UNDER = 1e-3
SPARE = 8  # neighbours beyond k, for ties that rounding broke the wrong way
DIFFERENCES_AT_ONCE = {"cpu": 2**19, "cuda": 2**27}


def nearest(queries: Tensor, own: Tensor, pool: Tensor, k: int, search: Search) -> Tensor:
    """[queries, k] squared distances, ascending. A small pool leaves infinities.

    `own` is each query's index in `pool`, which is left out, or -1.
    """
    count = min(k + 1 + SPARE, len(pool))
    squares = pool.new_full((len(queries), k), torch.inf)
    for piece, (rough, indices) in enumerate(search(queries, pool, count)):
        rows = slice(piece * QUERIES_IN_A_PIECE, (piece + 1) * QUERIES_IN_A_PIECE)
        _remeasure(queries[rows], own[rows], pool, rough, indices)
        squares[rows, :count] = rough.sort(1).values[:, :k]
    return squares


def _remeasure(queries: Tensor, own: Tensor, pool: Tensor, squares: Tensor, found: Tensor) -> None:
    norms = squared_norms(queries)
    collapsed = (squares.amax(1) < RESEARCH_UNDER * norms).nonzero()[:, 0]
    for rows in collapsed.split(1024) if len(collapsed) else ():
        found[rows] = _search_in_float64(queries[rows], pool, found.shape[1])

    is_own = found == own[:, None]
    close = ((squares <= REMEASURE_UNDER * norms[:, None]) & ~is_own).nonzero()
    for pairs in close.split(DIFFERENCES_AT_ONCE[pool.device.type] // pool.shape[1] + 1):
        rows, columns = pairs.T
        neighbours = pool.index_select(0, found[rows, columns])
        squares[rows, columns] = squared_norms(neighbours.sub_(queries.index_select(0, rows)))
    squares.masked_fill_(is_own, torch.inf)


def _search_in_float64(queries: Tensor, pool: Tensor, count: int) -> Tensor:
    precise, step = queries.double(), 2**14 if pool.is_cpu else 2**16
    scores, found = [], []
    for start in range(0, len(pool), step):
        part = pool[start : start + step].double()
        squares, indices = by_product(part)(precise, min(count, len(part)))
        scores.append(squares)
        found.append(indices + start)
    return torch.cat(found, 1).gather(1, smallest(torch.cat(scores, 1), count)[1])
