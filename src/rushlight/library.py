"""Operators that a program defines in Python. Once defined, `space::name` is also `ops.space.name`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial, update_wrapper
from typing import Any

from ._core import Tensor, is_grad_enabled
from .autograd import Function, no_grad
from .utils._pytree import tree_flatten, tree_leaves

__all__ = [
    "CustomOpDef",
    "Library",
    "custom_op",
    "define",
    "impl",
    "register_autograd",
    "register_fake",
    "register_kernel",
]

_Kernel = Callable[..., Any]
_Devices = str | Sequence[str] | None
# The kernel under this key serves every device that has none of its own.
_ANY = "default"
_DEFINED: dict[str, CustomOpDef] = {}


class _Call(Function):
    """Records one call. The arguments arrive as leaves, so that tensors inside lists get their gradients too."""

    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, op: CustomOpDef, form: Any, keywords: dict[str, Any], *leaves: Any) -> Any:
        inputs, needs = form.unflatten(leaves), ctx.needs_input_grad[3:]
        output = op._run(*inputs, **keywords)
        ctx._op, ctx._form, ctx._is_list = op, form, isinstance(output, list)
        ctx.needs_input_grad = tuple(
            each if isinstance(each, list) else any(tree_leaves(each)) for each in form.unflatten(needs)
        )
        if op._setup_context:
            extra = {"keyword_only_inputs": keywords} if keywords else {}
            op._setup_context(ctx=ctx, inputs=inputs, output=output, **extra)
        return tuple(output) if ctx._is_list else output

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        if ctx._op._backward is None:
            raise RuntimeError(f"{ctx._op._name} has no derivative; give it one with register_autograd()")
        returned = ctx._op._backward(ctx, list(grads)) if ctx._is_list else ctx._op._backward(ctx, *grads)
        results, forms = returned if isinstance(returned, tuple) else (returned,), ctx._form.children()
        if len(results) != len(forms):
            raise RuntimeError(f"the derivative of {ctx._op._name} gave {len(results)} results for {len(forms)} inputs")
        leaves: list[Any] = [None] * 3
        for result, form in zip(results, forms, strict=True):
            leaves += [None] * form.num_leaves if result is None else tree_leaves(result)
        return tuple(leaves)


class CustomOpDef:
    """An operator with a kernel for each type of device, and perhaps a derivative."""

    def __init__(self, name: str) -> None:
        if name.count("::") != 1:
            raise ValueError(f"an operator's name has the form 'space::name', unlike {name!r}")
        self._name = name
        self._kernels: dict[str, _Kernel] = {}
        self._backward: _Kernel | None = None
        self._setup_context: _Kernel | None = None
        self._signature: inspect.Signature | None = None
        self._is_composite = False
        self.default = _DEFINED[name] = self

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._name})>"

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self._is_composite and self._backward is None:
            return self._run(*arguments, **keywords)
        if self._signature:
            bound = self._signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            arguments, keywords = bound.args, bound.kwargs
        leaves, form = tree_flatten(arguments, lambda each: isinstance(each, tuple) and each is not arguments)
        if not is_grad_enabled() or not any(isinstance(each, Tensor) and each.requires_grad for each in leaves):
            with no_grad():
                return self._run(*arguments, **keywords)
        output = _Call.apply(self, form, keywords, *leaves)
        # A function gives several results as a tuple. Their node knows whether the kernel gave a list.
        nodes = [each.grad_fn for each in output if isinstance(each, Tensor)] if isinstance(output, tuple) else []
        return list(output) if any(getattr(node, "_is_list", False) for node in nodes) else output

    def _run(self, /, *arguments: Any, **keywords: Any) -> Any:
        places = (each.device.type for each in tree_leaves((arguments, keywords)) if isinstance(each, Tensor))
        place = next((each for each in places if each != "cpu"), "cpu")
        kernel = self._kernels.get(place) or self._kernels.get(_ANY)
        if kernel is None:
            raise NotImplementedError(f"{self._name} has no kernel for the device {place!r}")
        return kernel(*arguments, **keywords)

    def register_kernel(self, device_types: _Devices, fn: _Kernel | None = None, /) -> Any:
        """Compute the operator with `fn` on these types of device, or with None on all. It can be a decorator."""
        if fn is None:
            return partial(self.register_kernel, device_types)
        places = [device_types or _ANY] if isinstance(device_types, str | None) else device_types
        self._kernels.update(dict.fromkeys((place.lower() for place in places), fn))
        self._signature = self._signature or inspect.signature(fn)
        return fn

    def register_fake(self, fn: _Kernel, /) -> _Kernel:
        """Give the operator its rule for shapes, which is its kernel on the meta device."""
        self._kernels["meta"] = fn
        return fn

    def register_autograd(self, backward: _Kernel, /, *, setup_context: _Kernel | None = None) -> None:
        """Give the operator a derivative, in the manner of `autograd.Function`."""
        self._backward, self._setup_context = backward, setup_context


def _find(op: str | CustomOpDef) -> CustomOpDef:
    if isinstance(op, str) and op not in _DEFINED:
        raise RuntimeError(f"the operator {op} is not defined. Rushlight loads no compiled operators")
    return _DEFINED[op] if isinstance(op, str) else op


def custom_op(
    name: str,
    fn: _Kernel | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: _Devices = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Make an operator of `fn`, inside which nothing is recorded. It can be a decorator.

    `mutates_args`, `schema` and `tags` inform a compiler, and so change nothing.
    """
    if fn is None:
        return partial(custom_op, name, mutates_args=mutates_args, device_types=device_types)
    op = CustomOpDef(name)
    op.register_kernel(device_types, fn)
    return update_wrapper(op, fn, updated=())


