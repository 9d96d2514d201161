"""`export` gives a graph that is right for every input that it accepts, or says which line it cannot capture."""

import builtins
import copy
import math
import pickle
import threading
from dataclasses import dataclass

import numpy as np
import pytest

import rushlight as torch
from rushlight import nn
from rushlight.export import Dim, export
from rushlight.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from rushlight.testing import assert_close

aten = torch.ops.aten


class Program(nn.Module):
    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, value in members.items():
            self.register_buffer(name, value) if type(value) is torch.Tensor else setattr(self, name, value)

    def forward(self, *inputs):
        return (
            self.function(self, *inputs) if self.function.__code__.co_varnames[0] == "self" else self.function(*inputs)
        )


def exported(function, *inputs, sizes=None, **members):
    """By default the first dimension of each input is dynamic, and they are all equal."""
    batch = Dim("batch")
    sizes = [{0: batch}] * len(inputs) if sizes is None else sizes
    return export(Program(function, **members), inputs, dynamic_shapes=(tuple(sizes),))


def targets(program):
    return [node.target for node in program.graph.nodes if node.op == "call_function"]


def test_calls_are_captured_under_their_public_names():
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(4, 2), nn.LayerNorm(2)
    )
    program = export(model.eval(), (torch.randn(2, 3, 3, 3),))
    names = "conv2d batch_norm relu flatten linear layer_norm"
    assert [each._opname for each in targets(program)] == names.split()
    assert [node.meta["nn_module_stack"]["4"][0] for node in program.graph.nodes if node.name == "linear"] == ["4"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.view(x.size(0) * 3, -1) / x.shape[0],
        lambda x: x.reshape(x.shape[:1] + torch.Size((2, -1))).sum() / x.numel(),
        lambda x: torch.arange(x.shape[0] // 2 + 1) * 0.5 ** x.shape[0],
        lambda x: x[: x.shape[0] - 1, None, ::2] + x[1:, None, 1::2],
        lambda x: x[x.shape[0] // 2] - x[-1],
        lambda x: x[::-1][::2] + x[-2::-2].sum(),
        lambda x: torch.tensor([x.shape[0], 2, x.sum()]) + torch.as_tensor(x.shape[0]),
        lambda x: torch.zeros(max(x.shape[0], 5), min([x.shape[0], 3])),
        lambda x: torch.full((math.ceil(x.shape[0] / 3), round(x.shape[0] * 0.7)), x.shape[0] % 3),
        lambda x: nn.functional.pad(x, (0, 0, 0, -x.shape[0] % 4)).unflatten(0, (-1, 4)),
        lambda x: x.as_strided((x.shape[0] - 1, 12), x.stride()),
        lambda x: torch.cat([x, x]).shape[0] * x + torch.Size(x.shape).numel(),
        lambda x: (x.shape[0], x.shape[0] > 4, x.shape[0] / 2, None, "text"),
        lambda x: torch.eye(*[x.shape[0]] * 2).tril() @ x.data,
        lambda x: x[x[:, 0] > 0].mean(0) + x.nonzero().shape[0] + x.unique().numel(),
        lambda x: x[: (x[:, 0] > 0).sum()] * x.max().item(),
        lambda x: torch.tensor(x[0].tolist()),
        lambda x: torch.vmap(lambda row: row * row.sum())(x),
        lambda x: torch.add(x, 1, out=torch.empty(0)),
        lambda x: nn.Parameter(x * 2, requires_grad=False) + copy.deepcopy(x),
        lambda x: x.new(x.shape[0], 6).fill_(2) + torch.FloatTensor(x.shape).copy_(x) + torch.Tensor([1.0]),
        lambda x: x + torch.from_numpy(np.ones(6, "f")) * torch.tensor(3).item(),
    ],
)
def test_sizes_and_numbers_that_python_reads_follow_the_input(function):
    graph = exported(function, torch.randn(4, 6)).module()
    for size in 2, 4, 7, 12:
        x = torch.randn(size, 6)
        x[0, 0] = 1
        found, expected = graph(x), function(x)
        assert found == expected if isinstance(expected, tuple) else found.equal(expected)


def test_a_size_is_an_int_to_the_program():
    def function(x):
        assert isinstance(x.shape[0], int) and isinstance(x.shape[0], torch.SymInt) and type(x.shape[1]) is int
        assert torch.compiler.is_exporting() and isinstance(x.shape, torch.Size)
        return x

    exported(function, torch.ones(4, 6))
    assert not torch.compiler.is_exporting() and type(builtins.max) is type(len)


def branches_on_data(x):
    if x.sum() > 0:
        return x
    return -x


@pytest.mark.parametrize(
    "function, reason",
    [
        (branches_on_data, "branches on a value that depends on data(.|\n)*if x.sum"),
        (lambda x: x * int(x.sum()), "depends on data"),
        (lambda x: x if x.nonzero().shape[0] > 3 else -x, "depends on data"),
        (lambda x: x if len(x.unique() * 2) > 3 else -x, "depends on data"),
        (lambda x: x if torch.equal(x, x * 2) else -x, "depends on data"),
        (lambda x: x if torch.rand(()) > 0.5 else -x, "depends on data"),
        (lambda x: x if torch.zeros(6).add_(x[0]).sum() > 0 else -x, "depends on data"),
        (lambda x: torch.from_numpy(x.numpy() + 1), r"numpy\(\)"),
        (lambda x: torch.from_numpy(np.asarray(x) + 1), "elements"),
        (lambda x: torch.from_dlpack(x) + 1, "elements"),
        (lambda x: pickle.loads(pickle.dumps(x)), "elements"),
        (lambda x: x.view(4, 6), r"batch \(dimension 0 of inputs_0\) is to be dynamic, but the program fixes it at 4"),
        (lambda x: x + torch.ones(4, 6), "fixes it at 4"),
        (lambda x: x * len(x), "fixes it at 4"),
        (lambda x: x * math.sqrt(x.shape[0]), "fixes it at 4"),
        (lambda x: x * np.sqrt(x.shape[0]), "fixes it at 4"),
        (lambda x: sum(x[at] for at in range(x.shape[0])), "fixes it at 4"),
        (lambda x: sum(row for row in x), "fixes it at 4"),
        (lambda x: x * {4: 2}[x.shape[0]], "fixes it at 4"),
        (lambda x: x if x.shape[0] < 100 else -x, "another path if batch"),
        (lambda x: torch.autograd.grad(x.requires_grad_().sum(), x)[0], r"grad\(\) cannot"),
    ],
)
def test_what_a_graph_cannot_follow_is_refused_with_its_line(function, reason):
    with pytest.raises(RuntimeError, match=reason) as caught:
        exported(function, torch.ones(4, 6))
    assert __file__ in str(caught.value)


def test_a_refusal_cannot_be_swallowed():
    def function(x):
        try:
            return x * float(x.sum())
        except RuntimeError:
            return x

    with pytest.raises(RuntimeError, match="depends on data"):
        exported(function, torch.ones(4, 6))


@pytest.mark.parametrize(
    "function, good, bad",
    [
        (lambda x: x if x.shape[0] < 100 else -x, 99, 100),
        (lambda x: x if x.shape[0] != 77 else -x, 76, 77),
        (lambda x: x if x.shape[0] > 1 else -x, 2, 1),
        (lambda x: x.sum() if x.numel() else x, 1, 0),
        (lambda x: x.split(3)[-1], 5, 7),
        (lambda x: x.sum() / x[:2].shape[0], 9, 1),
    ],
)
def test_a_graph_raises_at_a_size_that_takes_another_path(function, good, bad):
    graph = exported(function, torch.ones(4, 6), sizes=[{0: Dim.DYNAMIC}]).module()
    assert graph(x := torch.randn(good, 6)).equal(function(x))
    with pytest.raises((RuntimeError, AssertionError)):
        graph(torch.ones(bad, 6))


def test_a_harmless_shortcut_for_size_one_restricts_nothing():
    program = exported(lambda x: x.flip(0).cumsum(0) if x.shape[0] > 1 else x, torch.randn(4, 6))
    assert aten._assert_scalar.default not in targets(program)
    assert program.module()(x := torch.randn(1, 6)).equal(x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (y := nn.functional.avg_pool1d(x.T, 16, ceil_mode=True)).sum() / y.shape[1] * (x.shape[0] < 40),
        lambda x: (
            (y := nn.functional.avg_pool1d(x.T + torch.ones(1, 39)[:, : x.shape[0]], 16, ceil_mode=True)).sum()
            / y.shape[1]
        ),
        lambda x: x.sum() / (y := nn.functional.max_pool1d(x.T, 16)).shape[1] if x.shape[0] < 40 else y,
    ],
)
def test_a_size_that_is_constant_near_the_example_is_not_taken_for_static(function):
    graph = exported(function, torch.ones(20, 6), sizes=[{0: Dim.DYNAMIC}]).module()
    assert_close(graph(x := torch.randn(35, 6)), function(x))


