"""Every call into NVIDIA's libraries. Addresses and handles are plain integers."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from ..._base.errors import AcceleratorError, DeviceUnavailableError, OutOfMemoryError

OUT_OF_MEMORY, NOT_INITIALIZED, NO_DEVICE, NOT_READY = 2, 3, 100, 600


@cache
def _package(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise DeviceUnavailableError(
            f"CUDA needs Rushlight's 'cuda' extra, and {error.name} is missing. "
            "In Rushlight's folder, run: pip install '.[cuda]'"
        ) from None


@cache
def _driver() -> Any:
    driver = _package("cuda.bindings.driver")
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError as error:
        raise DeviceUnavailableError(
            "NVIDIA's driver was not found. Install it, and check that nvidia-smi runs"
        ) from error
    if status == NO_DEVICE:
        raise DeviceUnavailableError(
            "NVIDIA's driver finds no GPU. Check that nvidia-smi lists one, and that CUDA_VISIBLE_DEVICES allows it"
        )
    if status:
        raise DeviceUnavailableError(f"NVIDIA's driver did not start: {status.name}. Check that nvidia-smi runs")
    version, needed = driver.cuDriverGetVersion()[1] // 1000, driver.CUDA_VERSION // 1000
    if version < needed:
        raise DeviceUnavailableError(f"NVIDIA's driver supports CUDA {version}, not {needed}. Install a newer driver")
    return driver


def _error(text: str, is_out_of_memory: bool) -> RuntimeError:
    # Libraries that retry with a smaller batch look for these words.
    return OutOfMemoryError(f"CUDA out of memory. {text}") if is_out_of_memory else AcceleratorError(text)


def check(status: int) -> None:
    if status == NOT_INITIALIZED:
        raise AcceleratorError("CUDA cannot be used in a forked child; start processes with the 'spawn' method")
    if status:
        result = _driver().CUresult(status)
        words = _driver().cuGetErrorString(result)[1].decode()
        raise _error(f"{result.name}: {words}", is_out_of_memory=status == OUT_OF_MEMORY)


def _call(name: str, *arguments: Any) -> Any:
    status, *results = getattr(_driver(), name)(*arguments)
    check(status)
    return results[0] if len(results) == 1 else results


def driver_version() -> int:
    return _call("cuDriverGetVersion")


def count_cards() -> int:
    return _call("cuDeviceGetCount")


def card_holding(address: int) -> int | None:
    """The index of the GPU that an address is on, or that pinned it. None for ordinary memory."""
    driver = _driver()
    status, index = driver.cuPointerGetAttribute(
        driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address
    )
    return None if status else int(index)


@cache
def launch_entries() -> tuple[int, int]:
    """The addresses of the two functions that the native core launches with, as they have been since CUDA 4."""
    return tuple(int(_call("cuGetProcAddress", name, 12000, 0)[0]) for name in (b"cuCtxSetCurrent", b"cuLaunchKernel"))  # type: ignore[return-value]


def compile_kernel(source: str, instance: str, architecture: str, folders: Iterable[Path]) -> tuple[bytes, bytes]:
    """The machine code of one instance of a kernel, and its symbol. It needs no driver."""
    core = _package("cuda.core")
    options = core.ProgramOptions(
        arch=architecture,
        std="c++20",
        include_path=list(map(str, folders)),
        device_as_default_execution_space=True,
        no_cache=True,
    )
    compiled = core.Program(source, "c++", options).compile("cubin", name_expressions=[instance])
    return bytes(compiled.code), compiled.symbol_mapping[instance]


class Card:
    """What can be asked of a GPU without starting it."""

    def __init__(self, index: int) -> None:
        self.handle = _call("cuDeviceGet", index)
        self.name: str = _call("cuDeviceGetName", 256, self.handle).partition(b"\0")[0].decode()
        self.total_memory: int = _call("cuDeviceTotalMem", self.handle)
        self.capability = self.attribute("COMPUTE_CAPABILITY_MAJOR"), self.attribute("COMPUTE_CAPABILITY_MINOR")

    def attribute(self, name: str) -> int:
        attribute = getattr(_driver().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return _call("cuDeviceGetAttribute", attribute, self.handle)


class Context:
    """A GPU's primary context, which every library in the process shares."""

    def __init__(self, card: Card) -> None:
        self.handle = int(_call("cuDevicePrimaryCtxRetain", card.handle))

    def activate(self) -> None:
        _call("cuCtxSetCurrent", self.handle)

    def _call(self, name: str, *arguments: Any) -> Any:
        self.activate()
        return _call(name, *arguments)

    def _is_done(self, query: str, handle: int) -> bool:
        self.activate()
        (status,) = getattr(_driver(), query)(handle)
        check(0 if status == NOT_READY else status)
        return not status

    def synchronize(self) -> None:
        self._call("cuCtxSynchronize")

    def load(self, code: bytes, symbol: bytes, variable: bytes) -> tuple[int, bytes]:
        """A kernel's handle, and the bytes of one of its module's variables."""
        module = self._call("cuModuleLoadData", code)
        function = _call("cuModuleGetFunction", module, symbol)
        address, size = _call("cuModuleGetGlobal", module, variable)
        contents = bytearray(size)
        _call("cuMemcpyDtoH", contents, address, size)
        return int(function), bytes(contents)

    # Memory

    def free_and_total_memory(self) -> tuple[int, int]:
        return tuple(self._call("cuMemGetInfo"))

    def allocate(self, nbytes: int) -> int:
        return int(self._call("cuMemAlloc", nbytes))

    def free(self, address: int) -> None:
        self._call("cuMemFree", address)

    def allocate_pinned(self, nbytes: int) -> int:
        """Host memory that every GPU sees at the same address."""
        flags = _driver().CU_MEMHOSTALLOC_PORTABLE | _driver().CU_MEMHOSTALLOC_DEVICEMAP
        return int(self._call("cuMemHostAlloc", nbytes, flags))

    def free_pinned(self, address: int) -> None:
        self._call("cuMemFreeHost", address)

    def upload(self, to: int, source: int, nbytes: int, stream: int) -> None:
        """Memory that is not pinned has been read by the time this returns."""
        self._call("cuMemcpyHtoDAsync", to, source, nbytes, stream)

    def download(self, to: int, source: int, nbytes: int, stream: int) -> None:
        self._call("cuMemcpyDtoHAsync", to, source, nbytes, stream)

    def copy(self, to: int, source: int, nbytes: int, stream: int) -> None:
        self._call("cuMemcpyDtoDAsync", to, source, nbytes, stream)

    def copy_from_peer(self, to: int, peer: Context, source: int, nbytes: int, stream: int) -> None:
        self._call("cuMemcpyPeerAsync", to, self.handle, source, peer.handle, nbytes, stream)

    # Streams and events

    def create_stream(self, priority: int) -> int:
        flags = int(_driver().CUstream_flags.CU_STREAM_NON_BLOCKING)
        return int(self._call("cuStreamCreateWithPriority", flags, priority))

    def finish_stream(self, stream: int) -> None:
        self._call("cuStreamSynchronize", stream)

    def is_stream_done(self, stream: int) -> bool:
        return self._is_done("cuStreamQuery", stream)

    def wait_for_event(self, stream: int, event: int) -> None:
        self._call("cuStreamWaitEvent", stream, event, 0)

    def create_event(self, is_timed: bool, sleeps: bool) -> int:
        flags = _driver().CUevent_flags
        chosen = flags.CU_EVENT_DISABLE_TIMING * (not is_timed) | flags.CU_EVENT_BLOCKING_SYNC * sleeps
        return int(self._call("cuEventCreate", chosen))

    def destroy_event(self, event: int) -> None:
        self._call("cuEventDestroy", event)

    def record_event(self, event: int, stream: int) -> None:
        self._call("cuEventRecord", event, stream)

    def finish_event(self, event: int) -> None:
        self._call("cuEventSynchronize", event)

    def is_event_done(self, event: int) -> bool:
        return self._is_done("cuEventQuery", event)

    def milliseconds_between(self, start: int, end: int) -> float:
        return self._call("cuEventElapsedTime", start, end)


class Library:
    """cuBLAS, cuSOLVER or cuFFT, with one handle. For cuFFT that is a plan."""

    def __init__(self, name: str, context: Context) -> None:
        self._functions, self._context = _package(f"nvmath.bindings.{name}"), context
        self._lock = threading.Lock()  # The handle holds the stream, and threads have streams of their own.
        self._handle, self._stream = self.call_alone("create"), 0

    def call_alone(self, name: str, *arguments: Any) -> Any:
        """Call a function that takes no handle."""
        self._context.activate()
        try:
            return getattr(self._functions, name)(*arguments)
        except Exception as error:
            # Each library has an error class of its own, with no common base.
            if not hasattr(error, "status"):
                raise
            raise _error(f"{name}: {error}", is_out_of_memory="ALLOC_FAILED" in str(error)) from None

    def call(self, name: str, *arguments: Any) -> Any:
        """Call a function that queues no work."""
        return self.call_alone(name, self._handle, *arguments)

    def queue(self, stream: int, name: str, *arguments: Any) -> Any:
        with self._lock:
            if stream != self._stream:
                self.call("set_stream", stream)
                self._stream = stream
            return self.call_alone(name, self._handle, *arguments)
