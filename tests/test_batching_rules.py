"""Runs the table of samples under transforms, and compares with plain loops and plain autograd.

By default it takes one case from a tenth of the rows, and two from each hot one.
With `RUSHLIGHT_ALL_CASES=1` it takes all of them. A call is passed over only if PyTorch refuses it too.
"""

import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight._dispatch.definitions import DEFINED, Role
from rushlight._dispatch.rules import SAMPLE_BY_SAMPLE
from rushlight._kinds.batching.routes import route_of
from rushlight.func import linearize, vjp, vmap
from tests.compare import as_array, assert_same, leaves
from tests.scaling import TAKES_ALL, is_chosen, specs_of
from tests.table import HOT, ROWS, Bad, Named, T
from tests.test_operators import ERRORS, during, find, good_cases, public_operators

pytestmark = pytest.mark.filterwarnings("ignore")
SIZE = 2
# In some cases these cannot run under vmap, since a shape, a Python value or a storage would differ by sample.
REFUSED = """
    allclose equal is_nonzero nonzero argwhere unique unique_consecutive masked_select repeat_interleave
    Tensor.__getitem__ Tensor.apply_ Tensor.map_ Tensor.map2_ Tensor.resize_ Tensor.resize_as_ Tensor.set_
    as_strided_scatter nn.functional.rrelu quantize_per_tensor quantize_per_tensor_dynamic
    quantize_per_channel where lstm gru rnn_tanh rnn_relu
"""
NEVER_COMPARED = {
    "the elements decide the shape": "nonzero argwhere unique unique_consecutive",
    "they hand each element to Python": "Tensor.apply_ Tensor.map_ Tensor.map2_",
    "they change the storage": "Tensor.resize_ Tensor.set_",
    "a quantized tensor has no batch": "quantize_per_tensor quantize_per_channel quantize_per_tensor_dynamic",
    "in training it writes its draws to a tensor that the samples share": "nn.functional.rrelu",
}
# These write to an argument, which must then vary if any other does.
WRITING = r".*(_|batch_norm|instance_norm|embedding)"
NEED_THEIR_STRIDES = "as_strided_copy view_as_complex view_as_complex_copy Tensor.view"
# The public names of private operators. None marks one that never gets a batch.
KNOWN_AS = {
    "_bags": "embedding_bag", "_chunked": "linear_cross_entropy", "_fractional_maxima": "fractional_max_pool2d",
    "_median_of_all": "median", "_nanmedian_of_all": "nanmedian", "_recur": "LSTM", "ctc_loss_backward": "ctc_loss",
    "_step": "TorchDispatchMode",
    **dict.fromkeys(("extreme_terms", "sampled_spgemm", "sddmm", "spgemm", "sum_runs"), "spmm"),
    **dict.fromkeys(("compress_rows", "expand_rows", "merge_positions", "sort_rows")),  # These take sparse indices.
    **dict.fromkeys(("coordinates_rise", "flatten_coordinates", "group_coordinates")),
    "_as_subclass": None, "_view_of_base": None, "_write_to_base": None,
}  # fmt: skip


def sampled(rows):
    rows = [row for row in rows if any(map(specs_of, good_cases(row)))]
    chosen = [row for row in rows if is_chosen(row, 0.1)]
    return pytest.mark.parametrize("row", chosen, ids=lambda row: row.name)


def converted(tensors, lib):
    return [lib.from_numpy(as_array(each)).to(find(lib, str(each.dtype)[6:])) for each in tensors]


def stacked(samples, dim=0):
    return [rl.stack(column, dim) for column in zip(*samples, strict=True)]


def weights_like(tensors, phase=1):
    waves = [(rl.arange(each.numel(), dtype=rl.float64) * 0.7 + phase).view(each.shape) for each in tensors]
    pairs = zip(waves, tensors, strict=True)
    return [((1j * wave).exp() if each.is_complex() else wave.sin()).to(each.dtype) for wave, each in pairs]


def inner_product(left, right):
    return sum((a.conj() * b).real.sum().double() for a, b in zip(left, right, strict=True))


