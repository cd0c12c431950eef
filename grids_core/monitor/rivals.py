"""The features of the detectors that the monitor is compared with."""

import numpy as np
import torch
from scipy.special import rel_entr, softmax
from torch import Tensor

from grids_core.arrays import Arrays
from grids_core.geometry.estimator import inverse_lid

K = 20
MOST_FRAMES, REFERENCE_QUERIES, BANK_FRAMES = 500, 32, 1000
# By detector: its pool of neighbours, if it has one.
RIVALS = {
    "lid-utterance": "utterance",
    "lid-reference": "reference",
    "entropy": None,
    "spectrum": None,
}


def rival_features(
    wave: np.ndarray, hidden: Tensor, logits: np.ndarray, banks: list[dict[str, Tensor]]
) -> Arrays:
    """`lid-reference` has a row for each bank."""
    own = standardised(hidden[:, :MOST_FRAMES])["frames"].double()
    squares = torch.cdist(own, own).square()
    squares.diagonal(dim1=1, dim2=2).fill_(torch.inf)
    queries = hidden[
        :, np.unique(np.linspace(0, hidden.shape[1] - 1, REFERENCE_QUERIES).astype(int))
    ]
    references = []
    for bank in banks:
        asked = (queries - bank["mean"]) / bank["deviation"]
        norms = bank["norms"][:, None] + asked.square().sum(2, keepdim=True)
        references.append(_log_lid(torch.baddbmm(norms, asked, bank["frames"].mT, alpha=-2)))
    return {
        "lid-utterance": _log_lid(squares),
        "lid-reference": np.stack(references),
        "entropy": _distribution(logits),
        "spectrum": _spectrum(wave),
    }


def standardised(frames: Tensor) -> dict[str, Tensor]:
    """[layers, frames, width] as a bank."""
    deviation, mean = torch.std_mean(frames, 1, correction=0, keepdim=True)
    deviation = deviation.where(deviation > 0, 1)
    frames = (frames - mean) / deviation
    return {"frames": frames, "mean": mean, "deviation": deviation, "norms": frames.square().sum(2)}


def _log_lid(squares: Tensor) -> np.ndarray:
    """From [layers, queries, pool] squared distances, each layer's harmonic mean."""
    k = min(K, squares.shape[2] - 1)
    if k < 2:
        return np.full(len(squares), np.nan)
    inverses = inverse_lid(squares.topk(k, largest=False).values.flatten(0, 1), [k])
    return (-inverses.view(len(squares), -1).nanmean(1).log()).cpu().numpy()


def _distribution(logits: np.ndarray) -> np.ndarray:
    """DistriBlock's (Pizarro et al., 2024): six measures of the output, summed up four ways."""
    now = softmax(logits.astype(np.float64), 1).clip(min=1e-30)
    before = np.roll(now, 1, 0)
    between = (now + before) / 2
    measures = np.stack(
        [
            -(now * np.log(now)).sum(1),
            now.max(1),
            np.log(now.min(1)),
            np.log(np.median(now, 1)),
            rel_entr(before, now).sum(1),
            (rel_entr(before, between) + rel_entr(now, between)).sum(1) / 2,
        ]
    )
    return np.concatenate([measures.mean(1), *np.quantile(measures, [0, 0.5, 1], axis=1)])


def _spectrum(wave: np.ndarray) -> np.ndarray:
    """Three quantiles over time of 32 bands' levels."""
    frames = np.lib.stride_tricks.sliding_window_view(wave / (wave.std() or 1), 256)[::128]
    power = np.abs(np.fft.rfft(frames * np.hanning(256)))[:, 1:] ** 2
    return np.quantile(
        np.log(power.reshape(len(frames), 32, -1).sum(2) + 1e-8), [0.1, 0.5, 0.9], axis=0
    ).ravel()
