"""Between complex tensors and their real parts."""

from __future__ import annotations

from collections.abc import Callable

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Operand, Tensor
from ..._dispatch.definitions import composite, operator, view
from ..._dispatch.rules import BROADCASTS, FLOAT32_ON_CPU, VIEWS_PARTS
from ..checks import check_same_dtype

PART_DTYPES = (_dtypes.float16, _dtypes.float32, _dtypes.float64)


@view(method=False, batching=VIEWS_PARTS, sparse=VIEWS_PARTS, onnx=lambda g, input: g.stack(g.parts(input), -1))
def view_as_real(input: Tensor) -> Tensor:
    """A real view of a complex tensor, with a last dimension that holds the two parts."""
    if not input.dtype.is_complex:
        raise RuntimeError(f"expected a complex tensor, got {input.dtype}")
    strides = (*(2 * stride for stride in input.stride()), 1)
    return _core.retype(input, input.dtype.to_real(), (*input.shape, 2), strides, 2 * input.storage_offset())


view_as_real.derivatives(input=lambda grad: complex(grad[..., 0], grad[..., 1]))


@view(
    method=False,
    batching=VIEWS_PARTS,
    autocast=FLOAT32_ON_CPU,
    sparse=VIEWS_PARTS,
    onnx=lambda g, input: g.complex(input.select(-1, 0), input.select(-1, 1)),
)
def view_as_complex(input: Tensor) -> Tensor:
    """A complex view of a real tensor whose last dimension holds the two parts."""
    if input.dtype not in PART_DTYPES or input.shape[-1:] != (2,):
        raise RuntimeError(
            f"expected floats with a last dimension of size 2, got {input.dtype} of shape {list(input.shape)}"
        )
    *strides, last = input.stride()
    if (
        last != 1
        or input.storage_offset() % 2
        or any(stride % 2 and size > 1 for stride, size in zip(strides, input.shape, strict=False))
    ):
        raise RuntimeError(
            f"the strides {list(input.stride())} and offset {input.storage_offset()} split pairs; call "
            "contiguous() first"
        )
    halved = [stride // 2 for stride in strides]
    return _core.retype(input, input.dtype.to_complex(), input.shape[:-1], halved, input.storage_offset() // 2)


view_as_complex.derivatives(input=lambda grad: view_as_real(grad))


@composite(method=False)
def real(input: Tensor) -> Tensor:
    """A view of the real parts. A real tensor is returned as it is."""
    return view_as_real(input).select(-1, 0) if input.dtype.is_complex else input


@composite(method=False)
def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts of a complex tensor."""
    return view_as_real(input).select(-1, 1)


def _define_part(part: Callable[[Tensor], Tensor], name: str) -> None:
    def assign(self: Tensor, value: Operand) -> None:
        part(self).copy_(value)

    setattr(Tensor, name, property(part, assign))


_define_part(real, "real")
_define_part(imag, "imag")


@operator(batching=BROADCASTS, linear="real imag", onnx=lambda g, real, imag: g.complex(real, imag))
def complex(real: Tensor, imag: Tensor) -> Tensor:
    """A complex tensor made of its parts."""
    check_same_dtype(real, imag)
    if real.dtype not in PART_DTYPES:
        raise RuntimeError(f"the parts must be float16, float32 or float64, not {real.dtype}")
    out = real.new_empty(_core.broadcast_shapes((real.shape, imag.shape)), dtype=real.dtype.to_complex())
    out.real, out.imag = real, imag
    return out


complex.derivatives(real=lambda grad: grad.real, imag=lambda grad: grad.imag)


@composite(autocast=FLOAT32_ON_CPU)
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """A complex tensor made of magnitudes and angles."""
    check_same_dtype(abs, angle)
    return complex(abs * angle.cos(), abs * angle.sin())
