"""Replays calls of ATen's operators on Rushlight and on PyTorch."""

import re

import numpy as np
import pytest
import torch

import rushlight
from rushlight._aten.kernels import REGISTERED, _public_function
from rushlight.utils._python_dispatch import TorchDispatchMode
from tests.aten_calls import SPARSE, copied, gathered, has_kernel, our_overloads, variations
from tests.compare import assert_same, assert_same_form, leaves
from tests.test_operators import ERRORS, find

pytestmark = pytest.mark.filterwarnings("ignore")
# The keys of these tables are patterns of whole names, such as "add.Tensor".
LACKING = {
    r"_ctc_loss.*": "its second result is a table that our kernel does not keep",
    r"_?fake_quantize_.*_cachemask.*": "the public functions serve, without the mask",
    r"cudnn_is_acceptable.*": "it asks about cuDNN",
}
NOT_COMPARED = {
    r"(promote_types|result_type)\..*": "PyTorch gives the dtype's number, and we give the dtype",
    r"_standard_gamma_grad.*": "PyTorch's is a rough approximation",
    r"binary_cross_entropy.*\.(out|grad_input)": "PyTorch does not resize the target",
    r"pixel_unshuffle.*": "PyTorch keeps the shape of an empty input",
}
UNCALLED = {
    r"(add|badd|b)?b?mm\.dtype.*|pin_memory.*|record_stream.*": "PyTorch has them only on a GPU",
    r"_scaled_dot_product_efficient.*": "PyTorch has them only on a GPU, so they have a test of their own",
    r"(q_|qscheme|int_repr|dequantize\.tensors|quantize_per).*": "their arguments or targets are quantized",
    r"set_?\.source_Storage.*": "they take a storage",
    SPARSE: "they take or give sparse tensors",
    r"_print.*": "it only prints, as the tests of exported programs see",
    r"retain_grad.*": "it takes a tensor with a history",
}
# The options that raise here, which the variations find.
REFUSED = r".*upsample.*scales.*|rrelu_with_noise.*lower|_segment_reduce_backward.*axis"
# PyTorch's kernels disagree on a last offset that falls short of the end.
UNSPECIFIED = r"_?embedding_bag.*include_last_offset"


def is_among(name, patterns):
    return any(re.fullmatch(each, name) for each in patterns)


@pytest.fixture(scope="module")
def calls():
    return gathered(3, ["float64"])


def comparable(name, outcome):
    """Without what ATen leaves open."""
    results = outcome[0]
    if re.match("_?embedding_bag(_forward_only)?[.]", name):
        return results[0]
    if re.match("(_?linalg_(eigh?|svd)|svd)[.]", name):
        return [each.abs() for each in results]
    return [each.dequantize() if getattr(each, "is_quantized", False) else each for each in leaves(outcome)]


def check(name, ours, theirs):
    if re.search("empty|resize", name):
        for mine, expected in zip(leaves(ours[0]), leaves(theirs[0]), strict=True):
            assert_same_form(mine, expected)
    else:
        # PyTorch's slope is a float32 in every dtype.
        assert_same(comparable(name, ours), comparable(name, theirs), 1e4 if "hardsigmoid" in name else 100)


def assert_all_pass(chosen, test):
    failures = {}
    for made in chosen:
        try:
            test(made)
        except Exception as error:
            failures.setdefault(made.name, f"{made.name}({', '.join(made.values)}): {error!r:.200}")
    assert not failures, "\n".join(failures.values())


def compared(calls):
    return [each for name, each in calls.items() if not is_among(name, [*LACKING, *NOT_COMPARED])]


def agree(made):
    ours, theirs = (made.run(lib, made.arguments(lib)) for lib in (rushlight, torch))
    assert isinstance(theirs[0], torch.Tensor) or type(ours[0]) is type(theirs[0])
    check(made.name, ours, theirs)


def test_calls_agree(calls):
    assert_all_pass([made for each in compared(calls) for made in each], agree)


def test_no_option_is_misread(calls):
    varied = [made for each in compared(calls) for made in variations(each[0])]
    varied = {f"{made.name} {list(made.values)[-1]}": made for made in varied}
    assert len(varied) > 500
    assert_all_pass([made for key, made in varied.items() if not is_among(key, [REFUSED, UNSPECIFIED])], agree)
    for made in (made for key, made in varied.items() if re.fullmatch(REFUSED, key)):
        try:
            ours = made.run(rushlight, made.arguments(rushlight))
        except RuntimeError:
            continue
        check(made.name, ours, made.run(torch, made.arguments(torch)))


def test_every_public_namesake_and_core_operator_is_called(calls):
    def is_needed(op):
        is_functional = not any(each.is_out for each in op._schema.arguments)
        return rushlight.Tag.core in op.tags or (is_functional and has_kernel(op)) or _public_function(op._opname)

    needed = [op for op in our_overloads() if is_needed(op)]
    assert len(needed) > 2000
    assert [op.__name__ for op in needed if not has_kernel(op)] == []
    functional = [op.__name__ for op in needed if not any(each.is_out for each in op._schema.arguments)]
    assert [name for name in functional if name not in calls and not is_among(name, UNCALLED)] == []


