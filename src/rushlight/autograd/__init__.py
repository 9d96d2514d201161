"""Reverse-mode differentiation."""

from .._loading import submodule_loader
from . import _hooks
from ._backward import backward, grad
from .function import Function
from .grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = ["Function", "backward", "enable_grad", "grad", "inference_mode", "no_grad", "set_grad_enabled"]
__getattr__ = submodule_loader(__name__)
