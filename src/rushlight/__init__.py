"""Rushlight: tensors and autograd that run PyTorch programs unchanged. Use it as `import rushlight as torch`."""

from . import _importing  # isort: skip
from math import e, inf, nan, pi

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

globals().update(_tensor.typed.CPU_TYPES, __getattr__=_namespace.find, __dir__=_namespace.names)
