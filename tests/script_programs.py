"""Programs for PyTorch to script, which between them use every form of the language. Each has its calls' arguments."""
# ruff: noqa: UP006, UP007, UP035, UP045, C416, E501

import enum
import math
from typing import Any, Dict, Final, List, NamedTuple, Optional, Tuple, Union

import torch
from torch import Tensor, nn
from torch.nn import functional as F

FUNCTIONS = {}
X = torch.arange(6.0).view(2, 3) - 2


def calls(*arguments):
    def register(function):
        FUNCTIONS[function.__name__] = function, arguments
        return function

    return register


class Pair(NamedTuple):
    values: Tensor
    count: int = 3


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


class Counter:
    def __init__(self, count: int):
        self.count = count
        self.seen: List[float] = []

    def __enter__(self):
        self.count += 1
        return self.count

    def __exit__(self, kind: Any, value: Any, traceback: Any):
        self.count -= 10

    def __len__(self):
        return self.count

    def __lt__(self, other: "Counter"):
        return self.count < other.count

    @staticmethod
    def make(count: int):
        return Counter(count * 2)

    @property
    def twice(self):
        return self.count * 2


@calls((X, 0), (X, 4), (X * 100, 9), (X, 20))
def loops(x, limit: int):
    step = 0
    while step < limit:
        step += 1
        if step == 2:
            continue
        if step > 12:
            break
        if x.sum() > 100:
            return Pair(x, step)
        x = x + 0.5
    for column in range(2, -1, -2):
        x = x.clone()
        x[0, column:] = column
    for at, (a, b) in enumerate(zip([1, 2], [3.0, 4.0])):  # noqa: B905
        x = x + at * a / b
    for row in x:
        x = x + row
    return Pair(x)


