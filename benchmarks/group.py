"""What a module of cases defines."""

from typing import NamedTuple


class Group(NamedTuple):
    """Each case is an expression. It sees `torch`, the names that `setup` defines, and `m`.

    `m(*shape, dtype=torch.float32)` is a seeded normal tensor, made once. NumPy is timed too on each case that gives
    the same result when `torch` means NumPy and the tensors are arrays.
    """

    target: float  # The least geometric mean of PyTorch's time over ours.
    setup: str
    cases: list[str]
    worst: float = 0  # The least ratio of any one case.
    is_streaming: bool = False  # Each case reads its tensors and writes its result once, so bandwidth bounds it.
    matches_numpy: tuple[str, ...] = ()  # Cases that contain one of these also pass at NumPy's time plus a tenth.
    in_scipy: dict[str, str] | None = None  # SciPy stands in for NumPy, and spells these cases in its own way.
