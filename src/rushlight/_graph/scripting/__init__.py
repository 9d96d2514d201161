"""Writes TorchScript: from the graph of a trace, and from a program that is run on unknown values."""
