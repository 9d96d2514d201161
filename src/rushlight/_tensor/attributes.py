"""Small facts about a tensor, and Python's protocols for numbers and containers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import _core
from .._base.errors import refuse_foreign
from .._base.layouts import strided
from .._core import Tensor
from .._dispatch.callbacks import hook
from .._names.publish import attribute, method, overridable
from .state import UNSAVED, set_attributes
from .wrappers import is_wrapper

Tensor.__hash__ = object.__hash__  # type: ignore[method-assign]
Tensor.nelement, Tensor.ndimension = Tensor.numel, Tensor.dim  # type: ignore[method-assign]
Tensor._is_batched = Tensor._is_sparse_layout = False
# Properties, since an assignment to one of these could have no effect.
Tensor.layout = property(lambda self: strided)
for _name in "is_sparse", "is_sparse_csr", "is_nested", "is_mkldnn", "is_quantized":
    setattr(Tensor, _name, property(lambda self: False))


def _define_device_test(kind: str) -> None:
    def test(self: Tensor) -> bool:
        return self.device.type == kind

    test.__name__, test.__doc__ = f"is_{kind}", f"Whether the tensor is on a `{kind}` device."
    attribute(test)


for _kind in "cuda", "ipu", "maia", "meta", "mps", "mtia", "vulkan", "xla", "xpu":
    _define_device_test(_kind)


def _get_data(self: Tensor) -> Tensor:
    """The same memory, outside autograd: it has no history, and writes to it go unnoticed."""
    if type(self) is not Tensor or _core.thread_state.modes:
        if (answer := _core.offer(Tensor.data.__get__, [self], (self,), {})) is not NotImplemented:  # type: ignore[attr-defined]
            return answer
        if _core.would_dispatch([self]):
            return self.detach()
    return _core.restride(self, self.shape, self.stride(), self.storage_offset())


def _set_data(self: Tensor, value: Tensor) -> None:
    if not isinstance(value, Tensor):
        refuse_foreign(value)
    elif value.is_quantized or value._is_sparse_layout:
        raise RuntimeError("a tensor cannot take the data of a quantized or a sparse one, which is of another type")
    elif type(self) is not type(value) and (is_wrapper(self) or is_wrapper(value)):
        raise RuntimeError(
            f"data: a {type(value).__name__} is of an incompatible tensor type for a {type(self).__name__}; "
            "use utils.swap_tensors()"
        )
    _core.assign(self, value)
    if type(self) is not Tensor and is_wrapper(self):  # Its elements are among its attributes.
        attributes, slots = state if isinstance(state := object.__getstate__(value), tuple) else (state, None)
        set_attributes(self, ({name: each for name, each in (attributes or {}).items() if name not in UNSAVED}, slots))


Tensor.data = property(_get_data, _set_data)  # type: ignore[assignment]


@attribute
def _all_samples(self: Tensor) -> Tensor:
    """The elements that can be read. Under `vmap`, those of the whole batch."""
    return self


@attribute
def _is_differentiated(self: Tensor) -> bool:
    """Whether what is computed from it now needs derivatives, in either mode."""
    return (self.requires_grad and _core.is_grad_enabled()) or _core.may_have_tangents(self._all_samples)


@attribute
def itemsize(self: Tensor) -> int:
    """The bytes in one element."""
    return self.dtype.itemsize


@attribute
def nbytes(self: Tensor) -> int:
    """The bytes in all the elements."""
    return self.dtype.itemsize * self.numel()


@method
def element_size(self: Tensor) -> int:
    """The bytes in one element."""
    return self.dtype.itemsize


@method
def get_device(self: Tensor) -> int:
    """The index of the tensor's GPU, or -1."""
    return -1 if self.device.index is None else self.device.index


@method
def is_set_to(self: Tensor, tensor: Tensor) -> bool:
    """Whether both tensors show the same cells of one storage in the same way."""
    return self.untyped_storage() is tensor.untyped_storage() and self._layout == tensor._layout


def _only_element(tensor: Tensor, error: type[Exception], wanted: str) -> Any:
    if tensor.numel() != 1:
        raise error(f"a tensor of shape {list(tensor.shape)} is not a single {wanted}")
    return tensor.item()


def _only_real(tensor: Tensor) -> Any:
    value = _only_element(tensor, ValueError, "number")
    if isinstance(value, complex) and value.imag:
        raise RuntimeError(f"the complex number {value} has no real equivalent")
    return value.real


@overridable
def __bool__(self: Tensor) -> bool:
    return bool(_only_element(self, RuntimeError, "truth value; use any() or all()") if self.ndim else self.item())


@overridable
def __int__(self: Tensor) -> int:
    return int(self.item() if not self.ndim and not self.dtype.is_complex else _only_real(self))


@hook
def tensor_to_float(tensor: Tensor) -> float:
    answer = _core.offer(Tensor.__float__, [tensor], (tensor,), {})
    return float(_only_real(tensor)) if answer is NotImplemented else answer


@overridable
def __complex__(self: Tensor) -> complex:
    return complex(_only_element(self, ValueError, "number"))


@overridable
def __index__(self: Tensor) -> int:
    if self.dtype._is_inexact:
        raise TypeError(f"a tensor of {self.dtype} cannot serve as an index")
    return int(_only_element(self, TypeError, "index"))


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if not self.ndim:
        raise TypeError("a 0-d tensor cannot be iterated over")
    return iter(self.unbind())


@method
def __reversed__(self: Tensor) -> Tensor:
    return self.flip(0) if self.ndim else self


@method
def __contains__(self: Tensor, element: Any) -> bool:
    matches = self.__eq__(element)
    if matches is NotImplemented:
        raise RuntimeError(f"a tensor can be searched for a number or a tensor, not for a {type(element).__name__}")
    return bool(matches.any())


@method
def __delitem__(self: Tensor, key: Any) -> None:
    raise TypeError("a tensor's elements cannot be deleted")


def is_tensor(obj: object, /) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, Tensor)
