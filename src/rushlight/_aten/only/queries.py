"""Operators that give a Python value, or only check something."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

import rushlight as torch

from ..._base.typing import Builder, Ints, Tensor
from ..kernels import implements, translates

implements("_local_scalar_dense")(Tensor.item)
implements("sym_size")(Tensor.size)
implements("sym_stride")(Tensor.stride)
implements("sym_numel")(Tensor.numel)
implements("sym_storage_offset")(Tensor.storage_offset)
implements("_print")(print)
implements("_is_all_true")(torch.all)
implements("_is_any_true")(torch.any)
for _name in "is_leaf", "output_nr", "retains_grad", "_version":
    implements(_name)(attrgetter(_name))


@implements("sym_is_contiguous is_contiguous.memory_format")
def _is_contiguous(input: Tensor, memory_format: Any) -> bool:
    return input.is_contiguous(memory_format=memory_format)


@implements("_shape_as_tensor")
def _shape_as_tensor(input: Tensor) -> Tensor:
    return torch.tensor(input.shape, dtype=torch.int64, device="cpu")


@implements("_dim_arange")
def _dim_arange(like: Tensor, dim: int) -> Tensor:
    return torch.arange(like.size(dim), device=like.device)


@implements("_assert_scalar")
def _assert_scalar(condition: Any, message: str) -> None:
    if not condition:
        raise RuntimeError(message or "an asserted number is zero")


@translates("_assert_scalar _assert_async")
def _(g: Builder, condition: Any, message: str = "an asserted tensor is zero") -> Any:
    g.check(condition, message.partition("\n")[0].removesuffix(":"))


translates("item _local_scalar_dense is_nonzero")(lambda g, input: g.reshape(input, ()))


@implements("_assert_tensor_metadata")
def _assert_form(
    input: Tensor, size: Ints | None, stride: Ints | None, dtype: Any, *, device: Any, layout: Any
) -> None:
    has_index = device is not None and device.index is not None and not input.is_cpu
    pairs = {
        "size": (size, list(input.shape)),
        "stride": (stride, list(input.stride())),
        "dtype": (dtype, input.dtype),
        "device": (device, input.device) if has_index else (device and device.type, input.device.type),
        "layout": (layout, input.layout),
    }
    for name, (expected, found) in pairs.items():
        if expected is not None and expected != found:
            raise RuntimeError(f"expected a tensor with the {name} {expected}, got {found}")


@implements("sym_constrain_range")
def _check_range(value: Any, *, min: int | None, max: int | None) -> None:
    if (min is not None and value < min) or (max is not None and value > max):
        raise RuntimeError(f"{value} is outside the range from {min} to {max}")


@implements("sym_constrain_range_for_size")
def _check_size(value: Any, *, min: int | None, max: int | None) -> None:
    _check_range(value, min=min or 0, max=max)
