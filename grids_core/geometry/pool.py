"""A pool of points, standardised, and held in memory one part at a time."""

from itertools import pairwise
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from grids_core.errors import GridsError

ROWS_AT_ONCE = 16_384  # for float64 work and for reading


class Points(Protocol):
    """A [points, dimensions] array, which may lie on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


class Pool:
    def __init__(self, points: Points, device: torch.device, part_bytes: float) -> None:
        self.points, self.device = points, device
        self.size, self.width = points.shape
        first = torch.tensor(points[:1].copy(), device=device)
        self.dtype = first.dtype
        count = -(-self.size * self.width * first.itemsize // int(part_bytes))
        edges = [self.size * index // count for index in range(count + 1)]
        self.parts = [range(a, b) for a, b in pairwise(edges)]

        # Measured from the first point, a constant dimension has exactly no variance.
        sums = torch.zeros(2, self.width, dtype=torch.float64, device=device)
        for part in self.parts:
            raw = self._read(part)
            for rows in raw.split(ROWS_AT_ONCE // 16 if raw.is_cpu else ROWS_AT_ONCE):
                offsets = rows.double() - first
                sums += torch.stack([offsets.sum(0), offsets.square().sum(0)])
        if not sums.isfinite().all():
            raise GridsError("the points hold NaN or infinite values")
        offset, square = sums / self.size
        deviation = (square - offset.square()).clamp(min=0).sqrt()
        self._mean = (first[0] + offset).to(self.dtype)
        self.scale = deviation.where(deviation > 0, 1).to(self.dtype)
        self._whole = self._standardise(raw) if count == 1 else None

    def load(self, part: range) -> Tensor:
        return self._whole if self._whole is not None else self._standardise(self._read(part))

    def rows(self, indices: Tensor) -> Tensor:
        """The standardised points at `indices`, which ascend."""
        if self._whole is not None:
            return self._whole if len(indices) == self.size else self._whole[indices]
        out = torch.empty(len(indices), self.width, dtype=self.dtype, device=self.device)
        for start in range(int(indices[0]), int(indices[-1]) + 1, ROWS_AT_ONCE):
            stretch = range(start, min(start + ROWS_AT_ONCE, self.size))
            inside = (indices >= stretch.start) & (indices < stretch.stop)
            out[inside] = self._read(stretch)[indices[inside] - start]
        return self._standardise(out)

    def _standardise(self, raw: Tensor) -> Tensor:
        return raw.sub_(self._mean).div_(self.scale)

    def _read(self, part: range) -> Tensor:
        out = torch.empty(len(part), self.width, dtype=self.dtype, device=self.device)
        for start, rows in zip(part[::ROWS_AT_ONCE], out.split(ROWS_AT_ONCE), strict=True):
            read = np.require(self.points[start : start + len(rows)], requirements=["C", "W"])
            rows.copy_(torch.from_numpy(read if len(read) > 1 else read.copy()))
        return out
