"""Threads, fork, signals and exit."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import rushlight as torch
from rushlight.nn import functional


@pytest.fixture(params=[1, 3], ids="{} threads".format)
def any_thread_count(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def repeated(*shape):
    """A large tensor that takes no memory."""
    return torch.full((), 0.5).expand(shape)


@contextmanager
def alarm(handler, after, every=0):
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, after, every)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_threads_compute_and_differentiate_at_once(any_thread_count):
    shared = torch.ones(300, 300, requires_grad=True)

    def work(seed):
        own = torch.randint(3, (200, 300), generator=torch.Generator().manual_seed(seed)).float().requires_grad_()
        for _ in range(5):
            (own @ shared).relu().sum().backward()
        return own.grad, own.detach().sum(0)

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(work, range(12)))
    assert all(grad.equal(torch.full((200, 300), 1500.0)) for grad, _ in results)
    assert shared.grad.equal(5 * sum(total for _, total in results)[:, None].expand(300, 300))


def test_threads_that_draw_at_once_share_out_one_sequence():
    def first_numbers(apply):
        generator = torch.Generator().manual_seed(0)
        drawn = apply(lambda _: torch.rand(1_000_000, generator=generator), range(12))
        return sorted(each[[0, -1]].tolist() for each in drawn), generator.get_state().tolist()

    with ThreadPoolExecutor(4) as pool:
        assert first_numbers(pool.map) == first_numbers(map)


def test_grad_mode_belongs_to_one_thread():
    with torch.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: (torch.ones(1, requires_grad=True) * 2).requires_grad).result()


LARGE_KERNELS = {
    "matmul": lambda x: x @ x,
    "exp": torch.exp,
    "sort": torch.sort,
    "bincount": lambda x: x.view(torch.int64).flatten().bincount(),
    "uniform": torch.rand_like,
    "poisson": lambda x: torch.poisson(x.view(torch.float64)),
}


@pytest.mark.parametrize("name", LARGE_KERNELS)
def test_large_kernels_release_the_gil(name):
    x, has_started = torch.zeros(1200, 1200), threading.Event()
    LARGE_KERNELS[name](x)

    def compute():
        has_started.set()
        return LARGE_KERNELS[name](x)

    # With so long an interval the other thread gives the GIL up only of its own accord.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        with ThreadPoolExecutor(1) as pool:
            attempts = []
            while len(attempts) < 20 and not any(attempts):
                has_started.clear()
                work = pool.submit(compute)
                has_started.wait()
                attempts.append(not work.done())
                work.result()
    finally:
        sys.setswitchinterval(interval)
    assert any(attempts)


@pytest.mark.filterwarnings("ignore")
def test_a_child_forked_during_threaded_work_computes(any_thread_count):
    leaf, is_over = torch.ones(300_000, requires_grad=True), threading.Event()

    def step():
        (leaf * leaf).sum().backward()

    def keep_busy():
        while not is_over.is_set():
            step()

    step()
    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_busy) for _ in range(2)]
        try:
            for _ in range(8):
                if not (child := os.fork()):
                    signal.alarm(60)
                    step()
                    os._exit(int((leaf + leaf).sum() != 600_000))
                assert os.waitpid(child, 0)[1] == 0
        finally:
            is_over.set()
    assert [each.result() for each in busy] == [None, None]


FACTORISING = """
import atexit, os, signal, threading
{before}
import rushlight as torch

signal.alarm(100)
has_run, is_over = threading.Barrier(3), threading.Event()
def work():
    torch.randn(300, 300).svd()
    has_run.wait()
    while not is_over.is_set():
        torch.linalg.eigh(torch.randn(300, 300)), torch.randn(300, 300).svd()
workers = [threading.Thread(target=work, daemon=True) for _ in range(2)]
[each.start() for each in workers]
has_run.wait()
{after}
"""
FORKS = """
for _ in range(5):
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(int(torch.eye(200).svd().S.sum() != 200))
    assert os.waitpid(child, 0)[1] == 0
