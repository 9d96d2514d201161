"""A `GraphModule` in a pickle, and as a folder of Python.

A pickle has PyTorch's form, which holds the code. Ours holds the nodes too, and is rebuilt from those alone.
"""

from __future__ import annotations

import builtins
import os
import sys
from pathlib import Path
from textwrap import indent
from types import MethodType
from typing import Any

from .._core import Tensor
from ..nn.modules.module import Module
from ._codegen import CodeGen, PythonCode
from ._naming import is_name

_HEADER = """NoneType = type(None)
from math import inf, nan
from torch import device
import torch
import torch.fx._pytree as fx_pytree
import torch.utils._pytree as pytree
"""
_IN_HEADER = ("NoneType", "inf", "nan", "device", "torch", "fx_pytree", "pytree")


def _import_of(name: str, value: Any) -> str | None:
    if isinstance(value, MethodType) and is_name(value.__name__) and (owner := _import_of(name, value.__self__)):
        return f"{owner}{name} = {name}.{value.__name__}\n"
    module, own_name = getattr(value, "__module__", None), getattr(value, "__name__", "")
    if not (isinstance(module, str) and is_name(own_name) and all(map(is_name, module.split(".")))):
        return None
    is_found = getattr(sys.modules.get(module), own_name, None) is value
    return f"from {module} import {own_name} as {name}\n" if is_found else None


def _imports(code: PythonCode) -> dict[str, str | None]:
    """For each global, the statement that makes it, if there is one. The annotations that are text have their own."""
    return {
        name: f"{name} = {value!r}\n" if type(value) is str or value is ... else _import_of(name, value)
        for name, value in code.globals.items()
        if name not in _IN_HEADER
    }


def pickled(module: Any) -> tuple[dict[str, Any], str]:
    """The arguments of `reduce_graph_module`."""
    body = module.__getstate__()
    graph = body.pop("_graph")
    state = graph.__getstate__()
    # As in PyTorch, what passes have noted is left behind. It may be large, or no use in another process.
    state["metas"] = [{key: meta[key] for key in meta.keys() & {"is_wrapped"}} for meta in state["metas"]]
    if type(graph._codegen) is CodeGen and not graph._codegen._body_transformer:
        del state["_codegen"]
    code = graph.python_code("self")
    body.update(_graph_state=state, _code=code.src)
    kind = type(module).__bases__[0]
    if kind.__base__ is not Module and "<locals>" not in kind.__qualname__:
        body["_graph_module_class"] = kind
    return body, _HEADER + "".join(filter(None, _imports(code).values()))


def forward_from(source: str) -> Any:
    """Run the code in a pickle from PyTorch, whose imports of `torch` mean this package."""

    def import_ours(name: str, *rest: Any) -> Any:
        package, dot, inner = name.partition(".")
        return __import__(f"rushlight{dot}{inner}" if package == "torch" else name, *rest)

    namespace: dict[str, Any] = {"__builtins__": vars(builtins) | {"__import__": import_ours}}
    exec(compile(source, "<pickled graph>", "exec", dont_inherit=True), namespace)
    return namespace["forward"]


def write_folder(module: Any, folder: str | os.PathLike[str], class_name: str) -> None:
    from ..serialization import save

    if not is_name(class_name):
        raise ValueError(f"to_folder(): {class_name!r} cannot be the name of a class")
    code = module.graph.python_code("self")
    imports = _imports(code)
    if lost := [code.globals[name] for name, statement in imports.items() if not statement]:
        raise ValueError(f"to_folder(): the graph uses {lost[0]!r}, which cannot be imported")
    read = [node.target.partition(".")[0] for node in module.graph.find_nodes(op="get_attr")]
    specs = [name for name in ("_in_spec", "_out_spec") if name in vars(module)]
    members = {name: getattr(module, name) for name in (*module._parameters, *module._buffers, *module._modules)}
    members |= {name: getattr(module, name) for name in (*read, *specs)}
    lines = ['members = torch.load(Path(__file__).with_name("members.pt"), weights_only=False)']
    for name in members:
        if name in module._buffers:
            is_saved = name not in module._non_persistent_buffers_set
            lines.append(f"self.register_buffer({name!r}, members[{name!r}], persistent={is_saved})")
        else:
            lines.append(f"setattr(self, {name!r}, members[{name!r}])")
    lines.append(f"self.training = {bool(module.training)}")
    header = _HEADER
    if Tensor.__module__ != "torch":
        header = header.replace("import torch\n", "import rushlight as torch\n").replace("t torch.", "t rushlight.")
        header = header.replace("from torch ", "from rushlight ")
    # Inside a class, Python would rename the globals that begin with two underscores.
    text = (
        f"from pathlib import Path\n{header}{''.join(filter(None, imports.values()))}{code.src.rstrip()}\n\n\n"
        f"class {class_name}(torch.nn.Module):\n    forward = forward\n\n    def __init__(self):\n"
        + indent("\n".join(["super().__init__()", *lines]), " " * 8)
    )
    (path := Path(folder)).mkdir(parents=True, exist_ok=True)
    save(members, path / "members.pt")
    (path / "module.py").write_text(f"{text}\n", encoding="utf-8")
    (path / "__init__.py").write_text("from .module import *\n")
