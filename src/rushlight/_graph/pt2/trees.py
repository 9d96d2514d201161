"""Saves the forms of a program's arguments and result. One whose type is not registered loads as a stand-in."""

from __future__ import annotations

import json
from collections import OrderedDict, defaultdict, namedtuple
from functools import partial
from typing import Any

from ...export._records import Form, Record, row_class
from ...utils import _pytree
from ...utils._pytree import SERIALIZED_TYPE_TO_PYTHON_TYPE, SUPPORTED_SERIALIZED_TYPES, TreeSpec
from .values import Damage, Json, brief, checked, listed, parse

DEEPEST = 64


def _dump_node(named_tuples: Json, spec: TreeSpec) -> Json:
    if spec.type is Record:
        return {"type": spec.context.name, "context": json.loads(spec.context.saved_context)}
    if spec.type is not namedtuple:
        return _pytree._dump_node(spec)
    cls, fields = spec.context, {"field_names": list(spec.context._fields)}
    name = (
        SUPPORTED_SERIALIZED_TYPES[cls][0] if cls in SUPPORTED_SERIALIZED_TYPES else getattr(cls, "_saved_name", None)
    )
    if name is None:  # PyTorch knows it by no name either, and reads a plain tuple.
        return {"type": "builtins.tuple", "context": "null", **fields}
    named_tuples[name] = fields
    return {"type": "collections.namedtuple", "context": name}


def write_spec(spec: TreeSpec, named_tuples: Json) -> str:
    """`named_tuples` gets the fields of each named tuple that is met."""
    return _pytree.treespec_dumps(spec, _dump_node=partial(_dump_node, named_tuples))


def _are_names(values: Any) -> bool:
    return type(values) is list and all(type(each) is str for each in values) and len(set(values)) == len(values)


def _form(name: str, context: Any, count: int) -> Form:
    """A mapping's context is its keys, and a dataclass's is the fields that are set and those that are not."""
    form = partial(Form, name, json.dumps(context))
    match parse(context) if isinstance(context, str) and context.startswith("[") else context:
        case list(keys) if _are_names(keys) and len(keys) == count:
            return form(tuple(keys))
        case [keys, unset] if _are_names(keys) and _are_names(unset) and len(keys) == count:
            return form(tuple(keys), tuple(unset))
    return form(tuple(range(count)))


def _load_node(named_tuples: Json, saved: Json) -> tuple[Any, Any]:
    name, context, count = checked(saved["type"], str), saved["context"], len(listed(saved["children_spec"]))
    cls: Any
    if "field_names" in saved or (name == "collections.namedtuple" and context not in SERIALIZED_TYPE_TO_PYTHON_TYPE):
        owner, fields = (
            (None, saved["field_names"]) if "field_names" in saved else (context, named_tuples[context]["field_names"])
        )
        if not _are_names(fields):
            raise Damage(f"{brief(fields)} are not the fields of a named tuple")
        cls, context = namedtuple, row_class(owner, tuple(fields))
    elif name in SERIALIZED_TYPE_TO_PYTHON_TYPE:
        cls, context = _pytree._load_node(saved)
    else:
        return Record, _form(name, context, count)
    if cls in (namedtuple, dict, OrderedDict, defaultdict):
        keys = context._fields if cls is namedtuple else listed(context[1] if cls is defaultdict else context)
        if not len(set(keys)) == len(keys) == count:
            raise Damage(f"a {name} of {count} values has the keys {brief(keys)}")
    elif cls not in _pytree.SUPPORTED_NODES:
        raise Damage(f"{brief(name)} is not a container")
    return cls, context


def read_spec(text: Any, named_tuples: Json) -> TreeSpec:
    level = [parse(checked(text, str))[1]]
    for _ in range(DEEPEST):
        if not (level := [child for node in level for child in listed(node["children_spec"])]):
            return _pytree.treespec_loads(text, _load_node=partial(_load_node, named_tuples))
    raise Damage(f"its arguments or results are nested over {DEEPEST} deep")
