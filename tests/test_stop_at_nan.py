"""`debug.stop_at_nan`, and `detect_anomaly`, which shares its mechanism."""

import gc
import os
import re
import sys
import threading
import weakref
from math import inf, nan

import numpy as np
import pytest
import torch as pytorch

import rushlight as torch
from rushlight import _core, nn
from rushlight._dispatch import callbacks as _hooks
from rushlight.debug import NonFiniteError, stop_at_nan
from rushlight.nn import functional
from rushlight.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore:Anomaly Detection")


@pytest.fixture(autouse=True)
def nothing_is_left_on():
    yield
    assert not _hooks.watchers and _core.thread_state.modes is None and torch.is_grad_enabled()


def stopped(program, **options):
    with pytest.raises(NonFiniteError) as caught, stop_at_nan(**options):
        program()
    return str(caught.value)


def heading(program, **options):
    return stopped(program, **options).partition("\n")[0]


def leaf(*values):
    return torch.tensor(values, requires_grad=True)


class Root(nn.Module):
    def forward(self, x):
        return x.abs().sqrt()


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 3)
        self.tail = nn.Sequential(nn.ReLU(), Root())

    def forward(self, x):
        return self.encoder(x, mask=nn.Transformer.generate_square_subsequent_mask(x.size(1)))


def test_a_forward_fault_names_the_operator_module_line_and_inputs():
    model = Model()
    model.encoder.layers[2].linear1.weight.data[0, 0] = nan
    for run in model, model.forward:
        lines = stopped(lambda run=run: run(torch.randn(2, 4, 8))).splitlines()
        assert lines[0] == "linear() in module encoder.layers.2.linear1 (Linear) was given NaN, and passed it on"
        assert lines[1] == f'  at: File "{__file__}", line {Model.forward.__code__.co_firstlineno + 1}, in forward'
        assert lines[2].startswith("    return self.encoder(x")
        assert re.match(r"  input: float32\[2, 4, 8\]: .* no NaN", lines[3])
        assert re.match(r"  weight \(encoder.layers.2.linear1.weight\): float32\[16, 8\]: .* 1 NaN", lines[4])
        assert re.match(r"  result: float32\[2, 4, 16\]: .* 8 NaN", lines[-1])


@pytest.mark.parametrize("use_reentrant", [None, False, True])
def test_a_backward_fault_names_both_lines(use_reentrant):
    model = nn.Sequential(nn.Identity(), Model().tail)

    def program():
        x = leaf(0.0, 4.0)
        (model(x) if use_reentrant is None else checkpoint(model, x, use_reentrant=use_reentrant)).sum().backward()

    lines = stopped(program).splitlines()
    assert lines[0] == "SqrtBackward0, the derivative of sqrt() in module 1.1 (Root), made an infinity"
    assert lines[1].startswith("  forward: File") and lines[2] == "    return x.abs().sqrt()"
    assert lines[3].startswith("  backward: File") and lines[4].endswith(".backward()")
    assert "1 +inf" in lines[-1] and not any("Error detected" in line for line in lines)


def test_a_line_in_a_library_comes_with_the_users_own():
    library = {"__name__": "library"}
    exec(compile("def f(x): return x.log()", "/env/site-packages/library.py", "exec"), library)
    message = stopped(lambda: library["f"](torch.zeros(1)))
    assert 'at: File "/env/site-packages/library.py", line 1' in message and f'from: File "{__file__}"' in message


def test_a_sound_program_gives_the_same_bits():
    def train():
        torch.manual_seed(0)
        model = Model()
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            with torch.autocast("cpu"):
                model(torch.randn(2, 4, 8)).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
        return nn.utils.parameters_to_vector(model.parameters())

    assert stop_at_nan()(train)().equal(train())


def test_what_is_meant_passes():
    with stop_at_nan():
        scores, hidden = torch.randn(3, 3, requires_grad=True), torch.ones(3, 3).triu(1).bool()
        for mask in torch.full((3, 3), -inf).triu(1), torch.zeros(3, 3).masked_fill_(hidden, -inf):
            (scores / 2 + mask).softmax(-1)[0].sum().backward()
        torch.where(hidden, -inf, scores).logsumexp(1).sum().backward()
        scores.detach() + np.float32(-inf), scores.detach() + np.full(3, -inf)
        missing = torch.as_tensor(np.array([[1, nan], [3, 4]]))
        assert torch.cat([missing.t().float()[[0, 1]], missing.clone()]).reshape(-1).nanmean().item() == 8 / 3
        assert missing.split(1)[0].nan_to_num().sum().item() == 1
        unwritten = torch.empty(4).fill_(nan)
        unwritten[:2] = 1
        unwritten[2:].copy_(torch.ones(2))
        torch.empty(4).fill_(nan).normal_()
        nn.Linear(3, 3, device="meta")(torch.empty(3, device="meta"))
        assert torch.full((4,), 3e38).abs().max() < inf  # Only their sum overflows.
        repr(missing), torch.debug.summary(missing)
        torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8).relu()


