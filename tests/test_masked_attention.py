"""A query that sees no key gives the same finite results and gradients on every path."""

import math

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.nn.attention.flex_attention import create_block_mask, flex_attention
from rushlight.nn.functional import scaled_dot_product_attention
from rushlight.testing import assert_close

PADDING = torch.tensor([[True] * 4, [False, True, False, False], [True, False, False, False]])
FUTURE = torch.ones(4, 4, dtype=torch.bool).triu(1)


def with_gradients(output, leaves):
    return output, torch.autograd.grad((output * torch.arange(output.size(-1))).sum(), leaves)


@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 1e-4), (torch.float16, 0.1)])
@pytest.mark.parametrize("hidden", [None, -math.inf, torch.finfo(torch.float32).min])
def test_with_and_without_weights(hidden, dtype, tolerance):
    torch.manual_seed(0)
    layer, x = nn.MultiheadAttention(6, 3, dtype=dtype), torch.randn(4, 3, 6, dtype=dtype, requires_grad=True)
    masks = [each if hidden is None else torch.where(each, hidden, 0) for each in (PADDING, FUTURE)]
    for padding, future in (masks[0], None), masks:
        (output, weights), (fused, _) = (layer(x, x, x, padding, each, future) for each in (True, False))
        leaves = [x, *layer.parameters()]
        assert_close(with_gradients(output, leaves), with_gradients(fused, leaves), atol=tolerance, rtol=0)
        assert not weights[0].any() if hidden in (None, -math.inf) else weights.isfinite().all()


@pytest.mark.parametrize("extra", ["add_bias_kv", "add_zero_attn"])
def test_the_causal_hint_changes_nothing(extra):
    layer, x = nn.MultiheadAttention(6, 3, **{extra: True}), torch.randn(4, 3, 6)
    assert_close(layer(x, x, x, None, False, FUTURE, is_causal=True)[0], layer(x, x, x, attn_mask=FUTURE)[0])


def test_flexible_attention():
    inputs = [torch.randn(3, 2, 4, 5, dtype=torch.float64, requires_grad=True) for _ in range(3)]
    flexible = flex_attention(*inputs, block_mask=create_block_mask(lambda b, h, q, k: ~PADDING[b, k], 3, None, 4, 4))
    fused = scaled_dot_product_attention(*inputs, ~PADDING[:, None, None])
    assert not fused[0].any()
    assert_close(with_gradients(flexible, inputs), with_gradients(fused, inputs))


def test_a_transformer_in_both_modes():
    model, x = nn.Transformer(6, 3, 1, 1, 8, 0.0).double(), torch.randn(4, 3, 6).double().requires_grad_()
    masks = {f"{name}_key_padding_mask": PADDING for name in ("src", "tgt", "memory")}
    assert_close(*(with_gradients(model.train(mode)(x, x, **masks), [x]) for mode in (True, False)))
