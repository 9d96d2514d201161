"""The operators that programs are made of. `Draw` defines the names in the holes."""

from tests.programs.family import TOPICS, Family
from tests.programs.prelude import COMPLEXES, FLOATS, INTEGERS, WIDE_UNSIGNED
from tests.programs.values import INEXACT, Accuracy

__all__ = ["TOPICS"]
EXACT, ROUNDED, SUMMED, DERIVED = Accuracy
BITS = ("bool", *INTEGERS)
REALS = (*BITS, *FLOATS)
NUMBERS = (*REALS, *COMPLEXES)
PRECISE = ("float32", "float64", *COMPLEXES)


def elementwise():
    exact, rounded, summed = (Family("elementwise", each, NUMBERS) for each in (EXACT, ROUNDED, SUMMED))
    exact.calls("neg positive conj_physical isnan isinf isfinite isreal logical_not")
    exact.calls("eq ne", "{x}, {operand}")
    exact.calls("logical_and logical_or logical_xor", "{x}, {mixed}")
    exact.calls("torch.where", "{mask(*broadcastable)}, {x}, {operand}", "{mask(*shape)}, {number}, {x}")
    exact.calls("masked_fill", "{x}, {mask(*narrower)}, {element}", "{x}, {mask(*shape)}, {like()}")
    ordered = exact.on(dtypes=REALS)
    signed = ordered.on(is_finite=True)  # The sign of a NaN means nothing.
    ordered.calls("sign")
    signed.calls("signbit")
    ordered.calls("floor ceil trunc round frac relu isposinf isneginf nan_to_num")
    ordered.calls("lt le gt ge", "{x}, {operand}")
    signed.calls("copysign", "{x}, {operand}")
    ordered.calls("clamp_min clamp_max", "{x}, {operand}")
    ordered.calls("maximum minimum fmax fmin max min", "{x}, {mixed}")
    ordered.calls("clamp", "{x}, {real}, {real}", "{x}, {mixed}, {maybe(mixed)}", "{x}, max={operand}")
    ordered.calls("heaviside", "{x}, {partner}")
    ordered.calls("nan_to_num", "{x}, 1.0, 2.0, -3.0")
    ordered.calls("isclose", "{x}, {partner}, 0.26, 0.11, {flag}")
    bits = exact.on(dtypes=BITS)
    bits.calls("bitwise_not")
    bits.calls("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", "{x}, {mixed}")
    bits.calls("gcd lcm", "{x}, {mixed}")
    bits.expressions("~{x}", "{x} {pick('&', '|', '^', '<<', '>>')} {few}", "{few} {pick('&', '|', '^')} {x}")
    rounded.calls("abs sgn square reciprocal angle")
    rounded.calls("add sub mul div", "{x}, {operand}", "{x}, {mixed}")
    rounded.expressions(*[f"{{x}} {symbol} {{operand}}" for symbol in "+-*/"], "-{x}")
    rounded.expressions(*[f"{{number}} {symbol} {{x}}" for symbol in "+-*/"])
    rounded.writes(*[f"{{x}} {symbol}= {{operand}}" for symbol in "+-*/"])
    functions = "sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh"
    functions += " atanh sigmoid"
    real = rounded.on(dtypes=REALS)
    real.calls(f"{functions} erf erfc deg2rad rad2deg")
    real.calls("atan2 hypot", "{x}, {mixed}")
    real.calls("pow fmod remainder floor_divide xlogy", "{x}, {operand}")
    real.calls("div", "{x}, {operand}, rounding_mode={pick('trunc', 'floor')!r}")
    real.expressions("{x} ** {few}", "{number} ** {x}", "{x} % {operand}", "{x} // {operand}", "{number} % {x}")
    real.on(dtypes=FLOATS).calls("ldexp", "{x}, {like(*narrower, dtype='int32', kind='normal')}")
    real.on(dtypes=FLOATS).calls("frexp")
    exact.on(dtypes=FLOATS).calls("nextafter", "{x}, {partner}")
    summed.on(dtypes=COMPLEXES, kind="normal").calls(functions)
    summed.on(dtypes=COMPLEXES, kind="unit").calls("pow", "{x}, {operand}")
    summed.calls("add sub rsub", "{x}, {operand}, alpha={factor}")
    summed.calls("addcmul addcdiv", "{x}, {mixed}, {partner}, value={factor}")
    summed.on(dtypes=INEXACT, is_finite=True).calls("lerp", "{x}, {partner}, {pick(0.25, 0.5, 1, 1.5, partner)}")
    floats = summed.on(dtypes=FLOATS)
    floats.calls("logaddexp logaddexp2 special.xlog1py", "{x}, {partner}")
    floats.calls("logit", "{x}, {maybe(0.125)}")
    floats.calls("float_power", "{x}, {few}")
    floats.calls("sinc erfinv lgamma digamma i0 special.i0e special.i1 special.i1e special.entr special.erfcx")
    floats.calls("special.ndtr special.ndtri special.log_ndtr")
    floats.on(kind="unit").calls("igamma igammac", "{x}, {constant(*shape)}")
    floats.on(kind="unit").expressions("torch.polygamma({few}, {x})")
    floats.on(dtypes=("float32", "float64")).calls("torch.complex torch.polar", "{x}, {partner}")
    floats.calls("F.gelu F.silu F.mish F.elu F.selu F.celu F.softplus F.softsign F.logsigmoid F.tanhshrink F.relu6")
    floats.calls("F.hardtanh F.hardsigmoid F.hardswish F.hardshrink F.softshrink F.leaky_relu")
    floats.calls("F.gelu", "{x}, approximate='tanh'")
    floats.calls("F.elu F.celu F.leaky_relu F.softplus F.hardshrink F.softshrink", "{x}, {pick(0.25, 1.0, 2.0)}")
    floats.calls("F.threshold F.hardtanh", "{x}, {pick(-1, 0, 0.5)}, {pick(0.5, 2)}")
    floats.rank(2).calls("F.prelu", "{x}, {like(pick(1, shape[1]))}")
    floats.writes("F.{pick('relu', 'silu', 'elu', 'leaky_relu', 'hardtanh', 'hardswish', 'mish')}({x}, inplace=True)")


