"""`compile` must give what the plain function gives, whatever the function does, and in few kernels."""

import copy
import ctypes
import inspect
import io
import os
import pickle
import random
import threading

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight import _core, nn
from rushlight._formula.definition import Formula
from rushlight._graph.compile.fusion import fuse
from rushlight._names.publish import exports, families
from tests.compare import assert_same, leaves

PROGRAMS = int(os.environ.get("RUSHLIGHT_PROGRAMS", "300"))
F = nn.functional
pytestmark = pytest.mark.usefixtures("defers_small_tensors")


@pytest.fixture
def kernels(monkeypatch):
    """The names of the fused kernels that run."""
    ran = []

    def elementwise(*given):
        ran.append("elementwise")
        _core.cpu.elementwise(*given)

    def reduce(name, out, inputs, dims, formula, averages):
        ran.extend(["reduce"] * (formula is not None))
        _core.cpu.reduce(name, out, inputs, dims, formula, averages)

    monkeypatch.setattr(rl._devices.cpu, "elementwise", elementwise)
    monkeypatch.setattr(rl._devices.cpu, "reduce", reduce)
    return ran


def randn(*shape, dtype=rl.float32):
    return rl.randn(shape or (5, 7)).to(dtype)


def assert_identical(ours, expected):
    for got, want in zip(leaves(ours), leaves(expected), strict=True):
        if isinstance(want, rl.Tensor):
            rl.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True, check_stride=True)
            assert (type(got), got.requires_grad, got._version) == (type(want), want.requires_grad, want._version)
        else:
            assert got == want


def check(program, compare=assert_identical):
    """`program(wrap)` must give the same whether `wrap` compiles a function or leaves it."""
    results = []
    for wrap in rl.compile, lambda function: function:
        rl.manual_seed(0)
        results.append(program(wrap))
    compare(*results)


def gelu(x, lib=rl):
    return 0.5 * x * (1 + lib.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def layer_norm(x, weight, bias):
    centred = x - x.mean(-1, keepdim=True)
    return centred / ((centred * centred).mean(-1, keepdim=True) + 1e-5).sqrt() * weight + bias


def adam(param, grad, mean, square, rate=0.01):
    mean.mul_(0.9).add_(grad, alpha=0.1)
    square.mul_(0.999).addcmul_(grad, grad, value=0.001)
    param.addcdiv_(mean, (square.sqrt() / 0.3).add_(1e-8), value=-rate)


def test_a_chain_is_one_kernel_forward_and_one_backward(kernels):
    # It is too large for a cache, so no intermediate is worth storing.
    x = randn(1100, 1000).requires_grad_()
    theirs = torch.tensor(x.detach().clone().numpy(), requires_grad=True)
    y = rl.compile(gelu)(x)
    assert kernels == ["elementwise"] and not _core.is_deferred(y)
    y.backward(rl.ones_like(x))
    assert kernels == ["elementwise"] * 2 and not _core.is_deferred(x.grad)
    gelu(theirs, torch).sum().backward()
    assert_same((y, x.grad), (gelu(theirs, torch), theirs.grad))


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "amax", "amin"])
@pytest.mark.parametrize("dim", [(), 0, -1, (0, 2)])
def test_a_reduction_ends_a_chain(name, dim, kernels):
    def chain(x, y):
        values = (x * y + 1).float().abs()
        return values.prod() if name == "prod" else getattr(values, name)(dim)

    x, y = randn(3, 4, 5, dtype=rl.bfloat16), randn(4, 1, dtype=rl.bfloat16)
    result = rl.compile(chain)(x, y)
    assert kernels == ["reduce"]
    assert_same(result, chain(x, y))


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (lambda y, x: y.max(), ["reduce"]),
        (lambda y, x: y.clone().min(), ["reduce"]),
        (lambda y, x: (y > 0).sum(), ["reduce"]),
        (F.mse_loss, ["reduce"]),
        (lambda y, x: x.copy_(y).mul_(2), ["elementwise"]),
        (lambda y, x: rl.cat((y + 1, y - 1)), ["elementwise"] * 2),
    ],
)
def test_other_operators_go_on_from_a_chain(ending, expected, kernels):
    check(lambda wrap: wrap(lambda x: ending(x * 2, x))(randn()), assert_same)
    assert kernels == expected