def test_auto_becomes_static_only_where_it_must():
    layer = nn.Linear(6, 2)
    program = exported(lambda x, y: layer(x + y), *torch.ones(2, 6, 6), sizes=[[Dim.AUTO] * 2] * 2)
    shapes = [node.meta["val"].shape for node in program.graph.find_nodes(op="placeholder")[-2:]]
    assert [[type(size) is int for size in shape] for shape in shapes] == [[False, True]] * 2
    assert program.module()(*torch.ones(2, 9, 6)).shape == (9, 2)


def test_derived_dims_ranges_and_dynamic_integers():
    half = Dim("half", min=2, max=10)
    sizes = [{0: half}, {0: 2 * half + 1}, Dim.DYNAMIC]
    graph = exported(lambda x, y, n: x + y[1::2] * n, torch.ones(3), torch.ones(7), 5, sizes=sizes).module()
    assert graph(torch.ones(5), torch.ones(11), 2).tolist() == [3] * 5
    for first, second in (5, 12), (11, 23):
        with pytest.raises((RuntimeError, AssertionError)):
            graph(torch.ones(first), torch.ones(second), 2)


@dataclass
class Pair:
    first: torch.Tensor
    second: torch.Tensor


torch.export.register_dataclass(Pair, serialized_type_name="tests.Pair")


