"""What callers may pass, which is more than the body of an operator receives. The generated stubs use these names."""

from collections.abc import Sequence
from typing import SupportsComplex, SupportsFloat, TypeAlias

from ._core import Tensor
from ._devices.device import device

Ints: TypeAlias = int | Sequence[int]
# The protocols stand for NumPy's numbers and arrays.
Number: TypeAlias = complex | SupportsFloat | SupportsComplex
Operand: TypeAlias = Tensor | Number
DeviceLike: TypeAlias = device | str | int
