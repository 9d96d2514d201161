"""No operator or derivative builds what is far larger than its inputs and results.

By default the sweep takes two forms of each hot row of the table and of a quarter of the others. With
`RUSHLIGHT_ALL_CASES=1` it takes every form of them all.
"""

import mmap
from itertools import chain

import pytest
import torch

import rushlight
from tests.compare import assert_same, on_both
from tests.isolation import findings
from tests.scaling import REFUSALS, TAKES_ALL, Cost, grown, is_chosen, shuffled, spelled, tensors_in, with_batches
from tests.table import ROWS
from tests.test_operators import call, good_cases, tracked

pytestmark = pytest.mark.filterwarnings("ignore")
# What a call may hold: a multiple of the bytes of its inputs and results, and room for the blocks that it works in.
MULTIPLE, ROOM = 12, 3 << 19
UNBOUNDED = {
    "lstm": "with a projection, the memory of each step is wider than its output",
    "svd_lowrank": "it draws `q` columns, however few the matrix has",
    "combinations": "its results soon outgrow any memory",
    "linalg.lstsq": "the residuals of a shared right-hand side are summed from all their elements",
    **dict.fromkeys(("matrix_exp", "linalg.matrix_exp"), "its derivative is the exponential of four times the matrix"),
    "embedding_renorm_": "it scales a row for each index, as the lookup that follows reads one",
    "nn.functional.cosine_similarity": "a number that is broadcast to a vector is scaled as that vector",
    "empty_strided": "its strides may leave any gap",
}


def measure(forward, inputs, differentiable):
    """The peak of the forward and backward passes, and the bytes of the inputs and results."""
    with Cost() as cost:
        results = tensors_in(forward())
        size = sum(each.nbytes for each in (*inputs, *results))
        outputs = [each for each in results if each.requires_grad]
        if outputs and differentiable and size < 1 << 23:
            seeds = [rushlight.ones_like(each) for each in outputs]
            rushlight.autograd.grad(outputs, differentiable, seeds, materialize_grads=True)
    return cost.peak, size


def test_the_samples_in_larger_lopsided_and_broadcast_shapes(monkeypatch):
    monkeypatch.setattr("rushlight._ops.functional.attention.LARGEST_MASK", 1 << 18)

    def trial(at, describe):
        row, measured = ROWS[at], 0
        dtype = "float32" if "float32" in row.dtypes else row.dtypes[0]
        forms = (chain(grown(case, 1 << 14), with_batches(case, 1 << 14, 64)) for case in good_cases(row))
        for form in shuffled(row.name, chain(*forms))[: None if TAKES_ALL else 6]:
            describe(f"{row.name} {spelled(form)}")
            try:
                arguments, inputs = tracked(rushlight, form, dtype)
                peak, size = measure(
                    lambda arguments=arguments: call(rushlight, row.name, *arguments),
                    tensors_in(arguments),
                    inputs if row.gradients else [],
                )
            except (*REFUSALS, MemoryError):
                continue  # The sizes no longer fit each other, or the result itself is too large.
            assert peak <= MULTIPLE * size + ROOM or not size, f"it holds {peak} bytes for {size}"
            counts[at] = measured = min(measured + 1, 255)
            if measured == 2 and not TAKES_ALL:
                return

    counts = mmap.mmap(-1, len(ROWS))
    chosen = [at for at, row in enumerate(ROWS) if is_chosen(row, 0.25) and row.name not in UNBOUNDED]
    assert findings(trial, chosen, must_finish=True) == []
    assert sum(map(bool, counts[:])) > 0.75 * len(chosen)


