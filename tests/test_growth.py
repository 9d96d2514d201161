"""Modules, optimizers and loaders stay cheap as they grow, and leave nothing behind. Work is counted, not timed."""

import gc
import os
import sys
import threading
import weakref

import pytest

import rushlight
from rushlight import nn, optim
from rushlight.utils.data import DataLoader, TensorDataset


def lines_run(action):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    outer = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(outer)
    return count


@pytest.mark.parametrize(
    "work",
    [
        "nn.Sequential(*model)",
        "nn.ModuleList().extend(model)",
        "nn.ParameterList(model.parameters())",
        "model.load_state_dict(model.state_dict())",
        "model.double()",
        "repr(model)",
        "optim.Adam({'params': each} for each in model.parameters()).state_dict()",
        "nn.utils.clip_grad_norm_(model.parameters(), 1)",
    ],
)
def test_work_on_many_modules_is_linear(work):
    def cost(size):
        names = {"nn": nn, "optim": optim, "model": nn.Sequential(*(nn.PReLU() for _ in range(size)))}
        return lines_run(lambda: eval(work, names))

    cost(2)
    assert cost(200) <= 11 * cost(20)


def test_loading_a_deep_module_is_linear():
    def cost(depth):
        model = nn.Identity()
        for _ in range(depth):
            model = nn.Sequential(model, nn.PReLU())
        state = model.state_dict()
        return lines_run(lambda: model.load_state_dict(state))

    assert cost(100) <= 11 * cost(10)


def test_filling_rows_copies_the_gradient_once_and_spoils_none_that_is_held():
    row, seed, places, seen = rushlight.ones(2, requires_grad=True), rushlight.ones(6, 2), [], []
    rows = rushlight.zeros(6, 2)
    for at in range(6):
        rows[at] = row * at
        rows.grad_fn.register_prehook(lambda grads: places.append(grads[0].data_ptr()))
        if at == 0:
            rows.register_hook(seen.append)
        if at == 1:
            rows.grad_fn.register_hook(lambda _, incoming: seen.append(incoming[0]))
    rows.backward(seed)
    assert len(set(places[1:5])) == 1
    assert (row.grad.tolist(), seed.sum()) == ([15, 15], 12)
    assert [each[:, 0].tolist() for each in seen] == [[1, 1, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0]]


def test_the_gradient_of_a_padded_batch_is_not_copied_for_each_sequence():
    padded = nn.utils.rnn.pad_sequence([rushlight.ones(1 + at % 3, requires_grad=True) for at in range(20)])
    nodes, sizes = [padded.grad_fn], []
    for node in nodes:
        nodes += [each for each, _ in node.next_functions if each is not None]
        node.register_prehook(lambda grads: sizes.append(grads[0].numel()))
    padded.sum().backward()
    assert sum(sizes) <= 5 * padded.numel()


def test_names_that_keep_changing_do_not_pile_up_in_a_class():
    class Slots(nn.Module):
        pass

    module, child = Slots(), nn.Tanh()
    for at in range(2000):
        setattr(module, f"child{at}", child)
        assert getattr(module, f"child{at}") is child
        delattr(module, f"child{at}")
    assert len(vars(Slots)) < 1000


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize("workers", [0, 2])
def test_training_frees_everything_without_the_collector(workers):
    def train():
        model = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(2, 2)), nn.BatchNorm1d(2), nn.GRU(2, 2))
        model[1].register_full_backward_hook(lambda *_: None)
        model.load_state_dict(state := model.state_dict())
        optimizer = optim.AdamW(model.parameters())
        schedule = optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 9)
        loader = DataLoader(TensorDataset(rushlight.randn(8, 2)), 4, True, num_workers=workers)
        for (batch,) in loader:
            output = model(batch)[0]
            output.sum().backward()
            optimizer.step()
            schedule.step()
        next(iter(loader))
        held = model, state, optimizer, loader, loader.dataset, batch, output, *model.parameters()
        return [weakref.ref(each) for each in held]

    train()
    files = len(os.listdir("/dev/fd"))
    assert [each() for each in train() if each() is not None] == []
    assert len(os.listdir("/dev/fd")) <= files


def test_threads_that_share_an_optimizer_each_run_its_hooks():
    optimizer, calls = optim.SGD([rushlight.zeros(1, requires_grad=True)]), []
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    other = threading.Thread(target=optimizer.step)
    optimizer.step(lambda: (other.start(), other.join()))
    assert len(calls) == 2
