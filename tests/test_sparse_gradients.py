"""Sparse gradients: where they come from, how they add up, and what trains on them."""

import copy
import inspect

import pytest
import torch

import rushlight
from rushlight import nn
from tests.compare import assert_same, handed_over, on_both
from tests.scaling import Cost

pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CSR|invariant)")
WORDS, OFFSETS = [4, 0, 4, 2, 1, 4, 0], [0, 3, 3, 5]


def stored(grad):
    return str(grad.layout), tuple(grad.shape), grad.is_coalesced(), grad._indices(), grad._values()


def embedding(lib, table, words=WORDS, **options):
    return lib.nn.functional.embedding(lib.as_tensor(words), table, sparse=True, **options)


def bags(lib, table, words=WORDS, offsets=OFFSETS, **options):
    return lib.nn.functional.embedding_bag(
        lib.tensor(words), table, offsets and lib.tensor(offsets), sparse=True, **options
    )


LOOKUPS = [
    "embedding(lib, table)",
    "embedding(lib, table, [[1, 2], [2, 5]], padding_idx=-1)",
    "embedding(lib, table, [0, 0], padding_idx=0)",
    "embedding(lib, table, 3)",
    "embedding(lib, table, lib.zeros(0, 2).long())",
    "embedding(lib, table, lib.tensor(WORDS).int()[::2], max_norm=1.0)",
    "bags(lib, table, mode='sum')",
    "bags(lib, table, mode='mean', padding_idx=4)",
    "bags(lib, table, mode='mean', max_norm=0.5)",
    "bags(lib, table, [[1, 2], [2, 5]], None, mode='sum')",
    "bags(lib, table, offsets=[0, 2, 7], include_last_offset=True)",
    "bags(lib, table, mode='sum', padding_idx=0, per_sample_weights=lib.arange(7.0).to(table.dtype))",
    "table.gather(1, lib.tensor([[0, 0], [2, 1]]), sparse_grad=True)",
    "table.gather(-2, lib.tensor([[5, 5, 0]]), sparse_grad=True)",
    "table.gather(0, lib.zeros(0).long(), sparse_grad=True)",
]


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("lookup", LOOKUPS)
def test_a_lookup_stores_what_pytorchs_does(lookup, dtype):
    def program(lib):
        table = lib.randn(6, 3, dtype=lib.float64).to(getattr(lib, dtype)).requires_grad_()
        found = eval(lookup, globals() | {"lib": lib, "table": table})
        found.sin().sum().backward()
        return found, table, stored(table.grad)

    on_both(program)


@pytest.mark.parametrize(("shape", "index"), [((), 0), ((), [0, 0]), ((3,), 1), ((3,), [2, 2, 0])])
def test_gather_from_few_dimensions(shape, index):
    def program(lib):
        x = lib.randn(shape, requires_grad=True)
        x.gather(0, lib.tensor(index), sparse_grad=True).sin().sum().backward()
        return stored(x.grad)

    on_both(program)


def test_the_weights_of_samples_get_their_gradient_too():
    def program(lib):
        table, scales = lib.randn(6, 3, requires_grad=True), lib.randn(7, requires_grad=True)
        bags(lib, table, mode="sum", per_sample_weights=scales).sin().sum().backward()
        return stored(table.grad), scales.grad

    on_both(program)


def test_words_after_the_last_bag_store_nothing():
    table = rushlight.ones(6, 1, requires_grad=True)
    bags(rushlight, table, offsets=[0, 2], include_last_offset=True, mode="sum").sum().backward()
    assert table.grad._indices().tolist() == [[4, 0]]


@pytest.mark.parametrize("lookup", [embedding, bags])
def test_frequencies_are_refused(lookup):
    found = lookup(rushlight, rushlight.ones(6, 1, requires_grad=True), scale_grad_by_freq=True)
    with pytest.raises(RuntimeError, match="scale_grad_by_freq"):
        found.sum().backward()


@pytest.mark.parametrize("lookup", [LOOKUPS[0], LOOKUPS[7], LOOKUPS[11], LOOKUPS[12]])
def test_second_derivatives_are_those_of_the_dense_gradient(lookup):
    def second(source):
        rushlight.manual_seed(0)
        table = rushlight.randn(6, 3, dtype=rushlight.float64, requires_grad=True)
        (grad,) = rushlight.autograd.grad(source(table).sin().sum(), table, create_graph=True)
        return grad.to_dense(), rushlight.autograd.grad(grad.to_dense().square().sum(), table)[0].to_dense()

    def look_up(table):
        return eval(lookup, globals() | {"lib": rushlight, "table": table})

    def with_dense_gradient(table):
        jacobian = rushlight.stack([look_up(unit.view(6, 3)) for unit in rushlight.eye(18).double()], -1)
        return jacobian @ table.flatten()

    assert_same(second(look_up), second(with_dense_gradient))


