"""`rushlight.array_api` against array-api-strict, the standard's minimal implementation."""

import copy
import inspect
import itertools
import math
import operator
import pickle

import array_api_strict as strict
import numpy as np
import pytest

import rushlight
from rushlight import array_api as xp

from .calls import calls

pytestmark = pytest.mark.filterwarnings("ignore")
DTYPES = list(strict.__array_namespace_info__().dtypes())
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 2.5, -3.0, math.inf, -math.inf, math.nan]
ELEMENTWISE = [name for name in strict.__all__ if "elementwise" in getattr(getattr(strict, name), "__module__", "")]
UNARY = [name for name in ELEMENTWISE if list(inspect.signature(getattr(strict, name)).parameters) == ["x"]]
BINARY = sorted({*ELEMENTWISE} - {*UNARY, "clip"})


def assert_same(found, expected, note):
    if isinstance(expected, tuple | list):
        assert isinstance(found, tuple) and len(found) == len(expected), note
        assert getattr(found, "_fields", None) == getattr(expected, "_fields", None), note
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, note)
    elif hasattr(expected, "__array_namespace__"):
        assert type(found) is xp.Array, note
        ours, theirs = np.asarray(found), np.from_dlpack(expected)
        assert (ours.dtype, found.shape) == (theirs.dtype, expected.shape), note
        if theirs.dtype.kind not in "fc":
            return np.testing.assert_array_equal(ours, theirs, err_msg=note)
        tolerance = 200 * np.finfo(theirs.dtype).eps
        special = ~np.isfinite(theirs)
        for part in (lambda z: z[~special]), (lambda z: z.real[special]), (lambda z: z.imag[special]):
            np.testing.assert_allclose(part(ours), part(theirs), tolerance, tolerance, err_msg=note)
    else:
        assert str(found).removeprefix("torch.") == str(expected).removeprefix("array_api_strict."), note


def sample(ns, dtype, *shape, seed=0):
    """Small numbers with ties and zeros."""
    real, imag = np.random.default_rng(seed).integers(0 if dtype[0] in "ub" else -3, 5, (2, *shape))
    values = real * 0.7 + 0.3j * imag if dtype[0] == "c" else real * 0.7 if dtype[0] == "f" else real
    return ns.asarray(np.asarray(values).astype(dtype))


def compare(compute, dtypes=DTYPES, note=""):
    """Compare in every dtype for which the standard defines `compute(namespace, dtype)`."""
    compared = 0
    for dtype in dtypes:
        try:
            expected = compute(strict, dtype)
        except TypeError:
            continue
        assert_same(compute(xp, dtype), expected, f"{note} in {dtype}")
        compared += 1
    assert compared, note


def evaluate(expression, ns, dtype):
    def a(*shape, seed=0):
        return sample(ns, dtype, *shape, seed=seed)

    def positive_definite(*shape):
        return a(*shape) @ ns.conj(a(*shape)).mT + ns.eye(shape[-1], dtype=getattr(ns, dtype))

    def assigned(array, key, value):
        array[key(array) if callable(key) else key] = value(array) if callable(value) else value
        return array

    names = {
        "a": a,
        "pd": positive_definite,
        "assigned": assigned,
        "D": getattr(ns, dtype),
        "x": a(2, 3, 4),
        "s": np.s_,
    }
    return eval(expression, vars(operator) | vars(ns) | names | {"A": ns.asarray, "linalg": ns.linalg, "fft": ns.fft})


@pytest.mark.parametrize("module", ["", "linalg", "fft"])
def test_every_function_has_the_standard_signature(module):
    ours, theirs = (getattr(ns, module) if module else ns for ns in (xp, strict))
    for name in theirs.__all__:
        if "strict" in name.lower() or name in ("Device", "__version__"):
            continue
        found, expected = getattr(ours, name), getattr(theirs, name)
        if inspect.isfunction(expected) and not name.startswith("_"):
            kinds = [[(p.name, p.kind) for p in inspect.signature(f).parameters.values()] for f in (found, expected)]
            assert kinds[0] == kinds[1] and found.__doc__, name
            assert pickle.loads(pickle.dumps(found)) is found
    assert xp.__array_api_version__ == strict.__array_api_version__


@pytest.mark.parametrize("name", UNARY)
def test_unary_functions(name):
    compare(lambda ns, dtype: getattr(ns, name)(sample(ns, dtype, 5, 6)))


