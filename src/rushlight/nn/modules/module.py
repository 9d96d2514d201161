"""`Module`, the base of every layer and model."""

from __future__ import annotations

import builtins
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar

from ..._base import dtypes as _dtypes
from ..._base.typing import DeviceLike, DType, Tensor
from ..._ops.memory.casts import parse_destination
from ..._ops.memory.create import empty_like
from ..._tensor.subclasses import has_dispatch
from ...autograd.grad_mode import no_grad
from ...utils._swap import conversion
from ...utils.hooks import RemovableHandle, _add_hook
from ..parameter import Parameter, swap_parameter
from ._hooks import EVERY_MODULE, Hook, Hooked
from ._members import REGISTRATION_HOOKS
from ._state import _EXTRA_STATE_KEY_SUFFIX as _EXTRA_STATE_KEY_SUFFIX
from ._state import Stateful
from ._state import _IncompatibleKeys as _IncompatibleKeys
from ._state import _WrappedHook as _WrappedHook

if TYPE_CHECKING:
    from typing import Self

_HOOK_TABLES = (
    *(name for name, value in vars(Hooked()).items() if value is not None),
    *("_state_dict_hooks", "_state_dict_pre_hooks", "_load_state_dict_pre_hooks", "_load_state_dict_post_hooks"),
)


def _blank_state() -> dict[str, Any]:
    state: dict[str, Any] = {name: OrderedDict() for name in _HOOK_TABLES}
    state.update(_parameters={}, _buffers={}, _modules={}, _non_persistent_buffers_set=set())
    return {"training": True, "_is_full_backward_hook": None, **state}


def _converted(parameter: Parameter, convert: Callable[[Tensor], Tensor]) -> Parameter:
    """Convert a parameter and its gradient. It stays the same object, which optimizers hold, wherever it can."""
    grad, has_grad_dtype = parameter.grad, "_grad_dtype" in vars(parameter)
    with no_grad():
        data = convert(parameter)
        if grad is not None:
            grad = grad.to(data.device) if has_grad_dtype else convert(grad)
    if data is not parameter:
        if conversion.swaps or has_dispatch(parameter) or has_dispatch(data):
            swap_parameter(parameter, data)
        elif data.is_meta == parameter.is_meta and not conversion.overwrites:
            parameter.grad = None
            parameter.data = data
        else:
            before, parameter = parameter, Parameter(data, parameter.requires_grad)
            if has_grad_dtype:
                parameter.grad_dtype = before.grad_dtype
    parameter.grad = grad
    return parameter


def _addindent(text: str, spaces: int) -> str:
    """Indent every line but the first."""
    return text.replace("\n", "\n" + " " * spaces)


