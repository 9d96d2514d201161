"""The named tuples that operators return, each under its operator's name: `max`, `topk`, `linalg_svd` and so on."""

from __future__ import annotations

from importlib import import_module as _import_module

from . import _operator


def __getattr__(name: str) -> type:
    is_linalg, own = name.startswith("linalg_"), name.removeprefix("linalg_")
    # Naming the operator loads its definition.
    getattr(_import_module("rushlight.linalg" if is_linalg else "rushlight"), own, None)
    for op in _operator.DEFINED:
        if (fields := op._definition.option("returns")) and _operator.full_name(op) == name:
            return _operator.result_type(name, fields)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
