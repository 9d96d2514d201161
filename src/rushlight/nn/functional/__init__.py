"""The operations of neural networks, as functions that hold no parameters."""

from ..._names.publish import claim as _claim
from ..._ops.functional.activation import *
from ..._ops.functional.attention import *
from ..._ops.functional.classification import *
from ..._ops.functional.convolution import *
from ..._ops.functional.ctc import *
from ..._ops.functional.distance import *
from ..._ops.functional.dropout import *
from ..._ops.functional.embedding import *
from ..._ops.functional.fractional_pooling import *
from ..._ops.functional.grids import *
from ..._ops.functional.grouped import *
from ..._ops.functional.interpolation import *
from ..._ops.functional.linear import *
from ..._ops.functional.linear_cross_entropy import *
from ..._ops.functional.margin import *
from ..._ops.functional.multi_head import *
from ..._ops.functional.normalization import *
from ..._ops.functional.padding import *
from ..._ops.functional.pooling import *
from ..._ops.functional.probability import *
from ..._ops.functional.regression import *

_claim(globals(), aliases="sigmoid tanh")
_threshold = threshold  # noqa: F405  PyTorch's pickles call it so.
