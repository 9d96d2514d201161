"""Lays out the weights of a model's convolutions, and nothing else."""

from __future__ import annotations

from typing import TypeVar

from ..._base import layouts as _layouts
from ..modules.conv import _ConvNd
from ..modules.module import Module

Model = TypeVar("Model", bound=Module)


def _convert(module: Model, dims: int, memory_format: _layouts.memory_format) -> Model:
    for each in module.modules():
        if isinstance(each, _ConvNd) and len(each.kernel_size) == dims:
            each.weight.data = each.weight.detach().clone(memory_format=memory_format)
    return module


def convert_conv2d_weight_memory_format(module: Model, memory_format: _layouts.memory_format) -> Model:
    """Give the weight of every `Conv2d` and `ConvTranspose2d` in `module` this layout."""
    return _convert(module, 2, memory_format)


def convert_conv3d_weight_memory_format(module: Model, memory_format: _layouts.memory_format) -> Model:
    """Give the weight of every `Conv3d` and `ConvTranspose3d` in `module` this layout."""
    return _convert(module, 3, memory_format)
