"""The kernels that every device supplies.

Operators check shapes and dtypes and allocate results, so a kernel only fills `out`, and raises only for what depends
on the data. As it stands here, doing nothing, the interface is the `meta` device.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._base.records import NamedTuple

if TYPE_CHECKING:
    from .._base.dtypes import dtype
    from .._core import Tensor
    from .._formula.trace import Trace


class Allocation(NamedTuple):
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


class Windows(NamedTuple):
    """Windows along one dimension. Whatever lies outside the input is left out of them."""

    size: int  # How many there are.
    scale: int
    start: int  # Window `at` begins at `(at * scale + start) // divisor`,
    end: int  # and ends before `(at * scale + end) // divisor`.
    divisor: int = 1
    step: int = 1  # From one of its elements to the next.


def element_dtype(input: Tensor) -> dtype:
    """That in which softmax, normalisation and attention's gradients work. A GPU widens short floats by itself."""
    return input.dtype if input.device.type == "cuda" else input.dtype._computed_as


def _needs_data() -> NotImplementedError:
    return NotImplementedError("the result depends on elements, and a meta tensor has none")


class Kernels:
    # Memory. The native core manages the CPU's.

    def allocate(self, nbytes: int) -> Allocation:
        """Reserve memory."""
        return Allocation(0)

    def copy_block(self, to: Allocation, address: int, nbytes: int) -> None:
        """Copy bytes of this device to the start of a block."""

    def copy(self, out: Tensor, source: Tensor) -> None:
        """Broadcast and cast. One of the two may be on the CPU."""
        if not source.is_cpu and out.is_cpu:
            raise _needs_data()

    def copy_soon(self, out: Tensor, source: Tensor) -> None:
        """`copy` to or from the CPU, which may return while pinned memory is still being read or written."""
        self.copy(out, source)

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
        self, name: str, out: Tensor, inputs: Sequence[Tensor], dims: Sequence[int] | None, formula: Any, averages: bool
    ) -> None:
        """Take the "sum", "prod", "max" or "min" of one input or of a formula. No `dims` means all of them."""

    def is_in_range(self, values: Tensor, low: float, high: float) -> bool:
        """Whether each contiguous float is zero, NaN or of a size within bounds. A device that would wait says no."""
        return True

    # The next two take real elements, at least one. Their results are contiguous, and all but `out` are float32 or
    # float64 and keep `dims`. `scale` gets a power of two, and the others describe the input times that. A kernel that
    # returns False found the dtype's range too narrow, and leaves the rescaling to its operator.

    def norm(self, out: Tensor, length: Tensor, scale: Tensor, input: Tensor, dims: Sequence[int], order: int) -> bool:
        """The norm of order 1 or 2."""
        return True

    def spread(
        self, out: Tensor, centre: Tensor, deviation: Tensor, scale: Tensor, input: Tensor, dims: Sequence[int],
        freedom: float, takes_root: bool,
    ) -> bool:  # fmt: skip
        """The squared distances from the mean, summed and divided by `freedom`, or the root of that."""
        return True

    def find_extremes(self, values: Tensor, positions: Tensor, input: Tensor, dim: int, largest: bool) -> None:
        """Find the first extreme of each line of a contiguous tensor. NaN is the most extreme."""

    def scan(self, name: str, out: Tensor, input: Tensor, dim: int) -> None:
        """Take the running "sum", "prod" or "logsumexp" of a contiguous tensor."""

    def scan_extremes(self, values: Tensor, positions: Tensor, input: Tensor, dim: int, largest: bool) -> None:
        """Find the running extreme of a contiguous tensor, and where it last occurred. NaN is the most extreme."""

    def softmax(self, out: Tensor, input: Tensor, dim: int, is_log: bool) -> None:
        """Softmax or its logarithm, on contiguous tensors of `element_dtype`."""

    def softmax_backward(self, out: Tensor, grad: Tensor, result: Tensor, dim: int, is_log: bool) -> None:
        """The gradient of `softmax`."""

    # Indexing.

    def gather(self, out: Tensor, source: Tensor, selection: Selection) -> None:
        """Read the selected elements of `source`."""

    def scatter(self, target: Tensor, values: Tensor, selection: Selection, how: str) -> None:
        """Write the selected elements of `target`: "assign", or a reduction's name. A bad index writes none."""

    def reduce_bags(
        self,
        out: Tensor,
        winners: Tensor | None,
        table: Tensor,
        indices: Tensor,
        bounds: Tensor,
        scales: Tensor | None,
        skipped: int,
    ) -> None:
        """Sum the scaled rows that each stretch of `indices` names, except the row `skipped`. All are contiguous.

        With `winners` it takes the maximum, and notes the place in `indices` that it came from, or -1.
        """

    def nonzero(self, mask: Tensor) -> Tensor:
        """The coordinates that a contiguous mask marks, one row each."""
        raise _needs_data()

    def compress(self, input: Tensor, mask: Tensor) -> Tensor:
        """The elements that a mask of the same shape marks. Both are contiguous."""
        raise _needs_data()

    # Order, along the last dimension of contiguous tensors. NaN counts as the largest.

    def sort(self, values: Tensor, positions: Tensor, input: Tensor, descending: bool) -> None:
        """Sort stably, keeping as many elements of each line as `values` has room for."""

    def find_ranked(self, positions: Tensor, input: Tensor, ranks: Tensor) -> None:
        """Find the elements of each line that a stable sort would put at that line's `ranks`."""

    def search_sorted(self, out: Tensor, rows: Tensor, values: Tensor, right: bool) -> None:
        """Count the elements of each value's row that are below it, or with `right`, not above it."""

    # Matrices. Leading dimensions are batches.

    def matmul(self, out: Tensor, a: Tensor, b: Tensor, alpha: complex, accumulates: bool) -> None:
        """Write `alpha * a @ b` to a contiguous tensor, or add it. Batches broadcast."""

    def svd(self, u: Tensor | None, values: Tensor, vh: Tensor | None, input: Tensor) -> None:
        """Factorise. The shapes of `u` and `vh` say whether they are full."""

    def eigh(self, values: Tensor, vectors: Tensor | None, input: Tensor, reads_upper: bool) -> None:
        """The rising eigenvalues and the eigenvectors of Hermitian matrices, from one triangle."""

    def eig(self, values: Tensor, vectors: Tensor | None, input: Tensor) -> None:
        """The complex eigenvalues and unit eigenvectors of square matrices."""

    # Elimination, which overwrites its first argument. Pivots and `info` are int32, and count from 1 as LAPACK's do.
    # Batches broadcast to the first argument's, and everything is contiguous but the matrices of `solve_triangular`.

    def factor_lu(self, matrices: Tensor, pivots: Tensor, info: Tensor) -> None:
        """LU with partial pivoting. `info` is the first zero pivot, or 0."""

    def factor_cholesky(self, matrices: Tensor, info: Tensor) -> None:
        """Turn the upper triangle into its factor and zero the lower. `info` is the first minor not positive, or 0."""

    def factor_qr(self, matrices: Tensor, tau: Tensor) -> None:
        """LAPACK's `geqrf`, on transposed matrices: R above the vectors of Q's reflections, and their scales."""

    def reflect(self, targets: Tensor, packed: Tensor, tau: Tensor, adjoint: bool, forms_q: bool) -> None:
        """Multiply from the left by the Q of `factor_qr`, or its adjoint. The targets are transposed too.

        With `forms_q` they count as the first columns of the identity, whatever they hold.
        """

    def factor_ldl(self, matrices: Tensor, pivots: Tensor, info: Tensor, is_hermitian: bool) -> None:
        """LAPACK's `sytrf` or `hetrf` for the lower triangle, on transposed matrices. The other triangle is zeroed."""

    def solve_ldl(self, sides: Tensor, factors: Tensor, pivots: Tensor, is_hermitian: bool) -> None:
        """Solve with the results of `factor_ldl`. Bad pivots raise."""

    def solve_triangular(self, sides: Tensor, matrices: Tensor, is_upper: bool, has_unit_diagonal: bool) -> None:
        """Solve `matrices @ X = sides`, reading one triangle."""

    def swap_rows(self, matrices: Tensor, pivots: Tensor, undoes: bool) -> None:
        """Swap each row in turn with its pivot's, or from the last row back. Bad pivots raise."""

    # Sparse tensors, as contiguous indices of int32 or int64. Each index is checked as it is read, and row pointers
    # must rise from 0 to the number of entries.

    def compress_rows(self, pointers: Tensor, rows: Tensor) -> None:
        """Find where each row starts among sorted `rows`, of the same dtype. Leading dimensions are batches."""

    def expand_rows(self, rows: Tensor, pointers: Tensor) -> None:
        """The inverse of `compress_rows`."""

    def sort_rows(self, pointers: Tensor, order: Tensor, rows: Tensor) -> None:
        """Find the order that sorts a vector of rows stably, and where each row then starts. Both are int64."""

    def flatten_coordinates(self, out: Tensor, coordinates: Tensor, sizes: Sequence[int]) -> None:
        """The int64 position in a contiguous tensor that each column of `coordinates` names."""

    def coordinates_rise(self, out: Tensor, coordinates: Tensor, sizes: Sequence[int]) -> None:
        """One bool: whether each of those positions is above the one before it."""

    def merge_positions(self, slots: Tensor, first: Tensor, second: Tensor) -> None:
        """Each position's slot in the union of two int64 vectors, then its size. If both rise, so does the union."""
        raise _needs_data()

    def group_coordinates(self, coordinates: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
        """The distinct columns, sorted; the stable order of all columns; and the pointers to the runs of equal ones."""
        raise _needs_data()

    # In sparse products the dense matrices are real floats or int64. Values and results are of the dtype that those are
    # computed in.

    def multiply_compressed(
        self, out: Tensor, pointers: Tensor, columns: Tensor, values: Tensor | None, dense: Tensor
    ) -> None:
        """Multiply a matrix in CSR by a dense one (SpMM). With no `values` its entries are ones."""

    def multiply_scattered(self, out: Tensor, rows: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> None:
        """The same for a matrix in COO, whose entries come in any order and may repeat."""

    def find_extreme_terms(
        self, out: Tensor, winners: Tensor | None, pointers: Tensor, columns: Tensor, values: Tensor, dense: Tensor,
        largest: bool,
    ) -> None:  # fmt: skip
        """As `multiply_compressed` in float32 or float64, with the last NaN or the first extreme in place of each sum.

        `winners` gets the entry that it came from. An empty row gives 0 and -1.
        """

    def sample_product(self, out: Tensor, rows: Tensor, columns: Tensor, left: Tensor, right: Tensor) -> None:
        """The elements of `left @ right.T` at some coordinates (SDDMM)."""

    def multiply_sparse(
        self, left_pointers: Tensor, left_columns: Tensor, left_values: Tensor, right_pointers: Tensor,
        right_columns: Tensor, right_values: Tensor, width: int,
    ) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
        """Multiply two matrices in CSR (SpGEMM), for the pointers, sorted columns and values of one of `width`."""
        raise _needs_data()

    def sample_sparse_product(
        self, out: Tensor, pointers: Tensor, columns: Tensor, left_pointers: Tensor, left_columns: Tensor,
        left_values: Tensor, right_pointers: Tensor, right_columns: Tensor, right_values: Tensor, width: int,
    ) -> None:  # fmt: skip
        """The elements of that product at the entries of a third pattern."""

    # Histograms and distances, on contiguous tensors.

    def bincount(self, totals: Tensor, bins: Tensor, weights: Tensor | None) -> None:
        """Add each float32 or float64 weight, or to int64 totals 1, at the position that `bins` names."""

    def distances(self, out: Tensor, a: Tensor, b: Tensor, p: float) -> None:
        """The `p`-norm distances between the rows of two batches of matrices. A vector `out` is the upper triangle."""

    def distances_backward(self, out: Tensor, grad: Tensor, result: Tensor, a: Tensor, b: Tensor, p: float) -> None:
        """The gradient of `b`, for a positive `p`. Vectors `grad` and `result` stand for symmetric matrices."""

    def finish_distances(
        self, table: Tensor, a: Tensor, b: Tensor, a_squares: Tensor, b_squares: Tensor, share: float
    ) -> None:
        """Turn dot products into Euclidean distances, given the squared lengths, which are zero only for zeros.

        Where a square is out of range, or less than a `share` of those two, the distance is taken from `a` and `b`.
        """

    def add_near_pulls(self, out: Tensor, pulls: Tensor, a: Tensor, b: Tensor) -> None:
        """Add the gradient of `b`, given that of the Euclidean distances: mostly zeros, and perhaps transposed."""

    # Fourier transforms.

    def fourier(self, out: Tensor, input: Tensor, dims: Sequence[int], inverse: bool, power: float) -> None:
        """Transform over `dims`, and divide by the number of points to a `power` of 0, 0.5 or 1.

        Only a forward transform has a real input, and only an inverse one a real result. Their spectra hold just the
        frequencies that are not negative along the last of `dims`.
        """

    # Normalisation, on contiguous tensors of `element_dtype`, with moments and parameters in float32 or float64. `form`
    # is (samples, rows, channels, inner, groups): the first four are how the elements lie, and each group of channels
    # in each sample has its own moments.

    def normalize(
        self, out: Tensor, moments: Tensor, input: Tensor, weight: Tensor | None, bias: Tensor | None,
        form: Sequence[int], eps: float, centres: bool, measures: bool,
    ) -> None:  # fmt: skip
        """Standardise, then scale and shift each channel.

        `moments` has five rows. The first two hold the means and the variances, which are written only with `measures`.
        The others get a power of two that keeps squares in range, and the mean and `1 / sqrt(variance + eps)` of the
        elements times that. Without `centres` the means count as zero. Where `rows` and `inner` are 1, the CPU also
        takes short floats, with parameters of their dtype or float32.
        """

    def normalize_backward(
        self, out: Tensor | None, affine_out: Tensor, grad: Tensor, moments: Tensor, input: Tensor,
        weight: Tensor | None, form: Sequence[int], eps: float, centres: bool, measures: bool,
    ) -> None:  # fmt: skip
        """The gradients of `normalize`: the input's, and the weight's followed by the bias's."""

    # Attention. Results have contiguous rows, gradients `element_dtype`, and inputs any layout. Along a batch
    # dimension where an input is shorter than the result, each of its matrices serves several neighbours.

    def attend(
        self, out: Tensor, statistics: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None,
        keep: Tensor | None, scale: float, keep_scale: float, is_causal: bool,
    ) -> None:  # fmt: skip
        """Average the values by the softmax of the scores. Weights that `keep` does not mark are dropped.

        `statistics` gets each query's highest score, and one over the sum of its weights relative to that.
        """

    def attend_backward(
        self, outs: Sequence[Tensor], mask_out: Tensor | None, grad: Tensor, overlaps: Tensor, statistics: Tensor,
        query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: Tensor | None, scale: float,
        keep_scale: float, is_causal: bool,
    ) -> None:  # fmt: skip
        """Write the gradients of the query, key and value for every head, and add the mask's, which may be expanded.

        `overlaps` holds the dot product of each row of the result with its gradient.
        """

    # Resampling and the CTC loss, on contiguous float32 or float64.

    def resample(self, out: Tensor, input: Tensor, dim: int, positions: Tensor, weights: Tensor) -> None:
        """Multiply each line along `dim` by a sparse matrix. It also takes uint8, which it rounds and clamps.

        Each row of the matrix is a row of int64 `positions` and one of `weights`. A weight of zero reads nothing.
        """

    def sample_grid(
        self, samples: Tensor, image: Tensor, grid: Tensor, taps: int, padding: int, align_corners: bool,
        orders: Sequence[int], transposed: bool,
    ) -> None:  # fmt: skip
        """Interpolate `image` at the points of `grid`, or if `transposed`, add the samples to it by the same weights.

        Each axis has 1, 2 or 4 `taps`, and `padding` counts through zeros, border and reflection. The interpolant is
        first differentiated by each coordinate as often as `orders` says.
        """

    def ctc_loss(
        self, losses: Tensor, slopes: Tensor | None, log_probs: Tensor, targets: Tensor, input_lengths: Sequence[int],
        target_lengths: Sequence[int], blank: int,
    ) -> None:  # fmt: skip
        """The CTC loss of each sample, and its gradient. `targets` is int64, with a padded row for each sample."""

    # Images: a batch, channels, and one to three spatial dimensions, in any layout and real dtype.

    def convolve(
        self,
        out: Tensor,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
        groups: int,
    ) -> None:
        """Cross-correlate. `padding` zeros come before the input, and as many after it as the size of `out` needs."""

    def convolve_transposed(
        self,
        out: Tensor,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
        groups: int,
    ) -> None:
        """The gradient of the input of `convolve`, given that of its result as `input`, plus `bias`."""

    def convolve_weight_gradient(
        self,
        out: Tensor,
        input: Tensor,
        grad: Tensor,
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
        groups: int,
    ) -> None:
        """The gradient of the weight of `convolve`."""

    def pool(
        self, out: Tensor, positions: Tensor | None, input: Tensor, windows: Sequence[Windows], takes_max: bool
    ) -> None:
        """Sum each window, or find its last NaN or first maximum, and where that lies in the flattened plane."""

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

    def random_by_rejection(self, state: Tensor, out: Tensor, law: str, parameters: Sequence[Tensor]) -> None:
        """Float64 samples of "poisson", "binomial" or "gamma", each with its own parameters."""

    def gamma_sample_slopes(self, out: Tensor, shapes: Tensor, samples: Tensor, gaps: Tensor) -> None:
        """The derivative of float64 gamma samples by their shapes. `gaps` is `log(samples) - digamma(shapes + 1)`."""
