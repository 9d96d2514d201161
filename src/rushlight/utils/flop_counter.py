"""Counts the floating-point operations of products, convolutions and attention. A multiply-add counts as two."""

from __future__ import annotations

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import wraps
from math import prod
from typing import Any, Self, TypeVar

from .._aten.namespace import aten
from .._base.typing import Ints
from .._core import Tensor
from .._dispatch.overloads import OpOverloadPacket
from ._python_dispatch import TorchDispatchMode
from ._pytree import tree_leaves, tree_map_only
from .module_tracker import ModuleTracker

__all__ = ["FlopCounterMode", "register_flop_formula"]

Formula = TypeVar("Formula", bound=Callable[..., int])
# Each formula gets a call's arguments, and its result as `out_val`.
flop_registry: dict[Any, Callable[..., int]] = {}


def shape_wrapper(f: Callable[..., int]) -> Callable[..., int]:
    """Give a formula shapes in place of tensors, with the result's as `out_shape`."""

    @wraps(f)
    def on_shapes(*arguments: Any, out_val: Any = None, **keywords: Any) -> int:
        arguments, keywords, shape = tree_map_only(Tensor, lambda each: each.shape, (arguments, keywords, out_val))
        return f(*arguments, out_shape=shape, **keywords)

    return on_shapes


def register_flop_formula(targets: Any, get_raw: bool = False) -> Callable[[Formula], Formula]:
    """A decorator that gives one or more packets, such as `ops.aten.mm`, a formula: of shapes, unless `get_raw`."""

    def register(formula: Formula) -> Formula:
        for target in tree_leaves(targets):
            if not isinstance(target, OpOverloadPacket):
                raise ValueError(f"register_flop_formula(): expected an OpOverloadPacket, got {target!r}")
            if target in flop_registry:
                raise RuntimeError(f"register_flop_formula(): {target} has a formula already")
            flop_registry[target] = formula if get_raw else shape_wrapper(formula)
        return formula

    return register


@register_flop_formula([aten.mm, aten.bmm])
def mm_flop(a_shape: Ints, b_shape: Ints, *others: Any, **named: Any) -> int:
    """For a product of matrices, or of batches of them."""
    return 2 * prod(a_shape) * b_shape[-1]


@register_flop_formula([aten.addmm, aten.baddbmm])
def addmm_flop(self_shape: Ints, a_shape: Ints, b_shape: Ints, *others: Any, **named: Any) -> int:
    """The addition is not counted."""
    return mm_flop(a_shape, b_shape)


bmm_flop, baddbmm_flop = mm_flop, addmm_flop


def conv_flop_count(x_shape: Ints, w_shape: Ints, out_shape: Ints, transposed: bool = False) -> int:
    """Every weight is used once at each position."""
    return 2 * x_shape[0] * prod((x_shape if transposed else out_shape)[2:]) * prod(w_shape)


@register_flop_formula([aten.convolution, aten._convolution])
def conv_flop(x_shape: Ints, w_shape: Ints, *others: Any, out_shape: Ints, **named: Any) -> int:
    """The bias is not counted."""
    return conv_flop_count(x_shape, w_shape, out_shape, transposed=others[4])


@register_flop_formula(aten.convolution_backward)
def conv_backward_flop(grad_out_shape: Ints, x_shape: Ints, w_shape: Ints, *others: Any, **named: Any) -> int:
    """As in PyTorch, the weight's gradient is counted as though every channel met every other, whatever the groups."""
    transposed, _, groups, (needs_input, needs_weight, _) = others[4:]
    return conv_flop_count(x_shape, w_shape, grad_out_shape, transposed) * (needs_input + needs_weight * groups)


_ATTENTION = [f"_scaled_dot_product_{kind}_attention" for kind in ("cudnn", "efficient", "flash")]


@register_flop_formula([getattr(aten, name) for name in _ATTENTION if hasattr(aten, name)])
def sdpa_flop_count(query_shape: Ints, key_shape: Ints, value_shape: Ints, *others: Any, **named: Any) -> int:
    """Two products: the scores, and their sum of values. A mask saves nothing."""
    return 2 * prod(query_shape[:-1]) * key_shape[-2] * (query_shape[-1] + value_shape[-1])


@register_flop_formula([getattr(aten, f"{name}_backward") for name in _ATTENTION if hasattr(aten, f"{name}_backward")])
def sdpa_backward_flop_count(
    grad_out_shape: Ints, query_shape: Ints, key_shape: Ints, value_shape: Ints, *others: Any, **named: Any
) -> int:
    """Five products: the scores again, and two gradients for each of the forward pass's."""
    return 2 * prod(query_shape[:-1]) * key_shape[-2] * (3 * query_shape[-1] + 2 * value_shape[-1])


