"""`utils.checkpoint`."""

import gc
import types
import weakref

import numpy as np
import pytest
import torch as pytorch
import torch.utils.checkpoint

import rushlight
from tests.compare import on_both

pytestmark = pytest.mark.filterwarnings("ignore")
both = pytest.mark.parametrize("torch", [rushlight, pytorch], ids=["rushlight", "pytorch"])
either_way = pytest.mark.parametrize("use_reentrant", [False, True])


@either_way
@pytest.mark.parametrize("is_cast", [False, True])
def test_the_second_run_has_the_same_random_numbers_and_precision(use_reentrant, is_cast):
    def program(torch):
        nn = torch.nn
        model = nn.Sequential(*(each for _ in range(3) for each in (nn.Linear(4, 4), nn.Dropout(), nn.Tanh())))
        x = torch.randn(5, 4, requires_grad=True)
        with torch.autocast("cpu", enabled=is_cast):
            y = torch.utils.checkpoint.checkpoint_sequential(model, 3, x, use_reentrant=use_reentrant)
        between = torch.rand(2)
        y.sum().backward()
        return y, between, torch.rand(2), [each.grad.to(y.dtype) for each in (x, *model.parameters())]

    on_both(program)


@either_way
def test_intermediate_results_and_then_inputs_are_freed(use_reentrant):
    made, x = [], rushlight.ones(3, requires_grad=True)

    def function(input):
        hidden = input * 2
        made.extend([weakref.ref(input), weakref.ref(hidden)])
        return hidden.sin()

    gc.disable()
    try:
        y = rushlight.utils.checkpoint.checkpoint(function, x + 1, use_reentrant=use_reentrant)
        assert [each() is None for each in made] == [False, True]
        y.sum().backward()
        assert [each() is None for each in made] == [True] * 4
    finally:
        gc.enable()
    assert rushlight.allclose(x.grad, 2 * (x * 4).cos())


def test_keywords_nesting_captured_tensors_and_higher_derivatives():
    def program(torch):
        checkpoint = torch.utils.checkpoint.checkpoint
        x, weight = torch.randn(3, 3, requires_grad=True), torch.randn(3, 3, requires_grad=True)
        captured, aside = weight.tanh(), []

        def function(inputs, *, power):
            hidden = checkpoint(lambda: (inputs[0] @ captured).sigmoid(), use_reentrant=False) ** power
            hidden[0].mul_(weight[1])
            aside.append(hidden.cos())
            return {"first": hidden.exp(), "rest": [hidden.sort().values * weight, "text"]}

        result = checkpoint(function, [x], power=3, use_reentrant=False)
        loss = result["first"].sum() + result["rest"][0].sum() + aside[0].sum()
        partial = torch.autograd.grad(result["first"].sum(), captured, retain_graph=True)
        first = torch.autograd.grad(loss, (x, weight), create_graph=True)
        untouched = weight.grad
        (loss + first[0].square().sum() + first[1].sum()).backward()
        return result, result["first"].grad_fn.name(), partial, first, untouched, x.grad, weight.grad

    on_both(program, slack=4)


def test_a_reentrant_checkpoint_inside_the_other_kind():
    def program(torch):
        checkpoint, x = torch.utils.checkpoint.checkpoint, torch.randn(3, requires_grad=True)
        checkpoint(lambda: checkpoint(torch.sin, x * x, use_reentrant=True).exp(), use_reentrant=False).sum().backward()
        return x.grad

    on_both(program)


@both
@either_way
def test_a_changed_input_or_a_second_pass_raises(torch, use_reentrant):
    x = torch.ones(2, requires_grad=True) * 2
    y, z = (torch.utils.checkpoint.checkpoint(torch.sin, x, use_reentrant=use_reentrant).sum() for _ in range(2))
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        z.backward()


@both
def test_what_cannot_be_recomputed_raises(torch):
    module, x, sizes = torch.utils.checkpoint, torch.ones(3, requires_grad=True), [2, 3]
    y = module.checkpoint(lambda: x[: sizes.pop()].sin(), use_reentrant=False)
    with pytest.raises(module.CheckpointError):
        y.sum().backward()
    y = module.checkpoint(torch.sin, x, use_reentrant=True)
    with pytest.raises(RuntimeError):
        torch.autograd.grad(y.sum(), x)
    with pytest.raises(ValueError):
        module.checkpoint(torch.sum, x, dim=0, use_reentrant=True)
    assert x.grad is None


def checkpointed(torch, function, *arguments, **keywords):
    return torch.utils.checkpoint.checkpoint(function, *arguments, use_reentrant=False, **keywords)


