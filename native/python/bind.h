// The one binding style: a plain C++ function becomes a Python function by the types of its parameters.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "python/python.h"

namespace rushlight {

// Runs code that may throw on behalf of Python, which expects null or -1 for an error.
template <class Body>
auto guarded(Body body) -> decltype(body()) {
  try {
    return body();
  } catch (const PythonError&) {
  } catch (const Error&) {
    raise_in_python();
  } catch (const std::exception&) {
    raise_in_python();
  }
  if constexpr (std::is_pointer_v<decltype(body())>) return nullptr;
  else return -1;
}

Index as_index(PyObject* object);
double as_double(PyObject* object);
Dims as_dims(PyObject* tuple_or_list);
std::string_view as_text(PyObject* object);
inline bool as_bool(PyObject* object) { return checked(PyObject_IsTrue(object)); }

// The fields of a named tuple.
inline std::span<PyObject* const> fields_of(PyObject* record, Index count) {
  if (!PyTuple_Check(record) || Py_SIZE(record) != count)
    fail(PyExc_TypeError, "expected a tuple of ", count, " fields");
  return items(record);
}

// Holds one converted argument for the length of a call.
template <class T>
struct Argument;

#define RUSHLIGHT_ARGUMENT(Key, Held, expression)              \
  template <>                                                  \
  struct Argument<Key> {                                       \
    Held value;                                                \
    explicit Argument(PyObject* object) : value(expression) {} \
  }
RUSHLIGHT_ARGUMENT(PyObject*, PyObject*, object);
RUSHLIGHT_ARGUMENT(bool, bool, as_bool(object));
RUSHLIGHT_ARGUMENT(Index, Index, as_index(object));
RUSHLIGHT_ARGUMENT(double, double, as_double(object));
RUSHLIGHT_ARGUMENT(std::string_view, std::string_view, as_text(object));
RUSHLIGHT_ARGUMENT(Dims, Dims, as_dims(object));

template <class T>
T& as_instance(PyObject* object) {
  if (!PyObject_TypeCheck(object, T::type))
    fail(PyExc_TypeError, "expected ", T::type->tp_name, ", got ", type_name(object));
  return *static_cast<T*>(object);
}

template <class T>
struct Argument<std::optional<T>> {
  std::optional<Argument<T>> held;
  std::optional<T> value;
  explicit Argument(PyObject* object) {
    if (object != Py_None) value = held.emplace(object).value;
  }
};

template <class T>
struct Argument<std::vector<T>> {
  std::vector<Argument<T>> held;
  std::vector<T> value;
  explicit Argument(PyObject* object) {
    Ref<> tuple = own(PySequence_Tuple(object));
    held.reserve(Py_SIZE(tuple.get()));
    value.reserve(Py_SIZE(tuple.get()));
    for (PyObject* element : items(tuple)) value.push_back(held.emplace_back(element).value);
  }
};

inline Ref<> to_python(std::same_as<bool> auto value) { return share(value ? Py_True : Py_False); }
inline Ref<> to_python(Index value) { return own(PyLong_FromLongLong(value)); }
inline Ref<> to_python(std::floating_point auto value) { return own(PyFloat_FromDouble(value)); }
inline Ref<> to_python(std::string_view text) { return own(PyUnicode_FromStringAndSize(text.data(), text.size())); }
inline Ref<> to_python(const Dims& dims) {
  return make_tuple(dims.size(), [&](Index at) { return to_python(dims[at]); });
}
template <class T>
Ref<> to_python(Ref<T> object) {
  return object;
}

template <class... Values>
Ref<> pack(const Values&... values) {
  Ref<> converted[] = {to_python(values)...};
  return make_tuple(sizeof...(values), [&](Index at) { return converted[at]; });
}

// `argument(position)` supplies each Python argument.
template <class Result, class... Parameters, class Source>
[[gnu::always_inline]] inline Ref<> invoke(Result (*function)(Parameters...), Index count, Source argument) {
  if (count != sizeof...(Parameters))
    fail(PyExc_TypeError, "expected ", Index{sizeof...(Parameters)}, " arguments, got ", count);
  return [&]<size_t... At>(std::index_sequence<At...>) -> Ref<> {
    if constexpr (std::is_void_v<Result>) {
      function(Argument<std::remove_cvref_t<Parameters>>(argument(At)).value...);
      return none();
    } else {
      return to_python(function(Argument<std::remove_cvref_t<Parameters>>(argument(At)).value...));
    }
  }(std::index_sequence_for<Parameters...>{});
}

template <class Function>
PyCFunction as_c_function(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function));
}

template <auto function>
PyMethodDef method(const char* name, const char* doc = nullptr) {
  auto entry = [](PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
    return guarded([&] {
      return invoke(function, count + 1, [&](size_t at) { return at ? arguments[at - 1] : self; }).release();
    });
  };
  return {name, as_c_function(+entry), METH_FASTCALL, doc};
}

// Deleting a property sets it to None.
template <auto get, auto set = nullptr>
PyGetSetDef property(const char* name, const char* doc = nullptr) {
  getter read = [](PyObject* self, void*) {
    return guarded([&] { return invoke(get, 1, [&](size_t) { return self; }).release(); });
  };
  setter write = nullptr;
  if constexpr (!std::is_null_pointer_v<decltype(set)>) {
    write = [](PyObject* self, PyObject* value, void*) {
      return guarded([&] {
        return invoke(set, 2, [&](size_t at) { return at == 0 ? self : value ? value : Py_None; }), 0;
      });
    };
  }
  return {name, read, write, doc, nullptr};
}

template <class T>
PyType_Slot slot(int which, T* value) {
  return {which, (void*)value};
}

// For a layer above that of `type`.
void add_method(PyTypeObject* type, PyMethodDef definition);
void add_property(PyTypeObject* type, PyGetSetDef definition);

class Module {
 public:
  explicit Module(PyObject* object) : object_(object) {}

  template <auto function>
  void def(const char* name) {
    auto entry = [](PyObject*, PyObject* const* arguments, Py_ssize_t count) {
      return guarded([&] { return invoke(function, count, [&](size_t at) { return arguments[at]; }).release(); });
    };
    add_function({name, as_c_function(+entry), METH_FASTCALL, nullptr});
  }

  template <class Object>
  PyTypeObject* type(const char* name, unsigned flags, std::initializer_list<PyType_Slot> slots) {
    return add_type(name, sizeof(Object), flags, slots);
  }

  PyTypeObject* add_type(const char* name, int size, unsigned flags, std::initializer_list<PyType_Slot> slots);
  void add(const char* name, PyObject* value);
  void add_function(PyMethodDef definition);

 private:
  PyObject* object_;
};

}  // namespace rushlight
