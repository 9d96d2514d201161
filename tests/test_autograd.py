"""The backward walk, grad modes, hooks and custom functions. Most programs run on both libraries."""

import pytest
import torch as pytorch

import rushlight
from rushlight._dispatch.definitions import operator
from tests.compare import on_both

pytestmark = pytest.mark.filterwarnings("ignore")
both = pytest.mark.parametrize("torch", [rushlight, pytorch], ids=["rushlight", "pytorch"])


@both
def test_gradients_accumulate_into_memory_of_their_own(torch):
    a, b = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    seed = torch.tensor([1.0, 2.0])
    for _ in range(2):
        (a + b).backward(seed)
    assert (a.grad.tolist(), b.grad.tolist(), seed.tolist()) == ([2, 4], [2, 4], [1, 2])


@both
def test_a_gradient_is_laid_out_like_its_leaf(torch):
    leaf = torch.ones(3, 2).t().requires_grad_()
    (leaf.contiguous() * torch.ones(2, 3)).sum().backward()
    assert leaf.grad.stride() == (1, 2)


@both
def test_saved_tensors_are_freed_unless_retained(torch):
    x = torch.ones(2, requires_grad=True)
    loss = (x * x).sum()
    loss.backward(retain_graph=True)
    loss.backward()
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()
    assert x.grad.tolist() == [4, 4]


@both
def test_overwriting_a_saved_tensor_raises_except_through_data(torch):
    x = torch.ones(2, requires_grad=True)
    y = x.exp()
    y.data.mul_(1)
    y.sum().backward(retain_graph=True)
    y.detach()[0].mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_the_error_names_the_node_and_the_write():
    y = rushlight.ones(2, requires_grad=True).exp()
    y.add_(1)
    with pytest.raises(RuntimeError, match=r"ExpBackward0.*add_\(\)"):
        y.sum().backward()


def test_an_operator_without_a_derivative_raises():
    @operator
    def mystery(input: "Tensor") -> "Tensor":  # noqa: F821
        return input * 2

    result = mystery(rushlight.ones(2, requires_grad=True))
    with pytest.raises(NotImplementedError, match=r"mystery\(\) has no derivative"):
        result.sum().backward()


@both
def test_grad_touches_only_what_was_asked_for(torch):
    x, y, unused = (torch.ones(2, requires_grad=True) for _ in range(3))
    middle = x * 3
    loss = (middle * y).sum()
    assert [each.tolist() for each in torch.autograd.grad(loss, [middle, x], retain_graph=True)] == [[1, 1], [3, 3]]
    assert torch.autograd.grad(loss, [x, unused], retain_graph=True, allow_unused=True)[1] is None
    with pytest.raises(RuntimeError):
        torch.autograd.grad(loss, unused, retain_graph=True)
    loss.backward(inputs=[y, middle])
    assert (x.grad, y.grad.tolist(), middle.grad.tolist()) == (None, [3, 3], [1, 1])


def test_higher_derivatives():
    def program(torch):
        x = torch.tensor([0.0, 0.7], dtype=torch.float64, requires_grad=True)
        results = [(x**2 * x.sin()).tanh()]
        for _ in range(4):
            results += torch.autograd.grad(results[-1].sum(), x, create_graph=True)
        results[0].sum().backward(create_graph=True)
        return results, x.grad.requires_grad

    on_both(program)


@both
def test_grad_modes(torch):
    x = torch.ones(1, requires_grad=True)

    @torch.no_grad
    def plain():
        with torch.enable_grad():
            inner = (x * 2).requires_grad
        return inner, (x * 2).requires_grad

    @torch.no_grad()
    def stepwise():
        while True:
            yield torch.is_grad_enabled()

    assert (plain(), next(stepwise()), torch.is_grad_enabled()) == ((True, False), False, True)
    with torch.set_grad_enabled(False):
        assert not (x * 2).requires_grad
    with torch.inference_mode():
        made = x * 2
    assert (made.is_inference(), made.requires_grad, torch.is_grad_enabled()) == (True, False, True)


def test_writes_through_complex_and_overlapping_views():
    def program(torch):
        z = torch.randn(3, 2, dtype=torch.cdouble, requires_grad=True)
        x = torch.randn(6, dtype=torch.double, requires_grad=True)
        w, y = z * 1, x * 1
        w.imag[1:].mul_(x[:2])
        windows = y.unfold(0, 3, 1)
        torch.view_as_complex(y.view(3, 2))[0] = z[0, 0]
        loss = (w * w).abs().sum() + (windows * windows).sum()
        firsts = torch.autograd.grad(loss, [z, x], create_graph=True)
        return firsts, torch.autograd.grad(firsts[0].abs().sum() + firsts[1].pow(2).sum(), [z, x])

    on_both(program, 100)


def test_an_inplace_operator_keeps_the_input_that_it_overwrites():
    x = rushlight.tensor([2.0, 3.0], requires_grad=True)
    y = x * 1
    y.mul_(y)[0].mul_(y[1])
    y.sum().backward()
    assert x.grad.tolist() == [36, 30]


