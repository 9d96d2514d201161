"""`.pt2` files: ours here and in PyTorch, and the stored ones of both libraries, which must never be written again."""

import dataclasses
import io
import os
import pickle
import subprocess
import sys
from collections import namedtuple

import pytest
import torch

import rushlight
from rushlight.utils import _pytree as pytree
from tests.compare import assert_same
from tests.exporting import (
    PROGRAMS,
    STORED,
    assert_alike,
    assorted,
    exported,
    loaded,
    module_with,
    records_in,
    rows,
    saved,
)

pytestmark = pytest.mark.filterwarnings("ignore")
every_program = pytest.mark.parametrize("name", PROGRAMS)


@every_program
def test_our_files_run_here_and_in_pytorch(name):
    contents = saved(exported(rushlight, PROGRAMS[name](rushlight)))
    for lib in rushlight, torch:
        assert_alike(loaded(contents, lib).module(), lib, PROGRAMS[name](rushlight))


@pytest.mark.parametrize("name", ["0.2", "pytorch-2.13", "pytorch-2.13-decomposed"])
@pytest.mark.parametrize("mmap", [False, True])
def test_stored_files_run(name, mmap):
    program = rushlight.export.load(STORED / f"{name}.pt2", mmap=mmap)
    assert_same(program.example_inputs, ((rows(rushlight, 6),), {}))
    assert_alike(module := program.module(), rushlight, assorted(rushlight))
    assert module.first.weight is module.second.weight
    assert module.part.untyped_storage() is module.whole.untyped_storage()


def test_a_file_answers_without_its_classes_and_without_generated_code():
    code = f"""
import sys, rushlight
sys.addaudithook(lambda event, given: event == "compile" and "<graph" in str(given[1]) and print("compiled"))
module = rushlight.export.load({str(STORED / "pytorch-2.13.pt2")!r}).module()
print(module(rushlight.ones(3, 4))["count"], [name for name in sys.modules if "capture" in name or "sympy" in name])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "3 []\n"


def test_containers_that_are_not_registered_have_stand_ins():
    @dataclasses.dataclass
    class Batch:
        tokens: object
        mask: object = None

    class Model(rushlight.nn.Module):
        def forward(self, batch):
            return Batch(batch.tokens + 1), point(batch.tokens, 2), batch.tokens.max(0)

    point, ones = namedtuple("Point", "x y"), rushlight.ones(2)
    rushlight.export.register_dataclass(Batch, serialized_type_name="shipped.Batch")
    program = rushlight.export.export(Model(), (Batch(ones),))
    program.example_inputs = None
    contents = saved(program)
    assert type(loaded(contents).module()(Batch(ones))[0]) is Batch
    pytree._deregister_pytree_node(Batch)
    assert records_in(saved(loaded(contents)))["models/model.json"].count(b"shipped.Batch") == 2
    module = pickle.loads(pickle.dumps(loaded(contents).module()))
    for given in Batch(ones), {"tokens": ones}:
        batch, pair, largest = module(given)
        assert_same([batch.tokens, batch["tokens"], batch[0], batch.mask], [ones * 2] * 3 + [None])
        assert_same([pair.x, pair.y, largest.values], [ones, 2, ones[0]])
    with pytest.raises(ValueError, match="must have the form"):
        module(Batch(ones, ones))


def test_weights_of_every_form_come_back():
    whole = rushlight.arange(12.0)
    weights = {
        "whole": whole,
        "bits": whole.view(rushlight.int32),
        "columns": whole.view(3, 4).t()[1:],
        "repeated": rushlight.ones(1).expand(4),
        "backward": whole[::-1],
        "conjugate": (whole * 1j).conj(),
        "empty": rushlight.ones(0, 3),
        "short": whole.bfloat16(),
    }
    module = module_with(rushlight, lambda self, x: x + self.unsaved, **weights)
    module.register_buffer("unsaved", whole[4:8], persistent=False)
    module.frozen = rushlight.nn.Parameter(rushlight.ones(2), False)
    contents = saved(exported(rushlight, module))
    for lib in torch, rushlight:
        assert_alike(back := loaded(contents, lib).module(), lib, module)
    assert not back.frozen.requires_grad and back.columns.stride() == (1, 4)
    assert len({each.untyped_storage() for each in (back.whole, back.bits, back.columns, back.unsaved)}) == 1


def test_a_sparse_weight_comes_back():
    module = module_with(rushlight, lambda self, x: self.edges @ x.t())
    module.register_buffer("edges", rushlight.eye(4).to_sparse())
    assert_alike(loaded(saved(exported(rushlight, module))).module(), rushlight, module)


@pytest.mark.parametrize("saver, loader", [(rushlight, rushlight), (torch, rushlight), (rushlight, torch)])
def test_extra_files_and_examples_come_back(saver, loader):
    contents, extras = (
        saved(exported(saver, saver.nn.ReLU()), saver, extra_files={"a/labels.txt": "café"}),
        {"a/labels.txt": ""},
    )
    (example,), keywords = loaded(contents, loader, extra_files=extras).example_inputs
    assert extras == {"a/labels.txt": "café"} and keywords == {}
    assert example.tolist() == rows(saver, 6).tolist()


@dataclasses.dataclass
class Request:
    tokens: object


def test_examples_may_be_of_a_registered_class():
    rushlight.export.register_dataclass(Request, serialized_type_name="shipped.Request")
    module = module_with(rushlight, lambda self, x: x.tokens + 1)
    contents = saved(rushlight.export.export(module, (Request(rushlight.ones(1)),)))
    assert loaded(contents).example_inputs[0][0].tokens == 1
    pytree._deregister_pytree_node(Request)
    with pytest.raises(pickle.UnpicklingError, match="example_inputs to None"):
        saved(loaded(contents))


def test_a_file_has_neither_the_rest_of_the_data_nor_the_source():
    data = rushlight.arange(10_000.0)
    contents = saved(rushlight.export.export(module_with(rushlight, lambda self, x: x.relu()), (data[:4],)))
    assert len(contents) < 10_000 and os.path.basename(__file__).encode() not in contents


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path, program = tmp_path / "model.pt2", exported(rushlight, rushlight.nn.ReLU())
    rushlight.export.save(program, path)
    before = path.read_bytes()
    program.graph.find_nodes(op="call_function")[0].target = print
    with pytest.raises(NotImplementedError, match="print"):
        rushlight.export.save(program, path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_file_may_start_in_the_middle_of_a_stream():
    stream = io.BytesIO(b"header" + saved(exported(rushlight, rushlight.nn.ReLU())))
    stream.seek(6)
    assert rushlight.export.load(stream).module()(-rushlight.ones(2, 4)).sum() == 0
