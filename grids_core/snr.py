"""Signal-to-noise arithmetic (Eq. 7-10). Nothing here adds an absolute epsilon."""

import math

import numpy as np

from grids_core.errors import GridsError


def norm(wave: np.ndarray) -> float:
    return math.sqrt(np.square(wave, dtype=np.float64).sum())


def budget(clean: np.ndarray, snr: float) -> float:
    """The L2 norm of a perturbation that lies `snr` dB under `clean` (Eq. 8)."""
    if not clean.any():
        raise GridsError("the audio is digital silence, so it has no SNR")
    return float(norm(clean) * 10 ** (-snr / 20))


def add_at_snr(
    clean: np.ndarray, noise: np.ndarray, snr: float, *, cap_only: bool = False
) -> np.ndarray:
    """Add `noise` scaled to `snr` (Eq. 9), or only ever scaled down to it (Eq. 10), and clip."""
    if not noise.any():
        raise GridsError("the noise is digital silence, so it cannot be scaled to an SNR")
    gain = budget(clean, snr) / norm(noise)
    if cap_only:
        gain = min(gain, 1.0)
    # Float recordings may pass 1. Clipping those at 1 would be a second perturbation.
    peak = max(1.0, float(np.abs(clean).max()))
    return np.clip(clean + gain * noise.astype(np.float64), -peak, peak).astype(np.float32)


def realised_snr(clean: np.ndarray, perturbed: np.ndarray) -> float:
    """Eq. 7, in dB; infinite when nothing was added."""
    added = norm(perturbed.astype(np.float64) - clean)
    return 20 * math.log10(norm(clean) / added) if added else math.inf


def to_16_bits(wave: np.ndarray) -> np.ndarray:
    """As a 16-bit file would give it back."""
    return (np.round(wave * 2**15).clip(-(2**15), 2**15 - 1) / 2**15).astype(np.float32)
