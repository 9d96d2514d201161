// Lets Python take over an operator call: first the thread's interceptor, then `__torch_function__`.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// Null if the call is to proceed.
Ref<> offer_call(PyObject* callable, PyObject* const* given, Index count, PyObject* names);

inline Ref<> intercept(PyObject* callable, PyObject* const* given, Index count, PyObject* names) {
  auto is_plain = [](PyObject* value) {
    return Py_IS_TYPE(value, Tensor::type) || PyLong_CheckExact(value) || PyFloat_CheckExact(value);
  };
  bool all_plain = std::all_of(given, given + count + (names ? Py_SIZE(names) : 0), is_plain);
  return all_plain && !thread_state.interceptor ? Ref<>() : offer_call(callable, given, count, names);
}

}  // namespace rushlight
