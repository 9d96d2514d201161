"""The table of samples that drives the operator tests. The files under `samples/` fill it."""

from dataclasses import dataclass, field

import numpy as np

INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEXES = ("complex64", "complex128")
ALL = ("bool", *INTEGERS, *FLOATS, *COMPLEXES)
ROWS = []
# A test that takes only some of the rows always takes these.
HOT = {
    "add", "sub", "mul", "div", "exp", "tanh", "sigmoid", "relu", "where", "sum", "mean", "var", "max", "argmax",
    "softmax", "log_softmax", "matmul", "bmm", "addmm", "einsum", "conv2d", "layer_norm", "rms_norm", "cat", "stack",
    "reshape", "transpose", "gather", "index_select", "Tensor.__getitem__", "Tensor.__setitem__",
    *(f"nn.functional.{name}" for name in (
        "linear", "gelu", "dropout", "max_pool2d", "batch_norm", "group_norm", "embedding",
        "scaled_dot_product_attention", "cross_entropy", "mse_loss",
    )),
}  # fmt: skip


class T:
    """A random tensor, of the dtype under test unless it names its own. `make` turns the random array into the data."""

    def __init__(self, *shape, low=-3, high=3, dtype=None, make=None, grad=True):
        self.shape, self.low, self.high, self.dtype, self.make, self.grad = shape, low, high, dtype, make, grad

    def array(self, dtype, rng):
        if dtype == "bool":
            data = rng.random(self.shape) < 0.5
        elif "int" in dtype:
            low = int(np.ceil(max(self.low, 0) if dtype.startswith("u") else self.low))
            data = rng.integers(low, max(int(np.ceil(self.high)), low + 1), self.shape)
        else:
            data = rng.uniform(self.low, self.high, self.shape)
            data = data + 1j * rng.uniform(self.low, self.high, self.shape) if "complex" in dtype else data
        return np.array(self.make(np.asarray(data)) if self.make else data)

    def build(self, lib, dtype, rng, strided):
        dtype = self.dtype or dtype
        tensor = lib.from_numpy(self.array(dtype, rng)).to(getattr(lib, dtype))
        if not strided or not tensor.ndim:
            return tensor
        # Dimensions in reverse order, with gaps and an offset.
        wide = tensor.new_zeros((*tensor.shape[::-1], 2))
        return wide[..., 1].permute(*range(tensor.ndim)[::-1]).copy_(tensor).detach()


def index(*shape, below, low=0):
    return T(*shape, low=low, high=below, dtype="int64")


def mask(*shape):
    return T(*shape, dtype="bool")


def values(data, dtype=None, grad=True):
    """A tensor of given elements."""
    return T(dtype=dtype, make=lambda _: data, grad=grad)


class Named:
    """An attribute of the library under test, such as a dtype."""

    def __init__(self, name):
        self.name = name


class Case:
    def __init__(self, *arguments, **keywords):
        self.arguments, self.keywords = arguments, keywords


class Bad(Case):
    """A call that must raise what PyTorch raises, with the operator's name in the message."""


@dataclass
class Row:
    name: str  # From the top of the library: "sum", "Tensor.view", "linalg.svd".
    cases: tuple
    dtypes: tuple = ALL  # Those in which PyTorch raises are passed over.
    gradients: int = 2  # The highest order that is compared.
    slack: float = 1  # Multiplies the tolerance, for results that are ill-conditioned by nature.
    invariant: object = None  # Maps results that are not unique to ones that are.
    is_initialised: bool = True
    meta: bool = True  # Whether the result's shape is known without the data.
    covers: tuple = field(default=())  # Further operators that this row tests.


def row(names, *cases, **options):
    """Add a row for each of the names, which spaces separate. A tensor alone stands for a case of one argument."""
    cases = tuple(case if isinstance(case, Case) else Case(case) for case in cases)
    ROWS.extend(Row(name, cases, **options) for name in names.split())
