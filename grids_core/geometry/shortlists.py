"""Ways to pick a query's likely neighbours by comparing it with every point of a pool."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from grids_core.geometry.selection import smallest

# Queries and a count, to approximate squared distances and their indices, in any order.
Shortlist = Callable[[Tensor, int], tuple[Tensor, Tensor]]
# Queries, a pool and a count, to the same for one piece of the queries after another.
Search = Callable[[Tensor, Tensor, int], Iterator[tuple[Tensor, Tensor]]]
QUERIES_IN_A_PIECE = 2**15


def flat(
    method: Callable[[Tensor], Shortlist], queries: Tensor, pool: Tensor, count: int
) -> Iterator[tuple[Tensor, Tensor]]:
    shortlist, step = method(pool), _queries_at_once(pool)
    for piece in queries.split(QUERIES_IN_A_PIECE):
        squares, found = zip(*(shortlist(each, count) for each in piece.split(step)), strict=True)
        yield torch.cat(squares), torch.cat(found)


def _queries_at_once(pool: Tensor) -> int:
    if not pool.is_cuda:
        return 256
    scores = min(2**30, int(torch.cuda.get_device_properties(pool.device).total_memory) // 32)
    return max(128, scores // len(pool) // 128 * 128)


def squared_norms(x: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(
        x, dim=1, dtype=torch.promote_types(x.dtype, torch.float32)
    )
    return norms.square()


def by_product(pool: Tensor) -> Shortlist:
    norms = squared_norms(pool)

    def shortlist(queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
        scores, found = smallest(torch.addmm(norms, queries, pool.T, alpha=-2), count)
        return scores + squared_norms(queries)[:, None], found

    return shortlist


def by_half_product(pool: Tensor) -> Shortlist:
    """On a GPU's matrix units: float16 inputs, float32 sums.

    The norms are those of the rounded points, so these are true distances between points that
    have barely moved, and their error shrinks with the distance.
    """
    rounded = pool.half()
    norms = squared_norms(rounded)
    # The norms ride in the product, each as three float16 parts, to save a pass over its result.
    scale = 2 ** (norms.max() / 2**14).clamp(min=1).log2().ceil()
    rest, parts = norms / scale, []
    for _ in range(3):
        parts.append(rest.half())
        rest = rest - parts[-1]
    right = torch.cat([rounded, torch.stack(parts, 1)], 1)
    right = functional.pad(right, (0, -right.shape[1] % 16, 0, -len(right) % 128))  # whole tiles

    def shortlist(queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
        queries = queries.half()
        left = torch.cat([-2 * queries, scale.half().expand(len(queries), 3)], 1)
        left = functional.pad(left, (0, right.shape[1] - left.shape[1]))
        scores = torch.mm(left, right.T, out_dtype=torch.float32)
        scores[:, len(pool) :] = torch.inf
        scores, found = smallest(scores, count)
        return scores + squared_norms(queries)[:, None], found

    return shortlist


def by_faiss(pool: Tensor) -> Shortlist:
    """faiss's flat index, on the GPU where faiss-gpu is installed."""
    import faiss  # not on every GPU machine

    index: faiss.Index = faiss.IndexFlatL2(pool.shape[1])
    if pool.is_cuda and faiss.get_num_gpus():
        index = faiss.index_cpu_to_gpus_list(index, gpus=[pool.device.index])
    index.add(pool.float().cpu().numpy())

    def shortlist(queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
        squares, found = index.search(queries.float().cpu().numpy(), count)
        return torch.from_numpy(squares).to(pool), torch.from_numpy(found).to(pool.device)

    return shortlist
