"""Overlapping writes at sizes that threads share, and what a refused write leaves. `fuzzing/` has the small sizes."""

import warnings

import numpy as np
import pytest

import rushlight as torch
from rushlight import nn
from tests.fuzzing.spoiling import conditions

SIDE = 260
# Each writes to `a` and reads `b`. `i` holds the positions along one side, shuffled.
WRITES = """
    a.copy_(b); a.add_(b); a.mul_(b[0]); a.sub_(b[:, :1]); a.div_(b[1, 1]); a.addcmul_(b, b.T); a.lerp_(b, b[-1])
    a.addmm_(b, b); a.addr_(b[0], b[:, 1]); a[0].addmv_(b, b[0]); a[None].baddbmm_(b[None], b[None]); a.fill_(b[0, 1])
    a.masked_fill_(b > 1.5, b[0, 0]); a.masked_scatter_(b > 1.5, b); a.index_copy_(0, i, b); a.index_add_(1, i, b)
    a.index_reduce_(0, i, b, 'amax', include_self=False); a.scatter_(1, i.expand(SIDE, SIDE), b); a.put_(i, b[0])
    a.scatter_reduce_(0, i[:, None].expand(SIDE, SIDE), b, 'mean'); a.index_put_((i,), b, True); a.__setitem__(i, b)
    a.__setitem__(slice(1, None), b[:-1]); a.__setitem__(a > 0, b.flatten()); a.clamp_(b.T, b); a.bernoulli_(b[0] / 2)
    torch._foreach_add_([a], [b]); torch.mm(b, b, out=a); torch.add(b, b.T, out=a); torch.cumsum(b, 0, out=a)
    torch.cat([b[9:], b[:9]], out=a); torch.stack(b.unbind(), 1, out=a); torch.sum(b, 0, out=a[0])
    torch.sort(b, out=(a, i[:0].clone())); torch.aminmax(b, dim=0, out=(a[:, 0], a[:, 1])); torch.tril(b, out=a)
    torch.index_select(b, 0, i, out=a); torch.softmax(b, 0, out=a); torch.where(b > 1.5, b.T, b, out=a)
    torch.linalg.solve_triangular(torch.eye(SIDE), b, upper=True, out=a); torch.clone(b, out=a); torch.t_copy(b, out=a)
"""
ARRANGEMENTS = {
    "the same": lambda a, flat: a,
    "transposed": lambda a, flat: a.T,
    "reversed": lambda a, flat: a[::-1],
    "later": lambda a, flat: flat[12:][: a.numel()].view_as(a),
    "earlier": lambda a, flat: flat[: a.numel()].view_as(a),
    "with gaps": lambda a, flat: flat[::2].view_as(a),
    "through NumPy": lambda a, flat: torch.from_numpy(flat.numpy()[::2]).view_as(a),
}


@pytest.mark.parametrize("write", [each.strip() for each in WRITES.replace("\n", ";").split(";") if each.strip()])
def test_a_large_overlapping_write_is_right_or_refused(write):
    def run(a, b):
        torch.manual_seed(0)
        eval(write, globals(), {"a": a, "b": b, "i": torch.randperm(SIDE)})
        return a

    refused = []
    for name, arrange in ARRANGEMENTS.items():
        flat = torch.rand(2 * SIDE**2) + 1
        a = flat[5:][: SIDE**2].view(SIDE, SIDE)
        b = arrange(a, flat)
        expected, before = run(a.clone(), b.clone()), conditions([a])
        try:
            torch.testing.assert_close(run(a, b), expected, msg=name)
        except RuntimeError as error:
            assert "shares memory" in str(error) and conditions([a]) == before
            refused.append(name)
    assert not {"with gaps", "through NumPy"} & set(refused)


