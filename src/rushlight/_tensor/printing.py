"""How tensors print."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from .. import _core
from .._base import dtypes as _dtypes
from .._base.scopes import Setting
from .._core import Tensor
from .._devices.device import get_default_device
from .._names.publish import method
from .subclasses import has_dispatch
from .wrappers import is_wrapper, memory_of

PROFILES: dict[str, dict[str, float]] = {
    "default": {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80},
    "short": {"precision": 2, "threshold": 1000, "edgeitems": 2, "linewidth": 80},
    "full": {"precision": 4, "threshold": math.inf, "edgeitems": 3, "linewidth": 80},
}
options: dict[str, Any] = {**PROFILES["default"], "sci_mode": None}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose the decimals shown, the element count above which only `edgeitems` per edge are, and the line width.

    `profile` is "default", "short" or "full". `sci_mode` forces scientific notation on or off, unless it is None.
    """
    if profile is not None and profile not in PROFILES:
        raise ValueError(f"set_printoptions(): profile must be one of {', '.join(PROFILES)}, not {profile!r}")
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    options.update(PROFILES.get(profile or "", {}), sci_mode=sci_mode)
    options.update({name: value for name, value in given.items() if value is not None})


class Column:
    """One notation and one width for all the real numbers of a tensor."""

    def __init__(self, numbers: list[Any], is_floating: bool) -> None:
        self.pattern, self.suffix = "", ""
        if is_floating:
            numbers = [number for number in numbers if number and math.isfinite(number)]
            sizes = [abs(number) for number in numbers]
            are_whole = all(number.is_integer() for number in numbers)
            is_scientific = bool(sizes) and (max(sizes) / min(sizes) > 1000 or max(sizes) > 1e8 or min(sizes) < 1e-4)
            if is_scientific if options["sci_mode"] is None else options["sci_mode"]:
                self.pattern = f".{options['precision']}e"
            else:
                self.pattern, self.suffix = (".0f", ".") if are_whole else (f".{options['precision']}f", "")
        self.width = max((len(self.bare(number)) for number in numbers), default=1)

    def bare(self, number: Any) -> str:
        return format(number, self.pattern) + (self.suffix if math.isfinite(number) else "")

    def __call__(self, number: Any) -> str:
        return self.bare(number).rjust(self.width)


class ComplexColumn:
    def __init__(self, numbers: list[complex]) -> None:
        self.real, self.imag = (
            Column([each.real for each in numbers], True),
            Column([each.imag for each in numbers], True),
        )
        self.width = self.real.width + self.imag.width + 1

    def __call__(self, number: complex) -> str:
        imag = self.imag.bare(number.imag)
        return f"{self.real(number.real)}{'' if imag[0] == '-' else '+'}{imag}j"


def _elements(tensor: Tensor) -> Any:
    """As nested lists. A wrapper gives its elements only one at a time."""
    if not is_wrapper(tensor):
        return tensor.tolist()
    return [*map(_elements, tensor)] if tensor.ndim else tensor.item()


def _edges_only(tensor: Tensor) -> Any:
    """The elements as nested lists, with an ellipsis for the middle of each long dimension."""
    edge = options["edgeitems"]
    if not tensor.ndim:
        return tensor.item()
    if len(tensor) <= 2 * edge:
        return [_edges_only(row) for row in tensor]
    return [*map(_edges_only, tensor[:edge]), ..., *map(_edges_only, tensor[len(tensor) - edge :])]


def _numbers(nested: Any) -> Iterator[Any]:
    if isinstance(nested, list):
        for part in nested:
            yield from _numbers(part)
    elif nested is not ...:
        yield nested


def _lay_out(nested: Any, ndim: int, column: Any, indent: int) -> str:
    if not ndim:
        return str(column(nested))
    if ndim > 1:
        parts = ("..." if part is ... else _lay_out(part, ndim - 1, column, indent + 1) for part in nested)
    else:
        cells = [" ..." if number is ... else column(number) for number in nested]
        per_line = max((options["linewidth"] - indent) // (column.width + 2), 1)
        parts = (", ".join(cells[first : first + per_line]) for first in range(0, len(cells), per_line))
    return "[" + ("," + "\n" * max(ndim - 1, 1) + " " * (indent + 1)).join(parts) + "]"


def format_elements(tensor: Tensor, indent: int) -> str:
    if not tensor.numel():
        return "[]"
    tensor = tensor if is_wrapper(tensor) else memory_of(tensor)
    nested = _edges_only(tensor) if tensor.numel() > options["threshold"] else _elements(tensor)
    numbers = list(_numbers(nested))
    column = ComplexColumn(numbers) if tensor.dtype.is_complex else Column(numbers, tensor.dtype.is_floating_point)
    return _lay_out(nested, tensor.ndim, column, indent)


def with_notes(prefix: str, elements: str, notes: list[str], on_new_line: bool = False) -> str:
    """Close the bracket after `notes`, which move to new lines where they do not fit."""
    text = prefix + elements
    used = options["linewidth"] if on_new_line else len(text.rpartition("\n")[2]) + 2
    for note in notes:
        fits = used + len(note) + 2 <= options["linewidth"]
        text += f", {note}" if fits else f",\n{' ' * len(prefix)}{note}"
        used = (used + 2 if fits else len(prefix)) + len(note)
    return text + ")"


def _notes(tensor: Tensor) -> Iterator[str]:
    default = _core.get_default_dtype()
    implied = [default]
    if tensor.device.type != get_default_device().type or tensor.is_cuda:
        yield f"device='{tensor.device}'"
    if tensor.is_meta or (not tensor.numel() and tensor.ndim != 1):
        yield f"size={tuple(tensor.shape)}"
    elif tensor.numel():
        implied += [
            _dtypes.int64,
            _dtypes.bool,
            _dtypes.complex128 if default is _dtypes.float64 else _dtypes.complex64,
        ]
    if tensor.dtype not in implied:
        yield f"dtype={tensor.dtype}"
    if tensor.grad_fn is not None:
        yield f"grad_fn=<{type(tensor.grad_fn).__name__}>"
    elif tensor.requires_grad:
        yield "requires_grad=True"


def describe(tensor: Tensor, prefix: str) -> str:
    with Setting(_core.thread_state, grad_enabled=False, modes=None, dispatch_modes=None):
        elements = "..." if tensor.is_meta else format_elements(tensor, len(prefix))
    return with_notes(prefix, elements, list(_notes(tensor)))


@method
def __repr__(self: Tensor) -> str:
    # A subclass that takes no part in operators, as parameters do not, prints as a plain tensor.
    is_plain = type(self) is Tensor or type(self).__torch_function__ is _core.hooks["no_override"]
    text = describe(self, "tensor(" if is_plain and not has_dispatch(self) else f"{type(self).__name__}(")
    return f"Parameter({text})" if vars(self).get("_is_param") else text


@method
def _repr_html_(self: Tensor) -> str | None:
    """What a notebook shows: the printed tensor, under its summary and a histogram."""
    from ..debug._notebook import as_html

    return as_html(self)


@method
def __format__(self: Tensor, format_spec: str) -> str:
    if not self.ndim and not self.is_meta:
        return format(self.item(), format_spec)
    if format_spec:
        raise TypeError(f"the format {format_spec!r} needs a 0-d tensor, but the shape is {list(self.shape)}")
    return str(self)
