"""Operators that are defined through `library`."""

import gc
from collections.abc import Sequence
from importlib import import_module

import numpy
import pytest
import torch as pytorch

import rushlight as torch
from rushlight import Tensor
from rushlight.utils._python_dispatch import TorchDispatchMode

from .compare import on_both

BOTH = torch, pytorch


def sine(library, name):
    """Its kernel and its derivative's are NumPy's, so that nothing can see through them."""

    def kernel(x, scale=1.0):
        return library.from_numpy(numpy.asarray(numpy.sin(x.detach().numpy()) * scale))

    def setup(ctx, inputs, output):
        ctx.save_for_backward(inputs[0])
        ctx.scale = inputs[1]

    op = library.library.custom_op(
        f"cases::{name}", kernel, mutates_args=(), schema="(Tensor x, float scale=1.) -> Tensor"
    )
    op.register_autograd(lambda ctx, grad: (grad * ctx.saved_tensors[0].cos() * ctx.scale, None), setup_context=setup)
    return op


def test_schemas_are_inferred_as_pytorch_does():
    def inferred(library):
        T, number = library.Tensor, int | float | bool

        def many(
            x: T, a: T | None, b: list[T], c: Sequence[T | None], d: list[int], e: list[float] | None = None,
            n: int = 1, s: str = "a", kind: library.dtype = library.float16, k: number = 2.0, *, z: bool = True,
        ) -> tuple[T, list[T], int]: ...  # fmt: skip

        def none(x: T, n: int) -> None: ...

        infer = library.library.infer_schema
        op = library.library.custom_op("cases::many", many, mutates_args=["x"])
        defaults = [each.default_value for each in op._opoverload._schema.arguments[5:8]]
        return infer(many, mutates_args=[*"xabc"]), infer(none, mutates_args="unknown", op_name="f"), defaults

    assert inferred(torch) == inferred(pytorch)


def test_what_has_no_schema_is_refused():
    def unannotated(x) -> Tensor: ...
    def variadic(*x: Tensor) -> Tensor: ...
    def mapping(x: dict) -> Tensor: ...
    def fine(x: Tensor, n: int) -> Tensor: ...

    for function, written in (
        (unannotated, ()),
        (variadic, ()),
        (mapping, ()),
        (fine, ["n"]),
        (fine, ["y"]),
        (fine, "x"),
    ):
        with pytest.raises(ValueError, match="infer_schema"):
            torch.library.custom_op("cases::refused", function, mutates_args=written)
    with pytest.raises(ValueError, match="mutates_args"):
        torch.library.custom_op("cases::refused", fine, mutates_args=["x"], schema="(Tensor x, int n) -> Tensor")


@pytest.mark.parametrize("library", BOTH)
def test_arguments_and_results_are_checked(library):
    def define(name, kernel):
        return library.library.custom_op(f"cases::{name}", kernel, mutates_args=(), schema="(Tensor x) -> Tensor")

    x = library.ones(2)
    for call in (
        lambda: define("a", lambda x: x + 1)(3),
        lambda: define("b", lambda x: x + 1)(x, x),
        lambda: define("c", lambda x: 3)(x),
        lambda: define("d", lambda x: x)(x),
        lambda: define("e", lambda x: x.view(-1))(x),
    ):
        with pytest.raises(RuntimeError):
            call()


@pytest.mark.parametrize("library", BOTH)
def test_a_declared_write_counts_even_through_numpy(library):
    fill = library.library.custom_op(
        "cases::fill", lambda x: x.numpy().fill(3), mutates_args=["x"], schema="(Tensor(a!) x) -> ()"
    )
    weight, x = library.ones(2, requires_grad=True), library.ones(2)
    product = weight * x
    assert fill(x) is None and x._version == 1 and x.tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="inplace"):
        product.sum().backward()
    with pytest.raises(RuntimeError, match="non-functional"):
        fill.register_autograd(lambda ctx, grad: grad)


