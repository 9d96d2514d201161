"""Under `compile`, a linear layer's kernel takes the activation and the residual that follow it."""

import random
from functools import partial

import pytest

import rushlight as torch
from rushlight import _core, nn
from rushlight.testing import assert_close

F = nn.functional
pytestmark = pytest.mark.usefixtures("defers_small_tensors")


@pytest.fixture
def kernels(monkeypatch):
    ran = []

    def noted(name, kernel, *given):
        ran.append(name)
        kernel(*given)

    for module, name in (torch._devices.cpu, "elementwise"), (_core.cpu, "linear"):
        monkeypatch.setattr(module, name, partial(noted, name, getattr(module, name)))
    return ran


def in_place(layer, x):
    y = layer(x)
    y += x
    return y.relu_()


def kept(layer, x):
    y = layer(x)
    return y, y.relu()


def into_its_input(layer, x):
    x = x.clone()
    x += layer(x)
    return x


def after_writes(layer, x):
    x = x.clone()
    y = layer(x)
    x.zero_()
    layer.weight.data.mul_(2)
    y = y.tanh()
    layer.weight.data.div_(2)
    return y


def shared(layer, x):
    y = layer(x)
    return y.sigmoid(), y * 2


# With the kernels that each should take, where no gradient is wanted.
PROGRAMS = {
    "plain": (lambda layer, x: layer(x), 1, 0),
    "gelu": (lambda layer, x: F.gelu(layer(x)), 1, 0),
    "clamp": (lambda layer, x: layer(x).clamp(-0.3, 0.4), 1, 0),
    "crossed bounds": (lambda layer, x: layer(x).clamp(0.4, -0.3), 1, 0),
    "numbers": (lambda layer, x: F.leaky_relu(layer(x) * 0.3, 0.2) - 1, 1, 0),
    "residual": (lambda layer, x: x + layer(F.silu(layer(x))), 2, 0),
    "in place": (in_place, 1, 0),
    "residual after the activation": (lambda layer, x: layer(x).relu() + x, 1, 1),
    "residual and the product again": (lambda layer, x: (lambda y: (y + x) * y)(layer(x)), 1, 1),
    "scaled residual": (lambda layer, x: torch.add(layer(x), x, alpha=2), 1, 1),
    "difference": (lambda layer, x: x - layer(x), 1, 1),
    "broadcast": (lambda layer, x: layer(x) + x[0], 1, 1),
    "gate": (lambda layer, x: F.silu(layer(x)) * F.linear(x, layer.weight), 2, 1),
    "kept": (kept, 1, 1),
    "shared": (shared, 1, 1),
    "comparison": (lambda layer, x: layer(x) > 100, 1, 1),
    "sum": (lambda layer, x: layer(x).exp().sum(-1), 1, 0),
    "unused": (lambda layer, x: (layer(x), x)[1], 0, 0),
    "into its input": (into_its_input, 1, None),
    "after writes": (after_writes, 1, None),
}


def layer_and_input(dtype=torch.float32):
    torch.manual_seed(0)
    return nn.Linear(37, 37, dtype=dtype), torch.randn(3, 11, 37, dtype=dtype)


@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 1e-5), (torch.bfloat16, 2**-6), (torch.float16, 2**-9)])
@pytest.mark.parametrize("name", PROGRAMS)
@torch.no_grad()
def test_values_and_kernels(name, dtype, tolerance, kernels):
    (program, products, passes), inputs = PROGRAMS[name], layer_and_input(dtype)
    expected = program(*inputs)
    kernels.clear()
    result = torch.compile(program)(*inputs)
    assert kernels.count("linear") == products
    assert passes in (None, kernels.count("elementwise"))
    assert_close(result, expected, atol=tolerance, rtol=tolerance, check_stride=True)


@pytest.mark.parametrize("name", sorted(PROGRAMS.keys() - {"comparison", "unused", "into its input", "after writes"}))
def test_gradients(name):
    (layer, x), found = layer_and_input(), []
    for wrap in torch.compile, lambda function: function:
        result = wrap(PROGRAMS[name][0])(layer, x.requires_grad_())
        total = sum(each.sin().sum() for each in (result if isinstance(result, tuple) else [result]))
        found.append(torch.autograd.grad(total, (x, *layer.parameters())))
    assert_close(*found, atol=1e-4, rtol=1e-5)


@torch.no_grad()
def test_each_number_gets_its_own_epilogue():
    layer, x = layer_and_input()
    scaled = torch.compile(lambda factor: 1 / (layer(x) * factor))
    for factor in 2, 3, 0.0, -0.0, 1e300, float("nan"):
        assert_close(scaled(factor), 1 / (layer(x) * factor), equal_nan=True)


@torch.no_grad()
def test_a_clamp_keeps_nan():
    layer, x = layer_and_input()
    assert torch.compile(lambda: layer(x).clamp(min=float("nan")))().isnan().all()
    assert torch.compile(lambda: layer(x * float("nan")).relu())().isnan().all()


@torch.no_grad()
def test_memory_that_numpy_shares_is_read_at_once():
    layer, x = layer_and_input()
    weights, expected = layer.weight.detach().numpy(), layer(x).relu()

    def program():
        y = layer(x)
        weights[:] = 0
        return y.relu()

    assert_close(torch.compile(program)(), expected)


def test_bad_shapes_raise_in_the_call():
    with pytest.raises(RuntimeError, match="linear"):
        torch.compile(lambda: (F.linear(torch.ones(4, 5), torch.ones(3, 6)), 0)[1])()


STEPS = [
    lambda a, b, weight: F.linear(a, weight),
    lambda a, b, weight: F.linear(a, weight, b[0]),
    lambda a, b, weight: F.linear(a, b) / 8,
    lambda a, b, weight: a + b,
    lambda a, b, weight: a.add_(b),
    lambda a, b, weight: a.tanh_(),
    lambda a, b, weight: a.clamp(-1, 1) * b.sigmoid(),
    lambda a, b, weight: (a * 0.5).sin(),
    lambda a, b, weight: a.flip(0),
    lambda a, b, weight: a.reshape(8, 8),
    lambda a, b, weight: a.clone().t(),
    lambda a, b, weight: a - b.mean(0),
    lambda a, b, weight: weight.copy_(a.tanh() / 4).clone(),
    lambda a, b, weight: torch.cat([a[:4], b[4:]]),
]


@torch.no_grad()
def test_random_programs():
    def program(seed):
        draws, (weight, *values) = random.Random(seed), (each.clone() for each in torch.randn(4, 8, 8) / 2)
        for _ in range(16):
            values[draws.randrange(3)] = draws.choice(STEPS[:2] * 2 + STEPS)(*draws.choices(values, k=2), weight)
        return weight, *values

    for seed in range(300):
        results = []
        for each in torch.compile(program), program:
            torch.manual_seed(seed)
            results.append(each(seed))
        assert_close(*results, atol=1e-3, rtol=1e-3, msg=f"seed {seed}")
