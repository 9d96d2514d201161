"""TorchScript: its archives, and an interpreter of the code in them."""
