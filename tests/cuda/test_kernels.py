"""The kernels on sizes and layouts that the table's small samples do not reach."""

import math

import pytest

import rushlight as torch
from rushlight._devices import KERNELS, Kernels, resolve_device
from rushlight._devices.cuda import layout
from tests.cuda.compare import agree

EDGES = [0.0, -0.0, 0.5, -1.0, 1.0, 2.5, -3.0, 1e-30, 1e30, math.inf, -math.inf, math.nan]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_gpu_has_every_kernel():
    gpu = KERNELS[resolve_device("cuda")]
    assert [name for name in vars(Kernels) if name[0] != "_" and not hasattr(gpu, name)] == []


def test_division_by_multiplying_is_exact():
    for size in [*range(1, 70), 641, 2**16, 2**16 + 1, 2**30 + 1, 2**31 - 1]:
        _, multiplier, shift = layout.divisor(size)
        last = (2**31 - 1) // size * size
        for position in 0, size - 1, size, last - 1, last, 2**31 - 1:
            assert ((position * multiplier >> 32) + position) >> shift == position // size


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.complex128], ids=str)
def test_layouts_of_elementwise_work(dtype):
    def sums(x, y):
        many = x[:3, :64].view(3, 2, 2, 2, 2, 2, 2)
        x[::2, 3:].add_(y[::2, :-3])
        parts = (
            x[:, 1:] + y[:, :-1],
            x + y[0],
            x + y[:, :1],
            x.t() + y.t(),
            x[:, :37].t() + y[:, :37],
            x[::-1, ::-2] + y[:, ::2],
        )
        return x + y, *parts, many + many.permute(0, 6, 2, 4, 3, 5, 1), x[:0] + y[:0], x[0, 0] + y[0, 0]

    agree(sums, *(torch.rand(2, 37, 131) * 50).to(dtype))


def test_offsets_of_64_bits(monkeypatch):
    monkeypatch.setattr(layout, "NARROW_LIMIT", 0)
    x, rows = torch.randn(5, 7, 43), torch.randint(7, (9,))
    agree(lambda x, rows: (x + x[:, :1], x.sum((0, 2)), x.sum(0), x[:, rows]), x, rows)


def test_copies_between_any_two_layouts_and_dtypes():
    host = torch.randn(6, 10)
    card = torch.zeros(10, 12, dtype=torch.float64, device="cuda")
    card[:, ::2] = host.t()
    card[:, 1::2] = host[::-1, 0]
    back = torch.zeros(12, 20)
    back[:, ::2] = card.t()
    assert back[::2, ::2].equal(host) and back[1::2, 0].equal(host[::-1, 0]) and not back[:, 1::2].any()
    assert host[0].expand(3, 10).cuda().cpu().equal(host[0].expand(3, 10))
    assert host[::-1].cuda()[::-1].cpu().equal(host) and host.t().cuda().stride() == (1, 10)
    assert card.resize_(20, 12)[:10, ::2].float().cpu().equal(host.t())


def test_transposing_by_tiles():
    def arrange(x):
        return x.mT.contiguous(), x[::-1, 1:, 3:].permute(2, 0, 1).contiguous(), x[0].t().expand(2, -1, -1).contiguous()

    agree(arrange, torch.randn(3, 70, 45))


def test_comparisons_round_to_the_short_float():
    agree(lambda x, y: (x == 0.1, x < y[0], x == y.int()), torch.tensor([0.1, 2048]).half(), torch.tensor([0.1, 2049]))


def test_joining_many_parts():
    parts = [torch.randn(3, length % 5, 2) for length in range(70)]
    agree(lambda *parts: (torch.cat(parts, 1), torch.cat([parts[1].double(), parts[2].mT.contiguous().mT], 1)), *parts)


@pytest.mark.parametrize("name", ["sqrt", "log", "exp", "tanh", "asin", "acos", "acosh", "atanh", "asinh", "atan"])
def test_branch_cuts(name):
    parts = torch.tensor([0.0, -0.0, 1e-9, 0.3, -0.7, 2.5, -3.0, 40.0], dtype=torch.float64)
    agree(getattr(torch, name), torch.complex(parts[:, None], parts))


def test_a_complex_zero_has_an_infinite_negative_power():
    agree(lambda z: torch.linalg.vector_norm(z, -1), torch.tensor([0, 1j]))


