"""Sparse tensors in checkpoints, pickles, copies and other processes."""

import copy
import pickle
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch

import rushlight
from rushlight import nn
from rushlight.utils.data import DataLoader
from tests.test_checkpoints import DIRECTIONS, FIXTURES, FORMATS, loaded, saved

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*(beta|invariant)", "ignore:Validating sparse")


def assorted(lib):
    """The fixtures hold this too, so it must not change."""
    cube = lib.tensor([[[0, 1.5, 0, 2], [3, 0, 0, 0]], [[4, 0, 0, 0], [0, 0, 5, -6]]])
    matrix, pairs = cube[0], lib.tensor([[2, 0, 2]])
    noted, parameter = matrix.to_sparse(), lib.nn.Parameter(matrix.to_sparse_csr(), requires_grad=False)
    noted.note = parameter.note = "kept"
    return {
        "coo": matrix.to_sparse(),
        "repeats": lib.sparse_coo_tensor(pairs, [1, 2, 3], (2**40,)),
        "same indices": lib.sparse_coo_tensor(pairs, lib.ones(3, 2, dtype=lib.bfloat16), (3, 2)),
        "expanded": lib.sparse_coo_tensor(lib.arange(2).expand(2, 2), lib.ones(1, dtype=lib.bool).expand(2)),
        "empty": lib.sparse_coo_tensor(size=(2, 0), dtype=lib.complex64),
        "number": lib.tensor(2.0).to_sparse(),
        "batched csr": cube.to_sparse_csr(),
        "hybrid csc": cube.to_sparse_csc(dense_dim=1),
        "unsorted csr": lib.sparse_csr_tensor(*(lib.tensor(each).int() for each in ([0, 2], [2, 0], [7, 8])), (1, 3)),
        "bsr": matrix.double().to_sparse_bsr((1, 2)),
        "bsc": cube.to_sparse_bsc((2, 2)),
        "noted": noted,
        "parameter": lib.nn.Parameter(matrix.to_sparse()),
        "frozen": parameter,
    }


def parts(tensor):
    if tensor.is_sparse:
        return tensor._indices(), tensor._values()
    if str(tensor.layout).endswith("r"):
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    return tensor.ccol_indices(), tensor.row_indices(), tensor.values()


def described(tensor, lib=rushlight):
    form = str(tensor.layout), tensor.shape, tensor.is_sparse and tensor.is_coalesced(), tensor.requires_grad
    role = isinstance(tensor, lib.nn.Parameter), tensor.is_leaf, getattr(tensor, "note", None)
    return form, role, [(each.dtype, each.tolist()) for each in parts(tensor)]


def assert_is_assorted(found, lib=rushlight, shares=True):
    for name, wanted in assorted(lib).items():
        assert described(found[name], lib) == described(wanted, lib), name
    assert (found["repeats"]._indices().data_ptr() == found["same indices"]._indices().data_ptr()) is shares


@FORMATS
@pytest.mark.parametrize(("writer", "reader"), DIRECTIONS)
def test_every_layout_comes_back(writer, reader, is_zip):
    contents = saved(assorted(writer), writer, is_zip)
    assert_is_assorted(loaded(contents, reader), reader)
    assert_is_assorted(loaded(contents, reader, weights_only=False), reader)


@pytest.mark.parametrize("name", ["0.2-sparse.pt", "0.2-sparse-older.pt"])
def test_stored_files_load(name):
    assert_is_assorted(rushlight.load(FIXTURES / name))


@pytest.mark.parametrize(("writer", "reader"), DIRECTIONS)
def test_a_mapped_file_is_never_written(writer, reader, tmp_path):
    writer.save(assorted(writer), tmp_path / "mapped.pt")
    for _ in range(2):
        assert_is_assorted(found := reader.load(tmp_path / "mapped.pt", mmap=True), reader)
        found["coo"].mul_(2)


def test_map_location_moves_every_part():
    contents = saved(assorted(torch), torch)
    for name, tensor in loaded(contents, map_location="meta").items():
        assert all(each.is_meta for each in (tensor, *parts(tensor))), name
    assert_is_assorted(loaded(contents, map_location=lambda storage, _: storage))
    assert loaded(saved(rushlight.eye(2).to_sparse().to("meta"))).is_sparse


