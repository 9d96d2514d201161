# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
from collections.abc import Sequence
from typing import Any
from typing import NamedTuple
from typing import overload
from rushlight._arguments import DeviceLike
from rushlight._arguments import Ints
from rushlight._arguments import Number
from rushlight._arguments import Operand
from rushlight._core import Tensor
from rushlight._base.dtypes import dtype as DType
from rushlight._base.generators import Generator

def abs(input: Tensor, *, out: Any = None) -> Tensor:
    """The distance from zero."""
def abs_(input: Tensor) -> Tensor:
    """The distance from zero."""
def absolute(input: Tensor, *, out: Any = None) -> Tensor:
    """The distance from zero."""
def absolute_(input: Tensor) -> Tensor:
    """The distance from zero."""
def acos(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of the cosine."""
def acos_(input: Tensor) -> Tensor:
    """The inverse of the cosine."""
def acosh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `cosh`."""
def acosh_(input: Tensor) -> Tensor:
    """The inverse of `cosh`."""
def adaptive_avg_pool1d(input: Tensor, output_size: Ints, *more: int, out: Any = None) -> Tensor:
    """The means of `output_size` windows that are spread evenly over the last dimension."""
def adaptive_max_pool1d(input: Tensor, output_size: Ints, *more: int, out: Any = None) -> tuple[Tensor, ...]:
    """The maxima of `output_size` windows that are spread evenly over the last dimension, and their positions."""
def add(input: Operand, other: Operand, *, alpha: Number = 1, out: Any = None) -> Tensor:
    """`input + alpha * other`."""
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Any = None) -> Tensor:
    """`beta * input` plus `alpha` times the sum of the products of two batches of matrices."""
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1, out: Any = None) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
def addcdiv_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`."""
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1, out: Any = None) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
def addcmul_(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * mat1 @ mat2`. With `beta=0`, `input` is not read."""
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * mat @ vec`. With `beta=0`, `input` is not read."""
def addmv_(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * input + alpha * mat @ vec`. With `beta=0`, `input` is not read."""
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`. With `beta=0`, `input` is not read."""
def adjoint(input: Tensor, *, out: Any = None) -> Tensor:
    """The conjugate transpose of the last two dimensions."""
def affine_grid_generator(theta: Tensor, size: Ints, align_corners: bool, *, out: Any = None) -> Tensor:
    """`nn.functional.affine_grid`, with no default for `align_corners`."""
def alias_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What the view `alias` shows, in contiguous memory of its own."""
def all(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """Whether no element is zero."""
def allclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False, *, out: Any = None) -> bool:
    """Whether `isclose` holds everywhere."""
def alpha_dropout(input: Tensor, p: float, train: bool, *, out: Any = None) -> Tensor:
    """Dropout that keeps a mean of 0 and a variance of 1, for use after SELU."""
def alpha_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """Dropout that keeps a mean of 0 and a variance of 1, for use after SELU."""
def amax(input: Tensor, dim: Ints | None = ..., keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The largest element, over `dim` or over everything. Ties share the gradient."""
def amin(input: Tensor, dim: Ints | None = ..., keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The smallest element, over `dim` or over everything. Ties share the gradient."""
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False, out: Any = None) -> _MinMax:
    """The smallest and the largest element, along `dim` or over everything."""
def angle(input: Tensor, *, out: Any = None) -> Tensor:
    """The angle from the positive real axis, in radians."""
def any(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """Whether some element is not zero."""
def arange(start: Number = 0, end: Number | None = None, step: Number = 1, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """The values from `start` up to but not including `end`, `step` apart. One argument is the end."""
def arccos(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of the cosine."""
def arccos_(input: Tensor) -> Tensor:
    """The inverse of the cosine."""
def arccosh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `cosh`."""
def arccosh_(input: Tensor) -> Tensor:
    """The inverse of `cosh`."""
def arcsin(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of the sine."""
def arcsin_(input: Tensor) -> Tensor:
    """The inverse of the sine."""
def arcsinh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `sinh`."""
def arcsinh_(input: Tensor) -> Tensor:
    """The inverse of `sinh`."""
def arctan(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of the tangent."""
def arctan2(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The angle of the point whose ordinate is `input` and whose abscissa is `other`."""
def arctan_(input: Tensor) -> Tensor:
    """The inverse of the tangent."""
def arctanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `tanh`."""
def arctanh_(input: Tensor) -> Tensor:
    """The inverse of `tanh`."""
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """Where the largest element first occurs, along `dim` or in the flattened tensor."""
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """Where the smallest element first occurs, along `dim` or in the flattened tensor."""
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Any = None) -> Tensor:
    """The positions that put the elements in order along `dim`. The sort is always stable."""
def argwhere(input: Tensor, *, out: Any = None) -> Tensor:
    """The coordinates of the elements that are not zero, one row each."""
def as_strided(input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None) -> Tensor:
    """A view of the tensor's storage with any shape, strides and offset that stay inside it."""
def as_strided_(input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None) -> Tensor:
    """A view of the tensor's storage with any shape, strides and offset that stay inside it."""
def as_strided_copy(input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None, *, out: Any = None) -> Tensor:
    """What the view `as_strided` shows, in contiguous memory of its own."""
def as_strided_scatter(input: Tensor, src: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None, *, out: Any = None) -> Tensor:
    """A copy with `src` in the cells of the storage that `as_strided` shows."""
def as_tensor(data: Any, dtype: DType | None = None, device: DeviceLike | None = None, *, out: Any = None) -> Tensor:
    """`data` as a tensor, sharing its memory and its history where the dtype and device allow."""
def asarray(obj: Any, *, dtype: DType | None = None, device: DeviceLike | None = None, copy: bool | None = None, requires_grad: bool | None = None, out: Any = None) -> Tensor:
    """`obj` as a tensor. Tensors, arrays, DLPack capsules and buffers are shared, unless copied or converted."""
def asin(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of the sine."""
def asin_(input: Tensor) -> Tensor:
    """The inverse of the sine."""
def asinh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `sinh`."""
def asinh_(input: Tensor) -> Tensor:
    """The inverse of `sinh`."""
def atan(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of the tangent."""
def atan2(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The angle of the point whose ordinate is `input` and whose abscissa is `other`."""
def atan_(input: Tensor) -> Tensor:
    """The inverse of the tangent."""
def atanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `tanh`."""
def atanh_(input: Tensor) -> Tensor:
    """The inverse of `tanh`."""
def atleast_1d(*tensors: Any, out: Any = None) -> Any:
    """Each tensor, with dimensions of size 1 added until it has 1."""
def atleast_2d(*tensors: Any, out: Any = None) -> Any:
    """Each tensor, with dimensions of size 1 added until it has 2."""
def atleast_3d(*tensors: Any, out: Any = None) -> Any:
    """Each tensor, with dimensions of size 1 added until it has 3."""
def avg_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., ceil_mode: bool = False, count_include_pad: bool = True, *, out: Any = None) -> Tensor:
    """The mean of each window. The padding counts as zeros, or with `count_include_pad=False`, not at all."""
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Any = None) -> Tensor:
    """`addmm` for two equally long batches of matrices."""
def bartlett_window(window_length: int, periodic: bool = True, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A triangular window that falls to zero."""
def batch_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, running_mean: Tensor | None, running_var: Tensor | None, training: bool, momentum: float, eps: float, cudnn_enabled: bool, *, out: Any = None) -> Tensor:
    """`nn.functional.batch_norm`, with the parameters before the running statistics."""
def bernoulli(input: Tensor, p: float | None = None, *, generator: Generator | None = None, out: Any = None) -> Tensor:
    """Ones at the probabilities in `input`, or at `p`, and zeros."""
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Any = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature `k`, on the inputs' last dimensions."""
def binary_cross_entropy_with_logits(input: Tensor, target: Tensor, weight: Tensor | None = None, pos_weight: Tensor | None = None, reduction: int = 0, *, out: Any = None) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0, *, out: Any = None) -> Tensor:
    """How often each number from 0 up occurs in a vector, or the sum of its `weights`."""
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None, *, out: Any = None) -> Tensor:
    """The successes in `count` trials, each of which succeeds with probability `prob`."""
def bitwise_and(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """The bits that are set in both elements."""
def bitwise_left_shift(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """Move the bits up by `other` places."""
def bitwise_not(input: Tensor, *, out: Any = None) -> Tensor:
    """Flip every bit, or negate a bool."""
def bitwise_not_(input: Tensor) -> Tensor:
    """Flip every bit, or negate a bool."""
def bitwise_or(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """The bits that are set in either element."""
def bitwise_right_shift(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """Move the bits down by `other` places, keeping the sign."""
def bitwise_xor(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """The bits in which the elements differ."""
def blackman_window(window_length: int, periodic: bool = True, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A window of two cosines, with low side lobes."""
def block_diag(*tensors: Tensor, out: Any = None) -> Tensor:
    """The matrix that has these matrices along its diagonal, and zeros elsewhere. A vector counts as a row."""
def bmm(input: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """The products of two equally long batches of matrices."""
def broadcast_tensors(*tensors: Tensor, out: Any = None) -> tuple[Tensor, ...]:
    """Views of the tensors, all in the shape that they broadcast to."""
def broadcast_to(input: Tensor, size: Ints, *more: int, out: Any = None) -> Tensor:
    """`expand`, under NumPy's name."""
def bucketize(input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False, out: Any = None) -> Tensor:
    """How many of the rising `boundaries` are below each element, or with `right`, not above it."""
def cartesian_prod(*tensors: Tensor, out: Any = None) -> Tensor:
    """Every way to take one element from each vector, one row each."""
def cat(tensors: Sequence[Tensor], dim: int = 0, *, out: Any = None) -> Tensor:
    """Join tensors along a dimension that they have."""
def ccol_indices_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What `ccol_indices` shows, in contiguous memory of its own."""
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = 'use_mm_for_euclid_dist_if_necessary', *, out: Any = None) -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`. Leading dimensions broadcast.

    `compute_mode` says when Euclidean distances may come from a matrix product: by default, above 25 rows. Points
    that are near each other keep their distance in every mode."""
def ceil(input: Tensor, *, out: Any = None) -> Tensor:
    """Round up."""
def ceil_(input: Tensor) -> Tensor:
    """Round up."""
def celu(input: Tensor, alpha: Number = 1.0, *, out: Any = None) -> Tensor:
    """Replace negative elements by `alpha * (exp(input / alpha) - 1)`."""
def celu_(input: Tensor, alpha: Number = 1.0) -> Tensor:
    """Replace negative elements by `alpha * (exp(input / alpha) - 1)`."""
def chain_matmul(*matrices: Tensor, out: Any = None) -> Tensor:
    """The product of one or more matrices, taken in the cheapest order."""
def channel_shuffle(input: Tensor, groups: int, *, out: Any = None) -> Tensor:
    """Split the channels into groups, and deal them out one from each group in turn."""
def cholesky(input: Tensor, upper: bool = False, *, out: Any = None) -> Tensor:
    """`linalg.cholesky`."""
def cholesky_inverse(input: Tensor, upper: bool = False, *, out: Any = None) -> Tensor:
    """The inverse of the matrix that has this Cholesky factor."""
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False, *, out: Any = None) -> Tensor:
    """Solve `A @ X = input`, given the Cholesky factor of A."""
def chunk(input: Tensor, chunks: int, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """At most `chunks` pieces, all but the last of one size."""
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None, *, out: Any = None) -> Tensor:
    """Bring each element into the range from `min` to `max`. Where the bounds cross, `max` wins."""
def clamp_(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Bring each element into the range from `min` to `max`. Where the bounds cross, `max` wins."""
def clamp_max(input: Tensor, max: Operand, *, out: Any = None) -> Tensor:
    """Lower the elements that are above `max` to it."""
def clamp_max_(input: Tensor, max: Operand) -> Tensor:
    """Lower the elements that are above `max` to it."""
def clamp_min(input: Tensor, min: Operand, *, out: Any = None) -> Tensor:
    """Raise the elements that are below `min` to it."""
def clamp_min_(input: Tensor, min: Operand) -> Tensor:
    """Raise the elements that are below `min` to it."""
def clip(input: Tensor, min: Operand | None = None, max: Operand | None = None, *, out: Any = None) -> Tensor:
    """Bring each element into the range from `min` to `max`. Where the bounds cross, `max` wins."""
def clip_(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Bring each element into the range from `min` to `max`. Where the bounds cross, `max` wins."""
def clone(input: Tensor, *, memory_format: Any = None, out: Any = None) -> Tensor:
    """A copy with memory of its own."""
def col_indices_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What `col_indices` shows, in contiguous memory of its own."""
def column_stack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join tensors along their second dimension. A vector counts as a column."""
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False, *, out: Any = None) -> Tensor:
    """Every choice of `r` elements of a vector, one row each, in the order of `itertools`."""
def complex(real: Tensor, imag: Tensor, *, out: Any = None) -> Tensor:
    """A complex tensor made of its parts."""
def concat(tensors: Sequence[Tensor], dim: int = 0, *, out: Any = None) -> Tensor:
    """Join tensors along a dimension that they have."""
def concatenate(tensors: Sequence[Tensor], dim: int = 0, *, out: Any = None) -> Tensor:
    """Join tensors along a dimension that they have."""
def conj(input: Tensor, *, out: Any = None) -> Tensor:
    """The complex conjugate, as a view. A real tensor is returned as it is."""
def conj_physical(input: Tensor, *, out: Any = None) -> Tensor:
    """The complex conjugate, as a copy. A real tensor is returned as it is."""
def conj_physical_(input: Tensor) -> Tensor:
    """`conj_physical`, in place."""
def constant_pad_nd(input: Tensor, pad: Ints, value: Number = 0, *, out: Any = None) -> Tensor:
    """Surround with `value`. `pad` lists the widths before and after each dimension, from the last one back."""
def conv1d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = ..., padding: Ints | str = ..., dilation: Ints = ..., groups: int = 1, *, out: Any = None) -> Tensor:
    """Slide each filter of `weight`, shaped (outputs, inputs / groups, *kernel), over the input and sum products.

    `padding` is the number of zeros on each side, "valid" for none, or "same" to keep the input's size."""
def conv2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = ..., padding: Ints | str = ..., dilation: Ints = ..., groups: int = 1, *, out: Any = None) -> Tensor:
    """Slide each filter of `weight`, shaped (outputs, inputs / groups, *kernel), over the input and sum products.

    `padding` is the number of zeros on each side, "valid" for none, or "same" to keep the input's size."""
def conv3d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = ..., padding: Ints | str = ..., dilation: Ints = ..., groups: int = 1, *, out: Any = None) -> Tensor:
    """Slide each filter of `weight`, shaped (outputs, inputs / groups, *kernel), over the input and sum products.

    `padding` is the number of zeros on each side, "valid" for none, or "same" to keep the input's size."""
def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0, *, out: Any = None) -> Tensor:
    """`conv1d` for an input shaped (time, batch, channels) and a weight shaped (kernel, inputs, outputs)."""
def conv_transpose1d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = ..., padding: Ints = ..., output_padding: Ints = ..., groups: int = 1, dilation: Ints = ..., *, out: Any = None) -> Tensor:
    """Spread each element over the result through `weight`, shaped (inputs, outputs / groups, *kernel).

    It is the gradient of the plain convolution. `padding` is cut from each side, and `output_padding` added to the
    far one."""
def conv_transpose2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = ..., padding: Ints = ..., output_padding: Ints = ..., groups: int = 1, dilation: Ints = ..., *, out: Any = None) -> Tensor:
    """Spread each element over the result through `weight`, shaped (inputs, outputs / groups, *kernel).

    It is the gradient of the plain convolution. `padding` is cut from each side, and `output_padding` added to the
    far one."""
def conv_transpose3d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = ..., padding: Ints = ..., output_padding: Ints = ..., groups: int = 1, dilation: Ints = ..., *, out: Any = None) -> Tensor:
    """Spread each element over the result through `weight`, shaped (inputs, outputs / groups, *kernel).

    It is the gradient of the plain convolution. `padding` is cut from each side, and `output_padding` added to the
    far one."""
def convolution(input: Tensor, weight: Tensor, bias: Tensor | None, stride: Ints, padding: Ints, dilation: Ints, transposed: bool, output_padding: Ints, groups: int, *, out: Any = None) -> Tensor:
    """Convolve a batch, plainly or transposed, in as many dimensions as the weight has beyond its first two."""
def copysign(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """The magnitude of `input` with the sign of `other`."""
def corrcoef(input: Tensor, *, out: Any = None) -> Tensor:
    """The correlations of the rows, whose columns are observations."""
def cos(input: Tensor, *, out: Any = None) -> Tensor:
    """The cosine of an angle in radians."""
def cos_(input: Tensor) -> Tensor:
    """The cosine of an angle in radians."""
def cosh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic cosine."""
def cosh_(input: Tensor) -> Tensor:
    """The hyperbolic cosine."""
def cosine_embedding_loss(input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0, *, out: Any = None) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-08, *, out: Any = None) -> Tensor:
    """The cosine of the angle between the vectors along `dim`. A length below `eps` counts as `eps`."""
def count_nonzero(input: Tensor, dim: Ints | None = None, *more: int, out: Any = None) -> Tensor:
    """How many elements are not zero."""
def cov(input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None, out: Any = None) -> Tensor:
    """The covariances of the rows, whose columns are observations.

    `fweights` says how often each observation was made, and `aweights` how much it matters."""
def cross(input: Tensor, other: Tensor, dim: int | None = None, *, out: Any = None) -> Tensor:
    """The cross products of the vectors along `dim`, which by default is the first dimension of size 3."""
def crow_indices_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What `crow_indices` shows, in contiguous memory of its own."""
def ctc_loss(log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, blank: int = 0, reduction: int = 0, zero_infinity: bool = False, *, out: Any = None) -> Tensor:
    """`nn.functional.ctc_loss`, with `reduction` counting through none, mean and sum."""
def cummax(input: Tensor, dim: int, *, out: Any = None) -> _ValuesIndices:
    """The largest of each element and those before it along `dim`, and where it last occurred."""
def cummin(input: Tensor, dim: int, *, out: Any = None) -> _ValuesIndices:
    """The smallest of each element and those before it along `dim`, and where it last occurred."""
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """The product of each element and those before it along `dim`."""
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """The sum of each element and those before it along `dim`."""
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1, out: Any = None) -> Tensor:
    """`trapezoid` from the first sample to each later one."""
def deg2rad(input: Tensor, *, out: Any = None) -> Tensor:
    """Convert degrees to radians."""
def deg2rad_(input: Tensor) -> Tensor:
    """Convert degrees to radians."""
def dequantize(tensors: Any, *, out: Any = None) -> Any:
    """The float32 values that a quantized tensor stands for, or those of each in a list."""
def det(input: Tensor, *, out: Any = None) -> Tensor:
    """`linalg.det`."""
def detach(input: Tensor, *, out: Any = None) -> Tensor:
    """The same memory, with no history."""
def detach_(input: Tensor) -> Tensor:
    """Drop the history, which makes the tensor a leaf."""
def detach_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What the view `detach` shows, in contiguous memory of its own."""
def diag(input: Tensor, diagonal: int = 0, *, out: Any = None) -> Tensor:
    """The matrix that has a vector on a diagonal, or a copy of that diagonal of a matrix."""
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1, *, out: Any = None) -> Tensor:
    """Matrices across `dim1` and `dim2` that have the last dimension of `input` on a diagonal, and zeros elsewhere."""
def diagflat(input: Tensor, offset: int = 0, *, out: Any = None) -> Tensor:
    """The matrix that has all the elements of `input` on a diagonal."""
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The diagonals across two dimensions, as a last dimension. A positive offset is above the main one."""
def diagonal_copy(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, *, out: Any = None) -> Tensor:
    """What the view `diagonal` shows, in contiguous memory of its own."""
def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, *, out: Any = None) -> Tensor:
    """A copy with `src` in the place that `diagonal` shows."""
def diff(input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None, *, out: Any = None) -> Tensor:
    """The differences of neighbours along `dim`, taken `n` times, after joining on `prepend` and `append`."""
def digamma(input: Tensor, *, out: Any = None) -> Tensor:
    """The derivative of `lgamma`."""
def digamma_(input: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
def dist(input: Tensor, other: Tensor, p: float = 2.0, *, out: Any = None) -> Tensor:
    """The `p`-norm of the difference."""
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Any = None) -> Tensor:
    """Divide exactly, or rounding toward zero (`"trunc"`) or down (`"floor"`)."""
def divide(input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Any = None) -> Tensor:
    """Divide exactly, or rounding toward zero (`"trunc"`) or down (`"floor"`)."""
def dot(input: Tensor, tensor: Tensor, *, out: Any = None) -> Tensor:
    """The sum of the products of two vectors' elements."""
def dropout(input: Tensor, p: float, train: bool, *, out: Any = None) -> Tensor:
    """In training, zero each element with probability `p`, and scale up the rest."""
def dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """In training, zero each element with probability `p`, and scale up the rest."""
def dsmm(input: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """`mm`, under an older name."""
def dsplit(input: Tensor, indices_or_sections: Any, *, out: Any = None) -> tuple[Tensor, ...]:
    """Split along the third dimension, into equal parts or at the positions in a list."""
def dstack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join tensors along their third dimension, after `atleast_3d`."""
def einsum(*args: Any, out: Any = None) -> Tensor:
    """Sum products over the subscripts that an equation such as `"ij,jk->ik"` leaves out of its output.

    Instead of an equation, each operand may be followed by a list of integer subscripts."""
def embedding(weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False, *, out: Any = None) -> Tensor:
    """The rows of `weight` that `indices` names. The row `padding_idx` gets no gradient.

    With `sparse=True` the gradient is a sparse tensor, which stores a row for each index."""
def embedding_bag(weight: Tensor, indices: Tensor, offsets: Tensor, scale_grad_by_freq: bool = False, mode: int = 0, sparse: bool = False, per_sample_weights: Tensor | None = None, include_last_offset: bool = False, padding_idx: int | None = None, *, out: Any = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`nn.functional.embedding_bag`, where `mode` counts through sum, mean and maximum.

    It also gives the bag of each index, the size of each bag, and the rows that the maxima came from, or else the
    sizes again."""
def embedding_renorm_(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    """Shrink each row that `indices` names until its norm is at most `max_norm`."""
def empty(size: Ints, *more: int, dtype: DType | None = None, device: DeviceLike | None = None, memory_format: Any = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor whose elements are not initialised."""
def empty_like(input: Tensor, *, dtype: DType | None = None, device: DeviceLike | None = None, memory_format: Any = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor like `input` whose elements are not initialised."""
def empty_permuted(size: Ints, physical_layout: Ints, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """An uninitialised tensor whose dimensions lie in memory in the order `physical_layout`, the outermost first."""
def empty_strided(size: Ints, stride: Ints, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor with these strides whose elements are not initialised."""
def eq(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where the elements are equal."""
def equal(input: Tensor, other: Tensor, *, out: Any = None) -> bool:
    """Whether the shapes and all the elements are the same."""
def erf(input: Tensor, *, out: Any = None) -> Tensor:
    """The error function."""
def erf_(input: Tensor) -> Tensor:
    """The error function."""
def erfc(input: Tensor, *, out: Any = None) -> Tensor:
    """`1 - erf(input)`, accurate where that is small."""
def erfc_(input: Tensor) -> Tensor:
    """`1 - erf(input)`, accurate where that is small."""
def erfinv(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `erf`."""
def erfinv_(input: Tensor) -> Tensor:
    """The inverse of `erf`."""
def exp(input: Tensor, *, out: Any = None) -> Tensor:
    """e to the power of each element."""
def exp2(input: Tensor, *, out: Any = None) -> Tensor:
    """Two to the power of each element."""
def exp2_(input: Tensor) -> Tensor:
    """Two to the power of each element."""
def exp_(input: Tensor) -> Tensor:
    """e to the power of each element."""
def expand_copy(input: Tensor, size: Ints, *more: int, out: Any = None) -> Tensor:
    """What the view `expand` shows, in contiguous memory of its own."""
def expm1(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(input) - 1`, accurate near zero."""
def expm1_(input: Tensor) -> Tensor:
    """`exp(input) - 1`, accurate near zero."""
def eye(n: int, m: int | None = None, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
def fake_quantize_per_channel_affine(input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int, *, out: Any = None) -> Tensor:
    """`fake_quantize_per_tensor_affine`, with a scale and a zero point for each slice along `axis`."""
def fake_quantize_per_tensor_affine(input: Tensor, scale: Operand, zero_point: Operand, quant_min: int, quant_max: int, *, out: Any = None) -> Tensor:
    """Quantize to the integers from `quant_min` to `quant_max`, and dequantize. Gradients pass unless it clamps."""
def feature_alpha_dropout(input: Tensor, p: float, train: bool, *, out: Any = None) -> Tensor:
    """`alpha_dropout` of whole channels."""
def feature_alpha_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`alpha_dropout` of whole channels."""
def feature_dropout(input: Tensor, p: float, train: bool, *, out: Any = None) -> Tensor:
    """`dropout` of whole channels."""
def feature_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`dropout` of whole channels."""
def fill(input: Tensor, value: Operand, *, out: Any = None) -> Tensor:
    """Set every element to `value`."""
def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`."""
def fix(input: Tensor, *, out: Any = None) -> Tensor:
    """Round toward zero."""
def fix_(input: Tensor) -> Tensor:
    """Round toward zero."""
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1, *, out: Any = None) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim` into one."""
def flip(input: Tensor, dims: Ints, *more: int, out: Any = None) -> Tensor:
    """A copy with the order along `dims` reversed."""
def fliplr(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy with the columns in reverse order."""
def flipud(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy with the rows in reverse order."""
def float_power(input: Operand, exponent: Operand, *, out: Any = None) -> Tensor:
    """`input ** exponent`, computed and returned in float64 or complex128."""
def floor(input: Tensor, *, out: Any = None) -> Tensor:
    """Round down."""
def floor_(input: Tensor) -> Tensor:
    """Round down."""
def floor_divide(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """Divide and round down, as Python's `//` does."""
def fmax(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The larger element of each pair. NaN loses."""
def fmin(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The smaller element of each pair. NaN loses."""
def fmod(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """The remainder of a division, with the sign of `input`."""
def frac(input: Tensor, *, out: Any = None) -> Tensor:
    """What rounding toward zero would drop."""
def frac_(input: Tensor) -> Tensor:
    """What rounding toward zero would drop."""
def frexp(input: Tensor, *, out: Any = None) -> _MantissaExponent:
    """Split each element into a mantissa, from 0.5 up to 1 in magnitude, and the int32 power of two that scales it."""
def frobenius_norm(input: Tensor, dim: Ints, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The Euclidean norm over one or two dimensions."""
def from_file(filename: str, shared: bool | None = None, size: int = 0, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A vector over the first `size` elements of a mapped file. Writes reach the file only if `shared`."""
def frombuffer(buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False, out: Any = None) -> Tensor:
    """A vector that shares the bytes of a buffer, from the byte `offset` on."""
def full(size: Ints, fill_value: Number, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor that holds `fill_value` everywhere."""
def full_like(input: Tensor, fill_value: Number, *, dtype: DType | None = None, device: DeviceLike | None = None, memory_format: Any = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor like `input` that holds `fill_value` everywhere."""
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False, out: Any = None) -> Tensor:
    """Pick along `dim` the elements that `index` names. With `sparse_grad` the gradient is a sparse tensor."""
def gcd(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The greatest common divisor of two integers. That of two zeros is 0."""
def gcd_(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor of two integers. That of two zeros is 0."""
def ge(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where `input` is at least `other`."""
def geqrf(input: Tensor, *, out: Any = None) -> _ATau:
    """QR as LAPACK holds it: R with the vectors of Q's reflections below it, and their scales. It has no derivative."""
def ger(input: Tensor, vec2: Tensor, *, out: Any = None) -> Tensor:
    """The matrix of the products of two vectors' elements."""
def get_device(input: Tensor, *, out: Any = None) -> int:
    """The index of the tensor's GPU, or -1."""
def gradient(input: Tensor, *, spacing: Any = None, dim: Ints | None = None, edge_order: int = 1, out: Any = None) -> tuple[Tensor, ...]:
    """Estimate the derivative along each of `dim`, to second order inside and to `edge_order` at the ends.

    `spacing` is one step, or for each dimension a step or a vector of coordinates."""
def greater(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where `input` is above `other`."""
def greater_equal(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where `input` is at least `other`."""
def grid_sampler(input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool, *, out: Any = None) -> Tensor:
    """`nn.functional.grid_sample`, with numbers for the modes.

    Those count through bilinear, nearest and bicubic, and through zeros, border and reflection."""
def grid_sampler_2d(input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool, *, out: Any = None) -> Tensor:
    """`grid_sampler` for planes."""
def grid_sampler_3d(input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool, *, out: Any = None) -> Tensor:
    """`grid_sampler` for volumes."""
def group_norm(input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, cudnn_enabled: bool = True, *, out: Any = None) -> Tensor:
    """Bring each group of channels in each sample to mean 0 and variance 1, then scale and shift each channel."""
@overload
def gru(input: Tensor, hx: Any, params: Sequence[Tensor], has_biases: bool, num_layers: int, dropout: float, train: bool, bidirectional: bool, batch_first: bool, *, out: Any = None) -> tuple[Tensor, ...]:
    """The output and the last state of the `nn` layer of this kind that has the parameters `params`.

    For packed sequences, `data` and `batch_sizes` take the place of `input`, and `batch_first` is left out."""
@overload
def gru(input: Tensor, *arguments: Any, **keywords: Any) -> tuple[Tensor, ...]:
    """The output and the last state of the `nn` layer of this kind that has the parameters `params`.

    For packed sequences, `data` and `batch_sizes` take the place of `input`, and `batch_first` is left out."""
def gru_cell(input: Tensor, hx: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None, *, out: Any = None) -> Any:
    """The state after one step of the `nn` cell of this kind that has these weights and biases."""
def gt(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where `input` is above `other`."""
def hamming_window(window_length: int, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A window of one cosine, of amplitude `beta` about `alpha`."""
def hann_window(window_length: int, periodic: bool = True, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A window of one raised cosine that falls to zero."""
def hardshrink(input: Tensor, lambd: Number = 0.5, *, out: Any = None) -> Tensor:
    """Replace by zero the elements that are within `lambd` of it."""
def heaviside(input: Tensor, values: Tensor, *, out: Any = None) -> Tensor:
    """1 where the element is positive, `values` where it is zero, and 0 elsewhere."""
def hinge_embedding_loss(input: Tensor, target: Tensor, margin: float = 1.0, reduction: int = 0, *, out: Any = None) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
def histc(input: Tensor, bins: int = 100, min: Number = 0, max: Number = 0, *, out: Any = None) -> Tensor:
    """Count the elements in equal bins from `min` to `max`, or if those are equal, between the extremes."""
def histogram(input: Tensor, bins: Any = 100, *, range: Any = None, weight: Tensor | None = None, density: bool = False, out: Any = None) -> _HistBinEdges:
    """Count the elements, or add up their `weight`, in bins that are given by their number or their edges.

    Equal bins cover `range`, or else the elements. With `density` the histogram integrates to 1."""
def histogramdd(input: Tensor, bins: Any, range: Any = None, weight: Tensor | None = None, density: bool = False, *, out: Any = None) -> tuple[Tensor, tuple[Tensor, ...]]:
    """`histogram` of points whose coordinates run along the last dimension. `range` lists a pair for each."""
def hsmm(mat1: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """A sparse matrix times a dense one, as a hybrid tensor that stores a dense row for each row in use."""
def hsplit(input: Tensor, indices_or_sections: Any, *, out: Any = None) -> tuple[Tensor, ...]:
    """Split a vector, or another tensor along its second dimension, into equal parts or at the positions in a list."""
def hspmm(mat1: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """A sparse matrix times a dense one, as a hybrid tensor that stores a dense row for each row in use."""
def hstack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join vectors end to end, or other tensors along their second dimension."""
def hypot(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The hypotenuse of a right triangle with these legs."""
def i0(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
def i0_(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
def igamma(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The chance that a gamma-distributed number of shape `input` and scale 1 is below `other`."""
def igammac(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`1 - igamma(input, other)`, accurate where that is small."""
def imag(input: Tensor, *, out: Any = None) -> Tensor:
    """A view of the imaginary parts of a complex tensor."""
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1, out: Any = None) -> Tensor:
    """Add `alpha` times each slice of `source` to the slice along `dim` that `index` names."""
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor, *, out: Any = None) -> Tensor:
    """Copy each slice of `source` to the slice along `dim` that `index` names."""
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand, *, out: Any = None) -> Tensor:
    """Set the slices along `dim` that `index` names to `value`."""
def index_put(input: Tensor, indices: Any, values: Tensor, accumulate: bool = False, *, out: Any = None) -> Tensor:
    """`index_put_` on a copy."""
def index_put_(input: Tensor, indices: Any, values: Tensor, accumulate: bool = False) -> Tensor:
    """`input[indices] = values`, or with `accumulate`, an addition in which repeated indices all count."""
def index_reduce(input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True, out: Any = None) -> Tensor:
    """Combine each slice of `source` into the slice along `dim` that `index` names.

    `reduce` is "prod", "mean", "amax" or "amin". Without `include_self`, the targets themselves do not count."""
def index_select(input: Tensor, dim: int, index: Tensor, *, out: Any = None) -> Tensor:
    """The slices along `dim` that the vector `index` names."""
def indices_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What `indices` shows, in contiguous memory of its own."""
def inner(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """Sum products over the last dimension of both tensors. A 0-d tensor just multiplies."""
def instance_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, running_mean: Tensor | None, running_var: Tensor | None, use_input_stats: bool, momentum: float, eps: float, cudnn_enabled: bool, *, out: Any = None) -> Tensor:
    """`nn.functional.instance_norm`, with the parameters before the running statistics."""
def int_repr(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy of the integers. Four-bit ones come packed in pairs, as a vector, the first of a pair in the low bits."""
def inverse(input: Tensor, *, out: Any = None) -> Tensor:
    """`linalg.inv`."""
def is_complex(input: Tensor, *, out: Any = None) -> bool:
    """Whether the elements are complex numbers."""
def is_conj(input: Tensor, *, out: Any = None) -> bool:
    """Whether the tensor shows the conjugates of what its memory holds."""
def is_floating_point(input: Tensor, *, out: Any = None) -> bool:
    """Whether the elements are real floating-point numbers."""
def is_inference(input: Tensor, *, out: Any = None) -> bool:
    """Whether the tensor was made in inference mode."""
def is_neg(input: Tensor, *, out: Any = None) -> bool:
    """Whether the tensor shows what its memory holds negated, as the imaginary part of a conjugate does."""
def is_nonzero(input: Tensor, *, out: Any = None) -> bool:
    """Whether the only element is not zero."""
def is_same_size(input: Tensor, other: Tensor, *, out: Any = None) -> bool:
    """Whether the shapes are equal."""
def is_signed(input: Tensor, *, out: Any = None) -> bool:
    """Whether the elements can be negative."""
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False, *, out: Any = None) -> Tensor:
    """True where the elements differ by at most `atol + rtol * abs(other)`."""
def isfinite(input: Tensor, *, out: Any = None) -> Tensor:
    """True where the element is neither infinite nor NaN."""
def isin(elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False, out: Any = None) -> Tensor:
    """Whether each of `elements` is among `test_elements`, or with `invert`, is not."""
def isinf(input: Tensor, *, out: Any = None) -> Tensor:
    """True where the element, or a part of it, is infinite."""
def isnan(input: Tensor, *, out: Any = None) -> Tensor:
    """True where the element is not a number."""
def isneginf(input: Tensor, *, out: Any = None) -> Tensor:
    """True where the element is negative infinity."""
def isposinf(input: Tensor, *, out: Any = None) -> Tensor:
    """True where the element is positive infinity."""
def isreal(input: Tensor, *, out: Any = None) -> Tensor:
    """True where the imaginary part is zero."""
def istft(input: Tensor, n_fft: int, hop_length: int | None = None, win_length: int | None = None, window: Tensor | None = None, center: bool = True, normalized: bool = False, onesided: bool | None = None, length: int | None = None, return_complex: bool = False, *, out: Any = None) -> Tensor:
    """The signal whose `stft` is nearest to `input`, cut or padded to `length`. The windows must cover every point."""
def kaiser_window(window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A window made of a Bessel function. A larger `beta` makes it narrower, and its side lobes lower."""
def kl_div(input: Tensor, target: Tensor, reduction: int = 0, *, log_target: bool = False, out: Any = None) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
def kron(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The Kronecker product: blocks of `other`, each scaled by an element of `input`."""
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False, *, out: Any = None) -> _ValuesIndices:
    """The `k`-th smallest element along `dim`, counted from 1, and its position."""
def layer_norm(input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, cudnn_enable: bool = True, *, out: Any = None) -> Tensor:
    """Bring the last dimensions to mean 0 and variance 1, then multiply by `weight` and add `bias`."""
def lcm(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The least common multiple of two integers, or 0 if either is 0."""
def lcm_(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple of two integers, or 0 if either is 0."""
def ldexp(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`input * 2 ** other`, even where the power alone would overflow."""
def ldexp_(input: Tensor, other: Tensor) -> Tensor:
    """`input * 2 ** other`, even where the power alone would overflow."""
def le(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where `input` is at most `other`."""
def lerp(input: Tensor, end: Tensor, weight: Operand, *, out: Any = None) -> Tensor:
    """The point `weight` of the way from `input` to `end`."""
def lerp_(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """The point `weight` of the way from `input` to `end`."""
def less(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where `input` is below `other`."""
def less_equal(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where `input` is at most `other`."""
def lgamma(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of the gamma function's magnitude."""
def lgamma_(input: Tensor) -> Tensor:
    """The logarithm of the gamma function's magnitude."""
def linspace(start: Operand, end: Operand, steps: int, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
def lobpcg(A: Tensor, k: int | None = None, B: Tensor | None = None, X: Tensor | None = None, n: int | None = None, iK: Tensor | None = None, niter: int | None = None, tol: float | None = None, largest: bool | None = None, method: str | None = None, tracker: Any = None, ortho_iparams: Any = None, ortho_fparams: Any = None, ortho_bparams: Any = None, *, out: Any = None) -> tuple[Tensor, Tensor]:
    """The `k` largest eigenvalues, or smallest, and their vectors V, for which `A @ V` is `B @ V` times the values.

    A is symmetric and B positive-definite. It solves directly, so both must be dense. That meets any `tol` and
    `niter`, and needs no start `X`, preconditioner `iK` or `method`. There are no steps for a `tracker` to see."""
def log(input: Tensor, *, out: Any = None) -> Tensor:
    """The natural logarithm."""
def log10(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm to base 10."""
def log10_(input: Tensor) -> Tensor:
    """The logarithm to base 10."""
def log1p(input: Tensor, *, out: Any = None) -> Tensor:
    """`log(1 + input)`, accurate near zero."""
def log1p_(input: Tensor) -> Tensor:
    """`log(1 + input)`, accurate near zero."""
def log2(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm to base 2."""
def log2_(input: Tensor) -> Tensor:
    """The logarithm to base 2."""
def log_(input: Tensor) -> Tensor:
    """The natural logarithm."""
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
def logaddexp(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`log(exp(input) + exp(other))`, without its overflow."""
def logaddexp2(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, without its overflow."""
def logcumsumexp(input: Tensor, dim: int, *, out: Any = None) -> Tensor:
    """The logarithm of the running sum of the exponentials, without their overflow."""
def logdet(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of each determinant, which is NaN for a negative real one."""
def logical_and(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """True where neither element is zero."""
def logical_not(input: Tensor, *, out: Any = None) -> Tensor:
    """True where the element is zero."""
def logical_not_(input: Tensor) -> Tensor:
    """True where the element is zero."""
def logical_or(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """True where at least one element is not zero."""
def logical_xor(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """True where just one of the elements is zero."""
def logit(input: Tensor, eps: Number | None = None, *, out: Any = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first brought that far inside the range from 0 to 1."""
def logit_(input: Tensor, eps: Number | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first brought that far inside the range from 0 to 1."""
def logspace(start: Operand, end: Operand, steps: int, base: float = 10.0, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """`base` to the powers that `linspace` gives."""
def logsumexp(input: Tensor, dim: Ints, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The logarithm of the sum of the exponentials, without their overflow."""
@overload
def lstm(input: Tensor, hx: Any, params: Sequence[Tensor], has_biases: bool, num_layers: int, dropout: float, train: bool, bidirectional: bool, batch_first: bool, *, out: Any = None) -> tuple[Tensor, ...]:
    """The output and the last state of the `nn` layer of this kind that has the parameters `params`.

    For packed sequences, `data` and `batch_sizes` take the place of `input`, and `batch_first` is left out."""
@overload
def lstm(input: Tensor, *arguments: Any, **keywords: Any) -> tuple[Tensor, ...]:
    """The output and the last state of the `nn` layer of this kind that has the parameters `params`.

    For packed sequences, `data` and `batch_sizes` take the place of `input`, and `batch_first` is left out."""
def lstm_cell(input: Tensor, hx: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None, *, out: Any = None) -> Any:
    """The state after one step of the `nn` cell of this kind that has these weights and biases."""
def lt(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where `input` is below `other`."""
def lu(input: Tensor, pivot: bool = True, get_infos: bool = False, *, out: Any = None) -> tuple[Tensor, ...]:
    """`linalg.lu_factor_ex`, whose last result is left out without `get_infos`."""
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor, *, out: Any = None) -> Tensor:
    """`linalg.lu_solve`, with the right-hand side first."""
def lu_unpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True, *, out: Any = None) -> _PLU:
    """Turn the results of `linalg.lu_factor` into those of `linalg.lu`. What is not asked for is empty."""
def margin_ranking_loss(input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 0, *, out: Any = None) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
def masked_fill(input: Tensor, mask: Tensor, value: Operand, *, out: Any = None) -> Tensor:
    """A copy with `value` where `mask` is true. The two broadcast."""
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor, *, out: Any = None) -> Tensor:
    """`masked_scatter_` on a copy. `input` and `mask` broadcast."""
def masked_select(input: Tensor, mask: Tensor, *, out: Any = None) -> Tensor:
    """The elements that `mask` marks, as a vector. The two broadcast."""
def matmul(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The matrix product. A vector counts as a row on the left and a column on the right; batches broadcast."""
def matrix_exp(input: Tensor, *, out: Any = None) -> Tensor:
    """`linalg.matrix_exp`."""
def matrix_power(input: Tensor, n: int, *, out: Any = None) -> Tensor:
    """`linalg.matrix_power`."""
@overload
def max(input: Tensor, dim: None = None, *, out: Any = None) -> Tensor:
    """The largest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the largest of each pair."""
@overload
def max(input: Tensor, dim: int, keepdim: bool = False, *, out: Any = None) -> _ValuesIndices:
    """The largest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the largest of each pair."""
@overload
def max(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The largest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the largest of each pair."""
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, *, out: Any = None) -> Tensor:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window."""
def max_pool1d_with_indices(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, *, out: Any = None) -> tuple[Tensor, ...]:
    """`max_pool1d`, and the position of each maximum."""
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, *, out: Any = None) -> Tensor:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window."""
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, *, out: Any = None) -> Tensor:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window."""
def maximum(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The larger element of each pair. NaN wins."""
def mean(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """The average of the elements, over `dim` or over everything."""
@overload
def median(input: Tensor, dim: None = None, *, out: Any = None) -> Tensor:
    """The middle element in order, or NaN if there is one. Of two middle ones it is the lower. Along `dim`, the values and their indices."""
@overload
def median(input: Tensor, dim: int, keepdim: bool = False, *, out: Any = None) -> _ValuesIndices:
    """The middle element in order, or NaN if there is one. Of two middle ones it is the lower. Along `dim`, the values and their indices."""
def meshgrid(*tensors: Any, indexing: str | None = None, out: Any = None) -> tuple[Tensor, ...]:
    """Each vector, spread over the grid that all of them span. With `indexing="xy"` the first two dimensions swap."""
@overload
def min(input: Tensor, dim: None = None, *, out: Any = None) -> Tensor:
    """The smallest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the smallest of each pair."""
@overload
def min(input: Tensor, dim: int, keepdim: bool = False, *, out: Any = None) -> _ValuesIndices:
    """The smallest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the smallest of each pair."""
@overload
def min(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The smallest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the smallest of each pair."""
def minimum(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The smaller element of each pair. NaN wins."""
def mm(input: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """The product of two matrices."""
def mode(input: Tensor, dim: int = -1, keepdim: bool = False, *, out: Any = None) -> _ValuesIndices:
    """The smallest of the commonest elements along `dim`, and where it last occurs."""
def moveaxis(input: Tensor, source: Ints, destination: Ints, *, out: Any = None) -> Tensor:
    """Move dimensions to new places, keeping the order of the others."""
def movedim(input: Tensor, source: Ints, destination: Ints, *, out: Any = None) -> Tensor:
    """Move dimensions to new places, keeping the order of the others."""
def msort(input: Tensor, *, out: Any = None) -> Tensor:
    """The elements in order along the first dimension."""
def mul(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """Multiply element by element."""
def multinomial(input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None, out: Any = None) -> Tensor:
    """Draw positions from each row, at chances in proportion to its elements."""
def multiply(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """Multiply element by element."""
def mv(input: Tensor, vec: Tensor, *, out: Any = None) -> Tensor:
    """The product of a matrix and a vector."""
def mvlgamma(input: Tensor, p: int, *, out: Any = None) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
def nan_to_num(input: Tensor, nan: float | None = None, posinf: float | None = None, neginf: float | None = None, *, out: Any = None) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the dtype's finite extremes."""
def nan_to_num_(input: Tensor, nan: float | None = None, posinf: float | None = None, neginf: float | None = None) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the dtype's finite extremes."""
def nanmean(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """The average of the elements that are not NaN, over `dim` or over everything."""
@overload
def nanmedian(input: Tensor, dim: None = None, *, out: Any = None) -> Tensor:
    """The middle one of the elements that are not NaN. Of two middle ones it is the lower. Along `dim`, the values and their indices."""
@overload
def nanmedian(input: Tensor, dim: int, keepdim: bool = False, *, out: Any = None) -> _ValuesIndices:
    """The middle one of the elements that are not NaN. Of two middle ones it is the lower. Along `dim`, the values and their indices."""
def nanquantile(input: Tensor, q: Operand, dim: int | None = None, keepdim: bool = False, *, interpolation: str = 'linear', out: Any = None) -> Tensor:
    """`quantile` of the elements that are not NaN."""
def nansum(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """Add up the elements that are not NaN, over `dim` or over everything."""
def narrow(input: Tensor, dim: int, start: Operand, length: int, *, out: Any = None) -> Tensor:
    """`length` positions of a dimension, from `start` on."""
def narrow_copy(input: Tensor, dim: int, start: int, length: int, *, out: Any = None) -> Tensor:
    """What `narrow` shows, in contiguous memory of its own."""
def native_batch_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, running_mean: Tensor | None, running_var: Tensor | None, training: bool, momentum: float, eps: float, *, out: Any = None) -> Any:
    """`batch_norm`, the means, and one over the deviations. Outside training those two are empty."""
def native_channel_shuffle(input: Tensor, groups: int, *, out: Any = None) -> Tensor:
    """Split the channels into groups, and deal them out one from each group in turn."""
def native_dropout(input: Tensor, p: float, train: bool | None, *, out: Any = None) -> tuple[Tensor, Tensor]:
    """`dropout`, and the mask of the elements that it kept. A `train` of None counts as True."""
def native_group_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, N: int, C: int, HxW: int, group: int, eps: float, *, out: Any = None) -> Any:
    """`group_norm` of `N` samples of `C` channels of `HxW` elements, the means, and one over the deviations."""
def native_layer_norm(input: Tensor, normalized_shape: Ints, weight: Tensor | None, bias: Tensor | None, eps: float, *, out: Any = None) -> Any:
    """`layer_norm`, the means, and one over the deviations."""
def native_norm(input: Tensor, p: Any = 2, dim: Ints | None = None, keepdim: bool = False, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """`norm`, of a sparse tensor alone."""
def ne(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where the elements differ."""
def neg(input: Tensor, *, out: Any = None) -> Tensor:
    """Change the sign."""
def neg_(input: Tensor) -> Tensor:
    """Change the sign."""
def negative(input: Tensor, *, out: Any = None) -> Tensor:
    """Change the sign."""
def negative_(input: Tensor) -> Tensor:
    """Change the sign."""
def nextafter(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The neighbouring float in the direction of `other`."""
@overload
def nonzero(input: Tensor, *, out: Any = None) -> Tensor:
    """Where the elements are not zero: one row each, or with `as_tuple` one vector for each dimension."""
@overload
def nonzero(input: Tensor, *, as_tuple: bool = False, out: Any = None) -> Any:
    """Where the elements are not zero: one row each, or with `as_tuple` one vector for each dimension."""
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1, out: Any = None) -> Tensor:
    """`nonzero`, cut to `size` rows or filled up to that many with `fill_value`."""
def norm(input: Tensor, p: Any = 'fro', dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """The `p`-norm over `dim`, taken as one vector. `"fro"` is 2, and `"nuc"` the nuclear norm of matrices."""
def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0, *, out: Any = None) -> Tensor:
    """The `pow`-norm of each slice along `dim`, shaped to broadcast with `v`. -1 asks for that of the whole."""
def normal(mean: Operand = 0.0, std: Operand = 1.0, size: Ints | None = None, *, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """Normally distributed numbers: one for each element of `mean` and `std`, or as many as `size` says."""
def not_equal(input: Tensor, other: Operand, *, out: Any = None) -> Tensor:
    """True where the elements differ."""
def nuclear_norm(input: Tensor, dim: Any = None, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The sum of the singular values of the matrices that two dimensions span, by default the last."""
def numel(input: Tensor, *, out: Any = None) -> int:
    """The number of elements."""
def ones(size: Ints, *more: int, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor of ones."""
def ones_like(input: Tensor, *, dtype: DType | None = None, device: DeviceLike | None = None, memory_format: Any = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor of ones with the shape, dtype and device of `input`."""
def orgqr(input: Tensor, input2: Tensor, *, out: Any = None) -> Tensor:
    """`linalg.householder_product`."""
def ormqr(input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False, *, out: Any = None) -> Tensor:
    """Multiply `input3` on the left or the right by the square Q that `geqrf` describes, or by its adjoint."""
def outer(input: Tensor, vec2: Tensor, *, out: Any = None) -> Tensor:
    """The matrix of the products of two vectors' elements."""
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-06, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dimension."""
def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2, *, out: Any = None) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean with `center`. V's columns are the principal axes."""
def pdist(input: Tensor, p: float = 2.0, *, out: Any = None) -> Tensor:
    """The `p`-norm distance from each row of a matrix to each later one, as a vector."""
def permute(input: Tensor, dims: Ints, *more: int) -> Tensor:
    """Put the dimensions in the order `dims`."""
def permute_copy(input: Tensor, dims: Ints, *more: int, out: Any = None) -> Tensor:
    """What the view `permute` shows, in contiguous memory of its own."""
def pinverse(input: Tensor, rcond: float = 1e-15, *, out: Any = None) -> Tensor:
    """`linalg.pinv`."""
def pixel_shuffle(input: Tensor, upscale_factor: int, *, out: Any = None) -> Tensor:
    """Spread each group of `upscale_factor` squared channels over a square block of pixels."""
def pixel_unshuffle(input: Tensor, downscale_factor: int, *, out: Any = None) -> Tensor:
    """Stack each square block of pixels as channels, which undoes `pixel_shuffle`."""
def poisson(input: Tensor, generator: Generator | None = None, *, out: Any = None) -> Tensor:
    """Counts from the Poisson distributions that have these rates."""
def poisson_nll_loss(input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int, *, out: Any = None) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
def polar(abs: Tensor, angle: Tensor, *, out: Any = None) -> Tensor:
    """A complex tensor made of magnitudes and angles."""
def polygamma(n: int, input: Tensor, *, out: Any = None) -> Tensor:
    """The `n`-th derivative of `digamma`."""
def positive(input: Tensor, *, out: Any = None) -> Tensor:
    """The tensor itself."""
def pow(input: Operand, exponent: Operand, *, out: Any = None) -> Tensor:
    """Raise `input` to the power `exponent`."""
def pow_(input: Operand, exponent: Operand) -> Tensor:
    """Raise `input` to the power `exponent`."""
def prelu(input: Tensor, weight: Tensor, *, out: Any = None) -> Tensor:
    """Multiply negative elements by `weight`, which holds one slope, or one for each channel along dimension 1."""
def prod(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """Multiply the elements together, over `dim` or over everything."""
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False, *, out: Any = None) -> Tensor:
    """Write the elements of `source` to these positions of the flattened tensor, or with `accumulate` add them."""
def q_per_channel_axis(input: Tensor, *, out: Any = None) -> Any:
    """The dimension whose slices are quantized separately."""
def q_per_channel_scales(input: Tensor, *, out: Any = None) -> Any:
    """The distance between neighbouring values in each channel."""
def q_per_channel_zero_points(input: Tensor, *, out: Any = None) -> Any:
    """The integer that stands for zero in each channel."""
def q_scale(input: Tensor, *, out: Any = None) -> Any:
    """The distance between neighbouring values of a quantized tensor."""
def q_zero_point(input: Tensor, *, out: Any = None) -> Any:
    """The integer that stands for zero in a quantized tensor."""
def qr(input: Tensor, some: bool = True, *, out: Any = None) -> _QR:
    """`linalg.qr`, reduced, or without `some`, complete."""
def quantile(input: Tensor, q: Operand, dim: int | None = None, keepdim: bool = False, *, interpolation: str = 'linear', out: Any = None) -> Tensor:
    """The value that the fraction `q` of the elements lie below. A vector `q` adds a first dimension.

    Between two elements, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest"."""
def quantize_per_channel(input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: DType, *, out: Any = None) -> Tensor:
    """`quantize_per_tensor`, with a scale and a zero point for each slice along `axis`."""
def quantize_per_tensor(input: Any, scale: Operand, zero_point: Operand, dtype: DType, *, out: Any = None) -> Any:
    """Round `input / scale + zero_point` to the nearest integer that the quantized `dtype` holds.

    A list of tensors takes a vector of scales and one of zero points."""
def quantize_per_tensor_dynamic(input: Tensor, dtype: DType, reduce_range: bool, *, out: Any = None) -> Tensor:
    """Quantize so that the integers just span the elements and zero. `reduce_range` leaves one bit unused."""
def rad2deg(input: Tensor, *, out: Any = None) -> Tensor:
    """Convert radians to degrees."""
def rad2deg_(input: Tensor) -> Tensor:
    """Convert radians to degrees."""
def rand(size: Ints, *more: int, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor of numbers spread evenly from 0 up to but not including 1."""
def rand_like(input: Tensor, *, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None, memory_format: Any = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor like `input`, of numbers spread evenly from 0 up to but not including 1."""
def randint(low: int | None = None, high: Any = None, size: Any = None, *, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor of integers from `low`, or from 0 if it is left out, up to but not including `high`."""
def randint_like(input: Tensor, low: int = 0, high: int | None = None, *, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None, memory_format: Any = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor like `input`, of integers from `low` up to but not including `high`. One bound is the upper."""
def randn(size: Ints, *more: int, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor of normally distributed numbers with mean 0 and variance 1."""
def randn_like(input: Tensor, *, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None, memory_format: Any = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor like `input`, of normally distributed numbers with mean 0 and variance 1."""
def randperm(n: int, *, generator: Generator | None = None, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """The integers below `n`, shuffled."""
def range(start: Number, end: Number, step: Number = 1, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """The values from `start` up to and including `end`, `step` apart. Prefer `arange`."""
def ravel(input: Tensor, *, out: Any = None) -> Tensor:
    """The elements as a contiguous vector."""
def real(input: Tensor, *, out: Any = None) -> Tensor:
    """A view of the real parts. A real tensor is returned as it is."""
def reciprocal(input: Tensor, *, out: Any = None) -> Tensor:
    """One over each element."""
def reciprocal_(input: Tensor) -> Tensor:
    """One over each element."""
def relu(input: Tensor, *, out: Any = None) -> Tensor:
    """Replace negative elements by zero."""
def relu_(input: Tensor) -> Tensor:
    """Replace negative elements by zero."""
def remainder(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """The remainder of a division, with the sign of `other`, as Python's `%` gives."""
def renorm(input: Tensor, p: Number, dim: int, maxnorm: Number, *, out: Any = None) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is over `maxnorm`, to that norm."""
def repeat_interleave(input: Tensor | None = None, repeats: Operand | None = None, dim: int | None = None, *, output_size: int | None = None, out: Any = None) -> Tensor:
    """Repeat each slice along `dim`, or each element, so many times in a row.

    Given only the counts, it repeats their positions."""
def reshape(input: Tensor, shape: Ints, *more: int) -> Tensor:
    """The elements in another shape, where one size may be -1. It is a view if the strides allow, and else a copy."""
def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: Any = None) -> Tensor:
    """`resize_` to the shape of another tensor."""
def resize_as_sparse_(input: Tensor, the_template: Tensor) -> Tensor:
    """Give a sparse tensor the size of another of its layout. A compressed one also takes the other's indices."""
def resolve_conj(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy if `is_conj()`, and otherwise the tensor itself."""
def resolve_neg(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy if `is_neg()`, and otherwise the tensor itself."""
def result_type(tensor1: Operand, tensor2: Operand, *, out: Any = None) -> DType:
    """The dtype that arithmetic on these tensors or numbers would give."""
def rms_norm(input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, eps: float | None = None, *, out: Any = None) -> Tensor:
    """Divide the last dimensions by their root mean square, then multiply by `weight`.

    By default `eps` is the resolution of the dtype that the computation is done in."""
@overload
def rnn_relu(input: Tensor, hx: Any, params: Sequence[Tensor], has_biases: bool, num_layers: int, dropout: float, train: bool, bidirectional: bool, batch_first: bool, *, out: Any = None) -> tuple[Tensor, ...]:
    """The output and the last state of the `nn` layer of this kind that has the parameters `params`.

    For packed sequences, `data` and `batch_sizes` take the place of `input`, and `batch_first` is left out."""
@overload
def rnn_relu(input: Tensor, *arguments: Any, **keywords: Any) -> tuple[Tensor, ...]:
    """The output and the last state of the `nn` layer of this kind that has the parameters `params`.

    For packed sequences, `data` and `batch_sizes` take the place of `input`, and `batch_first` is left out."""
def rnn_relu_cell(input: Tensor, hx: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None, *, out: Any = None) -> Any:
    """The state after one step of the `nn` cell of this kind that has these weights and biases."""
@overload
def rnn_tanh(input: Tensor, hx: Any, params: Sequence[Tensor], has_biases: bool, num_layers: int, dropout: float, train: bool, bidirectional: bool, batch_first: bool, *, out: Any = None) -> tuple[Tensor, ...]:
    """The output and the last state of the `nn` layer of this kind that has the parameters `params`.

    For packed sequences, `data` and `batch_sizes` take the place of `input`, and `batch_first` is left out."""
@overload
def rnn_tanh(input: Tensor, *arguments: Any, **keywords: Any) -> tuple[Tensor, ...]:
    """The output and the last state of the `nn` layer of this kind that has the parameters `params`.

    For packed sequences, `data` and `batch_sizes` take the place of `input`, and `batch_first` is left out."""
def rnn_tanh_cell(input: Tensor, hx: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None, *, out: Any = None) -> Any:
    """The state after one step of the `nn` cell of this kind that has these weights and biases."""
def roll(input: Tensor, shifts: Ints, dims: Ints | None = None, *, out: Any = None) -> Tensor:
    """Move the elements along `dims`, those that leave at one end entering at the other.

    Without `dims`, it rolls the flattened tensor."""
def rot90(input: Tensor, k: int = 1, dims: Ints = ..., *, out: Any = None) -> Tensor:
    """Turn by `k` right angles, from the first of `dims` towards the second."""
def round(input: Tensor, *, decimals: Number = 0, out: Any = None) -> Tensor:
    """Round to `decimals` places, with halves going to the even neighbour."""
def round_(input: Tensor, *, decimals: Number = 0) -> Tensor:
    """Round to `decimals` places, with halves going to the even neighbour."""
def row_indices_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What `row_indices` shows, in contiguous memory of its own."""
def row_stack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join tensors along their first dimension. A vector counts as a row."""
def rrelu(input: Tensor, lower: float = 0.125, upper: float = 0.3333333333333333, training: bool = False, generator: Generator | None = None, *, out: Any = None) -> Tensor:
    """Multiply each negative element by a slope drawn from `lower` to `upper`, or outside training by their mean."""
def rrelu_(input: Tensor, lower: float = 0.125, upper: float = 0.3333333333333333, training: bool = False, generator: Generator | None = None) -> Tensor:
    """`rrelu`, in place."""
def rsqrt(input: Tensor, *, out: Any = None) -> Tensor:
    """One over the square root."""
def rsqrt_(input: Tensor) -> Tensor:
    """One over the square root."""
def rsub(input: Tensor, other: Operand, *, alpha: Number = 1, out: Any = None) -> Tensor:
    """`other - alpha * input`."""
def saddmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * smm(mat1, mat2)`, for a sparse `input`. The sum is not coalesced."""
def scalar_tensor(s: Number, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A 0-d tensor that holds `s`."""
def scatter(input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | None = None, out: Any = None) -> Tensor:
    """Write each element of `src`, or one number, to the position along `dim` that `index` names."""
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor, *, out: Any = None) -> Tensor:
    """Add each element of `src` at the position along `dim` that `index` names."""
def scatter_reduce(input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True, out: Any = None) -> Tensor:
    """Combine each element of `source` into the position along `dim` that `index` names.

    `reduce` is "sum", "prod", "mean", "amax" or "amin". Without `include_self`, the targets themselves do not count."""
def searchsorted(sorted_sequence: Tensor, input: Operand, *, out_int32: bool = False, right: bool | None = None, side: str | None = None, sorter: Tensor | None = None, out: Any = None) -> Tensor:
    """Where each element of `input` would go in its sorted row: before its equals, or on the right side, after them."""
def segment_reduce(data: Tensor, reduce: str, *, lengths: Tensor | None = None, indices: Tensor | None = None, offsets: Tensor | None = None, axis: int = 0, unsafe: bool = False, initial: Number | None = None, out: Any = None) -> Tensor:
    """The "sum", "mean", "prod", "max" or "min" of each run along `axis`, starting from `initial`.

    The runs have `lengths`, which must cover the axis unless `unsafe`, or lie between neighbouring `offsets`."""
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """The slice at one position of a dimension, without that dimension."""
def select_copy(input: Tensor, dim: int, index: int, *, out: Any = None) -> Tensor:
    """What the view `select` shows, in contiguous memory of its own."""
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int, *, out: Any = None) -> Tensor:
    """A copy with `src` in the place that `select` shows."""
def selu(input: Tensor, *, out: Any = None) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
def selu_(input: Tensor) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
def sgn(input: Tensor, *, out: Any = None) -> Tensor:
    """Like `sign`, and for a complex number the point on the unit circle in its direction."""
def sgn_(input: Tensor) -> Tensor:
    """Like `sign`, and for a complex number the point on the unit circle in its direction."""
def sigmoid(input: Tensor, *, out: Any = None) -> Tensor:
    """Squash each element into (0, 1)."""
def sigmoid_(input: Tensor) -> Tensor:
    """Squash each element into (0, 1)."""
def sign(input: Tensor, *, out: Any = None) -> Tensor:
    """-1, 0 or 1 for a negative, zero or positive element. NaN gives 0."""
def sign_(input: Tensor) -> Tensor:
    """-1, 0 or 1 for a negative, zero or positive element. NaN gives 0."""
def signbit(input: Tensor, *, out: Any = None) -> Tensor:
    """True where the sign bit is set, as it is in negative zero."""
def sin(input: Tensor, *, out: Any = None) -> Tensor:
    """The sine of an angle in radians."""
def sin_(input: Tensor) -> Tensor:
    """The sine of an angle in radians."""
def sinc(input: Tensor, *, out: Any = None) -> Tensor:
    """`sin(pi * input) / (pi * input)`, which is 1 at zero."""
def sinc_(input: Tensor) -> Tensor:
    """`sin(pi * input) / (pi * input)`, which is 1 at zero."""
def sinh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic sine."""
def sinh_(input: Tensor) -> Tensor:
    """The hyperbolic sine."""
def slice_copy(input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1, *, out: Any = None) -> Tensor:
    """What the view `slice` shows, in contiguous memory of its own."""
def slice_scatter(input: Tensor, src: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1, *, out: Any = None) -> Tensor:
    """A copy with `src` in the slice `start:end:step` of a dimension."""
def slogdet(input: Tensor, *, out: Any = None) -> _SignLogabsdet:
    """`linalg.slogdet`."""
def smm(input: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """A sparse matrix times a dense one, as a sparse matrix that stores the whole of each row in use."""
def softmax(input: Tensor, dim: int, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """Exponentiate, and scale each line along `dim` to sum to 1. The input is first cast to `dtype`."""
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None, out: Any = None) -> _ValuesIndices:
    """The elements in order along `dim`, and where each came from. The sort is always stable."""
def sparse_bsc_tensor(compressed_indices: Any, plain_indices: Any, values: Any, size: Ints | None = None, *, dtype: DType | None = None, layout: Any = None, device: DeviceLike | None = None, pin_memory: bool = False, requires_grad: bool = False, check_invariants: bool | None = None, out: Any = None) -> Tensor:
    """`sparse_compressed_tensor` for compressed columns of blocks, given as `ccol_indices` and `row_indices`."""
def sparse_bsr_tensor(compressed_indices: Any, plain_indices: Any, values: Any, size: Ints | None = None, *, dtype: DType | None = None, layout: Any = None, device: DeviceLike | None = None, pin_memory: bool = False, requires_grad: bool = False, check_invariants: bool | None = None, out: Any = None) -> Tensor:
    """`sparse_compressed_tensor` for compressed rows of blocks, given as `crow_indices` and `col_indices`."""
def sparse_compressed_tensor(compressed_indices: Any, plain_indices: Any, values: Any, size: Ints | None = None, *, dtype: DType | None = None, layout: Any = None, device: DeviceLike | None = None, pin_memory: bool = False, requires_grad: bool = False, check_invariants: bool | None = None, out: Any = None) -> Tensor:
    """A tensor of the layout CSR, CSC, BSR or BSC, which shares the memory of its three parts.

    Row `i`, or column `i`, has the plain indices and the values from `compressed_indices[i]` up to the next one."""
def sparse_coo_tensor(indices: Any = None, values: Any = None, size: Ints | None = None, *, dtype: DType | None = None, device: DeviceLike | None = None, pin_memory: bool = False, requires_grad: bool = False, check_invariants: bool | None = None, is_coalesced: bool | None = None, out: Any = None) -> Tensor:
    """A tensor of zeros but for `values`, each at the place that its column of `indices` names. Repeats add up.

    It shares the memory of both. Given only a size, it stores nothing."""
def sparse_csc_tensor(compressed_indices: Any, plain_indices: Any, values: Any, size: Ints | None = None, *, dtype: DType | None = None, layout: Any = None, device: DeviceLike | None = None, pin_memory: bool = False, requires_grad: bool = False, check_invariants: bool | None = None, out: Any = None) -> Tensor:
    """`sparse_compressed_tensor` for compressed columns, given as `ccol_indices` and `row_indices`."""
def sparse_csr_tensor(compressed_indices: Any, plain_indices: Any, values: Any, size: Ints | None = None, *, dtype: DType | None = None, layout: Any = None, device: DeviceLike | None = None, pin_memory: bool = False, requires_grad: bool = False, check_invariants: bool | None = None, out: Any = None) -> Tensor:
    """`sparse_compressed_tensor` for compressed rows, given as `crow_indices` and `col_indices`."""
def split(input: Tensor, split_size_or_sections: Any, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """Consecutive pieces of one size, with a smaller last one if need be; or pieces of the sizes in a list."""
def split_copy(input: Tensor, split_size_or_sections: Any, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """What the view `split` shows, in contiguous memory of its own."""
def split_with_sizes(input: Tensor, split_sizes: Ints, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """Consecutive pieces of these sizes."""
def split_with_sizes_copy(input: Tensor, split_sizes: Ints, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """What the view `split_with_sizes` shows, in contiguous memory of its own."""
def spmm(input: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """`mm`, under an older name."""
def sqrt(input: Tensor, *, out: Any = None) -> Tensor:
    """The square root."""
def sqrt_(input: Tensor) -> Tensor:
    """The square root."""
def square(input: Tensor, *, out: Any = None) -> Tensor:
    """Multiply each element by itself."""
def square_(input: Tensor) -> Tensor:
    """`square`, in place."""
def squeeze(input: Tensor, dim: Ints | None = None, *more: int) -> Tensor:
    """Drop the dimensions of size 1, or those of them that `dim` names."""
def squeeze_copy(input: Tensor, dim: Ints | None = None, *more: int, out: Any = None) -> Tensor:
    """What the view `squeeze` shows, in contiguous memory of its own."""
def sspaddmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * smm(mat1, mat2)`, for a sparse `input`. The sum is not coalesced."""
def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Any = None) -> Tensor:
    """Join tensors of one shape along a new dimension."""
def std(input: Tensor, dim: Any = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: Number | None = None, out: Any = None) -> Tensor:
    """The standard deviation. The divisor is the count less `correction`, which is 1 by default."""
def std_mean(input: Tensor, dim: Any = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: Number | None = None, out: Any = None) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean. The divisor is the count less `correction`, which is 1 by default."""
def stft(input: Tensor, n_fft: int, hop_length: int | None = None, win_length: int | None = None, window: Tensor | None = None, center: bool = True, pad_mode: str = 'reflect', normalized: bool = False, onesided: bool | None = None, return_complex: bool | None = None, align_to_window: bool | None = None, *, out: Any = None) -> Tensor:
    """The spectra of windowed frames of `n_fft` points, `hop_length` apart, as frequencies by frames.

    `center` pads a signal, or each of a batch, so that a frame is centred on its time. Without it, frames start at
    their times, or with `align_to_window` their windows do."""
def sub(input: Operand, other: Operand, *, alpha: Number = 1, out: Any = None) -> Tensor:
    """`input - alpha * other`."""
def subtract(input: Operand, other: Operand, *, alpha: Number = 1, out: Any = None) -> Tensor:
    """`input - alpha * other`."""
def sum(input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """Add up the elements, over `dim` or over everything."""
def svd(input: Tensor, some: bool = True, compute_uv: bool = True, *, out: Any = None) -> _USV:
    """`linalg.svd`, reduced by default and giving V, not its adjoint. Without `compute_uv`, U and V are zeros."""
def svd_lowrank(A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None, *, out: Any = None) -> tuple[Tensor, Tensor, Tensor]:
    """Estimate the `q` largest singular values of `A - M` as `(U, S, V)`. Each of `niter` rounds refines them."""
def swapaxes(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
def swapdims(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix. Vectors and numbers stay as they are."""
def t_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What the view `t` shows, in contiguous memory of its own."""
def take(input: Tensor, index: Tensor, *, out: Any = None) -> Tensor:
    """The elements at these positions of the flattened tensor."""
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None, *, out: Any = None) -> Tensor:
    """`gather`, where the other dimensions broadcast and negative indices count from the end.

    Without `dim`, both tensors are flattened."""
def tan(input: Tensor, *, out: Any = None) -> Tensor:
    """The tangent of an angle in radians."""
def tan_(input: Tensor) -> Tensor:
    """The tangent of an angle in radians."""
def tanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic tangent."""
def tanh_(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
def tensor(data: Any, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A new tensor that holds a copy of a number, of nested sequences, of an array or of a tensor."""
def tensor_split(input: Tensor, indices_or_sections: Any, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """Exactly that many pieces, as even as can be; or the pieces between the positions in a list."""
def tensordot(a: Tensor, b: Tensor, dims: Any = 2, *, out: Any = None) -> Tensor:
    """Sum products over the last `dims` dimensions of `a` and the first of `b`, or over two lists of dimensions."""
def threshold(input: Tensor, threshold: Number, value: Number, *, out: Any = None) -> Tensor:
    """Replace by `value` the elements that do not exceed `threshold`."""
def threshold_(input: Tensor, threshold: Number, value: Number) -> Tensor:
    """Replace by `value` the elements that do not exceed `threshold`."""
def tile(input: Tensor, dims: Ints, *more: int, out: Any = None) -> Tensor:
    """`repeat`, where missing leading counts are 1."""
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Any = None) -> _ValuesIndices:
    """The `k` largest or smallest elements along `dim`, and their positions. They always come sorted."""
def trace(input: Tensor, *, out: Any = None) -> Tensor:
    """The sum of a matrix's diagonal."""
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
def transpose_copy(input: Tensor, dim0: int, dim1: int, *, out: Any = None) -> Tensor:
    """What the view `transpose` shows, in contiguous memory of its own."""
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1, out: Any = None) -> Tensor:
    """Integrate along `dim` by the trapezoid rule. The samples lie at `x`, or `dx` apart."""
def trapz(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1, out: Any = None) -> Tensor:
    """Integrate along `dim` by the trapezoid rule. The samples lie at `x`, or `dx` apart."""
def triangular_solve(input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False, *, out: Any = None) -> _SolutionClonedCoefficient:
    """`linalg.solve_triangular` with the right-hand side first, for A or its transpose, and a broadcast copy of A."""
def tril(input: Tensor, diagonal: int = 0, *, out: Any = None) -> Tensor:
    """Keep the elements on and below a diagonal, and zero the rest."""
def tril_indices(row: int, col: int, offset: int = 0, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """The rows and the columns of the elements that `tril` keeps, as the two rows of a matrix."""
def triplet_margin_loss(anchor: Tensor, positive: Tensor, negative: Tensor, margin: float = 1.0, p: float = 2.0, eps: float = 1e-06, swap: bool = False, reduction: int = 0, *, out: Any = None) -> Tensor:
    """As in `nn.functional`, with a numbered reduction."""
def triu(input: Tensor, diagonal: int = 0, *, out: Any = None) -> Tensor:
    """Keep the elements on and above a diagonal, and zero the rest."""
def triu_indices(row: int, col: int, offset: int = 0, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """The rows and the columns of the elements that `triu` keeps, as the two rows of a matrix."""
def true_divide(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """Divide without rounding. Integers give floats."""
def trunc(input: Tensor, *, out: Any = None) -> Tensor:
    """Round toward zero."""
def trunc_(input: Tensor) -> Tensor:
    """Round toward zero."""
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """All the slices of a dimension."""
def unbind_copy(input: Tensor, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """What the view `unbind` shows, in contiguous memory of its own."""
def unflatten(input: Tensor, dim: int, sizes: Ints, *, out: Any = None) -> Tensor:
    """Split a dimension into several, where one size may be -1."""
def unfold_copy(input: Tensor, dimension: int, size: int, step: int, *, out: Any = None) -> Tensor:
    """What the view `unfold` shows, in contiguous memory of its own."""
@overload
def unique(input: Tensor, sorted: bool = True, *, dim: int | None = None, out: Any = None) -> Tensor:
    """The distinct elements, or slices along `dim`. They always come sorted.

    On request there follow the place of each original among them, and how often each occurs."""
@overload
def unique(input: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None, *, out: Any = None) -> Any:
    """The distinct elements, or slices along `dim`. They always come sorted.

    On request there follow the place of each original among them, and how often each occurs."""
@overload
def unique_consecutive(input: Tensor, *, dim: int | None = None, out: Any = None) -> Tensor:
    """Like `unique`, but merges only equal neighbours, and keeps their order."""
@overload
def unique_consecutive(input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None, *, out: Any = None) -> Any:
    """Like `unique`, but merges only equal neighbours, and keeps their order."""
def unravel_index(indices: Tensor, shape: Ints, *more: int, out: Any = None) -> tuple[Tensor, ...]:
    """The coordinates in `shape` of positions in its flattened form, one tensor for each dimension."""
def unsafe_chunk(input: Tensor, chunks: int, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """At most `chunks` pieces, all but the last of one size."""
def unsafe_split(input: Tensor, split_size_or_sections: Any, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """Consecutive pieces of one size, with a smaller last one if need be; or pieces of the sizes in a list."""
def unsafe_split_with_sizes(input: Tensor, split_sizes: Ints, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """Consecutive pieces of these sizes."""
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dimension of size 1."""
def unsqueeze_copy(input: Tensor, dim: int, *, out: Any = None) -> Tensor:
    """What the view `unsqueeze` shows, in contiguous memory of its own."""
def values_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What `values` shows, in contiguous memory of its own."""
def vander(x: Tensor, N: int | None = None, increasing: bool = False, *, out: Any = None) -> Tensor:
    """The matrix whose columns are the powers of a vector, from the power `N - 1` down to 0 unless `increasing`."""
def var(input: Tensor, dim: Any = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: Number | None = None, out: Any = None) -> Tensor:
    """The variance. The divisor is the count less `correction`, which is 1 by default."""
def var_mean(input: Tensor, dim: Any = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: Number | None = None, out: Any = None) -> tuple[Tensor, Tensor]:
    """The variance and the mean. The divisor is the count less `correction`, which is 1 by default."""
def vdot(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`dot`, with the first vector conjugated."""
def view_as_complex(input: Tensor) -> Tensor:
    """A complex view of a real tensor whose last dimension holds the two parts."""
def view_as_complex_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What the view `view_as_complex` shows, in contiguous memory of its own."""
def view_as_real(input: Tensor) -> Tensor:
    """A real view of a complex tensor, with a last dimension that holds the two parts."""
def view_as_real_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """What the view `view_as_real` shows, in contiguous memory of its own."""
def view_copy(input: Tensor, size: Any = None, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """What the view `view` shows, in contiguous memory of its own."""
def vsplit(input: Tensor, indices_or_sections: Any, *, out: Any = None) -> tuple[Tensor, ...]:
    """Split along the first dimension, into equal parts or at the positions in a list."""
def vstack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join tensors along their first dimension. A vector counts as a row."""
@overload
def where(condition: Tensor, input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """Take `input` where `condition` holds and `other` elsewhere. Alone, `condition` gives where it holds."""
@overload
def where(condition: Tensor, /, *, out: Any = None) -> tuple[Tensor, ...]:
    """Take `input` where `condition` holds and `other` elsewhere. Alone, `condition` gives where it holds."""
def xlogy(input: Operand, other: Operand, *, out: Any = None) -> Tensor:
    """`input * log(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
def xlogy_(input: Operand, other: Operand) -> Tensor:
    """`input * log(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""
def zeros(size: Ints, *more: int, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor of zeros."""
def zeros_like(input: Tensor, *, dtype: DType | None = None, device: DeviceLike | None = None, memory_format: Any = None, layout: Any = None, requires_grad: bool = False, pin_memory: bool | None = False, out: Any = None) -> Tensor:
    """A tensor of zeros with the shape, dtype and device of `input`."""

class _PLU(NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor

class _QR(NamedTuple):
    Q: Tensor
    R: Tensor

class _USV(NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor

class _ATau(NamedTuple):
    a: Tensor
    tau: Tensor

class _HistBinEdges(NamedTuple):
    hist: Tensor
    bin_edges: Tensor

class _MantissaExponent(NamedTuple):
    mantissa: Tensor
    exponent: Tensor

class _MinMax(NamedTuple):
    min: Tensor
    max: Tensor

class _SignLogabsdet(NamedTuple):
    sign: Tensor
    logabsdet: Tensor

class _SolutionClonedCoefficient(NamedTuple):
    solution: Tensor
    cloned_coefficient: Tensor

class _ValuesIndices(NamedTuple):
    values: Tensor
    indices: Tensor
