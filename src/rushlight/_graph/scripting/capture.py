"""Captures a scripted module or function without an example, by running its Python on values that are not known.

Each call of a child becomes a method of the child's class, so the paths through a module never multiply with those
through another.
"""

from __future__ import annotations

import inspect
import linecache
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from ..._base.scopes import Setting
from ..._core import Tensor, is_grad_enabled, thread_state
from ...autograd.grad_mode import enable_grad
from ...fx._patching import _Patcher, unpatched
from ...nn.modules.module import Module
from ..capture import frames
from ..capture.capture import CaptureError
from ..capture.extremes import symbolic_extremes
from ..symbols import Symbolic
from ..torchscript.modules import RecursiveScriptModule
from ..torchscript.types import BOOL, TENSOR, Type
from .body import definition
from .classes import Classes, PlaceholderModule
from .effects import Effects
from .layers import STAND_INS
from .mode import ScriptMode
from .paths import LimitError, Refusal, refuse_for
from .shadows import shadowed
from .signatures import REQUIRED, Parameter, count_cases, declarations, parameters_of
from .spelling import DTYPE, Term, UnspellableError, is_name, member, parameter_names
from .tracing import positional_names
from .twins import twin_of
from .values import Inseparable, Values, is_unknown, members_of, new_number

MOST_CASES = 16  # Of optional arguments and flags. Those that would make more must keep their defaults.
_CALL, _GET, _SET = (unpatched(getattr(Module, f"__{name}__")) for name in ("call", "getattr", "setattr"))


class NeedsShadows(BaseException):
    """The code with these globals has converted a number that is not known."""


class Method(NamedTuple):
    name: str
    type: Type
    examples: list[Any]  # Of its result.


