"""Neighbours on an x86 CPU: every pair meets in 8 bits, and the few that are near in float32.

The pool passes by in random blocks. What a query has met of it tells how far its last neighbour
can be, so most pairs are dropped by one comparison. If the queries are the pool, a pair meets once
and serves both. A query whose reach proves too short meets the whole pool in float32.
"""

import math
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from grids_core.geometry.integer import Rounded, Rounding
from grids_core.geometry.leaders import Leaders, rank_of_reach, unpacked
from grids_core.geometry.shortlists import QUERIES_IN_A_PIECE, by_product, flat, squared_norms

BLOCK = 2048  # points; the product is a tenth slower on an odd size
SAMPLE = 8192  # points that choose the rounding
FIRST_MET = 512  # points that give each query its first reach
SETTLE_EVERY = 12  # blocks, and sooner at first
DENSE_FROM = 0.15  # of two blocks' pairs: one whole product is then faster


def sieve(queries: Tensor, pool: Tensor, count: int) -> Iterator[tuple[Tensor, Tensor]]:
    entries, reach = _within_reach(queries, pool, count)
    for start in range(0, len(queries), QUERIES_IN_A_PIECE):
        rows = slice(start, start + QUERIES_IN_A_PIECE)
        squares, found = unpacked(entries[rows])
        short = squares[:, -1] > reach[rows]
        if short.any():
            squares[short], found[short] = next(flat(by_product, queries[rows][short], pool, count))
        yield squares, found


class _Block:
    def __init__(self, source: Tensor, rounding: Rounding, members: Tensor) -> None:
        points = source[members]
        self.source, self.members = source, members.numpy()
        self.norms, self.rounded = squared_norms(points).numpy(), Rounded(points, rounding)


def _within_reach(queries: Tensor, pool: Tensor, count: int) -> tuple[np.ndarray, Tensor]:
    order = torch.randperm(len(pool), generator=torch.Generator().manual_seed(0))
    groups = [each.sort().values for each in order.split(BLOCK)]
    rounding, first = Rounding(pool[order[:SAMPLE]], count / len(pool)), pool[order[-FIRST_MET:]]
    first_rank = min(rank_of_reach(count, len(first) / len(pool)), len(first))
    is_mutual, threads = queries is pool, torch.get_num_threads()

    def first_leaders(block: _Block) -> Leaders:
        squares, _ = by_product(first)(queries[block.members], first_rank)
        return Leaders(squares.amax(1).clamp(min=0), count)

    def meet(points: Tensor, turn: int, other: int) -> None:
        rows, columns = passing[turn], asking[other]
        both = is_mutual and other != turn
        near = rows.rounded.near(
            columns.rounded, leaders[other].reach, leaders[turn].reach if both else None
        )
        row, column = np.divmod(near, len(columns.members))
        products = _products(points, row, columns, column)
        squares = (rows.norms[row] + columns.norms[column] - 2 * products).clip(min=0)
        leaders[other].offer(column, rows.members[row], squares)
        if both:
            leaders[turn].offer(row, columns.members[column], squares)

    with _single_threads(threads) as workers:
        asking = passing = list(workers.map(partial(_Block, pool, rounding), groups))
        if not is_mutual:
            pieces = threads * math.ceil(len(queries) / (threads * BLOCK))
            asked = torch.arange(len(queries)).split(16 * math.ceil(len(queries) / pieces / 16))
            asking = list(workers.map(partial(_Block, queries, rounding), asked))
        leaders = list(workers.map(first_leaders, asking))
        for turn, members in enumerate(groups):
            others, met = range(turn if is_mutual else 0, len(asking)), turn + 1
            list(workers.map(partial(meet, pool[members], turn), others))
            if is_mutual:
                leaders[turn].settle(1)
            if met.bit_count() == 1 or met % SETTLE_EVERY == 0 or met == len(groups):
                settle = partial(Leaders.settle, share_met=met * BLOCK / len(pool))
                list(workers.map(settle, leaders[met if is_mutual else 0 :]))

    entries, reach = np.empty((len(queries), count), np.int64), torch.empty(len(queries))
    for block in asking:
        done = leaders.pop(0)
        entries[block.members], reach[block.members] = done.entries, done.reach
    return entries, reach


def _products(points: Tensor, row: np.ndarray, block: _Block, column: np.ndarray) -> np.ndarray:
    """Of these pairs, which ascend, without copying the points."""
    if len(row) > DENSE_FROM * len(points) * len(block.members):
        dense: np.ndarray = (points @ block.source[block.members].T).numpy()[row, column]
        return dense
    starts = np.searchsorted(row, np.arange(len(points) + 1))
    places = torch.from_numpy(starts), torch.from_numpy(block.members[column])
    shape = len(points), len(block.source)
    pattern = torch.sparse_csr_tensor(*places, torch.zeros(len(row)), shape, check_invariants=False)
    sampled: np.ndarray = (
        torch.sparse.sampled_addmm(pattern, points, block.source.T).values().numpy()
    )
    return sampled


@contextmanager
def _single_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """NumPy's steps run on one core, so the blocks are shared out, and not each step."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),  # "sparse is in beta"
            ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,)) as workers,
        ):
            yield workers
    finally:
        torch.set_num_threads(count)
