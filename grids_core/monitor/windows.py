"""A recording of any length, as windows that the model can take one at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from grids_core.audio import decode_blocks, mono, to_16k
from grids_core.corpus.probe import decoded
from grids_core.encoders.batching import checked_wave
from grids_core.errors import GridsError
from grids_core.manifest import Listed
from grids_core.units import FRAME_SAMPLES, MIN_SAMPLES, SAMPLE_RATE

MAX_SCAN_SECONDS = 24 * 3600
WHOLE_SECONDS = 36  # up to this length, a recording is one window
CUT_SECONDS = 10, 20  # a longer one is cut at the quietest moment between these
LAST_SECONDS = 23  # at most, in its last window
PAUSE_FRAMES = 10

Recording = str | Path | Listed | ArrayLike


def windows(recording: Recording) -> Iterator[tuple[float, np.ndarray]]:
    """Each one's start in seconds and its wave at 16 kHz. Digital silence is passed over."""
    name, blocks = _blocks(recording)
    start, heard = 0, False
    for wave in _cut(blocks):
        if len(wave) < MIN_SAMPLES:
            raise GridsError(f"{name} has {len(wave)} samples, and one frame needs {MIN_SAMPLES}")
        if wave.any():
            heard = True
            yield start / SAMPLE_RATE, wave
        start += len(wave)
    if not heard:
        raise GridsError(f"{name} is digital silence")


def first_window(recording: Recording) -> np.ndarray:
    return next(windows(recording))[1]


def _blocks(recording: Recording) -> tuple[str, Iterable[tuple[np.ndarray, int]]]:
    if isinstance(recording, str | Path):
        recording = Listed("", Path(recording))
    if not isinstance(recording, Listed):
        return "the wave", [
            (checked_wave(recording, "the wave", MAX_SCAN_SECONDS)[None], SAMPLE_RATE)
        ]
    if recording.problem:
        raise GridsError(recording.problem)
    if recording.span:
        wave, rate = decoded(recording, MAX_SCAN_SECONDS)
        return str(recording.path), [(wave[None], rate)]
    return str(recording.path), decode_blocks(recording.path, MAX_SCAN_SECONDS)


def _cut(blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[np.ndarray]:
    held, samples, rate, longest = [], 0, SAMPLE_RATE, WHOLE_SECONDS
    for block, rate in blocks:
        held.append(block)
        samples += block.shape[1]
        while samples > longest * rate:
            channels = np.concatenate(held, 1) if len(held) > 1 else held[0]
            end = _pause(mono(channels[:, : CUT_SECONDS[1] * rate]), rate)
            yield to_16k(mono(channels[:, :end]), rate)
            held, samples, longest = [channels[:, end:]], samples - end, LAST_SECONDS
    yield to_16k(mono(np.concatenate(held, 1)), rate)


def _pause(wave: np.ndarray, rate: int) -> int:
    """On the frames' grid, so that the model hears what it would in the whole recording."""
    frame = FRAME_SAMPLES * rate // SAMPLE_RATE
    first = CUT_SECONDS[0] * rate // frame
    energy = wave[first * frame : len(wave) // frame * frame].reshape(-1, frame).var(1)
    return (
        first
        + int(np.convolve(energy, np.ones(PAUSE_FRAMES), "valid").argmin())
        + PAUSE_FRAMES // 2
    ) * frame
