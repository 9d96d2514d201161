"""Memory stays flat, and running out of it is an error like any other."""

import os
import random
import subprocess
import sys

import pytest

import rushlight as torch
from tests.isolation import findings

reads_its_memory = pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="it needs Linux, and the usual allocator"
)
MEASURE = """
import random, resource, rushlight as torch
{setup}
def peak_after(count):
    for step in range(count):
        {work}
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(-peak_after({count} // 4) + peak_after({count}))
"""
TRAINING = """
model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.LayerNorm(16), torch.nn.GELU(), torch.nn.Linear(16, 3))
optimizer, fused = torch.optim.Adam(model.parameters()), torch.compile(model)
def train(model, rows):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(torch.randn(rows, 8)), torch.randint(3, (rows,))).backward()
    optimizer.step()
"""


@reads_its_memory
@pytest.mark.parametrize(
    ("setup", "work", "count", "most_mib"),
    [
        ("x = torch.ones(3, 4)", "torch.cat([x[1:].t().sum(0) * 2.5, (x @ x.T)[0].exp()]).tolist()", 125_000, 1),
        (TRAINING, "train(fused if step % 8 == 0 else model, 300 if step % 8 == 0 else 4)", 2500, 1),
        ("", "torch.empty(random.randrange(1, 2 ** random.randrange(1, 23)), dtype=torch.uint8).zero_()", 6000, 16),
    ],
    ids=["a million small operators", "training steps", "ever-changing shapes"],
)
def test_memory_is_flat(setup, work, count, most_mib):
    program = MEASURE.format(setup=f"random.seed(0)\n{setup}", work=work, count=count)
    assert float(subprocess.check_output([sys.executable, "-c", program])) <= most_mib


@reads_its_memory
def test_running_out_of_memory_raises_and_frees_the_cache():
    def trial(seed, describe):
        held = []
        with pytest.raises(RuntimeError, match="not enough memory"):
            while True:
                held.append(torch.empty(10**7 + random.randrange(10**6)))
        total = sum(map(len, held))
        held.clear()
        assert len(torch.empty(total * 3 // 4)) > 10**8
        assert torch.ones(1000).sum() == 1000

    assert findings(trial, range(1)) == []


@pytest.mark.skipif("RUSHLIGHT_HUGE" not in os.environ, reason="it needs 7 GB of memory; .ci/full runs it")
def test_huge_tensors_of_over_two_billion_elements():
    count = 2**31 + 10
    x = torch.ones(count, dtype=torch.uint8)
    x[-3] = 5
    assert (x.sum(), x.argmax(), (x + x)[-3], x.flip(0)[2]) == (count + 4, count - 3, 10, 5)
    assert (x > 1).nonzero().tolist() == [[count - 3]]
    assert x[torch.tensor([count - 3, -1])].tolist() == [5, 1]
    assert x.view(2, -1).amax(1).tolist() == [1, 5]
    assert x.view(2, -1).T.contiguous()[-3].tolist() == [1, 5]
    assert torch.cat([x[:7], x])[count + 4] == 5
