"""Large arguments for each operator, to time it and to compare its results at several thread counts."""

SETUP = """
import functools

LEAVES = []

def leaf(tensor):
    if TRACKS:
        LEAVES.append(tensor.requires_grad_())
    return tensor

@functools.cache
def u(*shape, copy=0):
    "Uniform where every function is defined."
    if DTYPE.is_floating_point or DTYPE.is_complex:
        return leaf(torch.rand(shape, dtype=DTYPE) * 0.8 + 0.1)
    return torch.randint(1, 100, shape).to(DTYPE)

@functools.cache
def below(limit, *shape):
    return torch.randint(limit, shape)

@functools.cache
def definite(*shape):
    a = u(*shape, shape[-1]).detach() - 0.5
    return leaf(a @ a.mH / shape[-1] + torch.eye(shape[-1]))

@functools.cache
def sparse(layout="coo"):
    "A tenth of a matrix."
    blocksize = (7, 7) if layout[0] == "b" else None
    return (t * (picks < N // 10)).to_sparse(layout=getattr(torch, f"sparse_{layout}"), blocksize=blocksize)

def parts(layout):
    s = sparse(layout)
    indices = (s.crow_indices(), s.col_indices()) if layout[-1] == "r" else (s.ccol_indices(), s.row_indices())
    return *indices, s.values(), s.shape

def data(results):
    return [each.detach() for each in results]

N = 700
x, y, z, v, w, images = u(N, N), u(N, N, copy=1), u(N, N, copy=2), u(N * N), u(N), u(8, 16, 60, 60)
t, mask, signs, picks, rows = y.detach(), below(2, N, N).bool(), below(2, N) * 2 - 1, below(N, N, N), below(N, N)
quantized = torch.quantize_per_tensor(torch.rand(N, N), 0.01, 0, torch.quint8)
"""

# An operator that is not listed gets the first of these that PyTorch accepts.
PLAIN_ARGUMENTS = ["x", "x, y", "x, 1", "x, y, z", "picks, picks", "v", "v, v", "[x, y]", "x, 0, 1", "(N, N)", "N * N"]
CALLS: dict[str, list[str]] = {}


def add(prefix: str, names: str, *arguments: str) -> None:
    for name in names.split():
        CALLS.setdefault(prefix + name, []).extend(arguments)


def top(names: str, *arguments: str) -> None:
    add("", names, *arguments)


def functional(names: str, *arguments: str) -> None:
    add("nn.functional.", names, *arguments)


def linalg(names: str, *arguments: str) -> None:
    add("linalg.", names, *arguments)


