"""Wrappers that spread a batch over devices."""

from typing import TYPE_CHECKING

from ..._names.loading import submodule_loader
from .data_parallel import DataParallel

__all__ = ["DataParallel", "DistributedDataParallel"]

if TYPE_CHECKING:
    from .distributed import DistributedDataParallel
else:
    __getattr__ = submodule_loader(__name__, {"DistributedDataParallel": "distributed"})
