"""Several threads may be the first to import a package or to use a name."""

import os
import subprocess
import sys

import pytest

from rushlight._names.launcher import PATH

IMPORTS = """
from torch.nn import Linear
from torch.nn.functional import relu
import torch.nn.init as init; init.normal_
from torch.nn.utils.rnn import pad_sequence
from torch.optim.lr_scheduler import StepLR
from torch.utils.data.dataset import Dataset
from torch.distributions.normal import Normal
from torch.fx.proxy import Proxy
import importlib.util as util; assert util.find_spec("torch.jit") and not util.find_spec("torch.absent")
"""
USES = """
import torch; torch.nn.Linear(2, 2)(torch.ones(2)).sum().backward()
import torch; torch.ones(3).sort(), torch.det(torch.eye(2)), torch.fft.fft(torch.ones(2))
import torch; torch.save, torch.vmap(torch.sin)(torch.ones(2))
from torch import Tensor, nn, optim; optim.SGD
"""
RACE = """
import os, random, signal, sys, threading, numpy
exec(sys.argv[1])
statements = sys.argv[2].split("\\n")
for seed in range(6):
    if not os.fork():
        signal.alarm(100)
        sys.setswitchinterval(10.0 ** -(3 + seed % 3))
        start = threading.Barrier(len(statements))
        random.Random(seed).shuffle(statements)
        threads = [threading.Thread(target=lambda s=s: (start.wait(), exec(s, {}))) for s in statements]
        [each.start() for each in threads], [each.join() for each in threads]
        os._exit(0)
    assert os.wait()[1] == 0
"""


@pytest.mark.parametrize("package", ["torch", "rushlight"])
@pytest.mark.parametrize(
    "before, statements", [("import torch", IMPORTS + USES), ("", USES)], ids=["its parts", "the package itself"]
)
def test_threads_that_start_together(package, before, statements):
    command = [sys.executable, "-c", RACE, *(each.replace("torch", package) for each in (before, statements))]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": PATH})
    assert (done.returncode, done.stderr) == (0, "")
