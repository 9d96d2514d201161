"""Runs every row of the table of samples on Rushlight and on PyTorch."""

import functools
import importlib
import pkgutil
from contextlib import contextmanager

import numpy as np
import pytest
import torch

import rushlight
from tests import samples  # noqa: F401
from tests.compare import as_array, assert_same, assert_same_form, leaves
from tests.table import ROWS, SPARSE_ROWS, Bad, Named, T

pytestmark = pytest.mark.filterwarnings("ignore")
every_row = pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
ERRORS = (IndexError, TypeError, ValueError, RuntimeError, OverflowError)
# The operators whose `grad_fn` can differ from PyTorch's, and why.
OTHER_NODES = {
    "special.round": "it is `round` itself, which PyTorch numbers differently",
    "Tensor.__setitem__": "a write to the whole tensor or to none of it is CopySlices like any other",
    **{
        f"Tensor.logical_{name}_": "the write blocks the gradient, where PyTorch records nothing and lets it through"
        for name in ("not", "and", "or", "xor")
    },
}
# From this order on, a derivative that PyTorch lacks raises here too.
UNDERIVED = {
    **dict.fromkeys(("unique", "unique_consecutive", "bincount", "histogram", "histogramdd", "linalg.qr"), 1),
    "_standard_gamma_grad": 1,
    **dict.fromkeys(("ctc_loss", "nn.functional.ctc_loss"), 2),
}


def find(lib, name):
    return functools.reduce(getattr, name.split("."), lib)


def build(lib, case, dtype, strided=False, finish=lambda tensor, spec: tensor, seed=0):
    rng = np.random.default_rng(seed)

    def convert(value):
        if isinstance(value, T):
            return finish(value.build(lib, dtype, rng, strided), value)
        if isinstance(value, list | tuple):
            return type(value)(map(convert, value))
        return find(lib, value.name) if isinstance(value, Named) else value

    return convert(case.arguments), {name: convert(value) for name, value in case.keywords.items()}


def call(lib, name, arguments, keywords):
    lib.manual_seed(0)
    result = find(lib, name)(*arguments, **keywords)
    return arguments[0] if name == "Tensor.__setitem__" else result


@contextmanager
def during(row, case, dtype):
    try:
        yield
    except Exception as error:
        raise AssertionError(f"case {row.cases.index(case)} in {dtype}: {type(error).__name__}: {error}") from error


def good_cases(row):
    return [case for case in row.cases if not isinstance(case, Bad)]


def runs_on_pytorch(row, case, dtypes, strided=False, name=None):
    """Each dtype that PyTorch accepts, with its result."""
    for dtype in dtypes:
        try:
            yield dtype, call(torch, name or row.name, *build(torch, case, dtype, strided))
        except ERRORS:
            continue


def check(row, ours, theirs):
    if not row.is_initialised:
        return assert_same_form(ours, theirs)
    invariant = row.invariant or (lambda result: result)
    assert_same(invariant(ours), invariant(theirs), row.slack)


@every_row
def test_values(row):
    for case in good_cases(row):
        compared = 0
        for strided in False, True:
            for dtype, expected in runs_on_pytorch(row, case, row.dtypes, strided):
                with during(row, case, f"{dtype}, {strided=}"):
                    result = call(rushlight, row.name, *build(rushlight, case, dtype, strided))
                    check(row, result, expected)
                    assert type(result).__name__ == type(expected).__name__ or not hasattr(expected, "n_fields")
                compared += 1
        assert compared, f"PyTorch accepts case {row.cases.index(case)} in no dtype"
    for case in set(row.cases) - set(good_cases(row)):
        dtype = "float32" if "float32" in row.dtypes else row.dtypes[0]
        with pytest.raises(ERRORS) as theirs:
            call(torch, row.name, *build(torch, case, dtype))
        with (
            during(row, case, dtype),
            pytest.raises(next(kind for kind in ERRORS if theirs.errisinstance(kind)), match=r"\w\(\): "),
        ):
            call(rushlight, row.name, *build(rushlight, case, dtype))


