"""Tables of trained vectors, looked up by index."""

from __future__ import annotations

from typing import Any, ClassVar

from ..._base.typing import DeviceLike, DType, Tensor
from .. import functional as F
from .. import init
from ..parameter import Parameter
from ._layer import Layer

__all__ = ["Embedding", "EmbeddingBag"]


class _Table(Layer):
    weight: Parameter
    _added_later: ClassVar = {"padding_idx": None, "sparse": False}

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        shape = num_embeddings, embedding_dim
        if padding_idx and not -num_embeddings <= padding_idx < num_embeddings:
            raise AssertionError(f"padding_idx={padding_idx} is out of range for {num_embeddings} embeddings")
        if _weight is not None and _weight.shape != shape:
            raise AssertionError(f"expected a weight of shape {list(shape)}, got {list(_weight.shape)}")
        self.num_embeddings, self.embedding_dim = shape
        self.padding_idx = padding_idx and padding_idx % num_embeddings
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        if _weight is None:
            self._add_parameter("weight", shape, device, dtype)
            self.weight.requires_grad = not _freeze
            self.reset_parameters()
        else:
            self.weight = Parameter(_weight, not _freeze)

    def reset_parameters(self) -> None:
        """Draw the vectors from a standard normal distribution, but zero the one at `padding_idx`."""
        init.normal_(self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0

    @classmethod
    def _around(cls, embeddings: Tensor, freeze: bool, **settings: Any) -> Any:
        if embeddings.ndim != 2:
            raise AssertionError(f"expected a matrix of embeddings, got the shape {list(embeddings.shape)}")
        rows, columns = embeddings.shape
        frozen: dict[str, Any] = {"_freeze": freeze} if issubclass(cls, Embedding) else {}
        return cls(rows, columns, _weight=embeddings, **frozen, **settings).requires_grad_(not freeze)


class Embedding(_Table):
    """Replaces each index by its row of `weight`. The row at `padding_idx` gets no gradient."""

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(
            input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        )

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Embedding:
        """A layer whose weight shares the memory of `embeddings`."""
        return cls._around(
            embeddings,
            freeze,
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
        )

    def extra_repr(self) -> str:
        changed = self._changed(padding_idx=None, max_norm=None, norm_type=2)
        return self._describe(f"=num_embeddings =embedding_dim {changed} scale_grad_by_freq? sparse?")


class EmbeddingBag(_Table):
    """The "sum", "mean" or "max" of the rows of `weight` that each bag of indices names."""

    _added_later: ClassVar = {"include_last_offset": False}

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        super().__init__(num_embeddings, embedding_dim, *settings, _weight, False, device, dtype)
        self.mode, self.include_last_offset = mode, include_last_offset

    def forward(self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None) -> Tensor:
        """A bag is a row of `input`, or the stretch of a vector that starts at one of `offsets`."""
        settings = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse
        return F.embedding_bag(
            input, self.weight, offsets, *settings, per_sample_weights, self.include_last_offset, self.padding_idx
        )

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> EmbeddingBag:
        """A layer whose weight shares the memory of `embeddings`."""
        return cls._around(
            embeddings,
            freeze,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            mode=mode,
            sparse=sparse,
            include_last_offset=include_last_offset,
            padding_idx=padding_idx,
        )

    def extra_repr(self) -> str:
        before, after = self._changed(max_norm=None, norm_type=2), self._changed(padding_idx=None)
        return self._describe(
            f"=num_embeddings =embedding_dim {before} scale_grad_by_freq? mode {after}", mode=repr(self.mode)
        )
