"""The graph as programs see it: saved values, edges, hooks on several tensors, and the running pass."""

import gc
import weakref

import pytest
import torch

import rushlight as rl
from tests.compare import assert_same, on_both

both = pytest.mark.parametrize("lib", [rl, torch], ids=["rushlight", "pytorch"])


def leaf(lib, *shape):
    return lib.randn(shape).requires_grad_()


SAVED = {
    "a * b": "self other",
    "a * 2": "self other",
    "a * b.detach()": "self other",
    "a / b": "self other",
    "a.add(b, alpha=2)": "alpha",
    "a ** 3": "self exponent",
    "a.exp()": "result",
    "a.relu()": "result",
    "a.softmax(1)": "result dim",
    "a.sum(1)": "dim",
    "a.max(1).values": "indices dim",
    "a.transpose(0, 1)": "dim0 dim1",
    "a @ b": "self mat2",
    "a @ b[0]": "self vec",
    "a[0] @ b[0]": "self tensor",
    "a[None].bmm(b[None])": "self mat2",
    "a.addmm(a, b)": "mat1 mat2 alpha beta",
    "F.linear(a, b, b[0])": "mat1 mat2",
    "F.linear(a, b)": "self mat2",
    "F.conv2d(a[None, None], b[None, None])": "input weight",
    "F.layer_norm(a, (3,), b[0])": "input weight",
    "F.batch_norm(a, None, None, b[0], training=True)": "input weight",
    "F.max_pool2d(a[None, None], 2)": "result1",
    "F.mse_loss(a, b)": "self target reduction",
    "F.gelu(a)": "self approximate",
    "a.where(a > 0, b)": "condition",
    "a.gather(0, (a > 0).long())": "index dim",
    "a.clone().mul_(b)": "other",
}


@pytest.mark.parametrize("source", SAVED)
def test_saved_values_are_pytorchs(source):
    def saved(lib):
        node = eval(source, {"a": leaf(lib, 3, 3), "b": leaf(lib, 3, 3), "F": lib.nn.functional}).grad_fn
        listed = [name for name in dir(node) if name.startswith("_saved_")]
        assert all(hasattr(node, name) for name in listed)
        assert {f"_saved_{name}" for name in SAVED[source].split()} <= set(listed)
        return [getattr(node, f"_saved_{name}") for name in SAVED[source].split()]

    on_both(saved)


@both
def test_a_node_has_only_its_own_saved_values(lib):
    a = leaf(lib, 2)
    assert (a * a).grad_fn._saved_self is a
    result = a.exp()
    assert not hasattr(result.grad_fn, "_saved_other") and "_saved_other" not in dir(result.grad_fn)
    with lib.no_grad():
        assert result.grad_fn._saved_result.grad_fn is result.grad_fn


@both
def test_a_freed_or_overwritten_value_raises(lib):
    freed, overwritten = leaf(lib, 2).exp(), leaf(lib, 2).exp()
    node = overwritten.grad_fn
    freed.sum().backward()
    overwritten.add_(1)
    with pytest.raises(RuntimeError, match="second time"):
        _ = freed.grad_fn._saved_result
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        _ = node._saved_result


@both
@pytest.mark.parametrize(("compute", "name"), [(lambda a, b: a / b, "other"), (lambda a, b: (a + b).exp(), "result")])
def test_hooks_on_one_saved_tensor(lib, compute, name):
    a, b, packed = leaf(lib, 3), leaf(lib, 3) * 1, []
    expected = lib.autograd.grad(compute(a, b).sum(), (a, b))
    result = compute(a, b)
    raw = getattr(result.grad_fn, f"_raw_saved_{name}")
    raw.register_hooks(lambda tensor: packed.append(1) or tensor.tolist(), lib.tensor)
    with pytest.raises(RuntimeError, match="hooks"):
        raw.register_hooks(lambda tensor: tensor, lambda tensor: tensor)
    b.detach().zero_()
    found = lib.autograd.grad(result.sum(), (a, b), create_graph=True)
    assert packed == [1] and all(map(lib.allclose, found, expected)) and found[1].requires_grad


