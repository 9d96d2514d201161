"""Exports a model to ONNX. That needs the extra `onnx`, which is imported by the first export."""

from .._graph.onnx.errors import OnnxExporterError
from .._names.loading import submodule_loader
from ._state import (
    OperatorExportTypes,
    TrainingMode,
    is_in_onnx_export,
    register_custom_op_symbolic,
    select_model_mode_for_export,
    unregister_custom_op_symbolic,
)

__getattr__ = submodule_loader(__name__, {"export": "_export", "ONNXProgram": "_program"})