top("sum mean prod nansum nanmean var std var_mean amax argmax count_nonzero any median nanmedian", "x", "x, 0", "x, 1")
top("max mode cumsum cumprod cummax logcumsumexp logsumexp softmax log_softmax sort", "x, 0", "x, 1")
top("topk kthvalue", "x, 9", "x, 300, 0")
top("quantile nanquantile", "x, 0.3", "x, w[:5].detach().real, 1")
top("unique unique_consecutive", "picks", "t", "picks, return_inverse=True, return_counts=True", "picks, dim=0")
top("isin", "picks, rows", "t, t")
top("searchsorted", "t.sort()[0], t")
top("bucketize", "t, w.detach().sort()[0]")
top("bincount", "picks.flatten()", "picks.flatten(), v.detach()")
top("histogramdd", "u(200_000, 3), [9, 9, 9]")
top("gather", "x, 0, picks", "x, 1, picks")
top("take_along_dim", "x, picks, 1")
top("take", "x, picks")
top("put", "x, picks, y")
top("scatter scatter_add", "x, 0, picks, y", "x, 1, picks, y")
top("scatter_reduce", *(f"x, 1, picks, y, {how!r}" for how in ("sum", "mean", "prod", "amax")))
top("index_select", "x, 0, rows", "x, 1, rows")
top("index_add index_copy", "x, 0, rows, y", "x, 1, rows, y")
top("index_reduce", "x, 0, rows, y, 'mean'", "x, 0, rows, y, 'amax'")
top("index_fill", "x, 0, rows, 1", "x, 1, rows, 1")
top("index_put index_put_", "x, (picks, picks.T), y", "x, (rows,), y, True")
top("masked_fill Tensor.masked_fill_", "x, mask, 1")
top("masked_select", "x, mask")
top("masked_scatter Tensor.masked_scatter_", "x, mask, y")
top("where", "mask, x, y")
top("Tensor.where", "x, mask, y")
top("bitwise_not", "picks")
top("Tensor.float_power_", "t.double(), y")
top("embedding_renorm_", "t, rows, 1.0, 2.0")
top("range", "1, N * N")
top("reshape view_copy", "x.T, (1, N, N)")
top("expand_copy", "w, (N, N)")
top("split_with_sizes_copy", "x, [300, 400], 1")
top("view_as_complex_copy", "u(N * N, 2)")
top("view_as_real_copy", "torch.complex(x, y)")
top("nonzero argwhere", "mask")
top("nonzero_static", "mask, size=N * N")
top("clamp", "x, 0.3, 0.6", "x, y, z")
top("threshold", "x, 0.5, 0")
top("polygamma", "1, x", "3, x")
top("flip", "x, [0]", "x, [1]")
top("roll", "x, 3", "x, 3, 1")
top("tile Tensor.repeat", "x, (2, 2)")
top("repeat_interleave", "x, 2, 1", "x, rows % 3, 0")
top("constant_pad_nd", "x, (1, 2, 3, 4)")
top("diag_embed diagflat vander linalg.vander", "w")
top("cartesian_prod outer kron", "w, w")
top("combinations", "w")
top("diagonal_scatter", "x, w")
top("select_scatter", "x, w, 0, 3")
top("as_strided_scatter", "x, w, (N,), (3,)")
top("tril_indices triu_indices", "N, N")
top("unravel_index", "picks, (7, 10, 10)")
top("eye", "N")
top("full", "(N, N), 2.0")
top("randint", "9, (N, N)")
top("linspace logspace", "0, 1, N * N")
top("normal", "t, t")
top("multinomial", "t, 1", "t, 99", "t, 999, True")
top("binomial", "(t * 99).round(), t")
top("poisson", "t", "t * 99")
top("_standard_gamma _sample_dirichlet", "x")
top("Tensor.geometric_", "t, 0.3")
top("renorm", "x, 2, 0, 1")
top("cdist", *(f"u(N, 90), u(500, 90), {p}" for p in (1, 2, 3)))
top("pdist", "u(N, 90)")
top("cross", "u(N * 200, 3), u(N * 200, 3)")
top("mv", "x, w")
top("addmv", "w, x, w")
top("addr", "x, w, w")
top("bmm", "u(50, 90, 90), u(50, 90, 90)")
top("baddbmm addbmm", "u(90, 90), u(50, 90, 90), u(50, 90, 90)")
top("einsum", "'ij,kj->ik', x, y")
top("bilinear", "u(N, 40), u(N, 50), u(30, 40, 50), None")
top("stft", "v, 400, return_complex=True")
top("istft", "torch.stft(v, 400, return_complex=True).detach(), 400")
top("conv_tbc", "u(N, 8, 32), u(3, 32, 32), u(32)")
top("dropout alpha_dropout feature_dropout feature_alpha_dropout native_dropout", "x, 0.3, True")
top("quantize_per_tensor", "t, 0.01, 0, torch.quint8")
top("quantize_per_tensor_dynamic", "t, torch.quint8, False")
top("quantize_per_channel", "t, w.detach(), rows * 0, 0, torch.quint8")
top("dequantize int_repr", "quantized")
top("fake_quantize_per_tensor_affine", "x, 0.01, 0, 0, 255")
top("fake_quantize_per_channel_affine", "x, w.detach(), rows.int() * 0, 0, 0, 255")
top("segment_reduce", *(f"u(N * 10, 70), {how!r}, lengths=rows * 0 + 10" for how in ("sum", "max")))
top("native_layer_norm", "x, [N], w, w, 1e-5")
top("native_group_norm", "images, None, None, 8, 16, 3600, 4, 1e-5")
top("native_batch_norm", "images, None, None, None, None, True, 0.1, 1e-5")
top("embedding_bag", "u(N, 64), picks[:50].flatten(), torch.arange(0, N * 50, 50)")
top("Tensor.indices Tensor.values Tensor.is_coalesced indices_copy values_copy native_norm", "sparse()")
top("Tensor.crow_indices Tensor.col_indices crow_indices_copy col_indices_copy", "sparse('csr')")
top("Tensor.ccol_indices Tensor.row_indices ccol_indices_copy row_indices_copy", "sparse('csc')")
top("Tensor.coalesce", "torch.sparse_coo_tensor(below(N, 2, N * N), v, (N, N))")
top("Tensor.sparse_mask", "x, sparse()", "x, sparse('csr')")
top("Tensor.sparse_resize_ Tensor.sparse_resize_and_clear_", "sparse(), (N + 1, N + 1), 2, 0")
top("resize_as_sparse_", "sparse(), sparse()")
top("hsmm smm", "sparse(), t")
top("saddmm", "sparse(), sparse(), t")
top("sparse_coo_tensor", "below(N, 2, N * N), v, (N, N), check_invariants=True")  # Or only we would check them.
top("sparse_compressed_tensor", "*parts('csr'), layout=torch.sparse_csr")
for layout in "csr", "csc", "bsr", "bsc":
    top(f"sparse_{layout}_tensor", f"*parts({layout!r})")
