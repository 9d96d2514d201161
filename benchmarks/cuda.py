"""Times Rushlight and PyTorch on one GPU: `python -m benchmarks.cuda [GROUP...]`. It needs PyTorch's CUDA build."""

from __future__ import annotations

import sys
import timeit
from functools import cache
from statistics import geometric_mean
from typing import Any

SETUP = """
F = torch.nn.functional
fuse = cache(torch.compile) if torch.__name__ == "rushlight" else lambda chain: chain

def gelu(x):
    return 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))

def gate(a, b, c):
    return torch.sigmoid(a) * torch.tanh(b) + (1 - torch.sigmoid(a)) * c

def distance(a, b):
    return ((a - b) ** 2).exp().sum(-1)

@cache
def trainer(dtype):
    width, words = SIDE // 8, 2 * SIDE
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, 0.1, "gelu", batch_first=True)
    body = torch.nn.TransformerEncoder(layer, LAYERS)
    model = torch.nn.Sequential(torch.nn.Embedding(words, width), body, torch.nn.Linear(width, words)).cuda()
    optimizer, tokens = torch.optim.AdamW(model.parameters()), torch.randint(words, (BATCH, SIDE // 16)).cuda()

    def step():
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=dtype is torch.bfloat16):
            loss = F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        loss.backward()
        optimizer.step()

    return step

@cache
def leaf(dtype, *shape, seed=0):
    return m(*shape, seed=seed).to(dtype, copy=True).requires_grad_()

def both_ways(function, *inputs, **options):
    result = function(*inputs, **options)
    return torch.autograd.grad(result, inputs, result)

def convolve(dtype, channels, side, taps):
    images, filters = leaf(dtype, 4 * BATCH, channels, side, side), leaf(dtype, channels, channels, taps, taps)
    return both_ways(F.conv2d, images, filters, padding=taps // 2)

def attend(dtype, length, width):
    inputs = (leaf(dtype, BATCH // 2, 8, length, width, seed=seed) for seed in range(3))
    return both_ways(F.scaled_dot_product_attention, *inputs, is_causal=True)

f32, bf16 = torch.float32, torch.bfloat16
a, b = m(8, 8), m(8, 8, seed=1)
x, y, z = (m(2 * SIDE, 2 * SIDE, seed=seed) for seed in range(3))
half, row = x.bfloat16(), m(2 * SIDE)
"""
# Channels, side and taps; and length and width.
IMAGES, HEADS = ["SIDE // 16, 14, 3", "64, 56, 3", "256, 56, 1"], ["SIDE // 16, 64", "SIDE // 4, 64", "SIDE // 2, 128"]
# Each group's least geometric mean of PyTorch's time over ours, and its cases.
GROUPS = {
    "small": (1, ["a + b", "a * 2", "a.exp()", "a.add_(b, alpha=0.0)", "a.sum()", "a.sum(0)", "a @ b", "a.softmax(1)"]),
    "elementwise": (
        0.9,
        [
            "x + y", "x * 2", "x.exp()", "F.gelu(x)", "x + row", "x * row[:, None]", "x > y", "x.bfloat16()",
            "half + half", "x.t().contiguous()", "x[:, 1:] + y[:, 1:]",
        ],
    ),
    "reductions": (
        0.9,
        [
            "x.sum()", "x.sum(0)", "x.sum(1)", "half.sum(1)", "x.view(-1, 32).sum(1)", "x.amax(1)", "x.argmax(1)",
            "x.norm()", "x.var(1)", "x.softmax(1)", "half.softmax(1)", "x.cumsum(1)",
        ],
    ),
    "products": (
        0.9,
        [
            "m(SIDE, SIDE) @ m(SIDE, SIDE)", "half @ half", "half @ half.t()", "x @ row",
            "F.linear(half, half, half[0])", "m(64, SIDE // 8, SIDE // 8) @ m(64, SIDE // 8, SIDE // 8)",
        ],
    ),
    "fused": (2, ["fuse(gelu)(x)", "fuse(gate)(x, y, z)", "fuse(distance)(x, y)"]),
    "transformer": (0.7, ["trainer(f32)()", "trainer(bf16)()"]),
    # PyTorch has cuDNN for these, and for the next a radix sort. They have no target.
    "convolution": (0, [f"convolve({dtype}, {sizes})" for sizes in IMAGES for dtype in ("f32", "bf16")]),
    "attention": (0, [f"attend({dtype}, {sizes})" for sizes in HEADS for dtype in ("f32", "bf16")]),
    "sorting": (0, ["x.sort()", "x.topk(50)", "m(SIDE * SIDE).sort()", "m(SIDE * SIDE).topk(50)"]),
}  # fmt: skip
FULL, TINY = {"SIDE": 4096, "LAYERS": 6, "BATCH": 32}, {"SIDE": 64, "LAYERS": 1, "BATCH": 2}
ROUNDS, SECONDS = 5, 0.05


def namespace(torch: Any, sizes: dict[str, int]) -> dict[str, Any]:
    @cache
    def m(*shape: int, seed: int = 0) -> Any:
        return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).cuda()

    names = {"torch": torch, "cache": cache, "m": m, **sizes}
    exec(SETUP, names)
    return names


def time_calls(case: str, names: dict[str, Any], calls: int) -> float:
    """The seconds that a call takes, in a run that ends when the GPU has finished."""
    run = f"for _ in range({calls}): {case}\ntorch.cuda.synchronize()"
    return timeit.timeit(run, "torch.cuda.synchronize()", number=1, globals=names) / calls


def best_times(case: str, libraries: list[dict[str, Any]]) -> list[float]:
    """The libraries take turns, after a few calls that compile kernels and fill caches."""
    for names in libraries:
        time_calls(case, names, 3)
    calls = max(int(SECONDS / time_calls(case, libraries[0], 10)), 3)
    rounds = [[time_calls(case, names, calls) for names in libraries] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> int:
    import torch

    import rushlight

    print(f"{rushlight.cuda.get_device_name()}, beside PyTorch {torch.__version__}")
    libraries, missed = [namespace(library, FULL) for library in (rushlight, torch)], 0
    for group in sys.argv[1:] or GROUPS:
        (target, cases), ratios = GROUPS[group], []
        for case in cases:
            ours, theirs = best_times(case, libraries)
            ratios.append(theirs / ours)
            print(f"  {case:<60}{1e6 * ours:>11.1f} us{1e6 * theirs:>11.1f} us{ratios[-1]:>7.2f}x")
        missed += geometric_mean(ratios) < target
        print(f"{group}: {geometric_mean(ratios):.2f}x" + (f", for a target of {target}x" if target else ""))
    return missed


if __name__ == "__main__":
    sys.exit(main())
