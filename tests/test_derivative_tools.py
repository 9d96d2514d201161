"""`autograd.functional`, the gradient checkers, batched gradients and `Variable`."""

import importlib

import pytest
import torch as pytorch

import rushlight
from tests.compare import on_both

pytestmark = pytest.mark.filterwarnings("ignore")
both = pytest.mark.parametrize("torch", [rushlight, pytorch], ids=["rushlight", "pytorch"])


def several(x, y, unused):
    return (x @ y).sin(), y.exp().sum(), y.detach()


def scalar(x, y, unused):
    return (x @ y).sin().sum() + unused.sum()


@pytest.mark.parametrize("name", ["vjp", "jvp", "jacobian", "hessian", "hvp", "vhp"])
@pytest.mark.parametrize("create_graph", [False, True])
def test_functional_derivatives(name, create_graph):
    def program(torch):
        derive = getattr(torch.autograd.functional, name)
        inputs = tuple(torch.randn(shape, requires_grad=True) for shape in [(2, 3), (3,), (1,)])
        like = several(*inputs) if name == "vjp" else inputs
        vectors = [tuple(torch.rand(each.shape) for each in like)] if len(name) == 3 else []
        with torch.no_grad():
            results = derive(scalar if "h" in name else several, inputs, *vectors, create_graph=create_graph)
        first = results[1][0] if vectors else results[0][0]
        higher = torch.autograd.grad(first.square().sum(), inputs[:2]) if create_graph else first.requires_grad
        return results, higher, derive(lambda x: x**3, torch.tensor([2.0]))

    on_both(program)


@both
def test_functional_derivatives_refuse_bad_calls(torch):
    functional, x = torch.autograd.functional, torch.ones(2)
    with pytest.raises(RuntimeError):
        functional.jacobian(lambda a, b: a * 2, (x, x), strict=True)
    with pytest.raises(RuntimeError):
        functional.hessian(torch.sum, x, strict=True)
    with pytest.raises(RuntimeError):
        functional.hessian(torch.sin, x)
    with pytest.raises(RuntimeError):
        functional.vjp(torch.sin, x)
    with pytest.raises(RuntimeError):
        functional.jvp(torch.sin, x, torch.ones(3))
    with pytest.raises(TypeError):
        functional.jacobian(torch.sin, [x])


def test_batched_gradients():
    def program(torch):
        x, unused = torch.randn(3, requires_grad=True), torch.ones(1, requires_grad=True)
        y = x.exp().cumsum(0)
        return torch.autograd.grad(y, (x, unused), torch.randn(4, 3), allow_unused=True, is_grads_batched=True)

    on_both(program)


@both
@pytest.mark.parametrize("fast_mode", [False, True])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_checkers_accept_right_gradients(torch, dtype, fast_mode):
    x = torch.randn(3, 2, dtype=getattr(torch, dtype)).T.requires_grad_()
    y, before = torch.randn(3, dtype=torch.float64, requires_grad=True), x.clone()

    def function(x, power, y):
        return (x * y) ** power, x.abs().sum(), y.argmax()

    assert torch.autograd.gradcheck(function, (x, 2, y), fast_mode=fast_mode)
    assert torch.autograd.gradgradcheck(function, (x, 2, y), fast_mode=fast_mode)
    assert torch.equal(x, before)


