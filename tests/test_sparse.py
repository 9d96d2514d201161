"""What the table's rows cannot say of sparse tensors: printing, sharing, autograd, modules, size and bad indices."""

import copy

import pytest
import torch

import rushlight
from rushlight.utils._python_dispatch import TorchDispatchMode
from tests.compare import assert_same, is_sparse, on_both, parts_of

pytestmark = pytest.mark.filterwarnings("ignore")
LAYOUTS = "coo", "csr", "csc", "bsr", "bsc"
every_layout = pytest.mark.parametrize("layout", LAYOUTS)
GRID = [[0, 1.0, 0, 2], [3, 0, 0, 0], [0, 0, 4, 5], [0, 0, 0, 6]]


def matrix(lib, layout="coo", data=GRID):
    blocksize = (2, 2) if layout[0] == "b" else None
    return lib.tensor(data).to_sparse(layout=getattr(lib, f"sparse_{layout}"), blocksize=blocksize)


def repeats(lib, values=None):
    values = lib.tensor([1.0, 2, 3, 4]) if values is None else values
    return lib.sparse_coo_tensor([[2, 0, 2, 1], [1, 3, 1, 0]], values, (4, 4))


def evaluated(expression, lib):
    names = {"torch": lib, "aten": lib.ops.aten, "s": matrix(lib), "c": matrix(lib, "csr"), "u": repeats(lib)}
    return eval(expression, names | {"d": lib.tensor(GRID), "i": lib.tensor([[0, 1], [1, 0]]), "v": lib.ones(2)})


@pytest.mark.parametrize(
    "expression",
    [
        "s, u, c, c.t(), d.to_sparse_bsr(2).half(), d.to_sparse_bsc(2).bool(), d.to_sparse(1)",
        "torch.stack([d, d]).to_sparse_csr(), torch.arange(2000).to_sparse(), d[0, 1].to_sparse()",
        "s.zero_(), c.zero_(), torch.sparse_coo_tensor((2, 3), dtype=torch.int64), s.to('meta'), c.to('meta')",
        "s.requires_grad_(), s * 2, s.t(), s.sin(), s[0], torch.sparse.sum(s, 1), u.requires_grad_().coalesce()",
        "torch.sparse_coo_tensor(i, v.requires_grad_()), d.requires_grad_().to_sparse_csr(), d.sparse_mask(s)",
        "torch.nn.Parameter(s), torch.nn.Parameter(c), f'{s}', f'{d[0, 1].to_sparse():.2f}'",
        "s.is_sparse, c.is_sparse, c.is_sparse_csr, s.is_sparse_csr, s.stride(), s.is_contiguous(), len(c), s.numel()",
        "float(d[:1, 1].to_sparse()), bool(d[:1, 0].to_sparse()), s.type(), torch.typename(s.long())",
        "torch.sparse.FloatTensor(i, v), torch.sparse.LongTensor(2, 3), torch.sparse.FloatTensor(), s.new(i, v)",
        "torch.sparse.DoubleTensor(i, v.double(), torch.Size([3, 3])), s.type('torch.sparse.DoubleTensor')",
        "[isinstance(x, kind) for x in (s, d) for kind in (torch.FloatTensor, torch.sparse.FloatTensor)]",
        "torch.nn.functional.dropout(s, training=False), torch.tensor(u), torch.zeros_like(s, layout=torch.strided)",
        "aten._coalesce(u), aten._nnz(u), aten._values(u), aten.add(s, s), aten._to_dense(c), aten._to_sparse_csc(d)",
        "aten._sparse_sum(s, [0]), aten._sparse_softmax.default(s, 1, False), aten._sparse_log_softmax.int(s, 0)",
        "aten._sparse_addmm(d, s, d), aten._sparse_mm(c, d), torch._sparse_sparse_matmul(s, s).to_dense()",
        "aten._sparse_mm_reduce_impl(c, d, 'mean'), aten._sparse_mm_reduce_impl(c, d.requires_grad_(), 'amax')",
        "aten.sparse_sampled_addmm(c, d, d), torch._sparse_csr_sum(c, [1], True), torch.values_copy(c)",
        "aten._sparse_coo_tensor_unsafe(i, v, [2, 3]), aten.sparse_coo_tensor([2, 3], layout=torch.sparse_coo)",
        "aten._sparse_coo_tensor_with_dims(1, 1, [2, 3], layout=torch.sparse_coo), aten.copy_sparse_to_sparse_(s, u)",
        "aten._sparse_coo_tensor_with_dims_and_tensors(2, 0, [2, 2], i, v, layout=torch.sparse_coo)",
        "aten.sparse_csr_tensor(c.crow_indices(), c.col_indices(), c.values(), [4, 5], layout=torch.sparse_csr)",
        "torch._convert_indices_from_coo_to_csr(s.indices()[0], 4, out_int32=True)",
        "aten.native_norm(s), [x.to_dense() for x in (aten.hspmm(s, d), aten.smm(s, d), aten.sspaddmm(s, s, d))]",
        "torch._sparse_broadcast_to(s, s.shape), aten.t(c)",
        "aten.embedding_sparse_backward(d, torch.tensor([2, 0, 2, 4]), 6, 0, False)",
        "torch._convert_indices_from_csr_to_coo(c.crow_indices(), c.col_indices(), transpose=True)",
        "torch._convert_indices_from_csr_to_coo(c.crow_indices().repeat(2, 1), c.col_indices().repeat(2, 1))",
        "torch._validate_sparse_coo_tensor_args(i, v, (2, 2)), torch.crow_indices_copy(c)",
    ],
)
def test_it_prints_what_pytorch_prints(expression):
    assert repr(evaluated(expression, rushlight)) == repr(evaluated(expression, torch))


