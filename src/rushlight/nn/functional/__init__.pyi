# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""The operations of neural networks, as functions that hold no parameters."""
from collections.abc import Callable
from collections.abc import Sequence
from typing import Any
from typing import overload
from rushlight._arguments import Ints
from rushlight._arguments import Number
from rushlight._arguments import Operand
from rushlight._core import Tensor
from rushlight._base.dtypes import dtype as DType
from rushlight._base.generators import Generator

def adaptive_avg_pool1d(input: Tensor, output_size: Ints, *more: int, out: Any = None) -> Tensor:
    """The means of `output_size` windows that are spread evenly over the last dimension."""
def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None], *, out: Any = None) -> Tensor:
    """The means of windows that are spread evenly to give `output_size`, in which None keeps the input's size."""
def adaptive_avg_pool3d(input: Tensor, output_size: int | Sequence[int | None], *, out: Any = None) -> Tensor:
    """The means of windows that are spread evenly to give `output_size`, in which None keeps the input's size."""
@overload
def adaptive_max_pool1d(input: Tensor, output_size: int | Sequence[int | None], *, out: Any = None) -> Tensor:
    """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
@overload
def adaptive_max_pool1d(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False, *, out: Any = None) -> Any:
    """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
def adaptive_max_pool1d_with_indices(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False, *, out: Any = None) -> Any:
    """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
@overload
def adaptive_max_pool2d(input: Tensor, output_size: int | Sequence[int | None], *, out: Any = None) -> Tensor:
    """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
@overload
def adaptive_max_pool2d(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False, *, out: Any = None) -> Any:
    """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
def adaptive_max_pool2d_with_indices(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False, *, out: Any = None) -> Any:
    """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
@overload
def adaptive_max_pool3d(input: Tensor, output_size: int | Sequence[int | None], *, out: Any = None) -> Tensor:
    """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
@overload
def adaptive_max_pool3d(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False, *, out: Any = None) -> Any:
    """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
def adaptive_max_pool3d_with_indices(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False, *, out: Any = None) -> Any:
    """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
def affine_grid(theta: Tensor, size: Ints, align_corners: bool | None = None, *, out: Any = None) -> Tensor:
    """The grid for `grid_sample` that gives images of shape `size`, each mapped by its 2x3 or 3x4 matrix."""
def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False, *, out: Any = None) -> Tensor:
    """Dropout that keeps a mean of 0 and a variance of 1, for use after SELU."""
def avg_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., ceil_mode: bool = False, count_include_pad: bool = True, *, out: Any = None) -> Tensor:
    """The mean of each window. The padding counts as zeros, or with `count_include_pad=False`, not at all."""
def avg_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None, *, out: Any = None) -> Tensor:
    """The mean of each window, or its sum over `divisor_override`.

    The padding counts as zeros, or with `count_include_pad=False`, not at all."""
def avg_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None, *, out: Any = None) -> Tensor:
    """The mean of each window, or its sum over `divisor_override`.

    The padding counts as zeros, or with `count_include_pad=False`, not at all."""
def batch_norm(input: Tensor, running_mean: Tensor | None, running_var: Tensor | None, weight: Tensor | None = None, bias: Tensor | None = None, training: bool = False, momentum: float = 0.1, eps: float = 1e-05, *, out: Any = None) -> Tensor:
    """Standardise each channel across the batch, then scale and shift it.

    In training the batch's own mean and variance are used, and the running ones move `momentum` of the way to them."""
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Any = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature `k`, on the inputs' last dimensions."""
def binary_cross_entropy(input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """The cross-entropy of predicted probabilities of yes against the true ones. Logarithms stop at -100."""
def binary_cross_entropy_with_logits(input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', pos_weight: Tensor | None = None, *, out: Any = None) -> Tensor:
    """`binary_cross_entropy` of the `sigmoid` of `input`, without its rounding. `pos_weight` scales the yes term."""
def celu(input: Tensor, alpha: Number = 1.0, inplace: bool = False, *, out: Any = None) -> Tensor:
    """Replace negative elements by `alpha * (exp(input / alpha) - 1)`."""
def celu_(input: Tensor, alpha: Number = 1.0) -> Tensor:
    """Replace negative elements by `alpha * (exp(input / alpha) - 1)`."""
def channel_shuffle(input: Tensor, groups: int, *, out: Any = None) -> Tensor:
    """Split the channels into groups, and deal them out one from each group in turn."""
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
def cosine_embedding_loss(input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """One minus the cosine between two vectors where the target is 1, and its excess over `margin` where that is -1."""
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-08, *, out: Any = None) -> Tensor:
    """The cosine of the angle between the vectors along `dim`. A length below `eps` counts as `eps`."""
def cross_entropy(input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None, ignore_index: int = -100, reduce: bool | None = None, reduction: str = 'mean', label_smoothing: float = 0.0, *, out: Any = None) -> Tensor:
    """`nll_loss` of the `log_softmax` of scores. The target holds class numbers, or probabilities shaped as the input.

    `label_smoothing` moves that much of the target's probability to all classes alike."""
def ctc_loss(log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, blank: int = 0, reduction: str = 'mean', zero_infinity: bool = False, *, out: Any = None) -> Tensor:
    """Minus the log-probability of all the paths that spell the target once repeats and then blanks are removed.

    `log_probs` is [time, sample, class], from `log_softmax`. Targets are padded rows, or joined end to end. The mean
    first divides each loss by its target's length. `zero_infinity` makes impossible targets count for nothing."""
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False, *, out: Any = None) -> Tensor:
    """In training, zero each element with probability `p`, and scale up the rest to keep the mean."""
def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False, *, out: Any = None) -> Tensor:
    """`dropout` of whole channels of the shape (batch, channel, length). The batch may be left out."""
