"""Normalises each channel by its statistics over the batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ..._base.dtypes import int64
from ..._base.typing import DeviceLike, DType, Tensor
from ..._ops.memory.create import zeros
from .. import functional as F
from ._layer import Layer, check_ndim, reset_scale
from .lazy import LazyModuleMixin
from .module import Module

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d",
    "SyncBatchNorm",
]  # fmt: skip


class _NormBase(Layer):
    _version = 2
    _shown = "=num_features eps momentum affine bias track_running_stats"
    _ndims: ClassVar[Sequence[int]]
    _added_later: ClassVar = {
        "affine": lambda norm: norm.weight is not None,
        "track_running_stats": lambda norm: norm.running_mean is not None,
        "num_batches_tracked": None,
    }

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self._add_parameter("weight", (num_features,), device, dtype, affine)
        self._add_parameter("bias", (num_features,), device, dtype, affine and bias)
        for name in "running_mean", "running_var":
            self._add_buffer(name, (num_features,), device, dtype, track_running_stats)
        self.register_buffer(
            "num_batches_tracked", zeros((), dtype=int64, device=device) if track_running_stats else None
        )
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        if self.track_running_stats:
            for name, value in ("running_mean", 0), ("running_var", 1), ("num_batches_tracked", 0):
                getattr(self, name).fill_(value)

    def reset_parameters(self) -> None:
        """Return to the state of a new layer."""
        self.reset_running_stats()
        reset_scale(self.weight, self.bias)

    def _check_input_dim(self, input: Tensor) -> None:
        check_ndim(self, input, self._ndims)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], *rest: Any, **named: Any
    ) -> None:
        count = self.num_batches_tracked
        if count is not None and local_metadata.get("version", 1) < 2:
            # Older checkpoints did not count batches.
            state_dict.setdefault(f"{prefix}num_batches_tracked", zeros((), dtype=int64) if count.is_meta else count)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest, **named)


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, variance, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not self.track_running_stats:
            mean = variance = None
        elif self.training and self.num_batches_tracked is not None:
            count = self.num_batches_tracked.add_(1)
            momentum = 1 / count.item() if momentum is None else momentum
        return self._normalize(input, mean, variance, momentum or 0.0)

    def _normalize(self, input: Tensor, mean: Tensor | None, variance: Tensor | None, momentum: float) -> Tensor:
        measures = self.training or mean is None
        return F.batch_norm(input, mean, variance, self.weight, self.bias, measures, momentum, self.eps)


class BatchNorm1d(_BatchNorm):
    """For vectors or sequences. In evaluation it uses running averages; `momentum=None` weighs all batches alike."""

    _ndims = 2, 3


class BatchNorm2d(_BatchNorm):
    """Like `BatchNorm1d`, for images."""

    _ndims = (4,)


class BatchNorm3d(_BatchNorm):
    """Like `BatchNorm1d`, for volumes."""

    _ndims = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation of any number of dimensions, which in training spans the batches of a process group."""

    _ndims = range(2, 65)
    _added_later: ClassVar = {"process_group": None}

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    def _normalize(self, input: Tensor, mean: Tensor | None, variance: Tensor | None, momentum: float) -> Tensor:
        from ... import distributed

        group = self.process_group
        if not (self.training and distributed.is_initialized() and distributed.get_world_size(group) > 1):
            return super()._normalize(input, mean, variance, momentum)
        from ...distributed._batch_norm import SyncBatchNorm as Shared

        return Shared.apply(input, self.weight, self.bias, mean, variance, momentum, self.eps, group)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """Replace every batch normalisation in `module` by one of this class that has the same tensors."""
        if isinstance(module, _BatchNorm):
            settings = module.num_features, module.eps, module.momentum, module.affine, module.track_running_stats
            twin = cls(*settings, process_group=process_group, device="meta")
            for name in (*twin._parameters, *twin._buffers):
                setattr(twin, name, getattr(module, name))
            return twin.train(module.training)
        for name, child in list(module.named_children()):
            module.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return module


class _LazyNormBase(LazyModuleMixin, _NormBase):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _count_channels(self, input: Tensor) -> int:
        return input.size(1)

    def initialize_parameters(self, input: Tensor) -> None:
        self._check_input_dim(input)
        self.num_features = self._count_channels(input)
        self._materialize(**dict.fromkeys(("weight", "bias", "running_mean", "running_var"), (self.num_features,)))


class LazyBatchNorm1d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm1d` that takes `num_features` from its first input."""

    cls_to_become, _ndims = BatchNorm1d, BatchNorm1d._ndims


class LazyBatchNorm2d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm2d` that takes `num_features` from its first input."""

    cls_to_become, _ndims = BatchNorm2d, BatchNorm2d._ndims


class LazyBatchNorm3d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm3d` that takes `num_features` from its first input."""

    cls_to_become, _ndims = BatchNorm3d, BatchNorm3d._ndims
