// References, errors and calls back into Python.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <concepts>
#include <string>
#include <string_view>
#include <utility>

#include "python/small_vector.h"

namespace rushlight {

// Thrown when Python already holds the exception.
struct PythonError {};

// An exception that Python has yet to see. It can be thrown without the GIL.
struct Error {
  PyObject* type;
  std::string message;
};

// Libraries that retry with a smaller batch look for the words before the second colon.
inline constexpr char kOutOfMemory[] = "DefaultCPUAllocator: can't allocate memory: there is not enough memory";

void describe(std::string& text, std::string_view part);
void describe(std::string& text, Index part);
void describe(std::string& text, DimSpan part);
void describe(std::string& text, PyObject* part);

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(PyObject* type, const Parts&... parts) {
  std::string message;
  (describe(message, parts), ...);
  throw Error{type, std::move(message)};
}

// Hands the C++ exception being handled over to Python.
void raise_in_python();

template <class T = PyObject>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) : object_(other.object_) { Py_XINCREF(object_); }
  Ref(Ref&& other) noexcept : object_(other.release()) {}
  template <std::derived_from<T> Derived>
  Ref(Ref<Derived> other) : object_(other.release()) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  static Ref adopt(T* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  operator T*() const { return object_; }
  T* release() { return std::exchange(object_, nullptr); }

 private:
  T* object_ = nullptr;
};

// Takes over the result of a Python API call, which is null on failure.
template <class T = PyObject>
Ref<T> own(PyObject* object) {
  if (!object) throw PythonError{};
  return Ref<T>::adopt(static_cast<T*>(object));
}

template <class T>
Ref<T> share(T* object) {
  Py_XINCREF(object);
  return Ref<T>::adopt(object);
}

inline Ref<> none() { return share(Py_None); }
inline Ref<> or_none(PyObject* object) { return share(object ? object : Py_None); }
inline const char* type_name(PyObject* object) { return Py_TYPE(object)->tp_name; }

inline int checked(int status) {
  if (status < 0) throw PythonError{};
  return status;
}

// Stores before it releases, since releasing the old value can run any Python code.
template <class T>
void replace(T*& slot, std::type_identity_t<Ref<T>> value) {
  Ref<T> old = Ref<T>::adopt(std::exchange(slot, value.release()));
}

using References = SmallVector<PyObject*, 16>;
// Releases references from a work list, so that a long chain of objects does not recurse.
void release_all(References& references);

inline std::span<PyObject* const> items(PyObject* tuple_or_list) {
  return {PySequence_Fast_ITEMS(tuple_or_list), static_cast<size_t>(Py_SIZE(tuple_or_list))};
}

inline bool is_tuple_or_list(PyObject* object) { return PyTuple_Check(object) || PyList_Check(object); }

// A tuple of `count` elements, each the reference that `element(position)` returns.
template <class Element>
Ref<> make_tuple(Index count, Element element) {
  Ref<> tuple = own(PyTuple_New(count));
  for (Index at = 0; at < count; ++at) PyTuple_SET_ITEM(tuple.get(), at, Ref<>(element(at)).release());
  return tuple;
}

// Calls a function of Python's that may wait for the GIL. At exit Python ends a daemon thread there by unwinding it,
// which would run destructors that need the GIL, so the thread is parked instead.
template <class Function, class... Arguments>
[[gnu::always_inline]] inline auto in_python(Function function, Arguments&&... arguments) {
  struct Parking {
    bool is_unwinding = true;
    ~Parking() {
      while (is_unwinding) pause();
    }
  } parking;
  auto result = function(arguments...);
  parking.is_unwinding = false;
  return result;
}

inline void take_gil(PyThreadState* state) {
  in_python([=] { return PyEval_RestoreThread(state), true; });
}

template <class... Arguments>
Ref<> call(PyObject* function, const Arguments&... arguments) {
  PyObject* values[] = {nullptr, static_cast<PyObject*>(arguments)...};
  return own(in_python(PyObject_Vectorcall, function, values + 1, sizeof...(arguments) | PY_VECTORCALL_ARGUMENTS_OFFSET,
                       nullptr));
}

inline Ref<> attribute(PyObject* object, const char* name) { return own(PyObject_GetAttrString(object, name)); }

// An object that the Python side supplies through `_core.hooks`.
class Hook {
 public:
  explicit constexpr Hook(const char* name) : name_(name) {}
  PyObject* get();
  template <class... Arguments>
  Ref<> operator()(const Arguments&... arguments) {
    return call(get(), arguments...);
  }
  static inline PyObject* table = nullptr;

 private:
  const char* name_;
  PyObject* found_ = nullptr;
};

// Sets a variable until the end of the scope.
template <class T>
class Scoped {
 public:
  Scoped(T& variable, std::type_identity_t<T> value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Scoped(const Scoped&) = delete;
  ~Scoped() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace rushlight
