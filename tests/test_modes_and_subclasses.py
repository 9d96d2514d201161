"""What modes and `__torch_function__` are shown, and how subclasses keep their types."""

import copy
import io
import operator
import pickle
import sys
from itertools import permutations

import pytest
import torch as pytorch

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.utils._python_dispatch import TorchDispatchMode

from .compare import assert_same, leaves
from .scaling import is_chosen
from .table import ROWS
from .test_operators import ERRORS, build, call, good_cases


def noting(library):
    class Noting(library.overrides.TorchFunctionMode):
        def __init__(self):
            self.names = []

        def __torch_function__(self, func, types, args=(), kwargs=None):
            self.names.append(func.__name__)
            return func(*args, **(kwargs or {}))

    return Noting()


class Below(TorchDispatchMode):
    def __init__(self):
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.overloadpacket.__name__)
        return func(*args, **kwargs)


def test_modes_nest_in_every_order():
    rows, weight = torch.ones(8, 4), torch.ones(4, 4, requires_grad=True)

    def run(order, scopes, row):
        if not order:
            return F.linear(row, weight), torch.rand(())
        if order[0] == "vmap":
            return torch.vmap(lambda each: run(order[1:], scopes, each), randomness="different")(row)
        with scopes[order[0]]:
            return run(order[1:], scopes, row)

    for order in permutations(["function", "dispatch", "autocast", "profiler", "nan", "vmap"]):
        scopes = {
            "function": noting(torch), "dispatch": Below(), "autocast": torch.autocast("cpu"),
            "profiler": torch.profiler.profile(), "nan": torch.debug.stop_at_nan(),
        }  # fmt: skip
        product, drawn = run(order, scopes, rows)
        assert product.dtype is torch.bfloat16 and product.requires_grad and product.tolist() == [[4] * 4] * 8, order
        assert len(set(drawn.tolist())) == 8, order
        assert {"linear", "rand"} <= set(scopes["function"].names) and "mm" in scopes["dispatch"].names, order
        assert "aten::linear" in {each.name for each in scopes["profiler"].events()}, order
    assert torch._core.thread_state.modes is torch._core.thread_state.dispatch_modes is None


READS = "x.item()", "bool(x)", "int(x)", "float(x)", "x.tolist()", "x.numpy()", "y.backward()"
BINARY = ["+", "-", "*", "/", "//", "%", "**", "@", "&", "|", "^", "<<", ">>"]
OPERATORS = [
    *(form.format(each) for each in BINARY for form in ("n {} n", "n {}= n") if each not in "/@"),
    *(form.format(each) for each in BINARY for form in ("n {} 2", "2 {} n") if each != "@"),
    *(f"n {each} n" for each in ["==", "!=", "<", "<=", ">", ">=", "/", "@"]),
    *("x /= x", "-n", "+n", "~n", "abs(n)", "n[0]", "n[0] = 1"),
]


@pytest.mark.parametrize("statement", [*READS, *OPERATORS])
def test_modes_get_pytorchs_names(statement):
    def names(library):
        values = {"x": library.ones(()), "y": library.ones((), requires_grad=True), "n": library.ones(2, 2, dtype=int)}
        with noting(library) as mode:
            exec(statement, values)
        return mode.names

    assert names(torch) == names(pytorch) != []


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "matmul"])
def test_a_type_that_is_no_tensor_can_be_on_the_right(name):
    class Lazy:
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return function.__name__

    assert getattr(operator, name)(torch.ones(2), Lazy()) == getattr(operator, name)(pytorch.ones(2), Lazy())


@pytest.mark.parametrize("name", ["DisableTorchFunction", "DisableTorchFunctionSubclass"])
def test_disabling_overrides(name):
    def seen(library):
        x = library.ones(1).as_subclass(type("Tagged", (library.Tensor,), {}))
        with noting(library) as mode:
            with getattr(library._C, name)():
                inside = x.sin()
            outside = x.cos()
        return mode.names, type(inside).__name__, type(outside).__name__

    assert seen(torch) == seen(pytorch)


class Tagged(torch.Tensor):
    pass


