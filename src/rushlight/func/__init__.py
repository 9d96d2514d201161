"""Transforms of functions. They compose with each other to any depth, and with ordinary autograd."""

from typing import TYPE_CHECKING

from .._names.loading import submodule_loader
from . import _custom
from ._derivatives import grad, grad_and_value, hessian, jacfwd, jacrev, jvp, linearize, vjp
from ._vmap import vmap

_FOR_MODULES = ("functional_call", "replace_all_batch_norm_modules_", "stack_module_state")
__all__ = ["grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp", "linearize", "vjp", "vmap"]
__all__ += ["functional_call", "replace_all_batch_norm_modules_", "stack_module_state"]

if TYPE_CHECKING:
    from ._modules import functional_call, replace_all_batch_norm_modules_, stack_module_state
else:
    __getattr__ = submodule_loader(__name__, dict.fromkeys(_FOR_MODULES, "_modules"))