def views():
    any_rank = Family("views", EXACT)
    any_rank.expressions(*["{x}[{basic_key}]"] * 6, "{x}.view({reshaped})", "{x}.expand({wider})", "{x}.detach()")
    any_rank.expressions("{x}.view({reshaped})", "{x}.view_as({x})", "{x}.real", "{x}.squeeze()")
    any_rank.expressions("{x}.squeeze({pick(dim, dims)})", "{x}.unsqueeze({between(-rank - 1, rank)})")
    any_rank.expressions("{x}.transpose({dim}, {dim2})", "{x}.swapaxes({dim}, {dim2})")
    any_rank.calls("reshape", "{x}, {reshaped}")
    any_rank.calls("permute", "{x}, {order}")
    any_rank.calls("movedim", "{x}, {dim}, {dim2}")
    any_rank.calls("flatten", "{x}", "{x}, {dim}", "{x}, 0, {dim}")
    any_rank.calls("ravel atleast_1d atleast_2d atleast_3d")
    any_rank.calls("broadcast_to", "{x}, {wider}")
    any_rank.calls("broadcast_tensors", "{x}, {mixed}")
    some = any_rank.rank(1)
    some.calls("select", "{x}, {dim}, {position}")
    some.calls("narrow", "{x}, {dim}, {between(0, n - part)}, {part}")
    some.calls("unflatten", "{x}, {dim}, {pick((1, -1), (n, 1), (2, n // 2))}")
    some.calls("chunk tensor_split", "{x}, {few}, {dim}")
    some.calls("split", "{x}, {n // few + 1}, {dim}", "{x}, [{part}, {n - part}], {dim}")
    some.on(most=60).calls("unbind", "{x}, {dim}")
    some.expressions("{x}.unfold({dim}, {min(part, 4)}, {few})")
    any_rank.rank(0, 2).expressions("{x}.t()")
    any_rank.rank(2).expressions("{x}.mT", "{x}.diagonal({between(-2, 2)}, {dim}, {dim2})")
    any_rank.on(dtypes=COMPLEXES).expressions("{pick(f'{x}.imag', f'torch.view_as_real({x})')}")
    any_rank.on(dtypes=COMPLEXES).expressions(*["{x}.conj()"] * 3, "{x}.conj().imag", "{x}.resolve_conj()")
    any_rank.on(dtypes=COMPLEXES).rank(2).expressions("{x}.mH", "{x}.adjoint()")
    any_rank.on(dtypes=INTEGERS).expressions("{x}.view({pick(*'uint8 int8 int16 int32 int64'.split())})")


