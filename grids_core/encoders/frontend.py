"""From samples to frames: input normalisation and the convolution stack, channels last."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from grids_core.arrays import under
from grids_core.encoders.checkpoint import Architecture, Weights
from grids_core.encoders.layers import ACTIVATIONS, LayerNorm, StridedConvolution
from grids_core.encoders.layout import Group, prefix_mask

INPUT_EPSILON = 1e-7  # transformers' feature extractor
GROUP_NORM_EPSILON = 1e-5


class Frontend:
    def __init__(self, architecture: Architecture, weights: Weights, dtype: torch.dtype) -> None:
        self.architecture, self.dtype = architecture, dtype
        self.activation = ACTIVATIONS[architecture.convolution_activation]
        weights = under(weights, "feature_extractor.conv_layers.")
        self.filters = weights["0.conv.weight"][:, 0].T.double()  # [taps, channels]
        self.bias = weights.get("0.conv.bias", self.filters.new_zeros(self.filters.shape[1]))
        self.convolutions = [
            StridedConvolution(weights, f"{index}.conv", stride, dtype)
            for index, stride in enumerate(architecture.strides[1:], 1)
        ]
        self.norms: list[LayerNorm] = []
        if architecture.group_norm:
            self.gain, self.shift = weights["0.layer_norm.weight"], weights["0.layer_norm.bias"]
        else:
            depth = len(architecture.strides)
            self.norms = [LayerNorm(weights, f"{i}.layer_norm", dtype) for i in range(depth)]

    def __call__(self, waves: Tensor, group: Group) -> Tensor:
        """[members, samples] in float32, to [members, frames, channels]."""
        x = self._first_layer(waves[:, : group.longest], group.samples).flatten(0, 1)
        x = self._activate(x, 0)
        for index, convolution in enumerate(self.convolutions, 1):
            x = self._activate(convolution(x), index)
        return x.unflatten(0, (len(waves), -1))[:, : group.is_speech.shape[1]]

    def _activate(self, x: Tensor, layer: int) -> Tensor:
        return self.activation(self.norms[layer](x) if self.norms else x)

    def _first_layer(self, waves: Tensor, samples: Tensor) -> Tensor:
        if self.architecture.normalise_input:
            waves = _centred(waves[..., None], samples)[..., 0]
            variance = waves.square().sum(1) / samples
            waves = waves * (variance + INPUT_EPSILON).rsqrt()[:, None]
        # Whole frames only, so that every later stride divides each utterance's rows.
        taps, stride = self.architecture.kernels[0], self.architecture.strides[0]
        hop = math.prod(self.architecture.strides)
        waves = functional.pad(waves, (0, -waves.shape[1] % hop + taps - stride))
        patches = waves.unfold(1, taps, stride)
        if not self.architecture.group_norm:
            return self._filter(patches, self.filters.expand(len(waves), -1, -1), self.bias)

        # A channel's variance over time is a quadratic form of the patches' small covariance, so
        # the group norm becomes a gain on each filter. High-pass filters cancel, hence float64.
        counts = (samples - taps) // stride + 1
        patches = _centred(patches, counts)
        precise = patches.double()
        covariance = precise.mT @ precise / counts[:, None, None]
        variance = (covariance @ self.filters * self.filters).sum(1, keepdim=True)
        gain = self.gain * (variance + GROUP_NORM_EPSILON).rsqrt()
        return self._filter(patches, self.filters * gain, self.shift)

    def _filter(self, patches: Tensor, filters: Tensor, bias: Tensor) -> Tensor:
        """patches @ filters + bias for each utterance, from inputs as precise as float32."""
        ones = patches.new_ones(*patches.shape[:2], 1, dtype=self.dtype)
        bias = bias.expand(len(filters), 1, -1)
        if self.dtype.itemsize > 2:
            left, right = [patches, ones], [filters, bias]
        else:
            # Samples rounded to 16 bits would bury a 40 dB perturbation. Each factor goes in as a
            # rounded part and its remainder; the product is bound by its output, not by its taps.
            patch, patch_rest = _two_parts(patches, self.dtype)
            taps, taps_rest = _two_parts(filters, self.dtype)
            left = [patch, patch_rest, patch, ones, ones]
            right = [taps, taps.detach(), taps_rest, *_two_parts(bias, self.dtype)]
        return torch.cat(left, 2).to(self.dtype) @ torch.cat(right, 1).to(self.dtype)


def _centred(x: Tensor, lengths: Tensor) -> Tensor:
    """[members, time, width] less its mean over each member's length, and zero past it."""
    inside = prefix_mask(lengths, x.shape[1])[..., None]
    mean = (x * inside).sum(1, keepdim=True) / lengths[:, None, None]
    return (x - mean) * inside


def _two_parts(x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    rounded = x.to(dtype)
    return rounded, (x - rounded).detach().to(dtype)
