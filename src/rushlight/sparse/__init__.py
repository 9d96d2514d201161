"""Functions of sparse tensors, whose gradients keep to the stored places."""

from .._names.loading import submodule_loader as _submodule_loader
from .._names.publish import claim as _claim
from .._ops.sparse.constructors import spdiags
from .._ops.sparse.products import addmm, mm, sampled_addmm
from .._ops.sparse.reductions import log_softmax, softmax, sum
from .._tensor.typed import tensor_types as _tensor_types
from ._checking import as_sparse_gradcheck, check_sparse_tensor_invariants

__all__ = [
    "addmm",
    "as_sparse_gradcheck",
    "check_sparse_tensor_invariants",
    "log_softmax",
    "mm",
    "sampled_addmm",
    "softmax",
    "spdiags",
    "sum",
]

globals().update(_tensor_types("cpu", is_sparse=True))
_claim(globals())
__getattr__ = _submodule_loader(__name__)