def copies():
    copy = Family("copies", EXACT)
    copy.expressions("{x}.clone()", "{x}.clone({memory_format})", "{x}.contiguous()", "{x}.to({memory_format})")
    copy.on(accuracy=ROUNDED).expressions(*["{x}.to({dtype})"] * 4, "{x}.to({dtype}, copy=True, {memory_format})")
    copy.expressions("torch.{pick('zeros', 'ones')}_like({x})", "torch.full_like({x}, {element})")
    copy.expressions("{x}.new_full({narrower}, {element})", "{x}.conj().resolve_conj()")
    copy.on(most=100).expressions("torch.tensor({x}.tolist(), dtype={x.dtype}, device=device)")
    copy.calls("stack", "[{x}, {twin}], {dim}")
    copy.calls("hstack vstack dstack column_stack", "[{x}, {twin}]")
    copy.calls("flip", "{x}, {dims}")
    copy.calls("roll", "{x}, {between(-5, 5)}", "{x}, {each(-5, 5, len(dims))}, {dims}")
    copy.calls("tile Tensor.repeat", "{x}, {each(1, 2, rank + flag)}")
    copy.calls("repeat_interleave", "{x}, {few}, {maybe(dim)}", "{x}, {index(3, n)}, {dim}")
    some = copy.rank(1)
    some.calls("cat", "[{x}, {like(*resized(k))}], {dim}", "[{twin}, {x}, {x}], {dim}")
    some.on(dtypes=NUMBERS).calls("cat", "[{x}, {like(*resized(k), dtype=wider_dtype)}], {dim}")
    some.calls("F.pad", "{x}, {each(-1, 2, 2 * between(1, rank))}, value={element}")
    some.on(most=200).calls("diag_embed", "{x}, {between(-1, 1)}")
    some.on(most=200).rank(1, 2).calls("diag diagflat", "{x}, {between(-1, 1)}")
    some.on(most=200).rank(1, 2).calls("block_diag", "{x}, {like(k, few)}")
    copy.rank(2).calls("tril triu", "{x}, {between(-2, 2)}")
    copy.rank(2).calls("rot90", "{x}, {between(-1, 3)}, [{dim}, {dim2}]")
    copy.rank(2).calls("fliplr flipud")
    copy.rank(3, 5).calls("F.pad", "{x}, {each(0, 2, 2 * spatial)}, {pick('reflect', 'replicate', 'circular')!r}")
    copy.rank(3, 5).calls("F.pixel_shuffle F.pixel_unshuffle", "{x}, {pick(1, 2)}")
    copy.rank(3, 5).calls("F.channel_shuffle", "{x}, {groups}")


