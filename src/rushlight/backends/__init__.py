"""Switches for the libraries that PyTorch computes with. Those for TensorFloat-32 act; the rest are only kept."""

from .._names.loading import submodule_loader

__getattr__ = submodule_loader(__name__)
