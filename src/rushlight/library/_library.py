"""Defines operators by their schemas, and supplies kernels under dispatch keys."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from ._custom_op import named_schema
from ._overload import ANY_DEVICE, COMPOSITE, EARLY_KERNELS, CustomOverload, Kernel
from ._registration import NOT_OURS, Devices, find, lookup

_DEVICES = ["cpu", "cuda", "hip", "hpu", "ipu", "meta", "mps", "mtia", "privateuse1", "xla", "xpu"]
# By a dispatch key in lower case, the key of its kernel.
_KEYS = {
    **{prefix + each: prefix + each for each in _DEVICES for prefix in ("", "autograd", "autocast")},
    **dict.fromkeys(("default", "compositeexplicitautograd", "compositeexplicitautogradnonfunctional"), ANY_DEVICE),
    **dict.fromkeys(("", "compositeimplicitautograd"), COMPOSITE),
    "autograd": "autograd",
    "autocast": "autocastcuda",
}
# A name can be defined again once the library that defined it is gone.
_OWNERS: WeakValueDictionary[str, Library] = WeakValueDictionary()
_lasting: dict[str, Library] = {}


def fallthrough_kernel() -> None:
    """Given to `Library.impl`, it leaves the key without a kernel."""
    raise NotImplementedError("fallthrough_kernel() is only a mark, and cannot be called")


class Library:
    """Defines operators in the space `ns`, and supplies their kernels. One of the kind "IMPL" cannot define any."""

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        if kind not in ("DEF", "FRAGMENT", "IMPL"):
            raise ValueError(f"Library(): the kind must be 'DEF', 'FRAGMENT' or 'IMPL', not {kind!r}")
        if ns in ("aten", "_"):
            raise NotImplementedError(f"Library({ns!r}): {NOT_OURS}")
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key
        self._defined: list[CustomOverload] = []
        self._supplied: list[tuple[dict[str, Kernel], str, Kernel | None]] = []

    def __repr__(self) -> str:
        return f"Library(kind={self.kind}, ns={self.ns}, dispatch_key={self.dispatch_key})"

    def _qualified(self, name: str) -> str:
        return name if "::" in name else f"{self.ns}::{name}"

    def define(self, schema: str, alias_analysis: str = "", *, tags: Any = ()) -> str:
        """Declare the operator that `schema` names, and return that name."""
        if self.kind == "IMPL":
            raise RuntimeError("Library.define(): a library of the kind 'IMPL' cannot define operators")
        if alias_analysis not in ("", "FROM_SCHEMA", "CONSERVATIVE"):
            raise RuntimeError(f"Library.define(): unknown alias_analysis {alias_analysis!r}")
        name, bracket, rest = schema.partition("(")
        name = self._qualified(name.strip())
        if not name.startswith(f"{self.ns}::"):
            raise RuntimeError(f"Library.define(): {name} is not in the space {self.ns}")
        if name in _OWNERS and lookup(name):
            raise RuntimeError(f"Library.define(): {name} cannot be defined multiple times")
        self._defined.append(CustomOverload(named_schema(name, bracket + rest), tags))
        _OWNERS[name] = self
        return self._defined[-1]._opname

    def impl(
        self,
        op_name: Any,
        fn: Kernel,
        dispatch_key: str = "",
        *,
        with_keyset: bool = False,
        allow_override: bool = True,
    ) -> None:
        """Supply a kernel under a key, such as "CPU", "Autograd" or "CompositeImplicitAutograd"."""
        name = self._qualified(op_name) if isinstance(op_name, str) else find(op_name)._name
        is_early = lookup(name) is None and not name.startswith("aten::")
        kernels = EARLY_KERNELS.setdefault(name, {}) if is_early else find(name).kernels
        if not callable(fn):
            raise TypeError(f"Library.impl(): expected a function, got {type(fn).__name__}")
        if with_keyset:
            raise NotImplementedError("Library.impl(): with_keyset is not supported")
        if (key := _KEYS.get((dispatch_key or self.dispatch_key).lower())) is None:
            raise NotImplementedError(f"Library.impl(): the key {dispatch_key or self.dispatch_key!r} is not supported")
        if key in kernels and not allow_override:
            raise RuntimeError(f"Library.impl(): {name} already has a kernel for {key}")
        self._supplied.append((kernels, key, kernels.pop(key, None)))
        if fn is not fallthrough_kernel:
            kernels[key] = fn

    def _destroy(self) -> None:
        """Take back what was defined and supplied."""
        while self._supplied:
            kernels, key, earlier = self._supplied.pop()
            kernels.pop(key, None)
            if earlier:
                kernels[key] = earlier
        while self._defined:
            self._defined.pop().withdraw()


@contextmanager
def _scoped_library(*arguments: Any, **keywords: Any) -> Iterator[Library]:
    library = Library(*arguments, **keywords)
    try:
        yield library
    finally:
        library._destroy()


def _library_of(qualname: str) -> Library:
    space = qualname.partition("::")[0]
    return _lasting.setdefault(space, Library(space, "FRAGMENT"))


def define(qualname: str, schema: str, *, lib: Library | None = None, tags: Any = ()) -> None:
    """Declare an operator, whose kernels `impl` then supplies."""
    (lib or _library_of(qualname)).define(str(named_schema(qualname, schema)), tags=tags)


def impl(
    qualname: str | Library, types: Devices, func: Kernel | str | None = None, *, lib: Library | None = None
) -> Any:
    """Supply a kernel for types of device or dispatch keys. It can be a decorator, also as `impl(lib, name, key)`."""
    if isinstance(qualname, Library):
        return partial(impl, qualname._qualified(str(types)), str(func or ""), lib=qualname)
    if not callable(func):
        return partial(impl, qualname, types, lib=lib)
    for key in [ANY_DEVICE] if types is None else [types] if isinstance(types, str) else types:
        (lib or _library_of(qualname)).impl(qualname, func, key)
    return func
