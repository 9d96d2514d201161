// A Python number, held in the widest dtype of its category.
#pragma once

#include "tensor/dtype.h"

namespace rushlight {

struct Scalar {
  DType dtype;
  union {
    Index integer;
    double parts[2];
    char bytes[16];
  };

  template <class T>
  T as() const {
    T value;
    write(&value, dtype_of<T>);
    return value;
  }
  void write(void* target, DType target_dtype) const;
  // The dtype that the number has when it stands alone.
  DType natural_dtype() const;
  // Whether `target` holds the number, give or take rounding.
  bool fits(DType target) const;
  void check_fits(DType target) const;
};

inline bool is_number(PyObject* object) {
  return PyLong_Check(object) || PyFloat_Check(object) || PyComplex_Check(object);
}

Scalar as_scalar(PyObject* number);
Ref<> read_element(const char* element, DType dtype);

}  // namespace rushlight
