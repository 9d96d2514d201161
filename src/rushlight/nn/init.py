"""Ways to fill a parameter with its first values. Each writes in place, unrecorded, and returns the tensor."""

from __future__ import annotations

import math
import warnings
from typing import Any

from .._base.generators import Generator
from .._base.offering import offered_to_proxies
from .._base.typing import Tensor
from .._ops.memory.create import empty_like
from .._ops.random.draws import randperm
from ..autograd.grad_mode import no_grad

_LINEAR = "linear", "sigmoid", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))
_GAINS = {**dict.fromkeys(_LINEAR, 1), "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the weights' deviation that suits an activation. `param` is the slope of "leaky_relu"."""
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        if isinstance(slope, bool) or not isinstance(slope, int | float):
            raise ValueError(f"calculate_gain(): the slope must be a number, got {param!r}")
        return math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"calculate_gain(): expected one of {[*_GAINS, 'leaky_relu']}, got {nonlinearity!r}")
    return _GAINS[nonlinearity]


@offered_to_proxies
@no_grad()
def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw uniformly between `a` and `b`."""
    return tensor.uniform_(a, b, generator=generator)


@offered_to_proxies
@no_grad()
def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw from a normal distribution."""
    return tensor.normal_(mean, std, generator=generator)


@no_grad()
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from a normal distribution, and again wherever the draw is not between `a` and `b`."""
    if a > b or std <= 0:
        raise ValueError(f"trunc_normal_(): expected a <= b and std > 0, got a={a}, b={b} and std={std}")
    if tensor.is_meta:
        return tensor
    low, high, peak = ((each - mean) / std for each in (a, b, min(max(mean, a), b)))
    is_wide = math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2)) > 0.6

    def propose() -> tuple[Tensor, Tensor]:
        """Draws, and which of them are rejected."""
        draws = empty_like(tensor)
        if is_wide:
            draws.normal_(mean, std, generator=generator)
            return draws, (draws < a) | (draws > b)
        # Few normal draws would land in the interval, so uniform ones are thinned to its density.
        log_density = (peak**2 - ((draws.uniform_(a, b, generator=generator) - mean) / std) ** 2) / 2
        return draws, empty_like(tensor).uniform_(generator=generator).log_() > log_density

    values, rejected = propose()
    while rejected.any():
        draws, failed = propose()
        values, rejected = draws.where(rejected, values), rejected & failed
    return tensor.copy_(values)


@offered_to_proxies
@no_grad()
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with one number."""
    return tensor.fill_(val)


@no_grad()
def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    return tensor.fill_(1)


@no_grad()
def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    return tensor.zero_()


def _check_ndim(name: str, tensor: Tensor, least: int, most: float = math.inf) -> None:
    if not least <= tensor.ndim <= most:
        wanted = least if least == most else f"at least {least}" if most == math.inf else f"{least} to {most}"
        raise ValueError(f"{name}: expected {wanted} dimensions, got the shape {list(tensor.shape)}")


@no_grad()
def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity, as far as its shape allows."""
    _check_ndim("eye_()", tensor, 2, 2)
    tensor.zero_().diagonal().fill_(1)
    return tensor


@no_grad()
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass each group's channels through, as far as its shape allows."""
    _check_ndim("dirac_()", tensor, 3, 5)
    if len(tensor) % groups:
        raise ValueError(f"dirac_(): {len(tensor)} output channels cannot be divided into {groups} groups")
    centres = tensor.zero_()[(..., *(size // 2 for size in tensor.shape[2:]))]
    centres.unflatten(0, (groups, len(tensor) // groups)).diagonal(0, 1, 2).fill_(1)
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    _check_ndim("a weight's fan", tensor, 2)
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"the mode must be 'fan_in' or 'fan_out', got {mode!r}")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


@no_grad()
def _spread(tensor: Tensor, gain: float, fan: float, is_uniform: bool, generator: Generator | None) -> Tensor:
    """Draw around zero with the variance `gain ** 2 / fan`."""
    deviation = gain / math.sqrt(fan or 1)  # Only an empty tensor has no fan.
    if is_uniform:
        return tensor.uniform_(-math.sqrt(3) * deviation, math.sqrt(3) * deviation, generator=generator)
    return tensor.normal_(0, deviation, generator=generator)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw uniformly, with the variance `gain ** 2` over the mean of the two fans (Glorot and Bengio, 2010)."""
    return _spread(tensor, gain, sum(_calculate_fan_in_and_fan_out(tensor)) / 2, True, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Like `xavier_uniform_`, but normally distributed."""
    return _spread(tensor, gain, sum(_calculate_fan_in_and_fan_out(tensor)) / 2, False, generator)


@offered_to_proxies
def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw uniformly, with the activation's squared gain over one fan as the variance (He and others, 2015)."""
    return _spread(tensor, calculate_gain(nonlinearity, a), _calculate_correct_fan(tensor, mode), True, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Like `kaiming_uniform_`, but normally distributed."""
    return _spread(tensor, calculate_gain(nonlinearity, a), _calculate_correct_fan(tensor, mode), False, generator)


@no_grad()
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draw orthonormal rows or columns, whichever are fewer, times `gain`. Later dimensions count as one."""
    from ..linalg import qr

    _check_ndim("orthogonal_()", tensor, 2)
    if not tensor.numel() or tensor.is_meta:
        return tensor
    noise = tensor.new_empty(tensor.shape).normal_(generator=generator).flatten(1)
    is_wide = noise.size(0) < noise.size(1)
    basis, triangle = qr((noise.T if is_wide else noise).to(tensor.dtype._computed_as))
    # Without these signs the draw would not be uniform over all orthogonal matrices.
    basis = basis * triangle.diagonal().sgn() * gain
    return tensor.copy_((basis.T if is_wide else basis).reshape(tensor.shape))


@no_grad()
def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None) -> Tensor:
    """Draw a matrix from a normal distribution, and zero the fraction `sparsity` of each column."""
    _check_ndim("sparse_()", tensor, 2, 2)
    tensor.normal_(0, std, generator=generator)
    for column in () if tensor.is_meta else tensor.unbind(1):
        column[randperm(len(tensor), generator=generator)[: math.ceil(sparsity * len(tensor))]] = 0
    return tensor


def __getattr__(name: str) -> Any:
    """Older programs call these functions without the final underscore."""
    if name.startswith("_") or f"{name}_" not in globals():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def older(*arguments: Any, **keywords: Any) -> Any:
        warnings.warn(f"nn.init.{name} is deprecated; use {name}_", FutureWarning, stacklevel=2)
        return globals()[f"{name}_"](*arguments, **keywords)

    return older
