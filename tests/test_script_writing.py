"""Traced, scripted and frozen modules compute what the Python does: here, from a file, and in PyTorch."""

import copy
import io
import math
import pickle
import random
import warnings
from typing import NamedTuple

import numpy as np
import pytest
import torch

import rushlight
from rushlight import Tensor, jit, nn, randn
from rushlight.nn import functional as F
from rushlight.utils._pytree import tree_flatten, tree_map_only

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "error::rushlight.jit.TracerWarning")
FAILURES = RuntimeError, torch.jit.Error


@pytest.fixture(autouse=True)
def seed():
    rushlight.manual_seed(0)


def assert_same(found, expected):
    found, expected = (tree_flatten(each)[0] for each in (found, expected))
    assert len(found) == len(expected)
    for a, b in zip(found, expected, strict=True):
        if isinstance(b, Tensor):
            assert (str(a.dtype), tuple(a.shape)) == (str(b.dtype), tuple(b.shape))
            np.testing.assert_allclose(a.detach().numpy(), b.detach().numpy(), 1e-4, 1e-5)
        else:
            assert type(a) is type(b) and a == pytest.approx(b)


def reloaded(script):
    """By us, and by PyTorch."""
    data = script.save_to_buffer()
    return jit.load(io.BytesIO(data)), torch.jit.load(io.BytesIO(data))


def call(function, *arguments, **keywords):
    """With copies of the tensors, in the function's own library."""
    is_theirs = type(function).__module__.startswith("torch")
    convert = (lambda each: torch.tensor(each.detach().numpy())) if is_theirs else Tensor.clone
    arguments, keywords = tree_map_only(Tensor, convert, (arguments, keywords))
    return function(*arguments, **keywords)


def check(script, python, *calls):
    for function in script, *reloaded(script):
        for arguments in calls:
            assert_same(call(function, *arguments), call(python, *arguments))


def module_of(forward, **members):
    module = type("Net", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(module, name, member)
    return module.eval()


def convolutional():
    def forward(self, x):
        x = F.max_pool2d(self.body(x).relu(), 2)
        return self.head(x.view(x.size(0), -1)) * 2

    return module_of(
        forward, body=nn.Sequential(nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.Dropout()), head=nn.Linear(54, 4)
    )


class Pair(NamedTuple):
    low: Tensor
    high: Tensor


# What a trace and a script both are.

CAPTURES = {"trace": jit.trace, "script": lambda module, example: jit.script(module)}
either = pytest.mark.parametrize("capture", CAPTURES.values(), ids=CAPTURES)


def attend(self, x):
    batch, steps, width = x.shape
    q, k, v = (each.view(batch, steps, 2, width // 2).transpose(1, 2) for each in self.qkv(x).chunk(3, dim=2))
    scores = (q @ k.transpose(-2, -1)).masked_fill(self.mask[:steps, :steps] == 0, -math.inf)
    return (scores.softmax(-1) @ v).transpose(1, 2).reshape(*x.shape[:-1], -1)


def write(self, x):
    y = rushlight.zeros(x.size(0), 4, dtype=x.dtype, device=x.device)
    y[:, 1:3] = x[..., :2]
    y[y > 0.5] = -1
    rushlight._assert(x.dim() == 2, f"not a matrix: {x.shape}")
    y += rushlight.arange(y.size(1)) + rushlight.tensor([1.0, 2, 3, 4]).mul_(2)
    return 1 - y[:, [0, 2]], 2 / x[None, -1, ::2], (x > 0) + True


def upsample(self, x):
    small = F.adaptive_avg_pool2d(x, (2, 2))
    return F.interpolate(small, size=x.shape[2:], mode="bilinear") + F.normalize(F.pad(x, (0, 0), value=math.nan))


MODELS = {
    "convolutional": (convolutional, [(2, 3, 8, 8)], [(5, 3, 8, 8)]),
    "attention": (
        lambda: module_of(attend, qkv=nn.Linear(4, 12), mask=nn.Buffer(rushlight.ones(9, 9).tril())),
        [(2, 3, 4)], [(3, 7, 4)],
    ),
    "writes": (lambda: module_of(write), [(2, 3)], [(5, 6)]),
    "upsampling": (lambda: module_of(upsample), [(1, 2, 4, 4)], [(2, 3, 6, 8)]),
    "lstm": (lambda: nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True), [(2, 5, 3)], [(4, 2, 3)]),
    "gru": (lambda: nn.GRU(3, 4), [(5, 2, 3), (1, 2, 4)], [(3, 6, 3), (1, 6, 4)]),
    "cell": (lambda: nn.LSTMCell(3, 4), [(2, 3)], [(5, 3)]),
    "heads": (
        lambda: nn.MultiheadAttention(4, 2), [(3, 2, 4), (5, 2, 4), (5, 2, 4)], [(2, 3, 4), (6, 3, 4), (6, 3, 4)],
    ),
    "encoder": (lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), [(2, 3, 4)], [(3, 5, 4)]),
    "layers": (
        lambda: nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 4), nn.PReLU(), nn.InstanceNorm2d(4),
            nn.Upsample(scale_factor=2), nn.ConvTranspose2d(4, 4, 2), nn.PixelShuffle(2), nn.ReLU6(inplace=True),
            nn.AdaptiveMaxPool2d(3), nn.Flatten(), nn.LayerNorm(9),
            nn.utils.parametrizations.weight_norm(nn.Linear(9, 3)), nn.LogSoftmax(1),
        ),
        [(2, 2, 4, 4)], [(3, 2, 5, 6)],
    ),
}  # fmt: skip


