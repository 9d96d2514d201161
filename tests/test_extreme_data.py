"""Python data and chains of shared memory that once crashed the interpreter or filled its memory."""

import resource
import threading

import pytest

import rushlight as torch
from tests.isolation import findings

LINKS = {
    "NumPy": lambda x: torch.from_numpy(x.numpy()),
    "DLPack": torch.from_dlpack,
    "a slice of a storage": lambda x: x.new(x.untyped_storage()[:]),
}


def test_a_long_chain_of_shared_memory_is_freed_without_recursion():
    def chain(link):
        x = torch.ones(3)
        for _ in range(8000):
            x = link(x)

    def trial(name, describe):
        threading.stack_size(1 << 18)
        (thread := threading.Thread(target=chain, args=[LINKS[name]])).start()
        thread.join()

    assert findings(trial, list(LINKS), must_finish=True) == []


def test_lists_that_repeat_beyond_all_memory_are_refused_at_once():
    def trial(depth, describe):
        data = [0] * 1000
        for _ in range(depth):
            data = [data] * 1000
        with pytest.raises(RuntimeError, match=r"not enough memory|overflows"):
            torch.tensor(data)

    assert findings(trial, [4, 9], must_finish=True) == []


def test_pieces_beyond_all_memory_are_refused_at_once():
    cuts = {
        "unbind": lambda: torch.empty(2**50, 0).unbind(),
        "tensor_split": lambda: torch.ones(3).tensor_split(2**62),
        "iteration": lambda: list(torch.empty(2**50, 0)),
        "split": lambda: torch.empty(2**50, 0).split(1),
        "chunk": lambda: torch.empty(0).chunk(2**62),
    }

    def trial(name, describe):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        with pytest.raises((RuntimeError, MemoryError)):
            cuts[name]()
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < peak * 1.2

    assert findings(trial, list(cuts), must_finish=True) == []


def test_an_element_cannot_change_an_earlier_one():
    kept = torch.tensor(1.0)

    class Meddling(float):
        def __float__(self):
            kept.data = torch.ones(10**6)
            return 2.0

    assert torch.tensor([kept, Meddling()]).tolist() == [1, 2]
