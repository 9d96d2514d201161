"""Questions about dtypes and devices."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, TypeAlias

import rushlight as torch

from .._base.typing import DeviceLike, DType, Tensor
from .._devices import resolve_device
from ._array import standard
from ._promotion import Operand, common_dtype

Kind: TypeAlias = DType | str | tuple[DType | str, ...]

SIGNED = (torch.int8, torch.int16, torch.int32, torch.int64)
UNSIGNED = (torch.uint8, torch.uint16, torch.uint32, torch.uint64)
REAL = (torch.float32, torch.float64)
COMPLEX = (torch.complex64, torch.complex128)
STANDARD = (torch.bool, *SIGNED, *UNSIGNED, *REAL, *COMPLEX)
# The short floats are not in the standard, but may come in with a tensor.
KINDS = {
    "bool": (torch.bool,),
    "signed integer": SIGNED,
    "unsigned integer": UNSIGNED,
    "integral": SIGNED + UNSIGNED,
    "real floating": (*REAL, torch.float16, torch.bfloat16),
    "complex floating": (*COMPLEX, torch.complex32),
    "numeric": (*STANDARD[1:], torch.float16, torch.bfloat16, torch.complex32),
}


def _dtype_of(given: DType | Tensor) -> DType:
    if not isinstance(given, DType | Tensor):
        raise TypeError(f"expected a dtype or an array, got {given!r}")
    return given.dtype if isinstance(given, Tensor) else given


@standard
def astype(x: Tensor, dtype: DType, /, *, copy: bool = True, device: DeviceLike | None = None) -> Tensor:
    """`x` in another dtype. Without `copy`, an array that has the dtype is shared."""
    if x.is_complex() and not (_dtype_of(dtype).is_complex or dtype is torch.bool):
        raise TypeError(f"astype(): {dtype} would drop the imaginary parts; use real() first")
    return x.to(device=device, dtype=dtype, copy=copy)


@standard
def result_type(*arrays_and_dtypes: Operand | DType) -> DType:
    """The dtype in which these would be combined."""
    if not any(isinstance(each, Tensor | DType) for each in arrays_and_dtypes):
        raise ValueError("result_type(): expected at least one array or dtype")
    return common_dtype(arrays_and_dtypes)


@standard
def can_cast(from_: DType | Tensor, to: DType, /) -> bool:
    """Whether the standard promotes `from_` to `to`."""
    source, target = _dtype_of(from_), _dtype_of(to)
    if source._category != target._category and not (source._is_inexact and target._is_inexact):
        return False
    has_no_common_dtype = torch.uint64 in (source, target) and source.is_signed != target.is_signed
    return not has_no_common_dtype and torch.promote_types(source, target) is target


@standard
def isdtype(dtype: DType, kind: Kind) -> bool:
    """Whether `dtype` is `kind`, which is a dtype, a name such as "integral", or a tuple of those."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(dtype, DType) or not isinstance(kind, DType | str):
        raise TypeError(f"isdtype(): expected a dtype and a kind, got {dtype!r} and {kind!r}")
    if isinstance(kind, str) and kind not in KINDS:
        raise ValueError(f"isdtype(): {kind!r} is not among the kinds {', '.join(KINDS)}")
    return dtype in KINDS[kind] if isinstance(kind, str) else dtype is kind


@standard
def finfo(type: DType | Tensor, /) -> SimpleNamespace:
    """The range and precision of a floating-point dtype."""
    return SimpleNamespace(**vars(torch.finfo(_dtype_of(type))) | {"dtype": _dtype_of(type).to_real()})


@standard
def iinfo(type: DType | Tensor, /) -> SimpleNamespace:
    """The range of an integer dtype."""
    return SimpleNamespace(**vars(torch.iinfo(_dtype_of(type))) | {"dtype": _dtype_of(type)})


class __array_namespace_info__:
    """What this namespace can do. Every device has the same dtypes, so one that is named only has to exist."""

    def capabilities(self) -> dict[str, Any]:
        """Which of the optional features it has."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> torch.device:
        """Where new arrays go."""
        return torch.get_default_device()

    def devices(self) -> tuple[torch.device, ...]:
        """The CPU, and each GPU."""
        return (torch.device("cpu"), *(torch.device("cuda", index) for index in range(torch.cuda.device_count())))

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """The dtype that each kind of number gets unless another is named."""
        resolve_device(device)
        return {
            "real floating": torch.float64,
            "complex floating": torch.complex128,
            "integral": torch.int64,
            "indexing": torch.int64,
        }

    def dtypes(self, *, device: DeviceLike | None = None, kind: Kind | None = None) -> dict[str, DType]:
        """The standard's dtypes by name: all, or those of one kind."""
        resolve_device(device)
        return {dtype._name: dtype for dtype in STANDARD if kind is None or isdtype(dtype, kind)}
