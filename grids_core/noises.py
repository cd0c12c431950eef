"""The benign perturbations: which recordings each is made of, and the mixing."""

from bisect import bisect
from collections.abc import Sequence

import numpy as np

from grids_core.manifest import Utterance
from grids_core.seeds import digest, generator
from grids_core.snr import add_at_snr, norm

GAUSSIAN_SIGMA = 0.01
BABBLE_TALKERS = 6
MOST_DELAY_SECONDS = 0.5  # that processing may add or remove


class Ring:
    """Recordings in a seeded circle, from which each utterance takes those that follow its place.

    Adding a recording therefore changes the noise of only the few utterances just before it.
    """

    def __init__(self, recordings: Sequence[Utterance], seed: int) -> None:
        self._seed = seed
        placed = sorted((digest(seed, each.id), index) for index, each in enumerate(recordings))
        self._places = [place for place, _ in placed]
        self._recordings = [recordings[index] for _, index in placed]
        self._voices = len({each.voice for each in recordings})

    def others(self, utterance: Utterance, purpose: str, count: int) -> list[Utterance]:
        """Up to `count` recordings by other speakers; by different ones where there are enough."""
        start = bisect(self._places, digest(self._seed, utterance.id, purpose))
        found: list[Utterance] = []
        excluded = {utterance.voice}
        for offset in range(len(self._recordings)):
            candidate = self._recordings[(start + offset) % len(self._recordings)]
            if candidate.voice not in excluded:
                found.append(candidate)
                if len(found) == count:
                    break
                if self._voices > count:
                    excluded.add(candidate.voice)
        return found


def add_noise(
    clean: np.ndarray,
    perturbation: str,
    snr: float,
    sources: Sequence[np.ndarray],
    seed: tuple[object, ...],
) -> np.ndarray:
    """`sources` are the competing talker for `speech`, and otherwise a clip or talkers."""
    random = generator(*seed)
    if perturbation in ("gaussian", "white"):
        noise = GAUSSIAN_SIGMA * random.standard_normal(len(clean))
    else:
        noise = np.zeros(len(clean))
        for source in sources:
            start = random.integers(len(source)) if perturbation != "speech" else 0
            noise += _looped(source, int(start), len(clean)) * len(source) ** 0.5 / norm(source)
    return add_at_snr(clean, noise, snr, cap_only=perturbation == "gaussian")


def aligned(processed: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """`processed` as it is if it has the length of `clean`; otherwise without its delay."""
    spare = len(processed) - len(clean)
    if not spare:
        return processed
    size = len(processed) + len(clean)
    matches = np.fft.irfft(np.fft.rfft(processed, size) * np.fft.rfft(clean, size).conj(), size)
    delays = np.arange(min(spare, 0), max(spare, 0) + 1)
    start = abs(spare) + delays[np.abs(matches[delays]).argmax()]
    return np.pad(processed, abs(spare))[start : start + len(clean)]


def _looped(source: np.ndarray, start: int, samples: int) -> np.ndarray:
    excerpt: np.ndarray = source.take(np.arange(start, start + samples), mode="wrap")
    if excerpt.any():
        return excerpt
    return _looped(source, int(np.flatnonzero(source)[0]), samples)  # it fell in digital silence
