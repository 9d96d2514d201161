"""Operators by schema, as `ops` has them, and their way through the dispatch modes and `__torch_dispatch__`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from importlib import import_module
from typing import Any

from .. import _core
from .._base.scopes import Setting
from .._core import thread_state
from .._tensor.nested import tensors_in
from .._tensor.subclasses import has_dispatch, in_override_order
from .schema import FunctionSchema, Mismatch

TAGS = """
    core cudagraph_unsafe data_dependent_output dynamic_output_shape flexible_layout generated inplace inplace_view
    maybe_aliasing_or_mutating needs_contiguous_strides needs_exact_strides needs_fixed_stride_order
    nondeterministic_bitwise nondeterministic_seeded out out_variant pointwise pt2_compliant_tag reduction view_copy
"""
Tag = Enum("Tag", TAGS, start=0, module="rushlight")  # type: ignore[misc]


def below_autograd() -> Setting:
    """Nothing in this block is recorded, deferred, or offered to what stands above autograd."""
    return Setting(thread_state, grad_enabled=False, overrides_enabled=False, modes=None, defers=False)


def is_recorded(values: Iterable[Any]) -> bool:
    return any(each._is_differentiated for each in tensors_in(values))


class OpOverload:
    """One schema of an operator. A *composite* one stands for other operators, and it is those that modes see."""

    def __init__(
        self, schema: FunctionSchema, kernel: Callable[..., Any], tags: Iterable[Tag] = (), is_composite: bool = False
    ) -> None:
        self._schema, self._kernel, self.tags, self._is_composite = schema, kernel, list(tags), is_composite
        self.namespace, _, self._opname = schema.name.partition("::")
        self._overloadname = schema.overload_name or "default"
        self._name = schema.name + (f".{schema.overload_name}" if schema.overload_name else "")
        self.__name__, self.__qualname__ = f"{self._opname}.{self._overloadname}", self._name
        self.__module__ = f"torch._ops.{self.namespace}"
        self.is_view = not schema.is_mutable and any(each.alias_info for each in schema.arguments)
        self.overloadpacket = self._overloadpacket = OpOverloadPacket(schema.name, [self])

    def name(self) -> str:
        """As in `aten::add.Tensor`."""
        return self._name

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        answer = _core.offer(self, [*arguments, *keywords.values()], arguments, keywords)
        return self._proceed(*arguments, **keywords) if answer is NotImplemented else answer

    def _proceed(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Run a call that nothing above autograd has taken over."""
        given = [*arguments, *keywords.values()]
        # A kernel is made of operators, which record their history and then show themselves.
        if self._is_composite or not _core.would_dispatch(given) or is_recorded(given):
            return self._kernel(*arguments, **keywords)
        with below_autograd():
            return self._dispatch(*self._arranged(self._schema.bind(arguments, keywords)))

    def _arranged(self, values: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self._schema.arrange(values)

    def _dispatch(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Hand a call in standard form to the innermost dispatch mode, or else to the wrappers among its tensors."""
        wrappers = in_override_order(filter(has_dispatch, tensors_in((arguments, keywords))))
        types, result = tuple(map(type, wrappers)), NotImplemented
        if modes := thread_state.dispatch_modes:
            with Setting(thread_state, dispatch_modes=modes[:-1] or None):
                result = self._handler_in(modes[-1])(self, types, arguments, keywords)
        for each in wrappers:
            if result is NotImplemented:
                result = self._handler_in(each)(self, types, arguments, keywords)
        if result is NotImplemented:
            asked = ", ".join(type(each).__name__ for each in (*(modes or ())[-1:], *wrappers))
            raise TypeError(f"{self}: the __torch_dispatch__ of {asked} returned NotImplemented")
        if self.is_view and wrappers:
            for view in tensors_in(result):
                _core.share_hollow_storage(view, arguments[0])
        return result

    def _handler_in(self, owner: Any) -> Callable[..., Any]:
        return owner.__torch_dispatch__

    def decompose(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Run the operators that a composite stands for. Any other gives NotImplemented."""
        return self._kernel(*arguments, **keywords) if self._is_composite else NotImplemented

    def _can_decompose(self) -> bool:
        return self._is_composite

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.overloadpacket, self._overloadname)

    def __deepcopy__(self, memo: Any) -> OpOverload:
        return self

    def __str__(self) -> str:
        return f"{self.namespace}.{self.__name__}"

    def __repr__(self) -> str:
        return f"<OpOverload(op='{self.namespace}.{self._opname}', overload='{self._overloadname}')>"


def _kind(value: Any) -> Any:
    return frozenset(map(type, value)) if isinstance(value, (tuple, list)) else type(value)


class OpOverloadPacket:
    """The overloads of one name, as attributes. A call goes to the first that it fits."""

    def __init__(self, name: str, overloads: Iterable[OpOverload] = ()) -> None:
        self._qualified_op_name = name
        space, _, self.__name__ = name.partition("::")
        self.__module__ = f"torch._ops.{space}"
        self._overloads: dict[str, OpOverload] = {}
        self._chosen: dict[tuple[Any, ...], OpOverload] = {}  # By the types of a call's arguments.
        for overload in overloads:
            self._add(overload)

    def _add(self, overload: OpOverload) -> None:
        overload.overloadpacket = overload._overloadpacket = self
        self._overloads[overload._overloadname] = overload
        self._chosen.clear()

    def _remove(self, overload: OpOverload) -> None:
        del self._overloads[overload._overloadname]
        self._chosen.clear()

    def overloads(self) -> list[str]:
        """Their names."""
        return list(self._overloads)

    def op_overloads(self) -> list[OpOverload]:
        return list(self._overloads.values())

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._overloads]

    def __getattr__(self, name: str) -> OpOverload:
        if name not in vars(self).get("_overloads", ()):
            raise AttributeError(f"the operator has no overload {name!r}")
        return self._overloads[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._overloads)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        answer = _core.offer(self, [*arguments, *keywords.values()], arguments, keywords)
        return self._proceed(*arguments, **keywords) if answer is NotImplemented else answer

    def _proceed(self, /, *arguments: Any, **keywords: Any) -> Any:
        form = (*map(_kind, arguments), *keywords, *map(_kind, keywords.values()))
        overload = self._chosen.get(form) or self._chosen.setdefault(form, self._choose(arguments, keywords))
        return overload._proceed(*arguments, **keywords)

    def _choose(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> OpOverload:
        refusals = []
        for overload in self._overloads.values():
            try:
                overload._schema.check(arguments, keywords)
            except Mismatch as error:
                refusals.append(f"\n  {error}")
            else:
                return overload
        raise Mismatch(f"no overload of {self} fits the call:{''.join(refusals)}")

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_packet, tuple(self._qualified_op_name.split("::"))

    def __deepcopy__(self, memo: Any) -> OpOverloadPacket:
        return self

    def __str__(self) -> str:
        return self._qualified_op_name.replace("::", ".")

    def __repr__(self) -> str:
        return f"<OpOverloadPacket(op='{self}')>"


def _find_packet(space: str, name: str) -> OpOverloadPacket:
    return getattr(getattr(import_module(f"{__name__.partition('.')[0]}.ops"), space), name)
