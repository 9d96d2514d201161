"""Write what is derived from the definitions: the index of the operators' names, and the stubs that editors read.

With `--check`, only say whether the committed files are stale.
"""

import inspect
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from declarations import Stub
from surface import public_members, submodules

import rushlight
from rushlight import _core
from rushlight._names import lookups as _lookups
from rushlight._names.lookups.table import ALIASES, HINTS, UNSUPPORTED
from rushlight._names.publish import Pending, exports, families

PACKAGE = Path(__file__).parents[1] / "src" / "rushlight"
# These gather operators or load names on first use, and their source shows neither to a type checker.
PACKAGES = "backends cuda distributed fft linalg nn nn.functional nn.utils signal.windows sparse special utils"
# PyTorch's underscore does not keep programs from these.
ALSO_OFFERED = {"rushlight": ["__version__", "_assert", "_check", "_sample_dirichlet", "_standard_gamma"]}


def everything(part: int) -> dict[str, Any]:
    return {name: member for family in families() for name, member in exports(family)[part].items()}


def index() -> Iterator[str]:
    yield '"""Which file defines which operator. Written by tools/generate_stubs.py."""\n'
    for part, table in enumerate(("FUNCTIONS", "METHODS")):
        yield f"{table} = {{"
        for family in families():
            if lines := textwrap.wrap(" ".join(sorted(exports(family)[part])), 112):
                yield f'    "{family}": """' + "".join(f"\n        {line}" for line in lines) + '\n    """,'
        yield "}"


def methods() -> Stub:
    own = {name: each for name, each in vars(rushlight.Tensor).items() if not isinstance(each, Pending | _core.Method)}
    # What `overridable` makes is a plain function inside a method.
    own |= {name: each._proceed for name, each in vars(rushlight.Tensor).items() if hasattr(each, "_proceed")}
    members = own | everything(1)
    stub = Stub(members, "TensorMethods")
    for name, member in sorted(members.items()):
        if isinstance(member, _core.Method) or inspect.isfunction(member):
            stub.add_function(name, member)
        elif isinstance(member, property):
            stub.add_property(name, member)
    return stub


def functions() -> Stub:
    stub = Stub(everything(0))
    for name, member in sorted(everything(0).items()):
        stub.add_function(name, member)
    return stub


@cache
def _defined_in(module: str) -> set[str]:
    file = Path(vars(sys.modules[module])["__file__"])
    source = (file.with_name("_core.pyi") if module == "rushlight._core" else file).read_text()
    assigned = " ".join(re.findall(r"(?m)^[\w, =]+(?==|: )", source)).replace("=", " ").replace(",", " ")
    return {*re.findall(r"(?m)^(?:def|class) (\w+)", source), *assigned.split()}


def _source_of(name: str, value: Any) -> str | None:
    """The module whose text defines it. There is none for what a loop makes."""
    for module_name, module in sorted(sys.modules.items()):
        is_ours = (
            module_name.startswith("rushlight.") and module_name.removeprefix("rushlight.") not in PACKAGES.split()
        )
        if (
            is_ours
            and "__file__" in vars(module)
            and vars(module).get(name, ...) is value
            and name in _defined_in(module_name)
        ):
            return module_name
    return None


def _looked_up(package: str) -> set[str]:
    listed = package.partition(".")[2]
    modules = {each.rpartition(".")[2] for each in _lookups.MODULES if each.rpartition(".")[0] == package}
    return {*modules, *ALIASES.get(listed, ()), *HINTS.get(listed, ()), *UNSUPPORTED.get(listed, "").split()}


def package(name: str) -> Stub:
    module = import_module(name)
    members = public_members(module) | {each: getattr(module, each) for each in ALSO_OFFERED.get(name, ())}
    stub = Stub(members, doc=module.__doc__)
    stub.lines += [f"from . import {each} as {each}" for each in submodules(module) if each not in members]
    declared = everything(0) if module is rushlight else {}
    stub.lines += ["from ._functions import *"] * bool(declared)
    for each, value in members.items():
        if each in declared:
            continue
        if not isinstance(value, _core.Operator) and (source := _source_of(each, value)):
            stub.lines.append(f"from {source} import {each} as {each}")
        elif isinstance(value, _core.Operator) or inspect.isfunction(value):
            stub.add_function(each, value)
        else:
            stub.add_constant(each, value)
    for each in sorted(_looked_up(name) - {*members, *submodules(module)}):
        if each[:1].isalpha():
            stub.add_constant(each, ...)
    return stub


def update(name: str, text: str) -> bool:
    """Whether the file had to change."""
    if (PACKAGE / name).exists() and (PACKAGE / name).read_text() == text:
        return False
    if "--check" in sys.argv:
        sys.exit(f"{name} is stale; run ./dev format")
    (PACKAGE / name).write_text(text)
    return True


def main() -> None:
    if update("_names/index.py", "\n".join([*index(), ""])):
        os.execv(sys.executable, [sys.executable, *sys.argv])  # This process finds its names by the old index.
    update("_methods.pyi", methods().text())
    update("_functions.pyi", functions().text())
    for name in "rushlight", *(f"rushlight.{each}" for each in PACKAGES.split()):
        update("/".join([*name.split(".")[1:], "__init__.pyi"]), package(name).text())


if __name__ == "__main__":
    main()