"""
# This exit function runs after the library's.
FINDS_NO_CALL = """
import numpy
running, svd = [], numpy.linalg.svd
numpy.linalg.svd = lambda *args, **options: (running.append(1), svd(*args, **options), running.pop())[1]
atexit.register(lambda: os._exit(len(running)))
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", FORKS),
        (FINDS_NO_CALL, "while not running: pass"),
        ("atexit.register(lambda: (is_over.set(), [each.join() for each in workers]))", ""),
    ],
    ids=["forks", "exit waits", "an exit function joins"],
)
def test_fork_and_exit_beside_threads_in_numpys_lapack(before, after):
    subprocess.run([sys.executable, "-W", "ignore", "-c", FACTORISING.format(before=before, after=after)], check=True)


FIRST_USE = """
import os, signal, sys, threading, time, rushlight as torch

watched = None

class Gate:
    def find_spec(name, *_):
        if name == watched:
            sys.meta_path.remove(Gate)
            at_the_gate()

def beside(work):
    is_midway = threading.Event()
    globals()["at_the_gate"] = lambda: (is_midway.set(), time.sleep(0.2))
    threading.Thread(target=work).start()
    is_midway.wait()

sys.meta_path.insert(0, Gate)
signal.alarm(60)
"""
DURING_A_FIRST_USE = {
    "a fork": """if True:
        watched = "rushlight._ops.reductions.sorting"
        beside(lambda: torch.sort)
        if not os.fork():
            signal.alarm(20)
            os._exit(torch.tensor([1, 0]).sort().values[0].item())
        assert os.wait()[1] == 0
    """,
    "a fork while an operator is made": """if True:
        from rushlight._ops.pointwise.arithmetic import mul
        make = mul.make_operator
        mul.make_operator = lambda: (at_the_gate(), make())[1]
        beside(lambda: torch.mul)
        if not os.fork():
            signal.alarm(20)
            os._exit((torch.ones(1).long() * 0).item())
        assert os.wait()[1] == 0
    """,
    "another thread": """if True:
        watched = "numpy.version"
        beside(torch.ones(1).numpy)
        assert torch.as_tensor(range(3)).tolist() == [0, 1, 2]
    """,
    "an interrupt": """if True:
        x, watched = torch.empty(1), "rushlight._ops.pointwise.comparison"
        at_the_gate = lambda: signal.raise_signal(signal.SIGINT)
        try:
            x <= 1
            sys.exit("it was lost")
        except KeyboardInterrupt:
            assert (x.zero_() <= 1).item()
    """,
}


@pytest.mark.parametrize("event", DURING_A_FIRST_USE)
def test_what_happens_while_a_part_is_being_loaded(event):
    subprocess.run([sys.executable, "-c", FIRST_USE + DURING_A_FIRST_USE[event]], check=True)


def one_place(count):
    return torch.sparse_coo_tensor(torch.zeros(2, count, dtype=torch.int64), torch.ones(count), (1, 1))


def one_row(count):
    return torch.sparse_csr_tensor([0, count], torch.zeros(count, dtype=torch.int64), torch.ones(count), (1, 1))


