"""Loads a program from its archive."""

from __future__ import annotations

import pickle
from collections import namedtuple
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from ..._devices import DeviceUnavailableError
from ...export.exported_program import ExportedProgram
from ...export.graph_signature import ExportGraphSignature, InputKind
from ...serialization import safe_globals
from ...serialization._archive import SIGNATURE, Records
from ...serialization._in_place import last_whole_contents
from ...serialization._wrong_kinds import WrongFileError, wrong_kind
from ...utils._pytree import SUPPORTED_SERIALIZED_TYPES, TreeSpec
from .formulas import FormulaReader
from .graph_reading import GraphReader
from .operators import find_target
from .signatures import read_call, read_input_spec, read_output_spec
from .values import EXAMPLES, MODEL, SCHEMA_VERSION, Damage, Json, brief, checked, listed, parse
from .weights import WeightReader, read_record, unpickled

# What Python raises when JSON has another structure than is expected of it.
_MISFITS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, StopIteration)
# Other zip files, by a record that each has.
_OTHER_KINDS = {
    "constants.pkl": "a TorchScript file; use jit.load",
    "data.pkl": "a checkpoint; use load",
    "archive_format": "a package with no program called 'model', such as one that AOTInductor compiled",
}


def _open(file: IO[bytes], mmap: bool) -> Records:
    stream = last_whole_contents(file)
    start, opening = stream.tell(), stream.read(512)
    stream.seek(start)
    if not opening.startswith(SIGNATURE):
        raise wrong_kind(opening, "an exported program")
    records = Records(stream, mmap and stream is file)
    if "data/weights/model.pt" in records.entries or "serialized_exported_program.json" in records.archive.namelist():
        raise WrongFileError("load(): this program was saved by a PyTorch before 2.9; save it again with a later one")
    if MODEL not in records.entries:
        kinds = (kind for name, kind in _OTHER_KINDS.items() if name in records.entries)
        found = next(kinds, f"a zip file that holds {brief(records.archive.namelist())}")
        raise WrongFileError(f"load(): this is not an exported program, but {found}")
    records.check_byte_order()
    return records


def _check_versions(saved: Json, expected: dict[str, int]) -> None:
    if (major := saved["schema_version"]["major"]) != SCHEMA_VERSION["major"]:
        raise NotImplementedError(f"load(): the file has version {brief(major)} of the format, and only 8 is supported")
    for space, version in expected.items():
        if (found := saved["opset_version"].get(space, version)) != version:
            raise RuntimeError(f"load(): the file has version {brief(found)} of {space}'s operators, not {version}")


def _drop_tokens(module: Json) -> None:
    """Tokens keep the operators with side effects in order, as running the nodes one by one does anyway."""
    graph, signature = module["graph"], module["signature"]
    for values, specs in ("inputs", "input_specs"), ("outputs", "output_specs"):
        if len(listed(graph[values])) != len(listed(signature[specs])):
            raise Damage(f"its graph has {len(graph[values])} {values}, and its signature {len(signature[specs])}")
        kept = [pair for pair in zip(graph[values], signature[specs], strict=True) if "token" not in pair[1]]
        graph[values], signature[specs] = [value for value, _ in kept], [spec for _, spec in kept]
    for node in listed(graph["nodes"]):
        if node["target"] == "torch.ops.higher_order.with_effects":
            _token, op, *inputs = node["inputs"]
            node.update(target=op["arg"]["as_operator"], inputs=inputs, outputs=node["outputs"][1:])
            for given, parameter in zip(inputs, find_target(node["target"])._schema.arguments, strict=False):
                given["name"] = given["name"] or parameter.name


def _check_weights(program: ExportedProgram) -> None:
    for node, spec in zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True):
        if spec.target is not None:
            value, described = program._value_of(spec), node.meta["val"]
            if value.shape != described.shape:
                raise Damage(f"{brief(spec.target)} has the size {list(value.shape)}, not {list(described.shape)}")