def test_a_costly_value_that_is_used_twice_is_computed_once(kernels):
    def softmax(x):
        powers = (x * 0.5 - 1).exp()
        total = powers.sum(1, keepdim=True)
        return powers / total, _core.is_deferred(powers)

    check(lambda wrap: wrap(softmax)(randn()))
    assert kernels == ["elementwise"] * 2


def test_memory_may_be_read_and_written_through_an_address_that_was_kept(defers_small_tensors):
    x = rl.ones(4)
    first = ctypes.c_float.from_address(x.data_ptr())

    def program():
        doubled = x * 2
        first.value = 5
        x.add_(1)
        return first.value, doubled.tolist()

    assert rl.compile(program)() == (6, [2] * 4)


def test_an_update_in_place_is_one_kernel_for_each_parameter(kernels):
    def program(wrap):
        tensors = [[randn().abs() for _ in range(4)] for _ in range(3)]
        addresses = [each._address() for each in leaves(tensors)]
        kernels.clear()
        wrap(lambda: [adam(*each) for each in tensors])()
        assert len(kernels) <= 3 and addresses == [each._address() for each in leaves(tensors)]
        return tensors

    check(program)


def test_a_write_that_nobody_can_see_is_dropped(kernels):
    x = randn()
    result = rl.compile(lambda: (x @ x.t()).mul_(2).add_(1) * 3)()
    assert kernels == ["elementwise"]
    assert_identical(result, ((x @ x.t()) * 2 + 1) * 3)


def test_new_numbers_and_shapes_compile_nothing():
    step = rl.compile(lambda x, rate: (x * rate + 0.25).exp() / (rate + 3))
    step(randn(), 0.5)
    before = fuse.cache_info().misses
    for size in range(2, 9):
        x = randn(size, 2 * size, 3)
        assert_identical(step(x, size / 8), step.__wrapped__(x, size / 8))
    assert fuse.cache_info().misses == before


def branches(x):
    y = x * 2
    while (y * y).sum() > 1:
        y = y / 3 if y[0, 0] > 0 else y * -0.25
    return y + 1, (y + 2).tolist(), repr(y - 1), float((y * 3)[1, 1])


def writes_an_input(x):
    before, row = x * 2, x[0] + 1
    x.add_(1)
    between = x * before
    x[1:3].zero_()
    x.t()[0] = -1
    x.data.mul_(3)
    return before, row, between, x - row


def writes_through_numpy(x):
    before = x * 2
    array = x.numpy()
    array += 1
    between = (x * 3).sin() + before * x
    array[:] = 0
    x += between
    made = before + 1
    np.from_dlpack(made)[0] = 5
    return before, between, array.tolist(), made, made * 2


def writes_through_the_storage(x):
    before = x * 2
    x.untyped_storage().fill_(0)
    grown = (before + 1).resize_(9, 9)
    kept = before.sin()
    before.set_(grown)
    return kept, grown.view(-1)[:35], x + 1


def swaps(x):
    y = x.cos()
    y.tolist()
    spare = x.clone()
    x.copy_(y)
    y.copy_(spare)
    x[:, :5].copy_(x[:, :5].t() * 2)
    y -= y[0] * 2
    y[1:] += y[:-1] * 1
    return x, y


def draws(x):
    return F.dropout(x * 2, 0.3) + rl.rand_like(x + 1) * (x * 3).normal_(), rl.bernoulli(x.sigmoid()), rl.rand(2)


def mixes_dtypes(x):
    short, whole = x.bfloat16(), (x * 100).to(rl.int8)
    return (
        (short * 3.3 + short).float() - x,
        (x * 3e4).half() * 2 / 4,
        (x * 1e-6).half().float() * 1e6,
        short * 1.01 == short,
        short * 2 > 0.3,
        (x.double() / 3 + x / 3).float() * 7,
        (whole * 3 + 100) // 2 + 1000,
        (whole + 1 < 300) * x,
        ((x > 0) & ~(x * x > 1) ^ (whole > 5)) + whole,
        (x * 1j + 1).exp().abs() * 2,
        (x > 0).sum() + (x * 2 < 1).sum(0),
        (x * 1).add_(x.double() / 3).mul_(5),
    )


