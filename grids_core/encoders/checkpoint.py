"""A checkpoint as plain data: its architecture, weights and vocabulary."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file

from grids_core.encoders.vocabulary import Vocabulary
from grids_core.files import atomic

Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Architecture:
    kernels: list[int]
    strides: list[int]
    group_norm: bool  # of the first convolution over time; otherwise a layer norm after each
    norm_first: bool  # the large models' order of layer norms
    normalise_input: bool
    layers: int
    width: int
    heads: int
    position_groups: int
    norm_epsilon: float
    convolution_activation: str
    activation: str
    max_bucket_distance: int | None  # of WavLM's relative position bias
    is_whisper: bool = False

    def frames(self, samples: int) -> int:
        for kernel, stride in zip(self.kernels, self.strides, strict=True):
            samples = (samples - kernel) // stride + 1
        return samples


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str | None
    architecture: Architecture
    weights: Weights  # under transformers' names, less the model's prefix
    vocabulary: Vocabulary | None  # None without a CTC head

    def save(self, path: Path) -> None:
        """One file that loads without transformers, whose import takes seconds."""
        description = {
            "name": self.name,
            "revision": self.revision,
            "architecture": asdict(self.architecture),
            "vocabulary": self.vocabulary and asdict(self.vocabulary),
        }
        with atomic(path) as scratch:
            save_file(self.weights, scratch, {"grids": json.dumps(description)})

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        with safe_open(path, framework="pt") as stored:
            description = json.loads(stored.metadata()["grids"])
            weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        vocabulary = description["vocabulary"]
        return cls(
            description["name"],
            description["revision"],
            Architecture(**description["architecture"]),
            weights,
            vocabulary and Vocabulary(**vocabulary),
        )
