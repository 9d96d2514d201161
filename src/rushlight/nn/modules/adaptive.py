"""A softmax over very many classes, which spends less on the rare ones (Grave and others, 2017)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar, NamedTuple

from ..._base.typing import DeviceLike, DType, Tensor
from ..._dispatch.definitions import with_node_name
from ..._ops.shape.join import cat
from .. import functional as F
from .container import ModuleList, Sequential
from .linear import Linear
from .module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """Classes are numbered from the commonest, and `cutoffs` divides them into clusters.

    The head scores the classes of the first cluster, and each other cluster as a whole. Those have narrower layers.
    """

    _added_later: ClassVar = {"n_classes": lambda layer: layer.cutoffs[-1]}

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: DeviceLike | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        self.cutoffs = [*cutoffs, n_classes]
        if len(self.cutoffs) < 2 or any(low >= high or high % 1 for low, high in pairwise([0, *self.cutoffs])):
            raise ValueError(f"cutoffs must be rising integers between 1 and {n_classes - 1}, got {list(cutoffs)}")
        self.in_features, self.n_classes, self.div_value, self.head_bias = in_features, n_classes, div_value, head_bias
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(self.cutoffs) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for rank, (low, high) in enumerate(pairwise(self.cutoffs), 1):
            sizes = in_features, int(in_features // div_value**rank), high - low
            self.tail.append(Sequential(*(Linear(*pair, False, device, dtype) for pair in pairwise(sizes))))

    def reset_parameters(self) -> None:
        """Draw the parameters afresh."""
        for module in self.modules():
            if isinstance(module, Linear):
                module.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """The log-probability of each target, and the mean loss."""
        if target_.ndim > 1 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(
                f"expected one class for each vector, got the shapes {list(input_.shape)} and {list(target_.shape)}"
            )
        rows, classes = input_.reshape(-1, input_.size(-1)), target_.reshape(-1)
        if ((classes < 0) | (classes >= self.n_classes)).any():
            raise RuntimeError(
                f"targets must be from 0 to {self.n_classes - 1}, got {int(classes.min())} to {int(classes.max())}"
            )
        in_head, within = classes, rows.new_zeros(len(rows))
        for rank, (low, high) in enumerate(pairwise(self.cutoffs)):
            members = ((classes >= low) & (classes < high)).nonzero()[:, 0]
            if len(members):
                in_head = in_head.index_fill(0, members, self.shortlist_size + rank)
                losses = F.cross_entropy(self.tail[rank](rows[members]), classes[members] - low, reduction="none")
                within = within.index_add(0, members, losses)
        losses = within + F.cross_entropy(self.head(rows), in_head, reduction="none")
        return _ASMoutput(with_node_name(-losses.view(target_.shape), "AddBackward0"), losses.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes."""
        common, *clusters = self.head(input).log_softmax(-1).split([self.shortlist_size, *[1] * self.n_clusters], -1)
        rare = [whole + tail(input).log_softmax(-1) for whole, tail in zip(clusters, self.tail, strict=True)]
        return cat([common, *rare], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class. The clusters are scored only where the head prefers one."""
        best = self.head(input).argmax(1)
        is_rare = best >= self.shortlist_size
        best[is_rare] = self.log_prob(input[is_rare]).argmax(1)
        return best
