"""Datasets, samplers, collation and loaders beside PyTorch's, and what happens when a worker fails."""

import gc
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from collections import OrderedDict, namedtuple

import numpy as np
import pytest
import torch

import rushlight
from rushlight.utils.data import DataLoader, IterableDataset, TensorDataset, get_worker_info
from rushlight.utils.data._utils import pool
from tests.compare import handed_over, on_both

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
Pair = namedtuple("Pair", "left right")


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    yield
    if multiprocessing.active_children():
        gc.collect()
    assert not multiprocessing.active_children()


class Computed:
    def __init__(self, function, length=6):
        self.function, self.length = function, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.function(index)


def table(library):
    return library.utils.data.TensorDataset(library.arange(22.0).view(2, 11).t(), library.arange(11))


def stream(library):
    class Uneven(library.utils.data.IterableDataset):
        def __iter__(self):
            info = library.utils.data.get_worker_info()
            return iter(range(100 * info.id, 100 * info.id + [3, 11, 0][info.id]) if info else range(7))

    return Uneven()


def noise(library):
    return Computed(
        lambda _: (library.rand(2), random.random(), np.random.random(), library.utils.data.get_worker_info().seed)
    )


SAMPLERS = [
    lambda data, generator: data.RandomSampler(range(7), generator=generator),
    lambda data, generator: data.RandomSampler(range(7), num_samples=16, generator=generator),
    lambda data, generator: data.RandomSampler(range(7), True, 70, generator),
    lambda data, generator: data.SubsetRandomSampler([4, 9, 1, 6], generator),
    lambda data, generator: data.WeightedRandomSampler([0.1, 2, 0.7, 1], 9, generator=generator),
    lambda data, generator: data.WeightedRandomSampler([0.1, 2, 0.7, 1], 3, False, generator),
    lambda data, generator: data.BatchSampler(data.RandomSampler(range(7), generator=generator), 3, True),
    lambda data, generator: data.DistributedSampler(range(7), 3, 1, seed=4),
    lambda data, generator: data.DistributedSampler(range(7), 3, 2, False, drop_last=True),
    lambda data, generator: data.DistributedSampler(range(2), 5, 4),
    lambda data, generator: [part.indices for part in data.random_split(range(11), [0.3, 0.3, 0.4], generator)],
    lambda data, generator: [part.indices for part in data.random_split(range(11), [4, 0, 7])],
]


@pytest.mark.parametrize("make", SAMPLERS)
@pytest.mark.parametrize("has_generator", [False, True])
def test_samplers_draw_as_pytorchs_do(make, has_generator):
    def program(library):
        generator = library.Generator().manual_seed(3) if has_generator else None
        sampler = make(library.utils.data, generator)
        return len(sampler), list(sampler), list(sampler), library.rand(1), library.rand(1, generator=generator)

    on_both(program)


@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        (table, {"batch_size": 4, "shuffle": True}),
        (table, {"batch_size": None, "sampler": [3, -1]}),
        (table, {"batch_sampler": [[1, 2], [-1]], "collate_fn": len}),
        (
            lambda library: library.utils.data.random_split(table(library), [8, 3])[0],
            {"batch_size": 3, "drop_last": True},
        ),
        (lambda library: table(library) + table(library), {"batch_size": 8}),
        (lambda library: library.utils.data.StackDataset(a=table(library), b=range(11)), {"batch_size": 8}),
        (lambda library: stream(library) + stream(library), {"batch_size": 4}),
        (stream, {"batch_size": None}),
        (table, {"batch_size": 2, "shuffle": True, "num_workers": 2, "prefetch_factor": 1}),
        (table, {"batch_size": 4, "shuffle": True, "num_workers": 2, "persistent_workers": True}),
        (stream, {"batch_size": 2, "num_workers": 3}),
        (stream, {"batch_size": 2, "num_workers": 2, "drop_last": True, "persistent_workers": True}),
        (noise, {"batch_size": 2, "num_workers": 2}),
    ],
)
def test_loaders_give_pytorchs_batches(dataset, options):
    def program(library):
        loader = library.utils.data.DataLoader(dataset(library), **options)
        abandoned = next(iter(loader))
        return abandoned, [[(batch, library.rand(1)) for batch in loader] for _ in range(2)]

    on_both(program)


