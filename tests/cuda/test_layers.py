"""Attention, normalisation, convolution and the like, at sizes that take several blocks and several runs."""

from functools import partial

import pytest

import rushlight as torch
from rushlight._devices.cuda import attention, convolution
from tests.compare import assert_same
from tests.cuda.compare import agree, on_cpu

F = torch.nn.functional


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def with_gradients(function):
    def run(*inputs):
        tracked = [each.requires_grad_() for each in inputs if each.is_floating_point()]
        result = function(*inputs)
        weights = torch.arange(result.numel()).mul(0.7).sin().view(result.shape).to(result)
        return result, torch.autograd.grad(result, tracked, weights)

    return run


def heads(length, count, width, dtype):
    """As they come out of a projection."""
    return torch.randn(2, length, count, width).to(dtype).transpose(1, 2)


@pytest.mark.parametrize(
    ("dtype", "width", "queries", "keys", "is_causal"),
    [
        (torch.float32, 5, 21, 37, True),
        (torch.float32, 5, 37, 21, True),
        (torch.float16, 5, 21, 37, False),
        (torch.float16, 24, 70, 131, False),
        (torch.float16, 24, 131, 131, True),
        (torch.bfloat16, 72, 40, 70, True),
    ],
)
def test_attention(dtype, width, queries, keys, is_causal, monkeypatch):
    monkeypatch.setattr(attention, "MOST_SCORES", 600)
    monkeypatch.setattr(attention, "CAUSAL_QUERIES", 8)
    inputs = heads(queries, 2, width, dtype), heads(keys, 1, width, dtype), heads(keys, 1, width, dtype)
    mask = torch.rand(2, 1, queries, keys) < 0.8
    mask[0, 0, 3] = False

    def attend(*inputs):
        return F.scaled_dot_product_attention(*inputs, is_causal=is_causal, enable_gqa=True)

    agree(with_gradients(attend), *inputs, *([] if keys == queries else [mask]), slack=2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_attention_with_shared_heads_and_a_bias(dtype):
    inputs = heads(9, 4, 8, dtype), heads(11, 2, 8, dtype), heads(11, 2, 8, dtype), torch.randn(4, 1, 11).to(dtype)
    agree(with_gradients(lambda *inputs: F.scaled_dot_product_attention(*inputs, enable_gqa=True)), *inputs, slack=2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_attention_drops_the_same_weights_in_both_passes(dtype):
    query, key, value = (heads(length, 1, 24, dtype).cuda() for length in (70, 24, 24))
    torch.manual_seed(1)
    is_kept = F.scaled_dot_product_attention(query, key, torch.eye(24).to(value), dropout_p=0.25) != 0
    assert 0.7 < is_kept.float().mean() < 0.8

    def written_out(query, key, value):
        weights = (query.float() @ key.float().mT / 24**0.5).softmax(-1) * is_kept.cpu() / 0.75
        return (weights @ value.float()).to(dtype)

    expected = with_gradients(written_out)(query.cpu(), key.cpu(), value.cpu())
    torch.manual_seed(1)
    results = with_gradients(lambda *inputs: F.scaled_dot_product_attention(*inputs, dropout_p=0.25))(query, key, value)
    assert_same(on_cpu(results), expected, 2)


NORMS = {
    "layer": (lambda x, w, b: F.layer_norm(x, (1031,), w, b), (5, 1031), 1031),
    "rms": (lambda x, w, b: F.rms_norm(x, (24,), w + b), (70, 24), 24),
    "group": (lambda x, w, b: F.group_norm(x, 2, w, b), (3, 6, 9, 11), 6),
    "batch": (lambda x, w, b: F.batch_norm(x.permute(0, 3, 1, 2), None, None, w, b, True), (3, 9, 11, 6), 6),
}


@pytest.mark.parametrize(("name", "dtype"), [*((name, torch.float32) for name in NORMS), ("layer", torch.bfloat16)])
def test_normalization(name, dtype):
    function, shape, channels = NORMS[name]
    inputs = torch.randn(shape) + 3, torch.randn(channels), torch.randn(channels)
    agree(with_gradients(function), *(each.to(dtype) for each in inputs), slack=3)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_convolution_in_several_runs(layout, monkeypatch):
    monkeypatch.setattr(convolution, "MOST_ELEMENTS", 4000)
    inputs = torch.randn(5, 4, 13, 11).contiguous(memory_format=layout), torch.randn(6, 2, 3, 2), torch.randn(6)
    agree(with_gradients(lambda *inputs: F.conv2d(*inputs, (2, 1), (2, 0), (1, 2), 2)), *inputs)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(("height", "groups", "stride"), [(16, 1, 1), (5, 1, 1), (16, 2, 1), (32, 1, 2)])
def test_convolution_of_single_pixels(layout, height, groups, stride):
    images = torch.randn(3, 4, height, 17).double().contiguous(memory_format=layout)
    weight, bias = torch.randn(6, 4 // groups, 1, 1).double(), torch.randn(6).double()
    agree(with_gradients(lambda *inputs: F.conv2d(*inputs, stride, groups=groups)), images, weight, bias)
    turned = torch.randn(4, 6 // groups, 1, 1).double()
    for extra in 0, 1:
        spread = partial(F.conv_transpose2d, stride=stride, output_padding=extra, groups=groups, dilation=2)
        agree(with_gradients(spread), images, turned, bias)


def test_the_gradient_of_a_frequent_embedding_keeps_growing():
    table = torch.zeros(2, 3, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    rows = F.embedding(torch.tensor([0] * 1000 + [1], device="cuda"), table)
    rows.backward(torch.ones_like(rows))
    assert table.grad.dtype is torch.bfloat16 and table.grad.tolist() == [[1000] * 3, [1] * 3]


def test_depthwise_convolution():
    inputs = torch.randn(3, 4, 13, 11), torch.randn(4, 1, 3, 2), torch.randn(4)
    agree(with_gradients(lambda *inputs: F.conv2d(*inputs, (2, 1), (2, 0), (1, 2), 4)), *inputs)


@pytest.mark.parametrize("p", [1.0, 3.0])
def test_distances_across_tiles(p):
    points = torch.randn(37, 19), torch.randn(18, 19)
    agree(with_gradients(lambda a, b: torch.cat([torch.cdist(a, b, p).flatten(), torch.pdist(a, p)])), *points)


def test_ctc_loss_with_more_states_than_threads():
    scores, targets = torch.randn(170, 2, 40).double(), torch.randint(1, 40, (2, 140))
    agree(with_gradients(lambda x, y: F.ctc_loss(x.log_softmax(2), y, (170, 50), (140, 7))), scores, targets, slack=10)


def test_a_bad_index_in_a_bag_is_reported():
    with pytest.raises(RuntimeError, match=r"embedding_bag\(\): index 7 is out of range"):
        F.embedding_bag(torch.tensor([[1, 7]]).cuda(), torch.ones(3, 2).cuda()).cpu()