@pytest.mark.parametrize(
    "copied",
    [copy.deepcopy, lambda tensors: {name: copy.copy(each) for name, each in tensors.items()}]
    + [lambda tensors, protocol=protocol: pickle.loads(pickle.dumps(tensors, protocol)) for protocol in (2, 5)],
)
def test_copies_and_pickles(copied):
    assert_is_assorted(copied(assorted(rushlight)))


@pytest.mark.parametrize("layout", [rushlight.sparse_coo, rushlight.sparse_csc])
def test_only_a_deep_copy_has_its_own_memory_and_the_gradient(layout):
    matrix = rushlight.eye(2).to_sparse(layout=layout).requires_grad_()
    matrix.values().sum().backward()
    shallow, deep = copy.copy(matrix), copy.deepcopy(matrix)
    with rushlight.no_grad():
        matrix.mul_(3), matrix.grad.mul_(3)
    assert [each.to_dense().trace() for each in (shallow, deep, deep.grad)] == [6, 2, 2]


@pytest.mark.parametrize("layout", [rushlight.sparse_coo, rushlight.sparse_csr])
@pytest.mark.parametrize("reader", [rushlight, torch])
def test_a_tensor_still_requires_gradients(layout, reader):
    matrix = rushlight.eye(2).to_sparse(layout=layout).requires_grad_()
    matrix.register_hook(print)
    for found in loaded(saved([matrix, matrix * 1]), reader):
        assert found.requires_grad and (found.is_leaf or reader is torch)


def test_pickles_pass_to_pytorch_and_back_while_standing_in_for_it():
    code = "import pickle, sys; pickle.dump(pickle.load(sys.stdin.buffer), sys.stdout.buffer)"
    tensors = assorted(torch)
    del tensors["same indices"]
    answer = subprocess.check_output([sys.executable, "-m", "rushlight", "-c", code], input=pickle.dumps(tensors))
    for name, found in pickle.loads(answer).items():
        assert described(found, torch) == described(tensors[name], torch)


def test_a_module_with_sparse_state():
    def module(factor):
        made = nn.Module()
        made.weight = nn.Parameter((rushlight.eye(2) * factor).to_sparse())
        made.graph = nn.Buffer(rushlight.eye(2).tril(factor - 1).to_sparse_csr())
        return made

    wanted = [described(each) for each in module(2).state_dict(keep_vars=True).values()]
    heirs = [module(0), module(0), copy.deepcopy(module(2)), loaded(saved(module(2)), weights_only=False)]
    heirs[0].load_state_dict(loaded(saved(module(2).state_dict())))
    heirs[1].load_state_dict(module(2).state_dict(), assign=True)
    for heir in heirs:
        assert [described(each) for each in (heir.weight, heir.graph)] == wanted
    with pytest.raises(RuntimeError, match="weight"):
        nn.Linear(2, 2, bias=False).load_state_dict({"weight": module(2).weight})


class Saved:
    """Pickles as a sparse tensor with these parts would."""

    def __init__(self, layout, *data, state=None):
        self.arguments = getattr(rushlight, layout), tuple(map(self.part, data))
        self.state = state

    @staticmethod
    def part(value):
        return rushlight.tensor(value) if isinstance(value, list) else value

    def __reduce__(self):
        return rushlight._utils._rebuild_sparse_tensor, self.arguments, self.state


def test_the_form_from_before_pytorch_knew_of_coalescing():
    found = loaded(saved(Saved("sparse_coo", [[1, 0]], [1.0, 2.0], (2,))))
    assert not found.is_coalesced() and found.to_dense().tolist() == [2, 1]


ENDLESS = rushlight.zeros(1, 1, dtype=rushlight.int64).expand(1, 2**31)


