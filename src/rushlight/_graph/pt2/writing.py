"""Gathers the records of a program's archive."""

from __future__ import annotations

import json
import sys
from typing import Any

from ... import __version__
from ..._core import Tensor, UntypedStorage
from ...export.exported_program import ExportedProgram
from ...utils._pytree import tree_flatten
from .formulas import FormulaWriter
from .graph_writing import GraphWriter
from .relations import relations_among_sizes
from .signatures import write_call, write_signature_spec
from .values import EXAMPLES, MODEL, SCHEMA_VERSION, Json
from .weights import WeightWriter, pickled

OPSET_VERSION = {"aten": 10}


def _model(program: ExportedProgram, opset_version: dict[str, int]) -> Json:
    formulas, signature = FormulaWriter(), program.graph_signature
    writer = GraphWriter(program.graph_module, formulas)
    graph, meta = writer.saved, program.graph_module.meta
    named_tuples: Json = {}
    module = {
        "graph": graph,
        "signature": {
            "input_specs": list(map(write_signature_spec, signature.input_specs, graph["inputs"])),
            "output_specs": list(map(write_signature_spec, signature.output_specs, graph["outputs"])),
        },
        "module_call_graph": [write_call(each, named_tuples, writer.refer) for each in program.module_call_graph],
        "metadata": {"custom": json.dumps(meta["custom"])} if "custom" in meta else {},
        "treespec_namedtuple_fields": named_tuples,
    }
    return {
        "graph_module": module,
        "opset_version": OPSET_VERSION | opset_version,
        "range_constraints": formulas.ranges,
        "schema_version": SCHEMA_VERSION,
        "verifiers": ["TRAINING"],
        "torch_version": str(__version__),
        "guards_code": relations_among_sizes(program),
    }


def _is_part(leaf: Any) -> bool:
    is_plain = type(leaf) is Tensor and not leaf._is_sparse_layout and not leaf.is_quantized
    return is_plain and leaf.nbytes < leaf.untyped_storage().nbytes()


def _examples(program: ExportedProgram, protocol: int) -> bytes:
    """An example is often a slice of a data set, and the rest of that must not be shipped with it."""
    if (examples := program.example_inputs) is None:
        return b""
    leaves, spec = tree_flatten(examples)
    if any(map(_is_part, leaves)):
        examples = spec.unflatten(each.detach().clone() if _is_part(each) else each for each in leaves)
    return pickled(examples, protocol)


def records_of(
    program: ExportedProgram, extra_files: dict[str, Any], opset_version: dict[str, int], protocol: int
) -> dict[str, bytes | UntypedStorage]:
    program.validate()
    weights = WeightWriter(protocol)
    weights.add("weights", program.state_dict)
    weights.add("constants", program.constants)
    extras = {}
    for name, contents in extra_files.items():
        if not isinstance(name, str) or not isinstance(contents, str | bytes):
            raise TypeError(f"save(): extra_files maps names to text or bytes, but has {name!r}: {type(contents)}")
        extras[f"extra/{name}"] = contents.encode() if isinstance(contents, str) else contents
    return {
        **weights.records,
        MODEL: json.dumps(_model(program, opset_version), separators=(",", ":")).encode(),
        EXAMPLES: _examples(program, protocol),
        **extras,
        "archive_format": b"pt2",
        "archive_version": b"0",
        ".data/version": b"6\n",
        "byteorder": sys.byteorder.encode(),
    }
