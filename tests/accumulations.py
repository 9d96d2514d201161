"""Calls that add up more terms, or larger ones, than 16 bits can count. Each must agree with itself in float64."""

import warnings

import numpy as np

import rushlight
from rushlight import masked, nn
from rushlight.nn import functional as F

MANY, BEYOND_FLOAT16 = 3000, 70000


class Data:
    """Makes a case's tensors: the same ones for every `dtype`, with values that `short` holds exactly."""

    def __init__(self, short, dtype, device):
        self.short, self.dtype, self.device = short, dtype, device
        self.random, self.leaves = np.random.default_rng(0), []

    def fixed(self, *shape, low=0.5, high=1.5):
        return rushlight.tensor(self.random.uniform(low, high, shape)).to(self.short).to(self.device, self.dtype)

    def __call__(self, *shape, scale=1, low=0.5, high=1.5):
        self.leaves.append(self.fixed(*shape, low=low * scale, high=high * scale).requires_grad_())
        return self.leaves[-1]

    def index(self, *shape, below=2, low=0):
        return rushlight.tensor(self.random.integers(low, below, shape), device=self.device)

    def layer(self, layer):
        for param in layer.to(self.device, self.dtype).parameters():
            param.data = self.fixed(*param.shape, low=0.05, high=0.2)
            self.leaves.append(param)
        return layer


def in_a_loop(use, count=600):
    return lambda x: rushlight.stack(list(map(use, [x(2, 2)] * count, x.index(count, 1))))


def near_one(x, *shape):
    return x(*shape, low=0.98, high=1.02)


def by_index(size):
    """With a `size` far beyond `MANY`, most of the target is left alone."""
    cases = {
        "scatter_add": lambda x: x(size, 2).scatter_add(0, x.index(MANY, 2), x(MANY, 2)),
        "scatter_add of rows": lambda x: x(size, 9).scatter_add(0, x.index(MANY, 1).expand(-1, 9), x(MANY, 9)),
        "scatter_add along lines": lambda x: x(3, size).scatter_add(1, x.index(2, MANY), x(3, MANY + 1)),
        "scatter of a number": lambda x: x(size).scatter(0, x.index(2 * MANY), 1, reduce="add"),
        "scatter multiply": lambda x: x.fixed(size).scatter(
            0, x.index(MANY), x.fixed(MANY, low=0.98, high=1.02), reduce="multiply"
        ),
        "scatter_reduce sum": lambda x: x(size).scatter_reduce(0, x.index(MANY), x(MANY), "sum", include_self=False),
        "scatter_reduce mean": lambda x: x(size).scatter_reduce(0, x.index(MANY), x(MANY, scale=200), "mean"),
        "scatter_reduce prod": lambda x: x(size).scatter_reduce(0, x.index(MANY), near_one(x, MANY), "prod"),
        "scatter_reduce ties": lambda x: x(size).scatter_reduce(0, x.index(MANY), x(MANY, low=2, high=2), "amax"),
        "index_add": lambda x: x(size, 9).index_add(0, x.index(MANY), x(MANY, 9)),
        "index_add across": lambda x: x(size, 2).T.index_add(1, x.index(MANY).int(), x(2, MANY)),
        "index_add scaled": lambda x: x(size).index_add(0, x.index(MANY), x(MANY, scale=1000), alpha=1e-7),
        "index_reduce mean": lambda x: x(size, 2).index_reduce(0, x.index(MANY), x(MANY, 2, scale=200), "mean"),
        "index_reduce prod": lambda x: x(size).index_reduce(0, x.index(MANY), near_one(x, MANY), "prod"),
        "index_put": lambda x: x(size, 2).index_put((x.index(MANY, low=-1, below=1),), x(MANY, 2), True),
        "index_put of one value": lambda x: x(size, 3).index_put((x.index(MANY, 1), x.index(2)), x(), True),
        "index_put from both ends": lambda x: x(size).index_put((x.index(MANY) * size - 1,), x(MANY), True),
        "put": lambda x: x(2, size).T.put(x.index(MANY), x(MANY), True),
        "gather": lambda x: x(size, 2).gather(0, x.index(MANY, 2)),
        "index_select": lambda x: x(size, 9).index_select(0, x.index(MANY)),
        "subscript": lambda x: x(2, size, 2)[:, x.index(MANY), x.index(MANY)],
        "subscript apart": lambda x: x(size, 3, 2)[x.index(MANY), :, x.index(MANY)],
        "take": lambda x: x(size).take(x.index(MANY)),
        "take_along_dim": lambda x: x(1, size).take_along_dim(x.index(1, MANY), 1),
        "embedding": lambda x: F.embedding(x.index(3, MANY, below=3), x(size, 2), padding_idx=1),
        "embedding by frequency": lambda x: F.embedding(x.index(MANY), x(size, 2), scale_grad_by_freq=True),
        "bags of weighted rows": lambda x: F.embedding_bag(
            x.index(MANY, 2), x(size, 2), mode="sum", per_sample_weights=x(MANY, 2)
        ),
        "bags of means": lambda x: F.embedding_bag(x.index(2, MANY, below=3), x(size, 2, scale=200), padding_idx=0),
        "bags of maxima": lambda x: F.embedding_bag(x.index(MANY, 2), x(size, 2), mode="max"),
    }
    return {f"{name}, {size} rows": case for name, case in cases.items()}


