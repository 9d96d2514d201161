"""What a graph knows of a tensor: its dtype, its device, and sizes that may be symbolic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NoReturn, cast

from .. import _core
from .._base.dtypes import HELD_AS
from .._base.typing import Device, DType
from .._core import Size, Tensor
from .symbols import hint_of, is_symbolic

_SHORT_NAMES = {"bool": "b8", "bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}


class FakeTensor(Tensor):
    """The `meta["val"]` of a node. It has no elements, and no operator takes it."""

    _sizes: Size
    _dtype: DType
    _strides: tuple[Any, ...]

    def __new__(
        cls,
        sizes: Sequence[Any],
        dtype: DType,
        device: Device,
        strides: Sequence[Any] | None = None,
        requires_grad: bool = False,
    ) -> FakeTensor:
        """The strides default to those of a contiguous tensor."""
        made = cast(
            FakeTensor,
            _core.make_wrapper(cls, [*map(hint_of, sizes)], [0] * len(sizes), 0, HELD_AS.get(dtype, dtype), device),
        )
        made._sizes, made._dtype, made.requires_grad = Size(sizes), dtype, requires_grad
        if strides is not None:
            made._strides = tuple(strides)
        return made

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    @staticmethod
    def like(tensor: Tensor, sizes: Sequence[Any] | None = None) -> FakeTensor:
        return FakeTensor(
            tensor.shape if sizes is None else sizes, tensor.dtype, tensor.device, None, tensor.requires_grad
        )

    @property
    def shape(self) -> Size:  # type: ignore[override]
        return self._sizes

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self._dtype

    def size(self, dim: int | None = None) -> Any:
        return self._sizes if dim is None else self._sizes[dim]

    def stride(self, dim: int | None = None) -> Any:
        strides = vars(self).get("_strides") or tuple(math.prod(self._sizes[at + 1 :]) for at in range(self.ndim))
        return strides if dim is None else strides[dim]

    def numel(self) -> int:
        return math.prod(self._sizes)

    @classmethod
    def __torch_function__(cls, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ in ("is_floating_point", "is_complex"):
            return getattr(args[0].dtype, func.__name__)
        _refuse(func)

    def __deepcopy__(self, memo: Any) -> FakeTensor:
        return self

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return FakeTensor, (tuple(self._sizes), self.dtype, self.device, vars(self).get("_strides"), self.requires_grad)

    def __repr__(self) -> str:
        dtype = "" if self.dtype is _core.get_default_dtype() else f", dtype={self.dtype}"
        return f"FakeTensor(..., size={tuple(self._sizes)}{dtype})"


def _refuse(function: Any) -> NoReturn:
    raise NotImplementedError(f"{function.__name__}(): a FakeTensor only describes a tensor, and takes part in nothing")


def annotation_of(value: Any) -> str | None:
    """As in `f32[s0, 3]`, for a tensor or a symbolic number."""
    if is_symbolic(value):
        return f"Sym({value!r})"
    return describe_type(value.dtype, value.shape) if isinstance(value, Tensor) else None


def describe_type(dtype: DType, sizes: Sequence[Any]) -> str:
    name = str(dtype).removeprefix("torch.")
    kind = name.rstrip("0123456789")
    return f"{_SHORT_NAMES.get(kind, kind)}{name.removeprefix(kind)}[{', '.join(map(repr, sizes))}]"
