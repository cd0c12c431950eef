"""Local intrinsic dimensionality of points among the others of their pool."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from grids_core.errors import GridsError
from grids_core.geometry import exact, integer, shortlists
from grids_core.geometry.estimator import inverse_lid
from grids_core.geometry.pool import Points, Pool
from grids_core.hardware import exact_float32, pick_device

SEARCHES = ("auto", "exact", "faiss")
HALF_PRODUCTS_FROM = 20_000  # points
INTEGER_PRODUCTS_FROM = 30_000
BASE_BYTES = 1.2e9  # torch itself, and the search's scratch space
COPIES = 3.5  # of a part: the pool, its rounded copy, the queries, their distances and scores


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
    points = np.asarray(points)
    if points.ndim != 2 or points.dtype.kind not in "fiub" or not points.shape[1]:
        raise GridsError(f"points should be a [rows, columns] array of numbers, not {points.shape}")
    if not isinstance(k, int | np.integer) or not 2 <= k < len(points):
        raise GridsError(f"k is {k}; with {len(points)} points it is 2 to {len(points) - 1}")
    points = points.astype(np.result_type(points, np.float32), copy=False)
    everyone = np.arange(len(points))
    inverses = inverse_lids(points, everyone, [k], search, pick_device(device), memory_gb)
    lids: np.ndarray = 1 / inverses[:, 0]
    return lids


@torch.no_grad()
@exact_float32()
def inverse_lids(
    points: Points,
    queries: np.ndarray,
    ks: list[int],
    search: str,
    device: torch.device,
    memory_gb: float,
) -> np.ndarray:
    """[queries, ks] of 1 / LID for the rows `queries`, which ascend. One search serves every k."""
    if search not in SEARCHES:
        raise GridsError(f"search is {search!r}; use one of {', '.join(SEARCHES)}")
    memory = memory_gb * 1e9
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory * 0.6
    pool = Pool(points, device, max(memory - BASE_BYTES, 1e8) / COPIES)
    indices = torch.from_numpy(queries).to(device)

    # As many queries at once as a part has rows: a sample of queries then reads the pool once.
    found = []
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
    return torch.cat(found).cpu().numpy()


def _merged(squares: Tensor, more: Tensor) -> Tensor:
    if not squares.shape[1]:
        return more
    for old, new in zip(squares.split(2**14), more.split(2**14), strict=True):
        old.copy_(torch.cat([old, new], 1).sort(1).values[:, : old.shape[1]])
    return squares


def _method(search: str, pool: Tensor, queries: int) -> Callable[[Tensor], shortlists.Shortlist]:
    if search == "faiss":
        return shortlists.by_faiss
    if search == "auto" and pool.dtype == torch.float32:
        if pool.is_cuda and len(pool) >= HALF_PRODUCTS_FROM:
            return shortlists.by_half_product
        pays_for_rounding = len(pool) >= INTEGER_PRODUCTS_FROM and queries >= 2000
        if pool.is_cpu and pays_for_rounding and pool.shape[1] >= 256 and integer.is_available():
            return integer.by_integer_product
    return shortlists.by_product
