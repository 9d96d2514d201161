"""Finds a program's scripts and notebooks, and parses them."""

from __future__ import annotations

import ast
import json
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .magics import ExportedMagics, parse_cell

GiveUp = Callable[[object, object], None]
# What parsing can raise.
UNREADABLE = SyntaxError, ValueError, RecursionError, MemoryError


class Source(NamedTuple):
    tree: ast.Module
    place: Callable[[int], str]  # Where a line of the tree is, for a person.


def _is_foreign(folder: Path) -> bool:
    """Whether it is hidden, or holds installed packages rather than the program."""
    is_environment = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return is_environment or folder.name.startswith(".") or folder.name in ("site-packages", "node_modules")


def files_under(path: Path, give_up: GiveUp) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    found = []
    for folder, folders, names in os.walk(path, onerror=lambda error: give_up(error.filename, error.strerror)):
        folders[:] = [name for name in folders if not _is_foreign(Path(folder, name))]
        found += [Path(folder, name) for name in names if name.endswith((".py", ".pyw", ".ipynb"))]
    if not found:
        give_up(path, "it holds no scripts or notebooks")
    return sorted(found)


def _imports_in(cell: str) -> ast.Module:
    """What can be saved of a cell that does not parse. The cells after it depend on these."""
    statements: list[ast.stmt] = []
    for above, line in enumerate(cell.splitlines()):
        if line.lstrip().startswith(("import ", "from ")):
            with suppress(*UNREADABLE):
                statements += ast.increment_lineno(ast.parse(line.strip()), above).body
    return ast.Module(statements, [])


def _cells(file: Path) -> Iterator[tuple[int, str]]:
    try:
        for number, cell in enumerate(json.loads(file.read_bytes())["cells"], 1):
            if cell["cell_type"] == "code":
                yield number, "".join(cell["source"])
    except (KeyError, TypeError, ValueError):
        raise ValueError("it is not a notebook of Jupyter's format 4") from None


def _notebook(file: Path, give_up: GiveUp) -> Source:
    """All the cells as one module, since they share their names."""
    statements: list[ast.stmt] = []
    places: list[str] = []
    for number, cell in _cells(file):
        try:
            tree = parse_cell(cell)
        except UNREADABLE as error:
            give_up(f"{file}:cell {number}", str(error).replace("<unknown>, ", ""))
            tree = _imports_in(cell)
        statements += ast.increment_lineno(tree, len(places)).body
        places += [f"{file}:cell {number}:{line + 1}" for line in range(len(cell.splitlines()))]
    return Source(ast.Module(statements, []), lambda line: places[line - 1])


def read(file: Path, give_up: GiveUp) -> Source:
    with warnings.catch_warnings(action="ignore"):  # The parser's remarks on style are not this check's business.
        if file.suffix == ".ipynb":
            return _notebook(file, give_up)
        text = file.read_bytes()
        tree = ast.parse(text, file.name)
        return Source(ExportedMagics().visit(tree) if b"get_ipython" in text else tree, lambda line: f"{file}:{line}")
