"""Frozen modules, and exported programs under `compile`, run through plans that give eager mode's values."""

import copy
import io
import math
import os
import random
import threading

import pytest

import rushlight as torch
from rushlight import _core, nn
from rushlight._graph.plan import plan as planning
from rushlight._graph.plan.exported import PlannedProgram
from rushlight.export import Dim
from rushlight.nn import functional as F
from rushlight.testing import assert_close
from tests.capturing import REFUSED, all_dynamic, samples_of
from tests.table import HOT, ROWS
from tests.test_export import Program
from tests.test_operators import during

pytestmark = pytest.mark.filterwarnings("ignore")
SEED, PROGRAMS = int(os.environ.get("RUSHLIGHT_SEED", "0")), int(os.environ.get("RUSHLIGHT_PROGRAMS", "60"))


def frozen(model, *example):
    module = torch.jit.freeze(torch.jit.trace(model.eval(), example, check_trace=False))
    for _ in range(2):
        module(*example)
    return module


def compiled(model, *example):
    sizes = tuple([Dim.AUTO] * each.ndim for each in example)
    shapes = (sizes,) if isinstance(model, Program) else sizes
    module = torch.compile(torch.export.export(model.eval(), example, dynamic_shapes=shapes).module())
    with torch.no_grad():
        module(*example)
    return module


each_way = pytest.mark.parametrize("prepare", [frozen, compiled])


def plan_of(module):
    if isinstance(module, torch.jit.ScriptModule):
        return module._plans["forward"]._plans[0][1]
    return module._tapes[PlannedProgram]._plan


def calls_of(module):
    nodes = plan_of(module).module.graph.nodes
    return [
        getattr(node.target, "_opname", None) or node.target.__name__ for node in nodes if node.op == "call_function"
    ]


def steps_of(module):
    return _core.cpu.tape_size([*plan_of(module).tapes.values()][-1].native)[0]


@torch.no_grad()
def check(module, model, *shapes, dtype=torch.float32):
    """The first call at a size is recorded, and the next are replayed on other values."""
    for _ in range(3):
        inputs = [torch.randn(shape, dtype=dtype) for shape in shapes]
        found, expected = module(*inputs), model(*inputs)
        rounding = 2e-4 if dtype is torch.float32 else 5e-2
        for ours, theirs in zip(
            *(each if isinstance(each, tuple) else (each,) for each in (found, expected)), strict=True
        ):
            assert_close(ours, theirs, rtol=rounding, atol=rounding * theirs.abs().max().item())
            assert ours.is_contiguous() or not theirs.is_contiguous()


def trained(model):
    with torch.no_grad():
        for each in *model.parameters(), *(each for each in model.buffers() if each.is_floating_point()):
            each.add_(0.3 * torch.rand(each.shape))
    return model


def residual_block(self, x):
    y = F.relu6(self.norm(self.first(F.pad(x, (0, 1, 0, 1)))), inplace=True)
    z = self.second(y) * self.gain
    z += y
    return z.relu_().flatten(1), F.adaptive_avg_pool2d(y, 1).view(y.size(0), -1)


def test_a_convolution_takes_in_its_padding_norm_residual_and_activation():
    layers = {"first": nn.Conv2d(3, 8, 3, 2), "norm": nn.BatchNorm2d(8), "second": nn.Conv2d(8, 8, 3, padding=1)}
    model = trained(Program(residual_block, gain=torch.randn(8, 1, 1), **layers))
    module = frozen(model, torch.randn(2, 3, 8, 8))
    check(module, model, (3, 3, 11, 14))
    assert calls_of(module).count("convolve") == 2
    assert not {"pad", "batch_norm", "hardtanh", "relu6", "mul", "add", "relu"} & set(calls_of(module))


@each_way
@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize(("layer", "taps", "size"), [(nn.Conv1d, 4, (11,)), (nn.Conv2d, (2, 5), (9, 14))])
def test_padding_by_name_is_taken_in(prepare, padding, layer, taps, size):
    model = nn.Sequential(layer(4, 16, taps, padding=padding), nn.ReLU(), layer(16, 8, 2, padding=padding, dilation=3))
    module = prepare(model, torch.randn(2, 4, *size))
    assert calls_of(module).count("convolve") == 2 or "convolve_chain" in calls_of(module)
    check(module, model, (3, 4, *(each + 3 for each in size)))