# The fault lies in the last element, or in the last tensor of `out`.
REFUSALS = """
    n.floor_divide_(divisors); n.remainder_(divisors); n.fmod_(divisors); n.div_(divisors, rounding_mode='trunc')
    torch.remainder(n, divisors, out=n); torch.floor_divide(n, divisors, out=n[:0]); n.div_(2); n.add_(x); n.fill_(1e30)
    x.index_fill_(0, bad, 0); x.index_add_(0, bad, x); x.index_copy_(0, bad, x); x.put_(bad, x); x.__setitem__(bad, 0)
    x.scatter_(0, bad, 0); x.scatter_reduce_(0, bad, x, 'prod', include_self=False); torch.gather(x, 0, bad, out=x)
    x.view(-1, 1).masked_scatter_(x[:, None] > -9, x[1:]); x.bernoulli_(divisors - 0.5); x.normal_(0, -1)
    torch.embedding_renorm_(x[:, None], bad, 0.1, 2); x.apply_(lambda value: 1 // int(value < 2))
    x.resize_(2**60); x.set_(x.untyped_storage(), -1, (10**6,)); fixed.resize_(9); torch.exp(x, out=fixed)
    torch.sort(x, out=(x, fixed.view(torch.int64))); torch.sort(x, out=(small, n[:1].expand(len(x))))
    torch.aminmax(x.view(2, -1), dim=0, out=(small, small)); torch.aminmax(x.view(4, -1), dim=1, out=(x[:4], x[3:7]))
    torch.frexp(x, out=(x, x.bool())); torch.max(x, 0, out=(small,))
"""


@pytest.mark.filterwarnings("ignore:out=")
@pytest.mark.parametrize("write", [each.strip() for each in REFUSALS.replace("\n", ";").split(";") if each.strip()])
def test_a_refused_write_changes_nothing(write):
    count = 70_000
    names = {
        "x": torch.rand(count),
        "n": torch.arange(count),
        "bad": torch.arange(count),
        "divisors": torch.ones(count).long(),
    }
    names |= {"fixed": torch.from_numpy(np.ones(2, "f4")), "small": torch.ones(count)[:3]}
    names["x"][-1], names["bad"][-1], names["divisors"][-1] = 2, count, 0
    before = conditions(names.values())
    with pytest.raises((RuntimeError, IndexError, TypeError, ZeroDivisionError)):
        eval(write, globals(), names)
    assert conditions(names.values()) == before


def test_a_warning_that_is_an_error_comes_before_any_write():
    values, positions = torch.zeros(3), torch.zeros(5, dtype=torch.int64)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="resized"):
        torch.sort(torch.ones(3), out=(values, positions))
    assert not values.any() and len(positions) == 5


def test_a_module_can_load_its_own_tensors_under_other_keys():
    model = nn.Sequential(nn.Linear(2, 2, False), nn.Linear(2, 2, False))
    first, second = (layer.weight.tolist() for layer in model)
    model.load_state_dict(dict(zip(["1.weight", "0.weight"], model.state_dict().values(), strict=True)))
    assert [layer.weight.tolist() for layer in model] == [second, first]


def test_a_refused_swap_changes_nothing():
    class Slotted(torch.Tensor):
        __slots__ = ("note",)

    plain, stale = torch.zeros(2), torch.ones(2)
    stale.grad, stale.data = torch.ones(2), torch.ones(3)
    for other in stale, torch.ones(2).as_subclass(Slotted):
        with pytest.raises((RuntimeError, TypeError)):
            torch.utils.swap_tensors(plain, other)
        assert (plain.tolist(), type(plain), other.all()) == ([0, 0], torch.Tensor, True)


@pytest.mark.parametrize(("owner", "name"), [(torch.float32, "itemsize"), (torch.ones(1).device, "type")])
def test_dtypes_and_devices_cannot_be_changed(owner, name):
    with pytest.raises(AttributeError, match="cannot be changed"):
        setattr(owner, name, 1)
    with pytest.raises(AttributeError, match="cannot be changed"):
        delattr(owner, name)


def test_a_state_of_zeros_is_refused():
    """Samplers that reject candidates would never end on it."""
    state = torch.Generator().get_state()
    state[24:5016] = 0
    state[24] = 1
    with pytest.raises(RuntimeError, match="not a generator's state"):
        torch.Generator().set_state(state)


@pytest.mark.parametrize("is_marked", [False, True])
@pytest.mark.parametrize("rows", [(), ([1],)])
def test_a_mask_of_no_dimensions_decides_whether_index_put_writes(is_marked, rows):
    expected = np.ones((2, 3), np.float32)
    expected[*rows, is_marked] = 5
    indices = tuple(map(torch.tensor, (*rows, is_marked)))
    assert torch.ones(2, 3).index_put(indices, torch.tensor(5.0)).tolist() == expected.tolist()
    assert torch.ones(2, 3).index_put(indices, torch.tensor(4.0), accumulate=True).tolist() == expected.tolist()