def writes():
    write = Family("writes", EXACT)
    write.writes(*["{x}[{basic_key}] = {value_for(basic_key)}"] * 3, "{x}.copy_({partner})", "{x}.zero_()")
    write.writes("{x}.fill_({pick(element, like())})", "{x}[{mask(*shape)}] = {element}")
    write.rank(1).writes(*["{x}[{unrepeated_key}] = {value_for(unrepeated_key)}"] * 2)
    write.rank(2, 2).writes("{x}.fill_diagonal_({element})")
    rounded = write.on(accuracy=ROUNDED, dtypes=NUMBERS)
    rounded.writes("{x}.copy_({like(*narrower, dtype=pick('bool', 'int32', 'float32', 'float64'), kind='unit')})")
    rounded.writes("{x}.mul_({partner})", "{x}.add_({partner})", "{x}.mul_({factor})", "{x}.sub_({few})")
    rounded.writes("{x}[{basic_key}] {pick('+', '*')}= {value_for(basic_key)}", "{x}.{pick('add_', 'mul_')}({x})")
    rounded.on(dtypes=FLOATS).writes("{x}.sin_()", "{x}.masked_fill_({x} > 0.5, 0.5)")


def indexing():
    pick = Family("indexing", EXACT)
    pick.expressions("{x}[{mask(*shape[: between(0, rank)])}]")
    pick.calls("masked_select", "{x}, {mask(*broadcastable)}")
    pick.calls("index_select", "{x}, {dim}, {index(n, k)}")
    pick.calls("gather", "{x}, {dim}, {index(n, *resized(k))}")
    pick.calls("take", "{x}, {index(numel, few, k, is_signed=True)}")
    pick.calls("index_fill", "{x}, {dim}, {index(n, few, is_signed=True)}, {element}")
    pick.calls("masked_scatter", "{x}, {mask(*narrower)}, {like(numel + 1)}")
    pick.calls("put", "{x}, {unrepeated(numel, min(few, numel))}, {like(min(few, numel))}")
    pick.calls("nonzero argwhere torch.where")
    some = pick.rank(1)
    some.expressions(*["{x}[{key}]"] * 4, *["{x}[{unrepeated_key}]"] * 2)
    some.calls("take_along_dim", "{x}, {index(n, *resized(k))}, {dim}")
    some.calls("index_copy", "{x}, {dim}, {unrepeated(n, part)}, {like(*resized(part))}")
    some.calls(
        "scatter", "{x}, {dim}, {unrepeated(n, *resized(part), dim=axis)}, {pick(element, like(*resized(part)))}"
    )
    some.calls("select_scatter", "{x}, {like(*shape[:axis], *shape[axis + 1 :])}, {dim}, {position}")
    some.calls("slice_scatter", "{x}, {like(*resized(len(range(0, part, few))))}, {dim}, 0, {part}, {few}")
    pick.rank(2, 2).calls("diagonal_scatter", "{x}, {like(min(shape))}")
    pick.rank(2, 2).on(dtypes=FLOATS).calls("F.embedding", "{index(shape[0], few, k)}, {x}, {maybe(0)}")
    added = some.on(accuracy=SUMMED, dtypes=NUMBERS)
    added.calls("index_add", "{x}, {dim}, {index(n, k)}, {like(*resized(k))}, alpha={factor}")
    added.calls("scatter_add", "{x}, {dim}, {index(n, *resized(k))}, {like(*resized(k))}")
    added.calls("index_put", "{x}, ({index(shape[0], k, is_signed=True)},), {like(k, *shape[1:])}, True")
    how = "{pick('prod', 'mean', 'amax', 'amin')!r}, include_self={flag}"
    added.on(dtypes=REALS).calls(
        "scatter_reduce", "{x}, {dim}, {index(n, *resized(few))}, {like(*resized(few))}, " + how
    )
    added.on(dtypes=REALS).calls("index_reduce", "{x}, {dim}, {index(n, few)}, {like(*resized(few))}, " + how)
    bags = "{index(shape[0], few, 3)}, {x}, mode={pick('sum', 'mean', 'max')!r}"
    added.rank(2, 2).on(dtypes=FLOATS, is_finite=True).calls("F.embedding_bag", bags)