def define(qualname: str, schema: str, *, lib: Library | None = None, tags: Any = ()) -> None:
    """Declare an operator, whose kernels `impl` then supplies."""
    CustomOpDef(qualname)


def impl(qualname: str, types: _Devices, func: _Kernel | None = None, *, lib: Library | None = None) -> Any:
    """`register_kernel` by name."""
    return _find(qualname).register_kernel(types, func)


def register_kernel(
    op: str | CustomOpDef, device_types: _Devices, func: _Kernel | None = None, /, *, lib: Library | None = None
) -> Any:
    """Compute an operator with `func` on these types of device. It can be a decorator."""
    return _find(op).register_kernel(device_types, func)


def register_fake(op: str | CustomOpDef, func: _Kernel | None = None, /, *, lib: Library | None = None) -> Any:
    """Give an operator its rule for shapes. It can be a decorator."""
    if isinstance(op, str) and op not in _DEFINED:
        # The rule is for a compiled operator. That cannot be loaded, so the rule is never needed.
        return func or (lambda rule: rule)
    return _find(op).register_fake(func) if func else _find(op).register_fake


def register_autograd(
    op: str | CustomOpDef, backward: _Kernel, /, *, setup_context: _Kernel | None = None, lib: Library | None = None
) -> None:
    """Give an operator a derivative, in the manner of `autograd.Function`."""
    _find(op).register_autograd(backward, setup_context=setup_context)


class Library:
    """Defines operators in the space `ns`, and supplies their kernels."""

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key

    def define(self, schema: str, alias_analysis: str = "", *, tags: Any = ()) -> str:
        """Declare the operator that `schema` names, and return that name."""
        name = schema.partition("(")[0].strip().removeprefix(f"{self.ns}::")
        CustomOpDef(f"{self.ns}::{name}")
        return name

    def impl(self, op_name: str | CustomOpDef, fn: _Kernel, dispatch_key: str = "") -> None:
        """Supply a kernel for a device, such as "CPU", or for all of them with a "Composite..." key."""
        op = _find(f"{self.ns}::{op_name}" if isinstance(op_name, str) and "::" not in op_name else op_name)
        key = dispatch_key or self.dispatch_key or "CompositeImplicitAutograd"
        if key.startswith(("Autograd", "Autocast")):
            raise NotImplementedError(f"Library.impl(): the key {key!r} is not supported; use register_autograd()")
        op._is_composite |= key == "CompositeImplicitAutograd"
        op.register_kernel(None if key.startswith("Composite") else key, fn)
