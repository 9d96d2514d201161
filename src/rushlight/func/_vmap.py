"""`vmap`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any

from .._base.generators import remember_generators
from .._base.scopes import Setting
from .._core import Tensor, thread_state
from .._dispatch.modes import SHOW_PARTS, Rank, stack_with
from .._kinds.batched import batch, levels_of, unbatch
from .._kinds.batching.levels import Level, open_levels
from .._kinds.batching.routes import dispatch, route_of
from .._ops.shape.join import cat
from ..utils._pytree import TreeSpec, tree_flatten


class _DrawingForEach:
    """The mode that catches the random operators which no batched argument would bring to their rules."""

    _rank = Rank.VMAP

    def _handle(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        is_draw = open_levels() and hasattr(function, "_definition") and route_of(function).is_random
        return dispatch(function, arguments, keywords) if is_draw else SHOW_PARTS


def _drawing_for_each() -> Setting:
    return Setting(thread_state, modes=stack_with(Rank.VMAP, [_DrawingForEach()]))


def dim_of_each_leaf(dims: Any, form: TreeSpec, name: str) -> list[Any]:
    """`dims` has the form of the tree, except that one dimension may stand for a whole branch."""
    if dims is None or isinstance(dims, int):
        return [dims] * form.num_leaves
    given, outline = tree_flatten(dims)
    try:
        branches = outline.flatten_up_to(form.unflatten(range(form.num_leaves)))
    except ValueError:
        raise ValueError(f"vmap(): {name}={dims!r} does not have the form of the values, {form}") from None
    if not all(isinstance(dim, int | None) for dim in given):
        raise ValueError(f"vmap(): {name} must hold integers and None, but it is {dims!r}")
    found = {at: dim for dim, branch in zip(given, branches, strict=True) for at in tree_flatten(branch)[0]}
    return [found[at] for at in range(form.num_leaves)]


def _batch_size(leaves: list[Any], dims: list[Any]) -> int:
    sizes = []
    for leaf, dim in zip(leaves, dims, strict=True):
        if dim is None:
            continue
        if not isinstance(leaf, Tensor):
            raise ValueError(f"vmap(): a {type(leaf).__name__} cannot be mapped over; give it None in in_dims")
        if not -leaf.ndim <= dim < leaf.ndim:
            raise ValueError(f"vmap(): an input of shape {list(leaf.shape)} has no dimension {dim} to map over")
        sizes.append(leaf.size(dim))
    if not sizes or any(each != sizes[0] for each in sizes[1:]):
        raise ValueError(f"vmap(): expected one or more mapped inputs of one size, but the sizes are {sizes}")
    return sizes[0]


def _unbatched(output: Any, dim: int | None, level: Level) -> Any:
    if dim is None:
        if level in levels_of([output]):
            raise ValueError("vmap(): a result that differs from sample to sample cannot have None in out_dims")
        return output
    if not isinstance(output, Tensor):
        raise ValueError(f"vmap(): the function returned a {type(output).__name__}, which needs None in out_dims")
    rows = unbatch(output, level)
    return rows.movedim(0, dim) if dim else rows


def vmap(
    func: Callable[..., Any],
    in_dims: int | tuple[Any, ...] = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """The function that applies `func` to each slice of its inputs and stacks the results, without a loop.

    `in_dims` and `out_dims` name the dimension of the slices, for all tensors or for each. None marks a value that all
    slices share, as keyword arguments always are. Random operators raise, unless `randomness` says whether the slices
    get the `"same"` numbers or `"different"` ones. `chunk_size` bounds memory, by taking so many slices at a time.
    """
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(f"vmap(): randomness must be 'error', 'different' or 'same', not {randomness!r}")
    if chunk_size is not None and chunk_size < 1:
        raise ValueError(f"vmap(): chunk_size must be positive or None, got {chunk_size}")

    @wraps(func, updated=())
    def mapped(*arguments: Any, **keywords: Any) -> Any:
        if not isinstance(in_dims, int | tuple):
            raise ValueError(f"vmap(): in_dims must be an integer or a tuple, not {in_dims!r}")
        leaves, form = tree_flatten(arguments)
        dims = dim_of_each_leaf(in_dims, form, "in_dims")
        size = _batch_size(leaves, dims)
        leaves = [leaf.movedim(dim, 0) if dim else leaf for leaf, dim in zip(leaves, dims, strict=True)]

        def run(start: int, count: int) -> tuple[list[Any], list[Any], TreeSpec]:
            level = Level(count, randomness)
            inputs = [
                leaf if dim is None else batch(leaf if count == size else leaf.narrow(0, start, count), level)
                for leaf, dim in zip(leaves, dims, strict=True)
            ]
            with level, _drawing_for_each() if randomness == "different" else nullcontext():
                outputs, out_form = tree_flatten(func(*form.unflatten(inputs), **keywords))
                is_lone = out_form.is_leaf() and isinstance(out_dims, tuple) and len(out_dims) == 1
                places = dim_of_each_leaf(out_dims[0] if is_lone else out_dims, out_form, "out_dims")
                return [_unbatched(*pair, level) for pair in zip(outputs, places, strict=True)], places, out_form

        if chunk_size is None or size <= chunk_size:
            outputs, _, out_form = run(0, size)
            return out_form.unflatten(outputs)
        rewind, chunks = remember_generators(), []
        for start in range(0, size, chunk_size):
            if randomness == "same":
                rewind()
            outputs, places, out_form = run(start, min(chunk_size, size - start))
            chunks.append(outputs)
        columns = zip(zip(*chunks, strict=True), places, strict=True)
        return out_form.unflatten(parts[0] if dim is None else cat(parts, dim) for parts, dim in columns)

    return mapped
