"""Timing, peak memory and this machine's matrix-product rate."""

import platform
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from grids_core.hardware import device_name, exact_float32


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gb: float  # of the GPU, or of main memory above what the process held before


def timed(work: Callable[[], object], device: torch.device) -> Timing:
    if device.type == "cuda":
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        started = time.perf_counter()
        work()
        torch.cuda.synchronize()
        return Timing(time.perf_counter() - started, torch.cuda.max_memory_allocated() / 1e9)

    process, finished = psutil.Process(), threading.Event()
    resident = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.02):
            resident.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    work()
    seconds = time.perf_counter() - started
    finished.set()
    return Timing(seconds, (max(resident) - resident[0]) / 1e9)


@exact_float32()
def product_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second in large products of random matrices: the best of five rounds."""
    size, count = (8192, 4) if device.type == "cuda" else (3072, 1)
    left, right = torch.randn(2, size, size, device=device).to(dtype)
    rounds = [timed(lambda: [left @ right for _ in range(count)], device) for _ in range(5)]
    return 2 * size**3 * count / min(each.seconds for each in rounds)


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device_name(device)}, torch {torch.__version__}"
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    name = names[0] if names else platform.processor()
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"