@either
@pytest.mark.parametrize("name", MODELS)
def test_models_serve_other_sizes(name, capture):
    make, *shapes = MODELS[name]
    model, (example, other) = make().eval(), ([randn(shape) for shape in each] for each in shapes)
    script = capture(model, tuple(example))
    check(script, model, example, other)
    check(jit.freeze(script), model, other)
    assert (
        list(script.state_dict())
        == list(jit.load(io.BytesIO(script.save_to_buffer())).state_dict())
        == list(model.state_dict())
    )


@either
def test_it_shares_the_parameters_and_trains(capture):
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
    model[2].weight = model[0].weight
    script, x = capture(model, randn(2, 3)), randn(4, 3)
    assert isinstance(script, jit.ScriptModule) and list(map(id, script.parameters())) == list(
        map(id, model.parameters())
    )
    expected = rushlight.autograd.grad(model(x).sum(), list(model.parameters()))
    for each in script, reloaded(script)[0]:
        assert_same(rushlight.autograd.grad(each(x).sum(), list(each.parameters())), expected)
    assert_same(copy.deepcopy(script)(x), model(x))


@either
def test_names_and_strings_stay_what_they_are(capture):
    def forward(self, torch, ops):
        return self.layers['a"b\n)'](torch) + self.layers["class"](ops) + self.größe

    layers = nn.ModuleDict({'a"b\n)': nn.Linear(2, 2), "class": nn.Linear(2, 2)})
    model = module_of(forward, layers=layers, note='"\\\n\0é', größe=nn.Parameter(randn(2)))
    type(model).__name__ = "a class:\n"
    check(script := capture(model, (randn(2), randn(2))), model, (randn(3, 2), randn(2)))
    assert list(reloaded(script)[1].state_dict()) == list(model.state_dict())


@either
def test_control_flow_operators(capture):
    def forward(self, x):
        return rushlight.cond(x.sum() > 0, lambda x: self.layer(x), lambda x: x * x.size(0), (x,))

    model = module_of(forward, layer=nn.Linear(2, 2))
    check(capture(model, randn(1, 2)), model, [randn(3, 2).abs()], [-randn(3, 2).abs()])


