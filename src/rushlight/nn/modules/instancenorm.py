"""Normalises each channel of each sample by its own statistics."""

from __future__ import annotations

from ..._base.typing import DeviceLike, DType, Tensor
from .. import functional as F
from .batchnorm import _LazyNormBase, _NormBase

__all__ = [
    "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d", "LazyInstanceNorm1d", "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
]  # fmt: skip


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _count_channels(self, input: Tensor) -> int:
        return input.size(-self._ndims[0])

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        if self.affine and self._count_channels(input) != self.num_features:
            raise ValueError(f"expected {self.num_features} channels, got the shape {list(input.shape)}")
        is_single = input.ndim == self._ndims[0]
        statistics, measures = (self.running_mean, self.running_var), self.training or not self.track_running_stats
        batch = input.unsqueeze(0) if is_single else input
        result = F.instance_norm(batch, *statistics, self.weight, self.bias, measures, self.momentum or 0.0, self.eps)
        return result.squeeze(0) if is_single else result


class InstanceNorm1d(_InstanceNorm):
    """For a sequence, or a batch of them."""

    _ndims = 2, 3


class InstanceNorm2d(_InstanceNorm):
    """For an image, or a batch of them."""

    _ndims = 3, 4


class InstanceNorm3d(_InstanceNorm):
    """For a volume, or a batch of them."""

    _ndims = 4, 5


class _LazyInstanceNorm(_LazyNormBase, _InstanceNorm):
    _count_channels = _InstanceNorm._count_channels


class LazyInstanceNorm1d(_LazyInstanceNorm):
    """An `InstanceNorm1d` that takes `num_features` from its first input."""

    cls_to_become, _ndims = InstanceNorm1d, InstanceNorm1d._ndims


class LazyInstanceNorm2d(_LazyInstanceNorm):
    """An `InstanceNorm2d` that takes `num_features` from its first input."""

    cls_to_become, _ndims = InstanceNorm2d, InstanceNorm2d._ndims


class LazyInstanceNorm3d(_LazyInstanceNorm):
    """An `InstanceNorm3d` that takes `num_features` from its first input."""

    cls_to_become, _ndims = InstanceNorm3d, InstanceNorm3d._ndims