def reductions():
    over_dims, over_dim = "{x}, {dims}, keepdim={flag}", "{x}, {dim}, keepdim={flag}"
    summed = Family("reductions", SUMMED, NUMBERS)
    summed.calls("sum nansum", "{x}", over_dims, over_dim, "{x}, {dim}, dtype={wider_dtype}")
    summed.calls("cumsum", "{x}, {dim}", "{x}, {dim}, dtype={wider_dtype}")
    summed.on(most=30).calls("prod", "{x}", over_dim)
    summed.on(most=30).calls("cumprod", "{x}, {dim}")
    summed.rank(1).calls("diff", "{x}, {few}, {dim}")
    summed.rank(1).on(dtypes=INEXACT, is_finite=True).calls("trapezoid cumulative_trapezoid", "{x}, dim={dim}")
    summed.rank(2, 2).calls("trace")
    summed.expressions("{x}.sum_to_size({narrower})")
    inexact = summed.on(dtypes=INEXACT)
    inexact.calls("mean", "{x}", over_dims, over_dim)
    inexact.calls("var std var_mean std_mean", "{x}", "{x}, {dims}, correction={pick(0, 1)}, keepdim={flag}")
    inexact.calls("norm linalg.vector_norm", "{x}", "{x}, {pick(0, 1, 2, 3, 0.5, -1, 'inf', '-inf')}, {dims}, {flag}")
    inexact.calls("dist", "{x}, {partner}, {pick(1, 2, 3, 'inf')}")
    inexact.rank(2).calls("linalg.matrix_norm", "{x}, {pick(repr('fro'), 1, -1, 'inf')}")
    floats = summed.on(dtypes=FLOATS)
    floats.calls("nanmean logsumexp", over_dims)
    floats.calls("logcumsumexp softmax log_softmax F.softmin", "{x}, {dim}")
    floats.calls("softmax log_softmax", "{x}, {dim}, dtype={wider_dtype}")
    floats.expressions("{x}.masked_fill({mask(*shape)}, -inf).{pick('softmax', 'logsumexp')}({dim})")
    exact = Family("reductions", EXACT, REALS)
    exact.calls("amax amin all any", "{x}", over_dims)
    exact.calls("max min argmax argmin", "{x}", over_dim)
    exact.calls("aminmax", "{x}, dim={maybe(dim)}, keepdim={flag}")
    exact.calls("count_nonzero", "{x}, {maybe(dims)}")
    exact.calls("cummax cummin", "{x}, {dim}")
    exact.calls("equal", "{x}, {twin}")


def sorting():
    exact = Family("sorting", EXACT, (*REALS, *WIDE_UNSIGNED))
    exact.calls("sort argsort", "{x}, dim={dim}, descending={flag}, stable=True")
    exact.calls("msort median nanmedian")
    # The order of ties is open, so these give only values, or get no ties.
    ranked = {"topk": "{part}, {dim}, {flag}", "kthvalue": "{part}, {dim}, {flag}"}
    for name, arguments in (ranked | dict.fromkeys(("median", "nanmedian", "mode"), "{dim}, {flag}")).items():
        exact.on(is_finite=name == "mode").expressions(f"{{x}}.detach().{name}({arguments}).values")
        exact.on(kind="distinct", most=60, dtypes=(*INTEGERS, *FLOATS)).calls(name, f"{{x}}, {arguments}")
    finite = exact.on(is_finite=True, dtypes=REALS)
    finite.calls("unique unique_consecutive", "{x}.detach(), return_inverse={flag}, return_counts={flag}")
    finite.rank(1).calls("unique unique_consecutive", "{x}.detach(), return_counts=True, dim={dim}")
    finite.calls("isin", "{x}, {like(k)}, invert={flag}")
    finite.calls("torch.bucketize", "{x}, {like(k)}.sort().values, right={flag}")
    finite.rank(1).calls("searchsorted", "{x}.sort().values, {like(*shape[:-1], k)}, right={flag}")
    finite.rank(1, 1).on(accuracy=SUMMED).calls("torch.bincount", "{index(9, n)}, {maybe(f'{x}.detach()')}, {k}")
    finite.on(dtypes=("int64",), kind="unit").calls("F.one_hot", "{x}, {pick(-1, 5)}")
    between = "{x}, {pick(0, 0.25, 0.5, 1)}, {maybe(dim)}, {flag}, interpolation={pick('linear', 'lower', 'nearest')!r}"
    exact.on(accuracy=SUMMED, dtypes=("float32", "float64"), kind="distinct", most=60).calls("quantile", between)


