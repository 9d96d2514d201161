"""Runs the sparse rows of the table on the GPU and on the CPU. By default, only a sample of them."""

import pytest

import rushlight
from tests.compare import assert_same, assert_same_form, is_sparse, leaves
from tests.cuda.compare import on_cpu
from tests.cuda.test_table import EXTENT, has_drawn, run
from tests.table import SPARSE_ROWS, Bad
from tests.test_operators import ERRORS, build, during
from tests.test_sparse_table import assert_same_pattern, every, gradients, sampled

pytestmark = pytest.mark.filterwarnings("ignore")


def on_gpu(row, case, dtype):
    return run(row, *build(rushlight, case, dtype, finish=lambda tensor, _: tensor.cuda()), "cuda")


def assert_alike(row, results, expected, slack):
    assert_same(on_cpu(results), expected, slack)
    for result, wanted in zip(on_cpu(results), leaves(expected), strict=True):
        # Only the CPU's sum leaves repeats.
        if is_sparse(wanted) and (
            not wanted.is_sparse or wanted.is_coalesced() or row.name not in ("add", "sub", "addmm")
        ):
            assert_same_pattern(result, wanted)


@every(sampled(SPARSE_ROWS, EXTENT != "sample"))
def test_row(row):
    dtype = "float64" if "float64" in row.dtypes else row.dtypes[0]
    for case in row.cases:
        with during(row, case, dtype):
            if isinstance(case, Bad):
                with pytest.raises(ERRORS, match=r"\w\(\): "):
                    on_gpu(row, case, dtype)
                    rushlight.cuda.synchronize()
                continue
            expected, is_random = run(row, *build(rushlight, case, dtype), "cpu"), has_drawn()
            results = on_gpu(row, case, dtype)
            assert row.name == "Tensor.cpu" or all(each.is_cuda for each in leaves(results) if is_sparse(each))
            if is_random or not row.is_initialised:
                assert_same_form(results, expected)
                continue
            assert_alike(row, results, expected, row.slack)
            if row.gradients and row.name != "Tensor.cpu":
                found, wanted = (gradients(rushlight, row, case, dtype, device)[2] for device in ("cuda", "cpu"))
                assert_alike(row, found, wanted, 100 * row.slack)
