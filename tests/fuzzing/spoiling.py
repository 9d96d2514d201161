"""What the fuzzers share: their seeds, and ways to spoil a good argument."""

import math
import mmap
import os
import random
from contextlib import contextmanager, suppress

import numpy as np

import rushlight as torch
from tests.compare import leaves
from tests.isolation import findings
from tests.table import ALL, ROWS, SPARSE_ROWS
from tests.test_operators import build, find, good_cases

ROUNDS, FIRST = (int(os.environ.get(f"RUSHLIGHT_{name}", default)) for name, default in [("ROUNDS", 1), ("SEED", 0)])
INTEGERS = [0, 0, 1, -1, -1, 2, 3, -4, 7, 64, 65, 2**31 - 1, 2**31, 2**32 + 1, 2**61, 2**62, 2**63 - 1, -(2**63), 2**64]
FLOATS = [0.0, -0.0, -1.0, 0.5, 1e-320, 1e19, 1e308, math.inf, -math.inf, math.nan]
DTYPES = [getattr(torch, name) for name in (*ALL, "uint16", "uint64", "complex32")]
LAYOUTS = [getattr(torch, f"sparse_{name}") for name in ("coo", "coo", "csr", "csc", "bsr", "bsc")]


def fuzz(trial, subjects, least_share=0.1):
    """Try `trial(subject, rng, describe)` on each of the named subjects, once in each round.

    A seed is a name and a round, so a new subject changes nothing that the others draw. A trial returns True if its
    call went through. Enough of them must, or else the fuzzer is stuck at the first checks.
    """
    through = memoryview(mmap.mmap(-1, 8)).cast("q")

    def seeded(seed, describe):
        rng = random.Random(str(seed))
        torch.manual_seed(rng.getrandbits(32))
        through[0] += bool(trial(subjects[seed[0]], rng, describe))

    seeds = [(name, count) for count in range(FIRST, FIRST + ROUNDS) for name in subjects]
    found = findings(seeded, seeds)
    print(f"{through[0]} of {len(seeds)} calls went through")
    assert not found, "\n".join(found)
    assert through[0] >= least_share * len(seeds)


def operators(with_sparse=False):
    """The rows of the table by name and layout. Their operators are loaded now, and not in each child."""
    rows = {}
    for row in filter(good_cases, ROWS + SPARSE_ROWS * with_sparse):
        find(torch, row.name)
        rows.setdefault(f"{row.name} {getattr(row, 'layout', '')}".strip(), []).append(row)
    return rows


def good_call(rows, rng):
    row = rng.choice(rows)
    arguments, keywords = build(torch, rng.choice(good_cases(row)), rng.choice([*row.dtypes, *row.dtypes[-4:-2] * 4]))
    return row, list(arguments), keywords


@contextmanager
def any_answer():
    """An exception is an answer, unless it is Python's complaint about the native module."""
    try:
        yield
    except SystemError:
        raise
    except Exception:
        return


class Subclass(torch.Tensor):
    pass


class Liar(torch.Tensor):
    """It shows Python's checks the shape and dtype of another tensor, so only the kernels' own checks are left."""

    __torch_function__ = torch.nn.Parameter.__torch_function__
    shape, ndim, dtype = (
        property(lambda self, name=name: getattr(self.model, name)) for name in ("shape", "ndim", "dtype")
    )

    def size(self, dim=None):
        return self.model.size(dim)

    @staticmethod
    def posing_as(model, tensor):
        liar = tensor.as_subclass(Liar)
        liar.model = model
        return liar


def misaligned(x):
    raw = torch.frombuffer(bytearray(x.nbytes + 1), dtype=x.dtype, offset=1)
    return raw.view(x.shape).copy_(x.detach())


def read_only(x):
    array = np.array(x.detach().numpy())
    array.flags.writeable = False
    return torch.from_numpy(array)


