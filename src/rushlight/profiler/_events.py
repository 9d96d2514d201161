"""What a profile holds. Times are in microseconds, and memory is in bytes allocated less bytes freed."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from os import PathLike
from typing import Any, NamedTuple

from ._table import format_table, format_time
from ._trace import write_trace

DeviceType = Enum("DeviceType", "CPU CUDA", start=0)
MEASURES = ("cpu_time_total", "device_time_total", "cpu_memory_usage", "device_memory_usage")
SUMMED = ("count", "flops", *MEASURES, *(f"self_{name}" for name in MEASURES))


class Interval(NamedTuple):
    start: float
    end: float

    def elapsed_us(self) -> float:
        """The microseconds from start to end."""
        return self.end - self.start


class Measured:
    """A measure counts everything within an event, and its `self_` form leaves out the events within it."""

    key: str
    count = flops = 0
    cpu_time_total = self_cpu_time_total = device_time_total = self_device_time_total = 0.0
    cpu_memory_usage = self_cpu_memory_usage = device_memory_usage = self_device_memory_usage = 0
    cpu_parent: FunctionEvent | None = None
    input_shapes: Any = ()
    stack: Any = ()
    is_user_annotation = is_async = False
    device_type = DeviceType.CPU

    @property
    def cpu_time(self) -> float:
        """The mean time of a call."""
        return self.cpu_time_total / max(self.count, 1)

    @property
    def device_time(self) -> float:
        """The mean time of a call on the GPU."""
        return self.device_time_total / max(self.count, 1)

    def __getattr__(self, name: str) -> Any:
        """`cuda` is the older word for `device`, and a time has a printed form that ends in `_str`."""
        if "cuda" in name:
            return getattr(self, name.replace("cuda", "device"))
        if "time" in name and name.endswith("_str"):
            return format_time(getattr(self, name.removesuffix("_str")))
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __repr__(self) -> str:
        times = f"cpu_time_total={self.cpu_time_total_str} self_cpu_time_total={self.self_cpu_time_total_str}"
        return f"<{type(self).__name__} key={self.key} count={self.count} {times}>"


class FunctionEvent(Measured):
    """One call of an operator, step of a backward pass, or `record_function` block."""

    count = 1
    id: int
    thread: int
    time_range: Interval
    _device_range: Interval | None = None
    _memory: tuple[int, int] | None = None  # What all tensors held at its end, on the CPU and the GPU.
    _note: str | None = None

    def __init__(self, name: str) -> None:
        self.name = self.key = name
        self.cpu_children: list[FunctionEvent] = []


class FunctionEventAvg(Measured):
    """The sum of several events."""

    def __init__(self, key: str = "Total") -> None:
        self.key = key

    def add(self, other: Measured) -> FunctionEventAvg:
        """Count an event, or another sum, in."""
        for name in SUMMED:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self


class EventList(list[Any]):
    """Events in the order of their starts, or their sums."""

    def __str__(self) -> str:
        return self.table()

    @property
    def self_cpu_time_total(self) -> float:
        """The time that any event covers."""
        return sum(each.self_cpu_time_total for each in self)

    def key_averages(self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0) -> EventList:
        """One sum for each name, or for each name with the same shapes or the same innermost lines of the program."""
        sums: dict[Any, FunctionEventAvg] = {}
        for event in self:
            shapes, stack = event.input_shapes if group_by_input_shapes else [], event.stack[:group_by_stack_n]
            group = event.key, str(shapes), *stack
            if group not in sums:
                made = sums[group] = FunctionEventAvg(event.key)
                made.input_shapes, made.stack, made.cpu_parent = shapes, stack, event.cpu_parent
                made.is_user_annotation = event.is_user_annotation
            sums[group].add(event)
            if event.cpu_parent is None:
                sums[group].cpu_parent = None
        return EventList(sums.values())

    def total_average(self) -> FunctionEventAvg:
        """The sum of all the events."""
        total = FunctionEventAvg()
        for event in self:
            total.add(event)
        return total

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """A row for each event, with the largest of the field `sort_by` first. A negative `row_limit` shows all.

        `time_unit` is "s", "ms" or "us", or None to suit each time.
        """
        rows: Iterable[Measured] = (
            sorted(self, key=lambda row: getattr(row, sort_by), reverse=True) if sort_by else self
        )
        shown = [row for row in rows if not (top_level_events_only and row.cpu_parent)]
        widths = max_name_column_width, max_shapes_column_width, max_src_column_width
        text = format_table(self, shown if row_limit < 0 else shown[:row_limit], widths, time_unit) if self else ""
        return f"{header}\n{text}" if header and text else text

    def export_chrome_trace(self, path: str | PathLike[str]) -> None:
        """Write a trace that ui.perfetto.dev opens. It is compressed if the name ends in `.gz`."""
        write_trace(self, path, {})

    def export_stacks(self, path: str | PathLike[str], metric: str = "self_cpu_time_total") -> None:
        """Write a line for each event, in the folded form that flame graphs are drawn from. It needs `with_stack`."""
        if metric.replace("cuda", "device") not in ("self_cpu_time_total", "self_device_time_total"):
            raise ValueError(f"the metric must be self_cpu_time_total or self_cuda_time_total, not {metric!r}")
        if not all(event.stack for event in self):
            raise AssertionError("export_stacks() needs a profile that was made with with_stack=True")
        with open(path, "w", encoding="utf-8") as file:
            for event in self:
                calls = (each.replace(";", "_").replace(" ", "_") for each in (*event.stack[::-1], event.key))
                print(";".join(calls), round(getattr(event, metric)), file=file)
