"""The switch for PyTorch's second path through attention layers. Rushlight's have only one."""

_is_enabled = True


def get_fastpath_enabled() -> bool:
    """What `set_fastpath_enabled` was last given."""
    return _is_enabled


def set_fastpath_enabled(value: bool) -> None:
    """Allow or forbid the path."""
    global _is_enabled
    _is_enabled = value