for kind, gates in ("lstm", 4), ("gru", 3), ("rnn_tanh", 1), ("rnn_relu", 1):
    weights = f"u({gates * 128}, 128) / 99, u({gates * 128}, 128) / 99"
    state = "[{0}, {0}]" if kind == "lstm" else "{0}"
    top(kind, f"u(50, 32, 128), {state.format('u(1, 32, 128)')}, [{weights}], False, 1, 0.0, True, False, False")
    top(f"{kind}_cell", f"u(N, 128), {state.format('u(N, 128)')}, {weights}")

for batch, size in ("", 300), ("20_000, ", 3):
    A, B = f"definite({batch}{size})", f"u({batch}{size}, {size})"
    linalg("cholesky cholesky_ex det slogdet inv inv_ex lu lu_factor lu_factor_ex ldl_factor ldl_factor_ex", A)
    linalg("eig eigvals eigh eigvalsh cond pinv matrix_rank matrix_exp qr svdvals", A)
    linalg("svd", f"{A}, False")
    linalg("solve solve_ex lstsq", f"{A}, {B}")
    linalg("solve_triangular", f"{A}, {B}, upper=True")
    linalg("matrix_power", f"{A}, 5")
    linalg("lu_solve", f"*torch.linalg.lu_factor({A}), {B}")
    linalg("ldl_solve", f"*torch.linalg.ldl_factor({A}.detach()), {B}.detach()")
    linalg("householder_product", f"*map(leaf, torch.geqrf({A}.detach()))")
    top("cholesky cholesky_inverse inverse logdet pinverse geqrf lu qr svd", A)
    top("cholesky_solve triangular_solve", f"{B}, {A}")
    top("lu_unpack", f"*torch.linalg.lu_factor({A})")
    top("lu_solve", f"{B}, *torch.linalg.lu_factor({A})")
    top("orgqr", f"*map(leaf, torch.geqrf({A}.detach()))")
    top("ormqr", f"*map(leaf, torch.geqrf({A}.detach())), {B}")
linalg("qr svdvals pinv", "u(20_000, 50)")
linalg("svd", "u(20_000, 50), False")
linalg("lstsq", "definite(512), u(512, 512)", "u(512, 512), u(512, 512)", "u(20_000, 50), u(20_000, 1)")
linalg("cross", "u(N * 200, 3), u(N * 200, 3)")
linalg("tensorinv", "definite(300), 1")
linalg("tensorsolve", "definite(300), u(300)")
linalg("vector_norm", "x", "x, 1", "x, 3, 1", "x, torch.inf")
top("nuclear_norm", "definite(300)")
top("lobpcg", "definite(300), 4")
add("fft.", "fft ifft rfft irfft hfft ihfft", "x", "v", "x, dim=0", "u(N * 20, 32)")

for dims, shape in (1, "16, 32, 1000"), (2, "8, 32, 50, 50"), (3, "2, 16, 22, 22, 22"):
    pictures, channels, taps = f"u({shape})", shape.split(", ")[1], ", ".join("3" * dims)
    for name in "conv", "conv_transpose":
        top(f"{name}{dims}d", *(f"{pictures}, u({channels}, {channels}, {taps}), None, {step}" for step in (1, 2)))
    top(f"conv{dims}d", f"{pictures}, u({channels}, 1, {taps}), groups={channels}")
    for name in "max_pool{}d", "max_pool{}d_with_indices", "avg_pool{}d":
        functional(name.format(dims), f"{pictures}, 2", f"{pictures}, 3, 1")
    for name in "adaptive_avg_pool{}d", "adaptive_max_pool{}d", "adaptive_max_pool{}d_with_indices":
        functional(name.format(dims), f"{pictures}, 1", f"{pictures}, 7")
    functional(f"lp_pool{dims}d", f"{pictures}, 2, 2", f"{pictures}, 3, 3, 1")
    functional(f"max_unpool{dims}d", f"*torch.nn.functional.max_pool{dims}d_with_indices({pictures}, 2), 2")
    functional("pad", *(f"{pictures}, {(2, 1) * dims}, {how!r}" for how in ("reflect", "replicate", "circular")))
    modes = "nearest", "area", ("linear", "bilinear", "trilinear")[dims - 1]
    functional("interpolate", *(f"{pictures}, scale_factor=1.5, mode={mode!r}" for mode in modes))
    if dims > 1:
        functional(f"fractional_max_pool{dims}d fractional_max_pool{dims}d_with_indices", f"{pictures}, 2, 13")
        functional("grid_sample", f"{pictures}, u({shape.replace(f' {channels},', '', 1)}, {dims})")
