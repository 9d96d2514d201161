"""The methods of strings, and values as text. Python's own formatting is never given a script's template."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from ..objects import EnumMember, NamedTuple, ScriptObject
from .table import builtin, checked_length

WHITESPACE = " \n\t\f\v"
AS_IN_PYTHON = """
    capitalize isalnum isalpha isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper
    lower partition rpartition splitlines swapcase title upper
"""


@builtin("str")
def text_of(value: Any) -> str:
    """As TorchScript prints it: floats have all their digits, and strings no quotes, even in a list."""
    if isinstance(value, float):
        return f"{value:.0f}." if value.is_integer() and abs(value) < 1e10 else f"{value:.17g}"
    if isinstance(value, complex):
        return f"{text_of(value.real)}{'+' if math.copysign(1, value.imag) > 0 else '-'}{text_of(abs(value.imag))}j"
    if isinstance(value, list):
        return f"[{', '.join(map(text_of, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(text_of, value))}{',' * (len(value) == 1 and not isinstance(value, NamedTuple))})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{text_of(key)}: {text_of(each)}" for key, each in value.items()) + "}"
    if isinstance(value, EnumMember):
        return f"Enum<{value._type}.{value.name}>"
    return f"<{value._type} object at {id(value):#x}>" if isinstance(value, ScriptObject) else str(value)


@builtin("format", str)
def _format(template: str, *values: Any) -> str:
    first, *pieces = str.split(template, "{}")
    if len(pieces) > len(values):
        raise RuntimeError(f"too few arguments for the format string {template!r}")
    return first + "".join(text_of(value) + piece for value, piece in zip(values, pieces, strict=False))


@builtin("percentFormat", str)
def _percent_format(template: str, *values: Any) -> str:
    waiting = list(reversed(values[0] if len(values) == 1 and isinstance(values[0], tuple) else values))

    def replace(field: re.Match[str]) -> str:
        if field[1] == "%":
            return "%"
        if not waiting or field[1] not in "dieEfFcs":
            raise RuntimeError(f"cannot fill {field[0]} in the format string {template!r}")
        return text_of(waiting.pop()) if field[1] == "s" else field[0] % (waiting.pop(),)

    text = re.sub("%(.)", replace, template)
    if waiting:
        raise RuntimeError(f"too many arguments for the format string {template!r}")
    return text


def _searching(search: Callable[..., Any]) -> Callable[..., Any]:
    """An `end` of -1 is the very end."""
    return lambda text, part, start=0, end=-1: search(
        text, part, start, max(end + len(text) + 1, 0) if end < 0 else end
    )


def _padding(pad: Callable[..., str]) -> Callable[..., str]:
    return lambda text, width, *fill: pad(text, checked_length(width), *fill)


def _stripping(strip: Callable[..., str]) -> Callable[..., str]:
    return lambda text, characters=WHITESPACE: strip(text, characters)


for _name in AS_IN_PYTHON.split():
    builtin(_name, str)(getattr(str, _name))
for _name in "count", "endswith", "find", "index", "rfind", "rindex", "startswith":
    builtin(_name, str)(_searching(getattr(str, _name)))
for _name in "center", "ljust", "rjust", "zfill":
    builtin(_name, str)(_padding(getattr(str, _name)))
for _name in "lstrip", "rstrip", "strip":
    builtin(_name, str)(_stripping(getattr(str, _name)))
for _function in bin, chr, hex, oct, ord:
    builtin(_function.__name__)(_function)
builtin("split", str)(lambda text, separator=None, most=-1: str.split(text, separator, most))
builtin("rsplit", str)(lambda text, separator=" ", most=-1: str.rsplit(text, separator, most))


@builtin("join", str)
def _join(separator: str, pieces: list[str]) -> str:
    checked_length(len(separator) * len(pieces))
    return str.join(separator, pieces)


@builtin("expandtabs", str)
def _expand_tabs(text: str, width: int = 8) -> str:
    checked_length(str.count(text, "\t") * width)
    return str.expandtabs(text, width)


@builtin("replace", str)
def _replace(text: str, old: str, new: str, most: int = -1) -> str:
    checked_length(str.count(text, old) * len(new))
    return str.replace(text, old, new, most)