def keeps_layouts(x):
    images = x[:4, :6].reshape(1, 2, 3, 4).contiguous(memory_format=rl.channels_last)
    return images * 2 + 1, (x.t() * 2).exp(), (x[::-1, ::2] + 1).clone(), x.t().half() + 1, x[0].expand(3, 7) * 2


def joins(x):
    return rl.cat((x * 2, x, (x + 1).double()), 1) * 2, rl.stack((x - 1, -x)), rl.cat(((x > 0) + 1, x.long()))


def runs_long(x):
    rows = [x * at for at in range(40)]
    total = sum(row.contiguous().flip(0) * (at + 0.5) for at, row in enumerate(rows))
    for _ in range(300):
        total = (total * 0.5 + total.sin()).tanh()
    return total


def uses_out(x):
    out = x + 1
    early = out * 2
    rl.mul(early, x, out=out)
    return early, out, rl.add(out, 1, out=rl.empty(0)), rl.gt(out * 2, 0, out=rl.empty(5, 7))


def casts_automatically(x):
    with rl.autocast("cpu"):
        return F.mse_loss((x * 2 @ x.t()).relu() * 3, x[:, :5] + 1, reduction="none")


class Tagged(rl.Tensor):
    pass


def keeps_subclasses(x):
    return x.as_subclass(Tagged) * 2 + 1, nn.Parameter(x * 2) + 1


def copies(x):
    saved = io.BytesIO()
    rl.save(x * 2, saved)
    saved.seek(0)
    return rl.load(saved), copy.deepcopy(x + 1), pickle.loads(pickle.dumps(x - 1)), rl.tensor([(x * 3)[0, 0], 1.0])


def has_no_elements(x):
    return x[:0] * 2 + 1, (x[:0] * 2).sum(0), (x[0, 0] * 2).amax() + 1, tuple((x.to("meta") * 2 + 1).sum(0).shape)


@pytest.mark.parametrize(
    "function",
    [
        *(branches, writes_an_input, writes_through_numpy, writes_through_the_storage, swaps, draws, mixes_dtypes),
        *(keeps_layouts, joins, runs_long, uses_out, casts_automatically, keeps_subclasses, copies, has_no_elements),
    ],
)
def test_results_are_those_of_eager_mode(function):
    check(lambda wrap: (wrap(function)(x := randn()), x))


@pytest.mark.parametrize("dtype", [rl.float16, rl.bfloat16])
def test_short_floats_are_rounded_at_every_step(dtype):
    # Every tie between two short floats is among these, with its neighbours.
    bits = (rl.arange(-(2**19), 2**19, dtype=rl.int32) << 12)[:, None] + rl.tensor([-1, 0, 1], dtype=rl.int32)
    check(lambda wrap: wrap(lambda x: x.to(dtype).float())(bits.view(rl.float32)))


@pytest.mark.parametrize("dtype", [rl.float32, rl.float16, rl.complex128, rl.int16, rl.bool])
def test_every_formula_fuses_with_its_neighbours(dtype):
    for family in families():
        exports(family)
    compared = 0
    for formula in Formula.defined:
        required = [each for each in formula.operator._definition.parameters() if each.is_required]
        inputs = [(randn(3, 23) * 3).to(dtype).requires_grad_(dtype._is_inexact) for _ in required]

        def chain(*inputs, formula=formula):
            result = formula.operator(*(each > 0.5 if dtype is rl.bool else each * each + each for each in inputs))
            return result, result * result

        def program(wrap, chain=chain, inputs=inputs):
            results = wrap(chain)(*(each.float() - 0.25 if dtype is rl.bool else each for each in inputs))
            if not results[1].requires_grad:
                return results
            return results, rl.autograd.grad(results[1], inputs, rl.ones_like(results[1]), materialize_grads=True)

        try:
            expected = program(lambda function: function)
        except (RuntimeError, TypeError):
            continue
        for got, want in zip(leaves(program(rl.compile)), leaves(expected), strict=True):
            rl.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True, msg=formula.function.__name__)
        compared += 1
    assert compared > 50


