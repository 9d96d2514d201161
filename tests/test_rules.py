"""The rules on operators' definitions, and the walk over nested tensors that their consumers share."""

from __future__ import annotations

import copy
import operator as python_operators
from collections import Counter, OrderedDict, namedtuple
from functools import partial

import pytest

import rushlight as rl
from rushlight import Tensor
from rushlight._dispatch import rules
from rushlight._dispatch.definitions import DEFINED, composite, listed_name, operator
from rushlight._dispatch.node_names import COMPOSITE_NODES, PRIMITIVE_NODES
from rushlight._tensor.nested import map_tensors, tensors_in
from tests.test_operators import public_operators


def test_a_rule_follows_the_definition_and_not_the_name():
    shapes = []

    def total(input: Tensor, dim: int) -> Tensor:
        shapes.append(tuple(input.shape))
        return input.cumsum(dim)

    x = rl.ones(2, 3)
    ruled = operator(name="cumsum", public=False, batching=rules.ALONG_DIM)(total)
    assert rl.vmap(lambda row: ruled(row, 0))(x).tolist() == [[1, 2, 3]] * 2
    assert shapes == [(2, 3)]
    cast, namesake = composite(autocast=rules.SHORT)(total), composite(name="matmul")(total)
    with rl.autocast("cpu"):
        assert (cast(x, 0).dtype, namesake(x, 0).dtype) == (rl.bfloat16, rl.float32)


def test_an_in_place_product_writes_to_each_sample():
    start, a, b = rl.randn(4, 2, 2), rl.randn(4, 2, 3), rl.randn(4, 3, 2)
    rl.testing.assert_close(rl.vmap(rl.Tensor.addmm_)(start.clone(), a, b), start.baddbmm(a, b))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "xor", "lt"])
def test_a_number_stays_on_the_left_under_vmap(name):
    x, function = rl.tensor([1, 2, 3]), partial(getattr(python_operators, f"__{name}__"), 7)
    assert rl.vmap(function)(x).tolist() == function(x).tolist()


def test_each_listed_node_belongs_to_one_operator():
    list(public_operators())
    rl.nn.LSTM, rl.nn.grad, rl.vmap  # noqa: B018  They load the last of them.
    ours = [
        op for op in DEFINED if op is op._definition.forms[0] and op._definition.defining_module.startswith("rushlight")
    ]
    counts = Counter((listed_name(op), op._definition.is_composite) for op in ours)
    listed = [(name, table is COMPOSITE_NODES) for table in (PRIMITIVE_NODES, COMPOSITE_NODES) for name in table]
    assert [key for key in listed if counts[key] != 1] == []


def test_containers_keep_their_types():
    x, Pair = rl.ones(2, 2), namedtuple("Pair", "first second")
    nested = [x.max(0), Pair(x, x.shape), OrderedDict(key=x), ["no tensor"]]
    named, pair, mapping, same = mapped = map_tensors(rl.Tensor.double, nested)
    assert list(map(type, mapped)) == list(map(type, nested))
    assert named.values.dtype is pair.first.dtype is mapping["key"].dtype is rl.float64
    assert same is nested[3] and nested[2]["key"] is x
    assert len(tensors_in(mapped)) == 4


def test_a_sparse_tensor_has_a_device_and_no_memory():
    sparse = rl.sparse_coo_tensor([[0, 1], [1, 0]], [1.0, 2.0])
    assert sparse.is_cpu and not sparse.is_meta
    assert copy.deepcopy(sparse).to_dense().tolist() == [[0, 1], [2, 0]]
    with pytest.raises(BufferError, match="no memory"):
        sparse.__dlpack__()