@calls((7, 2), (-7, 2), (7, -2), (0, 5), (2**62, 4), (3, 0))
def integers(a: int, b: int):
    return (
        [a + b, a - b, a * b, a // b, a % b, -a, a & b, a | b, a ^ b, a << 1, a >> 1, abs(a), min(a, b), max(a, b)],
        [a / b, float(a**2), float(a), math.fmod(a, b), math.copysign(a, b)],
        [a < b, a <= b, a == b, a != b, not a, bool(b), a > 0 and b > 0, a > 0 or b > 0],
        divmod(a, b), math.gcd(a, b), math.factorial(abs(b)), hex(b), bin(b), oct(b), [each for each in range(a % 9, 20, 3)],
    )  # fmt: skip


@calls((2.5, 2.0), (-3.5, 0.5), (0.0, -1.0), (1.0, 0.0), (1000.0, 200.0))
def floats(a: float, b: float):
    return (
        [a + b, a * b, a / b, a // b, a % b, a**b, abs(a), -a, max(a, b), min(a, 1), float(round(a)), math.fabs(a)],
        [math.sqrt(a), math.log(a), math.log10(a), math.log1p(b), math.exp(a), math.expm1(b), math.sinh(a)],
        [math.sin(a), math.acos(b), math.atanh(b), math.atan2(a, b), math.erf(a), math.gamma(a), math.lgamma(b)],
        [math.log(a, 2), math.degrees(a), math.ldexp(a, 3), math.pi, math.inf, float("-inf"), float("1.5")],
        [math.floor(a), math.ceil(a), int(a), int("12")],
        math.isnan(a / b), math.isinf(a / b), math.modf(a), math.frexp(a), complex(a, b) * (1 - 2j), abs(complex(a, b)),
    )  # fmt: skip


@calls(("  Hello, big world\t",), ("a,b,,c",), ("12",))
def strings(text: str):
    return (
        [text.upper(), text.lower(), text.strip(), text.lstrip(" H"), text.rstrip(), text.title(), text.capitalize()],
        [text[1:], text[::2], text[-1], text + "é\n\"\\", text.replace("l", "L", 2), "-".join(["a", text])],
        [text.center(24, "*"), text.ljust(9), text.rjust(9, "."), text.zfill(5), text.swapcase(), chr(65)],
        [text.split(), text.split(","), text.split(",", 1), text.rsplit(",", 1), list(text), text.splitlines()],
        [len(text), text.find("c"), text.rfind(","), text.count("l"), text.find("b", 1, -2), ord(text[0])],
        [text.startswith("a"), text.endswith("c"), text.isdigit(), text.isalpha(), "b" in text, text < "b"],
        text.partition(","), "{} and {}".format(text, [1, 2]), f"{len(text)}", "%s is %d, %f%%" % (text, 2, 0.5),  # noqa: UP031, UP032
    )  # fmt: skip


@calls((0.1, 3), (2.0, -1), (1e20, 0), (-1e-7, 0))
def as_text(number: float, count: int):
    nothing: Optional[int] = None
    return [
        str(number), str(count), str(count > 0), str([number, 1.0]), str((count, "a")), str({"k": count}), str(nothing),
        str(["a", "b"]), str((count,)), str(torch.device("cpu")), str(torch.zeros(count + 2).dtype),
    ]  # fmt: skip


@calls(([3, 1, 2],), ([5],), ([],))
def lists(given: List[int]):
    items = given.copy()
    items.append(7)
    items.extend([9, 1])
    items.insert(1, 4)
    items += [0]
    last = items.pop()
    items.remove(1)
    items[0] = -items[-1]
    del items[1]
    ordered = sorted(items)
    items.reverse()
    falling = list(items)
    falling.sort(reverse=True)
    a, b = items[:2]
    pairs = [(each % 2, str(each)) for each in items]
    pairs.sort()
    return (
        items, ordered, falling, last, a + b, items.index(7), items.count(9), 7 in items, items == ordered, items * 2,
        items + given, items[::-1], sum(items), min(items), max(items), any(given), all(given), pairs, bool(given),
        torch.tensor(given), torch.tensor([[0.5], [1.5]]), torch.as_tensor(items, dtype=torch.float64),
    )  # fmt: skip


@calls(({"a": X, "b": -X}, "a"), ({"b": X}, "missing"))
def dicts(given: Dict[str, Tensor], key: str):
    table = given.copy()
    table["new"] = table[key] + 1
    table.update({"more": table["b"] * 2})
    table.setdefault("b", table["new"])
    sizes = {name: each.numel() for name, each in table.items()}
    taken, first = table.pop("more"), sizes.popitem()
    del table["new"]
    return table, sizes, taken, first, list(table.keys()), table.values(), table.get("z"), sizes.get("z", 5), len(table)


@calls((None, 1, 2), ([4], "text", [1]), ([5], [1.5], ("a", 1)))
def refinement(maybe: Optional[List[int]], either: Union[int, str, List[float]], anything: Any):
    total = 0.0 if maybe is None else float(maybe[0])
    if isinstance(either, int):
        total += either
    elif isinstance(either, str):
        total += len(either)
    else:
        total += either[0]
    return (
        total,
        isinstance(anything, (int, float)),
        torch.jit.isinstance(anything, List[int]),
        isinstance(anything, tuple),
    )


@calls((X, 1), (X, -1), (X[0], 1), (X, 7))
def failing(x, index: int):
    assert x.dim() == 2, f"bad shape {x.shape}"
    if index < 0:
        raise ValueError("negative: " + str(index))
    return [x, -x][index]


@calls((3,))
def classes(count: int):
    counter = Counter(count)
    with counter as inside, Counter.make(1) as other:
        counter.seen.append(inside / other)
    ordered = [Counter(5), counter, Counter(1)]
    ordered.sort()
    colour = Colour.RED if count > 2 else Colour.GREEN
    return len(counter), counter.twice, counter.seen, [each.count for each in ordered], colour.name, colour.value


def scaled(x, factor: int = 2, shift: float = 1.5):
    return x * factor + shift


@calls((X.clone().requires_grad_(),))
def promises_and_modes(x):
    futures = [torch.jit.fork(scaled, x, factor) for factor in range(3)]
    later = torch.jit._awaitable(scaled, x, 5)
    with torch.no_grad():
        constant = x * 2
    with torch.autograd.profiler.record_function("inside"):
        (slope,) = torch.autograd.grad([(x * x).sum()], [x])
    results = [torch.jit.wait(each) for each in futures]
    return results, torch.jit._awaitable_wait(later), constant, constant.requires_grad, slope, torch.is_grad_enabled()


@calls((X, None), (X, torch.float64), (X.double(), torch.int32))
def tensors(x, dtype: Optional[torch.dtype]):
    written = x.clone()
    written[x > 0] = 5
    written[0] = x[1]
    written[:, [0, 2]] += 1
    written[1, 1] = 0.5
    as_lists: List[List[float]] = x.tolist()
    return (
        [written, x[:, None, [0, 1]], x[..., 1:], x.T, x.mT, x.data, 1 - x, 1 / x, 2**x, x % 2, x // 2, ~(x > 1), x @ x.t()],
        [x.to(dtype), x.to(x.device, dtype), x.to(torch.int64), x.to(x > 0), x.float(), x.cpu(), x.type_as(x > 0)],
        [x.sum(dtype=dtype), x.std(False), x.std(1), x.norm(2, 1), x.max(), x.max(-x), x.clamp(None, 1), x.mean((0, 1))],
        [torch.zeros(2, dtype=x.dtype), torch.full([2], 3), torch.arange(3), torch.arange(0, 1, 0.25), x.new_ones([2])],
        [torch.einsum("ij,kj->ik", x, x), torch.where(x > 0, x, 0.0), torch.div(x, 2, rounding_mode="floor"), abs(x)],
        [torch.linalg.norm(x), torch.special.erf(x), torch.fft.rfft(x), F.gelu(x), F.pad(x, (1, 0), value=2.0)],
        x.max(1), x.split([1, 2], 1), x.split(2, 1), x.chunk(2), x.unbind(), x.sort(1, True), x.topk(2), as_lists,
        [x.shape[-1], x.ndim, len(x), x.numel(), x.size(0), x.stride(0), x.element_size(), int(x.sum())],
        x.shape, x.dtype, x.layout, x.device.type, x.is_cuda, x.is_sparse, x.is_floating_point(), x[0, 0].item(),
        torch.result_type(x, 1), torch.promote_types(x.dtype, torch.int8), x.dtype == torch.float32, torch.equal(x, x),
    )  # fmt: skip


@calls((X, [3, 4], None), (X, None, [2.0, 1.0]), (X, [2, 2], None))
def ambiguous_overload(x, size: Optional[List[int]], scales: Optional[List[float]]):
    return torch._C._nn.upsample_nearest2d(x[None, None], size, scales), torch.var(
        x, size[:0] if size is not None else None
    )


@calls((X,))
def other_kinds_of_tensor(x):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        short = x @ x.t()
    sparse = x.to_sparse()
    return (
        short.dtype,
        (x @ x.t()).dtype,
        sparse.layout,
        sparse.to_dense(),
        x.abs().to(torch.uint16),
        torch._cast_Int(x),
    )


class Holding(nn.Module):
    def __init__(self):
        super().__init__()
        self.sparse, self.rows, self.conjugate = X.to_sparse(), X.to_sparse_csr(), (X * 1j).conj()
        self.quantized, self.column = torch.quantize_per_tensor(X, 0.3, 2, torch.quint8), X[:, 1]

    def forward(self):
        return (
            self.sparse.to_dense(),
            self.rows.to_dense(),
            self.conjugate + 1,
            self.quantized.dequantize(),
            self.column,
        )


@torch.jit.interface
class Layer(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Restored(nn.Module):
    def __init__(self):
        super().__init__()
        self.loads, self.table = 0, torch.ones(3)

    @torch.jit.export
    def __getstate__(self):
        return self.loads, [self.table], self.training

    @torch.jit.export
    def __setstate__(self, state: Tuple[int, List[Tensor], bool]):
        self.loads, self.table, self.training = state[0] + 1, state[1][0] * 2, state[2]

    def forward(self, x):
        return x * self.table + self.loads


def doubling(module, inputs: Tuple[Tensor]) -> Tuple[Tensor]:
    return (inputs[0] * 2,)


def shifting(module, inputs: Tuple[Tensor], output: Tensor):
    return output + 1


class Stateful(nn.Module):
    """Has an attribute of every type, and changes some with each call."""

    chosen: Layer
    last: Optional[Tensor]
    history: List[float]
    pair: Pair
    nested: Dict[str, List[Optional[int]]]
    either: Union[int, List[str]]
    limit: Final[int] = 5
    kernel: Final[Tuple[int, int]] = (1, 2)

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 3, bias=False))
        self.body[2].weight = self.body[0].weight
        self.body[0].register_forward_pre_hook(doubling)
        self.body[0].register_forward_hook(shifting)
        self.by_name = nn.ModuleDict({"a-b": nn.ReLU(), "lambda": nn.Tanh()})
        self.by_place = nn.ModuleList([nn.Sigmoid(), nn.Softplus()])
        self.gains = nn.ParameterList([nn.Parameter(torch.ones(3))])
        self.chosen, self.restored = nn.ELU(), Restored()
        self.register_buffer("calls", torch.zeros((), dtype=torch.int64))
        self.last, self.history, self.pair, self.nested = None, [], Pair(torch.ones(1), 2), {"é": [1, None], "": []}
        self.colour, self.counter, self.place, self.kind = Colour.GREEN, Counter(2), torch.device("cpu"), torch.float64
        self.turn, self.large, self.flags, self.mixed, self.either = 1 + 2j, 2**40, [True], (1, "a", None), ["b"]

    def forward(self, x, gain: float = 2.0):
        for layer in self.by_name.values():
            x = layer(x)
        for each in self.gains:
            x = x * each
        x = self.chosen.forward(self.restored(self.body(x))) * gain
        last = self.last
        if last is not None:
            x = x + last
        self.last = x.detach()
        self.calls += 1
        self.history.append(float(x.sum()))
        self.counter.count += self.limit
        return x

    @torch.jit.export
    def pick(self, x, pair: Pair, at: int = 1, names: Tuple[str, str] = ("é", "b")):
        layer: Layer = self.by_place[at]
        return Pair(layer.forward(x).to(self.place, self.kind) + pair.values, pair.count + len(self.history)), names

    @torch.jit.export
    def describe(self, colour: Colour):
        return colour == self.colour, self.nested, self.turn, self.large, self.mixed, self.either, self.counter.twice

    @torch.jit.export
    def reset(self):
        self.last = None
        self.history.clear()

    @property
    def length(self) -> int:
        return len(self.history)
