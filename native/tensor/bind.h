// Teaches the binder to convert tensors and their parts.
#pragma once

#include "python/bind.h"
#include "tensor/scalar.h"
#include "tensor/tensor.h"

namespace rushlight {

RUSHLIGHT_ARGUMENT(Scalar, Scalar, as_scalar(object));
RUSHLIGHT_ARGUMENT(DType, DType, as_dtype(object));
RUSHLIGHT_ARGUMENT(Device, Device, as_device(object));
RUSHLIGHT_ARGUMENT(Tensor, Tensor&, as_tensor(object));
RUSHLIGHT_ARGUMENT(Storage, Storage&, as_instance<Storage>(object));

template <>
struct Argument<Array> {
  Array value;
  Pin pin;
  explicit Argument(PyObject* object)
      : value(as_tensor(object).cpu_array()), pin(static_cast<Tensor*>(object)->storage) {}
};

inline Ref<> to_python(DType dtype) { return share(dtype_object(dtype)); }
inline Ref<> to_python(Device device) { return share(device_object(device)); }

}  // namespace rushlight
