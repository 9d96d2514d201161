"""Notes in each node the shape and the dtype that it has for some example."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._base.layouts import channels_last, channels_last_3d, contiguous_format, strided
from ..._base.typing import DType
from ..._core import Size, Tensor
from ..graph_module import GraphModule
from ..interpreter import Interpreter
from ..node import Node, map_aggregate


class TensorMetadata(NamedTuple):
    """What a tensor is, but for its elements. `memory_format` is None unless it is contiguous in some order."""

    shape: Size
    dtype: DType
    requires_grad: bool
    stride: tuple[int, ...]
    memory_format: Any
    is_quantized: bool
    qparams: dict[str, Any]


def _quantization(tensor: Tensor) -> dict[str, Any]:
    scheme = tensor.qscheme()
    if "per_tensor" in str(scheme):
        return {"qscheme": scheme, "scale": tensor.q_scale(), "zero_point": tensor.q_zero_point()}
    scales, zero_points = tensor.q_per_channel_scales().tolist(), tensor.q_per_channel_zero_points().tolist()
    return {"qscheme": scheme, "scale": scales, "zero_point": zero_points, "axis": tensor.q_per_channel_axis()}


def _extract_tensor_metadata(result: Tensor, include_contiguity: bool = True) -> TensorMetadata:
    is_dense = result.layout is strided
    formats = (contiguous_format, channels_last, channels_last_3d) if include_contiguity and is_dense else ()
    return TensorMetadata(
        result.shape,
        result.dtype,
        result.requires_grad,
        result.stride() if is_dense else (),
        next((each for each in formats if result.is_contiguous(memory_format=each)), None),
        result.is_quantized,
        _quantization(result) if result.is_quantized else {},
    )


class ShapeProp(Interpreter):
    """Gives each node `meta["type"]`, and `meta["tensor_meta"]` if its value is or holds tensors."""

    def __init__(self, gm: GraphModule, fake_mode: None = None) -> None:
        if fake_mode is not None:
            raise NotImplementedError("ShapeProp has no fake mode; use a module and inputs on the meta device")
        super().__init__(gm)

    def run_node(self, n: Node) -> Any:
        """Run the node, and note what it gave."""
        try:
            result = super().run_node(n)
        except Exception as error:
            raise RuntimeError(f"ShapeProp error for: node={n.format_node()}: {error}") from error
        tensors: list[Tensor] = []

        def describe(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            tensors.append(value)
            return _extract_tensor_metadata(value)

        described = map_aggregate(result, describe)
        if tensors:
            n.meta["tensor_meta"] = described
        n.meta["type"] = type(result)
        return result

    def propagate(self, *args: Any) -> Any:
        """Run the graph on an example, and return its result."""
        return self.run(*args)
