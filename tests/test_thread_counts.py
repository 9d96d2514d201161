"""Results have the same bits at any thread count: for every operator, for random shapes, and for a training run."""

import hashlib
import math
import os
import random
import re
from functools import cache

import pytest

import rushlight as torch
from benchmarks.operator_calls import CALLS
from benchmarks.operators import Side, accepted_calls, public_operators
from rushlight import nn
from rushlight.nn import functional

# The dtypes in which every operator is called. Without it, a sample of them is called in float32.
DTYPES = os.environ.get("RUSHLIGHT_DTYPES", "").split()
TRIALS = int(os.environ.get("RUSHLIGHT_TRIALS", "12"))
SHARES = 12
# These make a view, answer a question, call Python, or leave their memory as they find it.
WITHOUT_KERNELS = re.compile(
    r"(Tensor\.)?(apply_|map2?_|cuda|expand|q_.*|qscheme|resize|unfold|view|view_as_(real|complex)|broadcast_to|dsplit"
    r"|.*empty.*|from_file|frombuffer|imag|is_nonzero|narrow|split_with_sizes|unflatten)"
)

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def restores_the_thread_count():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


def bits(result):
    if isinstance(result, tuple | list):
        return [bits(each) for each in result]
    if not isinstance(result, torch.Tensor):
        return repr(result)
    if result.layout is not torch.strided:
        return result._nnz(), bits(result.to_dense())
    values = result.dequantize() if result.is_quantized else result.detach()
    flat = values.new_empty(values.numel()).copy_(values.flatten())
    return hashlib.sha1(flat.view(torch.uint8).numpy()).digest()


def is_repeatable(work):
    outcomes = []
    for count in 1, 2, 7:
        torch.set_num_threads(count)
        torch.manual_seed(0)
        outcomes.append(bits(work()))
    return outcomes[0] == outcomes[1] == outcomes[2]


side_for = cache(Side)
PASSES = [
    pytest.param(dtype, goes_back, id=f"{dtype} {'backward' if goes_back else 'forward'}")
    for dtype in DTYPES or ["float32"]
    for goes_back in {False, "int" not in dtype}
]


@pytest.mark.parametrize("share", range(SHARES if DTYPES else 1))
@pytest.mark.parametrize(("dtype", "goes_back"), PASSES)
def test_every_operator(dtype, goes_back, share):
    side, differing = side_for(torch, dtype, goes_back), []
    for name in [name for name in public_operators(torch) if not WITHOUT_KERNELS.fullmatch(name)][share::SHARES]:
        calls = accepted_calls(name, side)
        if dtype == "float32" and not goes_back:
            assert len(calls) == len(CALLS.get(name, ["plain"])), f"benchmarks/operator_calls.py cannot call {name}"
        for arguments, call in calls:
            # An in-place call needs a new target each time.
            work = (lambda name=name, given=arguments: side.prepare(name, given)()) if name.endswith("_") else call
            if call and not is_repeatable(work):
                differing.append(f"{name}({arguments})")
    assert not differing