def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False, *, out: Any = None) -> Tensor:
    """`dropout` of whole channels of the shape (batch, channel, height, width)."""
def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False, *, out: Any = None) -> Tensor:
    """`dropout` of whole channels of the shape (batch, channel, depth, height, width). The batch may be left out."""
def elu(input: Tensor, alpha: Number = 1.0, inplace: bool = False, *, out: Any = None) -> Tensor:
    """Replace negative elements by `alpha * (exp(input) - 1)`."""
def elu_(input: Tensor, alpha: Number = 1.0) -> Tensor:
    """Replace negative elements by `alpha * (exp(input) - 1)`."""
def embedding(input: Tensor, weight: Tensor, padding_idx: int | None = None, max_norm: float | None = None, norm_type: float = 2.0, scale_grad_by_freq: bool = False, sparse: bool = False, *, out: Any = None) -> Tensor:
    """The rows of `weight` that `input` names. `max_norm` first shrinks those rows in place."""
def embedding_bag(input: Tensor, weight: Tensor, offsets: Tensor | None = None, max_norm: float | None = None, norm_type: float = 2.0, scale_grad_by_freq: bool = False, mode: str = 'mean', sparse: bool = False, per_sample_weights: Tensor | None = None, include_last_offset: bool = False, padding_idx: int | None = None, *, out: Any = None) -> Tensor:
    """The "sum", "mean" or "max" of each bag of rows of `weight`. An empty bag gives zeros.

    A bag is a row of `input`, or the stretch of a vector that starts at one of `offsets`. `padding_idx` does not count."""
def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False, *, out: Any = None) -> Tensor:
    """`alpha_dropout` of whole channels."""
def fold(input: Tensor, output_size: Ints, kernel_size: Ints, dilation: Ints = ..., padding: Ints = ..., stride: Ints = ..., *, out: Any = None) -> Tensor:
    """Add each column of a matrix to its window of an image. It is the gradient of `unfold`."""
@overload
def fractional_max_pool2d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None, output_ratio: float | Sequence[float] | None = None, *, _random_samples: Tensor | None = None, out: Any = None) -> Tensor:
    """The maxima of windows at random spacings, which give `output_size`, or `output_ratio` of the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
@overload
def fractional_max_pool2d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None, output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, _random_samples: Tensor | None = None, *, out: Any = None) -> Any:
    """The maxima of windows at random spacings, which give `output_size`, or `output_ratio` of the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
def fractional_max_pool2d_with_indices(input: Tensor, kernel_size: Ints, output_size: Ints | None = None, output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, _random_samples: Tensor | None = None, *, out: Any = None) -> Any:
    """The maxima of windows at random spacings, which give `output_size`, or `output_ratio` of the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
@overload
def fractional_max_pool3d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None, output_ratio: float | Sequence[float] | None = None, *, _random_samples: Tensor | None = None, out: Any = None) -> Tensor:
    """The maxima of windows at random spacings, which give `output_size`, or `output_ratio` of the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
