"""`python -m rushlight --check`: lists what a program wants of PyTorch and would not find, without running it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

from .sources import UNREADABLE, GiveUp, files_under, read
from .uses import uses_in
from .verdicts import faults_of


def _findings(file: Path, give_up: GiveUp) -> Iterator[tuple[str, str, bool]]:
    """The place of each fault in order, its description, and whether the program is ready for it."""
    source = read(file, give_up)
    found = {(use.line, fault, use.is_guarded) for use in uses_in(source.tree) for fault in faults_of(use)}
    return ((source.place(line), fault, is_guarded) for line, fault, is_guarded in sorted(found))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def check(paths: list[str]) -> int:
    """Print the findings. The status is 1 if something is lacking, or else 2 if something could not be checked."""
    lacking: set[str] = set()
    checked, unchecked = 0, 0

    def give_up(path: object, reason: object) -> None:
        nonlocal unchecked
        unchecked += 1
        print(f"{path}: not checked: {reason}", file=sys.stderr)

    for file in dict.fromkeys(file for path in paths for file in files_under(Path(path), give_up)):
        try:
            findings = list(_findings(file, give_up))
        except (OSError, *UNREADABLE) as error:
            give_up(file, getattr(error, "strerror", None) or error)
            continue
        checked += 1
        for place, fault, is_guarded in findings:
            print(f"{place}: {fault}{' (guarded)' * is_guarded}")
        lacking.update(fault for _, fault, is_guarded in findings if not is_guarded)

    verdict = _counted(len(lacking), "name") if lacking else "nothing"
    others = f"; {unchecked} could not be checked" if unchecked else ""
    print(f"Rushlight lacks {verdict} in {_counted(checked, 'file')}{others}")
    return 1 if lacking else 2 if unchecked else 0