class Nested(nn.Module):
    def forward(self, pair, *, scales, power=1, **others):
        return {"sum": Pair(pair.first * scales["a"][0], pair.second**power), "other": others["extra"]}


def test_inputs_and_outputs_may_be_nested_and_named():
    def call(size):
        return (Pair(*torch.randn(2, size)),), {
            "scales": {"a": [torch.randn(size)]},
            "power": 2,
            "extra": torch.ones(1),
        }

    size, (args, kwargs) = Dim("size"), call(3)
    by_tensor = torch.export.ShapesCollection()
    for tensor in args[0].first, args[0].second, kwargs["scales"]["a"][0]:
        by_tensor[tensor] = {0: size}
    examples = torch.export.AdditionalInputs()
    examples.add(*call(4))
    by_name = {"pair": [[size], [size]], "scales": {"a": [{0: size}]}, "power": None, "extra": None}
    for shapes in by_name, tuple(by_name.values()), by_tensor, examples:
        graph, (other, named) = export(Nested(), args, kwargs, dynamic_shapes=shapes).module(), call(5)
        assert_close(vars(graph(*other, **named)["sum"]), vars(Nested()(*other, **named)["sum"]))


@pytest.mark.parametrize(
    "inputs, shapes, error",
    [
        (torch.ones(2), None, "tuple"),
        ((torch.ones(2, 2),), {"x": {0: Dim("a")}}, "keys"),
        ((torch.ones(2, 2),), ({2: Dim("a")},), "2 dimensions"),
        ((torch.ones(2, 2),), ({0: 3},), "cannot be 3"),
        ((torch.ones(2, 2),), ({0: Dim("a", min=3)},), "outside its range"),
        ((torch.ones(3, 2),), ([Dim("a")] * 2,), "cannot be in this example"),
        ((object(),), None, "object"),
    ],
)
def test_bad_arguments_are_refused(inputs, shapes, error):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=error):
        export(nn.ReLU(), inputs, dynamic_shapes=shapes)


def test_buffers_are_written_by_the_graph_and_not_by_export():
    def step(self, x):
        self.cache[self.length + torch.arange(x.shape[0])] = x
        self.length = self.length + x.shape[0]
        return self.norm(x.mul_(2)).sum() + self.cache.sum(0) * torch.tensor([1.0, 2.0]).mul_(2)

    model = Program(step, cache=torch.zeros(9, 2), length=torch.tensor(0), norm=nn.BatchNorm1d(2))
    before, example, seed = copy.deepcopy(model), torch.ones(3, 2), torch.get_rng_state()
    graph = copy.deepcopy(export(model, (example,), dynamic_shapes=(({0: Dim("n", max=9)},),)).module())
    assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    assert example.eq(1).all() and seed.equal(torch.get_rng_state())
    for size in 2, 4:
        x = torch.randn(size, 2)
        assert_close(graph(x.clone()), before(x))
    assert_close(graph.state_dict(), before.state_dict())


def test_state_outside_buffers_is_not_lost_in_silence():
    count = torch.zeros(1)
    with pytest.raises(RuntimeError, match="register it as a buffer"):
        exported(lambda x: x + count.add_(1), torch.ones(2))
    with pytest.raises(RuntimeError, match="another shape"):
        exported(lambda self, x: setattr(self, "kept", x.sum()), torch.ones(2), kept=torch.ones(3))
    with pytest.warns(UserWarning, match="assigned to last"):
        exported(lambda self, x: setattr(self, "last", x), torch.ones(2))
    assert count == 0


def test_gradients_follow_no_grad_and_functions():
    class Twice(torch.autograd.Function):
        forward = backward = staticmethod(lambda ctx, x: x * 2)

    def function(x):
        with torch.no_grad():
            scale = x.exp()
        return (Twice.apply(x) * scale * x.contiguous()).sum()

    x = torch.randn(3, requires_grad=True)
    graph = exported(function, torch.ones(2)).module()
    assert_close(torch.autograd.grad(graph(x), x), torch.autograd.grad(function(x), x))


