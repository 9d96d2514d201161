"""Write what is derived from the operators' definitions: the index of their names, and their type stubs.

With `--check`, only say whether the committed files are stale.
"""

import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import rushlight
from rushlight import _core
from rushlight._publish import Pending, exports, families
from rushlight._signature import Kind, Signature, is_variadic, parameters_of
from rushlight._tensor.typed import CPU_TYPES

PACKAGE = Path(__file__).parents[1] / "src" / "rushlight"
HEADER = """# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
import builtins
from collections.abc import Iterator, Sequence
from typing import Any

from ._core import Size, Tensor
from ._dtypes import dtype as DType
"""
# Callers may pass more than the body of an operator receives.
SPELLINGS = {
    **dict.fromkeys(("Value", "Condition", "Tensor"), "Tensor"),
    **{name: f"builtins.{name}" for name in ("int", "float", "bool", "str", "complex", "tuple", "list")},
    **{name: name for name in ("None", "Sequence", "Iterator", "Size", "DType")},
    "Ints": "builtins.int | Sequence[builtins.int]",
}


def spelled(annotation: str) -> str:
    names = re.findall(r"[A-Za-z_]\w*", annotation)
    if not names or not set(names) <= SPELLINGS.keys():
        return "Any"
    return re.sub(r"[A-Za-z_]\w*", lambda name: SPELLINGS[name[0]], annotation)


def declaration(name: str, target: Any, is_method: bool) -> str:
    function = getattr(target, "__wrapped__", target)
    definition = getattr(target, "_definition", None)
    parameters = definition.parameters() if definition else parameters_of(function)
    signature = Signature(parameters, False, is_variadic(function), {})
    parts = []
    for at, parameter in enumerate(parameters):
        annotation = spelled(parameter.annotation + " | None" * parameter.is_optional)
        is_last = at == signature.positional - 1
        if at == signature.positional and not (signature.is_variadic or (definition and signature.gathers)):
            parts.append("*")
        if is_last and signature.is_variadic:
            parts.append(f"*{parameter.name}: Any")
        elif is_last and definition and signature.gathers and parameter.kind == Kind.INTS:
            parts.append(f"{parameter.name}: {annotation}{' = ...' * (not parameter.is_required)}, *more: builtins.int")
        else:
            parts.append(f"{parameter.name}: {annotation}{' = ...' * (not parameter.is_required)}")
    if is_method:
        parts[0] = "self"
    elif definition:
        parts += ["*"] * ("*" not in "".join(parts)) + ["out: Any = ..."]
    is_inplace = (
        definition
        and name.endswith("_")
        and (
            not name.endswith("__") or (target._operator.__name__[-2:] != "__" and target._operator.__name__[-1] == "_")
        )
    )
    result = (
        "Any" if definition and definition.option("returns") else spelled(function.__annotations__.get("return", ""))
    )
    result = "Tensor" if definition and result == "None" and not name.startswith("__") else result
    if definition and name.startswith("__") and definition.option("symbol") and len(parts) > 1:
        parts = ["self", "other: Any"]
    if definition and definition.option("overload"):
        parts = [parts[0], "*arguments: Any", "**keywords: Any"]
    ignored = "  # type: ignore[override]" * (name in ("__eq__", "__ne__"))
    return f"def {name}({', '.join(parts)}) -> {'Tensor' if is_inplace else result}: ...{ignored}"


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


def methods() -> Iterator[str]:
    yield "class TensorMethods:"
    members = {
        name: member
        for name, member in vars(rushlight.Tensor).items()
        if not isinstance(member, Pending | _core.Method)
    }
    for name, member in sorted((members | everything(1)).items()):
        if isinstance(member, _core.Method) or inspect.isfunction(member):
            yield f"    {declaration(name, member, True)}"
        elif isinstance(member, property):
            getter = getattr(member.fget, "__wrapped__", member.fget)
            yield f"    {name}: {spelled(getter.__annotations__['return'])}"


def functions() -> Iterator[str]:
    for name, member in sorted((CPU_TYPES | everything(0)).items()):
        if isinstance(member, _core.Operator):
            yield declaration(name, member, False)
        else:
            yield f"{name}: Any"


def main() -> None:
    files = {"_index.py": index(), "_methods.pyi": [HEADER, *methods()], "_functions.pyi": [HEADER, *functions()]}
    for name, lines in files.items():
        text = "\n".join([*lines, ""])
        if "--check" not in sys.argv:
            (PACKAGE / name).write_text(text)
        elif (PACKAGE / name).read_text() != text:
            sys.exit(f"{name} is stale; run ./dev format")


if __name__ == "__main__":
    main()
