"""Spells out functions and properties for a stub file, as their callers see them."""

import inspect
import math
import re
import textwrap
from collections.abc import Container, Iterator
from inspect import Parameter
from typing import Any

from surface import with_synonyms

from rushlight._dispatch.definitions import describe_operator

HEADER = "# Written by tools/generate_stubs.py.\n# ruff: noqa\n# fmt: off"
# The names that an annotation may use, and how a stub gets them. An annotation with any other becomes `Any`.
IMPORTS = {
    "builtins": "import builtins",
    **{name: f"from collections.abc import {name}" for name in ("Callable", "Iterable", "Iterator", "Sequence")},
    **{name: f"from typing import {name}" for name in ("Any", "Literal", "NamedTuple", "Self", "overload")},
    **{name: f"from rushlight._arguments import {name}" for name in ("DeviceLike", "Ints", "Number", "Operand")},
    **{name: f"from rushlight._core import {name}" for name in ("Size", "Tensor", "UntypedStorage")},
    "DType": "from rushlight._base.dtypes import dtype as DType",
    "Generator": "from rushlight._base.generators import Generator",
}
BUILTINS = {"None", "bool", "complex", "dict", "float", "int", "list", "object", "str", "tuple"}
# An operator with one of these gives a single tensor, unless it is passed.
FLAGS_FOR_MORE = ("as_tuple", "return_counts", "return_indices", "return_inverse")
# Where the annotation of the result says too little: the parameters after the first, and the result, of each form.
ALONG_A_DIMENSION = [("dim: None = None", "Tensor"), ("dim: int, keepdim: bool = False", "_ValuesIndices")]
FORMS = {
    **{name: [*ALONG_A_DIMENSION, ("other: Tensor", "Tensor")] for name in ("max", "min")},
    **dict.fromkeys(("median", "nanmedian"), ALONG_A_DIMENSION),
    "where": [("input: Operand, other: Operand", "Tensor"), ("/", "tuple[Tensor, ...]")],
}
RESULTS = {"std": "Tensor", "var": "Tensor", "std_mean": "tuple[Tensor, Tensor]", "var_mean": "tuple[Tensor, Tensor]"}


class Stub:
    """The text of a stub: of a module, or of the one class in it. Its own `names` may hide built-in types."""

    def __init__(self, names: Container[str], class_name: str = "", doc: str | None = None) -> None:
        self.names, self.class_name, self.doc = names, class_name, doc
        self.lines: list[str] = []
        self.results: set[tuple[str, ...]] = set()

    def unhidden(self, text: str) -> str:
        return re.sub(
            r"\w+", lambda word: "builtins." * (word[0] in BUILTINS and word[0] in self.names) + word[0], text
        )

    def spelled(self, annotation: Any) -> str:
        if not isinstance(annotation, str):
            return "Any"
        plain = with_synonyms(annotation)
        return self.unhidden(plain) if set(re.findall(r"\w+", plain)) <= {*IMPORTS, *BUILTINS} else "Any"

    def _parameter(self, parameter: Parameter) -> str:
        stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        default = parameter.default
        is_literal = isinstance(default, int | str | None) or (isinstance(default, float) and math.isfinite(default))
        shown = "" if default is Parameter.empty else f" = {default!r}" if is_literal else " = ..."
        return f"{stars}{parameter.name}: {self.spelled(parameter.annotation)}{shown}"

    def _listed(self, parameters: list[Parameter], gathers: bool = False) -> list[str]:
        parts = [self._parameter(each) for each in parameters if each.kind < Parameter.KEYWORD_ONLY]
        parts += [self.unhidden("*more: int")] * gathers
        is_open = not any(part.startswith("*") for part in parts)
        parts += ["*"] * (is_open and any(each.kind == Parameter.KEYWORD_ONLY for each in parameters))
        parts += [self._parameter(each) for each in parameters if each.kind >= Parameter.KEYWORD_ONLY]
        return ["self", *parts[1:]] if self.class_name else parts

    def _result(self, name: str, op: Any, annotation: str) -> str:
        if re.fullmatch(r".*[^_]_", op.__name__):
            return "Self" if self.class_name else "Tensor"
        if (fields := op._definition.option("returns")) and annotation.count("tuple") < 2:
            self.results.add(fields)
            return _result_name(fields)
        return self.spelled(RESULTS.get(name) or annotation.replace("Ints", "tuple[int, ...]"))

    def _forms(self, name: str, function: Any) -> Iterator[tuple[list[str], str]]:
        """The parameters and the result of each way to call it."""
        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())
        op = getattr(function, "_operator", function)
        if not hasattr(op, "_definition"):
            yield self._listed(parameters), self.spelled(signature.return_annotation)
            return
        listed = self._listed(parameters, describe_operator(op).signature.gathers)
        result = self._result(name, op, signature.return_annotation)
        if result == "Any" and "_with_indices" not in name and any(each.name in FLAGS_FOR_MORE for each in parameters):
            yield self._listed(_without_flags(parameters)), "Tensor"
        if op.__name__ in FORMS:
            out = ["*", "out: Any = None"] * ("out" in signature.parameters)
            yield from (([listed[0], self.unhidden(rest), *out], result) for rest, result in FORMS[op.__name__])
        elif name.startswith("__") and op._definition.option("symbol") and len(listed) > 1:
            yield ["self", "other: Any"], result
        else:
            yield listed, result
        if op._definition.option("overload"):
            yield [listed[0], "*arguments: Any", "**keywords: Any"], result

    def add_function(self, name: str, function: Any) -> None:
        forms = list(self._forms(name, function))
        for parameters, result in forms:
            ignored = "  # type: ignore[override]" * (name in ("__eq__", "__ne__"))
            self.lines += ["@overload"] * (len(forms) > 1)
            self.lines.append(f"def {name}({', '.join(parameters)}) -> {result}:{ignored}")
            self.lines.append(textwrap.indent(_docstring(function.__doc__) or "...", "    "))

    def add_property(self, name: str, member: property) -> None:
        self.lines.append(f"{name}: {self.spelled(inspect.signature(member.fget).return_annotation)}")
        self.lines += filter(None, [_docstring(member.__doc__)])

    def add_constant(self, name: str, value: Any) -> None:
        self.lines.append(f"{name}: {self.spelled('None' if value is None else type(value).__name__)}")

    def text(self) -> str:
        body = "\n".join(self.lines)
        if self.class_name:
            body = f"class {self.class_name}:\n{textwrap.indent(body, '    ')}"
        for fields in sorted(self.results):
            body += f"\n\nclass {_result_name(fields)}(NamedTuple):" + "".join(
                f"\n    {each}: Tensor" for each in fields
            )
        used = set(re.findall(r"\w+", re.sub(r'(?s)""".*?"""', "", body)))
        imports = [line for name, line in IMPORTS.items() if name in used and name not in self.names]
        return "\n".join(filter(None, [HEADER, _docstring(self.doc), *imports, f"\n{body}\n"]))


def _without_flags(parameters: list[Parameter]) -> list[Parameter]:
    first = next(at for at, each in enumerate(parameters) if each.name in FLAGS_FOR_MORE)
    later = [
        each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters[first:] if each.name not in FLAGS_FOR_MORE
    ]
    return parameters[:first] + later


def _result_name(fields: tuple[str, ...]) -> str:
    return "_" + "".join(each[0].upper() + each[1:] for each in "_".join(fields).split("_"))


def _docstring(text: str | None) -> str:
    escaped = inspect.cleandoc(text or "").replace("\\", "\\\\")
    return escaped and f'"""{escaped}{" " * escaped.endswith(chr(34))}"""'
