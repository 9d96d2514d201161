"""What `onnx.export` raises."""

from .._graph.onnx.errors import OnnxExporterError, OnnxExporterWarning, SymbolicValueError, UnsupportedOperatorError

__all__ = ["OnnxExporterError", "OnnxExporterWarning", "SymbolicValueError", "UnsupportedOperatorError"]
