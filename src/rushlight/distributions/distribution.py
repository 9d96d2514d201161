"""The base of all distributions. It broadcasts, checks, prints and expands what `arg_constraints` names."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import rushlight as rl
from rushlight import Size, Tensor
from rushlight._ops.random.draws import blank_for_draws

from . import constraints
from .utils import _can_broadcast, broadcast_all, lazy_property

# The attributes in which a family keeps the distributions that it is made of.
PARTS = "base_dist", "mixture_distribution", "component_distribution"


def _own_classes(cls: type) -> list[type]:
    """Those among its bases that this package defines, the nearest first."""
    packages = "rushlight.distributions.", "torch.distributions."  # The launcher renames classes' modules.
    return [base for base in cls.__mro__ if f"{base.__module__}.".startswith(packages)]


def _inherited(distribution: Any) -> Any:
    """Its methods and properties as its family defines them, whatever a subclass overrides."""
    order = type(distribution).__mro__
    at = order.index(_own_classes(type(distribution))[0])
    return super(order[at - 1], distribution) if at else distribution


class Distribution:
    """A batch of distributions. A sample has the shape `sample_shape + batch_shape + event_shape`."""

    has_rsample = False
    has_enumerate_support = False
    arg_constraints: ClassVar[Any] = {}
    support: Any = None
    _validate_args = __debug__
    _prints_parameters = True
    _given = ""  # In which form a parameter came, if it has several.

    def __init__(
        self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check parameters and values unless told otherwise."""
        if value not in (True, False):
            raise ValueError(f"expected True or False, not {value!r}")
        Distribution._validate_args = value

    def _hold(self, **parameters: Any) -> Size:
        """Keep scalar parameters as attributes of one shape, and return it."""
        tensors = broadcast_all(*parameters.values())
        for name, tensor in zip(parameters, tensors, strict=True):
            setattr(self, name, tensor)
        return tensors[0].shape

    def _one_of(self, **forms: Any) -> tuple[str, Any]:
        """The name and value of the only form in which a parameter was given."""
        given = [pair for pair in forms.items() if pair[1] is not None]
        if len(given) != 1:
            raise ValueError(f"{type(self).__name__} needs exactly one of {', '.join(forms)}, but got {len(given)}")
        self._given = given[0][0]
        return given[0]

    def _require(self, constraint: constraints.Constraint, value: Tensor, what: str) -> None:
        valid = constraint.check(value)
        if not valid.is_meta and not valid._all_samples.all():
            raise ValueError(
                f"{type(self).__name__}: {what} must lie in {constraint}, but has invalid values:\n{value}"
            )

    def _validate_parameters(self) -> None:
        for name, constraint in self.arg_constraints.items():
            derived = name not in vars(self) and isinstance(getattr(type(self), name, None), lazy_property)
            if not derived and not constraints.is_dependent(constraint):
                self._require(constraint, getattr(self, name), f"parameter {name}")

    def _validate_sample(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise ValueError(f"the value must be a tensor, not {type(value).__name__}")
        batch, event = self._batch_shape, self._event_shape
        split = value.ndim - len(event)
        if value.shape[split:] != event or not _can_broadcast(value.shape[:split], batch):
            raise ValueError(f"a value of shape {value.shape} does not fit batch shape {batch} and event shape {event}")
        if (support := self.support) is not None:
            self._require(support, value, "the value")

    def _checked(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return value

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _blank(self, like: Tensor, sample_shape: Sequence[int]) -> Tensor:
        """Room for the noise of a sample."""
        return blank_for_draws(self._extended_shape(sample_shape), like.dtype, like.device)

    def _filled(self, like: Tensor, value: float) -> Tensor:
        return like.new_full(self._extended_shape(), value)

    def _get_checked_instance(self, cls: type[Distribution], _instance: Any = None) -> Any:
        if _instance is not None:
            return _instance
        if type(self).__init__ is not cls.__init__:
            raise NotImplementedError(f"{type(self).__name__} has its own __init__, so it needs its own expand")
        return object.__new__(type(self))

    def _parameter_names(self) -> set[str]:
        """What varies over the batch, by this package's tables: a subclass may list more or less in its own."""
        tables = (vars(cls).get("arg_constraints", ()) for cls in _own_classes(type(self)))
        return {name for table in tables for name in (table.__get__(self) if isinstance(table, property) else table)}

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        """The same distribution over a larger batch, sharing its parameters."""
        cls, old = type(self), len(self._batch_shape)
        wider = self._get_checked_instance(_own_classes(cls)[0], _instance)
        for name, value in vars(self).items():
            is_cached = isinstance(getattr(cls, name, None), lazy_property | cached_property)
            if not is_cached or name.startswith("_unbroadcasted"):
                vars(wider).setdefault(name, value)
        for name in {*self._parameter_names(), *PARTS}:
            if name in vars(self) or getattr(getattr(cls, name, None), "fset", None):
                value = getattr(self, name)
                if isinstance(value, Distribution):
                    setattr(wider, name, value.expand((*batch_shape, *value.batch_shape[old:])))
                elif isinstance(value, Tensor):
                    setattr(wider, name, value.expand((*batch_shape, *value.shape[old:])))
        wider._batch_shape = Size(batch_shape)
        return wider

    @property
    def batch_shape(self) -> Size:
        """The shape over which its parameters vary."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one sample from one member of the batch."""
        return self._event_shape

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not implement {what}")

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        """The likeliest value."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        """The square root of `variance`."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Random values with no history."""
        with rl.no_grad():
            return self._draw(sample_shape)

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Random values through which gradients reach the parameters."""
        raise self._lacks("rsample")

    def sample_n(self, n: int) -> Tensor:
        """The older spelling of `sample((n,))`."""
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or mass at `value`."""
        return self._log_density(self._checked(value))

    def _log_density(self, x: Tensor) -> Tensor:
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of `value` or less."""
        return self._cumulative(self._checked(value))

    def _cumulative(self, x: Tensor) -> Tensor:
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise self._lacks("icdf")

    def entropy(self) -> Tensor:
        """The entropy in nats."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """The exponential of the entropy."""
        return self.entropy().exp()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible value along a new first dimension, repeated over the batch if `expand`."""
        outcomes = self._outcomes()
        outcomes = outcomes.reshape(len(outcomes), *[1] * len(self._batch_shape), *self._event_shape)
        return outcomes.expand(self._extended_shape((len(outcomes),))) if expand else outcomes

    def _outcomes(self) -> Tensor:
        raise self._lacks("enumerate_support")

    def __repr__(self) -> str:
        held = [(name, vars(self)[name]) for name in self.arg_constraints if name in vars(self)]
        parts = [f"{name}: {value if value.numel() == 1 else value.shape}" for name, value in held]
        return f"{type(self).__name__}({', '.join(parts) if self._prints_parameters else ''})"