@pytest.mark.parametrize("name", BINARY)
def test_binary_functions_promote_arrays_and_numbers(name):
    def second(ns, dtype, *shape):
        return ns.asarray(np.asarray(np.arange(math.prod(shape)).reshape(shape) % 3 + 1).astype(dtype))

    def apply(ns, pair, shape):
        return getattr(ns, name)(sample(ns, pair[0], 4, 3), second(ns, pair[1], *shape))

    for shape in (), (3,):
        compare(lambda ns, pair, shape=shape: apply(ns, pair, shape), itertools.product(DTYPES, DTYPES))
    is_ordered = name.startswith(("greater", "less", "max", "min"))
    pairs = list(itertools.product(DTYPES, (True, 2, 0.3) if is_ordered else (True, 2, 0.3, 2j)))
    compare(lambda ns, pair: getattr(ns, name)(sample(ns, pair[0], 5), pair[1]), pairs)
    compare(lambda ns, pair: getattr(ns, name)(pair[1], second(ns, pair[0], 5)), pairs)


@pytest.mark.parametrize("name", [name for name in UNARY + BINARY if not name.startswith(("bitwise", "logical"))])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_special_cases(name, dtype):
    values = [complex(*pair) for pair in itertools.product(SPECIAL, SPECIAL)] if dtype[0] == "c" else SPECIAL
    values = np.asarray(values, dtype)
    if (dtype[0] == "c" and name not in ("add", "subtract", "equal", "not_equal", *UNARY)) or (
        dtype[0] == "c" and name in ("reciprocal", "square", "sign", "expm1", "log2", "log10")
    ):
        # Here the standard leaves infinite complex numbers to each library, or NumPy departs from it.
        values = values[np.isfinite(values) & (values != 0)]
    operands = (values,) if name in UNARY else (values[:, None], values)
    try:
        expected = getattr(strict, name)(*map(strict.asarray, operands))
    except TypeError:
        assert dtype[0] == "c" or name == "imag"
        return
    found = getattr(xp, name)(*map(xp.asarray, operands))
    assert_same(found, expected, name)
    if dtype[0] == "f" and name not in ("maximum", "minimum", "sign"):
        ours, theirs = np.asarray(found), np.from_dlpack(expected)
        assert (np.signbit(ours) == np.signbit(theirs))[theirs == 0].all()


def test_cases_where_the_oracle_departs_from_the_standard():
    assert np.asarray(xp.isin(xp.arange(3), 1, invert=True)).tolist() == [True, False, True]
    with pytest.raises(ValueError, match="cannot be viewed"):
        xp.reshape(xp.ones((2, 3)).T, (6,), copy=False)
    assert np.asarray(xp.asarray([-math.inf, -0.0]) ** 0.5).tobytes() == np.asarray([math.inf, 0.0]).tobytes()
    assert complex(xp.expm1(xp.asarray(complex(math.inf, 0)))) == math.inf
    assert complex(xp.expm1(xp.asarray(complex(-math.inf, math.nan)))) == -1


SYMBOLS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift", "matmul"]


@pytest.mark.parametrize("symbol", [*SYMBOLS, *(f"i{each}" for each in SYMBOLS), "eq", "ne", "lt", "le", "gt", "ge"])
def test_operators(symbol):
    def apply(ns, dtype):
        left, right = sample(ns, dtype, 3, 3), ns.asarray(np.full((3, 3), 2).astype(dtype))
        results = [getattr(operator, f"__{symbol}__")(left, right), left]
        return tuple(results if "matmul" in symbol else [*results, getattr(operator, f"__{symbol}__")(3, right)])

    compare(apply)