@every_row
def test_only_the_arguments_that_pytorch_writes_are_written(row):
    def written(lib, dtype):
        arguments = build(lib, case, dtype)
        tensors = [each for each in leaves(arguments) if isinstance(each, lib.Tensor)]
        before = [as_array(each).tobytes() for each in tensors]
        call(lib, row.name, *arguments)
        return [as_array(each).tobytes() != old for each, old in zip(tensors, before, strict=True)]

    for case in good_cases(row)[:3] if row.is_initialised else ():
        dtype, _ = next(runs_on_pytorch(row, case, sorted(row.dtypes, key="float32".__ne__)))
        assert written(rushlight, dtype) == written(torch, dtype)


@every_row
def test_results_can_be_overwritten_where_pytorch_does_not_save_them(row):
    def differentiate_after_a_write(lib, case):
        def tracked(tensor, spec):
            return tensor.requires_grad_().clone() if tensor.is_floating_point() and spec.grad else tensor

        results = leaves(call(lib, row.name, *build(lib, case, "float64", finish=tracked)))
        results = [each for each in results if isinstance(each, lib.Tensor) and each.requires_grad]
        lib.stack([each.mul_(2).real.sum() for each in results]).sum().backward()

    for case in good_cases(row)[:2] if row.gradients and "float64" in row.dtypes else ():
        try:
            differentiate_after_a_write(torch, case)
        except ERRORS:
            continue
        differentiate_after_a_write(rushlight, case)


@every_row
def test_other_forms(row):
    """The method, the in-place method, `out=` and the meta device, wherever PyTorch has them."""
    short = row.name.removeprefix("Tensor.")
    dtypes = [dtype for dtype in ("float32", "int64") if dtype in row.dtypes] or row.dtypes[:1]
    for case in good_cases(row):
        for name in (f"Tensor.{form}" for form in (short, f"{short}_") if hasattr(torch.Tensor, form)):
            for dtype, expected in runs_on_pytorch(row, case, dtypes, True, name):
                arguments, keywords = build(rushlight, case, dtype, True)
                with during(row, case, f"{dtype}, as {name}"):
                    result = call(rushlight, name, arguments, keywords)
                    check(row, result, expected)
                    assert result is arguments[0] or not name.endswith("_") or name.endswith("__")
        for dtype, expected in runs_on_pytorch(row, case, dtypes):
            if all(isinstance(each, torch.Tensor) for each in leaves(expected)):
                with during(row, case, f"{dtype}, with out= or on meta"):
                    if not row.name.startswith("Tensor."):
                        check_out(row, case, dtype, expected)
                    check_meta(row, case, dtype, expected)


def check_out(row, case, dtype, expected):
    def into_fresh_tensors(lib):
        outs = tuple(lib.empty(0, dtype=find(lib, str(each.dtype)[6:])) for each in leaves(expected))
        arguments, keywords = build(lib, case, dtype)
        call(lib, row.name, arguments, {**keywords, "out": outs if isinstance(expected, tuple | list) else outs[0]})
        return outs if isinstance(expected, tuple | list) else outs[0]

    try:
        theirs = into_fresh_tensors(torch)
    except ERRORS:
        return
    check(row, into_fresh_tensors(rushlight), theirs)


def check_meta(row, case, dtype, expected):
    if row.meta:
        with rushlight.device("meta"):
            result = call(
                rushlight, row.name, *build(rushlight, case, dtype, finish=lambda tensor, _: tensor.to("meta"))
            )
        for ours, theirs in zip(leaves(result), leaves(expected), strict=True):
            assert_same_form(ours, theirs)


def tracked(lib, case, dtype, given=None):
    """The arguments, and the leaves behind those that can have gradients. `given` stand in for the leaves."""
    inputs = []

    def track(tensor, spec):
        if not spec.grad or not (tensor.is_floating_point() or tensor.is_complex()):
            return tensor
        inputs.append(tensor.requires_grad_() if given is None else given[len(inputs)])
        return inputs[-1].clone()

    return build(lib, case, dtype, finish=track), inputs


def smooth_dtypes(row, case):
    dtypes = sorted({"float64", "complex128"} & {*row.dtypes}) or {"float32"} & {*row.dtypes}
    return [dtype for dtype, _ in runs_on_pytorch(row, case, dtypes)]