@either
def test_random_draws_are_made_on_each_call(capture):
    script = capture(module_of(lambda self, x: x + rushlight.rand(3)), rushlight.zeros(3))
    for each in reloaded(script):
        assert (call(each, rushlight.zeros(3)) != call(each, rushlight.zeros(3))).all()


# Traces.


def test_a_trace_keeps_the_mode_and_python_values():
    model, x = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout()).eval(), randn(16, 8)
    traced, before = jit.trace(model, x), model(x)
    model.train()
    assert traced(x).equal(before) and traced.train()(x).equal(before)
    traces = [jit.trace(func=lambda x: x * k, example_inputs=rushlight.ones(1)) for k in (1, 2, 3)]  # noqa: B023
    assert [each(rushlight.ones(1)).item() for each in traces] == [1, 2, 3]
    assert jit.trace(lambda x: -x, x).code == "def <lambda>(x: Tensor) -> Tensor:\n  _0 = torch.neg(x)\n  return _0\n"


def test_the_check_leaves_no_mark():
    norm, x = nn.BatchNorm1d(2), randn(4, 2)
    traced = jit.trace(nn.Sequential(norm, nn.Dropout()), x)
    assert norm.num_batches_tracked == 1
    traced(x)
    assert norm.num_batches_tracked == 2


def test_nested_and_named_inputs_and_results():
    def function(pair, items, table):
        return {"a": [pair[0] + pair[1][0], items[1]], "b": [table['k"\n'] * items[0].size(0)]}

    def inputs(size):
        return (randn(size), (randn(size),)), [randn(size), randn(size)], {'k"\n': randn(size)}

    check(traced := jit.trace(function, inputs(2), strict=False), function, inputs(3))
    with pytest.raises(RuntimeError, match="unpack"):
        traced(inputs(2)[0], [randn(2)] * 3, inputs(2)[2])
    model = module_of(lambda self, a=None, b=None, c=None: Pair(a - c, c))
    traced = jit.trace(model.forward, example_kwarg_inputs={"c": randn(2), "a": randn(2)})
    for each in traced, *reloaded(traced):
        assert call(each, a=rushlight.ones(1), c=rushlight.zeros(1)).low.tolist() == [1]


def test_several_methods():
    model = module_of(lambda self, x: self.layer(x), layer=nn.Linear(2, 2))
    type(model).encode = lambda self, x, y: (self.layer(x) * y, x.size(0))
    traced = jit.trace_module(model, {"forward": randn(1, 2), "encode": (randn(1, 2), randn(2))})
    x, y = randn(3, 2), randn(2)
    for each in traced, *reloaded(traced):
        assert_same(call(each.encode, x, y), (model(x) * y, rushlight.tensor(3)))
    with pytest.raises(AttributeError, match="trace_module"):
        jit.trace(model.encode, (x, y))
    with pytest.raises(AttributeError, match="no forward"):
        traced.layer(x)


def test_a_loop_operator_in_a_trace():
    def function(x):
        return rushlight.while_loop(
            lambda i, a, b: i < x.size(0), lambda i, a, b: (i + 1, b, a + b), (rushlight.tensor(0), x, x * 2)
        )

    check(jit.trace(function, randn(2)), function, [randn(5)])


def test_a_trace_warns_and_checks():
    def branch(x):
        return x if x.sum() > 0 else -x

    with pytest.warns(jit.TracerWarning, match="Python boolean") as caught:
        jit.trace(branch, rushlight.ones(2))
    assert (caught[0].filename, caught[0].lineno) == (__file__, branch.__code__.co_firstlineno + 1)
    with warnings.catch_warnings(action="ignore"):
        with pytest.raises(jit.TracingCheckError, match="neg"):
            jit.trace(branch, rushlight.ones(2), check_inputs=[(-rushlight.ones(2),)])
        with pytest.raises(jit.TracingCheckError, match=r"CONSTANTS\.c0"):
            jit.trace(lambda x: x + rushlight.from_numpy(np.random.default_rng().random(2)), randn(2))
    with pytest.warns(jit.TracerWarning, match="list"):
        jit.trace(lambda x: [x], randn(1))


