"""Which device does the work, and in what precision."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from grids_core.errors import GridsError

PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


def pick_device(name: str | torch.device = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise GridsError(
            f"a GPU was asked for, but torch {torch.__version__} cannot use one here. "
            "Check `nvidia-smi` and that torch was built for this driver, or set `device: cpu`"
        )
    return device


def pick_attack_precision(device: torch.device, name: str = "auto") -> torch.dtype:
    """16 bits where the hardware multiplies them natively."""
    if name in PRECISIONS:
        return PRECISIONS[name]
    if name != "auto":
        raise GridsError(f"precision is {name!r}; use auto, {', '.join(PRECISIONS)}")
    if device.type == "cuda":
        return torch.float16 if torch.cuda.get_device_capability(device)[0] >= 7 else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def release_freed_memory() -> None:
    """glibc keeps it, and over windows of many lengths the gaps add up to most of a gigabyte."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def exact_float32() -> Iterator[None]:
    """Turn off TF32 and a caller's autocast, whose rounding moves the late layers' LID."""
    backends = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "ieee"
    try:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
