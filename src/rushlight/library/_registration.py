"""Gives an operator its kernels and rules. Most of these functions can be decorators."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

from .._base.typing import Device, DType
from .._dispatch.overloads import OpOverload, OpOverloadPacket
from ..amp._casting import cast
from ._overload import ANY_DEVICE, AUTOCAST, PACKETS, CustomOverload, Kernel

Devices: TypeAlias = str | Sequence[str] | None
NOT_OURS = "the operators of aten cannot be added to or given other kernels; use a TorchDispatchMode or another space"


def lookup(name: str) -> Any:
    """The overload `space::name.overload`, or None."""
    qualified, _, overload = name.partition(".")
    return PACKETS[qualified]._overloads.get(overload or "default") if qualified in PACKETS else None


def find(op: Any) -> CustomOverload:
    op = op._qualified_op_name if isinstance(op, OpOverloadPacket) else getattr(op, "_opoverload", op)
    if isinstance(op, CustomOverload):
        return op
    if not isinstance(op, str | OpOverload):
        raise ValueError(f"expected an operator or its name, got {type(op).__name__}")
    if isinstance(op, OpOverload) or op.startswith("aten::"):
        raise NotImplementedError(NOT_OURS)
    if (found := lookup(op)) is None:
        raise RuntimeError(f"the operator {op} is not defined. Rushlight loads no compiled operators")
    return found


def register_kernel(op: Any, device_types: Devices, func: Kernel | None = None, /, *, lib: Any = None) -> Any:
    """Compute an operator with `func` on these types of device, or with None on all."""
    if func is None:
        return partial(register_kernel, op, device_types)
    places = [device_types or ANY_DEVICE] if isinstance(device_types, str | None) else device_types
    find(op).kernels.update({each if each == ANY_DEVICE else Device(each).type: func for each in places})
    return func


def register_fake(
    op: Any, func: Kernel | None = None, /, *, lib: Any = None, _stacklevel: int = 1, allow_override: bool = True
) -> Any:
    """Give an operator its rule for shapes, which is its kernel on the meta device."""
    if func is None:
        return partial(register_fake, op, allow_override=allow_override)
    # The rule for a compiled operator is never needed, since that cannot be loaded.
    if not isinstance(op, str) or op.startswith("aten::") or lookup(op):
        if not allow_override and "meta" in find(op).kernels:
            raise RuntimeError(f"register_fake(): {op} has a rule already")
        find(op).kernels["meta"] = func
    return func


def register_autograd(op: Any, backward: Kernel, /, *, setup_context: Kernel | None = None, lib: Any = None) -> None:
    """Give an operator a derivative, in the manner of `autograd.Function`."""
    found = find(op)
    if any(each.alias_info for each in found._schema.arguments):
        raise RuntimeError(f"register_autograd(): {found._schema} is non-functional: it writes to or views an input")
    if any(each.kwarg_only and "Tensor" in each.type for each in found._schema.arguments):
        raise NotImplementedError(f"register_autograd(): {found._schema} has a keyword-only tensor")
    found.backward, found.setup_context = backward, setup_context


def register_vmap(op: Any, func: Kernel | None = None, /, *, lib: Any = None) -> Any:
    """Under `vmap`, call `func(info, in_dims, *args)` for the results and their `out_dims`, not each sample in turn."""
    if func is None:
        return partial(register_vmap, op)
    find(op).batching_rule = func
    return func


def register_autocast(op: Any, device_type: str, cast_inputs: DType, /, *, lib: Any = None) -> None:
    """Under autocast, cast the operator's floating-point inputs to `cast_inputs`, and run it with autocast off."""
    if device_type not in ("cpu", "cuda"):
        raise ValueError(f"register_autocast(): expected the device type 'cpu' or 'cuda', got {device_type!r}")
    if not isinstance(cast_inputs, DType):
        raise ValueError(f"register_autocast(): expected a dtype, got {type(cast_inputs).__name__}")
    found = find(op)

    def casting(*arguments: Any, **keywords: Any) -> Any:
        arguments, keywords = cast((arguments, keywords), cast_inputs, device_type)
        return found._proceed(*arguments, **keywords)

    found.kernels[AUTOCAST + device_type] = casting


def register_torch_dispatch(
    op: Any, torch_dispatch_class: type, func: Kernel | None = None, /, *, lib: Any = None
) -> Any:
    """For this operator, call `func` in place of the `__torch_dispatch__` of a mode's or a tensor's class."""
    if func is None:
        return partial(register_torch_dispatch, op, torch_dispatch_class)
    find(op).dispatch_rules[torch_dispatch_class] = func
    return func
