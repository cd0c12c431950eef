"""A seeded sample of query frames that covers every utterance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grids_core.seeds import generator

REPLICATES = 20  # interleaved subsamples, whose spread gives the sampling error


@dataclass(frozen=True)
class Queries:
    rows: np.ndarray  # in the pool, ascending
    utterance: np.ndarray  # the index of each one's utterance
    weight: np.ndarray  # how many frames each one stands for
    replicate: np.ndarray  # all 0 when every frame is a query


def choose_queries(
    ids: Sequence[str], frames: Sequence[int], wanted: int | None, seed: int
) -> Queries:
    """One frame of each utterance, and the rest in proportion to length.

    Every condition gets the same frames, so that much of the sampling error cancels in ΔLID.
    """
    lengths = np.array(frames)
    total = int(lengths.sum())
    if wanted is None or wanted >= total:
        utterance = np.repeat(np.arange(len(ids)), lengths)
        return Queries(np.arange(total), utterance, np.ones(total), np.zeros(total, int))

    spare = max(wanted - len(ids), 0)
    counts = 1 + np.diff(np.cumsum(lengths - 1) * spare // max(total - len(ids), 1), prepend=0)
    starts = np.cumsum(lengths) - lengths
    rows = np.concatenate(
        [
            start + generator(seed, name, "queries").permutation(length)[:count]
            for name, start, length, count in zip(ids, starts, lengths, counts, strict=True)
        ]
    )
    utterance = np.repeat(np.arange(len(ids)), counts)
    order = np.argsort(rows)
    return Queries(rows[order], utterance, (lengths / counts)[utterance], order % REPLICATES)
