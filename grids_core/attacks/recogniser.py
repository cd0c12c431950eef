"""Gradient attacks on a recogniser."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from tqdm import tqdm

from grids_core.attacks import losses
from grids_core.attacks.ascent import ascend, step_fraction
from grids_core.attacks.norms import NORMS
from grids_core.encoders import batching
from grids_core.encoders.encoder import Encoder
from grids_core.encoders.packing import packed_weights
from grids_core.errors import GridsError
from grids_core.hardware import exact_float32
from grids_core.numerals import spoken
from grids_core.recipes import DEFAULT_TARGET, Recipe
from grids_core.seeds import generator, wave_digest
from grids_core.snr import add_at_snr, budget
from grids_core.text import frames_needed


@dataclass(frozen=True)
class Victim:
    wave: np.ndarray
    labels: list[int]  # the CTC target; empty for the MSE loss
    seed: tuple[object, ...]  # of the random start

    def start(self) -> np.ndarray:
        return generator(*self.seed).standard_normal(len(self.wave), np.float32)


def pgd(
    encoder: Encoder,
    waves: Sequence[ArrayLike],
    texts: Sequence[str | None] | None = None,
    *,
    loss: str = "ctc",
    norm: str = "l2",
    snr: float = 20,
    steps: int = 300,
    eta: float = 0.01,
    seed: int = 0,
    progress: bool = False,
) -> list[np.ndarray]:
    """Each wave plus a perturbation `snr` dB under it that maximises the "ctc" or "mse" loss.

    A wave without a text is attacked on the model's own transcript of it. Its random start comes
    from `seed` and its samples, so its place in the list does not matter. With the loss "target",
    `texts` are what the model should hear. `norm` is "l2", "linf" or "l1".
    """
    if loss not in ("ctc", "mse", "target"):
        raise GridsError(f"loss is {loss!r}; use 'ctc', 'mse' or 'target'")
    if norm not in NORMS:
        raise GridsError(f"norm is {norm!r}; use one of {', '.join(NORMS)}")
    if steps < 1 or not eta > 0 or not math.isfinite(snr):
        raise GridsError("steps and eta must be positive, and snr finite")
    checked = batching.checked_waves(waves)
    if texts is None:
        texts = [None] * len(checked)
    if isinstance(texts, str) or len(texts) != len(checked):
        raise GridsError(f"texts must be a list with one entry for each of {len(checked)} waves")
    names = [f"waves[{index}]" for index in range(len(checked))]
    seeds = [(seed, wave_digest(wave), loss) for wave in checked]
    victims = prepare_victims(encoder, loss, names, checked, texts, seeds)

    attacked: dict[int, np.ndarray] = {}
    batches = batching.batches(list(map(len, checked)), encoder.batch_seconds)
    with tqdm(total=len(batches) * steps, unit="step", disable=not progress) as bar:
        for batch in batches:
            members = [victims[index] for index in batch]
            found = attack_batch(encoder, members, Recipe(loss, norm), snr, steps, eta, bar.update)
            attacked.update(zip(batch, found, strict=True))
    return [attacked[index] for index in range(len(checked))]


def prepare_victims(
    encoder: Encoder,
    loss: str,
    names: Sequence[str],
    waves: Sequence[np.ndarray],
    texts: Sequence[str | None],
    seeds: Sequence[tuple[object, ...]],
) -> list[Victim]:
    """Refuse, by name, whatever would make an attack meaningless."""
    for name, wave in zip(names, waves, strict=True):
        if not wave.any():
            raise GridsError(f"{name} is digital silence, so it has no SNR")
    if loss == "mse":
        return [Victim(wave, [], seed) for wave, seed in zip(waves, seeds, strict=True)]

    recogniser = encoder.recogniser
    if recogniser.vocabulary is None:
        raise GridsError(f"{recogniser.name} has no CTC head; only the MSE loss can attack it")
    if loss == "target":
        frames = [recogniser.architecture.frames(len(wave)) for wave in waves]
        texts = [
            _words_that_fit(spoken(t or DEFAULT_TARGET), n)
            for t, n in zip(texts, frames, strict=True)
        ]
    unsure = [index for index, text in enumerate(texts) if text is None or spoken(text) != text]
    heard = dict(zip(unsure, encoder.transcribe([waves[i] for i in unsure]), strict=True))
    victims = []
    for index, (name, wave, text, seed) in enumerate(zip(names, waves, texts, seeds, strict=True)):
        said = heard[index] if text is None else spoken(text, heard.get(index, ""))
        labels = recogniser.vocabulary.labels(said)
        if text and not labels and recogniser.vocabulary.unwritable(text):
            raise GridsError(f"{recogniser.name} can write no character of the text of {name}")
        needed, room = frames_needed(labels), recogniser.architecture.frames(len(wave))
        if needed > room:
            raise GridsError(f"the text of {name} needs {needed} frames; its audio has {room}")
        victims.append(Victim(wave, labels, seed))
    return victims


def _words_that_fit(text: str, frames: int) -> str:
    words = text.split()
    while frames_needed(" ".join(words).upper()) > frames:
        words.pop()
    return " ".join(words)


def attack_batch(
    encoder: Encoder,
    victims: list[Victim],
    recipe: Recipe,
    snr: float,
    steps: int,
    eta: float,
    on_step: Callable[[], object] = lambda: None,
) -> list[np.ndarray]:
    """Attack `victims` together, and scale each perturbation to `snr`."""
    per_l2 = NORMS[recipe.norm].per_l2
    budgets = [budget(each.wave, snr) * per_l2(len(each.wave)) for each in victims]
    sizes = [step_fraction(step, eta) for step in range(steps)]
    deltas = perturbations(encoder, victims, recipe, budgets, sizes, on_step)
    return [add_at_snr(each.wave, delta, snr) for each, delta in zip(victims, deltas, strict=True)]


def perturbations(
    encoder: Encoder,
    victims: list[Victim],
    recipe: Recipe,
    budgets: Sequence[float],
    step_sizes: Sequence[float],
    on_step: Callable[[], object] = lambda: None,
) -> list[np.ndarray]:
    """Each within its budget. Any whose gradient overflows 16 bits is redone in float32."""
    checkpoint = encoder.layers if recipe.loss == "mse" else encoder.recogniser
    norm = NORMS[recipe.norm]

    @exact_float32()
    def run(batch: list[int], dtype: torch.dtype = encoder.attack_precision) -> list[np.ndarray]:
        members = [victims[index] for index in batch]
        waves = [victim.wave for victim in members]
        network = encoder.network(checkpoint, dtype)
        layout = network.layout(list(map(len, waves)))
        clean = batching.padded(waves, encoder.device)
        if recipe.loss != "mse" and checkpoint.vocabulary:
            labels, blank = [victim.labels for victim in members], checkpoint.vocabulary.blank
            sign = -1 if recipe.loss == "target" else 1
            objective = losses.ctc_loss(network, layout, labels, blank, sign)
        else:
            objective = losses.mse_loss(network, layout, clean)
        start = batching.padded([victim.start() for victim in members], encoder.device)
        radii = clean.new_tensor([budgets[index] for index in batch])
        deltas, finite = ascend(
            losses.waveform_gradient(network, layout, objective),
            clean,
            recipe.start * norm.unit(start),
            radii,
            norm,
            [1.0] if recipe.one_step else step_sizes,
            on_step,
        )
        rows = (deltas * radii[:, None]).cpu().numpy()
        found = [row[: len(wave)] for wave, row in zip(waves, rows, strict=True)]
        if failed := (~finite).nonzero()[:, 0].tolist():
            if dtype == torch.float32:
                raise GridsError(f"{checkpoint.name} gave a gradient that is not finite")
            redone = run([batch[row] for row in failed], torch.float32)
            for row, delta in zip(failed, redone, strict=True):
                found[row] = delta
        return found

    with nullcontext() if recipe.one_step else packed_weights():
        return batching.within_memory(run, list(range(len(victims))))
