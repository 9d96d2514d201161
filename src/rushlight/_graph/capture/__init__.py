"""Captures what a program does to its example inputs as an `fx.Graph` of ATen's operators."""
