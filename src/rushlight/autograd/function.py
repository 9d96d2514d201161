"""Operations whose derivative the user writes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from .. import _core
from .._base.generators import vmapped
from .._base.scopes import Setting
from .._core import Node, Tensor
from .._dispatch.callbacks import watched, watchers
from .grad_mode import no_grad

# While `backward` runs, its tensors are unpacked once, however often it asks for them.
_ON_DEMAND = (object(),)


class FunctionCtx(Node):
    """Carries what `backward` needs from `forward`. It is also the function's node in the graph."""

    _forward_cls: type[Function]
    needs_input_grad: tuple[bool, ...] = ()
    to_save: tuple[Tensor | None, ...] = ()
    saved_for_forward: tuple[Tensor | None, ...] = ()
    dirty_tensors: tuple[Tensor, ...] = ()
    non_differentiable: tuple[Tensor, ...] = ()
    materialize_grads = _materialize_non_diff_grads = True
    _is_tensor_input: tuple[bool, ...] = ()
    _gets_zeros: tuple[bool, ...] = ()  # For each output, whether zeros can stand for its missing gradient.
    _backward_count = 0
    _lent: tuple[Any, ...] | None = None

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors`, which raises if one of them is overwritten in between."""
        if not all(isinstance(each, Tensor | None) for each in tensors):
            raise TypeError("save_for_backward(): expected tensors or None; keep anything else as an attribute")
        self.to_save = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors` as `jvp` sees it."""
        if not all(isinstance(each, Tensor | None) for each in tensors):
            raise TypeError("save_for_forward(): expected tensors or None; keep anything else as an attribute")
        self.saved_for_forward = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given, or within `jvp`, what `save_for_forward` was."""
        if self._lent is not None and self._lent is not _ON_DEMAND:
            return self._lent
        saved = self._saved()
        if self._lent is _ON_DEMAND:
            self._lent = saved
        return saved

    @property
    def saved_variables(self) -> tuple[Any, ...]:
        """An old name of `saved_tensors`."""
        import warnings

        warnings.warn("saved_variables is deprecated; use saved_tensors", DeprecationWarning, stacklevel=2)
        return self.saved_tensors

    @property
    def _raw_saved_tensors(self) -> tuple[Any, ...]:
        from ._saved import SavedTensor

        return tuple(SavedTensor(self, [place]) for place in range(self._backward_count))

    def _call_with(self, saved: tuple[Any, ...], method: Callable[..., Any], vectors: Any) -> Any:
        before, self._lent = self._lent, saved
        try:
            return method(self, *vectors)
        finally:
            self._lent = before

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that `forward` wrote to. It must return them too."""
        self.dirty_tensors = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare the outputs through which no gradient flows."""
        self.non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether `backward` gets zeros, as by default, or None for an output that was not used."""
        self.materialize_grads = value

    def _backward(self, grads: list[Tensor | None]) -> list[Any]:
        for index, grad in enumerate(grads):
            if grad is None and self.materialize_grads and self._gets_zeros[index]:
                grads[index] = _core.empty(*self._output_form(index)).zero_()
        returned = self._call_with(_ON_DEMAND, self._forward_cls.backward, grads)
        results, inputs = returned if isinstance(returned, tuple) else (returned,), self._is_tensor_input
        if len(results) < len(inputs) or any(each is not None for each in results[len(inputs) :]):
            raise RuntimeError(f"{self.name()} returned {len(results)} gradients for {len(inputs)} inputs")
        for position, (result, is_tensor) in enumerate(zip(results, inputs, strict=False)):
            if result is not None and not is_tensor:
                raise RuntimeError(f"{self.name()} returned a gradient for input {position}, which is not a tensor")
            if not isinstance(result, Tensor | None):
                raise TypeError(f"{self.name()} returned a {type(result).__name__} as gradient {position}")
        return [result for result, is_tensor in zip(results, inputs, strict=False) if is_tensor]

    def _jvp(self, count: int, saved: tuple[Any, ...], tangents: list[Any]) -> tuple[Any, ...]:
        returned = self._call_with(saved, self._forward_cls.jvp, tangents)
        results = returned if isinstance(returned, tuple) else (returned,)
        if len(results) != count:
            raise RuntimeError(f"jvp() of {self.name()} returned {len(results)} tangents for {count} outputs")
        return results

    def _forget_marks(self) -> None:
        self.to_save = self.saved_for_forward = self.dirty_tensors = self.non_differentiable = ()

    def _record(
        self, inputs: tuple[Any, ...], outputs: tuple[Any, ...], is_recorded: bool, is_dual: bool
    ) -> tuple[Any, ...]:
        """Give `outputs` this node as their history, and their tangents. Return what the caller is to get."""
        given = set(map(id, inputs))
        dirty, constant = set(map(id, self.dirty_tensors)), set(map(id, self.non_differentiable))
        if not dirty.issubset(map(id, outputs)):
            raise RuntimeError(f"{self._forward_cls.__name__} marked a tensor as dirty, but did not return it")
        results: list[Any] = []
        smooth: list[Any] = []  # The results, with None for those that have no derivative.
        place_of: dict[int, int] = {}  # For each tensor that has this node as its history, its first position.
        for place, output in enumerate(outputs):
            key, is_tensor = id(output), isinstance(output, Tensor)
            is_smooth = is_tensor and output.dtype._is_inexact and key not in constant
            if (
                is_tensor
                and key not in dirty
                and (is_dual or output.requires_grad or output._base is not None or key in given)
            ):
                output = _core.detach(output)
            if is_recorded:
                self._add_output(output, is_smooth, is_smooth and key in dirty)
            results.append(output)
            smooth.append(output if is_smooth else None)
            if is_smooth and (key in dirty or key not in given):
                place_of.setdefault(key, place)
        if is_dual:
            from .._kinds.dual_rules import push_through_function

            kept = [results[place_of[id(each)]] if id(each) in place_of else each for each in self.saved_for_forward]
            push_through_function(partial(self._jvp, len(results)), inputs, kept, smooth, self.materialize_grads)
        if is_recorded:
            for saved in self.to_save:
                place = place_of.get(id(saved), -1)
                self._save(saved if place < 0 else results[place], place)
            left_out = () if self._materialize_non_diff_grads else constant
            self._gets_zeros = tuple(isinstance(output, Tensor) and id(output) not in left_out for output in outputs)
            self._backward_count = len(self.to_save)
        self._forget_marks()
        return tuple(results)


class Function:
    """Subclass it with static methods `forward(ctx, ...)` and `backward(ctx, ...)`, and call `apply`.

    Alternatively `forward` takes no `ctx`, and `setup_context(ctx, inputs, output)` saves what is needed.
    `backward` may be named `vjp`.

    Under `vmap` it needs `generate_vmap_rule = True`, if its methods use only operators, or else a static method
    `vmap(info, in_dims, *inputs)` that returns the outputs for the whole batch, and their `out_dims`.
    """

    _node_type: type[FunctionCtx]
    forward: Any
    setup_context: Any = None
    vmap: Any = None
    generate_vmap_rule = False

    def __init_subclass__(cls) -> None:
        cls._node_type = type(f"{cls.__name__}Backward", (FunctionCtx,), {"_forward_cls": cls, "__module__": __name__})
        if "vjp" in vars(cls) and "backward" not in vars(cls):
            cls.backward = vars(cls)["vjp"]  # type: ignore[method-assign]

    def __call__(self, *arguments: Any) -> Any:
        raise RuntimeError(f"a Function is not called through an instance; use {type(self).__name__}.apply(...)")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Return the gradient of each input of `forward`, given that of each output."""
        raise NotImplementedError(f"{ctx._forward_cls.__name__} defines no backward()")

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """Return the tangent of each output of `forward`, given that of each input."""
        raise NotImplementedError(f"{ctx._forward_cls.__name__} defines no jvp(), which the forward mode needs")

    @classmethod
    def _run_forward(cls, ctx: FunctionCtx, inputs: tuple[Any, ...]) -> Any:
        if cls.setup_context is None:
            return cls.forward(ctx, *inputs)
        returned = cls.forward(*inputs)
        cls.setup_context(ctx, inputs, returned)
        return returned

    @classmethod
    def apply(cls, *inputs: Any, **keywords: Any) -> Any:
        """Run `forward`, and record it so that `backward` gives its derivative."""
        if cls.setup_context is not None or keywords:
            inputs = cls._in_order(inputs, keywords)
        for each in inputs if vmapped.levels else ():
            if isinstance(each, Tensor) and each._is_batched:  # It takes the call over, even where overrides are off.
                return each.__torch_function__(Function, (type(each),), (cls, inputs), {})
        ctx = cls._node_type()
        ctx._is_tensor_input = tuple(isinstance(each, Tensor) for each in inputs)
        ctx.needs_input_grad = tuple(isinstance(each, Tensor) and each.requires_grad for each in inputs)
        is_recorded = _core.is_grad_enabled() and any(ctx.needs_input_grad)
        if is_recorded:
            ctx._connect([each for each in inputs if isinstance(each, Tensor)])
        is_dual = _core.may_have_tangents(inputs)
        with Setting(_core.thread_state, grad_enabled=False, tangents_enabled=False) if is_dual else no_grad():
            if watchers:
                returned = watched("function", partial(cls._run_forward, ctx, inputs), ctx, inputs)
            else:
                returned = cls._run_forward(ctx, inputs)
        for written in ctx.dirty_tensors:
            _core.count_write(written, cls.__name__)
        if not is_recorded and not is_dual:
            return returned
        results = ctx._record(inputs, returned if isinstance(returned, tuple) else (returned,), is_recorded, is_dual)
        return results if isinstance(returned, tuple) else results[0]

    @classmethod
    def _in_order(cls, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        import inspect

        context = () if cls.setup_context else (None,)
        bound = inspect.signature(cls.forward).bind(*context, *inputs, **keywords)
        bound.apply_defaults()
        if bound.kwargs:
            raise TypeError(f"{cls.__name__}.apply(): forward() must not have keyword-only parameters")
        return bound.args[len(context) :]


class _Undifferentiable(Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(ctx: Any, grad: Tensor, *causes: Tensor) -> Tensor:
        return grad

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise RuntimeError("a backward() marked once_differentiable cannot be differentiated")


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that cannot itself be differentiated, so that trying to raises."""

    @wraps(backward)
    def run(ctx: Any, *grads: Any) -> Any:
        with no_grad():
            returned = backward(ctx, *grads)
        if not _core.is_grad_enabled():
            return returned
        results = returned if isinstance(returned, tuple) else (returned,)
        return tuple(
            each if each is None else _Undifferentiable.apply(each, *grads, *ctx.saved_tensors) for each in results
        )

    return run
