"""Dual tensors and `func.jvp`: views, writes, custom functions and backward passes, mostly against PyTorch."""

import copy
import gc
import pickle
import random
import weakref

import pytest
import torch
import torch.autograd.forward_ad
import torch.utils.checkpoint

import rushlight as rl
import rushlight.utils.checkpoint
from rushlight.autograd.forward_ad import dual_level, make_dual, unpack_dual
from rushlight.func import grad, hessian, jacfwd, jacrev, jvp, linearize, vmap
from tests.compare import assert_same, leaves, on_both
from tests.scaling import Cost

pytestmark = pytest.mark.filterwarnings("ignore")

# Each runs in a dual level, with duals `x` and `y` of 3 by 4, a plain `p` and a leaf `w`. It ends with an expression.
PROGRAMS = """
    x + p, p * y, x[0] + p, x.double(), x.long(), x > 0, x.floor(), x.sum() * 2
    x.detach(), x.data, lib.zeros_like(x), lib.tensor(x[0].tolist()), x[0, 0].item() * p
    z = x * 2; z.detach_(); z
    x.mul_(y), x.sin_(), y.add_(x, alpha=2), x.div_(x.abs() + 1), x
    z = x.exp(); x.zero_(); z, x
    v = x[1]; x.mul_(y); v.cos_(); x.t()[0].fill_(2); x, v
    v = p[1]; p.copy_(x); v, p
    v, u = p[1], p.t(); v.add_(x[0]); p, u, p[0]
    p[0] = x[1]; p[:, 1] *= y[:, 0]; p[[2, 1], [3, 2]] = x[0, :2]; p
    p[p > 0] = x[0, 0]; x[x > 0] = 1; p, x
    x.copy_(p), y.uniform_(0, 0)
    x.t_(); x.unsqueeze_(0); x * 2, x.reshape(-1), x.expand(2, 4, 3)
    z = x + 1; z.mul_(3); x, z
    x.as_strided((2, 2), (1, 3), 1), x.diagonal(), x.unfold(1, 2, 1), x.split(2), x.flip(0)
    z = fw.make_dual(p.t(), lib.randn(4, 3)); z[1].mul_(x[:, 0]); z, z.t().view(-1)
    z = fw.make_dual(p[1:, ::2], lib.randn(2, 2)); z[1].mul_(x[0, :2]); z, z.t(), p
    t = lib.randn(3, 4); z = fw.make_dual(p, t); z *= 2; t, z, p, fw.unpack_dual(z).tangent is t
    a, t = fw.unpack_dual(x); a.mul_(2); t.add_(1); x, a, a[0]
    z = lib.complex(x, y); z.real.mul_(p); z[0].imag.copy_(y[1]); z, z.abs(), lib.view_as_real(z)
    z = lib.complex(x, y); z.conj()[0].mul_(2j); z, z.mH, z.conj().imag, z.conj() * z
    lib.view_as_complex(x.view(3, 2, 2)).mul_(1 + 2j), x
    lib.no_grad()(lambda: (x * w).sin())(), x * w
    lib.inference_mode()(lambda: x * 2)()
    lib.autograd.grad((x * w).exp().sum(), w), lib.autograd.grad((x * w).sin_().mul_(y).sum(), w)
    lib.autograd.grad((x @ w.t()).softmax(1)[0, 1], w)
    z = fw.make_dual(w, p); lib.autograd.grad(z[1:].tanh().cumsum(1).pow(3).sum(), z)
    lib.autograd.grad(fw.unpack_dual((x * w).sigmoid_().cumprod(0)).tangent.pow(2).sum(), w)[0].detach()
    t = lib.randn(3, 4, requires_grad=True); z = fw.make_dual(p, t).clone(); z.mul_(y); z[0].exp_(); \
lib.autograd.grad(fw.unpack_dual(z).tangent.pow(2).sum(), t)
    lib.autograd.grad(lib.utils.checkpoint.checkpoint(lambda a: (a * x).exp(), w, use_reentrant=False).sum(), w)
    lib.nn.functional.dropout(x, 0.0), lib.nn.functional.max_pool1d(x, 2), lib.linalg.svdvals(x)
    x.as_subclass(type("Marked", (lib.Tensor,), {})).sin()[0].as_subclass(lib.Tensor)
    m = lib.nn.BatchNorm1d(4); m(x), m.running_mean, m.running_var, m.eval()(y)
"""


