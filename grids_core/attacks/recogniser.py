"""The paper's PGD attack on a recogniser."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from tqdm import tqdm

from grids_core.attacks import losses
from grids_core.attacks.ascent import ascend
from grids_core.encoders import batching
from grids_core.encoders.encoder import Encoder
from grids_core.errors import GridsError
from grids_core.hardware import exact_float32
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
    snr: float = 20,
    steps: int = 300,
    eta: float = 0.01,
    seed: int = 0,
    progress: bool = False,
) -> list[np.ndarray]:
    """Each wave plus a perturbation `snr` dB under it that maximises the "ctc" or "mse" loss.

    A wave without a text is attacked on the model's own transcript of it. Its random start comes
    from `seed` and its samples, so its place in the list does not matter.
    """
    if loss not in ("ctc", "mse"):
        raise GridsError(f"loss is {loss!r}; use 'ctc' or 'mse'")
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
            found = attack_batch(encoder, members, loss, snr, steps, eta, bar.update)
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
    untranscribed = [wave for wave, text in zip(waves, texts, strict=True) if text is None]
    own_transcripts = iter(encoder.transcribe(untranscribed))
    victims = []
    for name, wave, text, seed in zip(names, waves, texts, seeds, strict=True):
        labels = recogniser.vocabulary.labels(next(own_transcripts) if text is None else text)
        if text and not labels and recogniser.vocabulary.unwritable(text):
            raise GridsError(f"{recogniser.name} can write no character of the text of {name}")
        needed, frames = frames_needed(labels), recogniser.architecture.frames(len(wave))
        if needed > frames:
            raise GridsError(f"the text of {name} needs {needed} frames; its audio has {frames}")
        victims.append(Victim(wave, labels, seed))
    return victims


def attack_batch(
    encoder: Encoder,
    victims: list[Victim],
    loss: str,
    snr: float,
    steps: int,
    eta: float,
    on_step: Callable[[], object] = lambda: None,
) -> list[np.ndarray]:
    """Attack `victims` together. Any whose gradient overflows 16 bits is redone in float32."""
    checkpoint = encoder.recogniser if loss == "ctc" else encoder.layers

    @exact_float32()
    def run(batch: list[int], dtype: torch.dtype = encoder.attack_precision) -> list[np.ndarray]:
        members = [victims[index] for index in batch]
        waves = [victim.wave for victim in members]
        network = encoder.network(checkpoint, dtype)
        layout = network.layout(list(map(len, waves)))
        clean = batching.padded(waves, encoder.device)
        if loss == "ctc" and checkpoint.vocabulary:
            labels = [victim.labels for victim in members]
            objective = losses.ctc_loss(network, layout, labels, checkpoint.vocabulary.blank)
        else:
            objective = losses.mse_loss(network, layout, clean)
        deltas, finite = ascend(
            losses.waveform_gradient(network, layout, objective),
            clean,
            batching.padded([victim.start() for victim in members], encoder.device),
            clean.new_tensor([budget(wave, snr) for wave in waves]),
            steps=steps,
            eta=eta,
            on_step=on_step,
        )
        found = [
            add_at_snr(wave, delta[: len(wave)], snr)
            for wave, delta in zip(waves, deltas.cpu().numpy(), strict=True)
        ]
        if failed := (~finite).nonzero()[:, 0].tolist():
            if dtype == torch.float32:
                raise GridsError(f"{checkpoint.name} gave a gradient that is not finite")
            redone = run([batch[row] for row in failed], torch.float32)
            for row, wave in zip(failed, redone, strict=True):
                found[row] = wave
        return found

    return batching.within_memory(run, list(range(len(victims))))
