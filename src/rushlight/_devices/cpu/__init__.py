"""The CPU's kernels: the native ones, and a few that Python puts together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ... import _core
from ..._formula.tiles import lay_out
from .convolution import convolve
from .fourier import fourier
from .lapack import eig, eigh, svd
from .products import matmul

if TYPE_CHECKING:
    from ..._base.dtypes import dtype
    from ..._formula.trace import Trace

__all__ = ["compile", "convolve", "eig", "eigh", "fourier", "matmul", "svd"]
globals().update({name: kernel for name, kernel in vars(_core.cpu).items() if name[0] != "_" and name not in __all__})


def compile(trace: Trace, dtype: dtype) -> Any:
    return _core.cpu.make_program(dtype, *lay_out(trace, lambda expression: _core.cpu.has_loop(expression, dtype)))