@pytest.mark.parametrize(
    "expression",
    [
        "s.detach()",
        "s.data",
        "s.clone()",
        "s.double()",
        "s * 2",
        "-c",
        "c.sin()",
        "s + s",
        "s * d",
        "s.t()",
        "c.t()",
        "s.permute(1, 0)",
        "s.unsqueeze(0)",
        "c.to_sparse_coo()",
        "torch.cat([s])",
        "torch.sparse.softmax(s, 1)",
        "d.sparse_mask(s)",
    ],
)
def test_a_result_shares_no_more_than_in_pytorch(expression):
    def shared(lib):
        s, c = matrix(lib), matrix(lib, "csr")
        result = eval(expression, {"torch": lib, "s": s, "c": c, "d": lib.tensor(GRID)})
        own = {each.untyped_storage().data_ptr() for each in (*parts_of(s), *parts_of(c))}
        return [each.untyped_storage().data_ptr() in own for each in parts_of(result)]

    *indices, values = shared(rushlight)
    assert values == shared(torch)[-1] and indices <= shared(torch)[:-1]


def test_indices_copy_has_memory_of_its_own():
    s = matrix(rushlight)
    assert rushlight.indices_copy(s).add_(1).equal(s.indices() + 1)


def test_the_parts_are_the_tensors_memory():
    def program(lib):
        indices, values = lib.tensor([[0, 2]]), lib.tensor([1.0, 2])
        s = lib.sparse_coo_tensor(indices, values, (4,), is_coalesced=True)
        values.mul_(3)
        s.indices()[0, 1] = 3
        s.values().add_(1)
        s.detach().neg_()
        s.data.div_(2)
        # What a program does to the objects themselves does not reach it.
        s._values().resize_(1), values.requires_grad_()
        return s, indices, values, s.requires_grad

    on_both(program)


@pytest.mark.parametrize(
    "expression", ["x.cos()", "x.reshape(-1)", "x + 1", "x.flip(0)", "x.mean()", "x == x", "1 / x"]
)
@every_layout
def test_what_has_no_sparse_form_names_the_operator_and_the_layout(layout, expression):
    with pytest.raises(NotImplementedError, match=rf"^\w+\(\): .*torch.sparse_{layout}"):
        eval(expression, {"x": matrix(rushlight, layout)})


