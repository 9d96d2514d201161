"""Each optimizer beside PyTorch's: its path, its state, its printed form, and how it resumes."""

import copy
import inspect
import io
import pickle

import numpy as np
import pytest
import torch

import rushlight
from tests.compare import assert_same, on_both

DECAY, UPHILL = {"weight_decay": 0.1}, {"maximize": True}
DECOUPLED = {"decoupled_weight_decay": True, **DECAY}
OPTIONS = {
    "SGD": [{}, {"momentum": 0.9, "dampening": 0.3, **DECAY}, {"momentum": 0.8, "nesterov": True, **UPHILL}],
    "Adam": [{}, {"amsgrad": True, "betas": (0.3, 0.6), "eps": 0.01, **DECAY, **UPHILL}, DECOUPLED],
    "AdamW": [{}, {"amsgrad": True, "lr": 0.1, **UPHILL}],
    "RMSprop": [{}, {"momentum": 0.5, "centered": True, "alpha": 0.8, **DECAY, **UPHILL}, {"centered": True}],
    "Adagrad": [{}, {"lr_decay": 0.1, "initial_accumulator_value": 0.5, **DECAY, **UPHILL}],
    "Adadelta": [{}, {"rho": 0.5, "eps": 0.01, **DECAY, **UPHILL}],
    "Adamax": [{}, {"betas": (0.5, 0.7), "eps": 0.01, **DECAY, **UPHILL}],
    "NAdam": [{}, {"momentum_decay": 0.5, "eps": 0.01, **DECAY, **UPHILL}, DECOUPLED],
    "RAdam": [{}, {"betas": (0.5, 0.9), "eps": 0.01, **DECAY, **UPHILL}, DECOUPLED],
    "ASGD": [{}, {"t0": 3, "lambd": 0.1, **DECAY, **UPHILL}],
    "Rprop": [{}, {"lr": 0.5, "step_sizes": (0.1, 0.7), **UPHILL}],
}
CASES = [(name, options) for name, variants in OPTIONS.items() for options in variants]
RICHEST = [(name, variants[1]) for name, variants in OPTIONS.items()]
SEARCHES = [
    {"lr": 0.3, "max_iter": 3, "history_size": 4},
    {"line_search_fn": "strong_wolfe", "max_iter": 4, "max_eval": 30},
]


def build(library, name, options, dtype="float64"):
    draw = np.random.default_rng(0).normal
    params = [
        library.tensor(draw(size=shape)).to(getattr(library, dtype)) for shape in [(3, 4), (), (0, 2), (5,), (700,)]
    ]
    # PyTorch's LBFGS takes only contiguous parameters.
    params[0] = params[0].t().contiguous() if (library, name) == (torch, "LBFGS") else params[0].t()
    params = [param.requires_grad_() for param in params]
    groups = params if name == "LBFGS" else [{"params": params[:4]}, {"params": params[4:], "lr": 0.02}]
    return params, getattr(library.optim, name)(groups, **options)


def train(params, optimizer, steps):
    for step in steps:

        def closure(step=step):
            optimizer.zero_grad()
            # One parameter misses some steps, and so falls behind its group.
            used = [param for param in params if param is not params[3] or step % 3]
            loss = sum(((param - 0.25).abs() ** 2).sum() + (param * param).sin().abs().sum() / 9 for param in used)
            loss.backward()
            return loss

        optimizer.step(closure)


def assert_same_state(ours, theirs, slack):
    assert repr(ours["param_groups"]) == repr(theirs["param_groups"])
    assert {at: list(own) for at, own in ours["state"].items()} == {
        at: list(own) for at, own in theirs["state"].items()
    }
    assert_same(ours["state"], theirs["state"], slack)


@pytest.mark.parametrize(
    ("name", "options", "dtype"),
    [(*case, "float64") for case in CASES]
    + [(*case, dtype) for case in RICHEST for dtype in ("float32", "complex128")],
)
def test_it_follows_pytorch(name, options, dtype):
    (ours, mine), (theirs, oracle) = (build(library, name, options, dtype) for library in (rushlight, torch))
    assert_same_state(mine.state_dict(), oracle.state_dict(), 1)
    train(ours, mine, range(9))
    train(theirs, oracle, range(9))
    assert_same(ours, theirs, 10)
    assert_same_state(mine.state_dict(), oracle.state_dict(), 10)
    assert repr(mine) == repr(oracle)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Adafactor", {}),
        ("Adafactor", {"lr": 0.7, "beta2_decay": -0.3, "eps": (0.9, 2.0), "d": 1.01, **DECAY, **UPHILL}),
        ("Muon", {"lr": 0.1}),
        ("Muon", {"nesterov": False, "momentum": 0.5, "ns_steps": 2, "adjust_lr_fn": "match_rms_adamw"}),
    ],
)
def test_the_optimizers_of_whole_matrices_follow_pytorch(name, options):
    def program(library):
        shapes = [(3, 5), (6, 2), *([] if name == "Muon" else [(), (4,), (2, 3, 4)])]
        params = [library.randn(shape, dtype=library.float64) for shape in shapes]
        optimizer = getattr(library.optim, name)(params, **options)
        for step in range(5):
            for param in params[step % 2 :]:
                param.grad = library.randn_like(param) * (1 + step)
            optimizer.step()
            optimizer.zero_grad()
            optimizer.load_state_dict(optimizer.state_dict())
        return params, optimizer.state_dict(), repr([list(each) for each in optimizer.state.values()])

    on_both(program, 10)