def test_a_trace_that_gives_other_results_warns():
    class Unseen(rushlight.autograd.Function):
        @staticmethod
        def forward(context, x):
            array[:] += 1
            return x + shared

    shared = rushlight.from_numpy(array := np.zeros(1, "float32"))
    with pytest.warns(jit.TracerWarning, match="does not match"):
        jit.trace(lambda x: Unseen.apply(x) + Unseen.apply(x), randn(1))


@pytest.mark.parametrize(
    ("function", "example", "message"),
    [
        (lambda x, k: x * k, (randn(1), 2), "an input is a int"),
        (lambda x: None, randn(1), "holds a NoneType"),
        (lambda x: {"a": x}, randn(1), "strict=False"),
        (lambda x: x, None, "example_inputs"),
    ],
)
def test_what_a_trace_refuses(function, example, message):
    with pytest.raises(RuntimeError, match=message):
        jit.trace(function, example)


def test_a_program_can_tell_that_it_is_traced():
    seen = []
    jit.trace(
        lambda x: seen.append((jit.is_tracing(), bool(rushlight._C._get_tracing_state()))) or x,
        randn(1),
        check_trace=False,
    )
    assert seen == [(True, True)] and not jit.is_tracing() and rushlight._C._get_tracing_state() is None


def test_scripts_inside_a_trace_keep_their_branches_and_loops(tmp_path):
    @jit.script_if_tracing
    def shift(x, by: int):
        return (x + by, 1) if x.size(0) > 2 else (x * rushlight.tensor([2.0, 3.0]), 2)

    unit = torch.jit.CompilationUnit("def f(x):\n  for i in range(x.size(0)):\n    x = x + i\n  return x\n")
    members = {
        "loaded": jit.load(io.BytesIO(unit.f.save_to_buffer())),
        "scripted": jit.script(module_of(lambda self, x: self.layer(x) if x.sum() > 0 else -x, layer=nn.Linear(2, 2))),
        "traced": jit.trace(nn.Linear(2, 2), randn(2)),
    }

    def forward(self, x):
        y, factor = shift(self.loaded(x), x.size(1))
        return self.traced(self.scripted(x) + y * factor)

    model = module_of(forward, **members)
    traced = jit.trace(model, rushlight.ones(2, 2))
    check(traced, model, [-rushlight.ones(4, 2)], [rushlight.ones(1, 2)])
    check(jit.freeze(traced), model, [-rushlight.ones(4, 2)])
    assert list(map(id, traced.parameters())) == list(map(id, model.parameters()))


# Scripts.


def test_a_script_has_its_own_mode():
    model = convolutional().train()
    script = jit.script(obj=model).eval()
    assert model.training and model.body[2].training and not script.body[2].training
    assert script.original_name == "Net" and jit.script(script) is script
    assert len(jit.script(model.body)) == 3 and jit.script(Pair) is Pair


@jit.script
def doubled(x, factor: float = 2.0):
    """Its own words."""
    return x * factor


def test_a_scripted_function_is_the_function():
    assert (doubled.__name__, doubled.__doc__, doubled("a", 2)) == ("doubled", "Its own words.", "aa")
    assert pickle.loads(pickle.dumps(doubled)) is copy.deepcopy(doubled) is doubled
    assert doubled.code.startswith("def doubled(x: Tensor,\n    factor: float=2.0) -> Tensor:")
    assert_same(pickle.loads(pickle.dumps(jit.script(nn.Tanh())))(rushlight.zeros(1)), rushlight.zeros(1))


