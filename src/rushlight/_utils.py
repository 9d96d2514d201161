"""The functions that checkpoints call to make their tensors. The file format fixes their names and parameters.

Their arguments come from a file, so each is checked.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from . import _core
from ._base import dtypes as _dtypes
from ._base.typing import DType, Ints
from ._core import Tensor, UntypedStorage
from ._kinds import quantized
from ._kinds.conjugated import FLIP_NAMES, flipped_view
from ._ops.memory.create import empty_strided
from ._ops.memory.data import from_numpy
from ._ops.shape.join import stack
from ._tensor.state import set_attributes, set_state
from .storage import TypedStorage


def _view(storage: UntypedStorage, dtype: DType, offset: int, shape: Ints, strides: Ints) -> Tensor:
    tensor = _core.view_storage(storage, dtype, shape, strides, offset)
    if min(tensor.stride(), default=0) < 0:
        raise RuntimeError(f"a saved tensor cannot have the strides {list(strides)}")
    return tensor


def _rebuild_tensor_v3(
    storage: TypedStorage, offset: int, shape: Ints, strides: Ints, requires_grad: bool, hooks: Any, dtype: DType,
    metadata: dict[str, bool] | None = None,
) -> Tensor:  # fmt: skip
    tensor = _view(storage.untyped(), dtype, offset, shape, strides)
    for pending in (name for name, is_set in (metadata or {}).items() if is_set):
        if pending != "conj" or dtype.is_complex:
            tensor = flipped_view(tensor, FLIP_NAMES[pending])
    tensor.requires_grad = requires_grad
    return tensor


def _rebuild_tensor_v2(
    storage: TypedStorage, offset: int, shape: Ints, strides: Ints, requires_grad: bool = False, hooks: Any = None,
    metadata: dict[str, bool] | None = None,
) -> Tensor:  # fmt: skip
    return _rebuild_tensor_v3(storage, offset, shape, strides, requires_grad, hooks, storage.dtype, metadata)


def _rebuild_tensor(storage: TypedStorage, offset: int, shape: Ints, strides: Ints) -> Tensor:
    return _rebuild_tensor_v2(storage, offset, shape, strides)


def _rebuild_meta_tensor_no_storage(dtype: DType, shape: Ints, strides: Ints, requires_grad: bool) -> Tensor:
    return empty_strided(shape, strides, dtype=dtype, device="meta", requires_grad=requires_grad)


def _rebuild_qtensor(
    storage: TypedStorage,
    offset: int,
    shape: Ints,
    strides: Ints,
    mapping: tuple[Any, ...],
    requires_grad: bool,
    hooks: Any,
) -> Tensor:
    held = storage.untyped()
    if storage.dtype is _dtypes.quint4x2:
        pairs = storage._elements()
        held = stack((pairs & 15, pairs >> 4), 1).untyped_storage()
    integers = _view(held, _dtypes.HELD_AS[storage.dtype], offset, shape, strides)
    scheme, scale, zero_point, *axis = mapping[:5]
    if scheme is quantized.per_tensor_affine:
        return quantized.Quantizer(storage.dtype, float(scale), int(zero_point)).wrap(integers)
    if not scale.shape == zero_point.shape == (integers.size(axis[0]),):
        raise RuntimeError(f"{len(scale)} saved scales do not fit dimension {axis[0]} of the shape {list(shape)}")
    return quantized.Quantizer(storage.dtype, scale, zero_point, axis[0]).wrap(integers)


def _rebuild_sparse_tensor(layout: Any, data: tuple[Any, ...]) -> Tensor:
    from ._kinds.sparse.pickling import rebuild

    return rebuild(layout, data)


def _rebuild_device_tensor_from_cpu_tensor(data: Tensor, dtype: DType, device: Any, requires_grad: bool) -> Tensor:
    """PyTorch saves the tensors of XLA and its kin through the CPU. None of those devices is here, so they stay."""
    if not isinstance(data, Tensor) or data.numel() * data.element_size() > data.untyped_storage().nbytes():
        raise RuntimeError("a tensor that was saved through the CPU must come with all its elements")
    return data.detach().to(dtype).requires_grad_(requires_grad)


def _rebuild_device_tensor_from_numpy(data: Any, dtype: DType, device: Any, requires_grad: bool) -> Tensor:
    return _rebuild_device_tensor_from_cpu_tensor(from_numpy(data).clone(), dtype, device, requires_grad)


_rebuild_xla_tensor = _rebuild_device_tensor_from_numpy


def _rebuild_wrapper_subclass(
    cls: type, dtype: DType, size: Ints, stride: Ints, storage_offset: int, layout: Any, device: Any,
    requires_grad: bool,
) -> Tensor:  # fmt: skip
    if not (isinstance(cls, type) and issubclass(cls, Tensor)):
        raise RuntimeError(f"a saved wrapper must be of a subclass of Tensor, not of {cls!r}")
    return Tensor._make_wrapper_subclass(
        cls, size, stride, storage_offset, dtype=dtype, layout=layout, device=device, requires_grad=requires_grad
    )


def _set_obj_state(obj: Tensor, state: Any) -> Tensor:
    """Libraries call it from a `__setstate__`."""
    set_attributes(obj, state)
    return obj


@cache
def parameter_class() -> type[Tensor]:
    from .nn.parameter import Parameter

    return Parameter


def _rebuild_parameter(data: Tensor, requires_grad: bool, hooks: Any) -> Tensor:
    return parameter_class()(data, requires_grad)


def _rebuild_parameter_with_state(data: Tensor, requires_grad: bool, hooks: Any, state: Any) -> Tensor:
    return set_state(_rebuild_parameter(data, requires_grad, hooks), state)


def _rebuild_from_type_v2(rebuild: Callable[..., Tensor], kind: type, arguments: tuple[Any, ...], state: Any) -> Tensor:
    made = rebuild(*arguments)
    if not isinstance(made, Tensor):
        raise RuntimeError(f"a saved tensor cannot be made from a {type(made).__name__}")
    is_of_kind = kind is Tensor or type(made) is kind
    return set_state(made if is_of_kind else Tensor._make_subclass(kind, made, made.requires_grad), state)


def _rebuild_from_type(rebuild: Callable[..., Tensor], kind: type, arguments: tuple[Any, ...], state: Any) -> Tensor:
    """Before PyTorch 1.11 the state was always the attributes."""
    tensor = _rebuild_from_type_v2(rebuild, kind, arguments, None)
    set_attributes(tensor, state)
    return tensor