@pytest.mark.parametrize("name", [*OPTIONS, "LBFGS", "Adafactor", "Muon"])
def test_its_signature_is_pytorchs(name):
    def described(library):
        return [
            (each.name, each.kind, each.default)
            for each in inspect.signature(getattr(library.optim, name)).parameters.values()
        ]

    assert described(rushlight) == described(torch)


@pytest.mark.parametrize(
    "options", [*SEARCHES, {"line_search_fn": "strong_wolfe", "lr": 0.01}, {"line_search_fn": "strong_wolfe", "lr": 30}]
)
def test_lbfgs_tries_the_points_that_pytorch_tries(options):
    def program(library):
        point = library.tensor([-1.2, 1.0, 0.5], dtype=library.float64, requires_grad=True)
        optimizer, tried = library.optim.LBFGS([point], **options), []

        def rosenbrock():
            optimizer.zero_grad()
            tried.append(point.detach().clone())
            loss = (10 * (point[1:] - point[:-1] ** 2) ** 2 + (1 - point[:-1]) ** 2).sum()
            loss.backward()
            return loss

        losses = [optimizer.step(rosenbrock) for _ in range(3)]
        return losses, tried, point, optimizer.state[point]["n_iter"], optimizer.state[point]["func_evals"]

    on_both(program, 1e5)


@pytest.mark.parametrize(("name", "options"), [*RICHEST, *(("LBFGS", options) for options in SEARCHES)])
@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
def test_it_resumes_exactly(name, options, dtype):
    params, optimizer = build(rushlight, name, options, dtype)
    train(params, optimizer, range(4))
    file = io.BytesIO()
    rushlight.save((params, optimizer.state_dict()), file)
    loaded, state = rushlight.load(io.BytesIO(file.getvalue()))
    fresh, resumed = build(rushlight, name, {}, dtype)
    for param, value in zip(fresh, loaded, strict=True):
        param.data.copy_(value.data)
    resumed.load_state_dict(state)
    runs = [
        (params, optimizer),
        (fresh, resumed),
        copy.deepcopy((params, optimizer)),
        pickle.loads(pickle.dumps((params, optimizer))),
    ]
    for run in runs:
        train(*run, range(4, 7))
    assert len({repr([param.tolist() for param in each]) for each, _ in runs}) == 1


@pytest.mark.parametrize(("name", "options"), [*RICHEST, ("LBFGS", SEARCHES[0])])
@pytest.mark.parametrize(("first", "second"), [(rushlight, torch), (torch, rushlight)])
def test_either_library_continues_from_the_others_state(name, options, first, second):
    (params, optimizer), (others, successor) = build(first, name, options), build(second, name, {})
    train(params, optimizer, range(3))
    file = io.BytesIO()
    first.save((params, optimizer.state_dict()), file)
    loaded, state = second.load(io.BytesIO(file.getvalue()))
    for param, value in zip(others, loaded, strict=True):
        param.data.copy_(value.data)
    successor.load_state_dict(state)
    train(params, optimizer, range(3, 6))
    train(others, successor, range(3, 6))
    assert_same(*((params, others) if first is rushlight else (others, params)), 1e3)


def descending(name="SGD", param=None, **options):
    param = rushlight.zeros(2, requires_grad=True) if param is None else param
    param.grad = rushlight.ones_like(param)
    return param, getattr(rushlight.optim, name)([param], **{"lr": 1.0} | options)


def test_loaded_state_is_a_copy():
    (_, source), (param, clone) = descending(momentum=0.5), descending(momentum=0.5)
    source.step()
    clone.load_state_dict(source.state_dict())
    source.step()
    clone.step()
    assert param.tolist() == [-1.5, -1.5]


def test_state_of_another_shape_is_refused():
    (_, source), (param, other) = descending("Adam", rushlight.zeros(1)), descending("Adam")
    source.step()
    other.load_state_dict(source.state_dict())
    with pytest.raises(RuntimeError, match=r"exp_avg.*\[1\].*\[2\]"):
        other.step()
    assert param.tolist() == [0, 0]


