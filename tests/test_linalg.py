"""What the table of samples leaves out: sizes that are blocked, singular input, and answers that PyTorch lacks."""

import math

import pytest
import torch

import rushlight
from rushlight import linalg
from tests.compare import assert_same, on_both

DTYPES = [rushlight.float32, rushlight.float64, rushlight.complex64, rushlight.complex128]
every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)


def random(*shape, dtype=rushlight.float64):
    rushlight.manual_seed(sum(shape))
    return rushlight.randn(shape, dtype=dtype)


def assert_solves(A, X, B):
    """The residual is within the rounding of the product."""
    eps = rushlight.finfo(A.dtype.to_real()).eps
    assert (A @ X - B).abs().max() <= 30 * eps * (A.abs() @ X.abs()).max()


@every_dtype
@pytest.mark.parametrize("size", [2, 8, 9, 16, 17, 33, 130, 420])
def test_factors_multiply_back(size, dtype):
    A, B = random(size, size, dtype=dtype), random(size, 21, dtype=dtype)
    for matrix in A, B, B.mT:
        P, L, U = linalg.lu(matrix)
        assert_solves(P @ L, U, matrix)
        assert L.abs().max() <= (math.sqrt(2) if dtype.is_complex else 1)
        assert_solves(*linalg.qr(matrix), matrix)
    assert_solves(A, linalg.solve(A, B), B)
    assert_solves(linalg.solve(A, B.mT, left=False), A, B.mT)
    definite = A @ A.mH + rushlight.eye(size)
    L, U = linalg.cholesky(definite), linalg.cholesky(definite, upper=True)
    assert_solves(L, L.mH, definite)
    assert_solves(U.mH, U, definite)
    for hermitian, matrix in (False, A + A.mT), (True, A + A.mH):
        factors = linalg.ldl_factor(matrix, hermitian=hermitian)
        for sides in B, B[:, :1]:
            assert_solves(matrix, linalg.ldl_solve(*factors, sides, hermitian=hermitian), sides)


@every_dtype
@pytest.mark.parametrize("shape", [(700, 5), (700, 13), (300, 70), (70, 300), (3, 90, 41)])
def test_long_matrices(shape, dtype):
    def program(lib):
        A, B = (lib.randn(each, dtype=getattr(lib, str(dtype)[6:])) for each in (shape, (*shape[:-1], 9)))
        u, values, vh = lib.linalg.svd(A, False)
        results = lib.geqrf(A), lib.linalg.qr(A), lib.linalg.qr(A, "complete"), lib.linalg.lstsq(A, B).solution
        return results, values, lib.linalg.svdvals(A), u * values.unsqueeze(-2) @ vh, u.mH @ u, vh @ vh.mH

    on_both(program, 10)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (8, 8), (1, 64), (9, 7), (2, 5)])
@pytest.mark.parametrize(("dtype", "scale"), [(rushlight.float32, 1e30), (rushlight.float64, 1e-200)])
def test_singular_values_of_tiny_matrices(shape, dtype, scale):
    A = random(300, *shape, dtype=dtype)
    A[0], A[1], A[2, 0] = 0, 1, 0
    A[3:99] = A[3:99].round()
    assert_same(linalg.svdvals(A * scale) / scale, linalg.svd(A).S)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_qr_of_numbers_whose_squares_are_out_of_range(scale):
    A = random(9, 6, dtype=rushlight.float32)
    Q, R = linalg.qr(A * scale)
    assert_same((Q, R / scale), linalg.qr(A))


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("adjoint", [False, True])
def test_reflections_in_several_groups(left, adjoint):
    on_both(
        lambda lib: lib.ormqr(*lib.geqrf(lib.rand(200, 200).double()), lib.rand(200, 200).double(), left, adjoint), 10
    )


def test_reversed_strides():
    A, B = (random(40, 40) + 9 * rushlight.eye(40))[::-1, ::-1], random(40, 3)[::-1]
    assert_solves(A.triu(), linalg.solve_triangular(A, B, upper=True), B)
    assert_solves(A, linalg.solve(A, B), B)


@pytest.mark.parametrize("shape", [(300, 300), (3, 150, 150), (3000, 4, 4)])
def test_thread_count_changes_nothing(shape):
    A, before, results = random(*shape), rushlight.get_num_threads(), []
    try:
        for count in 1, 4:
            rushlight.set_num_threads(count)
            results.append((*linalg.qr(A), linalg.inv(A), linalg.cholesky(A @ A.mT + rushlight.eye(shape[-1]))))
    finally:
        rushlight.set_num_threads(before)
    assert all(map(rushlight.equal, *results))


@pytest.mark.parametrize("size", [5, 70])
def test_info_says_where_each_matrix_fails(size):
    batch = rushlight.eye(size).repeat(3, 1, 1)
    batch[1, -2, -2] = 0
    for function in linalg.cholesky_ex, linalg.inv_ex, linalg.lu_factor_ex, linalg.ldl_factor_ex:
        assert function(batch).info.tolist() == [0, size - 1, 0]
        with pytest.raises(linalg.LinAlgError, match=rf"matrix at \[1\].* {size - 1} is"):
            function(batch, check_errors=True)


@pytest.mark.parametrize("size", [3, 40])
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_elements_that_are_not_finite(size, value):
    A = rushlight.full((size, size), value)
    for function in linalg.inv, linalg.det, linalg.matrix_exp, lambda A: linalg.ldl_factor_ex(A).LD:
        assert function(A).isnan().any()
    for function in linalg.cholesky, linalg.svdvals, linalg.eigvals, linalg.pinv, lambda A: linalg.lstsq(A, A):
        with pytest.raises(linalg.LinAlgError):
            function(A)


