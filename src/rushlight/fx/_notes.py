"""What `print_readable` adds to a graph's code: the types of values, and the lines that they come from."""

from __future__ import annotations

import re
from typing import Any

from .._core import Tensor
from .._graph.abstract import annotation_of, describe_type
from .node import Node


class Notes:
    """For the nodes of one graph, in order."""

    def __init__(self, include_stride: bool, include_device: bool) -> None:
        self.include_stride, self.include_device = include_stride, include_device
        self._last_origin = ""

    def annotation(self, node: Node) -> str | None:
        value: Any = node.meta.get("val", node.meta.get("tensor_meta"))
        is_tensor = isinstance(value, Tensor)
        if not is_tensor and not hasattr(value, "qparams"):
            return annotation_of(value)
        text = describe_type(value.dtype, value.shape)
        if self.include_stride:
            text += str(list(value.stride() if is_tensor else value.stride))
        return text + str(value.device) if self.include_device and is_tensor else text

    def origin(self, node: Node) -> list[str]:
        """A comment, if the node comes from another line than the one before it."""
        frames = re.findall(r'File "(.+)", line (\d+), in (.+)\n\s*(.*)', node.stack_trace or "")
        origin = (
            "File: {}:{} in {}, code: {}".format(*frames[-1]) if frames else "No stacktrace found for following nodes"
        )
        is_new, self._last_origin = origin != self._last_origin, origin
        return [f"\n# {origin}\n"] * is_new
