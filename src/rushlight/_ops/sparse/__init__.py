"""The operators that exist for sparse tensors."""
