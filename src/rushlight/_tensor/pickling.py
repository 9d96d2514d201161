"""Reduces tensors and storages to the calls that PyTorch's pickles and checkpoints are made of."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any, TypeAlias

from .. import _core, _utils
from .._base import dtypes as _dtypes
from .._base.typing import DType
from .._core import Tensor, UntypedStorage
from .._kinds.conjugated import CONJUGATED, FLIP_NAMES
from .._kinds.quantized import per_channel_affine, per_tensor_affine, quantizer_of
from ..storage import _TYPES, TypedStorage, _load_from_bytes
from .state import is_attributes, saved_state
from .storage_bytes import to_bytes
from .wrappers import is_wrapper, memory_of

Reduced: TypeAlias = tuple[Any, ...]
# Gives what stands in the pickle for the storage of a tensor of some dtype.
Typing: TypeAlias = Callable[[UntypedStorage, DType], TypedStorage]


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.reduced = function, arguments

    def __reduce__(self) -> Reduced:
        return self.reduced


def reduce_storage(storage: UntypedStorage) -> Reduced:
    if storage.device.type == "meta":
        return partial(UntypedStorage, device="meta"), (storage.nbytes(),)
    return getattr, (_Call(_load_from_bytes, to_bytes(storage)), "_untyped_storage")


def typed(storage: UntypedStorage, dtype: DType) -> TypedStorage:
    """The storage under this dtype if the format has a name for that, and otherwise as bytes."""
    is_named = dtype in _TYPES and storage.nbytes() % dtype.itemsize == 0
    return TypedStorage(wrap_storage=storage, dtype=dtype if is_named else _dtypes.uint8)


def reduce_tensor(tensor: Tensor, typed: Typing = typed, keeps_class: bool = False) -> Reduced:
    """As in PyTorch a subclass of `Parameter` becomes a plain one, unless `keeps_class` or its state needs it."""
    if tensor.is_quantized:
        return _reduce_quantized(tensor)
    kind, state = type(tensor), saved_state(tensor)
    if state is not None and _leads_back(tensor, state):
        return *_with_state(tensor, typed, keeps_class, None), state
    if state is None and (kind is Tensor or (tensor._is_sparse_layout and not _is_parameter(tensor))):
        return _reduce_plain(tensor, tensor.requires_grad, typed)
    return _with_state(tensor, typed, keeps_class, state)


def _is_parameter(tensor: Tensor) -> bool:
    return isinstance(tensor, _utils.parameter_class())


def _leads_back(tensor: Tensor, state: Any) -> bool:
    """Whether the state holds the tensor with no list or object between, so that it can only be set afterwards."""
    seen: set[int] = set()
    waiting = list(state.values()) if isinstance(state, dict) else []
    while waiting:
        if (value := waiting.pop()) is tensor:
            return True
        if isinstance(value, Tensor | tuple) and id(value) not in seen:
            seen.add(id(value))
            waiting += vars(value).values() if isinstance(value, Tensor) else value
    return False


def _with_state(tensor: Tensor, typed: Typing, keeps_class: bool, state: Any) -> Reduced:
    kind, data, parameter = type(tensor), memory_of(tensor), _utils.parameter_class()
    if tensor._is_sparse_layout:
        kind, data = parameter if _is_parameter(tensor) else Tensor, tensor.detach()
    elif is_wrapper(tensor):
        form = data.dtype, tuple(data.shape), data.stride(), data.storage_offset(), data.layout, data.device
        return _utils._rebuild_from_type_v2, (
            _utils._rebuild_wrapper_subclass, kind, (kind, *form, tensor.requires_grad), state
        )  # fmt: skip
    if not issubclass(kind, parameter):
        rebuild, arguments = _reduce_plain(data, tensor.requires_grad, typed)
        return _utils._rebuild_from_type_v2, (rebuild, kind, arguments, state)
    arguments = data, tensor.requires_grad, OrderedDict()
    if kind is not parameter and keeps_class and "<locals>" not in kind.__qualname__:
        # Of PyTorch's ways to make a subclass, only this one gives a leaf.
        make = methodcaller("_make_subclass", kind, data, tensor.requires_grad)
        return _utils._rebuild_from_type_v2, (make, kind, (Tensor,), state)
    if state is None:
        return _utils._rebuild_parameter, arguments
    if is_attributes(state):
        return _utils._rebuild_parameter_with_state, (*arguments, state)
    return _utils._rebuild_from_type_v2, (_utils._rebuild_parameter, kind, arguments, state)


def _reduce_plain(tensor: Tensor, requires_grad: bool, typed: Typing) -> Reduced:
    if tensor._is_sparse_layout:
        from .._kinds.sparse.pickling import parts_of

        return _utils._rebuild_sparse_tensor, (tensor.layout, parts_of(tensor, requires_grad))
    tensor, dtype = _forward(tensor), tensor.dtype
    if tensor.is_meta:
        return _utils._rebuild_meta_tensor_no_storage, (dtype, tuple(tensor.shape), tensor.stride(), requires_grad)
    storage = typed(tensor.untyped_storage(), dtype)
    arguments: Any = storage, *_geometry(tensor), requires_grad, OrderedDict()
    metadata = [{name: True for name, flip in FLIP_NAMES.items() if tensor._flips & flip}] if tensor._flips else []
    if storage.dtype is dtype:
        return _utils._rebuild_tensor_v2, (*arguments, *metadata)
    return _utils._rebuild_tensor_v3, (*arguments, dtype, *metadata)


def _reduce_quantized(tensor: Any) -> Reduced:
    integers = held = _forward(tensor._integers)
    if tensor.dtype is _dtypes.quint4x2:
        integers, held = _core.empty(tensor.shape, _dtypes.uint8, "meta"), tensor.int_repr()
    storage = TypedStorage(wrap_storage=held.untyped_storage(), dtype=tensor.dtype)
    _, scale, zero_point, axis = quantizer_of(tensor)
    mapping = (per_tensor_affine, scale, zero_point) if axis is None else (per_channel_affine, scale, zero_point, axis)
    return _utils._rebuild_qtensor, (storage, *_geometry(integers), mapping, False, OrderedDict())


def is_backward(tensor: Tensor) -> bool:
    return min(tensor.stride(), default=0) < 0


def _forward(tensor: Tensor) -> Tensor:
    """The format has no negative strides, and no real view of a conjugate."""
    if not is_backward(tensor) and (tensor.dtype.is_complex or not tensor._flips & CONJUGATED):
        return tensor
    return _core.empty(tensor.shape, tensor.dtype, tensor.device).copy_(_core.detach(tensor))


def _geometry(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
