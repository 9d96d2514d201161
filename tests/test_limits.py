"""Memory stays flat, and running out of it is an error like any other."""

import os
import random
import subprocess
import sys
import textwrap

import pytest

import rushlight as torch
from rushlight._base import container as _container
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


def test_running_out_of_memory_has_the_words_that_libraries_look_for():
    with pytest.raises(RuntimeError, match="DefaultCPUAllocator: can't allocate memory") as caught:
        torch.empty(2**58)
    assert len(caught.value.args) == 1


CACHING = """
import os, resource, time, numpy, rushlight as torch
torch.set_num_threads(1)
def mib(name, path="/proc/self/smaps_rollup"):
    return int(open(path).read().split(name + ":")[1].split()[0]) // 1024
def churn(size_mib, count=1, steps=3):
    for _ in range(steps):
        blocks = [torch.ones(int(size_mib * 2**18)) for _ in range(count)]
        del blocks
def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
start = mib("Rss")
def held():
    return mib("Rss") - start
"""
GIVING_BACK = {
    "a block that is used once": "churn(100, steps=1); assert held() < 20",
    "idle": "churn(100); wait_until(lambda: held() < 20)",
    "idle after many blocks": "churn(0.1, 1000); kept = bytes(10**5); wait_until(lambda: held() < 40)",
    "empty_cache": """
        for module in torch.cuda, torch.mps, torch.xpu, torch.accelerator:
            churn(100); module.empty_cache(); assert held() < 30
    """,
    "a limit on address space": """
        limit = (mib("VmSize", "/proc/self/status") + 300) << 20
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        churn(200); numpy.empty(200 << 20, "u1")
    """,
    "a container": """
        torch._core.set_memory_limit(200 << 20)
        churn(100); assert -mib("LazyFree") + held() < 20
    """,
    "a forked child": "churn(100); os.fork() or os._exit(held() > 20); assert os.wait()[1] == 0",
}


@reads_its_memory
@pytest.mark.parametrize("occasion", GIVING_BACK)
def test_freed_memory_goes_back_to_the_system(occasion):
    subprocess.run([sys.executable, "-c", CACHING + textwrap.dedent(GIVING_BACK[occasion])], check=True)


@reads_its_memory
@pytest.mark.parametrize("limit_mib", [200, 100_000])
def test_a_loop_reuses_its_large_blocks(limit_mib):
    program = f"""
        torch._core.set_memory_limit({limit_mib} << 20)
        def faults_of_a_step():
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            churn(50, 2, steps=1)
            return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
        assert min(faults_of_a_step() for _ in range(10)) < 10
    """
    subprocess.run([sys.executable, "-c", CACHING + textwrap.dedent(program)], check=True)


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/pod/box\n", {"pod/memory.max": "500", "pod/box/memory.max": "max", "pod/box/memory.high": "700"}, 500),
        ("0::/\n", {"memory.max": "900", "memory.high": "700"}, 700),
        ("4:memory:/docker/box\n0::/\n", {"memory/memory.limit_in_bytes": "300"}, 300),
        ("0::/\n", {}, float("inf")),
    ],
)
def test_a_container_s_memory_limit_is_read(tmp_path, membership, files, limit):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert _container.memory(str(tmp_path), str(tmp_path / "membership")) == limit


@pytest.mark.parametrize(("mkl", "omp", "count"), [("1", "", 1), ("1", "3", 1), ("0", "3", 3), ("x", "3,1", 3)])
def test_the_variable_of_mkl_comes_before_that_of_openmp(mkl, omp, count):
    program, variables = "import rushlight; print(rushlight.get_num_threads())", os.environ.copy()
    variables.update(MKL_NUM_THREADS=mkl, OMP_NUM_THREADS=omp)
    assert int(subprocess.check_output([sys.executable, "-c", program], env=variables)) == count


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