@pytest.mark.parametrize(
    "passes",
    [
        ["embedding(lib, table)", "bags(lib, table)"],
        ["embedding(lib, table).sum(0) * bags(lib, table)"],
        ["embedding(lib, table) @ table.T"],
        ["table[1] * embedding(lib, table)"],
        ["embedding(lib, table) * table[1]"],
        ["embedding(lib, table)", "table"],
        ["table", "embedding(lib, table)"],
        ["embedding(lib, table)", "table[2]"],
        ["embedding(lib, table * 2 + 1)"],
        ["embedding(lib, -table.clone())"],
    ],
    ids=str,
)
def test_gradients_add_up_and_stay_sparse_until_a_dense_one_comes(passes):
    def program(lib):
        table = lib.randn(6, 3, requires_grad=True)
        for source in passes:
            eval(source, globals() | {"lib": lib, "table": table}).sin().sum().backward()
        return table.grad.is_sparse, table.grad.to_dense()

    on_both(program)


def test_a_gradient_shares_no_memory_with_what_it_was_made_from():
    tables = [rushlight.ones(6, 2, requires_grad=True) for _ in range(2)]
    words, given = rushlight.tensor([1, 3]), rushlight.ones(2, 2)
    (embedding(rushlight, tables[0], words) + embedding(rushlight, tables[1], words)).backward(given)
    words.zero_(), given.zero_(), tables[0].grad.mul_(3)
    assert [each.grad.to_dense()[:, 0].tolist() for each in tables] == [[0, 3, 0, 3, 0, 0], [0, 1, 0, 1, 0, 0]]


OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "foreach": True}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "maximize": True}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "maximize": True}),
    ("SparseAdam", {}),
    ("SparseAdam", {"betas": (0.3, 0.6), "eps": 0.01, "maximize": True}),
]


def build(lib, name, options, rows=9, dtype="float64"):
    layers = [lib.nn.Embedding(rows, 3, padding_idx=0, sparse=True), lib.nn.EmbeddingBag(rows, 3, sparse=True)]
    model = lib.nn.ModuleList(layers if name == "SparseAdam" else [*layers, lib.nn.Linear(3, 2)]).double()
    lib.manual_seed(0)
    for layer in model:
        layer.reset_parameters()
    return model.to(getattr(lib, dtype)), getattr(lib.optim, name)(model.parameters(), **{"lr": 0.1} | options)


def train(lib, model, optimizer, steps, set_to_none=True):
    for step in steps:
        optimizer.zero_grad(set_to_none)
        for part in range(1 + step % 2):
            words = (lib.arange(6).view(2, 3) * step + part) % 7
            hidden = model[0](words).sum(1) + (model[1](words) if step % 3 else 0)
            (model[2](hidden) if len(model) > 2 else hidden).sin().sum().backward()
        optimizer.step()


def state_of(model, optimizer):
    state = optimizer.state_dict()["state"]
    values = [value for at in sorted(state) for value in state[at].values()]
    forms = repr(
        [(at, name, getattr(value, "layout", int)) for at in sorted(state) for name, value in state[at].items()]
    )
    return [*model.parameters()], forms, [each if isinstance(each, int) else each.to_dense() for each in values]


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_training_follows_pytorch(name, options, set_to_none):
    def program(lib):
        model, optimizer = build(lib, name, options)
        train(lib, model, optimizer, range(7), set_to_none)
        return state_of(model, optimizer), repr(optimizer), str(model[0].weight.grad.layout)

    on_both(program, 10)


@pytest.mark.parametrize(("name", "options"), OPTIMIZERS[::2])
@pytest.mark.parametrize(("first", "second"), [(rushlight, torch), (torch, rushlight)])
def test_training_resumes_in_the_other_library(name, options, first, second):
    (model, optimizer), (heir, successor) = build(first, name, options), build(second, name, options)
    train(first, model, optimizer, range(3))
    heir.load_state_dict(handed_over(model.state_dict(), first, second))
    successor.load_state_dict(handed_over(optimizer.state_dict(), first, second))
    train(first, model, optimizer, range(3, 6))
    train(second, heir, successor, range(3, 6))
    ours, theirs = state_of(model, optimizer), state_of(heir, successor)
    assert_same(*((ours, theirs) if first is rushlight else (theirs, ours)), 10)


