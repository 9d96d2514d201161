"""How a loader does its work. Programs import `collate` and `worker` from here, as they do in PyTorch."""