@overload
def fractional_max_pool3d(input: Tensor, kernel_size: Ints, output_size: Ints | None = None, output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, _random_samples: Tensor | None = None, *, out: Any = None) -> Any:
    """The maxima of windows at random spacings, which give `output_size`, or `output_ratio` of the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
def fractional_max_pool3d_with_indices(input: Tensor, kernel_size: Ints, output_size: Ints | None = None, output_ratio: float | Sequence[float] | None = None, return_indices: bool = False, _random_samples: Tensor | None = None, *, out: Any = None) -> Any:
    """The maxima of windows at random spacings, which give `output_size`, or `output_ratio` of the input's size.

    With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane."""
def gaussian_nll_loss(input: Tensor, target: Tensor, var: Operand, full: bool = False, eps: float = 1e-06, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """Minus the log-likelihood of `target` under a normal distribution of mean `input` and variance `var`.

    A variance below `eps` counts as `eps`. `full` adds the constant term."""
def gelu(input: Tensor, *, approximate: str = 'none', out: Any = None) -> Tensor:
    """Weigh each element by the chance that a standard normal number is below it. `"tanh"` approximates that chance."""
def glu(input: Tensor, dim: int = -1, *, out: Any = None) -> Tensor:
    """Split `dim` in two, and multiply the first half by the `sigmoid` of the second."""
def grid_sample(input: Tensor, grid: Tensor, mode: str = 'bilinear', padding_mode: str = 'zeros', align_corners: bool | None = None, *, out: Any = None) -> Tensor:
    """Interpolate each image at the points of its grid, which are (x, y) or (x, y, z).

    Coordinates run from -1 to 1 between the image's outer edges, or with `align_corners`, between the centres of its
    corner pixels. `mode` is "bilinear", "nearest" or "bicubic". `padding_mode` says what lies outside: "zeros",
    "border" or "reflection"."""
def group_norm(input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, *, out: Any = None) -> Tensor:
    """Bring each group of channels in each sample to mean 0 and variance 1, then scale and shift each channel."""
def grouped_mm(mat_a: Tensor, mat_b: Tensor, *, offs: Tensor | None = None, bias: Tensor | None = None, out_dtype: DType | None = None, out: Any = None) -> Tensor:
    """One product for each group. A factor is either a stack of matrices, or a matrix that `offs` cuts into groups.

    Beside a stack, `mat_a` is cut into rows and `mat_b` into columns, and the results are joined in the same way, with
    zeros past the last offset. Two matrices are cut along their shared dimension, and give a stack."""
def gumbel_softmax(logits: Tensor, tau: Operand = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1, *, out: Any = None) -> Tensor:
    """Draw a class along `dim` as a blurred one-hot line, which sharpens as the temperature `tau` falls.

    With `hard` the result is exactly one-hot, and has the gradient of the blurred one."""
def hardshrink(input: Tensor, lambd: Number = 0.5, *, out: Any = None) -> Tensor:
    """Replace by zero the elements that are within `lambd` of it."""
def hardsigmoid(input: Tensor, inplace: bool = False, *, out: Any = None) -> Tensor:
    """A straight ramp from 0 at -3 to 1 at 3."""
def hardswish(input: Tensor, inplace: bool = False, *, out: Any = None) -> Tensor:
    """`input * hardsigmoid(input)`."""
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False, *, out: Any = None) -> Tensor:
    """Bring each element into the range from `min_val` to `max_val`."""
def hardtanh_(input: Tensor, min_val: Number = -1.0, max_val: Number = 1.0) -> Tensor:
    """Bring each element into the range from `min_val` to `max_val`."""
def hinge_embedding_loss(input: Tensor, target: Tensor, margin: float = 1.0, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """The distance `input` where the target is 1, and what it lacks of `margin` where the target is -1."""
def huber_loss(input: Tensor, target: Tensor, reduction: str = 'mean', delta: float = 1.0, weight: Tensor | None = None, *, out: Any = None) -> Tensor:
    """Half the squared difference up to `delta`, continued as a straight line. `weight` multiplies each loss."""
def instance_norm(input: Tensor, running_mean: Tensor | None = None, running_var: Tensor | None = None, weight: Tensor | None = None, bias: Tensor | None = None, use_input_stats: bool = True, momentum: float = 0.1, eps: float = 1e-05, *, out: Any = None) -> Tensor:
    """`batch_norm` on each sample alone. The running statistics move towards the samples' average."""