class Sampled:
    """A case as a function of its tensors, with several samples of each."""

    def __init__(self, row, case, dtype):
        self.row, self.case, self.dtype, self.specs, self.compared = row, case, dtype, specs_of(case), 0
        generators = [np.random.default_rng(seed) for seed in range(SIZE)]
        self.samples = [[spec.build(rl, dtype, rng, False) for spec in self.specs] for rng in generators]
        self.smooth = [at for at, spec in enumerate(self.specs) if spec.grad and self.samples[0][at].dtype._is_inexact]
        self.everything = (True,) * len(self.specs)

    def __call__(self, *tensors, lib=rl):
        remaining = iter(tensors)

        def filled(value):
            if isinstance(value, T):
                return next(remaining).clone()
            if isinstance(value, list | tuple):
                return type(value)(map(filled, value))
            return find(lib, value.name) if isinstance(value, Named) else value

        arguments = filled(self.case.arguments)
        result = find(lib, self.row.name)(*arguments, **{key: filled(each) for key, each in self.case.keywords.items()})
        result = arguments[0] if self.row.name == "Tensor.__setitem__" else result
        return [each for each in leaves(result) if isinstance(each, lib.Tensor)]

    def on_pytorch(self, tensors, differentiates=False):
        """PyTorch's results, or those of them that it can differentiate. None if it refuses."""
        theirs = converted(tensors, torch)
        for at in self.smooth if differentiates else ():
            theirs[at].requires_grad_()
        try:
            results = [each for each in self(*theirs, lib=torch) if each.requires_grad or not differentiates]
            if differentiates and results:
                torch.autograd.backward(results, converted(weights_like(converted(results, rl)), torch))
        except ERRORS:
            return None
        return results

    def is_random(self):
        state = rl.get_rng_state()
        self(*self.samples[0])
        # `binomial` draws nothing where the outcome is certain.
        return self.row.name == "binomial" or not state.equal(rl.get_rng_state())

    def of_smooth(self, tensors):
        """The floating results as a function of the tensors that have gradients, and those tensors."""

        def function(*chosen):
            replaced = dict(zip(self.smooth, chosen, strict=True))
            results = self(*(replaced.get(at, each) for at, each in enumerate(tensors)))
            return [each for each in results if each.dtype._is_inexact]

        return function, tuple(tensors[at] for at in self.smooth)

    def mappings(self):
        """Which tensors vary: all, and each alone."""
        places = range(len(self.specs))
        return dict.fromkeys([self.everything, *(tuple(at == chosen for at in places) for chosen in places)])

    def mixed(self, sample, varies):
        return [each if flag else first for each, first, flag in zip(sample, self.samples[0], varies, strict=True)]

    def check(self, function, varies, *, dim=0, reference=None, is_random=False):
        """`vmap` of a function of the tensors, against a loop of it or of `reference`."""
        rows = [self.mixed(sample, varies) for sample in self.samples]
        try:
            results = [(reference or function)(*each) for each in rows]
        except ERRORS:
            if None not in map(self.on_pytorch, rows):
                raise
            return  # Tensors from different samples need not suit each other.
        mapped = vmap(
            function, tuple(dim if flag else None for flag in varies), 0, "different" if is_random else "error"
        )
        try:
            found = mapped(*self.mixed(stacked(rows, dim), varies))
        except RuntimeError as error:
            is_refused = self.row.name in REFUSED.split() or (re.fullmatch(WRITING, self.row.name) and not all(varies))
            if is_refused and "vmap" in str(error):
                return
            raise
        expected = stacked(results)
        self.compared += len(expected)
        assert [(each.shape, each.dtype) for each in found] == [(each.shape, each.dtype) for each in expected]
        if self.row.is_initialised and not is_random:
            assert_same(found, expected, 100 * self.row.slack)


def is_never_compared(row):
    is_where_of_a_mask = row.name == "where" and not row.meta
    return is_where_of_a_mask or row.name in " ".join(NEVER_COMPARED.values()).split()


def check_each(row, dtypes, check):
    """`check` says whether the case owes a comparison. If any does, the row must make one, or be listed."""
    cases, compared, is_owed = [case for case in good_cases(row) if specs_of(case)], 0, False
    dtypes = [each for each in dtypes if each in row.dtypes] or [max(row.dtypes, key="float32".__eq__)]
    for case in random.Random(row.name).sample(cases, len(cases)):
        functions = [Sampled(row, case, dtype) for dtype in dtypes]
        for function in functions:
            if function.on_pytorch(function.samples[0]) is not None:
                with during(row, case, function.dtype):
                    is_owed |= check(function)
        compared += any(function.compared for function in functions)
        if compared > (row.name in HOT) and not TAKES_ALL:
            break
    assert compared or not is_owed or is_never_compared(row), "nothing was compared"


@sampled(ROWS)
def test_vmap(row):
    def check(function):
        is_random = function.is_random()
        with rl.no_grad():
            for varies in function.mappings():
                function.check(function, varies, is_random=is_random)
        if row.name not in NEED_THEIR_STRIDES.split():
            function.check(function, function.everything, dim=-1, is_random=is_random)
        if is_random or row.name in REFUSED.split() or (re.fullmatch(WRITING, row.name) and row.name[-1] != "_"):
            return
        # The first tensor varies with an inner level, and in turn all of them and the others with the outer.
        for varies in function.everything, (False, *function.everything[1:]):

            def twice(first, *others):
                return vmap(lambda inner: function(inner, *others))(first.expand(3, *first.shape).contiguous())

            if any(varies):
                function.check(twice, varies, reference=lambda *tensors: stacked([function(*tensors)] * 3))

    def check_and_owe(function):
        check(function)
        return bool(function.on_pytorch(function.samples[0]))

    check_each(row, ("float64", "int64"), check_and_owe)


