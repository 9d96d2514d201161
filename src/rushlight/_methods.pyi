# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
import builtins
from collections.abc import Callable
from collections.abc import Iterator
from typing import Any
from typing import NamedTuple
from typing import Self
from typing import overload
from rushlight._arguments import DeviceLike
from rushlight._arguments import Ints
from rushlight._arguments import Number
from rushlight._arguments import Operand
from rushlight._core import Tensor
from rushlight._base.dtypes import dtype as DType
from rushlight._base.generators import Generator

class TensorMethods:
    H: Tensor
    """The conjugate transpose of a matrix."""
    T: Tensor
    """A view with the dimensions in reverse order."""
    def __abs__(self) -> Tensor:
        """The distance from zero."""
    def __add__(self, other: Any) -> Tensor:
        """`input + alpha * other`."""
    def __and__(self, other: Any) -> Tensor:
        """The bits that are set in both elements."""
    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> Any:
        ...
    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: builtins.bool = False) -> Tensor:
        ...
    def __bool__(self) -> builtins.bool:
        ...
    def __complex__(self) -> complex:
        ...
    def __contains__(self, element: Any) -> builtins.bool:
        ...
    def __copy__(self) -> Any:
        """Another tensor over the same memory. PyTorch's form would copy that if a stride is negative."""
    __cuda_array_interface__: dict[str, Any]
    """Describes the memory of a tensor on a GPU to CuPy, Numba and others."""
    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Tensor:
        ...
    def __delitem__(self, key: Any) -> None:
        ...
    def __div__(self, other: Any) -> Tensor:
        """Divide without rounding. Integers give floats."""
    def __dlpack__(self, *, stream: Any = None, max_version: tuple[builtins.int, builtins.int] | None = None, dl_device: tuple[builtins.int, builtins.int] | None = None, copy: builtins.bool | None = None) -> Any:
        ...
    def __dlpack_device__(self) -> tuple[builtins.int, builtins.int]:
        ...
    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        """True where the elements are equal."""
    def __floordiv__(self, other: Any) -> Tensor:
        """Divide and round down, as Python's `//` does."""
    def __format__(self, format_spec: str) -> str:
        ...
    def __ge__(self, other: Any) -> Tensor:
        """True where `input` is at least `other`."""
    def __getitem__(self, key: Any) -> Tensor:
        """Integers, slices, None and the ellipsis give a view. Index tensors, lists and masks give a copy."""
    def __gt__(self, other: Any) -> Tensor:
        """True where `input` is above `other`."""
    def __iadd__(self, other: Any) -> Self:
        """`input + alpha * other`."""
    def __iand__(self, other: Any) -> Self:
        """The bits that are set in both elements."""
    def __idiv__(self, other: Any) -> Self:
        """Divide without rounding. Integers give floats."""
    def __ifloordiv__(self, other: Any) -> Self:
        """Divide and round down, as Python's `//` does."""
    def __ilshift__(self, other: Any) -> Self:
        """Move the bits up by `other` places."""
    def __imod__(self, other: Any) -> Self:
        """The remainder of a division, with the sign of `other`, as Python's `%` gives."""
    def __imul__(self, other: Any) -> Self:
        """Multiply element by element."""
    def __index__(self) -> builtins.int:
        ...
    def __int__(self) -> builtins.int:
        ...
    def __invert__(self) -> Tensor:
        """`bitwise_not`."""
    def __ior__(self, other: Any) -> Self:
        """The bits that are set in either element."""
    def __ipow__(self, other: Any) -> Self:
        """Raise `input` to the power `exponent`."""
    def __irshift__(self, other: Any) -> Self:
        """Move the bits down by `other` places, keeping the sign."""
    def __isub__(self, other: Any) -> Self:
        """`input - alpha * other`."""
    def __iter__(self) -> Iterator[Tensor]:
        ...
    def __itruediv__(self, other: Any) -> Self:
        """Divide without rounding. Integers give floats."""
    def __ixor__(self, other: Any) -> Self:
        """The bits in which the elements differ."""
    def __le__(self, other: Any) -> Tensor:
        """True where `input` is at most `other`."""
    def __lshift__(self, other: Any) -> Tensor:
        """Move the bits up by `other` places."""
    def __lt__(self, other: Any) -> Tensor:
        """True where `input` is below `other`."""
    def __matmul__(self, other: Any) -> Tensor:
        """The matrix product. A vector counts as a row on the left and a column on the right; batches broadcast."""
    def __mod__(self, other: Any) -> Tensor:
        """The remainder of a division, with the sign of `other`, as Python's `%` gives."""
    def __mul__(self, other: Any) -> Tensor:
        """Multiply element by element."""
    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        """True where the elements differ."""
    def __neg__(self) -> Tensor:
        """Change the sign."""
    def __or__(self, other: Any) -> Tensor:
        """The bits that are set in either element."""
    def __pos__(self) -> Tensor:
        """The tensor itself."""
    def __pow__(self, other: Any) -> Tensor:
        """Raise `input` to the power `exponent`."""
    def __radd__(self, other: Any) -> Tensor:
        """`input + alpha * other`."""
    def __rand__(self, other: Any) -> Tensor:
        """The bits that are set in both elements."""
    def __rdiv__(self, other: Any) -> Tensor:
        """Divide without rounding. Integers give floats."""
    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """PyTorch's form, if PyTorch may read the pickle or a subclass builds on it. Otherwise a shorter one."""
    def __repr__(self) -> str:
        ...
    def __reversed__(self) -> Tensor:
        ...
    def __rfloordiv__(self, other: Any) -> Tensor:
        """Divide and round down, as Python's `//` does."""
    def __rlshift__(self, other: Any) -> Tensor:
        """Move the bits up by `other` places."""
    def __rmatmul__(self, other: Any) -> Tensor:
        """The matrix product. A vector counts as a row on the left and a column on the right; batches broadcast."""
    def __rmod__(self, other: Any) -> Tensor:
        """The remainder of a division, with the sign of `other`, as Python's `%` gives."""
    def __rmul__(self, other: Any) -> Tensor:
        """Multiply element by element."""
    def __ror__(self, other: Any) -> Tensor:
        """The bits that are set in either element."""
    def __rpow__(self, other: Any) -> Tensor:
        """Raise `input` to the power `exponent`."""
    def __rrshift__(self, other: Any) -> Tensor:
        """Move the bits down by `other` places, keeping the sign."""
    def __rshift__(self, other: Any) -> Tensor:
        """Move the bits down by `other` places, keeping the sign."""
    def __rsub__(self, other: Any) -> Tensor:
        """`input - alpha * other`."""
    def __rtruediv__(self, other: Any) -> Tensor:
        """Divide without rounding. Integers give floats."""
    def __rxor__(self, other: Any) -> Tensor:
        """The bits in which the elements differ."""
    def __setitem__(self, key: Any, value: Any) -> None:
        """Write a number or a tensor, broadcast and cast, to the elements that `key` selects."""
    def __sub__(self, other: Any) -> Tensor:
        """`input - alpha * other`."""
    def __truediv__(self, other: Any) -> Tensor:
        """Divide without rounding. Integers give floats."""
    def __xor__(self, other: Any) -> Tensor:
        """The bits in which the elements differ."""
    _all_samples: Tensor
    """The elements that can be read. Under `vmap`, those of the whole batch."""
    _backward_hooks: Any
    """The hooks of `register_hook`, by their handles' ids."""
    def _coalesced_(self, coalesced: builtins.bool) -> Self:
        """Declare whether the indices are sorted and distinct."""
    def _conj(self) -> Tensor:
        """A view that shows the conjugates."""
    def _dimI(self) -> builtins.int:
        """The older name of `sparse_dim`."""
    def _dimV(self) -> builtins.int:
        """The older name of `dense_dim`."""
    _grad_fn: Any
    def _indices(self) -> Tensor:
        """The places that a COO tensor stores, coalesced or not."""
    _is_differentiated: builtins.bool
    """Whether what is computed from it now needs derivatives, in either mode."""
    _layout: Any
    def _neg_view(self) -> Tensor:
        """A view that shows the elements negated."""
    def _nnz(self) -> builtins.int:
        """How many elements or blocks are stored, in each matrix of a batch. Repeats count."""
    _post_accumulate_grad_hooks: Any
    """The hooks of `register_post_accumulate_grad_hook`, by their handles' ids."""
    def _repr_html_(self) -> str | None:
        """What a notebook shows: the printed tensor, under its summary and a histogram."""
    def _values(self) -> Tensor:
        """The values that a COO tensor stores, coalesced or not, with no history."""
    def abs(self) -> Tensor:
        """The distance from zero."""
    def abs_(self) -> Self:
        """The distance from zero."""
    def absolute(self) -> Tensor:
        """The distance from zero."""
    def absolute_(self) -> Self:
        """The distance from zero."""
    def acos(self) -> Tensor:
        """The inverse of the cosine."""
    def acos_(self) -> Self:
        """The inverse of the cosine."""
    def acosh(self) -> Tensor:
        """The inverse of `cosh`."""
    def acosh_(self) -> Self:
        """The inverse of `cosh`."""
    def add(self, other: Operand, *, alpha: Number = 1) -> Tensor:
        """`input + alpha * other`."""
    def add_(self, other: Operand, *, alpha: Number = 1) -> Self:
        """`input + alpha * other`."""
    def addbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
        """`beta * input` plus `alpha` times the sum of the products of two batches of matrices."""
    def addbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Self:
        """`beta * input` plus `alpha` times the sum of the products of two batches of matrices."""
    def addcdiv(self, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
        """`input + value * tensor1 / tensor2`."""
    def addcdiv_(self, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Self:
        """`input + value * tensor1 / tensor2`."""
    def addcmul(self, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
        """`input + value * tensor1 * tensor2`."""
    def addcmul_(self, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Self:
        """`input + value * tensor1 * tensor2`."""
    def addmm(self, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
        """`beta * input + alpha * mat1 @ mat2`. With `beta=0`, `input` is not read."""
    def addmm_(self, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Self:
        """`beta * input + alpha * mat1 @ mat2`. With `beta=0`, `input` is not read."""
    def addmv(self, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
        """`beta * input + alpha * mat @ vec`. With `beta=0`, `input` is not read."""
    def addmv_(self, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Self:
        """`beta * input + alpha * mat @ vec`. With `beta=0`, `input` is not read."""
    def addr(self, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
        """`beta * input + alpha * outer(vec1, vec2)`. With `beta=0`, `input` is not read."""
    def addr_(self, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Self:
        """`beta * input + alpha * outer(vec1, vec2)`. With `beta=0`, `input` is not read."""
    def adjoint(self) -> Tensor:
        """The conjugate transpose of the last two dimensions."""
    def all(self, dim: Ints | None = None, keepdim: builtins.bool = False) -> Tensor:
        """Whether no element is zero."""
    def allclose(self, other: Tensor, rtol: builtins.float = 1e-05, atol: builtins.float = 1e-08, equal_nan: builtins.bool = False) -> builtins.bool:
        """Whether `isclose` holds everywhere."""
    def amax(self, dim: Ints | None = ..., keepdim: builtins.bool = False) -> Tensor:
        """The largest element, over `dim` or over everything. Ties share the gradient."""
    def amin(self, dim: Ints | None = ..., keepdim: builtins.bool = False) -> Tensor:
        """The smallest element, over `dim` or over everything. Ties share the gradient."""
    def aminmax(self, *, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> _MinMax:
        """The smallest and the largest element, along `dim` or over everything."""
    def angle(self) -> Tensor:
        """The angle from the positive real axis, in radians."""
    def any(self, dim: Ints | None = None, keepdim: builtins.bool = False) -> Tensor:
        """Whether some element is not zero."""
    def apply_(self, callable: Callable[..., Any]) -> Self:
        """Replace each element by `callable(element)`."""
    def arccos(self) -> Tensor:
        """The inverse of the cosine."""
    def arccos_(self) -> Self:
        """The inverse of the cosine."""
    def arccosh(self) -> Tensor:
        """The inverse of `cosh`."""
    def arccosh_(self) -> Self:
        """The inverse of `cosh`."""
    def arcsin(self) -> Tensor:
        """The inverse of the sine."""
    def arcsin_(self) -> Self:
        """The inverse of the sine."""
    def arcsinh(self) -> Tensor:
        """The inverse of `sinh`."""
    def arcsinh_(self) -> Self:
        """The inverse of `sinh`."""
    def arctan(self) -> Tensor:
        """The inverse of the tangent."""
    def arctan2(self, other: Tensor) -> Tensor:
        """The angle of the point whose ordinate is `input` and whose abscissa is `other`."""
    def arctan2_(self, other: Tensor) -> Self:
        """The angle of the point whose ordinate is `input` and whose abscissa is `other`."""
    def arctan_(self) -> Self:
        """The inverse of the tangent."""
    def arctanh(self) -> Tensor:
        """The inverse of `tanh`."""
    def arctanh_(self) -> Self:
        """The inverse of `tanh`."""
    def argmax(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Tensor:
        """Where the largest element first occurs, along `dim` or in the flattened tensor."""
    def argmin(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Tensor:
        """Where the smallest element first occurs, along `dim` or in the flattened tensor."""
    def argsort(self, dim: builtins.int = -1, descending: builtins.bool = False, *, stable: builtins.bool = False) -> Tensor:
        """The positions that put the elements in order along `dim`. The sort is always stable."""
    def argwhere(self) -> Tensor:
        """The coordinates of the elements that are not zero, one row each."""
    def as_strided(self, size: Ints, stride: Ints, storage_offset: builtins.int | None = None) -> Tensor:
        """A view of the tensor's storage with any shape, strides and offset that stay inside it."""
    def as_strided_(self, size: Ints, stride: Ints, storage_offset: builtins.int | None = None) -> Self:
        """A view of the tensor's storage with any shape, strides and offset that stay inside it."""
    def as_strided_scatter(self, src: Tensor, size: Ints, stride: Ints, storage_offset: builtins.int | None = None) -> Tensor:
        """A copy with `src` in the cells of the storage that `as_strided` shows."""
    def as_subclass(self, cls: Any) -> Tensor:
        """The same memory and history, as an instance of `cls`."""
    def asin(self) -> Tensor:
        """The inverse of the sine."""
    def asin_(self) -> Self:
        """The inverse of the sine."""
    def asinh(self) -> Tensor:
        """The inverse of `sinh`."""
    def asinh_(self) -> Self:
        """The inverse of `sinh`."""
    def atan(self) -> Tensor:
        """The inverse of the tangent."""
    def atan2(self, other: Tensor) -> Tensor:
        """The angle of the point whose ordinate is `input` and whose abscissa is `other`."""
    def atan2_(self, other: Tensor) -> Self:
        """The angle of the point whose ordinate is `input` and whose abscissa is `other`."""
    def atan_(self) -> Self:
        """The inverse of the tangent."""
    def atanh(self) -> Tensor:
        """The inverse of `tanh`."""
    def atanh_(self) -> Self:
        """The inverse of `tanh`."""
    def backward(self, gradient: Tensor | None = None, retain_graph: builtins.bool | None = None, create_graph: builtins.bool = False, inputs: Any = None) -> None:
        """Add this tensor's gradient to the `grad` of every leaf that it depends on. See `autograd.backward`."""
    def baddbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
        """`addmm` for two equally long batches of matrices."""
    def baddbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Self:
        """`addmm` for two equally long batches of matrices."""
    def bernoulli(self, p: builtins.float | None = None, *, generator: Generator | None = None) -> Tensor:
        """Ones at the probabilities in `input`, or at `p`, and zeros."""
    def bernoulli_(self, p: Operand = 0.5, *, generator: Generator | None = None) -> Self:
        """Fill with ones at probability `p`, and zeros."""
    def bfloat16(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.bfloat16`."""
    def bincount(self, weights: Tensor | None = None, minlength: builtins.int = 0) -> Tensor:
        """How often each number from 0 up occurs in a vector, or the sum of its `weights`."""
    def bitwise_and(self, other: Operand) -> Tensor:
        """The bits that are set in both elements."""
    def bitwise_and_(self, other: Operand) -> Self:
        """The bits that are set in both elements."""
    def bitwise_left_shift(self, other: Operand) -> Tensor:
        """Move the bits up by `other` places."""
    def bitwise_left_shift_(self, other: Operand) -> Self:
        """Move the bits up by `other` places."""
    def bitwise_not(self) -> Tensor:
        """Flip every bit, or negate a bool."""
    def bitwise_not_(self) -> Self:
        """Flip every bit, or negate a bool."""
    def bitwise_or(self, other: Operand) -> Tensor:
        """The bits that are set in either element."""
    def bitwise_or_(self, other: Operand) -> Self:
        """The bits that are set in either element."""
    def bitwise_right_shift(self, other: Operand) -> Tensor:
        """Move the bits down by `other` places, keeping the sign."""
    def bitwise_right_shift_(self, other: Operand) -> Self:
        """Move the bits down by `other` places, keeping the sign."""
    def bitwise_xor(self, other: Operand) -> Tensor:
        """The bits in which the elements differ."""
    def bitwise_xor_(self, other: Operand) -> Self:
        """The bits in which the elements differ."""
    def bmm(self, mat2: Tensor) -> Tensor:
        """The products of two equally long batches of matrices."""
    def bool(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.bool`."""
    def broadcast_to(self, size: Ints, *more: builtins.int) -> Tensor:
        """`expand`, under NumPy's name."""
    def byte(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.uint8`."""
    def cauchy_(self, median: builtins.float = 0.0, sigma: builtins.float = 1.0, *, generator: Generator | None = None) -> Self:
        """Fill with numbers from the Cauchy distribution, half of which lie within `sigma` of `median`."""
    def ccol_indices(self) -> Tensor:
        """Where each column's elements start, and where the last ends."""
    def cdouble(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.complex128`."""
    def ceil(self) -> Tensor:
        """Round up."""
    def ceil_(self) -> Self:
        """Round up."""
    def cfloat(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.complex64`."""
    def chalf(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.complex32`."""
    def char(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.int8`."""
    def cholesky(self, upper: builtins.bool = False) -> Tensor:
        """`linalg.cholesky`."""
    def cholesky_inverse(self, upper: builtins.bool = False) -> Tensor:
        """The inverse of the matrix that has this Cholesky factor."""
    def cholesky_solve(self, input2: Tensor, upper: builtins.bool = False) -> Tensor:
        """Solve `A @ X = input`, given the Cholesky factor of A."""
    def chunk(self, chunks: builtins.int, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """At most `chunks` pieces, all but the last of one size."""
    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """Bring each element into the range from `min` to `max`. Where the bounds cross, `max` wins."""
    def clamp_(self, min: Operand | None = None, max: Operand | None = None) -> Self:
        """Bring each element into the range from `min` to `max`. Where the bounds cross, `max` wins."""
    def clamp_max(self, max: Operand) -> Tensor:
        """Lower the elements that are above `max` to it."""
    def clamp_max_(self, max: Operand) -> Self:
        """Lower the elements that are above `max` to it."""
    def clamp_min(self, min: Operand) -> Tensor:
        """Raise the elements that are below `min` to it."""
    def clamp_min_(self, min: Operand) -> Self:
        """Raise the elements that are below `min` to it."""
    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """Bring each element into the range from `min` to `max`. Where the bounds cross, `max` wins."""
    def clip_(self, min: Operand | None = None, max: Operand | None = None) -> Self:
        """Bring each element into the range from `min` to `max`. Where the bounds cross, `max` wins."""
    def clone(self, *, memory_format: Any = None) -> Tensor:
        """A copy with memory of its own."""
    def coalesce(self) -> Tensor:
        """A COO tensor with its indices sorted, and the values of equal ones added up."""
    def col_indices(self) -> Tensor:
        """The column of each element of a CSR or BSR tensor."""
    def conj(self) -> Tensor:
        """The complex conjugate, as a view. A real tensor is returned as it is."""
    def conj_physical(self) -> Tensor:
        """The complex conjugate, as a copy. A real tensor is returned as it is."""
    def conj_physical_(self) -> Self:
        """`conj_physical`, in place."""
    def contiguous(self, memory_format: Any = ...) -> Tensor:
        """The tensor itself if it is contiguous, and otherwise a copy that is."""
    def copy_(self, src: Operand, non_blocking: builtins.bool = False) -> Self:
        """Overwrite the elements with those of `src`, which is broadcast and cast."""
    def copysign(self, other: Operand) -> Tensor:
        """The magnitude of `input` with the sign of `other`."""
    def copysign_(self, other: Operand) -> Self:
        """The magnitude of `input` with the sign of `other`."""
    def corrcoef(self) -> Tensor:
        """The correlations of the rows, whose columns are observations."""
    def cos(self) -> Tensor:
        """The cosine of an angle in radians."""
    def cos_(self) -> Self:
        """The cosine of an angle in radians."""
    def cosh(self) -> Tensor:
        """The hyperbolic cosine."""
    def cosh_(self) -> Self:
        """The hyperbolic cosine."""
    def count_nonzero(self, dim: Ints | None = None, *more: builtins.int) -> Tensor:
        """How many elements are not zero."""
    def cov(self, *, correction: builtins.int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None) -> Tensor:
        """The covariances of the rows, whose columns are observations.

        `fweights` says how often each observation was made, and `aweights` how much it matters."""
    def cpu(self, memory_format: Any = None) -> Tensor:
        """The tensor in main memory."""
    def cross(self, other: Tensor, dim: builtins.int | None = None) -> Tensor:
        """The cross products of the vectors along `dim`, which by default is the first dimension of size 3."""
    def crow_indices(self) -> Tensor:
        """Where each row's elements start, and where the last ends."""
    def cuda(self, device: DeviceLike | None = None, non_blocking: builtins.bool = False, memory_format: Any = None) -> Tensor:
        """The tensor on a GPU."""
    def cummax(self, dim: builtins.int) -> _ValuesIndices:
        """The largest of each element and those before it along `dim`, and where it last occurred."""
    def cummin(self, dim: builtins.int) -> _ValuesIndices:
        """The smallest of each element and those before it along `dim`, and where it last occurred."""
    def cumprod(self, dim: builtins.int, *, dtype: DType | None = None) -> Tensor:
        """The product of each element and those before it along `dim`."""
    def cumprod_(self, dim: builtins.int, *, dtype: DType | None = None) -> Self:
        """The product of each element and those before it along `dim`."""
    def cumsum(self, dim: builtins.int, *, dtype: DType | None = None) -> Tensor:
        """The sum of each element and those before it along `dim`."""
    def cumsum_(self, dim: builtins.int, *, dtype: DType | None = None) -> Self:
        """The sum of each element and those before it along `dim`."""
    data: Tensor
    """The same memory, outside autograd: it has no history, and writes to it go unnoticed."""
    def deg2rad(self) -> Tensor:
        """Convert degrees to radians."""
    def deg2rad_(self) -> Self:
        """Convert degrees to radians."""
    def dense_dim(self) -> builtins.int:
        """How many dimensions are stored in full, after the sparse ones."""
    def dequantize(self) -> Tensor:
        """The float32 values that a quantized tensor stands for."""
    def det(self) -> Tensor:
        """`linalg.det`."""
    def detach(self) -> Tensor:
        """The same memory, with no history."""
    def detach_(self) -> Self:
        """Drop the history, which makes the tensor a leaf."""
    def diag(self, diagonal: builtins.int = 0) -> Tensor:
        """The matrix that has a vector on a diagonal, or a copy of that diagonal of a matrix."""
    def diag_embed(self, offset: builtins.int = 0, dim1: builtins.int = -2, dim2: builtins.int = -1) -> Tensor:
        """Matrices across `dim1` and `dim2` that have the last dimension of `input` on a diagonal, and zeros elsewhere."""
    def diagflat(self, offset: builtins.int = 0) -> Tensor:
        """The matrix that has all the elements of `input` on a diagonal."""
    def diagonal(self, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1) -> Tensor:
        """The diagonals across two dimensions, as a last dimension. A positive offset is above the main one."""
    def diagonal_scatter(self, src: Tensor, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1) -> Tensor:
        """A copy with `src` in the place that `diagonal` shows."""
    def diff(self, n: builtins.int = 1, dim: builtins.int = -1, prepend: Tensor | None = None, append: Tensor | None = None) -> Tensor:
        """The differences of neighbours along `dim`, taken `n` times, after joining on `prepend` and `append`."""
    def digamma(self) -> Tensor:
        """The derivative of `lgamma`."""
    def digamma_(self) -> Self:
        """The derivative of `lgamma`."""
    def dim_order(self, *, ambiguity_check: Any = False) -> tuple[builtins.int, ...]:
        """The dimensions from the outermost in memory to the innermost.

        With `ambiguity_check=True` it raises if the strides allow several orders. With a list of memory formats, it also
        accepts a tensor that is in exactly one of them."""
    def dist(self, other: Tensor, p: builtins.float = 2.0) -> Tensor:
        """The `p`-norm of the difference."""
    def div(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """Divide exactly, or rounding toward zero (`"trunc"`) or down (`"floor"`)."""
    def div_(self, other: Operand, *, rounding_mode: str | None = None) -> Self:
        """`div`, in place."""
    def divide(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """Divide exactly, or rounding toward zero (`"trunc"`) or down (`"floor"`)."""
    def divide_(self, other: Operand, *, rounding_mode: str | None = None) -> Self:
        """`div`, in place."""
    def dot(self, tensor: Tensor) -> Tensor:
        """The sum of the products of two vectors' elements."""
    def double(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.float64`."""
    def dsplit(self, indices_or_sections: Any) -> tuple[Tensor, ...]:
        """Split along the third dimension, into equal parts or at the positions in a list."""
    def element_size(self) -> builtins.int:
        """The bytes in one element."""
    def eq(self, other: Operand) -> Tensor:
        """True where the elements are equal."""
    def eq_(self, other: Operand) -> Self:
        """True where the elements are equal."""
    def equal(self, other: Tensor) -> builtins.bool:
        """Whether the shapes and all the elements are the same."""
    def erf(self) -> Tensor:
        """The error function."""
    def erf_(self) -> Self:
        """The error function."""
    def erfc(self) -> Tensor:
        """`1 - erf(input)`, accurate where that is small."""
    def erfc_(self) -> Self:
        """`1 - erf(input)`, accurate where that is small."""
    def erfinv(self) -> Tensor:
        """The inverse of `erf`."""
    def erfinv_(self) -> Self:
        """The inverse of `erf`."""
    def exp(self) -> Tensor:
        """e to the power of each element."""
    def exp2(self) -> Tensor:
        """Two to the power of each element."""
    def exp2_(self) -> Self:
        """Two to the power of each element."""
    def exp_(self) -> Self:
        """e to the power of each element."""
    def expand(self, size: Ints, *more: builtins.int) -> Tensor:
        """Repeat dimensions of size 1, and add leading ones, without copying. -1 keeps a size."""
    def expand_as(self, other: Tensor) -> Tensor:
        """`expand` to the shape of `other`."""
    def expm1(self) -> Tensor:
        """`exp(input) - 1`, accurate near zero."""
    def expm1_(self) -> Self:
        """`exp(input) - 1`, accurate near zero."""
    def exponential_(self, lambd: builtins.float = 1.0, *, generator: Generator | None = None) -> Self:
        """Fill with exponentially distributed numbers of rate `lambd`."""
    def fill(self, value: Operand) -> Tensor:
        """Set every element to `value`."""
    def fill_(self, value: Operand) -> Self:
        """Set every element to `value`."""
    def fill_diagonal_(self, fill_value: Number, wrap: builtins.bool = False) -> Self:
        """Set the elements whose coordinates are all equal. With `wrap`, a tall matrix skips a row and starts again."""
    def fix(self) -> Tensor:
        """Round toward zero."""
    def fix_(self) -> Self:
        """Round toward zero."""
    def flatten(self, start_dim: builtins.int = 0, end_dim: builtins.int = -1) -> Tensor:
        """Merge the dimensions from `start_dim` to `end_dim` into one."""
    def flip(self, dims: Ints, *more: builtins.int) -> Tensor:
        """A copy with the order along `dims` reversed."""
    def fliplr(self) -> Tensor:
        """A copy with the columns in reverse order."""
    def flipud(self) -> Tensor:
        """A copy with the rows in reverse order."""
    def float(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.float32`."""
    def float_power(self, exponent: Operand) -> Tensor:
        """`input ** exponent`, computed and returned in float64 or complex128."""
    def float_power_(self, exponent: Operand) -> Self:
        """`float_power`, in place."""
    def floor(self) -> Tensor:
        """Round down."""
    def floor_(self) -> Self:
        """Round down."""
    def floor_divide(self, other: Operand) -> Tensor:
        """Divide and round down, as Python's `//` does."""
    def floor_divide_(self, other: Operand) -> Self:
        """Divide and round down, as Python's `//` does."""
    def fmax(self, other: Tensor) -> Tensor:
        """The larger element of each pair. NaN loses."""
    def fmin(self, other: Tensor) -> Tensor:
        """The smaller element of each pair. NaN loses."""
    def fmod(self, other: Operand) -> Tensor:
        """The remainder of a division, with the sign of `input`."""
    def fmod_(self, other: Operand) -> Self:
        """The remainder of a division, with the sign of `input`."""
    def frac(self) -> Tensor:
        """What rounding toward zero would drop."""
    def frac_(self) -> Self:
        """What rounding toward zero would drop."""
    def frexp(self) -> _MantissaExponent:
        """Split each element into a mantissa, from 0.5 up to 1 in magnitude, and the int32 power of two that scales it."""
    def gather(self, dim: builtins.int, index: Tensor, *, sparse_grad: builtins.bool = False) -> Tensor:
        """Pick along `dim` the elements that `index` names. With `sparse_grad` the gradient is a sparse tensor."""
    def gcd(self, other: Tensor) -> Tensor:
        """The greatest common divisor of two integers. That of two zeros is 0."""
    def gcd_(self, other: Tensor) -> Self:
        """The greatest common divisor of two integers. That of two zeros is 0."""
    def ge(self, other: Operand) -> Tensor:
        """True where `input` is at least `other`."""
    def ge_(self, other: Operand) -> Self:
        """True where `input` is at least `other`."""
    def geometric_(self, p: builtins.float, *, generator: Generator | None = None) -> Self:
        """Fill with the number of trials up to the first success, where each succeeds with probability `p`."""
    def geqrf(self) -> _ATau:
        """QR as LAPACK holds it: R with the vectors of Q's reflections below it, and their scales. It has no derivative."""
    def ger(self, vec2: Tensor) -> Tensor:
        """The matrix of the products of two vectors' elements."""
    def get_device(self) -> builtins.int:
        """The index of the tensor's GPU, or -1."""
    grad_dtype: Any
    """The dtype of a leaf's gradient: by default its own, and with None that of whatever arrives."""
    def greater(self, other: Operand) -> Tensor:
        """True where `input` is above `other`."""
    def greater_(self, other: Operand) -> Self:
        """True where `input` is above `other`."""
    def greater_equal(self, other: Operand) -> Tensor:
        """True where `input` is at least `other`."""
    def greater_equal_(self, other: Operand) -> Self:
        """True where `input` is at least `other`."""
    def gt(self, other: Operand) -> Tensor:
        """True where `input` is above `other`."""
    def gt_(self, other: Operand) -> Self:
        """True where `input` is above `other`."""
    def half(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.float16`."""
    def hardshrink(self, lambd: Number = 0.5) -> Tensor:
        """Replace by zero the elements that are within `lambd` of it."""
    def heaviside(self, values: Tensor) -> Tensor:
        """1 where the element is positive, `values` where it is zero, and 0 elsewhere."""
    def heaviside_(self, values: Tensor) -> Self:
        """1 where the element is positive, `values` where it is zero, and 0 elsewhere."""
    def histc(self, bins: builtins.int = 100, min: Number = 0, max: Number = 0) -> Tensor:
        """Count the elements in equal bins from `min` to `max`, or if those are equal, between the extremes."""
    def histogram(self, bins: Any = 100, *, range: Any = None, weight: Tensor | None = None, density: builtins.bool = False) -> _HistBinEdges:
        """Count the elements, or add up their `weight`, in bins that are given by their number or their edges.

        Equal bins cover `range`, or else the elements. With `density` the histogram integrates to 1."""
    def hsplit(self, indices_or_sections: Any) -> tuple[Tensor, ...]:
        """Split a vector, or another tensor along its second dimension, into equal parts or at the positions in a list."""
    def hypot(self, other: Tensor) -> Tensor:
        """The hypotenuse of a right triangle with these legs."""
    def hypot_(self, other: Tensor) -> Self:
        """The hypotenuse of a right triangle with these legs."""
    def i0(self) -> Tensor:
        """The modified Bessel function of the first kind and order 0."""
    def i0_(self) -> Self:
        """The modified Bessel function of the first kind and order 0."""
    def igamma(self, other: Tensor) -> Tensor:
        """The chance that a gamma-distributed number of shape `input` and scale 1 is below `other`."""
    def igamma_(self, other: Tensor) -> Self:
        """The chance that a gamma-distributed number of shape `input` and scale 1 is below `other`."""
    def igammac(self, other: Tensor) -> Tensor:
        """`1 - igamma(input, other)`, accurate where that is small."""
    def igammac_(self, other: Tensor) -> Self:
        """`1 - igamma(input, other)`, accurate where that is small."""
    imag: Tensor
    """A view of the imaginary parts of a complex tensor."""
    def index_add(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Tensor:
        """Add `alpha` times each slice of `source` to the slice along `dim` that `index` names."""
    def index_add_(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Self:
        """Add `alpha` times each slice of `source` to the slice along `dim` that `index` names."""
    def index_copy(self, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor:
        """Copy each slice of `source` to the slice along `dim` that `index` names."""
    def index_copy_(self, dim: builtins.int, index: Tensor, source: Tensor) -> Self:
        """Copy each slice of `source` to the slice along `dim` that `index` names."""
    def index_fill(self, dim: builtins.int, index: Tensor, value: Operand) -> Tensor:
        """Set the slices along `dim` that `index` names to `value`."""
    def index_fill_(self, dim: builtins.int, index: Tensor, value: Operand) -> Self:
        """Set the slices along `dim` that `index` names to `value`."""
    def index_put(self, indices: Any, values: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """`index_put_` on a copy."""
    def index_put_(self, indices: Any, values: Tensor, accumulate: builtins.bool = False) -> Self:
        """`input[indices] = values`, or with `accumulate`, an addition in which repeated indices all count."""
    def index_reduce(self, dim: builtins.int, index: Tensor, source: Tensor, reduce: str, *, include_self: builtins.bool = True) -> Tensor:
        """Combine each slice of `source` into the slice along `dim` that `index` names.

        `reduce` is "prod", "mean", "amax" or "amin". Without `include_self`, the targets themselves do not count."""
    def index_reduce_(self, dim: builtins.int, index: Tensor, source: Tensor, reduce: str, *, include_self: builtins.bool = True) -> Self:
        """Combine each slice of `source` into the slice along `dim` that `index` names.

        `reduce` is "prod", "mean", "amax" or "amin". Without `include_self`, the targets themselves do not count."""
    def index_select(self, dim: builtins.int, index: Tensor) -> Tensor:
        """The slices along `dim` that the vector `index` names."""
    def indices(self) -> Tensor:
        """The places that a coalesced COO tensor stores: a column for each, with a row for each sparse dimension."""
    def inner(self, other: Tensor) -> Tensor:
        """Sum products over the last dimension of both tensors. A 0-d tensor just multiplies."""
    def int(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.int32`."""
    def int_repr(self) -> Tensor:
        """A copy of the integers. Four-bit ones come packed in pairs, as a vector, the first of a pair in the low bits."""
    def inverse(self) -> Tensor:
        """`linalg.inv`."""
    def is_coalesced(self) -> builtins.bool:
        """Whether the indices of a COO tensor are known to be sorted and distinct."""
    def is_complex(self) -> builtins.bool:
        """Whether the elements are complex numbers."""
    def is_conj(self) -> builtins.bool:
        """Whether the tensor shows the conjugates of what its memory holds."""
    def is_contiguous(self, memory_format: Any = ...) -> builtins.bool:
        """Whether the elements lie in memory without gaps, in the order that the format names."""
    is_cuda: builtins.bool
    """Whether the tensor is on a `cuda` device."""
    def is_floating_point(self) -> builtins.bool:
        """Whether the elements are real floating-point numbers."""
    is_ipu: builtins.bool
    """Whether the tensor is on a `ipu` device."""
    is_maia: builtins.bool
    """Whether the tensor is on a `maia` device."""
    is_meta: builtins.bool
    """Whether the tensor is on a `meta` device."""
    is_mkldnn: Any
    is_mps: builtins.bool
    """Whether the tensor is on a `mps` device."""
    is_mtia: builtins.bool
    """Whether the tensor is on a `mtia` device."""
    def is_neg(self) -> builtins.bool:
        """Whether the tensor shows what its memory holds negated, as the imaginary part of a conjugate does."""
    is_nested: Any
    def is_nonzero(self) -> builtins.bool:
        """Whether the only element is not zero."""
    def is_pinned(self) -> builtins.bool:
        """Whether the memory is locked for transfer to a GPU."""
    is_quantized: Any
    def is_same_size(self, other: Tensor) -> builtins.bool:
        """Whether the shapes are equal."""
    def is_set_to(self, tensor: Tensor) -> builtins.bool:
        """Whether both tensors show the same cells of one storage in the same way."""
    def is_shared(self) -> builtins.bool:
        """Whether the tensor is in memory that other processes can share."""
    def is_signed(self) -> builtins.bool:
        """Whether the elements can be negative."""
    is_sparse: Any
    is_sparse_csr: Any
    is_vulkan: builtins.bool
    """Whether the tensor is on a `vulkan` device."""
    is_xla: builtins.bool
    """Whether the tensor is on a `xla` device."""
    is_xpu: builtins.bool
    """Whether the tensor is on a `xpu` device."""
    def isclose(self, other: Tensor, rtol: builtins.float = 1e-05, atol: builtins.float = 1e-08, equal_nan: builtins.bool = False) -> Tensor:
        """True where the elements differ by at most `atol + rtol * abs(other)`."""
    def isfinite(self) -> Tensor:
        """True where the element is neither infinite nor NaN."""
    def isinf(self) -> Tensor:
        """True where the element, or a part of it, is infinite."""
    def isnan(self) -> Tensor:
        """True where the element is not a number."""
    def isneginf(self) -> Tensor:
        """True where the element is negative infinity."""
    def isposinf(self) -> Tensor:
        """True where the element is positive infinity."""
    def isreal(self) -> Tensor:
        """True where the imaginary part is zero."""
    def istft(self, n_fft: builtins.int, hop_length: builtins.int | None = None, win_length: builtins.int | None = None, window: Tensor | None = None, center: builtins.bool = True, normalized: builtins.bool = False, onesided: builtins.bool | None = None, length: builtins.int | None = None, return_complex: builtins.bool = False) -> Tensor:
        """The signal whose `stft` is nearest to `input`, cut or padded to `length`. The windows must cover every point."""
    itemsize: builtins.int
    """The bytes in one element."""
    def kron(self, other: Tensor) -> Tensor:
        """The Kronecker product: blocks of `other`, each scaled by an element of `input`."""
    def kthvalue(self, k: builtins.int, dim: builtins.int = -1, keepdim: builtins.bool = False) -> _ValuesIndices:
        """The `k`-th smallest element along `dim`, counted from 1, and its position."""
    layout: Any
    def lcm(self, other: Tensor) -> Tensor:
        """The least common multiple of two integers, or 0 if either is 0."""
    def lcm_(self, other: Tensor) -> Self:
        """The least common multiple of two integers, or 0 if either is 0."""
    def ldexp(self, other: Tensor) -> Tensor:
        """`input * 2 ** other`, even where the power alone would overflow."""
    def ldexp_(self, other: Tensor) -> Self:
        """`input * 2 ** other`, even where the power alone would overflow."""
    def le(self, other: Operand) -> Tensor:
        """True where `input` is at most `other`."""
    def le_(self, other: Operand) -> Self:
        """True where `input` is at most `other`."""
    def lerp(self, end: Tensor, weight: Operand) -> Tensor:
        """The point `weight` of the way from `input` to `end`."""
    def lerp_(self, end: Tensor, weight: Operand) -> Self:
        """The point `weight` of the way from `input` to `end`."""
    def less(self, other: Operand) -> Tensor:
        """True where `input` is below `other`."""
    def less_(self, other: Operand) -> Self:
        """True where `input` is below `other`."""
    def less_equal(self, other: Operand) -> Tensor:
        """True where `input` is at most `other`."""
    def less_equal_(self, other: Operand) -> Self:
        """True where `input` is at most `other`."""
    def lgamma(self) -> Tensor:
        """The logarithm of the gamma function's magnitude."""
    def lgamma_(self) -> Self:
        """The logarithm of the gamma function's magnitude."""
    def log(self) -> Tensor:
        """The natural logarithm."""
    def log10(self) -> Tensor:
        """The logarithm to base 10."""
    def log10_(self) -> Self:
        """The logarithm to base 10."""
    def log1p(self) -> Tensor:
        """`log(1 + input)`, accurate near zero."""
    def log1p_(self) -> Self:
        """`log(1 + input)`, accurate near zero."""
    def log2(self) -> Tensor:
        """The logarithm to base 2."""
    def log2_(self) -> Self:
        """The logarithm to base 2."""
    def log_(self) -> Self:
        """The natural logarithm."""
    def log_normal_(self, mean: builtins.float = 1.0, std: builtins.float = 2.0, *, generator: Generator | None = None) -> Self:
        """Fill with numbers whose logarithms are normally distributed, with this mean and deviation."""
    def log_softmax(self, dim: builtins.int, dtype: DType | None = None) -> Tensor:
        """The logarithm of `softmax`, without its underflow."""
    def logaddexp(self, other: Tensor) -> Tensor:
        """`log(exp(input) + exp(other))`, without its overflow."""
    def logaddexp2(self, other: Tensor) -> Tensor:
        """`log2(2 ** input + 2 ** other)`, without its overflow."""
    def logcumsumexp(self, dim: builtins.int) -> Tensor:
        """The logarithm of the running sum of the exponentials, without their overflow."""
    def logdet(self) -> Tensor:
        """The logarithm of each determinant, which is NaN for a negative real one."""
    def logical_and(self, other: Tensor) -> Tensor:
        """True where neither element is zero."""
    def logical_and_(self, other: Tensor) -> Self:
        """True where neither element is zero."""
    def logical_not(self) -> Tensor:
        """True where the element is zero."""
    def logical_not_(self) -> Self:
        """True where the element is zero."""
    def logical_or(self, other: Tensor) -> Tensor:
        """True where at least one element is not zero."""
    def logical_or_(self, other: Tensor) -> Self:
        """True where at least one element is not zero."""
    def logical_xor(self, other: Tensor) -> Tensor:
        """True where just one of the elements is zero."""
    def logical_xor_(self, other: Tensor) -> Self:
        """True where just one of the elements is zero."""
    def logit(self, eps: Number | None = None) -> Tensor:
        """The inverse of `sigmoid`. With `eps`, the input is first brought that far inside the range from 0 to 1."""
    def logit_(self, eps: Number | None = None) -> Self:
        """The inverse of `sigmoid`. With `eps`, the input is first brought that far inside the range from 0 to 1."""
    def logsumexp(self, dim: Ints, keepdim: builtins.bool = False) -> Tensor:
        """The logarithm of the sum of the exponentials, without their overflow."""
    def long(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.int64`."""
    def lt(self, other: Operand) -> Tensor:
        """True where `input` is below `other`."""
    def lt_(self, other: Operand) -> Self:
        """True where `input` is below `other`."""
    def lu(self, pivot: builtins.bool = True, get_infos: builtins.bool = False) -> tuple[Tensor, ...]:
        """`linalg.lu_factor_ex`, whose last result is left out without `get_infos`."""
    def lu_solve(self, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
        """`linalg.lu_solve`, with the right-hand side first."""
    mH: Tensor
    """The conjugate transpose of the last two dimensions."""
    mT: Tensor
    """A view with the last two dimensions swapped."""
    def map2_(self, x: Tensor, y: Tensor, callable: Callable[..., Any]) -> Self:
        """`map_` with two further tensors."""
    def map_(self, other: Tensor, callable: Callable[..., Any]) -> Self:
        """Replace each element by `callable(element, other's element)`. `other` is broadcast."""
    def masked_fill(self, mask: Tensor, value: Operand) -> Tensor:
        """A copy with `value` where `mask` is true. The two broadcast."""
    def masked_fill_(self, mask: Tensor, value: Operand) -> Self:
        """Write `value` where `mask` is true."""
    def masked_scatter(self, mask: Tensor, source: Tensor) -> Tensor:
        """`masked_scatter_` on a copy. `input` and `mask` broadcast."""
    def masked_scatter_(self, mask: Tensor, source: Tensor) -> Self:
        """Write the elements of `source`, in order, to the places that `mask` marks."""
    def masked_select(self, mask: Tensor) -> Tensor:
        """The elements that `mask` marks, as a vector. The two broadcast."""
    def matmul(self, other: Tensor) -> Tensor:
        """The matrix product. A vector counts as a row on the left and a column on the right; batches broadcast."""
    def matrix_exp(self) -> Tensor:
        """`linalg.matrix_exp`."""
    def matrix_power(self, n: builtins.int) -> Tensor:
        """`linalg.matrix_power`."""
    @overload
    def max(self, dim: None = None) -> Tensor:
        """The largest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the largest of each pair."""
    @overload
    def max(self, dim: builtins.int, keepdim: builtins.bool = False) -> _ValuesIndices:
        """The largest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the largest of each pair."""
    @overload
    def max(self, other: Tensor) -> Tensor:
        """The largest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the largest of each pair."""
    def maximum(self, other: Tensor) -> Tensor:
        """The larger element of each pair. NaN wins."""
    def mean(self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: DType | None = None) -> Tensor:
        """The average of the elements, over `dim` or over everything."""
    @overload
    def median(self, dim: None = None) -> Tensor:
        """The middle element in order, or NaN if there is one. Of two middle ones it is the lower. Along `dim`, the values and their indices."""
    @overload
    def median(self, dim: builtins.int, keepdim: builtins.bool = False) -> _ValuesIndices:
        """The middle element in order, or NaN if there is one. Of two middle ones it is the lower. Along `dim`, the values and their indices."""
    @overload
    def min(self, dim: None = None) -> Tensor:
        """The smallest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the smallest of each pair."""
    @overload
    def min(self, dim: builtins.int, keepdim: builtins.bool = False) -> _ValuesIndices:
        """The smallest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the smallest of each pair."""
    @overload
    def min(self, other: Tensor) -> Tensor:
        """The smallest element; along `dim`, the values and the indices where they first occur; or with a second tensor, the smallest of each pair."""
    def minimum(self, other: Tensor) -> Tensor:
        """The smaller element of each pair. NaN wins."""
    def mm(self, mat2: Tensor) -> Tensor:
        """The product of two matrices."""
    def mode(self, dim: builtins.int = -1, keepdim: builtins.bool = False) -> _ValuesIndices:
        """The smallest of the commonest elements along `dim`, and where it last occurs."""
    def module_load(self, other: Tensor, assign: builtins.bool = False) -> Tensor:
        """What `load_state_dict` swaps this tensor for, after `__future__.set_swap_module_params_on_conversion(True)`."""
    def moveaxis(self, source: Ints, destination: Ints) -> Tensor:
        """Move dimensions to new places, keeping the order of the others."""
    def movedim(self, source: Ints, destination: Ints) -> Tensor:
        """Move dimensions to new places, keeping the order of the others."""
    def msort(self) -> Tensor:
        """The elements in order along the first dimension."""
    def mul(self, other: Operand) -> Tensor:
        """Multiply element by element."""
    def mul_(self, other: Operand) -> Self:
        """Multiply element by element."""
    def multinomial(self, num_samples: builtins.int, replacement: builtins.bool = False, *, generator: Generator | None = None) -> Tensor:
        """Draw positions from each row, at chances in proportion to its elements."""
    def multiply(self, other: Operand) -> Tensor:
        """Multiply element by element."""
    def multiply_(self, other: Operand) -> Self:
        """Multiply element by element."""
    def mv(self, vec: Tensor) -> Tensor:
        """The product of a matrix and a vector."""
    def mvlgamma(self, p: builtins.int) -> Tensor:
        """The logarithm of the multivariate gamma function of dimension `p`."""
    def mvlgamma_(self, p: builtins.int) -> Self:
        """The logarithm of the multivariate gamma function of dimension `p`."""
    def nan_to_num(self, nan: builtins.float | None = None, posinf: builtins.float | None = None, neginf: builtins.float | None = None) -> Tensor:
        """Replace NaN and the infinities, by default with 0 and the dtype's finite extremes."""
    def nan_to_num_(self, nan: builtins.float | None = None, posinf: builtins.float | None = None, neginf: builtins.float | None = None) -> Self:
        """Replace NaN and the infinities, by default with 0 and the dtype's finite extremes."""
    def nanmean(self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: DType | None = None) -> Tensor:
        """The average of the elements that are not NaN, over `dim` or over everything."""
    @overload
    def nanmedian(self, dim: None = None) -> Tensor:
        """The middle one of the elements that are not NaN. Of two middle ones it is the lower. Along `dim`, the values and their indices."""
    @overload
    def nanmedian(self, dim: builtins.int, keepdim: builtins.bool = False) -> _ValuesIndices:
        """The middle one of the elements that are not NaN. Of two middle ones it is the lower. Along `dim`, the values and their indices."""
    def nanquantile(self, q: Operand, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, interpolation: str = 'linear') -> Tensor:
        """`quantile` of the elements that are not NaN."""
    def nansum(self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: DType | None = None) -> Tensor:
        """Add up the elements that are not NaN, over `dim` or over everything."""
    def narrow(self, dim: builtins.int, start: Operand, length: builtins.int) -> Tensor:
        """`length` positions of a dimension, from `start` on."""
    def narrow_copy(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """What `narrow` shows, in contiguous memory of its own."""
    nbytes: builtins.int
    """The bytes in all the elements."""
    def ne(self, other: Operand) -> Tensor:
        """True where the elements differ."""
    def ne_(self, other: Operand) -> Self:
        """True where the elements differ."""
    def neg(self) -> Tensor:
        """Change the sign."""
    def neg_(self) -> Self:
        """Change the sign."""
    def negative(self) -> Tensor:
        """Change the sign."""
    def negative_(self) -> Self:
        """Change the sign."""
    def new(self, *arguments: Any, **keywords: Any) -> Tensor:
        """The `Tensor` constructor, with this tensor's dtype and device."""
    def new_empty(self, size: Ints, *more: builtins.int, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool | None = False) -> Tensor:
        """A tensor of this dtype and device whose elements are not initialised."""
    def new_empty_strided(self, size: Ints, stride: Ints, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool | None = False) -> Tensor:
        """A tensor of this dtype and device, with these strides, whose elements are not initialised."""
    def new_full(self, size: Ints, fill_value: Number, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool | None = False) -> Tensor:
        """A tensor of this dtype and device that holds `fill_value` everywhere."""
    def new_ones(self, size: Ints, *more: builtins.int, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool | None = False) -> Tensor:
        """A tensor of ones with this dtype and device."""
    def new_tensor(self, data: Any, *, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool | None = False) -> Tensor:
        """`tensor(data)`, with this tensor's dtype and device."""
    def new_zeros(self, size: Ints, *more: builtins.int, dtype: DType | None = None, device: DeviceLike | None = None, layout: Any = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool | None = False) -> Tensor:
        """A tensor of zeros with this dtype and device."""
    def nextafter(self, other: Tensor) -> Tensor:
        """The neighbouring float in the direction of `other`."""
    def nextafter_(self, other: Tensor) -> Self:
        """The neighbouring float in the direction of `other`."""
    @overload
    def nonzero(self) -> Tensor:
        """Where the elements are not zero: one row each, or with `as_tuple` one vector for each dimension."""
    @overload
    def nonzero(self, *, as_tuple: builtins.bool = False) -> Any:
        """Where the elements are not zero: one row each, or with `as_tuple` one vector for each dimension."""
    def nonzero_static(self, *, size: builtins.int, fill_value: builtins.int = -1) -> Tensor:
        """`nonzero`, cut to `size` rows or filled up to that many with `fill_value`."""
    def norm(self, p: Any = 'fro', dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: DType | None = None) -> Tensor:
        """The `p`-norm over `dim`, taken as one vector. `"fro"` is 2, and `"nuc"` the nuclear norm of matrices."""
    def normal_(self, mean: builtins.float = 0.0, std: builtins.float = 1.0, *, generator: Generator | None = None) -> Self:
        """Fill with normally distributed numbers."""
    def not_equal(self, other: Operand) -> Tensor:
        """True where the elements differ."""
    def not_equal_(self, other: Operand) -> Self:
        """True where the elements differ."""
    def numpy(self, *, force: builtins.bool = False) -> Any:
        """An array that shares the tensor's memory. `force` first detaches the tensor and brings it to the CPU.

        A conjugated or negated view gives a copy, which without `force` is read-only."""
    def orgqr(self, input2: Tensor) -> Tensor:
        """`linalg.householder_product`."""
    def ormqr(self, input2: Tensor, input3: Tensor, left: builtins.bool = True, transpose: builtins.bool = False) -> Tensor:
        """Multiply `input3` on the left or the right by the square Q that `geqrf` describes, or by its adjoint."""
    def outer(self, vec2: Tensor) -> Tensor:
        """The matrix of the products of two vectors' elements."""
    def permute(self, dims: Ints, *more: builtins.int) -> Tensor:
        """Put the dimensions in the order `dims`."""
    def pin_memory(self) -> Tensor:
        """The tensor in memory that is locked, which a GPU copies faster and, with `non_blocking`, while others work."""
    def pinverse(self, rcond: builtins.float = 1e-15) -> Tensor:
        """`linalg.pinv`."""
    def polygamma(self, n: builtins.int) -> Tensor:
        """The `n`-th derivative of `digamma`."""
    def polygamma_(self, n: builtins.int) -> Self:
        """`polygamma`, in place."""
    def positive(self) -> Tensor:
        """The tensor itself."""
    def pow(self, exponent: Operand) -> Tensor:
        """Raise `input` to the power `exponent`."""
    def pow_(self, exponent: Operand) -> Self:
        """Raise `input` to the power `exponent`."""
    def prelu(self, weight: Tensor) -> Tensor:
        """Multiply negative elements by `weight`, which holds one slope, or one for each channel along dimension 1."""
    def prod(self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: DType | None = None) -> Tensor:
        """Multiply the elements together, over `dim` or over everything."""
    def put(self, index: Tensor, source: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """Write the elements of `source` to these positions of the flattened tensor, or with `accumulate` add them."""
    def put_(self, index: Tensor, source: Tensor, accumulate: builtins.bool = False) -> Self:
        """Write the elements of `source` to these positions of the flattened tensor, or with `accumulate` add them."""
    def q_per_channel_axis(self) -> Any:
        """The dimension whose slices are quantized separately."""
    def q_per_channel_scales(self) -> Any:
        """The distance between neighbouring values in each channel."""
    def q_per_channel_zero_points(self) -> Any:
        """The integer that stands for zero in each channel."""
    def q_scale(self) -> Any:
        """The distance between neighbouring values of a quantized tensor."""
    def q_zero_point(self) -> Any:
        """The integer that stands for zero in a quantized tensor."""
    def qr(self, some: builtins.bool = True) -> _QR:
        """`linalg.qr`, reduced, or without `some`, complete."""
    def qscheme(self) -> Any:
        """How a quantized tensor maps integers to real numbers."""
    def quantile(self, q: Operand, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, interpolation: str = 'linear') -> Tensor:
        """The value that the fraction `q` of the elements lie below. A vector `q` adds a first dimension.

        Between two elements, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest"."""
    def rad2deg(self) -> Tensor:
        """Convert radians to degrees."""
    def rad2deg_(self) -> Self:
        """Convert radians to degrees."""
    def random_(self, start: builtins.int | None = None, to: Any = ..., *, generator: Generator | None = None) -> Self:
        """Fill with integers from `start` up to but not including `to`. One bound is the upper.

        With no bounds, or with None as `to`, they reach as far as the dtype holds every integer."""
    def ravel(self) -> Tensor:
        """The elements as a contiguous vector."""
    real: Tensor
    """A view of the real parts. A real tensor is returned as it is."""
    def reciprocal(self) -> Tensor:
        """One over each element."""
    def reciprocal_(self) -> Self:
        """One over each element."""
    def record_stream(self, stream: Any) -> None:
        """Say that another stream uses the tensor, so that its memory is not reused before that stream's work has ended."""
    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Any:
        """Call `hook` with this tensor's gradient whenever it is computed. What the hook returns replaces it."""
    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> Any:
        """Call `hook` with this leaf whenever its `grad` has been updated."""
    def relu(self) -> Tensor:
        """Replace negative elements by zero."""
    def relu_(self) -> Self:
        """Replace negative elements by zero."""
    def remainder(self, other: Operand) -> Tensor:
        """The remainder of a division, with the sign of `other`, as Python's `%` gives."""
    def remainder_(self, other: Operand) -> Self:
        """The remainder of a division, with the sign of `other`, as Python's `%` gives."""
    def renorm(self, p: Number, dim: builtins.int, maxnorm: Number) -> Tensor:
        """Scale down each slice along `dim` whose `p`-norm is over `maxnorm`, to that norm."""
    def renorm_(self, p: Number, dim: builtins.int, maxnorm: Number) -> Self:
        """Scale down each slice along `dim` whose `p`-norm is over `maxnorm`, to that norm."""
    def repeat(self, repeats: Ints, *more: builtins.int) -> Tensor:
        """Lay copies of the whole tensor side by side, so many along each dimension."""
    def repeat_interleave(self, repeats: Operand | None = None, dim: builtins.int | None = None, *, output_size: builtins.int | None = None) -> Tensor:
        """Repeat each slice along `dim`, or each element, so many times in a row.

        Given only the counts, it repeats their positions."""
    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        """Set whether gradients flow to this leaf."""
    def reshape(self, shape: Ints, *more: builtins.int) -> Tensor:
        """The elements in another shape, where one size may be -1. It is a view if the strides allow, and else a copy."""
    def reshape_as(self, other: Tensor) -> Tensor:
        """`reshape` to the shape of `other`."""
    def resize(self, sizes: Ints, *more: builtins.int) -> Tensor:
        """`reshape`, without the size -1."""
    def resize_(self, size: Ints, *more: builtins.int, memory_format: Any = None) -> Self:
        """Change the shape, keeping the elements that lie first in memory. New elements are not initialised."""
    def resize_as(self, tensor: Tensor) -> Tensor:
        """`resize` to the shape of `tensor`."""
    def resize_as_(self, the_template: Tensor, *, memory_format: Any = None) -> Self:
        """`resize_` to the shape of another tensor."""
    def resize_as_sparse_(self, the_template: Tensor) -> Self:
        """Give a sparse tensor the size of another of its layout. A compressed one also takes the other's indices."""
    def resolve_conj(self) -> Tensor:
        """A copy if `is_conj()`, and otherwise the tensor itself."""
    def resolve_neg(self) -> Tensor:
        """A copy if `is_neg()`, and otherwise the tensor itself."""
    def retain_grad(self) -> None:
        """Keep this tensor's gradient in `grad`, although it is not a leaf."""
    retains_grad: builtins.bool
    """Whether `retain_grad` is in force."""
    def roll(self, shifts: Ints, dims: Ints | None = None) -> Tensor:
        """Move the elements along `dims`, those that leave at one end entering at the other.

        Without `dims`, it rolls the flattened tensor."""
    def rot90(self, k: builtins.int = 1, dims: Ints = ...) -> Tensor:
        """Turn by `k` right angles, from the first of `dims` towards the second."""
    def round(self, *, decimals: Number = 0) -> Tensor:
        """Round to `decimals` places, with halves going to the even neighbour."""
    def round_(self, *, decimals: Number = 0) -> Self:
        """Round to `decimals` places, with halves going to the even neighbour."""
    def row_indices(self) -> Tensor:
        """The row of each element of a CSC or BSC tensor."""
    def rsqrt(self) -> Tensor:
        """One over the square root."""
    def rsqrt_(self) -> Self:
        """One over the square root."""
    def saddmm(self, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
        """`beta * input + alpha * smm(mat1, mat2)`, for a sparse `input`. The sum is not coalesced."""
    def scatter(self, dim: builtins.int, index: Tensor, src: Operand, *, reduce: str | None = None) -> Tensor:
        """Write each element of `src`, or one number, to the position along `dim` that `index` names."""
    def scatter_(self, dim: builtins.int, index: Tensor, src: Operand, *, reduce: str | None = None) -> Self:
        """Write each element of `src`, or one number, to the position along `dim` that `index` names."""
    def scatter_add(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
        """Add each element of `src` at the position along `dim` that `index` names."""
    def scatter_add_(self, dim: builtins.int, index: Tensor, src: Tensor) -> Self:
        """Add each element of `src` at the position along `dim` that `index` names."""
    def scatter_reduce(self, dim: builtins.int, index: Tensor, source: Tensor, reduce: str, *, include_self: builtins.bool = True) -> Tensor:
        """Combine each element of `source` into the position along `dim` that `index` names.

        `reduce` is "sum", "prod", "mean", "amax" or "amin". Without `include_self`, the targets themselves do not count."""
    def scatter_reduce_(self, dim: builtins.int, index: Tensor, source: Tensor, reduce: str, *, include_self: builtins.bool = True) -> Self:
        """Combine each element of `source` into the position along `dim` that `index` names.

        `reduce` is "sum", "prod", "mean", "amax" or "amin". Without `include_self`, the targets themselves do not count."""
    def select(self, dim: builtins.int, index: builtins.int) -> Tensor:
        """The slice at one position of a dimension, without that dimension."""
    def select_scatter(self, src: Tensor, dim: builtins.int, index: builtins.int) -> Tensor:
        """A copy with `src` in the place that `select` shows."""
    def set_(self, source: Any = None, storage_offset: builtins.int = 0, size: Ints | None = None, stride: Ints | None = None) -> Self:
        """Make the tensor show the memory of a storage or of another tensor."""
    def sgn(self) -> Tensor:
        """Like `sign`, and for a complex number the point on the unit circle in its direction."""
    def sgn_(self) -> Self:
        """Like `sign`, and for a complex number the point on the unit circle in its direction."""
    def share_memory_(self) -> Tensor:
        """Move the tensor's storage to memory that other processes can share. Its views follow."""
    def short(self, *, memory_format: Any = None) -> Tensor:
        """Convert to `torch.int16`."""
    def sigmoid(self) -> Tensor:
        """Squash each element into (0, 1)."""
    def sigmoid_(self) -> Self:
        """Squash each element into (0, 1)."""
    def sign(self) -> Tensor:
        """-1, 0 or 1 for a negative, zero or positive element. NaN gives 0."""
    def sign_(self) -> Self:
        """-1, 0 or 1 for a negative, zero or positive element. NaN gives 0."""
    def signbit(self) -> Tensor:
        """True where the sign bit is set, as it is in negative zero."""
    def sin(self) -> Tensor:
        """The sine of an angle in radians."""
    def sin_(self) -> Self:
        """The sine of an angle in radians."""
    def sinc(self) -> Tensor:
        """`sin(pi * input) / (pi * input)`, which is 1 at zero."""
    def sinc_(self) -> Self:
        """`sin(pi * input) / (pi * input)`, which is 1 at zero."""
    def sinh(self) -> Tensor:
        """The hyperbolic sine."""
    def sinh_(self) -> Self:
        """The hyperbolic sine."""
    def slice_scatter(self, src: Tensor, dim: builtins.int = 0, start: builtins.int | None = None, end: builtins.int | None = None, step: builtins.int = 1) -> Tensor:
        """A copy with `src` in the slice `start:end:step` of a dimension."""
    def slogdet(self) -> _SignLogabsdet:
        """`linalg.slogdet`."""
    def smm(self, mat2: Tensor) -> Tensor:
        """A sparse matrix times a dense one, as a sparse matrix that stores the whole of each row in use."""
    def softmax(self, dim: builtins.int, dtype: DType | None = None) -> Tensor:
        """Exponentiate, and scale each line along `dim` to sum to 1. The input is first cast to `dtype`."""
    def sort(self, dim: builtins.int = -1, descending: builtins.bool = False, *, stable: builtins.bool | None = None) -> _ValuesIndices:
        """The elements in order along `dim`, and where each came from. The sort is always stable."""
    def sparse_dim(self) -> builtins.int:
        """How many dimensions are stored sparsely. Those of a compressed tensor's batch do not count."""
    def sparse_mask(self, mask: Tensor) -> Tensor:
        """A tensor with the layout and the indices of `mask`, and the elements that `input` has there."""
    def sparse_resize_(self, size: Ints, sparse_dim: builtins.int, dense_dim: builtins.int) -> Self:
        """Give a COO tensor another size. One that stores anything can only grow."""
    def sparse_resize_and_clear_(self, size: Ints, sparse_dim: builtins.int, dense_dim: builtins.int) -> Self:
        """Drop all that a COO tensor stores, and give it another size."""
    def split(self, split_size_or_sections: Any, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Consecutive pieces of one size, with a smaller last one if need be; or pieces of the sizes in a list."""
    def split_with_sizes(self, split_sizes: Ints, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Consecutive pieces of these sizes."""
    def sqrt(self) -> Tensor:
        """The square root."""
    def sqrt_(self) -> Self:
        """The square root."""
    def square(self) -> Tensor:
        """Multiply each element by itself."""
    def square_(self) -> Self:
        """`square`, in place."""
    def squeeze(self, dim: Ints | None = None, *more: builtins.int) -> Tensor:
        """Drop the dimensions of size 1, or those of them that `dim` names."""
    def squeeze_(self, dim: Ints | None = None, *more: builtins.int) -> Self:
        """Drop the dimensions of size 1, or those of them that `dim` names."""
    def sspaddmm(self, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
        """`beta * input + alpha * smm(mat1, mat2)`, for a sparse `input`. The sum is not coalesced."""
    def std(self, dim: Any = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: Number | None = None) -> Tensor:
        """The standard deviation. The divisor is the count less `correction`, which is 1 by default."""
    def stft(self, n_fft: builtins.int, hop_length: builtins.int | None = None, win_length: builtins.int | None = None, window: Tensor | None = None, center: builtins.bool = True, pad_mode: str = 'reflect', normalized: builtins.bool = False, onesided: builtins.bool | None = None, return_complex: builtins.bool | None = None, align_to_window: builtins.bool | None = None) -> Tensor:
        """The spectra of windowed frames of `n_fft` points, `hop_length` apart, as frequencies by frames.

        `center` pads a signal, or each of a batch, so that a frame is centred on its time. Without it, frames start at
        their times, or with `align_to_window` their windows do."""
    def storage(self) -> Any:
        """The tensor's memory, seen as elements of its dtype."""
    def sub(self, other: Operand, *, alpha: Number = 1) -> Tensor:
        """`input - alpha * other`."""
    def sub_(self, other: Operand, *, alpha: Number = 1) -> Self:
        """`input - alpha * other`."""
    def subtract(self, other: Operand, *, alpha: Number = 1) -> Tensor:
        """`input - alpha * other`."""
    def subtract_(self, other: Operand, *, alpha: Number = 1) -> Self:
        """`input - alpha * other`."""
    def sum(self, dim: Ints | None = None, keepdim: builtins.bool = False, *, dtype: DType | None = None) -> Tensor:
        """Add up the elements, over `dim` or over everything."""
    def sum_to_size(self, size: Ints, *more: builtins.int) -> Tensor:
        """Sum over the dimensions that broadcasting from `size` would add or stretch."""
    def svd(self, some: builtins.bool = True, compute_uv: builtins.bool = True) -> _USV:
        """`linalg.svd`, reduced by default and giving V, not its adjoint. Without `compute_uv`, U and V are zeros."""
    def swapaxes(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """Swap two dimensions."""
    def swapaxes_(self, dim0: builtins.int, dim1: builtins.int) -> Self:
        """Swap two dimensions."""
    def swapdims(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """Swap two dimensions."""
    def swapdims_(self, dim0: builtins.int, dim1: builtins.int) -> Self:
        """Swap two dimensions."""
    def t(self) -> Tensor:
        """The transpose of a matrix. Vectors and numbers stay as they are."""
    def t_(self) -> Self:
        """The transpose of a matrix. Vectors and numbers stay as they are."""
    def take(self, index: Tensor) -> Tensor:
        """The elements at these positions of the flattened tensor."""
    def take_along_dim(self, indices: Tensor, dim: builtins.int | None = None) -> Tensor:
        """`gather`, where the other dimensions broadcast and negative indices count from the end.

        Without `dim`, both tensors are flattened."""
    def tan(self) -> Tensor:
        """The tangent of an angle in radians."""
    def tan_(self) -> Self:
        """The tangent of an angle in radians."""
    def tanh(self) -> Tensor:
        """The hyperbolic tangent."""
    def tanh_(self) -> Self:
        """The hyperbolic tangent."""
    def tensor_split(self, indices_or_sections: Any, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Exactly that many pieces, as even as can be; or the pieces between the positions in a list."""
    def tile(self, dims: Ints, *more: builtins.int) -> Tensor:
        """`repeat`, where missing leading counts are 1."""
    def to(self, *arguments: Any, device: DeviceLike | None = None, dtype: DType | None = None, other: Tensor | None = None, non_blocking: builtins.bool = False, copy: builtins.bool = False, memory_format: Any = None) -> Tensor:
        """Convert to a dtype, a device, both, or those of another tensor. It copies only if it must, or if asked."""
    def to_dense(self, dtype: DType | None = None, *, masked_grad: builtins.bool | None = None) -> Tensor:
        """The tensor with its zeros filled in. Its gradient keeps to the stored places, unless `masked_grad` is False."""
    def to_sparse(self, sparse_dim: builtins.int | None = None, *, layout: Any = None, blocksize: Ints | None = None, dense_dim: builtins.int | None = None) -> Tensor:
        """The tensor in a sparse layout, by default COO. Its last `dense_dim` dimensions are stored in full."""
    def to_sparse_bsc(self, blocksize: Ints, dense_dim: builtins.int | None = None) -> Tensor:
        """The tensor with compressed columns of blocks."""
    def to_sparse_bsr(self, blocksize: Ints, dense_dim: builtins.int | None = None) -> Tensor:
        """The tensor with compressed rows of blocks."""
    def to_sparse_coo(self) -> Tensor:
        """The tensor as coordinates and values."""
    def to_sparse_csc(self, dense_dim: builtins.int | None = None) -> Tensor:
        """The tensor with compressed columns. The matrices of a batch must store equally many elements."""
    def to_sparse_csr(self, dense_dim: builtins.int | None = None) -> Tensor:
        """The tensor with compressed rows. The matrices of a batch must store equally many elements."""
    def topk(self, k: builtins.int, dim: builtins.int = -1, largest: builtins.bool = True, sorted: builtins.bool = True) -> _ValuesIndices:
        """The `k` largest or smallest elements along `dim`, and their positions. They always come sorted."""
    def trace(self) -> Tensor:
        """The sum of a matrix's diagonal."""
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """Swap two dimensions."""
    def transpose_(self, dim0: builtins.int, dim1: builtins.int) -> Self:
        """Swap two dimensions."""
    def triangular_solve(self, A: Tensor, upper: builtins.bool = True, transpose: builtins.bool = False, unitriangular: builtins.bool = False) -> _SolutionClonedCoefficient:
        """`linalg.solve_triangular` with the right-hand side first, for A or its transpose, and a broadcast copy of A."""
    def tril(self, diagonal: builtins.int = 0) -> Tensor:
        """Keep the elements on and below a diagonal, and zero the rest."""
    def tril_(self, diagonal: builtins.int = 0) -> Self:
        """Keep the elements on and below a diagonal, and zero the rest."""
    def triu(self, diagonal: builtins.int = 0) -> Tensor:
        """Keep the elements on and above a diagonal, and zero the rest."""
    def triu_(self, diagonal: builtins.int = 0) -> Self:
        """Keep the elements on and above a diagonal, and zero the rest."""
    def true_divide(self, other: Operand) -> Tensor:
        """Divide without rounding. Integers give floats."""
    def true_divide_(self, other: Operand) -> Self:
        """Divide without rounding. Integers give floats."""
    def trunc(self) -> Tensor:
        """Round toward zero."""
    def trunc_(self) -> Self:
        """Round toward zero."""
    def type(self, dtype: Any = None, non_blocking: builtins.bool = False) -> Any:
        """The name of the tensor's typed class; or, given such a class, its name or a dtype, the tensor converted to it."""
    def type_as(self, other: Tensor) -> Tensor:
        """Convert to the dtype and device of `other`."""
    def unbind(self, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """All the slices of a dimension."""
    def unflatten(self, dim: builtins.int, sizes: Ints) -> Tensor:
        """Split a dimension into several, where one size may be -1."""
    def unfold(self, dimension: builtins.int, size: builtins.int, step: builtins.int) -> Tensor:
        """Windows of `size` elements along a dimension, `step` apart. A new last dimension runs through each window."""
    def uniform_(self, a: builtins.float = 0.0, b: builtins.float = 1.0, *, generator: Generator | None = None) -> Self:
        """Fill with numbers spread evenly from `a` up to but not including `b`."""
    @overload
    def unique(self, sorted: builtins.bool = True, *, dim: builtins.int | None = None) -> Tensor:
        """The distinct elements, or slices along `dim`. They always come sorted.

        On request there follow the place of each original among them, and how often each occurs."""
    @overload
    def unique(self, sorted: builtins.bool = True, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, dim: builtins.int | None = None) -> Any:
        """The distinct elements, or slices along `dim`. They always come sorted.

        On request there follow the place of each original among them, and how often each occurs."""
    @overload
    def unique_consecutive(self, *, dim: builtins.int | None = None) -> Tensor:
        """Like `unique`, but merges only equal neighbours, and keeps their order."""
    @overload
    def unique_consecutive(self, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, dim: builtins.int | None = None) -> Any:
        """Like `unique`, but merges only equal neighbours, and keeps their order."""
    def unsafe_chunk(self, chunks: builtins.int, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """At most `chunks` pieces, all but the last of one size."""
    def unsafe_split(self, split_size_or_sections: Any, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Consecutive pieces of one size, with a smaller last one if need be; or pieces of the sizes in a list."""
    def unsafe_split_with_sizes(self, split_sizes: Ints, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Consecutive pieces of these sizes."""
    def unsqueeze(self, dim: builtins.int) -> Tensor:
        """Insert a dimension of size 1."""
    def unsqueeze_(self, dim: builtins.int) -> Self:
        """Insert a dimension of size 1."""
    def values(self) -> Tensor:
        """The values that a coalesced or compressed tensor stores, with its memory and its history."""
    def var(self, dim: Any = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: Number | None = None) -> Tensor:
        """The variance. The divisor is the count less `correction`, which is 1 by default."""
    def vdot(self, other: Tensor) -> Tensor:
        """`dot`, with the first vector conjugated."""
    @overload
    def view(self, size: Ints, *more: builtins.int) -> Tensor:
        """The same memory in another shape, where one size may be -1. Given a dtype instead, its bytes read as that."""
    @overload
    def view(self, *arguments: Any, **keywords: Any) -> Tensor:
        """The same memory in another shape, where one size may be -1. Given a dtype instead, its bytes read as that."""
    def view_as(self, other: Tensor) -> Tensor:
        """A view with the shape of `other`."""
    volatile: Any
    def vsplit(self, indices_or_sections: Any) -> tuple[Tensor, ...]:
        """Split along the first dimension, into equal parts or at the positions in a list."""
    def where(self, condition: Tensor, other: Operand) -> Tensor:
        """Keep the elements where `condition` holds, and take `other` elsewhere."""
    def xlogy(self, other: Operand) -> Tensor:
        """`input * log(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
    def xlogy_(self, other: Operand) -> Self:
        """`input * log(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
    def zero_(self) -> Self:
        """Set every element to zero."""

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
