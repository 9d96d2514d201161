// Decides who takes over a call. Above autograd: the thread's modes, and then `__torch_function__`. Below it: the
// dispatch modes, and then `__torch_dispatch__`.
#pragma once

#include "core/tensor.h"

namespace rushlight {

// What the tensors of a call need, as bits. The lowest are those of `Tensor::flags`.
enum Trait : unsigned {
  kConjugated = 1,  // Its value is the conjugate of its memory.
  kNegated = 2,
  kDual = 4,             // It carries a tangent.
  kDispatches = 1 << 8,  // Its class has a `__torch_dispatch__`.
  kShadows = 1 << 9,     // Its class has methods of its own under the names of `Tensor`'s.
  kRequiresGrad = 1 << 10,
  // A kernel must not be given such a tensor directly.
  kOpaque = 0xff | kDispatches,
};

unsigned subclass_traits(PyTypeObject* type);

inline unsigned traits_of(Tensor& tensor) {
  unsigned inherited = tensor.base ? tensor.base->flags & kDual : 0;
  return tensor.flags | inherited | (Py_IS_TYPE(&tensor, Tensor::type) ? 0 : subclass_traits(Py_TYPE(&tensor)));
}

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