def parts_of(x):
    """The indices and the values of a sparse tensor, as a program gets at them. A dense one is its only part."""
    if x.layout is torch.strided:
        return [x]
    if x.is_sparse:
        return [x._indices(), x._values()]
    by_rows = x.layout in (torch.sparse_csr, torch.sparse_bsr)
    indices = (x.crow_indices(), x.col_indices()) if by_rows else (x.ccol_indices(), x.row_indices())
    return [*indices, x.detach().values()]


def in_any_layout(rng, x):
    layout = rng.choice(LAYOUTS)
    blocksize = [rng.choice([1, 2]) for _ in range(2)] if layout in LAYOUTS[-2:] else None
    return x.to_sparse(layout=layout, blocksize=blocksize, dense_dim=rng.choice([None, None, 1]))


def spoil_in_place(rng, x):
    """Change the indices, the pointers or the values under a sparse tensor, also in ways that no version counts."""
    *indices, values = parts_of(x)
    part = rng.choice([*indices * 4, values])
    place = tuple(rng.randrange(size or 1) for size in part.shape)
    ways = [
        lambda: part.__setitem__(place, rng.choice(INTEGERS)),
        lambda: part.numpy().__setitem__(place, rng.choice(INTEGERS)),
        lambda: part.data.__setitem__(place, part[place] + rng.choice([-1, 1])),
        lambda: part.add_(rng.choice(INTEGERS)),
        lambda: part.fill_(rng.choice(INTEGERS)),
        lambda: part.copy_(part.flip(-1)),
        lambda: part.random_(rng.choice([2, 5, 2**31])),
        lambda: part.resize_(odd_tensor(rng, part).shape[:3] if rng.random() < 0.5 else (0,)),
        lambda: setattr(part, "data", odd_tensor(rng, part)),
        lambda: part.unsqueeze_(0).transpose_(0, -1),
    ]
    with suppress(Exception):
        rng.choice(ways)()
    return x


def unchecked(rng, x):
    """A sparse tensor made from spoiled parts, or in another size, with the constructor's checks turned off."""
    parts = [*parts_of(x.detach().clone()), list(x.shape)]
    spoil_some(rng, parts)
    if x.is_sparse:
        return torch.sparse_coo_tensor(*parts, check_invariants=False, is_coalesced=rng.random() < 0.5)
    return torch.sparse_compressed_tensor(*parts, layout=x.layout, check_invariants=False)


def odd_sparse_tensor(rng, x, others):
    resized = [rng.choice([size, size, size, 0, 1, size + 1, 2**31, 2**62]) for size in x.shape]
    ways = [
        *[lambda: spoil_in_place(rng, x)] * 8,
        *[lambda: unchecked(rng, x)] * 3,
        lambda: torch.sparse_coo_tensor(x._indices().flip(1), x._values(), resized, is_coalesced=True),
        lambda: torch.zeros(resized, dtype=x.dtype, layout=x.layout),
        lambda: in_any_layout(rng, x.to_dense()),
        lambda: x.to_dense(),
        lambda: x.to(rng.choice(DTYPES)),
        lambda: x.to("meta"),
        lambda: x.requires_grad_(),
        lambda: rng.choice(others),
    ]
    with suppress(Exception):
        return rng.choice(ways)()
    return x


def odd_tensor(rng, x, others=()):
    if x.layout is not torch.strided:
        return odd_sparse_tensor(rng, x, others)
    dim = rng.randrange(x.ndim) if x.ndim else None
    resized = [rng.choice([0, 1, 2, 9, size + 1]) if at == dim else size for at, size in enumerate(x.shape)]
    ways = [
        lambda: x.new_ones(resized),
        lambda: x.new_ones(resized),
        lambda: x.new_ones([rng.choice([0, 1, 2, 5]) for _ in range(rng.randrange(7))]),
        lambda: x.new_ones([0 if at == dim else rng.choice([size, 2**40]) for at, size in enumerate(x.shape)]),
        lambda: x.new_ones(()).expand([2**40 if at == dim else size for at, size in enumerate(x.shape)]),
        lambda: x.new_ones(()).expand(x.shape),
        lambda: x.as_strided(x.shape, [1] * x.ndim),
        lambda: x[(slice(None, None, -1),) * x.ndim],
        lambda: x.view((1,) * (rng.choice([5, 63, 64]) - x.ndim) + x.shape),
        lambda: x.to(rng.choice(DTYPES)),
        lambda: x.clone().masked_fill_(torch.rand(x.shape) < 0.4, rng.choice(FLOATS + INTEGERS)),
        lambda: torch.randint(256, (*x.shape, x.itemsize), dtype=torch.uint8).view(x.dtype).view(x.shape),
        lambda: x.to("meta"),
        lambda: x.as_subclass(Subclass),
        lambda: in_any_layout(rng, x) if x.numel() < 10**6 else x,
        lambda: Liar.posing_as(x, odd_tensor(rng, x)),
        lambda: misaligned(x),
        lambda: read_only(x),
        lambda: x.requires_grad_(),
        lambda: rng.choice(others),
    ]
    with suppress(Exception):
        return rng.choice(ways)()
    return x