functional("interpolate", "images, 99, mode='bicubic'", "images, 25, mode='bilinear', antialias=True")
functional("grid_sample", "images, u(8, 60, 60, 2), 'bicubic'", "images, u(8, 60, 60, 2), 'nearest'")
functional("affine_grid", "u(16, 2, 3), (16, 3, 130, 130)")
functional("unfold local_response_norm group_norm pixel_shuffle pixel_unshuffle channel_shuffle", "images, 2")
functional("fold", "u(8, 64, 59 * 59), 60, 2")
functional("instance_norm dropout2d dropout3d", "images")
functional("batch_norm", "images, None, None, training=True", "images, *data([u(16), u(16)])")
functional("layer_norm rms_norm", "x, [N], w")
functional("prelu", "x, w")
functional("rrelu", "x - 0.5, training=True")
functional("threshold", "x, 0.5, 0")
functional("one_hot", "rows")
functional("embedding embedding_bag", "picks[:50], u(N, 64)")
functional("nll_loss cross_entropy multi_margin_loss", "x, rows")
functional("cross_entropy", "x, rows, label_smoothing=0.1", "x, t", "images, below(16, 8, 60, 60)")
functional("linear_cross_entropy", "x, y, rows")
functional("multilabel_margin_loss", "u(N, 100), below(100, N, 100)")
functional("cosine_embedding_loss", "x, y, signs")
functional("ctc_loss", "u(200, 16, 30), below(29, 16, 40) + 1, [200] * 16, [40] * 16")
HEADS = "u(4, 4, 256, 64), u(4, 4, 256, 64), u(4, 4, 256, 64)"
functional("scaled_dot_product_attention", HEADS, f"{HEADS}, dropout_p=0.1", f"{HEADS}, is_causal=True")
functional(
    "multi_head_attention_forward",
    "*[u(128, 8, 128)] * 3, 128, 4, u(384, 128), None, None, None, False, 0.0, u(128, 128), None",
)
functional("upsample upsample_bilinear upsample_nearest", "images, 99")
functional("grouped_mm", "u(8, 128, 128), u(8, 128, 128)")
top("max_pool2d pixel_shuffle pixel_unshuffle", "images, 2")
top("max_pool3d", "u(2, 16, 22, 22, 22), 2")
top("permute_copy", "x, (1, 0)")
top("narrow_copy unfold_copy", "x, 1, 9, 600")
top("prelu", "x, w")
top("rms_norm layer_norm", "x, [N]")
top("batch_norm instance_norm", "images, None, None, None, None, True, 0.1, 1e-5, False")
top("channel_shuffle", "images, 2")
top("convolution", "images, u(16, 16, 3, 3), None, [1, 1], [1, 1], [2, 2], False, [0, 0], 1")
top("grid_sampler grid_sampler_2d", "images, u(8, 60, 60, 2), 0, 2, True")
top("grid_sampler_3d", "u(2, 16, 22, 22, 22), u(2, 22, 22, 22, 3), 0, 1, True")
top("affine_grid_generator", "u(16, 2, 3), (16, 3, 130, 130), True")
top("cosine_embedding_loss", "x, y, signs")
top("poisson_nll_loss", "x, y, True, True, 1e-8, 1")
top("ctc_loss", "u(200, 16, 30), below(29, 16, 40) + 1, [200] * 16, [40] * 16")
for law in "Beta(x, y)", "Dirichlet(x)", "Gamma(x, y)", "StudentT(x + 2)", "Normal(x, y)":
    CALLS[f"distributions.{law}.rsample"] = [""]
for kind in "tuvw":
    add("special.", f"chebyshev_polynomial_{kind} shifted_chebyshev_polynomial_{kind}", "x, 12", "x, picks % 12")
add(
    "special.",
    "hermite_polynomial_h hermite_polynomial_he laguerre_polynomial_l legendre_polynomial_p",
    "x, 12",
    "x, picks % 12",
)