def into_overlapping_cells(x):
    cells = x.fixed(4)
    cells.as_strided((2, 3), (1, 1)).index_add_(0, x.index(MANY), x.fixed(MANY, 3))
    return cells


OPERATORS = {
    **by_index(3),
    **by_index(100000),
    "overlapping target": into_overlapping_cells,
    "bags in several runs": lambda x: F.embedding_bag(x.index(MANY, 3), x(3, 128), mode="sum"),
    "one tensor stacked": in_a_loop(lambda table, _: table),
    "rows in a loop": in_a_loop(lambda table, _: table[0]),
    "subscripts in a loop": in_a_loop(lambda table, index: table[index]),
    "embeddings in a loop": in_a_loop(lambda table, index: F.embedding(index, table)),
    "selections in a loop": in_a_loop(lambda table, index: table.index_select(0, index).gather(1, index[None])),
    "maxima in a loop": in_a_loop(lambda table, _: table.max(0)[0]),
    "losses in a loop": in_a_loop(lambda table, index: F.nll_loss(table, index.expand(2))),
    "bags in a loop": in_a_loop(lambda table, index: F.embedding_bag(index[None], table, mode="max"), 300),
    "Categorical": lambda x: rushlight.distributions.Categorical(x.fixed(MANY) * 64).probs,
    "bincount": lambda x: x.index(MANY).bincount(x.fixed(MANY)).to(x.dtype),
    "histc": lambda x: x.fixed(MANY).histc(2, 0.5, 1.5),
    "histogram": lambda x: x.fixed(MANY).histogram(2, range=(0.5, 1.5), weight=x.fixed(MANY))[0],
    "density": lambda x: x.fixed(BEYOND_FLOAT16).histogram(1, range=(0.5, 1.5), density=True)[0],
    "segment_reduce": lambda x: rushlight.segment_reduce(x(MANY, scale=200), "mean", lengths=x.index(1) * 0 + MANY),
    "fold": lambda x: F.fold(x(1, 900, 31 * 31), 60, 30),
    "padded fold": lambda x: F.fold(x(400, 21 * 21), 36, 20, padding=2),
    "unfold of images": lambda x: F.unfold(x(1, 1, 60, 60), 30),
    "unfold": lambda x: x(1200).unfold(0, 600, 1),
    "unfold of long windows": lambda x: x(1200).unfold(0, 800, 1),
    "as_strided": lambda x: x(1200).as_strided((600, 600), (1, 1)),
    "repeat": lambda x: x(2).repeat(MANY),
    "expand": lambda x: x(2).expand(MANY, 2),
    "repeat_interleave": lambda x: x(2).repeat_interleave(x.index(2) + MANY),
    "repeat_interleave evenly": lambda x: x(2).repeat_interleave(MANY),
    "masked_fill": lambda x: x(MANY).masked_fill(x.index(MANY).bool(), x()),
    "index_fill": lambda x: x(MANY, 3).index_fill(1, x.index(2), x()),
    "cummax": lambda x: rushlight.cat((x(1, scale=9), x(MANY))).cummax(0)[0],
    "cumsum": lambda x: x(MANY).cumsum(0),
    "cumprod": lambda x: near_one(x, MANY).cumprod(0),
    "cumprod past a zero": lambda x: rushlight.cat((near_one(x, MANY), x(1, scale=0))).cumprod(0),
    "logcumsumexp": lambda x: x(MANY, low=100, high=101).logcumsumexp(0),
    "prod": lambda x: near_one(x, MANY).prod(),
    "mean": lambda x: x(BEYOND_FLOAT16).mean(),
    "nanmean": lambda x: x(BEYOND_FLOAT16).nanmean(),
    "logsumexp": lambda x: x(BEYOND_FLOAT16).logsumexp(0),
    "log_softmax": lambda x: x.fixed(BEYOND_FLOAT16).log_softmax(0),
    "ties of amax": lambda x: x(BEYOND_FLOAT16, low=1, high=1).amax(),
    "ties of median": lambda x: x(BEYOND_FLOAT16, low=1, high=1).median(),
    "trace": lambda x: x(1).expand(600, 600).trace(),
    "trapezoid": lambda x: rushlight.trapezoid(x(MANY, scale=200), dx=0.01),
    "trapezoid at points": lambda x: rushlight.trapezoid(x(2, MANY, scale=20), x.fixed(MANY).sort()[0]),
    "cumulative_trapezoid": lambda x: rushlight.cumulative_trapezoid(x(MANY, scale=40000), dx=1e-4),
    "cov": lambda x: x(2, MANY, scale=200).cov(),
    "cov of many": lambda x: x(BEYOND_FLOAT16).cov(),
    "weighted cov": lambda x: x(2, MANY).cov(fweights=x.index(MANY, below=99), aweights=x.fixed(MANY) * 32),
    "corrcoef": lambda x: x(2, MANY, scale=2000).corrcoef(),
    **{
        f"masked.{name}": lambda x, name=name: getattr(masked, name)(
            x(60, 50, scale=20 if name == "sum" else 200), mask=x.index(50).bool()
        )
        for name in ("sum", "mean", "var", "std")
    },
    **{
        f"{mode} padding": lambda x, mode=mode, width=width: F.pad(x(1, 3, 3), (width,) * 4, mode)
        for mode, width in (("reflect", 2), ("circular", 3), ("replicate", 60))
    },
    **{
        f"{mode} interpolation": lambda x, mode=mode: F.interpolate(x(1, 1, 2, 2), 120, mode=mode)
        for mode in ("nearest", "bilinear", "bicubic", "area")
    },
    "grid_sample": lambda x: F.grid_sample(x(1, 1, 2, 2), x.fixed(1, 60, 60, 2, low=-1, high=1), align_corners=True),
    "affine_grid": lambda x: F.affine_grid(x(1, 2, 3), (1, 1, 60, 60), False),
    "max_pool": lambda x: F.max_pool2d(F.pad(x(1, 1, 1, 1), (39,) * 4), 40, 1),
    "adaptive_max_pool": lambda x: F.adaptive_max_pool1d(x(1, 2), MANY),
    "avg_pool": lambda x: F.avg_pool2d(x(1, 80, 80, scale=200), 40, 1),
    "adaptive_avg_pool": lambda x: F.adaptive_avg_pool2d(x(1, 2, 2), 120),
    "global pool": lambda x: F.adaptive_avg_pool2d(x(1, 300, 300), 1),
    "lp_pool": lambda x: F.lp_pool1d(x(1, MANY, scale=400), 2, MANY),
}

