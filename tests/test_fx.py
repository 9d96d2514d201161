"""Symbolic tracing gives PyTorch's graphs, and right ones where PyTorch's are wrong."""

import copy
import dataclasses
import math
import pickle
import threading
from collections import namedtuple
from functools import wraps
from math import floor

import numpy as np
import pytest
import torch
import torch.fx

import rushlight
from rushlight import fx, nn
from rushlight.utils.checkpoint import checkpoint

from .compare import assert_same

Pair = namedtuple("Pair", "first second")


@dataclasses.dataclass
class Record:
    value: object
    count: int = 1


def branching(x, scale=1):
    return x * scale if x.sum() > 0 else -x


for _library in torch, rushlight:
    _library.fx.wrap("len")
    _library.fx.wrap(branching)


def operators(lib, x):
    y = (-x + 1) * 2 / 3 - x.abs() ** 2 + 2**x + x @ x.T.T
    rows, columns = x.shape
    y += 1
    return y[1:, None, ...], ~(x > 0) & (x >= 1) | (x != 2), rows // 2 % 3 << 1, abs(columns), 1 - x


def constants_first(lib, x):
    table, index = lib.arange(9.0).view(3, 3), x.argmax(0)
    return table + x, table / x, table @ x, table == x, table < x, table[index], table[:, index], table.add(x, alpha=2)


def functions(lib, x):
    F, image = lib.nn.functional, x[None, None]
    return (
        lib.relu(x), F.relu(x), F.gelu(x), F.linear(x, x), F.conv2d(image, image), F.softmax(input=x, dim=1),
        F.dropout(x, 0.1, False), F.layer_norm(x, (3,)), F.max_pool2d(image, 2), F.pad(x, (1, 1)), F.logsigmoid(x),
        F.max_pool2d(image, 2, return_indices=True), F.normalize(x), F.threshold(x, 0.0, 1.0),
        F.interpolate(image, scale_factor=2), lib.cat([x, x], dim=1), lib.einsum("ab,bc", [x, x]), lib.norm(x),
        lib.split(x, 2), lib.linalg.norm(x), lib.fft.rfft(x), lib.ops.aten.add.Tensor(x, x), lib.ops.aten.relu(x),
    )  # fmt: skip


def aliases(lib, x):
    return lib.concat([x, x]), lib.clip(x, 0), lib.swapaxes(x, 0, 1), lib.special.expit(x), lib.nn.functional.tanh(x)


def sizes(lib, x):
    lib._assert(x.ndim == 2, "a matrix")
    made = lib.zeros((x.shape[0], 3), dtype=lib.promote_types(x.dtype, lib.float64), device=x.device)
    return made, lib.arange(x.size(0)), x.view(x.size(0), -1).to(lib.int32), lib.sym_max(x.size(1), 5)


def wrapped(lib, x):
    return branching(x, scale=len(x)) / math.sqrt(x.size(0)) + floor(x.size(1) / 2) + math.sqrt(4)


def containers(lib, x):
    return Pair(x, {"a": [x + 1, None, float("inf"), "it's"]}), Record(x * 2).value, x.to(lib.device("cpu"))


def on_both(make, **options):
    """The traced module of each library."""
    traced = []
    for lib in rushlight, torch:
        lib.manual_seed(0)
        traced.append(lib.fx.symbolic_trace(make(lib), **options))
    assert traced[0].code == traced[1].code
    assert [node.name for node in traced[0].graph.nodes] == [node.name for node in traced[1].graph.nodes]
    return traced


def example(lib):
    return lib.arange(9.0).view(3, 3).sin()


@pytest.mark.parametrize("program", [operators, constants_first, functions, aliases, sizes, wrapped])
def test_functions_give_pytorchs_graphs(program):
    ours, theirs = on_both(lambda lib: lambda x: program(lib, x))
    assert str(ours.graph) == str(theirs.graph)
    assert_same(ours(example(rushlight)), theirs(example(torch)))
    assert_same(fx.Interpreter(ours).run(example(rushlight)), theirs(example(torch)))


