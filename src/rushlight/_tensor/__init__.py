"""The parts of `Tensor` that are not operators. Importing a module here attaches its methods."""

from . import arrays, attributes, copying, exchange, gpu, printing, sending, storage, subclasses, typed, wrappers

__all__ = [
    "arrays",
    "attributes",
    "copying",
    "exchange",
    "gpu",
    "printing",
    "sending",
    "storage",
    "subclasses",
    "typed",
    "wrappers",
]


def __getattr__(name: str) -> object:
    """PyTorch's pickles look for these here."""
    if name not in ("Tensor", "_rebuild_from_type", "_rebuild_from_type_v2"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .. import _utils

    return globals().setdefault(name, getattr(_utils, name))
