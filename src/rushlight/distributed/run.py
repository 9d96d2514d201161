"""Starts a script on several ranks through `mpiexec`. It takes the flags of `torchrun`.

If `mpiexec` or `srun` has started this very command, it becomes one of their ranks.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from typing import Any

from .._base.processes import die_with_parent, inherit_orphans, reap_children
from .._base.threads import usable_cores
from . import _placement, _rank
from ._probes import check_is_available

__all__ = ["get_args_parser", "main", "parse_args", "run"]

# They say how torchrun's agents find and watch one another, which is MPI's business here.
RENDEZVOUS_FLAGS = "rdzv-backend rdzv-conf local-addr monitor-interval start-method role"


def get_args_parser() -> argparse.ArgumentParser:
    """The parser of the command line."""
    parser = argparse.ArgumentParser(prog="python -m rushlight.distributed.run", description=__doc__)

    def flag(name: str, *short: str, **options: Any) -> None:
        parser.add_argument(*short, *dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"]), **options)

    flag("nproc-per-node", help="ranks on each machine: a number, cpu, gpu or auto; 1 by default")
    flag("nnodes", help="how many machines; by default, as many as --hosts names")
    flag("hosts", help="the machines, with commas between; by default, this one")
    flag("node-rank", type=int, default=0, help="must be 0: one command starts the ranks of all machines")
    flag("standalone", action="store_true", help="use this machine alone")
    flag("max-restarts", type=int, default=0, help="how often to start a failed job again")
    flag("module", "-m", action="store_true", help="run a module, not a file")
    flag("no-python", action="store_true", help="run a program, not Python code")
    flag("master-addr", default="127.0.0.1", help="the value of MASTER_ADDR")
    flag("master-port", type=int, default=29500, help="the value of MASTER_PORT")
    flag("rdzv-id", default="none", help="the value of TORCHELASTIC_RUN_ID")
    for name in "rdzv-endpoint", *RENDEZVOUS_FLAGS.split():
        flag(name, help="accepted, though MPI has no need of it")
    parser.add_argument("training_script")
    parser.add_argument("training_script_args", nargs=argparse.REMAINDER)
    parser.set_defaults(use_env=True)
    return parser


def parse_args(args: Sequence[str] | None) -> argparse.Namespace:
    """Read a command line, by default the program's own."""
    return get_args_parser().parse_args(args)


def _ranks_per_host(given: str | int | None) -> int:
    from ..cuda import device_count

    text = "1" if given is None else str(given)
    count = int(text) if text.isdecimal() else 0
    if text in ("gpu", "auto"):
        count = device_count()
    if text in ("cpu", "auto") and not count:
        count = usable_cores()
    if count < 1:
        raise ValueError(f"--nproc-per-node {text} gives no ranks")
    return count


def _machine_count(given: str | int) -> int:
    least, _, most = str(given).partition(":")
    if not least.isdecimal() or most not in ("", least):
        raise ValueError(f"--nnodes must be one number, not {given}: an MPI job cannot change its size")
    return int(least)


def _hosts(args: argparse.Namespace) -> list[str]:
    hosts = args.hosts.split(",") if args.hosts else ["localhost"]
    if args.standalone and len(hosts) > 1:
        raise ValueError("--standalone contradicts --hosts")
    if args.node_rank or (args.nnodes and _machine_count(args.nnodes) != len(hosts)):
        raise ValueError(
            "MPI starts the ranks of all machines from one command: run it once, with no --node-rank, and name the "
            "--nnodes machines in --hosts A,B"
        )
    return hosts


def _mpiexec() -> str:
    # The one that a wheel puts beside Python belongs to the library that mpi4py finds there.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if found := shutil.which("mpiexec", path=path):
        return found
    raise RuntimeError("there is no mpiexec: load the site's MPI, or pip install 'rushlight[distributed]'")


def _plan(args: argparse.Namespace, restarts: int) -> _rank.Plan:
    if args.module and args.no_python:
        raise ValueError("--module contradicts --no-python")
    variables = {
        "MASTER_ADDR": args.master_addr,
        "MASTER_PORT": args.master_port,
        "TORCHELASTIC_RUN_ID": args.rdzv_id,
        "TORCHELASTIC_MAX_RESTARTS": args.max_restarts,
        "TORCHELASTIC_RESTART_COUNT": restarts,
    }
    return _rank.Plan(
        [*(["-m"] if args.module else []), args.training_script],
        args.training_script_args,
        not args.no_python,
        not args.use_env,
        {name: str(value) for name, value in variables.items()},
    )


def _run_job(command: list[str]) -> tuple[int, bool]:
    """The exit code, and whether a signal from outside caused it."""
    received: list[int] = []
    environment = {name: value for name, value in os.environ.items() if name not in _placement.SPELLINGS}
    inherit_orphans()
    with subprocess.Popen(command, env=environment, preexec_fn=die_with_parent) as job:

        def pass_on(number: int, frame: object) -> None:
            received.append(number)
            job.send_signal(signal.SIGTERM if number == signal.SIGHUP else number)

        earlier = {number: signal.signal(number, pass_on) for number in _rank.ENDING_SIGNALS}
    if job.returncode:
        reap_children(patience=2)
    for number, handler in earlier.items():
        signal.signal(number, handler)
    return (128 + received[0], True) if received else (int(job.returncode != 0), False)


def _become_rank(args: argparse.Namespace) -> None:
    """Run the script in the job that `mpiexec` or `srun` has made."""
    size = int(_placement.announced()["WORLD_SIZE"])
    asked = args.nproc_per_node and _ranks_per_host(args.nproc_per_node) * _machine_count(args.nnodes or 1)
    if args.hosts or args.max_restarts or asked not in (None, size):
        raise ValueError(
            f"mpiexec or srun has already made a job of {size} ranks, so the launcher can neither add to it nor "
            "restart it. Have them start one task for each rank, and leave out the launcher's flags"
        )
    _rank.run(_plan(args, 0))


def run(args: argparse.Namespace) -> None:
    """Run the job, and exit if it fails."""
    check_is_available()
    if int(_placement.announced().get("WORLD_SIZE", 1)) > 1:
        return _become_rank(args)
    hosts, count = _hosts(args), _ranks_per_host(args.nproc_per_node)
    command = [_mpiexec(), "-host", ",".join(f"{host}:{count}" for host in hosts), "--bind-to", "none"]
    command += ["-n", str(count * len(hosts)), sys.executable, "-m", _rank.__name__]
    for restarts in range(max(args.max_restarts, 0) + 1):
        if restarts:
            print(f"rushlight: restart {restarts} of at most {args.max_restarts}", file=sys.stderr)
        status, was_signalled = _run_job([*command, json.dumps(_plan(args, restarts))])
        if not status:
            return
        if was_signalled:
            break
    sys.exit(status)


def _main(args: argparse.Namespace) -> None:
    try:
        run(args)
    except (ValueError, RuntimeError) as error:
        sys.exit(f"rushlight: {error}")


def main(args: Sequence[str] | None = None) -> None:
    """Run the job that a command line describes."""
    _main(parse_args(args))


if __name__ == "__main__":
    main()
