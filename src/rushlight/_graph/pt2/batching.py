"""The calls that PyTorch's graphs have for `vmap`. A batch is always made or opened at the innermost level."""

from __future__ import annotations

from ..._base.generators import vmapped
from ..._core import Tensor
from ..._kinds.batched import batch, unbatch
from ..._kinds.batching import routes as routes  # It gives batched tensors their operators.
from ..._kinds.batching.levels import Level


class _GraphsLevel(Level):
    """One that a graph has opened, as opposed to its caller."""


def _innermost() -> Level:
    if not vmapped.levels or type(vmapped.levels[-1]) is not _GraphsLevel:
        raise RuntimeError("the graph uses a level of vmap that it has not opened")
    return vmapped.levels[-1]


def _vmap_increment_nesting(size: int, randomness: str) -> None:
    if randomness != "error":
        raise NotImplementedError(f"a vmap with randomness={randomness!r} is not supported in a loaded program")
    _GraphsLevel(size, randomness).__enter__()


def _add_batch_dim(rows: Tensor, dim: int, level: int) -> Tensor:
    return batch(rows.movedim(dim, 0), _innermost())


def _remove_batch_dim(sample: Tensor, level: int, size: int, dim: int) -> Tensor:
    return unbatch(sample, _innermost()).movedim(0, dim)


def _vmap_decrement_nesting() -> None:
    _innermost().__exit__(None, None, None)


def lazy_load_decompositions() -> None:
    """There are none to load."""


_CALLS = _vmap_increment_nesting, _add_batch_dim, _remove_batch_dim, _vmap_decrement_nesting, lazy_load_decompositions
FOR_VMAP = {f"torch._functorch.predispatch.{each.__name__}": each for each in _CALLS}