def interpolate(input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = 'nearest', align_corners: bool | None = None, recompute_scale_factor: bool | None = None, antialias: bool = False, *, out: Any = None) -> Tensor:
    """Resize the dimensions after the samples and the channels, to `size` or by `scale_factor`.

    The modes are "nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic" and "lanczos".
    `align_corners` maps the centres of the corner elements onto each other, and otherwise their outer edges are.
    `antialias` widens the filter when shrinking. `recompute_scale_factor` takes the factor from the rounded size."""
def kl_div(input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', log_target: bool = False, *, out: Any = None) -> Tensor:
    """The terms of the Kullback-Leibler divergence of `target` from the distribution whose logarithm is `input`.

    `"batchmean"` sums them and divides by the first size. With `log_target`, the target is a logarithm too."""
def l1_loss(input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', weight: Tensor | None = None, *, out: Any = None) -> Tensor:
    """The absolute difference. With `weight`, the mean is the weighted one."""
def layer_norm(input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, cudnn_enable: bool = True, *, out: Any = None) -> Tensor:
    """Bring the last dimensions to mean 0 and variance 1, then multiply by `weight` and add `bias`."""
def leaky_relu(input: Tensor, negative_slope: Number = 0.01, inplace: bool = False, *, out: Any = None) -> Tensor:
    """Multiply negative elements by `negative_slope`."""
def leaky_relu_(input: Tensor, negative_slope: Number = 0.01) -> Tensor:
    """Multiply negative elements by `negative_slope`."""
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Any = None) -> Tensor:
    """`input @ weight.T + bias`."""
def linear_cross_entropy(input: Tensor, linear_weight: Tensor, target: Tensor, *, linear_bias: Tensor | None = None, weight: Tensor | None = None, reduction: str = 'mean', ignore_index: int | None = None, label_smoothing: float = 0.0, options: Any = None, out: Any = None) -> Tensor:
    """`cross_entropy` of the scores that `linear` gives. With `options`, only a chunk of them is held at a time."""
def local_response_norm(input: Tensor, size: int, alpha: float = 0.0001, beta: float = 0.75, k: float = 1.0, *, out: Any = None) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, where `m` is the mean square over `size` neighbouring channels."""
def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
def logsigmoid(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of `sigmoid`, accurate in both tails."""
def lp_pool1d(input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False, *, out: Any = None) -> Tensor:
    """Raise to the power `norm_type`, sum each window, and take the root. Partial windows are scaled up."""
def lp_pool2d(input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False, *, out: Any = None) -> Tensor:
    """Raise to the power `norm_type`, sum each window, and take the root. Partial windows are scaled up."""
def lp_pool3d(input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False, *, out: Any = None) -> Tensor:
    """Raise to the power `norm_type`, sum each window, and take the root. Partial windows are scaled up."""
def margin_ranking_loss(input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """By how much `input1` fails to lead `input2` by `margin` where the target is 1, or to trail it where it is -1."""
@overload
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, *, out: Any = None) -> Tensor:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

    With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane."""
@overload
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, return_indices: bool = False, *, out: Any = None) -> Any:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

    With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane."""
def max_pool1d_with_indices(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, return_indices: bool = False, *, out: Any = None) -> Any:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

    With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane."""
@overload
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, *, out: Any = None) -> Tensor:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

    With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane."""
@overload
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, return_indices: bool = False, *, out: Any = None) -> Any:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

    With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane."""
def max_pool2d_with_indices(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, return_indices: bool = False, *, out: Any = None) -> Any:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

    With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane."""
@overload
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, *, out: Any = None) -> Tensor:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

    With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane."""
@overload
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, return_indices: bool = False, *, out: Any = None) -> Any:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

    With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane."""
def max_pool3d_with_indices(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., dilation: Ints = ..., ceil_mode: bool = False, return_indices: bool = False, *, out: Any = None) -> Any:
    """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

    With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane."""
def max_unpool1d(input: Tensor, indices: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., output_size: Ints | None = None, *, out: Any = None) -> Tensor:
    """Put each element back at the position that max pooling reported for it, among zeros."""
def max_unpool2d(input: Tensor, indices: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., output_size: Ints | None = None, *, out: Any = None) -> Tensor:
    """Put each element back at the position that max pooling reported for it, among zeros."""
def max_unpool3d(input: Tensor, indices: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = ..., output_size: Ints | None = None, *, out: Any = None) -> Tensor:
    """Put each element back at the position that max pooling reported for it, among zeros."""
def mish(input: Tensor, inplace: bool = False, *, out: Any = None) -> Tensor:
    """`input * tanh(softplus(input))`."""
