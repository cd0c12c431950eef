"""Hearing windows for a scan, with a second look at the most suspect moment of a long one.

Attention mixes the speech around a short attack into its frames, which hides much of it. Heard
alone, it shows again. Only the first two layers run twice, on a tenth of the audio.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from grids_core.encoders.encoder import Encoder
from grids_core.hardware import exact_float32
from grids_core.monitor.features import Heard, describe, early_features, spans_of
from grids_core.monitor.probes import apply
from grids_core.units import FRAME_SAMPLES, MIN_SAMPLES, SAMPLE_RATE

LONG_SECONDS = 10
MOMENT_FRAMES, STEPS_IN_MOMENT = 80, 6


def hear(
    encoder: Encoder, waves: Sequence[np.ndarray], probe: np.ndarray
) -> Iterator[tuple[int, Heard]]:
    for index, hidden, logits in encoder.states(waves):
        heard = describe(waves[index], hidden, logits, encoder.recogniser.vocabulary)
        if heard.seconds > LONG_SECONDS:
            heard = _with_second_look(encoder, waves[index], hidden, heard, probe)
        yield index, heard


@torch.no_grad()
@exact_float32()
def _with_second_look(
    encoder: Encoder, wave: np.ndarray, hidden: Tensor, heard: Heard, probe: np.ndarray
) -> Heard:
    """With one more span, which takes all but its attack features from the nearest.

    Those are the mean of both hearings: either alone, of so short a span, raises false alarms.
    """
    edges, in_context = _moments(wave, hidden)
    best = apply(probe, in_context).argmax()
    first, last = (FRAME_SAMPLES * edges[best]).astype(int)
    moment, network = (
        wave[first : last + MIN_SAMPLES - FRAME_SAMPLES],
        encoder.network(encoder.recogniser),
    )
    layers = network.hidden_states(
        torch.tensor(moment[None], device=encoder.device), network.layout([len(moment)])
    )
    both = np.concatenate(
        [in_context[[best]], _moments(moment, torch.stack([*islice(layers, 2)]))[1]]
    )

    times = np.array([first, last]) / SAMPLE_RATE
    middles = heard.times.mean(1)
    place, nearest = np.searchsorted(middles, times.mean()), np.abs(middles - times.mean()).argmin()
    return replace(
        heard,
        times=np.insert(heard.times, place, times, 0),
        early=np.insert(heard.early, place, both.mean(0), 0),
        middle=np.insert(heard.middle, place, heard.middle[nearest], 0),
        layers=np.insert(heard.layers, place, heard.layers[nearest], 0),
    )


def _moments(wave: np.ndarray, hidden: Tensor) -> tuple[np.ndarray, np.ndarray]:
    edges, weights = spans_of(wave, hidden.shape[1], MOMENT_FRAMES, STEPS_IN_MOMENT)
    return edges, early_features(hidden, *torch.from_numpy(weights).to(hidden)).cpu().numpy()
