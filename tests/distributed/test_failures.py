import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from .launching import HERE, LAUNCHER, launch, output_of

RESUMABLE = HERE / "programs/resumable.py"
SECONDS = 15  # To end a job. An idle machine needs less than a third of it.


def processes_naming(path):
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [command_line.parent.name] * (str(path).encode() in command_line.read_bytes())
    return found


def eventually(condition, seconds=SECONDS):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return output_of(launch(2, RESUMABLE, tmp_path_factory.mktemp("unbroken"), "none")).removeprefix("from step 0:")


@pytest.mark.parametrize(
    ("failure", "reports"),
    [
        ("raise", ["[rank1]: Traceback", "[rank1]: ZeroDivisionError"]),
        ("exit", ["rank 1 ended with exit code 7"]),
        ("leave", ["[rank0]: Traceback", "rank 1 has exited"]),
        ("kill", ["rank 1 ended with signal SIGKILL"]),
        ("crash", ["rank 1 ended with signal SIGSEGV", 'resumable.py", line']),
        ("stall", ["on rank 0, all_reduce", "timed out after 3 s"]),
    ],
)
def test_a_failure_ends_the_job_which_then_resumes(tmp_path, weights, failure, reports):
    job = launch(2, RESUMABLE, tmp_path, failure)
    assert time.time() - (tmp_path / "failed").stat().st_mtime < SECONDS
    assert job.returncode == 1 and all(report in job.stderr for report in reports), job.stderr
    assert not processes_naming(tmp_path)
    assert output_of(launch(2, RESUMABLE, tmp_path, failure)) == f"from step 3:{weights}"


def test_the_launcher_restarts_a_job(tmp_path):
    job = launch(3, "--max-restarts", 2, RESUMABLE, tmp_path, "raise")
    assert output_of(job).startswith("from step 3:")
    assert "[rank2]: ZeroDivisionError" in job.stderr and job.stderr.count("rushlight: restart") == 1


def script(folder, source):
    (path := folder / "script.py").write_text(f"import os, sys, time, torch, torch.distributed as dist\n{source}")
    return path


def test_a_failure_before_the_ranks_have_met(tmp_path):
    job = launch(2, script(tmp_path, "assert os.environ['RANK'] == '0'\ndist.init_process_group()"), timeout=30)
    assert job.returncode == 1 and "[rank1]: AssertionError" in job.stderr
    assert not processes_naming(tmp_path)


def test_a_thread_cannot_keep_a_failed_rank_alive(tmp_path):
    source = "import threading\nthreading.Timer(60, print).start()\ndist.init_process_group()\n1 / dist.get_rank()"
    job = launch(2, script(tmp_path, source), timeout=40)
    assert job.returncode == 1 and "[rank0]: ZeroDivisionError" in job.stderr


def test_a_rank_that_never_comes_to_the_meeting(tmp_path):
    source = """from datetime import timedelta
time.sleep(60 * int(os.environ['RANK']))
dist.init_process_group(timeout=timedelta(seconds=1))"""
    job = launch(2, script(tmp_path, source), timeout=30)
    assert job.returncode == 1 and "Timeout (0:00:01)" in job.stderr and "init_process_group" in job.stderr


def test_a_departure_is_noticed_where_every_poll_seems_busy(tmp_path):
    source = """dist.init_process_group()
sys.modules['rushlight.distributed._work'].BUSY_POLL = -1
dist.get_rank() or dist.barrier()"""
    job = launch(2, script(tmp_path, source), timeout=30)
    assert job.returncode == 1 and "rank 1 has exited" in job.stderr


def test_a_message_outlives_its_senders_program(tmp_path):
    source = """dist.init_process_group()
message = torch.full((1 << 22,), dist.get_rank())
dist.isend(message, 0) if dist.get_rank() else (time.sleep(1.5), dist.recv(message, 1), print(message.sum().item()))"""
    assert output_of(launch(2, script(tmp_path, source))) == f"{1 << 22}\n"


def test_timeouts_can_be_caught_and_name_the_absent(tmp_path):
    source = """from datetime import timedelta
dist.init_process_group()
brief = timedelta(seconds=0.5)
calls = lambda: dist.monitored_barrier(timeout=brief), lambda: dist.irecv(torch.ones(1), 1).wait(brief)
for call in (*calls, lambda: dist.barrier(timeout=brief)) if dist.get_rank() == 0 else ():
    try:
        call()
    except RuntimeError as error:
        print(error)
dist.destroy_process_group()"""
    lines = output_of(launch(3, script(tmp_path, source))).splitlines()
    subjects = "monitored_barrier without the ranks [1, 2]", "recv from rank 1 with the tag 0", "barrier among 3 ranks"
    assert [line.partition(" timed out after 0.5 s")[0] for line in lines[:3]] == [f"on rank 0, {x}" for x in subjects]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_ending_the_launcher_ends_the_ranks(tmp_path, number):
    source = """dist.init_process_group()
open(__file__ + os.environ['RANK'], 'w').close()
time.sleep(60) if dist.get_rank() else dist.barrier()"""
    command = [*LAUNCHER, "--nproc-per-node=2", "--max-restarts=1", script(tmp_path, source)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as launcher:
        have_met = eventually(lambda: len(list(tmp_path.glob("script.py?"))) == 2, 60)
        assert processes_naming(tmp_path)
        launcher.send_signal(number)
        assert launcher.wait(SECONDS) and have_met
    assert eventually(lambda: not processes_naming(tmp_path))
