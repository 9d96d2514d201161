"""What an exported program and its module do: calls, checks of inputs, state, copies and decompositions."""

import copy
import dataclasses
import importlib
import inspect
import pickle
import random
from collections import defaultdict, namedtuple
from functools import partial

import pytest

import rushlight as torch
from rushlight import fx, nn
from rushlight.export import Dim, export
from rushlight.utils import _pytree as pytree
from rushlight.utils._python_dispatch import TorchDispatchMode
from tests.compare import assert_same
from tests.exporting import PROGRAMS, assert_alike, assorted, exported, module_with, rows

aten, F = torch.ops.aten, nn.functional


class Pair(nn.Module):
    def forward(self, x, factor, *, extra):
        return x.sum() * factor + extra["odd"].sum() + extra["same"][0].sum()


@pytest.fixture(scope="module")
def pair():
    batch, extra = Dim("batch", min=3, max=9), {"odd": torch.ones(9), "same": [torch.ones(4)]}
    shapes = {"x": {0: batch}, "factor": None, "extra": {"odd": {0: 2 * batch + 1}, "same": [{0: batch}]}}
    return export(Pair(), (torch.ones(4, 2), 2), {"extra": extra}, dynamic_shapes=shapes).module()


def call(module, x=(5, 2), factor=2, odd=11, same=5, **changes):
    x = torch.ones(x) if isinstance(x, tuple) else x
    return module(x, factor, **{"extra": {"same": [torch.ones(same)], "odd": torch.ones(odd)}} | changes)


def test_a_module_takes_nested_and_keyword_inputs(pair):
    assert call(pair) == 36
    assert pair(factor=2, x=torch.ones(3, 2), extra={"odd": torch.ones(7), "same": (torch.ones(3),)}) == 22
    assert str(inspect.signature(pair.forward)) == "(x, factor, *, extra)"


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"x": (5, 3)}, r"x.shape\[1\] must be 2, but is 3"),
        ({"x": (10, 2), "odd": 21, "same": 10}, "from 3 to 9, but is 10"),
        ({"x": (2, 2), "odd": 5, "same": 2}, "from 3 to 9, but is 2"),
        ({"same": 4}, r"extra\['same'\]\[0\].shape\[0\] must be s0 where s0 = 5, but is 4"),
        ({"odd": 10}, r"extra\['odd'\].shape\[0\] must be 2\*s0 \+ 1"),
        ({"x": (5, 2, 1)}, "x must have 2 dimensions, but has 3"),
        ({"x": 1.0}, "x must be a tensor"),
        ({"factor": 3}, "factor was 2 when the program was exported, and cannot be 3"),
        ({"factor": 2.0}, "cannot be 2.0"),
        ({"factor": torch.tensor(2)}, "cannot be tensor"),
        ({"extra": {"odd": torch.ones(11)}}, "extra must have the form"),
        ({"other": 1}, r"the keywords \['extra'\]"),
    ],
)
def test_an_input_that_the_graph_does_not_cover_is_refused(pair, changes, message):
    with pytest.raises(RuntimeError, match=message) as caught:
        call(pair, **changes)
    assert isinstance(caught.value, AssertionError) and isinstance(caught.value, ValueError)


def test_a_size_that_only_appears_multiplied_is_checked():
    module = exported(torch, nn.ReLU(), 2 * Dim("half", max=5)).module()
    assert module(rows(torch, 10)).shape == (10, 4)
    for count in 7, 12:
        with pytest.raises(RuntimeError, match=f"but is {count}"):
            module(rows(torch, count))


def test_a_module_has_the_original_state():
    original = assorted(torch)
    original.register_buffer("unsaved", torch.ones(1), persistent=False)
    program = exported(torch, original)
    module = program.module()
    assert module.state_dict().keys() == original.state_dict().keys()
    assert module.first.weight is module.second.weight and len(list(module.parameters())) == 2
    assert [name for name, _ in program.named_buffers()] == ["calls", "whole", "part", "unsaved"]
    assert program.graph_signature.non_persistent_buffers == ("unsaved",)
    module(rows(torch, 3))["scores"].sum().backward()
    assert module.calls == 1 and module.first.bias.grad.abs().sum() > 0
    module.load_state_dict({key: each * 0 for key, each in module.state_dict().items()}, assign=True)
    assert not module(rows(torch, 3))["scores"].any()