def products():
    product = Family("products", SUMMED, (*INTEGERS, *INEXACT), most=20_000)
    vector, matrix, batch, some = product.rank(1, 1), product.rank(2, 2), product.rank(3, 3), product.rank(1, 4)
    scaled = ", beta={factor}, alpha={pick(1, 2)}"
    some.calls(
        "matmul", "{x}, {like(shape[-1], k)}", "{x}, {like(shape[-1])}", "{x}, {like(*shape[:-2], shape[-1], k)}"
    )
    some.expressions(
        "{like(k, shape[-min(rank, 2)])} @ {x}", "{like(few, *[1] * (rank - 2), k, shape[-min(rank, 2)])} @ {x}"
    )
    some.calls("F.linear", "{x}, {like(k, shape[-1])}, {maybe(like(k))}")
    some.calls("inner", "{x}, {like(k, shape[-1])}")
    some.calls("tensordot", "{x}, {like(k, n)}, ([{axis}], [1])")
    some.calls("linalg.vecdot", "{x}, {twin}, dim={dim}")
    some.on(most=100).calls("kron", "{x}, {like(few, 2)}")
    some.calls("linalg.cross", "{like(*shape[:-1], 3)}, {like(*shape[:-1], 3)}")
    some.calls("einsum", "'...i,...i->...', {x}, {twin}", "'...i,ji->j...', {x}, {like(k, shape[-1])}")
    some.on(is_finite=True, most=2000).calls("einsum", *["{equation}"] * 3)
    vector.calls("dot vdot", "{x}, {twin}")
    vector.calls("outer", "{x}, {like(k)}")
    matrix.calls("mm", "{x}, {like(shape[1], k)}")
    matrix.calls("mv", "{x}, {like(shape[1])}")
    matrix.calls("addmm", "{x}, {like(shape[0], k)}, {like(k, shape[1])}" + scaled)
    matrix.calls("addr", "{x}, {like(shape[0])}, {like(shape[1])}" + scaled)
    vector.calls("addmv", "{x}, {like(n, k)}, {like(k)}" + scaled)
    matrix.calls("addbmm", "{x}, {like(few, shape[0], k)}, {like(few, k, shape[1])}" + scaled)
    matrix.on(is_finite=True).calls("einsum", "'ij,jk,kl->li', {x}, {like(shape[1], k)}, {like(k, few)}")
    batch.calls("bmm", "{x}, {like(shape[0], shape[2], k)}")
    batch.calls("baddbmm", "{x}, {like(*shape[:2], k)}, {like(shape[0], k, shape[2])}" + scaled)
    batch.calls("einsum", "'bij,bkj->{pick('bik', 'kib', 'bikj')}', {x}, {like(shape[0], few, shape[2])}")


