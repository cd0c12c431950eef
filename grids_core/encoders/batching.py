"""Cutting a list of utterances into batches, and running them within the memory there is."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike

from grids_core.encoders.checkpoint import Architecture
from grids_core.errors import GridsError
from grids_core.units import CPU_BATCH_SECONDS, MAX_SECONDS, MIN_SAMPLES, SAMPLE_RATE

Result = TypeVar("Result")

GPU_BATCH_SECONDS = 1024


def checked_waves(waves: Sequence[ArrayLike]) -> list[np.ndarray]:
    return [checked_wave(wave, f"waves[{index}]") for index, wave in enumerate(waves)]


def checked_wave(given: ArrayLike, name: str, max_seconds: float = MAX_SECONDS) -> np.ndarray:
    """As a float32 array, or the reason why it is not usable audio."""
    wave = np.asarray(given)
    if wave.ndim != 1:
        problem = f"has shape {wave.shape}; pass a list of one-dimensional arrays"
    elif wave.dtype.kind != "f":
        problem = f"is {wave.dtype}; pass floats from -1 to 1"
    elif len(wave) < MIN_SAMPLES:
        problem = f"has {len(wave)} samples, and one frame needs {MIN_SAMPLES}"
    elif len(wave) > max_seconds * SAMPLE_RATE:
        problem = f"is longer than {max_seconds:g} s; cut it into pieces"
    elif not np.isfinite(wave).all():
        problem = "holds NaN or infinite samples"
    else:
        return wave.astype(np.float32, copy=False)
    raise GridsError(f"{name} {problem}")


def default_batch_seconds(architecture: Architecture, device: torch.device) -> float:
    if architecture.is_whisper:  # each utterance costs 30 s, however short it is
        return CPU_BATCH_SECONDS * (4 if device.type == "cuda" else 0.25)
    if device.type != "cuda":
        return CPU_BATCH_SECONDS
    bytes_per_second = 25e6 + 2_000 * architecture.layers * architecture.width
    affordable = 0.7 * torch.cuda.mem_get_info(device)[0] / bytes_per_second
    # A power of two, so that small changes in free memory do not change a batch's members.
    return float(min(GPU_BATCH_SECONDS, 2 ** np.floor(np.log2(affordable))))


def batches(samples: Sequence[int], seconds: float) -> list[list[int]]:
    """Indices, longest utterance first, in batches of even size that hold about `seconds`."""
    total = sum(samples)
    count = -(-total // max(1, int(seconds * SAMPLE_RATE)))
    found: dict[int, list[int]] = {}
    done = 0
    for index in sorted(range(len(samples)), key=lambda i: -samples[i]):
        found.setdefault((done + samples[index] // 2) * count // total, []).append(index)
        done += samples[index]
    return list(found.values())


def within_memory(run: Callable[[list[int]], list[Result]], batch: list[int]) -> list[Result]:
    """`run(batch)`, in halves if the GPU runs out of memory."""
    try:
        return run(batch)
    except torch.OutOfMemoryError as error:
        if len(batch) == 1:
            raise GridsError("the GPU has too little free memory for one utterance") from error
    # Outside the handler, whose traceback would keep the failed batch's tensors alive.
    middle = len(batch) // 2
    return within_memory(run, batch[:middle]) + within_memory(run, batch[middle:])


def padded(waves: Sequence[np.ndarray], device: torch.device) -> torch.Tensor:
    """[utterances, samples], with zeros after the shorter ones."""
    out = np.zeros((len(waves), max(map(len, waves))), np.float32)
    for row, wave in zip(out, waves, strict=True):
        row[: len(wave)] = wave
    return torch.from_numpy(out).to(device)
