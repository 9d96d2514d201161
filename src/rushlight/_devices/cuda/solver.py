"""How cuSOLVER is called: its workspaces, and its stacks of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._core import Tensor
from .copies import fill_range, row_major_copy
from .gpu import Gpu, gpu_of
from .libraries import DATA_TYPES, library

# The first letter of a routine's name, in the interface that has one for each dtype.
LETTERS = {_dtypes.float32: "s", _dtypes.float64: "d", _dtypes.complex64: "c", _dtypes.complex128: "z"}


def stack_of(matrices: Tensor, ndim: int = 2) -> Tensor:
    """A view of a contiguous tensor with one batch dimension."""
    return matrices.view(matrices.shape[: matrices.ndim - ndim].numel(), *matrices.shape[matrices.ndim - ndim :])


def by_columns(matrices: Tensor) -> Tensor:
    """A stack of copies, in the order in which cuSOLVER reads."""
    return stack_of(row_major_copy(matrices.mT))


def addresses(stack: Tensor) -> Tensor:
    """Where each matrix starts, on the GPU."""
    table = _core.empty((len(stack),), _dtypes.int64, stack.device)
    fill_range(table, stack._address(), stack.stride(0) * stack.dtype.itemsize)
    return table


def typed(tensor: Tensor) -> tuple[int, int]:
    return DATA_TYPES[tensor.dtype], tensor._address()


@cache
def settings(gpu: Gpu, kind: str) -> int:
    """An object that holds the default settings of some routines."""
    return library("cusolverDn", gpu).call_alone(f"create_{kind}")


def run(like: Tensor, name: str, *arguments: Any) -> Any:
    gpu = gpu_of(like)
    return library("cusolverDn", gpu).queue(gpu.current.stream, name, *arguments)


def run_typed(like: Tensor, name: str, arguments: Sequence[int], info: Tensor, *last: int) -> None:
    """A routine of the older interface, whose workspace follows `arguments` and is counted in elements."""
    name = LETTERS[like.dtype] + name
    length = run(like, f"{name}_buffer_size", *arguments, *last)
    workspace = like.new_empty(max(length, 1))
    run(like, name, *arguments, workspace._address(), length, info._address(), *last)


def run_generic(
    like: Tensor, name: str, arguments: Sequence[int], info: Tensor, *last: int, unsized: Sequence[int] = ()
) -> None:
    """A routine of the 64-bit interface. `unsized` follows `arguments`, but has no bearing on the workspaces."""
    gpu, precision = gpu_of(like), DATA_TYPES[like.dtype]
    first = settings(gpu, "params"), *arguments
    on_device, on_host = run(like, f"{name}_buffer_size", *first, precision, *last)
    here, there = like.new_empty(on_device, dtype=_dtypes.uint8), _core.empty((on_host,), _dtypes.uint8, "cpu")
    workspaces = here._address(), on_device, there._address(), on_host
    run(like, name, *first, *unsized, precision, *workspaces, info._address(), *last)
    if on_host:
        gpu.context.finish_stream(gpu.current.stream)  # Queued work may still use the host's workspace.
