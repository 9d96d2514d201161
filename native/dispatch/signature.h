// Matches a call's arguments to an operator's parameters, and brings each to the form that its annotation names.
#pragma once

#include <vector>

#include "tensor/arguments.h"

namespace rushlight {

// In the order of `Kind` in `_dispatch/signatures.py`.
enum class Kind : uint8_t { kAny, kTensor, kTensors, kOperand, kNumber, kInt, kInts, kFloat, kBool, kText, kDType };

struct Parameter {
  Ref<> name;
  Kind kind;
  bool is_optional;
  Ref<> fallback;
};

struct Signature {
  explicit Signature(PyObject* description);
  void bind(PyObject* const* given, Index count, PyObject* names, Arguments& bound) const;
  // The arguments in the parameters' order, unchecked.
  Ref<> placed(PyObject* const* given, Index count, PyObject* names) const;

  std::vector<Parameter> parameters;
  Index positional;
  bool gathers;             // The last positional parameter takes `f(2, 3)` for `f((2, 3))`.
  bool is_variadic;         // The last positional parameter is `*rest`, and holds a tuple.
  bool takes_early_factor;  // The last parameter may come second, as in the older `add_(alpha, other)`.
  Ref<> positions;          // By keyword, aliases included. `out` stands one past the last parameter.
  Ref<> keyword_only;

 private:
  void place(PyObject* const* given, Index count, PyObject* names, Arguments& bound) const;
};

// A tensor or a Python number for `object`, or null.
Ref<> as_operand(PyObject* object);

}  // namespace rushlight
