"""The operators of `linalg`."""