@pytest.mark.parametrize(
    "expression",
    [
        "s.numpy()",
        "s.tolist()",
        "c.data_ptr()",
        "s.untyped_storage()",
        "torch.from_dlpack(s)",
        "d.copy_(s)",
        "s.add_(d)",
        "d[s]",
        "s.contiguous()",
        "torch.ones_like(s)",
        "torch.nn.functional.dropout(s)",
        "torch.cat([d, s])",
        "setattr(d, 'data', s)",
        "torch.nn.functional.softmax(s, 1)",
        "torch.ones(2, layout=torch.sparse_coo)",
        "torch.where(d > 0, s, d)",
        "s.__setitem__(0, 1)",
        "torch.add(s, s, out=d)",
        "torch.tensor([s[:1, :1]])",
    ],
)
def test_nothing_turns_dense_in_silence(expression):
    with pytest.raises((RuntimeError, TypeError, BufferError)):
        evaluated(expression, rushlight)


def test_an_element_wise_operator_is_found_by_what_it_does_to_zero():
    s, functional = repeats(rushlight), rushlight.nn.functional
    for function in functional.silu, rushlight.special.bessel_j1, lambda x: x.clamp(max=2), lambda x: x.fmod(3):
        assert_same(function(s).to_dense(), function(s.to_dense()))
    for function in lambda x: x.clamp(max=-2), lambda x: x.fmod(0), lambda x: x.nan_to_num().acos():
        with pytest.raises(NotImplementedError, match="zeros"):
            function(s)


USES = [
    "x.to_dense()", "x.to_sparse_coo().coalesce().to_dense()", "x.to_sparse_csc().to_dense()", "x.t().to_dense()",
    "x.to_sparse_bsr(1).to_dense()", "d + x", "d.t().add_(x)", "x * d", "(x * y).to_dense()", "(x + y).to_dense()",
    "x.sum(0)", "x.unbind(1)", "x.narrow(0, 0, 2)", "torch.cat([x, y]).to_dense()", "x.index_select(0, d[0].long())",
    "torch.sparse.softmax(x, 0)", "d.sparse_mask(x)", "x @ d", "x.sin().to_dense()", "y.sparse_mask(x).to_dense()",
]  # fmt: skip


@pytest.mark.parametrize("wrong", [-1, 4, 2**62, -(2**63)])
@pytest.mark.parametrize("layout", ["coo", "repeats", *LAYOUTS[1:]])
def test_indices_that_are_spoiled_later_raise(layout, wrong):
    for part in range(1 if layout in ("coo", "repeats") else 2):
        for use in USES:
            x, y = (repeats(rushlight) if layout == "repeats" else matrix(rushlight, layout) for _ in range(2))
            # NumPy leaves no trace of the write. Among pointers, 4 could be right.
            parts_of(x)[part].numpy()[..., 1] = 9 if wrong == 4 else wrong
            with pytest.raises((RuntimeError, IndexError)):
                eval(use, {"torch": rushlight, "x": x, "y": y, "d": rushlight.ones(4, 4)})
                pytest.fail(f"{use} went through")


def test_constructors_check_the_range_and_on_request_the_order():
    checks = rushlight.sparse.check_sparse_tensor_invariants
    for call in (
        [[0, 3, 2], [0, 1]],
        [[1, 1, 2], [0, 1]],
        [[0, 1, 3], [0, 1]],
        [[0, 1, 2], [0, 2]],
        [[0, 1, 2], [-1, 0]],
    ):
        with pytest.raises(RuntimeError, match=r"sparse_csr_tensor\(\)"):
            rushlight.sparse_csr_tensor(*call, [1.0, 2], (2, 2))
    with pytest.raises(RuntimeError, match=r"sparse_coo_tensor\(\)"):
        rushlight.sparse_coo_tensor([[0, -1]], [1.0, 2])

    def unsorted():
        return rushlight.sparse_csr_tensor([0, 3, 3], [1, 0, 1], [1.0, 2, 4], (2, 2))

    assert unsorted().to_dense().tolist() == [[2, 5], [0, 0]]
    assert unsorted().to_sparse().coalesce().values().tolist() == [2, 5]
    assert (unsorted() * matrix(rushlight, "csr", [[3.0, 2], [0, 1]])).to_dense().tolist() == [[6, 10], [0, 0]]
    assert unsorted().square().values().tolist() == [4, 25]
    assert rushlight.sparse_csr_tensor([0, 2], [1, 0], [1.0, 2]).square().values().tolist() == [1, 4]
    with pytest.raises(RuntimeError, match="sorted"):
        checks()(unsorted)()
    with checks(), pytest.raises(RuntimeError, match="sorted"):
        assert checks.is_enabled()
        unsorted()
    assert not checks.is_enabled()


