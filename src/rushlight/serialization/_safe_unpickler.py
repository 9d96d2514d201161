"""Unpickling for `weights_only`: each instruction that calls, hashes or changes something is checked before it runs."""

from __future__ import annotations

import pickle
import struct
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from .._core import Size, Tensor
from .._dispatch.definitions import NamedResults
from .._tensor.state import UNSAVED, is_attributes, set_state
from .._utils import _rebuild_from_type_v2, _rebuild_parameter_with_state
from . import _numpy
from ._budget import CONTAINERS, Budget, check_depth
from ._files import remaining
from ._names import RESULTS, find_ours, is_theirs
from ._safety import FACTORIES, NEVER_CALLED, PLAIN, TENSOR_PARTS, allowed_by_name

# These go through their argument, which as a tensor could have any length at no cost. They look no deeper than keys.
COLLECTIONS = Counter, OrderedDict, Size, NamedResults, deque, frozenset, set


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
    adapt: Callable[[Any], Any]

    def __init__(self, file: Any, **options: Any) -> None:
        super().__init__(file, **options)
        self.allowed, self.found, self.budget = allowed_by_name(), dict(PLAIN), Budget(remaining(file))
        self.trusted, self.never_called = set(map(id, self.allowed.values())), set(map(id, FACTORIES))

    def is_trusted(self, value: Any) -> bool:
        return id(value) in self.trusted

    def load(self) -> Any:
        try:
            result = super().load()
        except (IndexError, struct.error) as error:
            raise _misuse("has an instruction without its operands") from error
        check_depth(result)
        return result

    def persistent_load(self, reference: Any) -> Any:
        self.budget.pay_for_copies([reference])
        return self.resolve(reference)

    def find_class(self, module: str, name: str) -> Any:
        module, name = NAME_MAPPING.get((module, name)) or (IMPORT_MAPPING.get(module, module), name)
        full_name = f"{module}.{name}"
        for known in self.allowed, self.found:
            if full_name in known:
                return known[full_name]
        if full_name in TENSOR_PARTS or (module == RESULTS and name.isidentifier()):
            return self.found.setdefault(full_name, self.adapt(find_ours(module, name)))
        if full_name in NEVER_CALLED:
            kind = find_ours(module, name) if is_theirs(module) else getattr(import_module(module), name)
            self.never_called.add(id(kind))
            return self.found.setdefault(full_name, kind)
        raise _refusal(f"uses {full_name}", f"allow that with torch.serialization.add_safe_globals([{name}]), or ")

    def _instantiate(self, kind: Any, arguments: list[Any]) -> None:
        self._check_call(kind, tuple(arguments))
        super()._instantiate(kind, arguments)  # type: ignore[misc]

    def _check_call(self, function: Any, arguments: Any, keywords: Any = None) -> None:
        if self.is_trusted(function):
            return
        if not callable(function) or not isinstance(arguments, tuple) or keywords:
            raise _misuse(f"calls a {type(function).__name__} with a {type(keywords or arguments).__name__}")
        if id(function) in self.never_called:
            raise _misuse(f"makes a {function.__name__} that has no contents")
        if function is _rebuild_from_type_v2 and len(arguments) == 4:
            rebuild, kind, parts, state = arguments
            self._check_call(rebuild, parts)
            self._check_attributes(kind, state)
        elif function is _rebuild_parameter_with_state and len(arguments) == 4:
            self.budget.pay_for_copies(arguments[:3])
            self._check_attributes(Tensor, arguments[3])
        elif isinstance(function, type) and issubclass(function, COLLECTIONS) and arguments:
            self._check_collecting(function, arguments[0])
            self.budget.pay_for_copies(arguments[1:])
        elif function is defaultdict and len(arguments) > 1:
            raise _misuse("fills a defaultdict as it makes it")
        else:
            self.budget.pay_for_copies(arguments)

    def _check_collecting(self, kind: type, items: Any) -> None:
        pairs = items if kind is OrderedDict and isinstance(items, CONTAINERS) and not isinstance(items, dict) else ()
        if not all(isinstance(each, CONTAINERS) for each in (items, *pairs)):
            raise _misuse(f"fills a {kind.__name__} from something other than a container")
        self.budget.spend(len(items) + sum(map(len, pairs)))
        if kind is Size:
            self.budget.pay_for_copies(items)
        elif issubclass(kind, dict | set | frozenset):
            self.budget.pay_for_keys([next(iter(pair), None) for pair in pairs] if pairs else items)

    def _check_attributes(self, kind: Any, state: Any) -> None:
        """A tensor's attributes may hold anything, but must not change what it does."""
        if not (isinstance(kind, type) and issubclass(kind, Tensor)):
            raise _misuse("makes a tensor of a class that is none")
        if self.is_trusted(kind) and hasattr(kind, "__setstate__"):
            return
        if not is_attributes(state):
            raise _misuse(f"gives a tensor a {type(state).__name__} as its attributes")
        attributes, slots = (part or {} for part in (state if isinstance(state, tuple) else (state, None)))
        self.budget.spend(len(attributes) + len(slots))
        for name, value in (*attributes.items(), *slots.items()):
            is_replacing = hasattr(Tensor, name) and (callable(value) or name in slots)
            if is_replacing or name.startswith("__") or name in UNSAVED:
                raise _refusal(f"replaces Tensor.{name}")

    def _check_filling(self, target: Any, kind: Any, keys: list[Any]) -> None:
        if not isinstance(target, kind) and not self.is_trusted(type(target)):
            raise _misuse(f"fills a {type(target).__name__} as if it were another kind of container")
        self.budget.pay_for_keys(keys)

    def _build(self: Any) -> None:
        """Setting state on a class, a function or a dtype would change it for the whole program."""
        target, state = self.stack[-2:]
        if isinstance(target, Tensor):
            self._check_attributes(type(target), state)
            set_state(target, self.stack.pop())
            return
        if self.is_trusted(type(target)):
            pass
        elif _numpy.has_state(target):
            self.budget.pay_for_copies([state])
            self.stack[-1] = _numpy.checked_state(target, state)
        elif type(target) is not OrderedDict:
            name = type(target).__name__
            raise _refusal(f"sets the state of a {name}", "allow that class with add_safe_globals, or ")
        elif not isinstance(state, dict) or any(name.startswith("__") or hasattr(OrderedDict, name) for name in state):
            raise _misuse("replaces a method of an OrderedDict")
        else:
            self.budget.spend(len(state))
        self.load_build()

    def _read_bytearray(self: Any) -> None:
        """The usual step would take as much memory as the file claims."""
        self.load_binbytes8()
        self.stack[-1] = bytearray(self.stack[-1])

    dispatch = _Steps(pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: _read_bytearray, pickle.BUILD[0]: _build})
    dispatch.guard(pickle.REDUCE + pickle.NEWOBJ, lambda self: self._check_call(*self.stack[-2:]))
    dispatch.guard(pickle.NEWOBJ_EX, lambda self: self._check_call(*self.stack[-3:]))
    dispatch.guard(pickle.APPEND, lambda self: self._check_filling(self.stack[-2], (list, deque), []))
    dispatch.guard(pickle.SETITEM, lambda self: self._check_filling(self.stack[-3], dict, [self.stack[-2]]))
    # For these the stack holds the items, and the one beneath it their target.
    dispatch.guard(pickle.APPENDS, lambda self: self._check_filling(self.metastack[-1][-1], (list, deque), []))
    dispatch.guard(pickle.SETITEMS, lambda self: self._check_filling(self.metastack[-1][-1], dict, self.stack[::2]))
    dispatch.guard(pickle.ADDITEMS, lambda self: self._check_filling(self.metastack[-1][-1], set, self.stack))
    dispatch.guard(pickle.DICT, lambda self: self.budget.pay_for_keys(self.stack[::2]))
    dispatch.guard(pickle.FROZENSET, lambda self: self.budget.pay_for_keys(self.stack))
    # These look objects up in a registry, and not through `find_class`.
    del dispatch[pickle.EXT1[0]], dispatch[pickle.EXT2[0]], dispatch[pickle.EXT4[0]]
