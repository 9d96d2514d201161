"""The operators on tensors that TorchScript has and ATen lacks, or in which a dtype is a number."""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import attrgetter, methodcaller
from typing import Any

import rushlight as torch

from ...._core import Tensor
from ...._dispatch.schema_types import type_named
from ....nn import functional as F
from .. import types
from ..types import code_of
from .table import builtin, checked_length

_dtype, _layout, _memory_format = (type_named(f"{name}?").convert for name in ("ScalarType", "Layout", "MemoryFormat"))
PROPERTIES = """
    data device grad is_mkldnn is_nested is_quantized is_sparse is_sparse_csr itemsize nbytes requires_grad
"""
DEVICES = "cpu cuda ipu maia meta mps mtia vulkan xla xpu"
ELEMENT_DTYPES = {types.BOOL: torch.bool, types.INT: torch.int64}


def _is_on(device_type: str) -> Callable[[Tensor], bool]:
    return lambda input: input.device.type == device_type


for _name in PROPERTIES.split():
    builtin(f"prim::{_name}")(attrgetter(_name))
for _name in DEVICES.split():
    builtin(f"prim::is_{_name}", Tensor)(_is_on(_name))
for _name in "cpu", "cuda", "dim", "element_size", "numel":
    builtin(_name)(methodcaller(_name))
builtin("prim::name", Tensor)(lambda input: None)
builtin("prim::dtype")(lambda input: code_of(input.dtype))
builtin("prim::layout", Tensor)(lambda input: code_of(input.layout))
builtin("prim::type", torch.device)(attrgetter("type"))
builtin("prim::index", torch.device)(attrgetter("index"))
builtin("device", str)(torch.device)
builtin("size", Tensor)(lambda input, dim=None: list(input.size()) if dim is None else input.size(dim))
builtin("__getitem__", Tensor)(lambda input, index: input.select(0, index))
builtin("_infer_size broadcast_shapes", list)(lambda a, b: list(torch.broadcast_shapes(a, b)))
builtin("_list_to_tensor", list)(lambda values: torch.tensor(values, dtype=torch.int32))
builtin("_pack_sequence")(lambda *parts: parts)
builtin("_get_cpu_capability")(lambda: torch.backends.cpu.get_cpu_capability())


@builtin("prim::tolist _tensor_to_list", Tensor)
def _to_list(input: Tensor) -> Any:
    checked_length(math.prod(max(size, 1) for size in input.shape))
    return input.tolist()


@builtin("prim::NumToTensor")
def _box(number: Any) -> Tensor:
    wide = {float: torch.float64, complex: torch.complex128, bool: torch.bool}
    return torch.scalar_tensor(number, dtype=wide.get(type(number), torch.int64), device="cpu")


@builtin("tensor")
def _tensor(data: Any, *, dtype: int | None = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    return torch.tensor(data, dtype=_dtype(dtype), device=device, requires_grad=requires_grad)


@builtin("as_tensor")
def _as_tensor(data: Any, *, dtype: int | None = None, device: Any = None) -> Tensor:
    return torch.as_tensor(data, dtype=_dtype(dtype), device=device)


def of_list_type(make: Callable[..., Tensor], kind: types.Type) -> Callable[..., Tensor]:
    """`tensor` or `as_tensor` for lists of a known type, which gives the dtype even if they are empty."""
    while isinstance(kind, types.ListType):
        kind = kind.parts[0]
    if kind not in ELEMENT_DTYPES:
        return make
    own = code_of(ELEMENT_DTYPES[kind])
    return lambda data, dtype=None, **options: make(data, dtype=own if dtype is None else dtype, **options)


@builtin("to", Tensor)
def _to(input: Tensor, *rest: Any, **options: Any) -> Tensor:
    """An optional device or dtype looks the same as the other when it is None, so no one overload serves a place."""
    count = next((at for at, each in enumerate(rest[:2]) if isinstance(each, bool)), min(len(rest), 2))
    for target in rest[:count]:
        if isinstance(target, Tensor):
            options.update(device=target.device, dtype=target.dtype)
        elif target is not None:
            options["device" if isinstance(target, torch.device) else "dtype"] = target
    options.update(zip(("non_blocking", "copy", "memory_format"), rest[count:], strict=False))
    if options.pop("pin_memory", None) or _layout(options.pop("layout", None)) not in (None, input.layout):
        raise NotImplementedError("to() can neither pin memory nor change the layout")
    options.update(dtype=_dtype(options.get("dtype")), memory_format=_memory_format(options.get("memory_format")))
    return input.to(**{name: each for name, each in options.items() if each is not None and each is not False})


@builtin("einsum", Tensor)
def _einsum_of_sublists(*operands: Any) -> Tensor:
    return torch.einsum(*operands)


@builtin("__interpolate __upsample", Tensor)
def _interpolate(input: Tensor, *settings: Any) -> Tensor:
    return F.interpolate(input, *settings)


builtin("__upsample_nearest", Tensor)(lambda input, size=None, scale=None: F.interpolate(input, size, scale))
builtin("__upsample_bilinear", Tensor)(
    lambda input, size=None, scale=None: F.interpolate(input, size, scale, "bilinear", True)
)


def _without_history(name: str) -> Callable[..., Tensor]:
    def write(*arguments: Any) -> Tensor:
        with torch.no_grad():
            if name in ("normal_", "uniform_") and len(arguments) == 4:
                return getattr(torch.ops.aten, name)(*arguments[:3], generator=arguments[3])
            return getattr(torch.ops.aten, name)(*arguments)

    return write


for _name in "embedding_renorm_", "fill_", "normal_", "uniform_", "zero_":
    builtin(f"_no_grad_{_name}", Tensor)(_without_history(_name))


@builtin("backward", (Tensor, list))
def _backward(outputs: Any, gradients: Any = None, retain_graph: Any = None, create_graph: bool = False) -> None:
    torch.autograd.backward(outputs, gradients, retain_graph, create_graph)


@builtin("grad", list)
def _grad(
    outputs: list[Tensor], inputs: list[Tensor], gradients: Any = None, retain_graph: bool | None = None,
    create_graph: bool = False, allow_unused: bool = False,
) -> list[Tensor | None]:  # fmt: skip
    return list(torch.autograd.grad(outputs, inputs, gradients, retain_graph, create_graph, allow_unused=allow_unused))