@pytest.mark.parametrize("size", [10**6, 3 * 10**9])
def test_cost_follows_the_stored_elements(size):
    values = rushlight.tensor([1.0, 2, 3], requires_grad=True)
    s = rushlight.sparse_coo_tensor([[size - 1, 0, size - 1], [size - 2, 5, size - 2]], values, (size, size))
    t = (s.t().t() * 2 + s - s * s).sin()
    total = rushlight.sparse.softmax(t, 1).sum(0)[5] + rushlight.cat([t[:9], t[-1:]]).sum() + t[-1, -2] + t.norm()
    total.backward()
    x = rushlight.tensor([2.0, 4], requires_grad=True)
    y = (3 * x - x * x).sin()
    (y.sum() + y[1] + y.norm()).backward()
    assert_same(values.grad, x.grad[[1, 0, 1]])
    assert s.coalesce().indices().tolist() == [[0, size - 1], [5, size - 2]]


def test_gradients_of_a_huge_tensor_keep_to_what_it_stores():
    size = 10**6
    s = rushlight.sparse_coo_tensor([[7, size - 1], [size - 1, 3]], [2.0, 3], (size, size), requires_grad=True)
    scales = rushlight.full((size, 1), 4.0, requires_grad=True)
    (s * 5 / scales).to_sparse_csr().sum().backward()
    assert s.grad.coalesce().values().tolist() == [1.25, 1.25]
    assert scales.grad[[7, -1], 0].tolist() == [-10 / 16, -15 / 16] and scales.grad.count_nonzero() == 2


def test_a_size_that_cannot_be_counted_is_refused():
    with pytest.raises(RuntimeError, match="overflows"):
        rushlight.sparse_coo_tensor([[0], [0]], [1.0], (2**40, 2**40))


def test_adding_to_a_dense_tensor_touches_only_the_stored_places():
    for table in rushlight.zeros(1000, 1000), rushlight.zeros(1000, 1000).t():
        for s in (
            rushlight.sparse_coo_tensor([[7, 7]], rushlight.ones(2, 1000), table.shape),
            rushlight.eye(1000).to_sparse(),
        ):
            with Sizes() as sizes:
                table.add_(s, alpha=2)
            assert sizes.largest <= 2000
        assert table.sum() == 6000 and table[7, 7] == 6


class Sizes(TorchDispatchMode):
    """The size of the largest tensor that is made."""

    largest = 0

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        result = op(*arguments, **(keywords or {}))
        if isinstance(result, rushlight.Tensor) and not (op.is_view or op._schema.is_mutable):
            self.largest = max(self.largest, result.numel())
        return result


def test_gradients_accumulate_in_every_mix_of_layouts():
    def program(lib):
        found = []
        for first, second in [(0, 0), (0, 1), (1, 0)]:
            for leaf in lib.tensor(GRID, requires_grad=True), matrix(lib).requires_grad_():
                ways = [lambda x=leaf: (x * repeats(lib)).to_dense().square().sum(), lambda x=leaf: x.sum()]
                ways[first]().backward()
                ways[second]().backward()
                found += [leaf.grad, *lib.autograd.grad(ways[first]() + ways[second](), leaf)]
        return found

    on_both(program)