def test_a_write_never_leaves_a_wrong_history():
    @torch.library.custom_op("cases::double_", mutates_args=["x"])
    def declared(x: Tensor) -> None:
        x.mul_(2)

    @torch.library.custom_op("cases::sly", mutates_args=())
    def undeclared(x: Tensor) -> Tensor:
        return x.mul_(2).clone()

    leaf = torch.ones(2, requires_grad=True)
    for part in lambda x: x, lambda x: x[0]:
        declared(part(x := leaf * 1))
        with pytest.raises(RuntimeError, match="no derivative"):
            x.sum().backward()
    with pytest.raises(RuntimeError, match="schema does not say so"):
        undeclared(leaf * 1)


def test_an_undeclared_alias_becomes_a_copy():
    with torch.library._scoped_library("aliases", "DEF") as space:
        space.define("same(Tensor x) -> Tensor")
        space.impl("same", lambda x: x, "CPU")
        torch.library.register_autograd("aliases::same", lambda ctx, grad: grad)
        leaf = torch.ones(2, requires_grad=True)
        x = leaf * 1
        total = torch.ops.aliases.same(x).mul_(5) + x
        total.sum().backward()
    assert total.tolist() == leaf.grad.tolist() == [6, 6]
    assert not hasattr(torch.ops.aliases, "same")


