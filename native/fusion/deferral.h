// Lazy kernel fusion. Under `compile`, an element-wise kernel is not run but noted, and a chain later runs as one.
//
// This lies beneath the operators, so their checks, history and versions are those of eager mode. Every storage that
// a noted kernel reads or writes is marked, and `Storage::bytes` computes what is pending before its memory is seen.
#pragma once

#include "fusion/expression.h"

namespace rushlight {

// One call of an element-wise kernel.
struct Deferral {
  struct Operand {
    PyObject* object;
    Tensor* tensor;  // Null for a number.
  };

  // Null if the call is better or only made at once. Otherwise the result, which is `target` if there is one.
  Ref<Tensor> note(Tensor* target) const;

  PyObject* trace;
  Index cost;
  DimSpan shape;
  Device device;
  DType computed, result, of_numbers;
  bool is_logic;  // Its operands and its result are truth values, which any dtype can hold.
  SmallVector<Operand, 8> operands;
};

}  // namespace rushlight
