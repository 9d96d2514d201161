"""Sparse gradients and sparse checkpoints on the GPU."""

import pytest

import rushlight
from tests.compare import assert_same
from tests.test_checkpoints import loaded, saved
from tests.test_sparse_gradients import OPTIMIZERS, build
from tests.test_sparse_saving import assert_is_assorted, assorted, parts


@pytest.mark.parametrize(("name", "options"), OPTIMIZERS[::2])
def test_training_is_that_of_the_cpu(name, options):
    def trained(device):
        model = build(rushlight, name, options)[0][:2].to(device)
        optimizer = getattr(rushlight.optim, name)(model.parameters(), 0.1, **options)
        scaler = rushlight.amp.GradScaler(device)
        for step in 1, 2:
            optimizer.zero_grad()
            words = (rushlight.arange(6, device=device).view(2, 3) * step) % 4
            scaler.scale((model[0](words).sum(1) + model[1](words)).sin().sum()).backward()
            scaler.unscale_(optimizer)
            rushlight.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
        assert model[0].weight.grad.is_sparse
        return [each.cpu() for each in model.parameters()]

    assert_same(trained("cuda"), trained("cpu"), 10)


def test_gather_gives_a_sparse_gradient():
    x = rushlight.ones(2, 3, device="cuda", requires_grad=True)
    x.gather(1, rushlight.tensor([[2, 2], [0, 1]], device="cuda"), sparse_grad=True).sum().backward()
    assert x.grad.is_sparse and x.grad.to_dense().tolist() == [[0, 0, 2], [1, 1, 0]]


def test_a_checkpoint_goes_to_the_gpu_and_back():
    found = loaded(saved(assorted(rushlight)), map_location="cuda")
    assert all(each.is_cuda for tensor in found.values() for each in (tensor, *parts(tensor)))
    assert_is_assorted(loaded(saved(found), map_location="cpu"))
