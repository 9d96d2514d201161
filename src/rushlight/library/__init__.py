"""Operators that a program defines in Python. Once defined, `space::name` is also `ops.space.name`."""

from .._names.loading import submodule_loader
from ._checking import opcheck
from ._custom_op import CustomOpDef, custom_op
from ._inference import infer_schema
from ._library import Library, define, fallthrough_kernel, impl
from ._library import _scoped_library as _scoped_library
from ._registration import (
    register_autocast,
    register_autograd,
    register_fake,
    register_kernel,
    register_torch_dispatch,
    register_vmap,
)

__all__ = [
    "CustomOpDef",
    "Library",
    "custom_op",
    "define",
    "fallthrough_kernel",
    "impl",
    "infer_schema",
    "opcheck",
    "register_autocast",
    "register_autograd",
    "register_fake",
    "register_kernel",
    "register_torch_dispatch",
    "register_vmap",
]

__getattr__ = submodule_loader(__name__)
