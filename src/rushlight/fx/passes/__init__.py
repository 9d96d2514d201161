"""Passes over graphs."""

from ..._names.loading import submodule_loader as _submodule_loader

__getattr__ = _submodule_loader(__name__)
