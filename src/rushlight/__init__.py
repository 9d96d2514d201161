"""Rushlight: tensors and autograd that run PyTorch programs unchanged. Use it as `import rushlight as torch`."""

from ._names import importing as _importing

with _importing.WithoutCollection():
    from math import e, inf, nan, pi

    from . import _tensor, autograd
    from ._base import errors as _errors
    from ._base.dtypes import *
    from ._base.generators import *
    from ._base.layouts import *
    from ._base.limits import finfo, iinfo
    from ._base.threads import get_num_threads, set_num_threads
    from ._core import Size, Tensor, UntypedStorage
    from ._devices.device import device, get_default_device, set_default_device
    from ._names import namespace as _namespace
    from ._ops.memory import copies as _copies  # These two supply what the native core calls back.
    from ._ops.memory.data import from_numpy
    from ._ops.shape import strided as _strided
    from ._ops.shape.views import broadcast_shapes
    from ._tensor.attributes import is_tensor
    from ._tensor.exchange import from_dlpack, to_dlpack
    from ._tensor.printing import set_printoptions
    from ._tensor.typed import set_default_tensor_type
    from .autograd.grad_mode import *

newaxis = None

globals().update(_tensor.typed.CPU_TYPES, __getattr__=_namespace.find, __dir__=_namespace.names)
