"""A network that embeds a wave, with a direction for each of its classes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from grids_core.hardware import pick_attack_precision
from grids_core.signatures.residual import ResidualNet
from grids_core.signatures.resnet import ThinResNet
from grids_core.signatures.whitened import WhitenedNet
from grids_core.units import SAMPLE_RATE

SCALE = 30
BATCH_SAMPLES = {"cpu": 16 * SAMPLE_RATE, "cuda": 1024 * SAMPLE_RATE}


class Design(NamedTuple):
    network: type[ThinResNet | WhitenedNet | ResidualNet]
    dimensions: int
    margin: float  # angular
    patience: int  # epochs without improvement, before the rate is halved


DESIGNS = {
    "victim": Design(ThinResNet, 256, 0.3, 1),
    "paper": Design(ThinResNet, 10, 0.2, 3),
    "whitened": Design(WhitenedNet, 32, 0, 3),
    "grids": Design(ResidualNet, 32, 0.2, 3),  # in format 1
}


class XVector(nn.Module):
    def __init__(self, design: str, classes: list[str]) -> None:
        super().__init__()
        kind, dimensions, self.margin, self.patience = DESIGNS[design]
        self.design, self.classes, self.network = design, classes, kind(dimensions)
        self.directions = nn.Parameter(torch.randn(len(classes), dimensions) / dimensions**0.5)

    def with_precision(self, name: str) -> "XVector":
        """Let a ResNet's gradients take bfloat16, on a CPU whose attacks would."""
        if isinstance(self.network, ThinResNet):
            precision = pick_attack_precision(self.directions.device, name)
            self.network.in_bfloat16 = precision == torch.bfloat16
        return self

    def cosines(self, embeddings: Tensor) -> Tensor:
        return functional.normalize(embeddings) @ functional.normalize(self.directions).T

    def loss(self, waves: Tensor, labels: Tensor, share_of_margin: float) -> Tensor:
        """AAM-softmax."""
        cosines = self.cosines(self.network(waves))
        angles = cosines.gather(1, labels[:, None]).clamp(-1 + 1e-6, 1 - 1e-6).acos()
        widened = (angles + share_of_margin * self.margin).clamp(max=torch.pi).cos()
        return functional.cross_entropy(
            SCALE * cosines.scatter(1, labels[:, None], widened), labels
        )

    @torch.no_grad()
    def embed(self, waves: Sequence[np.ndarray]) -> Tensor:
        """Equally long waves share a batch, so none is padded."""
        self.eval()
        device, by_length = self.directions.device, defaultdict(list)
        out = self.directions.new_empty(len(waves), self.network.dimensions)

        def flush(members: list[tuple[int, np.ndarray]]) -> None:
            indices, batch = zip(*members, strict=True)
            out[list(indices)] = self.network(torch.from_numpy(np.stack(batch)).to(device))
            members.clear()

        for index, wave in enumerate(waves):
            by_length[len(wave)].append((index, wave))
            if len(by_length[len(wave)]) * len(wave) >= BATCH_SAMPLES[device.type]:
                flush(by_length[len(wave)])
        for members in filter(None, by_length.values()):
            flush(members)
        return out

    def arrays(self, prefix: str = "") -> dict[str, np.ndarray]:
        return {prefix + k: v.cpu().numpy().copy() for k, v in self.state_dict().items()}

    def take(self, arrays: dict[str, np.ndarray], prefix: str = "") -> "XVector":
        self.load_state_dict({k: torch.tensor(arrays[prefix + k]) for k in self.state_dict()})
        return self.eval()

    def description(self) -> dict[str, Any]:
        return {"design": self.design, "classes": self.classes}