def mse_loss(input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', weight: Tensor | None = None, *, out: Any = None) -> Tensor:
    """The squared difference. With `weight`, the mean is the weighted one."""
def multi_head_attention_forward(query: Tensor, key: Tensor, value: Tensor, embed_dim_to_check: int, num_heads: int, in_proj_weight: Tensor | None, in_proj_bias: Tensor | None, bias_k: Tensor | None, bias_v: Tensor | None, add_zero_attn: bool, dropout_p: float, out_proj_weight: Tensor, out_proj_bias: Tensor | None, training: bool = True, key_padding_mask: Tensor | None = None, need_weights: bool = True, attn_mask: Tensor | None = None, use_separate_proj_weight: bool = False, q_proj_weight: Tensor | None = None, k_proj_weight: Tensor | None = None, v_proj_weight: Tensor | None = None, static_k: Tensor | None = None, static_v: Tensor | None = None, average_attn_weights: bool = True, is_causal: bool = False, *, out: Any = None) -> tuple[Tensor, Tensor | None]:
    """What `nn.MultiheadAttention` computes: the output, and with `need_weights` the attention weights.

    Inputs are [position, sample, feature], or lack the samples. Bool masks mark what is hidden, and floating ones are
    added to the scores. `is_causal` promises that `attn_mask` is the causal mask, which may then go unread. A query
    that sees no key has weights of zero."""
def multi_margin_loss(input: Tensor, target: Tensor, p: int = 1, margin: float = 1.0, weight: Tensor | None = None, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """By how much the target's score fails to lead each other one by `margin`, to the power `p`, per class."""
def multilabel_margin_loss(input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """By how much each listed class's score fails to lead each unlisted one by 1, per class.

    A row of the target lists classes up to its first -1."""
def multilabel_soft_margin_loss(input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """`binary_cross_entropy_with_logits`, averaged over the classes in the last dimension."""
def native_channel_shuffle(input: Tensor, groups: int, *, out: Any = None) -> Tensor:
    """Split the channels into groups, and deal them out one from each group in turn."""
def nll_loss(input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None, ignore_index: int = -100, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """Minus the log-probability of each sample's class. Classes run along dimension 1, and the mean is weighted."""
def normalize(input: Tensor, p: float = 2.0, dim: Ints | None = ..., eps: float = 1e-12, *, out: Any = None) -> Tensor:
    """Scale the vectors along `dim` to a `p`-norm of 1. A norm below `eps` counts as `eps`."""
def one_hot(input: Tensor, num_classes: int = -1, *, out: Any = None) -> Tensor:
    """A new last dimension that holds a one at each element's class. By default it is just long enough."""
def pad(input: Tensor, pad: Ints, mode: str = 'constant', value: float | None = None, *, out: Any = None) -> Tensor:
    """Add borders. `pad` lists the widths before and after each dimension, from the last one back; negative ones cut.

    `mode` is "constant", which fills with `value` or zero, "reflect", "replicate" or "circular"."""
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-06, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dimension."""
def pdist(input: Tensor, p: float = 2.0, *, out: Any = None) -> Tensor:
    """The `p`-norm distance from each row of a matrix to each later one, as a vector."""
def pixel_shuffle(input: Tensor, upscale_factor: int, *, out: Any = None) -> Tensor:
    """Spread each group of `upscale_factor` squared channels over a square block of pixels."""
def pixel_unshuffle(input: Tensor, downscale_factor: int, *, out: Any = None) -> Tensor:
    """Stack each square block of pixels as channels, which undoes `pixel_shuffle`."""
def poisson_nll_loss(input: Tensor, target: Tensor, log_input: bool = True, full: bool = False, size_average: bool | None = None, eps: float = 1e-08, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """Minus the log-likelihood of the count `target` at the rate `input`, or with `log_input` at its exponential.

    `full` adds Stirling's approximation of the term that depends on the target alone."""
def prelu(input: Tensor, weight: Tensor, *, out: Any = None) -> Tensor:
    """Multiply negative elements by `weight`, which holds one slope, or one for each channel along dimension 1."""
def relu(input: Tensor, inplace: bool = False, *, out: Any = None) -> Tensor:
    """Replace negative elements by zero."""
def relu6(input: Tensor, inplace: bool = False, *, out: Any = None) -> Tensor:
    """Bring each element into the range from 0 to 6."""
def relu_(input: Tensor) -> Tensor:
    """Replace negative elements by zero."""
def rms_norm(input: Tensor, normalized_shape: Ints, weight: Tensor | None = None, eps: float | None = None, *, out: Any = None) -> Tensor:
    """Divide the last dimensions by their root mean square, then multiply by `weight`.

    By default `eps` is the resolution of the dtype that the computation is done in."""
def rrelu(input: Tensor, lower: float = 0.125, upper: float = 0.3333333333333333, training: bool = False, inplace: bool = False, *, out: Any = None) -> Tensor:
    """Multiply each negative element by a slope drawn from `lower` to `upper`, or outside training by their mean."""
def rrelu_(input: Tensor, lower: float = 0.125, upper: float = 0.3333333333333333, training: bool = False, generator: Generator | None = None) -> Tensor:
    """`rrelu`, in place."""
def scaled_dot_product_attention(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, dropout_p: float = 0.0, is_causal: bool = False, *, scale: float | None = None, enable_gqa: bool = False, out: Any = None) -> Tensor:
    """`softmax(query @ key.mT * scale + attn_mask) @ value`, computed in blocks.

    A bool mask marks the keys that a query may see, and `is_causal` also hides those past its own position. A query
    that sees none gives zeros. `scale` is by default one over the root of the query's width. With `enable_gqa`,
    neighbouring heads of the query share a head of the key and the value."""
def selu(input: Tensor, inplace: bool = False, *, out: Any = None) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
def selu_(input: Tensor) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
def sigmoid(input: Tensor, *, out: Any = None) -> Tensor:
    """Squash each element into (0, 1)."""
def silu(input: Tensor, inplace: bool = False, *, out: Any = None) -> Tensor:
    """`input * sigmoid(input)`."""
def smooth_l1_loss(input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', beta: float = 1.0, *, out: Any = None) -> Tensor:
    """The absolute difference, with its corner rounded into a parabola within `beta` of zero."""
def soft_margin_loss(input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """`log(1 + exp(-target * input))`: the logistic loss for targets of 1 and -1."""
def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """Exponentiate, and scale each line along `dim` to sum to 1."""
def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None, *, out: Any = None) -> Tensor:
    """The `softmax` of the negated input, which favours the smallest elements."""
def softplus(input: Tensor, beta: Number = 1.0, threshold: Number = 20.0, *, out: Any = None) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, or just `input` where `beta * input` exceeds `threshold`."""
def softshrink(input: Tensor, lambd: float = 0.5, *, out: Any = None) -> Tensor:
    """Move each element toward zero by `lambd`, but not past it."""
def softsign(input: Tensor, *, out: Any = None) -> Tensor:
    """`input / (1 + abs(input))`."""
def tanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic tangent."""
def tanhshrink(input: Tensor, *, out: Any = None) -> Tensor:
    """`input - tanh(input)`."""
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False, *, out: Any = None) -> Tensor:
    """Replace by `value` the elements that do not exceed `threshold`."""
def threshold_(input: Tensor, threshold: Number, value: Number) -> Tensor:
    """Replace by `value` the elements that do not exceed `threshold`."""
def triplet_margin_loss(anchor: Tensor, positive: Tensor, negative: Tensor, margin: float = 1.0, p: float = 2.0, eps: float = 1e-06, swap: bool = False, size_average: bool | None = None, reduce: bool | None = None, reduction: str = 'mean', *, out: Any = None) -> Tensor:
    """`triplet_margin_with_distance_loss`, by `pairwise_distance` with `p` and `eps`."""
def triplet_margin_with_distance_loss(anchor: Tensor, positive: Tensor, negative: Tensor, *, distance_function: Callable[[Tensor, Tensor], Tensor] | None = None, margin: float = 1.0, swap: bool = False, reduction: str = 'mean', out: Any = None) -> Tensor:
    """By how much `negative` fails to be `margin` further from `anchor` than `positive` is.

    With `swap`, the distance of `negative` is that to the nearer of the other two."""
def unfold(input: Tensor, kernel_size: Ints, dilation: Ints = ..., padding: Ints = ..., stride: Ints = ..., *, out: Any = None) -> Tensor:
    """Copy each window of an image, through all its channels, to a column of a matrix."""
def upsample(input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = 'nearest', align_corners: bool | None = None, *, out: Any = None) -> Tensor:
    """The older name of `interpolate`."""
def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None, *, out: Any = None) -> Tensor:
    """The older name of `interpolate` in mode "bilinear", with aligned corners."""
def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None, *, out: Any = None) -> Tensor:
    """The older name of `interpolate` in mode "nearest"."""