def layers():
    layer = Family("layers", SUMMED, FLOATS, most=20_000, is_finite=True)
    channels = "{maybe(like(shape[1]))}, {maybe(like(shape[1]))}"
    norm = layer.on(accuracy=DERIVED)
    norm.rank(1).calls(
        "F.layer_norm", "{x}, {shape[axis:]}, {maybe(like(*shape[axis:]))}, {maybe(like(*shape[axis:]))}, 0.01"
    )
    norm.rank(1).calls("F.rms_norm", "{x}, {shape[axis:]}, {maybe(like(*shape[axis:]))}, 0.01")
    norm.rank(2, 5).calls("F.group_norm", "{x}, {groups}, " + channels + ", 0.01")
    norm.rank(2, 5).calls("F.batch_norm", "{x}, None, None, " + channels + ", True, eps=0.01")
    norm.rank(2, 5).calls("F.batch_norm", "{x}, {constant(shape[1])}, {constant(shape[1])}, " + channels)
    norm.rank(3, 5).calls("F.instance_norm", "{x}, None, None, " + channels + ", eps=0.01")
    layer.rank(3, 5).calls("F.local_response_norm", "{x}, {few}, 0.5")
    layer.rank(1).calls("F.normalize", "{x}, {pick(1, 2, 3)}, {dim}, 0.01")
    layer.rank(1).calls("F.glu", "{like(*resized(2 * few))}, {dim}")
    layer.rank(1).calls("F.cosine_similarity", "{x}, {twin}, {dim}, 0.01")
    layer.rank(1).calls("F.pairwise_distance", "{x}, {twin}, {pick(1, 2)}")
    layer.rank(2, 3).on(most=500).calls("cdist", "{x}, {like(*shape[:-2], few, shape[-1])}, {pick(1, 2, 3)}")
    keys = "{like(*shape[:-2], k, shape[-1])}, {like(*shape[:-2], k, pick(few, shape[-1]))}"
    masks = "{pick('None', 'is_causal=True', mask(shape[-2], k), constant(shape[-2], k))}"
    norm.rank(2, 4).calls("F.scaled_dot_product_attention", f"{{x}}, {keys}, {masks}")
    for count in 1, 2, 3:
        image, bias = layer.rank(count + 2, count + 2), "{maybe(like(groups * few))}"
        weight = "{like(groups * few, shape[1] // groups, *window)}"
        image.calls(
            f"F.conv{count}d", f"{{x}}, {weight}, {bias}, {{steps}}, {{each(0, 2, spatial)}}, {{steps}}, {{groups}}"
        )
        image.calls(f"F.conv{count}d", f"{{x}}, {weight}, {bias}, padding='same', groups={{groups}}")
        weight = "{like(shape[1], few, *window)}"
        image.calls(f"F.conv_transpose{count}d", f"{{x}}, {weight}, {bias}, {{steps}}, {{margins}}, 0, {{groups}}")
        pool = image.on(is_finite=False)
        pool.calls(f"F.max_pool{count}d", "{x}, {window}, {steps}, {margins}, ceil_mode={flag}, return_indices={flag}")
        pool.calls(f"F.avg_pool{count}d", "{x}, {window}, {steps}, {margins}, {flag}, {flag}")
        pool.calls(f"F.adaptive_avg_pool{count}d F.adaptive_max_pool{count}d", "{x}, {each(1, 4, spatial)}")
        mode = ("linear", "bilinear", "trilinear")[count - 1]
        image.on(most=500).calls(
            "F.interpolate", f"{{x}}, {{each(1, 7, spatial)}}, mode={mode!r}, align_corners={{flag}}"
        )
    image = layer.rank(4, 4).on(most=500)
    image.rank(3, 5).calls(
        "F.interpolate", "{x}, scale_factor={pick(2, 1.5, 0.5)}, mode={pick('nearest', 'nearest-exact', 'area')!r}"
    )
    image.calls("F.interpolate", "{x}, {each(1, 7, 2)}, mode={pick('bicubic', 'bilinear')!r}, antialias={flag}")
    image.calls("F.unfold", "{x}, {window}, 1, {margins}, {steps}")


