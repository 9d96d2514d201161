"""The kernels that every device supplies.

Operators check shapes and dtypes and allocate results, so a kernel only fills `out`, and raises only for what depends
on the data. As it stands here, doing nothing, the interface is the `meta` device.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from .._core import Tensor
    from .._dtypes import dtype
    from .._formula.trace import Trace


class Block(NamedTuple):
    """Memory on a device other than the CPU. It is freed with this object."""

    address: int


class Selection(NamedTuple):
    """Pairs each element of a regular tensor with an element of an indexed one."""

    dims: Sequence[int]  # The dimensions of the indexed tensor whose positions come from `indices`.
    indices: Sequence[Tensor]  # Of int64.
    walks: Sequence[int]  # For each dimension of the regular tensor: the indexed one's that moves with it, or -1.
    index_end: int  # The indices broadcast against the regular tensor's dimensions before this one.
    wraps: bool  # Whether negative indices count from the end.
    error: type[Exception]  # What an index out of range raises.


def _needs_data() -> NotImplementedError:
    return NotImplementedError("the result depends on elements, and a meta tensor has none")


class Kernels:
    # Memory. The native core manages the CPU's.

    def allocate(self, nbytes: int) -> Block:
        """Reserve memory."""
        return Block(0)

    def copy_block(self, to: Block, source: Block, nbytes: int) -> None:
        """Copy the start of one block to another."""

    def copy(self, out: Tensor, source: Tensor) -> None:
        """Broadcast and cast. One of the two may be on the CPU."""
        if not source.is_cpu and out.is_cpu:
            raise _needs_data()

    def fill(self, out: Tensor, value: complex) -> None:
        """Write one number everywhere."""

    def fill_range(self, out: Tensor, start: float, step: float) -> None:
        """Write `start + step * position` to a contiguous tensor."""

    def concatenate(self, out: Tensor, parts: Sequence[Tensor], dim: int) -> None:
        """Copy `parts` side by side. Those with the wrong number of dimensions are empty."""

    # Formulas and reductions.

    def compile(self, trace: Trace, dtype: dtype) -> Any:
        """Turn a formula's trace into what `elementwise` and `reduce` take."""
        return trace

    def elementwise(self, formula: Any, outputs: Sequence[Tensor], inputs: Sequence[Any]) -> None:
        """Apply a compiled formula, broadcasting and casting the inputs."""

    def reduce(
        self, name: str, out: Tensor, inputs: Sequence[Tensor], dims: Sequence[int], formula: Any, averages: bool
    ) -> None:
        """Take the "sum", "prod", "max" or "min" of one input, or of a formula's values. `dims` rise and are not empty."""

    def find_extremes(self, values: Tensor, positions: Tensor, input: Tensor, dim: int, largest: bool) -> None:
        """Find the first extreme of each line of a contiguous tensor. NaN is the most extreme."""

    def scan(self, name: str, out: Tensor, input: Tensor, dim: int) -> None:
        """Take the running "sum" or "prod" of a contiguous tensor."""

    def softmax(self, out: Tensor, input: Tensor, dim: int, is_log: bool) -> None:
        """Softmax or its logarithm, on contiguous float32 or float64."""

    def softmax_backward(self, out: Tensor, grad: Tensor, result: Tensor, dim: int, is_log: bool) -> None:
        """The gradient of `softmax`."""

    # Indexing.

    def gather(self, out: Tensor, source: Tensor, selection: Selection) -> None:
        """Read the selected elements of `source`."""

    def scatter(self, target: Tensor, values: Tensor, selection: Selection, how: str) -> None:
        """Write the selected elements of `target`: "assign", or combine by a reduction's name. A bad index writes none."""

    def nonzero(self, mask: Tensor) -> Tensor:
        """The coordinates that a contiguous mask marks, one row each."""
        raise _needs_data()

    def compress(self, input: Tensor, mask: Tensor) -> Tensor:
        """The elements that a mask of the same shape marks. Both are contiguous."""
        raise _needs_data()

    # Order, along the last dimension of contiguous tensors. NaN counts as the largest.

    def sort(self, values: Tensor, positions: Tensor, input: Tensor, descending: bool) -> None:
        """Sort stably, keeping as many elements of each line as `values` has room for."""

    def search_sorted(self, out: Tensor, rows: Tensor, values: Tensor, right: bool) -> None:
        """Count the elements of each value's row that are below it, or with `right`, not above it."""

    # Matrices. Leading dimensions are batches.

    def matmul(self, out: Tensor, a: Tensor, b: Tensor, alpha: complex, accumulates: bool) -> None:
        """Write `alpha * a @ b` to a contiguous tensor, or add it. Batches broadcast."""

    def svd(self, u: Tensor | None, values: Tensor, vh: Tensor | None, input: Tensor) -> None:
        """Factorise. The shapes of `u` and `vh` say whether they are full."""

    def invert(self, out: Tensor, input: Tensor) -> None:
        """Invert, or raise LinAlgError."""

    def determinant(self, out: Tensor, input: Tensor) -> None:
        """The determinant of each matrix."""

    # Random numbers, into contiguous tensors. `state` is a generator's.

    def random_uniform(self, state: Tensor, out: Tensor, low: float, high: float) -> None:
        """Float32 or float64, from `low` up to but not including `high`."""

    def random_normal(self, state: Tensor, out: Tensor, mean: float, deviation: float, in_blocks: bool) -> None:
        """Float32 or float64. `in_blocks` selects among methods, so that a seed gives PyTorch's numbers."""

    def random_below(self, state: Tensor, out: Tensor, probability: float) -> None:
        """Bools, true with this probability."""

    def random_integers(self, state: Tensor, out: Tensor, low: int, largest_step: int, uses_two_draws: bool) -> None:
        """Int64, from `low` to `low + largest_step` inclusive."""

    def random_permutation(self, state: Tensor, out: Tensor) -> None:
        """The positions of an int64 vector, shuffled."""
