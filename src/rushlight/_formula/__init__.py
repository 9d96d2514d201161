"""Traces element-wise formulas and emits code from them. It imports nothing native, so that the build can run it."""