def test_the_mode_of_a_loaded_script_can_change():
    def forward(self, x):
        return self.dropout(self.norm(x)) + (1 if self.training is True else 0)

    def make():
        return module_of(forward, norm=nn.BatchNorm1d(2, momentum=None), dropout=nn.Dropout(1.0)), randn(5, 2)

    for each in reloaded(jit.script(make()[0])):
        model, x = make()
        for mode in True, True, False:
            assert_same(call(each.train(mode), x), model.train(mode)(x))
        assert_same(dict(each.state_dict()), dict(model.state_dict()))


def test_branches_arguments_and_checks():
    def forward(self, x, scale: int = 2, bias: Tensor | None = None, *, how: str = "sum", sizes: list[int] = (1, -1)):
        assert x.dim() < 3, "too many"
        if bias is not None:
            x = x + bias
        if x.dtype == rushlight.int64 or x.max() > 10:
            return x, None
        y = x.view(sizes) / math.sqrt(x.size(-1)) + float(len(x)) + max(scale, int(x.sum()))
        return (y.sum() if how == "sum" else y), scale * 2

    model, x = module_of(forward), randn(2, 3)
    check(script := jit.script(model), model, [x], [x * 100], [x.long(), 3], [x, 3, x])
    for each in reloaded(script):
        assert_same(call(each, x, how="none", sizes=[3, 2]), model(x, how="none", sizes=[3, 2]))
        with pytest.raises(FAILURES, match="AssertionError: too many"):
            call(each, randn(1, 1, 1))


def test_containers_as_arguments():
    def function(pair: Pair, table: dict[str, Tensor], items: list[Tensor]):
        extra = table["b"] if "b" in table else items[-1]
        return {"sum": pair.low + pair.high + extra, "all": rushlight.cat(items)}

    pair = Pair(randn(2), randn(2))
    check(
        jit.script(function),
        function,
        (pair, {"b": randn(2)}, [randn(1)]),
        (pair, {"a": randn(2)}, [randn(3), randn(2)]),
    )


@pytest.fixture
def unoptimized():
    """PyTorch's optimizer takes seconds over many branches."""
    with torch.jit.optimized_execution(False):
        yield


def test_masks_and_states_of_layers(unoptimized):
    model, x = nn.Transformer(4, 2, 1, 1, 8, batch_first=True).eval(), randn(2, 3, 4)
    causal, padding = model.generate_square_subsequent_mask(3), rushlight.tensor([[False, False, True], [False] * 3])
    check(
        script := jit.load(io.BytesIO(jit.script(model).save_to_buffer())),
        model,
        (x, x),
        (x[0], x[1]),
        (x, x, None, causal, None, padding),
    )
    with pytest.raises(jit.Error, match="only for tgt_is_causal=None"):
        script(x, x, tgt_is_causal=False)
    lstm = nn.LSTM(4, 5)
    check(jit.script(lstm), lstm, (x, (randn(1, 3, 5), randn(1, 3, 5))), (x[0],))


def test_exported_methods_settings_and_state():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.labels, self.sizes, self.total = ["a", 'b"'], {"a": 1}, rushlight.zeros(2)
            self.register_buffer("calls", rushlight.zeros(()))

        def forward(self, x):
            before, self.total = self.total, self.total + x
            self.calls += 1
            return before

        @jit.export
        def mean(self, unit: float):
            return self.total / self.calls * unit

    for each in reloaded(jit.script(Counter())):
        assert [call(each, rushlight.ones(2) * k).tolist() for k in (1, 3)] == [[0, 0], [1, 1]]
        assert (each.mean(10).tolist(), each.labels, each.sizes) == ([20, 20], ["a", 'b"'], {"a": 1})


def test_a_programs_own_script_module_saves():
    class Scaled(jit.ScriptModule):
        @jit.script_method
        def forward(self, x):
            with rushlight.no_grad():
                factor = x.abs().max()
            return x / factor

    check(model := Scaled(), model, [randn(3)])
    reloaded(model)[0](x := rushlight.tensor([2.0, 4.0], requires_grad=True)).sum().backward()
    assert x.grad.tolist() == [0.25, 0.25]


