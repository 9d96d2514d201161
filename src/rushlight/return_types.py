"""The named tuples that operators return, each under its operator's name: `max`, `topk`, `linalg_svd` and so on."""

from __future__ import annotations

from importlib import import_module as _import_module

from ._dispatch import definitions as _operator
from ._names.index import FUNCTIONS as _FUNCTIONS


def __getattr__(name: str) -> type:
    if name == "_lu_with_info":
        return _operator.result_type(name, ("LU", "pivots", "info"))
    # Naming the operator loads its definition. The name may come from a file, so it must load nothing else.
    if name.startswith("linalg_"):
        _import_module("rushlight.linalg")
    elif any(name in names.split() for names in _FUNCTIONS.values()):
        getattr(_import_module("rushlight"), name)
    for op in _operator.DEFINED:
        if (fields := op._definition.option("returns")) and _operator.full_name(op) == name:
            return _operator.result_type(name, fields)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
