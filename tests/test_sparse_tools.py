"""Sparse tensors under the tools for testing and debugging."""

import pytest
import torch

import rushlight
from rushlight import debug, nn

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*(beta|invariant)")
LAYOUTS = pytest.mark.parametrize("layout", [rushlight.sparse_coo, rushlight.sparse_csr])


@pytest.mark.parametrize(
    "arguments",
    [
        "coo, coo * (1 + 1e-7)",
        "coo, coo * 2",
        "coo, coo.t()",
        "coo, coo.double()",
        "coo, coo.to_dense()",
        "coo, coo.to_dense(), check_layout=False",
        "coo, csr * 2, check_layout=False",
        "coo, lib.eye(2).to_sparse(), rtol=9, atol=9",
        "coo, lib.ones(2, 2).to_sparse()",
        "coo, lib.sparse_coo_tensor([[1, 0], [1, 1]], [2.0, 1.0])",
        "lib.sparse_coo_tensor([[1, 1]], [2.0, 1.0]), lib.sparse_coo_tensor([[1]], [3.0])",
        "[csr], [csr.clone()]",
        "csr, -csr",
        "csr, lib.eye(2).to_sparse_csr(), rtol=9, atol=9",
        "csr.to_sparse_bsc((1, 1)), csr.to_sparse_bsc((1, 1))",
        "csr.to_sparse_bsr((1, 1)), csr.to_sparse_bsr((1, 2))",
        "coo * lib.nan, coo * lib.nan, equal_nan=True",
    ],
)
def test_assert_close_judges_as_pytorchs_does(arguments):
    def passes(lib):
        coo = lib.tensor([[0, 1.0], [0, 2]]).to_sparse()
        try:
            eval(f"lib.testing.assert_close({arguments})", {"lib": lib, "coo": coo, "csr": coo.to_sparse_csr()})
        except AssertionError:
            return False
        return True

    assert passes(rushlight) == passes(torch)


@LAYOUTS
def test_a_summary_is_of_the_stored_values(layout):
    matrix = rushlight.sparse_coo_tensor([[0, 1, 1], [0, 5, 2**40]], [1, 3, rushlight.nan]).to_sparse(layout=layout)
    line = f"float32[2, {2**40 + 1}]: {layout._name} with 3 stored, 1 to 3, mean 2, 1 NaN, 12 B"
    assert debug.summary(matrix) == line and line in matrix._repr_html_()
    with pytest.raises(TypeError, match=str(layout)):
        debug.draw_storage(matrix)


@LAYOUTS
def test_stop_at_nan_finds_the_sparse_operator(layout):
    with debug.stop_at_nan():
        rushlight.tensor([[rushlight.nan, 0]]).to_sparse(layout=layout).to_dense()
        matrix = (-rushlight.eye(2)).to_sparse(layout=layout)
        with pytest.raises(debug.NonFiniteError, match=r"sqrt\(\) made NaN(.|\n)*with 2 stored"):
            matrix.sqrt()


@pytest.mark.parametrize("watch", [debug.stop_at_nan, rushlight.autograd.detect_anomaly, rushlight.profiler.profile])
@pytest.mark.filterwarnings("ignore:Anomaly")
def test_training_on_sparse_tensors_is_the_same_while_it_is_watched(watch):
    def trained():
        rushlight.manual_seed(0)
        table, graph = nn.Embedding(5, 2, sparse=True), rushlight.rand(3, 3).tril().to_sparse().requires_grad_()
        loss = rushlight.sparse.mm(graph, table(rushlight.tensor([1, 1, 4]))).square().sum()
        assert "Embedding" in str(debug.draw_graph(loss))
        loss.backward()
        rushlight.optim.SparseAdam(table.parameters()).step()
        return table.weight.tolist(), graph.grad.to_dense().tolist()

    with watch():
        watched = trained()
    assert watched == trained()


def test_a_subclass_gives_plain_sparse_results():
    class Mine(nn.Parameter):
        __torch_function__ = vars(rushlight.Tensor)["__torch_function__"]

    matrix = Mine(rushlight.eye(2), False).to_sparse()
    assert matrix.is_sparse and matrix.to_dense().equal(rushlight.eye(2))
    with pytest.raises(NotImplementedError, match="sparse_coo cannot become a Mine"):
        Mine(matrix)
