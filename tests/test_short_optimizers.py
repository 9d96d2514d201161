"""A 16-bit parameter takes the steps that a float32 one would, each rounded once."""

import io

import pytest
import torch

import rushlight
from tests.test_optimizers import CASES, RICHEST

MATRICES = [("Adafactor", {"weight_decay": 0.1}), ("Muon", {})]
every_short = pytest.mark.parametrize("dtype", [rushlight.float16, rushlight.bfloat16], ids=str)


def start(name, options, dtype, library=rushlight):
    param = library.zeros(2, 3, dtype=dtype, requires_grad=True)
    return param, getattr(library.optim, name)([param], **options)


def assert_same_state(first, second):
    rushlight.testing.assert_close(*(each.state_dict()["state"] for each in (first, second)), rtol=0, atol=0)


@every_short
@pytest.mark.parametrize(("name", "options"), CASES + MATRICES)
def test_each_step_is_that_of_float32(name, options, dtype):
    (short, ours), (wide, model) = (start(name, options, each) for each in (dtype, rushlight.float32))
    sizes = rushlight.tensor([[0, 1e-6, 1e-3], [1, 300, 2e4]])
    for slope in 1, 0, 1, -0.5, 2, 2, 2, 0:
        short.grad = (sizes * slope).to(dtype)
        wide.data, wide.grad = short.detach().float(), short.grad.float()
        ours.step()
        model.step()
        assert short.isfinite().all() and short.equal(wide.to(dtype))
    assert_same_state(ours, model)


def test_float16_adam_moves_by_about_the_rate():
    param = rushlight.zeros(2, dtype=rushlight.float16, requires_grad=True)
    optimizer = rushlight.optim.Adam([param], lr=1e-3)
    for slope in 1e-3, 0:
        param.grad = param.new_tensor([0, slope])
        optimizer.step()
    assert param.tolist() == pytest.approx([0, -1.67e-3], rel=2e-3)


def test_complex32_and_differentiable_steps_move_by_the_rate():
    for dtype, options in (rushlight.complex32, {}), (rushlight.float16, {"differentiable": True}):
        param = rushlight.zeros(2, dtype=dtype)
        param.grad = param.new_tensor([0, 1e-4])
        rushlight.optim.Adam([param], lr=0.25, **options).step()
        assert param.tolist() == [0, -0.25]


@every_short
def test_lbfgs_descends_where_squared_gradients_leave_float16(dtype):
    point = rushlight.zeros(2, dtype=dtype, requires_grad=True)
    optimizer = rushlight.optim.LBFGS([point])

    def closure():
        optimizer.zero_grad()
        loss = ((point.float() - 2) ** 2 * rushlight.tensor([300, 1000])).sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    assert point.tolist() == [2, 2]


@every_short
@pytest.mark.parametrize(("name", "options"), RICHEST + MATRICES)
def test_state_is_loaded_without_loss(name, options, dtype):
    (param, first), (_, second) = start(name, options, dtype), start(name, options, dtype)
    param.grad = rushlight.full_like(param, 1e-4)
    first.step()
    second.load_state_dict(first.state_dict())
    assert_same_state(first, second)


@pytest.mark.parametrize(("name", "options"), RICHEST + MATRICES + [("LBFGS", {"max_iter": 2})])
@pytest.mark.parametrize(("first", "second"), [(rushlight, torch), (torch, rushlight)])
def test_either_library_continues_from_the_others_bfloat16_state(name, options, first, second):
    def step(library, param, optimizer):
        def closure():
            optimizer.zero_grad()
            loss = ((param - 1) ** 4 * library.arange(1, 4)).sum()
            loss.backward()
            return loss

        optimizer.step(closure)

    (param, optimizer), (twin, successor) = (start(name, options, each.bfloat16, each) for each in (first, second))
    step(first, param, optimizer)
    first.save((param, optimizer.state_dict()), file := io.BytesIO())
    twin.data, state = second.load(io.BytesIO(file.getvalue()))
    successor.load_state_dict(state)
    step(first, param, optimizer)
    step(second, twin, successor)
    assert twin.flatten().tolist() == pytest.approx(param.flatten().tolist(), rel=0.05)
    ours = (optimizer if first is rushlight else successor).state_dict()["state"][0]
    assert {each.dtype for each in ours.values() if isinstance(each, rushlight.Tensor)} == {rushlight.float32}
