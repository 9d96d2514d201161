"""Conjugated and negated views: writes reach the base, and nothing takes their memory for their value."""

import copy
import io
import pickle
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch

import rushlight as rl
from rushlight import _core
from rushlight.autograd import gradcheck, gradgradcheck
from rushlight.utils.data._utils.mailbox import Mailbox
from tests.compare import assert_same, handed_over, on_both

VALUES = [[1 + 2j, 3 - 4j], [-5 + 6j, 7 + 8j]]
# Each view of `VALUES`, with what it must show.
VIEWS = {
    "conj": (lambda z: z.conj(), np.conj(VALUES)),
    "mH": (lambda z: z.mH, np.conj(VALUES).T),
    "imag": (lambda z: z.conj().imag, -np.imag(VALUES)),
    "both": (lambda z: z.conj()._neg_view(), -np.conj(VALUES)),
    "pairs": (lambda z: rl.view_as_real(z.conj()), np.stack((np.real(VALUES), -np.imag(VALUES)), -1)),
    "odd cells": (lambda z: z.conj().view(rl.float64).view(-1)[1::3], np.array([-2.0, -5, -8])),
}
every_view = pytest.mark.parametrize(("take", "shown"), VIEWS.values(), ids=VIEWS)


def base(lib=rl):
    return lib.tensor(VALUES, dtype=lib.complex128)


def through_mailbox(tensor):
    mailbox = Mailbox()
    mailbox.put(tensor)
    return mailbox.get()


def assigned(tensor):
    target = rl.empty(0, dtype=tensor.dtype)
    target.data = tensor
    return target


class Tagged(rl.Tensor):
    pass


READERS = {
    "tolist": lambda t: t,
    "item": lambda t: np.reshape([each.item() for each in t.flatten()], t.shape),
    "nested data": lambda t: rl.tensor(list(t.flatten())).view(t.shape),
    "numpy": lambda t: t.numpy(),
    "forced numpy": lambda t: t.numpy(force=True),
    "asarray": np.asarray,
    "array": np.array,
    "dlpack": np.from_dlpack,
    "capsule": lambda t: torch.from_dlpack(rl.to_dlpack(t)),
    "tensor": rl.tensor,
    "data": lambda t: t.data,
    "assigned data": assigned,
    "detach": lambda t: t.detach(),
    "set_": lambda t: rl.empty(0, dtype=t.dtype).set_(t),
    "resize_": lambda t: t.detach().resize_(t.shape),
    "in-place view": lambda t: t.detach().unsqueeze_(0).squeeze_(0),
    "parameter": rl.nn.Parameter,
    "subclass": lambda t: t.as_subclass(Tagged) + 0,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda t: pickle.loads(pickle.dumps(t)),
    "sending": lambda t: pickle.loads(ForkingPickler.dumps(t)),
    "mailbox": through_mailbox,
    "save": lambda t: handed_over(t, rl, rl),
    "save for pytorch": lambda t: handed_over(t, rl, torch).clone(),
    "out=": lambda t: rl.mul(t, 1, out=rl.empty(0, dtype=t.dtype)),
    "compile": rl.compile(lambda t: (t + 1) * 2 / 2 - 1),
    "vmap": rl.vmap(lambda t: t + 0),
}


@every_view
@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_every_reader_gets_the_value(take, shown, read, defers_small_tensors):
    assert read(take(base())).tolist() == shown.tolist()


@every_view
def test_printing_shows_the_value(take, shown):
    assert repr(take(base())) == repr(rl.from_numpy(shown))


def add_under_compile(target, value):
    rl.compile(lambda: target.mul_(0).add_(value))()


WRITERS = {
    "copy_": lambda target, value: target.copy_(value),
    "setitem": lambda target, value: target.__setitem__(..., value),
    "index": lambda target, value: target.__setitem__(rl.arange(len(target)), value),
    "arithmetic": lambda target, value: target.sub_(target).add_(value),
    "out=": lambda target, value: rl.mul(value, 1, out=target),
    "data": lambda target, value: target.data.copy_(value),
    "compile": add_under_compile,
    "vmap": rl.vmap(lambda target, value: target.copy_(value)),
}


@every_view
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_write_reaches_the_base_and_shows_in_the_view(take, shown, write, defers_small_tensors):
    z = base()
    view = take(z)
    z.mul_(3)
    assert view.tolist() == (3 * shown).tolist()
    write(view, rl.from_numpy(2 * shown))
    assert take(z.clone()).tolist() == (2 * shown).tolist()


def test_the_bits_and_nodes_are_pytorchs():
    def facts(lib):
        z = base(lib).requires_grad_()
        c = z.conj()
        views = c, z.mH, z.H, z.adjoint(), c.conj(), c.real, c.imag, c[0], c.T, c.detach(), c.data, c.contiguous()
        others = c.clone(), c.resolve_conj(), c.imag.resolve_neg(), c.conj_physical(), lib._neg_view(z), c.mT.reshape(4)
        return [(t, t.is_conj(), t.is_neg(), t._base is z, t.grad_fn and t.grad_fn.name()) for t in (*views, *others)]

    on_both(facts)


def test_a_tensor_may_be_updated_from_its_own_adjoint():
    on_both(lambda lib: (z := base(lib)).add_(z.mH))