def test_containers_are_rebuilt():
    ours, _ = on_both(lambda lib: lambda x: (containers(lib, x), Record(x)))
    (pair, _, _), record = ours(x := example(rushlight))
    assert type(pair) is Pair and pair.second["a"][1:] == [None, math.inf, "it's"] and record.value is x


def test_targets_are_the_functions_that_were_called():
    F = nn.functional
    called = rushlight.relu, F.relu, F.gelu, rushlight.concat, rushlight.special.erf
    graph = fx.Tracer().trace(lambda x: [each(x) for each in called])
    assert all(node.target is each for node, each in zip(graph.find_nodes(op="call_function"), called, strict=True))


def network(lib):
    class Block(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear, self.gain, self.plain = lib.nn.Linear(3, 3), lib.nn.Parameter(lib.ones(3)), lib.ones(3)
            self.shifts = lib.nn.ParameterList([lib.nn.Parameter(lib.ones(3))])
            self.register_buffer("mean", lib.ones(3), persistent=False)

        def forward(self, x):
            return (
                self.linear(x) * self.gain.exp() + self.gain - self.mean + self.mean * 2 + self.plain + self.shifts[0]
            )

    class Network(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.block, self.head = Block(), lib.nn.Sequential(lib.nn.ReLU(), lib.nn.BatchNorm1d(3))

        def forward(self, x: lib.Tensor, scale: float = 2.0) -> lib.Tensor:
            return self.head(self.block(self.block(x))) * scale + next(self.block.linear.parameters())

    return Network()


def test_modules_give_pytorchs_graphs():
    ours, theirs = on_both(network)
    assert list(ours.state_dict()) == list(theirs.state_dict()) and repr(ours) == repr(theirs)
    assert_same(ours(example(rushlight)), theirs(example(torch)))
    for mine, other in zip(ours.graph.nodes, theirs.graph.nodes, strict=True):
        assert list(mine.meta.get("nn_module_stack", ())) == list(other.meta.get("nn_module_stack", ()))


def test_a_trace_shares_and_trains_the_parameters():
    model = network(rushlight)
    fx.symbolic_trace(model)(example(rushlight)).square().sum().backward()
    assert all(each.grad is not None for each in model.parameters())


class Rounding(rushlight.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(x)
        return (x * scale).round()

    @staticmethod
    def backward(ctx, grad):
        return grad * 7, None


@pytest.mark.filterwarnings("ignore:checkpoint")
def test_a_custom_function_keeps_its_backward():
    module = fx.symbolic_trace(lambda x: checkpoint(rushlight.neg, Rounding.apply(x, 2), use_reentrant=True))
    assert [node.name for node in module.graph.nodes] == ["x", "rounding", "neg", "output"]
    for each in module, pickle.loads(pickle.dumps(module)), fx.symbolic_trace(module):
        (result := each(x := rushlight.tensor(0.8, requires_grad=True))).backward()
        assert result.item() == -2 and x.grad.item() == -7


def test_a_tracer_can_be_adapted():
    def code(lib):
        class Custom(lib.fx.Tracer):
            proxy_buffer_attributes = True

            def is_leaf_module(self, m, path):
                return path.startswith("head.")

            def to_bool(self, obj):
                return False

        model = network(lib)
        model.block.register_forward_hook(lambda module, args, output: output if output.sum() else -output)
        tracer = Custom()
        return tracer.trace(model).python_code("self").src, [path for path, _ in tracer.node_name_to_scope.values()]

    assert code(rushlight) == code(torch)


def test_parameter_shapes_can_be_constants():
    class Branches(nn.Linear):
        def forward(self, x):
            return x + self.bias if self.weight.shape[0] == 3 and self.weight.dim() == 2 else x

    assert len(fx.Tracer(param_shapes_constant=True).trace(Branches(2, 3)).nodes) == 5
    with pytest.raises(fx.proxy.TraceError):
        fx.Tracer().trace(Branches(2, 3))


def test_stack_traces_name_the_programs_line():
    tracer = fx.Tracer()
    tracer.record_stack_traces = True
    module = fx.GraphModule(model := network(rushlight), tracer.trace(model))
    (call, *_) = module.graph.find_nodes(op="call_module")
    assert call.stack_trace.splitlines()[-1].strip().startswith("self.linear(x)")
    assert "src/rushlight" not in call.stack_trace
    assert "in forward, code: self.linear(x)" in module.print_readable(print_output=False)


def test_assert_statements_can_be_nodes():
    names = {}
    exec("def checked(x):\n    assert x.ndim == 1, 'no'\n    return x", names)  # pytest would rewrite it.
    tracer = fx.Tracer()
    tracer.trace_asserts = True
    module = fx.GraphModule({}, tracer.trace(names["checked"]))
    module(rushlight.ones(1))
    with pytest.raises(AssertionError):
        module(rushlight.ones(1, 1))
    with pytest.raises(fx.proxy.TraceError):
        tracer.trace(lambda x: 1 if x else 2)


def test_concrete_arguments_are_checked():
    def choose(x, flag=False, mask=None):
        return x + 1 if flag and mask is None else x

    ours, _ = on_both(lambda lib: choose, concrete_args={"flag": True, "mask": None})
    assert ours(1, True) == 2
    for arguments in (False,), (True, 1):
        with pytest.raises(AssertionError, match="has been specialized"):
            ours(1, *arguments)


def test_nested_inputs():
    def traced(lib):
        class Sums(lib.nn.Module):
            def forward(self, batch, x):
                return {"sum": sum(batch["parts"]) + x, "key": batch["key"]}

        return lib.fx.symbolic_trace(Sums(), {"batch": {"parts": [lib.fx.PH] * 2, "key": lib.fx.PH}})

    ours, batch = traced(rushlight), {"key": "k", "parts": [1, 2]}
    assert ours.code == traced(torch).code
    for run in ours, fx.Interpreter(ours).run, copy.deepcopy(ours), fx.Transformer(ours).transform():
        assert run(batch, 4) == {"sum": 7, "key": "k"}
    with pytest.raises(ValueError, match="another"):
        ours({"key": "k", "parts": [1, 2, 3]}, 4)


def test_every_kind_of_parameter():
    def variadic(x, *rest, scale=10, **named):
        return (x + rest[1]) * scale + named["shift"]

    def late(x, y=2, *, z):
        return x - y - z

    @wraps(variadic)
    def decorated(x, *args, **kwargs):
        return -x

    assert fx.symbolic_trace(variadic)(1, 2, 3, shift=5) == 45
    assert fx.symbolic_trace(late)(10, z=3) == 5
    assert fx.symbolic_trace(decorated)(1) == -1
    on_both(lambda lib: lambda x, *args, **kwargs: x + args[0] + kwargs["k"])


@pytest.mark.parametrize(
    "program, arguments",
    [
        (lambda x: (-2) ** x, (2,)),
        (lambda x: np.float32(2) * x + np.float64(1), (rushlight.ones(1),)),
        (lambda x: rushlight.zeros(x.shape[0], 3), (rushlight.ones(2),)),
        (lambda input, input_1: input - input_1, (5, 3)),
        (lambda x, device, torch, inf: (x.to(rushlight.device("cpu")) + rushlight.relu(x), device, math.inf),
         (rushlight.ones(1), 1, 2, 3)),
        (lambda x, slice: x[1:slice], ("abcd", 3)),
        (lambda x, y=rushlight.ones(2), act=abs: act(x + y), (-3,)),  # noqa: B008
        (lambda x: rushlight.ones(1).new(x).shape, (3,)),
        (lambda x: nn.utils.rnn.pad_sequence([x, x[1:]]), (rushlight.ones(2),)),
        (lambda x: copy.deepcopy(x) + 1, (rushlight.ones(1),)),
    ],
)  # fmt: skip
def test_awkward_programs_give_their_eager_results(program, arguments):
    assert repr(fx.symbolic_trace(program)(*arguments)) == repr(program(*arguments))


@pytest.mark.parametrize(
    "program, error",
    [
        (lambda x: 1 if x.sum() > 0 else 2, fx.proxy.TraceError),
        (lambda x: list(iter(x)), fx.proxy.TraceError),
        (lambda x: x.view(*x.shape), fx.proxy.TraceError),
        (lambda x: x.__len__(), RuntimeError),
        (lambda x: range(x.size(0)), TypeError),
        (lambda x: rushlight.FloatTensor(x), TypeError),
        (lambda x: {x: 1}, RuntimeError),
        (lambda x: x + object(), NotImplementedError),
        (lambda x: nn.ReLU()(x), NameError),
        (lambda x: x + nn.Parameter(rushlight.ones(1)), NameError),
    ],
)
def test_what_cannot_be_traced_raises_and_leaves_nothing_patched(program, error):
    def state():
        return (
            dict(vars(nn.Module)),
            dict(vars(math)),
            dict(vars(rushlight.autograd.Function)),
            branching,
            floor,
            "len" in globals(),
        )

    before = state()
    with pytest.raises(error):
        fx.symbolic_trace(program)
    assert state() == before and not fx._symbolic_trace.is_fx_tracing()


def test_other_threads_run_and_trace_meanwhile():
    model, x, seen = network(rushlight).eval(), example(rushlight), []

    def elsewhere():
        seen.extend([fx._symbolic_trace.is_fx_tracing(), model(x), fx.symbolic_trace(model.head).code])

    def meanwhile(module, args):
        if isinstance(args[0], fx.Proxy) and not seen:
            assert fx._symbolic_trace.is_fx_tracing()
            (thread := threading.Thread(target=elsewhere)).start()
            thread.join()

    expected, code = model(x), fx.symbolic_trace(model.head).code
    model.block.register_forward_pre_hook(meanwhile)
    traced = fx.symbolic_trace(model)
    assert seen[0] is False and seen[1].equal(expected) and seen[2] == code
    assert traced(x).equal(expected) and len(traced.graph.find_nodes(op="call_module")) == 4


def test_wrapped_functions_stay_whole_in_a_second_trace():
    once = fx.symbolic_trace(lambda x: wrapped(rushlight, x))
    assert fx.symbolic_trace(once).code == once.code
    with pytest.raises(NotImplementedError, match="top level"):
        fx.wrap("sum")


ODD_NAMES = ["0", "a-b", "class", "it's", 'a"b', "a\nb", "a\\", '"); raise SystemExit #', "é", "ﬁ", "self", "None"]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_names_and_strings_stay_so(name):
    class Odd(nn.Module):
        def __init__(self):
            super().__init__()
            self.add_module(name, nn.Tanh())

        def forward(self, x, holder):
            return getattr(self, name)(x), {name: name}, getattr(holder, name), holder.take(**{name: 1})

    holder = type("Holder", (), {name: 7, "take": staticmethod(lambda **named: named)})()
    value, *rest = fx.symbolic_trace(Odd())(x := example(rushlight), holder)
    assert value.equal(x.tanh()) and rest == [{name: name}, 7, {name: 1}]

    graph = fx.Graph()
    graph.placeholder("x")
    graph.output(graph.call_method("upper", (graph.placeholder(name, type_expr=name, default_value=name),)))
    assert fx.GraphModule({}, graph)(0) == name.upper()


def test_proxies_extend_a_graph_that_is_built_by_hand():
    def code(lib):
        graph = lib.fx.Graph()
        x = lib.fx.Proxy(graph.placeholder("x"), lib.fx.proxy.GraphAppendingTracer(graph))
        graph.output(lib.tanh(x * 2).sum(1).node)
        return lib.fx.GraphModule({}, graph).code

    assert code(rushlight) == code(torch)
    with pytest.raises(RuntimeError, match="different graphs"):
        rushlight.add(fx.Proxy(fx.Graph().placeholder("x")), fx.Proxy(fx.Graph().placeholder("y")))


def test_mutable_operations_can_be_refused():
    tracer = fx.Tracer()
    tracer.check_mutable_operations = True
    tracer.trace(lambda x: rushlight.sigmoid(x))
    with pytest.raises(RuntimeError, match="mutable operation"):
        tracer.trace(lambda x, y: rushlight.sigmoid(x, out=y))