class Scripting:
    """Of `root`, whose modules it changes."""

    def __init__(self, root: Module, shadowed_globals: list[dict[str, Any]]) -> None:
        self.root, self.classes, self.mode = root, Classes(), ScriptMode(self)
        self.is_running = False
        self._shadowed = shadowed_globals
        self._modules = {id(each): each for each in root.modules()}
        self.state = Counter(id(each) for module in self._modules.values() for each in members_of(module).values())
        self.readers: dict[int, set[int]] = defaultdict(set)  # By a tensor's id, those of the modules that use it.
        self._writes: dict[int, tuple[int, str]] = {}  # By a tensor's id, the module that replaces it, and the line.
        self._flags = {key: new_number(BOOL, self, each) for key, each in self._modules.items()}
        self._methods: dict[Any, Method | Exception | None] = {}  # None for a call that is part of its caller.
        self._literals: dict[Any, Tensor] = {}
        self._reshapes = False
        self.values = Values(self, root)

    def script(self) -> RecursiveScriptModule:
        entries = [(module, name) for module in self._modules.values() for name in _exported(module)]
        if "forward" in vars(self.root) or type(self.root).forward is not Module.forward:
            entries = [(self.root, "forward"), *(each for each in entries if each != (self.root, "forward"))]
        with self._running():
            for module, name in entries:
                self.classes.methods[id(module)][name] = []
            for module, name in entries:
                self._add_entry(module, name)
        for key, (writer, line) in self._writes.items():
            if self.state[key] > 1 or self.readers[key] - {writer}:
                raise Refusal("it replaces a tensor that another module or attribute also has", line)
        for module in self._modules.values():
            self._declare_attributes(module)
        return self.classes.module(self.root)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with ExitStack() as stack:
            for key, module in self._modules.items():
                # The code of a loaded module reads its own table. Python's goes on to `__getattr__`.
                table = vars(module) if "training" in vars(module) else module._attributes
                stack.callback(table.__setitem__, "training", table.pop("training"))
                table.update({} if table is vars(module) else {"training": self._flags[key]})
            for namespace in self._shadowed:
                stack.enter_context(shadowed(namespace))
            patcher = stack.enter_context(_Patcher())
            own = {"__call__": self._call, "__getattr__": self._get, "__setattr__": self._set}
            for owner, name, function in *((Module, *each) for each in own.items()), *STAND_INS:
                patcher.patch(owner, name, function)
            state = Setting(thread_state, modes=self.mode.stack, capture=None, defers=False)
            with enable_grad(), symbolic_extremes(), state, Setting(self, is_running=True):
                yield

    def _declare_attributes(self, module: Module) -> None:
        """The code has the settings written into it, so they are constants."""
        for name, value in vars(module).items():
            if isinstance(value, Tensor):
                self.classes.tensors[id(module)][name] = value
            elif is_name(name) and name[0] != "_" and name != "training" and _is_plain(value, (tuple, list, dict)):
                with suppress(UnspellableError):
                    if "Union" not in str((term := self.values.body.term(value)).type):
                        self.classes.settings[id(module)][name] = term

    def literal(self, tensor: Tensor) -> Tensor:
        """The same constant on each path."""
        with Setting(thread_state, modes=None):
            key = tensor.dtype, tuple(tensor.shape), repr(tensor.tolist())
        return self._literals.setdefault(key, tensor)

    def reshaped(self) -> None:
        """An operator has changed a shape in place, and any variable may be another name for that tensor."""
        self._reshapes = True
        for key in [key for key in self.values.known if type(key) is tuple and key[0] == "torch.dim({})"]:
            del self.values.known[key]

    # Symbolic numbers ask these.

    def derive(self, function: Callable[..., Any], operands: tuple[Any, ...], made: Symbolic) -> Any:
        return self.values.derive(function, operands, made)

    def fix(self, number: Symbolic, use: str) -> Any:
        if number.kind is bool:
            return self.values.decide(number)
        if (value := self.values.enumerate(number)) is not None:
            return value
        namespace = frames.users_frame().f_globals
        if not any(each is namespace for each in self._shadowed):
            raise NeedsShadows(namespace)
        raise Refusal(
            f"it needs a Python {use} of a value that is known only when the script runs. Use jit.trace() or export()"
        )

    def as_tensor(self, number: Symbolic | float) -> None:
        return None

    # Modules ask these.

    def _get(self, module: Module, name: str) -> Any:
        if name != "training" or id(module) not in self._flags:
            return _GET(module, name)
        reader: Any = sys._getframe(1)
        while reader.f_code.co_name in ("switch", "__getattr__"):
            reader = reader.f_back
        flag = self._flags[id(module)]
        return flag if frames.is_ours(reader) else bool(flag)  # Nothing can stand in for an operand of `is`.

    def _set(self, module: Module, name: str, value: Any) -> None:
        if id(module) not in self._modules:
            return _SET(module, name, value)
        values, tables = self.values, (module._parameters, module._buffers, vars(module))
        table = next((each for each in tables if name in each), {})
        if (old := table.get(name, REQUIRED)) is value:
            return None
        if not isinstance(old, Tensor) or not isinstance(value, Tensor) or table is module._parameters:
            raise Refusal(f"it assigns to {name}, but a script keeps state only in attributes that hold tensors")
        if module is not values.module:
            raise Refusal(f"it assigns to {name} of another module")
        if not is_unknown(old):
            self._writes[id(old)] = id(module), frames.users_line()
            values.known["replaced", id(old)] = values.body.assign(values.body.term(old), TENSOR)
        if not is_name(name):
            raise Refusal(f"a script cannot assign to an attribute with the name {name!r}")
        values.body.lines.append(f"{member('self', name)} = {values.body.term(value)}")
        values.paths.run.cleanup.callback(table.__setitem__, name, old)
        table[name] = values.compute("{}", TENSOR, value)
        return None

    def _call(self, module: Module, /, *arguments: Any, **keywords: Any) -> Any:
        values, given = self.values, [*arguments, *keywords.values()]
        is_child = id(module) in values.reachable and module is not values.module
        if not is_child or not _is_plain(tuple(given), (tuple,), is_dynamic=True):
            return _CALL(module, *arguments, **keywords)
        spelled = [values.spelled(each) for each in given]
        key = id(module), is_grad_enabled(), *keywords, _described(spelled)
        if key not in self._methods:
            try:
                self._methods[key] = self._add_call(module, spelled, list(keywords))
            except Inseparable:
                self._methods[key] = None
            except Exception as error:
                self._methods[key] = error
        if (method := self._methods[key]) is None:
            return _CALL(module, *arguments, **keywords)
        if isinstance(method, Exception):
            raise method
        texts = "".join(f"{values.body.term(each)}, " for each in spelled if _has_terms(each))
        result = values.body.assign(f"({values.reachable[id(module)]}).{method.name}({texts})", method.type)
        if self._reshapes:
            self.reshaped()
        return values.received(result, method.examples)

    # Methods.

    def _add_call(self, module: Module, given: list[Any], keywords: list[str]) -> Method:
        """A method for calls of `module` with such arguments. It takes only those that are not known."""
        values, count = Values(self, module), len(given) - len(keywords)
        names = parameter_names([*positional_names(getattr(module, "forward", None), count), *keywords])
        terms = [Term(name, values.body.term(each).type) for name, each in zip(names, given, strict=True)]

        def run() -> Any:
            found = [
                values.received(term, [each]) if _has_terms(each) else each
                for term, each in zip(terms, given, strict=True)
            ]
            result = _CALL(module, *found[:count], **dict(zip(keywords, found[count:], strict=True)))
            if not _is_plain(result, (tuple, list, dict), is_dynamic=True):
                raise Inseparable
            return result

        with Setting(self, values=values):
            tree = values.explore(run)
            try:
                result, examples = values.join(tree)
            except OverflowError as error:
                refuse_for(error)
        if "Union" in str(result.type):
            raise Inseparable
        taken, is_usual = (
            self.classes.methods[id(module)],
            not keywords and all(map(_has_terms, given)) and is_grad_enabled(),
        )
        name = next(name for at in range(not is_usual, 2**62) if (name := f"forward{at or ''}") not in taken)
        declared = [f"{term}: {term.type}" for term, each in zip(terms, given, strict=True) if _has_terms(each)]
        taken[name] = definition(declared, result, values.body.lines)
        return Method(name, result.type, examples)

    def _add_entry(self, module: Module, name: str) -> None:
        """A method that is called from outside, with the parameters that Python has."""
        values, function = Values(self, module), getattr(module, name)
        line, effects = _first_line(function), Effects(self.root, function)

        def run() -> Any:
            found = dict(_arguments(values, parameters, is_ours=frames.PACKAGE in line))
            leading = [found.pop(each.name) for each, _ in parameters if each.kind is not each.KEYWORD_ONLY]
            return (partial(_CALL, module) if name == "forward" else function)(*leading, **found)

        try:
            with Setting(self, values=values):
                parameters = parameters_of(function, values.body)
                result = values.join(values.explore(run))[0]
                declared = declarations(parameters, values.body)
        except Inseparable:
            raise Refusal("it uses a module or a tensor that is no member of its own", line) from None
        except Exception as error:
            refuse_for(error, line)
        if changed := effects.first_change():
            raise Refusal(f"it changes {changed}, which a script cannot do", line)
        self.classes.methods[id(module)][name] = definition(declared, result, values.body.lines)


