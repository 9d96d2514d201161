"""The operators, one file to a family. Importing a file defines its operators; `publish.py` makes them public."""


def __getattr__(name: str) -> type:
    """Libraries import the classes of `ops` from PyTorch's module of this name."""
    if name not in ("OpOverload", "OpOverloadPacket"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .._dispatch import overloads

    return getattr(overloads, name)
