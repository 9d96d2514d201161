#include "dispatch/intercept.h"

#include "dispatch/signature.h"
#include "tensor/bind.h"

namespace rushlight {
namespace {

using Overriders = SmallVector<PyObject*, 4>;

Overriders overriders_among(std::span<PyObject* const> values) {
  Overriders found;
  if (!thread_state.overrides_enabled) return found;
  for (PyObject* value : values) {
    if (overrides(value)) found.push_back(value);
    else if (is_tuple_or_list(value))
      for (PyObject* element : items(value))
        if (overrides(element)) found.push_back(element);
  }
  return found;
}

// The stack takes each mode off while that one runs. This puts them all back, whatever has happened.
class SuspendedModes {
 public:
  SuspendedModes() : stack(Ref<>::adopt(std::exchange(thread_state.modes, nullptr))) {}
  ~SuspendedModes() { replace(thread_state.modes, stack); }
  const Ref<> stack;
};

Ref<> offer_to(const Overriders& found, PyObject* callable, PyObject* arguments, PyObject* keywords) {
  static Hook call_overrides("call_overrides");
  Ref<> overriders = make_tuple(found.size(), [&](Index at) { return share(found[at]); });
  if (thread_state.modes) {
    SuspendedModes suspended;
    Ref<> answer = call(suspended.stack, callable, arguments, keywords);
    if (answer != Py_NotImplemented) return answer;
  }
  return found.empty() ? Ref<>() : call_overrides(callable, overriders, arguments, keywords);
}

// For what is not an operator. `relevant` holds the arguments that may take the call over.
Ref<> offer(PyObject* callable, const std::vector<PyObject*>& relevant, PyObject* arguments, PyObject* keywords) {
  Ref<> answer = offer_to(overriders_among(relevant), callable, arguments, keywords);
  return answer ? answer : share(Py_NotImplemented);
}

bool would_dispatch(const std::vector<PyObject*>& values) {
  unsigned traits = 0;
  for (PyObject* value : values) for_each_tensor(value, [&](Tensor& tensor) { traits |= traits_of(tensor); });
  return is_dispatched(traits);
}

}  // namespace

bool overrides(PyObject* value) {
  static PyObject* const name = PyUnicode_InternFromString("__torch_function__");
  static Hook no_override("no_override");
  if (is_plain(value)) return false;
  PyObject* handler = _PyType_Lookup(Py_TYPE(value), name);
  return handler && handler != no_override.get();
}

bool has_takers(PyObject* const* given, Index count, PyObject* names) {
  return thread_state.modes || !overriders_among({given, given + count + (names ? Py_SIZE(names) : 0)}).empty();
}

Ref<> offer_call(PyObject* callable, PyObject* const* given, Index count, PyObject* names) {
  Index named = names ? Py_SIZE(names) : 0;
  Overriders found = overriders_among({given, given + count + named});
  if (found.empty() && !thread_state.modes) return {};
  Ref<> arguments = make_tuple(count, [&](Index at) { return share(given[at]); });
  Ref<> keywords = own(PyDict_New());
  for (Index at = 0; at < named; ++at) checked(PyDict_SetItem(keywords, items(names)[at], given[count + at]));
  return offer_to(found, callable, arguments, keywords);
}

void define_interception(Module& module) {
  module.def<offer>("offer");
  module.def<would_dispatch>("would_dispatch");
  module.def<may_call_kernels>("may_call_kernels");
}

}  // namespace rushlight
