"""What dispatch modes and wrapper subclasses are shown, and that being shown changes no result."""

import importlib
import re
from contextlib import nullcontext

import pytest
import torch

import rushlight
from rushlight.utils._python_dispatch import TorchDispatchMode
from rushlight.utils._pytree import tree_map_only
from tests.compare import assert_same, leaves
from tests.table import HOT
from tests.test_operators import build, call, during, every_row, good_cases, runs_on_pytorch

pytestmark = pytest.mark.filterwarnings("ignore")
Tensor = rushlight.Tensor
# The primitives that are shown under names of their own.
OWN_NAMES = {
    "apply_reflections", "average", "bags", "basic_index", "ctc_loss", "ctc_loss_backward", "decayed_sum",
    "euclidean_pulls", "factor_apart", "fake_quantize", "find_maxima", "find_ranked", "fractional_maxima", "histogram",
    "norm", "normalize", "pulls", "swap_rows", "unpack", "unpool",
}  # fmt: skip
# These share the memory of something that is not a tensor, so there is no operator to show.
WITHOUT_OPERATOR = {"frombuffer"}
# These read a tensor as a list, which a wrapper refuses.
READ_LISTS = {
    "lstm", "gru", "rnn_tanh", "rnn_relu", "ctc_loss", "nn.functional.ctc_loss", "nn.functional.grouped_mm",
    "Tensor.apply_", "Tensor.map_", "Tensor.map2_",
}  # fmt: skip


def tensors_in(*values):
    return [each for each in leaves(values) if isinstance(each, Tensor)]


def check_call(function, arguments, keywords):
    assert function.namespace == "aten" or function._opname in OWN_NAMES, function
    assert not function._can_decompose(), function
    standard = function._arranged(function._schema.bind(arguments, keywords))
    assert (len(standard[0]), standard[1].keys()) == (len(arguments), keywords.keys()), function


class PassingOn(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.made = []

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        check_call(function, arguments, keywords)
        results = function(*arguments, **keywords)
        self.made += [each.untyped_storage() for each in tensors_in(results)]
        return results


class Boxed(Tensor):
    @staticmethod
    def __new__(cls, inner):
        form = inner.shape, inner.stride(), inner.storage_offset()
        return Tensor._make_wrapper_subclass(cls, *form, dtype=inner.dtype, device=inner.device)

    def __init__(self, inner):
        self.inner = inner

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), keywords=None):
        check_call(function, arguments, keywords)
        results = function(*unboxed(arguments), **unboxed(keywords))
        first = function._schema.arguments[0]
        return arguments[0] if first.is_write else tree_map_only(Tensor, boxed, results)


def boxed(tensor):
    return tensor if tensor.is_quantized else Boxed(tensor)


def unboxed(value):
    return tree_map_only(Boxed, lambda each: each.inner, value)


def is_twice_derived(row):
    return row.name in HOT and row.gradients > 1


def second_derivatives(loss, inputs):
    firsts = tensors_in(rushlight.autograd.grad(loss, inputs, create_graph=True, allow_unused=True))
    total = sum(each.abs().sin().sum() for each in firsts)
    return rushlight.autograd.grad(total, inputs, allow_unused=True) if total.requires_grad else "constant"


def forward_and_backward(row, case, dtype, box=lambda tensor: tensor, mode=None):
    """The results and the gradients, and the tensors that the call was given."""
    tracked = []

    def finish(tensor, spec):
        if not (row.gradients and spec.grad and tensor.dtype._is_inexact):
            return box(tensor)
        tracked.append(box(tensor).requires_grad_())
        return tracked[-1].clone()

    def differentiate():
        results = call(rushlight, row.name, *arguments)
        results = tree_map_only(Tensor, lambda each: each.dequantize() if each.is_quantized else each, results)
        outputs = [each for each in tensors_in(results) if each.requires_grad]
        if not outputs or not tracked:
            return results, ()
        loss = sum(each.abs().nan_to_num(0, 0, 0).sin().sum() for each in outputs)
        try:
            firsts = rushlight.autograd.grad(loss, tracked, retain_graph=True, allow_unused=True)
            return results, firsts, second_derivatives(loss, tracked) if is_twice_derived(row) else ()
        except RuntimeError as error:
            if "has no derivative" not in str(error):
                raise
            return results, "no derivative"

    arguments = build(rushlight, case, dtype, finish=finish)
    if mode is None:
        return differentiate(), tensors_in(arguments)
    with mode:
        return differentiate(), tensors_in(arguments)


def cases_of(row):
    dtypes = sorted(row.dtypes, key=lambda dtype: (dtype != "float64", dtype != "float32"))
    return [(case, next(runs_on_pytorch(row, case, dtypes))[0]) for case in good_cases(row)]


