"""Switches for the libraries that PyTorch computes with. Rushlight uses none, so they are only remembered."""

from .._loading import submodule_loader

__getattr__ = submodule_loader(__name__)
