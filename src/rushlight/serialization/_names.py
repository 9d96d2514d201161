"""Translates the names of classes and functions. In a file they are always PyTorch's."""

from __future__ import annotations

import sys
from functools import reduce
from importlib import import_module
from typing import Any

from .. import return_types
from .._base.layouts import layout
from .._core import Tensor

OURS, THEIRS = "rushlight", "torch"
RESULTS = "torch.return_types"
# Where PyTorch keeps what its public modules only refer to.
ELSEWHERE = {
    "torch._C": "rushlight", "torch._C._nn": "rushlight.nn.functional", "torch._C._linalg": "rushlight.linalg",
    "torch._C._special": "rushlight.special", "torch._C._fft": "rushlight.fft", "torch._tensor": "rushlight._utils",
}  # fmt: skip
RENAMED = {
    (__name__, "_get_layout"): "torch.serialization",
    ("rushlight._utils", "_rebuild_from_type_v2"): "torch._tensor",
    ("rushlight", "UntypedStorage"): "torch.storage",
}

STAND_INS = {
    # Functions and methods are saved as attributes of these two.
    ("torch._C", "_VariableFunctionsClass"): sys.modules[OURS],
    ("torch._C", "TensorBase"): Tensor,
    ("torch.torch_version", "TorchVersion"): type(sys.modules[OURS].__version__),
}


def _find(module: Any, name: str) -> Any:
    return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)


def saved_name(value: Any) -> tuple[str, str] | None:
    """The module and name under which one of our classes, functions or constants is saved. None for anything else."""
    module = getattr(value, "__module__", None) or ""
    name = getattr(value, "__qualname__", None) or getattr(value, "_name", "")
    if module == RESULTS:
        return module, name
    # While Rushlight stands in for `torch`, its classes say that they come from there.
    module = getattr(sys.modules.get(module), "__name__", module)
    if module.partition(".")[0] != OURS or _find(sys.modules.get(module), name) is not value:
        return None
    if (module, name) in RENAMED:
        return RENAMED[module, name], name
    public = module.partition("._")[0]
    is_public = not name.startswith("_") and _find(sys.modules[public], name) is value
    return THEIRS + (public if is_public else module).removeprefix(OURS), name


def is_theirs(module: str) -> bool:
    return module.partition(".")[0] == THEIRS


def find_ours(module: str, name: str) -> Any:
    """What stands for PyTorch's `module.name`. A module that is missing here is sought in the package above it."""
    if module == RESULTS:
        return return_types.__getattr__(name)
    if (module, name) in STAND_INS:
        return STAND_INS[module, name]
    package = OURS + module.removeprefix(THEIRS)
    parents = [package.rsplit(".", levels)[0] for levels in range(package.count(".") + 1)]
    # `torch.cuda.FloatStorage` and `torch._tensor.Tensor` are found at the top, but `torch.nn.X` is never `torch.X`.
    for place in ([ELSEWHERE[module]] if module in ELSEWHERE else []) + parents[: max(len(parents) - 1, 2)]:
        try:
            found = _find(import_module(place), name)
        except ModuleNotFoundError:
            continue
        if found is not None:
            return found
    raise AttributeError(f"load(): the checkpoint needs {module}.{name}, which Rushlight does not have")


def _get_layout(name: str) -> layout:
    """Checkpoints name this function."""
    found = getattr(sys.modules[OURS], name.removeprefix(f"{THEIRS}."), None)
    if not isinstance(found, layout):
        raise NotImplementedError(f"the layout {name} is not supported")
    return found
