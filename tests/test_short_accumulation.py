"""Sums, means and counts of float16 and bfloat16 are made in float32, and rounded once."""

import math
import os
import random
import subprocess
import sys

import pytest

import rushlight
from rushlight import nn
from rushlight.nn import functional as F
from rushlight.optim.swa_utils import AveragedModel, get_ema_avg_fn, get_ema_multi_avg_fn
from tests.accumulations import CASES, check

every_short = pytest.mark.parametrize("dtype", [rushlight.float16, rushlight.bfloat16], ids=str)
small_and_large = pytest.mark.parametrize("rows", [1, 100_000])


@every_short
@pytest.mark.parametrize("name", CASES)
def test_it_agrees_with_float64(name, dtype):
    check(name, dtype)


@small_and_large
@pytest.mark.parametrize("dtype", [rushlight.float16, rushlight.bfloat16, rushlight.complex32], ids=str)
def test_4096_ones_in_one_row(dtype, rows):
    out, ones = rushlight.zeros(rows, 4, dtype=dtype), rushlight.ones(4096, 4, dtype=dtype)
    index = rushlight.zeros(4096, 4, dtype=rushlight.int64)
    assert out.scatter_add(0, index, ones)[0].tolist() == [4096] * 4
    assert out.index_add(0, index[:, 0], ones)[0].tolist() == [4096] * 4
    assert out.scatter_reduce(0, index, ones, "mean", include_self=False)[0].tolist() == [1] * 4


@small_and_large
def test_a_bad_index_adds_nothing(rows):
    out = rushlight.zeros(rows, dtype=rushlight.bfloat16)
    with pytest.raises(IndexError, match=f"index {rows} is out of range"):
        out.index_add_(0, rushlight.tensor([0, rows]), out.new_ones(2))
    assert not out.any()


@every_short
def test_class_weights_cancel_out_of_a_mean(dtype):
    logits = rushlight.zeros(1024, 2, dtype=dtype, requires_grad=True)
    loss = F.cross_entropy(logits, rushlight.zeros(1024, dtype=rushlight.int64), logits.new_full((2,), 100))
    loss.backward()
    assert loss == logits.new_tensor(math.log(2))
    assert logits.grad[0].tolist() == [-(2.0**-11), 2.0**-11]


@pytest.mark.parametrize("loss", [F.l1_loss, F.mse_loss, F.poisson_nll_loss, F.hinge_embedding_loss])
def test_a_loss_prints_the_same_node_in_16_bits(loss):
    inputs = [rushlight.ones(3, dtype=dtype, requires_grad=True) for dtype in (rushlight.float16, rushlight.float32)]
    short, wide = (type(loss(each, each.detach()).grad_fn) for each in inputs)
    assert short is wide


@every_short
@pytest.mark.parametrize("kind", [nn.BatchNorm1d, nn.InstanceNorm1d])
@pytest.mark.parametrize("momentum", [0.01, 0.1])
def test_running_statistics_reach_the_data(kind, momentum, dtype):
    layer, batch = kind(1, momentum=momentum, track_running_stats=True, dtype=dtype), rushlight.tensor([[[1, 4]]])
    for _ in range(round(9 / momentum)):
        layer(batch.to(dtype))
    assert (layer.running_mean.item(), layer.running_var.item()) == (2.5, 4.5)


def test_a_running_variance_takes_its_share_of_one_beyond_float16():
    layer = nn.BatchNorm1d(1).half()
    layer(rushlight.tensor([[-400.0], [400.0]]).half())
    assert layer.running_var.item() == 32000


@pytest.mark.parametrize("write", [lambda mean: mean.fill_(8), lambda mean: mean.data.fill_(8)])
def test_running_statistics_go_on_from_what_is_written_to_them(write):
    layer, batch = nn.BatchNorm1d(1, momentum=0.5).bfloat16(), rushlight.tensor([[1.0], [3.0]]).bfloat16()
    layer(batch)
    write(layer.running_mean)
    layer(batch)
    assert layer.running_mean.item() == 5