def test_state_from_old_releases_loads():
    param, optimizer = descending("Adam")
    state = {"step": 3, "exp_avg": rushlight.ones(2).double(), "exp_avg_sq": rushlight.ones(2)}
    optimizer.load_state_dict({"state": {77: state}, "param_groups": [{"lr": 0.5, "params": [77]}]})
    optimizer.step()
    assert (optimizer.state[param]["step"].item(), optimizer.state[param]["exp_avg"].dtype) == (4, rushlight.float32)


def test_a_step_respects_the_memory_around_it():
    frozen = bytes(8)
    param, optimizer = descending(param=rushlight.frombuffer(frozen, dtype=rushlight.float32))
    optimizer.step()
    assert (param.tolist(), frozen) == ([-1, -1], bytes(8))

    param, optimizer = descending(param=rushlight.arange(10000.0).view(100, 100))
    param.grad, wanted = param.t(), param - param.t()
    optimizer.step()
    assert param.equal(wanted)

    with pytest.raises(RuntimeError, match="share one cell"):
        descending(param=rushlight.zeros(1).expand(3))[1].step()

    param, optimizer = descending()
    loss = (param * param).sum()
    optimizer.step()
    with pytest.raises(RuntimeError, match="step"):
        loss.backward()


@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSprop"])
def test_gradients_flow_through_a_differentiable_step(name, request):
    # Here PyTorch computes its corrections in the default dtype.
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)

    def program(library):
        start, grad = (library.rand(3, dtype=library.float64, requires_grad=True) for _ in range(2))
        param = start.clone()
        optimizer = getattr(library.optim, name)([param], lr=0.1, weight_decay=0.5, differentiable=True)
        for scale in 1, -2:
            param.grad = grad * scale
            optimizer.step()
        return param, library.autograd.grad((param * param).sum(), (start, grad))

    on_both(program, 1e3)


def test_a_subclass_runs_hooks_once_around_its_step():
    class Logging(rushlight.optim.SGD):
        def step(self, note=None):
            events.append(note)
            super().step()

    events = []
    optimizer = Logging([descending()[0]])
    before = optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"note": "changed"}))
    with optimizer.register_step_post_hook(lambda *_: events.append("after")):
        optimizer.step()
    before.remove()
    optimizer.step("plain")
    assert events == ["changed", "after", "plain"]


def test_state_dict_hooks_and_names():
    optimizer = rushlight.optim.SGD([("weight", rushlight.zeros(1))])
    optimizer.register_state_dict_post_hook(lambda _, state: state | {"order": [*state["order"], 2]})
    optimizer.register_state_dict_post_hook(lambda _, state: state.update(order=[1]), prepend=True)
    optimizer.register_load_state_dict_pre_hook(lambda _, state: state["inner"])
    state = optimizer.state_dict()
    assert (state["order"], state["param_groups"][0].pop("param_names")) == ([1, 2], ["weight"])
    optimizer.load_state_dict({"inner": state})
    assert optimizer.param_groups[0]["param_names"] == ["weight"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda optim, p: optim.SGD(p),
        lambda optim, p: optim.SGD([]),
        lambda optim, p: optim.SGD([1.0]),
        lambda optim, p: optim.SGD([p * 2]),
        lambda optim, p: optim.SGD([{"params": {p}}]),
        lambda optim, p: optim.SGD([{"params": p}, {"params": [p]}]),
        lambda optim, p: optim.SGD([("name", p), p.detach()]),
        lambda optim, p: optim.SGD([p], lr=-1),
        lambda optim, p: optim.SGD([p], nesterov=True),
        lambda optim, p: optim.SGD([p]).load_state_dict({"state": {}, "param_groups": [{"params": [0, 1]}]}),
        lambda optim, p: optim.Adam([p], betas=(0.9, 1.0)),
        lambda optim, p: optim.Adam([p], lr=p),
        lambda optim, p: optim.Adam([p], fused=True, foreach=True),
        lambda optim, p: optim.Adadelta([p], rho=2),
        lambda optim, p: optim.Adafactor([p], d=0.5),
        lambda optim, p: optim.Adafactor([p], eps=(None, -1)),
        lambda optim, p: optim.Muon([p]),
        lambda optim, p: optim.Muon([p.detach()[None]], adjust_lr_fn="other"),
        lambda optim, p: optim.LBFGS([{"params": p}, {"params": p.detach()}]),
    ],
)
def test_mistakes_raise_as_in_pytorch(mistake):
    with pytest.raises((TypeError, ValueError, RuntimeError)) as expected:
        mistake(torch.optim, torch.ones(2, requires_grad=True))
    with pytest.raises(expected.type):
        mistake(rushlight.optim, rushlight.ones(2, requires_grad=True))


def test_lbfgs_needs_room_for_a_history():
    with pytest.raises(ValueError, match="history_size"):
        rushlight.optim.LBFGS([rushlight.ones(2, requires_grad=True)], history_size=0)
