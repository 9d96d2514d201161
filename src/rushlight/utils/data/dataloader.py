"""Batches from a dataset, made in this process or ahead of time in others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import rushlight

from ..._base.generators import Generator
from ._utils.collate import default_collate, default_convert, pin_memory
from ._utils.fetch import Fetcher
from ._utils.worker import get_worker_info
from .dataset import Dataset, IterableDataset
from .sampler import BatchSampler, RandomSampler, Sampler, SequentialSampler, _batch_count, _draw_seed

if TYPE_CHECKING:
    from ._utils.pool import Pool

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_T_co = TypeVar("_T_co", covariant=True)
# The samplers are made from these, and would not follow a change.
_FIXED = frozenset(("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers"))


class _InfiniteConstantSampler(Sampler[Any]):
    """A stream has no indices, and ends by itself."""

    def __iter__(self) -> Iterator[None]:
        return repeat(None)


def _refuse(*faults: tuple[Any, str]) -> None:
    for is_present, message in faults:
        if is_present:
            raise ValueError(f"DataLoader: {message}")


class DataLoader(Generic[_T_co]):
    """Iterates over a dataset in batches of `batch_size` samples, which `collate_fn` joins.

    The order comes from `shuffle`, `sampler` or `batch_sampler`. With `num_workers`, so many processes each keep
    `prefetch_factor` batches ready. They live for one epoch, or with `persistent_workers` as long as the loader.
    `pin_memory` matters only to a GPU.
    """

    _is_built = False
    _iterator: _MultiProcessingDataLoaderIter | None = None

    def __init__(
        self,
        dataset: Dataset[_T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        is_stream = isinstance(dataset, IterableDataset)
        has_sampler, has_batches = sampler is not None, batch_sampler is not None
        has_worker_options = prefetch_factor is not None or persistent_workers or multiprocessing_context is not None
        _refuse(
            (num_workers < 0 or timeout < 0, f"num_workers={num_workers} and timeout={timeout} cannot be negative"),
            (prefetch_factor is not None and prefetch_factor < 1, f"prefetch_factor={prefetch_factor} is less than 1"),
            (
                has_worker_options and not num_workers,
                "prefetch_factor, persistent_workers and multiprocessing_context need num_workers > 0",
            ),
            (
                is_stream and (shuffle or has_sampler or has_batches),
                "an IterableDataset sets its own order, so it takes no shuffle, sampler or batch_sampler",
            ),
            (has_sampler and shuffle, "sampler is mutually exclusive with shuffle"),
            (
                has_batches and (batch_size != 1 or shuffle or has_sampler or drop_last),
                "batch_sampler is mutually exclusive with batch_size, shuffle, sampler and drop_last",
            ),
            (batch_size is None and drop_last, "batch_size=None makes no batches, so drop_last has none to drop"),
        )
        samples: Any = dataset
        if sampler is None and is_stream:
            sampler = _InfiniteConstantSampler()
        elif sampler is None:
            sampler = RandomSampler(samples, generator=generator) if shuffle else SequentialSampler(samples)
        if batch_sampler is None and batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.sampler, self.batch_sampler, self.generator = dataset, sampler, batch_sampler, generator
        self.batch_size, self.drop_last = None if has_batches else batch_size, drop_last
        default = default_convert if batch_sampler is None else default_collate
        self.collate_fn: Callable[[Any], Any] = default if collate_fn is None else collate_fn
        self.num_workers, self.worker_init_fn, self.persistent_workers = num_workers, worker_init_fn, persistent_workers
        self.prefetch_factor = (prefetch_factor or 2) if num_workers else None
        self.timeout, self.in_order, self.multiprocessing_context = timeout, in_order, multiprocessing_context
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self._is_built = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_built and name in _FIXED:
            raise ValueError(f"{name} cannot be changed once a {type(self).__name__} is made; make another")
        if name == "multiprocessing_context" and value is not None:
            import multiprocessing

            value = multiprocessing.get_context(value) if isinstance(value, str) else value
            if not isinstance(value, multiprocessing.context.BaseContext):
                raise TypeError(f"multiprocessing_context must be a context or a start method's name, not {value!r}")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """Without the workers, and with the further names that PyTorch needs in a pickle."""
        own = vars(self)
        return own | {
            "_iterator": None,
            "_dataset_kind": int(isinstance(own.get("dataset"), IterableDataset)),
            "_IterableDataset_len_called": None,
            "_DataLoader__multiprocessing_context": own.get("multiprocessing_context"),
            "_DataLoader__initialized": self._is_built,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        context = state.get("_DataLoader__multiprocessing_context")
        vars(self).update({"multiprocessing_context": context, "_is_built": True, **state})

    @property
    def _auto_collation(self) -> bool:
        return self.batch_sampler is not None

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _get_iterator(self) -> Any:
        return (_MultiProcessingDataLoaderIter if self.num_workers else _SingleProcessDataLoaderIter)(self)

    def __iter__(self) -> _BaseDataLoaderIter:
        if not (self.persistent_workers and self.num_workers):
            return self._get_iterator()
        if self._iterator is None or not self._iterator._pool.is_usable:
            self._iterator = self._get_iterator()
        else:
            self._iterator._reset(self)
        return self._iterator

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self._index_sampler)
        return _batch_count(len(self.dataset), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]


class _BaseDataLoaderIter:
    def __init__(self, loader: DataLoader[Any]) -> None:
        self._index_sampler = loader._index_sampler
        self._sampler_iter = iter(self._index_sampler)
        # Drawn even without workers, so that their number does not change what is drawn next.
        self._base_seed = _draw_seed(loader.generator)
        self._fetcher = Fetcher(loader.dataset, loader._auto_collation, loader.collate_fn, loader.drop_last)
        self._pins = loader.pin_memory and rushlight.cuda.is_available()

    def __iter__(self) -> _BaseDataLoaderIter:
        return self

    def __next__(self) -> Any:
        return pin_memory(self._next_data()) if self._pins else self._next_data()

    def _next_data(self) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._index_sampler)

    def __getstate__(self) -> None:
        raise NotImplementedError("a loader's iterator cannot be pickled")


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        if loader.timeout:
            raise AssertionError("DataLoader: a timeout needs num_workers > 0")
        super().__init__(loader)
        self._fetcher.restart()

    def _next_data(self) -> Any:
        return self._fetcher.fetch(next(self._sampler_iter))


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        from ._utils import pool

        super().__init__(loader)
        self._is_persistent = loader.persistent_workers
        self._pool: Pool = pool.Pool(loader, self._fetcher, self._base_seed)
        self._reset(loader)

    def _reset(self, loader: DataLoader[Any]) -> None:
        self._pool.begin(iter(self._index_sampler))

    def _shutdown_workers(self) -> None:
        self._pool.close()
        self._pool.awaited.clear()

    def _next_data(self) -> Any:
        try:
            return self._pool.next_batch()
        except StopIteration:
            if not self._is_persistent:
                self._shutdown_workers()
            raise