def spoiled(rng, value, others=()):
    if isinstance(value, torch.Tensor):
        return odd_tensor(rng, value, others)
    if type(value) in (list, tuple) and value and rng.random() < 0.8:
        at = rng.randrange(len(value))
        return type(value)([*value[:at], spoiled(rng, value[at], others), *value[at + 1 :]])
    if isinstance(value, list | tuple):
        return rng.choice([value[1:], value[:0], value + value[-1:], value * 40])
    if isinstance(value, bool):
        return not value
    if isinstance(value, torch.dtype):
        return rng.choice([*DTYPES, torch.qint8])
    return rng.choice(INTEGERS if isinstance(value, int) else FLOATS if isinstance(value, float) else [None, (), 2])


def spoil_some(rng, *holders):
    """Spoil one to three items of these lists and dicts."""
    places = [(each, key) for each in holders for key in (each if isinstance(each, dict) else range(len(each)))]
    for holder, key in rng.choices(places, k=rng.randint(1, 3)) if places else ():
        holder[key] = spoiled(rng, holder[key], small_tensors(holders))


def spoiling_what_is_saved(rng):
    """In this block, nodes get a part of their saved tensors back spoiled, those that no caller sees included."""
    return torch.autograd.graph.saved_tensors_hooks(
        lambda tensor: tensor, lambda tensor: odd_tensor(rng, tensor.detach()) if rng.random() < 0.4 else tensor
    )


def differentiate(results, rng):
    """Read the results, and go back through them. True, since the call that gave them went through."""
    for each in small_tensors(results):
        with any_answer():
            each.detach().clone()
            grad = torch.ones_like(each) if each.layout is torch.strided else each.detach().clone()
            each.backward(grad, retain_graph=True, create_graph=rng.random() < 0.2)
    return True


def small_tensors(values):
    tensors = [each for each in leaves(values) if isinstance(each, torch.Tensor) and not isinstance(each, Liar)]
    small = [each for each in tensors if torch.Tensor.numel(each) < 10**6 and each.is_cpu and not each.is_quantized]
    return [each for each in small if all(torch.Tensor.numel(part) < 10**6 for part in parts_of(each))]


def conditions(tensors):
    """All that a refused call must leave as it was."""
    return [
        (each.shape, each.grad_fn, each._version, part.shape, part.stride(), bytes(part.untyped_storage().clone()))
        for each in tensors
        for part in parts_of(each)
    ]


def shown(value):
    if isinstance(value, Liar):
        return f"<a liar, really {shown(torch.Tensor.as_subclass(value, torch.Tensor))}>"
    if isinstance(value, torch.Tensor) and value.layout is not torch.strided:
        return f"<{value.layout} {list(value.shape)[-9:]} of {shown(parts_of(value))}>"
    if isinstance(value, torch.Tensor):
        return f"<{value.dtype} {list(value.shape)[-9:]} {list(value.stride())[-9:]} {value.device}>"
    if isinstance(value, dict):
        return ", ".join(f"{key}={shown(each)}" for key, each in value.items())
    return f"[{', '.join(map(shown, value[:9]))}]" if isinstance(value, list | tuple) else repr(value)