@pytest.mark.parametrize("loss", [lambda x: x.sum(), lambda x: x.square().sum()])
def test_accumulated_gradients_store_what_pytorch_stores(loss):
    def program(lib):
        table = lib.nn.Embedding(50, 3, sparse=True)
        for words in [4, 9, 4, 1], [4, 9, 4, 1], [9, 2, 4, 30]:
            loss(table(lib.tensor(words))).backward()
        return parts_of(table.weight.grad)

    on_both(program)


def test_a_sum_that_runs_on_stays_bounded():
    total = rushlight.sparse_coo_tensor([[0]], [0.0], (10,))
    for step in range(300):
        total += rushlight.sparse_coo_tensor([[9, step % 9] * 5], rushlight.ones(1).expand(10), (10,))
    assert total._nnz() <= 1000 and total.sum() == 3000


def test_hooks_and_functions_can_compute_with_sparse_tensors():
    def program(lib):
        class Product(lib.autograd.Function):
            @staticmethod
            def forward(ctx, a, b):
                ctx.save_for_backward(a, b)
                return a @ b

            @staticmethod
            def backward(ctx, grad):
                a, b = ctx.saved_tensors
                return (grad @ b.t()).sparse_mask(a.coalesce()), lib.sparse.mm(a.t(), grad)

        class Squared(lib.autograd.Function):
            @staticmethod
            def forward(ctx, a):
                ctx.save_for_backward(result := a * a)
                return result

            @staticmethod
            def backward(ctx, grad):
                return grad * ctx.saved_tensors[0].sqrt() * 2

        values, b = lib.tensor([1.0, 2, 3, 4], requires_grad=True), lib.randn(4, 2, requires_grad=True)
        a = repeats(lib, values)
        a.retain_grad()
        a.register_hook(lambda grad: grad.coalesce().tanh().mul_(3))
        Product.apply(Squared.apply(a), b).square().sum().backward()
        return values.grad, b.grad, a.grad

    on_both(program)


def test_the_gradient_of_repeated_indices_counts_each_place_once():
    values = rushlight.tensor([1.0, 2, 3, 4], requires_grad=True)
    s = repeats(rushlight, values)
    of_values, of_tensor = rushlight.autograd.grad(rushlight.sparse.sum(s, 0).to_dense() @ values.detach(), [values, s])
    assert of_values.tolist() == [2, 4, 2, 1] and of_tensor.values().tolist() == [4, 1, 2]


def test_a_sparse_gradient_passes_through_dense_operators():
    for function in (
        rushlight.relu,
        lambda x: x @ x,
        lambda x: x[0][None] * x,
        lambda x: x.softmax(0),
        lambda x: x.flip(0)[:4].view(4, 4),
        lambda x: x[0] * x.t(),
    ):
        x = rushlight.randn(4, 4, requires_grad=True)
        s = matrix(rushlight)
        found = (rushlight.autograd.grad((function(x) * each).to_dense().sum(), x)[0] for each in (s, s.to_dense()))
        assert_same(next(found).to_dense(), next(found))


def test_writes_keep_histories_right():
    values = rushlight.tensor([1.0, 2, 3, 4], requires_grad=True)
    s = repeats(rushlight, values).mul_(3).sin_().t_().add_(matrix(rushlight))
    s.to_dense().sum().backward()
    assert values.tolist() == [1, 2, 3, 4]
    assert_same(values.grad, 3 * rushlight.tensor([12.0, 6, 12, 12]).cos())
    leaf = matrix(rushlight).requires_grad_()
    for write in "leaf.mul_(2)", "leaf.sin_()", "leaf.zero_()", "leaf.t_()", "leaf.values().mul_(2)":
        with pytest.raises(RuntimeError):
            eval(write)
    assert leaf.to_dense().tolist() == GRID
    for write in "factor.mul_(2)", "factor.values().mul_(2)", "factor.detach().zero_()":
        factor = matrix(rushlight)
        total = (leaf * factor).sum()
        eval(write)
        with pytest.raises(RuntimeError, match="inplace"):
            total.backward()