@pytest.mark.parametrize("row", [row for row in ROWS if row.name not in OTHER_NODES], ids=lambda row: row.name)
def test_node_names(row):
    def nodes(lib, name):
        results = leaves(call(lib, name, *tracked(lib, case, dtype)[0]))
        return [type(getattr(each, "grad_fn", None)).__name__ for each in results]

    inplace = f"Tensor.{row.name.removeprefix('Tensor.')}_"
    for case in good_cases(row):
        for dtype in smooth_dtypes(row, case):
            for name in {row.name, inplace if hasattr(torch.Tensor, inplace[7:]) else row.name} - OTHER_NODES.keys():
                try:
                    expected = nodes(torch, name)
                except ERRORS:
                    continue  # PyTorch records no node, so there is no name to match.
                with during(row, case, f"{dtype}, as {name}"):
                    assert "NotImplemented" in expected or nodes(rushlight, name) == expected


def derivatives(lib, row, case, dtype, orders):
    """The gradients of random weighted sums, order by order."""
    arguments, inputs = tracked(lib, case, dtype)
    results = call(lib, row.name, *arguments)
    outputs = leaves(row.invariant(results) if row.invariant else results)
    for order in range(1, orders + 1):
        total = 0
        for seed, output in enumerate(outputs):
            if getattr(output, "requires_grad", False):
                weights = lib.from_numpy(np.asarray(np.random.default_rng(seed).random(tuple(output.shape))))
                total = total + ((output.real + 0.5 * output.imag if output.is_complex() else output) * weights).sum()
        if isinstance(total, int):
            yield [lib.zeros_like(each) for each in inputs]
            continue
        # Squaring makes the second derivative pass through the first, even for a linear operator.
        total = total * total / 2 + total if orders > 1 else total
        outputs = lib.autograd.grad(total, inputs, create_graph=order < orders, materialize_grads=True)
        yield outputs


def check_by_differences(row, case, dtype, orders):
    def function(*given):
        return tuple(leaves(call(rushlight, row.name, *tracked(rushlight, case, dtype, given)[0])))

    checker = rushlight.autograd.gradcheck if orders == 1 else rushlight.autograd.gradgradcheck
    checker(function, tuple(tracked(rushlight, case, dtype)[1]), fast_mode=True, check_undefined_grad=False)


@pytest.mark.parametrize("row", [row for row in ROWS if row.gradients], ids=lambda row: row.name)
def test_gradients(row):
    """Where PyTorch has no derivative, ours must agree with finite differences, or be known to be absent too."""
    for case in good_cases(row):
        for dtype in smooth_dtypes(row, case):
            # Without `create_graph` the fused kernels run, and with it their composites.
            for orders in range(1, row.gradients + 1):
                try:
                    expected = list(derivatives(torch, row, case, dtype, orders))
                except ERRORS:
                    expected = None
                with during(row, case, f"{dtype}, to order {orders}"):
                    if expected is not None:
                        assert_same(list(derivatives(rushlight, row, case, dtype, orders)), expected, 100 * row.slack)
                    elif orders >= UNDERIVED.get(row.name, 3):
                        with pytest.raises(RuntimeError, match="derivative"):
                            list(derivatives(rushlight, row, case, dtype, orders))
                    else:
                        check_by_differences(row, case, dtype, orders)


def public_operators():
    for name in "linalg", "fft", "special", "sparse", "nn.functional":
        if any(module.name == name.partition(".")[0] for module in pkgutil.iter_modules(rushlight.__path__)):
            yield from (
                (f"{name}.{key}", value) for key, value in vars(importlib.import_module(f"rushlight.{name}")).items()
            )
    yield from ((key, getattr(rushlight, key)) for key in dir(rushlight))
    yield from ((f"Tensor.{key}", getattr(rushlight.Tensor, key)) for key in list(vars(rushlight.Tensor)))


def test_every_operator_has_a_row_and_a_docstring():
    tested = {
        find(rushlight, name)._definition
        for row in (*ROWS, *SPARSE_ROWS)
        for name in (row.name, *row.covers)
        if hasattr(find(rushlight, name), "_definition")
    }
    operators = {
        name: value
        for name, value in public_operators()
        if hasattr(value, "_definition") and not isinstance(value, type)
    }
    assert sorted(name for name, value in operators.items() if value._definition not in tested) == []
    assert sorted(name for name, value in operators.items() if not value.__doc__) == []