@sampled(row for row in ROWS if any(isinstance(case, Bad) and specs_of(case) for case in row.cases))
def test_faulty_calls_raise_under_vmap(row):
    for case in row.cases:
        if isinstance(case, Bad) and specs_of(case):
            function = Sampled(row, case, "float32" if "float32" in row.dtypes else row.dtypes[0])
            with during(row, case, "float32"), pytest.raises(ERRORS):
                vmap(function, randomness="different")(*stacked([function.samples[0]] * SIZE))


def plain_gradients(function, primals, phase=1):
    inputs = [each.detach().requires_grad_() for each in primals]
    outputs = function(*inputs)
    total = inner_product(weights_like(outputs, phase), outputs) + 0 * inputs[0].real.clamp(0, 0).nansum()
    return rl.autograd.grad(total, inputs, materialize_grads=True)


def gradients(function, primals):
    outputs, pull_back = vjp(function, *primals)
    return pull_back(weights_like(outputs))


def check_derivatives(row, check):
    def check_and_owe(function):
        of_smooth, primals = function.of_smooth(function.samples[0])
        # The loop that is the reference would draw other numbers, and short floats differ by more than their rounding.
        if not primals or any(each.dtype.itemsize <= 2 for each in primals) or function.is_random():
            return False
        is_owed = bool(function.on_pytorch(function.samples[0], differentiates=True))
        try:
            has_gradients = bool(of_smooth(*primals) and plain_gradients(of_smooth, primals))
        except ERRORS:
            if is_owed:
                raise
            return False
        if has_gradients:
            check(function)
        return is_owed

    check_each(row, ("float64", "complex128"), check_and_owe)


@sampled(row for row in ROWS if row.gradients)
def test_vmap_of_gradients(row):
    def check(function):
        for varies in function.mappings():
            function.check(
                lambda *tensors: gradients(*function.of_smooth(tensors)),
                varies,
                reference=lambda *tensors: plain_gradients(*function.of_smooth(tensors)),
            )

    check_derivatives(row, check)


def check_both_modes(sample, function, primals):
    """Batches of cotangents against plain autograd. The forward mode must be the transpose of that."""
    row, (outputs, pull_back) = sample.row, vjp(function, *primals)
    cotangents, tangents = ([weights_like(each, phase) for phase in range(SIZE)] for each in (outputs, primals))
    pulled = [plain_gradients(function, primals, phase) for phase in range(SIZE)]
    assert_same(vmap(pull_back)(stacked(cotangents)), stacked(pulled), 100 * row.slack)
    sample.compared += 1
    if "ctc_loss" in row.name or not all(each.numel() for each in primals):
        return
    push_forward = linearize(function, *primals)[1]
    pushed = [push_forward(*each) for each in tangents]
    assert_same(inner_product(cotangents[0], pushed[1]), inner_product(pulled[0], tangents[1]), 1e4 * row.slack)
    assert_same(vmap(push_forward)(*stacked(tangents)), stacked(pushed), 100 * row.slack)


@sampled(row for row in ROWS if row.gradients)
def test_both_modes(row):
    check_derivatives(row, lambda function: check_both_modes(function, *function.of_smooth(function.samples[0])))


@sampled(row for row in ROWS if row.gradients > 1 and "ctc_loss" not in row.name)
def test_both_modes_of_gradients(row):
    def check(function):
        of_smooth, primals = function.of_smooth(function.samples[0])

        def slopes(*chosen):
            # Squaring makes the second derivative pass through the first, even for a linear operator.
            return list(gradients(lambda *same: [each * each for each in of_smooth(*same)], chosen))

        check_both_modes(function, slopes, primals)

    check_derivatives(row, check)


def test_the_hot_operators_have_rows():
    assert HOT - {row.name for row in ROWS} == set()


def test_the_docs_list_the_loops():
    list(public_operators())
    rl.nn.LSTM, rl.autograd.graph  # noqa: B018  They load the last of them.
    routes = [route_of(op) for op in DEFINED if op._role != Role.COMPOSITE and op.__module__.startswith("rushlight")]
    looped = {route.op.__name__ for route in routes if not route.rule and not route.is_random}
    looped |= {op.__name__ for op in DEFINED if op._definition.option("batching") is SAMPLE_BY_SAMPLE}
    docs = (Path(__file__).parents[1] / "docs/compatibility.md").read_text()
    listed = set(re.findall(r"`(\w+)`", re.search(r"\| Loops \|.*", docs)[0]))
    assert {KNOWN_AS.get(name, name.lstrip("_")) for name in looped} - {None} - listed == set()
