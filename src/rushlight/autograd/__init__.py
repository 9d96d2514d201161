"""Reverse-mode differentiation."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from .._names.loading import submodule_loader
from . import _hooks, _leaves
from ._backward import backward, grad
from .function import Function
from .grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = ["Function", "backward", "enable_grad", "grad", "inference_mode", "no_grad", "set_grad_enabled"]
__all__ += ["Variable", "gradcheck", "gradgradcheck"]
_OWNERS = {"Variable": "variable", "gradgradcheck": "gradcheck"}
_OWNERS |= dict.fromkeys(("detect_anomaly", "set_detect_anomaly"), "anomaly_mode")


class _Package(ModuleType):
    # `gradcheck` is a function, and stays one when the import of the module of that name assigns to it.
    gradcheck = property(lambda self: import_module(f"{__name__}.gradcheck").gradcheck, lambda self, module: None)


if TYPE_CHECKING:
    from . import functional as functional
    from . import profiler as profiler
    from .anomaly_mode import detect_anomaly, set_detect_anomaly
    from .gradcheck import gradcheck, gradgradcheck
    from .variable import Variable
else:
    __getattr__ = submodule_loader(__name__, _OWNERS)
    sys.modules[__name__].__class__ = _Package
