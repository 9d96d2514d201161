"""How PyTorch's graphs spell a call of an operator, which passes that match nodes or read their arguments rely on."""

from __future__ import annotations

import inspect
from functools import cache
from importlib import import_module
from typing import Any

from .._core import Operator
from .._names.namespace import FAMILY_OF, find

_FUNCTIONAL = "torch.nn.functional"
_IN_PYTHON = """
    atleast_1d atleast_2d atleast_3d block_diag broadcast_tensors cartesian_prod cdist chain_matmul einsum lu meshgrid
    norm split stft tensordot unique unique_consecutive unravel_index
"""
_COMPILED = """
    avg_pool2d avg_pool3d elu_ gelu hardtanh_ leaky_relu_ linear one_hot scaled_dot_product_attention softplus
    softshrink
"""
_DEFINED_AS = {
    **{f"torch.{name}": f"torch.functional.{name}" for name in _IN_PYTHON.split()},
    **{f"torch.{name}": f"{_FUNCTIONAL}.{name}" for name in ("layer_norm", "rms_norm")},
    **{f"torch.{name}": f"torch._lowrank.{name}" for name in ("pca_lowrank", "svd_lowrank")},
    **{f"{_FUNCTIONAL}.{name}": f"torch._C._nn.{name}" for name in _COMPILED.split()},
    f"{_FUNCTIONAL}.logsigmoid": "torch._C._nn.log_sigmoid",
    f"{_FUNCTIONAL}.threshold": f"{_FUNCTIONAL}._threshold",
    "torch.lobpcg": "torch._lobpcg.lobpcg",
}
_SHOWS_OUT = ("lu", "norm", "normalize", "tensordot")
# Of `nn.functional`. PyTorch does not offer these to `__torch_function__`, so a trace has what they call.
_TRACED_THROUGH = ("upsample", "upsample_bilinear", "upsample_nearest")
_AS_METHODS = ("sigmoid", "tanh")


def defined_name(op: Operator[Any]) -> str:
    """The dotted name under which PyTorch defines the operator. It means the same here."""
    name: str = vars(op)["__qualname__"]
    # An operator's own `__module__` depends on which of its public modules was loaded first.
    is_on_top = name in FAMILY_OF and find(name) is op
    module = "torch" if is_on_top else "torch" + op.__module__[len(op.__module__.partition(".")[0]) :]
    if (package := module.removeprefix("torch.")) in ("fft", "linalg", "special"):
        return f"torch._C._{package}.{package}_{name}"
    return _DEFINED_AS.get(f"{module}.{name}", f"{module}.{name}")


@cache
def _python_signature(op: Operator[Any]) -> inspect.Signature | None:
    """None if PyTorch's function is compiled, and so is recorded just as it was called."""
    is_python = defined_name(op).startswith(("torch.functional.", _FUNCTIONAL, "torch._lo"))
    return inspect.signature(op) if is_python else None


def _spread(op: Operator[Any], signature: inspect.Signature, args: Any, kwargs: Any) -> tuple[Any, Any]:
    """What is required goes by position, and every option by its name."""
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return args, kwargs  # The operator may know other spellings, and else raises when the graph runs.
    args, kwargs = [], {}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            args += given.get(name, ())
        elif parameter.default is parameter.empty and parameter.kind is not parameter.KEYWORD_ONLY:
            args.append(given[name])
        elif name in given:
            kwargs[name] = given[name]
        elif name != "cudnn_enable" and (name != "out" or op.__name__ in _SHOWS_OUT):
            default = parameter.default
            kwargs[name] = default[0] if isinstance(default, tuple) and len(default) == 1 else default
    if op.__name__ == "einsum" and len(args) == 2 and isinstance(args[0], str) and isinstance(args[1], list | tuple):
        args[1:] = args[1]
    if op.__name__ == "norm":
        kwargs["dtype"] = kwargs.pop("dtype")
    return tuple(args), kwargs


def replaced_call(op: Operator[Any], args: Any, kwargs: Any) -> Any:
    """Make the calls that PyTorch records in place of this one. NotImplemented if it records the call itself."""
    module, _, name = defined_name(op).rpartition(".")
    if module == _FUNCTIONAL and name in _TRACED_THROUGH:
        return inspect.unwrap(op)(*args, **kwargs)
    if module == _FUNCTIONAL and name in _AS_METHODS and len(args) == 1 and not kwargs:
        return getattr(args[0], name)()
    return NotImplemented


def recorded_call(op: Operator[Any], args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
    """The target, args and kwargs of the node for a call."""
    if signature := _python_signature(op):
        args, kwargs = _spread(op, signature, args, kwargs)
        if kwargs.get("return_indices") is True and not op.__name__.endswith("_with_indices"):
            op = getattr(import_module("rushlight.nn.functional"), f"{op.__name__}_with_indices")
    return op, args, kwargs
