"""The convolutional position embedding."""

import torch
from torch import Tensor
from torch.nn import functional

from grids_core.arrays import under
from grids_core.encoders.checkpoint import Architecture, Weights
from grids_core.encoders.layers import ACTIVATIONS, shifted_products
from grids_core.encoders.layout import Layout, join

FOLD = 16  # frames side by side in one row of a banded product
BANDED_ON = ("cuda",)  # cuDNN takes as long for this one convolution as for the rest of the network


class PositionEmbedding:
    def __init__(self, architecture: Architecture, weights: Weights, dtype: torch.dtype) -> None:
        weight, self.bias = weights["conv.weight"].to(dtype), weights["conv.bias"].to(dtype)
        self.groups, self.padding = architecture.position_groups, weight.shape[2] // 2
        self.activation = ACTIVATIONS[architecture.convolution_activation]
        self.bands = _bands(weight, self.groups) if weight.device.type in BANDED_ON else None
        self.weight = weight[:, :, None].contiguous(memory_format=torch.channels_last)
        self.batch_norm = None
        if norm := under(weights, "batch_norm."):  # some HuBERTs
            gain = norm["weight"] * (norm["running_var"] + 1e-5).rsqrt()
            self.batch_norm = gain.to(dtype), (norm["bias"] - gain * norm["running_mean"]).to(dtype)

    def __call__(self, x: Tensor, layout: Layout) -> Tensor:
        if self.batch_norm:
            x = x * self.batch_norm[0] + self.batch_norm[1]
        parts = [
            part.where(group.is_speech[..., None], 0) if group.padded else part
            for group, part in zip(layout.groups, layout.split(x), strict=True)
        ]
        longer = self._banded(parts, self.bands) if self.bands else self._convolved(parts)
        pairs = zip(longer, parts, strict=True)
        return self.activation(join([out[:, : part.shape[1]] for out, part in pairs]) + self.bias)

    def _convolved(self, parts: list[Tensor]) -> list[Tensor]:
        """In one call, because each lays the weights out anew. Padding is zero here anyway."""
        longest = max(part.shape[1] for part in parts)
        batch = torch.cat([functional.pad(p, (0, 0, 0, longest - p.shape[1])) for p in parts])
        image = batch[:, None].permute(0, 3, 1, 2)
        image = functional.conv2d(image, self.weight, padding=(0, self.padding), groups=self.groups)
        return list(image.permute(0, 2, 3, 1)[:, 0].split([len(part) for part in parts]))

    def _banded(self, parts: list[Tensor], bands: list[Tensor]) -> list[Tensor]:
        """All utterances as one sequence, in which the zeros before each also end the last."""
        spaced = [
            functional.pad(part, (0, 0, self.padding, -(part.shape[1] + self.padding) % FOLD))
            for part in parts
        ]
        end = parts[0].new_zeros(1, FOLD * len(bands), parts[0].shape[2])
        sequence = join([*spaced, end]).unflatten(1, (self.groups, -1)).transpose(0, 1)
        rows = sequence.reshape(self.groups, -1, bands[0].shape[1])
        out = shifted_products(rows, bands).view(sequence.shape).transpose(0, 1).flatten(1)
        pieces = out.split([each.shape[0] * each.shape[1] for each in (*spaced, end)])
        return [piece.view_as(each) for piece, each in zip(pieces, spaced, strict=False)]


def _bands(weight: Tensor, groups: int) -> list[Tensor]:
    """For each shift of a row, [groups, FOLD * channels in, FOLD * channels out]."""
    taps = weight.shape[2]
    shifts = -(-(taps + FOLD - 1) // FOLD)
    by_tap = weight.unflatten(0, (groups, -1)).permute(0, 3, 2, 1)
    matrix = by_tap.new_zeros(groups, shifts * FOLD, weight.shape[1], FOLD, weight.shape[1])
    for frame in range(FOLD):
        matrix[:, frame : frame + taps, :, frame] = by_tap
    return [band.contiguous() for band in matrix.flatten(3).flatten(1, 2).chunk(shifts, 1)]