@pytest.mark.parametrize("pivots", [[0, 1], [1, 3], [1, -2], [-1, -2], [-2, 2]])
def test_bad_ldl_pivots_raise(pivots):
    with pytest.raises(RuntimeError, match="pivots count from 1 to 2"):
        linalg.ldl_solve(rushlight.eye(2), rushlight.tensor(pivots), rushlight.ones(2, 1))


def test_the_gradient_of_a_singular_determinant_is_the_cofactors():
    A = rushlight.tensor([[1.0, 2.0], [3.0, 6.0]], requires_grad=True)
    A.det().backward()
    assert_same(A.grad, torch.tensor([[6.0, -3.0], [-2.0, 1.0]]))


def test_a_small_determinant_prints_as_a_whole_number():
    assert rushlight.tensor([[1.0, 2.0], [3.0, 4.0]]).det().item() == -2


@pytest.mark.parametrize("rows", [[[0, 0, 0], [0, 0, 0]], [[1, 2, 3], [0, 0, 0]], [[0, 0, 0, 0, 0], [1, 0, 0, 0, 2]]])
def test_wide_singular_matrices_have_orthonormal_vectors(rows):
    A = rushlight.tensor(rows, dtype=rushlight.float64)
    U, S, Vh = linalg.svd(A)
    assert_same(
        [U.mT @ U, Vh @ Vh.mT, U * S @ Vh[:2]], [rushlight.eye(2).double(), rushlight.eye(A.size(1)).double(), A]
    )


@pytest.mark.parametrize("shape", [(3, 6, 4), (3, 4, 6)])
def test_least_squares_of_mixed_rank(shape):
    A, B = random(*shape), random(*shape[:2], 2)
    A[1] = random(shape[1], 2) @ random(2, shape[2])
    result = linalg.lstsq(A, B)
    assert result.rank.tolist() == [4, 2, 4]
    assert_same(result.solution, linalg.pinv(A) @ B)


def test_the_exponential_of_a_large_matrix_has_a_second_derivative():
    def gradient(A):
        return rushlight.autograd.grad(linalg.matrix_exp(A).abs().square().sum(), A, create_graph=True)[0]

    A, step = (8 * random(3, 3, dtype=rushlight.complex128)).requires_grad_(), 1e-6 * random(1, 3, 3)[0].cdouble()
    (along_step,) = rushlight.autograd.grad(gradient(A), A, step)
    assert_same(along_step, (gradient(A + step) - gradient(A - step)) / 2, 1e3)


@pytest.mark.parametrize("dtype", [rushlight.float16, rushlight.bfloat16], ids=str)
def test_the_exponential_of_short_floats(dtype):
    turn = linalg.matrix_exp(rushlight.tensor([[0, 5], [-5, 0]], dtype=dtype))
    assert_same(turn, rushlight.tensor([[math.cos(5), math.sin(5)], [-math.sin(5), math.cos(5)]], dtype=dtype))


def test_multi_dot_takes_the_cheap_order():
    # From the left, the first product would need terabytes.
    column, row = rushlight.ones(10**6, 1), rushlight.ones(1, 10**6)
    assert linalg.multi_dot([column, row, column])[0].item() == 10**6


@pytest.mark.parametrize("mode", ["r", "complete"])
def test_qr_refuses_a_gradient_that_is_not_defined(mode):
    with pytest.raises(RuntimeError, match="no derivative"):
        linalg.qr(random(4, 2).requires_grad_(), mode).R.sum().backward()


@pytest.mark.parametrize(
    "vectors", [lambda A: linalg.eigh(A)[1], lambda A: linalg.eig(A)[1], lambda A: linalg.svd(A).U]
)
def test_a_loss_on_an_arbitrary_phase_raises(vectors):
    with pytest.raises(RuntimeError, match="phase"):
        vectors(random(3, 3, dtype=rushlight.complex128).requires_grad_()).imag.sum().backward()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_pivots_unpack_at_any_element_size(dtype):
    pivots = rushlight.tensor([3, 3, 3], dtype=rushlight.int32)
    permutation = rushlight.lu_unpack(rushlight.ones(3, 3, dtype=getattr(rushlight, dtype)), pivots)[0]
    assert permutation.tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("shape", [(150, 120), (2, 100, 140)])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_least_squares_in_single_precision_drops_what_rounding_adds(shape, dtype):
    def program(torch):
        left, right = (torch.randn(size, dtype=getattr(torch, dtype)) for size in ((*shape[:-1], 30), (30, shape[-1])))
        found = torch.linalg.lstsq(left @ right, left[..., :3] + 1, driver="gelsd")
        return found.solution, found.rank

    on_both(program, 5)


@pytest.mark.parametrize("largest", [True, False])
def test_gradients_of_lobpcg(largest):
    rushlight.manual_seed(0)
    roots = rushlight.rand(2, 6, 6, dtype=rushlight.float64)
    A, B = (each.requires_grad_() for each in roots @ roots.mT + rushlight.eye(6))
    # The eigenvalues that are left out may be equal.
    tied = rushlight.tensor([0, 1, 3, 3, 5, 8.0], dtype=rushlight.float64).diag().requires_grad_()

    def squares(A, B=None):
        values, vectors = rushlight.lobpcg(A, 2, B, largest=largest)
        return values, vectors * vectors.sum(0)

    for inputs in (A,), (A, B), (tied,):
        assert rushlight.autograd.gradcheck(squares, inputs)