# Each would take tens of megabytes if its shared operand had a copy or a gradient for each sample.
SHARING = """
x(160, 160) @ x(200, 160, 1)
x(160, 160).mT @ x(200, 160, 2)
x(200, 1, 160) @ x(1, 160, 160)
x(100, 1, 2, 160) @ x(2, 160, 160).mT
x(2, 1, 160, 160) @ x(2, 100, 160, 1)
x(1, 2, 160, 160) @ x(100, 2, 160, 3)
x(10, 2, 10, 1, 160) @ x(2, 1, 160, 160)
x(64, 2, 1, 3, 80) @ x(200, 80, 2)
x(160, 160).bfloat16() @ x(200, 160, 1).bfloat16()
z(100, 100) @ z(200, 100, 1)
z(200, 1, 100) @ z(1, 100, 100).mT
torch.einsum("...ij,...j->...i", x(1, 160, 160), x(200, 160))
torch.linalg.vecdot(x(100, 1, 200), x(100, 200))
torch.linalg.vecdot(z(100, 100, 1), z(100, 100), dim=1)
torch.cdist(x(100, 1, 100), x(300, 100))
torch.cdist(x(2, 1, 200, 100), x(50, 1, 100), 3)
F.cosine_similarity(x(100, 1, 200), x(100, 200), -1)
F.multilabel_margin_loss(x(8, 600), (torch.arange(4800).view(8, 600) * 7 % 401).where(torch.arange(600) < 300, -1))
F.bilinear(x(1000, 40), x(1000, 30), x(50, 40, 30), x(50))
torch.linalg.solve(square(160, 160), x(200, 160, 1))
torch.linalg.solve(square(2, 1, 160, 160), x(100, 2, 160), left=False)
torch.linalg.solve_triangular(square(160, 160), x(200, 160, 2), upper=True)
torch.linalg.solve_triangular(square(1, 2, 160, 160), x(100, 1, 1, 160), upper=False, left=False)
torch.cholesky_solve(x(200, 160, 1), square(160, 160).tril())
torch.linalg.lu_solve(*torch.linalg.lu_factor(square(160, 160)), x(200, 160, 1), adjoint=True)
torch.linalg.lstsq(x(1, 160, 80), x(200, 160, 1)).solution
torch.linalg.lstsq(x(200, 160, 2), x(1, 160, 160)).solution
attention(x(64, 2, 1, 32), x(1, 2, 256, 32), x(1, 2, 256, 32))
attention(x(64, 2, 3, 32), x(256, 32), x(2, 256, 16), x(64, 1, 1, 256))
attention(x(1, 96, 2, 32), x(1, 2, 512, 32), x(1, 3, 512, 32), enable_gqa=True)
attention(x(2, 50, 2, 32), x(2, 1, 512, 32), x(2, 1, 512, 32), is_causal=True)
attention(x(128, 256), x(100, 2, 256), x(100, 2, 2), x(128, 2))
torch.vmap(torch.linalg.solve, (None, 0))(square(160, 160), x(200, 160))
torch.vmap(torch.cholesky_solve, (0, None))(x(200, 160, 1), square(160, 160).tril())
torch.vmap(torch.cdist, (None, 0))(x(300, 100), x(100, 1, 100))
torch.vmap(torch.addbmm, (None, 0, None))(x(1), x(2, 100, 100, 1), x(100, 1, 100))
torch.vmap(attention, (0, None, None))(x(64, 2, 1, 32), x(2, 256, 32), x(2, 256, 32))
torch.vmap(torch.index_select, (None, None, 0))(x(8, 4000), 1, torch.arange(400).view(200, 2))
torch.vmap(lambda *pair: F.conv1d(*pair, groups=2), (None, 0))(x(2, 200, 50), x(200, 2, 100, 1))
torch.vmap(lambda *all: F.conv_transpose1d(*all, groups=2), (None, 0, 0))(x(2, 200, 50), x(99, 200, 2, 1), x(99, 4))
"""


def evaluate(library, source, inputs, dtype="float64"):
    """`inputs` gets the random tensors that the source asks for."""

    def x(*shape, dtype=dtype):
        inputs.append(library.randn(shape, dtype=getattr(library, dtype), requires_grad=True))
        return inputs[-1]

    library.manual_seed(0)
    names = {"torch": library, "F": library.nn.functional, "x": x, "z": lambda *shape: x(*shape, dtype="complex128")}
    names["attention"] = library.nn.functional.scaled_dot_product_attention
    names["square"] = lambda *shape: x(*shape) + 40 * library.eye(shape[-1])
    return eval(source, names)


@pytest.mark.parametrize("source", SHARING.strip().splitlines())
def test_a_shared_operand_is_not_repeated(source):
    ours, theirs = [], []
    with Cost() as cost:
        result = evaluate(rushlight, source, ours)
        gradients = rushlight.autograd.grad(result, ours, result.detach().sin())
    assert cost.peak <= MULTIPLE * sum(each.nbytes for each in (*ours, result)) + 2 * ROOM
    expected = evaluate(torch, source, theirs)
    assert_same(result, expected, 100 if result.dtype.itemsize > 2 else 1)
    if result.dtype.itemsize > 2:
        assert_same(gradients, torch.autograd.grad(expected, theirs, expected.detach().sin()), 1e4)


@pytest.mark.parametrize("dtype", [rushlight.bfloat16, rushlight.float16])
def test_the_gradient_of_a_shared_matrix_of_short_floats_is_rounded_once(dtype):
    shared, batch = rushlight.ones(1, 1, dtype=dtype, requires_grad=True), rushlight.ones(2, 1, 2, dtype=dtype)
    seed = rushlight.tensor([[[4096, 1]], [[-4096, 0]]], dtype=dtype)
    assert rushlight.autograd.grad(shared @ batch, shared, seed)[0].item() == 1


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_bilinear_forms_in_blocks_under_second_derivatives_and_vmap(dtype, monkeypatch):
    monkeypatch.setattr("rushlight._ops.products.bilinear.MOST_HALFWAY", 1)

    def program(library):
        def ours_or_einsum(a, b, weight):
            is_ours = library is rushlight
            return library.bilinear(a, b, weight) if is_ours else library.einsum("bi,oij,bj->bo", a, weight, b)

        def loss(*tensors):
            return ours_or_einsum(*tensors).abs().pow(3).sum()

        inputs = []
        evaluate(library, "x(7, 3), x(7, 2), x(4, 3, 2)", inputs, dtype)
        first = library.autograd.grad(loss(*inputs), inputs, create_graph=True)
        second = library.autograd.grad(sum(each.abs().square().sum() for each in first), inputs)
        a, b, weight = (each.detach() for each in inputs)
        by_input = library.vmap(library.func.grad(loss, (0, 2)), (0, None, None))(library.stack([a, a + 1]), b, weight)
        by_weight = library.vmap(ours_or_einsum, (None, None, 0))(a, b, library.stack([weight, weight + 1]))
        return first, second, by_input, by_weight, library.vmap(ours_or_einsum, (None, 0, None))(a, b[None], weight)

    on_both(program, 100)