@pytest.mark.parametrize("weights_only", [True, False])
@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (Saved("sparse_coo", [[0, 5]], [1.0, 2.0], (2,), True), "5"),
        (Saved("sparse_coo", [[-1]], [1.0], (2,), False), "-1"),
        (Saved("sparse_coo", [[0.5]], [1.0], (2,), False), "float32"),
        (Saved("sparse_coo", [[0, 1]], [1.0], (2,), False), "values of shape"),
        (Saved("sparse_coo", [[0]], [1.0], (-2,), False), "negative"),
        (Saved("sparse_coo", [[0]], [1.0]), "and a size"),
        (Saved("sparse_coo", [[0]], [1.0], "two"), "size"),
        (Saved("sparse_coo", range(9), [1.0], (2,)), "dense tensors"),
        (Saved("sparse_coo", ENDLESS, ENDLESS[0], (2,)), "more indices than the file holds"),
        (Saved("sparse_csr", [0, 2, 1, 2], [0, 1], [1.0, 2.0], (3, 2)), "compressed indices must"),
        (Saved("sparse_csr", [0, 1, 9], [0, 1], [1.0, 2.0], (2, 2)), "compressed indices must"),
        (Saved("sparse_csr", [1, 1, 2], [0, 1], [1.0, 2.0], (2, 2)), "compressed indices must"),
        (Saved("sparse_csc", [0, 1, 2], [0, 7], [1.0, 2.0], (2, 2)), "7"),
        (Saved("sparse_csc", [0, 2], [0, 1], [1.0, 2.0], (2, 2)), "compressed indices of shape"),
        (Saved("sparse_bsr", [0, 1], [1], [[[1.0, 2.0]]], (1, 2)), "1"),
        (Saved("strided", [0, 1], [0], [1.0], (1, 1)), "compressed sparse layout"),
    ],
)
def test_a_damaged_tensor_raises_as_it_is_loaded(tensor, cause, weights_only):
    with pytest.raises(RuntimeError, match=f"a saved tensor of the layout .* is damaged: .*{cause}"):
        loaded(saved(tensor), weights_only=weights_only)


@pytest.mark.parametrize("name", ["_pattern", "_stored", "_pending", "_is_sparse_layout"])
def test_a_file_cannot_swap_the_parts_after_they_were_checked(name):
    with pytest.raises(RuntimeError, match=name):
        loaded(saved(Saved("sparse_coo", [[0]], [1.0], (2,), state={name: rushlight.ones(9)})))


def test_indices_that_are_mostly_repeats_can_be_saved():
    count = 2**20 + 999
    tensor = rushlight.sparse_coo_tensor(ENDLESS[:, :count], rushlight.ones(1).expand(count))
    assert loaded(saved(tensor))._nnz() == count


@pytest.mark.parametrize("layout", [rushlight.sparse_coo, rushlight.sparse_csr])
def test_spoiled_indices_never_replace_a_good_file(layout, tmp_path):
    rushlight.save(matrix := rushlight.eye(2).to_sparse(layout=layout), tmp_path / "graph.pt")
    parts(matrix)[0].add_(5)
    with pytest.raises(RuntimeError):
        rushlight.save(matrix, tmp_path / "graph.pt")
    assert rushlight.load(tmp_path / "graph.pt").to_dense().equal(rushlight.eye(2))


def as_dict(batch):
    return batch[0]


def test_workers_send_every_layout():
    (found,) = DataLoader([assorted(rushlight)], num_workers=1, collate_fn=as_dict)
    assert_is_assorted(found, shares=False)


def test_multiprocessing_shares_the_parts():
    sent = assorted(rushlight)
    assert_is_assorted(found := ForkingPickler.loads(ForkingPickler.dumps(sent)))
    found["bsr"].mul_(2)
    assert sent["bsr"].values().max() == 6


def test_samples_are_stacked_into_a_sparse_batch():
    samples = [rushlight.eye(2).to_sparse(), rushlight.ones(2, 2).to_sparse()]
    (batch,) = DataLoader(samples, 2, num_workers=1)
    assert batch.is_sparse and batch.to_dense().equal(rushlight.stack([each.to_dense() for each in samples]))


@pytest.mark.parametrize("layout", [rushlight.sparse_coo, rushlight.sparse_csr])
@pytest.mark.parametrize(
    "export",
    [
        np.asarray,
        np.from_dlpack,
        lambda x: x.numpy(),
        rushlight.to_dlpack,
        rushlight.from_dlpack,
        lambda x: x.tolist(),
    ],
)
def test_what_needs_dense_memory_names_the_layout(export, layout):
    with pytest.raises((BufferError, RuntimeError, TypeError), match=str(layout)):
        export(rushlight.eye(2).to_sparse(layout=layout))