@pytest.mark.parametrize(
    "program, expected",
    [
        (lambda: torch.zeros(1).log(), "log() made an infinity"),
        (lambda: 1 / torch.zeros(1), "true_divide() made an infinity"),
        (lambda: torch.full((2,), -inf).softmax(0), "softmax() made NaN"),
        (lambda: torch.tensor([nan]) * 2, "mul() was given NaN, and passed it on"),
        (lambda: torch.ones(1) * nan, "mul() was given NaN, and passed it on"),
        (lambda: torch.tensor([1e5]).half(), "half() made an infinity"),
        (lambda: torch.full((1,), inf).half().copy_(torch.tensor([1e5])), "copy_() made an infinity"),
        (lambda: torch.ones(2).half().__setitem__(0, torch.tensor(1e5)), "__setitem__() made an infinity"),
        (lambda: torch.zeros(1, dtype=torch.cfloat).log(), "log() made an infinity"),
        (lambda: torch.tensor([-1.0]).sqrt_(), "sqrt_() made NaN"),
        (lambda: torch.sqrt(x := torch.tensor([-1.0]), out=x), "sqrt() made NaN"),
        (lambda: functional.leaky_relu(torch.tensor([-3e38]), 2.0, True), "leaky_relu() made an infinity"),
        (lambda: torch.einsum("i,i", x := torch.tensor([1e30]), x), "einsum() made an infinity"),
        (lambda: torch.var_mean(torch.ones(1)), "var_mean() made NaN"),
        (lambda: torch.compile(lambda x: (x - 2).log() + 1)(torch.ones(9)), "log() made NaN"),
        (lambda: torch.vmap(lambda x: x.log())(torch.tensor([1.0, -1.0])), "log() made NaN"),
        (lambda: torch.ones(1).as_subclass(type("Sub", (torch.Tensor,), {})).neg().sqrt(), "sqrt() made NaN"),
        (lambda: torch.autocast("cpu", torch.half)(torch.mm)(x := torch.tensor([[999.0]]), x), "mm() made an infinity"),
        (lambda: torch.func.grad(torch.sqrt)(torch.tensor(0.0)), "SqrtBackward0, the derivative of sqrt(), made an"),
        (lambda: torch.vmap(torch.func.grad(torch.sqrt))(torch.zeros(2)), "SqrtBackward0, the derivative of sqrt(),"),
        (lambda: leaf(1.0)[:1].backward(torch.tensor([nan])), "SliceBackward0, the derivative of __getitem__(), was"),
        (lambda: (x := leaf(1e-9)).mul(3e38).add(x * 3e38).backward(), "Adding to the grad of a leaf was given an"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_each_kind_of_fault(program, expected, defers_small_tensors):
    assert heading(program).startswith(expected)


def test_an_in_place_operator_shows_its_input_as_it_was():
    assert "input: float32[2]: -1 to 4, mean 1.5, no NaN" in stopped(lambda: torch.tensor([-1.0, 4.0]).sqrt_())


def test_of_many_inputs_the_bad_ones_are_shown():
    message = stopped(lambda: torch.linalg.multi_dot([torch.eye(1)] * 40 + [torch.full((1, 1), nan)]))
    assert "tensors[40]: float32[1, 1]: 1 NaN" in message and len(message.splitlines()) < 20


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adam])
def test_an_optimizers_step(kind):
    model = nn.Sequential(nn.Linear(1, 1, bias=False))
    optimizer = kind(model.parameters(), lr=1e30)

    def program():
        model(torch.tensor([1e25])).backward()
        optimizer.step()

    message = stopped(program)  # Adam's weight may stay finite, but its mean square does not.
    assert message.startswith(f"{kind.__name__}.step() made") and "parameter (0.weight)" in message


class Faulty(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return torch.from_numpy(np.where(x.detach().numpy() < 0, np.float32(nan), np.float32(1)))

    @staticmethod
    def backward(ctx, grad):
        return grad * nan


def test_custom_functions():
    assert heading(lambda: Faulty.apply(leaf(-1.0))) == "Faulty.apply() made NaN"
    message = stopped(lambda: Faulty.apply(leaf(1.0)).backward())
    assert message.startswith("FaultyBackward, the derivative of Faulty.apply(), made NaN\n  forward: File")


def test_a_scalers_overflow_passes_but_real_faults_do_not():
    model = nn.Linear(2, 1)
    optimizer, scaler = torch.optim.SGD(model.parameters()), torch.GradScaler("cpu", 2.0**20)

    def train(loss_of):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.half):
            loss = loss_of(model(torch.tensor([0.0, 1.0]))).float().sum()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        scaler.step(optimizer)
        scaler.update()

    with stop_at_nan():
        for _ in range(7):
            train(lambda y: y)
    assert scaler.get_scale() == 2.0**15
    assert heading(lambda: train(lambda y: (y * 0).sqrt() * 0)).startswith("SqrtBackward0")
    assert heading(lambda: (train(lambda y: y), model(torch.tensor([nan, 1])))).startswith("linear() in Linear was")


def test_inner_blocks_override_outer_ones():
    zero = torch.zeros(1)
    with stop_at_nan(False):
        zero / 0
        assert heading(zero.log) == "log() made an infinity"
    with stop_at_nan():
        with stop_at_nan(False):
            zero / 0
        assert heading(lambda: zero.log() * 0, allow_inf=True) == "mul() made NaN"
        with pytest.raises(NonFiniteError):
            zero.log()
    with pytest.raises(TypeError, match="parentheses"):
        stop_at_nan(print)


def test_other_threads_and_forked_children_are_not_checked():
    done = []

    def program():
        leaf(0.0).sqrt().log().backward()
        done.append(True)

    with stop_at_nan():
        thread = threading.Thread(target=program)
        thread.start()
        thread.join()
        if not (child := os.fork()):
            try:
                program()
            finally:
                os._exit(len(done))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


def test_it_nests_with_the_profiler_and_with_modes():
    seen = []

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append(func.__name__)
            return func(*args, **kwargs)

    x = torch.zeros(1)
    with torch.profiler.profile() as outside, Mode():
        assert heading(x.log) == "log() made an infinity"
        x.log()
    with stop_at_nan(), torch.profiler.profile() as inside:
        assert not torch.overrides.has_torch_function([x])
        assert heading(x.reciprocal) == "reciprocal() made an infinity"
    assert seen == ["log", "log"] and [each.name for each in outside.events()] == ["aten::log"] * 2
    assert [each.name for each in inside.events()] == ["aten::reciprocal"]


def test_other_errors_pass_through_unchanged():
    with pytest.raises(RuntimeError, match=r"^mm\(\): "), stop_at_nan():
        torch.ones(2, 3).mm(torch.ones(2, 3))


def test_a_graph_keeps_no_local_variable_alive():
    def program():
        local = torch.ones(1)
        return leaf(1.0) * 2, weakref.ref(local)

    with stop_at_nan():
        result, reference = program()
    gc.collect()
    assert reference() is None and result.grad_fn


@pytest.mark.parametrize("library", [torch, pytorch])
@pytest.mark.filterwarnings("ignore:Error detected")
def test_anomaly_detection_stops_only_at_nan_in_a_backward_pass(library):
    x = library.tensor([0.0], requires_grad=True)
    with library.autograd.detect_anomaly():
        (x.detach() / 0).log()
        x.sqrt().backward()
        with pytest.raises(
            RuntimeError, match="Function 'DivBackward0' returned nan values in its 1th output"
        ) as error:
            ((x * 0 + 0) / x * 1).backward()
        assert error.type is RuntimeError
    with library.autograd.detect_anomaly(check_nan=False):
        (x.sqrt() * 0).backward()


def test_anomaly_detection_gives_the_forward_line_of_any_backward_error():
    with torch.autograd.set_detect_anomaly(True, check_nan=False):
        y, line = leaf(1.0).exp(), sys._getframe().f_lineno
        with pytest.raises(RuntimeError, match="modified by an inplace operation") as error:
            y.add_(1).backward()
    [note] = error.value.__notes__
    assert note.startswith("Error detected in ExpBackward0") and f"line {line}," in note


def test_anomaly_detection_covers_every_thread():
    errors = []

    def program():
        with pytest.raises(RuntimeError, match="returned nan") as error:
            (leaf(0.0).sqrt() * 0).backward()
        errors.append(error)

    with torch.autograd.detect_anomaly():
        thread = threading.Thread(target=program)
        thread.start()
        thread.join()
    assert errors


def test_a_write_may_overwrite_its_own_key():
    order = torch.arange(3)
    with stop_at_nan():
        order[order[:1]] = 7
    assert order.tolist() == [7, 1, 2]