def test_an_expanded_view_can_be_filled():
    z = base()
    z[0, :1].conj().expand(3).fill_(1j)
    assert z[0, 0] == -1j


def test_a_write_to_a_second_argument_is_kept():
    def normalize(present):
        mean, var = present(rl.zeros(3)), present(rl.ones(3))
        rl.nn.functional.batch_norm(rl.arange(6.0).view(2, 3), mean, var, training=True)
        return mean, var

    assert_same(normalize(lambda t: t.neg()._neg_view()), normalize(rl.clone))


@pytest.mark.parametrize("name", [name for name in VIEWS if name != "odd cells"])
@pytest.mark.parametrize("present", [rl.clone, lambda z: z.conj().detach().copy_(z)], ids=["plain", "conjugated"])
def test_gradients_of_writes(name, present):
    def program(z, w):
        root = present(z.detach() * 1).copy_(z)
        view, earlier = VIEWS[name][0](root), root.conj()[1]
        view[0].mul_(VIEWS[name][0](w)[1])
        root[1].add_(w[0] ** 2)
        return root * 1, view * 1, earlier * 1

    inputs = base().requires_grad_(), (base() / 4 + 1j).requires_grad_()
    assert gradcheck(program, inputs) and gradgradcheck(program, inputs)


def test_a_write_to_the_base_spoils_a_saved_view():
    z = base().requires_grad_() * 1
    loss = z.conj().sin().real.sum()
    z.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_tangents_follow_views_and_writes():
    def program(lib):
        with lib.autograd.forward_ad.dual_level():
            z = lib.autograd.forward_ad.make_dual(base(lib), base(lib) * 1j).clone()
            view = z.mH
            view[0].mul_(2 + 1j)
            z.conj().imag.add_(z.real * 2)
            return [tuple(lib.autograd.forward_ad.unpack_dual(each)) for each in (z, view, view.imag, z._neg_view())]

    on_both(program)


def test_transforms_see_the_views():
    def function(z):
        z = z.clone()
        z.mH[0].mul_(1j)
        return (z.conj().imag * z.real).sum()

    batch = rl.stack((base(), base() * 2j))
    assert_same(rl.vmap(rl.func.grad(function))(batch), rl.stack([rl.func.grad(function)(each) for each in batch]))


def test_an_accumulated_gradient_is_resolved():
    z = base().requires_grad_()
    z.clone().backward(base().conj())
    assert not z.grad.is_conj() and z.grad.tolist() == np.conj(VALUES).tolist()


@pytest.mark.parametrize("kind", ["SGD", "Adam", "RMSprop", "Adagrad", "Adafactor"])
@pytest.mark.parametrize("part", [lambda z: z, lambda z: z.imag], ids=["complex", "real"])
@pytest.mark.parametrize("flipped", ["parameter", "gradient"])
def test_optimizers(kind, part, flipped):
    def trained(present):
        param = rl.nn.Parameter((present if flipped == "parameter" else rl.clone)(part(base().conj())))
        optimizer = getattr(rl.optim, kind)([param], lr=0.1)
        for _ in range(2):
            param.grad = (present if flipped == "gradient" else rl.clone)(part((base() ** 2).conj()))
            optimizer.step()
        return param

    if kind == "Adafactor" and part(base()).is_complex():
        with pytest.raises(RuntimeError):
            trained(rl.clone)
    else:
        assert_same(trained(lambda view: view), trained(rl.clone))


@pytest.mark.parametrize(("saver", "loader"), [(rl, torch), (torch, rl), (rl, rl)])
def test_a_checkpoint_keeps_the_bits_and_the_sharing(saver, loader):
    file, z = io.BytesIO(), base(saver)
    saver.save((z, z.mH, z._neg_view()), file)
    z, adjoint, negated = loader.load(io.BytesIO(file.getvalue()))
    assert adjoint.is_conj() and negated.is_neg()
    z[0, 1] = 9j
    assert (adjoint[1, 0].item(), negated[0, 1].item()) == (-9j, -9j)


def test_what_cannot_share_the_memory_says_so():
    view = base().conj()
    with pytest.raises(ValueError, match="read-only"):
        view.numpy()[0] = 0
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(view, copy=False)
    with pytest.raises(BufferError, match="only as a copy"):
        view.__dlpack__(copy=False)
    with pytest.raises(RuntimeError, match="resolve_conj"):
        view.view(rl.uint8)
    with pytest.raises(RuntimeError, match="bool"):
        rl.ones(1, dtype=rl.bool)._neg_view()


def test_a_kernel_refuses_the_view():
    with pytest.raises(RuntimeError, match="does not hold its value"):
        _core.cpu.copy(base(), base().conj()[:])


def test_the_array_api_gives_a_new_array():
    from rushlight import array_api as xp

    x = xp.asarray([1j])
    xp.conj(x)[0] = 0
    assert complex(x[0]) == 1j


def test_a_dispatch_mode_sees_the_views_by_their_aten_names():
    def program(lib):
        class Log(lib.utils._python_dispatch.TorchDispatchMode):
            def __torch_dispatch__(self, func, types, args=(), kwargs=None):
                seen.append(str(func))
                return func(*args, **(kwargs or {}))

        z, seen = base(lib), []
        with Log():
            z.conj()._neg_view().mul_(1j)
        return z, seen[:2]

    on_both(program)
