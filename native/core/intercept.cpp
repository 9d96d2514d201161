#include "core/intercept.h"

#include "core/bind.h"

namespace rushlight {
namespace {

using Overriders = SmallVector<PyObject*, 4>;

bool overrides(PyObject* value) {
  static PyObject* const name = PyUnicode_InternFromString("__torch_function__");
  static Hook no_override("no_override");
  PyTypeObject* type = Py_TYPE(value);
  if (type == Tensor::type || !(type->tp_flags & Py_TPFLAGS_HEAPTYPE)) return false;
  PyObject* handler = _PyType_Lookup(type, name);
  return handler && handler != no_override.get();
}

void collect(PyObject* value, Overriders& found) {
  if (overrides(value)) return found.push_back(value);
  if (!is_tuple_or_list(value)) return;
  for (PyObject* element : items(value))
    if (overrides(element)) found.push_back(element);
}

}  // namespace

Ref<> offer_call(PyObject* callable, PyObject* const* given, Index count, PyObject* names) {
  static Hook call_overrides("call_overrides");
  ThreadState& state = thread_state;
  Index named = names ? Py_SIZE(names) : 0;
  Overriders found;
  for (Index at = 0; state.overrides_enabled && at < count + named; ++at) collect(given[at], found);
  if (found.empty() && !state.interceptor) return {};

  Ref<> overriders = make_tuple(found.size(), [&](Index at) { return share(found[at]); });
  Ref<> arguments = make_tuple(count, [&](Index at) { return share(given[at]); });
  Ref<> keywords = own(PyDict_New());
  for (Index at = 0; at < named; ++at) checked(PyDict_SetItem(keywords, items(names)[at], given[count + at]));
  if (Ref<> interceptor = share(state.interceptor)) {
    Scoped suspended(state.interceptor, nullptr);
    Ref<> answer = call(interceptor, callable, arguments, keywords);
    if (answer != Py_NotImplemented) return answer;
  }
  return found.empty() ? Ref<>() : call_overrides(callable, overriders, arguments, keywords);
}

}  // namespace rushlight
