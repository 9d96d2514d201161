// Shape arithmetic that operators in Python need on every call.
#include "tensor/shapes.h"

#include "tensor/arguments.h"
#include "tensor/bind.h"

namespace rushlight {
namespace {

Index wrap_one_dim(Index dim, Index ndim) { return wrap_dim(dim, ndim); }

// In rising order. None and the empty tuple mean every dimension.
Dims wrap_dims(const std::optional<Dims>& dims, Index ndim) {
  uint64_t chosen = dims && !dims->empty() ? dim_mask(*dims, ndim) : ~uint64_t{0};
  Dims wrapped;
  for (Index dim = 0; dim < std::min(ndim, kMaxDims); ++dim)
    if (chosen >> dim & 1) wrapped.push_back(dim);
  return wrapped;
}

Dims reduced_shape(const Dims& shape, const Dims& dims, bool keepdim) {
  uint64_t chosen = dim_mask(dims, shape.size());
  Dims reduced;
  for (Index dim = 0; dim < shape.size(); ++dim) {
    if (!(chosen >> dim & 1)) reduced.push_back(shape[dim]);
    else if (keepdim) reduced.push_back(1);
  }
  return reduced;
}

Ref<> broadcast_shapes(const std::vector<Dims>& shapes) {
  Dims result;
  for (const Dims& shape : shapes) {
    if (std::ranges::any_of(shape, [](Index size) { return size < 0; }))
      fail(PyExc_RuntimeError, "the shape ", shape, " has a negative size");
    broadcast_into(result, shape);
  }
  return make_size(result);
}

bool overlaps_itself(const Dims& shape, const Dims& strides) {
  if (shape.size() != strides.size())
    fail(PyExc_ValueError, "the shape ", shape, " does not match the strides ", strides);
  return may_overlap_itself(shape, strides);
}

bool has_no_gaps(Tensor& tensor) { return is_dense(tensor.shape(), tensor.strides()); }
Ref<> kernels(Tensor& tensor) { return share(device_kernels(tensor.device())); }
void check_fits(Scalar number, DType dtype) { number.check_fits(dtype); }

}  // namespace

Ref<Tensor> empty_reduced(Tensor& input, const std::optional<Dims>& dims, bool keepdim, DType dtype) {
  return empty(reduced_shape(input.shape(), wrap_dims(dims, input.ndim), keepdim), dtype, input.device());
}

Ref<Tensor> empty_product(Tensor& a, Tensor& b) {
  if (a.dtype != b.dtype) fail(PyExc_RuntimeError, "expected tensors of one dtype, got ", a.dtype, " and ", b.dtype);
  if (a.dtype == DType::Bool)
    fail(PyExc_NotImplementedError, "not implemented for ", a.dtype, "; convert to a numeric dtype");
  if (a.ndim < 2 || b.ndim < 2 || a.shape().back() != b.shape()[b.ndim - 2])
    fail(PyExc_RuntimeError, "the shapes ", a.shape(), " and ", b.shape(), " cannot be multiplied");
  Dims shape = a.shape().first(a.ndim - 2);
  broadcast_into(shape, b.shape().first(b.ndim - 2));
  shape.push_back(a.shape()[a.ndim - 2]);
  shape.push_back(b.shape().back());
  return empty(shape, a.dtype, a.device());
}

Ref<Tensor> empty_joined(PyObject* tensors, Index dim) {
  Tensor *first = nullptr, *placed = nullptr;
  Dims shape;
  DType dtype = DType::Bool;
  Index position = -1;
  bool shares_order = true;
  for_each_tensor(tensors, [&](Tensor& tensor) {
    ++position;
    placed = &tensor;
    if (!tensor.ndim) fail(PyExc_RuntimeError, "tensor ", position, " is 0-d, and has no dimension to be joined along");
    dtype = promote(dtype, tensor.dtype);
    if (tensor.ndim == 1 && tensor.shape()[0] == 0) return;
    if (!first) {
      first = &tensor;
      shape = tensor.shape();
      dim = wrap_dim(dim, tensor.ndim);
      shape[dim] = 0;
    }
    bool fits = tensor.ndim == first->ndim;
    for (Index other = 0; fits && other < tensor.ndim; ++other)
      fits = other == dim || tensor.shape()[other] == shape[other];
    if (!fits)
      fail(PyExc_RuntimeError, "tensor ", position, " has shape ", tensor.shape(), ", which differs from ",
           first->shape(), " outside dimension ", dim);
    if (__builtin_add_overflow(shape[dim], tensor.shape()[dim], &shape[dim]))
      fail(PyExc_RuntimeError, "the joined size overflows 64 bits");
    shares_order &= tensor.ndim >= 4 && tensor.strides()[1] == 1 && !tensor.is_contiguous();
  });
  if (!placed) fail(PyExc_ValueError, "expected at least one tensor");
  if (!first) return empty({0}, dtype, placed->device());
  if (!shares_order) return empty(shape, dtype, first->device());
  // Images that all have their channels last keep them there.
  Array model{nullptr, dtype, shape, first->strides()};
  return empty_following(shape, {&model, 1}, dtype, first->device());
}

void define_shapes(Module& module) {
  module.def<wrap_one_dim>("wrap_dim");
  module.def<wrap_dims>("wrap_dims");
  module.def<reduced_shape>("reduced_shape");
  module.def<broadcast_shapes>("broadcast_shapes");
  module.def<empty_joined>("empty_joined");
  module.def<empty_reduced>("empty_reduced");
  module.def<empty_product>("empty_product");
  module.def<overlaps_itself>("may_overlap_itself");
  module.def<has_no_gaps>("is_dense");
  module.def<kernels>("kernels");
  module.def<check_fits>("check_fits");
}

}  // namespace rushlight
