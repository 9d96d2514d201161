"""TorchScript archives that PyTorch wrote run here as they do there, and PyTorch reads them again as we write them."""

import copy
import inspect
import io
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch

import rushlight

from . import script_programs as programs
from .script_programs import X

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
nn = torch.nn


def ours(value):
    if isinstance(value, torch.Tensor):
        return rushlight.tensor(value.detach().numpy(), requires_grad=value.requires_grad)
    if isinstance(value, torch.dtype):
        return getattr(rushlight, str(value).removeprefix("torch."))
    if isinstance(value, dict):
        return {key: ours(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(*map(ours, value)) if hasattr(value, "_fields") else type(value)(map(ours, value))
    return value


def assert_same(found, expected, tolerance=1e-5):
    if isinstance(expected, torch.Tensor):
        assert (str(found.dtype), found.shape) == (str(expected.dtype), expected.shape)
        np.testing.assert_allclose(found.detach().numpy(), expected.detach().numpy(), tolerance, tolerance)
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()), tolerance)
    elif isinstance(expected, list | tuple):
        assert isinstance(found, list) == isinstance(expected, list) and len(found) == len(expected)
        assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, tolerance)
    else:
        assert type(found) is type(expected)
        assert found == (pytest.approx(expected, tolerance, nan_ok=True) if type(found) is float else expected)


def load(library, data, **options):
    return library.jit.load(io.BytesIO(data), **options)


def on_each(script):
    """PyTorch's own reading of its file, ours, and PyTorch's of the file that we write."""
    data = script.save_to_buffer()
    return load(torch, data), (module := load(rushlight, data)), load(torch, module.save_to_buffer())


