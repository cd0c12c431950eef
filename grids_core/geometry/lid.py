"""Local intrinsic dimensionality of points among the others of their pool."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from grids_core.errors import GridsError
from grids_core.geometry import exact
from grids_core.geometry.estimator import inverse_lid
from grids_core.geometry.pool import Points, Pool
from grids_core.hardware import exact_float32, pick_device

SEARCHES = ("auto", "exact", "faiss")
BASE_BYTES = 1.2e9  # torch itself, and the search's scratch space
COPIES = 3.5  # of a part: as queries, as the pool, and for the neighbours and the summary of each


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
            nearer = _search(asked, own, pool.load(part), ks, search)
            squares = _merged(squares, nearer)
        found += [inverse_lid(rows, ks) for rows in squares.split(2**16)]
    return torch.cat(found).cpu().numpy()


def _merged(squares: Tensor, more: Tensor) -> Tensor:
    if not squares.shape[1]:
        return more
    for old, new in zip(squares.split(2**14), more.split(2**14), strict=True):
        old.copy_(torch.cat([old, new], 1).sort(1).values[:, : old.shape[1]])
    return squares


def _search(queries: Tensor, own: Tensor, pool: Tensor, ks: list[int], search: str) -> Tensor:
    shortlist = None
    if search == "faiss":
        from grids_core.geometry.faiss_search import faiss_shortlist  # not on every GPU machine

        shortlist = faiss_shortlist(pool)
    return exact.nearest(queries, own, pool, max(ks), shortlist)
