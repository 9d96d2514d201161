"""The operators of `special`."""