@pytest.mark.parametrize("name", programs.FUNCTIONS)
def test_functions(name):
    function, calls = programs.FUNCTIONS[name]
    theirs, module, rewritten = on_each(torch.jit.script(function))
    theirs(*calls[0])  # Only the later calls may fail.
    for arguments in calls:
        try:
            expected = theirs(*arguments)
        except torch.jit.Error as error:
            with pytest.raises(rushlight.jit.Error) as caught:
                module(*ours(arguments))
            assert str(caught.value) == str(error).strip().splitlines()[-1]
        except RuntimeError:
            with pytest.raises(RuntimeError):
                module(*ours(arguments))
        else:
            assert_same(module(*ours(arguments)), expected)
            assert_same(rewritten(*arguments), expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_attributes_may_be_any_kind_of_tensor():
    theirs, module, rewritten = on_each(torch.jit.script(programs.Holding()))
    assert_same(module(), theirs())
    assert_same(rewritten(), theirs())


@pytest.fixture(scope="module")
def stateful():
    torch.manual_seed(0)
    return torch.jit.script(programs.Stateful()).save_to_buffer()


def use(module, given):
    pair = given(programs.Pair(X, 4))
    results = [module(given(X)), module(x=given(X), gain=3), module.pick(given(X), pair=pair), module.history]
    results += module.pick(given(X), tuple(pair), 0, ["c", "d"]), module.describe(programs.Colour.GREEN)
    return [*results, module.limit, module.kernel, module.last, tuple(module.pair), dict(module.state_dict())]


def test_state_methods_and_attributes(stateful):
    theirs, module = load(torch, stateful), load(rushlight, stateful)
    assert_same(use(module, ours), use(theirs, lambda value: value))
    for each in theirs, module:
        each.reset()
        each.eval().history = [1, 2.5]
    assert_same(use(module, ours), use(theirs, lambda value: value))
    expected = use(load(torch, theirs.save_to_buffer()), lambda value: value)
    assert_same(use(load(torch, module.save_to_buffer()), lambda value: value), expected)
    assert_same(use(load(rushlight, module.save_to_buffer()), ours), expected)


def test_it_is_a_module(stateful):
    theirs, module = load(torch, stateful), load(rushlight, stateful)
    assert isinstance(module, rushlight.jit.ScriptModule) and isinstance(module, rushlight.nn.Module)
    assert (repr(module), module.original_name) == (repr(theirs), "Stateful")
    for listing in "named_parameters", "named_buffers", "named_modules":
        assert list(dict(getattr(module, listing)())) == list(dict(getattr(theirs, listing)()))
    layer, their_layer = getattr(module.body, "0"), getattr(theirs.body, "0")
    assert layer.code == their_layer.code and layer.weight is getattr(module.body, "2").weight
    assert_same([layer(ours(X)), layer.forward(ours(X))], [their_layer(X), their_layer.forward(X)])
    assert module.training and not module.eval().body.training and len(module.body) == 3
    assert module.double().calls.dtype is rushlight.int64 and layer.weight.dtype is rushlight.float64
    assert module.get_parameter("body.0.bias") is layer.bias
    assert str(inspect.signature(module.forward)) == "(x, gain=2.0)"
    assert {"pick", "history", "body"} <= set(dir(module)) and not hasattr(module, "absent")


def test_a_copy_has_its_own_state(stateful):
    module = load(rushlight, stateful)
    twin = copy.deepcopy(module)
    result = module(ours(X))
    assert (twin.calls.item(), twin.history, twin.counter.count) == (0, [], 2) and module.length == 1
    assert rushlight.equal(twin(ours(X)), result)
    with pytest.raises(RuntimeError, match=r"jit\.save"):
        pickle.dumps(module)


@pytest.mark.parametrize(
    "misuse, message",
    [
        (lambda module: module(), "missing a value for the argument 'x'"),
        (lambda module: module(1), "'x', expected a value of type 'Tensor', but found 'int'"),
        (lambda module: module(ours(X), 1, 2), "at most 3 arguments"),
        (lambda module: module(ours(X), other=1), "unknown or repeated argument 'other'"),
        (lambda module: setattr(module, "history", ["a"]), "'history'.*'float', but found 'str'"),
        (lambda module: setattr(module, "body", rushlight.nn.ReLU()), "'body'.*found 'ReLU'"),
    ],
)
def test_values_from_python_are_checked(stateful, misuse, message):
    with pytest.raises(RuntimeError, match=message):
        misuse(load(rushlight, stateful))


class Packing(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, lengths):
        packed, _ = self.layer(nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return nn.utils.rnn.pad_packed_sequence(packed)


class Padded(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, 0.0, "gelu", batch_first=True), 2)

    def forward(self, x, lengths):
        return self.encoder(x, src_key_padding_mask=torch.arange(x.size(1)) >= lengths[:, None])


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)

    def forward(self, x, lengths):
        return self.attention(x, x, x, torch.arange(x.size(1)) >= lengths[:, None])


class Sized(nn.Module):
    def forward(self, x):
        batch, channels, height, width = x.shape
        rows = x.reshape(batch * channels, (height * width + 1) // 2, -1)[:, : width - 1]
        return rows / width, nn.functional.interpolate(x, (height * 2, width + 1), mode="bilinear")


def images(size):
    return (torch.randn(size, 2, 6, 2 * size),)


def sequences(size):
    return torch.randn(size, size, 4), torch.arange(size, 0, -1).roll(1)


MODELS = {
    "convolutions": (lambda: nn.Sequential(
        nn.Conv2d(2, 4, 3, padding="same"), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2),
        nn.Upsample(scale_factor=2), nn.ConvTranspose2d(4, 2, 2), nn.GroupNorm(1, 2),
        nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(8, 2),
    ), images),
    "sizes": (Sized, images),
    "lstm": (lambda: Packing(nn.LSTM(4, 3, 2, bidirectional=True)), sequences),
    "attention": (Attending, sequences),
    "encoder": (Padded, sequences),
}  # fmt: skip
MAKERS = {
    "traced": lambda model, example: torch.jit.trace(model, example, check_trace=False),
    "scripted": lambda model, example: torch.jit.script(model),
    "frozen": lambda model, example: torch.jit.freeze(torch.jit.trace(model, example, check_trace=False)),
}


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("name", MODELS)
def test_models_at_another_size(name, maker):
    torch.manual_seed(0)
    make, inputs = MODELS[name]
    with torch.no_grad(), rushlight.no_grad():
        theirs, module, rewritten = on_each(MAKERS[maker](make().eval(), inputs(3)))
        expected = theirs(*(arguments := inputs(4)))
        assert_same(module(*ours(arguments)), expected)
        assert_same(rewritten(*arguments), expected)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_an_encoder_may_have_padding_in_one_call_and_not_in_the_next():
    theirs, module, _ = on_each(torch.jit.script(Padded().encoder.eval()))
    x, lengths = sequences(3)
    with torch.no_grad(), rushlight.no_grad():
        for padding in [None, torch.arange(3) >= lengths[:, None]] * 2:
            assert_same(module(ours(x), None, ours(padding)), theirs(x, None, padding))


