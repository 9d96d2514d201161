// Attribute lookup for `nn.Module`: what Python does with its `__getattr__`, less the exception that precedes that
// call.

#include "python/bind.h"

namespace rushlight {
namespace {

Ref<> entry(PyObject* dict, PyObject* key) {
  PyObject* found = PyDict_GetItemWithError(dict, key);
  if (!found && PyErr_Occurred()) throw PythonError{};
  return share(found);
}

Ref<> find_member(PyObject* module, PyObject* name) {
  static PyObject* const tables[] = {PyUnicode_InternFromString("_parameters"), PyUnicode_InternFromString("_buffers"),
                                     PyUnicode_InternFromString("_modules")};
  Ref<> state = own(PyObject_GenericGetDict(module, nullptr));
  for (PyObject* table_name : tables) {
    Ref<> table = entry(state, table_name);
    // A library may have put a mapping with methods of its own there.
    if (!table || !(PyDict_CheckExact(table.get()) || PyODict_CheckExact(table.get()))) break;
    if (Ref<> member = entry(table, name)) return member;
  }
  return {};
}

PyObject* get_attribute(PyObject* module, PyObject* name) {
  static PyObject* const fallback = PyUnicode_InternFromString("__getattr__");
  PyObject* found = in_python(_PyObject_GenericGetAttrWithDict, module, name, nullptr, /*suppress=*/1);
  if (!found && !PyErr_Occurred()) found = guarded([&] { return find_member(module, name).release(); });
  if (found || PyErr_Occurred()) return found;
  // Without `call`, whose C++ exception would slow every `hasattr` that fails.
  PyObject* arguments[] = {reinterpret_cast<PyObject*>(Py_TYPE(module)), module, name};
  return in_python(PyObject_VectorcallMethod, fallback, arguments, 3, nullptr);
}

// Subclasses do not inherit it, and Python takes it out again if `__getattr__` or `__getattribute__` is assigned.
void find_members_natively(PyObject* module) { Py_TYPE(module)->tp_getattro = get_attribute; }

}  // namespace

void define_members(Module& module) { module.def<find_members_natively>("find_members_natively"); }

}  // namespace rushlight