def _arguments(values: Values, parameters: list[Parameter], is_ours: bool) -> Iterator[tuple[str, Any]]:
    """Our own layers never ask whether a flag `is True`, so theirs need no paths of their own."""
    cases = 1
    for python, term in parameters:
        cases *= (count := 1 if is_ours and term.type is BOOL else count_cases(term.type))
        if (
            cases > MOST_CASES
            and count > 1
            and (python.default is None or term.type is BOOL)
            and python.default is not REQUIRED
        ):
            test = "torch.__is__({}, {})" if python.default is None else "torch.eq({}, {})"
            if not values.compute(test, BOOL, term, python.default):
                raise LimitError(f"the script was captured only for {python.name}={python.default}")
            yield python.name, python.default
        else:
            value = values.received(term)
            yield python.name, bool(value) if isinstance(value, bool) and not is_ours else value


def _is_plain(value: Any, containers: tuple[type, ...], is_dynamic: bool = False) -> bool:
    """Whether it is made of literals, and if it `is_dynamic` also of tensors and of what is not known."""
    if is_unknown(value) or isinstance(value, Tensor):
        return is_dynamic
    if type(value) in containers or (is_dynamic and isinstance(value, tuple) and hasattr(value, "_make")):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return all(_is_plain(each, containers, is_dynamic) for each in parts)
    return type(value) in (type(None), bool, int, float, str)


def _has_terms(spelled: Any) -> bool:
    return any(map(_has_terms, spelled)) if isinstance(spelled, tuple) else type(spelled) is Term


def _described(spelled: Any) -> Any:
    if isinstance(spelled, tuple | list):
        return type(spelled), *map(_described, spelled)
    return (spelled.type is DTYPE, str(spelled.type)) if type(spelled) is Term else repr(spelled)


def _exported(module: Module) -> list[str]:
    names = (
        name
        for cls in type(module).__mro__
        for name, each in vars(cls).items()
        if inspect.isfunction(each) and getattr(each, "_is_script_export", False)
    )
    return list(dict.fromkeys(names))


def _first_line(function: Any) -> str:
    if not (code := getattr(inspect.unwrap(function), "__code__", None)):
        return frames.users_line()
    text = linecache.getline(code.co_filename, code.co_firstlineno).strip()
    return f'File "{code.co_filename}", line {code.co_firstlineno}, in {code.co_name}\n    {text}'


def capture_module(module: Module) -> RecursiveScriptModule:
    shadowed_globals: list[dict[str, Any]] = []
    while True:
        try:
            return Scripting(twin_of(module), shadowed_globals).script()
        except NeedsShadows as need:
            shadowed_globals.append(need.args[0])
        except Refusal as refusal:
            raise CaptureError(f"jit.script: the program cannot be captured: {refusal}") from refusal.__cause__


def capture_function(function: Callable[..., Any]) -> RecursiveScriptModule:
    return capture_module(PlaceholderModule(function))