def saved_and_loaded(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


def rebuilt(value):
    function, arguments, *_ = value.__reduce_ex__(2)
    return function(*arguments)


@pytest.mark.parametrize(
    "again",
    [
        lambda x: x.data, lambda x: x.max(0).values, lambda x: x.sort().indices, lambda x: x.T, lambda x: next(iter(x)),
        lambda x: pickle.loads(pickle.dumps(x)), rebuilt, saved_and_loaded, copy.copy, copy.deepcopy,
    ],
)  # fmt: skip
def test_a_subclass_keeps_its_type(again):
    assert type(again(torch.ones(2, 2).as_subclass(Tagged))) is Tagged


def test_tensor_makes_a_plain_copy():
    assert type(torch.tensor(torch.ones(2).as_subclass(Tagged))) is torch.Tensor


def test_a_parameter_keeps_its_type():
    layer = nn.Linear(2, 2)
    weight = layer.weight = nn.Parameter(torch.ones(2, 2).as_subclass(Tagged))
    optimizer = torch.optim.Adam(layer.double().parameters(), lr=0.5)
    layer(torch.ones(1, 2).double()).sum().backward()
    optimizer.step()
    assert layer.weight is weight and type(weight) is type(layer.state_dict()["weight"]) is Tagged
    torch.testing.assert_close(weight.tolist(), [[0.5] * 2] * 2)
    for made in copy.deepcopy(layer), saved_and_loaded(layer), layer.to("meta"):
        assert type(made.weight) is Tagged and isinstance(made.weight, nn.Parameter)


def trap(name):
    def method(self, *arguments, **keywords):
        caller = sys._getframe(1).f_globals["__name__"]
        assert not caller.startswith("rushlight"), f"{caller} called the subclass's {name}"
        return getattr(torch.Tensor, name)(self, *arguments, **keywords)

    return method


METHODS = [name for name in dir(torch.Tensor) if name[0] != "_" and callable(getattr(torch.Tensor, name))]
METHODS += [f"__{name}__" for name in ("getitem", "setitem", "add", "mul", "sub", "neg", "truediv", "matmul", "len")]
Hostile = type("Hostile", (torch.Tensor,), {name: trap(name) for name in METHODS})


def with_gradients(row, case, kind):
    inputs = []

    def finish(tensor, spec):
        made = torch.Tensor._make_subclass(kind, tensor, spec.grad and row.gradients > 0 and tensor.is_floating_point())
        inputs.extend([made] * made.requires_grad)
        return torch.clone(made) if made.requires_grad or row.name.endswith("_") else made

    dtype = "float64" if "float64" in row.dtypes else row.dtypes[-1]
    results = leaves(call(torch, row.name, *build(torch, case, dtype, finish=finish)))
    if live := [each for each in results if getattr(each, "requires_grad", False) and inputs]:
        seeds = [torch.ones_like(each) for each in live]
        for create_graph in False, True:
            results += torch.autograd.grad(live, inputs, seeds, True, create_graph, allow_unused=True)
    return [each for each in results if isinstance(each, torch.Tensor)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "row",
    [row for row in ROWS if row.name.endswith(("_", "histogramdd", "lstm", "meshgrid")) or is_chosen(row, 0.2)],
    ids=lambda row: row.name,
)
def test_an_operators_insides_never_call_the_subclass(row):
    for case in good_cases(row)[:2]:
        try:
            expected = with_gradients(row, case, torch.Tensor)
        except ERRORS as error:
            with pytest.raises(type(error)):
                with_gradients(row, case, Hostile)
            continue
        found = with_gradients(row, case, Hostile)
        if row.is_initialised and not any(each.is_quantized for each in expected):
            assert_same(found, expected)


def test_in_place_forms_reach_the_subclass_itself():
    leaf = torch.ones(2, 3, requires_grad=True)
    x = torch.clone(leaf).as_subclass(Hostile)
    assert x.mul_(2).square_().cumsum_(0).div_(2, rounding_mode=None) is x
    assert torch.autograd.grad(x.sum(), leaf)[0].tolist() == [[8] * 3, [4] * 3]

    class Shadowing(torch.Tensor):
        def numel(self):
            return super().numel()

    x = torch.ones(2, 3).as_subclass(Shadowing)
    assert x.t_().unsqueeze_(0).shape == (1, 3, 2) and x.resize_(4).shape == (4,) and x.set_().shape == (0,)
    assert x.requires_grad_().requires_grad and not x.detach_().requires_grad
