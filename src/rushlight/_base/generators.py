"""Generators of random numbers, and the default one."""

from __future__ import annotations

import os
import struct
from _thread import _local
from collections.abc import Callable
from operator import index
from typing import Any

from .. import _core
from .._devices import resolve_device
from .._devices.device import CPU
from . import dtypes as _dtypes
from .typing import Device, DeviceLike, Tensor

WORDS = 624
# As `Twister` in `random.cpp`: the words, how many are used, whether there is a spare normal value, and that value.
KERNEL_STATE = struct.Struct(f"={WORDS}IIId")
# As PyTorch saves it: the seed, the words left plus one, 1, the words used, the words, the spare value and its flag.
SAVED_STATE = struct.Struct(f"=QiiQ{WORDS}Q8xd8xi12x")
# A GPU's, both for its kernels and as PyTorch saves it: the seed, and how many counters have been used.
GPU_STATE = struct.Struct("=QQ")
FIRST_SEED = 67280421310721


def _unpack(form: struct.Struct, state: Tensor) -> tuple[Any, ...]:
    if not isinstance(state, Tensor) or state.dtype is not _dtypes.uint8 or not state.is_cpu:
        raise TypeError("set_state(): expected a uint8 tensor on the cpu")
    if state.numel() != form.size:
        raise RuntimeError(f"set_state(): expected {form.size} bytes, got {state.numel()}")
    return form.unpack(bytes(state.reshape(-1).tolist()))


class Generator:
    """A stream of random numbers. On the CPU, for the same seed it gives PyTorch's numbers."""

    __module__ = "rushlight"

    def __new__(cls, device: DeviceLike = "cpu", *others: Any, **keywords: Any) -> Generator:
        return super().__new__(GpuGenerator if cls is Generator and Device(device).type == "cuda" else cls)

    def __init__(self, device: DeviceLike = "cpu") -> None:
        self.device = resolve_device(device)
        self._bytes = bytearray(KERNEL_STATE.size)
        self._state = _core.from_buffer(self._bytes, _dtypes.uint8)
        self.manual_seed(FIRST_SEED)

    def manual_seed(self, seed: int) -> Generator:
        """Restart the stream from `seed`."""
        if isinstance(seed, bool) or not hasattr(seed, "__index__"):
            raise RuntimeError(f"manual_seed(): expected an integer, got {type(seed).__name__}")
        if not -(2**63) <= index(seed) < 2**64:
            raise ValueError(f"manual_seed(): the seed {seed} does not fit in 64 bits")
        self._seed = index(seed) % 2**64
        self._restart()
        return self

    def _restart(self) -> None:
        _core.cpu.random_seed(self._state, self._seed % 2**32)

    def seed(self) -> int:
        """Restart the stream from a seed that the operating system draws, and return it."""
        return self.manual_seed(int.from_bytes(os.urandom(8), "little")).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """The position in the stream, as bytes that `set_state` and PyTorch accept."""
        *words, used, has_spare, spare = KERNEL_STATE.unpack(self._bytes)
        saved = SAVED_STATE.pack(self._seed, WORDS + 1 - used, 1, used, *words, spare if has_spare else 0, has_spare)
        return _core.from_buffer(saved, _dtypes.uint8).clone()

    def set_state(self, new_state: Tensor) -> Generator:
        """Return to a position that `get_state` gave."""
        seed, left, is_seeded, _, *words, spare, has_spare = _unpack(SAVED_STATE, new_state)
        # The first word counts for one bit. From zeros alone, the generator would give zeros for ever.
        is_stuck = not words[0] & 2**31 and not any(word % 2**32 for word in words[1:])
        if not is_seeded or not 0 < left <= WORDS or is_stuck:
            raise RuntimeError("set_state(): these bytes are not a generator's state")
        KERNEL_STATE.pack_into(
            self._bytes, 0, *(word % 2**32 for word in words), WORDS + 1 - left, bool(has_spare), spare
        )
        self._seed = seed
        return self

    def clone_state(self) -> Generator:
        """An independent generator at the same position."""
        return Generator(self.device).set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self.device,), (self._seed, None, self.get_state())

    def __setstate__(self, state: tuple[int, None, Tensor]) -> None:
        self.set_state(state[2])


class GpuGenerator(Generator):
    """Its numbers are the same on every GPU, but are not PyTorch's."""

    def __init__(self, device: DeviceLike, is_checked: bool = True) -> None:
        self.device = resolve_device(device) if is_checked else Device(device)
        self._bytes = bytearray(GPU_STATE.size)
        self._state = _core.from_buffer(self._bytes, _dtypes.uint8)
        self.manual_seed(FIRST_SEED)

    def _restart(self) -> None:
        GPU_STATE.pack_into(self._bytes, 0, self._seed, 0)

    def get_state(self) -> Tensor:
        return self._state.clone()

    def set_state(self, new_state: Tensor) -> Generator:
        self._seed, used = _unpack(GPU_STATE, new_state)
        GPU_STATE.pack_into(self._bytes, 0, self._seed, used)
        return self


class GpuGenerators(dict[int | None, Generator]):
    """The default generator of each GPU, by its index. They can be seeded where there is no GPU."""

    seed = FIRST_SEED

    def __missing__(self, index: int | None) -> Generator:
        return self.setdefault(index, GpuGenerator(Device("cuda", index), is_checked=False).manual_seed(self.seed))

    def seed_all(self, seed: int) -> None:
        self.seed = self[0].manual_seed(seed).initial_seed()
        for generator in self.values():
            generator.manual_seed(seed)


default_generator, gpu_generators = Generator(CPU), GpuGenerators()
gpu_generators.seed_all(default_generator.seed())


def remember_generators() -> Callable[[], None]:
    """Returns a function that puts every default generator back where it is now."""
    seed = gpu_generators.seed
    states = [(each, each.get_state()) for each in (default_generator, *gpu_generators.values())]

    def restore() -> None:
        gpu_generators.seed_all(seed)
        for generator, state in states:
            generator.set_state(state)

    return restore


class _Vmapped(_local):
    levels: tuple[Any, ...] = ()


# The calls of `vmap` that are open on this thread. Its rules hide them while they draw.
vmapped = _Vmapped()


def state_of(generator: Generator | None, place: Device) -> Tensor:
    """What the kernels of the device `place` draw from."""
    for level in vmapped.levels:
        if level.randomness != "same":
            level.refuse_draw()
    if generator is None:
        return (gpu_generators[place.index] if place.type == "cuda" else default_generator)._state
    if not isinstance(generator, Generator):
        raise TypeError(f"the argument 'generator' must be a Generator, not {type(generator).__name__}")
    if (generator.device.type == "cuda") != (place.type == "cuda") and place.type != "meta":
        raise RuntimeError(f"a generator of {generator.device} cannot draw on {place}; use Generator('{place.type}')")
    return generator._state


def manual_seed(seed: int) -> Generator:
    """Restart the default generators of all devices from `seed`, and return the CPU's."""
    gpu_generators.seed_all(int(seed))
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Restart the default generators from a seed that the operating system draws, and return that."""
    return manual_seed(default_generator.seed()).initial_seed()


def initial_seed() -> int:
    """The seed that the default generator started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The default generator's position, as bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Return the default generator to a position that `get_rng_state` gave."""
    default_generator.set_state(new_state)


__all__ = ["Generator", "default_generator", "get_rng_state", "initial_seed", "manual_seed", "seed", "set_rng_state"]
