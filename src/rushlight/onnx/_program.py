"""An exported ONNX model, to save or to run."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .._base.dtypes import float64
from .._core import Tensor
from .._graph.onnx.errors import OnnxExporterError
from .._ops.memory.data import as_tensor
from .._ops.numbers.complex_views import view_as_real
from ..serialization._files import Tape, check_stream, is_path
from ..serialization._paths import write_path
from ..utils._pytree import tree_leaves

if TYPE_CHECKING:
    from .._graph.onnx.model import Model
    from ..export import ExportedProgram


def _on_cpu(model: str | bytes) -> Any:
    return import_module("onnxruntime").InferenceSession(model, providers=["CPUExecutionProvider"])


def _in_reals(value: Any) -> Tensor:
    tensor = as_tensor(value, dtype=float64 if type(value) is float else None)
    return view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


class ONNXProgram:
    """What `onnx.export` returns. It shares the module's weights. Calling it needs the package `onnxruntime`."""

    def __init__(self, model: Model, exported_program: ExportedProgram) -> None:
        self._model, self.exported_program = model, exported_program
        self._session: Any = None

    def _proto(self, has_weights: bool, lists_weights: bool, external: Any) -> Any:
        from .._graph.onnx import writing

        proto, tensors, weights, _ = self._model
        listed = weights if lists_weights or not has_weights else ()
        inputs = [writing.value_info(name, tensors[name].dtype, tensors[name].shape) for name in listed]
        return writing.with_tensors(proto, self._tensors(has_weights), inputs, external)

    def _tensors(self, has_weights: bool) -> dict[str, Tensor]:
        left_out = set(() if has_weights else self._model.weights)
        return {name: each for name, each in self._model.tensors.items() if name not in left_out}

    @property
    def model_proto(self) -> Any:
        """A new `onnx.ModelProto` that holds the weights."""
        return self._proto(True, False, {})

    def save(
        self,
        destination: Any,
        *,
        include_initializers: bool = True,
        keep_initializers_as_inputs: bool = False,
        external_data: bool | None = None,
    ) -> None:
        """Write to a binary stream, or atomically to a path. Weights that are left out become inputs.

        With `external_data`, and always above 2 GB, the weights go to a second file, whose name has ".data" added.
        """
        from .._graph.onnx import writing

        tensors, layout = self._tensors(include_initializers), {}
        if external_data or writing.is_too_large(self._model.proto, tensors):
            if not is_path(destination):
                raise ValueError("save(): external data, which a model above 2 GB needs, takes a path, not a stream")
            layout = writing.external_layout(tensors, data_path := f"{os.fsdecode(destination)}.data")
        message = self._proto(include_initializers, keep_initializers_as_inputs, layout).SerializeToString()

        def write_data(stream: Tape) -> None:
            for name, place in layout.items():
                stream.write(bytes(place["offset"] - stream.tell()))
                stream.write(writing.bytes_of(tensors[name]))

        def write(stream: Tape) -> None:
            stream.write(message)
            stream.flush()
            if layout:  # Inside the model's own save, so that neither file is replaced until both are whole.
                write_path(data_path, write_data, max(each["offset"] + each["length"] for each in layout.values()))

        if is_path(destination):
            write_path(os.fsdecode(destination), write, len(message))
        else:
            check_stream(destination, "save", "write", "flush")
            write(Tape(destination))

    def optimize(self) -> None:
        """Nothing is left to do: the export has shared equal nodes, dropped unused ones and folded constants."""

    def initialize_inference_session(self, initializer: Callable[[str | bytes], Any] = _on_cpu) -> None:
        """Start the session that calls use. `initializer` gets the model's bytes, or above 2 GB its path."""
        from .._graph.onnx.writing import is_too_large

        if not is_too_large(self._model.proto, self._model.tensors):
            self._session = initializer(self.model_proto.SerializeToString())
            return
        self._folder = tempfile.TemporaryDirectory()
        self.save(path := os.path.join(self._folder.name, "model.onnx"))
        self._session = initializer(path)

    def release(self) -> None:
        """End the session."""
        self._session = None

    def __call__(self, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """The outputs in ONNX Runtime, for arguments like the example's."""
        keywords = self.exported_program.call_spec.in_spec.child(1).context
        leaves = tree_leaves((args, {name: kwargs[name] for name in keywords if name in kwargs} | kwargs))
        if len(leaves) != (count := self.exported_program.call_spec.in_spec.num_leaves):
            raise TypeError(
                f"the model was exported for {count} arguments, counting nested ones, but got {len(leaves)}"
            )
        if not self._session:
            self.initialize_inference_session()
        inputs = zip(self._model.proto.graph.input, self._model.fed, strict=True)
        feeds = {each.name: _in_reals(leaves[at]).numpy(force=True) for each, at in inputs}
        return tuple(map(as_tensor, self._session.run(None, feeds)))

    def call_reference(self, *args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """The outputs in ONNX's own reference implementation."""
        kept, self._session = self._session, import_module("onnx.reference").ReferenceEvaluator(self.model_proto)
        try:
            return self(*args, **kwargs)
        finally:
            self._session = kept

    def _verify(self) -> None:
        args, kwargs = self.exported_program.example_inputs or ((), {})
        found, results = self(*args, **kwargs), tree_leaves(self.exported_program.module()(*args, **kwargs))
        expected = [
            _in_reals(each).detach().cpu() for each in results if each is not None and not isinstance(each, str)
        ]
        for output, ours, theirs in zip(self._model.proto.graph.output, found, expected, strict=True):
            tolerance = 1e-3 if theirs.itemsize > 2 else 5e-2
            if ours.shape != theirs.shape or not ours.double().allclose(theirs.double(), tolerance, tolerance, True):
                raise OnnxExporterError(f"onnx.export: {output.name} differs in ONNX Runtime")
