"""NVIDIA GPUs. What concerns all GPUs holds for none, and what needs one raises the error that `to("cuda")` does."""

from __future__ import annotations

from .._base.errors import AcceleratorError, OutOfMemoryError
from .._names.loading import submodule_loader
from .._tensor.typed import CUDA_TYPES
from ._gpus import *
from .memory import *
from .random import *
from .streams import *

globals().update(CUDA_TYPES)
__getattr__ = submodule_loader(__name__)
