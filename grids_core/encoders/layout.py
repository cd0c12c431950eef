"""Where each utterance of a batch lies among the rows that the network works on.

Utterances of nearly one length form a group, padded to its longest. Groups lie end to end, so the
matrix products see one long sequence. On a CPU each utterance is its own group: no padding at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional

from grids_core.encoders.checkpoint import Architecture

MOST_PADDING = 0.06  # of a group's longest utterance


@dataclass(frozen=True)
class Group:
    members: slice  # of the batch
    longest: int  # in samples
    samples: Tensor  # [members]
    is_speech: Tensor  # [members, frames]; False on padding
    padded: bool


class Layout:
    """Built once for a batch, so that an attack's steps never wait for the host."""

    def __init__(
        self, samples: Sequence[int], architecture: Architecture, device: torch.device
    ) -> None:
        self.samples = list(samples)
        self.frames = [architecture.frames(count) for count in samples]
        self.longest = max(self.frames)
        self.is_speech = prefix_mask(torch.tensor(self.frames, device=device), self.longest)
        alone = device.type == "cpu"
        self.groups = [self._group(members) for members in _similar_runs(samples, alone)]

        # Variable-length attention sees each utterance's padding as a sequence of its own.
        sequences = [
            length
            for group in self.groups
            for frames in self.frames[group.members]
            for length in (frames, group.is_speech.shape[1] - frames)
            if length
        ]
        self.boundaries = torch.tensor([0, *accumulate(sequences)], device=device).int()

    def _group(self, members: slice) -> Group:
        samples, frames = self.samples[members], self.frames[members]
        return Group(
            members,
            max(samples),
            torch.tensor(samples, device=self.is_speech.device),
            self.is_speech[members, : max(frames)],
            min(frames) < max(frames),
        )

    def split(self, rows: Tensor) -> list[Tensor]:
        """[rows, ...] as one [members, frames, ...] view for each group."""
        parts = rows.split([group.is_speech.numel() for group in self.groups])
        return [
            part.unflatten(0, group.is_speech.shape)
            for part, group in zip(parts, self.groups, strict=True)
        ]

    def by_utterance(self, rows: Tensor) -> Tensor:
        """[rows, width] as [utterances, longest, width]. Padding holds anything."""
        return torch.cat(
            [functional.pad(p, (0, 0, 0, self.longest - p.shape[1])) for p in self.split(rows)]
        )


def join(groups: list[Tensor]) -> Tensor:
    """The inverse of `Layout.split`."""
    rows = [group.flatten(0, 1) for group in groups]
    return torch.cat(rows) if len(rows) > 1 else rows[0].contiguous()


def prefix_mask(lengths: Tensor, width: int) -> Tensor:
    return torch.arange(width, device=lengths.device) < lengths[:, None]


def _similar_runs(samples: Sequence[int], alone: bool) -> list[slice]:
    starts = [0]
    for index in range(1, len(samples)):
        run = samples[starts[-1] : index + 1]
        if alone or min(run) < (1 - MOST_PADDING) * max(run):
            starts.append(index)
    return [slice(a, b) for a, b in zip(starts, [*starts[1:], len(samples)], strict=True)]
