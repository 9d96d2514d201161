# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""NVIDIA GPUs. What concerns all GPUs holds for none, and what needs one raises the error that `to("cuda")` does."""
from typing import Any

from . import amp as amp
from . import memory as memory
from . import random as random
from . import streams as streams
from rushlight._base.errors import AcceleratorError as AcceleratorError
BFloat16Tensor: Any
BoolTensor: Any
ByteTensor: Any
from rushlight._tensor.typed import CUDA_TYPES as CUDA_TYPES
CharTensor: Any
DoubleTensor: Any
from rushlight.cuda.streams import Event as Event
from rushlight.cuda.streams import ExternalStream as ExternalStream
FloatTensor: Any
HalfTensor: Any
IntTensor: Any
LongTensor: Any
from rushlight._base.errors import OutOfMemoryError as OutOfMemoryError
ShortTensor: Any
from rushlight.cuda.streams import Stream as Stream
from rushlight.cuda.streams import StreamContext as StreamContext
from rushlight.cuda._gpus import current_device as current_device
from rushlight.cuda.streams import current_stream as current_stream
from rushlight.cuda.random import default_generators as default_generators
from rushlight.cuda.streams import default_stream as default_stream
from rushlight.cuda._gpus import device as device
from rushlight.cuda._gpus import device_count as device_count
from rushlight.cuda._gpus import device_of as device_of
from rushlight.cuda.memory import empty_cache as empty_cache
from rushlight.cuda._gpus import get_arch_list as get_arch_list
from rushlight.cuda._gpus import get_device_capability as get_device_capability
from rushlight.cuda._gpus import get_device_name as get_device_name
from rushlight.cuda._gpus import get_device_properties as get_device_properties
from rushlight.cuda.random import get_rng_state as get_rng_state
from rushlight.cuda.random import get_rng_state_all as get_rng_state_all
from rushlight.cuda._gpus import init as init
from rushlight.cuda.random import initial_seed as initial_seed
from rushlight.cuda._gpus import is_available as is_available
from rushlight.cuda._gpus import is_bf16_supported as is_bf16_supported
from rushlight.cuda._gpus import is_initialized as is_initialized
from rushlight.cuda._gpus import is_tf32_supported as is_tf32_supported
from rushlight.cuda.random import manual_seed as manual_seed
from rushlight.cuda.random import manual_seed_all as manual_seed_all
from rushlight.cuda.memory import max_memory_allocated as max_memory_allocated
from rushlight.cuda.memory import max_memory_reserved as max_memory_reserved
from rushlight.cuda.memory import mem_get_info as mem_get_info
from rushlight.cuda.memory import memory_allocated as memory_allocated
from rushlight.cuda.memory import memory_reserved as memory_reserved
from rushlight.cuda.memory import memory_stats as memory_stats
from rushlight.cuda.memory import memory_summary as memory_summary
from rushlight.cuda.memory import reset_max_memory_allocated as reset_max_memory_allocated
from rushlight.cuda.memory import reset_peak_memory_stats as reset_peak_memory_stats
from rushlight.cuda.random import seed as seed
from rushlight.cuda.random import seed_all as seed_all
from rushlight.cuda._gpus import set_device as set_device
from rushlight.cuda.memory import set_per_process_memory_fraction as set_per_process_memory_fraction
from rushlight.cuda.random import set_rng_state as set_rng_state
from rushlight.cuda.random import set_rng_state_all as set_rng_state_all
from rushlight.cuda.streams import set_stream as set_stream
from rushlight.cuda.streams import stream as stream
from rushlight.cuda._gpus import synchronize as synchronize
CUDAGraph: Any
graph: Any
is_current_stream_capturing: Any
