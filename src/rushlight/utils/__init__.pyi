# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""Utilities, each loaded on first use."""
from typing import Any

from . import checkpoint as checkpoint
from . import data as data
from . import dlpack as dlpack
from . import flop_counter as flop_counter
from . import hooks as hooks
from . import model_zoo as model_zoo
from . import module_tracker as module_tracker
from . import tensorboard as tensorboard
from rushlight.utils._swap import swap_tensors as swap_tensors
cpp_extension: Any
