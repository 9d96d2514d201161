"""Freezing: a copy of a script in which the weights and the mode are fixed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from .._graph.scripting.copying import Copier, replaced_in_code
from .._graph.torchscript.modules import RecursiveScriptModule, ScriptModule
from .._graph.torchscript.unit import Unit

_TABLES = re.compile(r"^(  __(?:parameters|buffers)__ = )\[.*\]$", re.MULTILINE)
_MODE = r"(?<=\.)training\b|(?<=^  )training(?= :)"
# `train` and `eval` do not reach the mode under this name.
_FIXED_MODE = "_was_training"


def freeze(
    mod: ScriptModule, preserved_attrs: Sequence[str] | None = None, optimize_numerics: bool = True
) -> RecursiveScriptModule:
    """A snapshot of a script module in eval mode, with copies of the weights, no parameters and no gradients.

    Every attribute and method stays, so `preserved_attrs` are only checked to exist. No result changes, whatever
    `optimize_numerics` allows.
    """
    if not isinstance(mod, ScriptModule):
        raise RuntimeError(
            "jit.freeze(): expected a ScriptModule; pass the module to jit.trace() or jit.script() first"
        )
    if mod.training:
        raise RuntimeError("jit.freeze(): the module is in training mode; call eval() on it first")
    script = mod._as_script()
    for path in preserved_attrs or ():
        found: Any = script
        for name in path.split("."):
            if (found := getattr(found, name, mod)) is mod:
                raise RuntimeError(f"jit.freeze(): cannot preserve {path!r}, which the script does not have")
    return _snapshot(script)


def optimize_for_inference(mod: ScriptModule, other_methods: Sequence[str] | None = None) -> RecursiveScriptModule:
    """`freeze`, for a module in either mode, which is put in eval mode."""
    if not isinstance(mod, ScriptModule):
        raise RuntimeError("jit.optimize_for_inference(): expected a ScriptModule, from jit.trace() or jit.script()")
    return freeze(mod.eval(), other_methods)


def _snapshot(script: RecursiveScriptModule) -> RecursiveScriptModule:
    old = script._type.unit
    sources = {
        qualifier: replaced_in_code(_MODE, lambda name: _FIXED_MODE, _TABLES.sub(r"\1[]", text))
        for qualifier, text in old.sources.items()
    }
    unit = Unit(sources, (), old.version, old.is_trusted)
    copier = Copier(old, unit, str, lambda tensor: tensor.detach().clone())
    unit.constants = copier.copy(list(old.constants))
    return copier.copy(script)