def test_autocast_becomes_casts():
    def function(x):
        with torch.autocast("cpu"):
            return x @ x.T

    assert exported(function, torch.ones(2, 3)).module()(x := torch.randn(4, 3)).equal(function(x))


def test_checks_of_data_become_assertions():
    def function(x):
        count = x.sum().long().item()
        torch._check(count > 0)
        torch._assert(x.max() < 5, "too large")
        return torch.ones(count) if count >= 1 else None

    graph = exported(function, torch.ones(2)).module()
    assert graph(torch.ones(3)).shape == (3,)
    for bad in torch.zeros(2), torch.full((2,), 5.0):
        with pytest.raises(RuntimeError):
            graph(bad)


def test_cond_and_while_loop_keep_every_path():
    def function(self, x):
        def halve(count, y):
            return count + 1, torch.cond(y.min() < 0, lambda: y.abs(), lambda: y / self.rate / x.shape[0])

        count, y = torch.while_loop(lambda count, y: y.abs().max() > 1, halve, (torch.tensor(0), x))
        return count, torch.cond(x.shape[0] > 3, lambda a: {"a": a[:2]}, lambda a: {"a": a + self.layer(a)}, (y,))["a"]

    model = Program(function, rate=torch.tensor(2.0), layer=nn.Linear(2, 2))
    graph = export(model, (torch.ones(4, 2),), dynamic_shapes=(({0: Dim("n")},),)).module()
    for x in torch.zeros(2, 2), torch.full((3, 2), -100.0), torch.full((6, 2), 1e4):
        assert_close(graph(x), model(x))


@pytest.mark.parametrize(
    "function, reason",
    [
        (lambda x: torch.cond(x.any(), lambda: x, lambda: x.long()), "alike"),
        (lambda x: torch.cond(x.any(), lambda: x, lambda: (x, x)), "same structure"),
        (lambda x: torch.cond(x.any(), lambda: x.add_(1), lambda: x), "must not write"),
        (lambda x: torch.while_loop(lambda y: y.sum() < 9, lambda y: (torch.cat([y, y]),), (x,)), "keep the shapes"),
    ],
)
def test_branches_and_loops_that_do_not_fit_are_refused(function, reason):
    with pytest.raises(RuntimeError, match=reason):
        exported(function, torch.ones(2))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_packed_sequences_follow_their_lengths(kind):
    def function(self, x, lengths):
        packed = pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(self.layer(packed)[0], batch_first=True)

    model, batch = Program(function, layer=kind(3, 4, bidirectional=True)), Dim("batch")
    shapes = (({0: batch, 1: Dim("steps")}, {0: batch}),)
    graph = export(model, (torch.randn(2, 5, 3), torch.tensor([3, 5])), dynamic_shapes=shapes).module()
    inputs = torch.randn(3, 8, 3), torch.tensor([2, 7, 4])
    assert_close(graph(*inputs), model(*inputs))


def test_a_custom_operator_stays_one_node():
    @torch.library.custom_op("exported::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(np.tile(x.numpy(), 2))

    program = exported(lambda x: (y := twice(x)) / y.shape[0], torch.ones(2))
    assert torch.ops.exported.twice.default in targets(program)
    assert program.module()(torch.ones(4)).tolist() == [0.125] * 8


def test_other_threads_are_not_captured():
    def function(x):
        thread = threading.Thread(target=lambda: seen.append(type((torch.ones(2) + 1).shape[0])))
        thread.start()
        thread.join()
        return x + 1

    seen = []
    assert targets(exported(function, torch.ones(2))) == [aten.add.Tensor] and seen == [int]


def test_a_backend_gets_each_new_graph_and_runs_in_its_place():
    def backend(graph, inputs):
        graphs.append(graph)
        return lambda *inputs: [each + 100 for each in graph(*inputs)]

    graphs, model = [], nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Dropout())
    plain = copy.deepcopy(model)
    compiled = torch.compile(model, backend=backend)
    for size in 4, 4, 5:
        x = torch.randn(size, 2)
        with torch.random.fork_rng():
            expected = plain(x)
        assert_close(found := compiled(x), expected + 100)
        found.sum().backward(), expected.sum().backward()
    assert len(graphs) == 2 and aten.linear.default in [node.target for node in graphs[0].graph.nodes]
    assert_close(model.state_dict(), plain.state_dict())
    assert_close(model[0].weight.grad, plain[0].weight.grad)


def test_a_backend_sees_the_branch_of_each_call():
    compiled = torch.compile(branches_on_data, backend=lambda graph, inputs: graph.forward)
    assert [compiled(torch.tensor(value)).item() for value in (1.0, -2.0, 3.0)] == [1, 2, 3]
