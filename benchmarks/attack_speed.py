"""PGD on the real base architecture. Weights and words do not affect time, so both are seeded."""

import importlib.util
import string
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

from benchmarks.attack_peers import plain_pgd, toolbox_pgd
from benchmarks.machine import product_rate, timed
from grids_core.attacks.recogniser import Victim, pgd
from grids_core.encoders.checkpoint import Architecture
from grids_core.encoders.encoder import Encoder
from grids_core.encoders.pretrained import from_model
from grids_core.encoders.vocabulary import Vocabulary
from grids_core.units import SAMPLE_RATE

VOCABULARY = Vocabulary(["", "", "", "", " ", "'", *string.ascii_uppercase], blank=0)
CHARACTERS_A_SECOND = 14
SNR = 20


def seeded_model(architecture: str, device: torch.device) -> Any:
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, vocab_size=len(VOCABULARY.tokens))
    return transformers.AutoModelForCTC.from_config(config).eval().requires_grad_(False).to(device)


def seeded_speech(count: int, seconds: tuple[float, float]) -> tuple[list[np.ndarray], list[str]]:
    random = np.random.default_rng(0)
    lengths = random.uniform(*seconds, count)
    waves = [0.05 * random.standard_normal(int(s * SAMPLE_RATE), np.float32) for s in lengths]
    letters = list(string.ascii_uppercase)
    return waves, ["".join(random.choice(letters, int(s * CHARACTERS_A_SECOND))) for s in lengths]


def step_operations(model: Architecture, samples: int) -> float:
    """The products that one forward pass and one input gradient cannot do without."""
    convolutions, channels = 0, 1
    for kernel, stride in zip(model.kernels, model.strides, strict=True):
        samples = (samples - kernel) // stride + 1
        convolutions += samples * kernel * channels * 512
        channels = 512
    width, frames = model.width, samples
    weights = 512 * width + 128 * width**2 // model.position_groups + 12 * model.layers * width**2
    attention = 2 * model.layers * frames**2 * width
    return 2 * (2 * (convolutions + frames * weights) + 3 * attention)


def attack_rows(
    device: torch.device,
    architecture: str,
    seconds: tuple[float, float],
    utterances: int,
    steps: int,
    losses: list[str],
) -> Iterator[dict[str, object]]:
    model = seeded_model(architecture, device)
    encoder = Encoder(from_model(model, architecture, None, True, VOCABULARY), device=device)
    waves, texts = seeded_speech(utterances, seconds)
    victims = [Victim(w, VOCABULARY.labels(t), (0,)) for w, t in zip(waves, texts, strict=True)]
    operations = [step_operations(encoder.layers.architecture, len(wave)) for wave in waves]
    half = encoder.attack_precision.itemsize == 2
    rates = {False: product_rate(device, torch.float32)}
    rates[True] = product_rate(device, torch.bfloat16) if half else rates[False]

    peers: dict[str, tuple[Callable[..., object], bool]] = {"plain float32": (plain_pgd, False)}
    if half:
        peers["autocast bfloat16"] = partial(plain_pgd, autocast=True), True
    if importlib.util.find_spec("art"):
        peers["toolbox float32"] = toolbox_pgd, False
    # Peers take one utterance at a time, so a few of them give their rate.
    few = min(utterances, 4)

    def run(name: str, loss: str, steps: int) -> object:
        if name in peers:
            return [peers[name][0](model, each, loss, SNR, steps) for each in victims[:few]]
        return pgd(encoder, waves, texts, loss=loss, snr=SNR, steps=steps)

    ours = f"grids {str(encoder.attack_precision).removeprefix('torch.')}"
    for loss in losses:
        plain = 0.0
        for name in [*peers, ours]:
            count, is_half = (few, peers[name][1]) if name in peers else (utterances, half)
            own_steps = min(steps, 25) if name in peers else steps
            run(name, loss, 1)
            timing = timed(partial(run, name, loss, own_steps), device)
            rate = own_steps * sum(operations[:count]) / timing.seconds
            plain = plain or rate
            yield {
                "work": f"{architecture} pgd-{loss} {seconds[0]:g}-{seconds[1]:g} s",
                "by": name,
                "utterances": count,
                "steps": own_steps,
                "seconds": f"{timing.seconds:.2f}",
                "tflops": f"{rate / 1e12:.4g}",
                "speed_up": f"{rate / plain:.2f}",
                "peak_gb": f"{timing.peak_gb:.1f}",
                "product_tflops": f"{rates[is_half] / 1e12:.4g}",
                "share_of_rate": f"{rate / rates[is_half]:.2f}",
            }
