// Applies an element-wise formula: promotes, broadcasts, allocates, and runs the device's kernel for it.
#pragma once

#include <vector>

#include "tensor/tensor.h"

namespace rushlight {

// What to do when the tensor to be written has the wrong shape: raise, or return a new one.
enum class Fit { kRequired, kPreferred };

struct Pointwise : PyObject {
  // In the order of `Use` in `_formula/definition.py`.
  enum class Use : uint8_t { kOperand, kCoefficient, kCondition, kOption };
  // The flags of `Result` in the same file.
  enum ResultFlag { kFloating = 1, kBoolean = 2, kReal = 4, kOnNumbers = 8 };

  struct Parameter {
    Use use;
    Ref<> name;
    Ref<> literals;  // Values that get a kernel of their own.
  };
  struct Variant {
    uint64_t key;
    Ref<> kernel;
    Index unchanged_operand;  // The operand that the formula merely returns, or -1.
    bool may_fail;
    PyObject* trace;  // It lives for ever.
    Index cost;
  };

  vectorcallfunc vectorcall;
  PyObject* formula;
  int result_flags;
  std::vector<Parameter> parameters;
  std::vector<Variant> variants;

  static inline PyTypeObject* type;
  Ref<Tensor> apply(PyObject* const* arguments, Tensor* target, Fit fit, bool may_return_operand = false);
};

}  // namespace rushlight
