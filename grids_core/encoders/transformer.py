"""The transformer: position embedding and blocks, over the rows of a `Layout`."""

from collections.abc import Iterator

import torch
from torch import Tensor

from grids_core.arrays import under
from grids_core.encoders.attention import Attention, relative_position_bias
from grids_core.encoders.checkpoint import Architecture, Weights
from grids_core.encoders.layers import ACTIVATIONS, LayerNorm, Linear
from grids_core.encoders.layout import Layout
from grids_core.encoders.positions import PositionEmbedding


class Transformer:
    def __init__(self, architecture: Architecture, weights: Weights, dtype: torch.dtype) -> None:
        self.architecture = architecture
        weights = under(weights, "encoder.")
        # With the norms first, nothing rescales the blocks' sum, which outgrows 16 bits.
        self.stream = torch.float32 if architecture.norm_first else dtype
        self.positions = PositionEmbedding(architecture, under(weights, "pos_conv_embed."), dtype)
        self.norm = LayerNorm(weights, "layer_norm", self.stream, architecture.norm_epsilon)
        self.blocks = [
            Block(architecture, under(weights, f"layers.{index}."), dtype, self.stream)
            for index in range(architecture.layers)
        ]
        if architecture.max_bucket_distance:
            self.bias_table = weights["layers.0.attention.rel_attn_embed.weight"].to(dtype)

    def __call__(self, x: Tensor, layout: Layout) -> Iterator[Tensor]:
        """Each block's output. The last has passed the final layer norm, where there is one."""
        norm_first, distance = self.architecture.norm_first, self.architecture.max_bucket_distance
        bias = None
        if distance:
            bias = relative_position_bias(self.bias_table, layout.longest, distance)
        x = x.to(self.stream) + self.positions(x, layout)
        if not norm_first:
            x = self.norm(x)
        for block in self.blocks:
            x = block(x, layout, bias)
            yield self.norm(x) if norm_first and block is self.blocks[-1] else x


class Block:
    def __init__(
        self, architecture: Architecture, weights: Weights, dtype: torch.dtype, stream: torch.dtype
    ) -> None:
        self.norm_first = architecture.norm_first
        self.attention = Attention(architecture, under(weights, "attention."), dtype)
        self.expand = Linear(weights, "feed_forward.intermediate_dense", dtype=dtype)
        self.contract = Linear(weights, "feed_forward.output_dense", dtype=dtype)
        self.activation = ACTIVATIONS[architecture.activation]
        self.first_norm, self.second_norm = (
            LayerNorm(weights, name, stream, architecture.norm_epsilon)
            for name in ("layer_norm", "final_layer_norm")
        )
        self.adapter = None
        if adapter := under(weights, "adapter_layer."):  # the multilingual MMS checkpoints
            down, up = (Linear(adapter, name, dtype=dtype) for name in ("linear_1", "linear_2"))
            self.adapter = LayerNorm(adapter, "norm", stream), down, up

    def __call__(self, x: Tensor, layout: Layout, position_bias: Tensor | None) -> Tensor:
        if self.norm_first:
            x = x + self.attention(self.first_norm(x), layout, position_bias)
            x = x + self._feed_forward(self.second_norm(x))
        else:
            x = self.first_norm(x + self.attention(x, layout, position_bias))
            x = self.second_norm(x + self._feed_forward(x))
        if self.adapter:
            norm, down, up = self.adapter
            x = x + up(down(norm(x)).relu())
        return x

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.contract(self.activation(self.expand(x)))