@pytest.mark.parametrize("shape", [(3, 6), (3, 6, 5), (3, 6, 5, 4)])
@pytest.mark.parametrize("affine", [True, False])
def test_a_batch_norm_by_itself_fuses_with_its_activation(shape, affine):
    norm = (nn.BatchNorm2d if len(shape) == 4 else nn.BatchNorm1d)(6, affine=affine)
    model = trained(nn.Sequential(norm, nn.ReLU()))
    module = frozen(model, torch.randn(shape))
    assert "batch_norm" not in calls_of(module)
    check(module, model, (4, *shape[1:]))
    with pytest.raises(RuntimeError):
        module(torch.randn(3, 1, *shape[2:]))


def written_out_layer(self, x):
    centred = x - x.mean(-1, keepdim=True)
    normal = self.gain * (centred / (centred.pow(2).mean(-1, keepdim=True) + 1e-5).sqrt()) + self.shift
    query, key, value = (each(normal).view(*x.shape[:2], -1, 8).transpose(1, 2) for each in self.projections)
    key, value = (each[:, :, None].expand(-1, 2, 2, -1, 8).reshape(x.size(0), 4, -1, 8) for each in (key, value))
    scores = query @ key.transpose(-1, -2) / math.sqrt(8)
    is_later = torch.ones(x.size(1), x.size(1), dtype=torch.bool).triu(1)
    weights = self.dropout(scores.masked_fill(is_later, -math.inf).softmax(-1, dtype=torch.float32).to(x.dtype))
    x = x + self.out((weights @ value).transpose(1, 2).contiguous().view(x.shape))
    wide = x.float()
    y = self.up(self.gain * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype))
    return 0.5 * y * (1 + torch.tanh(0.79788456 * (y + 0.044715 * y**3)))


def transformer_layer():
    projections = nn.ModuleList(nn.Linear(32, width) for width in (32, 16, 16))
    layers = {"projections": projections, "out": nn.Linear(32, 32), "up": nn.Linear(32, 48), "dropout": nn.Dropout()}
    return Program(written_out_layer, gain=torch.rand(32), shift=torch.randn(32), **layers).eval()


@each_way
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_attention_norms_and_activations_are_recognised(prepare, dtype):
    module = prepare(model := transformer_layer().to(dtype), torch.randn(2, 5, 32, dtype=dtype))
    for shape in (2, 5, 32), (3, 17, 32):
        check(module, model, shape, dtype=dtype)
    calls = calls_of(module)
    assert [calls.count(name) for name in ("attend", "standardize", "grouped_heads")] == [1, 2, 2]
    assert calls.count("linear") == (3 if prepare is frozen else 5) and not {"tanh", "softmax"} & set(calls)
    assert steps_of(module) > 0


def random_program(rng):
    """Layers, views, writes and arithmetic on images, each of which may use any earlier value."""
    activations = [F.relu, F.relu6, F.silu, F.gelu, F.hardswish, torch.sigmoid, torch.relu_, lambda x: x * x.tanh()]
    layers = [
        lambda: nn.Conv2d(6, 6, 3, padding=1, groups=rng.choice([1, 2, 6]), bias=rng.random() < 0.5),
        lambda: nn.Conv2d(6, 6, 1),
        lambda: nn.Conv2d(6, 6, (3, 1), padding=(2, 0), dilation=2),
        lambda: nn.BatchNorm2d(6),
        lambda: nn.Linear(7, 7, bias=rng.random() < 0.5),
        lambda: nn.LayerNorm(7),
        lambda: nn.MaxPool2d(3, 1, 1),
    ]
    by_channel, by_column = torch.randn(6, 1, 1), torch.randn(7)
    others = [
        lambda x, y: x + y,
        lambda x, y: x.add_(y.clone()),
        lambda x, y: y - x,
        lambda x, y: x + y.mean((2, 3), keepdim=True),
        lambda x, y: x.mean(2, keepdim=True) + y,
        lambda x, y: x * by_channel + 1,
        lambda x, y: x / 3 - by_column,
        lambda x, y: 2 - x,
        lambda x, y: x.contiguous().view(x.size(0), -1).roll(1, 1).view(x.shape),
        lambda x, y: (x[:, 1].mul_(2), y)[1],
        lambda x, y: torch.cat([x[:, :2], y[:, 2:]], 1),
        lambda x, y: (x @ y.transpose(-1, -2) * 0.1).softmax(-1) @ x,
        lambda x, y: x * torch.rsqrt(x.square().mean(1, keepdim=True) + 0.1),
        lambda x, y: torch.zeros(x.shape).copy_(x).clamp_(-1, 2),
    ]
    steps = []
    for count in range(1, rng.randint(3, 12)):
        kind = rng.choice([layers, layers, activations, others])
        step = rng.choice(kind)() if kind is layers else rng.choice(kind)
        sources = [count - 1 if rng.random() < 0.8 else rng.randrange(count), rng.randrange(count)]
        steps.append((step, sources[: 1 + (kind is others)]))
    results = sorted({len(steps), rng.randint(1, len(steps))})

    def run(self, x):
        values = [x * 1]
        for step, sources in steps:
            values.append(step(*(values[at] for at in sources)))
        return tuple(values[at] for at in results)

    return trained(Program(run, layers=nn.ModuleList(step for step, _ in steps if isinstance(step, nn.Module))))


