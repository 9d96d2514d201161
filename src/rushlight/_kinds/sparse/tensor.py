"""The sparse tensor: a wrapper with a history of its own, around a pattern and values that have none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn

from ... import _core
from ..._base.layouts import sparse_coo, sparse_csr
from ..._base.typing import Tensor
from .pattern import Pattern

OWN_ATTRIBUTES = "_pattern", "_stored", "_pending", "_is_param"


@cache
def _routing() -> Any:
    from . import routing

    return routing


def _refusing(name: str, error: type[Exception] = RuntimeError) -> Any:
    def refuse(self: SparseTensor, *arguments: Any, **keywords: Any) -> NoReturn:
        raise error(f"{name}(): a tensor of the layout {self.layout} has no memory of its own; use to_dense()")

    return refuse


class _Part:
    """Stands for the pattern or the values of a gradient until the first use of either. See `bridge.py`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, tensor: Any, owner: type) -> Any:
        if tensor is None:
            return self
        if (pending := vars(tensor).get("_pending")) is not None:
            tensor._pattern, tensor._stored = pending.parts()
            vars(tensor).pop("_pending", None)
        return vars(tensor)[self.name]


class SparseTensor(Tensor):
    _pattern: Pattern = _Part()  # type: ignore[assignment]
    _stored: Tensor = _Part()  # type: ignore[assignment]

    layout = property(lambda self: self._pattern.layout)
    is_sparse = property(lambda self: self._pattern.layout is sparse_coo)
    is_sparse_csr = property(lambda self: self._pattern.layout is sparse_csr)
    _is_sparse_layout = True
    _is_row_major = False

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        return _routing().take_over(func, args, kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        """An operator of ATen's is served by its kernel, which is made of ours."""
        return func._kernel(*args, **(kwargs or {}))

    @staticmethod
    def _serve(op: Any, values: tuple[Any, ...]) -> Any:
        return _routing().serve_below_overrides(op, values)

    def _for_node(self, node: _core.Node) -> Tensor:
        """This gradient, as the node's derivative rules take it. Most are written for dense ones."""
        op = node._recorded_call[0]
        return self if op is None or _routing().takes_gradient(op, self) else self.to_dense()

    def _detached(self) -> Tensor:
        made = wrap(self._pattern, _core.detach(self._stored))
        _core.share_hollow_storage(made, self)
        return made

    def _cloned(self) -> Tensor:
        """`clone`, which every step on a sparse gradient needs, without the way through the dispatcher."""
        return self.clone() if self.requires_grad else wrap(self._pattern.copy(), self._stored.clone())

    @property
    def data(self) -> Tensor:
        return wrap(self._pattern, self._stored.data)

    @data.setter
    def data(self, value: Tensor) -> None:
        if not isinstance(value, SparseTensor) or (value.layout is sparse_coo) != (self.layout is sparse_coo):
            raise RuntimeError(f"data: a tensor of the layout {self.layout} cannot take data of an incompatible type")
        hold(self, value._pattern, value._stored)

    @property
    def nbytes(self) -> int:  # type: ignore[override]
        if self.is_sparse:
            raise RuntimeError("nbytes: a sparse tensor has no one size; add up those of its indices and its values")
        return self.dtype.itemsize * self.numel()

    def stride(self, dim: int | None = None) -> Any:
        if not self.is_sparse:
            raise RuntimeError(f"stride(): a tensor of the layout {self.layout} has no strides")
        return (0,) * self.ndim if dim is None else 0 * self.size(dim)

    def item(self) -> Any:
        if self.numel() != 1:
            raise RuntimeError(f"item(): a tensor of shape {list(self.shape)} is not a single number")
        return self.to_dense().item()

    def is_pinned(self, device: Any = None) -> bool:
        return self._stored.is_pinned()

    def pin_memory(self) -> Tensor:
        if self.is_pinned():
            return self
        return wrap(self._pattern.mapped(Tensor.pin_memory), self._stored.pin_memory()).requires_grad_(
            self.requires_grad
        )

    def is_shared(self) -> bool:
        return self._stored.is_shared()

    def share_memory_(self) -> Tensor:
        self._pattern.mapped(Tensor.share_memory_)
        self._stored.share_memory_()
        return self

    def __getstate__(self) -> Any:
        """The program's own attributes. The parts are pickled as arguments, and a parameter as one."""
        return {name: value for name, value in vars(self).items() if name not in OWN_ATTRIBUTES} or None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if taken := [name for name in state if name in OWN_ATTRIBUTES or hasattr(SparseTensor, name)]:
            raise RuntimeError(f"a saved sparse tensor cannot replace its {taken[0]}")
        vars(self).update(state)

    def __repr__(self) -> str:
        from .printing import describe

        return describe(self)

    data_ptr, tolist, is_set_to = map(_refusing, ("data_ptr", "tolist", "is_set_to"))
    untyped_storage = _refusing("untyped_storage", NotImplementedError)
    as_subclass = _refusing("as_subclass", NotImplementedError)
    numpy, __array__ = _refusing("numpy", TypeError), _refusing("__array__", TypeError)
    __dlpack__ = _refusing("__dlpack__", BufferError)


def wrap(pattern: Pattern, values: Tensor) -> SparseTensor:
    """A tensor with no history, around values that have none. Nothing is checked."""
    made = hollow(pattern.shape if values.ndim == 1 else pattern.shape + values.shape[pattern.entry_ndim :], values)
    made._pattern, made._stored = pattern, values
    return made


def hollow(shape: tuple[int, ...], like: Tensor) -> SparseTensor:
    # The strides mean nothing, but with zeros the dispatcher would refuse every write.
    return _core.make_wrapper(SparseTensor, shape, (1,) * len(shape), 0, like.dtype, like.device)  # type: ignore[return-value]


def hold(tensor: SparseTensor, pattern: Pattern, values: Tensor) -> SparseTensor:
    """Give the tensor other parts, which have no history. Its own stays as it is."""
    shape = pattern.shape + values.shape[pattern.entry_ndim :]
    if shape != tensor.shape or values.dtype is not tensor.dtype or values.device is not tensor.device:
        _core.assign(tensor, hollow(shape, values))
    vars(tensor).pop("_pending", None)
    tensor._pattern, tensor._stored = pattern, values
    return tensor