# The fused operator that attention shows on every device. As in PyTorch, it goes uncounted on the CPU.
@register_flop_formula(aten._scaled_dot_product_flash_attention_for_cpu, get_raw=True)
def _fused_flop(query: Tensor, key: Tensor, value: Tensor, *others: Any, **named: Any) -> Any:
    return None if query.is_cpu else sdpa_flop_count(query.shape, key.shape, value.shape)


@register_flop_formula(aten._scaled_dot_product_flash_attention_for_cpu_backward, get_raw=True)
def _fused_backward_flop(grad: Tensor, query: Tensor, key: Tensor, value: Tensor, *others: Any, **named: Any) -> Any:
    if query.is_meta:  # There PyTorch keeps the scores.
        return 2 * sdpa_flop_count(query.shape, key.shape, value.shape)
    return None if query.is_cpu else sdpa_backward_flop_count(grad.shape, query.shape, key.shape, value.shape)


class _Counting(TorchDispatchMode):
    def __init__(self, counter: FlopCounterMode) -> None:
        self.counter = counter

    def __torch_dispatch__(self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        return self.counter._count_flops(func.overloadpacket, func(*args, **kwargs), args, kwargs)


class FlopCounterMode:
    """Counts in its `with` block, by module and operator, and with `display` prints a table `depth` modules deep.

    `custom_mapping` adds formulas, as `register_flop_formula` does, for this counter alone.
    """

    def __init__(
        self, mods: Any = None, depth: int = 2, display: bool = True, custom_mapping: dict[Any, Any] | None = None
    ) -> None:
        if mods is not None:
            warnings.warn("FlopCounterMode(): mods is not needed, since every module is followed", stacklevel=2)
        self.depth, self.display, self.mod_tracker = depth, display, ModuleTracker()
        self.flop_counts: dict[str, Counter[Any]] = defaultdict(Counter)
        self.flop_registry = flop_registry | {
            op: formula if getattr(formula, "_get_raw", False) else shape_wrapper(formula)
            for op, formula in (custom_mapping or {}).items()
        }

    def __enter__(self) -> Self:
        self.flop_counts.clear()
        self.mod_tracker.__enter__()
        self.mode = _Counting(self)
        self.mode.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self.mode.__exit__(*exception)
        self.mod_tracker.__exit__()
        if self.display:
            print(self.get_table())

    def _count_flops(self, func_packet: Any, out: Any, args: Any, kwargs: Any) -> Any:
        formula = self.flop_registry.get(func_packet)
        if formula and (count := formula(*args, **kwargs, out_val=out)) is not None:
            for name in self.mod_tracker.parents:
                self.flop_counts[name][func_packet] += count
        return out

    def get_total_flops(self) -> int:
        """The count over all modules and operators."""
        return self.flop_counts["Global"].total()

    def get_flop_counts(self) -> dict[str, dict[Any, int]]:
        """By module, and then by operator. "Global" has all."""
        return {name: dict(counts) for name, counts in self.flop_counts.items()}

    def get_table(self, depth: int | None = None) -> str:
        """The counts as text, for modules down to `depth`."""
        depth, total = self.depth if depth is None else depth, self.get_total_flops()
        names = sorted(name for name in self.flop_counts if name != "Global" and name.count(".") < depth)
        if not any(self.flop_counts[name].total() >= total for name in names):
            names.insert(0, "Global")
        power = min(max(len(str(total)) - 2, 0) // 3, 4)
        rows = [
            (label, f"{count / 1000**power:.3f}{' KMBT'[power]}" if power else str(count), f"{count / total:.2%}")
            if total
            else (label, "0", "0%")
            for name in names
            for counts in [self.flop_counts[name]]
            for label, count in ((name, counts.total()), *((f"- {op}", count) for op, count in counts.items()))
        ]
        return _laid_out(("Module", "FLOP", "% Total"), rows)


def _laid_out(heading: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    widths = [max(len(title) + 2, *map(len, cells)) for title, *cells in zip(heading, *rows, strict=True)]
    lines = heading, tuple("-" * width for width in widths), *rows
    return "\n".join(f"{name:{widths[0]}}  {count:>{widths[1]}}  {share:>{widths[2]}}" for name, count, share in lines)
