"""What the table of samples cannot show of sparse products: which gradient a factor gets, size, and transforms."""

import numpy as np
import pytest
import torch as oracle

import rushlight as torch
from rushlight._kinds.sparse import products
from rushlight.nn import functional as F

pytestmark = pytest.mark.filterwarnings("ignore")
LAYOUTS = {
    "coo": lambda x: x.to_sparse(),
    "csr": lambda x: x.to_sparse_csr(),
    "csc": lambda x: x.to_sparse_csc(),
    "bsr": lambda x: x.to_sparse_bsr((2, 3)),
    "bsc": lambda x: x.to_sparse_bsc((2, 3)),
}
each_layout = pytest.mark.parametrize("laid_out", LAYOUTS.values(), ids=LAYOUTS)


def numbers(*shape):
    return torch.arange(1.0, np.prod(shape) + 1).view(shape) % 7 - 3


def with_empty_blocks():
    matrix = numbers(4, 6)
    matrix[:2, 3:] = 0
    return matrix


@each_layout
def test_a_dense_source_gets_its_whole_gradient_at_any_size(laid_out, monkeypatch):
    monkeypatch.setattr(products, "LARGEST_WHOLE_GRADIENT", 0)
    source, dense = with_empty_blocks().requires_grad_(), numbers(6, 2)
    (laid_out(source) * 2 @ dense).sum().backward()
    assert torch.equal(source.grad, 2 * dense.sum(1).expand(4, 6))


@each_layout
def test_a_large_leaf_gets_the_gradient_of_its_stored_elements(laid_out, monkeypatch):
    leaf, dense = laid_out(with_empty_blocks()).requires_grad_(), numbers(6, 2)
    (whole,) = torch.autograd.grad((leaf @ dense).sum(), leaf)
    assert whole.layout is torch.strided and torch.equal(whole, dense.sum(1).expand(4, 6))
    monkeypatch.setattr(products, "LARGEST_WHOLE_GRADIENT", 23)
    (sampled,) = torch.autograd.grad((leaf @ dense).sum(), leaf)
    assert sampled.layout is leaf.layout and sampled._nnz() == leaf._nnz()
    assert torch.equal(sampled.to_dense(), whole.sparse_mask(leaf.detach()).to_dense())


def test_values_get_their_gradient_with_no_dense_one_between():
    values = torch.ones(2, requires_grad=True)
    matrix = (torch.sparse_coo_tensor([[0, 1], [2, 0]], values, (3, 3)) * 2).t()
    seen = []
    matrix.register_hook(lambda grad: seen.append(grad.layout))
    (matrix @ numbers(3, 1)).sum().backward()
    assert seen == [torch.sparse_coo] and values.grad.tolist() == [-4, -2]


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.parametrize("multiply", [torch.matmul, torch.sparse.mm], ids=["matmul", "sparse.mm"])
def test_cost_follows_the_stored_elements(layout, multiply):
    size, rows = 10**6, torch.arange(0, 10**6, 10)
    columns = rows * 7 % size
    matrix = torch.sparse_coo_tensor(torch.stack([rows, columns]), torch.full((len(rows),), 2.0), (size, size))
    matrix, dense = LAYOUTS[layout](matrix).requires_grad_(), torch.full((size, 2), 3.0, requires_grad=True)
    (total := multiply(matrix, dense).sum()).backward()
    assert total == 12 * len(rows) and dense.grad.sum() == 4 * len(rows)
    assert matrix.grad.layout is matrix.layout and matrix.grad._nnz() == len(rows) and matrix.grad.sum() == total / 2
    matrix.grad = None
    multiply(matrix, matrix).sum().backward()
    assert matrix.grad._nnz() == len(rows) and matrix.grad.sum() == 4 * len(rows)


@each_layout
def test_indices_that_are_spoilt_later_raise(laid_out):
    calls = [
        lambda a: a @ numbers(6, 2),
        lambda a: a @ numbers(6),
        lambda a: numbers(2, 4) @ a,
        lambda a: a @ a.t(),
        lambda a: a[None] @ numbers(2, 6, 2),
        lambda a: torch.sparse.mm(a, numbers(6, 2), "amax"),
        lambda a: torch.sparse.sampled_addmm(a, numbers(4, 2), numbers(2, 6)),
        lambda a: torch.smm(a, numbers(6, 2)),
    ]
    for part in range(2):
        for bad in -1, 99, 2**62, 2**63 - 1, -(2**63):
            matrix = laid_out(with_empty_blocks())
            indices = matrix._indices() if matrix.is_sparse else (matrix._pattern.pointers, matrix._pattern.indices)
            indices[part].numpy()[1] = bad
            for call in calls:
                with pytest.raises(RuntimeError, match=r"ind(ex|ices)"):
                    call(matrix)


