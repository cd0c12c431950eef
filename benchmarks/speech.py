"""Real speech for the benchmarks that need it."""

from pathlib import Path

import numpy as np

from grids_core.config import Corpus
from grids_core.corpus.probe import FileFacts, load
from grids_core.corpus.selection import select_utterances
from grids_core.manifest import Utterance


def speech(
    path: Path, seconds: list[float], count: int
) -> tuple[list[Utterance], list[np.ndarray]]:
    """A seeded choice of utterances between two lengths, spread over speakers."""
    corpus = Corpus(path=path, min_seconds=seconds[0], max_seconds=seconds[1], max_utterances=count)
    utterances = select_utterances(corpus, 0, FileFacts(path / "unsaved"), ctc_targets=False)
    return utterances, list(map(load, utterances))
