"""Factorisations and Fourier transforms, on each of the paths that their sizes choose between."""

import pytest

import rushlight as torch
from rushlight._devices.cuda import elimination, spectra
from tests.compare import assert_same
from tests.cuda.compare import agree

linalg = torch.linalg
each_dtype = pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
each_batch = pytest.mark.parametrize("batch", [(), (2, 3)])


@pytest.fixture(autouse=True)
def small_runs(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(elimination, "MOST_MATRICES", 4)
    monkeypatch.setattr(spectra, "MOST_MATRICES", 5)


@each_dtype
@each_batch
def test_solving(batch, dtype):
    a, b = torch.randn(*batch, 7, 7, dtype=dtype), torch.randn(7, 3, dtype=dtype)
    agree(lambda a, b: (linalg.lu_factor(a[..., 2:]), linalg.solve(a, b)), a, b, slack=100)
    agree(lambda a, b: (linalg.cholesky(a), torch.cholesky_solve(b, linalg.cholesky(a))), a @ a.mH, b, slack=1000)
    agree(lambda a: (linalg.qr(a[..., :4]), linalg.qr(a[..., :4], "complete")), a, slack=100)


@pytest.mark.parametrize(("batch", "dtype"), [((), torch.float64), ((), torch.complex128), ((2, 3), torch.float64)])
def test_lu_has_the_pivots_of_the_cpu(batch, dtype):
    agree(linalg.lu_factor, torch.randn(*batch, 7, 7, dtype=dtype), slack=100)


def test_lu_of_many_small_complex_matrices_pivots_by_the_modulus():
    a = torch.randn(2, 3, 7, 7, dtype=torch.complex128)
    order, lower, upper = (each.cpu() for each in linalg.lu(a.cuda()))
    assert_same(order @ lower @ upper, a, 100)
    assert lower.abs().max() == 1 < linalg.lu(a).L.abs().max()


@each_dtype
@pytest.mark.parametrize("hermitian", [False, True])
def test_ldl(hermitian, dtype):
    def factor_and_solve(a, b):
        factors, pivots = linalg.ldl_factor(a, hermitian=hermitian)
        assert (pivots < 0).any() and (pivots > 0).any()
        return factors, pivots, linalg.ldl_solve(factors, pivots, b, hermitian=hermitian)

    agree(factor_and_solve, torch.randn(2, 40, 40, dtype=dtype), torch.randn(40, 2, dtype=dtype), slack=100)


@each_dtype
@each_batch
def test_spectra_rebuild_their_matrices(batch, dtype):
    a = torch.randn(*batch, 5, 5, dtype=dtype)

    def rebuilt(a):
        u, s, vh = linalg.svd(a[..., :3, :], False)
        levels, basis = linalg.eigh(a)
        values, vectors = linalg.eig(a)
        by_eig = vectors * values[..., None, :] @ vectors.inverse()
        return s, u * s[..., None, :] @ vh, levels, basis * levels[..., None, :] @ basis.mH, by_eig

    agree(rebuilt, a, slack=1000)


def test_failures_are_reported():
    matrices = torch.stack([torch.eye(3), torch.eye(3), torch.eye(3)])
    matrices[1, 1, 1], matrices[2, 2, 2] = 0, torch.nan
    agree(lambda a: (linalg.cholesky_ex(a).info, linalg.lu_factor_ex(a[:2]).info), matrices)
    with pytest.raises(linalg.LinAlgError, match="NaN"):
        linalg.svd(matrices.cuda())


@pytest.mark.parametrize("last", [4, 5])
def test_transforms_of_more_dimensions_than_a_plan_has(last):
    x = torch.randn(2, 3, 2, 3, last)
    agree(lambda x: (torch.fft.rfftn(x), torch.fft.irfftn(x + 1j, (3, 2, 3, 2, last), (1, 0, 3, 2, 4))), x)
    agree(lambda x: torch.fft.rfft(x.flatten()[1:], norm="ortho"), x)
