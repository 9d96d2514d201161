"""The attention kernel across the edges of its tiles and blocks, and the keys that it skips."""

import math

import pytest

import rushlight as torch
from rushlight.nn.functional import layer_norm, rms_norm, scaled_dot_product_attention
from rushlight.testing import assert_close

LOWEST = torch.finfo(torch.float32).min


def written_out(query, key, value, mask):
    query, key, value = (each.double() for each in (query, key, value))
    key, value = (each.repeat_interleave(query.size(1) // key.size(1), 1) for each in (key, value))
    scores = query @ key.mT / math.sqrt(query.size(-1))
    scores = scores.masked_fill(~mask, -math.inf) if mask.dtype == torch.bool else scores + mask
    is_blind = (scores == -math.inf).all(-1, True)
    return scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0) @ value


def strided(queries, keys, depth, breadth, dtype=torch.float32):
    torch.manual_seed(queries + keys)
    shapes = (queries, 4, depth), (keys, 2, depth), (keys, 2, breadth)
    return [torch.randn(2, *shape).to(dtype).transpose(1, 2) for shape in shapes]


def masks(queries, keys):
    """A part of a cache, a window that leaves whole blocks out on both sides, and rows that see nothing."""
    places, ends = torch.arange(keys), torch.arange(queries)[:, None] * keys // (queries + 1)
    cache, window = places <= ends // 3, (places <= ends + keys // 3) & (places > ends + keys // 3 - 20)
    padding = places < torch.tensor([keys // 2, 0]).view(2, 1, 1, 1)
    return cache, window, padding, window & (ends % 3 > 0), (places < 3) | (places > keys - 3)[None]


@pytest.mark.parametrize("hidden", [None, -math.inf, LOWEST])
@pytest.mark.parametrize(
    "queries, keys, depth, breadth", [(1, 800, 64, 64), (12, 12, 32, 32), (7, 530, 19, 70), (200, 790, 16, 5)]
)
def test_masks_that_hide_blocks(queries, keys, depth, breadth, hidden):
    inputs = [each.requires_grad_() for each in strided(queries, keys, depth, breadth)]
    for mask in masks(queries, keys):
        mask = mask if hidden is None else torch.where(mask, torch.randn(mask.shape), hidden)
        result, expected = scaled_dot_product_attention(*inputs, mask, enable_gqa=True), written_out(*inputs, mask)
        assert_close(result, expected.float(), atol=1e-5, rtol=1e-5)
        grad = torch.randn(result.shape)
        found, wanted = (torch.autograd.grad(each, inputs, grad.to(each.dtype)) for each in (result, expected))
        assert_close(found, wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("hidden", [None, -math.inf, LOWEST])
@pytest.mark.parametrize("queries", [1, 5])
def test_the_unused_part_of_a_cache_is_not_read(queries, hidden):
    query, key, value = strided(queries, 600, 32, 32)
    key[:, :, 37:] = value[:, :, 37:] = math.nan
    mask = torch.arange(600) < torch.arange(38 - queries, 38)[:, None]
    mask = mask if hidden is None else torch.where(mask, 0, hidden)
    expected = scaled_dot_product_attention(query, key[:, :, :37], value[:, :, :37], mask[:, :37], enable_gqa=True)
    assert torch.equal(scaled_dot_product_attention(query, key, value, mask, enable_gqa=True), expected)


def test_nan_in_a_mask_is_not_skipped():
    mask = torch.tensor([[0.0] + [-math.inf] * 40 + [math.nan] + [-math.inf] * 40])
    assert scaled_dot_product_attention(*strided(1, 82, 8, 8), mask, enable_gqa=True).isnan().all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("queries, keys, depth", [(1, 300, 64), (100, 37, 24)])
def test_short_floats_are_rounded_once(dtype, queries, keys, depth):
    inputs = strided(queries, keys, depth, depth, dtype)
    for given in inputs, [each.mT.contiguous().mT for each in inputs]:
        expected = scaled_dot_product_attention(*(each.float() for each in given), enable_gqa=True)
        assert torch.equal(scaled_dot_product_attention(*given, enable_gqa=True), expected.to(dtype))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", [(1, 576), (70, 33), (5, 2100)])
def test_so_are_the_norms_around_it(dtype, shape):
    x, (weight, bias) = torch.randn(shape).to(dtype), torch.randn(2, shape[1]).to(dtype)
    expected = layer_norm(x.float(), shape[1:], weight.float(), bias.float()).to(dtype)
    assert torch.equal(layer_norm(x, shape[1:], weight, bias), expected)
    assert torch.equal(layer_norm(x, shape[1:], weight.float(), bias.float()), expected)
    assert torch.equal(rms_norm(x, shape[1:], weight), rms_norm(x.float(), shape[1:], weight.float()).to(dtype))
