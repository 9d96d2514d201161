"""Each row of the table of samples gives the same in ONNX Runtime, at other values and sizes, or is listed here."""

import dataclasses

import pytest

import rushlight as torch
from rushlight.onnx.errors import OnnxExporterError
from rushlight.utils._pytree import tree_leaves, tree_map_only
from tests import capturing
from tests.capturing import all_dynamic, samples_of, seeded
from tests.table import HOT, ROWS
from tests.test_operators import during, every_row

from .running import FAILURES, module_of, operators_in, session_of

pytestmark = pytest.mark.filterwarnings("ignore")
WITHOUT_FORM = {
    "factorizations, and what needs them": """
        cholesky cholesky_inverse cholesky_solve geqrf inverse lobpcg logdet lu lu_solve lu_unpack matrix_exp
        nuclear_norm orgqr ormqr pca_lowrank pinverse qr slogdet svd svd_lowrank triangular_solve
        linalg.cholesky linalg.cholesky_ex linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh
        linalg.householder_product linalg.inv linalg.inv_ex linalg.ldl_factor linalg.ldl_factor_ex linalg.ldl_solve
        linalg.lstsq linalg.lu linalg.lu_factor linalg.lu_factor_ex linalg.lu_solve linalg.matrix_exp linalg.qr
        linalg.slogdet linalg.solve linalg.solve_ex linalg.solve_triangular linalg.svd linalg.svdvals linalg.tensorinv
        linalg.tensorsolve
    """,
    "special functions": """
        Tensor.polygamma Tensor.polygamma_ digamma erfinv i0 igamma igammac lgamma mvlgamma polygamma
        special.airy_ai special.bessel_j0 special.bessel_j1 special.bessel_y0 special.bessel_y1 special.digamma
        special.erfcx special.erfinv special.gammainc special.gammaincc special.gammaln special.i0 special.i0e
        special.i1 special.i1e special.log_ndtr special.multigammaln special.ndtri special.polygamma special.psi
        special.zeta special.modified_bessel_i0 special.modified_bessel_i1 special.modified_bessel_k0
        special.modified_bessel_k1 special.scaled_modified_bessel_k0 special.scaled_modified_bessel_k1
        special.chebyshev_polynomial_t special.chebyshev_polynomial_u special.chebyshev_polynomial_v
        special.chebyshev_polynomial_w special.shifted_chebyshev_polynomial_t special.shifted_chebyshev_polynomial_u
        special.shifted_chebyshev_polynomial_v special.shifted_chebyshev_polynomial_w special.hermite_polynomial_h
        special.hermite_polynomial_he special.laguerre_polynomial_l special.legendre_polynomial_p
    """,
    "bits and memory": """
        _neg_view as_strided as_strided_copy as_strided_scatter frexp from_file gcd lcm nextafter
        Tensor.resize_ Tensor.resize_as_ Tensor.set_
        quantize_per_channel quantize_per_tensor quantize_per_tensor_dynamic
    """,
    "rarer statistics": "histogram histogramdd mode nanquantile quantile range unique_consecutive",
    "rarer draws": """
        _sample_dirichlet _standard_gamma _standard_gamma_grad binomial poisson
        Tensor.cauchy_ Tensor.geometric_ Tensor.log_normal_ Tensor.random_
    """,
    "what only training needs": """
        ctc_loss embedding_bag nn.grad.conv1d_weight nn.grad.conv2d_weight nn.grad.conv3d_weight
        nn.functional.ctc_loss nn.functional.multi_margin_loss nn.functional.multilabel_margin_loss
        nn.functional.fractional_max_pool2d nn.functional.fractional_max_pool2d_with_indices
        nn.functional.fractional_max_pool3d nn.functional.fractional_max_pool3d_with_indices
    """,
}
REFUSED = {*capturing.REFUSED, *" ".join(WITHOUT_FORM.values()).split()}
# The calls of these that are refused.
PARTLY_REFUSED = {
    **dict.fromkeys(("conv1d", "conv2d"), "padding='same' for a kernel of dynamic size"),
    **dict.fromkeys(("kaiser_window", "signal.windows.kaiser"), "all but the trivial ones, unless they are folded"),
    **dict.fromkeys((f"linalg.{name}" for name in ("cond", "matrix_rank", "pinv")), "all but the empty ones"),
    **dict.fromkeys((f"linalg.{name}" for name in ("matrix_norm", "matrix_power", "norm")), "those that factorize"),
    **dict.fromkeys((f"nn.grad.conv{dims}d_input" for dims in (1, 2, 3)), "a dynamic output padding"),
    **dict.fromkeys(("block_diag", "median", "nanmedian"), "of nothing"),
    **dict.fromkeys(("Tensor.view", "view_copy"), "as another dtype"),
    **dict.fromkeys(("float_power", "logspace", "rand", "randn"), "of complex numbers"),
    "Tensor.dim_order": "where it reads strides",
    "nn.functional.grouped_mm": "all but rows times a stack of fixed length",
    "histc": "without a range",
    "nn.functional.interpolate": "Lanczos, and filters on integers",
    "tensor_split": "by a count that is a tensor",
}
# Their models fail at some sizes or values.
NARROW = {
    **dict.fromkeys(("chunk", "split", "split_copy", "unbind", "unbind_copy"), "a node stands for each piece"),
    **dict.fromkeys(("hsplit", "vsplit", "dsplit", "combinations", "vander"), "the body fixes a size"),
    **dict.fromkeys(("trapezoid", "cumulative_trapezoid", "istft", "linalg.matrix_norm"), "likewise"),
    **{row.name: "it pads or cuts, as the example did" for row in ROWS if row.name.startswith("fft.")},
    **dict.fromkeys(("rnn_relu", "rnn_tanh"), "the width is an attribute"),
    "chain_matmul": "the order depends on the sizes",
    "nn.functional.embedding": "a negative padding_idx counts from the end",
    "nn.functional.linear_cross_entropy": "its chunks are a loop",
    "unique": "ONNX merges NaNs",
    "Tensor.dim_order": "it compares strides",
}
# ONNX's pools pass over NaN, and give a finite maximum of no finite elements.
FINITE_ONLY = ("max_pool",)
# Doubling their input leaves it out of order.
SORTED = ("searchsorted", "bucketize")


