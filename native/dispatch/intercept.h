// Decides who takes over a call. Above autograd: the thread's modes, and then `__torch_function__`. Below it: the
// dispatch modes, and then `__torch_dispatch__`.
#pragma once

#include "tensor/traits.h"

namespace rushlight {

inline bool is_dispatched(unsigned traits) {
  return (thread_state.dispatch_modes || traits & kDispatches) && thread_state.dispatch_enabled;
}

// Whether a derivative rule may call kernels, rather than keep to operators.
inline bool may_call_kernels() {
  return !thread_state.grad_enabled && !thread_state.sees_opaque && !thread_state.dispatch_modes;
}

bool overrides(PyObject* value);

// Only a class that was made at run time can have a `__torch_function__`.
inline bool is_plain(PyObject* value) {
  return Py_IS_TYPE(value, Tensor::type) || !(Py_TYPE(value)->tp_flags & Py_TPFLAGS_HEAPTYPE);
}

inline bool is_plain_call(PyObject* const* given, Index count, PyObject* names) {
  for (PyObject* value : std::span(given, count + (names ? Py_SIZE(names) : 0))) {
    if (!is_plain(value)) return false;
    if (is_tuple_or_list(value))
      for (PyObject* element : items(value))
        if (!is_plain(element)) return false;
  }
  return !thread_state.modes;
}

// Whether there is a mode or an argument to offer the call to.
bool has_takers(PyObject* const* given, Index count, PyObject* names);
// Null if the call is to proceed.
Ref<> offer_call(PyObject* callable, PyObject* const* given, Index count, PyObject* names);

inline Ref<> intercept(PyObject* callable, PyObject* const* given, Index count, PyObject* names) {
  return is_plain_call(given, count, names) ? Ref<>() : offer_call(callable, given, count, names);
}

}  // namespace rushlight
