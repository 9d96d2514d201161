"""What the table of samples cannot say about the losses."""

import pytest

import rushlight as torch
from rushlight.nn import LinearCrossEntropyOptions as Options
from rushlight.nn import functional as F
from tests.compare import assert_same, on_both


@pytest.mark.parametrize("options", [Options(), Options(batch_chunk_size=3), Options(chunking_method=None)])
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_chunks_change_neither_the_loss_nor_its_derivatives(options, reduction):
    torch.manual_seed(0)
    input, matrix, bias = layer = [torch.randn(shape).double().requires_grad_() for shape in ((7, 4), (9, 4), (9,))]
    target, weight = torch.tensor([0, 8, 2, 2, 5, 1, 3]), torch.rand(9).double()

    def results(options):
        loss = F.linear_cross_entropy(
            input,
            matrix,
            target,
            linear_bias=bias,
            weight=weight,
            reduction=reduction,
            ignore_index=2,
            label_smoothing=0.1,
            options=options,
        )
        plain = torch.autograd.grad(loss.square().sum(), layer, retain_graph=True)
        first = torch.autograd.grad(loss.square().sum(), layer, create_graph=True)
        return loss, plain, first, torch.autograd.grad(sum(each.square().sum() for each in first), layer)

    assert_same(results(options), results(None))


@pytest.mark.parametrize("keywords", [{"batch_chunk_size": 0}, {"chunking_method": "2"}, {"acc_policy": "fast"}])
def test_bad_options_are_refused(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        Options(**keywords)


def test_a_broadcast_target_is_warned_of():
    with pytest.warns(UserWarning, match=r"target size \(torch.Size\(\[3\]\)\)"):
        F.mse_loss(torch.zeros(3, 1), torch.zeros(3))


def test_the_mean_of_many_half_losses_has_a_gradient():
    input = torch.full((70000,), 100.0, dtype=torch.float16, requires_grad=True)
    F.mse_loss(input, torch.zeros_like(input)).backward()
    assert input.grad[0].item() == pytest.approx(200 / 70000, rel=1e-3)


def test_a_loss_can_be_changed_in_place():
    def program(lib):
        scores = lib.rand(3, 4, requires_grad=True)
        loss = lib.nn.functional.multi_margin_loss(scores, lib.tensor([0, 3, 1]))
        loss += lib.nn.functional.mse_loss(scores, lib.ones(3, 4)).mul_(2)
        loss.backward()
        return loss, scores.grad

    on_both(program)


def test_the_linear_cross_entropy_layer_takes_options():
    def program(lib):
        layer = lib.nn.LinearCrossEntropyLoss(3, 5, options=lib.nn.LinearCrossEntropyOptions(batch_chunk_size=3))
        loss = layer(lib.randn(4, 3), lib.tensor([0, 2, 1, 4]))
        return loss, lib.autograd.grad(loss, layer.linear.weight)

    on_both(program)


@pytest.mark.filterwarnings("ignore:size_average and reduce")
@pytest.mark.parametrize("reduce", [None, 0, 1])
@pytest.mark.parametrize("size_average", [None, 0, 1])
def test_the_old_flags_may_be_numbers(size_average, reduce):
    on_both(lambda library: library.nn.MSELoss(size_average, reduce).reduction)
