"""MkDocs's hook. It adds the README as the front page, and writes the API reference from the running package.

Operators are objects that decorators make, so a reader of source text would find neither them nor their signatures.
"""

import ast
import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from mkdocs.structure.files import File
from surface import public_members, public_modules, with_synonyms

import rushlight

ROOT = Path(__file__).parents[1]
# Every other module is on the page of its top package.
OWN_PAGES = ("nn.functional", "utils.data")
ARGUMENTS = "In signatures, `Operand` is a tensor or a number, and `Ints` is an integer or a sequence of them."
AS_METHODS = f"Its methods call the tensor itself `input`. {ARGUMENTS}"
WIDTH = 88


@cache
def _native_signatures() -> dict[str, str]:
    """Only the stub has them. Of several overloads, the last is kept."""
    classes = ast.parse((ROOT / "src/rushlight/_core.pyi").read_text()).body
    return {
        f"{kind.name}.{each.name}": f"({ast.unparse(each.args)}) -> {ast.unparse(each.returns)}"
        for kind in classes
        if isinstance(kind, ast.ClassDef)
        for each in kind.body
        if isinstance(each, ast.FunctionDef) and each.returns
    }


def _parameter(parameter: inspect.Parameter) -> str:
    """As in the source: the annotation without quotes, and a function as a default without its address."""
    shown = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
    if isinstance(parameter.annotation, str):
        shown += f": {parameter.annotation}"
    if (default := parameter.default) is not parameter.empty:
        shown += " = " + re.sub(r"^<.*>$", getattr(default, "__name__", "..."), repr(default))
    return shown


def _signature(name: str, value: Any, is_method: bool) -> str:
    try:
        signature = inspect.signature(value)
    except ValueError:
        native = _native_signatures().get(getattr(value, "__qualname__", ""), "(...)")
        return name + re.sub(r"builtins\.|self(, )?", "", native)
    parameters = list(signature.parameters.values())[is_method:]
    parts = [_parameter(each) for each in parameters]
    keywords = [at for at, each in enumerate(parameters) if each.kind is each.KEYWORD_ONLY]
    if keywords and not any(each.kind is each.VAR_POSITIONAL for each in parameters):
        parts.insert(keywords[0], "*")
    has_result = isinstance(signature.return_annotation, str) and not inspect.isclass(value)
    result = f" -> {signature.return_annotation}" * has_result
    line = f"{name}({', '.join(parts)}){result}"
    if len(line) > WIDTH:
        line = "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){result}"])
    return with_synonyms(line)


def _described(name: str, value: Any, is_method: bool = False) -> Iterator[str]:
    if callable(value):
        yield f"```python\n{_signature(name, value, is_method)}\n```"
    yield inspect.cleandoc(value.__doc__ or "")
    if name.endswith("_") and hasattr(value, "_definition"):
        yield "It works in place."


def _members(kind: type, listed: set[type]) -> Iterator[tuple[str, Any, bool]]:
    """What a class adds to those of its bases that are listed themselves, and whether each takes `self`."""
    inherited = {base for each in kind.__mro__[1:] if each in listed for base in each.__mro__}
    own = [base for base in kind.__mro__ if base not in inherited and base.__module__.startswith("rushlight")]
    for name in sorted({name for base in own for name in vars(base) if name[0] != "_"}):
        value, stored = getattr(kind, name, None), inspect.getattr_static(kind, name)
        is_new = name in vars(kind) or not any(name in vars(base) for base in inherited)
        if hasattr(stored, "__get__") and ((is_new and value.__doc__) or name == "forward"):
            yield name, value, not isinstance(stored, staticmethod | classmethod)


def _entry(name: str, value: Any, listed: set[type]) -> Iterator[str]:
    yield f"### `{name}` {{#{name}}}"
    yield from _described(name.rpartition(".")[2], value)
    if value is rushlight.Tensor:
        yield "Its methods have [a page of their own](Tensor.md)."
    elif inspect.isclass(value):
        yield from (
            f"It derives from `{base.__name__}`." for base in [*filter(listed.__contains__, value.__mro__)][1:2]
        )
        for member, each, is_method in _members(value, listed):
            yield f"#### `{member}` {{#{name}.{member}}}"
            yield from _described(member, each, is_method)


def _offered(module: ModuleType) -> dict[str, Any]:
    """Its public names, but for those that are better known from the package that it is in."""
    parent = module.__name__.rpartition(".")[0]
    above = vars(import_module(parent)) if "." in parent else {}
    return {name: value for name, value in public_members(module).items() if above.get(name) is not value}


def _section(place: str, module: ModuleType, members: dict[str, Any], listed: set[type]) -> Iterator[str]:
    yield f"## `{place}` {{#{place}}}"
    yield inspect.cleandoc(module.__doc__ or "")
    if constants := [name for name, value in members.items() if not callable(value)]:
        yield f"Constants and objects: {', '.join(f'`{name}`' for name in constants)}."
    for name, value in members.items():
        if name not in constants:
            yield from _entry(f"{place}.{name}", value, listed)


@cache
def pages() -> dict[str, str]:
    offered = {module: _offered(module) for module in public_modules()}
    listed = {value for members in offered.values() for value in members.values() if inspect.isclass(value)}
    parts: dict[str, list[str]] = defaultdict(
        list, rushlight=[ARGUMENTS], Tensor=[rushlight.Tensor.__doc__, AS_METHODS]
    )
    for name, value, is_method in _members(rushlight.Tensor, set()):
        parts["Tensor"] += f"## `Tensor.{name}` {{#Tensor.{name}}}", *_described(name, value, is_method)
    for module, members in offered.items():
        place = module.__name__.removeprefix("rushlight.")
        if members:
            parts[place if place in OWN_PAGES else place.partition(".")[0]] += _section(place, module, members, listed)
    return {page: "\n\n".join([f"# {page}", *text]) for page, text in parts.items()}


def on_config(config: Any) -> None:
    config.nav.append({"API reference": [{page: f"reference/{page}.md"} for page in pages()]})


def on_files(files: Any, config: Any) -> None:
    front = (ROOT / "README.md").read_text().replace("](docs/", "](")
    for path, text in {"index.md": front, **{f"reference/{page}.md": text for page, text in pages().items()}}.items():
        files.append(File.generated(config, path, content=text))