def test_a_function_goes_backward_with_what_its_first_run_left_on_ctx():
    masks = [rushlight.tensor([0.0, 1.0]), rushlight.tensor([1.0, 0.0])]

    class MaskedSquare(rushlight.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mask = masks.pop()
            ctx.save_for_backward(x)
            return x * x * ctx.mask

        @staticmethod
        def backward(ctx, grad):
            return grad * (ctx.saved_tensors[0] + ctx.saved_tensors[0]) * ctx.mask

    x = rushlight.ones(2, requires_grad=True)
    checkpointed(rushlight, MaskedSquare.apply, x).sum().backward()
    assert x.grad.tolist() == [2, 0]


@pytest.mark.parametrize("early_stop", [True, False])
def test_side_effects_and_hooks_happen_as_often_as_in_pytorch(early_stop):
    def program(torch):
        log, nn = [], torch.nn
        model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
        for at, layer in enumerate(model):
            layer.register_forward_hook(lambda *_, at=at: log.append(f"forward {at}"))
            layer.register_full_backward_hook(lambda *_, at=at: log.append(f"backward {at}"))

        def block(x):
            hidden = x.sin()
            hidden.register_hook(lambda grad: log.append("hook") or grad * 2)
            result = model(hidden)
            log.append("end")
            return result

        x = torch.randn(2, 3, requires_grad=True)
        with torch.utils.checkpoint.set_checkpoint_early_stop(early_stop):
            checkpointed(torch, block, x).sum().backward()
        checkpointed(torch, block, x, early_stop=early_stop).sum().backward()
        return log, x.grad

    on_both(program)


def test_layers_may_share_caches_and_dicts():
    def program(torch):
        def layer(x, at, shared, *, cache):
            cache[at] = x.detach()
            shared["total"] += x.sum()
            shared[at] = keys = (x * cache[at]).sin()
            return keys * shared.get(at - 1, 1)

        x, cache, shared = torch.randn(2, requires_grad=True), torch.zeros(3, 2), {"total": torch.zeros(())}
        hidden = x
        for at in range(3):
            hidden = checkpointed(torch, layer, hidden, at, shared, cache=cache)
        (hidden.sum() + shared["total"]).backward()
        return x.grad, cache

    on_both(program)


def watched_ones(watches):
    """A tensor, whose memory lives as long as the weak reference that is added to `watches`."""
    watches.append(weakref.ref(array := np.ones(2, np.float32)))
    return rushlight.from_numpy(array)


def test_memory_is_freed_behind_any_result_and_after_a_pass_that_keeps_the_graph():
    made = []

    def head(x):
        return types.SimpleNamespace(value=x * watched_ones(made), unused=x * watched_ones(made))

    result = checkpointed(rushlight, head, rushlight.ones(2, requires_grad=True))
    assert [each() for each in made] == [None] * 2
    result.value.sum().backward(retain_graph=True)
    assert [each() for each in made] == [None] * 4


def test_an_inner_checkpoint_keeps_not_even_its_inputs():
    made, x = [], rushlight.ones(2, requires_grad=True)

    def outer(x):
        ones = watched_ones(made)
        return checkpointed(rushlight, lambda a, b: (x * 2 * a).sin() * (a is b), ones, ones)

    y = checkpointed(rushlight, outer, x)
    assert made[0]() is None
    y.sum().backward()
    assert rushlight.allclose(x.grad, 2 * (x * 2).cos())


@pytest.mark.parametrize("early_stop", [True, False])
def test_a_gradient_may_be_taken_inside(early_stop):
    def program(torch):
        def force(x):
            (slope,) = torch.autograd.grad(x.sin().exp().sum(), x, create_graph=True)
            return (slope * x).tanh()

        x = torch.randn(3, requires_grad=True)
        checkpointed(torch, force, x, early_stop=early_stop).sum().backward()
        return x.grad

    on_both(program)


def test_a_result_may_be_written_afterwards():
    def program(torch):
        x = torch.randn(3, requires_grad=True)
        checkpointed(torch, torch.sigmoid, x).add_(x).sin().sum().backward()
        return x.grad

    on_both(program)


@pytest.mark.parametrize("written", ["weight", "mask", "nested input", "intermediate"])
def test_a_write_that_would_change_the_gradient_raises(written):
    weight, mask = rushlight.ones(2, 2, requires_grad=True), rushlight.ones(2)
    x = rushlight.ones(2, requires_grad=True) * 2

    def block(inputs):
        hidden = ((inputs[0] + 1) @ weight.T * mask).exp()
        return (hidden.add_(1) if written == "intermediate" else hidden).sin()

    y = checkpointed(rushlight, block, [x])
    with rushlight.no_grad():
        {"weight": weight, "mask": mask, "nested input": x}.get(written, y).add_(1)
    with pytest.raises(RuntimeError, match="inplace operation"):
        y.sum().backward()


def test_a_run_that_saves_less_or_more_raises_and_can_list_its_steps():
    x = rushlight.ones(2, requires_grad=True)
    for counts, options in ([1, 2], {}), ([2, 1], {"early_stop": False}):
        y = checkpointed(rushlight, lambda c=counts: sum(x.sin() for _ in range(c.pop())), debug=True, **options)
        with pytest.raises(rushlight.utils.checkpoint.CheckpointError, match=r"(?s)First run:.*sin.*test_recomp"):
            y.sum().backward()


def test_checkpoints_work_under_transforms_and_compile(defers_small_tensors):
    def plain(x):
        return (x.sin() * x).exp().sum()

    def saving(x):
        return checkpointed(rushlight, plain, x)

    def through_backward(function):
        leaf = x.clone().requires_grad_()
        return rushlight.autograd.grad(function(leaf).sum(), leaf)[0]

    func, x = rushlight.func, rushlight.randn(2, 3)
    for run in [
        lambda f: func.grad(f)(x),
        lambda f: func.hessian(f)(x),
        lambda f: func.vmap(func.grad(f))(x),
        lambda f: through_backward(func.vmap(f)),
        lambda f: through_backward(rushlight.compile(f)),
    ]:
        assert rushlight.allclose(run(saving), run(plain), atol=1e-6)
