"""The exporter's errors, apart from the rest so that naming them needs no ONNX."""


class OnnxExporterWarning(UserWarning):
    """The model is exported, but may not be what was meant."""


class OnnxExporterError(RuntimeError):
    """The model cannot be exported."""


class UnsupportedOperatorError(OnnxExporterError):
    """Something that the results depend on has no ONNX form."""


class SymbolicValueError(OnnxExporterError):
    """For programs that catch it. An argument with no ONNX form gives an `UnsupportedOperatorError` here."""
