"""Whether ten times the size takes about ten times as long. Only Rushlight runs, on one thread, timed by CPU time."""

import gc
import math
import time

# Caches make a large case slower for each element. A quadratic cost would give 100.
LIMIT = 20

SETUP = """
import copy, functools, io, pickle, numpy, rushlight as torch
from rushlight import nn

def chain(step, n, size=2):
    return functools.reduce(lambda x, _: step(x), range(n), torch.ones(size, requires_grad=True))

def leaves(n):
    return [torch.ones(3, requires_grad=True) for _ in range(n)]

def fill_rows(n):
    out, row = torch.zeros(n, 16), torch.ones(16, requires_grad=True)
    for at in range(n):
        out[at] = row * 2
    return out

def wide(n):
    return nn.Sequential(*[nn.Linear(2, 2) for _ in range(n)])

def deep(n):
    return functools.reduce(lambda inner, _: nn.Sequential(inner, *wide(4)), range(n), nn.Identity())

def saved(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()

def train(model):
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(2)).sum().backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
    return optimizer
"""

# The smaller size, what is made beforehand, and what is timed.
CASES = [
    (50_000, "x = [0.5] * n", "torch.tensor(x).tolist()"),
    (20_000, "x = [[1, 2.0]] * n", "torch.tensor(x)"),
    (3000, "x = [numpy.ones(3)] * n", "torch.tensor(x)"),
    (5000, "x = [torch.tensor(1.0)] * n", "torch.tensor(x)"),
    (3000, "x = leaves(n)", "torch.cat(x).sum().backward()"),
    (3000, "x = leaves(n)", "torch.stack(x, 1).sum().backward()"),
    (1000, "x = leaves(n)", "torch.vstack(x), torch.column_stack(x), torch.broadcast_tensors(*x)"),
    (2000, "x = leaves(n)", "torch.autograd.grad(sum(x).sum(), x)"),
    (2000, "x = torch.ones(n, 16, requires_grad=True)", "sum(x).sum().backward()"),
    (2000, "x = torch.ones(n, 16, requires_grad=True)", "sum(x[at] for at in range(n)).sum().backward()"),
    (2000, "x = torch.ones(n, 16, requires_grad=True)", "sum(x.split(1)).sum().backward()"),
    (1000, "", "fill_rows(n).sum().backward()"),
    (5000, "", "chain(torch.sin, n).sum().backward()"),
    (5000, "", "chain(lambda x: x + x.sin(), n).sum().backward()"),
    (3000, "", "chain(lambda x: x[:], n).sum().backward()"),
    (3000, "", "chain(lambda x: x.mul(2).sub_(1), n).sum().backward(create_graph=True)"),
    (300, "", "torch.compile(chain)(torch.sin, n, 20_000).sum().backward()"),
    (300, "", "wide(n)"),
    (300, "x = wide(n)", "train(x).state_dict()"),
    (300, "x = wide(n)", "x.load_state_dict(x.state_dict()), x.double(), repr(x)"),
    (200, "x = wide(n)", "copy.deepcopy(x), pickle.loads(pickle.dumps(x))"),
    (20, "x = deep(n)", "train(x), x.load_state_dict(x.state_dict())"),
    (1000, "x = dict(enumerate(leaves(n)))", "saved(x)"),
    (1000, "x = saved(leaves(n))", "torch.load(io.BytesIO(x))"),
    (1000, "x = torch.ones(n, 4).unbind()", "torch.load(io.BytesIO(saved(x)))"),
    (10_000_000, "x = torch.ones(n)", "torch.load(io.BytesIO(saved(x)))"),
]


def seconds(names: dict[str, object], size: int, setup: str, work: str) -> float:
    names, best = {**names, "n": size}, math.inf
    exec(setup, names)
    for _ in range(3):
        gc.collect()
        start = time.process_time()
        exec(work, names)
        best = min(best, time.process_time() - start)
    return best


def check_scaling() -> bool:
    names: dict[str, object] = {}
    exec(f"{SETUP}\ntorch.set_num_threads(1)", names)
    print(f"\nthe time at ten times the size, over the time at n (at most {LIMIT})")
    growths = []
    for size, setup, work in CASES:
        small, large = (seconds(names, each, setup, work) for each in (size, 10 * size))
        growths.append(large / small)
        print(f"  {f'{setup}; {work}'.lstrip('; ')[:100]:100} n = {size:<9} {small * 1e3:7.1f} ms {growths[-1]:5.1f}x")
    return max(growths) <= LIMIT
