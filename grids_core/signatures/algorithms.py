"""The eight attacks on the speaker model, with the recipe's settings drawn for each example."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from grids_core.attacks.carlini import Search, carlini_wagner
from grids_core.attacks.classifier import Target, bounded, with_sign_steps
from grids_core.attacks.norms import NORMS
from grids_core.signatures.classes import THREATS, UNKNOWN

LEAST_BOUND = 2**-16  # a smaller change of every sample is rounded away


def attack(
    algorithm: str, target: Target, randoms: Sequence[Generator], max_steps: int, sign_steps: bool
) -> tuple[Tensor, Tensor]:
    """The attacked waves in 16 bits, and which of them fool the victim."""
    threat, device = THREATS[algorithm], target.clean.device

    def drawn(draw: Callable[[Generator], float]) -> Tensor:
        return torch.tensor([draw(random) for random in randoms], device=device)

    def count(low: int, high: int) -> Tensor:
        return drawn(lambda random: int(random.integers(low, high + 1)))

    def share() -> Tensor:
        return drawn(lambda random: random.random())

    def log_uniform(low: float, high: float | Tensor) -> Tensor:
        return low * (high / low) ** share()

    if algorithm in UNKNOWN:
        steps = count(10, 100 if threat == "l0" else 200).clamp(max=max_steps)
        search = Search(3 * share(), log_uniform(1e-5, 1e-3), steps, log_uniform(1e-3, 1e-2))
        return carlini_wagner(target, threat, search)

    norm, samples = NORMS[threat], target.clean.shape[1]
    bounds = log_uniform(3e-6, 0.03)
    sizes = log_uniform(1e-6, bounds.clamp(max=0.005))
    steps, restarts = count(10, 100).clamp(max=max_steps), count(2, 5)
    if algorithm == "fgsm":
        sizes, steps, restarts = bounds, steps.clamp(max=1), restarts.clamp(max=1)
    if algorithm == "iter-fgsm":
        steps, restarts = (1.25 * bounds / sizes).long().clamp(max=max_steps), restarts.clamp(max=1)
    if threat == "linf":
        restarts = restarts * (bounds > LEAST_BOUND)
    elif sign_steps:
        norm = with_sign_steps(norm)

    def start(row: int) -> Tensor:
        if "fgsm" in algorithm:
            return torch.zeros_like(target.clean[row])
        return torch.from_numpy(_in_unit_ball(norm.order, samples, randoms[row])).to(target.clean)

    scale = samples ** (1 / norm.order)
    return bounded(target, norm, scale * bounds, scale * sizes, steps, restarts, start)


def _in_unit_ball(order: float, samples: int, random: Generator) -> np.ndarray:
    if order == math.inf:
        return random.uniform(-1, 1, samples)
    direction = random.laplace(size=samples) if order == 1 else random.standard_normal(samples)
    scaled: np.ndarray = direction * random.random() / np.linalg.norm(direction, order)
    return scaled