REDUCTIONS = "all any count_nonzero max min mean prod sum std var linalg.vector_norm"
CALLS = [
    *(f"{name}(x, axis={axis}, keepdims={keep})" for name in REDUCTIONS.split()
      for axis in (None, -1, (2, 0), ()) for keep in (False, True)),
    *(f"{name}({given})" for name in REDUCTIONS.split() for given in ("a()", "a(0, 3), axis=1")),
    *(f"{name}(a(2, 0), axis=1)" for name in ("all", "any", "sum", "prod", "mean", "var", "count_nonzero")),
    *(f"{name}({given})" for name in ("argmax", "argmin")
      for given in ("x", "x, axis=1", "x, keepdims=True", "x, axis=-1, keepdims=True", "a()")),
    *(f"cumulative_{name}({given})" for name in ("sum", "prod")
      for given in ("a(5)", "x, axis=-2, include_initial=True", "a(0), include_initial=True", "a(3), dtype=D")),
    *(f"{name}({given})" for name in ("sort", "argsort") for given in ("a(40)", "x, axis=0, descending=True")),
    *(f"unique_{name}({given})" for name in ("all", "counts", "inverse") for given in ("x", "a()", "a(0)")),
    *(f"fft.{name}(x{options})" for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
      for options in ("", ", n=5, axis=1, norm='ortho'", ", n=2, norm='forward'")),
    *(f"fft.{name}(x{options})" for name in ("fftn", "ifftn", "rfftn", "irfftn")
      for options in ("", ", s=(3, 5), axes=(2, 0), norm='ortho'", ", axes=[1]", ", s=(-1, 4), axes=(0, 1)")),
    *(f"linalg.{name}(pd(2, 3, 3))" for name in ("det", "slogdet", "inv", "eigvalsh", "svdvals", "cholesky", "pinv")),
    *(f"linalg.matrix_norm(x, ord={ord}, keepdims=True)" for ord in ("'fro'", "'nuc'", 1, -1, 2, -2, "inf", "-inf")),
    *(f"linalg.vector_norm(x, ord={ord}, axis=1)" for ord in (0, 1, -1, 3.5, "inf", "-inf")),
    *calls("""
    A([[1, 2]], dtype=D); A(1.1); A([1j, 2]); A([True]); A([]); A(x, dtype=D, copy=True); A(2**63, dtype=uint64)
    A(bytearray(b'ab')); A([0.1], dtype=float64); from_dlpack(x); arange(5); arange(1, 2, 0.3); arange(5, 1); arange(0)
    arange(5, 0, -2, dtype=int8); arange(2**60, 2**60 + 3); arange(3, dtype=uint32); linspace(0, 1, 0)
    linspace(0, 1, 1); linspace(0, 1, 7); linspace(0, 1j, 4, endpoint=False)
    linspace(2, 1, 1, endpoint=False, dtype=float32); eye(3); eye(2, 4, k=1, dtype=D); eye(3, k=-5); zeros(3)
    ones((), dtype=D); empty((0, 2)); empty_like(a(0)); zeros_like(x); ones_like(x, dtype=int8); full(2, 1)
    full((2, 1), 0.1); full((), True); full(1, 2j); full(3, 1, dtype=D); full_like(x, 1); meshgrid(a(2), a(3), a(1))
    meshgrid(a(2), a(3), indexing='ij'); meshgrid(); tril(x); triu(x, k=-1); astype(x, complex64); astype(x, bool)
    astype(x, D, copy=False); broadcast_arrays(x, a(3, 1)); broadcast_to(a(3, 1), (2, 3, 0))
    broadcast_shapes((1, 2), (3, 1)); broadcast_shapes(); concat([x, x], axis=-1); concat((x, a(2)), axis=None)
    concat([A([1], dtype=uint8), A([-1], dtype=int8)]); stack([x, x], axis=-2); unstack(x, axis=1); expand_dims(x, -1)
    expand_dims(x, (4, 0)); squeeze(a(1, 2, 1), (0, -1)); squeeze(a(1), ()); flip(x); flip(x, axis=1); flip(a())
    moveaxis(x, 0, -1); moveaxis(x, (0, 1), (2, 0)); permute_dims(x, (2, 0, 1)); reshape(x, (-1, 2))
    reshape(x.mT, (24,), copy=True); reshape(a(1), (), copy=False); repeat(x, 2)
    repeat(x, A([1, 0, 2], dtype=uint8), axis=1); repeat(x, A([2]), axis=0); repeat(a(), 3); roll(x, 5)
    roll(x, 1, axis=(0, 2)); roll(x, (1, -1), axis=(1, 2)); tile(x, (2,)); tile(a(2), (2, 0, 3))
    take(a(5), A([-1, 0])); take(x, A([2, 2], dtype=uint8), axis=-2); take_along_axis(x, A([[[-1, 0]]])); nonzero(x)
    searchsorted(sort(a(9)), x); searchsorted(a(9), x, side='right', sorter=argsort(a(9))); searchsorted(sort(a(9)), 1)
    where(A([True, False]), a(3, 1), a(2)); where(A(True), 1, x); sort(unique_values(x))
    where(A([True]), A(1, dtype=int64), A([1], dtype=int8)); isin(x, a(3, seed=1)); isin(x, 1); isin(1, x)
    unique_counts(A([nan, 1.0, nan, 0.0])); sort(A([nan, 1.0, -inf])); max(A([1.0, nan])); argmax(A([1.0, nan]))
    clip(x); clip(x, 1, 2); clip(x, max=a(4, seed=1)); clip(a(), min=a(3)); clip(A([1.0, nan]), nan); -x; +x; ~x
    clip(A([1, 5], dtype=uint8), -3, 300); A([1, -8], dtype=int8) >> 9; A([1], dtype=uint8) << 8
    A([2**64 - 1], dtype=uint64) // 2; var(x, correction=1.5); std(x, axis=0, correction=1); sum(x, dtype=complex64)
    prod(a(3), dtype=D); diff(x); diff(x, axis=1, n=2, prepend=a(2, 1, 4), append=x); diff(a(2), n=3); matmul(x, a(4))
    matmul(a(3), x); x.mT; a(2, 3).T; tensordot(x, a(3, 4)); tensordot(a(2), a(3), axes=0)
    tensordot(x, x, axes=([0, -1], [0, 2])); vecdot(x, a(4)); vecdot(x, a(3, 1), axis=-2); linalg.outer(a(2), a(3))
    linalg.cross(x, a(3, 1, seed=1), axis=-2); linalg.diagonal(x, offset=1); linalg.trace(x, offset=-1)
    linalg.cholesky(pd(3, 3), upper=True); linalg.solve(pd(3, 3, 3), a(3, 3)); linalg.solve(pd(2, 3, 3), a(3))
    linalg.matrix_power(pd(2, 2), -2); linalg.matrix_power(pd(2, 2), 0); linalg.matrix_rank(x); linalg.det(a(0, 0))
    linalg.matrix_rank(x, rtol=A([0.5, 0.1])); linalg.pinv(x, rtol=0.5); linalg.eigh(pd(3, 3)).eigenvalues
    abs(linalg.eigh(pd(3, 3)).eigenvectors); abs(linalg.qr(x).Q); abs(linalg.qr(x.mT, mode='complete').R)
    linalg.svd(x).S; linalg.svd(x).Vh.shape; abs(linalg.svd(x, full_matrices=False).U)
    sort(abs(linalg.eigvals(a(3, 3)))); linalg.eig(a(3, 3)).eigenvectors.dtype; fft.fftfreq(5, d=0.1)
    fft.rfftfreq(4, dtype=float32); fft.fftshift(x); fft.ifftshift(x, axes=1); x[1, ...]; x[-1, 0, 2]
    x[::-1, None, 1:, 3:0:-2]; x[..., 2:2]; a()[()]; x[astype(x, bool)]; x[A([True, False])]; x[A(True)]
    x[A([1, 0]), 2, A([[0], [-1]])]; a(5)[A([4, 0], dtype=uint8)]; a(5)[A(2)]; a(5)[A(1) : A(3)]; tuple(a(3))
    assigned(x, s[0, ...], 1); assigned(x, s[:, ::-1, 0], a(3)); assigned(x, lambda x: astype(x, bool), a())
    assigned(a(5), s[::-1], lambda x: x); assigned(a(5), s[1:], lambda x: x[:-1])
    assigned(a(3, 3), ..., lambda x: x.T); x.size; x.ndim; x.shape; x.dtype; complex(a()); float(a()); int(a())
    index(a()); truth(a()); x.to_device(x.device); result_type(x, 1); result_type(D, 1j); result_type(D, int8, x)
    isdtype(D, 'numeric'); isdtype(D, ('bool', int8)); isdtype(D, 'integral'); isdtype(D, 'real floating')
    isdtype(D, 'complex floating'); isdtype(D, 'unsigned integer')
    tuple(__array_namespace_info__().dtypes(kind='signed integer')); __array_namespace_info__().capabilities()
    tuple(__array_namespace_info__().default_dtypes().values())
    """),
    *(f"finfo(A(0, dtype=D) * 1.0).{name}" for name in ("bits", "eps", "max", "min", "smallest_normal", "dtype")),
    *(f"iinfo(D if isdtype(D, 'integral') else int8).{name}" for name in ("bits", "max", "min", "dtype")),
    *(f"can_cast(D, {dtype})" for dtype in DTYPES),
]  # fmt: skip


