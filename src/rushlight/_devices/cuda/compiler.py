"""Compiles kernels on first use, into a cache on disk."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from . import nvidia

SOURCES = Path(__file__).with_name("kernels")
# The second holds `special/`, which the CPU's kernels share.
INCLUDED = SOURCES, SOURCES.parents[1]


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "rushlight")
    return Path(os.environ.get("RUSHLIGHT_CACHE") or home, "cuda")


def fingerprint(text: str) -> str:
    """It changes with the text, and with any file that the text includes."""
    included = map(_file_fingerprint, re.findall(r'^#include ["<](.+)[">]', text, re.MULTILINE))
    return hashlib.sha256("".join([text, *included]).encode()).hexdigest()


@cache
def _file_fingerprint(name: str) -> str:
    return fingerprint(next(path for folder in INCLUDED if (path := folder / name).exists()).read_text())


def compiled(source: str, instance: str, architecture: str) -> tuple[bytes, bytes]:
    """The machine code of a kernel, and its symbol."""
    path = cache_folder() / fingerprint(f"{source}\n{instance} {architecture} {nvidia.driver_version() // 1000}")
    # zlib's checksum keeps a damaged file from the driver.
    with suppress(OSError, zlib.error):
        symbol, _, code = zlib.decompress(path.read_bytes()).partition(b"\0")
        return code, symbol
    code, symbol = nvidia.compile_kernel(source, instance, architecture, INCLUDED)
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(zlib.compress(symbol + b"\0" + code))
        os.replace(file.name, path)
    return code, symbol
