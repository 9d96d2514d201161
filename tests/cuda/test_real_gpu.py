"""What the double cannot show: thousands of blocks at once, real threads, huge tensors, and other libraries."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch as pytorch

import rushlight as torch
from rushlight import cuda, nn
from tests.cuda.compare import agree
from tests.cuda.conftest import IS_REAL
from tests.cuda.test_layers import with_gradients

F = nn.functional
GIB = 1 << 30
pytestmark = pytest.mark.skipif(not IS_REAL, reason="the double runs one block at a time, and has little memory")

# Each is a function and the shapes of its inputs.
LARGE = {
    "sums": (lambda x: torch.cat([x.sum(0), x.sum(1), x.var(1), x.sum()[None]]), (3001, 2003)),
    "scans": (lambda x: torch.cat([x.cumsum(0), x.flatten().cumsum(0).view(x.shape)]), (3001, 1003)),
    "softmax": (lambda x: x.log_softmax(1) + x.softmax(0), (300, 20011)),
    "sorting": (lambda x: torch.cat([x.sort().values, x.topk(9000).values], 1), (3, 1_000_003)),
    "masks": (lambda x: x[x > 1], (3001, 2003)),
    "repeated rows": (lambda x: x[torch.arange(50_000, device=x.device) % 97], (97, 65)),
    "norms": (lambda x: F.batch_norm(x, None, None, training=True) + F.layer_norm(x, (31, 33)), (64, 48, 31, 33)),
    "convolution": (lambda x, w: F.conv2d(x, w, padding=1), (32, 24, 40, 40), (40, 24, 3, 3)),
    "pixels": (F.conv2d, (32, 24, 40, 40), (40, 24, 1, 1)),
    "attention": (lambda *heads: F.scaled_dot_product_attention(*heads, is_causal=True), *[(3, 7, 601, 64)] * 3),
}


@pytest.fixture(autouse=True)
def seeded_and_tidy():
    torch.manual_seed(0)
    yield
    cuda.empty_cache()


@pytest.mark.parametrize("name", LARGE)
def test_many_blocks_agree_with_the_cpu(name):
    function, *shapes = LARGE[name]
    agree(with_gradients(function), *(torch.randn(shape, dtype=torch.float64) for shape in shapes), slack=10)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", [name for name in LARGE if name != "repeated rows"])
def test_many_blocks_repeat_exactly(name, dtype):
    function, *shapes = LARGE[name]
    inputs = [torch.randn(shape, dtype=dtype, device="cuda", requires_grad=True) for shape in shapes]
    runs = [(result := function(*inputs), *torch.autograd.grad(result, inputs, result)) for _ in range(10)]
    assert all(a.equal(b) for run in runs[1:] for a, b in zip(runs[0], run, strict=True))


def test_more_elements_than_32_bits_count():
    count = 2**31 + 2**16
    if cuda.mem_get_info()[0] < 48 * GIB:
        pytest.skip("the card has too little memory")
    x = torch.zeros(count, dtype=torch.uint8, device="cuda")
    x[-2] = 5
    assert (x + 1).sum().item() == count + 5 and x.argmax().item() == x.nonzero().item() == count - 2
    assert x[torch.tensor([count - 2]).cuda()].item() == 5 and x[x > 0].tolist() == [5]
    assert x.cumsum(0, dtype=torch.uint8)[-3:].tolist() == [0, 5, 5] and torch.cat([x[:9], x])[-2].item() == 5
    rows = x.view(-1, 2**16)
    assert rows.t().contiguous()[-2, -1].item() == rows.sum(0)[-2].item() == rows.amax(1)[-1].item() == 5
    assert rows.half().softmax(1)[-1].argmax().item() == 2**16 - 2
    assert (rows.half() @ rows[-1].half())[-2:].tolist() == [0, 25]
    assert 0.49 < x.bernoulli_(0.5)[-(2**16) :].float().mean() < 0.51


def test_threads_train_on_streams_of_their_own():
    inputs, weights = torch.randn(512, 256, device="cuda"), torch.randn(8, 256, 256, device="cuda") / 16

    def train(start):
        with cuda.Stream():
            weight = start.clone().requires_grad_()
            optimizer = torch.optim.Adam([weight])
            for _ in range(50):
                optimizer.zero_grad()
                (inputs @ weight).softmax(1).square().sum().backward()
                optimizer.step()
            return weight.detach().cpu()

    cuda.synchronize()
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(train, weights))
    assert all(map(torch.equal, together, map(train, weights)))


def test_tensors_pass_to_and_from_pytorch():
    ours = torch.arange(1 << 24, device="cuda").view(4096, -1).t()
    with pytorch.cuda.stream(pytorch.cuda.Stream()):
        theirs = pytorch.from_dlpack(ours.mul_(2)).add_(1)
        back = torch.from_dlpack(theirs)
    assert back.data_ptr() == ours.data_ptr() == pytorch.as_tensor(ours, device="cuda").data_ptr()
    assert back.sum().item() == 2**48 and torch.as_tensor(theirs).stride() == ours.stride()
