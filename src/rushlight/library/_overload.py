"""An operator whose kernels and rules a program supplies. Its call meets autocast, autograd, dispatch, a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

from .. import _core
from .._base.scopes import Setting
from .._core import Tensor, thread_state
from .._dispatch.overloads import OpOverload, OpOverloadPacket, Tag, below_autograd, is_recorded
from .._dispatch.schema import FunctionSchema, Mismatch
from .._tensor.nested import map_tensors, tensors_in
from ..amp.autocast_mode import autocast, is_autocast_enabled
from ._recording import call_through, function_for

Kernel = Callable[..., Any]
# The keys of kernels that are not for one type of device. A composite kernel records its own history.
ANY_DEVICE, COMPOSITE, AUTOGRAD, AUTOCAST = "default", "composite", "autograd", "autocast"
# By `space::name`.
PACKETS: dict[str, OpOverloadPacket] = {}
# By `space::name.overload`, the kernels that were supplied before their operator was defined.
EARLY_KERNELS: dict[str, dict[str, Kernel]] = {}


def shares_memory(tensor: Tensor, others: Iterable[Tensor]) -> bool:
    return any(tensor.untyped_storage() is other.untyped_storage() for other in others)


def _converted(value: Any, kind: Any) -> Any:
    """A tensor or a NumPy number without dimensions can stand for a number."""
    is_number = (
        kind.removesuffix("?") in ("Scalar", "SymInt", "bool", "float", "int") and getattr(value, "ndim", 1) == 0
    )
    return kind.convert(value.item() if is_number else value)


class CustomOverload(OpOverload):
    def __init__(self, schema: FunctionSchema, tags: Tag | Iterable[Tag] | None = None) -> None:
        super().__init__(schema, self._run_kernel, [tags] if isinstance(tags, Tag) else tags or ())
        self.kernels = EARLY_KERNELS.pop(self._name, {})
        self.dispatch_rules: dict[type, Kernel] = {}
        self.backward: Kernel | None = None
        self.setup_context: Kernel | None = None
        self.batching_rule: Kernel | None = None
        self.refuses_aliases = False
        PACKETS.setdefault(schema.name, self.overloadpacket)._add(self)

    def withdraw(self) -> None:
        packet = self.overloadpacket
        if packet._overloads.get(self._overloadname) is self:
            packet._remove(self)
        if not packet._overloads:
            PACKETS.pop(self._schema.name, None)

    @cached_property
    def function(self) -> Any:
        return function_for(self)

    def _complete(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A checked call, with its defaults."""
        values, positional, named = self._schema.bind(arguments, keywords), [], {}
        for each in self._schema.arguments:
            try:
                value = _converted(values[each.name], each.real_type)
            except Mismatch as error:
                raise Mismatch(f"{self._schema}: for {each.name!r}, {error}") from None
            if each.kwarg_only:
                named[each.name] = value
            else:
                positional.append(value)
        return tuple(positional), named

    def _device_type(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> str:
        devices: list[Any] = [each.device for each in tensors_in((arguments, keywords))]
        devices = devices or [self._schema.bind(arguments, keywords).get("device")]
        return next((each.type for each in devices if getattr(each, "type", "cpu") != "cpu"), "cpu")

    def _proceed(self, /, *arguments: Any, **keywords: Any) -> Any:
        arguments, keywords = self._complete(arguments, keywords)
        kernels, place = self.kernels, self._device_type(arguments, keywords)
        if (casting := kernels.get(AUTOCAST + place)) and is_autocast_enabled(place):
            with autocast(place, enabled=False):
                return casting(*arguments, **keywords)
        records = is_recorded((*arguments, *keywords.values()))
        if own := kernels.get(AUTOGRAD + place) or kernels.get(AUTOGRAD):
            if records or kernels.keys().isdisjoint((place, ANY_DEVICE, COMPOSITE)):
                return own(*arguments, **keywords)
        elif COMPOSITE in kernels and not self.backward and kernels.keys().isdisjoint((place, ANY_DEVICE)):
            return kernels[COMPOSITE](*arguments, **keywords)
        if records and self.is_view:
            raise NotImplementedError(f"{self} returns a view, so only a composite kernel can record its history")
        if records or any(each._is_batched or each._flags for each in tensors_in((arguments, keywords))):
            return call_through(self, arguments, keywords)
        with Setting(thread_state, grad_enabled=False):
            return self.run(arguments, keywords)

    def written(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Tensor]:
        """The tensors that the schema says are written."""
        values = self._schema.bind(arguments, keywords)
        return tensors_in([values[each.name] for each in self._schema.arguments if each.is_write])

    def run(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Make a call below autograd. Its writes are counted even if they were made through NumPy."""
        written = [(each, each._version) for each in self.written(arguments, keywords) if not each.is_inference()]
        try:
            if not _core.would_dispatch([*arguments, *keywords.values()]):
                return self._run_kernel(*arguments, **keywords)
            with below_autograd():
                return self._dispatch(*self._arranged(self._schema.bind(arguments, keywords)))
        finally:
            for tensor, version in written:
                if tensor._version == version:
                    _core.count_write(tensor, self._name)

    def _run_kernel(self, /, *arguments: Any, **keywords: Any) -> Any:
        place = self._device_type(arguments, keywords)
        if place == "meta" and not self._schema.returns and place not in self.kernels:
            return None
        kernel = self.kernels.get(place) or self.kernels.get(ANY_DEVICE) or self.kernels.get(COMPOSITE)
        if kernel is None:
            raise NotImplementedError(f"{self._name} has no kernel for the device {place!r}")
        results = self._checked(kernel(*arguments, **keywords))
        if self.refuses_aliases:
            self._refuse_aliases(tensors_in(results), tensors_in((arguments, keywords)))
        if any(each.alias_info for each in self._schema.returns):
            return results
        # A view that was made while nothing was recorded could take no recorded write.
        return map_tensors(lambda each: each if each._base is None else _core.detach(each), results)

    def _checked(self, returned: Any) -> Any:
        kinds = [each.real_type for each in self._schema.returns]
        results = (returned,) if len(kinds) == 1 else () if returned is None else returned
        if not isinstance(results, tuple | list) or len(results) != len(kinds):
            raise Mismatch(f"the kernel of {self._schema} must return {len(kinds)} results")
        try:
            # A derivative's kernel returns None for the gradients that are not needed.
            results = [each if each is None else kind.convert(each) for kind, each in zip(kinds, results, strict=True)]
        except Mismatch as error:
            raise Mismatch(f"in what the kernel of {self._schema} returned, {error}") from None
        return results[0] if len(kinds) == 1 else tuple(results) or None

    def _refuse_aliases(self, results: list[Tensor], inputs: list[Tensor]) -> None:
        if any(shares_memory(each, [*inputs, *results[:at]]) for at, each in enumerate(results)):
            raise RuntimeError(f"a result of {self._name} must not alias an input or another result; return a clone")

    def _handler_in(self, owner: Any) -> Kernel:
        if rule := self.dispatch_rules.get(type(owner)):
            return partial(rule, type(owner) if isinstance(owner, Tensor) else owner)
        return super()._handler_in(owner)

    def decompose(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self.kernels[COMPOSITE](*arguments, **keywords) if self._can_decompose() else NotImplemented

    def _can_decompose(self) -> bool:
        return COMPOSITE in self.kernels
