"""Autocast and the gradient scaler, beside PyTorch's."""

import threading

import pytest
import torch as pytorch

import rushlight
from tests.compare import leaves, on_both
from tests.table import ROWS
from tests.test_operators import build, call, good_cases

pytestmark = pytest.mark.filterwarnings("ignore")
both = pytest.mark.parametrize("torch", [rushlight, pytorch], ids=["rushlight", "pytorch"])
# By the input's dtype. PyTorch gives the short float for some calls of these, as a side effect of how it builds them.
ALWAYS_FLOAT32 = {
    "float32": {"svd_lowrank", "pca_lowrank", "linalg.pinv", "affine_grid", "affine_grid_generator"},
    "bfloat16": {"svd_lowrank", "pca_lowrank", "mse_loss", "l1_loss", "max_pool3d"},
}


def dtypes_under_autocast(torch, row, case, dtype):
    arguments, keywords = build(torch, case, dtype)
    with torch.autocast("cpu"):
        return [str(getattr(each, "dtype", None)) for each in leaves(call(torch, row.name, arguments, keywords))]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_every_operator_gives_pytorchs_dtype(dtype):
    differing, compared = {}, 0
    for row in (row for row in ROWS if "float32" in row.dtypes):
        for case in good_cases(row)[:2]:
            try:
                expected = dtypes_under_autocast(pytorch, row, case, dtype)
            except (RuntimeError, TypeError, ValueError):
                continue
            compared += 1
            try:
                got = dtypes_under_autocast(rushlight, row, case, dtype)
            except RuntimeError as error:
                got = error
            if row.name.removeprefix("nn.functional.") in ALWAYS_FLOAT32[dtype]:
                expected = [each.replace("bfloat16", "float32") for each in expected]
            if got != expected:
                differing[row.name] = got, expected
    assert not differing, "\n".join(map(str, differing.items()))
    assert compared > 500


MODELS = {
    "linear": lambda nn: nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.GELU(), nn.Linear(4, 2)),
    "convolution": lambda nn: nn.Sequential(nn.Conv1d(3, 4, 2), nn.BatchNorm1d(4), nn.PReLU(), nn.GroupNorm(2, 4)),
    "transformer": lambda nn: nn.TransformerEncoderLayer(4, 2, 8, dropout=0),
    "rnn": lambda nn: nn.RNN(4, 3, 2),
    "lstm": lambda nn: nn.LSTM(4, 3, proj_size=2),
    "gru": lambda nn: nn.GRU(4, 3),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_layers_train_under_autocast(name, dtype):
    def program(torch):
        model, input = MODELS[name](torch.nn), torch.randn(2, 3, 4)
        with torch.autocast("cpu", getattr(torch, dtype)):
            output = leaves(model(input))[0]
            loss = torch.nn.functional.mse_loss(output, torch.rand(output.shape))
        loss.backward()
        gradients = torch.cat([each.grad.flatten() for each in model.parameters()])
        return output.dtype, loss.dtype, gradients.dtype, output.bfloat16(), gradients.bfloat16()

    on_both(program, slack=2)


