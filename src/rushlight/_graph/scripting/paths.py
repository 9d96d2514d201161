"""Symbolic execution by replay: a function is run once for each path through it, and the runs become nested `if`s."""

from __future__ import annotations

import dis
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from traceback import walk_tb
from typing import Any, NoReturn

from ..._base.scopes import Setting
from ..capture import extremes, frames
from ..torchscript.errors import Error
from .body import Body, choice, raising
from .spelling import Term

MOST_PATHS = 256  # Of those that return, in one function.
MOST_BRANCHES = 400  # On one path. Most are checks, which only raise.
DEEPEST = 64  # Python's parser, which reads the result, stops at 100 levels.
_RAISING_LAYERS = tuple(
    os.path.join(frames.PACKAGE, *name.split("/"))
    for name in ("nn/", "_ops/", "_top_level/", "_graph/control_flow.py", "_graph/scripting/rules/")
)


class Refusal(BaseException):
    """The program cannot be captured. No handler of its own catches this."""

    def __init__(self, reason: str, line: str | None = None) -> None:
        super().__init__(f"{reason}\n  {line or frames.users_line()}")


class LimitError(RuntimeError):
    """The script raises this for inputs that it was not captured for."""


@dataclass
class Run:
    """It takes the `planned` branches, and from there on the first of each two."""

    planned: list[bool]
    known: dict[Any, Any]  # What the branches so far have settled.
    cleanup: ExitStack = field(default_factory=ExitStack)
    steps: list[tuple[list[str], str, bool]] = field(default_factory=list)  # Statements, a condition, and its value.
    last_lines: list[str] = field(default_factory=list)
    result: Any = None
    error: Exception | None = None


@dataclass
class Fork:
    lines: list[str]
    condition: str
    then: Fork | Run
    otherwise: Fork | Run


def runs_in(tree: Fork | Run) -> Iterator[Run]:
    waiting = [tree]
    while waiting:
        if isinstance(node := waiting.pop(), Run):
            yield node
        else:
            waiting += node.otherwise, node.then


def returning(tree: Fork | Run) -> list[Run]:
    return [run for run in runs_in(tree) if not run.error]


class Paths:
    """Those through one function, whose statements go in `body`."""

    def __init__(self, body: Body, known: dict[Any, Any], function: Callable[[Paths], Any]) -> None:
        self.body, self._known, self._function = body, known, function
        self._first_count = self._last_count = body.count
        self._returned = 0
        self.run = Run([], known)

    def branch(self, condition: Term) -> bool:
        run = self.run
        if len(run.steps) >= MOST_BRANCHES or self._returned >= MOST_PATHS:
            raise Refusal("it has a loop that depends on its inputs, or too many paths. Use jit.trace() or export()")
        taken = run.planned[len(run.steps)] if len(run.steps) < len(run.planned) else True
        run.steps.append((self.body.lines, condition.text, taken))
        self.body.lines = []
        return taken

    def explore(self) -> Fork | Run:
        """If every path raises, so does this."""
        tree = self._grow([])
        self.body.count = self._last_count
        if not self._returned:
            raise _common_error(tree)
        return tree

    def _grow(self, before: list[tuple[list[str], str, bool]]) -> Fork | Run:
        run = self._run([taken for _, _, taken in before])
        if run.steps[: len(before)] != before:
            raise Refusal("its Python does something else each time that it runs")
        tree: Fork | Run = run
        for depth in reversed(range(len(before), len(run.steps))):
            lines, condition, _ = run.steps[depth]
            tree = Fork(lines, condition, tree, self._grow([*run.steps[:depth], (lines, condition, False)]))
        return tree

    def _run(self, planned: list[bool]) -> Run:
        run = self.run = Run(planned, dict(self._known))
        self.body.count = self._first_count
        with Setting(self.body, lines=[]), run.cleanup:
            try:
                run.result = self._function(self)
                self._returned += 1
            except Exception as error:
                if not _is_deliberate(error):
                    refuse_for(error)
                run.error = error
            run.last_lines = self.body.lines
        self._last_count = max(self._last_count, self.body.count)
        return run


def printed(tree: Fork | Run, ending: Callable[[Run], list[str]], depth: int = 0) -> list[str]:
    """A branch that only raises becomes a check, after which the other goes on at the same depth."""
    lines: list[str] = []
    while isinstance(tree, Fork):
        lines += tree.lines
        if not returning(tree.then):
            lines, tree = lines + choice(tree.condition, _raising(tree.then), []), tree.otherwise
        elif not returning(tree.otherwise):
            lines, tree = lines + choice(tree.condition, [], _raising(tree.otherwise)), tree.then
        elif depth >= DEEPEST:
            raise OverflowError("the branches are nested too deeply")
        else:
            return lines + choice(
                tree.condition, *(printed(each, ending, depth + 1) for each in (tree.then, tree.otherwise))
            )
    return lines + tree.last_lines + ending(tree)


def _common_error(tree: Fork | Run) -> Exception:
    """One for all the paths, with as much of a message as they share."""
    errors = [run.error for run in runs_in(tree) if run.error]
    first, *others = [each for each in errors if not isinstance(each, LimitError)] or errors
    messages = {vars(each).get("_message", str(each)) for each in (first, *others)}
    if len(messages) > 1 and (shared := os.path.commonprefix(list(messages))):  # noqa: RUF071
        vars(first)["_message"] = f"{shared}..."
    return first


def _raising(tree: Fork | Run) -> list[str]:
    error = _common_error(tree)
    kind = RuntimeError if isinstance(error, LimitError) else type(error)
    return [raising(vars(error).get("_message", str(error)), f"{kind.__module__}.{kind.__qualname__}")]


def _is_deliberate(error: Exception) -> bool:
    """Whether the program would raise it when it runs, or has only failed on a value that is not known."""
    if isinstance(error, LimitError | Error):
        return True
    last: Any = error.__traceback__
    while last.tb_next and last.tb_next.tb_frame.f_globals is not vars(extremes):
        last = last.tb_next
    code = last.tb_frame.f_code
    is_raised = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    if not frames.is_ours(last.tb_frame):
        return is_raised or isinstance(error, IndexError)  # As for a size that a tensor of this rank lacks.
    is_about_values = isinstance(error, ValueError | IndexError) or (
        is_raised and not isinstance(error, AttributeError)
    )
    return is_about_values and code.co_filename.startswith(_RAISING_LAYERS) and "Unknown" not in str(error)


def refuse_for(error: Exception, line: str | None = None) -> NoReturn:
    for frame, number in walk_tb(error.__traceback__):
        if not frames.is_ours(frame):
            line = frames.describe(frame, number)
    raise Refusal(f"{type(error).__name__}: {error}", line) from error