def test_the_signature_of_sparse_adam_is_pytorchs():
    ours, theirs = (inspect.signature(lib.optim.SparseAdam).parameters.values() for lib in (rushlight, torch))
    assert [(each.name, each.kind, each.default) for each in ours] == [
        (each.name, each.kind, each.default) for each in theirs
    ]


@pytest.mark.parametrize(
    ("name", "options", "dtype"),
    [(*OPTIMIZERS[at], "bfloat16") for at in (0, 3)]
    + [(*OPTIMIZERS[at], "complex64") for at in (1, 4)]
    + [("SGD", {"lr": rushlight.tensor([0.1])}, "float32"), ("Adagrad", {"lr": rushlight.tensor(0.1)}, "float16")],
)
def test_a_sparse_step_is_the_dense_one(name, options, dtype):
    def trained(forms):
        rushlight.manual_seed(0)
        table = rushlight.randn(6, 3, dtype=getattr(rushlight, dtype), requires_grad=True)
        optimizer = getattr(rushlight.optim, name)([table], **{"lr": 0.1} | options)
        for step, is_sparse in enumerate(forms):
            grad = rushlight.sparse_coo_tensor([[step, 4, 4]], rushlight.randn_like(table[:3]), table.shape)
            table.grad = grad if is_sparse else grad.to_dense()
            optimizer.step()
        return table

    for forms in [True] * 3, [True, False, True]:
        assert_same(trained(forms), trained([False] * 3))


@pytest.mark.parametrize("name", ["SGD", "Adagrad"])
def test_a_sparse_step_can_be_differentiated(name):
    def derivative(is_sparse):
        values = rushlight.tensor([[1.0], [2.0], [-4.0]], requires_grad=True)
        table = rushlight.ones(4, 1, requires_grad=True).clone()
        grad = rushlight.sparse_coo_tensor([[0, 2, 2]], values, (4, 1))
        table.grad = grad if is_sparse else grad.to_dense()
        options = {"momentum": 0.5} if name == "SGD" else {"initial_accumulator_value": 3.0}
        getattr(rushlight.optim, name)([table], 0.5, differentiable=True, **options).step()
        return rushlight.autograd.grad(table.square().sum(), values)

    assert_same(derivative(True), derivative(False))


@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_csr"])
def test_sgd_trains_a_sparse_parameter(layout):
    def program(lib):
        matrix = lib.nn.Parameter(lib.randn(4, 4).relu().to_sparse(layout=getattr(lib, layout)))
        optimizer, inputs = lib.optim.SGD([matrix], 0.1, 0.9, weight_decay=0.1), lib.randn(4, 2)
        for _ in range(3):
            optimizer.zero_grad()
            lib.sparse.mm(matrix, inputs).sin().sum().backward()
            optimizer.step()
        return matrix.detach().to_dense(), matrix._nnz()

    on_both(program)


def test_lbfgs_takes_sparse_gradients():
    def program(lib):
        table = lib.randn(6, 3, dtype=lib.float64, requires_grad=True)
        optimizer = lib.optim.LBFGS([table], 0.5, 3)

        def closure():
            optimizer.zero_grad()
            (loss := embedding(lib, table).cosh().sum()).backward()
            return loss

        optimizer.step(closure)
        return table

    on_both(program, 100)


REFUSING = "ASGD Adadelta Adafactor Adam AdamW Adamax Muon NAdam RAdam RMSprop Rprop SparseAdam"


@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, {}) for name in REFUSING.split()), ("SGD", {"weight_decay": 0.1}), ("Adagrad", {"weight_decay": 0.1})],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_refused_step_changes_nothing(name, options, order):
    dense, table = (rushlight.ones(6, 3, requires_grad=True) for _ in range(2))
    optimizer = getattr(rushlight.optim, name)([{"params": dense}, {"params": table}][::order], **options)
    (dense.sum() * embedding(rushlight, table).sum()).backward()
    before = repr(copy.deepcopy(optimizer.state_dict()))
    with pytest.raises(RuntimeError, match="dense gradients" if name == "SparseAdam" else "sparse gradients"):
        optimizer.step()
    assert (dense == 1).all() and (table == 1).all() and repr(optimizer.state_dict()) == before


