"""Quantized tensors, per tensor and per channel."""

import copy
import pickle

import pytest
import torch

import rushlight
from tests.compare import on_both

pytestmark = pytest.mark.filterwarnings("ignore")


def per_tensor(lib, scale=0.1, zero_point=7, dtype="quint8"):
    return lib.quantize_per_tensor(lib.randn(3, 4) * 3, scale, zero_point, getattr(lib, dtype))


def per_channel(lib, zero_points=(1, 5, 9), dtype="qint8"):
    scales = lib.tensor([0.1, 0.02, 0.5])
    return lib.quantize_per_channel(lib.randn(3, 4) * 3, scales, lib.tensor(zero_points), 0, getattr(lib, dtype))


def shown(result):
    """Everything that tells a quantized tensor from another."""
    if isinstance(result, tuple | list):
        return [shown(each) for each in result]
    return [repr(result), result.int_repr()] if getattr(result, "is_quantized", False) else result


@pytest.mark.parametrize("dtype", ["quint8", "qint8", "qint32"])
def test_quantizing(dtype):
    on_both(lambda lib: shown([per_tensor(lib, dtype=dtype), per_channel(lib, dtype=dtype)]))


def test_accessors():
    def program(lib):
        whole, *split = per_tensor(lib), per_channel(lib), per_channel(lib, (1.5, 20.0, 7.25), "quint8")
        parts = [(q.q_per_channel_scales(), q.q_per_channel_zero_points(), q.q_per_channel_axis()) for q in split]
        schemes = [q.qscheme() for q in (whole, *split)]
        return whole.q_scale(), whole.q_zero_point(), parts, schemes, shown(split), lib.dequantize([whole, *split])

    on_both(program)


def test_other_ways_to_quantize():
    def program(lib):
        values = lib.randn(20) + 1
        dynamic = [
            lib.quantize_per_tensor_dynamic(each, dtype, narrow)
            for each in (values, values.abs(), -values.abs(), values * 0)
            for dtype in (lib.quint8, lib.qint8)
            for narrow in (False, True)
        ]
        listed = lib.quantize_per_tensor([values, -values], lib.tensor([0.5, 0.25]), lib.tensor([1, 2]), lib.qint8)
        by_tensors = lib.quantize_per_tensor(values, lib.tensor(0.5), lib.tensor(3), lib.qint8)
        return [(q.int_repr(), q.q_zero_point(), q.dequantize()) for q in dynamic], shown([listed, by_tensors])

    on_both(program)


PER_TENSOR = """
    q.t(); q.T; q[1:, ::2]; q[lib.tensor([2, 0])]; q.view(-1); q.narrow(1, 1, 2); q.split(2); q.unfold(1, 2, 1)
    q.as_strided((2, 2), (1, 3), 1); q.flip(0); q.repeat(1, 2); q.clone().t_(); q.unsqueeze_(1); q.data; list(q)
    q == r; q < r; q >= 0.5; lib.ne(q, r); lib.equal(q, r); lib.equal(q, q.clone()); q.equal(q.dequantize())
    lib.cat([q, r], 1); lib.stack([q, q]); q.relu(); lib.relu_(q); lib.nn.functional.relu(q, inplace=True)
    q.max(); q.min(); q.max(1).values; q.sort(0).values; q.topk(2).values; q.clamp(0, 1); q.to("cpu")
    q.copy_(r); q.copy_(lib.ones(3, 4)); q.fill_(2); q.masked_fill(q > 1, 0.5)
    copy.deepcopy(q); pickle.loads(pickle.dumps(q))
"""
PER_CHANNEL = """
    c[1]; c.clone(); c.unsqueeze(0); c.unsqueeze(0).squeeze(0); c == c; lib.equal(c, c.clone()); lib.equal(c, q)
    copy.deepcopy(c); pickle.loads(pickle.dumps(c))
"""


@pytest.mark.parametrize(
    "code", [each.strip() for each in (PER_TENSOR + PER_CHANNEL).replace(";", "\n").split("\n") if each]
)
def test_operators(code):
    def program(lib):
        names = {"q": per_tensor(lib), "r": per_tensor(lib, 0.25, 100), "c": per_channel(lib)}
        return shown([eval(code, {"lib": lib, "copy": copy, "pickle": pickle, **names}), names["q"]])

    on_both(program)


@pytest.mark.parametrize(
    "move", [lambda x: x.t(), lambda x: x[1:], lambda x: x[:, 2], lambda x: x.flip(0), lambda x: x.expand(2, 3, 4)]
)
def test_channels_follow_their_elements(move):
    quantized = per_channel(rushlight)
    assert move(quantized).dequantize().equal(move(quantized.dequantize()))


def test_views_share_their_integers():
    quantized = per_tensor(rushlight, 0.5)
    quantized.t()[1] = 2.2
    assert quantized.dequantize()[:, 1].tolist() == [2.0] * 3


@pytest.mark.parametrize(
    "misuse",
    [
        lambda lib: per_tensor(lib) + per_tensor(lib),
        lambda lib: per_tensor(lib).float(),
        lambda lib: per_tensor(lib).q_per_channel_axis(),
        lambda lib: per_tensor(lib, zero_point=256),
        lambda lib: per_channel(lib).q_scale(),
        lambda lib: per_channel(lib).view(2, 6).dequantize(),
        lambda lib: per_channel(lib, (1, 2)),
        lambda lib: per_channel(lib, (1, 2, 300)),
        lambda lib: lib.cat([per_channel(lib)] * 2),
        lambda lib: lib.ones(3, 4).copy_(per_tensor(lib)),
    ],
)
def test_misuse_raises(misuse):
    for lib in torch, rushlight:
        with pytest.raises(RuntimeError):
            misuse(lib)


@pytest.mark.parametrize("dtype", ["quint8", "qint8", "qint32"])
def test_ties_round_to_even_after_the_zero_point_is_added(dtype):
    on_both(lambda lib: lib.quantize_per_tensor(lib.arange(7) + 0.5, 1.0, 1, getattr(lib, dtype)).int_repr())


def test_the_integers_are_never_taken_for_the_elements():
    quantized, plain = per_tensor(rushlight), rushlight.ones(3, 4)
    with pytest.raises(RuntimeError, match="no memory"):
        rushlight.Tensor._make_subclass(rushlight.Tensor, quantized) + 1
    with pytest.raises(RuntimeError, match="quantized"):
        plain.data = quantized
    assert plain.sum() == 12
    assert quantized.as_subclass(rushlight.Tensor).equal(quantized)


def test_aliases_have_the_rules_of_their_operators():
    on_both(lambda lib: shown([per_tensor(lib).swapaxes(0, 1), per_tensor(lib).clip(-1, 1), per_tensor(lib).less(0)]))
