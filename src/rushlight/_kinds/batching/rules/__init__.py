"""The batching rules that operators share, one file to a family. Importing a file registers its rules."""

from . import along_dims, elementwise, indexing, layers, matrices, memory, random

__all__ = ["along_dims", "elementwise", "indexing", "layers", "matrices", "memory", "random"]
