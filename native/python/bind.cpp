#include "python/bind.h"

namespace rushlight {

static Index unpack(PyObject* object, PyObject* error_if_too_large) {
  int overflow;
  Index value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow) fail(error_if_too_large, "the integer ", object, " does not fit in 64 bits");
  if (value == -1 && PyErr_Occurred()) throw PythonError{};
  return value;
}

Index as_index(PyObject* object) { return unpack(object, PyExc_ValueError); }

double as_double(PyObject* object) {
  double value = PyFloat_AsDouble(object);
  if (value == -1 && PyErr_Occurred()) throw PythonError{};
  return value;
}

Dims as_dims(PyObject* tuple_or_list) {
  if (!is_tuple_or_list(tuple_or_list))
    fail(PyExc_TypeError, "expected a tuple of integers, got ", type_name(tuple_or_list));
  Dims dims;
  // By position, since an element's `__index__` may change a list.
  for (Index at = 0; at < Py_SIZE(tuple_or_list); ++at)
    dims.push_back(unpack(share(items(tuple_or_list)[at]), PyExc_TypeError));
  return dims;
}

std::string_view as_text(PyObject* object) {
  Py_ssize_t length;
  const char* characters = PyUnicode_AsUTF8AndSize(object, &length);
  if (!characters) throw PythonError{};
  return {characters, static_cast<size_t>(length)};
}

void add_method(PyTypeObject* type, PyMethodDef definition) {
  Ref<> descriptor = own(PyDescr_NewMethod(type, new PyMethodDef(definition)));
  checked(PyObject_SetAttrString(reinterpret_cast<PyObject*>(type), definition.ml_name, descriptor));
}

void add_property(PyTypeObject* type, PyGetSetDef definition) {
  Ref<> descriptor = own(PyDescr_NewGetSet(type, new PyGetSetDef(definition)));
  checked(PyObject_SetAttrString(reinterpret_cast<PyObject*>(type), definition.name, descriptor));
}

PyTypeObject* Module::add_type(const char* name, int size, unsigned flags, std::initializer_list<PyType_Slot> slots) {
  std::vector<PyType_Slot> terminated(slots);
  terminated.push_back({});
  PyType_Spec spec{name, size, 0, flags, terminated.data()};
  Ref<> type = own(PyType_FromSpec(&spec));
  add(std::strrchr(name, '.') + 1, type);
  return reinterpret_cast<PyTypeObject*>(type.release());
}

void Module::add(const char* name, PyObject* value) { checked(PyModule_AddObjectRef(object_, name, value)); }

void Module::add_function(PyMethodDef definition) {
  add(definition.ml_name, own(PyCFunction_NewEx(new PyMethodDef(definition), object_, attribute(object_, "__name__"))));
}

}  // namespace rushlight
