"""The library's own exceptions, and the operator's name in every error."""

from __future__ import annotations

import sys

from .._core import Method, Operator, Tensor
from .._dispatch.callbacks import hook


class LinAlgError(RuntimeError):
    """A matrix lacks a property that the operation needs."""

    __module__ = "rushlight.linalg"


class DeviceUnavailableError(RuntimeError, AssertionError):
    """Programs catch either of these when they probe for a GPU."""


class LayoutError(NotImplementedError, ValueError):
    """PyTorch's factories raise one or the other for a layout that they lack."""


class AcceleratorError(RuntimeError):
    """A GPU or its driver reported a failure."""

    __module__ = "rushlight"


class OutOfMemoryError(RuntimeError):
    """A GPU has too little free memory."""

    __module__ = "rushlight"


class SliceIndexError(IndexError, RuntimeError):
    """An index of whole slices is out of range. Programs expect either type, as PyTorch's depends on the layout."""


def is_foreign(value: object) -> bool:
    """Whether it is a tensor or a layer of PyTorch itself, which may share a process with this library."""
    if sys.modules.get("torch", sys.modules["rushlight"]) is sys.modules["rushlight"]:
        return False  # Where we stand in for it, our own classes bear its names.
    names = {(base.__module__, base.__name__) for base in type(value).__mro__}
    is_ours = any(module.startswith("rushlight") for module, _ in names)
    return not is_ours and not names.isdisjoint({("torch._C", "TensorBase"), ("torch.nn.modules.module", "Module")})


def is_foreign_function(function: object) -> bool:
    """Whether it is a function or a method of PyTorch itself."""
    if isinstance(function, Operator | Method) or sys.modules.get("torch") is sys.modules["rushlight"]:
        return False
    home = getattr(function, "__module__", None) or getattr(function, "__objclass__", object).__module__
    # Our `ops` say that they come from `torch`, so their class must tell.
    return home.partition(".")[0] == "torch" and not type(function).__module__.startswith("rushlight")


@hook
def refuse_foreign(value: object) -> None:
    if is_foreign(value):
        raise TypeError(
            f"this {type(value).__name__} belongs to PyTorch, whose tensors and layers do not mix with Rushlight's. "
            "Pass a tensor across with from_dlpack(), or run the whole program with `python -m rushlight`"
        )


def _shapes_left_out(message: str, arguments: tuple[object, ...]) -> str:
    """A step inside an operator speaks of the shapes that it saw, which may be only parts of the caller's."""
    shapes = [str(list(Tensor.size(each))) for each in arguments if isinstance(each, Tensor) and each.ndim]
    is_told = "shape" not in message or not 1 < len(shapes) < 9 or all(shape in message for shape in shapes)
    return "" if is_told else f" (the tensors given have the shapes {', '.join(shapes)})"


@hook
def name_error(error: BaseException, name: str, arguments: tuple[object, ...]) -> None:
    """Put an operator's name before the message. The outermost one wins, since that is what the user called."""
    is_ours = isinstance(error, RuntimeError | IndexError | TypeError | ValueError | OverflowError)
    if is_ours and len(error.args) == 1 and isinstance(error.args[0], str):
        message = vars(error).setdefault("_bare_message", error.args[0])
        error.args = (f"{name}(): {message}{_shapes_left_out(message, arguments)}",)
