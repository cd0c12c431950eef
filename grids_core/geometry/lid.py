"""Local intrinsic dimensionality of points among the others of their pool."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from grids_core.errors import GridsError
from grids_core.geometry import exact, integer, shortlists
from grids_core.geometry.estimator import inverse_lid, is_stable
from grids_core.geometry.pool import Points, Pool
from grids_core.geometry.sieve import sieve
from grids_core.hardware import exact_float32, pick_device

SEARCHES = ("auto", "exact", "faiss")
HALF_PRODUCTS_FROM = 20_000  # points
INTEGER_PRODUCTS_FROM = 30_000
BASE_BYTES = 1.2e9  # torch itself, and the search's scratch space
COPIES = 3.5  # of a part: the pool, its rounded copy, the queries, their distances and scores


@dataclass(frozen=True)
class Estimates:
    inverses: np.ndarray  # [queries, ks] of 1 / LID
    nearest: np.ndarray  # the distance to each query's nearest neighbour


def local_lid(
    points: ArrayLike,
    k: int = 50,
    *,
    search: str = "auto",
    device: str | torch.device = "auto",
    memory_gb: float = 8,
) -> np.ndarray:
    """Eq. 1 for each row among the other rows, after standardising each column.

    The result is NaN for a row with a duplicate, or whose `k` neighbours are equally far.
    """
    lids: np.ndarray = 1 / _of_every_row(points, k, search, device, memory_gb).inverses[:, 0]
    return lids


def stable_lid(
    points: ArrayLike,
    k: int = 50,
    *,
    search: str = "auto",
    device: str | torch.device = "auto",
    memory_gb: float = 8,
) -> float:
    """The harmonic mean of `local_lid`, less the rows that lie unusually close to another."""
    found = _of_every_row(points, k, search, device, memory_gb)
    return float(1 / np.nanmean(found.inverses[is_stable(found.nearest)]))


def _of_every_row(
    given: ArrayLike, k: int, search: str, device: str | torch.device, memory_gb: float
) -> Estimates:
    points = np.asarray(given)
    if points.ndim != 2 or points.dtype.kind not in "fiub" or not points.shape[1]:
        raise GridsError(f"points should be a [rows, columns] array of numbers, not {points.shape}")
    if not isinstance(k, int | np.integer) or not 2 <= k < len(points):
        raise GridsError(f"k is {k}; with {len(points)} points it is 2 to {len(points) - 1}")
    points = points.astype(np.result_type(points, np.float32), copy=False)
    pool = pool_of(points, pick_device(device), memory_gb)
    return estimate(pool, np.arange(len(points)), [k], search)


def pool_of(points: Points, device: torch.device, memory_gb: float) -> Pool:
    memory = memory_gb * 1e9
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory * 0.6
    return Pool(points, device, max(memory - BASE_BYTES, 1e8) / COPIES)


@torch.no_grad()
@exact_float32()
def estimate(pool: Pool, queries: np.ndarray, ks: list[int], search: str) -> Estimates:
    """For the rows `queries`, which ascend. One search serves every k."""
    if search not in SEARCHES:
        raise GridsError(f"search is {search!r}; use one of {', '.join(SEARCHES)}")
    indices = torch.from_numpy(queries).to(pool.device)

    # As many queries at once as a part has rows: a sample of queries then reads the pool once.
    found, nearest = [], []
    for chunk in indices.split(len(pool.parts[0]) + 1):
        asked = pool.rows(chunk)
        squares = asked.new_empty(len(chunk), 0)
        for part in pool.parts:
            own = (chunk - part.start).where((chunk >= part.start) & (chunk < part.stop), -1)
            rows = pool.load(part)
            method = _method(search, rows, len(asked))
            squares = _merged(squares, exact.nearest(asked, own, rows, max(ks), method))
            del rows  # before the next part is read
        found += [inverse_lid(each, ks) for each in squares.split(2**15)]
        nearest.append(squares[:, 0].sqrt())
    return Estimates(torch.cat(found).cpu().numpy(), torch.cat(nearest).cpu().numpy())


def _merged(squares: Tensor, more: Tensor) -> Tensor:
    if not squares.shape[1]:
        return more
    for old, new in zip(squares.split(2**14), more.split(2**14), strict=True):
        old.copy_(torch.cat([old, new], 1).sort(1).values[:, : old.shape[1]])
    return squares


def _method(search: str, pool: Tensor, queries: int) -> shortlists.Search:
    if search == "faiss":
        return partial(shortlists.flat, shortlists.by_faiss)
    if search == "auto" and pool.dtype == torch.float32:
        if pool.is_cuda and len(pool) >= HALF_PRODUCTS_FROM:
            return partial(shortlists.flat, shortlists.by_half_product)
        pays_for_rounding = len(pool) >= INTEGER_PRODUCTS_FROM and queries >= 2000
        if pool.is_cpu and pays_for_rounding and pool.shape[1] >= 256 and integer.is_available():
            return sieve
    return partial(shortlists.flat, shortlists.by_product)