def test_the_mode_is_fixed_and_the_program_is_no_function():
    program = exported(torch, nn.Dropout())
    with pytest.raises(NotImplementedError, match="before export"):
        program.module().eval()
    with pytest.raises(RuntimeError, match=r"module\(\)"):
        program(rows(torch, 2))


@pytest.mark.parametrize(
    "remade",
    [
        copy.deepcopy,
        lambda module: pickle.loads(pickle.dumps(module)),
        lambda module: fx.GraphModule(module, module.graph),
        lambda module: exported(torch, module).module(),
    ],
)
def test_a_module_can_be_copied_and_rebuilt(remade):
    assert_alike(remade(exported(torch, assorted(torch)).module()), torch, assorted(torch))


def test_a_module_follows_changes_to_its_graph():
    module, x = exported(torch, nn.ReLU()).module(), rows(torch, 3)
    assert_same(module(x), x.relu())
    module.graph.find_nodes(op="call_function", target=aten.relu.default)[0].target = aten.tanh.default
    module.recompile()
    assert_same([module(x), fx.Interpreter(module).run(x)], [x.tanh()] * 2)
    assert "tanh" in module.code


def test_a_dispatch_mode_sees_the_calls_of_a_module():
    class Logging(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append(op)
            return op(*args, **kwargs)

    seen, module, x = [], exported(torch, nn.Tanh()).module(), rows(torch, 3)
    with Logging():
        module(x)
    assert seen == [aten.tanh.default]


def test_a_program_prints_its_graph_and_signature():
    text = str(exported(torch, nn.Linear(4, 2), Dim("batch", max=8)))
    for part in 'linear: "f32[s0, 2]"', "p_weight: PARAMETER target='weight'", "{s0: VR[0, 8]}":
        assert part in text


def operators_in(program):
    graphs = [each.graph for each in program.graph_module.modules()]
    return {node.target for graph in graphs for node in graph.nodes if hasattr(node.target, "_schema")}


@pytest.mark.parametrize("table", [None, {}], ids=["default", "empty"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_decomposed_program_is_functional_and_computes_the_same(name, table):
    program = exported(torch, PROGRAMS[name](torch)).run_decompositions(table)
    assert not any(each._schema.is_mutable for each in operators_in(program))
    assert_alike(program.module(), torch, PROGRAMS[name](torch))


def test_what_is_written_becomes_a_result():
    signature = exported(torch, PROGRAMS["writes"](torch)).run_decompositions({}).graph_signature
    assert [*signature.buffers_to_mutate.values(), *signature.user_inputs_to_mutate.values()] == ["state", "x"]


VIEWS = [
    lambda x: x.transpose(0, -1), lambda x: x[..., 1:], lambda x: x[..., 0], lambda x: x[None], lambda x: x.squeeze(),
    lambda x: x.view(-1), lambda x: x.reshape(-1), lambda x: x.diagonal(), lambda x: x.chunk(2, -1)[-1],
    lambda x: x.unbind(-1)[1], lambda x: x.permute(-1, *range(x.ndim - 1)), lambda x: x.contiguous(),
    lambda x: x.detach(), lambda x: x.float(), lambda x: x.double(), lambda x: x * 2, lambda x: x.expand(x.shape),
    lambda x: x.clone().unsqueeze_(0), lambda x: F.dropout(x, training=False), lambda x: x.flatten(),
]  # fmt: skip
WRITES = [
    lambda x, y: x.add_(y.sum()), lambda x, y: x.copy_(y.mean()), lambda x, y: x.zero_(), lambda x, y: x.gt_(0),
    lambda x, y: x.masked_fill_(x > 0, 3), lambda x, y: x.mul_(x.double()), lambda x, y: x.copy_(x.flip(0)),
    lambda x, y: x.copy_(y.clone()), lambda x, y: x.cumsum_(0),
]  # fmt: skip


def test_random_views_and_writes_are_made_functional_or_refused():
    def forward(self, x):
        rng, tensors = random.Random(seed), [x, x + 1, self.state]
        for at in range(10):
            first, second = rng.choices(tensors, range(1, len(tensors) + 1), k=2)
            step = rng.choice(VIEWS) if rng.random() < 0.6 else partial(rng.choice(WRITES), y=second)
            try:
                tensors += [] if (seed, at) in failing else [step(first)]
            except (RuntimeError, IndexError):
                failing.add((seed, at))
        return rng.sample(tensors, 3)

    failing, made = set(), 0
    for seed in range(60):
        modules = [module_with(torch, forward, state=rows(torch, 4)) for _ in range(3)]
        modules[0](rows(torch, 4))  # This finds the steps that cannot be taken.
        try:
            program = export(modules[1], (rows(torch, 4),)).run_decompositions(None if seed % 2 else {})
        except NotImplementedError:
            continue
        assert_alike(program.module(), torch, modules[2], counts=(4, 4))
        made += 1
    assert made >= 25  # The rest write through an operator that may or may not copy.


def attend(x, **options):
    query, key = x.view(1, -1, 2, 2).transpose(1, 2), x.view(1, -1, 2, 2).transpose(1, 2).cos()
    key = key[:, :1] if options.get("enable_gqa") else key
    return F.scaled_dot_product_attention(query, key, key * 2, **options)


CORE_CASES = {
    "products": lambda x: (x @ x[0], x[0] @ x.t(), x[0] @ x[1], x[None] @ x.t(), x[:, None, None] @ x.view(-1, 4, 1)),
    "linear": lambda x: (F.linear(x[None], x, x[:, 0]), F.linear(x, x), F.linear(x, x, x[:, 0])),
    "shapes": lambda x: (x.t().flatten(), x.t().contiguous(), x.split(3, 1), x.chunk(3, 1)),
    "stacks": lambda x: torch.stack(x.unbind(1), -1),
    "casts": lambda x: (x.softmax(1, torch.float64), x.type_as(x > 0), x[0].expand_as(x), x.reshape_as(x.t()), x.sum()),
    "activations": lambda x: (F.hardswish(x * 5), F.hardsigmoid(x * 5), F.relu6(x * 9), F.dropout(x, 0.5, False)),
    "convolutions": lambda x: F.conv1d(x.t(), x[:3, :, None]),
    "transposed": lambda x: F.conv_transpose1d(x.t()[None], x[:3].t()[..., None], None, 2, 0, 1),
    "norms": lambda x: (F.batch_norm(x, x[0], x[1].exp()), F.batch_norm(x, None, None, training=True)),
    "pools": lambda x: F.adaptive_avg_pool2d(x[None], 2),
    "attention": lambda x: (attend(x), attend(x, is_causal=True, scale=2.0), attend(x, enable_gqa=True)),
    "masks": lambda x: (attend(x, attn_mask=x[:, :1] > 0), attend(x, attn_mask=x[:, 0])),
}  # fmt: skip


@pytest.mark.parametrize("name", CORE_CASES)
def test_the_default_table_gives_core_aten(name):
    module = module_with(torch, lambda self, x: CORE_CASES[name](x))
    program = exported(torch, module).run_decompositions()
    outside = [each for each in operators_in(program) if torch.Tag.core not in each.tags]
    assert set(outside) <= {aten._assert_scalar.default}
    assert_alike(program.module(), torch, module)


def test_a_table_keeps_and_replaces_operators():
    table = torch.export.default_decompositions() | {aten.sigmoid.default: lambda x: 1 / (1 + (-x).exp())}
    del table[aten.linear.default]
    module = nn.Sequential(nn.Linear(4, 4), nn.SiLU())
    program = exported(torch, module).run_decompositions(table)
    assert {aten.linear.default, aten.exp.default} <= operators_in(program)
    assert not {aten.silu.default, aten.sigmoid.default} & operators_in(program)
    assert_alike(program.module(), torch, module)


def test_a_write_that_may_or_may_not_be_seen_is_not_made_functional():
    def forward(self, x):
        y = x + 1
        y.reshape(-1).add_(1)
        return y

    with pytest.raises(NotImplementedError, match=r"memory that aten\.reshape\.default may share"):
        exported(torch, module_with(torch, forward)).run_decompositions()


def test_forms_are_saved_as_pytorch_saves_them():
    theirs = importlib.import_module("torch.utils._pytree")

    @dataclasses.dataclass
    class Batch:
        tokens: int
        mask: int | None = None

    point = namedtuple("Point", "x y")
    tree, texts = [Batch(1), point(2, 3), {"a": (4,), 5: 6}, defaultdict(list, b=7)], []
    for trees in pytree, theirs:
        trees.register_dataclass(Batch, serialized_type_name="tests.Batch")
        trees._register_namedtuple(point, serialized_type_name="tests.Point")
        leaves, spec = trees.tree_flatten(tree)
        texts.append(trees.treespec_dumps(spec))
        assert trees.treespec_loads(texts[0]).unflatten(leaves) == tree
    assert texts[0] == texts[1]
    with pytest.raises(TypeError, match="would not be the same"):
        pytree.treespec_dumps(pytree.tree_structure({(1, 2): 3}))
