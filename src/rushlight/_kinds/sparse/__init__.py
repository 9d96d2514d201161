"""Sparse tensors: wrappers around ordinary tensors of indices and values, whose operators are made of ordinary ones."""
