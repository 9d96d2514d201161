"""What the table of samples cannot show about padding, dropout, bags, scatters and samplers."""

import pytest
import torch

import rushlight
from tests.compare import on_both

F = rushlight.nn.functional


@pytest.mark.parametrize(
    "step",
    [
        lambda lib, x: lib.nn.functional.pad(x, (1, 2)),
        lambda lib, x: lib.nn.functional.pad(x, (1, 1, 1, 0), "reflect"),
        lambda lib, x: lib.nn.functional.dropout(x),
        lambda lib, x: lib.pixel_shuffle(x, 2),
        lambda lib, x: lib.channel_shuffle(x, 2),
        lambda lib, x: x[:, :1].clone(memory_format=lib.channels_last),
    ],
)
def test_channels_stay_last(step):
    def program(lib):
        result = step(lib, lib.rand(2, 8, 3, 5).to(memory_format=lib.channels_last))
        return result, result.dim_order()

    on_both(program)


def test_as_strided_scatter_passes_no_gradient_to_overwritten_cells():
    base, source = rushlight.ones(6, requires_grad=True), rushlight.ones(2, 2, requires_grad=True)
    base.as_strided_scatter(source, (2, 2), (1, 2), 1).backward(rushlight.arange(1.0, 7.0))
    assert (base.grad.tolist(), source.grad.tolist()) == ([1, 0, 0, 0, 0, 6], [[2, 4], [3, 5]])


def test_a_scattered_product_has_a_second_derivative_at_two_zeros():
    factors = rushlight.tensor([0.0, 0.0, 3.0], requires_grad=True)
    product = rushlight.full((1,), 2.0).scatter_reduce(0, rushlight.zeros(3, dtype=rushlight.int64), factors, "prod")
    (slopes,) = rushlight.autograd.grad(product, factors, create_graph=True)
    assert rushlight.autograd.grad(slopes[0], factors)[0].tolist() == [0, 6, 0]


@pytest.mark.parametrize(
    "write",
    [
        lambda x, index: x.scatter_reduce_(0, index, x.clone(), "sum", include_self=False),
        lambda x, index: x.index_reduce_(0, index, x.clone(), "prod", include_self=False),
        lambda x, index: x.index_fill_(0, index, 0),
        lambda x, index: x.put_(index, x * 0),
        lambda x, index: F.embedding(index, x[:, None], max_norm=1),
    ],
)
def test_a_bad_index_writes_nothing(write):
    target = rushlight.full((2,), 5.0)
    with pytest.raises((IndexError, RuntimeError), match="index 2"):
        write(target, rushlight.tensor([0, 2]))
    assert target.tolist() == [5, 5]


def test_bags_divide_gradients_by_frequency():
    table = rushlight.ones(3, 1, requires_grad=True)
    bags = F.embedding_bag(rushlight.tensor([[2, 0, 2], [2, 1, 1]]), table, mode="sum", scale_grad_by_freq=True)
    bags.backward(rushlight.tensor([[3.0], [6.0]]))
    assert table.grad.view(-1).tolist() == [3, 6, 4]


@pytest.mark.parametrize("shape", [0.05, 0.7, 2.5, 30.0, 900.0, 5000.0])
def test_gamma_samples_keep_their_quantile(shape):
    rushlight.manual_seed(0)
    shapes = rushlight.full((300,), shape, dtype=rushlight.float64, requires_grad=True)
    samples = rushlight._standard_gamma(shapes)
    samples.sum().backward()
    x, step = torch.from_numpy(samples.detach().numpy()), 1e-4 * shape**0.5
    a = x.new_tensor(shape)
    density = ((a - 1) * x.log() - x - a.lgamma()).exp()
    slopes = (torch.igamma(a - step, x) - torch.igamma(a + step, x)) / (2 * step * density)
    assert shapes.grad.tolist() == pytest.approx(slopes.tolist(), rel=1e-4)


def test_samplers_leave_the_generator_where_pytorch_does():
    def program(lib):
        generator, rates = lib.Generator().manual_seed(5), lib.linspace(0.2, 40, 33)
        lib.poisson(rates, generator)
        lib._standard_gamma(rates, generator)
        lib.binomial(rates.round(), rates / 41, generator)
        rates.log_normal_(generator=generator)
        return lib.randn(3, generator=generator), lib.rand(1)

    on_both(program)
