"""The names that Python 2 had for `/`, which PyTorch's tensors still answer to."""

from .._publish import attach
from .pointwise import DIVISIONS

_divide = DIVISIONS[None].operator
attach("__div__", _divide, is_symbol=True)
attach("__rdiv__", _divide, is_symbol=True, is_reflected=True)
attach("__idiv__", _divide.inplace, is_symbol=True)