def test_tensors_that_escape_hold_their_values():
    def program(wrap):
        escaped, x, weight = [], randn(), randn().requires_grad_()

        def fails():
            y = x * 2
            escaped.extend((y, lambda: y + 1, (x * weight).tanh()))
            raise ValueError(y - 1)

        with pytest.raises(ValueError) as caught:
            wrap(fails)()
        assert not _core.is_deferred(escaped[0]) and not _core.is_deferred(x * 2)
        x.zero_()
        return escaped[0], escaped[1](), escaped[2], caught.value.args

    check(program)


def test_errors_are_raised_where_eager_mode_raises_them():
    @rl.compile
    def fails(x):
        with pytest.raises(RuntimeError, match="do not broadcast"):
            (x * 2) + x.t()
        with pytest.raises(RuntimeError, match="division by zero"):
            x.long() // (x.long() * 0)
        result = x.requires_grad_().exp()
        result += 1
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            result.sum().backward()

    fails(randn())


@pytest.mark.parametrize("dtype", [rl.float64, rl.bfloat16])
def test_gradients_hooks_and_higher_derivatives(dtype):
    def program(wrap):
        seen, inputs = [], [randn(*shape, dtype=dtype).requires_grad_() for shape in [(5, 7), (7,), (1, 7)]]

        def loss(x, weight, bias):
            hidden = gelu(x)
            hidden.retain_grad()
            hidden.register_hook(lambda grad: seen.append(grad) or grad * 2)
            with rl.no_grad():
                shift = hidden * 3
            return (layer_norm(hidden, weight, bias) * 1.7 + shift).amax(1).square().sum(), hidden

        total, hidden = wrap(loss)(*inputs)
        total.backward(retain_graph=True)
        firsts = rl.autograd.grad(total, inputs, create_graph=True)
        wrap(lambda: sum((each * each).sum() for each in firsts).backward())()
        return total, hidden.grad, seen, firsts, [each.grad for each in inputs], hidden.grad_fn.name()

    check(program, assert_same)


def test_what_a_backward_pass_recomputes_is_not_changed_by_later_writes():
    def program(wrap):
        x, scale = randn().requires_grad_(), randn()
        y = wrap(lambda: ((x + scale).sin() + 1).exp() * 2)()
        scale.zero_()
        x.detach().numpy()[:] = 0
        return rl.autograd.grad(y.sum(), x)

    check(program)


def test_threads_share_deferred_tensors():
    shared, results = randn(300, 400), {}
    expected = [gelu(shared * at).sum(0) for at in range(4)]

    def work(at, scaled):
        for _ in range(5):
            results[at] = rl.compile(lambda: gelu(scaled * 1).sum(0))() if at % 2 else gelu(scaled).sum(0)

    @rl.compile
    def spread():
        threads = [threading.Thread(target=work, args=(at, shared * at)) for at in range(4)]
        for thread in threads:
            thread.start()
        shared.zero_()
        for thread in threads:
            thread.join()

    spread()
    assert_same([results[at] for at in range(4)], expected)


def random_step(rng, pool):
    """A function that applies one step to a pool of tensors, all of one shape, and returns a new member."""
    a, b, c = (rng.randrange(len(pool)) for _ in range(3))
    number, dtype = rng.uniform(-2, 2), rng.choice([rl.float32, rl.float32, rl.float64, rl.bfloat16, rl.float16])
    steps = [
        *[lambda p: p[a] * p[b], lambda p: p[a] + number, lambda p: p[a] - p[b], lambda p: p[a].tanh()] * 2,
        *[lambda p: p[a].mul_(number), lambda p: p[a].add_(p[b] * 1), lambda p: p[a].copy_(p[b] + 0)] * 2,
        lambda p: p[a].copy_(p[b].clone()),
        lambda p: rl.where((p[a] > number) | (p[b] < p[c]), p[b], p[c]),
        lambda p: p[a].to(dtype, copy=True),
        lambda p: p[a].t(),
        lambda p: p[a] - p[b].amax(c % 2, keepdim=True),
        lambda p: p[a].sub_(p[b][c % 4].clone()),
        lambda p: (p[a][c % 4].mul_(number), p[a])[1],
        lambda p: (p[a].tolist(), p[a])[1],
        lambda p: p[a].flip(0),
    ]
    return rng.choice(steps)


