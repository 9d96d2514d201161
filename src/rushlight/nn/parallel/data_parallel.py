"""The wrapper that scripts put around a model in case there are several GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight

from ..._base.typing import DeviceLike, Tensor
from ..modules.module import Module


class DataParallel(Module):
    """Runs `module` on the whole batch: on the first of `device_ids` if there is a GPU, and otherwise where it is.

    To use several GPUs, use `DistributedDataParallel`.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike | None = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.device_ids = list(device_ids or [0])[:1] if rushlight.cuda.is_available() else []
        self.module = module.to(self.device_ids[0]) if self.device_ids else module
        self.output_device, self.dim = output_device, dim

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Call `module`, after moving the tensors among the arguments to its GPU."""
        if not self.device_ids:
            return self.module(*inputs, **kwargs)
        from ...utils._pytree import tree_map_only

        inputs, kwargs = tree_map_only(Tensor, lambda each: each.to(self.device_ids[0]), (inputs, kwargs))
        return tree_map_only(Tensor, lambda each: each.to(device=self.output_device), self.module(*inputs, **kwargs))
