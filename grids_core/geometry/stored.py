"""Hidden states that are read from disk as they are needed."""

from pathlib import Path

import numpy as np


class StoredLayer:
    """One layer of several shards' npy files, as one [frames, width] array that stays on disk."""

    def __init__(self, paths: list[Path], layer: int) -> None:
        self.paths, self.layer = paths, layer
        shapes = [np.load(path, mmap_mode="r").shape for path in paths]
        self.starts = np.cumsum([0, *(shape[1] for shape in shapes)])
        self.shape = int(self.starts[-1]), shapes[0][2]

    def __getitem__(self, rows: slice) -> np.ndarray:
        first, last, _ = rows.indices(self.shape[0])
        # Mapped afresh for each read, so that pages already used do not count as memory.
        return np.concatenate(
            [
                np.load(path, mmap_mode="r")[self.layer, max(first - start, 0) : last - start]
                for path, start, end in zip(self.paths, self.starts, self.starts[1:], strict=False)
                if start < last and first < end
            ]
        )