def test_every_kernel_serves_an_operator():
    names = {name for op in our_overloads() if has_kernel(op) for name in (op.__name__, op._opname)}
    assert REGISTERED.keys() - names == set()


def test_the_attention_of_gpus_agrees_with_the_public_function():
    tensors = [torch.randn(2, 2, 5, 8, requires_grad=True) for _ in range(3)]
    bias, grad = torch.randn(2, 2, 5, 5), torch.randn(2, 2, 5, 8)
    expected = torch.nn.functional.scaled_dot_product_attention(*tensors, bias, scale=0.3)
    ours, aten = copied([grad, *tensors, bias], rushlight), rushlight.ops.aten
    results = aten._scaled_dot_product_efficient_attention(*ours[1:], True, scale=0.3)
    forms = torch.ops.aten._scaled_dot_product_efficient_attention(*(each.to("meta") for each in tensors), None, True)
    for result, form in zip(results, forms, strict=True):
        assert_same_form(result, form)
    found = aten._scaled_dot_product_efficient_attention_backward(*ours, *results, 0.0, [True] * 3 + [False], scale=0.3)
    assert_same([results[0], found[:3]], [expected, torch.autograd.grad(expected, tensors, grad)])


def test_lacking_operators_say_so(calls):
    lacking = [each[0] for name, each in calls.items() if is_among(name, LACKING)]
    assert lacking
    for made in lacking:
        with pytest.raises(NotImplementedError, match=made.name.removesuffix(".default")):
            made.run(rushlight, made.arguments(rushlight))


def with_kernels_of_their_own(calls):
    """A call of each functional overload that is more than a public function, which the table of samples tests."""
    chosen = [each[0] for each in compared(calls)]
    ops = {made.name: find(rushlight.ops.aten, made.name) for made in chosen}
    return [made for made in chosen if ops[made.name]._kernel.registered and not ops[made.name]._schema.is_mutable]


def floats_in(lib, values):
    return [each for each in leaves(values) if isinstance(each, lib.Tensor) and each.is_floating_point()]


def test_gradients_agree(calls):
    def gradients(lib, made):
        values = made.arguments(lib)
        constant = ("running", "save", "mean", "rstd", "target", "total_weight", "noise", "buffer", "is_target")
        inputs = floats_in(lib, [value for name, value in values.items() if not name.startswith(constant)])
        for each in inputs:
            each.requires_grad_()
        results, _ = made.run(lib, values)
        result = leaves(comparable(made.name, (results, [])))[0]
        weights = lib.from_numpy(np.asarray(np.random.default_rng(0).random(tuple(result.shape))))
        return lib.autograd.grad((result * weights).sum().real, inputs, materialize_grads=True)

    checked = []

    def agree_in_gradients(made):
        try:
            expected = gradients(torch, made)
        except (*ERRORS, AttributeError):
            return
        checked.append(made.name)
        assert_same(gradients(rushlight, made), expected, 1e4)

    assert_all_pass(with_kernels_of_their_own(calls), agree_in_gradients)
    assert len(checked) > 150


class PassingOn(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        return op(*arguments, **(keywords or {}))


@pytest.mark.parametrize(
    "scope", [rushlight.inference_mode, rushlight.no_grad, PassingOn], ids=lambda each: each.__name__
)
def test_kernels_run_in_any_mode(calls, scope):
    def agree_in_scope(made):
        values = made.arguments(rushlight)
        with scope():
            ours = made.run(rushlight, values)
        check(made.name, ours, made.run(torch, made.arguments(torch)))

    assert_all_pass(with_kernels_of_their_own(calls), agree_in_scope)


def test_kernels_run_under_vmap(calls):
    def agree_for_each_sample(made):
        values, op = made.arguments(rushlight), find(rushlight.ops.aten, made.name)
        name, first = next(iter(values.items()))

        def run(sample):
            return [each for each in leaves(op(**values | {name: sample})) if isinstance(each, rushlight.Tensor)]

        batch = rushlight.stack((first, first / 2))
        expected = [rushlight.stack(each) for each in zip(*map(run, batch), strict=True)]
        assert_same(rushlight.vmap(run)(batch), expected, 100)

    def suits(made):
        op, first = find(rushlight.ops.aten, made.name), next(iter(made.values.values()))
        is_ruled_out = {"dynamic_output_shape", "nondeterministic_seeded"} & {each.name for each in op.tags}
        is_ruled_out = is_ruled_out or made.name.startswith("resize")
        gives_tensor = op._schema.returns and op._schema.returns[0].type == "Tensor"
        return floats_in(torch, first) and isinstance(first, torch.Tensor) and gives_tensor and not is_ruled_out

    chosen = list(filter(suits, with_kernels_of_their_own(calls)))
    assert len(chosen) > 150
    assert_all_pass(chosen, agree_for_each_sample)
