"""The attacks on the speaker model beside the Adversarial Robustness Toolbox's.

Both sides get one batch, a frozen model and the same settings for every example. The toolbox's
Carlini-Wagner L0 is left out: it takes a whole search for each sample that it drops.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from art.attacks import evasion
from art.estimators.classification import PyTorchClassifier
from torch import Tensor, nn

from benchmarks.machine import timed
from grids_core.arrays import read_arrays
from grids_core.attacks.carlini import Search, carlini_wagner
from grids_core.attacks.classifier import bounded, rounded
from grids_core.attacks.norms import NORMS
from grids_core.audio import read_audio
from grids_core.seeds import digest
from grids_core.signatures.training import FORMAT
from grids_core.signatures.victim import Victim
from grids_core.signatures.xvector import SCALE, XVector
from grids_core.units import SAMPLE_RATE

SPEAKERS, BOUND, RESTARTS, BISECTIONS, RATE, WEIGHT = 10, 1e-4, 3, 3, 1e-3, 1e-2


class _Classifier(nn.Module):
    def __init__(self, model: XVector) -> None:
        super().__init__()
        self.model = model

    def forward(self, waves: Tensor) -> Tensor:
        return SCALE * self.model.cosines(self.model.network(waves))


def seeded(device: torch.device, count: int) -> tuple[XVector, Tensor]:
    """A model with random weights, and noise."""
    torch.manual_seed(0)
    model = XVector("victim", list(map(str, range(SPEAKERS)))).to(device).requires_grad_(False)
    for _ in range(30):  # settles the batch norms, without which every wave looks the same
        model.network(0.05 * torch.randn(8, SAMPLE_RATE // 2, device=device))
    return model, rounded(0.05 * torch.randn(count, SAMPLE_RATE, device=device))


def trained(device: torch.device, count: int, victim: Path, corpus: Path) -> tuple[XVector, Tensor]:
    """A study's victim, and the second second of some recordings."""
    arrays, description = read_arrays(victim, FORMAT)
    paths = sorted(corpus.rglob("*.flac"), key=lambda path: digest(path.name))[:count]
    waves = np.stack([read_audio(path)[SAMPLE_RATE : 2 * SAMPLE_RATE] for path in paths])
    return XVector(**description["model"]).take(arrays).to(device), torch.tensor(waves).to(device)


def speaker_rows(model: XVector, clean: Tensor, steps: int) -> Iterator[dict[str, object]]:
    plain, device, count = _Classifier(model).requires_grad_(False), clean.device, len(clean)
    labels = plain.eval()(clean).argmax(1)
    target = Victim(deepcopy(plain.model).with_precision("auto"), 1, 0).as_classifier(
        clean, [model.classes[label] for label in labels]
    )
    kind = "gpu" if device.type == "cuda" else "cpu"
    toolbox = PyTorchClassifier(
        plain,
        nn.CrossEntropyLoss(),
        (SAMPLE_RATE,),
        len(model.classes),
        clip_values=(-1, 1),
        device_type=kind,
    )
    each, shared = clean.new_ones(count), {"batch_size": count, "verbose": False, "max_iter": steps}

    def pgd(norm: str, steps: int, restarts: int) -> tuple[Callable[[], object], object]:
        order = NORMS[norm].order
        budget = BOUND * SAMPLE_RATE ** (1 / order)
        size = budget * min(1, 2 / steps)
        settings = shared | {"max_iter": steps, "num_random_init": restarts * (restarts > 1)}

        def start(_: int) -> Tensor:
            return (restarts > 1) * 0.5 * NORMS[norm].unit(torch.randn_like(clean[:1]))[0]

        ours = partial(
            bounded,
            target,
            NORMS[norm],
            budget * each,
            size * each,
            (steps * each).long(),
            (restarts * each).long(),
            start,
        )
        return ours, evasion.ProjectedGradientDescent(toolbox, order, budget, size, **settings)

    search = Search(0 * each, RATE * each, (steps * each).long(), WEIGHT * each)
    carlini = shared | {"learning_rate": RATE, "initial_const": WEIGHT}
    bisecting = carlini | {"binary_search_steps": BISECTIONS}
    attacks: dict[str, tuple[float, Any, Any]] = {
        "fgsm": (np.inf, *pgd("linf", 1, 1)),
        "iter-fgsm": (np.inf, *pgd("linf", steps, 1)),
        **{
            f"pgd-{name}": (norm.order, *pgd(name, steps, RESTARTS)) for name, norm in NORMS.items()
        },
        "cw-l2": (
            2,
            partial(carlini_wagner, target, "l2", search, BISECTIONS),
            evasion.CarliniL2Method(toolbox, **bisecting),
        ),
        "cw-linf": (
            np.inf,
            partial(carlini_wagner, target, "linf", search),
            evasion.CarliniLInfMethod(toolbox, **carlini),
        ),
    }
    target.gradient(clean, torch.arange(count, device=device))
    for name, (order, ours, theirs) in attacks.items():
        found: list[Any] = []
        runs = {
            "toolbox": lambda theirs=theirs: torch.from_numpy(
                theirs.generate(clean.cpu().numpy(), labels.cpu().numpy())
            ),
            "grids": lambda ours=ours: ours()[0],
        }
        first = 0.0
        for by, run in runs.items():
            seconds = timed(lambda run=run, found=found: found.append(run()), device).seconds  # type: ignore[misc]
            attacked, first = rounded(found[-1].to(clean)), first or seconds
            fooled = plain(attacked).argmax(1) != labels
            yield {
                "work": name,
                "by": by,
                "examples": count,
                "seconds": f"{seconds:.2f}",
                "speed_up": f"{first / seconds:.2f}",
                "success_rate": f"{fooled.float().mean():.2f}",
                "median_norm": f"{(attacked - clean)[fooled].norm(order, 1).median():.4g}",
            }