@pytest.mark.parametrize("call", CALLS)
def test_calls(call):
    compare(lambda ns, dtype: evaluate(call, ns, dtype), note=call)


BAD_CALLS = """
    A([1], copy=False); A(x, dtype=float32, copy=False); A(300, dtype=uint8); A([[1], [2, 3]]); A('text'); x + a(5)
    A([1], dtype=uint8) + 256; A([1], dtype=uint8) - -1; A([1], dtype=uint64) + A([1]); add(1, 2); x + 'text'; x & x
    sin(1.0); x.T; a(3).mT; reshape(x, (5,)); squeeze(x, 0); x[2, 0, 0]; x[0, 0, 0, 0]; x[0.5]; x[A([True])]
    expand_dims(x, 4); expand_dims(x, (0, 0)); nonzero(a()); max(a(0)); argmin(a(0)); sum(x, axis=3)
    sum(x, axis=(0, 0)); sum(a(), axis=1); take(x, A([0])); cumulative_sum(x); concat([x, a(3)]); x @ x
    stack([a(2), a(3)]); broadcast_to(x, (4,)); vecdot(x, a(1)); float(x); int(A(nan)); int(A(inf)); len(a())
    float(A(1j)); index(a()); astype(A(1j), float64); isdtype(D, 'odd'); result_type(1); result_type(uint64, int8)
    iadd(a(3), a(1, 3)); iadd(A([1]), 0.5); assigned(A([1]), 0, 0.5); assigned(x, ..., a(5)); hash(x); A([2]) ** -1
    x.__array_namespace__(api_version='2020.10'); x.to_device(x.device, stream=1); A(1j) < A(1j); from_dlpack([1])
    full(1, 300, dtype=uint8); take(a(3), A([3])); take(a(3), a(1)); zeros(-1); fft.fft(A([1j]), norm='odd')
    tuple(a())
"""


