"""The work that is timed. Each case is an expression, with the names that its group's set-up defines."""

from typing import NamedTuple


class Group(NamedTuple):
    target: float  # The least geometric mean of PyTorch's time over ours.
    setup: str
    cases: list[str]


OVERHEAD = Group(
    3,
    """
a, b, v, m = torch.randn(3, 4), torch.randn(3, 4), torch.randn(4), torch.randn(4, 4)
scratch, one, picks, mask = a.clone(), torch.tensor(2.5), torch.tensor([2, 0]), a > 0
w, bias = torch.randn(4, 4, requires_grad=True), torch.randn(4, requires_grad=True)

def backward(loss):
    w.grad = bias.grad = None
    loss.backward()
    return w.grad
""",
    [
        *("a + b", "a * 2", "a - v", "a / b", "-a", "a > b", "a ** 2", "a.exp()", "torch.tanh(a)", "a.clamp(0, 1)"),
        *("scratch.mul_(1.0)", "torch.where(mask, a, b)", "a.double()", "a.clone()", "w * 2"),
        *("a.view(4, 3)", "a.reshape(-1)", "a.t()", "a.transpose(0, 1)", "a.permute(1, 0)", "a.unsqueeze(0)"),
        *("v.expand(3, 4)", "a[1]", "a[:, 1:3]", "a[1, 2]", "a[picks]", "a[mask]", "scratch.__setitem__((1, 2), 5.0)"),
        *("a.sum()", "a.sum(1)", "a.mean(0)", "a.max()", "a.argmax(1)", "a @ m", "v.dot(v)", "a.softmax(1)"),
        *("torch.cat([a, b])", "torch.stack([a, b])", "torch.zeros(3, 4)", "torch.tensor([1.0, 2.0])", "one.item()"),
        *("backward((w * w).sum())", "backward(((a @ w + bias).tanh() - b).pow(2).mean())"),
    ],
)

LARGE = """
a, b, tall = torch.randn(1531, 1307), torch.randn(1531, 1307), torch.randn(666_667, 3)
row, column, turned = torch.randn(1307), torch.randn(1531, 1), torch.randn(1307, 1531).t()
positive, wide, short, mask = a.abs() + 0.1, a.double(), a.bfloat16(), a > 0
whole, cube, scratch = torch.randint(1, 1000, (1531, 1307)), torch.randn(61, 173, 191), a.clone()
"""

POINTWISE = Group(
    1.2,
    LARGE,
    [
        *("a + b", "a * 2.5", "a / b", "scratch.mul_(1.0)", "a + row", "a * column", "a + turned", "tall - tall[0]"),
        *("a.exp()", "positive.log()", "a.sin()", "a.tanh()", "a.sigmoid()", "a.erf()", "positive.sqrt()", "a.relu()"),
        *("a ** 2", "positive ** 1.7", "a.clamp(-1, 1)", "a > b", "torch.where(mask, a, b)", "mask & mask"),
        *("wide + wide", "wide.exp()", "wide.tanh()", "short * short", "whole + whole", "whole % 7", "a + whole"),
        *("a.double()", "a.half()", "whole.float()"),
    ],
)

REDUCE = Group(
    1.2,
    LARGE,
    [
        *("a.sum()", "a.sum(0)", "a.sum(1)", "turned.sum(1)", "tall.sum(0)", "tall.sum(1)", "cube.sum((0, 2))"),
        *("a.mean()", "cube.mean(1)", "wide.sum()", "short.sum()", "whole.sum()", "mask.sum()", "mask.any(1)"),
        *("a.max()", "a.amax(0)", "a.max(1)", "a.argmax()", "a.argmax(0)", "tall.argmax(1)", "(a / 1e4 + 1).prod(1)"),
        *("a.var()", "a.std(0)", "a.var(1)", "a.norm()", "a.cumsum(1)", "a.softmax(1)", "a.log_softmax(0)"),
    ],
)

MATMUL = Group(
    0.9,
    """
import functools

@functools.cache
def m(*shape, dtype=torch.float32):
    return torch.randn(*shape, dtype=dtype, generator=torch.Generator().manual_seed(sum(shape)))
""",
    [
        *(f"m({n}, {n}) @ m({n}, {n})" for n in (50, 64, 100, 177, 256, 500, 1024, 2000)),
        *(f"m({n}, {n}, dtype=torch.float64) @ m({n}, {n}, dtype=torch.float64)" for n in (50, 300, 1000)),
        *("m(128, 784) @ m(300, 784).T", "m(128, 300).T @ m(128, 784)", "m(2000, 61) @ m(61, 1500)"),
        *("m(70, 2000) @ m(2000, 90)", "m(1900, 500) @ m(500, 10)", "m(1, 1200) @ m(1200, 1500)"),
        *("m(1, 1200) @ m(1500, 1200).T", "m(8, 768) @ m(768, 768).T", "m(48, 70, 64) @ m(48, 64, 70)"),
    ],
)

MODELS = Group(
    1,
    """
nn, F = torch.nn, torch.nn.functional

class LastStep(nn.Module):
    def forward(self, results):
        return results[0][:, -1]

def mlp(*widths):
    layers = [layer for pair in zip(widths, widths[1:]) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])

def convnet():
    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*block(3, 32), *block(32, 64), nn.Flatten(), nn.Linear(64 * 8 * 8, 10))

def transformer():
    layer = nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
    return nn.Sequential(nn.TransformerEncoder(layer, 2), nn.Flatten(), nn.Linear(50 * 128, 10))

def lstm():
    return nn.Sequential(nn.LSTM(48, 160, batch_first=True), LastStep(), nn.Linear(160, 10))

def trainer(model, *shape):
    inputs, labels = torch.randn(shape), torch.randint(10, shape[:1])
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    def step():
        optimizer.zero_grad()
        loss = F.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss
    return step

def predictor(model, *shape):
    sample = torch.randn(1, *shape)
    return torch.no_grad()(lambda model=model.eval(): model(sample))

train_tiny_mlp, train_wide_mlp = trainer(mlp(20, 32, 32, 10), 16, 20), trainer(mlp(784, 1000, 1000, 10), 128, 784)
train_convnet, train_transformer = trainer(convnet(), 32, 3, 32, 32), trainer(transformer(), 16, 50, 128)
train_lstm = trainer(lstm(), 32, 40, 48)
run_mlp, run_convnet = predictor(mlp(784, 256, 256, 10), 784), predictor(convnet(), 3, 32, 32)
run_transformer = predictor(transformer(), 50, 128)
""",
    [
        *(f"train_{model}()" for model in ("tiny_mlp", "wide_mlp", "convnet", "transformer", "lstm")),
        *(f"run_{model}()" for model in ("mlp", "convnet", "transformer")),
    ],
)

GROUPS = {"overhead": OVERHEAD, "pointwise": POINTWISE, "reduce": REDUCE, "matmul": MATMUL, "models": MODELS}
STARTUP_TARGET = 20
