"""How near each vector is to its partner."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.typing import Builder, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import FLOAT32_ON_GPU
from ..products.contractions import dot_along
from .directions import direction
from .norms import norm_in_onnx, vector_norm


def at_least(input: Tensor, floor: float) -> Tensor:
    """`clamp_min`, except that the gradient passes as if nothing had changed."""
    raised = input.clone()
    raised.detach().clamp_min_(floor)
    return raised


@composite(autocast=FLOAT32_ON_GPU)
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-08) -> Tensor:
    """The cosine of the angle between the vectors along `dim`. A length below `eps` counts as `eps`."""
    dtype = _core.result_type((x1, x2))
    if not dtype.is_floating_point or not eps >= 0:
        raise RuntimeError(f"expected floating-point tensors and an eps of at least 0, got {dtype} and {eps}")
    shape = _core.broadcast_shapes((x1.shape, x2.shape))
    # Only the vectors themselves are broadcast, so that each is scaled once.
    along = _core.wrap_dim(dim, len(shape))
    sizes = [size if at == along else 1 for at, size in enumerate(shape)]
    first, second = (each.to(dtype).expand(_core.broadcast_shapes((each.shape, sizes))) for each in (x1, x2))
    first, second = (
        direction(each, 2, (dim,), eps, dtype._computed_as, is_floor_flat=False) for each in (first, second)
    )
    return dot_along(first, second, dim).to(dtype)


@cosine_similarity.rule("onnx")
def _(g: Builder, x1: Tensor, x2: Tensor, dim: int, eps: float) -> Any:
    pair = g.broadcast(*g.widened(*g.promoted(x1, x2)))
    first, second = (each / norm_in_onnx(g, each, 2, (dim,), True).clamp(min=eps) for each in pair)
    return (first * second).sum(dim)


@composite
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-06, keepdim: bool = False) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dimension."""
    return vector_norm(x1 - x2 + eps, p, (-1,), keepdim)


pairwise_distance.rule("onnx")(lambda g, x1, x2, p, eps, keepdim: norm_in_onnx(g, x1 - x2 + eps, p, (-1,), keepdim))