@pytest.mark.parametrize("call", calls(BAD_CALLS))
def test_errors(call):
    with pytest.raises((TypeError, ValueError, IndexError, OverflowError, AttributeError)) as expected:
        evaluate(call, strict, "float64")
    with pytest.raises(tuple(kind for kind in expected.type.__mro__[:-3] if kind.__module__ == "builtins")):
        evaluate(call, xp, "float64")


def test_arrays_share_memory_and_history_with_tensors():
    tensor = rushlight.zeros(3)
    array = xp.asarray(tensor)
    array += 1
    rushlight.as_tensor(array)[0] = 5
    np.asarray(array)[1] = 7
    assert array.tensor is tensor and tensor.tolist() == [5, 7, 1]
    for duplicate in xp.asarray(array, copy=True), copy.deepcopy(array), pickle.loads(pickle.dumps(array)), +array:
        duplicate[...] = 0
    assert tensor.tolist() == [5, 7, 1]
    xp.sum(xp.asarray(tensor.requires_grad_()) ** 2).tensor.backward()
    assert tensor.grad.tolist() == [10, 14, 2]


def test_kinds_that_the_standard_does_not_mix():
    integers = xp.arange(3)
    assert (integers / 2).dtype is xp.sqrt(integers).dtype is (integers * 0.5).dtype is xp.float64
    assert (integers + xp.ones(3, dtype=xp.float32)).dtype is xp.float32
    assert type(np.ones(3) + integers) is type(np.float32(2) * integers) is xp.Array
    assert repr(xp.eye(2, dtype=xp.int64)) == "Array([[1, 0],\n       [0, 1]])" and f"{xp.asarray(0.5):.2f}" == "0.50"


def test_negative_positions_and_counts_have_limits():
    assert xp.take_along_axis(xp.arange(2), xp.asarray([-2, -1])).tensor.tolist() == [0, 1]
    with pytest.raises((IndexError, ValueError), match="-3"):
        xp.take_along_axis(xp.arange(2), xp.asarray([-3]))
    with pytest.raises(ValueError, match="num must be"):
        xp.linspace(0, 1, -1, endpoint=False)
