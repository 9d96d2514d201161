"""Finds a program's scripts and notebooks, and parses them."""

from __future__ import annotations

import ast
import json
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

# Cells that begin with one of these still hold Python.
PYTHON_CELLS = ("%%time", "%%capture", "%%prun", "%%writefile")
MAGIC_LINE = re.compile(
    r"""^([ \t]*)(?:
        (?:[\w, ]+=[ ]*)? (?:!(?!=)|%%?[A-Za-z]|\?) (?:.*\\\n)*.*  # `!ls`, `x = %magic`, `?name`, and continuations
        | [\w.]+\?+                                                # `name?`
        | (?:pip|conda)[ ]install[ ].*
    )$""",
    re.MULTILINE | re.VERBOSE,
)


class Source(NamedTuple):
    tree: ast.Module
    place: Callable[[int], str]  # Where a line of the tree is, for a person.


def _is_foreign(folder: Path) -> bool:
    """Whether it is hidden, or holds installed packages rather than the program."""
    is_environment = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return is_environment or folder.name.startswith(".") or folder.name in ("site-packages", "node_modules")


def files_under(path: Path, give_up: Callable[[object, object], None]) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    found = []
    for folder, folders, names in os.walk(path, onerror=lambda error: give_up(error.filename, error.strerror)):
        folders[:] = [name for name in folders if not _is_foreign(Path(folder, name))]
        found += [Path(folder, name) for name in names if name.endswith((".py", ".pyw", ".ipynb"))]
    if not found:
        give_up(path, "it holds no scripts or notebooks")
    return sorted(found)


def _without_magics(cell: str) -> str:
    """The cell with IPython's own lines blanked, or cut down to the Python that they time."""
    if cell.lstrip().startswith("%%") and not cell.lstrip().startswith(PYTHON_CELLS):
        return ""
    cell = re.sub(r"(?m)^([ \t]*)%time(?:it)? +(?!-)", r"\1", cell)
    return MAGIC_LINE.sub(lambda line: f"{line[1]}pass" + "\n" * line[0].count("\n"), cell)


def _cells(file: Path) -> Iterator[tuple[int, str]]:
    try:
        for number, cell in enumerate(json.loads(file.read_bytes())["cells"], 1):
            if cell["cell_type"] == "code":
                yield number, "".join(cell["source"])
    except (KeyError, TypeError, ValueError):
        raise ValueError("it is not a notebook of Jupyter's format 4") from None


def _notebook(file: Path) -> Source:
    """All the cells as one module, since they share their names."""
    statements: list[ast.stmt] = []
    places: list[str] = []
    for number, cell in _cells(file):
        try:
            tree = ast.parse(cell)
        except SyntaxError:
            tree = ast.parse(_without_magics(cell), f"cell {number}")
        statements += ast.increment_lineno(tree, len(places)).body
        places += [f"{file}:cell {number}:{line + 1}" for line in range(len(cell.splitlines()))]
    return Source(ast.Module(statements, []), lambda line: places[line - 1])


def read(file: Path) -> Source:
    with warnings.catch_warnings(action="ignore"):  # The parser's remarks on style are not this check's business.
        if file.suffix == ".ipynb":
            return _notebook(file)
        return Source(ast.parse(file.read_bytes(), file.name), lambda line: f"{file}:{line}")
