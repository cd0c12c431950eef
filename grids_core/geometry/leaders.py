"""The nearest points that a block of queries has met so far, in a pool met in random order."""

import math

import numpy as np
import torch
from torch import Tensor

DEVIATIONS = 3  # a few queries in a thousand end with too short a reach
NOBODY = int(np.float32("inf").view(np.int32)) << 32


def rank_of_reach(count: int, share: float) -> int:
    """Within the distance of this neighbour in a random `share` of a pool lie `count` of it all."""
    expected = count * share
    return min(count, math.ceil(expected + DEVIATIONS * math.sqrt(expected * (1 - share)) + 2))


class Leaders:
    """An entry is one integer, a squared distance's bits above an index, and sorts by distance."""

    def __init__(self, reach: Tensor, count: int) -> None:
        self.reach = reach  # squared; what lies beyond is not kept
        self.entries = np.full((len(reach), count), NOBODY)
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def offer(self, queries: np.ndarray, indices: np.ndarray, squares: np.ndarray) -> None:
        near = squares < self.reach.numpy()[queries]
        entries = squares[near].view(np.int32).astype(np.int64) << 32 | indices[near]
        self._waiting.append((queries[near].astype(np.int16), entries))

    def settle(self, share_met: float) -> None:
        """Take in what was offered, and shorten the reach."""
        queries, entries = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting.clear()
        counts, count = np.bincount(queries, minlength=len(self.reach)), self.entries.shape[1]
        offered = np.full((len(counts), counts.max()), NOBODY)
        offered[np.arange(counts.max()) < counts[:, None]] = entries[queries.argsort(kind="stable")]
        self.entries[:] = np.sort(np.hstack([self.entries, offered]))[:, :count]
        if share_met < 1:
            reach, _ = unpacked(self.entries[:, rank_of_reach(count, share_met) - 1])
            self.reach = self.reach.minimum(reach)


def unpacked(entries: np.ndarray) -> tuple[Tensor, Tensor]:
    """Squared distances and indices."""
    squares = (entries >> 32).astype(np.int32).view(np.float32)
    return torch.from_numpy(squares), torch.from_numpy(entries & 0xFFFFFFFF)
