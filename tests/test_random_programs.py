"""Seeded random programs of views, in-place writes and gradients, run on both libraries."""

import os
import random

import pytest
import torch

import rushlight
from tests.compare import assert_same

PROGRAMS = int(os.environ.get("RUSHLIGHT_PROGRAMS", "300"))


def random_slice(rng, size):
    start = rng.randrange(size)
    return slice(start, rng.randint(start + 1, size), rng.choice([1, 1, 2]))


def random_view(rng, x):
    """A function that takes one view of tensors shaped like `x`."""
    if not x.ndim:
        return lambda t: t[None]
    dim, other = rng.randrange(x.ndim), rng.randrange(x.ndim)
    key, position = tuple(random_slice(rng, size) for size in x.shape), rng.randrange(x.shape[dim])
    views = [
        lambda t: t[key],
        lambda t: t.select(dim, position),
        lambda t: t.transpose(dim, other),
        lambda t: t.narrow(dim, position, 1).squeeze(dim),
        lambda t: t.diagonal(0, dim, other) if dim != other else t[...],
        lambda t: t.view(-1) if t.is_contiguous() else t.unsqueeze(dim),
        lambda t: t.detach().clone().unsqueeze(dim),
    ]
    if x.is_complex():
        views += [lambda t: t.conj(), lambda t: t.mH if t.ndim > 1 else t.conj(), lambda t: t.imag, lambda t: t.real]
    return rng.choice(views)


def random_step(rng, pool):
    """A function that applies one step to a pool of tensors, and returns what it adds to the pool."""
    target, source = rng.randrange(len(pool)), rng.randrange(len(pool))
    x = pool[target]
    view, number = random_view(rng, x), rng.uniform(0.5, 1.5)
    rows = [rng.randrange(x.shape[0]) for _ in range(3)] if x.ndim else ...

    def operand(pool):
        # Sharing memory with the target is tested elsewhere: PyTorch's answer for it is not always right.
        other = pool[source].clone()
        other = other if other.shape == x.shape else other.mean()
        return real_of(other).sin() + 1j * other.real.cos() if x.is_complex() else real_of(other).sin()

    steps = [
        *[lambda pool: view(pool[target])] * 4,
        lambda pool: pool[target] * operand(pool) + number,
        lambda pool: real_of(pool[target][rows]).cos(),
        lambda pool: pool[target].clone().expand(2, *x.shape).sum(0),
        lambda pool: pool[target].add_(operand(pool), alpha=number),
        lambda pool: pool[target].mul_(number),
        lambda pool: pool[target].mul_(operand(pool)),
        lambda pool: view(pool[target]).copy_(operand(pool).mean().real),
        lambda pool: view(pool[target]).zero_(),
        # A complex sine grows so fast that rounding would decide the result.
        lambda pool: (pool[target].imag if x.is_complex() else pool[target]).sin_(),
        lambda pool: pool[target].masked_fill_(pool[target].real > number, number),
        lambda pool: (
            pool[target].__setitem__(sorted(set(rows)) if x.ndim else ..., operand(pool).sum()) or pool[target]
        ),
    ]
    return rng.choice(steps)


def real_of(tensor):
    return tensor.real + 0.5 * tensor.imag if tensor.is_complex() else tensor


def gradients(lib, leaves, pool):
    loss = sum(real_of(tensor * (at + 1)).cos().sum() for at, tensor in enumerate(pool))
    firsts = lib.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
    plain = lib.autograd.grad(loss, leaves, retain_graph=True, materialize_grads=True)
    return (
        firsts,
        plain,
        lib.autograd.grad(sum((real_of(first) ** 2).sum() for first in firsts), leaves, materialize_grads=True),
    )


@pytest.mark.parametrize("first_seed", range(0, PROGRAMS, 100))
@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_programs_agree(first_seed, is_compiled, dtype, defers_small_tensors):
    rushlight.compile(compare_programs, disable=not is_compiled)(first_seed, dtype)


def compare_programs(first_seed, dtype):
    differentiated = 0
    for seed in range(first_seed, first_seed + 100):
        rng, leaves, pools = random.Random(seed), {}, {}
        for lib in torch, rushlight:
            lib.manual_seed(seed)
            leaves[lib] = [
                lib.randn(shape, dtype=getattr(lib, dtype), requires_grad=True) for shape in [(3, 4), (2, 3, 4)]
            ]
            pools[lib] = [
                leaves[lib][0] + 0,
                (leaves[lib][1] + 0).permute(2, 0, 1) + 0,
                lib.ones(4, 4, dtype=getattr(lib, dtype)),
            ]
        for _ in range(rng.randint(4, 14)):
            step = random_step(rng, pools[torch])
            try:
                pools[torch].append(step(pools[torch]))
            except RuntimeError as error:
                # PyTorch mistakes a view for a leaf if its base gained a history with no write through that view.
                assert "a leaf Variable" in str(error)
                continue
            pools[rushlight].append(step(pools[rushlight]))
        assert_same(pools[rushlight], pools[torch])
        assert [each.requires_grad for each in pools[rushlight]] == [each.requires_grad for each in pools[torch]]
        try:
            expected = gradients(torch, leaves[torch], pools[torch])
        except RuntimeError as error:
            assert "inplace operation" in str(error)
            continue
        assert_same(gradients(rushlight, leaves[rushlight], pools[rushlight]), expected, 100)
        differentiated += 1
    assert differentiated > 50
