"""Lays events out as text, under PyTorch's headings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

TIME_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0}
MEMORY_UNITS = {"GB": 2**30, "MB": 2**20, "KB": 2**10}
FLOP_UNITS = {"TFLOPs": 1e12, "GFLOPs": 1e9, "MFLOPs": 1e6, "KFLOPs": 1e3}

Columns = dict[str, Callable[[Any], str]]


def _unit_for(amount: float, units: dict[str, Any], smallest: str) -> str:
    return next((name for name, size in units.items() if abs(amount) >= size), smallest)


def format_time(microseconds: float, unit: str | None = None) -> str:
    unit = unit or _unit_for(microseconds, TIME_UNITS, "us")
    return f"{microseconds / TIME_UNITS[unit]:.3f}{unit}"


def _format_memory(field: str, row: Any) -> str:
    nbytes = getattr(row, field)
    unit = _unit_for(nbytes, MEMORY_UNITS, "")
    return f"{nbytes / MEMORY_UNITS[unit]:.2f} {unit}" if unit else f"{nbytes} B"


def _time_columns(label: str, field: str, whole: float, unit: str | None) -> Columns:
    own, total, mean = map(attrgetter, (f"self_{field}_time_total", f"{field}_time_total", f"{field}_time"))
    return {
        f"Self {label} %": lambda row: f"{own(row) / (whole or 1):.2%}",
        f"Self {label}": lambda row: format_time(own(row), unit),
        f"{label} total %": lambda row: f"{total(row) / (whole or 1):.2%}",
        f"{label} total": lambda row: format_time(total(row), unit),
        f"{label} time avg": lambda row: format_time(mean(row), unit),
    }


def _cut(text: str, width: int | None) -> str:
    return text if width is None or len(text) <= width else text[: max(width - 3, 0)] + "..."


def format_table(
    events: Sequence[Any], shown: Sequence[Any], widths: tuple[int | None, ...], time_unit: str | None
) -> str:
    """A column appears if any of `events` has something for it. `widths` bounds names, shapes and source lines."""
    if time_unit is not None and time_unit not in TIME_UNITS:
        raise ValueError(f"table(): time_unit must be one of {', '.join(TIME_UNITS)}, not {time_unit!r}")
    name_width, shapes_width, source_width = widths
    columns: Columns = {"Name": lambda row: _cut(row.key, name_width)}
    totals = []
    for label, field in ("CPU", "cpu"), ("CUDA", "device"):
        if whole := sum(getattr(each, f"self_{field}_time_total") for each in events):
            columns |= _time_columns(label, field, whole, time_unit)
            totals.append(f"Self {label} time total: {format_time(whole, time_unit)}")
    for label, field in ("CPU", "cpu_memory_usage"), ("CUDA", "device_memory_usage"):
        if any(map(attrgetter(field), events)):
            columns[f"{label} Mem"] = partial(_format_memory, field)
            columns[f"Self {label} Mem"] = partial(_format_memory, f"self_{field}")
    columns["# of Calls"] = lambda row: str(row.count)
    if any(each.input_shapes for each in events):
        columns["Input Shapes"] = lambda row: _cut(str(row.input_shapes), shapes_width)
    if most := max(each.flops for each in events):
        unit = _unit_for(most, FLOP_UNITS, "FLOPs")
        columns[f"Total {unit}"] = lambda row: f"{row.flops / FLOP_UNITS.get(unit, 1):.3f}" if row.flops else "--"

    lines = [[*columns], *([cell(row) for cell in columns.values()] for row in shown)]
    sizes = [max(map(len, column)) for column in zip(*lines, strict=True)]
    heading, *rows = ("  ".join(map(str.rjust, line, sizes)) for line in lines)
    rule = "  ".join("-" * size for size in sizes)
    if any(each.stack for each in events):
        # The end of a line of the stack says the most.
        stacks = ([_cut(line[::-1], source_width)[::-1] for line in row.stack] for row in shown)
        rows = [f"{row}  " + f"\n{' ' * len(row)}  ".join(stack) for row, stack in zip(rows, stacks, strict=True)]
        heading, rule = f"{heading}  Source Location", f"{rule}  ---------------"
    return "\n".join((rule, heading, rule, *rows, rule, *totals, ""))
