"""The wrapper that scripts put around a model in case there are several GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._typing import DeviceLike
from ..modules.module import Module


class DataParallel(Module):
    """Runs `module` on the whole batch, where it is. This is what PyTorch does on a machine without a GPU."""

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike | None = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module = module
        self.device_ids: list[DeviceLike] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)
