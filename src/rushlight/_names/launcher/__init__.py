"""Runs a program so that `import torch` gives Rushlight, in it and in the processes that it starts."""

from __future__ import annotations

import os
import re
import sys
from typing import NoReturn

from ..importing import hide_working_folder, restore_path
from . import program
from .finder import stand_in

# Holds a `torch` package that calls `stand_in`, and the metadata that libraries look up.
PATH = os.path.join(os.path.dirname(__file__), "path")
USAGE = """usage: python -m rushlight [Python's options] [script.py | -m module | -c code | -] [arguments]
       python -m rushlight OPTION

The first form is Python, with `import torch` meaning Rushlight. The options:

  --check PATH...       list the PyTorch names that scripts, notebooks or folders use and Rushlight lacks
  --info                describe this installation, for a bug report
  --install-as-torch    make Rushlight this environment's `torch`
  --uninstall-as-torch  undo that"""

# Some of Python's switches, and then perhaps an option with a value, which may be in the next word.
PYTHON_OPTIONS = r"(?s)-([bBdEiIOPqRsSuvV]*)(?:([cmWX])(.*))?"


def _refuse() -> NoReturn:
    print(USAGE, file=sys.stderr)
    sys.exit(2)


def _parse(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The options that are meant for the interpreter, and the rest, in which `-c` and `-m` are words of their own."""
    options, rest = [], list(arguments)
    while rest and rest[0].startswith("-") and rest[0] not in ("-", "--"):
        if rest[0] in ("-c", "-m") and rest[1:]:
            break
        switches, letter, value = (re.fullmatch(PYTHON_OPTIONS, rest.pop(0)) or _refuse()).groups()
        options += [f"-{each}" for each in switches]
        if letter:
            pair = [f"-{letter}", value or (rest.pop(0) if rest else _refuse())]
            if letter in "cm":
                return options, pair + rest
            options += pair
    return options, rest


def _add_to_path() -> None:
    """A child of `multiprocessing` gets this path in place of its own. The first entry stays Python's, if it can."""
    follows_first = sys.flags.safe_path and not os.path.isdir(os.path.join(sys.path[0], "torch"))
    if sys.path[0] != PATH:
        sys.path.insert(1 if follows_first else 0, PATH)


def _run_program(arguments: list[str]) -> None:
    options, rest = _parse(arguments)
    kind, name, others = "", "", rest[1:]
    match rest:
        case ["-c" | "-m" as kind, name, *others]:
            pass
        case [] | ["--"]:
            kind = "-"
        case ["--", name, *others] | [name, *others]:
            kind = "-" if name == "-" else ""
    if kind == "-" and not sys.flags.interactive and os.isatty(0):
        options.append("-i")
    if options:  # Only a new interpreter can take them.
        os.execv(sys.executable, [sys.executable, *options, *sys.orig_argv[1 : -len(arguments) or None], *rest])
    stand_in()
    if "PMI_SIZE" in os.environ or "OMPI_COMM_WORLD_SIZE" in os.environ:
        from ...distributed import _placement

        _placement.adopt(_placement.announced())  # Scripts read RANK before they start MPI.
    restore_path()
    pass_on_to_children()
    _add_to_path()
    program.run(kind, name, others)


def _run_option(arguments: list[str]) -> None:
    match arguments:
        case ["--check", *paths] if paths:
            from .check import check

            sys.exit(check(paths))
        case ["--info"]:
            from .info import describe

            print(describe())
        case ["--install-as-torch" | "--uninstall-as-torch" as option]:
            from .installation import run

            run(option)
        case ["--help" | "-h"]:
            print(USAGE)
        case _:
            _refuse()


def pass_on_to_children() -> None:
    """Have `import torch` mean Rushlight in the processes that this one starts."""
    inherited = os.environ.get("PYTHONPATH", "")
    if inherited.split(os.pathsep)[0] != PATH:
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (PATH, inherited)))


def main() -> None:
    hide_working_folder()
    arguments = sys.argv[1:]
    is_option = arguments and arguments[0] != "--" and arguments[0].startswith(("--", "-h"))
    (_run_option if is_option else _run_program)(arguments)
