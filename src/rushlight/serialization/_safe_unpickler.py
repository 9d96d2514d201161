"""Unpickling for `weights_only`: each instruction that calls, hashes or changes something is checked before it runs."""

from __future__ import annotations

import pickle
import struct
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections import Counter, OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

from .._core import Size, Tensor, UntypedStorage
from .._utils import _rebuild_from_type_v2
from ..storage import _TYPES
from ._budget import CONTAINERS, Budget, check_depth
from ._files import remaining
from ._names import find_ours
from ._safety import PLAIN, TENSOR_PARTS, allowed_by_name

# Checkpoints only name these classes. A call would take as much memory as it claims, and show what that held.
NEVER_CALLED = {Tensor, UntypedStorage, *_TYPES.values()}
# These go through their argument, which as a tensor could have any length at no cost.
COLLECTIONS = {set, frozenset, Counter, OrderedDict, Size}


def _refusal(deed: str, remedy: str = "") -> pickle.UnpicklingError:
    return pickle.UnpicklingError(
        f"Weights only load failed: the file {deed}, which could run code. If you trust it, {remedy}load it with "
        "weights_only=False"
    )


def _misuse(deed: str) -> pickle.UnpicklingError:
    return pickle.UnpicklingError(f"load(): the file {deed}, which no checkpoint does")


class _Steps(dict[int, Callable[[Any], None]]):
    """The unpickler's steps, by instruction."""

    def __missing__(self, code: int) -> Any:
        raise _misuse(f"has the instruction {code:#04x}")

    def guard(self, instructions: bytes, check: Callable[[Any], None]) -> None:
        def run(step: Callable[[Any], None], unpickler: Any) -> None:
            check(unpickler)
            step(unpickler)

        self.update({code: partial(run, self[code]) for code in instructions})


class SafeUnpickler(pickle._Unpickler):
    """Only the Python unpickler lets single instructions be checked."""

    resolve: Callable[[Any], Any]

    def __init__(self, file: Any, **options: Any) -> None:
        super().__init__(file, **options)
        self.allowed, self.found, self.budget = allowed_by_name(), dict(PLAIN), Budget(remaining(file))
        self.trusted = set(map(id, self.allowed.values()))

    def load(self) -> Any:
        try:
            result = super().load()
        except (IndexError, struct.error) as error:
            raise _misuse("has an instruction without its operands") from error
        check_depth(result)
        return result

    def persistent_load(self, reference: Any) -> Any:
        self.budget.pay([reference])
        return self.resolve(reference)

    def find_class(self, module: str, name: str) -> Any:
        module, name = NAME_MAPPING.get((module, name)) or (IMPORT_MAPPING.get(module, module), name)
        full_name = f"{module}.{name}"
        for known in self.allowed, self.found:
            if full_name in known:
                return known[full_name]
        if full_name in TENSOR_PARTS:
            return self.found.setdefault(full_name, find_ours(module, name))
        raise _refusal(f"uses {full_name}", f"allow that with torch.serialization.add_safe_globals([{name}]), or ")

    def _instantiate(self, kind: Any, arguments: list[Any]) -> None:
        self._check_call(kind, tuple(arguments))
        super()._instantiate(kind, arguments)  # type: ignore[misc]

    def _check_call(self, function: Any, arguments: Any, keywords: Any = None) -> None:
        if id(function) in self.trusted:
            return
        if not callable(function) or not isinstance(arguments, tuple) or keywords:
            raise _misuse(f"calls a {type(function).__name__} with a {type(keywords or arguments).__name__}")
        if function in NEVER_CALLED:
            raise _misuse(f"makes a {function.__name__} that has no contents")
        self.budget.pay([arguments])
        if function in COLLECTIONS and arguments:
            pairs = arguments[0] if function is OrderedDict and isinstance(arguments[0], tuple | list) else ()
            if not all(isinstance(each, CONTAINERS) for each in (arguments[0], *pairs)):
                raise _misuse(f"fills a {function.__name__} from something other than a container")
        if function is _rebuild_from_type_v2 and len(arguments) > 2:
            self._check_call(arguments[0], arguments[2])

    def _check_filling(self, target: Any, kind: type, keys: list[Any]) -> None:
        if not isinstance(target, kind) and id(type(target)) not in self.trusted:
            raise _misuse(f"fills a {type(target).__name__} as if it were a {kind.__name__}")
        # A string keeps its hash.
        self.budget.pay([key for key in keys if type(key) is not str])

    def _check_state(self, target: Any, state: Any) -> None:
        """Setting state on a class, a function or a dtype would change it for the whole program."""
        if id(type(target)) in self.trusted:
            return
        if type(target) is not OrderedDict:
            name = type(target).__name__
            raise _refusal(f"sets the state of a {name}", "allow that class with add_safe_globals, or ")
        self.budget.pay([state])
        if not isinstance(state, dict) or any(name.startswith("__") or hasattr(OrderedDict, name) for name in state):
            raise _misuse("replaces a method of an OrderedDict")

    def _read_bytearray(self: Any) -> None:
        """The usual step would take as much memory as the file claims."""
        self.load_binbytes8()
        self.stack[-1] = bytearray(self.stack[-1])

    dispatch = _Steps(pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: _read_bytearray})
    dispatch.guard(pickle.REDUCE + pickle.NEWOBJ, lambda self: self._check_call(*self.stack[-2:]))
    dispatch.guard(pickle.NEWOBJ_EX, lambda self: self._check_call(*self.stack[-3:]))
    dispatch.guard(pickle.BUILD, lambda self: self._check_state(*self.stack[-2:]))
    dispatch.guard(pickle.APPEND, lambda self: self._check_filling(self.stack[-2], list, []))
    dispatch.guard(pickle.SETITEM, lambda self: self._check_filling(self.stack[-3], dict, [self.stack[-2]]))
    # For these the stack holds the items, and the one beneath it their target.
    dispatch.guard(pickle.APPENDS, lambda self: self._check_filling(self.metastack[-1][-1], list, []))
    dispatch.guard(pickle.SETITEMS, lambda self: self._check_filling(self.metastack[-1][-1], dict, self.stack[::2]))
    dispatch.guard(pickle.ADDITEMS, lambda self: self._check_filling(self.metastack[-1][-1], set, self.stack))
    dispatch.guard(pickle.DICT, lambda self: self.budget.pay(self.stack[::2]))
    dispatch.guard(pickle.FROZENSET, lambda self: self.budget.pay(self.stack))
    # These look objects up in a registry, and not through `find_class`.
    del dispatch[pickle.EXT1[0]], dispatch[pickle.EXT2[0]], dispatch[pickle.EXT4[0]]