def test_edges_of_arithmetic():
    x = torch.tensor(EDGES)
    agree(
        lambda a, b: (a.maximum(b), a % b, a**b, a.ldexp(b.clamp(-9, 9).round()), a.half(), a.bfloat16()), x[:, None], x
    )
    whole = torch.tensor([-(2**63), -7, -1, 1, 3, 64, 2**63 - 1])
    agree(lambda a, b: (a * b, a // b, a << b, a >> b, a.gcd(b)), whole[:, None], whole)


@pytest.mark.parametrize("shape", [(70001,), (3, 20003), (20003, 3), (601, 67), (9, 40, 33), (3000, 1, 12)], ids=str)
def test_reductions(shape):
    def reduce(x, ties):
        results = [x.sum(), x.sum((0, -1) if x.ndim > 1 else 0), x[..., 1:].mean()]
        return results, [(x.sum(dim), x.var(dim, correction=0), ties.max(dim)) for dim in range(x.ndim)]

    agree(reduce, torch.rand(shape), torch.randint(500, shape).float())


@pytest.mark.parametrize("shape", [(20011,), (5, 1100), (1100, 5), (130, 40), (300, 3, 7)], ids=str)
def test_scans_and_softmax(shape):
    def along(x, ties, dim):
        x = x.detach().requires_grad_()
        results = x.softmax(dim), x.log_softmax(dim)
        slopes = [torch.autograd.grad(result, x, ties) for result in results]
        return x.cumsum(dim), ties.cummax(dim), results, slopes

    for dim in range(len(shape)):
        agree(along, torch.rand(shape) * 9, torch.randint(500, shape).float(), dim, slack=10)


def test_softmax_of_infinities():
    x = torch.tensor([[-math.inf] * 9, [-math.inf] * 8 + [1], [1] * 8 + [math.inf], [math.nan] + [1e4] * 8, [-1e4] * 9])
    agree(lambda x: (x.softmax(1), x.log_softmax(1), x.half().softmax(1)), x)


@pytest.mark.parametrize("shape", [(1, 1), (700, 5), (3, 2048), (2, 2049), (2, 11000)], ids=str)
def test_sorting(shape):
    x = torch.cat([torch.tensor(EDGES), torch.randn(300)])[torch.randint(312, shape)]
    agree(
        lambda x: (
            x.sort(),
            x.double().sort(descending=True),
            x.topk(min(7, shape[1])),
            x.topk(shape[1] // 2),
            x.nan_to_num(0, 0, 0).median(1),
        ),
        x,
    )


def test_indexing():
    def index(table, rows, mask):
        totals = torch.zeros_like(table).index_add_(0, rows, table[rows])
        short = torch.zeros_like(table, dtype=torch.int8).index_add_(0, rows, (table[rows] > 0).to(torch.int8))
        return table[rows - 50], table[:, 1:][rows], table[rows, rows], totals, short, table[mask], mask.nonzero()

    agree(index, torch.randn(50, 101), torch.randint(50, (300,)), torch.rand(50, 101) < 0.3)
    agree(
        lambda few, many: (few.bincount(), many.bincount(few.float())),
        torch.randint(9, (9000,)),
        torch.randint(5000, (9000,)),
    )


@pytest.mark.parametrize("is_marked", [False, True])
def test_a_mask_of_no_dimensions(is_marked):
    def index(x, mask):
        written = x.clone()
        written[:, mask] = 7
        reads = x[mask], x[:, mask], x[..., mask], x[mask, :, mask], x[[1], mask], x[:, [1], mask], x[0, 0][mask]
        return reads, written, x.index_put((mask,), x[0]), x.index_put((mask,), x[0], accumulate=True)

    agree(index, torch.randn(3, 5), torch.tensor(is_marked))


def test_an_index_of_no_dimensions_is_an_integer():
    def index(x, at):
        x[at].zero_()
        return x, x[None, at, None, [0, 2]]

    agree(index, torch.randn(3, 5), torch.tensor(1))


def test_deterministic_scatters_give_the_bits_of_the_cpu():
    def write(rows, values):
        zeros = values.new_zeros(5, 300)
        return (
            zeros.index_add(0, rows, values),
            zeros.index_put((rows,), values),
            zeros[0].index_add(0, rows, values[:, 0]),
        )

    rows, values = torch.randint(5, (90,)), torch.randn(90, 300)
    torch.use_deterministic_algorithms(True)
    try:
        assert all(
            a.cpu().equal(b) for a, b in zip(write(rows.cuda(), values.cuda()), write(rows, values), strict=True)
        )
        with pytest.raises(RuntimeError, match="not deterministic"):
            rows.cuda().bincount(values[:, 0].cuda())
    finally:
        torch.use_deterministic_algorithms(False)


def test_compiled_chains():
    chain = torch.compile(lambda x, y: ((x * y + 1).tanh() * x, (x - y).square().sum(-1)))
    agree(chain, torch.randn(300, 70), torch.randn(70))
    agree(chain, torch.randn(300, 70).bfloat16(), torch.randn(70).bfloat16())
