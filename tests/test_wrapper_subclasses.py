"""Subclasses with `__torch_dispatch__` and no memory of their own, in modules, copies and files."""

import copy
import io
import pickle
import subprocess
import sys

import pytest
from rushlight.utils._mode_utils import no_dispatch

import rushlight as torch
from rushlight import nn
from rushlight.utils import _python_dispatch as dispatch
from rushlight.utils._pytree import tree_map_only

SOURCE = """
import torch
from torch.utils._pytree import tree_map_only

class Boxed(torch.Tensor):
    def __new__(cls, held):
        return torch.Tensor._make_wrapper_subclass(cls, held.shape, held.stride(), dtype=held.dtype)
    def __init__(self, held):
        self.held = held
    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return tree_map_only(torch.Tensor, cls, func(*tree_map_only(cls, lambda each: each.held, args), **kwargs))
"""


class Boxed(torch.Tensor):
    def __new__(cls, held):
        form = held.shape, held.stride(), held.storage_offset()
        return torch.Tensor._make_wrapper_subclass(cls, *form, dtype=held.dtype, device=held.device)

    def __init__(self, held):
        self.held = held

    def __tensor_flatten__(self):
        return ["held"], None

    @classmethod
    def __tensor_unflatten__(cls, tensors, context, size, stride):
        return cls(tensors["held"])

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        inner_args, inner_kwargs = tree_map_only(Boxed, lambda each: each.held, (args, kwargs))
        results = tree_map_only(torch.Tensor, cls, func(*inner_args, **inner_kwargs))
        return dispatch.return_and_correct_aliasing(func, args, kwargs, results)


class Slotted(Boxed):
    __slots__ = ("held",)


def boxed_layer(kind=Boxed):
    layer = nn.Linear(3, 2)
    layer.weight, layer.bias = nn.Parameter(kind(layer.weight.detach())), nn.Parameter(kind(layer.bias.detach()))
    layer.register_buffer("count", kind(torch.ones(2)))
    return layer


def test_the_arguments_of_make_wrapper_subclass():
    make = torch.Tensor._make_wrapper_subclass
    made = make(Boxed, (2, 3, 4, 5), memory_format=torch.channels_last, dtype=torch.float64, requires_grad=True)
    assert (made.stride(), made.dtype, made.requires_grad, made.data_ptr()) == ((60, 1, 15, 3), torch.float64, True, 0)
    assert make(Boxed, [2], strides=[3], storage_offset=4, device="meta", dispatch_device=False).storage_offset() == 4
    for name, value in ("dispatch_layout", True), ("dispatch_sizes_strides_policy", "sizes"), ("pin_memory", True):
        with pytest.raises(NotImplementedError, match=name):
            make(Boxed, [2], **{name: value})


def test_the_flatten_protocol():
    assert [dispatch.is_traceable_wrapper_subclass(each) for each in (Boxed(torch.ones(1)), torch.ones(1))] == [1, 0]
    assert dispatch.transform_subclass(Boxed(torch.ones(2)), lambda name, each: each * len(name)).held.tolist() == [
        4,
        4,
    ]
    with pytest.raises(AssertionError):
        dispatch.transform_subclass(Boxed(torch.ones(2)), lambda name, each: each[:1])


def test_aliasing_is_corrected():
    x = Boxed(torch.zeros(2, 3))
    row = x[0]
    assert row.add_(1) is row and row._base is x and x._version == 1 and x.held.sum() == 3
    assert x.t_() is x and x.shape == x.held.shape == (3, 2)
    assert torch.ops.aten.unsqueeze_(x, 0) is x and x.shape == x.held.shape == (1, 3, 2)


@pytest.mark.parametrize("kind", [Boxed, Slotted])
def test_a_module_converts_what_is_inside(kind):
    layer = boxed_layer(kind)
    weight, calls = layer.weight, []
    weight.register_hook(calls.append)
    layer(torch.ones(4, 3)).sum().backward()
    layer.double()
    assert layer.weight is weight and isinstance(weight, nn.Parameter) and weight.requires_grad
    for each in weight, weight.grad, layer.count:
        assert type(each) is kind and each.dtype is each.held.dtype is torch.float64
    layer(torch.ones(4, 3).double()).sum().backward()
    assert len(calls) == 2 and weight.grad.held.tolist() == [[8] * 3] * 2
    assert layer.to("meta").weight.held.is_meta


@pytest.mark.parametrize("name", ["SGD", "AdamW"])
def test_training(name):
    boxed, plain, x = boxed_layer(), nn.Linear(3, 2), torch.randn(4, 3)
    plain.load_state_dict({key: each.held for key, each in boxed.named_parameters()})
    for layer in boxed, plain:
        optimizer = getattr(torch.optim, name)(layer.parameters(), lr=0.1)
        for _ in range(2):
            optimizer.zero_grad()
            layer(x).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(boxed.weight.held, plain.weight.detach())


