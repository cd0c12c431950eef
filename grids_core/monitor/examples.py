"""Labelled recordings as the monitor heard them, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from grids_core.arrays import Arrays, read_arrays, under, write_arrays

FORMAT = 1


@dataclass(frozen=True)
class Examples:
    """`columns` have a row for each recording, and `spans` one for each of its `span_count` spans.

    `family` names what was done to a recording: an attack, or one kind of benign channel.
    """

    columns: Arrays
    spans: Arrays

    def __len__(self) -> int:
        return len(self["span_count"])

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    @property
    def owners(self) -> np.ndarray:
        """Each span's row."""
        return np.repeat(np.arange(len(self)), self["span_count"])

    def where(self, chosen: np.ndarray) -> "Examples":
        own = chosen[self.owners]
        return Examples(
            {n: c[chosen] for n, c in self.columns.items()},
            {n: c[own] for n, c in self.spans.items()},
        )

    @classmethod
    def of(cls, rows: Sequence[dict[str, Any]], spans: Sequence[Arrays]) -> "Examples":
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        columns["span_count"] = np.array([len(each["early"]) for each in spans])
        return cls(columns, _joined(spans))

    def save(self, path: Path) -> None:
        texts = {
            name: column.tolist()
            for name, column in self.columns.items()
            if column.dtype.kind == "U"
        }
        numbers = {
            f"each.{name}": column for name, column in self.columns.items() if name not in texts
        }
        write_arrays(
            path,
            numbers | {f"span.{n}": c for n, c in self.spans.items()},
            {"texts": texts},
            FORMAT,
        )

    @classmethod
    def load(cls, paths: Sequence[Path]) -> "Examples":
        stored = [read_arrays(path, FORMAT) for path in paths]
        columns = [
            under(arrays, "each.") | {n: np.array(t) for n, t in about["texts"].items()}
            for arrays, about in stored
        ]
        return cls(_joined(columns), _joined([under(arrays, "span.") for arrays, _ in stored]))


def _joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
