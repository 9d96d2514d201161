"""The table of samples that drives the operator tests. The files under `samples/` fill it."""

import copy
import math
from dataclasses import dataclass, field

import numpy as np

INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEXES = ("complex64", "complex128")
ALL = ("bool", *INTEGERS, *FLOATS, *COMPLEXES)
ROWS = []
# The rows that take or give sparse tensors. `test_sparse_table.py` runs each in every one of its layouts.
SPARSE_ROWS = []
COO = ("coo", "repeats")  # The second is uncoalesced: its indices are out of order, and some come twice.
COMPRESSED = ("csr", "csc", "bsr", "bsc")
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


class S(T):
    """A random sparse tensor, in the layout under test unless it names its own. Its last `dense_dim` sizes are dense.

    Blocks are 2 by 2 where the sizes allow. Two of these store the same places only if their `seed` is the same.
    """

    def __init__(self, *shape, layout=None, dense_dim=0, share=0.5, seed=0, index_dtype="int64", **options):
        super().__init__(*shape, **options)
        self.layout, self.dense_dim, self.share, self.seed, self.index_dtype = (
            layout,
            dense_dim,
            share,
            seed,
            index_dtype,
        )

    def in_layout(self, layout):
        made = copy.copy(self)
        made.layout = self.layout or layout
        return made

    def build(self, lib, dtype, rng, strided):
        chance, sizes = np.random.default_rng(self.seed), self.shape[: len(self.shape) - self.dense_dim]

        def places(count):
            return np.sort(chance.permutation(count)[: math.ceil(self.share * count)])

        def stored(*shape):
            spec = T(*shape, *self.shape[len(sizes) :], low=self.low, high=self.high, dtype=self.dtype, make=self.make)
            return spec.build(lib, dtype, rng, strided)

        if self.layout in COO:
            flat = places(math.prod(sizes))
            flat = flat if self.layout == "coo" else chance.permutation(np.concatenate([flat, flat[::3]]))
            indices = np.array(np.unravel_index(flat, sizes) if sizes else [], "int64").reshape(len(sizes), len(flat))
            return lib.sparse_coo_tensor(
                lib.from_numpy(indices), stored(len(flat)), self.shape, is_coalesced=self.layout == "coo"
            )
        batch, block = sizes[:-2], [2 - size % 2 for size in sizes[-2:]] if self.layout[0] == "b" else []
        grid = [size // step for size, step in zip(sizes[-2:], block or [1, 1], strict=True)]
        major, minor = grid if self.layout[-1] == "r" else grid[::-1]
        flats = [places(major * minor) for _ in range(math.prod(batch))]
        pointers = np.array([np.searchsorted(flat, np.arange(major + 1) * minor) for flat in flats])
        indices = (np.array(flats) % max(minor, 1)).reshape(*batch, len(flats[0]))
        parts = (lib.from_numpy(each.astype(self.index_dtype)) for each in (pointers.reshape(*batch, -1), indices))
        layout = getattr(lib, f"sparse_{self.layout}")
        return lib.sparse_compressed_tensor(
            *parts, stored(*indices.shape, *block).contiguous(), self.shape, layout=layout
        )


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


@dataclass
class SparseRow(Row):
    layout: str = "coo"
    # The same function of dense tensors, for the layouts that PyTorch lacks. True is the operator itself.
    dense: object = True
    # Whether the results must also store the places that PyTorch's do, in its order.
    same_pattern: bool = True
    is_broken: bool = False  # PyTorch crashes or errs on it, so only the dense form counts.


def _in_layout(value, layout):
    if isinstance(value, list | tuple):
        return type(value)(_in_layout(each, layout) for each in value)
    return value.in_layout(layout) if isinstance(value, S) else value


def sparse_row(names, *cases, layouts=(*COO, *COMPRESSED), dtypes=("bool", "int32", *FLOATS, "complex128"), **options):
    """As `row`, once for each layout. A case that PyTorch refuses in one must agree with its dense form."""
    cases = [case if isinstance(case, Case) else Case(case) for case in cases]
    for layout in layouts:
        laid_out = tuple(type(case)(*_in_layout(case.arguments, layout), **case.keywords) for case in cases)
        SPARSE_ROWS.extend(SparseRow(name, laid_out, dtypes, layout=layout, **options) for name in names.split())
