"""A LID job's time and memory on one layer that lies on disk, at the paper's size and beyond."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from benchmarks.lid_speed import K, synthetic_frames
from grids_core.geometry.lid import estimate, pool_of
from grids_core.geometry.stored import StoredLayer


def scale_rows(
    device: torch.device, frames: int, factors: list[int], queries: int | None, memory_gb: float
) -> Iterator[dict[str, object]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.npy") for index in range(max(factors))]
        for index, path in enumerate(paths):
            np.save(path, synthetic_frames(frames, late=True, seed=index)[None])
        for factor in factors:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:  # for its own peak
                yield process.submit(_job, paths[:factor], queries, device, memory_gb).result()


def _job(
    paths: list[Path], queries: int | None, device: torch.device, memory_gb: float
) -> dict[str, object]:
    layer = StoredLayer(paths, 0)
    rows = np.sort(np.random.default_rng(0).permutation(layer.shape[0])[:queries])
    started = time.perf_counter()
    estimate(pool_of(layer, device, memory_gb), rows, [K], "auto")
    seconds = time.perf_counter() - started
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return {
        "work": f"lid from disk {layer.shape[0]}",
        "queries": len(rows),
        "seconds": f"{seconds:.1f}",
        "memory_gb": memory_gb,
        "peak_gb": f"{peak_kb * 1024 / 1e9:.1f}",
        "gpu_peak_gb": f"{torch.cuda.max_memory_allocated() / 1e9:.1f}",
    }
