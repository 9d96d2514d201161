"""`FlopCounterMode`, `ModuleTracker` and selective checkpointing, which stand on dispatch modes."""

from functools import partial
from importlib import import_module

import pytest
import torch as pytorch

import rushlight as torch
from rushlight import nn
from rushlight.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts
from rushlight.utils.flop_counter import FlopCounterMode, register_flop_formula
from rushlight.utils.module_tracker import ModuleTracker

aten = torch.ops.aten
MODELS = {
    "perceptron": (lambda nn: nn.Sequential(nn.Linear(6, 5), nn.Sequential(nn.ReLU(), nn.Linear(5, 3))), (2, 4, 6)),
    "convolutions": (
        lambda nn: nn.Sequential(
            nn.Conv2d(4, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.Conv2d(6, 4, 1, groups=2), nn.ConvTranspose2d(4, 2, 3, 2)
        ),
        (2, 4, 8, 8),
    ),
    "one dimension": (lambda nn: nn.Sequential(nn.Conv1d(4, 6, 3), nn.ConvTranspose1d(6, 3, 2, groups=3)), (2, 4, 8)),
    "transformer": (lambda nn: nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True), (2, 5, 8)),
}  # fmt: skip


@pytest.mark.parametrize("name", MODELS)
def test_counts_are_pytorchs(name):
    def counts(library):
        make, shape = MODELS[name]
        model, x = make(library.nn), library.ones(shape)
        with import_module(f"{library.__name__}.utils.flop_counter").FlopCounterMode(display=False) as counter:
            model(x).sum().backward()
            library.ones(2, 3, 4) @ library.ones(2, 4, 5)
        found = {path: {str(op): n for op, n in each.items()} for path, each in counter.get_flop_counts().items()}
        # PyTorch transposes the input of attention, and so makes its projection `mm` where ours is `addmm`.
        return {path: sum(each.values()) for path, each in found.items()} if name == "transformer" else found

    assert counts(torch) == counts(pytorch)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_attention_counts_as_pytorchs(device):
    def total(library):
        query, key = (library.ones(2, 3, length, 8, device=device, requires_grad=True) for length in (4, 5))
        with import_module(f"{library.__name__}.utils.flop_counter").FlopCounterMode(display=False) as counter:
            library.nn.functional.scaled_dot_product_attention(query, key, key).sum().backward()
        return counter.get_total_flops()

    assert total(torch) == total(pytorch)


def test_the_table(capsys):
    model, x = nn.Sequential(nn.Linear(64, 30), nn.Sequential(nn.Linear(30, 40))), torch.ones(50, 64)
    with FlopCounterMode():
        model(x)
    assert capsys.readouterr().out.splitlines() == [
        "Module            FLOP    % Total",
        "------------  --------  ---------",
        "Sequential    312.000K    100.00%",
        "- aten.addmm  312.000K    100.00%",
        "Sequential.0  192.000K     61.54%",
        "- aten.addmm  192.000K     61.54%",
        "Sequential.1  120.000K     38.46%",
        "- aten.addmm  120.000K     38.46%",
    ]


def test_formulas_of_ones_own():
    op = torch.library.custom_op("flops::twice", lambda x: x @ x, mutates_args=(), schema="(Tensor x) -> Tensor")
    register_flop_formula(torch.ops.flops.twice)(lambda shape, out_shape: 100 * shape[0])
    with FlopCounterMode(
        display=False, custom_mapping={aten.sin: lambda shape, out_shape: out_shape.numel()}
    ) as counter:
        op(torch.ones(3, 3)).sin()
    assert counter.get_total_flops() == 309


def test_the_tracker_follows_both_passes():
    model, seen = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)), []
    model[0].weight.register_hook(lambda grad: seen.append((tracker.parents, tracker.is_bw)))
    with ModuleTracker() as tracker:
        model[1].register_forward_pre_hook(lambda *call: seen.append((tracker.parents, tracker.is_bw)))
        model(torch.ones(1, 2)).sum().backward()
        assert tracker.parents == {"Global"}
    assert seen == [({"Global", "Sequential", "Sequential.1"}, False), ({"Global", "Sequential", "Sequential.0"}, True)]


def selectively(function, x, policy, **options):
    contexts = partial(create_selective_checkpoint_contexts, policy, **options)
    return checkpoint(function, x, use_reentrant=False, context_fn=contexts)


@pytest.mark.parametrize(
    ("policy", "products"),
    [
        ([], 8), ([aten.mm.default], 6), (lambda ctx, op, *args, **kwargs: True, 6),
        (lambda ctx, op, *args, **kwargs: CheckpointPolicy.PREFER_CPU_OFFLOAD, 6),
        (lambda ctx, op, *args, **kwargs: CheckpointPolicy.MUST_RECOMPUTE, 8),
    ],
)  # fmt: skip
def test_saved_products_are_not_made_again(policy, products):
    def function(x):
        return ((x @ x).sin() @ x.t()).sin()

    x = torch.randn(3, 3, requires_grad=True)
    with FlopCounterMode(display=False) as counter:
        found = torch.autograd.grad(selectively(function, x, policy).sum(), x)
    assert counter.get_total_flops() == products * 54
    torch.testing.assert_close(found, torch.autograd.grad(function(x).sum(), x))


def test_a_saved_draw_does_not_shift_the_later_ones():
    x = torch.ones(5, requires_grad=True)
    y = selectively(lambda x: x * torch.rand(5) * torch.randn(5), x, [aten.rand.default])
    for _ in range(2):
        torch.testing.assert_close(torch.autograd.grad(y.sum(), x, retain_graph=True)[0], y.detach())


def test_a_write_to_a_saved_result_is_noticed():
    x = torch.ones(2, 2, requires_grad=True)
    with pytest.raises(RuntimeError, match="mutated"):
        selectively(lambda x: (x @ x).mul_(2).sin(), x, [aten.mm.default]).sum().backward()
    selectively(lambda x: (x @ x).relu_(), x, [aten.mm.default], allow_cache_entry_mutation=True).sum().backward()
    assert x.grad.tolist() == [[4, 4], [4, 4]]
    with pytest.raises(ValueError, match="OpOverload"):
        create_selective_checkpoint_contexts([aten.mm])
