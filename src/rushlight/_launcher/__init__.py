"""Runs a program so that `import torch` gives Rushlight, in it and in the processes that it starts."""

from __future__ import annotations

import os
import runpy
import sys

from .finder import stand_in

# Holds a `torch` package that calls `stand_in`, and the metadata that libraries look up.
PATH = os.path.join(os.path.dirname(__file__), "path")
USAGE = """usage: python -m rushlight [script.py | -m module | -c code] [arguments]
       python -m rushlight OPTION

The first form is Python, with `import torch` meaning Rushlight. The options:

  --check PATH...       list the PyTorch names that scripts, notebooks or folders use and Rushlight lacks
  --info                describe this installation, for a bug report
  --install-as-torch    make Rushlight this environment's `torch`
  --uninstall-as-torch  undo that"""


def _run_source(source: str | bytes, name: str, **names: str) -> None:
    program = sys.modules["__main__"] = type(sys)("__main__")
    vars(program).update(names)
    exec(compile(source, name, "exec", dont_inherit=True), vars(program))


def _run(arguments: list[str]) -> None:
    first = arguments[0] if arguments else "-"
    if first in ("-m", "-c") and len(arguments) > 1:
        sys.argv = [first, *arguments[2:]]
        if first == "-m":
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            _run_source(arguments[1], "<string>")
    elif first == "-":
        sys.argv = arguments or [""]
        if not sys.stdin.isatty():
            return _run_source(sys.stdin.read(), "<stdin>")
        import code

        code.interact("Python, with `import torch` meaning Rushlight.", exitmsg="")
    elif first.startswith("-") or not os.path.exists(first):
        print(USAGE if first.startswith("-") else f"rushlight: there is no file {first!r}", file=sys.stderr)
        sys.exit(2)
    else:
        sys.argv = arguments
        if not first.endswith(".py"):
            runpy.run_path(first, run_name="__main__")
            return
        sys.path[0] = os.path.dirname(os.path.realpath(first))
        with open(first, "rb") as script:
            source = script.read()
        _run_source(source, os.path.abspath(first), __file__=os.path.abspath(first))


def _run_option(arguments: list[str]) -> None:
    if not sys.flags.safe_path:
        del sys.path[0]  # A file in the working directory must not be run in place of a module that is needed here.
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
            print(USAGE, file=sys.stderr)
            sys.exit(2)


def pass_on_to_children() -> None:
    """Have `import torch` mean Rushlight in the processes that this one starts."""
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (PATH, os.environ.get("PYTHONPATH"))))


def main() -> None:
    if sys.argv[1:] and sys.argv[1].startswith(("--", "-h")):
        return _run_option(sys.argv[1:])
    pass_on_to_children()
    sys.path.insert(1, PATH)
    stand_in()
    if "PMI_SIZE" in os.environ or "OMPI_COMM_WORLD_SIZE" in os.environ:
        from ..distributed import _placement

        _placement.adopt(_placement.announced())  # Scripts read RANK before they start MPI.
    try:
        _run(sys.argv[1:])
    except Exception as error:
        # The launcher's own frames would only be noise in the traceback.
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)
