"""Ready-made constraints on a weight, for `parametrize`."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..._base.limits import finfo
from ..._core import Tensor
from ..._ops.memory.create import eye
from ..._ops.shape.join import cat
from .. import functional as F
from ..modules.module import Module
from . import _norms
from .parametrize import register_parametrization


def _tensor_of(module: Module, name: str) -> Tensor:
    if not isinstance(tensor := getattr(module, name, None), Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer named {name!r}")
    return tensor


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _norms.with_norms(weight_g, weight_v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norms.slice_norms(weight, self.dim), weight


def _rename_older_keys(name: str, state: dict[str, Any], prefix: str, *rest: Any) -> None:
    for at, key in enumerate((f"{prefix}{name}_g", f"{prefix}{name}_v")):
        if key in state:
            state[f"{prefix}parametrizations.{name}.original{at}"] = state.pop(key)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Train the norm of each slice along `dim` apart from its direction. Checkpoints of the older form still load."""
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(partial(_rename_older_keys, name))
    return module


class _SpectralNorm(Module):
    FIRST_ITERATIONS = 15

    def __init__(self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        super().__init__()
        self.n_power_iterations, self.eps = _norms.check_iterations(n_power_iterations), eps
        self.dim = range(weight.ndim)[dim]
        if weight.ndim > 1:
            matrix = _norms.as_matrix(weight, dim)
            for name, vector in zip(("_u", "_v"), _norms.random_directions(matrix, eps), strict=True):
                self.register_buffer(name, vector)
            _norms.refine(matrix, self._u, self._v, self.FIRST_ITERATIONS, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = _norms.as_matrix(weight, self.dim)
        _norms.refine(matrix, self._u, self._v, self.n_power_iterations * self.training, self.eps)
        return weight / _norms.singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Module:
    """Divide a weight by its largest singular value. In training, each reading improves the estimate of it."""
    step = _SpectralNorm(_tensor_of(module, name), n_power_iterations, _norms.output_dim(module, dim), eps)
    return register_parametrization(module, name, step)


def _identity(rows: int, columns: int, like: Tensor) -> Tensor:
    return eye(rows, columns, dtype=like.dtype, device=like.device)


def _reflectors(tall: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The packed QR factors, the reflections' scales, and the signs of R's diagonal."""
    packed, scales = tall.geqrf()
    return packed, scales, packed.diagonal(0, -2, -1).sgn()


def _orthonormalised(tall: Tensor) -> Tensor:
    """The columns themselves if they are orthonormal, and otherwise the Q of their QR factorisation."""
    tolerance = 10 * tall.size(-2) * finfo(tall.dtype).eps
    if tall.is_meta or (tall.mH @ tall).allclose(_identity(tall.size(-1), tall.size(-1), tall), atol=tolerance):
        return tall.clone()
    packed, scales, signs = _reflectors(tall)
    return packed.orgqr(scales) * signs.unsqueeze(-2)


class _Orthogonal(Module):
    """Maps the lower triangle of a tall matrix to orthonormal columns. With a `base`, the result is relative to it."""

    def __init__(self, weight: Tensor, orthogonal_map: str, *, use_trivialization: bool = True) -> None:
        super().__init__()
        if orthogonal_map == "householder" and weight.is_complex():
            raise ValueError("the 'householder' map takes no complex weights")
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def _tall(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix

    def forward(self, X: Tensor) -> Tensor:
        tall = self._tall(X)
        rows, columns = tall.shape[-2:]
        if self.orthogonal_map == "householder":
            # The diagonal holds only signs, and is not trained.
            below, signs = tall.tril(-1), tall.detach().diagonal(0, -2, -1).trunc()
            result = below.orgqr(2 / (1 + below.square().sum(-2))) * signs.unsqueeze(-2)
        else:
            square = F.pad(tall.tril(), (0, rows - columns))
            skew, one = square - square.mH, _identity(rows, rows, X)
            is_cayley = self.orthogonal_map == "cayley"
            whole = (one - skew / 2).inverse() @ (one + skew / 2) if is_cayley else skew.matrix_exp()
            result = whole[..., :columns]
        return self._tall(self.base @ result if "base" in self._buffers else result)

    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(f"expected the shape {list(self.shape)}, got {list(Q.shape)}")
        tall = self._tall(Q)
        *batch, rows, columns = tall.shape
        if "base" in self._buffers:
            if rows > columns:  # Random columns complete the basis.
                tall = cat([tall, tall.new_empty((*batch, rows, rows - columns)).normal_()], -1)
            self.base = _orthonormalised(tall)
            return -_identity(Q.size(-2), Q.size(-1), Q).expand(Q.shape).contiguous()
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                f"the {self.orthogonal_map!r} map can be assigned to only with use_trivialization"
            )
        packed, scales, signs = _reflectors(tall)
        # A scale of zero stands for no reflection, but `forward` always reflects.
        packed.diagonal(0, -2, -1).copy_(signs.where(scales != 0, -signs))
        return self._tall(packed)


def orthogonal(
    module: Module, name: str = "weight", orthogonal_map: str | None = None, *, use_trivialization: bool = True
) -> Module:
    """Keep the rows or the columns of a matrix, whichever are fewer, orthonormal."""
    weight = _tensor_of(module, name)
    if weight.ndim < 2:
        raise ValueError(f"orthogonal(): expected one or more matrices, got the shape {list(weight.shape)}")
    suits_exponential = weight.size(-1) == weight.size(-2) or weight.is_complex()
    chosen = orthogonal_map or ("matrix_exp" if suits_exponential else "householder")
    if chosen not in ("matrix_exp", "cayley", "householder"):
        raise ValueError(f"orthogonal(): the map must be 'matrix_exp', 'cayley' or 'householder', got {chosen!r}")
    step = _Orthogonal(weight, chosen, use_trivialization=use_trivialization)
    return register_parametrization(module, name, step, unsafe=True)
