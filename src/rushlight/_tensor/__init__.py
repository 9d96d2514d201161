"""The parts of `Tensor` that are not operators. Importing a module here attaches its methods."""

from . import arrays, attributes, copying, exchange, gpu, printing, storage, subclasses, typed, wrappers

__all__ = [
    "arrays",
    "attributes",
    "copying",
    "exchange",
    "gpu",
    "printing",
    "storage",
    "subclasses",
    "typed",
    "wrappers",
]
