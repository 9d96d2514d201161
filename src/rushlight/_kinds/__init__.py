"""Tensors whose value is more than what their memory holds."""
