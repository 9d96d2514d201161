import os
import sys
import sysconfig
from pathlib import Path

import pytest

from rushlight._base.threads import usable_cores
from rushlight.distributed.run import main

from .launching import LAUNCHER, launch, output_of, run

MPIEXEC = Path(sysconfig.get_path("scripts"), "mpiexec"), "-host", "localhost:2", "-n", 2
RUSHLIGHT = sys.executable, "-m", "rushlight"
SHARE = max(usable_cores() // 2, 1)
REPORT = """
import os, sys, torch, torch.distributed as dist
variables = [os.environ[name] for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")]
dist.init_process_group("mpi")
dist.all_gather_object(reports := [None] * 2, (*variables, torch.get_num_threads(), *sys.argv[1:]))
if dist.get_rank() == 0:
    print(reports)
"""


@pytest.fixture
def script(tmp_path):
    (path := tmp_path / "report.py").write_text(REPORT)
    return path


def reports(*arguments, threads=SHARE):
    return f"{[(rank, rank, '2', threads, *(each.format(rank) for each in arguments)) for rank in '01']}\n"


def test_ways_to_start_two_ranks(script):
    torchrun_flags = "--standalone --nnodes=1 --nproc_per_node=2 --rdzv-backend=c10d --rdzv-endpoint=localhost:0"
    for start in [
        [*RUSHLIGHT, "-m", "torch.distributed.run", *torchrun_flags.split()],
        [*RUSHLIGHT, "-m", "torch.distributed.launch", "--nproc-per-node=2", "--use-env"],
        [*LAUNCHER, "--nproc-per-node=2", "--no-python", sys.executable],
        [*MPIEXEC, *RUSHLIGHT],
        [*MPIEXEC, *LAUNCHER],
    ]:
        assert output_of(run(*start, script, "-m", "a b")) == reports("-m", "a b")


def test_modules_threads_and_the_older_launcher(script):
    older = sys.executable, "-m", "rushlight.distributed.launch", "--nproc-per-node=2"
    path = os.pathsep.join([str(script.parent), os.environ.get("PYTHONPATH", "")])
    job = run(*older, "-m", "report", ":", OMP_NUM_THREADS="3", PYTHONPATH=path)
    assert output_of(job) == reports("--local-rank={}", ":", threads=3)


def test_two_hosts_which_are_both_this_machine(script):
    script.write_text(REPORT.replace("torch.get_num_threads()", "os.environ['GROUP_RANK']"))
    job = launch(1, "--nnodes=2", "--hosts=127.0.0.1,127.0.0.2", script, HYDRA_LAUNCHER="fork", UCX_NET_DEVICES="lo")
    assert output_of(job) == "[('0', '0', '2', '0'), ('1', '0', '2', '1')]\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--nnodes 2", "--hosts"),
        ("--node-rank 1", "run it once"),
        ("--nnodes 1:4", "cannot change its size"),
        ("--nproc-per-node 0", "no ranks"),
        ("--nproc-per-node many", "no ranks"),
        ("-m --no-python", "contradicts"),
    ],
)
def test_what_the_launcher_refuses(flags, message):
    with pytest.raises(SystemExit, match=message):
        main([*flags.split(), "script.py"])


ALONE = """
import os, torch, torch.distributed as dist

def refused(**options):
    try:
        dist.init_process_group("gloo", **options)
    except (RuntimeError, ValueError) as error:
        return "python -m rushlight.distributed.run" in str(error) and not dist.is_initialized()

def child(rank):
    assert refused(rank=rank, world_size=2, init_method="tcp://127.0.0.1:29500")

if __name__ == "__main__":
    torch.multiprocessing.spawn(child, nprocs=2)
    assert refused() and refused(init_method="tcp://127.0.0.1:29500?rank=0&world_size=2")
    for name in "WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE":
        os.environ[name] = "2"
        assert refused()
        del os.environ[name]
    dist.init_process_group("gloo", rank=0, world_size=1)
    torch.nn.parallel.DistributedDataParallel(model := torch.nn.Linear(1, 1))(torch.ones(1)).backward()
    print(dist.get_world_size(), model.bias.grad)
"""


def test_ranks_never_train_alone_in_silence(script):
    script.write_text(ALONE)
    assert output_of(run(*RUSHLIGHT, script)) == "1 tensor([1.])\n"