@pytest.mark.parametrize("first_seed", range(0, PROGRAMS, 100))
def test_random_chains_and_writes(first_seed):
    for seed in range(first_seed, first_seed + 100):

        def run(pool, rng):
            for _ in range(rng.randint(3, 60)):
                pool.append(random_step(rng, pool)(pool))
                if len(pool) > 5:
                    pool.pop(rng.randrange(len(pool)))
            return pool

        def program(wrap, seed=seed, run=run):
            inputs = [randn(4, 4) for _ in range(3)]
            return wrap(run)(list(inputs), random.Random(seed)), inputs

        check(program)


def test_the_forms_of_the_call(kernels):
    x = randn()

    class Scaler:
        @rl.compile(fullgraph=True, dynamic=False, mode="max-autotune")
        def scale(self, x, *, by=2):
            """Doc."""
            return x * by + 1

    assert_identical(Scaler().scale(x, by=3), x * 3 + 1)
    assert Scaler.scale.__doc__ == "Doc." and list(inspect.signature(Scaler().scale).parameters) == ["x", "by"]
    assert rl.compile(gelu, disable=True) is gelu and kernels == ["elementwise"]
    rl.compile(gelu, backend="eager")(x)
    rl.compile(rl.compiler.disable(gelu))(x)
    rl.compiler.set_stance("force_eager")(rl.compile(gelu))(x)
    with rl.compiler.set_stance("force_eager"):
        rl.compile(gelu)(x)
    assert len(kernels) == 1 and not rl.compile(rl.compiler.is_compiling)()
    rl.compile(lambda x: rl.compile(gelu)(x) + 1)(x)
    assert len(kernels) == 2
    for bad in {"mode": "x"}, {"backend": "x"}, {"mode": "default", "options": {}}:
        with pytest.raises(RuntimeError):
            rl.compile(gelu, **bad)
    with pytest.raises(TypeError):
        rl.compile(3)


def test_a_compiled_module_stands_for_the_original(kernels):
    model, x = nn.Sequential(nn.Linear(7, 3), nn.ReLU6(), nn.ReLU()), randn()
    compiled, expected = rl.compile(model), model(x)
    assert compiled._orig_mod is model and isinstance(compiled, rl._dynamo.eval_frame.OptimizedModule)
    assert list(compiled.state_dict()) == ["_orig_mod.0.weight", "_orig_mod.0.bias"] and len(compiled) == 3
    assert repr(compiled).startswith("OptimizedModule(\n  (_orig_mod): Sequential(")
    assert inspect.signature(compiled.forward) == inspect.signature(model.forward)
    compiled.note = 1
    compiled.eval()
    assert (model.note, model.training, compiled.training) == (1, False, False) and "note" in dir(compiled)
    del compiled.note
    assert not hasattr(model, "note") and not hasattr(compiled, "note")
    twins = [compiled, copy.deepcopy(compiled), pickle.loads(pickle.dumps(compiled))]
    assert_identical([each(x) for each in twins], [expected] * 3)
    assert len(kernels) == 3
    nn.init.zeros_(twins[1]._orig_mod[0].weight)
    assert not rl.equal(twins[1](x), compiled(x))

    kernels.clear()
    model.compile()
    assert_identical([model(x), pickle.loads(pickle.dumps(model))(x)], [expected] * 2)
    assert len(kernels) == 1 and list(model.state_dict()) == ["0.weight", "0.bias"]


def test_training_follows_the_same_path():
    def program(wrap):
        model = nn.Sequential(nn.Linear(7, 8), nn.BatchNorm1d(8), nn.TransformerEncoderLayer(8, 2, 16), nn.SiLU())
        optimizer, x = rl.optim.AdamW(model.double().parameters(), eps=1e-3), randn(dtype=rl.float64)

        def step():
            loss = F.smooth_l1_loss(gelu(model(x)), x[:, :1].expand(5, 8) * 2)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()
            return loss

        return [wrap(step)() for _ in range(3)], model.state_dict()

    check(program, assert_same)
