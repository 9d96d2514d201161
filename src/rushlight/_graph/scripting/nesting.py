"""A script that a traced program calls stays a script, with its branches and loops.

One that cannot be captured, or that takes or gives more than the trace can follow, is traced, and its path checked.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..._base.scopes import Setting
from ..._core import Tensor, thread_state
from ..._dispatch.schema import Mismatch
from ..._tensor.nested import tensors_in
from ...fx._patching import _Patcher, unpatched
from ..capture.capture import Capture, CaptureError, alias_of
from ..capture.guards import Tracing
from ..capture.probes import Form
from ..capture.translation import hints_of
from ..torchscript.modules import RecursiveScriptModule, ScriptFunction, ScriptModule
from ..torchscript.operators.upgraders import UPGRADERS
from ..torchscript.types import Type
from .nested import leaves_of, map_leaves

_FOLLOWED = re.compile(r"(Tensor|int|float|bool|List|Tuple|[][, ])+")


@dataclass(eq=False)
class ScriptCall:
    """The target of a node, whose results are the leaves of something like `example`."""

    callee: ScriptModule | ScriptFunction
    script: RecursiveScriptModule
    parameters: list[Type]
    result: Type
    example: Any
    __name__ = "forward"

    def __call__(self, *arguments: Any) -> list[Any]:
        return list(leaves_of(self.script(*arguments)))


@contextmanager
def keeping_scripts(capture: Tracing) -> Iterator[None]:
    scripts: dict[int, tuple[Any, RecursiveScriptModule | None]] = {}

    def call(plain: Callable[..., Any], callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if thread_state.capture is capture and thread_state.modes and capture.scope is capture.outermost:
            with capture.paused():
                if id(callee) not in scripts:
                    scripts[id(callee)] = callee, _script_of(callee, capture)
                found = (script := scripts[id(callee)][1]) is not None and _signature(script, arguments, keywords)
            if found:
                run = partial(plain, callee, *hints_of(arguments), **hints_of(keywords))
                return _record(capture, ScriptCall(callee, script, *found[1:], None), found[0], run)  # type: ignore[arg-type]
            with Setting(capture, is_in_script=True):
                return plain(callee, *arguments, **keywords)
        return plain(callee, *arguments, **keywords)

    with _Patcher() as patcher:
        for cls in ScriptModule, ScriptFunction:
            patcher.patch(cls, "__call__", partial(call, unpatched(cls.__call__)))
        yield


def _script_of(callee: Any, capture: Capture) -> RecursiveScriptModule | None:
    if isinstance(callee, ScriptModule):
        has_hooks = isinstance(callee, RecursiveScriptModule) and (callee._forward_hooks or callee._forward_pre_hooks)
        if has_hooks or not any(each is callee for each in _outside_scripts(capture.root)):
            return None
    try:
        script = callee._as_script()
    except CaptureError:
        return None
    # Some operators meant something else in older files.
    unit = script._type.unit
    called = {f"aten::{name}" for text in unit.sources.values() for name in re.findall(r"torch\.(\w+)\(", text)}
    is_current = all(UPGRADERS[name][0] <= unit.version for name in called & UPGRADERS.keys())
    return script if is_current and "forward" in script._type.methods else None


def _outside_scripts(module: Any) -> Iterator[Any]:
    for child in module.children():
        yield child
        yield from () if isinstance(child, ScriptModule) else _outside_scripts(child)


def _signature(script: RecursiveScriptModule, arguments: Any, keywords: Any) -> tuple[Any, list[Type], Type] | None:
    """The value and the type of each parameter, and the type of the result."""
    method = script._type.methods["forward"]
    kinds = [each.type for each in method.parameters[1:]]
    if not method.node.returns or method.node.args.kwonlyargs or any("__torch__" in str(each) for each in kinds):
        return None
    if not _FOLLOWED.fullmatch(str(result := method.unit.type(method.node.returns))):
        return None
    try:
        return method._bind((script, *arguments), keywords)[1:], kinds, result
    except Mismatch:
        return None


def _record(capture: Capture, target: ScriptCall, values: list[Any], run: Callable[[], Any]) -> Any:
    def bind(leaf: Any) -> Any:
        part = capture.add_node(operator.getitem, (node, next(places)))
        if isinstance(leaf, Tensor):
            capture.bind(own := alias_of(leaf), part, Form(leaf.dtype, ()))
            return own
        return capture.data_number(part, leaf)

    operands = capture.operands(tuple(values))
    with capture.paused():
        for tensor in *tensors_in(values), *target.script.buffers():  # It may write to any of them.
            capture.before_write(capture.value_of(tensor), False)
        results, places = run(), iter(range(2**62))
        target.example = map_leaves(lambda leaf: None, results)
        node = capture.add_node(target, operands, name="forward")
        return map_leaves(bind, results)
