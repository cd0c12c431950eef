"""Decoding each recording once, to learn its length, its digest and whether it is usable."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from grids_core import audio
from grids_core.errors import GridsError
from grids_core.files import write_text
from grids_core.manifest import Listed, Utterance
from grids_core.seeds import digest, wave_digest

MAX_SOURCE_SECONDS = 4 * 3600  # of a recording that utterances or noise are cut from


class FileFacts:
    """What was computed from files, remembered between runs until a file changes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[str, Any] = json.loads(path.read_bytes()) if path.exists() else {}
        self._changed = False

    def get(self, file: Path, fact: str, compute: Callable[[], Any]) -> Any:
        try:
            status = file.stat()
        except OSError as error:
            raise GridsError(f"{file} cannot be read ({error.strerror})") from error
        key = f"{fact} {file}"
        state = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if self._known.get(key, [None])[0] != state:
            self._known[key] = [state, compute()]
            self._changed = True
        return self._known[key][1]

    def save(self) -> None:
        if self._changed:
            write_text(self._path, json.dumps(self._known))


def probe(listed: Listed, facts: FileFacts, max_seconds: float) -> Utterance:
    if listed.problem:
        raise GridsError(listed.problem)

    def measure() -> tuple[int, str]:
        wave, rate = decoded(listed, max_seconds)
        if not wave.any():
            raise GridsError(f"{listed.path} is digital silence, so it has no SNR")
        return audio.resampled_length(len(wave), rate), digest(wave_digest(wave), rate)

    samples, found = facts.get(listed.path, f"audio {listed.span} {max_seconds}", measure)
    return Utterance(**asdict(listed), samples=samples, digest=found)


def load(utterance: Utterance) -> np.ndarray:
    """The utterance at 16 kHz, as it was when the run was planned."""
    wave, rate = decoded(utterance, MAX_SOURCE_SECONDS)
    if digest(wave_digest(wave), rate) != utterance.digest:
        raise GridsError(f"{utterance.path} has changed since this run began; run again")
    return audio.to_16k(wave, rate)


def decoded(listed: Listed, max_seconds: float) -> tuple[np.ndarray, int]:
    if listed.span is None:
        return audio.decode(listed.path, max_seconds)
    wave, rate = _whole_recording(listed.path, listed.path.stat().st_mtime_ns)
    start, end = (round(min(seconds * rate, len(wave))) for seconds in listed.span)
    if not 0 <= start < end <= start + max_seconds * rate:
        raise GridsError(
            f"{listed.path}: the segment {listed.id} should lie inside the recording "
            f"and last at most {max_seconds:g} s"
        )
    return wave[start:end], rate


@lru_cache(maxsize=2)
def _whole_recording(path: Path, _modified: int) -> tuple[np.ndarray, int]:
    return audio.decode(path, MAX_SOURCE_SECONDS)
