#include "python/python.h"

#include <new>
#include <stdexcept>

namespace rushlight {

void describe(std::string& text, std::string_view part) { text += part; }

void describe(std::string& text, Index part) { text += std::to_string(part); }

void describe(std::string& text, DimSpan part) {
  text += '[';
  for (size_t at = 0; at < part.size(); ++at) text += (at ? ", " : "") + std::to_string(part[at]);
  text += ']';
}

void describe(std::string& text, PyObject* part) {
  Ref<> printed = own(PyObject_Str(part));
  const char* characters = PyUnicode_AsUTF8(printed);
  if (!characters) throw PythonError{};
  text += characters;
}

void raise_in_python() {
  try {
    throw;
  } catch (const PythonError&) {
  } catch (const Error& error) {
    PyErr_SetString(error.type, error.message.c_str());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(PyExc_RuntimeError, kOutOfMemory);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void release_all(References& references) {
  static thread_local References* draining = nullptr;
  if (draining) return draining->append(references);
  Scoped outermost(draining, &references);
  while (!references.empty()) {
    PyObject* last = references.back();
    references.pop_back();
    Py_XDECREF(last);
  }
}

PyObject* Hook::get() {
  if (!found_) found_ = Py_XNewRef(PyDict_GetItemString(table, name_));
  if (!found_) fail(PyExc_SystemError, "the hook '", name_, "' has not been installed");
  return found_;
}

}  // namespace rushlight