@each_way
def test_random_programs(prepare):
    for seed in range(SEED, SEED + PROGRAMS):
        torch.manual_seed(seed)
        module = prepare(model := random_program(random.Random(seed)), torch.randn(2, 6, 5, 7))
        try:
            check(module, model, (3, 6, 9, 7))
            assert steps_of(module) > 0
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error


@pytest.mark.parametrize(
    "row",
    [
        row
        for row in ROWS
        if row.name not in REFUSED
        and (row.name in HOT or os.environ.get("RUSHLIGHT_TABLE") or sum(row.name.encode()) % 7 == 0)
    ],
    ids=lambda row: row.name,
)
def test_an_operator_gives_its_values_on_each_replay(row):
    for sample in samples_of(row):
        with during(row, sample.case, sample.dtype), torch.no_grad():
            program = torch.export.export(sample.module, sample.example, dynamic_shapes=all_dynamic(sample.example))
            module = torch.compile(program.module())
            for inputs in sample.example, sample.others, sample.example:
                sample.check(module, inputs)


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.weight.mul_(2),
        lambda layer: layer.weight.data.mul_(2),
        lambda layer: layer.weight.detach().numpy().fill(2),
        lambda layer: setattr(
            layer.weight, "data", torch.randn(layer.weight.shape[::-1]).permute(*range(layer.weight.ndim)[::-1])
        ),
        lambda layer: setattr(layer, "weight", nn.Parameter(torch.randn(layer.weight.shape))),
    ],
)
@torch.no_grad()
def test_an_exported_program_sees_a_weight_change_by_any_route(change):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Linear(3, 5))
    module, x = compiled(model, torch.randn(2, 3, 5, 5)), torch.randn(2, 3, 5, 5)
    for name in "013":
        before = module(x)
        change(module._orig_mod.get_submodule(name))
        assert_close(module(x), module._orig_mod(x))
        assert not module(x).equal(before)


def test_a_call_that_needs_gradients_gets_them():
    model, x = nn.Linear(3, 2), torch.randn(2, 3, requires_grad=True)
    for module in frozen(model, x.detach()), compiled(model, x.detach()):
        assert_close(torch.autograd.grad(module(x).sum(), x), torch.autograd.grad(model(x).sum(), x))


@torch.no_grad()
def test_a_cache_is_written_in_place():
    def step(self, x):
        self.cache.index_copy_(0, self.length[None], x.mean(0, keepdim=True))
        self.length += 1
        return self.layer(self.cache).sum(0)

    model = Program(step, cache=torch.zeros(9, 4), length=torch.tensor(0), layer=nn.Linear(4, 4))
    module = compiled(copy.deepcopy(model), x := torch.randn(2, 4))
    model(x)
    address, version = module.cache.data_ptr(), module.cache._version
    for _ in range(8):
        assert_close(module(x := torch.randn(2, 4)), model(x))
    assert module.cache.data_ptr() == address and module.cache._version > version and steps_of(module)
    with pytest.raises(IndexError, match="out of range"):
        module(x)


