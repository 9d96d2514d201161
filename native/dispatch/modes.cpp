// A thread's modes, and the `with` blocks that change them, made so that Ctrl-C cannot leave one changed.
#include "tensor/bind.h"
#include "tensor/dual.h"

namespace rushlight {
namespace {

// They are attributes, since Python may run a signal handler after any call, but not after an assignment.
template <auto member>
struct Mode {
  static Ref<> convert(bool flag) { return to_python(flag); }
  static Ref<> convert(PyObject* function) { return or_none(function); }
  static void assign(bool& flag, PyObject* value) { flag = as_bool(value); }
  static void assign(PyObject*& function, PyObject* value) {
    replace(function, share(value == Py_None ? nullptr : value));
  }
  static Ref<> get(PyObject*) { return convert(thread_state.*member); }
  static void set(PyObject*, PyObject* value) { assign(thread_state.*member, value); }
  static PyGetSetDef named(const char* name) { return property<get, set>(name); }
};

bool are_tangents_enabled(PyObject*) { return tangents_enabled; }
void enable_tangents(PyObject*, PyObject* value) { tangents_enabled = as_bool(value); }

bool is_grad_enabled() { return thread_state.grad_enabled; }
bool is_inference_mode_enabled() { return thread_state.inference; }

// For each time that the scope has been entered and not left: the thread, and what `_outer_state` returned.
Ref<> entries_of(PyObject* scope) {
  static PyObject* const name = PyUnicode_InternFromString("_open_scopes");
  Ref<> entries = share(PyDict_SetDefault(own(PyObject_GenericGetDict(scope, nullptr)), name, own(PyList_New(0))));
  if (!entries || !PyList_Check(entries)) fail(PyExc_TypeError, "the attribute _open_scopes is reserved");
  return entries;
}

PyObject* restore(PyObject* scope, PyObject* saved) {
  static PyObject* const name = PyUnicode_InternFromString("_restore_state");
  return in_python(PyObject_CallMethodOneArg, scope, name, saved);
}

// Restores, and then lets the exception that has been raised go on.
[[noreturn]] void restore_and_raise(PyObject* scope, PyObject* saved) {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  Py_XDECREF(restore(scope, saved));
  PyErr_Restore(type, error, traceback);
  throw PythonError{};
}

Ref<> enter(PyObject* scope) {
  static PyObject* const save = PyUnicode_InternFromString("_outer_state");
  static PyObject* const begin = PyUnicode_InternFromString("_begin_scope");
  Ref<> saved = own(in_python(PyObject_CallMethodNoArgs, scope, save));
  Ref<> entries = entries_of(scope), entry = pack(static_cast<Index>(PyThread_get_thread_ident()), saved);
  Ref<> given = Ref<>::adopt(in_python(PyObject_CallMethodNoArgs, scope, begin));
  // Python 3.14 would run the handlers of waiting signals after this call, but before it guards the block.
  if (!given || in_python(PyErr_CheckSignals) < 0) restore_and_raise(scope, saved);
  checked(PyList_Append(entries, entry));
  return given;
}

// A generator may leave a block on another thread than it entered on. The newest entry serves then.
Ref<> take_saved(PyObject* scope) {
  Ref<> entries = entries_of(scope);
  auto is_own = [](PyObject* entry) {
    return as_index(own(PySequence_GetItem(entry, 0))) == static_cast<Index>(PyThread_get_thread_ident());
  };
  Index at = Py_SIZE(entries.get()) - 1;
  if (at < 0) fail(PyExc_RuntimeError, "this ", type_name(scope), " has not been entered");
  while (at >= 0 && !is_own(own(PySequence_GetItem(entries, at)))) --at;
  Ref<> entry = own(PySequence_GetItem(entries, at));
  checked(PySequence_DelItem(entries, at));
  return own(PySequence_GetItem(entry, 1));
}

// An `__exit__` in Python can be interrupted before its first line. Here an interrupted `_restore_state` runs again.
PyObject* leave(PyObject* scope, PyObject*, PyObject*) {
  return guarded([&] {
    Ref<> saved = take_saved(scope);
    PyObject* result = restore(scope, saved);
    if (!result) restore_and_raise(scope, saved);
    return result;
  });
}

}  // namespace

void define_modes(Module& module) {
  static PyGetSetDef modes[] = {
      Mode<&ThreadState::grad_enabled>::named("grad_enabled"),
      Mode<&ThreadState::inference>::named("inference"),
      Mode<&ThreadState::overrides_enabled>::named("overrides_enabled"),
      Mode<&ThreadState::defers>::named("defers"),
      Mode<&ThreadState::dispatch_enabled>::named("dispatch_enabled"),
      Mode<&ThreadState::sees_opaque>::named("sees_opaque"),
      Mode<&ThreadState::modes>::named("modes"),
      Mode<&ThreadState::dispatch_modes>::named("dispatch_modes"),
      Mode<&ThreadState::capture>::named("capture"),
      Mode<&ThreadState::packer>::named("packer"),
      property<are_tangents_enabled, enable_tangents>("tangents_enabled"),
      {},
  };
  static PyMethodDef methods[] = {
      method<enter>("__enter__"),
      {"__exit__", as_c_function(leave), METH_VARARGS | METH_KEYWORDS, nullptr},
      {},
  };
  PyTypeObject* state = module.type<PyObject>("rushlight._core.ThreadState", 0, {slot(Py_tp_getset, modes)});
  module.add("thread_state", own(PyType_GenericAlloc(state, 0)));
  module.type<PyObject>("rushlight._core.Scope", Py_TPFLAGS_BASETYPE, {slot(Py_tp_methods, methods)});
  module.def<is_grad_enabled>("is_grad_enabled");
  module.def<is_inference_mode_enabled>("is_inference_mode_enabled");
}

}  // namespace rushlight