def test_hooks_and_retained_gradients():
    def program(torch):
        seen = []
        x = torch.ones(2, requires_grad=True)
        x.register_hook(lambda grad: grad * 10)
        x.register_post_accumulate_grad_hook(lambda leaf: seen.append(leaf.grad.clone()))
        x.register_hook(lambda grad: grad * 0).remove()
        for _ in range(2):
            y = x[:1] * 3
            y.retain_grad()
            y.register_hook(seen.append)
            y.mul_(5)
            y.grad_fn.register_prehook(lambda grads: (grads[0] * 2,))
            y.grad_fn.register_hook(lambda inputs, outputs: seen.extend([inputs[0], outputs[0]]))
            y.sum().backward()
            seen.extend([y.grad, y.retains_grad])
        return seen

    on_both(program)


def test_inputs_may_be_named():
    def program(torch):
        a, b = torch.ones(2, requires_grad=True), torch.ones(1, requires_grad=True)
        (a * b).sum().backward(inputs={"a": a})
        return torch.autograd.grad((a * b).sum(), {"b": b, "a": a}), a.grad, b.grad

    on_both(program)


def test_custom_functions():
    def program(torch):
        class Cube(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, scale):
                result, sign = scale * x**3, x.sign()
                ctx.save_for_backward(x, result)
                ctx.mark_non_differentiable(sign)
                return result, sign, "note"

            @staticmethod
            def backward(ctx, grad, of_sign, of_note):
                x, result = ctx.saved_tensors
                assert ctx.needs_input_grad == (True, False) and not of_sign.any() and of_note is None
                return grad * 3 * result / x, None

        class Double(torch.autograd.Function):
            @staticmethod
            def forward(x):
                return x.mul_(2)

            @staticmethod
            def setup_context(ctx, inputs, output):
                ctx.mark_dirty(output)

            @staticmethod
            def backward(ctx, grad):
                return grad * 2

        class Reverse(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: x)
            backward = staticmethod(lambda ctx, grad: -grad)

        x = torch.randn(3, dtype=torch.float64, requires_grad=True)
        cubed, sign, _ = Cube.apply(x, 2)
        y = cubed * 1
        Double.apply(y[1:])
        (first,) = torch.autograd.grad(Reverse.apply(y).pow(2).sum(), x, create_graph=True)
        return cubed.grad_fn.name(), sign.requires_grad, first, torch.autograd.grad(first.sum(), x)

    on_both(program)


@both
def test_misbehaving_functions_raise(torch):
    def differentiate(backward, order=1):
        function = type(
            "Odd",
            (torch.autograd.Function,),
            {"forward": staticmethod(lambda ctx, x: x * 2), "backward": staticmethod(backward)},
        )
        x = torch.ones(2, requires_grad=True)
        (first,) = torch.autograd.grad(function.apply(x).pow(2).sum(), x, create_graph=order > 1)
        first.sum().backward()

    for backward in lambda ctx, grad: (grad, grad), lambda ctx, grad: torch.ones(5):
        with pytest.raises(RuntimeError, match=r"gradient|broadcast"):
            differentiate(backward)
    with pytest.raises(RuntimeError, match="once_differentiable"):
        differentiate(torch.autograd.function.once_differentiable(lambda ctx, grad: grad * 2), 2)


def test_subclasses_and_overrides():
    def program(torch):
        class Tagged(torch.Tensor):
            pass

        class Logged(torch.Tensor):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                if func in (torch.exp, torch.Tensor.sum, torch.cat):
                    calls.append(func.__name__)
                return super().__torch_function__(func, types, args, kwargs)

        class Duck:
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                return "quack" if func is torch.add else NotImplemented

        calls = []
        x = torch.ones(2, requires_grad=True)
        tagged = (x.as_subclass(Tagged) * 3)[0]
        tagged.backward()
        torch.cat([x, torch.exp(Logged([1.0]))]).sum()
        with pytest.raises(TypeError):
            torch.mul(x, Duck())
        return type(tagged).__name__, x.grad, calls, torch.add(x, Duck()), repr(Tagged([1.0]))

    on_both(program)


@pytest.mark.parametrize("name", ["eq_", "lt_", "logical_and_"])
def test_a_comparison_in_place_blocks_the_gradient(name):
    x = rushlight.ones(3, requires_grad=True)
    getattr(x.clone(), name)(rushlight.ones(3)).sum().backward()
    assert x.grad.tolist() == [0, 0, 0]


def test_anomaly_detection_names_the_first_derivative_that_gives_nan():
    def program(library):
        x = library.tensor([0.0, 1.0], requires_grad=True)
        with library.autograd.detect_anomaly():
            x[1:].sqrt().sum().backward()
            with pytest.raises(RuntimeError, match=r"SqrtBackward0'? returned nan"):
                (0 * x[:1].sqrt()).sum().backward()
            states = [library.is_anomaly_enabled()]
            with library.autograd.set_detect_anomaly(False):
                (0 * x.sqrt()).sum().backward()
        return x.grad, states, library.is_anomaly_enabled()

    on_both(program)


@both
def test_a_function_may_name_its_backward_vjp(torch):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 3

        @staticmethod
        def vjp(ctx, grad):
            return grad * 3

    x = torch.ones(2, requires_grad=True)
    Triple.apply(x).sum().backward()
    assert x.grad.tolist() == [3, 3]
