"""Weights laid out once for oneDNN, whose products then run near an x86 core's limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

TYPICAL_ROWS = 512

# By address and strides. Each weight is held beside its copy, so that no other takes that address.
Packed = dict[tuple[int, ...], tuple[Tensor, Tensor]]
_packed: ContextVar[Packed | None] = ContextVar("packed", default=None)


@contextmanager
def packed_weights() -> Iterator[None]:
    """For long work. While it lasts it costs a copy of the weights, and one more for gradients."""
    token = _packed.set({} if torch.backends.cpu.get_cpu_capability() == "AVX512" else None)
    try:
        yield
    finally:
        _packed.reset(token)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Of a frozen weight and bias."""
    packed = _packed.get()
    if packed is None or not x.is_cpu or x.dtype not in (torch.float32, torch.bfloat16):
        return functional.linear(x, weight, bias)
    out: Tensor = _PackedProduct.apply(x, weight, bias, packed)
    return out


class _PackedProduct(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor | None, packed: Packed
    ) -> Tensor:
        context.weight, context.packed = weight, packed
        return _product(x, weight, bias, packed)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _product(gradient, context.weight.T, None, context.packed), None, None, None


def _product(x: Tensor, weight: Tensor, bias: Tensor | None, packed: Packed) -> Tensor:
    if (key := (weight.data_ptr(), *weight.stride())) not in packed:
        copy = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
        packed[key] = weight, copy
    out: Tensor = torch.ops.mkldnn._linear_pointwise(x, packed[key][1], bias, "none", [], "")
    return out
