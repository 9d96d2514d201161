"""Takes a custom operator through autograd and `vmap`, as an `autograd.Function` of the leaves of its arguments."""

from __future__ import annotations

from typing import Any

import rushlight

from .. import _core
from .._core import Tensor
from ..autograd import Function
from ..utils._pytree import tree_flatten, tree_leaves, tree_map, tree_map_only


class _Call:
    """How the flat inputs and outputs of the function are nested for the operator."""

    def __init__(self, op: Any, form: Any) -> None:
        self.op, self.form, self.is_recorded = op, form, _core.is_grad_enabled()
        self.result_form: Any = None

    def flattened(self, results: Any) -> tuple[Any, ...]:
        leaves, self.result_form = tree_flatten(results)
        return tuple(leaves)

    def results(self, leaves: Any) -> Any:
        return self.result_form.unflatten(leaves[: self.result_form.num_leaves])


def call_through(op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    leaves, form = tree_flatten((arguments, keywords))
    call = _Call(op, form)
    return call.results(op.function.apply(call, *leaves))


def function_for(op: Any) -> type[Function]:
    return type(f"GeneratedBackwardFor_{str(op).replace('.', '_')}", (_Recorded,), {})


def _has_history(tensor: Tensor) -> bool:
    return (tensor if tensor._base is None else tensor._base).grad_fn is not None


def _run_guarded(op: Any, arguments: Any, keywords: Any, inputs: list[Tensor], written: list[Tensor]) -> Any:
    """A write or an alias that autograd does not know of would make gradients wrong."""
    memory, declared = {each.untyped_storage() for each in inputs}, {each.untyped_storage() for each in written}
    read = [each for each in inputs if each.untyped_storage() not in declared and not each.is_inference()]
    versions = [each._version for each in read]
    results = op.run(arguments, keywords)
    if any(each.requires_grad and each._version != version for each, version in zip(read, versions, strict=True)):
        raise RuntimeError(f"{op._name} wrote to a tensor that requires gradients, but its schema does not say so")

    def unshared(result: Tensor) -> Tensor:
        if result.untyped_storage() in memory - declared:
            return result.clone()
        memory.add(result.untyped_storage())
        return result

    return tree_map_only(Tensor, unshared, results)


class _Recorded(Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *leaves: Any) -> Any:
        op, (arguments, keywords) = call.op, call.form.unflatten(leaves)
        inputs, written = [each for each in leaves if isinstance(each, Tensor)], op.written(arguments, keywords)
        results = _run_guarded(op, arguments, keywords, inputs, written)
        ctx._call = call
        if op.setup_context and call.is_recorded:
            needs, _ = call.form.unflatten(ctx.needs_input_grad[1:])
            ctx.needs_input_grad = tuple(
                need if isinstance(value, Tensor) or any(tree_leaves(need)) else False
                for need, value in zip(needs, arguments, strict=True)
            )
            extra = {"keyword_only_inputs": keywords} if keywords else {}
            op.setup_context(ctx=ctx, inputs=arguments, output=results, **extra)
        # Their old history no longer describes them.
        outputs, dirty = call.flattened(results), [each for each in written if _has_history(each)]
        ctx.mark_dirty(*dirty)
        return *outputs, *(each for each in dirty if not any(each is output for output in outputs))

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        call, op = ctx._call, ctx._call.op
        if op.backward is None:
            raise RuntimeError(f"{op._name} has no derivative; give it one with register_autograd()")
        nested = call.results(grads)
        returned = op.backward(ctx, *nested) if isinstance(nested, tuple) else op.backward(ctx, nested)
        results = list(returned) if isinstance(returned, tuple) else [returned]
        positional, named = call.form.children()
        forms = positional.children()
        # Like a call, the derivative may leave out the last parameters that have defaults.
        if all(each.has_default_value() and "Tensor" not in each.type for each in op._schema.arguments[len(results) :]):
            results += [None] * (len(forms) - len(results))
        if len(results) != len(forms):
            raise RuntimeError(f"the derivative of {op._name} gave {len(results)} results for {len(forms)} inputs")
        leaves: list[Any] = [None]
        for result, form in zip(results, forms, strict=True):
            found = [None] * form.num_leaves if result is None else tree_leaves(result)
            if len(found) != form.num_leaves:
                raise RuntimeError(f"the derivative of {op._name} gave {len(found)} results for {form.num_leaves}")
            leaves += found
        return *leaves, *[None] * named.num_leaves

    @staticmethod
    def vmap(info: Any, in_dims: tuple[Any, ...], call: _Call, *leaves: Any) -> Any:
        op, dims = call.op, in_dims[1:]
        if op.batching_rule is None:
            outputs = call.flattened(_sample_by_sample(call, info.batch_size, dims, leaves))
            return outputs, tuple(0 if isinstance(each, Tensor) else None for each in outputs)
        arguments, keywords = call.form.unflatten(leaves)
        nested = tuple(
            dim if any(isinstance(each, Tensor) for each in tree_leaves(value)) else None
            for dim, value in zip(call.form.unflatten(dims)[0], arguments, strict=True)
        )
        results, out_dims = op.batching_rule(info, nested, *arguments, **keywords)
        return call.flattened(results), tuple(tree_leaves(out_dims)) if isinstance(out_dims, tuple | list) else out_dims


def _sample_by_sample(call: _Call, size: int, dims: tuple[Any, ...], leaves: tuple[Any, ...]) -> Any:
    if call.op._schema.is_mutable or call.op.is_view or not size:
        raise RuntimeError(f"vmap: {call.op._name} cannot take these samples one by one; use register_vmap()")
    columns = [[each] * size if dim is None else each.unbind(dim) for each, dim in zip(leaves, dims, strict=True)]
    calls = [call.form.unflatten(sample) for sample in zip(*columns, strict=True)]

    def stacked(*parts: Any) -> Any:
        if isinstance(parts[0], Tensor):
            return rushlight.stack(parts)
        if any(each != parts[0] for each in parts):
            raise RuntimeError(f"vmap: a result of {call.op._name} that is not a tensor differs between samples")
        return parts[0]

    return tree_map(stacked, *(call.op(*arguments, **keywords) for arguments, keywords in calls))
