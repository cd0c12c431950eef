"""16-bit products on a CPU that has none, to measure their effect on quality, not their speed."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

aten = torch.ops.aten
PRODUCTS = {
    aten.mm,
    aten.mv,
    aten.bmm,
    aten.addmm,
    aten.addmm_,
    aten.convolution,
    aten.convolution_backward,
    aten._scaled_dot_product_flash_attention_for_cpu,
    aten._scaled_dot_product_flash_attention_for_cpu_backward,
}


class EmulatedProducts(TorchDispatchMode):
    """16-bit inputs, float32 sums and a 16-bit result, as matrix units compute them."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        first = next((a for a in tree_flatten(args)[0] if isinstance(a, torch.Tensor)), None)
        if func.overloadpacket not in PRODUCTS or first is None or first.element_size() != 2:
            return func(*args, **kwargs)

        def cast(tree: Any, dtype: torch.dtype) -> Any:
            return tree_map(lambda x: x.to(dtype) if isinstance(x, torch.Tensor) else x, tree)

        result = func(*cast(args, torch.float32), **cast(kwargs, torch.float32))
        if func.overloadpacket is aten.addmm_:
            return first.copy_(result)
        if func.overloadpacket is aten._scaled_dot_product_flash_attention_for_cpu:
            return result[0].to(first.dtype), result[1]  # the log-sum-exp stays float32
        return cast(result, first.dtype)
