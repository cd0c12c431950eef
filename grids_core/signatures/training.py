"""Training on class-balanced chunks, until the validation loss stops falling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from grids_core.arrays import read_arrays, write_arrays
from grids_core.seeds import generator
from grids_core.signatures.remix import remixed
from grids_core.signatures.xvector import SCALE, XVector

BATCH = 16
LEAST_BATCHES = 8  # in an epoch
RATE = 2e-3
HALVINGS = 4  # of the rate in a row, which end the training
WARM_EPOCHS = 4  # over which the margin grows
FORMAT = 1


@dataclass(frozen=True)
class LazyWaves(Sequence[np.ndarray]):
    """Decoded as they are needed, since all of them may not fit in memory."""

    stored: Any
    decode: Callable[[Any], np.ndarray]

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: Any) -> Any:
        return self.decode(self.stored[int(index)])


@dataclass(frozen=True)
class Labelled:
    waves: Sequence[np.ndarray]
    labels: np.ndarray
    cleans: Sequence[np.ndarray] | None = None  # the waves before their attacks, to remix them


def train(
    design: str,
    classes: list[str],
    examples: Labelled,
    validation: Labelled,
    *,
    chunks: int,
    crop: int,
    epochs: int,
    seed: int,
    device: torch.device,
    saved: Path,
    precision: str = "auto",
    on_epoch: Callable[[], object] = lambda: None,
) -> tuple[XVector, dict[str, float]]:
    """The model of the best epoch, or without validation the last, and how training went.

    An epoch is `chunks` chunks. Each is `saved` and starts a new optimiser, so that a resumed
    training equals an undisturbed one.
    """
    torch.manual_seed(seed)
    model = XVector(design, classes).to(device).with_precision(precision)
    best, state = model.arrays("best."), {"epochs": 0, "best_epoch": 0, "loss": 1e30, "rate": RATE}
    if saved.exists():
        arrays, state = read_arrays(saved, FORMAT)
        best = {name: arrays[name] for name in best}
        model.take(arrays, "last.")
    while state["epochs"] < min(
        epochs, max(state["best_epoch"], WARM_EPOCHS) + HALVINGS * model.patience
    ):
        epoch = state["epochs"] = state["epochs"] + 1
        # The last epochs slow down in any case, so that a short budget still ends settled.
        rate = state["rate"] * min(1, (epochs + 1 - epoch) / 4)
        batches = max(LEAST_BATCHES, chunks // BATCH)
        _epoch(
            model,
            examples,
            batches,
            crop,
            rate,
            min(1, (epoch - 1) / WARM_EPOCHS),
            generator(seed, epoch),
        )
        loss = _balanced_loss(model, validation) if len(validation.labels) else -epoch
        if loss < state["loss"]:
            best, state["loss"], state["best_epoch"] = model.arrays("best."), loss, epoch
        elif epoch > WARM_EPOCHS and (epoch - state["best_epoch"]) % model.patience == 0:
            state["rate"] /= 2
        write_arrays(saved, best | model.arrays("last."), state, FORMAT)
        on_epoch()
    return model.take(best, "best."), {name: state[name] for name in ("epochs", "best_epoch")}


def _epoch(
    model: XVector,
    examples: Labelled,
    batches: int,
    crop: int,
    rate: float,
    share_of_margin: float,
    random: np.random.Generator,
) -> None:
    torch.manual_seed(int(random.integers(2**32)))
    device, chances = model.directions.device, _balancing(examples.labels)
    optimiser = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.05, fused=True)
    norms = [
        each
        for each in model.train().modules()
        if isinstance(each, nn.BatchNorm1d | nn.BatchNorm2d)
    ]
    for step in range(batches):
        chosen = random.choice(len(chances), BATCH, p=chances)
        waves = [examples.waves[index] for index in chosen]
        if examples.cleans is not None:
            cleans = [examples.cleans[index] for index in chosen]
            others = cleans[1:] + cleans[:1]
            waves = [remixed(*each, random) for each in zip(waves, cleans, others, strict=True)]
        samples = min(crop, *map(len, waves))
        chunks = [random.choice([-1, 1]).item() * cropped(wave, samples, random) for wave in waves]
        labels = torch.from_numpy(examples.labels[chosen]).to(device)
        optimiser.param_groups[0]["lr"] = rate * min(1, (step + 1) / 5)
        for norm in norms:  # the batch norms forget the last epoch, however short this one is
            norm.momentum = max(0.1, 1 / (step + 1))
        optimiser.zero_grad()
        model.loss(
            torch.from_numpy(np.stack(chunks)).to(device), labels, share_of_margin
        ).backward()
        optimiser.step()


def cropped(wave: np.ndarray, samples: int, random: np.random.Generator) -> np.ndarray:
    start = random.integers(max(len(wave) - samples, 0) + 1)
    return wave[start : start + samples]


def _balancing(labels: np.ndarray) -> np.ndarray:
    weights: np.ndarray = 1 / np.bincount(labels)[labels]
    return weights / weights.sum()


@torch.no_grad()
def _balanced_loss(model: XVector, validation: Labelled) -> float:
    """At the scale that suits the model best. At a fixed one, a model that learns also grows too
    sure of the examples that nothing tells apart, and the first epoch would seem the best.
    """
    cosines, labels = model.cosines(model.embed(validation.waves)).cpu(), validation.labels
    losses = (
        functional.cross_entropy(scale * cosines, torch.from_numpy(labels), reduction="none")
        for scale in np.geomspace(0.5, SCALE / 3, 20)
    )
    return min(float(each.numpy() @ _balancing(labels)) for each in losses)
