"""Makes the batch that a task asks for, in a worker or in the main process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

from ...._base import dtypes as _dtypes
from ...._core import Tensor, from_data
from ..dataset import IterableDataset, Subset, TensorDataset, _samples
from .collate import default_collate, default_collate_fn_map, stacked_tensors


def _gathered(dataset: Any, indices: Any) -> list[Tensor] | None:
    """The batch of a plain `TensorDataset`, by one lookup in each tensor. None if samples must be fetched singly."""
    if not isinstance(indices, list | tuple | range):  # An iterator can be read only once.
        return None
    subsets = []
    while type(dataset) is Subset:
        subsets.append(dataset.indices)
        dataset = dataset.dataset
    if type(dataset) is not TensorDataset or not all(
        type(each) is Tensor and not each.requires_grad for each in dataset.tensors
    ):
        return None
    for chosen in subsets:
        indices = [chosen[index] for index in indices]
    if set(map(type, indices)) != {int}:
        return None
    positions = from_data(indices, _dtypes.int64)
    return [tensor[positions].contiguous() for tensor in dataset.tensors]


class Fetcher:
    """A task is an index, or if `is_batched` a list of them. For a stream only the list's length matters."""

    def __init__(self, dataset: Any, is_batched: bool, collate_fn: Callable[[Any], Any], drop_last: bool) -> None:
        self.dataset, self.is_batched, self.collate_fn, self.drop_last = dataset, is_batched, collate_fn, drop_last
        self.stream: Iterator[Any] | None = iter(()) if isinstance(dataset, IterableDataset) else None

    def restart(self) -> None:
        if self.stream is not None:
            self.stream = iter(self.dataset)

    def fetch(self, task: Any) -> Any:
        """Raises `StopIteration` when a stream has ended."""
        if not self.is_batched:
            return self.collate_fn(self.dataset[task] if self.stream is None else next(self.stream))
        if self.stream is None:
            only_stacks = self.collate_fn is default_collate and default_collate_fn_map.get(Tensor) is stacked_tensors
            batch = _gathered(self.dataset, task) if only_stacks else None
            return batch or self.collate_fn(_samples(self.dataset, task))
        samples = list(map(next, repeat(self.stream, len(task))))
        if len(samples) < len(task):
            self.stream = iter(())  # Some iterators start over when they are asked again.
        if len(samples) < (len(task) if self.drop_last else 1):
            raise StopIteration
        return self.collate_fn(samples)
