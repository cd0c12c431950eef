"""Exact distances to the nearest of some candidates.

A matrix product gives |q|² + |x|² - 2 q·x, which rounding ruins when q and x nearly coincide, as
one frame in twenty does in the late layers. So the product only picks the neighbours: close ones
are measured again from differences, and a query with only close ones is searched again in float64.
"""

from collections.abc import Callable

import torch
from torch import Tensor

# Squared distances, as shares of the query's squared norm. float32 resolves about 1e-6 of it.
REMEASURE_UNDER = 2e-2
RESEARCH_UNDER = 1e-3
SPARE = 8  # neighbours beyond k, for ties that rounding broke the wrong way
SCORES_AT_ONCE = {"cpu": 2**24, "cuda": 2**29}

# Queries and a count, to approximate squared distances and their indices, in any order.
Shortlist = Callable[[Tensor, int], tuple[Tensor, Tensor]]


def product_shortlist(pool: Tensor) -> Shortlist:
    norms = squared_norms(pool)

    def shortlist(queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
        scores, found = smallest(torch.addmm(norms, queries, pool.T, alpha=-2), count)
        return scores + squared_norms(queries)[:, None], found

    return shortlist


def nearest(
    queries: Tensor, own: Tensor, pool: Tensor, k: int, shortlist: Shortlist | None = None
) -> Tensor:
    """[queries, k] squared distances, ascending; infinite past the end of a small pool.

    `own` is each query's index in `pool`, which is left out, or -1.
    """
    shortlist = shortlist or product_shortlist(pool)
    count = min(k + 1 + SPARE, len(pool))
    step = max(256, SCORES_AT_ONCE[pool.device.type] // len(pool))
    pieces = [shortlist(block, count) for block in queries.split(step)]
    squares, found = (torch.cat(each) for each in zip(*pieces, strict=True))
    return remeasure(queries, own, pool, k, squares, found)


def remeasure(
    queries: Tensor, own: Tensor, pool: Tensor, k: int, squares: Tensor, found: Tensor
) -> Tensor:
    norms = squared_norms(queries)
    collapsed = (squares.amax(1) < RESEARCH_UNDER * norms).nonzero()[:, 0]
    for rows in collapsed.split(1024) if len(collapsed) else ():
        found[rows] = _search_in_float64(queries[rows], pool, found.shape[1])

    is_own = found == own[:, None]
    close = ((squares < REMEASURE_UNDER * norms[:, None]) & ~is_own).nonzero()
    for pairs in close.split(SCORES_AT_ONCE[pool.device.type] // 32 // pool.shape[1] + 1):
        rows, columns = pairs.T
        differences = pool.index_select(0, found[rows, columns]) - queries.index_select(0, rows)
        squares[rows, columns] = squared_norms(differences)
    squares[collapsed] = squares[collapsed].clamp(min=0)
    squares = squares.masked_fill(is_own, torch.inf).sort(1).values[:, :k]
    return torch.nn.functional.pad(squares, (0, k - squares.shape[1]), value=torch.inf)


def _search_in_float64(queries: Tensor, pool: Tensor, count: int) -> Tensor:
    precise = queries.double()
    scores, found = [], []
    for start in range(0, len(pool), 16_384):
        part = pool[start : start + 16_384].double()
        squares, indices = product_shortlist(part)(precise, min(count, len(part)))
        scores.append(squares)
        found.append(indices + start)
    return torch.cat(found, 1).gather(1, smallest(torch.cat(scores, 1), count)[1])


def smallest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each row's `count` smallest scores and their columns, unordered.

    They all lie in the `count` strided groups of columns with the smallest minima. Taking minima
    is vectorised and selection is not, so selecting among groups first is several times faster.
    """
    rows, columns = scores.shape
    size = int((columns / count) ** 0.5)
    if size < 3:
        values, found = scores.topk(count, largest=False, sorted=False)
        return values, found
    groups = columns // size
    minima = scores[:, : groups * size].unflatten(1, (size, groups)).amin(1)
    best = minima.topk(count, largest=False, sorted=False).indices
    members = best[:, None] + groups * torch.arange(size, device=scores.device)[:, None]
    rest = torch.arange(groups * size, columns, device=scores.device).expand(rows, -1)
    members = torch.cat([members.flatten(1), rest], 1)
    values, found = scores.gather(1, members).topk(count, largest=False, sorted=False)
    return values, members.gather(1, found)


def squared_norms(x: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(x, dim=1)
    return norms.square()
