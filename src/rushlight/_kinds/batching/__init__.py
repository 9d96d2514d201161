"""How operators run on batched tensors: the levels of `vmap`, the shared rules, and the way to them."""