@every_layout
def test_gradcheck_with_and_without_a_mask(layout):
    check, s = rushlight.autograd.gradcheck, matrix(rushlight, layout).double().requires_grad_()
    assert check(lambda x: x.to_dense(), s, masked=True)
    assert check(lambda x: x.to_dense(masked_grad=False), s)
    assert not check(lambda x: x.to_dense(), s, raise_exception=False)
    assert not check(lambda x: x.to_dense() * x.to_dense().detach(), s, masked=True, raise_exception=False)
    assert rushlight.sparse.as_sparse_gradcheck(check)(rushlight.sin, s)
    assert rushlight.autograd.gradgradcheck(lambda x: x.sin(), s, masked=True, fast_mode=True)


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_modules_hold_sparse_parameters_and_buffers(layout):
    def program(lib):
        def made(factor):
            module = lib.nn.Module()
            module.weight = lib.nn.Parameter(matrix(lib, layout) * factor)
            module.register_buffer("links", matrix(lib, layout) * factor)
            return module

        module, other = made(1), made(5)
        weight = module.weight
        lib.sparse.mm(weight, module.links.to_dense()).sum().backward()
        module.double().float()
        other.load_state_dict(module.state_dict())
        assert isinstance(weight, lib.nn.Parameter) and is_sparse(weight) and other.weight.is_leaf
        return module.weight.grad, other.weight, other.links, module.weight.requires_grad, list(module.state_dict())

    on_both(program)
    module = rushlight.nn.Linear(4, 4)
    module.weight = weight = rushlight.nn.Parameter(matrix(rushlight, layout))
    assert module.double().weight is weight and weight.values().dtype is rushlight.float64
    assert isinstance(copy.deepcopy(module).weight, rushlight.nn.Parameter)


def test_it_works_under_transforms_modes_and_compile():
    s, x = repeats(rushlight), rushlight.randn(3, 4, 4)

    def function(matrix, x):
        return ((matrix * 2) @ x.sin() + matrix).tanh().sum()

    def results(matrix):
        of_x, func = lambda x: function(matrix, x), rushlight.func
        with rushlight.autocast("cpu"):
            short = matrix @ x[0]
        with Sizes(), rushlight.inference_mode():
            shown = of_x(x[0])
        checked = rushlight.utils.checkpoint.checkpoint(of_x, y := x[0].clone().requires_grad_(), use_reentrant=False)
        return (
            short, shown, rushlight.compile(function)(matrix, x[0]), func.grad(of_x)(x[0]),
            func.jvp(of_x, (x[0],), (x[1],)), func.vmap(lambda x: matrix @ x)(x),
            func.jacrev(lambda x: matrix @ x)(x[0]), rushlight.autograd.grad(checked, y),
        )  # fmt: skip

    assert_same(results(s), results(s.to_dense()))


def test_tangents_pass_through_the_values():
    def function(values):
        return rushlight.sparse.softmax(repeats(rushlight, values).sin() * 2, 0).to_sparse_csc().to_dense().square()

    values, tangent = rushlight.randn(2, 4, dtype=rushlight.float64)
    slope = (function(values + 1e-6 * tangent) - function(values - 1e-6 * tangent)) / 2e-6
    assert_same(rushlight.func.jvp(function, (values,), (tangent,))[1], slope, 1e4)


@every_layout
def test_the_meta_device_gives_the_forms(layout):
    s = matrix(rushlight, layout).to("meta")
    for result in s * 2, s.sin(), s + s, s.t(), s.clone(), s.to_sparse_coo().coalesce(), s.to_dense(), s.to_dense() + s:
        assert result.is_meta and result.shape == (4, 4)


@pytest.mark.parametrize("shape", [(9, 5), (5, 9)])
def test_principal_components_need_no_dense_matrix(shape):
    x = rushlight.randn(shape, dtype=rushlight.float64).relu()
    for given in x.to_sparse(), x.to_sparse_csr():
        u, values, v = rushlight.pca_lowrank(given, 5)
        assert_same(u * values @ v.T, x - x.mean(0), 100)
