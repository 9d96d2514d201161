"""Runs light convolutions that feed one another depth first, so that the large images between them are never stored."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from ..._base import dtypes as _dtypes
from ..._core import Tensor, cpu
from ..._devices.cpu.epilogue import Epilogue
from ..._devices.cpu.filters import Layer, PackedFilters, convolve_layers, empty_pixels
from . import fused
from .rewriter import Rewriter, form_of, only_user

# Each band reads the weights again. Images with fewer elements for each thread stay in its cache anyway.
MOST_WEIGHTS, LEAST_ELEMENTS = 64 * 1024, 16_000
LEAST_ROWS = 3  # For each thread, since rows are all that threads share out.


class Link(NamedTuple):
    """What `fused.convolve` takes after its input."""

    weight: PackedFilters
    padding: Sequence[int]
    bias: Tensor | None
    residual: Tensor | None
    activation: fused.Activation


def _as_layer(link: Link, shape: Sequence[int]) -> Layer | None:
    """For an input of that shape. None if it does not fit, or the residual broadcasts."""
    weight, (left, right, top, bottom), bias, residual, activation = link
    axes = zip(
        (shape[2] + top + bottom, shape[3] + left + right),
        weight.shape[2:],
        weight.dilation,
        weight.stride,
        strict=True,
    )
    size = [(length - gap * (taps - 1) - 1) // step + 1 for length, taps, gap, step in axes]
    if shape[1] != weight.shape[1] * weight.groups or min(size) < 1:
        return None
    if residual is not None and residual.shape != (shape[0], weight.shape[0], *size):
        return None
    return weight.as_layer(
        size, (top, left), Epilogue(None if bias is None else bias.contiguous(), residual, *activation)
    )


def convolve_chain(input: Tensor, *calls: Any) -> Tensor:
    """The links one after another. The chain is cut where an image is small."""
    links, threads = [Link(*each) for each in calls], cpu.thread_count()
    while links:
        layers: list[Layer] = []
        shape = tuple(input.shape)
        while len(layers) < len(links) and (layer := _as_layer(links[len(layers)], shape)):
            if shape[0] * layer.size[0] < LEAST_ROWS * threads:
                break
            layers.append(layer)
            shape = (shape[0], layer.shape[0], *layer.size)
            if prod(shape) < LEAST_ELEMENTS * threads:
                break
        if len(layers) > 1:
            convolve_layers(out := empty_pixels(shape, input.dtype), input, layers)
        input = out if len(layers) > 1 else fused.convolve(input, *links[0])
        del links[: max(len(layers), 1)]
    return input


def _is_light(node: Any) -> bool:
    """Whether memory bounds it. A layer that may use Winograd's method is never light: a chain has no such method."""
    if getattr(node, "target", None) is not fused.convolve or form_of(node).ndim != 4:
        return False
    weight, padding, *_ = Link(*node.args[1:])
    if not isinstance(weight, PackedFilters) or isinstance(weight.weight, Tensor):
        return False
    is_plain = prod(weight.stride) == 1 and not any(padding)
    suits = is_plain if weight.is_pointwise else weight.shape[1] < 16 or (weight.groups > 1 and prod(weight.stride) > 1)
    return suits and weight.dtype is _dtypes.float32 and prod(weight.shape) <= MOST_WEIGHTS


def fuse_chains(rewriter: Rewriter) -> None:
    taken = set()
    for first in list(rewriter.graph.nodes):
        if first in taken or not _is_light(first):
            continue
        nodes = [first]
        while _is_light(user := only_user(nodes[-1])) and user and rewriter.are_together(first, user):
            if user.args[0] is not nodes[-1] or Link(*user.args[1:]).residual is nodes[-1]:
                break
            nodes.append(user)
        if len(nodes) > 1:
            taken.update(nodes)
            made = rewriter.emit(
                nodes[-1], convolve_chain, first.args[0], *(each.args[1:] for each in nodes), like=nodes[-1]
            )
            for node in reversed(nodes):
                rewriter.replace(node, made)
