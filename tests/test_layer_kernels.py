"""What the table of samples cannot show about normalisation, attention, resampling and CTC."""

import math

import pytest

import rushlight
from rushlight._ops.functional import attention
from rushlight.nn import functional
from tests.compare import assert_same, on_both


def with_gradients(lib, result, inputs):
    return result, result.stride(), lib.autograd.grad(result, inputs, lib.randn(result.shape, dtype=result.dtype))


def channels_last(lib, tensor):
    return tensor.contiguous(memory_format=lib.channels_last if tensor.ndim == 4 else lib.channels_last_3d)


NORMS = {
    "layer": lambda f, x: f.layer_norm(x, x.shape[1:]),
    "group": lambda f, x: f.group_norm(x, 2),
    "batch": lambda f, x: f.batch_norm(x, None, None, training=True),
    "instance": lambda f, x: f.instance_norm(x),
}


def test_the_weight_gradient_of_linear_is_contiguous():
    weight = rushlight.randn(5, 4, requires_grad=True)
    (grad,) = rushlight.autograd.grad(functional.linear(rushlight.randn(2, 3, 4), weight).sum(), weight)
    assert grad.is_contiguous()


@pytest.mark.parametrize("shape", [(3, 6, 13, 11), (2, 1030, 2, 2), (2, 4, 2, 3, 2)])
@pytest.mark.parametrize("kind", ["group", "batch", "evaluation"])
def test_channels_last_norms_keep_their_layout(kind, shape):
    def program(lib):
        input = channels_last(lib, lib.randn(shape, dtype=lib.float64)).requires_grad_()
        weight, bias = (lib.randn(shape[1], dtype=lib.float64, requires_grad=True) for _ in range(2))
        running = lib.rand(2, shape[1], dtype=lib.float64)
        if kind == "group":
            result = lib.nn.functional.group_norm(input, 2, weight, bias)
        else:
            result = lib.nn.functional.batch_norm(input, *running, weight, bias, kind == "batch")
        return with_gradients(lib, result, (input, weight, bias)), running

    on_both(program, 10)


@pytest.mark.parametrize("name", ["batch_norm", "instance_norm"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_running_statistics(name, dtype):
    def program(lib):
        running = lib.rand(3, 2).unbind(1)
        mean, variance = (each.contiguous() for each in running) if lib is not rushlight else running
        for momentum in 0.1, 1.0, 0.3:
            input = (lib.randn(4, 3, 5) * 2 + 1).to(getattr(lib, dtype)).requires_grad_()
            getattr(lib.nn.functional, name)(input, mean, variance, lib.ones(3), lib.zeros(3), True, momentum)
        return mean, variance, mean.requires_grad

    on_both(program)


def test_training_does_not_spoil_an_earlier_evaluation():
    mean, variance, input = rushlight.zeros(2), rushlight.full((2,), 4.0), rushlight.randn(3, 2, requires_grad=True)
    result = functional.batch_norm(input, mean, variance, eps=0)
    functional.batch_norm(input, mean, variance, training=True)
    result.sum().backward()
    assert input.grad.tolist() == [[0.5, 0.5]] * 3


@pytest.mark.parametrize("kind", NORMS)
@pytest.mark.parametrize("moves_channels", [False, True])
def test_norms_do_not_cancel_around_a_large_mean(kind, moves_channels):
    rushlight.manual_seed(0)
    shifted = rushlight.randn(3, 4, 40, 50) + 1e4
    shifted = channels_last(rushlight, shifted) if moves_channels else shifted
    grad, results = rushlight.randn(shifted.shape), []
    for input in shifted.detach().requires_grad_(), (shifted - 1e4).requires_grad_():
        result = NORMS[kind](functional, input)
        results.append(rushlight.stack([result, *rushlight.autograd.grad(result, input, grad)]))
    # The mean itself is rounded to half a unit in the last place of 1e4.
    assert (results[0] - results[1]).abs().max() < 6e-4
    assert NORMS[kind](functional, rushlight.full_like(shifted, 12345.678)).abs().max() == 0


def grid_of(image):
    return image[:, :2].permute(0, 2, 3, 1)


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_on_packed_projections(is_causal):
    def program(lib):
        packed = lib.randn(2, 530, 3, 2, 100, requires_grad=True)
        query, key, value = packed.permute(2, 0, 3, 1, 4)
        result = lib.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=is_causal)
        return with_gradients(lib, result, packed)

    on_both(program)


def test_broadcast_values_share_their_dropout():
    def program(lib):
        inputs = [lib.randn(shape, requires_grad=True) for shape in ((1, 4, 8), (1, 5, 8), (3, 5, 8))]
        result = lib.nn.functional.scaled_dot_product_attention(*inputs, dropout_p=0.5)
        return result, lib.autograd.grad(result, inputs, lib.randn(result.shape))

    on_both(program)


@pytest.mark.parametrize("most", [4, 20, 70, 150])
@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        ([(2, 3, 7, 4), (2, 3, 5, 4), (2, 3, 5, 2), (3, 1, 5)], {}),
        ([(2, 4, 7, 4), (2, 2, 5, 4), (2, 2, 5, 4)], {"enable_gqa": True, "is_causal": True}),
        ([(1, 9, 4), (9, 4), (2, 3, 9, 4), (9, 9)], {}),
    ],
)
def test_attention_draws_its_dropout_in_parts(monkeypatch, most, shapes, options):
    monkeypatch.setattr(attention, "LARGEST_MASK", most)

    def program(lib):
        inputs = [lib.randn(shape, requires_grad=True) for shape in shapes]
        result = lib.nn.functional.scaled_dot_product_attention(*inputs, dropout_p=0.3, **options)
        weights = lib.randn(result.shape)
        grads = [lib.autograd.grad(result, inputs, weights, True, records) for records in (False, True)]
        return result, result.grad_fn.name(), grads, lib.rand(1)

    on_both(program)


