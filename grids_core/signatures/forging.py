"""Attacked crops of utterances: on the speaker model those that succeed, on the recogniser all."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.random import Generator

from grids_core.attacks import recogniser
from grids_core.attacks.classifier import Target
from grids_core.config import Signatures
from grids_core.encoders.encoder import Encoder
from grids_core.manifest import Utterance
from grids_core.recipes import RECIPES
from grids_core.signatures.algorithms import attack
from grids_core.signatures.classes import BENIGN
from grids_core.signatures.training import cropped
from grids_core.signatures.victim import Victim
from grids_core.signatures.xvector import BATCH_SAMPLES
from grids_core.snr import to_16_bits
from grids_core.units import SAMPLE_RATE

Load = Callable[[Utterance], np.ndarray]
LENGTH_STEP = SAMPLE_RATE // 4
RECOGNISER_STEPS = 7


@dataclass(frozen=True)
class Attempt:
    source: Utterance
    random: Generator
    enrolment: Utterance | None = None  # in a verification trial
    is_same: bool = False


@dataclass(frozen=True)
class Forged:
    source: Utterance
    clean: np.ndarray
    wave: np.ndarray  # both on the 16-bit grid


def crop(wave: np.ndarray, seconds: float, random: Generator) -> np.ndarray:
    """In few distinct lengths, so that crops can share batches without padding."""
    whole_steps = len(wave) // LENGTH_STEP * LENGTH_STEP or len(wave)
    return to_16_bits(cropped(wave, min(round(seconds * SAMPLE_RATE), whole_steps), random))


@torch.no_grad()
def attack_speaker_model(
    victim: Victim, algorithm: str, attempts: Sequence[Attempt], load: Load, settings: Signatures
) -> list[Forged | None]:
    """None where the victim errs without an attack, or withstands it."""
    device = victim.model.directions.device
    crops = [crop(load(each.source), settings.crop_seconds, each.random) for each in attempts]
    enrolled = cache(lambda utterance: victim.model.embed([load(utterance)])[0])

    def target_of(batch: list[int]) -> Target:
        waves = torch.from_numpy(np.stack([crops[index] for index in batch])).to(device)
        members = [attempts[index] for index in batch]
        if members[0].enrolment is None:
            return victim.as_classifier(waves, [each.source.voice for each in members])
        models = torch.stack([enrolled(each.enrolment) for each in members])
        return victim.as_verifier(waves, models, [each.is_same for each in members])

    found: list[Forged | None] = [None] * len(attempts)
    for batch in _equally_long(crops, BATCH_SAMPLES[device.type]):
        target = target_of(batch)
        margins = target.margin(target.clean, torch.arange(len(batch), device=device)).tolist()
        right = [
            i for i, margin in zip(batch, margins, strict=True) if margin > 0 and crops[i].any()
        ]
        if algorithm == BENIGN:
            for index in right:
                found[index] = Forged(attempts[index].source, crops[index], crops[index])
        elif right:
            randoms = [attempts[index].random for index in right]
            waves, fooled = attack(
                algorithm, target_of(right), randoms, settings.max_steps, settings.sign_steps
            )
            for index, wave, success in zip(right, waves.cpu().numpy(), fooled, strict=True):
                if success:
                    found[index] = Forged(attempts[index].source, crops[index], wave)
    return found


def _equally_long(crops: list[np.ndarray], batch_samples: int) -> Iterator[list[int]]:
    by_length = defaultdict(list)
    for index, wave in enumerate(crops):
        by_length[len(wave)].append(index)
    for samples, members in by_length.items():
        size = max(1, batch_samples // samples)
        yield from (members[start : start + size] for start in range(0, len(members), size))


def attack_recogniser(
    encoder: Encoder,
    algorithm: str,
    attempts: Sequence[Attempt],
    bounds: Sequence[float],
    load: Load,
    settings: Signatures,
) -> list[Forged | None]:
    """Against the model's own transcript of each crop. None where a crop is digital silence."""
    crops = [crop(load(each.source), settings.crop_seconds, each.random) for each in attempts]
    usable = [index for index, wave in enumerate(crops) if wave.any()]
    found: list[Forged | None] = [None] * len(attempts)
    waves = [crops[index] for index in usable]
    if algorithm != BENIGN and usable:
        names = [attempts[index].source.id for index in usable]
        seeds: list[tuple[object, ...]] = [(attempts[index].random.random(),) for index in usable]
        victims = recogniser.prepare_victims(
            encoder, "ctc", names, waves, [None] * len(waves), seeds
        )
        steps = min(RECOGNISER_STEPS, settings.max_steps)
        deltas = recogniser.perturbations(
            encoder, victims, RECIPES[algorithm], [bounds[i] for i in usable], [1.4 / steps] * steps
        )
        waves = [to_16_bits(wave + delta) for wave, delta in zip(waves, deltas, strict=True)]
    for index, wave in zip(usable, waves, strict=True):
        found[index] = Forged(attempts[index].source, crops[index], wave)
    return found
