"""Which rank this process is. Whatever started it has said so in the environment, and MPI must agree."""

from __future__ import annotations

import faulthandler
import os
import sys
from datetime import timedelta

from .._base.threads import get_num_threads, set_num_threads, usable_cores

# What Open MPI, MPICH and Slurm call each of PyTorch's variables. An `mpiexec` within a Slurm job comes first.
SPELLINGS = {
    "RANK": ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"),
    "WORLD_SIZE": ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"),
    "LOCAL_RANK": ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"),
    "LOCAL_WORLD_SIZE": ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_NTASKS_PER_NODE"),
}
ADVICE = (
    "Start the ranks with `python -m rushlight.distributed.run --nproc-per-node N script.py`, or with the mpiexec or "
    "srun that belongs to the MPI in use. Processes from multiprocessing.spawn cannot join one another"
)


def announced() -> dict[str, str]:
    """The variables as `mpiexec` or `srun` gave them, or none if neither started this process."""
    found = {
        name: os.environ[spelling]
        for name, spellings in SPELLINGS.items()
        for spelling in reversed(spellings)
        if spelling in os.environ
    }
    return found if "WORLD_SIZE" in found else {}


def adopt(facts: dict[str, str]) -> None:
    """Set the variables that are unset, and take a share of the cores unless the user or the scheduler chose one."""
    for name, value in facts.items():
        os.environ.setdefault(name, value)
    neighbours = int(facts.get("LOCAL_WORLD_SIZE", 1))
    if neighbours > 1 and get_num_threads() == usable_cores() and "OMP_NUM_THREADS" not in os.environ:
        is_allotted = "SLURM_CPUS_PER_TASK" in os.environ and os.environ.get("SLURM_STEP_NUM_TASKS", "1") != "1"
        cores = int(os.environ["SLURM_CPUS_PER_TASK"]) if is_allotted else max(usable_cores() // neighbours, 1)
        os.environ["OMP_NUM_THREADS"] = str(cores)
        set_num_threads(cores)


def _claims(name: str, argument: int, init_method: str) -> dict[str, int]:
    """What each source says that a variable is."""
    from urllib.parse import parse_qsl, urlsplit

    claims = {
        f"the argument {name.lower()}": None if argument == -1 else argument,
        "init_method": dict(parse_qsl(urlsplit(init_method).query)).get(name.lower()),
        f"the variable {name}": os.environ.get(name),
    }
    return {source: int(value) for source, value in claims.items() if value is not None}


def _check(what: str, claims: dict[str, int], actual: int) -> None:
    for source, claimed in claims.items():
        if claimed != actual:
            raise RuntimeError(
                f"init_process_group(): {source} gives the {what} {claimed}, but MPI's is {actual}. {ADVICE}"
            )


def join(init_method: str | None, rank: int, size: int, timeout: timedelta) -> int:
    """Start MPI, make sure that it is the job that the program believes it is in, and return its size."""
    sizes, ranks = _claims("WORLD_SIZE", size, init_method or ""), _claims("RANK", rank, init_method or "")
    if "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process():
        _check("world size", sizes, 1)  # Even the child of a rank is in no job.
    # Starting MPI waits for all ranks and holds the GIL, so only this watchdog can time it out.
    faulthandler.dump_traceback_later(timeout.total_seconds(), file=2, exit=True)
    try:
        from ._channel import job, neighbours
    finally:
        faulthandler.cancel_dump_traceback_later()
    from . import _job  # noqa: F401  From here on, an error must end the job.

    sizes |= {"the process manager": int(announced()["WORLD_SIZE"])} if announced() else {}
    if job.size == 1 and not sizes:
        raise ValueError(f"init_process_group(): this process is alone, and was not given world_size=1. {ADVICE}")
    _check("world size", sizes, job.size)
    _check("rank", ranks, job.rank)
    adopt(dict(zip(SPELLINGS, map(str, (job.rank, job.size, neighbours.rank, neighbours.size)), strict=True)))
    return job.size