def test_a_row_of_the_lowest_finite_mask_attends_evenly():
    query, key, value = (rushlight.randn(1, 1, 4, 2, requires_grad=True) for _ in range(3))
    mask = rushlight.full((4, 4), rushlight.finfo(rushlight.float32).min)
    result = functional.scaled_dot_product_attention(query, key, value, mask)
    result.sum().backward()
    assert_same([result, value.grad], [value.mean(2, True).expand_as(value), rushlight.ones_like(value)])


def test_attention_with_no_keys_or_no_queries():
    some, none = rushlight.ones(2, 3, 4, requires_grad=True), rushlight.ones(2, 0, 4)
    blind, empty = (functional.scaled_dot_product_attention(a, b, b) for a, b in ((some, none), (none, some)))
    (blind.sum() + empty.sum()).backward()
    assert_same([blind, empty, some.grad], [rushlight.zeros(2, 3, 4), none, rushlight.zeros(2, 3, 4)])


@pytest.mark.parametrize("shares_query", [False, True])
def test_multi_head_attention_on_one_tensor(shares_query):
    def program(lib):
        inputs = [lib.randn(shape, requires_grad=True) for shape in ((2, 5, 4), (12, 4), (12,), (4, 4))]
        memory = inputs[0].transpose(0, 1)
        query = memory if shares_query else memory * 2
        arguments = query, memory, memory, 4, 2, inputs[1], inputs[2], None, None, False, 0.0, inputs[3], None
        return with_gradients(lib, lib.nn.functional.multi_head_attention_forward(*arguments)[0], inputs)

    on_both(program, 3)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("channels", [3, 37])
def test_resizing_keeps_channels_last(mode, channels):
    def program(lib):
        input = channels_last(lib, lib.randn(2, channels, 21, 9)).requires_grad_()
        return with_gradients(lib, lib.nn.functional.interpolate(input, (8, 20), mode=mode), input)

    on_both(program)


def test_resizing_spreads_no_infinity_through_zero_weights():
    line = rushlight.tensor([[[-0.0, math.inf, 2]]])
    assert functional.interpolate(line, 5, mode="linear", align_corners=True).tolist() == [[[0, *[math.inf] * 3, 2]]]
    assert str(functional.interpolate(line, 4).tolist()) == "[[[-0.0, -0.0, inf, 2.0]]]"


def test_antialiasing_a_single_column():
    line = rushlight.arange(4.0).view(1, 1, 1, 4)
    along = functional.interpolate(line, (1, 6), mode="bilinear", antialias=True)
    assert functional.interpolate(line.mT, (6, 1), mode="bilinear", antialias=True).equal(along.mT)


def test_short_floats_are_sampled_in_float32():
    image = rushlight.randn(1, 3, 9, 300).bfloat16()
    wide = functional.grid_sample(image.float(), grid_of(image).float(), align_corners=True)
    assert functional.grid_sample(image, grid_of(image), align_corners=True).equal(wide.bfloat16())


def test_joined_ctc_targets_may_have_gaps():
    logs, joined = rushlight.randn(9, 2, 4).log_softmax(2), rushlight.tensor([1, 0, 2, 0, 2, 0, 3, 0])[::2]
    padded = rushlight.tensor([[1, 99, 99], [2, 2, 3]])
    assert functional.ctc_loss(logs, joined, (9, 8), (1, 3)).equal(functional.ctc_loss(logs, padded, (9, 8), (1, 3)))
    with pytest.raises(RuntimeError, match="the label 99 is not among the 4 classes"):
        functional.ctc_loss(logs, padded, (9, 8), (2, 3))
