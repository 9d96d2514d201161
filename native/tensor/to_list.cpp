// Reads a tensor's elements as Python numbers.
#include "tensor/bind.h"
#include "tensor/conjugation.h"

namespace rushlight {

namespace {

Ref<> nest(const Array& array, const char* first, Index dim) {
  if (dim == array.ndim()) return read_element(first, array.dtype);
  Ref<> list = own(PyList_New(array.shape[dim]));
  Index step = array.strides[dim] * itemsize(array.dtype);
  for (Index at = 0; at < array.shape[dim]; ++at) {
    if (at % 4096 == 0) checked(PyErr_CheckSignals());
    PyList_SET_ITEM(list.get(), at, nest(array, first + at * step, dim + 1).release());
  }
  return list;
}

Ref<Tensor> on_cpu(Tensor& tensor) {
  static Hook fetch("fetch_to_cpu");
  if (tensor.flags & kFlips) return on_cpu(*resolved(tensor));
  return tensor.is_cpu() ? share(&tensor) : share(&as_tensor(fetch(&tensor)));
}

}  // namespace

Ref<> item(Tensor& tensor) {
  if (tensor.numel() != 1)
    fail(PyExc_RuntimeError, "item(): a tensor of shape ", tensor.shape(), " is not a single number");
  return read_element(on_cpu(tensor)->data(), tensor.dtype);
}

Ref<> to_list(Tensor& tensor) {
  Argument<Array> pinned(on_cpu(tensor));
  return nest(pinned.value, pinned.value.data, 0);
}

}  // namespace rushlight