def loops(self, x):
    for _ in range(x.size(0)):
        x = x + 1
    return x


def converges(self, x):
    while x.sum() < 10:
        x = x * 2
    return x


def counts(self, x):
    self.count += 1
    return x


def hides(self, x):
    try:
        return rushlight.from_numpy(x.numpy())
    except Exception:
        return x


def remembers(self, x):
    self.seen.append(x)
    return x


@pytest.mark.parametrize(
    ("forward", "line"),
    [
        (loops, r"for _ in range\(x.size\(0\)\)"),
        (converges, r"while x.sum\(\) < 10"),
        (counts, r"self.count \+= 1"),
        (hides, r"x.numpy\(\)"),
        (remembers, r"changes seen.*\n.*\n.*def remembers"),
        (lambda self, x: x * random.random(), "state of `random`"),
        (lambda self, x: [-each for each in x], "each for each in x"),
        (lambda self, x: x * np.sqrt(x.size(0)), r"np.sqrt"),
    ],
)
def test_what_cannot_be_captured_runs_but_is_not_saved(forward, line, tmp_path):
    script = jit.script(module_of(forward, count=0, seen=[]))
    script(rushlight.ones(2))
    with pytest.raises(RuntimeError, match=line) as caught:
        script.save(tmp_path / "model.pt")
    assert __file__ in str(caught.value) and not list(tmp_path.iterdir())
    assert not {"int", "len"} & globals().keys() and globals()["math"].__spec__.origin


# Frozen modules.


@pytest.mark.parametrize("capture", [*CAPTURES.values(), lambda *given: reloaded(jit.script(given[0]))[0]])
def test_a_frozen_module_is_a_snapshot(capture):
    model, x = convolutional(), randn(2, 3, 8, 8)
    script, before = capture(model, x), model(x)
    frozen = jit.freeze(mod=script, preserved_attrs=["head.weight"])
    for each in script.parameters():
        each.data += 1
    assert not list(frozen.parameters()) and not frozen.state_dict() and not frozen(x).requires_grad
    for each in frozen, *reloaded(frozen):
        assert_same(call(each.train(), x), before)
    with pytest.raises(RuntimeError, match="does not have"):
        jit.freeze(script, ["nothing"])
    with pytest.raises(RuntimeError, match="eval"):
        jit.freeze(script.train())
    with pytest.raises(RuntimeError, match="ScriptModule"):
        jit.freeze(model)
    assert_same(jit.optimize_for_inference(script)(x), script(x))


def test_pytorchs_script_is_frozen():
    theirs = torch.jit.script(
        torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2), torch.nn.Dropout()).eval()
    )
    ours = jit.load(io.BytesIO(theirs.save_to_buffer()))
    check(jit.freeze(ours), ours, [randn(3, 2)])


def test_a_trace_checks_the_path_of_a_script_that_it_could_not_keep():
    @jit.script
    def halved_total(rows):
        total = rows[0]
        for at in range(1, rows.size(0)):
            total = total + rows[at]
        while total.sum() > 10:
            total = total / 2
        return total

    traced = jit.trace(lambda rows: halved_total(rows) + 1, rushlight.ones(3, 4))
    assert traced(rushlight.ones(3, 5)).tolist() == [2.5] * 5
    for rows in rushlight.ones(4, 4), rushlight.zeros(3, 4):
        with pytest.raises(Exception, match="the trace does not serve"):
            traced(rows)


def test_a_size_that_never_varies_serves_as_a_tensor_in_a_trace():
    weight = rushlight.ones(3, 5)
    traced = jit.trace(lambda x: (y := x @ weight) * rushlight.ceil(y.size(1) / 2), rushlight.ones(2, 3))
    assert traced(rushlight.ones(1, 3)).tolist() == [[9.0] * 5]