def test_a_result_is_no_view_of_what_the_kernel_made():
    op = torch.library.custom_op(
        "cases::flat", lambda x: (x + 1).view(-1), mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    weight = torch.ones(2, requires_grad=True)
    op(torch.ones(1, 2)).mul_(weight).sum().backward()
    assert weight.grad.tolist() == [2, 2]


def test_overloads_and_keys():
    def program(library):
        class Tripled(library.autograd.Function):
            forward = staticmethod(lambda ctx, x: packet.steep(x.detach()))
            backward = staticmethod(lambda ctx, grad: 3 * grad)

        def steep(x):
            if x.requires_grad:
                return Tripled.apply(x)
            with library._C._AutoDispatchBelowAutograd():
                return packet.steep(x)

        space = library.library.Library("overloads", "DEF")
        space.impl("f.count", lambda x, n: (x * n, n), "CPU")
        space.define("f.count(Tensor x, int n) -> (Tensor, int)")
        space.define("f.text(Tensor x, str s) -> Tensor[]")
        space.define("f.steep(Tensor x) -> Tensor")
        library.library.impl(space, "f.text", "CompositeImplicitAutograd")(lambda x, s: [x + len(s), x * x])
        space.impl("f.steep", lambda x: x + 1, "CPU")
        space.impl("f.steep", steep, "Autograd")
        with pytest.raises(RuntimeError, match="multiple times"):
            space.define("f.text(Tensor x) -> Tensor")
        packet, x = library.ops.overloads.f, library.randn(3, requires_grad=True)
        assert sorted(packet.overloads()) == ["count", "steep", "text"] and str(packet.text) == "overloads.f.text"
        (packet(x, "ab")[1] + packet(x)).sum().backward()
        return packet(x.detach(), 2), packet(x, "abc"), x.grad

    on_both(program)


def test_a_factory_runs_on_the_device_that_it_is_given():
    @torch.library.custom_op("cases::make", mutates_args=(), device_types="cpu")
    def make(dtype: torch.dtype = torch.float16, device: torch.device = "cpu") -> Tensor:
        return torch.ones(1, dtype=dtype, device=device)

    make.register_fake(lambda dtype, device: torch.empty(2, dtype=dtype, device=device))
    assert make().dtype is torch.float16 and make(torch.int8).dtype is torch.int8 and len(make(device="meta")) == 2


def test_a_name_is_free_once_its_library_is_gone():
    for factor in 2, 3:
        space = torch.library.Library("again", "DEF")
        space.define("f(Tensor x) -> Tensor")
        space.impl("f", lambda x, factor=factor: x * factor)
        assert torch.ops.again.f(torch.ones(())) == factor
        del space
        gc.collect()


def test_aten_is_closed():
    for attempt in (
        lambda: torch.library.Library("aten", "IMPL"),
        lambda: torch.library.impl("aten::add.Tensor", "cpu", print),
        lambda: torch.library.register_kernel(torch.ops.aten.sin.default, "cpu", print),
    ):
        with pytest.raises(NotImplementedError, match="aten"):
            attempt()


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("has_rule", [False, True])
def test_vmap(has_rule):
    def program(library):
        op, calls = sine(library, f"mapped{has_rule}"), []
        if has_rule:
            op.register_vmap(lambda info, dims, x, scale: (calls.append(info.batch_size) or op(x, scale), dims[0]))
        x = library.randn(2, 3, 4, requires_grad=True)
        result = library.vmap(library.vmap(lambda row: op(row, 2.0), 1))(x)
        return result.detach(), library.autograd.grad(result.sum(), x), calls

    on_both(program)


def test_what_can_stand_for_a_number():
    op, x = sine(torch, "numbers"), torch.ones(2)
    assert op(x, 2).tolist() == op(x, torch.tensor(2.0)).tolist() == op(x, scale=numpy.float32(2)).tolist()


def test_per_sample_gradients():
    op, x = sine(torch, "per_sample"), torch.randn(3, 2)
    torch.testing.assert_close(torch.vmap(torch.func.grad(lambda row: op(row).sum()))(x), x.cos())


def test_the_forward_mode_raises():
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(sine(torch, "dual"), (torch.ones(2),), (torch.ones(2),))


def test_autocast():
    def program(library):
        op = library.library.custom_op("cases::square", lambda x: x @ x, mutates_args=(), schema="(Tensor x) -> Tensor")
        x = library.ones(2, 2)
        with library.autocast("cpu"):
            before = op(x)
            op.register_autocast("cpu", library.float16)
            return before, op(x)

    on_both(program)


def test_everything_sees_one_operator():
    def seen_by(library):
        op, seen = sine(library, "seen"), []

        def note(self, func, types, args=(), kwargs=None):
            seen.append((str(func), len(args)))
            return func(*args, **(kwargs or {}))

        class Noting(library.Tensor):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                seen.append(str(func))
                return super().__torch_function__(func, types, args, kwargs)

        below = import_module(f"{library.__name__}.utils._python_dispatch").TorchDispatchMode
        x = library.ones(2, requires_grad=True)
        for base, name in (library.overrides.TorchFunctionMode, "__torch_function__"), (below, "__torch_dispatch__"):
            with type("Mode", (base,), {name: note})():
                op(x, 2.0), library.ops.cases.seen(x, scale=1.0)
        assert type(op(x.as_subclass(Noting))) is Noting
        with library.profiler.profile() as profile:
            op(x.detach())
        return seen, [each.count for each in profile.key_averages() if each.key == "cases::seen"]

    assert seen_by(torch) == seen_by(pytorch)


def test_a_rule_for_one_mode():
    class Mode(TorchDispatchMode):
        pass

    op, x = sine(torch, "ruled"), torch.ones(2)
    op.register_torch_dispatch(Mode, lambda mode, func, types, args, kwargs: args[0] + isinstance(mode, Mode))
    with Mode():
        result = op(x)
    assert result.tolist() == [2, 2]


def test_stop_at_nan_names_the_operator():
    op = torch.library.custom_op("cases::spoiling", torch.log, mutates_args=(), schema="(Tensor x) -> Tensor")
    with pytest.raises(torch.debug.NonFiniteError, match=r"cases\.spoiling"), torch.debug.stop_at_nan():
        op(-torch.ones(2))


def test_opcheck():
    op, x = sine(torch, "checked"), torch.ones(2, requires_grad=True)
    op.register_fake(lambda x, scale: torch.empty_like(x))
    assert set(torch.library.opcheck(op, (x,)).values()) == {"SUCCESS"}

    @torch.library.custom_op("cases::faulty", mutates_args=())
    def faulty(x: Tensor) -> Tensor:
        x.numpy().fill(2)
        return x + 1

    faulty.register_fake(lambda x: x.new_empty(7))
    assert "SUCCESS" not in torch.library.opcheck(faulty, (x,), raise_exception=False).values()
