"""What modes and `__torch_function__` are shown, and how subclasses keep their types."""

import copy
import io
import operator
import pickle
from contextlib import ExitStack
from itertools import permutations

import pytest
import torch as pytorch

import rushlight as torch
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.utils._python_dispatch import TorchDispatchMode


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


def _trap(name):
    def method(self, *arguments, **keywords):
        if Hostile.is_armed:
            raise AssertionError(f"an operator called the subclass's {name}")
        return getattr(torch.Tensor, name)(self, *arguments, **keywords)

    return method


_METHODS = [name for name in dir(torch.Tensor) if name[0] != "_" and callable(getattr(torch.Tensor, name))]
_METHODS += [
    f"__{name}__"
    for name in ["getitem", "setitem", "add", "mul", "sub", "rmul", "neg", "truediv", "matmul", "len", "iter"]
]
Hostile = type("Hostile", (torch.Tensor,), {"is_armed": False, **{name: _trap(name) for name in _METHODS}})
CALLS = {
    "affine_grid": lambda x: F.affine_grid(torch.reshape(x, (6, 2, 3)), (6, 1, 2, 2), align_corners=True),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
    "cat": lambda x: torch.cat([x, x]),
    "conv": lambda x: F.conv1d(x, x, padding=1),
    "einsum": lambda x: torch.einsum("bij,bkj->ik", x, x),
    "gather": lambda x: torch.gather(x, 1, torch.zeros(4, 1, 3, dtype=torch.int64)),
    "index": lambda x: torch.Tensor.__getitem__(x, (slice(1), [0, 2])),
    "in place": lambda x: torch.Tensor.cumsum_(torch.Tensor.mul_(torch.clone(x), x), 0),
    "layer_norm": lambda x: F.layer_norm(x, (3,)),
    "loss": lambda x: F.cross_entropy(x, torch.softmax(x, 1)),
    "matmul": lambda x: torch.matmul(x, x),
    "median": lambda x: torch.median(x, 1).values,
    "pool": lambda x: F.interpolate(F.max_pool1d(x, 2), scale_factor=2.0),
    "solve": lambda x: torch.linalg.solve(x, torch.sin(x)),
    "spectrum": lambda x: torch.abs(torch.fft.rfft(x)),
    "statistics": lambda x: torch.add(torch.std(x, 0), torch.logsumexp(torch.cumprod(x, 1), 0)),
}


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_an_operators_insides_never_call_the_subclass(name, create_graph):
    plain = torch.randn(4, 3, 3, requires_grad=True)
    hostile = torch.Tensor._make_subclass(Hostile, plain, True)
    expected = CALLS[name](plain)
    seed = torch.rand_like(expected)
    hostile_seed = seed.as_subclass(Hostile)
    with ExitStack() as stack:
        stack.callback(setattr, Hostile, "is_armed", False)
        Hostile.is_armed = True
        result = CALLS[name](hostile)
        (grad,) = torch.autograd.grad(result, hostile, hostile_seed, create_graph=create_graph)
    assert type(result) is Hostile
    torch.testing.assert_close(
        (result.tolist(), grad.tolist()),
        (expected.tolist(), torch.autograd.grad(expected, plain, seed)[0].tolist()),
        rtol=1e-4,
        atol=1e-5,
    )
