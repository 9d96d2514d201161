"""The parts of neural networks."""

from .._names.loading import submodule_loader as _submodule_loader
from .._ops.functional.linear_cross_entropy import LinearCrossEntropyOptions
from . import functional, init, modules, parameter, utils
from .modules import *
from .parallel import DataParallel
from .parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter

__getattr__ = _submodule_loader(__name__)