@both
def test_a_functions_context(lib):
    class Square(lib.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx._saved_self = "its own"
            return x * x

        @staticmethod
        def backward(ctx, grad):
            with pytest.warns(DeprecationWarning):
                return 2 * grad * ctx.saved_variables[0]

    x = lib.ones(2, requires_grad=True)
    y = Square.apply(x * x)
    assert y.grad_fn._saved_self == "its own"
    y.grad_fn._raw_saved_tensors[0].register_hooks(lambda tensor: tensor * 5, lambda tensor: tensor)
    y.sum().backward()
    assert x.grad.tolist() == [20, 20]


def test_calling_a_node_and_its_facts():
    def program(lib):
        a, b = leaf(lib, 2, 3), leaf(lib, 3)
        first, second = a.exp().grad_fn, a.mul(b.expand(2, 3)).grad_fn
        accumulator, grad = first.next_functions[0][0], lib.randn(2, 3)
        assert first._sequence_nr() < second._sequence_nr() < accumulator._sequence_nr() and first.requires_grad
        with pytest.raises(TypeError):
            first()
        form = first._input_metadata[0]
        return (
            first(grad),
            second(grad),
            second(None),
            a[0].grad_fn(b),
            accumulator(grad),
            a.grad,
            form.shape,
            form.dtype,
        )

    on_both(program)


def test_edges_as_outputs_and_inputs():
    def program(lib):
        edge_of = lib.autograd.graph.get_gradient_edge
        a, b = leaf(lib, 3), leaf(lib, 3)
        middle = a * b
        before, (_, second) = edge_of(middle), middle.sin_().split([1, 2])
        loss, seed = (second**2).sum(), lib.randn(2)
        found = [
            lib.autograd.grad(loss, before, retain_graph=True),
            lib.autograd.grad(edge_of(loss), (edge_of(a), edge_of(second), b), retain_graph=True),
            lib.autograd.grad([edge_of(second)], [before], [seed], retain_graph=True),
        ]
        lib.autograd.backward(lib.autograd.graph.GradientEdge(second.grad_fn, 1), seed, inputs=[edge_of(a)])
        return found, a.grad, b.grad

    on_both(program)


@both
def test_bad_edges(lib):
    edge_of, a = lib.autograd.graph.get_gradient_edge, leaf(lib, 3)
    with pytest.raises(RuntimeError, match="require"):
        edge_of(lib.ones(1))
    for grad in None, lib.ones(2):
        with pytest.raises(RuntimeError):
            lib.autograd.grad(edge_of(a * 2), a, grad)


@pytest.mark.parametrize("mode", ["all", "any"])
def test_multi_grad_hooks(mode):
    def program(lib):
        a, b, seen = leaf(lib, 2), leaf(lib, 2), []
        c, (used, unused) = a * 2, (a * b).unbind()
        watched = (a, b, c, unused, used) if mode == "all" else (a, b, c, used, lib.ones(1))
        handle = lib.autograd.graph.register_multi_grad_hook(watched, seen.append, mode=mode)
        c.sum().backward(retain_graph=True)
        (c * used).sum().backward(retain_graph=True)
        (c * b).sum().backward(inputs=[a], retain_graph=True)
        handle.remove()
        c.sum().backward()
        assert len(seen) == 3
        return seen

    on_both(program)


def test_a_multi_grad_hook_serves_grad_and_holds_nothing():
    a, b, seen = leaf(rl, 2), leaf(rl, 2), []
    c = a * b
    rl.autograd.graph.register_multi_grad_hook((a, b, c), seen.append)
    assert_same(rl.autograd.grad(c.sum(), a), seen[0][0])
    assert seen[0][1] is None
    gc.disable()
    try:
        references = weakref.ref(a), weakref.ref(c.grad_fn)
        del a, c
        assert [each() for each in references] == [None, None]
    finally:
        gc.enable()
    with pytest.raises(ValueError, match="mode"):
        rl.autograd.graph.register_multi_grad_hook((b,), print, mode="some")


def test_callbacks_run_when_their_own_pass_ends():
    def program(lib):
        queue, events = lib.autograd.Variable._execution_engine.queue_callback, []

        def nested(grad):
            queue(lambda: (events.append(("outer", lib.is_grad_enabled())), queue(lambda: events.append("later"))))
            with lib.enable_grad():
                inner = leaf(lib)
                inner.register_hook(lambda grad: queue(lambda: events.append("inner")))
                (inner * 2).backward()
            events.append("returned")

        outer = leaf(lib)
        outer.register_hook(nested)
        (outer * 2).backward()
        with pytest.raises(RuntimeError):
            queue(print)
        return events

    on_both(program)


@both
def test_questions_about_the_running_pass(lib):
    a, b, seen = leaf(lib), leaf(lib), []
    left, right = a.exp(), b.sin()
    product = left * right

    def look(grads):
        reached = [lib._C._will_engine_execute_node(each.grad_fn) for each in (left, right)]
        seen.append((lib._C._current_graph_task_id(), lib._C._current_autograd_node(), reached))

    product.grad_fn.register_prehook(look)
    product.backward(retain_graph=True)
    product.backward(inputs=[a])
    assert [each[1:] for each in seen] == [(product.grad_fn, [True, True]), (product.grad_fn, [True, False])]
    assert -1 < seen[0][0] < seen[1][0]
    assert (lib._C._current_graph_task_id(), lib._C._current_autograd_node()) == (-1, None)
    with pytest.raises(RuntimeError):
        lib._C._will_engine_execute_node(left.grad_fn)


@pytest.mark.parametrize("write", ["b.sin_()", "b[0].zero_()", "b[1] = 5", "lib.add(a.detach(), 1, out=b.detach())"])
def test_saved_tensors_may_be_overwritten_on_request(write):
    a = leaf(rl, 3)
    with rl.autograd.graph.allow_mutation_on_saved_tensors():
        b = a.clone()
        loss = (b**2).exp().add_(1).sum()
        exec(write, {"a": a, "b": b, "lib": rl})
        loss.backward()
        with pytest.raises(RuntimeError, match="nested"), rl.autograd.graph.allow_mutation_on_saved_tensors():
            pass
    assert_same(a.grad, 2 * a * (a**2).exp())
