"""The default generator of each GPU. The CPU's is never touched here."""

from __future__ import annotations

from collections.abc import Iterable

from .._base.generators import Generator, gpu_generators
from .._base.typing import DeviceLike, Tensor
from .._devices.cuda import check_index, chosen
from ._gpus import device_count, index_of

__all__ = [
    "default_generators", "get_rng_state", "get_rng_state_all", "initial_seed", "manual_seed", "manual_seed_all",
    "seed", "seed_all", "set_rng_state", "set_rng_state_all",
]  # fmt: skip

default_generators = gpu_generators


def _generator(device: DeviceLike | None) -> Generator:
    check_index(index_of(device))
    return gpu_generators[index_of(device)]


def manual_seed(seed: int) -> None:
    """Seed the current GPU's generator. It does not start the GPU, or need one."""
    gpu_generators[chosen.index].manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    """Seed the generator of every GPU."""
    gpu_generators.seed_all(int(seed))


def seed() -> None:
    """Seed the current GPU's generator at random."""
    gpu_generators[chosen.index].seed()


def seed_all() -> None:
    """Seed the generator of every GPU with one random number."""
    manual_seed_all(gpu_generators[chosen.index].seed())


def initial_seed() -> int:
    """The seed that the current GPU's generator started from."""
    return _generator(None).initial_seed()


def get_rng_state(device: DeviceLike = "cuda") -> Tensor:
    """The position of a GPU's generator, as bytes."""
    return _generator(device).get_state()


def set_rng_state(new_state: Tensor, device: DeviceLike = "cuda") -> None:
    """Return a GPU's generator to a position that `get_rng_state` gave."""
    _generator(device).set_state(new_state)


def get_rng_state_all() -> list[Tensor]:
    """The state of each GPU's generator."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    """Restore what `get_rng_state_all` gave."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
