"""Weights laid out once for oneDNN, whose float32 products then run near an x86 core's limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor
from torch.nn import functional

TYPICAL_ROWS = 512

# By address. Each weight is held beside its packed copy, so that no other takes that address.
_packed: ContextVar[dict[int, tuple[Tensor, Tensor]] | None] = ContextVar("packed", default=None)


@contextmanager
def packed_weights() -> Iterator[None]:
    """For long work without gradients. It costs a second copy of the weights while it lasts."""
    token = _packed.set({} if torch.backends.cpu.get_cpu_capability() == "AVX512" else None)
    try:
        yield
    finally:
        _packed.reset(token)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    packed = _packed.get()
    if packed is None or not x.is_cpu or x.dtype != torch.float32 or x.requires_grad:
        return functional.linear(x, weight, bias)
    if (address := weight.data_ptr()) not in packed:
        copy = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), TYPICAL_ROWS)
        packed[address] = weight, copy
    out: Tensor = torch.ops.mkldnn._linear_pointwise(x, packed[address][1], bias, "none", [], "")
    return out
