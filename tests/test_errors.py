"""Errors give the facts: both whole shapes, the index and its limit, or the node and the write that spoiled it."""

import re

import pytest

import rushlight as torch
from rushlight.nn import functional as F  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore")

BINARY = """
    add sub mul div pow fmod remainder floor_divide atan2 hypot copysign nextafter ldexp xlogy logaddexp float_power
    maximum minimum max min fmax fmin clamp clamp_min clamp_max heaviside eq lt logical_and rsub complex polar dist
    isclose allclose igamma special.zeta special.xlog1py special.hermite_polynomial_h broadcast_tensors normal binomial
    cosine_similarity pairwise_distance linalg.vecdot trapezoid
"""
LOSSES = """
    mse_loss l1_loss smooth_l1_loss huber_loss kl_div soft_margin_loss binary_cross_entropy cross_entropy
    binary_cross_entropy_with_logits poisson_nll_loss hinge_embedding_loss multilabel_soft_margin_loss
"""
# `a` and `b` agree in their last two sizes, and do not broadcast.
MISMATCHES = [
    *(f"torch.{name}(a, b)" for name in BINARY.split()),
    *(f"F.{name}(a, b)" for name in LOSSES.split()),
    *(f"a.{name}_(b)" for name in ["add", "mul", "pow", "copy", "clamp_min", "eq", "logical_or", "xlogy", "ldexp"]),
    *("a + b", "a @ b", "a.long() & b.long()", "a.long() << b.long()", "a.expand_as(b)", "a.expand(b.shape)"),
    *("a.broadcast_to(b.shape)", "a.sum_to_size(b.shape)", "torch.broadcast_shapes(a.shape, b.shape)"),
    *("torch.where(a > 0, b, 0)", "torch.where(a > 0, a, b)", "torch.where(a[0, 0] > 0, a, b)"),
    *("a.lerp(b, 0.5)", "a.lerp(a, b)", "a.addcmul(a, b)", "a.addcdiv_(b, b)", "a.clamp(a, b)", "a.map_(b, max)"),
    *("a.masked_fill(b > 0, 1)", "a.masked_fill_(b > 0, 1)", "a.masked_select(b > 0)", "a.masked_scatter(b > 0, b)"),
    *("a.masked_scatter_(b > 0, b)", "a[b > 0]", "a.__setitem__(..., b)", "a.__setitem__(b > 0, 1)"),
    *("a.__setitem__([0, 1], b)", "a.index_put_((torch.arange(2),), b)", "a[a.long(), b.long()]", "a.bernoulli_(b)"),
    *("torch.bmm(a, b)", "torch.baddbmm(a, b, b)", "torch.baddbmm(a, a, b)", "torch.addbmm(a[0], a, b)"),
    *("torch.einsum('bij,bjk', a, b)", "torch.einsum('...ij,...jk', a, b)", "torch.tensordot(a, b, ([0], [0]))"),
    *("torch.cross(a, b, 1)", "torch.linalg.cross(a, b)", "torch.cdist(a, b)", "a.take_along_dim(b.long(), 1)"),
    *("torch.linalg.solve(a, b)", "torch.linalg.solve_triangular(a, b, upper=True)", "torch.cholesky_solve(a, b)"),
    *("torch.linalg.lstsq(a, b)", "torch.linalg.lu_solve(a, torch.ones(2, 3).int(), b)"),
    *("torch.cat([a, b], 1)", "torch.stack([a, b])", "a.gather(1, b.long())", "a.scatter(1, b.long(), b)"),
    *("a.index_add(1, torch.arange(3), b)", "a.index_copy(1, torch.arange(3), b)", "torch.searchsorted(a, b)"),
    *("F.scaled_dot_product_attention(a, b, b)", "F.scaled_dot_product_attention(a, a, a, b)"),
    *("F.gaussian_nll_loss(a, b, a)", "F.margin_ranking_loss(a, b, a)", "F.triplet_margin_loss(a, b, a)"),
    *("F.binary_cross_entropy(a, a, b)", "F.binary_cross_entropy_with_logits(a, a, pos_weight=b)"),
    *("torch.distributions.Normal(a, b)", "torch.distributions.Normal(a, 1).log_prob(b)"),
    *("a.requires_grad_().backward(b)", "setattr(a, 'grad', b)", "torch.testing.assert_close(a, b)"),
    *("torch._foreach_add([a], [b])", "F.bilinear(a, b, a)", "torch.matmul(a, other=b)"),
]  # fmt: skip


@pytest.mark.parametrize("call", MISMATCHES)
def test_a_mismatch_gives_both_shapes(call):
    with pytest.raises((RuntimeError, ValueError, IndexError, AssertionError)) as raised:
        eval(call, globals(), {"a": torch.full((2, 3, 3), 0.5), "b": torch.full((5, 3, 3), 0.5)})
    assert "2, 3, 3" in str(raised.value) and "5, 3, 3" in str(raised.value)


