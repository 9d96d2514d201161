"""Parses TorchScript as PyTorch prints it, which is Python's syntax but for keywords that serve as names."""

from __future__ import annotations

import ast
import keyword
import re
from contextlib import suppress

from .errors import InvalidScriptError

# Put after a keyword to make it a name. PyTorch's names are ASCII.
MARK = "\u03ba"
_KEYWORDS = "|".join(keyword.kwlist)
_TOKEN = re.compile(
    rf"""
    (?P<text>"(?:[^"\\\n]|\\.)*+"?)
    | (?<=[\w)\]]\.)(?:{_KEYWORDS})\b
    | (?<!\w)(?:{_KEYWORDS})(?=\ [:=]\ |=)
    """,
    re.VERBOSE,
)
_OCTAL = re.compile(r"\\[23][0-7][0-7]")


def _as_python(token: re.Match[str]) -> str:
    if (text := token["text"]) is None:
        return token[0] + MARK
    if _OCTAL.search(text):  # Older files spell text by its UTF-8 bytes.
        with suppress(SyntaxError, ValueError):
            return repr(ast.literal_eval(text).encode("latin-1").decode())
    return text


def unmarked(name: str) -> str:
    return name.removesuffix(MARK)


def parse(source: str, file: str) -> list[ast.stmt]:
    """Only a tree is made: nothing in it is ever turned into bytecode."""
    try:
        return ast.parse(_TOKEN.sub(_as_python, source), file).body
    except (RecursionError, MemoryError):
        raise InvalidScriptError(f"{file} nests its code too deeply") from None
    except SyntaxError as error:
        raise InvalidScriptError(f"{file}, line {error.lineno}: {error.msg}") from None
    except ValueError as error:
        raise InvalidScriptError(f"{file}: {error}") from None


def dotted(node: ast.expr) -> str:
    """The name that a chain of attributes spells, or "" for any other expression."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(unmarked(node.attr))
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else ""
