"""While Rushlight stands in for `torch`, plain pickles pass both ways with PyTorch.

This file is also the program that is run under the launcher, so `torch` is PyTorch in the tests and Rushlight there.
"""

import copy
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn

PROTOCOLS = 0, 2, 5


class Tagged(torch.Tensor):
    pass


class Scaled(nn.Parameter):
    pass


def noted(tensor):
    tensor.note = ["kept"]
    return tensor


def trained(name):
    layer = nn.Linear(2, 1)
    nn.init.ones_(layer.weight), nn.init.zeros_(layer.bias)
    optimizer = getattr(torch.optim, name)(layer.parameters(), lr=0.5)
    return layer, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)


def things():
    torch.manual_seed(0)
    base, functional = torch.arange(12.0), nn.functional
    dtypes = torch.bool, torch.int8, torch.int64, torch.bfloat16, torch.float64, torch.complex64
    return {
        "tensors": [base.view(3, 4).t()[1:], base[7], base[:0], base.to("meta")],
        "dtypes": [base[:2].to(dtype) for dtype in dtypes],
        "leaves": [torch.ones(1, requires_grad=True), nn.Parameter(base[:2]), noted(nn.Parameter(base[:1], False))],
        "marked": [nn.Buffer(base[:2], persistent=False), noted(base[:2]), noted(base[:2].as_subclass(Tagged))],
        "quantized": [torch.quantize_per_tensor(base[:3], 0.5, 3, torch.quint8)],
        "lazy": [nn.UninitializedParameter()],
        "storages": [base[:2].clone().storage()],
        "constants": [torch.float16, torch.device("cuda", 1), torch.Size([2, 3]), torch.strided, torch.Tensor],
        "results": [base.max(0), base[:2].sort(), torch.linalg.slogdet(torch.eye(2))],
        "functions": [
            torch.relu, torch.from_numpy, torch.norm, functional.gelu, functional.relu, functional.logsigmoid,
            functional.conv2d, torch.linalg.norm, torch.fft.fft, torch.special.erf, torch.Tensor.add,
            torch.Tensor.numpy, functional.threshold, torch.svd_lowrank,
            nn.init.xavier_uniform_, torch.utils.data.default_collate, torch.optim.lr_scheduler.StepLR,
        ],
        "layers": [nn.Linear(4, 2), nn.GRU(4, 2), nn.TransformerEncoderLayer(4, 2, 4, 0.0, "gelu"), nn.BatchNorm1d(4)],
        "training": [trained("SGD"), trained("AdamW")],
        "others": [torch.distributions.Normal(0.0, 2.0), torch.utils.data.TensorDataset(base).tensors],
    }  # fmt: skip


def described(value, loosely=lambda numbers: numbers):
    if isinstance(value, nn.Module):
        result = value(torch.ones(3, 4).cumsum(0))
        return repr(value), loosely((result[0] if type(result) is tuple else result).flatten().tolist())
    if isinstance(value, tuple) and isinstance(value[0], nn.Module):
        layer, optimizer, schedule = value
        layer(torch.ones(2)).backward()
        optimizer.step(), schedule.step()
        return layer.weight.tolist(), schedule.get_last_lr()
    if callable(value):
        return value
    return type(value).__name__, repr(value), value.__getstate__() if isinstance(value, torch.Tensor) else None


def check(contents):
    found = pickle.loads(contents)
    for name, wanted in things().items():
        for ours, theirs in zip(found[name], wanted, strict=True):
            assert described(ours) == described(theirs, partial(pytest.approx, abs=1e-5)), (name, ours, theirs)


def only_ours():
    """What PyTorch's own pickles lose, or cannot hold."""
    base = torch.arange(4.0)
    return base, base[1:], base.view(torch.uint32), base.untyped_storage(), noted(Scaled(base[2:]))


def check_only_ours(contents):
    base, view, bits, storage, scaled = pickle.loads(contents)
    base.zero_()
    assert (view.tolist(), bits.tolist(), scaled.tolist()) == ([0] * 3, [0] * 4, [0] * 2)
    assert (type(storage), storage.data_ptr(), bits.dtype) == (torch.UntypedStorage, base.data_ptr(), torch.uint32)
    assert (type(scaled), scaled.is_leaf, scaled.requires_grad, scaled.note) == (Scaled, True, True, ["kept"])


def stand_in():
    assert "rushlight" in torch.__version__
    for contents in pickle.load(sys.stdin.buffer):
        check(contents)
    written = [[pickle.dumps(make(), protocol) for protocol in PROTOCOLS] for make in (things, only_ours)]
    for first, second in zip(*written, strict=True):
        check(first), check_only_ours(second)
    tensor = noted(torch.ones(2))
    assert copy.copy(tensor).data_ptr() == tensor.data_ptr() != copy.deepcopy(tensor).data_ptr()
    assert copy.copy(tensor).note is tensor.note and copy.deepcopy(torch.relu) is torch.relu
    backward = tensor[::-1]
    assert copy.copy(backward).data_ptr() == backward.data_ptr()
    pickle.dump(written, sys.stdout.buffer)


@pytest.mark.filterwarnings("ignore")
def test_plain_pickles_pass_both_ways():
    theirs = pickle.dumps([pickle.dumps(things(), protocol) for protocol in PROTOCOLS[1:]])
    command = [sys.executable, "-m", "rushlight", "-c", f"from {__name__} import stand_in; stand_in()"]
    written = subprocess.check_output(command, input=theirs, cwd=Path(__file__).parents[1])
    assert b"rushlight" not in written
    for first, second in zip(*pickle.loads(written), strict=True):
        check(first), check_only_ours(second)


def test_pickles_stay_ours_beside_pytorch():
    import rushlight

    base = rushlight.arange(4.0)
    values = base, base[1:], base.max(0), rushlight.relu, rushlight.nn.Linear(1, 1)
    found, view, results, function, layer = pickle.loads(pickle.dumps(values))
    assert (found.zero_().tolist(), view.tolist(), results.values) == ([0] * 4, [0] * 3, 3)
    assert (type(found), function, type(layer)) == (rushlight.Tensor, rushlight.relu, rushlight.nn.Linear)
