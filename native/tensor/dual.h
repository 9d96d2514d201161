// Which tensors carry tangents. What those are, and how operators change them, is in `_kinds/dual.py`.
#pragma once

#include "tensor/traits.h"

namespace rushlight {

// Off inside a primitive's body and a `Function`'s forward, whose tangents come from their rules.
inline constinit thread_local bool tangents_enabled = true;

inline bool follows_tangents(unsigned traits) { return traits & kDual && tangents_enabled && !thread_state.inference; }

// The dict of the tensor's tangents, borrowed, or null. It leaves out those that a view has through its base.
PyObject* own_tangents(Tensor& tensor);
void drop_tangents(Tensor& tensor);
// As `detach`, but the alias carries the same tangents.
Ref<Tensor> without_history(Tensor& source);
// Gives each result an empty dict, so that a node that saves it sees the tangents that are yet to come.
void expect_tangents(PyObject* results);
// `unpack` gives back a saved `value`. The function that this returns also gives back its tangents.
Ref<> keeping_tangents(Ref<> unpack, PyObject* value);

// Runs a primitive on bound values, and leaves the tangents to the caller.
Ref<> run_primal(PyObject* op, const std::vector<PyObject*>& values);

}  // namespace rushlight
