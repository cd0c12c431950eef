"""Self-attention that never looks past the end of an utterance."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from grids_core.encoders.checkpoint import Architecture, Weights
from grids_core.encoders.layers import Linear
from grids_core.encoders.layout import Layout, join
from grids_core.encoders.packing import linear


class Attention:
    def __init__(self, architecture: Architecture, weights: Weights, dtype: torch.dtype) -> None:
        self.heads = architecture.heads
        self.project = Linear(weights, "q_proj", "k_proj", "v_proj", dtype=dtype)
        self.output = Linear(weights, "out_proj", dtype=dtype)
        self.gate = _Gate(weights, dtype) if architecture.max_bucket_distance else None
        device = self.output.weight.device
        # Without AMX, a CPU takes longer over attention's gradient in 16 bits.
        self.in_float32 = device.type == "cpu" and not torch.cpu._is_amx_tile_supported()
        self.variable_length = (
            device.type == "cuda"
            and torch.cuda.get_device_capability(device)[0] >= 8
            and dtype.itemsize == 2
            and architecture.width // self.heads % 8 == 0
            and self.gate is None
        )

    def __call__(self, x: Tensor, layout: Layout, position_bias: Tensor | None) -> Tensor:
        qkv = self._queries_keys_values(x).unflatten(1, (3, self.heads, -1))
        if self.variable_length:
            ends, longest = layout.boundaries, layout.longest
            # The operator behind torch's varlen_attn, whose import would cost each job 4 seconds.
            mixed = torch.ops.aten._flash_attention_forward(
                *qkv.unbind(1), ends, ends, longest, longest, 0.0, False, False
            )[0]
            return self.output(mixed.flatten(1))

        gates = layout.split(self.gate(x.unflatten(1, (self.heads, -1)))) if self.gate else []
        if self.in_float32:
            qkv = qkv.float()
        groups = []
        for index, (group, part) in enumerate(zip(layout.groups, layout.split(qkv), strict=True)):
            mask = group.is_speech[:, None, None] if group.padded else None
            if position_bias is not None:
                frames = part.shape[1]
                bias = gates[index].mT[..., None] * position_bias[:, :frames, :frames]
                bias = bias.to(qkv.dtype)
                mask = bias if mask is None else bias.masked_fill(~mask, -math.inf)
            query, key, value = (each.transpose(1, 2) for each in part.unbind(2))
            mixed = functional.scaled_dot_product_attention(query, key, value, mask)
            groups.append(mixed.transpose(1, 2))
        return self.output(join(groups).flatten(1))

    def _queries_keys_values(self, x: Tensor) -> Tensor:
        weight, bias = self.project.weight, self.project.bias
        x = x.to(weight.dtype)
        if weight.itemsize == 2:
            # Softmax ignores a vector added to every key, but rounding does not: the last block of
            # wav2vec2-base-960h has logits of 1e4 that differ by 30. So take the mean key out.
            typical = x.detach()[:: 1 + len(x) // 1024].mean(0).nan_to_num(0.0, 0.0, 0.0)
            query_bias, _, value_bias = bias.chunk(3)
            bias = torch.cat([query_bias, -(weight.chunk(3)[1] @ typical), value_bias])
        return linear(x, weight, bias)


class _Gate:
    """How strongly each frame and head of WavLM applies the position bias."""

    def __init__(self, weights: Weights, dtype: torch.dtype) -> None:
        self.project = Linear(weights, "gru_rel_pos_linear", dtype=dtype)
        self.constant = weights["gru_rel_pos_const"].flatten().to(dtype)

    def __call__(self, by_head: Tensor) -> Tensor:
        first, second = self.project(by_head).unflatten(-1, (2, 4)).sum(-1).sigmoid().unbind(-1)
        return first * (second * self.constant - 1) + 2


def relative_position_bias(table: Tensor, frames: int, max_distance: int) -> Tensor:
    """WavLM's [heads, query, key] bias: a bucket for each near offset, logarithmic ones beyond."""
    positions = torch.arange(frames, device=table.device)
    offset = positions - positions[:, None]
    distance, one_side = offset.abs(), len(table) // 2
    near = one_side // 2
    far = (distance.clamp(min=1) / near).log() / math.log(max_distance / near) * (one_side - near)
    bucket = torch.where(distance < near, distance, (near + far).long().clamp(max=one_side - 1))
    return table.T[:, bucket + one_side * (offset > 0)]