@pytest.mark.parametrize("name", ["default_collate", "default_convert"])
@pytest.mark.parametrize(
    "sample",
    [1, 1.5, True, "text", b"bytes", np.float32(2), np.float64(2), np.bool_(True), np.str_("a"),
     np.ones((2, 1), np.int16), (1, [2.0, "a"]), Pair(1, np.ones(1)), OrderedDict(a=1, b={"c": (np.int8(2),)}),
     range(2)],
)  # fmt: skip
def test_collation(name, sample):
    ours, theirs = (getattr(library.utils.data, name)([sample, sample]) for library in (rushlight, torch))
    assert repr(ours) == repr(theirs)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda data: data.default_collate([None]),
        lambda data: data.default_collate([np.array(["a"])]),
        lambda data: data.default_collate([[1], [1, 2]]),
        lambda data: data.random_split(range(3), [1, 1]),
        lambda data: data.RandomSampler([]),
        lambda data: data.ConcatDataset([[1]])[1],
        lambda data: data.DataLoader([1], batch_size=0),
        lambda data: data.DataLoader([1], num_workers=-1),
        lambda data: data.DataLoader([1], prefetch_factor=2),
        lambda data: data.DataLoader([1], shuffle=True, sampler=[0]),
        lambda data: data.DataLoader([1], batch_size=2, batch_sampler=[[0]]),
        lambda data: setattr(data.DataLoader([1]), "batch_size", 2),
    ],
)
def test_mistakes_raise_as_in_pytorch(mistake):
    with pytest.raises((TypeError, ValueError, RuntimeError, IndexError)) as expected:
        mistake(torch.utils.data)
    with pytest.raises(expected.type):
        mistake(rushlight.utils.data)


def test_an_error_in_a_worker_is_raised_in_its_turn():
    batches = iter(DataLoader(Computed(lambda index: {0: 5, 2: 7}[index], 3), None, num_workers=2))
    assert next(batches) == 5
    with pytest.raises(KeyError, match=r"worker process 1\.\nOriginal Traceback"):
        next(batches)
    assert list(batches) == [7]


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (lambda index: os._exit(3), {}, RuntimeError, "exit code 3"),
        (lambda index: os.kill(os.getpid(), signal.SIGKILL) if index else time.sleep(60), {}, RuntimeError, "SIGKILL"),
        (lambda index: time.sleep(60), {"timeout": 0.05}, RuntimeError, "timed out"),
        (lambda index: (each for each in ()), {}, TypeError, "pickle"),
        (lambda index: next(iter(())), {}, RuntimeError, "StopIteration"),
        (lambda index: b"\xff".decode(), {}, RuntimeError, "UnicodeDecodeError"),
        (abs, {"worker_init_fn": lambda worker: 1 / 0}, ZeroDivisionError, "division"),
    ],
)
def test_a_failing_worker_never_hangs_the_loader(function, options, error, message):
    with pytest.raises(error, match=message):
        list(DataLoader(Computed(function), None, num_workers=2, **options))


@pytest.mark.parametrize(
    ("start", "ending"),
    [
        ("list(torch.utils.data.DataLoader([1], num_workers=1, worker_init_fn=os._exit))", "exited unexpectedly,"),
        ("torch.multiprocessing.start_processes(lambda _: os._exit(3), start_method='fork')", "process 0 terminated"),
    ],
)
def test_a_death_is_reported_where_exit_codes_are_discarded(start, ending):
    program = f"import os, signal, rushlight as torch; signal.signal(signal.SIGCHLD, signal.SIG_IGN); {start}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.stderr.endswith(f"{ending} with an unknown exit code\n")


@pytest.mark.parametrize(("size", "persistent"), [(100_000, False), (2, False), (2, True)])
def test_exit_is_clean_while_a_daemon_thread_loads(size, persistent):
    program = f"""if True:
        import atexit, threading
        atexit.register(lambda: thread.join())  # It runs last, so the thread has time to complain.
        import rushlight as torch
        has_run = threading.Event()
        def work():
            loader = torch.utils.data.DataLoader(torch.ones({size}), num_workers=2, persistent_workers={persistent})
            while True:
                for _ in loader:
                    has_run.set()
        (thread := threading.Thread(target=work, daemon=True)).start()
        has_run.wait()
    """
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", program], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("step", ["wait", "Worker.tell", "Worker.take", "Mailbox.get"])
def test_ctrl_c_leaves_a_persistent_loader_usable(step, monkeypatch):
    loader = DataLoader(range(12), None, num_workers=2, persistent_workers=True)
    batches = iter(loader)
    owner, name = (getattr(pool, step.split(".")[0]) if "." in step else pool), step.split(".")[-1]
    original = getattr(owner, name)

    def interrupted(*arguments):
        monkeypatch.undo()
        original(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, name, interrupted)
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    if step == "wait":
        assert list(batches) == list(range(12))
    else:
        with pytest.raises(RuntimeError, match="interrupted"):
            next(batches)
    assert list(loader) == list(range(12))


@pytest.mark.parametrize(("first", "second"), [(rushlight, torch), (torch, rushlight)])
@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "multiprocessing_context": "fork"}])
def test_either_library_runs_the_others_pickled_loader(first, second, options):
    loader = first.utils.data.DataLoader(table(first), 4, **options)
    loaded = handed_over(loader, first, second)
    assert [batch[1].tolist() for batch in loaded] == [batch[1].tolist() for batch in loader]
    assert loaded.multiprocessing_context.__class__ is loader.multiprocessing_context.__class__