LAYERS = {
    "linear": lambda x: F.linear(x(MANY, 2), x(2, 2), x(2)),
    "batched linear": lambda x: F.linear(x(60, 50, 2).transpose(0, 1), x(2, 2), x(2)),
    "bilinear": lambda x: F.bilinear(x(MANY, 2), x(MANY, 2), x(2, 2, 2), x(2)),
    "addbmm": lambda x: x(2, 2).addbmm(x(MANY, 2, 1), x(MANY, 1, 2)),
    "einsum": lambda x: rushlight.einsum("bi,j->ij", x(MANY, 2), x(2)),
    "conv": lambda x: F.conv2d(x(300, 2, 5, 5), x(2, 2, 3, 3), x(2)),
    "long conv": lambda x: F.conv1d(x(1, 1, 1200), x(1, 1, 600), x(1)),
    "depthwise conv": lambda x: F.conv2d(x(300, 2, 5, 5), x(2, 1, 3, 3), x(2), groups=2),
    "conv_transpose": lambda x: F.conv_transpose1d(x(2, 2, 600), x(2, 2, 600), x(2)),
    "shared keys": lambda x: F.scaled_dot_product_attention(
        x.fixed(1, 600, 1, 4), x.fixed(1, 1, 2, 4), x(1, 1, 2, 4), enable_gqa=True
    ),
    "prelu": lambda x: F.prelu(x(MANY, 2, scale=-1, low=1.5, high=0.5), x(2)),
    "layer_norm": lambda x: F.layer_norm(x.fixed(MANY, 2).sort()[0], (2,), x(2), x(2)),
    "group_norm": lambda x: F.group_norm(x.fixed(MANY, 2).sort()[0], 1, x(2), x(2)),
    "batch_norm": lambda x: F.batch_norm(x.fixed(MANY, 2), x.fixed(2) / 4, x.fixed(2), x(2), x(2)),
    "RNN": lambda x: x.layer(nn.RNN(2, 2))(x.fixed(600, 2, 2))[0],
    "GRU": lambda x: x.layer(nn.GRU(2, 2))(x.fixed(600, 2, 2))[0],
    "LSTM": lambda x: x.layer(nn.LSTM(2, 2))(x.fixed(600, 2, 2))[0],
}


