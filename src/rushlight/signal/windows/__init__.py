"""Windows of `M` points. They are symmetric, for filter design, or with `sym=False` periodic, for spectral analysis."""

from ._windows import *
from ._windows import __all__ as __all__
