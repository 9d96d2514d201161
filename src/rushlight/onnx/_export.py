"""`onnx.export`: captures a module in the parts that ONNX has, and lowers that graph."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from .._dispatch.callbacks import watchers
from .._dispatch.overloads import OpOverload, Tag
from .._dispatch.watching import Watcher
from .._graph.capture.frames import users_line
from .._graph.onnx.errors import OnnxExporterWarning, UnsupportedOperatorError
from ..export import ExportedProgram
from ._arguments import Example, named_axes
from ._program import ONNXProgram
from ._state import OperatorExportTypes, TrainingMode, is_exporting, select_model_mode_for_export, symbolics

OLDEST_OPSET, DEFAULT_OPSET = 11, 20


def _refuse_symbolic(what: str) -> None:
    raise UnsupportedOperatorError(
        f"onnx.export: {what} has a custom symbolic function, and those are not run. With dynamo=True, the operators "
        f"that it calls are exported in its place\n  {users_line()}"
    )


class _NoSymbolics(Watcher):
    def function(self, run: Callable[[], Any], ctx: Any, inputs: tuple[Any, ...]) -> Any:
        if is_exporting.get() and hasattr(ctx._forward_cls, "symbolic"):
            _refuse_symbolic(ctx._forward_cls.__name__)
        return run()


@contextmanager
def _exporting(is_older: bool) -> Iterator[None]:
    token, watcher = is_exporting.set(True), _NoSymbolics()
    watchers.extend([watcher] * is_older)
    try:
        yield
    finally:
        watchers[:] = [each for each in watchers if each is not watcher]
        is_exporting.reset(token)


def _captured(example: Example, opset: int) -> ExportedProgram:
    from .._graph.capture.capture import CaptureError
    from .._graph.onnx.rules import has_rule
    from .._graph.torchscript.modules import ScriptFunction, ScriptModule
    from ..export._capture import capture_program

    def check(name: str) -> None:
        if example.is_older and any(since <= opset for since in symbolics.get(name, ())):
            _refuse_symbolic(name)

    def keeps(overload: OpOverload) -> bool:
        check(overload._schema.name)
        # What reshapes a tensor in place has no parts that a capture could see.
        if not (is_kept := has_rule(overload) or Tag["inplace_view"] in overload.tags):
            opened.add(overload._opname.removeprefix("linalg_"))
        return is_kept

    # A graph or a script holds its own branches, so none needs to be taken on trust.
    is_traced = example.is_older and not isinstance(example.model, ExportedProgram | ScriptModule | ScriptFunction)
    opened: set[str] = set()
    try:
        with _exporting(example.is_older):
            call: Any = example.module, *example.call, example.specs
            program = capture_program(*call, narrows=True, as_trace=is_traced, keeps=keeps)
    except CaptureError as error:
        if names := [name for each in error.within if (name := each.partition(".")[0]) in opened]:
            reason = f"{names[0]}() has no ONNX form, and its parts cannot stand for it: {error}"
            raise UnsupportedOperatorError(f"onnx.export: {reason}") from None
        raise
    for node in program.graph.nodes:
        check(node.target._schema.name if isinstance(node.target, OpOverload) else "")
    return program


def _checked_opset(opset: int | None) -> int:
    try:
        newest = import_module("onnx.defs").onnx_opset_version()
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("onnx.export needs the extra: pip install 'rushlight[onnx]'", name="onnx") from error
    if opset is not None and (type(opset) is not int or not OLDEST_OPSET <= opset <= newest):
        raise ValueError(f"onnx.export: opset_version must be from {OLDEST_OPSET} to {newest}, not {opset!r}")
    return opset or DEFAULT_OPSET


def export(
    model: Any,
    args: Any = (),
    f: Any = None,
    *,
    kwargs: dict[str, Any] | None = None,
    verbose: bool | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    dynamo: bool = True,
    external_data: bool = True,
    dynamic_shapes: Any = None,
    custom_translation_table: Any = None,
    report: bool = False,
    optimize: bool = True,
    verify: bool = False,
    profile: bool = False,
    dump_exported_program: bool = False,
    artifacts_dir: str | os.PathLike[str] = ".",
    export_params: bool = True,
    keep_initializers_as_inputs: bool | None = False,
    dynamic_axes: Mapping[str, Any] | None = None,
    training: Any = TrainingMode.EVAL,
    operator_export_type: Any = OperatorExportTypes.ONNX,
    do_constant_folding: bool = True,
    custom_opsets: Mapping[str, int] | None = None,
    export_modules_as_functions: Any = False,
    autograd_inlining: bool = True,
) -> ONNXProgram | None:
    """Run a module, a function or an exported program on an example, and write what it does to `f` as an ONNX model.

    `dynamic_shapes` is as for `export.export`, where a string may stand for a `Dim`. `dynamic_axes` gives the same by
    the names of inputs and outputs. With `dynamo`, a branch on data is refused, the model keeps its mode, and the
    weights go to a second file unless `external_data` is False. Without, such a branch is warned of, the model is put
    in the mode `training`, there is one file up to 2 GB, and the result is None. `verify` compares the results in ONNX
    Runtime with the model's. The file holds only ONNX's own operators, so there is no fallback and no custom opset.
    """
    opset, input_names, output_names = _checked_opset(opset_version), list(input_names or ()), list(output_names or ())
    unsupported = {
        "custom_translation_table": custom_translation_table, "report": report, "profile": profile,
        "dump_exported_program": dump_exported_program,
        "operator_export_type=ONNX_ATEN": operator_export_type is OperatorExportTypes.ONNX_ATEN,
        "export_modules_as_functions": export_modules_as_functions, "autograd_inlining=False": not autograd_inlining,
    }  # fmt: skip
    if asked := [name for name, value in unsupported.items() if value]:
        raise NotImplementedError(f"onnx.export: {asked[0]} is not supported")
    if not dynamo and (f is None or dynamic_shapes):
        raise ValueError("onnx.export: dynamo=False needs a file, and takes dynamic_axes in place of dynamic_shapes")
    names = input_names + output_names
    if not all(isinstance(each, str) and each for each in names) or len(set(names)) < len(names):
        raise ValueError(f"onnx.export: the inputs and the outputs need names that differ, unlike {names}")
    from .._graph.onnx.model import Names, build

    example = Example(model, args, kwargs or {}, not dynamo, bool(dynamic_axes and not dynamic_shapes))
    axes = {name: named_axes(name, each) for name, each in (dynamic_axes or {}).items()}
    example.describe(input_names, dynamic_shapes, axes, output_names)
    keeps_mode = isinstance(model, ExportedProgram) or (dynamo and training is TrainingMode.EVAL)
    if keeps_mode and getattr(model, "training", False):
        warnings.warn("onnx.export: the model is in training mode; call eval() to serve it", OnnxExporterWarning, 2)
    with select_model_mode_for_export(example.module, TrainingMode.PRESERVE if keeps_mode else training):
        program = _captured(example, opset)
    given = Names(example.names, example.axes, output_names, axes, example.weight_names)
    made = ONNXProgram(build(program, given, opset, optimize and do_constant_folding, not dynamo), program)
    if verify:
        made._verify()
    if f is not None:
        made.save(
            f,
            include_initializers=export_params,
            keep_initializers_as_inputs=bool(keep_initializers_as_inputs),
            external_data=dynamo and external_data and isinstance(f, str | bytes | os.PathLike),
        )
    if verbose:
        print(import_module("onnx.printer").to_text(made._model.proto))
    return made if dynamo else None