@pytest.fixture(params=[False, True])
def perhaps_swapping(request):
    torch.__future__.set_swap_module_params_on_conversion(request.param)
    yield request.param
    torch.__future__.set_swap_module_params_on_conversion(False)


@pytest.mark.parametrize("assign", [False, True])
def test_state(perhaps_swapping, assign):
    source, target = boxed_layer(), boxed_layer()
    weight = target.weight
    target.load_state_dict(source.state_dict(), assign=assign)
    assert type(target.weight) is Boxed and target.weight.requires_grad and len([*target.parameters()]) == 2
    assert torch.equal(target.weight.held, source.weight.held)
    assert (target.weight is weight) == (perhaps_swapping or not assign)


def test_module_load_can_change_the_type(perhaps_swapping):
    class Boxing(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            if func is torch.Tensor.module_load:
                return Boxed(args[1].as_subclass(torch.Tensor))
            return super().__torch_function__(func, types, args, kwargs)

    layer = nn.Linear(1, 1, bias=False)
    layer.load_state_dict({"weight": torch.ones(1, 1).as_subclass(Boxing)})
    assert type(layer.weight) is (Boxed if perhaps_swapping else nn.Parameter) and layer.weight.item() == 1


def test_assigning_data_loses_nothing():
    x = Boxed(torch.zeros(2))
    x.data = Boxed(torch.ones(3))
    assert x.shape == (3,) and x.held.tolist() == [1, 1, 1]
    for target, value in (x, torch.ones(3)), (torch.ones(3), x):
        with pytest.raises(RuntimeError, match="incompatible tensor type"):
            target.data = value


def through_a_file(value, **options):
    torch.save(value, file := io.BytesIO())
    with torch.serialization.safe_globals([Boxed, Slotted]):
        return torch.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize("kind", [Boxed, Slotted])
@pytest.mark.parametrize("again", [copy.copy, copy.deepcopy, through_a_file, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(again, kind):
    original = nn.Parameter(kind(torch.randn(3, 2).t()))
    made = again(original)
    assert type(made) is kind and isinstance(made, nn.Parameter) and made.requires_grad and made.stride() == (1, 2)
    assert torch.equal((made * 1).held, original.held) and (made.held is original.held) == (again is copy.copy)


def test_map_location_moves_the_wrapper_too():
    made = through_a_file(Boxed(torch.ones(2)), map_location="meta")
    assert made.is_meta and made.held.is_meta


def test_files_go_both_ways(tmp_path):
    """The class lies in `__main__` on both sides."""
    save = "torch.save(torch.nn.Parameter(Boxed(torch.tensor([{}.]))), '{}')\n"
    load = "torch.serialization.add_safe_globals([Boxed]); x = torch.load('{}')\n"
    load += "assert isinstance(x, torch.nn.Parameter) and x.requires_grad and (x * 2).held.item() == {}\n"
    steps = [
        (["-m", "rushlight"], save.format(1, "ours.pt")),
        ([], load.format("ours.pt", 2) + save.format(2, "theirs.pt")),
        (["-m", "rushlight"], load.format("theirs.pt", 4)),
    ]
    for launcher, code in steps:
        subprocess.run([sys.executable, *launcher, "-c", SOURCE + code], cwd=tmp_path, check=True)


def test_printing_and_reading():
    x = Boxed(torch.tensor([[1.0, 2.5]]))
    assert repr(x) == "Boxed([[1.0000, 2.5000]])"
    assert repr(nn.Parameter(x)) == "Parameter(Boxed([[1.0000, 2.5000]], requires_grad=True))"
    assert f"{x.sum():.1f}" == "3.5" and "..." in repr(Boxed(torch.ones(2000)))
    for read in x.tolist, x.numpy:
        with pytest.raises(RuntimeError, match=r"not supported for tensor subclasses.*Boxed"):
            read()


def test_a_subclass_with_memory_can_pass_calls_on():
    seen = []

    class Noting(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
            seen.append(func)
            return torch._C._disabled_torch_dispatch_impl(func, types, args, kwargs)

    x = torch.Tensor._make_subclass(Noting, torch.ones(2))
    assert (x + x).tolist() == [2, 2] and repr(copy.deepcopy(x)) == "Noting([1., 1.])"
    with no_dispatch():
        x * x
    with torch._C._DisableTorchDispatch():
        x * x
    assert seen == [torch.ops.aten.add.Tensor]


def test_the_stack_of_dispatch_modes():
    with dispatch.BaseTorchDispatchMode() as outer, dispatch.BaseTorchDispatchMode() as inner:
        assert dispatch._get_current_dispatch_mode_stack() == [outer, inner] and dispatch.is_in_torch_dispatch_mode()
        with dispatch._disable_current_modes() as modes:
            assert modes == [outer, inner] and dispatch._get_current_dispatch_mode() is None
        with dispatch._pop_mode_temporarily():
            assert dispatch._get_current_dispatch_mode() is outer
        assert dispatch._get_current_dispatch_mode() is inner
    assert not dispatch.is_in_torch_dispatch_mode()
