"""Frozen building blocks. They keep no activation that only a weight's gradient would need."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from grids_core.encoders.checkpoint import Weights
from grids_core.encoders.packing import linear

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "silu": functional.silu,
    "swish": functional.silu,
}


class Linear:
    def __init__(self, weights: Weights, *names: str, dtype: torch.dtype) -> None:
        """Several names make one product, with their outputs side by side."""
        self.weight, self.bias = (
            _joined([weights[f"{name}.{part}"] for name in names]).to(dtype)
            for part in ("weight", "bias")
        )

    def __call__(self, x: Tensor) -> Tensor:
        return linear(x.to(self.weight.dtype), self.weight, self.bias)


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class LayerNorm:
    def __init__(
        self, weights: Weights, name: str, dtype: torch.dtype, epsilon: float = 1e-5
    ) -> None:
        self.weight, self.bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        if not (self.weight.is_cpu and dtype.itemsize == 2):  # a CPU can keep these in float32
            self.weight, self.bias = self.weight.to(dtype), self.bias.to(dtype)
        self.epsilon = epsilon

    def __call__(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)


class StridedConvolution:
    """A convolution over [time, channels] as matrix products on views, with no copy.

    Seen as rows of `stride` steps each, the input meets the first `stride` taps in one product,
    the next `stride` taps one row later, and so on. The last rows lack taps and are padding.
    """

    def __init__(self, weights: Weights, name: str, stride: int, dtype: torch.dtype) -> None:
        by_tap = weights[f"{name}.weight"].to(dtype).permute(2, 1, 0)
        self.taps = [part.flatten(0, 1).contiguous() for part in by_tap.split(stride)]
        bias = weights.get(f"{name}.bias")
        self.bias = None if bias is None else bias.to(dtype)
        self.stride = stride

    def __call__(self, x: Tensor) -> Tensor:
        out = shifted_products(x.view(len(x) // self.stride, -1), self.taps)
        return out if self.bias is None else out + self.bias


def shifted_products(rows: Tensor, taps: list[Tensor]) -> Tensor:
    """Row i of the result is the sum over j of rows[i + j] @ taps[j]. Both may be batches."""
    out: Tensor = _ShiftedProducts.apply(rows, taps)
    return out


class _ShiftedProducts(torch.autograd.Function):
    """Written out because autograd would fill and add a whole input for each slice's gradient."""

    @staticmethod
    def forward(context: Any, rows: Tensor, taps: list[Tensor]) -> Tensor:
        context.taps, context.width = taps, rows.shape[-1]
        out = _product(rows[..., : taps[0].shape[-2]], taps[0])
        for shift, tap in enumerate(taps[1:], 1):
            _add_product(out[..., :-shift, :], rows[..., shift:, : tap.shape[-2]], tap)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        rows = _product(gradient, context.taps[0].mT)
        if rows.shape[-1] < context.width:  # a kernel shorter than its stride
            rows = functional.pad(rows, (0, context.width - rows.shape[-1]))
        for shift, tap in enumerate(context.taps[1:], 1):
            _add_product(rows[..., shift:, : tap.shape[-2]], gradient[..., :-shift, :], tap.mT)
        return rows, None


def _product(left: Tensor, right: Tensor) -> Tensor:
    return linear(left, right.T) if left.ndim == 2 else left @ right


def _add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    (total.addmm_ if total.ndim == 2 else total.baddbmm_)(left, right)
