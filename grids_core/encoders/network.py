"""One checkpoint on one device in one precision: waveforms in, hidden states and logits out."""

from collections import deque
from collections.abc import Iterator

import torch
from torch import Tensor

from grids_core.encoders.checkpoint import Checkpoint
from grids_core.encoders.frontend import Frontend
from grids_core.encoders.layers import LayerNorm, Linear
from grids_core.encoders.layout import Layout, join
from grids_core.encoders.transformer import Transformer


class Network:
    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        self.architecture = architecture = checkpoint.architecture
        self.device, self.dtype = device, dtype
        weights = {name: weight.to(device) for name, weight in checkpoint.weights.items()}
        self.frontend = Frontend(architecture, weights, dtype)
        self.norm = None
        if "feature_projection.layer_norm.weight" in weights:
            name = "feature_projection.layer_norm"
            self.norm = LayerNorm(weights, name, dtype, architecture.norm_epsilon)
        self.projection = Linear(weights, "feature_projection.projection", dtype=dtype)
        self.transformer = Transformer(architecture, weights, dtype)
        if checkpoint.vocabulary:
            self.logits = Linear(weights, "lm_head", dtype=torch.float32)

    def layout(self, samples: list[int]) -> Layout:
        return Layout(samples, self.architecture, self.device)

    def hidden_states(self, waves: Tensor, layout: Layout) -> Iterator[Tensor]:
        """[utterances, samples], zero-padded, to each layer's [rows, width]."""
        parts = waves.split([len(group.samples) for group in layout.groups])
        x = join([self.frontend(*pair) for pair in zip(parts, layout.groups, strict=True)])
        return self.transformer(self.projection(self.norm(x) if self.norm else x), layout)

    def last_hidden_state(self, waves: Tensor, layout: Layout) -> Tensor:
        return deque(self.hidden_states(waves, layout), maxlen=1)[0]