def test_large_tasks_and_growing_batches_pass():
    def collate(indices):
        return rushlight.tensor(indices).t(), bytes(len(indices))

    sizes = [1, 100_000, 10, 300_000]
    loader = DataLoader(
        range(300_000), batch_sampler=[range(size) for size in sizes], collate_fn=collate, num_workers=1
    )
    assert [(batch[-1].item() + 1, len(padding)) for batch, padding in list(loader)] == [(size, size) for size in sizes]


def test_batches_that_are_kept_hold_no_files():
    loader = DataLoader(Computed(lambda index: rushlight.full((3,), index), 200), num_workers=2)
    list(loader)
    before = len(os.listdir("/dev/fd"))
    batches = list(loader)
    assert len(os.listdir("/dev/fd")) <= before
    assert rushlight.cat(batches)[:, 0].tolist() == list(range(200))


def test_out_of_order_batches_do_not_wait():
    release = multiprocessing.Event()
    dataset = Computed(lambda index: index or (release.wait(30) and 0), 2)
    batches = iter(DataLoader(dataset, None, num_workers=2, in_order=False))
    assert next(batches) == 1
    release.set()
    assert list(batches) == [0]


def test_a_stream_knows_its_worker():
    class Names(IterableDataset):
        def __iter__(self):
            info = get_worker_info()
            yield info.id, info.num_workers, info.dataset is self, rushlight.get_num_threads()

    assert list(DataLoader(Names(), None, num_workers=2)) == [[0, 2, True, 1], [1, 2, True, 1]]
    assert get_worker_info() is None


def test_the_quick_path_for_tensors_leaves_subclasses_alone():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)[0]

    assert next(iter(DataLoader(Doubled(rushlight.arange(3)), 3))).tolist() == [0, 2, 4]


SPAWNING = """
import torch
import torch.multiprocessing as mp
from torch.utils.data import DataLoader, TensorDataset

def mark(index, marks):
    marks[index] = index + 1
    assert len(marks) == 2, "one is too few"

if __name__ == "__main__":
    loader = DataLoader(TensorDataset(torch.arange(5)), 2, num_workers=2, multiprocessing_context="spawn")
    marks = torch.zeros(3, dtype=torch.long)
    mp.spawn(mark, (marks[1:],), nprocs=2)
    print([batch.tolist() for batch, in loader], marks.tolist(), marks.is_shared())
    try:
        mp.start_processes(mark, (marks[:1],), start_method="fork")
    except mp.ProcessRaisedException as error:
        print(str(error).splitlines()[-1])
"""


def test_spawned_processes_share_tensors(tmp_path):
    (tmp_path / "script.py").write_text(SPAWNING)
    result = subprocess.run([sys.executable, "-m", "rushlight", tmp_path / "script.py"], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == (
        "[[0, 1], [2, 3], [4]] [0, 1, 2] True\nAssertionError: one is too few\n",
        "",
    )


def test_views_follow_a_tensor_into_shared_memory():
    tensor = rushlight.zeros(1000)
    view = tensor[:2]
    assert (view.is_shared(), tensor.share_memory_() is tensor, view.is_shared()) == (False, True, True)
    child = multiprocessing.get_context("fork").Process(target=view.fill_, args=(4,))
    child.start()
    child.join()
    assert tensor.sum() == 8


def test_workers_end_when_the_main_process_is_killed():
    program = (
        "import os, time, rushlight; loader = rushlight.utils.data.DataLoader([0, 60, 60], 1, num_workers=2, "
        "collate_fn=lambda waits: time.sleep(waits[0]) or 1, multiprocessing_context='fork');"
        "batches = iter(loader); print(next(batches), flush=True); os.kill(os.getpid(), 9)"
    )
    # The output closes only when the last worker has gone.
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=30).stdout == b"1\n"


def test_a_replaced_rule_for_tensors_serves_a_tensor_dataset(monkeypatch):
    def program(library):
        data = library.utils.data
        rules = data._utils.collate.default_collate_fn_map
        monkeypatch.setitem(rules, library.Tensor, lambda batch, *, collate_fn_map: library.cat(batch))
        return list(data.DataLoader(data.TensorDataset(library.arange(8).view(4, 2)), batch_size=2))

    on_both(program)


@pytest.mark.parametrize("kind", [tuple, set, iter])
def test_a_batch_of_indices_can_be_any_iterable(kind):
    def program(library):
        data = library.utils.data
        whole = data.TensorDataset(library.arange(8))
        datasets = whole, data.Subset(whole, library.tensor([5, 3, 1]))
        return [list(data.DataLoader(each, batch_sampler=[kind([0, 2])])) for each in datasets]

    on_both(program)
