"""The release, and the versions of the GPU toolkits that it was built with, of which there are none."""

from . import __version__

__all__ = ["__version__", "cuda", "debug", "hip", "rocm", "xpu"]

debug = False
cuda: str | None = None
hip: str | None = None
rocm: str | None = None
xpu: str | None = None
