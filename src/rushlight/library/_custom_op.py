"""Makes an operator of a function."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial, update_wrapper
from typing import Any

from .._base.typing import DType
from .._dispatch.schema import FunctionSchema
from . import _registration
from ._inference import infer_schema
from ._overload import CustomOverload, Kernel
from ._registration import NOT_OURS, Devices


def named_schema(qualname: str, schema: str) -> FunctionSchema:
    if qualname.count("::") != 1:
        raise ValueError(f"an operator's name has the form 'space::name', unlike {qualname!r}")
    if qualname.startswith("aten::"):
        raise NotImplementedError(NOT_OURS)
    if not schema.lstrip().startswith("("):
        raise ValueError(f"expected a schema without a name, such as '(Tensor x) -> Tensor', got {schema!r}")
    return FunctionSchema(qualname + schema.strip())


class CustomOpDef:
    """What `custom_op` returns. Calling it calls the operator, and its methods are the functions of this module."""

    def __init__(self, overload: CustomOverload) -> None:
        self._opoverload, self._qualname = overload, overload._name
        self._namespace, self._name = overload.namespace, overload._opname

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._qualname})>"

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._opoverload(*arguments, **keywords)

    def register_kernel(self, device_types: Devices, fn: Kernel | None = None, /) -> Any:
        """Compute the operator with `fn` on these types of device, or with None on all."""
        return _registration.register_kernel(self, device_types, fn)

    def register_fake(self, fn: Kernel, /) -> Any:
        """Give the operator its rule for shapes."""
        return _registration.register_fake(self, fn)

    def register_autograd(self, backward: Kernel, /, *, setup_context: Kernel | None = None) -> None:
        """Give the operator a derivative."""
        _registration.register_autograd(self, backward, setup_context=setup_context)

    def register_vmap(self, func: Kernel | None = None) -> Any:
        """Give the operator a batching rule."""
        return _registration.register_vmap(self, func)

    def register_autocast(self, device_type: str, cast_inputs: DType) -> None:
        """Choose the dtype in which the operator runs under autocast."""
        _registration.register_autocast(self, device_type, cast_inputs)

    def register_torch_dispatch(self, torch_dispatch_class: type, fn: Kernel | None = None, /) -> Any:
        """Give the operator a rule for one class of dispatch mode or tensor."""
        return _registration.register_torch_dispatch(self, torch_dispatch_class, fn)


def custom_op(
    name: str,
    fn: Kernel | None = None,
    /,
    *,
    mutates_args: str | Iterable[str],
    device_types: Devices = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Make an operator of `fn`, inside which nothing is recorded. It can be a decorator.

    `fn` may write only to the parameters that `mutates_args` names, and must return new tensors. Without a `schema` its
    annotations give one. An earlier operator of the same name is replaced.
    """
    if fn is None:
        return partial(custom_op, name, mutates_args=mutates_args, device_types=device_types, schema=schema, tags=tags)
    parsed = named_schema(name, infer_schema(fn, mutates_args=mutates_args) if schema is None else schema)
    written = {each.name for each in parsed.arguments if each.is_write}
    if schema is not None and mutates_args != "unknown" and written != set(mutates_args):
        raise ValueError(f"custom_op(): the schema writes to {sorted(written)}, which must be what mutates_args names")
    overload = CustomOverload(parsed, tags)
    overload.refuses_aliases = not any(each.alias_info for each in parsed.returns)
    _registration.register_kernel(overload, device_types, fn)
    return update_wrapper(CustomOpDef(overload), fn, updated=())