# `x` has the shape [7, 7] and `v` the shape [7]. `n` is out of range, and `i` holds it.
OUT_OF_RANGE = [
    *("x[n]", "x[:, n]", "x[0, n]", "x[[0, n]]", "x[i]", "x[:, i]", "x[i, i]", "x[i.int()]", "x[i[1]]", "x.T[i, None]"),
    *("x.__setitem__(n, 1)", "x.__setitem__(i, 1)", "x.__setitem__((..., [n]), 1)", "x.index_put_((i,), v, True)"),
    *("x.select(0, n)", "x.narrow(0, n, 0)", "x.select_scatter(v, 0, n)", "v.take(i)", "v.put_(i, v[:2])"),
    *("x.index_select(1, i)", "x.index_fill_(0, i, 1)", "x.index_add_(0, i, x[:2])", "x.index_copy_(0, i, x[:2])"),
    *("x.index_reduce_(0, i, x[:2], 'amax')", "v.gather(0, i)", "v.take_along_dim(i, 0)", "v.take_along_dim(i)"),
    *("v.scatter_(0, i, 1)", "v.scatter(0, i, v)", "v.scatter_add_(0, i, v)", "v.scatter_reduce(0, i, v, 'mean')"),
    *("F.embedding(i, x)", "F.embedding(i, x, max_norm=1)", "F.embedding(i * 0, x, n)", "F.embedding_bag(i[None], x)"),
    *("F.embedding_bag(i[None], x, mode='max')", "F.embedding_bag(i[None], x, padding_idx=1)", "F.one_hot(i, 7)"),
    *("F.nll_loss(x[:2], i)", "F.nll_loss(x[:2], i, v)", "F.nll_loss(x[None, :, :2], i[None])", "F.nll_loss(v, i[1])"),
    *("F.cross_entropy(x[:2], i)", "F.cross_entropy(x[:2], i, label_smoothing=0.1)", "F.multi_margin_loss(x[:2], i)"),
    *("F.multilabel_margin_loss(v, i.repeat(4)[:7])", "F.ctc_loss(x[:, None], i[None], [7], [2], 1)"),
    *("F.ctc_loss(x[:, None], i[None] * 0, [7], [2], n)", "F.max_unpool1d(x[:1, :2], i[None], 3, 4)"),
    *("torch.searchsorted(v, v, sorter=i.repeat(4)[:7])", "v.kthvalue(n)", "v.topk(n)"),
    *("torch.nn.AdaptiveLogSoftmaxWithLoss(7, 8, [2])(x[:2], i)", "v.char().untyped_storage()[n]", "v.storage()[n]"),
    *("torch.nn.Sequential(*[torch.nn.ReLU()] * 7)[n]", "torch.nn.ModuleList([torch.nn.ReLU()] * 7)[n]"),
    *("torch.nn.ParameterList(list(x))[n]", "torch.utils.data.TensorDataset(x)[n]"),
    *("x.view(7, 7, 1, 1, 1, 1, 1).sum(n)", "x.view(7, 7, 1, 1, 1, 1, 1).size(n)"),
]  # fmt: skip


@pytest.mark.parametrize("n", [41, -41])
@pytest.mark.parametrize("call", OUT_OF_RANGE)
def test_a_bad_index_is_given_with_its_limit(call, n):
    x, v = torch.ones(7, 7), torch.ones(7)
    with pytest.raises((RuntimeError, ValueError, IndexError, AssertionError)) as raised:
        eval(call, globals(), {"x": x, "v": v, "n": n, "i": torch.tensor([0, n])})
    assert {str(n), "7"} <= set(re.findall(r"-?\d+", str(raised.value).replace("-7", "7")))
    assert (x == 1).all() and (v == 1).all()


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)


class Saving(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0]


def step(kind, x):
    x.grad = torch.ones_like(x)
    kind([x]).step(lambda: x.sum())


WRITES = {
    "x.mul_(2)": "mul_",
    "x[1:].T.add_(1)": "add_",
    "x.detach().zero_()": "zero_",
    "x.__iadd__(1)": "add_",
    "x.__setitem__(0, 1)": "__setitem__",
    "x.__setitem__([0], x[1])": "__setitem__",
    "x.masked_scatter_(x > 0, x)": "masked_scatter_",
    "x.cumsum_(0)": "cumsum_",
    "x.addmm_(x, x)": "addmm_",
    "x.uniform_()": "uniform_",
    "x.t_()": "t_",
    "x.set_(x.T)": "set_",
    "torch.exp(x, out=x)": "exp",
    "torch.cat([x[1:], x[:1]], out=x)": "cat",
    "torch.sort(x, out=(x, x.long()))": "sort",
    "torch._foreach_mul_([x], 2)": "mul_",
    "Doubling.apply(x)": "Doubling",
    "step(torch.optim.Adam, x)": "Optimizer.step",
}
USES = {
    "x.sin()": "SinBackward0 of sin",
    "x[0] * x[1]": "MulBackward0 of mul",
    "x @ x": "MmBackward0 of matmul",
    "F.linear(x[None], x, x[0])": "ViewBackward0 of linear",
    "torch.einsum('ij,jk', x, x)": "of einsum",
    "F.layer_norm(x, (2,))": "NativeLayerNormBackward0 of layer_norm",
    "F.conv1d(x, x[None])": "ConvolutionBackward0 of conv1d",
    "Saving.apply(x)": "SavingBackward",
    "torch.compile(torch.sin)(x)": "SinBackward0 of sin",
}


@pytest.mark.parametrize(
    ("use", "write"), [*(("x.sin()", each) for each in WRITES), *((each, "x.mul_(2)") for each in USES)]
)
def test_an_overwritten_tensor_names_its_user_and_the_write(use, write):
    x = torch.ones(2, 2, requires_grad=True)
    result = eval(use, globals(), {"x": x})
    with torch.no_grad():
        eval(write, globals(), {"x": x})
    with pytest.raises(RuntimeError, match=rf"{USES[use]}(\(\))? saved .* {WRITES[write]}\(\)"):
        result.sum().backward()
