"""What a researcher would write or install to run the paper's attack: one utterance at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from grids_core.attacks.recogniser import Victim


def plain_loss(model: Any, victim: Victim, loss: str) -> Callable[[Tensor], Tensor]:
    """Eq. 11 or 14 through a frozen transformers model."""

    def hidden(wave: Tensor) -> Tensor:
        normalised = (wave - wave.mean()) / (wave.var(correction=0) + 1e-7).sqrt()
        state: Tensor = model.base_model(normalised[None]).last_hidden_state[0]
        return state

    if loss == "mse":
        with torch.no_grad():
            target = hidden(torch.from_numpy(victim.wave).to(model.device)).float()
        return lambda wave: functional.mse_loss(hidden(wave).float(), target)
    labels = torch.tensor(victim.labels, device=model.device)

    def ctc(wave: Tensor) -> Tensor:
        scores = model.lm_head(hidden(wave)).float().log_softmax(1)
        lengths = torch.tensor(len(scores)), torch.tensor(len(labels))
        return functional.ctc_loss(scores, labels, *lengths, reduction="sum")

    return ctc


def plain_pgd(
    model: Any,
    victim: Victim,
    loss: str,
    snr: float,
    steps: int,
    eta: float = 0.01,
    autocast: bool = False,
) -> np.ndarray:
    clean = torch.from_numpy(victim.wave).to(model.device)
    radius = clean.norm() * 10 ** (-snr / 20)
    delta = torch.from_numpy(victim.start()).to(model.device)
    delta *= 0.01 * radius / delta.norm()
    # One autocast region for the whole attack lets torch cache the weights' casts.
    with torch.autocast(model.device.type, torch.bfloat16, enabled=autocast):
        objective = plain_loss(model, victim, loss)
        for step in range(steps):
            (gradient,) = torch.autograd.grad(objective(clean + delta.requires_grad_()), delta)
            size = eta * radius * (1 + 2 * math.exp(-step / 20))
            delta = delta.detach() + size * gradient / gradient.norm()
            delta *= (radius / delta.norm()).clamp(max=1)
    return (clean + delta * radius / delta.norm()).clamp(-1, 1).cpu().numpy()


def toolbox_pgd(model: Any, victim: Victim, loss: str, snr: float, steps: int) -> np.ndarray:
    """The Adversarial Robustness Toolbox's L2 PGD around the same model and loss."""
    from art.attacks.evasion import ProjectedGradientDescentPyTorch
    from art.estimators.classification import PyTorchClassifier

    objective = plain_loss(model, victim, loss)

    class LossAsScores(torch.nn.Module):
        def forward(self, waves: Tensor) -> Tensor:
            return objective(waves[0]).expand(1, 2)

    classifier = PyTorchClassifier(
        LossAsScores(),
        loss=lambda scores, _: scores[0, 0],
        input_shape=victim.wave.shape,
        nb_classes=2,
        clip_values=(-1, 1),
        device_type="gpu" if model.device.type == "cuda" else "cpu",
    )
    radius = float(np.linalg.norm(victim.wave)) * 10 ** (-snr / 20)
    attack = ProjectedGradientDescentPyTorch(
        classifier, norm=2, eps=radius, eps_step=0.01 * radius, max_iter=steps, verbose=False
    )
    start = victim.start()
    start *= 0.01 * radius / np.linalg.norm(start)
    attacked: np.ndarray = attack.generate((victim.wave + start)[None], np.eye(2)[:1])[0]
    return attacked