def losses():
    loss = Family("losses", SUMMED, FLOATS, is_finite=True)
    loss.calls("F.mse_loss F.l1_loss F.smooth_l1_loss F.huber_loss", "{x}, {twin}, {reduction}")
    loss.calls(
        "F.soft_margin_loss F.hinge_embedding_loss", "{x}, {constant(*shape, kind='normal')}.sign(), {reduction}"
    )
    loss.calls("F.margin_ranking_loss", "{x}, {twin}, {constant(*shape, kind='normal')}.sign(), 0.25, {reduction}")
    loss.calls("F.kl_div F.poisson_nll_loss", "{x}, {like(*shape, kind='unit')}, {reduction}")
    weight = "{maybe(constant(*narrower))}"
    loss.calls(
        "F.binary_cross_entropy_with_logits",
        f"{{x}}, {{like(*shape, kind='unit')}}, {weight}, {{reduction}}, pos_weight={weight}",
    )
    loss.on(kind="unit").calls("F.binary_cross_entropy", f"{{x}}, {{twin}}, {weight}, {{reduction}}")
    loss.calls("F.gaussian_nll_loss", "{x}, {twin}, {like(*shape, kind='unit')}, {reduction}")
    classes = "{x}, {index(shape[1], shape[0], *shape[2:])}, {maybe(constant(shape[1]))}, ignore_index={pick(-100, 0)}"
    scores = loss.rank(2, 4)
    scores.on(is_finite=False).calls("F.nll_loss F.cross_entropy", classes + ", {reduction}")
    scores.calls("F.cross_entropy", classes + ", {reduction}, label_smoothing=0.25")
    scores.calls("F.cross_entropy", "{x}, {like(*shape, kind='unit')}, {maybe(constant(shape[1]))}, {reduction}")
    rows = loss.rank(2, 2)
    rows.calls("F.multi_margin_loss", "{x}, {index(shape[1], shape[0])}, {pick(1, 2)}, {reduction}")
    rows.calls("F.multilabel_soft_margin_loss", "{x}, {constant(*shape)}, {reduction}")
    rows.calls("F.triplet_margin_loss", "{x}, {twin}, {twin}, {reduction}")


def spectra():
    solver = Family("spectra", DERIVED, PRECISE, range(2, 4), kind="normal", most=1500, has_layout=False)
    square = "{like(*shape[:-1], shape[-2])}"
    solver.calls("linalg.inv linalg.det linalg.slogdet linalg.matrix_exp", f"dominant({square}) / 4")
    solver.calls("linalg.solve", f"dominant({square}), {{x}}")
    solver.calls("linalg.solve_triangular", f"dominant({square}), {{x}}, upper={{flag}}, unitriangular={{flag}}")
    solver.calls("linalg.matrix_power", f"dominant({square}), {{between(-2, 3)}}")
    solver.calls("linalg.cholesky linalg.eigvalsh", f"hermitian({square})")
    solver.calls("cholesky_solve", f"{{x}}, dominant({square}).tril()")
    solver.calls("linalg.svdvals linalg.pinv linalg.qr linalg.lu", "dominant({x})")
    transform = Family("spectra", SUMMED, PRECISE, range(1, 5), most=20_000, is_finite=True, has_layout=False)
    scaling = "{pick(None, 'ortho', 'forward')!r}"
    transform.calls("fft.fft fft.ifft fft.irfft fft.hfft", "{x}, {maybe(k)}, {dim}, " + scaling)
    transform.calls("fft.fftn fft.ifftn fft.irfftn", "{x}, None, {dims}, " + scaling)
    transform.on(dtypes=PRECISE[:2]).calls("fft.rfft fft.ihfft", "{x}, {maybe(k)}, {dim}, " + scaling)
    transform.on(dtypes=PRECISE[:2]).calls("fft.rfftn", "{x}, None, {dims}, " + scaling)
    transform.calls("fft.fftshift fft.ifftshift", "{x}, {maybe(dims)}")


for add_rows in elementwise, views, copies, writes, indexing, reductions, sorting, products, layers, losses, spectra:
    add_rows()