def test_indices_that_are_spoilt_before_the_backward_pass_raise():
    matrix, dense = with_empty_blocks().to_sparse_csr(), numbers(6, 2).requires_grad_()
    total = (matrix @ dense).sum()
    matrix.col_indices().numpy()[0] = 6
    with pytest.raises(RuntimeError, match="out of range"):
        total.backward()


def test_a_factor_that_is_written_before_the_backward_pass_raises():
    matrix, dense = with_empty_blocks().to_sparse_csr(), numbers(6, 2).requires_grad_()
    total = (matrix @ dense).sum()
    matrix.mul_(2)
    with pytest.raises(RuntimeError, match=r"in-?place|in place"):
        total.backward()


def test_extremes_with_ties_and_nan_are_those_of_pytorch():
    def run(lib, reduce):
        matrix = lib.tensor([[1.0, 1, 0], [0, 0, 0], [1, 1, 1]]).to_sparse_csr().requires_grad_()
        dense = lib.tensor([[1, np.nan, 5], [1, 2, 5], [0, np.nan, 5]], requires_grad=True)
        (result := lib.sparse.mm(matrix, dense, reduce)).sum().backward()
        return [each.detach().numpy() for each in (result, matrix.grad.values(), dense.grad)]

    for reduce in "amax", "amin":
        np.testing.assert_equal(run(torch, reduce), run(oracle, reduce))


def test_an_addend_is_not_read_when_beta_is_zero():
    matrix, dense = with_empty_blocks(), numbers(6, 2)
    assert torch.equal(torch.full((4, 2), np.nan).addmm(matrix.to_sparse(), dense, beta=0), matrix @ dense)


def test_hybrid_factors_are_refused():
    with pytest.raises(RuntimeError, match="dense dimensions"):
        numbers(4, 6).to_sparse(1) @ numbers(6, 2)


@each_layout
def test_transforms_of_the_dense_factor(laid_out):
    matrix, batch = with_empty_blocks(), numbers(3, 6, 2)
    sparse, func = laid_out(matrix), torch.func
    assert torch.equal(func.vmap(lambda x: sparse @ x)(batch), matrix @ batch)
    assert torch.equal(func.vmap(lambda x: F.linear(x, sparse))(batch.mT), batch.mT @ matrix.t())
    for jacobian in func.jacrev, func.jacfwd:
        assert torch.equal(jacobian(lambda x: sparse @ x)(numbers(6)), matrix)
    assert torch.equal(func.hessian(lambda x: (sparse @ x).square().sum())(numbers(6)), 2 * matrix.t() @ matrix)
    assert torch.equal(torch.compile(lambda x: (sparse @ (x + 1)).relu())(batch[0]), (matrix @ (batch[0] + 1)).relu())


@pytest.mark.parametrize("multiply", [torch.mm, torch.sparse.mm], ids=["mm", "sparse.mm"])
def test_autocast(multiply):
    matrix, dense = with_empty_blocks(), numbers(6, 2)
    with torch.autocast("cpu"):
        result = multiply(matrix.to_sparse(), dense)
    assert result.dtype is torch.bfloat16 and torch.equal(result.float(), matrix @ dense)


def test_a_handler_is_given_the_product_whatever_the_shapes():
    """A list of edges, as libraries for graphs have it, stands for a square matrix."""

    class Edges(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            seen.append(str(func))
            return args[1] + 1 if len(args) == 2 else (args[1] + 2, args[1] + 0)

    seen, edges, dense = [], torch.Tensor._make_wrapper_subclass(Edges, (2, 5), dtype=torch.int64), numbers(3, 2)
    assert torch.equal(edges @ dense, dense + 1) and torch.equal(torch.sparse.mm(edges, dense, "amax"), dense + 2)
    assert seen == ["aten.mm.default", "aten._sparse_mm_reduce_impl.default"]
