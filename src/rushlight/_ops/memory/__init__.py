"""Making, copying, casting and resizing tensors."""
