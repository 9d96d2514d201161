"""Wherever Ctrl-C comes, it turns into no other error, and leaves no mode changed."""

import io
import sys
from itertools import count

import pytest

import rushlight as torch
from rushlight import _core, debug, func
from rushlight._base import generators as _random
from rushlight._dispatch import callbacks as _hooks
from rushlight.autograd import forward_ad
from rushlight.overrides import BaseTorchFunctionMode
from rushlight.utils.checkpoint import checkpoint


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        return grad * 2


class Subclass(torch.Tensor):
    pass


def train(x, make_optimizer=None):
    loss = (x @ x).sum()
    loss.backward()
    if make_optimizer:
        make_optimizer([x]).step()
    return x.grad + x


def inside(make_block):
    def work(x):
        with make_block():
            return (x @ x).float()

    return work


def along_duals(x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(forward_ad.make_dual(x, x).sin()).tangent


def save_and_load(x):
    torch.save(x, stream := io.BytesIO())
    return torch.load(io.BytesIO(stream.getvalue()))


LAYER = torch.nn.Linear(2, 2)
WORK = {
    "backward": train,
    "an optimizer": lambda x: train(x, torch.optim.Adam),
    "no_grad": inside(torch.no_grad),
    "inference_mode": inside(torch.inference_mode),
    "autocast": inside(lambda: torch.autocast("cpu")),
    "a device": inside(lambda: torch.device("meta")),
    "a function mode": inside(BaseTorchFunctionMode),
    "saved-tensor hooks": inside(torch.autograd.graph.save_on_cpu),
    "stop_at_nan": inside(debug.stop_at_nan),
    "detect_anomaly": inside(torch.autograd.detect_anomaly),
    "the profiler": inside(torch.profiler.profile),
    "a decorator": torch.no_grad()(torch.sin),
    "a custom function": lambda x: torch.autograd.grad(Doubling.apply(x).sum(), x)[0],
    "a subclass": lambda x: x.as_subclass(Subclass).sin(),
    "compile": torch.compile(train),
    "checkpoint": lambda x: torch.autograd.grad(checkpoint(torch.sin, x, use_reentrant=False).sum(), x)[0],
    "vmap of grad": func.vmap(func.grad(lambda row: row.sin().sum())),
    "functional_call": lambda x: func.functional_call(LAYER, {"weight": x, "bias": x[0]}, x),
    "jacrev": func.jacrev(torch.sin),
    "dual tensors": along_duals,
    "save and load": save_and_load,
}


def modes():
    names = "grad_enabled", "inference", "overrides_enabled", "defers", "modes", "dispatch_modes", "packer"
    others = list(_hooks.watchers), _random.vmapped.levels, torch.is_anomaly_enabled(), torch.get_default_device()
    return {name: getattr(_core.thread_state, name) for name in names}, others, [*map(id, LAYER.parameters())]


def interrupted(work, x, when):
    """Whether the work was still going at the given one of the moments at which Python runs signal handlers."""
    moments, has_come = count(), []

    def profile(frame, event, function):
        is_moment = event == "call" or (event == "c_return" and function.__name__ != "__enter__")
        if is_moment and frame.f_code is not interrupted.__code__ and next(moments) == when:
            has_come.append(True)
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        work(x)
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return bool(has_come)  # Python ignores what a finaliser raises.


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WORK)
def test_an_interrupt_at_any_moment_leaves_the_library_as_it_was(name):
    def fresh():
        return torch.eye(2, requires_grad=True)

    before, expected = modes(), WORK[name](fresh()).tolist()
    for when in count():
        if not interrupted(WORK[name], fresh(), when):
            break
        assert modes() == before, f"after moment {when}"
    assert when > 3
    assert WORK[name](fresh()).tolist() == expected
