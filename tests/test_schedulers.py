"""Each learning-rate scheduler beside PyTorch's, and every way of resuming it."""

import copy
import inspect

import pytest
import torch

import rushlight

EPOCHS = 16
# A row is a class's name and its arguments. Those of a combined scheduler begin with the rows of its parts.
SINGLE = [
    ("LambdaLR", [lambda epoch: 1 / (epoch + 2), lambda epoch: 0.9**epoch]),
    ("MultiplicativeLR", lambda epoch: 0.9),
    ("StepLR", 3),
    ("MultiStepLR", [0, 3, 3, 7], 0.5),
    ("ConstantLR",),
    ("LinearLR", 0.1, 0.8, 7),
    ("ExponentialLR", 0.9),
    ("PolynomialLR", 9, 2.0),
    ("CosineAnnealingLR", 6, 0.001),
    ("CosineAnnealingWarmRestarts", 2, 2, 0.001),
    ("CosineAnnealingWarmRestarts", 5),
    ("CyclicLR", 0.01, [0.2, 0.3], 2, 3, "triangular2"),
    ("CyclicLR", 0.01, 0.2, 3, None, "exp_range", 0.9),
    ("CyclicLR", 0.01, 0.2, 3, None, "triangular", 1.0, lambda cycle: 1 / cycle, "cycle", False),
    ("OneCycleLR", [0.5, 1.0], EPOCHS),
    ("OneCycleLR", 1.0, None, 4, 4, 0.25, "linear", True, 0.8, 0.9, 10, 100, True),
]
SEQUENTIAL = [
    ("SequentialLR", [("LinearLR", 0.1, 1.0, 4), ("CosineAnnealingLR", 8), ("StepLR", 2)], [4, 11]),
    (
        "SequentialLR",
        [("ConstantLR", 0.5, 3), ("CosineAnnealingWarmRestarts", 3), ("LambdaLR", lambda epoch: 1 / (1 + epoch))],
        [3, 9],
    ),
]
ROWS = [
    *SINGLE,
    *SEQUENTIAL,
    ("ChainedScheduler", [("ConstantLR", 0.5, 4), ("ExponentialLR", 0.9), ("MultiStepLR", [5])]),
    ("ReduceLROnPlateau", "min", 0.5, 1, 0.1, "rel", 2, [0.03, 0.0]),
    ("ReduceLROnPlateau", "max", 0.5, 0, 0.5, "abs"),
]


def name_of(row):
    return row[0]


def make_optimizer(library, name="SGD", lr=0.1):
    groups = [{"params": library.zeros(1)}, {"params": library.zeros(1), "lr": 0.7}]
    return getattr(library.optim, name)(groups, lr=lr)


def make(library, optimizer, row, **keywords):
    kind, arguments = getattr(library.optim.lr_scheduler, row[0]), row[1:]
    if row[0] in ("SequentialLR", "ChainedScheduler"):
        arguments = [make(library, optimizer, part) for part in arguments[0]], *arguments[1:]
    return kind(*arguments) if row[0] == "ChainedScheduler" else kind(optimizer, *arguments, **keywords)


def run(scheduler, epochs):
    seen = []
    for epoch in epochs:
        seen.append(
            [
                (float(group["lr"]), group.get("momentum"), group.get("betas"))
                for group in scheduler.optimizer.param_groups
            ]
        )
        scheduler.optimizer.step()
        scheduler.step(*[max(5 - epoch, epoch % 3)] * ("Plateau" in type(scheduler).__name__))
    return seen


@pytest.mark.parametrize("row", ROWS, ids=name_of)
@pytest.mark.parametrize("name", ["SGD", "Adam"])
def test_it_gives_pytorchs_rates_to_the_last_digit(row, name):
    ours, theirs = (make(library, make_optimizer(library, name), row) for library in (rushlight, torch))
    assert run(ours, range(EPOCHS)) == run(theirs, range(EPOCHS))
    assert ours.get_last_lr() == theirs.get_last_lr()
    assert ours.state_dict() == theirs.state_dict()
    assert repr(ours.optimizer) == repr(theirs.optimizer)


@pytest.mark.parametrize("name", torch.optim.lr_scheduler.__all__)
def test_its_signature_is_pytorchs(name):
    ours, theirs = (
        inspect.signature(getattr(library.optim.lr_scheduler, name)).parameters for library in (rushlight, torch)
    )
    assert [(each.name, each.default) for each in ours.values()] == [
        (each.name, each.default) for each in theirs.values()
    ]


