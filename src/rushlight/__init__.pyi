# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""Rushlight: tensors and autograd that run PyTorch programs unchanged. Use it as `import rushlight as torch`."""
import builtins
from typing import Any

from . import accelerator as accelerator
from . import amp as amp
from . import array_api as array_api
from . import autograd as autograd
from . import backends as backends
from . import compiler as compiler
from . import cpu as cpu
from . import cuda as cuda
from . import debug as debug
from . import distributed as distributed
from . import distributions as distributions
from . import export as export
from . import fft as fft
from . import func as func
from . import functional as functional
from . import futures as futures
from . import fx as fx
from . import hub as hub
from . import jit as jit
from . import library as library
from . import linalg as linalg
from . import masked as masked
from . import mps as mps
from . import multiprocessing as multiprocessing
from . import nn as nn
from . import onnx as onnx
from . import ops as ops
from . import optim as optim
from . import overrides as overrides
from . import profiler as profiler
from . import random as random
from . import return_types as return_types
from . import serialization as serialization
from . import signal as signal
from . import sparse as sparse
from . import special as special
from . import storage as storage
from . import testing as testing
from . import torch_version as torch_version
from . import types as types
from . import utils as utils
from . import version as version
from . import xpu as xpu
from ._functions import *
from rushlight._base.errors import AcceleratorError as AcceleratorError
from rushlight._dispatch.schema import Argument as Argument
BFloat16Storage: Any
BFloat16Tensor: Any
BoolStorage: Any
BoolTensor: Any
from rushlight._dispatch.schema_types import BoolType as BoolType
ByteStorage: Any
ByteTensor: Any
CharStorage: Any
CharTensor: Any
ComplexDoubleStorage: Any
ComplexFloatStorage: Any
from rushlight._dispatch.schema_types import DeviceObjType as DeviceObjType
DoubleStorage: Any
DoubleTensor: Any
FloatStorage: Any
FloatTensor: Any
from rushlight._dispatch.schema_types import FloatType as FloatType
from rushlight._dispatch.schema import FunctionSchema as FunctionSchema
from rushlight._base.generators import Generator as Generator
from rushlight.amp.grad_scaler import GradScaler as GradScaler
HalfStorage: Any
HalfTensor: Any
IntStorage: Any
IntTensor: Any
from rushlight._dispatch.schema_types import IntType as IntType
from rushlight._dispatch.schema_types import ListType as ListType
LongStorage: Any
LongTensor: Any
from rushlight._dispatch.schema_types import NumberType as NumberType
from rushlight._dispatch.schema_types import OptionalType as OptionalType
from rushlight._base.errors import OutOfMemoryError as OutOfMemoryError
QInt32Storage: Any
QInt8Storage: Any
QUInt4x2Storage: Any
QUInt8Storage: Any
ShortStorage: Any
ShortTensor: Any
from rushlight._core import Size as Size
from rushlight._dispatch.schema_types import StringType as StringType
from rushlight._graph.symbols import SymBool as SymBool
from rushlight._graph.symbols import SymFloat as SymFloat
from rushlight._graph.symbols import SymInt as SymInt
from rushlight._dispatch.overloads import Tag as Tag
from rushlight._core import Tensor as Tensor
from rushlight._dispatch.schema_types import TensorType as TensorType
from rushlight._dispatch.schema_types import Type as Type
from rushlight.storage import TypedStorage as TypedStorage
from rushlight._core import UntypedStorage as UntypedStorage
from rushlight._base.switches import are_deterministic_algorithms_enabled as are_deterministic_algorithms_enabled
from rushlight.amp.autocast_mode import autocast as autocast
from rushlight._base.dtypes import bfloat16 as bfloat16
from rushlight._base.dtypes import bool as bool
from rushlight._ops.shape.views import broadcast_shapes as broadcast_shapes
from rushlight._base.dtypes import can_cast as can_cast
from rushlight._base.dtypes import cdouble as cdouble
from rushlight._base.dtypes import cfloat as cfloat
from rushlight._base.dtypes import chalf as chalf
from rushlight._base.layouts import channels_last as channels_last
from rushlight._base.layouts import channels_last_3d as channels_last_3d
from rushlight.amp.autocast_mode import clear_autocast_cache as clear_autocast_cache
from rushlight._graph.compile import compile as compile
from rushlight._base.dtypes import complex128 as complex128
from rushlight._base.dtypes import complex32 as complex32
from rushlight._base.dtypes import complex64 as complex64
from rushlight._graph.control_flow import cond as cond
from rushlight._base.layouts import contiguous_format as contiguous_format
from rushlight._base.generators import default_generator as default_generator
from rushlight._devices.device import device as device
from rushlight._base.dtypes import double as double
from rushlight._base.dtypes import dtype as dtype
e: builtins.float
from rushlight.autograd.grad_mode import enable_grad as enable_grad
from rushlight._base.limits import finfo as finfo
from rushlight._base.dtypes import float as float
from rushlight._base.dtypes import float16 as float16
from rushlight._base.dtypes import float32 as float32
from rushlight._base.dtypes import float4_e2m1fn_x2 as float4_e2m1fn_x2
from rushlight._base.dtypes import float64 as float64
from rushlight._base.dtypes import float8_e4m3fn as float8_e4m3fn
from rushlight._base.dtypes import float8_e4m3fnuz as float8_e4m3fnuz
from rushlight._base.dtypes import float8_e5m2 as float8_e5m2
from rushlight._base.dtypes import float8_e5m2fnuz as float8_e5m2fnuz
from rushlight._base.dtypes import float8_e8m0fnu as float8_e8m0fnu
from rushlight._tensor.exchange import from_dlpack as from_dlpack
from rushlight._ops.memory.data import from_numpy as from_numpy
from rushlight.amp.autocast_mode import get_autocast_cpu_dtype as get_autocast_cpu_dtype
from rushlight.amp.autocast_mode import get_autocast_dtype as get_autocast_dtype
from rushlight.amp.autocast_mode import get_autocast_gpu_dtype as get_autocast_gpu_dtype
from rushlight._devices.device import get_default_device as get_default_device
from rushlight._base.dtypes import get_default_dtype as get_default_dtype
from rushlight._base.switches import get_deterministic_debug_mode as get_deterministic_debug_mode
from rushlight._top_level.device_modules import get_device_module as get_device_module
from rushlight._base.switches import get_float32_matmul_precision as get_float32_matmul_precision
from rushlight._base.switches import get_num_interop_threads as get_num_interop_threads
from rushlight._base.threads import get_num_threads as get_num_threads
from rushlight._base.generators import get_rng_state as get_rng_state
from rushlight._base.dtypes import half as half
from rushlight._base.limits import iinfo as iinfo
inf: builtins.float
from rushlight.autograd.grad_mode import inference_mode as inference_mode
from rushlight._base.generators import initial_seed as initial_seed
from rushlight._base.dtypes import int as int
from rushlight._base.dtypes import int16 as int16
from rushlight._base.dtypes import int32 as int32
from rushlight._base.dtypes import int64 as int64
from rushlight._base.dtypes import int8 as int8
from rushlight.autograd.anomaly_mode import is_anomaly_check_nan_enabled as is_anomaly_check_nan_enabled
from rushlight.autograd.anomaly_mode import is_anomaly_enabled as is_anomaly_enabled
from rushlight.amp.autocast_mode import is_autocast_cache_enabled as is_autocast_cache_enabled
from rushlight.amp.autocast_mode import is_autocast_cpu_enabled as is_autocast_cpu_enabled
from rushlight.amp.autocast_mode import is_autocast_enabled as is_autocast_enabled
from rushlight._base.switches import is_deterministic_algorithms_warn_only_enabled as is_deterministic_algorithms_warn_only_enabled
from rushlight._core import is_grad_enabled as is_grad_enabled
from rushlight._core import is_inference_mode_enabled as is_inference_mode_enabled
from rushlight._top_level.kinds import is_storage as is_storage
from rushlight._tensor.attributes import is_tensor as is_tensor
from rushlight._base.layouts import layout as layout
from rushlight.serialization import load as load
from rushlight._base.dtypes import long as long
from rushlight._base.generators import manual_seed as manual_seed
from rushlight._base.layouts import memory_format as memory_format
nan: builtins.float
from rushlight.array_api import newaxis as newaxis
from rushlight.autograd.grad_mode import no_grad as no_grad
from rushlight._kinds.quantized import per_channel_affine as per_channel_affine
from rushlight._kinds.quantized import per_channel_affine_float_qparams as per_channel_affine_float_qparams
from rushlight._kinds.quantized import per_channel_symmetric as per_channel_symmetric
from rushlight._kinds.quantized import per_tensor_affine as per_tensor_affine
from rushlight._kinds.quantized import per_tensor_symmetric as per_tensor_symmetric
pi: builtins.float
from rushlight._base.layouts import preserve_format as preserve_format
from rushlight._base.dtypes import promote_types as promote_types
from rushlight._base.dtypes import qint32 as qint32
from rushlight._base.dtypes import qint8 as qint8
from rushlight._kinds.quantized import qscheme as qscheme
from rushlight._base.dtypes import quint4x2 as quint4x2
from rushlight._base.dtypes import quint8 as quint8
from rushlight.serialization import save as save
from rushlight._base.generators import seed as seed
from rushlight.autograd.anomaly_mode import set_anomaly_enabled as set_anomaly_enabled
from rushlight.amp.autocast_mode import set_autocast_cache_enabled as set_autocast_cache_enabled
from rushlight.amp.autocast_mode import set_autocast_dtype as set_autocast_dtype
from rushlight.amp.autocast_mode import set_autocast_enabled as set_autocast_enabled
from rushlight._devices.device import set_default_device as set_default_device
from rushlight._base.dtypes import set_default_dtype as set_default_dtype
from rushlight._tensor.typed import set_default_tensor_type as set_default_tensor_type
from rushlight._base.switches import set_deterministic_debug_mode as set_deterministic_debug_mode
from rushlight._base.switches import set_float32_matmul_precision as set_float32_matmul_precision
from rushlight._base.switches import set_flush_denormal as set_flush_denormal
from rushlight.autograd.grad_mode import set_grad_enabled as set_grad_enabled
from rushlight._base.switches import set_num_interop_threads as set_num_interop_threads
from rushlight._base.threads import set_num_threads as set_num_threads
from rushlight._tensor.printing import set_printoptions as set_printoptions
from rushlight._base.generators import set_rng_state as set_rng_state
from rushlight._base.dtypes import short as short
from rushlight._base.layouts import sparse_bsc as sparse_bsc
from rushlight._base.layouts import sparse_bsr as sparse_bsr
from rushlight._base.layouts import sparse_coo as sparse_coo
from rushlight._base.layouts import sparse_csc as sparse_csc
from rushlight._base.layouts import sparse_csr as sparse_csr
from rushlight._base.layouts import strided as strided
from rushlight._graph.symbols import sym_float as sym_float
from rushlight._graph.symbols import sym_int as sym_int
from rushlight._graph.symbols import sym_ite as sym_ite
from rushlight._graph.symbols import sym_max as sym_max
from rushlight._graph.symbols import sym_min as sym_min
from rushlight._graph.symbols import sym_not as sym_not
from rushlight._graph.symbols import sym_sqrt as sym_sqrt
from rushlight._graph.symbols import sym_sum as sym_sum
from rushlight._tensor.exchange import to_dlpack as to_dlpack
from rushlight._top_level.kinds import typename as typename
from rushlight._base.dtypes import uint16 as uint16
from rushlight._base.dtypes import uint32 as uint32
from rushlight._base.dtypes import uint64 as uint64
from rushlight._base.dtypes import uint8 as uint8
from rushlight._base.switches import use_deterministic_algorithms as use_deterministic_algorithms
from rushlight.func._vmap import vmap as vmap
from rushlight._graph.control_flow import while_loop as while_loop
from rushlight.torch_version import __version__ as __version__
from rushlight._top_level.assertions import _assert as _assert
from rushlight._top_level.assertions import _check as _check
def _sample_dirichlet(input: Tensor, generator: Generator | None = None, *, out: Any = None) -> Tensor:
    """Shares that sum to 1 along the last dimension, from the Dirichlet distributions of these concentrations."""
def _standard_gamma(input: Tensor, generator: Generator | None = None, *, out: Any = None) -> Tensor:
    """Positive numbers from the gamma distributions that have these shapes and rate 1."""
Event: Any
PyTorchFileReader: Any
ScriptFunction: Any
ScriptMethod: Any
ScriptModule: Any
ScriptObject: Any
Stream: Any
ao: Any
jagged: Any
legacy_contiguous_format: Any
nested: Any
quantization: Any