def assert_unchanged(row, found, expected):
    if row.is_initialised:
        return assert_same(found, expected, row.slack)
    assert [each.shape for each in tensors_in(found)] == [each.shape for each in tensors_in(expected)]


@every_row
def test_a_mode_sees_every_result_made_and_changes_none(row):
    for case, dtype in cases_of(row):
        with during(row, case, dtype):
            found, given = forward_and_backward(row, case, dtype, mode=(mode := PassingOn()))
            assert_unchanged(row, found, forward_and_backward(row, case, dtype)[0])
            known = {each.data_ptr() for each in (*mode.made, *(each.untyped_storage() for each in given))}
            unseen = [each for each in tensors_in(found) if each.untyped_storage().data_ptr() not in known]
            assert row.name in WITHOUT_OPERATOR or not any(each.numel() for each in unseen), "an operator was skipped"


@every_row
def test_a_wrapper_changes_no_result(row):
    for case, dtype in cases_of(row):
        with during(row, case, dtype):
            try:
                found, _ = forward_and_backward(row, case, dtype, boxed)
            except RuntimeError as error:
                if row.name in READ_LISTS and "tolist" in str(error):
                    continue
                raise
            assert_unchanged(row, unboxed(found), forward_and_backward(row, case, dtype)[0])


def log_of(lib, run):
    seen = []

    class Log(importlib.import_module(f"{lib.__name__}.utils._python_dispatch").TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            seen.append((str(function), [tuple(each.shape) for each in arguments if isinstance(each, lib.Tensor)]))
            return function(*arguments, **(keywords or {}))

    with Log():
        run()
    return seen


def perceptron(nn):
    return nn.Sequential(nn.Linear(4, 8), nn.GELU(), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, 3, bias=False)), (2, 4)


def convolutional(nn):
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Upsample(scale_factor=2)
    more = nn.ConvTranspose2d(4, 4, 2, 2), nn.GroupNorm(2, 4), nn.SiLU(), nn.AvgPool2d(6), nn.Flatten()
    return nn.Sequential(*layers, *more), (2, 3, 8, 8)


def transformer(nn):
    return nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, 0.0), nn.Flatten()), (2, 3, 8)


MODELS = pytest.mark.parametrize("model", [perceptron, convolutional, transformer])


def loss_of(lib, module, input):
    return lib.nn.functional.cross_entropy(module(input), lib.tensor([0, 2]))


@MODELS
def test_layers_are_shown_as_pytorch_shows_them(model):
    def layers_of(lib):
        module, shape = model(lib.nn)
        log = log_of(lib, lambda: loss_of(lib, module, lib.ones(shape)).backward())
        # The two libraries move and add up elements in their own ways.
        layers = "mm|convolution|norm|pool|upsample|attention|softmax|nll|elu|silu|tanh|threshold"
        return sorted(each for each in log if re.search(layers, each[0]))

    ours = layers_of(rushlight)
    assert len(ours) > 10
    assert ours == layers_of(torch)


@MODELS
@pytest.mark.parametrize("way", ["mode", "wrappers"])
def test_training_is_unchanged(model, way):
    def train(box):
        rushlight.manual_seed(0)
        module, shape = model(rushlight.nn)
        for layer in module.double().modules():
            for name, each in layer._parameters.items():
                layer._parameters[name] = each if each is None else rushlight.nn.Parameter(box(each.detach()))
        optimizer = rushlight.optim.AdamW(module.parameters(), eps=1e-3)
        for _ in range(2):
            optimizer.zero_grad()
            loss_of(rushlight, module, box(rushlight.randn(shape).double())).backward()
            optimizer.step()
        return list(module.parameters()), [each.grad for each in module.parameters()]

    with PassingOn() if way == "mode" else nullcontext():
        found = train(boxed if way == "wrappers" else lambda tensor: tensor)
    assert {type(each) is Boxed for each in leaves(found)} == {way == "wrappers"}
    assert_same(unboxed(found), train(lambda tensor: tensor))


@pytest.mark.parametrize(
    ("operation", "name"),
    [(lambda x: 2 + x, "add"), (lambda x: 2 - x, "rsub"), (lambda x: 2 * x, "mul"), (lambda x: 2 / x, "reciprocal")],
)
def test_a_handler_finds_its_tensor_first(operation, name):
    tensor, firsts = rushlight.ones(2), []

    class First(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            firsts.append((function._opname, arguments[0] is tensor))
            return function(*arguments, **keywords)

    with First():
        operation(tensor)
    assert firsts[0] == (name, True)