def _containers(spec: TreeSpec) -> Iterator[type]:
    """The classes in a form that the program has registered."""
    if (
        isinstance(cls := spec.context if spec.type is namedtuple else spec.type, type)
        and cls in SUPPORTED_SERIALIZED_TYPES
    ):
        yield from [cls] * (cls.__module__ not in ("builtins", "collections"))
    for child in spec.children_specs:
        yield from _containers(child)


def _read_examples(contents: bytes, in_spec: TreeSpec) -> Any:
    try:
        with safe_globals(list(_containers(in_spec))):
            return unpickled(contents)
    except pickle.UnpicklingError as error:
        advice = "To go on without them, set the program's example_inputs to None"
        raise pickle.UnpicklingError(f"the file's example inputs cannot be read safely. {advice}") from error


def _read_program(records: Records, expected_versions: dict[str, int]) -> ExportedProgram:
    saved = parse(records.read(MODEL))
    _check_versions(saved, expected_versions)
    module, is_ours = saved["graph_module"], "+rushlight" in checked(saved.get("torch_version", ""), str)
    formulas = FormulaReader(saved["range_constraints"], is_strict=is_ours)
    _drop_tokens(module)
    inputs, outputs = module["signature"]["input_specs"], module["signature"]["output_specs"]
    names = {
        at: checked(each["constant_input"]["name"], str) for at, each in enumerate(inputs) if "constant_input" in each
    }
    reader = GraphReader(module["graph"], formulas, names)
    signature = ExportGraphSignature(
        [read_input_spec(*each, reader.nodes) for each in zip(inputs, reader.inputs, strict=True)],
        [read_output_spec(each, reader.nodes) for each in outputs],
    )
    named_tuples = module.get("treespec_namedtuple_fields", {})
    calls = [read_call(each, named_tuples, reader.nodes) for each in listed(module["module_call_graph"])]
    weights = WeightReader(records)
    state, constants = weights.read("weights"), weights.read("constants")
    program = ExportedProgram(
        dict(reader.subgraphs), reader.graph, signature, state, formulas.range_constraints(), calls, None, constants
    )
    _check_weights(program)
    if "custom" in (metadata := module.get("metadata", {})):
        program.graph_module.meta["custom"] = parse(metadata["custom"])
    if not is_ours and (texts := listed(saved.get("guards_code", []))):  # Ours only repeat what the sizes say.
        from .guards import add_guards

        kinds = zip(reader.inputs, signature.input_specs, strict=True)
        given, call = [node for node, spec in kinds if spec.kind is InputKind.USER_INPUT], program._root_call
        add_guards(reader.graph, texts, given, call.in_spec, call.forward_arg_names or [])
    if EXAMPLES in records.entries and (contents := read_record(records, EXAMPLES)):
        # They may be of classes that this process lacks or does not trust, and few programs ask for them.
        program._read_examples = partial(_read_examples, contents, program.call_spec.in_spec)
    return program


def read(
    file: IO[bytes], extra_files: dict[str, Any] | None, expected_versions: dict[str, int], mmap: bool
) -> ExportedProgram:
    records = _open(file, mmap)
    try:
        program = _read_program(records, expected_versions)
    except DeviceUnavailableError as error:
        raise RuntimeError(
            "load(): the program was exported on a GPU, and there is none; export it on the CPU"
        ) from error
    except (Damage, RecursionError, *_MISFITS) as error:
        fault = "it is nested too deeply" if isinstance(error, RecursionError) else error
        fault = f"it lacks {brief(error.args[0])}" if isinstance(error, KeyError) else fault
        raise RuntimeError(f"load(): the exported program is damaged: {fault}") from error
    for name in records.entries if extra_files is not None else ():
        if name.startswith("extra/"):
            extra_files[name.removeprefix("extra/")] = _text_or_bytes(records.read(name))  # type: ignore[index]
    return program


def _text_or_bytes(contents: bytes) -> str | bytes:
    try:
        return contents.decode()
    except UnicodeDecodeError:
        return contents
