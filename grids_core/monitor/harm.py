"""Estimating the word error rate, capped at 1, without a reference."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from grids_core.monitor.examples import Examples
from grids_core.monitor.probes import Ridge, Scaling, apply, squared_distances
from grids_core.text import normalise

COVERAGE = 0.9
LATE_WEIGHT = 0.1
PENALTY = 1.0
SETTLED_SECONDS = 15  # beyond about this length, the estimate's own error outweighs chance


@dataclass(frozen=True)
class Harm:
    """Kernel ridge regression on the model's confidence, its spelling and a late layer."""

    lexicon: np.ndarray  # [2, words]: ascending checksums of English words, and their counts
    mean: np.ndarray
    scale: np.ndarray
    support: np.ndarray
    coefficients: np.ndarray
    late: np.ndarray
    reach: np.ndarray  # of the interval, in units of `_spread`

    @classmethod
    def fit(cls, examples: Examples) -> "Harm":
        lexicon, truth = _english(), examples["wer"]
        summary = _summary(examples["confidence"], examples["text"].tolist(), lexicon)
        scaling, late_scaling = Scaling.fit(summary), Scaling.fit(examples["late"])
        support, late = scaling(summary), late_scaling(examples["late"])
        ridge = Ridge(_kernel(support, support) + LATE_WEIGHT * (late @ late.T), truth, PENALTY)
        held_out = ridge.by_fold(examples["fold"]).clip(0, 1)
        reach = np.quantile(
            np.abs(truth - held_out) / _spread(held_out, examples["seconds"]), COVERAGE
        )
        affine = ridge.affine(LATE_WEIGHT * late, late_scaling)
        return cls(
            lexicon,
            scaling.mean,
            scaling.scale,
            support,
            ridge.coefficients,
            affine,
            np.array([reach]),
        )

    def estimate(
        self, confidence: np.ndarray, texts: Sequence[str], late: np.ndarray
    ) -> np.ndarray:
        summary = Scaling(self.mean, self.scale)(_summary(confidence, texts, self.lexicon))
        estimates = _kernel(summary, self.support) @ self.coefficients + apply(self.late, late)
        # A model that writes nothing has missed every word.
        return np.where([bool(text) for text in texts], estimates.clip(0, 1), 1.0)

    def interval(self, estimate: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """[2, ...]: low and high."""
        reach = self.reach[0] * _spread(estimate, seconds)
        return np.clip([estimate - reach, estimate + reach], 0, 1)


def _spread(estimate: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    spread: np.ndarray = np.sqrt(
        (estimate * (1 - estimate) + 0.05) * (1 / seconds + 1 / SETTLED_SECONDS)
    )
    return spread


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    kernel: np.ndarray = a @ b.T + np.exp(-squared_distances(a, b) / 4)
    return kernel


def _summary(confidence: np.ndarray, texts: Sequence[str], lexicon: np.ndarray) -> np.ndarray:
    """A CTC model spells what it cannot make out, so its errors are often no words at all."""
    spelling = []
    for text in texts:
        words = normalise(text).split() or [""]
        sums = np.array(list(map(_checksum, words)), np.uint32)
        places = np.searchsorted(lexicon[0], sums).clip(max=lexicon.shape[1] - 1)
        counts = np.where(lexicon[0, places] == sums, lexicon[1, places], 0)
        spelling.append(
            [
                (counts == 0).mean(),
                (counts < 200).mean(),
                np.log1p(counts).mean(),
                min(np.mean([*map(len, words)]), 12),
            ]
        )
    return np.hstack([confidence, np.array(spelling)])


def _checksum(word: str) -> int:
    return zlib.crc32(word.upper().encode())


@cache
def _english() -> np.ndarray:
    """It is stored with each monitor, which then needs no particular version of the word list."""
    from spellchecker import SpellChecker

    counts = SpellChecker().word_frequency.dictionary
    return np.array(
        sorted((_checksum(word), min(count, 2**32 - 1)) for word, count in counts.items()),
        np.uint32,
    ).T.copy()
