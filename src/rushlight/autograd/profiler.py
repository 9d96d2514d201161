"""The older interface to `rushlight.profiler`."""

from __future__ import annotations

from typing import Any

from .. import profiler
from .._names.loading import submodule_loader
from ..profiler import ProfilerActivity, record_function
from ..profiler._events import EventList, FunctionEvent

__all__ = ["EventList", "FunctionEvent", "profile", "record_function"]

__getattr__ = submodule_loader(__name__)


class profile(profiler.profile):
    """`profiler.profile` with no schedule. It records nothing unless `enabled`, and times the CPU and `use_device`."""

    def __init__(
        self, enabled: bool = True, *, use_cuda: bool = False, use_device: str | None = None, **options: Any
    ) -> None:
        options.pop("use_kineto", None)  # It chooses between two ways of recording the same events.
        device = "cuda" if use_cuda else use_device or "cpu"
        if device not in ("cpu", "cuda"):
            raise ValueError(f"profile(): use_device must be 'cpu', 'cuda' or None, not {device!r}")
        super().__init__(activities=[ProfilerActivity.CPU, ProfilerActivity[device.upper()]], **options)
        self.enabled = enabled

    def _begin_scope(self) -> Any:
        return super()._begin_scope() if self.enabled else None

    def __str__(self) -> str:
        return "<unfinished profile>" if self._events is None else self.table()

    @property
    def function_events(self) -> EventList:
        """Every event."""
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that any event covers."""
        return self.events().self_cpu_time_total

    def table(self, *arguments: Any, **keywords: Any) -> str:
        """`EventList.table` of every event."""
        return self.events().table(*arguments, **keywords)

    def total_average(self) -> Any:
        """The sum of all the events."""
        return self.events().total_average()
