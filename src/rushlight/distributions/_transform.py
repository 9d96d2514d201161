"""The base of transforms, and the transforms that are made of others."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any

import rushlight as rl
from rushlight import Tensor

from . import constraints
from .constraints import _with_event_dim, real
from .utils import _sum_rightmost


class Transform:
    """A function with an inverse and a log-determinant. With `cache_size=1` it remembers its latest pair of values."""

    bijective: Any = False
    domain: Any
    codomain: Any
    _latest: tuple[Any, Any] = None, None

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"cache_size must be 0 or 1, not {cache_size}")
        self._cache_size = cache_size
        self._latest = None, None
        super().__init__()

    def __call__(self, x: Tensor) -> Tensor:
        known_x, known_y = self._latest  # Read once, since another thread may replace the pair.
        return known_y if x is known_x else self._remember(x, self._call(x))[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        known_x, known_y = self._latest
        return known_x if y is known_y else self._remember(self._inverse(y), y)[0]

    def _remember(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if self._cache_size:
            self._latest = x, y
        return x, y

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """The logarithm of the factor by which volumes grow at `x`, whose image is `y`."""
        raise NotImplementedError

    @property
    def inv(self) -> Transform:
        """The inverse transform."""
        return _InverseTransform(self)

    @property
    def sign(self) -> Any:
        """1 where a scalar transform rises, and -1 where it falls."""
        raise NotImplementedError

    @property
    def event_dim(self) -> int:
        """How many of the last dimensions it transforms as one."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError(f"{self} changes the number of dimensions: use domain.event_dim or codomain.event_dim")
        return self.domain.event_dim

    def with_cache(self, cache_size: int = 1) -> Transform:
        """This transform with the given size of cache."""
        if cache_size == self._cache_size:
            return self
        twin = copy.copy(self)
        Transform.__init__(twin, cache_size)
        return twin

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape of the result for an input of `shape`."""
        return shape

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape of the input for a result of `shape`."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _same(one: Any, other: Any) -> bool:
    return bool(rl.as_tensor(one == other).all())


class _Defined(Transform):
    """A transform that equals another of its type when their public attributes do."""

    def __eq__(self, other: object) -> bool:
        public = (name for name in vars(self) if not name.startswith("_"))
        return type(self) is type(other) and all(_same(vars(self)[name], vars(other)[name]) for name in public)

    def __hash__(self) -> int:
        return hash(type(self))


class _InverseTransform(_Defined):
    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self.original = transform

    @property
    def inv(self) -> Any:
        return self.original

    @property
    def domain(self) -> Any:
        return self.original.codomain

    @property
    def codomain(self) -> Any:
        return self.original.domain

    @property
    def bijective(self) -> Any:
        return self.original.bijective

    @property
    def sign(self) -> Any:
        return self.original.sign

    def _call(self, x: Tensor) -> Tensor:
        return self.original._inv_call(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.original(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self.original.log_abs_det_jacobian(y, x)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self.original.with_cache(cache_size).inv

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self.original.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self.original.forward_shape(shape)

    def __repr__(self) -> str:
        return f"_InverseTransform({self.original})"


class ComposeTransform(_Defined):
    """Applies `parts` one after another."""

    def __init__(self, parts: Iterable[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) if cache_size else part for part in parts]

    def _event_dims(self) -> list[int]:
        """The dimensions of an event before each part and after the last: the fewest that suit every part."""
        change, changes, start = 0, [0], 0
        for part in self.parts:
            start = max(start, part.domain.event_dim - change)
            change += part.codomain.event_dim - part.domain.event_dim
            changes.append(change)
        return [start + change for change in changes]

    @property
    def domain(self) -> Any:
        return _with_event_dim(self.parts[0].domain, self._event_dims()[0]) if self.parts else real

    @property
    def codomain(self) -> Any:
        return _with_event_dim(self.parts[-1].codomain, self._event_dims()[-1]) if self.parts else real

    @property
    def bijective(self) -> Any:
        return all(part.bijective for part in self.parts)

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self.parts)

    @property
    def inv(self) -> Any:
        return ComposeTransform([part.inv for part in self.parts[::-1]])

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        return self.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms = []
        for place, (part, dims) in enumerate(zip(self.parts, self._event_dims(), strict=False), 1):
            image = y if place == len(self.parts) else part(x)
            terms.append(_sum_rightmost(part.log_abs_det_jacobian(x, image), dims - part.domain.event_dim))
            x = image
        return sum(terms[1:], terms[0]) if terms else rl.zeros_like(x)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return ComposeTransform([part.with_cache(cache_size) for part in self.parts], cache_size)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self.inv.forward_shape(shape)

    def __repr__(self) -> str:
        lines = ",\n    ".join(map(repr, self.parts))
        return f"{type(self).__name__}(\n    {lines}\n)"


identity_transform = ComposeTransform([])


class IndependentTransform(_Defined):
    """Treats more of the last dimensions as one event, and so sums the log-determinant over them."""

    def __init__(self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.base_transform, self.reinterpreted_batch_ndims = base_transform, reinterpreted_batch_ndims

    @property
    def domain(self) -> Any:
        return constraints.independent(self.base_transform.domain, self.reinterpreted_batch_ndims)

    @property
    def codomain(self) -> Any:
        return constraints.independent(self.base_transform.codomain, self.reinterpreted_batch_ndims)

    @property
    def bijective(self) -> Any:
        return self.base_transform.bijective

    @property
    def sign(self) -> Any:
        return self.base_transform.sign

    def _call(self, x: Tensor) -> Tensor:
        return self.base_transform(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.base_transform.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost(self.base_transform.log_abs_det_jacobian(x, y), self.reinterpreted_batch_ndims)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_transform}, {self.reinterpreted_batch_ndims})"


class CatTransform(_Defined):
    """Applies each transform to its own run of `lengths` along `dim`."""

    def __init__(
        self, tseq: Iterable[Transform], dim: int = 0, lengths: Sequence[int] | None = None, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = list(tseq), dim
        self.lengths = list(lengths or [1] * len(self.transforms))

    @property
    def domain(self) -> Any:
        return constraints.cat([part.domain for part in self.transforms], self.dim, self.lengths)

    @property
    def codomain(self) -> Any:
        return constraints.cat([part.codomain for part in self.transforms], self.dim, self.lengths)

    @property
    def bijective(self) -> Any:
        return all(part.bijective for part in self.transforms)

    def _pieces(self, *values: Tensor) -> Iterable[Any]:
        return zip(self.transforms, *(value.split(self.lengths, self.dim) for value in values), strict=True)

    def _call(self, x: Tensor) -> Tensor:
        return rl.cat([part(piece) for part, piece in self._pieces(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return rl.cat([part.inv(piece) for part, piece in self._pieces(y)], self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        dims, dim = self.event_dim, self.dim % x.ndim
        terms = [
            _sum_rightmost(part.log_abs_det_jacobian(*pair), dims - part.event_dim)
            for part, *pair in self._pieces(x, y)
        ]
        return rl.cat(terms, dim) if dim < x.ndim - dims else rl.stack(terms).sum(0)


class StackTransform(_Defined):
    """Applies each transform to its own slice along `dim`."""

    def __init__(self, tseq: Iterable[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = list(tseq), dim

    @property
    def domain(self) -> Any:
        return constraints.stack([part.domain for part in self.transforms], self.dim)

    @property
    def codomain(self) -> Any:
        return constraints.stack([part.codomain for part in self.transforms], self.dim)

    @property
    def bijective(self) -> Any:
        return all(part.bijective for part in self.transforms)

    def _pieces(self, *values: Tensor) -> Iterable[Any]:
        return zip(self.transforms, *(value.unbind(self.dim) for value in values), strict=True)

    def _call(self, x: Tensor) -> Tensor:
        return rl.stack([part(piece) for part, piece in self._pieces(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return rl.stack([part.inv(piece) for part, piece in self._pieces(y)], self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return rl.stack([part.log_abs_det_jacobian(*pair) for part, *pair in self._pieces(x, y)], self.dim)