@both
def test_autocast_nests_and_stays_on_its_thread(torch):
    x, seen = torch.ones(2, 2), []

    def note():
        seen.append(((x @ x).dtype, torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")))

    with torch.autocast("cpu", torch.float16):
        torch.autocast("cpu", enabled=False)(note)()
        torch.cpu.amp.autocast()(note)()
        with pytest.raises(RuntimeError), torch.autocast("cpu", torch.bfloat16):
            x @ torch.ones(3)
        with torch.cuda.amp.autocast():
            note()
        thread = threading.Thread(target=note)
        thread.start()
        thread.join()
        assert (x.double() @ x.double()).dtype == torch.float64
        assert torch.mm(x, x, out=torch.empty(2, 2)).dtype == x.clone().addmm_(x, x).dtype == torch.float32
    note()
    single, half, brain = torch.float32, torch.float16, torch.bfloat16
    assert seen == [(single, False, half), (brain, True, brain), (half, True, half), *[(single, False, brain)] * 2]


@both
def test_a_weight_used_without_gradients_still_gets_them_later(torch):
    layer, x = torch.nn.Linear(2, 1, bias=False), torch.tensor([[3.0, -5.0]])
    with torch.autocast("cpu", cache_enabled=torch is rushlight):  # PyTorch's cache loses the gradient.
        torch.no_grad()(layer)(x)
        y = layer(x)
    y.sum().backward()
    assert layer.weight.grad.tolist() == [[3, -5]]


@pytest.mark.parametrize("cast_inputs", [None, "float32"])
def test_custom_functions_are_cast_alike_in_both_passes(cast_inputs):
    def program(torch):
        seen = []

        class Square(torch.autograd.Function):
            @staticmethod
            @torch.amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs and getattr(torch, cast_inputs))
            def forward(ctx, x):
                seen.append(x.dtype)
                return x @ x

            @staticmethod
            @torch.amp.custom_bwd(device_type="cpu")
            def backward(ctx, grad):
                seen.append((grad.float() @ grad.float()).dtype)
                return grad

        x = torch.ones(2, 2, dtype=torch.bfloat16, requires_grad=True)
        with torch.autocast("cpu"):
            y = Square.apply(x)
        y.sum().backward()
        return seen, y, x.grad

    on_both(program)


def test_the_scaler_skips_backs_off_grows_and_resumes():
    def program(torch):
        weight, log = torch.ones(3, requires_grad=True), []
        optimizer = torch.optim.SGD([weight], 0.1)
        scaler = torch.amp.GradScaler("cpu", 100.0, 1.7, 0.3, 2)
        for step, factor in enumerate([1, 1, torch.inf, 1, 1e38, 1, 1, 1, torch.nan]):
            optimizer.zero_grad()
            scaler.scale((weight * weight).sum() * factor).backward()
            if step % 2:
                scaler.unscale_(optimizer)
            scaler.step(optimizer)
            scaler.update()
            log.append((weight.clone(), scaler.state_dict()))
            scaler = torch.amp.GradScaler("cpu")
            scaler.load_state_dict(log[-1][1])
        return log, list(scaler.state_dict())

    on_both(program)


@both
def test_the_scaler_refuses_calls_out_of_order(torch):
    weight, scaler = torch.ones(1, requires_grad=True), torch.amp.GradScaler("cpu")
    optimizer = torch.optim.SGD([weight], 0.5)
    with pytest.raises(AssertionError):
        scaler.update()
    scaler.scale(weight).backward()
    scaler.step(optimizer)
    with pytest.raises(RuntimeError):
        scaler.step(optimizer)
    with pytest.raises(RuntimeError):
        scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError):
        scaler.load_state_dict({})
    assert weight.item() == 0.5


def test_a_scaler_for_an_absent_gpu_only_passes_calls_on():
    with pytest.warns(UserWarning, match="cuda"):
        scaler = rushlight.cuda.amp.GradScaler()
    weight = rushlight.ones(1, requires_grad=True)
    scaler.scale(weight).backward()
    scaler.step(rushlight.optim.SGD([weight], 0.5))
    scaler.update()
    assert (weight.item(), scaler.get_scale(), scaler.state_dict()) == (0.5, 1, {})


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["mish", "gelu", "silu", "softplus", "logsigmoid", "softsign", "tanhshrink", "elu"])
def test_a_recorded_derivative_is_rounded_once_like_a_plain_one(name, dtype):
    x = rushlight.linspace(-300, 300, 2001, dtype=getattr(rushlight, dtype)).requires_grad_()
    y = getattr(rushlight.nn.functional, name)(x).sum()
    (recorded,), (plain,) = rushlight.autograd.grad(y, x, create_graph=True), rushlight.autograd.grad(y, x)
    rushlight.testing.assert_close(recorded, plain)
