"""What the monitor takes from one forward pass of the recogniser.

An attack leaves its clearest trace in the first two layers, most of all where the speech is quiet.
The middle layers tell speech from other sound. The output and a late layer show the harm done.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit, log_softmax
from torch import Tensor

from grids_core.encoders.vocabulary import Vocabulary
from grids_core.units import FRAME_SAMPLES, SAMPLE_RATE

SPAN_FRAMES = 125  # 2.5 s
QUIET_SHARE = 0.35
CONFIDENCES = 17


@dataclass(frozen=True)
class Heard:
    """One window of audio, which is judged in overlapping spans."""

    text: str
    seconds: float
    times: np.ndarray  # [spans, 2], in seconds
    early: np.ndarray  # [spans, features]
    middle: np.ndarray  # [spans, features]
    layers: np.ndarray  # [spans, layers, width]
    late: np.ndarray
    confidence: np.ndarray


def describe(
    wave: np.ndarray, hidden: Tensor, logits: np.ndarray, vocabulary: Vocabulary | None
) -> Heard:
    assert vocabulary
    edges, weights = spans_of(wave, hidden.shape[1])
    whole, quiet = torch.from_numpy(weights).to(hidden)
    third, half, late = (hidden[max(len(hidden) * sixths // 6 - 1, 0)] for sixths in (2, 3, 5))
    parts = (
        early_features(hidden, whole, quiet),
        torch.cat([*_moments(third, whole), _moments(half, whole)[1]], 1),
        (quiet @ hidden).transpose(0, 1),
        torch.cat(_moments(late, whole.mean(0, keepdim=True)), 1)[0],
    )
    early, middle, layers, summary = (part.cpu().numpy() for part in parts)
    text = vocabulary.decode(logits.argmax(1).tolist())
    times = edges * FRAME_SAMPLES / SAMPLE_RATE
    return Heard(
        text,
        len(wave) / SAMPLE_RATE,
        times,
        early,
        middle,
        layers,
        summary,
        _confidence(logits, vocabulary),
    )


def spans_of(
    wave: np.ndarray, frames: int, length: int = SPAN_FRAMES, steps: int = 2
) -> tuple[np.ndarray, np.ndarray]:
    """Their [spans, 2] frames, and [2, spans, frames] weights of all and of the quiet frames.

    Each spans `steps` steps and about `length` frames.
    Digital silence counts for nothing, since padding would otherwise hide an attack.
    """
    energy = np.square(wave[: frames * FRAME_SAMPLES], dtype=np.float64).reshape(frames, -1).sum(1)
    live = np.flatnonzero(energy) if energy.any() else np.arange(frames)
    count = max(1, round(steps * len(live) / length) - steps + 1)
    cuts = np.arange(count + steps) * len(live) // (count + steps - 1)
    edges, weights = np.empty((count, 2)), np.zeros((2, count, frames), np.float32)
    for span in range(count):
        own = live[cuts[span] : cuts[span + steps]]
        quiet = own[energy[own].argsort(kind="stable")[: max(1, round(QUIET_SHARE * len(own)))]]
        edges[span], weights[0, span, own], weights[1, span, quiet] = (
            (own[0], own[-1] + 1),
            1 / len(own),
            1 / len(quiet),
        )
    return edges, weights


def early_features(hidden: Tensor, whole: Tensor, quiet: Tensor) -> Tensor:
    return torch.cat(
        [part for layer in hidden[:2] for part in (*_moments(layer, whole), quiet @ layer)], 1
    )


def _moments(layer: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    centre = layer.mean(0)
    mean = weights @ (layer - centre)
    variance = weights @ (layer - centre).square() - mean.square()
    return mean + centre, variance.clamp(min=1e-12).sqrt()


def _confidence(logits: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """How sure the model is, of its letters and of its words. All are averages, so that what is
    learnt from short utterances holds for long ones."""
    is_letter = np.array([bool(token.strip()) for token in vocabulary.tokens])
    best = logits.argmax(1)
    writes = is_letter[best]
    if not writes.any():
        return np.eye(CONFIDENCES)[-1]
    logs = log_softmax(logits, 1)
    entropy, ordered = -(np.exp(logs) * logs).sum(1), np.sort(logits)
    margin, letter_margin = (
        ordered[:, -1] - ordered[:, -2],
        np.diff(np.sort(logits[:, is_letter])[:, -2:])[:, 0],
    )
    word = np.cumsum([vocabulary.tokens[label] == " " for label in best])
    words = [word == each for each in np.unique(word[writes])]
    least_sure = np.array([logs[each].max(1).min() for each in words])
    least, usual = np.array(
        [(letter_margin[w & writes].min(), letter_margin[w & writes].mean()) for w in words]
    ).T
    gaps = max(int((~writes).sum()), 1)
    return np.array(
        [
            *np.sqrt(
                [
                    entropy.sum() / writes.sum(),
                    entropy[writes].mean(),
                    entropy[~writes].sum() / gaps,
                ]
            ),
            *(each[writes].mean() for each in (margin, letter_margin, ordered[:, -1])),
            *((least_sure < -doubt).mean() for doubt in (0.1, 0.4)),
            *(expit(level - least).mean() for level in (2, 4, 7)),
            *(expit(level - usual).mean() for level in (6, 9)),
            len(words) / len(logits),
            writes.mean(),
            margin[~writes].sum() / gaps,
            0,
        ]
    )
