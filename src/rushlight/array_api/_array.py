"""The array type, and the decorator that turns a function of tensors into a function of arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import wraps
from types import ModuleType
from typing import Any, TypeAlias

import numpy

from .. import Tensor, as_tensor, uint8
from .. import array_api as namespace
from .. import bool as bool_
from .. import device as Device
from .. import dtype as DType
from ._promotion import Operand, operand_for

Axes: TypeAlias = int | tuple[int, ...] | None
Function: TypeAlias = Callable[..., Any]

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
ERRORS: dict[type | None, type[Exception]] = {RuntimeError: ValueError, NotImplementedError: TypeError}


class UsualErrors:
    """Raises the exception types that users of the standard expect, where tensors raise PyTorch's."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, error: Any, traceback: object) -> None:
        if kind in ERRORS:
            raise ERRORS[kind](*error.args) from None


usual_errors = UsualErrors()


def unwrap(value: Any) -> Any:
    if isinstance(value, Array):
        return value.tensor
    if isinstance(value, tuple | list):
        return tuple(map(unwrap, value))
    if isinstance(value, numpy.ndarray):
        return as_tensor(value)
    return value.item() if isinstance(value, numpy.generic) else value


def wrap(value: Any) -> Any:
    if isinstance(value, Tensor):
        return Array(value)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(wrap, value))
    return value


def standard(function: Function, doc: str | None = None) -> Function:
    """Have a function of tensors take and return arrays. A parameter annotated `Tensor` must be given one."""
    code = function.__code__
    names = code.co_varnames[: code.co_argcount]
    required = [at for at, name in enumerate(names) if function.__annotations__[name] == "Tensor"]

    @wraps(function)
    def on_arrays(*arguments: Any, **options: Any) -> Any:
        given = [unwrap(each) for each in arguments]
        for at in required:
            if at < len(given) and not isinstance(given[at], Tensor):
                raise TypeError(f"{on_arrays.__name__}(): expected an array, got {type(arguments[at]).__name__}")
        with usual_errors:
            return wrap(function(*given, **{name: unwrap(value) for name, value in options.items()}))

    on_arrays.__doc__ = doc or function.__doc__
    return on_arrays


def publish(module: dict[str, Any]) -> None:
    """Give a public module's functions its name and theirs, for messages and for pickle."""
    for name, value in module.items():
        if hasattr(value, "__wrapped__"):
            value.__module__, value.__name__, value.__qualname__ = module["__name__"], name, name


def _operator(name: str, is_reflected: bool = False) -> Callable[..., Array]:
    def apply(*operands: Any) -> Any:
        if not isinstance(operands[-1], Array | Operand | numpy.ndarray | numpy.generic):
            return NotImplemented
        return getattr(namespace, name)(*(operands[::-1] if is_reflected else operands))

    return apply


def _operators(name: str) -> tuple[Callable[..., Array], Callable[..., Array], Callable[..., Array]]:
    """The plain, reflected and in-place operators for a function of the namespace."""

    def in_place(self: Array, other: Any) -> Array:
        result = getattr(namespace, name)(self, other)
        if result.shape != self.shape:
            raise ValueError(f"{name}(): a result of shape {result.shape} does not fit in place of {self.shape}")
        self[...] = result
        return self

    return _operator(name), _operator(name, True), in_place


def _plain_key(key: Any) -> Any:
    if isinstance(key, Array):
        # A tensor would take uint8 for a mask.
        return key.tensor.long() if key.dtype is uint8 else key.tensor
    return tuple(map(_plain_key, key)) if isinstance(key, tuple) else key


class Array:
    """An array of the standard. `tensor` is the tensor whose memory and history it shares."""

    __slots__ = ("__weakref__", "tensor")
    # Makes `ndarray + array` this array's business.
    __array_priority__ = 2000

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self.tensor.dtype

    @property
    def device(self) -> Device:
        """Where the elements are."""
        return self.tensor.device

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        """How many axes there are."""
        return self.tensor.ndim

    @property
    def size(self) -> int:
        """How many elements there are."""
        return self.tensor.numel()

    @property
    def mT(self) -> Array:
        """A view with the last two axes swapped."""
        return namespace.matrix_transpose(self)

    @property
    def T(self) -> Array:
        """The transpose of a matrix, as a view."""
        if self.ndim != 2:
            raise ValueError(f"T needs a matrix, not the shape {self.shape}; use mT or permute_dims()")
        return self.mT

    def to_device(self, device: Device, /, *, stream: Any = None) -> Array:
        """This array on another device."""
        if stream is not None:
            raise ValueError("to_device(): a stream cannot be chosen")
        return Array(self.tensor.to(Device(device)))

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *VERSIONS):
            raise ValueError(f"the version {api_version!r} of the standard is not among {', '.join(VERSIONS)}")
        return namespace

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.tensor.__array__(dtype, copy)

    def __dlpack__(self, /, **options: Any) -> Any:
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.tensor.__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self.tensor,)

    def __repr__(self) -> str:
        # The prefix is one letter shorter than a tensor's.
        return "Array" + repr(self.tensor).removeprefix("tensor").replace("\n ", "\n")

    def __format__(self, spec: str) -> str:
        return format(self._item(), spec) if spec else repr(self)

    def __getitem__(self, key: Any) -> Array:
        return Array(self.tensor[_plain_key(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        source = operand_for(self.tensor, unwrap(value))
        if source.dtype._category > self.dtype._category:
            raise TypeError(f"an array of {self.dtype} cannot hold {source.dtype}; convert the value with astype()")
        may_overlap = source.untyped_storage().data_ptr() == self.tensor.untyped_storage().data_ptr()
        with usual_errors:
            self.tensor[_plain_key(key)] = source.clone() if may_overlap else source

    def __len__(self) -> int:
        return len(self.tensor)

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def _item(self) -> Any:
        if self.ndim:
            raise TypeError(f"only an array of no dimensions is a single number, but the shape is {self.shape}")
        return self.tensor.item()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} is neither true nor false; use any() or all()")
        return bool(self.tensor.item())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __index__(self) -> int:
        if self.dtype is bool_:
            raise TypeError("an array of bools is no integer")
        return operator.index(self._item())

    __abs__, __neg__, __pos__, __invert__ = map(_operator, ("abs", "negative", "positive", "bitwise_invert"))
    __eq__, __ne__ = map(_operator, ("equal", "not_equal"))  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("less", "less_equal", "greater", "greater_equal"))
    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")