@each_way
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + torch.rand(x.shape),
        lambda x: F.dropout(x, training=True),
        lambda x: x[x > 0].sum() * x,
        lambda x: x[: (x[:, 0] > 0).sum()].sum(0),
        lambda x: torch.fft.rfft(x).abs(),
        lambda x: (x * 1e-30).norm(dim=1) * 1e30 + (x * x.abs().mul(30).exp()).std(1).log(),
    ],
)
@torch.no_grad()
def test_what_a_tape_cannot_hold_is_computed_each_time(prepare, function):
    module = prepare(Program(function), torch.ones(4, 6))
    for seed in range(6):
        x = torch.randn(4, 6).clamp(-2, 2)
        results = []
        for run in module, function:
            torch.manual_seed(seed)
            results.append(run(x))
        assert_close(*results)


@each_way
@torch.no_grad()
def test_results_are_new_tensors(prepare):
    module = prepare(Program(lambda x: (x + 1, torch.zeros(3), torch.ones(2).add_(x.sum()))), x := torch.ones(2))
    kept = [module(x * count) for count in range(4)]
    for count, results in enumerate(kept):
        assert [each.mul_(2).add_(1).tolist() for each in results] == [
            [2 * count + 3] * 2,
            [1] * 3,
            [4 * count + 3] * 2,
        ]


def test_shapes_share_packed_weights_and_the_tapes_are_bounded(monkeypatch):
    monkeypatch.setattr(planning, "KEPT_TAPES", 5)
    module = frozen(model := transformer_layer(), torch.randn(2, 5, 32))
    packed = dict(module._plans["forward"]._packed)
    for length in range(1, 12):
        check(module, model, (1, length, 32))
    assert len(plan_of(module).tapes) == 5 and module._plans["forward"]._packed == packed


def test_a_bad_input_raises_and_leaves_the_plan_in_use():
    model = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 3))
    module = frozen(model, words := torch.tensor([1, 2]))
    for bad in torch.tensor([1, 5]), torch.tensor([1, -1]), torch.ones(2):
        module(words)
        with pytest.raises((IndexError, RuntimeError)):
            module(bad)
    assert_close(module(words), model(words))
    assert steps_of(module) > 0


def test_many_threads_call_one_module():
    def serve(length):
        for _ in range(30):
            x = torch.randn(2, length, 32)
            differences.append((module(x) - model(x)).abs().max().item())

    module, differences = frozen(model := transformer_layer(), torch.randn(2, 5, 32)), []
    threads = [threading.Thread(target=serve, args=(length,)) for length in (5, 5, 40, 40, 90, 7)]
    [each.start() for each in threads], [each.join() for each in threads]
    assert len(differences) == 180 and max(differences) < 1e-4


def test_the_bits_do_not_depend_on_the_thread_count():
    layers = nn.Conv2d(16, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 64, 3, groups=64), nn.Conv2d(64, 96, 1)
    model = nn.Sequential(
        *layers, nn.Flatten(2), nn.Linear(900, 256), nn.TransformerEncoderLayer(256, 4, batch_first=True)
    )
    module, count, results = frozen(model, x := torch.randn(2, 16, 32, 32)), torch.get_num_threads(), []
    try:
        for threads in 1, 1, 2, 7:
            torch.set_num_threads(threads)
            results.append(module(x))
    finally:
        torch.set_num_threads(count)
    assert all(each.equal(results[0]) for each in results)


def test_a_frozen_module_keeps_one_copy_of_a_packed_weight():
    model, x = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512)), torch.randn(2, 512)
    module = torch.jit.freeze(torch.jit.trace(model.eval(), x))
    module(x)
    before = _core.held_bytes()
    expected = [module(x) for _ in range(3)][-1]
    assert _core.held_bytes() - before < model[0].weight.nbytes / 2
    loaded = torch.jit.load(io.BytesIO(module.save_to_buffer()))
    assert getattr(loaded, "0").weight.equal(model[0].weight) and module(x).equal(expected)


@each_way
@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda self, x: torch.linalg.eigvalsh(x + x.mT), id="in NumPy's memory"),
        pytest.param(lambda self, x: (x + 1).pow_(2), id="pow_"),
        pytest.param(lambda self, x: (x + 1).double().exp().float_power_(2).float(), id="float_power_"),
    ],
)
def test_unusual_calls_follow_their_inputs(prepare, function):
    model = Program(function)
    check(prepare(model, torch.randn(4, 4)), model, (4, 4))