@pytest.mark.parametrize("text", [line.strip() for line in PROGRAMS.strip().splitlines()])
def test_programs(text):
    def program(lib):
        fw, (steps, _, last) = lib.autograd.forward_ad, text.rpartition("; ")
        with fw.dual_level():
            names = {name: fw.make_dual(lib.randn(3, 4), lib.randn(3, 4)) for name in "xy"}
            names |= {"p": lib.randn(3, 4), "w": lib.randn(3, 4, requires_grad=True), "lib": lib, "fw": fw}
            names["__name__"] = __name__
            exec(steps, names)
            results = leaves(eval(last, names))
            tensors = [each for each in results if isinstance(each, lib.Tensor)]
            tangents = [fw.unpack_dual(each).tangent for each in tensors]
        with fw.dual_level():
            later = [fw.unpack_dual(each).tangent for each in tensors]
        return results, tangents, later, [(each.requires_grad, type(each).__name__) for each in tensors]

    on_both(program, 10)


@pytest.mark.parametrize(
    "text",
    [
        "fw.make_dual(x, p)",
        "fw.make_dual(p, x)",
        "fw.make_dual(p, p[0])",
        "fw.make_dual(p.long(), p)",
        "fw.enter_dual_level()",
        "lib.add(x, p, out=lib.empty(2, 2))",
        "lib.igamma(x, p)",
    ],
)
def test_errors(text):
    raised = []
    for lib in rl, torch:
        fw = lib.autograd.forward_ad
        with fw.dual_level(), pytest.raises((RuntimeError, ValueError)) as caught:
            eval(text, {"lib": lib, "fw": fw, "p": lib.ones(2, 2), "x": fw.make_dual(lib.ones(2, 2), lib.ones(2, 2))})
        raised.append(caught.type)
    assert raised[0] is raised[1]


def random_writes(seed):
    """A function of a matrix that reads and writes it, and a plain one, through random views."""
    views = [lambda a: a, lambda a: a.t(), lambda a: a.flip(0), lambda a: a[:, :], lambda a: a.reshape(-1).view(4, 4)]
    parts = [lambda a: a[1], lambda a: a[:, 2], lambda a: a.diagonal(), lambda a: a[::2, 1:3].reshape(-1)]
    writes = [rl.Tensor.add_, rl.Tensor.mul_, rl.Tensor.copy_, lambda a, b: a.tanh_(), lambda a, b: a.zero_()]

    def function(input):
        draw = random.Random(seed).choice
        pool = [input.clone(), (input * 0).detach() + 1, input.t().sin()]
        for _ in range(8):
            pool.append(draw(views)(draw(pool)))
            source = draw(parts)(draw(pool)).clone()
            draw(writes)(draw(parts)(draw(pool)), source)
        return rl.stack(pool)

    return function


@pytest.mark.parametrize("seed", range(12))
def test_random_writes_in_every_nesting(seed):
    function, (x, u, v) = random_writes(seed), rl.randn(3, 4, 4, dtype=rl.float64)

    def differences(function, direction):
        return (function(x + 1e-6 * direction) - function(x - 1e-6 * direction)) / 2e-6

    def along_u(x):
        return jvp(function, (x,), (u,))[1]

    expected = differences(function, u)
    rows = vmap(lambda each: jvp(function, (x,), (each,))[1])(rl.stack([v, u]))
    for found in along_u(x), (jacfwd(function)(x) * u).sum((-1, -2)), linearize(function, x)[1](u), rows[1]:
        rl.testing.assert_close(found, expected, atol=1e-6, rtol=1e-6)
    rl.testing.assert_close(jvp(along_u, (x,), (v,))[1], differences(along_u, v), atol=1e-6, rtol=1e-6)


def test_memory_is_flat():
    def chain(x):
        for _ in range(20):
            x = (x.sin() * x).softmax(0)
        return x

    x = rl.rand(10_000)
    with Cost() as cost:
        jvp(chain, (x,), (x,))
    assert cost.peak < 20 * x.nbytes


def test_jvp_leaves_its_tangents_alone():
    x, tangent = rl.ones(2), rl.ones(2)
    assert jvp(lambda a, b: a.mul_(3) + b, (x, x.clone()), (tangent, tangent))[1].tolist() == [4, 4]
    assert tangent.tolist() == [1, 1]


def test_a_write_that_reads_its_own_target():
    """PyTorch takes the second factor after the write."""
    assert jvp(lambda a: a.mul_(a), (rl.tensor(3.0),), (rl.tensor(1.0),))[1].item() == 6


def test_tangents_pass_through_grad_and_an_optimizer():
    weight = rl.tensor(2.0, requires_grad=True)
    with dual_level():
        (make_dual(rl.tensor(3.0), rl.tensor(1.0)) * weight).square().backward()
        assert [each.item() for each in unpack_dual(weight.grad)] == [36, 24]
        rl.optim.SGD([weight], lr=0.5).step()
        assert [each.item() for each in unpack_dual(weight)] == [-16, -12]