def classes(x, **options):
    return F.cross_entropy(x(MANY, 3, scale=40), x.index(MANY), x.fixed(3) * 64, **options)


def signs(x, *shape):
    return (x.index(*shape) * 2 - 1).to(x.dtype)


def spiked(x):
    """One element whose square is beyond float16."""
    return rushlight.cat((x(1, scale=600), x(MANY - 1)))


LOSSES = {
    "cross_entropy": classes,
    "smoothed cross_entropy": lambda x: classes(x, label_smoothing=0.3, ignore_index=0),
    "cross_entropy of many": lambda x: F.cross_entropy(x(BEYOND_FLOAT16, 2), x.index(BEYOND_FLOAT16)),
    "cross_entropy of probabilities": lambda x: F.cross_entropy(x(MANY, 3), x.fixed(MANY, 3), x.fixed(3) * 64),
    "nll_loss": lambda x: F.nll_loss(x(2, 2, MANY), x.index(2, MANY), x.fixed(2) * 64),
    "linear_cross_entropy": lambda x: F.linear_cross_entropy(
        x.fixed(MANY, 2), x(3, 2), x.index(MANY), weight=x.fixed(3) * 64, options=nn.LinearCrossEntropyOptions()
    ),
    "nll_loss under vmap": lambda x: rushlight.vmap(F.nll_loss, (0, 0, None))(
        x(2, MANY, 2, scale=200), x.index(2, MANY), x.fixed(2) * 1024
    ),
    "mse under vmap": lambda x: rushlight.vmap(F.mse_loss)(spiked(x)[None], x.fixed(1, MANY)),
    "mse": lambda x: F.mse_loss(spiked(x), x.fixed(MANY)),
    "broadcast mse": lambda x: F.mse_loss(x(), x.fixed(BEYOND_FLOAT16) / 64),
    "weighted mse": lambda x: F.mse_loss(spiked(x), x.fixed(MANY), weight=x.fixed(MANY) * 64),
    "l1": lambda x: F.l1_loss(x(MANY, scale=200), x.fixed(MANY)),
    "weighted l1": lambda x: F.l1_loss(spiked(x), x.fixed(MANY), weight=x.fixed(MANY) * 64),
    "smooth_l1": lambda x: F.smooth_l1_loss(x(MANY, scale=200), x.fixed(MANY)),
    "huber": lambda x: F.huber_loss(spiked(x), x.fixed(MANY), delta=500, weight=x.fixed(MANY) * 64),
    "bce": lambda x: F.binary_cross_entropy(x(MANY, scale=0.001), x.fixed(MANY) / 2, x.fixed(MANY) / 4096),
    "bce with logits": lambda x: F.binary_cross_entropy_with_logits(spiked(x), x.fixed(MANY) / 4, x.fixed(MANY) * 256),
    "soft_margin": lambda x: F.soft_margin_loss(x(MANY, scale=200), signs(x, MANY)),
    "multilabel_soft_margin": lambda x: F.multilabel_soft_margin_loss(x(2, MANY, scale=200), x.fixed(2, MANY) / 2),
    "kl_div": lambda x: F.kl_div(x(MANY, 2, scale=200), x.fixed(MANY, 2), reduction="batchmean"),
    "poisson": lambda x: F.poisson_nll_loss(rushlight.cat((x(1, low=12, high=13), x(MANY))), x.fixed(1)),
    "gaussian": lambda x: F.gaussian_nll_loss(spiked(x), x.fixed(MANY), x(MANY)),
    "margin_ranking": lambda x: F.margin_ranking_loss(x(MANY, scale=200), x(1), signs(x, MANY).abs().neg()),
    "hinge_embedding": lambda x: F.hinge_embedding_loss(x(MANY, scale=200), signs(x, MANY)),
    "cosine_embedding": lambda x: F.cosine_embedding_loss(x(2, MANY), x(2, MANY, low=-1), signs(x, 2)),
    "triplet": lambda x: F.triplet_margin_loss(x(2, MANY), x(2, MANY, scale=20), x(2, MANY, scale=19)),
    "multi_margin": lambda x: F.multi_margin_loss(spiked(x), x.index(1, low=1), p=2),
    "multilabel_margin": lambda x: F.multilabel_margin_loss(
        x(MANY), F.pad(x.index(3, below=9), (0, MANY - 3), value=-1)
    ),
    "ctc": lambda x: F.ctc_loss(-400 * x.fixed(300, 2, 3).round(), x.index(2, 90, low=1, below=3), [300] * 2, [90] * 2),
}

CASES = OPERATORS | LAYERS | LOSSES


def run(name, short, dtype, device):
    """The case's result, and the gradients of all its leaves."""
    data = Data(short, dtype, device)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Using a target size")
        result = CASES[name](data)
    grads = rushlight.autograd.grad(result, data.leaves, data.fixed(*result.shape)) if data.leaves else ()
    return result.detach(), *grads


def check(name, short, device="cpu"):
    """Everything is within two roundings of the right value, or where terms cancel, of the typical value."""
    limits = rushlight.finfo(short)
    found, right = run(name, short, short, device), run(name, short, rushlight.float64, "cpu")
    for at, (ours, exact) in enumerate(zip(found, right, strict=True)):
        assert ours.dtype is short
        assert exact.abs().max() < rushlight.finfo(rushlight.float16).max
        least = limits.eps * max(limits.tiny, exact.abs().median().item())
        np.testing.assert_allclose(ours.cpu().double(), exact, 1.1 * limits.eps, least, err_msg=f"result {at}")
