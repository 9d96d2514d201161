"""Making quantized tensors. `test_quantized.py` tests what reads them."""

from tests.table import Bad, Case, Named, T, row, values

GRID = T(3, 4)
ACCESSORS = "q_scale q_zero_point q_per_channel_scales q_per_channel_zero_points q_per_channel_axis Tensor.qscheme"


def parts(tensor):
    return tensor.int_repr(), tensor.dequantize(), repr(tensor)


OPTIONS = {"dtypes": ("float32",), "gradients": 0, "meta": False, "invariant": parts}
row(
    "quantize_per_tensor",
    *(Case(GRID, 0.3, 5, Named(dtype)) for dtype in ("quint8", "qint8", "qint32")),
    Bad(GRID, 0.3, 200, Named("qint8")),
    covers=("int_repr", "Tensor.dequantize", *ACCESSORS.split()),
    **OPTIONS,
)
row(
    "quantize_per_channel",
    Case(GRID, values([0.1, 0.2, 0.01]), values([0, -3, 9], "int64"), 0, Named("qint8")),
    Bad(GRID, values([0.1, 0.2, 0.01]), values([0, -3, 9], "int64"), 1, Named("qint8")),
    **OPTIONS,
)
row("quantize_per_tensor_dynamic", Case(GRID, Named("qint8"), True), Bad(GRID, Named("qint32"), True), **OPTIONS)
row("dequantize", GRID, dtypes=("float32",), gradients=0)