def test_elements_that_share_a_cell_keep_their_own_tangents():
    assert jvp(lambda a: a[1], (rl.ones(1).expand(3),), (rl.arange(3.0),))[1].item() == 1


def test_jacfwd_computes_the_values_once_and_can_read_them():
    x = rl.tensor([1.0, 2.0])
    assert_same(jacfwd(lambda a: a * a if a.sum().item() > 0 else a)(x), (2 * x).diag())


def test_nested_results_have_no_history_of_their_own():
    x, w = rl.randn(3), rl.randn(3, requires_grad=True)

    def loss(a):
        return a.softmax(0).pow(3).sum()

    results = [hessian(loss)(x), *jvp(grad(loss), (x,), (x,)), jacrev(jacfwd(loss))(x), jacfwd(jacfwd(loss))(x)]
    value, derivative = linearize(grad(loss), x)
    assert not any(each.requires_grad for each in (*results, value, derivative(x)))
    assert_same([results[3], results[4], results[2], derivative(x)], [results[0]] * 2 + [results[0] @ x] * 2, 10)
    with rl.no_grad():
        assert_same(linearize(grad(loss), x)[1](x), results[2], 10)
    assert_same(rl.autograd.grad(jvp(grad(loss), (x,), (w,))[1].sum(), w)[0], results[0].sum(0), 10)


def test_linearize_follows_tangents_where_gradients_are_off():
    x = rl.randn(3)
    assert_same(linearize(rl.no_grad()(lambda a: a.clone().sin_().mul_(a)), x)[1](x), x * (x.sin() + x * x.cos()), 10)


def test_custom_functions():
    def program(lib):
        fw, calls = lib.autograd.forward_ad, []

        class Scaled(lib.autograd.Function):
            @staticmethod
            def forward(ctx, x, scale, label):
                calls.append(fw.unpack_dual(x * 2).tangent is None)
                result, order = x.exp() * scale, x.argsort()
                ctx.save_for_forward(result, scale)
                ctx.save_for_backward(result)
                ctx.mark_non_differentiable(order)
                return result, order

            @staticmethod
            def jvp(ctx, of_x, of_scale, of_label):
                calls.append(of_label)
                result, scale = ctx.saved_tensors
                return result * (of_x + of_scale / scale), None

            @staticmethod
            def backward(ctx, grad, _):
                return grad * ctx.saved_tensors[0], None, None

        class Doubled(lib.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.mark_dirty(x)
                return x.mul_(2)

            @staticmethod
            def jvp(ctx, tangent):
                return tangent.mul_(2)

        x = lib.randn(3, requires_grad=True)
        with fw.dual_level():
            result, order = Scaled.apply(fw.make_dual(x, lib.randn(3)), lib.tensor(2.0), "label")
            whole = fw.make_dual(lib.randn(2, 3), lib.randn(2, 3))
            Doubled.apply(whole[0])
            tensors = result, order, whole, *lib.autograd.grad(result.sum(), x)
            return [tuple(fw.unpack_dual(each)) for each in tensors], calls

    on_both(program, 10)


def test_saved_tensors_keep_their_tangents_through_hooks():
    x, tangent = rl.randn(2, 3, requires_grad=True), rl.randn(2, 3)
    with dual_level():
        with rl.autograd.graph.saved_tensors_hooks(lambda each: each.detach().numpy().copy(), rl.from_numpy):
            loss = make_dual(x, tangent).t().exp().sin().sum()
        found = unpack_dual(rl.autograd.grad(loss, x)[0]).tangent
    assert_same(found, jvp(grad(lambda a: a.exp().sin().sum()), (x.detach(),), (tangent,))[1], 10)


def test_a_tangent_lives_no_longer_than_its_tensor_or_its_level():
    weight = rl.ones(2, requires_grad=True)
    with dual_level():
        kept, dropped = (make_dual(rl.ones(2), rl.ones(2)).mul(weight).exp() for _ in range(2))
        tangents = [weakref.ref(unpack_dual(each).tangent) for each in (kept, dropped)]
        del dropped
        gc.collect()
        assert [each() is None for each in tangents] == [False, True]
    assert tangents[0]() is None and not kept._flags


def test_copies_hold_only_the_value():
    with dual_level():
        dual = make_dual(rl.ones(2), rl.ones(2))
        assert vars(dual) == {}
        for each in copy.deepcopy(dual), pickle.loads(pickle.dumps(dual)):
            assert each.tolist() == [1, 1] and unpack_dual(each).tangent is None
