"""`utils.checkpoint`."""

import gc
import weakref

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
