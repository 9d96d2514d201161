import os
import socket
import sys
from importlib.util import find_spec

import pytest

from .launching import HERE, launch, output_of, run, run_tests_on


@pytest.mark.parametrize("ranks", [2, 3])
def test_collectives_and_training(ranks):
    run_tests_on(ranks, "collectives.py", "training.py", "sparse.py", timeout=170)


@pytest.mark.skipif("RUSHLIGHT_HUGE" not in os.environ, reason="it needs 9 GB, so only .ci/full runs it")
def test_huge_buffers():
    run_tests_on(2, "huge.py", timeout=600)


def test_a_script_prints_what_it_does_under_torchrun():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = "--master-addr", "127.0.0.1", "--master-port", port, HERE / "programs/habits.py"
    torchrun = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2
    expected = output_of(run(*torchrun, *arguments, GLOO_SOCKET_IFNAME="lo"))
    assert output_of(launch(2, *arguments)) == expected and "joined" in expected


@pytest.mark.skipif(not find_spec("accelerate"), reason="it needs the packages of tests/libraries")
def test_the_trainer_of_transformers(tmp_path):
    output = output_of(launch(2, HERE / "programs/trainer.py", tmp_path, timeout=170))
    assert output.endswith("DistributedDataParallel moved: True, alike: True\n")


@pytest.mark.skipif(not find_spec("nvmath"), reason="it needs the packages of tests/cuda")
def test_tensors_on_a_gpu():
    run_tests_on(2, "gpu.py", timeout=300)