@both
@pytest.mark.parametrize("fast_mode", [False, True])
def test_the_checkers_find_wrong_gradients(torch, fast_mode):
    def squaring(rule, materializes=True):
        class Square(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                ctx.set_materialize_grads(materializes)
                return x * x

            @staticmethod
            def backward(ctx, grad):
                return rule(grad, *ctx.saved_tensors)

        return Square.apply

    x, autograd = torch.tensor([1.0, 2.0], dtype=torch.float64, requires_grad=True), torch.autograd
    options = {"fast_mode": fast_mode, "raise_exception": False}
    unconjugated, flat = squaring(lambda grad, x: 2 * grad * x), squaring(lambda grad, x: 2 * grad * x.detach())
    assert autograd.gradcheck(unconjugated, x, **options)
    assert not autograd.gradcheck(unconjugated, (x * (1 + 1j)).detach().requires_grad_(), **options)
    assert autograd.gradcheck(flat, x, **options)
    assert not autograd.gradgradcheck(flat, x, **options)
    assert not autograd.gradcheck(lambda x: x.detach() * 2, x, **options)
    assert not autograd.gradcheck(squaring(lambda grad, x: (grad * x * 2) + torch.rand(2) * 1e-7), x, **options)
    with pytest.raises((RuntimeError, TypeError)):
        autograd.gradcheck(squaring(lambda grad, x: grad * x * 2, False), x)
    error = importlib.import_module(f"{torch.__name__}.autograd.gradcheck").GradcheckError
    with pytest.raises(error, match="Jacobian mismatch for output 0 with respect to input 0"):
        autograd.gradcheck(squaring(lambda grad, x: grad * x), x, fast_mode=fast_mode)
    with pytest.raises(ValueError):
        autograd.gradcheck(torch.sin, x.detach())


def doubling(torch, backward=lambda grad: grad * 2, jvp=lambda tangent: tangent * 2):
    rules = {"backward": lambda ctx, grad: backward(grad), "jvp": lambda ctx, tangent: jvp(tangent)}
    methods = {"forward": lambda x: x * 2, "setup_context": lambda ctx, inputs, output: None, **rules}
    return type("Double", (torch.autograd.Function,), {name: staticmethod(methods[name]) for name in methods}).apply


@both
@pytest.mark.parametrize("fast_mode", [False, True])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_checkers_accept_right_tangents_and_batches(torch, dtype, fast_mode):
    x = torch.randn(2, 3, dtype=getattr(torch, dtype), requires_grad=True)
    y = torch.randn(3, dtype=torch.float64, requires_grad=True)

    def function(x, power, y):
        return (x.conj_physical() * y) ** power, y.sin().sum(), y.argmax()

    options = {"fast_mode": fast_mode, "check_batched_grad": True}
    forward = {"check_forward_ad": True, "check_batched_forward_grad": True}
    assert torch.autograd.gradcheck(function, (x, 2, y), **options, **forward)
    assert torch.autograd.gradcheck(doubling(torch), x, **options, **forward)
    assert torch.autograd.gradgradcheck(function, (x, 2, y), check_fwd_over_rev=True, **options)


@both
@pytest.mark.parametrize("fast_mode", [False, True])
def test_the_checkers_check_each_mode_only_when_asked(torch, fast_mode):
    def passes(function, **options):
        x = torch.randn(3, dtype=torch.float64, requires_grad=True)
        return torch.autograd.gradcheck(function, x, fast_mode=fast_mode, raise_exception=False, **options)

    def unbatchable(vector):
        return torch.tensor(vector.tolist(), dtype=vector.dtype) * 2

    assert passes(doubling(torch, jvp=torch.neg))
    assert not passes(doubling(torch, jvp=torch.neg), check_forward_ad=True)
    assert passes(doubling(torch, backward=torch.neg), check_forward_ad=True, check_backward_ad=False)
    assert passes(doubling(torch, unbatchable, unbatchable), check_forward_ad=True)
    assert not passes(doubling(torch, backward=unbatchable), check_batched_grad=True)
    assert not passes(doubling(torch, jvp=unbatchable), check_forward_ad=True, check_batched_forward_grad=True)
    for senseless in {"check_backward_ad": False}, {"check_batched_forward_grad": True}:
        with pytest.raises(AssertionError):
            passes(torch.sin, **senseless)


@both
def test_a_variable_is_a_leaf_on_the_same_memory(torch):
    x = torch.ones(2, requires_grad=True) * 2
    variable = torch.autograd.Variable(x, requires_grad=True)
    assert (variable.is_leaf, variable.requires_grad, variable.data_ptr()) == (True, True, x.data_ptr())
    assert isinstance(x, torch.autograd.Variable)
    with pytest.raises(TypeError):
        torch.autograd.Variable([1])
