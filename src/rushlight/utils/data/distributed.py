"""The sampler that gives each of several training processes its own part of a dataset."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from itertools import cycle, islice

from ..._base.generators import Generator
from .sampler import Sampler, _batch_count, _shuffled, _T_co

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[_T_co]):
    """Every `num_replicas`-th index from `rank` on. Repeats make the parts equal, or with `drop_last` cuts do."""

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        from ... import distributed

        self.num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
        self.rank = distributed.get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"Invalid rank {self.rank}: it must lie between 0 and {self.num_replicas - 1}")
        self.dataset, self.shuffle, self.seed, self.drop_last, self.epoch = dataset, shuffle, seed, drop_last, 0
        self.num_samples = _batch_count(len(dataset), self.num_replicas, drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def __iter__(self) -> Iterator[_T_co]:
        size = len(self.dataset)
        order = _shuffled(size, Generator().manual_seed(self.seed + self.epoch)) if self.shuffle else range(size)
        return iter(list(islice(cycle(order), self.rank, self.total_size, self.num_replicas)))  # type: ignore[arg-type]

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle. Every process must call it with the same number before each epoch."""
        self.epoch = epoch
