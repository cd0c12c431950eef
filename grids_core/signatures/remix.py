"""A perturbation laid on other speech, so that an extractor learns it and not its recording."""

import numpy as np
from numpy.random import Generator

from grids_core.snr import to_16_bits

SWAPPED = 0.7  # the rest stay, since some attacks hide in their own recording's pauses
BANDS, SPREAD_DB = 8, 3


def remixed(
    wave: np.ndarray, clean: np.ndarray, other: np.ndarray, random: Generator
) -> np.ndarray:
    """At the same SNR, on `clean` or on `other`, through a random channel."""
    swaps = random.random() < SWAPPED and len(other) >= len(clean) and other.any()
    spectrum = np.fft.rfft(other if swaps else clean, len(clean))
    places = np.linspace(0, BANDS - 1, len(spectrum))
    decibels = np.interp(places, np.arange(BANDS), random.normal(0, SPREAD_DB, BANDS))
    speech = np.fft.irfft(spectrum * 10 ** (decibels / 20), len(clean))
    speech *= np.sqrt(np.square(clean).sum() / max(np.square(speech).sum(), 1e-18))
    return to_16_bits((speech + (wave - clean)).astype(np.float32))