class Module(Stateful):
    """Subclass it, assign parameters and other modules as attributes in `__init__`, and define `forward`."""

    training: bool
    dump_patches = False
    # Whether `__init__` goes on to the classes that follow `Module` among a subclass's bases.
    call_super_init = False
    # Attributes that a pickle from an older PyTorch may lack, each with its value or a function that works it out.
    _added_later: ClassVar[dict[str, Any]] = {}

    if TYPE_CHECKING:

        def __setattr__(self, name: str, value: Any) -> None: ...

    else:
        # No base has these two, so `super(Module, self).__setattr__` sets a plain attribute, as programs expect.
        __setattr__, __delattr__ = Stateful._set_attribute, Stateful._delete_attribute

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments, but got {[*args, *kwargs]}")
        self.__dict__.update(_blank_state())
        if self.call_super_init:
            super(Hooked, self).__init__(*args, **kwargs)

    if not TYPE_CHECKING:

        def forward(self, *input: Any) -> Any:
            """What a call computes. Call the module itself, so that hooks run too."""
            raise NotImplementedError(f"{type(self).__name__} defines no forward()")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if "_plain_forward" in state:  # A copy of a compiled module is not compiled.
            del state["forward"]
            if (forward := state.pop("_plain_forward")) is not None:
                state["forward"] = forward
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        own, kind = vars(self), type(self)
        own.update(_blank_state(), **state)
        for base in kind.__mro__:
            for name, value in vars(base).get("_added_later", {}).items():
                if name not in own and not self._table_of(name) and not hasattr(kind, name):
                    with suppress(AttributeError):  # A subclass need not have what its base does.
                        own[name] = value(self) if isinstance(value, FunctionType) else value

    def compile(self, **options: Any) -> None:
        """Compile this module in place, with the options of `rushlight.compile`. Its members keep their names."""
        from ..._graph.compile import compile

        own = vars(self)
        own.setdefault("_plain_forward", own.get("forward"))
        own["forward"] = compile(self.forward, **options)

    def train(self, mode: bool = True) -> Self:
        """Set `training`, which dropout and batch normalisation read, here and in every module below."""
        if mode is not True and mode is not False:
            raise ValueError(f"train(): expected True or False, got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or else fill it with zeros."""
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif (grad := parameter.grad) is not None:
                (grad.requires_grad_(False) if grad.is_leaf else grad.detach_()).zero_()

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module below this one, children first, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Replace every parameter, gradient and buffer by `fn` of it."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        self._parameters.update(
            {name: _converted(each, fn) for name, each in self._parameters.items() if each is not None}
        )
        self._buffers.update({name: fn(each) for name, each in self._buffers.items() if each is not None})
        return self

    def to(
        self,
        *args: Any,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
        tensor: Tensor | None = None,
        non_blocking: bool = False,
        memory_format: Any = None,
    ) -> Self:
        """Move and cast in place, with the arguments of `Tensor.to`. Integer tensors keep their dtype."""
        if positional := args if tensor is None else (tensor, *args):
            device, dtype, _ = parse_destination(positional, device, dtype)
        if dtype is not None and not dtype._is_inexact:
            raise TypeError(f"to(): a module can be cast to a floating-point or complex dtype, but not to {dtype}")

        def convert(each: Tensor) -> Tensor:
            if each.is_meta and device is not None and str(device) != "meta":
                raise NotImplementedError("to(): a meta tensor has no elements to move; use to_empty()")
            return each.to(
                device=device,
                dtype=dtype if each.dtype._is_inexact else None,
                non_blocking=non_blocking,
                memory_format=memory_format if each.ndim in (4, 5) else None,
            )

        return self._apply(convert)

    def to_empty(self, *, device: DeviceLike | None, recurse: bool = True) -> Self:
        """Give every tensor fresh memory on `device`, without copying its elements."""
        return self._apply(lambda each: empty_like(each, device=device), recurse=recurse)

    def cpu(self) -> Self:
        """Move to main memory."""
        return self._apply(lambda each: each.cpu())

    def cuda(self, device: DeviceLike | None = None) -> Self:
        """Move to a GPU."""
        return self._apply(lambda each: each.cuda(device))

    def share_memory(self) -> Self:
        """Move to memory that other processes can map."""
        return self._apply(lambda each: each.share_memory_())

    def type(self, dst_type: DType | builtins.type | str) -> Self:
        """Cast every tensor, integer ones included."""
        return self._apply(lambda each: each.type(dst_type))

    def _cast_floats(self, dtype: DType) -> Self:
        return self._apply(lambda each: each.to(dtype) if each.dtype.is_floating_point else each)

    def float(self) -> Self:
        """Cast the floating-point tensors to float32."""
        return self._cast_floats(_dtypes.float32)

    def double(self) -> Self:
        """Cast the floating-point tensors to float64."""
        return self._cast_floats(_dtypes.float64)

    def half(self) -> Self:
        """Cast the floating-point tensors to float16."""
        return self._cast_floats(_dtypes.float16)

    def bfloat16(self) -> Self:
        """Cast the floating-point tensors to bfloat16."""
        return self._cast_floats(_dtypes.bfloat16)

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """Override it to print the module's settings."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {_addindent(repr(child), 2)}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_lines()
        if not children and "\n" not in settings:
            return f"{self._get_name()}({settings})"
        lines = [*(settings.split("\n") if settings else ()), *children]
        return "\n  ".join([f"{self._get_name()}(", *lines]) + "\n)"


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_forward_pre_hook`, for every module."""
    return EVERY_MODULE.register_forward_pre_hook(hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook`, for every module."""
    return EVERY_MODULE.register_forward_hook(hook, with_kwargs=with_kwargs, always_call=always_call)


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook`, for every module."""
    return EVERY_MODULE.register_full_backward_pre_hook(hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_hook`, for every module."""
    return EVERY_MODULE.register_full_backward_hook(hook)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_backward_hook`, for every module."""
    return EVERY_MODULE.register_backward_hook(hook)


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, parameter)` whenever one is added. It may return a replacement."""
    return _add_hook(REGISTRATION_HOOKS["_parameters"], hook)


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` whenever one is added. It may return a replacement."""
    return _add_hook(REGISTRATION_HOOKS["_buffers"], hook)


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, child)` whenever one is added. It may return a replacement."""
    return _add_hook(REGISTRATION_HOOKS["_modules"], hook)