@every_short
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 1.5),
        ({"avg_fn": get_ema_avg_fn()}, 2 - 0.999**500),
        ({"multi_avg_fn": get_ema_multi_avg_fn()}, 2 - 0.999**500),
    ],
)
def test_averaged_weights_keep_moving(options, expected, dtype):
    model = nn.Linear(1, 1, dtype=dtype)
    averaged = AveragedModel(model, **options)
    for step in range(1000):
        nn.init.constant_(model.weight, 1 + step // 500)
        averaged.update_parameters(model)
    assert averaged.module.weight == model.weight.new_tensor(expected)


def megabytes_taken(preparation, work):
    code = f"""
import rushlight as torch, rushlight.nn.functional as F
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024
{preparation}
before = peak()
{work}
print(peak() - before)
"""
    # AddressSanitizer would hold freed blocks back, and they would count.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
    return int(subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"ASAN_OPTIONS": options}))


needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@needs_proc
def test_a_few_values_widen_little_of_a_large_table():
    preparation = "table, index = torch.ones(200_000, 256, dtype=torch.bfloat16), torch.arange(64) % 8"
    work = """
table.index_add_(0, index, table.new_ones(64, 256))
table.view(-1).scatter_add_(0, index, table.new_ones(64))
table.index_put_((index, index), table.new_ones(()), accumulate=True)
"""
    assert megabytes_taken(preparation, work) < 20


@needs_proc
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_bags_hold_no_row_for_each_index(dtype):
    """Those rows would take 200 MB in float32."""
    preparation = f"""
table, index = torch.rand(1000, 256, dtype=torch.{dtype}, requires_grad=True), torch.randint(1000, (200, 1000))
scales = torch.rand(200, 1000, dtype=table.dtype, requires_grad=True)
"""
    work = """
for options in {}, {"mode": "max"}, {"scale_grad_by_freq": True}, {"mode": "sum", "per_sample_weights": scales}:
    F.embedding_bag(index, table, padding_idx=3, **options).sum().backward()
"""
    assert megabytes_taken(preparation, work) < 50


@pytest.mark.parametrize("by_frequency", [False, True])
def test_the_gradients_of_many_wide_bags_are_those_of_their_rows(by_frequency):
    table, scales = (
        rushlight.rand(shape, dtype=rushlight.float64, requires_grad=True) for shape in [(9, 600), (40, 50)]
    )
    index, options = rushlight.randint(9, (40, 50)), {"padding_idx": 2, "scale_grad_by_freq": by_frequency}
    bags = F.embedding_bag(index, table, mode="sum", per_sample_weights=scales, **options)
    rows = F.embedding(index, table, **options) * (scales * (index != 2))[..., None]
    seed = rushlight.rand_like(bags)
    rushlight.testing.assert_close(
        *(rushlight.autograd.grad(each, (table, scales), seed) for each in (bags, rows.sum(1)))
    )


@pytest.mark.parametrize("seed", range(30))
def test_any_subscript_of_a_large_table_adds_as_float32_does(seed):
    draw = random.Random(seed)
    rushlight.manual_seed(seed)
    order = draw.sample(range(4), 4)
    table = rushlight.randint(9, (17, 2, 19, 300)).permute(order)[:, :: draw.choice((1, -1))]
    index = [
        rushlight.randint(-2, 2, draw.choice([(5,), (3, 1), (1,), ()])) if size == 300 or draw.random() < 0.4 else None
        for size in table.shape
    ]
    key = tuple(slice(None) if each is None else each for each in index)
    short, wide = (table.to(dtype).requires_grad_() for dtype in (rushlight.bfloat16, rushlight.float32))
    values = rushlight.randint(200, table[key].shape)
    for each in short, wide:
        each[key].backward(values.to(each.dtype))
    assert short.grad.equal(wide.grad.bfloat16())


@every_short
@pytest.mark.parametrize("create_graph", [False, True])
def test_a_weight_of_every_step_gets_the_sum_of_their_gradients(dtype, create_graph):
    weight, seen = rushlight.ones(2, dtype=dtype, requires_grad=True), []
    hidden = weight * 1
    hidden.register_hook(seen.append)
    steps = [hidden[0] if step % 2 else hidden.sum() for step in range(5120)]
    (grad,) = rushlight.autograd.grad(steps, weight, create_graph=create_graph)
    assert (grad.tolist(), seen[0].dtype) == ([5120, 2560], dtype)


def test_a_float32_scale_of_float16_values_gets_a_gradient_beyond_float16():
    scale = rushlight.ones((), requires_grad=True)
    (rushlight.ones(100_000, dtype=rushlight.float16) * scale).float().sum().backward()
    assert scale.grad == 100_000
