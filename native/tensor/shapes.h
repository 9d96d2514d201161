// Checks the shapes of an operator's inputs, and makes an empty tensor for its result.
#pragma once

#include "tensor/tensor.h"

namespace rushlight {

// None and the empty tuple mean every dimension.
Ref<Tensor> empty_reduced(Tensor& input, const std::optional<Dims>& dims, bool keepdim, DType dtype);
// For two batches of matrices.
Ref<Tensor> empty_product(Tensor& a, Tensor& b);
// For a tuple of tensors joined along `dim`. An empty vector among them is passed over.
Ref<Tensor> empty_joined(PyObject* tensors, Index dim);

}  // namespace rushlight
