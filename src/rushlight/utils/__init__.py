"""Utilities, each loaded on first use."""

from .._names.loading import submodule_loader

__getattr__ = submodule_loader(__name__, {"swap_tensors": "_swap"})
