"""What `mpiexec` runs for each rank: the script, and a parent that outlives it to say how it ended."""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import sys
from typing import NamedTuple

from .._base.processes import describe_exit, die_with_parent
from .._names import launcher as _launcher
from . import _failure, _placement

ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class Plan(NamedTuple):
    program: list[str]
    arguments: list[str]
    is_python: bool
    passes_local_rank: bool
    variables: dict[str, str]


def _report(rank: int, exit_code: int) -> None:
    sys.stderr.write(f"rushlight: rank {rank} ended with {describe_exit(exit_code)}\n")


def _run_script(plan: Plan, rank: int) -> None:
    local_rank = [f"--local-rank={os.environ['LOCAL_RANK']}"] if plan.passes_local_rank else []
    command = [*plan.program, *local_rank, *plan.arguments]
    if not plan.is_python:
        _launcher.pass_on_to_children()
        os.execvp(command[0], command)
    faulthandler.enable()
    # Whole lines, so that those of several ranks do not mix.
    sys.stdout.reconfigure(line_buffering=True, write_through=False)  # type: ignore[union-attr]
    _failure.watch(rank)
    sys.argv[1:] = command
    try:
        _launcher.main()
    except SystemExit as exit:
        if exit.code:
            _failure.end_job(exit.code if isinstance(exit.code, int) else 1)
            if "mpi4py.MPI" in sys.modules:  # Then MPI ends the parent too, before it can speak.
                _report(rank, _failure.status)
        raise


def _outlive(child: int, rank: int) -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # They go to the process group, so the child gets them too.
    if exit_code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        _report(rank, exit_code)
        os.kill(os.getpid(), signal.SIGKILL)  # Only this makes mpiexec end the job if MPI had not started.


def run(plan: Plan) -> None:
    facts = _placement.announced()
    rank, neighbours = int(facts["RANK"]), int(facts.get("LOCAL_WORLD_SIZE", 1))
    node = str(rank // neighbours)
    os.environ.update(facts, GROUP_RANK=node, ROLE_RANK=facts["RANK"], ROLE_WORLD_SIZE=facts["WORLD_SIZE"])
    os.environ.update(plan.variables)
    _placement.adopt(facts)
    if child := os.fork():
        return _outlive(child, rank)
    die_with_parent()
    _run_script(plan, rank)


if __name__ == "__main__":
    run(Plan(*json.loads(sys.argv[1])))