@pytest.mark.parametrize(
    "arguments", ["[x], lr=0", "[x], eps=0", "[x], betas=(1, 0)", "[x.to_sparse()]", "[x.cfloat()]"]
)
def test_what_sparse_adam_refuses(arguments):
    for lib in rushlight, torch:
        with pytest.raises(ValueError):
            eval(f"lib.optim.SparseAdam({arguments})", {"lib": lib, "x": lib.eye(2)})


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_a_step_costs_the_same_in_a_large_table(name, options, dtype):
    def cost(rows):
        model, optimizer = build(rushlight, name, options, rows, dtype)
        optimizer.register_step_pre_hook(lambda *_: nn.utils.clip_grad_norm_(model.parameters(), 0.1) and None)
        train(rushlight, model, optimizer, range(3))
        with Cost() as measured:
            train(rushlight, model, optimizer, range(3))
        return measured.peak

    assert cost(100_000) <= cost(1000) + 10_000


@pytest.mark.parametrize("lookup", [LOOKUPS[5], LOOKUPS[7], LOOKUPS[12]])
def test_nothing_walks_through_a_table_too_large_for_any_memory(lookup):
    table = rushlight.zeros(1, 3).expand(2**50, 3).requires_grad_()
    for _ in range(2):
        eval(lookup.replace(", max_norm=1.0", ""), globals() | {"lib": rushlight, "table": table}).sum().backward()
    assert nn.utils.clip_grad_norm_(table, 1.0) > 1 and table.grad.shape == table.shape


@pytest.mark.parametrize("count", [1, 5, 256, 3000])
def test_a_step_reaches_every_row_of_a_table_larger_than_the_cache(count):
    def program(lib):
        table = lib.zeros(40_000, 64, requires_grad=True)
        words = lib.randint(400, (count,)) * 100
        embedding(lib, table, words).backward(lib.randint(9, (count, 64)).float())
        lib.optim.SGD([table], 0.5).step()
        return table[::100], table.count_nonzero()

    on_both(program)


def gradients_in_both_layouts():
    pairs = []
    for is_sparse in True, False:
        rushlight.manual_seed(0)
        model = nn.Sequential(nn.Embedding(6, 3, sparse=is_sparse), nn.Linear(3, 2))
        model(rushlight.tensor(WORDS)).square().sum().backward()
        pairs.append(list(model.parameters()))
    return pairs


@pytest.mark.parametrize(
    "source",
    [
        *(f"nn.utils.clip_grad_norm_(params, 0.1, {order!r})" for order in (2, 1, 0.5, "inf", "-inf")),
        "nn.utils.clip_grad_value_(params, 0.3)",
        "nn.utils.get_total_norm(grads)",
        "nn.utils.clip_grads_with_norm_(params, 1, rushlight.tensor(4.0))",
        "rushlight._foreach_mul_(grads, 3) and None",
        "rushlight._foreach_div_(grads, rushlight.tensor(3.0)) and None",
        "rushlight._foreach_add_([each.data for each in params], grads, alpha=-2)",
        "[each.to_dense() for each in rushlight._foreach_neg(grads)]",
        "rushlight._foreach_zero_(grads) and None",
        "nn.ParameterList(params).zero_grad(False)",
    ],
)
def test_tools_for_gradients_count_a_repeated_row_once(source):
    results = []
    for params in (both := gradients_in_both_layouts()):
        result = eval(source, globals() | {"params": params, "grads": [each.grad for each in params]})
        results.append((result, [each.grad.to_dense() for each in params]))
    assert_same(*results)
    assert both[0][0].grad.is_sparse


@pytest.mark.parametrize("name", ["SGD", "SparseAdam"])
def test_a_scaler_unscales_and_skips(name):
    def program(lib):
        table = lib.nn.Embedding(6, 3, sparse=True)
        optimizer, scaler = getattr(lib.optim, name)(table.parameters(), 0.1), lib.amp.GradScaler("cpu", 1024.0)
        for factor in 1, lib.inf, 2, lib.nan, 1:
            optimizer.zero_grad()
            scaler.scale(table(lib.tensor(WORDS)).sin().sum() * factor).backward()
            scaler.step(optimizer)
            scaler.update()
        return table.weight, table.weight.grad.to_dense(), scaler.get_scale()

    on_both(program)


def test_a_module_keeps_its_sparse_gradient_when_it_is_cast_or_copied():
    (table, *_), (dense, *_) = gradients_in_both_layouts()
    nn.ParameterList([table]).double()
    leaf = table.detach().requires_grad_()
    leaf.grad = table.grad
    for grad in table.grad, copy.deepcopy(leaf).grad:
        assert grad.is_sparse
        assert_same(grad.to_dense().float(), dense.grad)
