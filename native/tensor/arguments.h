// The arguments of a call, and the tensors among them.
#pragma once

#include "tensor/tensor.h"

namespace rushlight {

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
  ThreadState& state = thread_state;  // Finding it costs a call, so a call's steps share this.

 private:
  SmallVector<PyObject*, 4> owned_;
};

// Calls `visit` on `value` if it is a tensor, or else on the tensors directly inside it.
template <class Visit>
[[gnu::always_inline]] inline void for_each_tensor(PyObject* value, Visit visit) {
  if (Tensor* tensor = if_tensor(value)) return visit(*tensor);
  if (!is_tuple_or_list(value)) return;
  for (Index at = 0; at < Py_SIZE(value); ++at)
    if (Tensor* tensor = if_tensor(items(value)[at])) visit(*share(tensor));
}

}  // namespace rushlight