def through_float32(module):
    """NumPy, and so ONNX Runtime's interface, has no bfloat16."""

    def forward(self, *inputs):
        results = module(*inputs)
        return tree_map_only(torch.Tensor, lambda each: each.float() if each.dtype is torch.bfloat16 else each, results)

    return module_of(forward)


def as_function(program, module):
    """Gives the outputs in the form of the module's."""

    def run(*inputs):
        outputs, expected = iter(program(*inputs)), seeded(module, inputs)

        def like(each):
            if not isinstance(each, torch.Tensor):
                return each if each is None else next(outputs).item()
            return torch.view_as_complex(next(outputs)) if each.is_complex() else next(outputs)

        return tuple(map(like, tree_leaves(expected))) if isinstance(expected, tuple) else like(expected)

    return run


def check(sample, sizes, **options):
    name, module = sample.row.name, through_float32(sample.module)
    # ONNX Runtime's Fourier transform keeps about nine digits of a float64.
    row = (
        dataclasses.replace(sample.row, slack=1000)
        if name == "istft" and sample.example[0].itemsize == 16
        else sample.row
    )
    sample = dataclasses.replace(sample, row=row, module=module)
    shapes = all_dynamic(sample.example)
    program = torch.onnx.export(module, sample.example, dynamic_shapes=shapes, do_constant_folding=False, **options)
    try:
        program.initialize_inference_session(session_of)
    except Exception as error:  # ONNX Runtime has some operators for float32 alone.
        assert "NOT_IMPLEMENTED" in str(error) and any(each.dtype is torch.float64 for each in sample.example)
        return
    function = as_function(program, module)
    if any(each.startswith(("Random", "Dropout")) for each in operators_in(program)):
        found, expected = (tree_leaves(seeded(each, sample.others)) for each in (function, module))
        assert [(each.shape, each.dtype) for each in found if each is not None] == [
            (each.shape, each.dtype) for each in expected if each is not None
        ]
        return
    for inputs in (sample.others, *(sample.larger if sizes and name not in SORTED else ())):
        if any(each in name for each in FINITE_ONLY) and not all(each.isfinite().all() for each in inputs):
            continue
        try:
            sample.check(function, inputs)
        except FAILURES:
            if name not in NARROW or (inputs is sample.others and name != "unique"):
                raise


def check_row(row, sizes, **options):
    for sample in samples_of(row):
        with during(row, sample.case, sample.dtype):
            if row.name in REFUSED:
                with pytest.raises((RuntimeError, TypeError), match=r"export(\(\))?: "):
                    check(sample, sizes, **options)
                continue
            try:
                check(sample, sizes, **options)
            except OnnxExporterError:
                if row.name not in PARTLY_REFUSED:
                    raise


@every_row
def test_the_model_gives_what_the_call_does(row):
    check_row(row, True)


@pytest.mark.parametrize("row", [row for row in ROWS if row.name in HOT], ids=lambda row: row.name)
@pytest.mark.parametrize(
    ("opset", "dtype"), [(13, "float32"), (17, "float16"), (18, "int64"), (23, "uint8"), (26, "bool")]
)
def test_the_commonest_in_other_opsets_and_dtypes(row, opset, dtype):
    check_row(dataclasses.replace(row, dtypes=[dtype] * (dtype in row.dtypes)), False, opset_version=opset)
