// Matches a call's arguments to an operator's parameters, and brings each to the form that its annotation names.
#pragma once

#include <vector>

#include "core/tensor.h"

namespace rushlight {

// In the order of `Kind` in `_signature.py`.
enum class Kind : uint8_t { kAny, kTensor, kTensors, kOperand, kNumber, kInt, kInts, kFloat, kBool, kText, kDType };

struct Parameter {
  Ref<> name;
  Kind kind;
  bool is_optional;
  Ref<> fallback;
};

// One value for each parameter.
class Arguments {
 public:
  Arguments() = default;
  Arguments(std::initializer_list<PyObject*> given) : values(given) {}
  Arguments(const Arguments&) = delete;
  ~Arguments() {
    for (PyObject* object : owned_) Py_DECREF(object);
  }

  PyObject* operator[](Index at) const { return values[at]; }
  void set(Index at, Ref<> value) {
    values[at] = value;
    owned_.push_back(value.release());
  }

  SmallVector<PyObject*, 12> values;
  PyObject* out = nullptr;

 private:
  SmallVector<PyObject*, 4> owned_;
};

struct Signature {
  explicit Signature(PyObject* description);
  void bind(PyObject* const* given, Index count, PyObject* names, Arguments& bound) const;

  std::vector<Parameter> parameters;
  Index positional;
  bool gathers;             // The last positional parameter takes `f(2, 3)` for `f((2, 3))`.
  bool is_variadic;         // The last positional parameter is `*rest`, and holds a tuple.
  bool takes_early_factor;  // The last parameter may come second, as in the older `add_(alpha, other)`.
  Ref<> positions;          // By keyword, aliases included. `out` stands one past the last parameter.
  Ref<> keyword_only;
};

// A tensor or a Python number for `object`, or null.
Ref<> as_operand(PyObject* object);

// Calls `visit` on `value` if it is a tensor, or else on the tensors directly inside it.
template <class Visit>
void for_each_tensor(PyObject* value, Visit visit) {
  if (Tensor* tensor = if_tensor(value)) return visit(*tensor);
  if (!is_tuple_or_list(value)) return;
  for (Index at = 0; at < Py_SIZE(value); ++at)
    if (Tensor* tensor = if_tensor(items(value)[at])) visit(*share(tensor));
}

}  // namespace rushlight
