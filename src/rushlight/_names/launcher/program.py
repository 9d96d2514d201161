"""Runs a script, module, folder, archive or text as the main program, in the way that the interpreter does."""

from __future__ import annotations

import builtins
import marshal
import os
import runpy
import sys
from contextlib import suppress
from importlib.machinery import BuiltinImporter, SourceFileLoader, SourcelessFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType, ModuleType, TracebackType
from typing import Any, NoReturn

BYTECODE_HEADER_SIZE = 16


def _new_main(**names: object) -> dict[str, Any]:
    """A `__main__` that lasts until Python ends, so that its files are flushed and its classes can be pickled."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__loader__=BuiltinImporter, __builtins__=builtins)
    if sys.version_info < (3, 14):
        vars(module).update(__annotations__={})
    vars(module).update(names)
    return vars(module)


def _look_first_in(folder: str) -> None:
    if not sys.flags.safe_path:
        sys.path.insert(0, folder)


def _run_module(name: str, sets_argv: bool) -> None:
    _new_main()
    runpy._run_module_as_main(name, sets_argv)  # type: ignore[attr-defined]  # What the interpreter itself calls.


def _run_file(source: bytes | CodeType, name: str, namespace: dict[str, Any]) -> None:
    namespace.update(__file__=name, __cached__=None)
    try:
        exec(compile(source, name, "exec", dont_inherit=True) if isinstance(source, bytes) else source, namespace)
    finally:
        for stream in "stderr", "stdout":
            with suppress(Exception):
                getattr(sys, stream).flush()


def _run_command(source: str) -> None:
    if sys.version_info >= (3, 14) and source.lstrip("\n")[:1].isspace():
        import textwrap

        source = textwrap.dedent(source)
    code = compile(source, "<string>", "exec", dont_inherit=True)
    if sys.version_info >= (3, 13):
        import linecache

        linecache._register_code(code, source, "<string>")  # Tracebacks then quote its lines.
    exec(code, _new_main())


def _can_be_imported_from(path: str) -> bool:
    for hook in sys.path_hooks:
        with suppress(ImportError):
            hook(path)
            return True
    return False


def _cannot_open(path: str, error: OSError) -> NoReturn:
    print(f"{sys.orig_argv[0]}: can't open file {path!r}: [Errno {error.errno}] {error.strerror}", file=sys.stderr)
    sys.exit(2)


def _run_path(given: str) -> None:
    path = given if os.path.isabs(given) else os.getcwd() if given in ("", ".") else os.path.join(os.getcwd(), given)
    if _can_be_imported_from(path):
        sys.path.insert(0, path)
        return _run_module("__main__", False)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        _cannot_open(path, error)
    target = os.path.realpath(path)
    _look_first_in(os.path.dirname(target if os.path.exists(target) else path))  # A pipe has no real path.
    if not path.endswith(".pyc") and not source.startswith(MAGIC_NUMBER):
        return _run_file(source, path, _new_main(__loader__=SourceFileLoader("__main__", path)))
    if not source.startswith(MAGIC_NUMBER):
        raise RuntimeError("Bad magic number in .pyc file")
    code = marshal.loads(source[BYTECODE_HEADER_SIZE:])
    _run_file(code, path, _new_main(__loader__=SourcelessFileLoader("__main__", path)))


def _run_input() -> None:
    _look_first_in("")
    namespace = _new_main()
    if not sys.flags.interactive:
        return _run_file(sys.stdin.buffer.read(), "<stdin>", namespace)
    # The interpreter's own prompt follows.
    if not sys.flags.ignore_environment and os.path.isfile(startup := os.environ.get("PYTHONSTARTUP", "")):
        with open(startup, "rb") as file:
            exec(compile(file.read(), startup, "exec", dont_inherit=True), namespace)


def _run(kind: str, name: str, arguments: list[str]) -> None:
    sys.argv = [kind or name, *arguments]
    if kind == "-m":
        with suppress(FileNotFoundError):
            _look_first_in(os.getcwd())
        _run_module(name, True)
    elif kind == "-c":
        _look_first_in("")
        _run_command(name)
    elif kind == "-":
        sys.argv[0] = name
        _run_input()
    else:
        _run_path(name)


def _report_without_launcher(error: BaseException) -> None:
    """The interpreter is about to report the error, and would list the frames that led here."""
    trace, hook = error.__traceback__, sys.excepthook
    while trace and trace.tb_frame.f_globals is globals():
        trace = trace.tb_next

    def report(kind: type[BaseException], value: BaseException, whole: TracebackType | None) -> None:
        sys.excepthook = hook
        if value is error:
            whole = sys.last_traceback = error.__traceback__ = trace
        hook(kind, value, whole)

    sys.excepthook = report


def run(kind: str, name: str, arguments: list[str]) -> None:
    """`kind` is "-m", "-c", "-" for the standard input, or "" for a path."""
    try:
        _run(kind, name, arguments)
    except BaseException as error:
        if sys.flags.inspect or not isinstance(error, SystemExit):
            _report_without_launcher(error)
        raise
