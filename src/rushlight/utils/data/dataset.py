"""Collections of samples, and ways to join and divide them."""

from __future__ import annotations

import math
import warnings
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Generic, TypeVar

from ..._base.generators import Generator, default_generator
from ..._core import Tensor
from ..._ops.random.draws import randperm

__all__ = [
    "ChainDataset", "ConcatDataset", "Dataset", "IterableDataset", "StackDataset", "Subset", "TensorDataset",
    "random_split",
]  # fmt: skip

_T_co = TypeVar("_T_co", covariant=True)


class Dataset(Generic[_T_co]):
    """Samples that are looked up by index. A subclass defines `__getitem__`, and usually `__len__`.

    It may also define `__getitems__`, to fetch the list of samples for a whole batch at once.
    """

    def __getitem__(self, index: Any) -> _T_co:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __add__(self, other: Dataset[_T_co]) -> Dataset[_T_co]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_T_co], Iterable[_T_co]):
    """Samples that come as a stream. Each worker of a loader gets all of it; see `get_worker_info` to divide it."""

    def __add__(self, other: Dataset[_T_co]) -> Dataset[_T_co]:
        return ChainDataset([self, other])


def _samples(dataset: Any, indices: Sequence[Any]) -> Any:
    if fetch_all := getattr(dataset, "__getitems__", None):
        return fetch_all(indices)
    return [dataset[index] for index in indices]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Each sample is a tuple of one row from each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        lengths = [tensor.size(0) for tensor in tensors]
        if len(set(lengths)) > 1:
            raise AssertionError(f"Size mismatch between tensors: their lengths are {lengths}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return self.tensors[0].size(0)


class StackDataset(Dataset[Any]):
    """Each sample is a tuple of one sample from each dataset, or a dict if they are given by keyword."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("StackDataset takes its datasets either all by position or all by keyword")
        self.datasets: Any = args or kwargs
        lengths = [len(dataset) for dataset in self._parts()]
        if len(set(lengths)) > 1:
            raise ValueError(f"Size mismatch between datasets: their lengths are {lengths}")
        self._length = lengths[0]

    def _parts(self) -> Iterable[Any]:
        return self.datasets.values() if isinstance(self.datasets, dict) else self.datasets

    def _joined(self, samples: Iterable[Any]) -> Any:
        return dict(zip(self.datasets, samples, strict=True)) if isinstance(self.datasets, dict) else tuple(samples)

    def __getitem__(self, index: Any) -> Any:
        return self._joined(dataset[index] for dataset in self._parts())

    def __getitems__(self, indices: Sequence[Any]) -> list[Any]:
        if type(self).__getitem__ is not StackDataset.__getitem__:
            return [self[index] for index in indices]
        columns = [_samples(dataset, indices) for dataset in self._parts()]
        return [self._joined(row) for _, *row in zip(indices, *columns, strict=True)]

    def __len__(self) -> int:
        return self._length


class ConcatDataset(Dataset[_T_co]):
    """The samples of several datasets, one dataset after another."""

    def __init__(self, datasets: Iterable[Dataset[_T_co]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise AssertionError("ConcatDataset needs one or more datasets with indices; for streams use ChainDataset")
        self.cumulative_sizes = self.cumsum(self.datasets)

    @staticmethod
    def cumsum(sequence: Iterable[Any]) -> list[int]:
        """Where each dataset ends."""
        return list(accumulate(map(len, sequence)))

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]

    def __getitem__(self, idx: int) -> _T_co:
        length = self.cumulative_sizes[-1]
        if not -length <= idx < length:
            raise (ValueError if idx < 0 else IndexError)(f"the index {idx} is out of range for {length} samples")
        position = idx % length
        part = bisect_right(self.cumulative_sizes, position)
        return self.datasets[part][position - (self.cumulative_sizes[part - 1] if part else 0)]


class ChainDataset(IterableDataset[Any]):
    """The samples of several streams, one stream after another."""

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets = datasets

    def _streams(self) -> Iterator[Any]:
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise AssertionError(f"ChainDataset joins IterableDatasets, not a {type(dataset).__name__}")
            yield dataset

    def __iter__(self) -> Iterator[Any]:
        return (sample for stream in self._streams() for sample in stream)

    def __len__(self) -> int:
        return sum(map(len, self._streams()))


class Subset(Dataset[_T_co]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[_T_co], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> _T_co:
        return self.dataset[[self.indices[each] for each in idx] if isinstance(idx, list) else self.indices[idx]]

    def __getitems__(self, indices: Sequence[int]) -> list[_T_co]:
        if type(self).__getitem__ is not Subset.__getitem__:  # A subclass's own lookup must not be bypassed.
            return [self[index] for index in indices]
        return _samples(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


def _lengths_from_shares(shares: Sequence[float], total: int) -> list[int]:
    if not all(0 <= share <= 1 for share in shares):
        raise ValueError(f"each fraction must lie between 0 and 1, got {list(shares)}")
    floors = [math.floor(total * share) for share in shares]
    each, extra = divmod(total - sum(floors), len(floors))
    lengths = [length + each + (at < extra) for at, length in enumerate(floors)]
    if 0 in lengths:
        warnings.warn(f"part {lengths.index(0)} of the split is empty", stacklevel=3)
    return lengths


def random_split(
    dataset: Dataset[_T_co], lengths: Sequence[float], generator: Generator | None = default_generator
) -> list[Subset[_T_co]]:
    """Deal the samples at random into parts of these lengths, or of these fractions if they add up to 1."""
    total = len(dataset)  # type: ignore[arg-type]
    sizes: Sequence[Any] = lengths
    if math.isclose(sum(lengths), 1):
        sizes = _lengths_from_shares(lengths, total)
    if sum(sizes) != total or min(sizes, default=0) < 0:
        raise ValueError(f"the lengths {list(lengths)} do not add up to the {total} samples of the dataset")
    order = randperm(total, generator=generator, device="cpu").tolist()
    return [Subset(dataset, order[end - size : end]) for size, end in zip(sizes, accumulate(sizes), strict=True)]
