"""The packets, overloads and schemas of `ops.aten`, as libraries use them."""

import copy
import pickle

import pytest
import torch

import rushlight
from rushlight._ops import OpOverload, OpOverloadPacket
from rushlight.overrides import TorchFunctionMode
from tests.aten_calls import our_overloads
from tests.compare import on_both
from tests.test_operators import find

aten = rushlight.ops.aten


def described(op):
    def argument(each):
        alias = each.alias_info and (each.alias_info.is_write, each.alias_info.before_set, each.alias_info.after_set)
        has_class = str(each.type) not in ("Storage", "Stream", "QScheme")
        types = str(each.type), str(each.real_type), has_class and each.type.kind()
        flags = each.kwarg_only, each.is_out, each.is_write, each.has_default_value()
        return each.name, repr(each.default_value), each.N, flags, alias, types

    schema = op._schema
    names = op.name(), op.__name__, op.__qualname__, op.__module__, op.namespace, op._opname, op._overloadname
    return {
        "names": (*names, str(op), repr(op), repr(op.overloadpacket), str(schema), schema.name, schema.overload_name),
        "flags": (schema.is_mutable, op.is_view, sorted(each.name for each in op.tags)),
        **{f"argument {at}": argument(each) for at, each in enumerate(schema.arguments)},
        **{f"result {at}": argument(each) for at, each in enumerate(schema.returns)},
    }


def test_every_schema_reads_as_in_pytorch():
    overloads = our_overloads()
    assert len(overloads) > 3000
    pairs = [(op, described(op), described(find(torch.ops.aten, op.__name__))) for op in overloads]
    wrong = [
        (op, ours.get(key), value)
        for op, ours, theirs in pairs
        for key, value in theirs.items()
        if ours.get(key) != value
    ]
    assert not wrong, "\n".join(map(str, wrong[:: len(wrong) // 30 + 1]))


@pytest.mark.parametrize("lib", [torch, rushlight])
def test_types_can_be_asked_about(lib):
    tensors, dim = (each.type for each in lib.ops.aten.cat.default._schema.arguments)
    bias = lib.ops.aten.linear.default._schema.arguments[2].type
    assert isinstance(tensors, lib.ListType)
    assert isinstance(dim, lib.IntType)
    assert isinstance(bias, lib.OptionalType)
    assert tensors.getElementType() == bias.getElementType() == lib.TensorType.get()
    assert tensors == lib.ListType.ofTensors()
    assert lib.TensorType.get().isSubtypeOf(bias)
    assert not dim.isSubtypeOf(bias)


def test_objects_are_unique():
    op = aten.add.Tensor
    assert isinstance(op, OpOverload)
    assert isinstance(op.overloadpacket, OpOverloadPacket)
    for each in op, aten.add, rushlight.ops.prim.device.default:
        assert pickle.loads(pickle.dumps(each)) is copy.deepcopy(each) is each
    assert {op: 1, aten.add: 2}[aten.add.Tensor] == 1
    assert {"Tensor", "Scalar", "out"} <= {*dir(aten.add)} & {*aten.add.overloads()}
    assert "add" in dir(aten)
    assert not hasattr(aten, "no_such_operator")
    assert not hasattr(aten.add, "no_such_overload")
    assert rushlight.ops.prim.device.default(rushlight.ones(1)) == rushlight.device("cpu")


@pytest.mark.parametrize(
    "call",
    [
        lambda aten, x: aten.avg_pool2d.default(x, 2, stride=1),
        lambda aten, x: aten.max_pool2d_with_indices(x, 2),
        lambda aten, x: aten.sum.dim_IntList(x, []),
        lambda aten, x: aten.sum(x, 0, 1),
        lambda aten, x: aten.amax(x),
        lambda aten, x: aten.sum.default(x, dtype=7),
        lambda aten, x: aten.view(x, range(4, 9, 4)),
        lambda aten, x: aten.view(x, [x.new_tensor(32).long()]),
        lambda aten, x: aten.add.Tensor(x, 2, alpha=3),
        lambda aten, x: aten.add(2, 3),
        lambda aten, x: aten.mul(self=x, other=x),
        lambda aten, x: [aten.pow(x, 2), aten.pow(2, x), aten.pow(x, x)],
        lambda aten, x: [aten.std(x, 0), aten.std(x, [0]), aten.std(x, 1, True)],
        lambda aten, x: [aten.size(x), aten.sym_size(x, 1), aten.sym_stride(x)],
        lambda aten, x: aten.zeros.out([2], out=x.new_empty(0).int()),
        lambda aten, x: aten.sum(x.long(), [0], out=x.new_empty(0)),
    ],
)
def test_short_forms_and_the_choice_of_overload(call):
    on_both(lambda lib: call(lib.ops.aten, lib.rand(2, 4, 4)))


@pytest.mark.parametrize("lib", [torch, rushlight])
@pytest.mark.parametrize(
    "call",
    [
        lambda aten, x: aten.select.int(x, 1.0, 0),
        lambda aten, x: aten.select.int(x, 0),
        lambda aten, x: aten.select.int(x, 0, 0, 0),
        lambda aten, x: aten.select.int(x, 0, 0, dim=0),
        lambda aten, x: aten.add.Scalar(x, x),
        lambda aten, x: aten.add.Tensor(x, x, 2),
        lambda aten, x: aten.add(input=x, other=x),
        lambda aten, x: aten.maximum.default(x, 2),
        lambda aten, x: aten.view.default(x, 4),
        lambda aten, x: aten.view.default(x, [2.0, 2.0]),
        lambda aten, x: aten.sum.dim_IntList(x, [0], "yes"),
        lambda aten, x: aten.cat(x),
        lambda aten, x: aten.relu(None),
        lambda aten, x: aten.slice(x, 0, 0, 2, -1),
        lambda aten, x: aten.exp.out(x.requires_grad_(), out=x.new_empty(0)),
        lambda aten, x: aten._assert_tensor_metadata(x, [3]),
    ],
)
def test_wrong_calls_raise(lib, call):
    with pytest.raises(RuntimeError):
        call(lib.ops.aten, lib.ones(2, 2))


def test_a_wrong_reduction_code_raises():
    with pytest.raises(RuntimeError, match="reduction"):
        aten.mse_loss(rushlight.ones(1), rushlight.ones(1), -1)


def test_autocast_reaches_them_but_not_the_backward_operators():
    def program(lib):
        x, aten = lib.rand(1, 2, 4, 4), lib.ops.aten
        settings = None, [1], [0], [1], False, [0], 1, [True, True, False]
        with lib.autocast("cpu"):
            return aten.mm(x[0, 0], x[0, 1]), aten.convolution_backward(x[:, :1, :1, :1], x, x, *settings)[:2]

    on_both(program)


def test_function_modes_and_subclasses_see_one_call():
    seen = []

    class Noting(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            seen.append(function)
            return function(*arguments, **(keywords or {}))

    class Mine(rushlight.Tensor):
        pass

    x = rushlight.ones(2).as_subclass(Mine)
    with Noting():
        results = aten.threshold_backward.default(x, x, 0), aten.add(x, 1), aten.gelu_backward(x, x)
    assert seen == [aten.threshold_backward.default, aten.add, aten.gelu_backward]
    assert {type(each) for each in results} == {Mine}