# Each would take minutes.
LONG_WORK = {
    "matmul": lambda: repeated(2000, 10**7) @ repeated(10**7, 2000),
    "batched matmul": lambda: repeated(64, 100, 10**8) @ repeated(64, 10**8, 100),
    "bfloat16 matmul": lambda: torch.mm(
        *(torch.ones(1).bfloat16().expand(size) for size in [(20, 2**50), (2**50, 20)])
    ),
    "sum": lambda: repeated(10**6, 10**7).sum(),
    "row sums": lambda: repeated(10**5, 10**8).sum(1),
    "attention": lambda: functional.scaled_dot_product_attention(*(repeated(1, 1, 10**6, 4),) * 3),
    "convolution": lambda: functional.conv2d(repeated(512, 256, 100, 100), repeated(32, 256, 31, 31)),
    "a weight's gradient": lambda: torch.nn.grad.conv1d_weight(
        repeated(10**7, 2, 10**5), (2, 2, 1), repeated(10**7, 2, 10**5)
    ),
    "pooling": lambda: functional.max_pool2d(repeated(1, 2000, 2000), 300, 1),
    "sparse by dense": lambda: one_place(10**6) @ repeated(1, 10**6),
    "compressed by dense": lambda: one_row(10**6) @ repeated(1, 10**6),
    "sampled product": lambda: torch.sparse.sampled_addmm(one_row(10**6), repeated(1, 10**6), repeated(10**6, 1)),
    "sparse by sparse": lambda: one_place(10**6) @ one_row(10**6),
    "distances": lambda: torch.cdist(repeated(10**4, 2000), repeated(10**4, 2000), 3),
    "ctc_loss": lambda: functional.ctc_loss(repeated(10**6, 1, 2), torch.ones(1, 10**5).long(), [10**6], [10**5]),
    "one polynomial": lambda: torch.special.legendre_polynomial_p(repeated(1), 10**12),
    "a list that repeats itself": lambda: torch.tensor([[[]] * 10**6] * 10**5),
}


@pytest.mark.parametrize("name", LONG_WORK)
def test_an_interrupt_stops_long_work(name, any_thread_count):
    with alarm(signal.default_int_handler, 0.15), pytest.raises(KeyboardInterrupt):
        LONG_WORK[name]()
    assert (torch.ones(500, 500) @ torch.ones(500, 500)).sum() == 500**3


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: functional.avg_pool2d(x.view(1, 600, 600), 60, 1),
        lambda x: functional.scaled_dot_product_attention(*[x.view(1, 1, -1, 16)] * 3),
    ],
    ids=["pooling", "attention"],
)
@pytest.mark.parametrize("any_thread_count", [1], indirect=True)
def test_a_handler_runs_throughout_a_long_derivative(layer, any_thread_count):
    result, places = layer(torch.ones(360_000, requires_grad=True)), Counter()
    # A kernel that is deaf to signals has the handler run only once, when it ends.
    with alarm(lambda _, frame: places.update([(frame.f_code, frame.f_lasti)]), 0.01, 0.01):
        result.backward(torch.ones_like(result))
    assert max(places.values()) > 2


def test_a_handler_may_compute_and_let_the_work_go_on(any_thread_count):
    seen = []
    with alarm(lambda *_: seen.append(torch.ones(200_000).sum().item()), 0.01, 0.05):
        while len(seen) < 3:
            assert repeated(40_000, 2**15).sum(1).equal(torch.full((40_000,), 2.0**14))
    assert set(seen) == {200_000}


@pytest.mark.parametrize("is_in_place", [True, False])
def test_an_interrupt_never_leaves_half_a_write(any_thread_count, is_in_place):
    x, other = torch.full((1_500_000,), 30.0), repeated(1_500_000) + 29
    x[:1].igamma(other[:1])
    with alarm(signal.default_int_handler, 0.02), pytest.raises(KeyboardInterrupt):
        x.igamma_(other) if is_in_place else torch.igamma(other, other, out=x)
        time.sleep(10)
    assert x.min() == x.max()
    assert x._version == (x[0] != 30)


def test_an_endless_write_gives_way_and_counts_as_a_write():
    x = torch.ones(3)
    with alarm(signal.default_int_handler, 0.15), pytest.raises(KeyboardInterrupt):
        x[:1, None].addmm_(repeated(1, 2**50), repeated(2**50, 1))
    assert x._version


def test_exit_is_clean_with_daemon_threads_running():
    program = """if True:
        import threading, rushlight as torch
        has_run = threading.Barrier(6)
        def work(size):
            a = torch.ones(size, size, requires_grad=True)
            (a @ a).sum().backward()
            has_run.wait()
            while True:
                (a @ a).sum().backward()
        for size in 3, 3, 3, 200, 700:
            threading.Thread(target=work, args=[size], daemon=True).start()
        has_run.wait()
    """
    for _ in range(3):
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, b"")