@pytest.mark.parametrize("row", ROWS, ids=name_of)
@pytest.mark.parametrize("order", ["make optimizer scheduler", "make scheduler optimizer", "optimizer make scheduler"])
def test_it_resumes_exactly_in_any_order(row, order):
    for stop in range(EPOCHS - 1):
        first = make(rushlight, make_optimizer(rushlight), row)
        run(first, range(stop))
        saved = copy.deepcopy({"optimizer": first.optimizer.state_dict(), "scheduler": first.state_dict()})
        parts = {"optimizer": make_optimizer(rushlight)}
        for action in order.split():
            if action == "make":
                parts["scheduler"] = make(rushlight, parts["optimizer"], row)
            else:
                parts[action].load_state_dict(saved[action])
        assert run(parts["scheduler"], range(stop, EPOCHS)) == run(first, range(stop, EPOCHS))


@pytest.mark.parametrize("row", [*SINGLE, *SEQUENTIAL], ids=name_of)
def test_it_resumes_from_last_epoch(row):
    whole = run(make(rushlight, make_optimizer(rushlight), row), range(EPOCHS))
    for stop in range(1, EPOCHS):
        first = make(rushlight, make_optimizer(rushlight), row)
        run(first, range(stop))
        assert run(make(rushlight, first.optimizer, row, last_epoch=stop - 1), range(stop, EPOCHS)) == whole[stop:]


def test_loading_keeps_a_rate_that_the_user_chose():
    saved = make(rushlight, make_optimizer(rushlight), ("StepLR", 3)).state_dict()
    scheduler = make(rushlight, make_optimizer(rushlight, lr=0.5), ("StepLR", 3))
    scheduler.load_state_dict(saved)
    assert scheduler.optimizer.param_groups[0]["lr"] == 0.5


def test_a_rate_saved_before_the_schedulers_step_still_falls():
    first = make(rushlight, make_optimizer(rushlight, lr=1.0), ("StepLR", 3, 0.5))
    run(first, range(2))
    assert make(rushlight, first.optimizer, ("StepLR", 3, 0.5), last_epoch=2).get_last_lr()[0] == 0.5


@pytest.mark.filterwarnings("ignore:The epoch parameter")
@pytest.mark.parametrize("row", [SINGLE[0], *SINGLE[2:]], ids=name_of)
def test_it_jumps_to_an_epoch(row):
    def rates(library):
        scheduler = make(library, make_optimizer(library), row)
        scheduler.optimizer.step()
        epochs = [7, 2, 12.5 if "Restarts" in row[0] else 12, None]
        return [rate for epoch in epochs for rate in (scheduler.step(epoch) or scheduler.get_last_lr())]

    assert rates(rushlight) == pytest.approx(rates(torch), rel=1e-12)


def test_a_tensor_rate_changes_in_place():
    rate = rushlight.tensor(1.0)
    scheduler = make(rushlight, make_optimizer(rushlight, lr=rate), ("LambdaLR", lambda epoch: 0.5**epoch))
    run(scheduler, range(2))
    assert (rate.item(), scheduler.base_lrs[0].item()) == (0.25, 1)


def test_stepping_before_the_optimizer_warns():
    with pytest.warns(UserWarning, match="before `optimizer.step"):
        make(rushlight, make_optimizer(rushlight), ("StepLR", 1)).step()


@pytest.mark.parametrize(
    "row",
    [
        ("LambdaLR", [abs]), ("StepLR", 1, 0.1, 4), ("ConstantLR", 2), ("LinearLR", 0), ("OneCycleLR", 1.0),
        ("CosineAnnealingWarmRestarts", 0), ("CyclicLR", 0.1, 1, 1, 1, "square"), ("ReduceLROnPlateau", "least"),
        ("SequentialLR", [("StepLR", 1)], [3]), ("ChainedScheduler", [("ReduceLROnPlateau",)]),
    ],
    ids=name_of,
)  # fmt: skip
def test_mistakes_raise_as_in_pytorch(row):
    with pytest.raises((KeyError, ValueError)) as expected:
        make(torch, make_optimizer(torch), row)
    with pytest.raises(expected.type):
        make(rushlight, make_optimizer(rushlight), row)


def test_a_polynomial_of_no_epochs_can_be_resumed():
    scheduler = make(rushlight, make_optimizer(rushlight), ("PolynomialLR", 0))
    scheduler.load_state_dict(scheduler.state_dict())
    assert scheduler.get_last_lr() == [0.1, 0.7]