def test_fine_tuning():
    torch.manual_seed(0)
    arguments, results = sequences(3), []
    theirs, module, _ = on_each(torch.jit.script(Packing(nn.GRU(4, 3))))
    for library, each, given in (rushlight, module, ours(arguments)), (torch, theirs, arguments):
        for _ in range(2):
            each.zero_grad()
            each(*given)[0].square().sum().backward()
            with library.no_grad():
                for parameter in each.parameters():
                    parameter -= 0.1 * parameter.grad
        results.append(dict(each.state_dict()))
    assert_same(*results)
    assert_same(dict(load(torch, module.save_to_buffer()).state_dict()), results[1])


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("scripts/*.pt")), ids=lambda path: path.stem)
def test_stored_files(path):
    """Each is named for what wrote it. PyTorch's lack only their debugging records, which hold its machine's paths."""
    theirs, module = torch.jit.load(path), rushlight.jit.load(path)
    assert_same(module(ours(X)), theirs(X))
    assert_same(load(torch, module.save_to_buffer())(X), load(torch, theirs.save_to_buffer())(X))


def test_modes_see_the_operators_and_intermediates_are_freed():
    module = load(rushlight, torch.jit.trace(lambda x: x.sin().double().cos().exp().tanh(), X).save_to_buffer())
    results, seen = [], []

    class Noting(rushlight.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            seen.append((function.__name__.partition(".")[0], sum(each() is not None for each in results)))
            results.append(weakref.ref(result := function(*arguments, **keywords or {})))
            return result

    x = ours(X)
    with Noting():
        module(x)
    assert [name for name, _ in seen] == ["sin", "to", "cos", "exp", "tanh"] and seen[-1][1] <= 2


def test_paths_extra_files_and_devices(tmp_path):
    torch.jit.script(nn.Linear(3, 2)).save(
        str(path := tmp_path / "model.pt"), _extra_files={"labels.txt": "é", "other": "b"}
    )
    wanted = {"labels.txt": "", "absent": "kept"}
    module = rushlight.jit.load(path, "cpu", wanted)
    assert wanted == {"labels.txt": "é".encode(), "absent": "kept"}
    rushlight.jit.save(module, path, {"config/é.json": b"\xff{}"})
    torch.jit.load(path, _extra_files=(wanted := {"config/é.json": ""}))
    assert wanted == {"config/é.json": b"\xff{}"}
    assert rushlight.jit.load(path, map_location="meta").weight.is_meta
    with pytest.raises(ValueError, match="does not exist"):
        rushlight.jit.load(tmp_path / "absent.pt")
    with pytest.raises(TypeError, match="a ReLU has no TorchScript"):
        rushlight.jit.save(rushlight.nn.ReLU(), path)


def test_load_passes_a_script_on_only_if_more_than_weights_is_wanted():
    data = torch.jit.script(nn.ReLU()).save_to_buffer()
    with pytest.raises(RuntimeError, match="TorchScript"):
        rushlight.load(io.BytesIO(data))
    with pytest.warns(UserWarning, match="TorchScript"):
        assert rushlight.load(io.BytesIO(data), weights_only=False).original_name == "ReLU"
