"""Writes events in the Trace Event Format, which Perfetto and Chrome read."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

GPU_ROW = 1  # It is shown as one more thread.


def _slice(event: Any, interval: Any, thread: int, category: str) -> dict[str, Any]:
    details = {
        "Input Dims": event.input_shapes, "Call stack": ";".join(event.stack), "FLOPs": event.flops,
        "CPU bytes": event.cpu_memory_usage, "CUDA bytes": event.device_memory_usage, "args": event._note,
    }  # fmt: skip
    # Both ends are rounded to the viewer's nanoseconds, so that no slice sticks out of the one around it.
    start, end = (round(each, 3) for each in interval)
    timing = {"ph": "X", "ts": start, "dur": round(end - start, 3), "tid": thread}
    return {"name": event.name, "cat": category, **timing, "args": {key: each for key, each in details.items() if each}}


def _records(events: Iterable[Any]) -> Iterator[dict[str, Any]]:
    rows, held = {}, {}
    for event in events:
        rows[event.thread] = f"thread {event.thread}"
        yield _slice(event, event.time_range, event.thread, "user_annotation" if event.is_user_annotation else "cpu_op")
        if event._device_range:
            rows[GPU_ROW] = "CUDA"
            yield _slice(event, event._device_range, GPU_ROW, "gpu_op")
        if event._memory:
            held[event.time_range.end] = event._memory
    for position, name in enumerate(("CPU memory", "CUDA memory")):
        before = 0
        for moment in sorted(held):
            if held[moment][position] != before:
                before = held[moment][position]
                yield {"name": name, "ph": "C", "ts": round(moment, 3), "tid": 0, "args": {"bytes": before}}
    yield {"name": "process_name", "ph": "M", "tid": 0, "args": {"name": "python"}}
    for thread, name in rows.items():
        yield {"name": "thread_name", "ph": "M", "tid": thread, "args": {"name": name}}


def write_trace(events: Iterable[Any], path: str | os.PathLike[str], metadata: dict[str, Any]) -> None:
    import gzip
    import json

    records = [record | {"pid": os.getpid()} for record in _records(events)]
    text = json.dumps({"traceEvents": records, "displayTimeUnit": "ms", **metadata}).encode()
    with open(path, "wb") as file:
        file.write(gzip.compress(text) if os.fspath(path).endswith(".gz") else text)