class Maker:
    """Draws lopsided shapes and layouts, since thin, short and strided ones each have kernels of their own."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.leaves = self.random.choice, []
        self.dtype = self.pick([torch.float32, torch.float32, torch.float64, torch.bfloat16])

    def sizes(self, count, product):
        shares = [self.random.random() ** 2 + 1e-3 for _ in range(count)]
        return [round(product ** (share / sum(shares))) for share in shares]

    def tensor(self, *shape):
        order = self.random.sample(range(len(shape)), len(shape)) if self.random.random() < 0.4 else range(len(shape))
        stored = torch.randn([shape[dim] for dim in order]).to(self.dtype)
        self.leaves.append(stored.permute([list(order).index(dim) for dim in range(len(shape))]).requires_grad_())
        return self.leaves[-1]


def product(make):
    rows, depth, columns = (min(size, 20_000) for size in make.sizes(3, 4e6))
    batch = make.pick([(), (), (2,), (3,)])
    a, b, bias = make.tensor(*batch, rows, depth), make.tensor(columns, depth), make.tensor(columns)
    return lambda: functional.linear(a, b, bias) + a @ b.T.expand(*batch, -1, -1)


def along_a_dimension(make):
    x, dim = make.tensor(*make.sizes(3, 4e5)), make.pick(range(3))
    name = make.pick(["sum", "var", "logsumexp", "cumsum", "softmax", "log_softmax", "amax"])
    return lambda: getattr(x, name)(dim)


def sum_of_a_compiled_chain(make):
    shape, dims = make.sizes(3, 4e5), make.pick([(0,), (2,), (0, 2), (0, 1, 2)])
    x, y = make.tensor(*shape), make.tensor(shape[0], 1, shape[2])
    return torch.compile(lambda: (x * y).tanh().sum(dims))


def convolution(make):
    batch, inputs, outputs, height, width = (min(size, 200) for size in make.sizes(5, 5e5))
    groups, taps, stride = make.pick([1, 1, 2, 9]), make.pick([1, 3]), make.pick([1, 2])
    x = make.tensor(batch, groups * math.ceil(inputs / groups), height, width)
    weight = make.tensor(groups * math.ceil(outputs / groups), math.ceil(inputs / groups), taps, taps)
    return lambda: functional.conv2d(x, weight, None, stride, taps // 2, groups=groups)


def normalisation(make):
    x = make.tensor(*[size + 1 for size in make.sizes(3, 2e5)])
    channels, last = make.tensor(x.size(1)), make.tensor(x.size(2))
    return lambda: (
        functional.batch_norm(x, None, None, channels, channels, training=True)
        + functional.group_norm(x, 1, channels)
        + functional.layer_norm(x, last.shape, last, last)
    )


def attention(make):
    heads, queries, keys, depth = (min(size, 600) for size in make.sizes(4, 3e6))
    query, key, value = (make.tensor(heads, count, depth) for count in (queries, keys, keys))
    options = make.pick([{}, {"is_causal": True}, {"attn_mask": make.tensor(queries, keys)}])
    return lambda: functional.scaled_dot_product_attention(query, key, value, **options)


def resampling(make):
    x = make.tensor(*[size + 1 for size in make.sizes(4, 5e4)])
    grid, mode = make.tensor(len(x), 40, 50, 2), make.pick(["bilinear", "bicubic"])
    return lambda: functional.interpolate(x, (40, 50), mode=mode) + functional.grid_sample(x, grid, mode)


def repeated_indices(make):
    shape, dim = make.sizes(3, 3e5), make.pick(range(3))
    x, rows, cells = (
        make.tensor(*shape),
        torch.randint(shape[dim], shape[dim : dim + 1]),
        torch.randint(shape[dim], shape),
    )
    return lambda: x.index_add(dim, rows, x).index_copy(dim, rows, x).scatter(dim, cells, x).gather(dim, cells)


def factorisations(make):
    make.dtype = make.pick([torch.float32, torch.float64, torch.complex64])
    batch, size = make.pick([(1, 200), (2, 170), (3, 130), (400, 9)])
    a = make.tensor(batch, size, size)
    return lambda: torch.linalg.solve(a, torch.linalg.qr(a).Q) + torch.linalg.cholesky(a @ a.mH + torch.eye(size))


@pytest.mark.parametrize(
    "family",
    [
        *(product, along_a_dimension, sum_of_a_compiled_chain, convolution),
        *(normalisation, attention, resampling, repeated_indices, factorisations),
    ],
)
def test_random_shapes(family):
    def differs(seed):
        torch.manual_seed(seed)
        make = Maker(seed)
        forward = family(make)

        def work():
            result = forward()
            return result, torch.autograd.grad(result, make.leaves, torch.randn_like(result), allow_unused=True)

        return not is_repeatable(work)

    assert list(filter(differs, range(TRIALS))) == []


def test_writes_to_elements_that_share_cells():
    values, rows = torch.randn(3000, 200), torch.randperm(3000)

    def work():
        first, second = torch.zeros(2, 3199)
        first.unfold(0, 200, 1).copy_(values)
        second.unfold(0, 200, 1).index_add_(0, rows, values)
        return first, second

    assert all(is_repeatable(work) for _ in range(3))


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.see = nn.Sequential(nn.Conv2d(3, 24, 3, padding=1), nn.BatchNorm2d(24), nn.GELU(), nn.MaxPool2d(2))
        self.words, self.recall = nn.Embedding(50, 96), nn.LSTM(96, 96, batch_first=True)
        self.attend, self.answer = nn.TransformerEncoderLayer(96, 4, 192, batch_first=True), nn.Linear(96, 50)

    def forward(self, images, words):
        patches = self.see(images).view(len(images), -1, 96)
        return self.answer(self.attend(torch.cat([patches, self.recall(self.words(words))[0]], 1))[:, -words.size(1) :])


@pytest.mark.parametrize("wrap", [lambda model: model, torch.compile], ids=["eager", "compiled"])
def test_a_training_run(wrap):
    def train():
        model = Reader()
        optimizer, forward = torch.optim.AdamW(model.parameters()), wrap(model)
        data = torch.utils.data.TensorDataset(torch.randn(96, 3, 24, 24), torch.randint(50, (96, 12)))
        for images, words in [*torch.utils.data.DataLoader(data, 24, shuffle=True)] * 2:
            optimizer.zero_grad()
            functional.cross_entropy(forward(images, words).flatten(0, 1), words.roll(1, 1).flatten()).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        return list(model.state_dict().values())

    assert is_repeatable(train)
