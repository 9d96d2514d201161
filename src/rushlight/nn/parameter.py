"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from .. import _core
from .._base.errors import refuse_foreign
from .._base.typing import DeviceLike, DType, Size, Tensor
from .._ops.memory.create import empty
from .._tensor.state import UNSAVED
from .._tensor.subclasses import has_dispatch, no_override, without_overrides
from ..utils._swap import swap_tensors


class _Role(type):
    """Lets a tensor of any type count as an instance, by carrying the attribute that the class names in `_mark`."""

    def __instancecheck__(cls, instance: Any) -> bool:
        if type.__instancecheck__(cls, instance):
            return True
        return isinstance(instance, Tensor) and vars(instance).get(vars(cls).get("_mark", ""), False)


def _as_data(data: Tensor | None, role: str) -> Tensor:
    if not isinstance(data, Tensor | None):
        refuse_foreign(data)
        raise TypeError(f"{role}(): expected a tensor, got {type(data).__name__}")
    return empty(0) if data is None else data


class Parameter(Tensor, metaclass=_Role):
    """A leaf that shares the memory of `data`, and that a module lists among its `parameters()`."""

    __torch_function__ = no_override
    _mark = "_is_param"

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Any:
        data = _as_data(data, "Parameter")
        if cls is not Parameter or type(data) in (Tensor, Parameter):
            return Tensor._make_subclass(cls, data, requires_grad)
        # A subclass keeps its type, and with it its own operators.
        marked = data.detach().requires_grad_(requires_grad)
        if has_dispatch(data) and type(marked) is not type(data):
            raise RuntimeError(f"Parameter(): detach() of a {type(data).__name__} must return that type too")
        vars(marked)["_is_param"] = True
        return marked

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        return memo.setdefault(id(self), type(self)(self.data.clone(), self.requires_grad))

    def __repr__(self) -> str:
        shown = _core.detach(self).requires_grad_(self.requires_grad) if type(self) is Parameter else super()
        return f"Parameter containing:\n{shown.__repr__()}"


def swap_parameter(parameter: Tensor, data: Tensor) -> None:
    """Give it the elements and the type of `data`. It stays the same object, with its hooks, and has no gradient."""
    made = Parameter(data, parameter.requires_grad)
    kept = [name for name in vars(parameter) if name in UNSAVED or not has_dispatch(parameter)]
    made.__dict__ = {name: vars(parameter)[name] for name in kept} | vars(made)
    swap_tensors(parameter, made)


class Buffer(Tensor, metaclass=_Role):
    """State that is not trained. Unless `persistent` is False, it is part of its module's `state_dict()`."""

    __torch_function__ = no_override
    _mark = "_is_buffer"
    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        data = _as_data(data, "Buffer")
        marked = data.detach().requires_grad_(data.requires_grad)
        vars(marked).update(_is_buffer=True, persistent=persistent)
        return marked


_NEEDS_NO_SHAPE = frozenset(
    ("to", "cpu", "cuda", "half", "bfloat16", "float", "double", "is_floating_point", "is_complex", "requires_grad_")
)


class UninitializedTensorMixin(Tensor):
    """A tensor whose shape is not known yet. It can be moved and cast, and nothing else until `materialize`."""

    cls_to_become: ClassVar[type]

    def materialize(self, shape: Any, device: DeviceLike | None = None, dtype: DType | None = None) -> None:
        """Become an ordinary tensor of this shape, in place. The elements are not initialised."""
        device, dtype = self.device if device is None else device, dtype or self.dtype
        self.__class__ = self.cls_to_become
        self.data = empty(shape, device=device, dtype=dtype)

    @property
    def shape(self) -> Size:  # type: ignore[override]
        """Raises, since there is none yet."""
        raise RuntimeError("this tensor has no shape until its lazy module has been called or loaded")

    def numel(self) -> int:
        """Raises, since the size is not known yet."""
        raise ValueError("this tensor has no size until its lazy module has been called or loaded")

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        if func.__name__ not in _NEEDS_NO_SHAPE:
            raise ValueError(f"an {cls.__name__} has no elements; call its lazy module once, or load its state")
        return without_overrides(func, *args, **(kwargs or {}))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # PyTorch can give such a tensor no state, so what the constructor sets is left to that.
        state = {name: value for name, value in vars(self).items() if name not in (*UNSAVED, "_is_buffer")}
        persistent = (state.pop("persistent"),) if isinstance(self, UninitializedBuffer) else ()
        return type(self), (self.requires_grad, self.device, self.dtype, *persistent), state or None

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        copy = type(self)(self.requires_grad, self.device, self.dtype)
        vars(copy).update(vars(self))
        return memo.setdefault(id(self), copy)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter whose shape is not known yet."""

    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: DeviceLike | None = None, dtype: DType | None = None) -> Any:
        return Tensor._make_subclass(cls, empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin):
    """A buffer whose shape is not known yet."""

    cls_to_become = Tensor

    def __new__(
        cls,
        requires_grad: bool = False,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
        persistent: bool = True,
    ) -> Any:
        made = Tensor._make_subclass(cls, empty(0, device=device, dtype=dtype), requires_grad)
        vars(made).update(_is_buffer=True, persistent=persistent)
        return made


def is_lazy(param: object) -> bool:
    """Whether this is a parameter or buffer whose shape is not known yet."""
    return isinstance(param, UninitializedTensorMixin)
