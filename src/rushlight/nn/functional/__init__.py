"""The operations of neural networks, as functions that hold no parameters."""

from ..._publish import claim as _claim
from ._activation import *
from ._attention import *
from ._classification import *
from ._convolution import *
from ._ctc import *
from ._distance import *
from ._dropout import *
from ._embedding import *
from ._fractional_pooling import *
from ._grids import *
from ._grouped import *
from ._interpolation import *
from ._linear import *
from ._linear_cross_entropy import *
from ._margin import *
from ._multi_head import *
from ._normalization import *
from ._padding import *
from ._pooling import *
from ._probability import *
from ._regression import *

_claim(globals())
_threshold = threshold  # noqa: F405  PyTorch's pickles call it so.
