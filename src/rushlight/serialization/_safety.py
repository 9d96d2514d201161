"""What a file may name if it is to run no code: what is listed here, and what the user has allowed."""

from __future__ import annotations

import pickle
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

from .._base import dtypes as _dtypes
from .._tensor.typed import CPU_TYPES, TYPE_NAMES
from . import _numpy
from ._names import saved_name


def _latin_bytes(text: str, encoding: str) -> bytes:
    """Early pickle protocols spell bytes as a call of `_codecs.encode`."""
    if encoding != "latin1":
        raise pickle.UnpicklingError(f"load(): saved bytes must be in latin1, not {encoding!r}")
    return text.encode(encoding)


def _copying(kind: type) -> Callable[..., Any]:
    """Given a number, `bytes` and `bytearray` would take that much memory."""

    def construct(contents: Any = b"", *encoding: Any) -> Any:
        if isinstance(contents, str) and encoding in (("latin-1",), ("latin1",)):
            return kind(contents, *encoding)
        if not isinstance(contents, bytes) or encoding:
            raise pickle.UnpicklingError(f"load(): saved {kind.__name__} must be given by their contents")
        return kind(contents)

    return construct


def _of_integers(kind: type) -> Callable[..., Any]:
    def construct(*bounds: Any) -> Any:
        if not all(isinstance(bound, int | None) for bound in bounds):
            raise pickle.UnpicklingError(f"load(): a saved {kind.__name__} must be made of integers")
        return kind(*bounds)

    return construct


# A `defaultdict` names these to make its values.
FACTORIES = bool, dict, float, int, list, str, tuple
PLAIN: dict[str, Any] = {
    "_codecs.encode": _latin_bytes, "builtins.Ellipsis": ...,
    **{f"collections.{kind.__name__}": kind for kind in (Counter, OrderedDict, defaultdict, deque)},
    **{f"builtins.{kind.__name__}": kind for kind in (complex, frozenset, set, *FACTORIES)},
    **{f"builtins.{kind.__name__}": _copying(kind) for kind in (bytearray, bytes)},
    **{f"builtins.{kind.__name__}": _of_integers(kind) for kind in (range, slice)},
    **_numpy.FUNCTIONS,
}  # fmt: skip
REBUILT = """
    tensor tensor_v2 tensor_v3 parameter parameter_with_state qtensor sparse_tensor meta_tensor_no_storage
    device_tensor_from_cpu_tensor device_tensor_from_numpy xla_tensor wrapper_subclass
"""
CONSTANTS = """
    per_tensor_affine per_tensor_symmetric per_channel_affine per_channel_symmetric per_channel_affine_float_qparams
    contiguous_format preserve_format channels_last channels_last_3d
"""
TENSOR_PARTS = {
    "torch.Size", "torch.device", "torch.torch_version.TorchVersion",
    "torch._tensor._rebuild_from_type_v2", "torch.serialization._get_layout",
    *(f"torch.nn.parameter.{name}" for name in ("Parameter", "UninitializedBuffer", "UninitializedParameter")),
    *(f"torch._utils._rebuild_{name}" for name in REBUILT.split()),
    *(f"torch.{name}" for name in (*_dtypes.BY_NAME, *CONSTANTS.split())),
}  # fmt: skip
# Checkpoints only name these classes. A call would take as much memory as it claims, and show what that held.
NEVER_CALLED = {
    "torch.Tensor", "torch.storage.TypedStorage", "torch.storage.UntypedStorage", *_numpy.TYPES,
    *(f"torch{place}.{name}" for name in (*TYPE_NAMES.values(), *CPU_TYPES) for place in ("", ".cuda")),
}  # fmt: skip

_allowed: list[Any] = []


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` use these classes and functions. An item may also be a pair of one and its name in the file."""
    _allowed.extend(item for item in list(safe_globals) if item not in _allowed)


def get_safe_globals() -> list[Any]:
    """What `add_safe_globals` has allowed."""
    return list(_allowed)


def clear_safe_globals() -> None:
    """Forget what `add_safe_globals` has allowed."""
    _allowed.clear()


class safe_globals:
    """As `add_safe_globals`, for the length of a `with` block."""

    def __init__(self, safe_globals: Iterable[Any]) -> None:
        self.safe_globals = list(safe_globals)

    def __enter__(self) -> None:
        self._added = [item for item in self.safe_globals if item not in _allowed]
        add_safe_globals(self._added)

    def __exit__(self, *exception: object) -> None:
        _allowed[:] = [item for item in _allowed if item not in self._added]


def _entry(item: Any) -> tuple[str, Any]:
    if isinstance(item, tuple):
        return item[1], item[0]
    name = getattr(item, "__qualname__", None) or item.__name__
    return ".".join(saved_name(item) or (item.__module__, name)), item


def allowed_by_name() -> dict[str, Any]:
    return dict(map(_entry, _allowed))
