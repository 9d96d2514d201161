"""Rushlight: tensors and autograd that run PyTorch programs unchanged. Use it as `import rushlight as torch`."""

from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from . import _errors, _namespace, _tensor, autograd
from ._core import Size, Tensor, UntypedStorage
from ._devices.device import device, get_default_device, set_default_device
from ._dtypes import *
from ._layouts import *
from ._limits import finfo, iinfo
from ._ops import memory as _memory  # These two supply what the native core calls back.
from ._ops import strided as _strided
from ._ops.data import from_numpy
from ._ops.views import broadcast_shapes
from ._random import *
from ._tensor.attributes import is_tensor
from ._tensor.exchange import from_dlpack, to_dlpack
from ._tensor.printing import set_printoptions
from ._tensor.typed import set_default_tensor_type
from ._threads import get_num_threads, set_num_threads
from .autograd.grad_mode import *

newaxis = None

if TYPE_CHECKING:
    from . import (
        accelerator,
        amp,
        backends,
        compiler,
        cpu,
        cuda,
        debug,
        distributed,
        distributions,
        fft,
        func,
        futures,
        library,
        linalg,
        masked,
        mps,
        multiprocessing,
        nn,
        ops,
        optim,
        overrides,
        profiler,
        random,
        serialization,
        signal,
        special,
        storage,
        testing,
        types,
        utils,
        version,
        xpu,
    )
    from ._compile import compile
    from ._functions import *
    from ._ops.quantized import *
    from ._ops.samplers import _sample_dirichlet, _standard_gamma, _standard_gamma_grad
    from ._switches import *
    from ._top_level.device_modules import get_device_module
    from ._top_level.sparse import sparse_coo_tensor
    from .amp.autocast_mode import *
    from .amp.grad_scaler import GradScaler
    from .cuda import AcceleratorError, OutOfMemoryError
    from .func import vmap
    from .serialization import load, save
    from .storage import TypedStorage
    from .torch_version import __version__
else:
    globals().update(_tensor.typed.CPU_TYPES, __getattr__=_namespace.find, __dir__=_namespace.names)
del TYPE_CHECKING
