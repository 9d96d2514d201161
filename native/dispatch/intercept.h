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

inline bool is_plain_call(PyObject* const* given, Index count, PyObject* names) {
  auto is_plain = [](PyObject* value) {
    return Py_IS_TYPE(value, Tensor::type) || PyLong_CheckExact(value) || PyFloat_CheckExact(value);
  };
  return std::all_of(given, given + count + (names ? Py_SIZE(names) : 0), is_plain) && !thread_state.modes;
}

// Whether there is a mode or an argument to offer the call to.
bool has_takers(PyObject* const* given, Index count, PyObject* names);
// Null if the call is to proceed.
Ref<> offer_call(PyObject* callable, PyObject* const* given, Index count, PyObject* names);

inline Ref<> intercept(PyObject* callable, PyObject* const* given, Index count, PyObject* names) {
  return is_plain_call(given, count, names) ? Ref<>() : offer_call(callable, given, count, names);
}

}  // namespace rushlight
