// Operators as Python sees them: functions and methods, whose calls can be intercepted and whose errors name them.
#include "dispatch/intercept.h"
#include "dispatch/operator.h"
#include "tensor/bind.h"

namespace rushlight {
namespace {

// An operator as an attribute of `Tensor`. The operator itself must not bind, as users keep functions in classes.
struct Method : PyObject {
  vectorcallfunc vectorcall;
  PyObject* dict;
  Operator* op;
  bool is_symbol;  // It returns NotImplemented for an operand that it does not know.
  bool is_reflected;
  PyObject* function;  // In place of `op`, for a method that is a plain function but is offered as operators are.
};
PyTypeObject* method_type;

Ref<> running_operator() { return or_none(thread_state.running_name); }

// Has the pending exception's message tell of this call.
[[gnu::cold]] PyObject* blame(Operator& op, std::span<PyObject* const> given) {
  static Hook name_error("name_error");
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  guarded([&] {
    return name_error(error, op.name, make_tuple(given.size(), [&](Index at) { return share(given[at]); })), 0;
  });
  PyErr_Restore(type, error, traceback);
  return nullptr;
}

template <class Offer, class Proceed>
PyObject* enter(Operator& op, PyObject* const* given, Index count, PyObject* names, Offer offer, Proceed proceed) {
  bool was_intercepted = true;
  PyObject* result = guarded([&] {
    if (!is_plain_call(given, count, names))
      if (Ref<> answer = offer()) return answer.release();
    was_intercepted = false;
    PyObject*& outermost = thread_state.running_name;
    Scoped named(outermost, outermost ? outermost : op.name);
    return proceed().release();
  });
  return result || was_intercepted ? result : blame(op, {given, given + count + (names ? Py_SIZE(names) : 0)});
}

inline PyObject* call_as(PyObject* self, Operator& op, PyObject* const* given, size_t flagged_count, PyObject* names) {
  Index count = PyVectorcall_NARGS(flagged_count);
  return enter(
      op, given, count, names, [&] { return offer_call(self, given, count, names); },
      [&] { return bind_and_run(op, given, count, names); });
}

PyObject* call_operator(PyObject* self, PyObject* const* given, size_t flagged_count, PyObject* names) {
  return call_as(self, *static_cast<Operator*>(self), given, flagged_count, names);
}

// Another name for an operator is offered as itself, as a method is, so a trace keeps the name that was used.
PyObject* call_alias(PyObject* self, PyObject* const* given, size_t flagged_count, PyObject* names) {
  static PyObject* const key = PyUnicode_InternFromString("_operator");
  return guarded([&] {
    Ref<> op = own(PyObject_GetAttr(self, key));
    return call_as(self, as_instance<Operator>(op), given, flagged_count, names);
  });
}

// The second operand of a Python operator, or null if the operation is left to that object.
Ref<> other_operand(Method& method, PyObject* const* given) {
  Tensor& self = as_tensor(given[0]);
  Ref<> other = as_operand(given[1]);
  // NumPy promotes the factors of a product, which the operator would refuse.
  bool is_left_to_numpy = other != given[1] && other && is_tensor(other) && !method.op->definition().pointwise &&
                          as_tensor(other).dtype != self.dtype;
  return is_left_to_numpy ? Ref<>() : std::move(other);
}

// A Python operator is offered under the name of a method, such as `add`, which cannot answer NotImplemented itself.
Ref<> offer_symbol(Method& method, PyObject* const* given, Index count, PyObject* names) {
  static Hook method_to_offer("method_to_offer"), declined("Declined");
  if (!has_takers(given, count, names)) return {};
  if (count == 2 && !overrides(given[1]) && !other_operand(method, given)) return share(Py_NotImplemented);
  PyObject* declined_type = declined.get();
  try {
    return offer_call(method_to_offer(&method), given, count, names);
  } catch (const PythonError&) {
    if (count != 2 || !PyErr_ExceptionMatches(declined_type)) throw;
    PyErr_Clear();
    return share(Py_NotImplemented);
  }
}

PyObject* call_method(PyObject* self, PyObject* const* given, size_t flagged_count, PyObject* names) {
  Method& method = *static_cast<Method*>(self);
  Index count = PyVectorcall_NARGS(flagged_count);
  auto offer = [&] {
    return method.is_symbol ? offer_symbol(method, given, count, names) : offer_call(self, given, count, names);
  };
  return enter(*method.op, given, count, names, offer, [&] {
    if (method.is_reflected && (count != 2 || names)) fail(PyExc_TypeError, "takes one positional argument");
    if (!method.is_symbol || count != 2 || names) return bind_and_run(*method.op, given, count, names);
    Ref<> other = other_operand(method, given);
    if (!other) return share(Py_NotImplemented);
    PyObject* operands[2] = {given[0], other};
    if (method.is_reflected) std::swap(operands[0], operands[1]);
    return bind_and_run(*method.op, operands, 2, nullptr);
  });
}

PyObject* call_overridable(PyObject* self, PyObject* const* given, size_t flagged_count, PyObject* names) {
  return guarded([&] {
    if (Ref<> answer = intercept(self, given, PyVectorcall_NARGS(flagged_count), names)) return answer.release();
    return in_python(PyObject_Vectorcall, static_cast<Method*>(self)->function, given, flagged_count, names);
  });
}

PyObject* bind_method(PyObject* method, PyObject* instance, PyObject*) {
  return instance && instance != Py_None ? PyMethod_New(method, instance) : Py_NewRef(method);
}

Ref<Operator> make_operator(PyObject* name) {
  Ref<Operator> op = own<Operator>(PyType_GenericAlloc(Operator::type, 0));
  op->vectorcall = call_operator;
  op->name = Py_NewRef(name);
  return share(op.release());
}

Ref<Operator> make_alias(PyObject* name) {
  Ref<Operator> alias = make_operator(name);
  alias->vectorcall = call_alias;
  return alias;
}

Ref<Method> make_method(PyObject* op, bool is_symbol, bool is_reflected) {
  Ref<Method> method = own<Method>(PyType_GenericAlloc(method_type, 0));
  method->vectorcall = call_method;
  method->op = &as_instance<Operator>(op);
  method->is_symbol = is_symbol;
  method->is_reflected = is_reflected;
  return share(method.release());
}

Ref<Method> make_overridable(PyObject* function) {
  Ref<Method> method = own<Method>(PyType_GenericAlloc(method_type, 0));
  method->vectorcall = call_overridable;
  method->function = Py_NewRef(function);
  return share(method.release());
}

// The arguments of a call as the body would get them, for modes and overrides. Or only in that order, unconverted.
template <bool kConverts>
Ref<> bound_arguments(PyObject* op, PyObject* given, PyObject* keywords) {
  if (!PyTuple_Check(given) || !PyDict_Check(keywords)) fail(PyExc_TypeError, "expected a tuple and a dict");
  Ref<> names = own(PySequence_Tuple(keywords));
  Ref<> values = own(PySequence_Concat(given, own(PySequence_Tuple(own(PyDict_Values(keywords))))));
  const Signature& signature = as_instance<Operator>(op).definition().signature;
  if (!kConverts) return signature.placed(items(values).data(), Py_SIZE(given), names);
  Arguments arguments;
  signature.bind(items(values).data(), Py_SIZE(given), names, arguments);
  return make_tuple(arguments.values.size(), [&](Index at) { return share(arguments[at]); });
}

// Pickle and copy find an operator again by its name.
Ref<> qualified_name(PyObject* self) { return attribute(self, "__qualname__"); }

PyObject* print(PyObject* self) {
  static Hook print_operator("print_operator");
  return guarded([&] { return print_operator(self).release(); });
}

Ref<> signature(PyObject* self) {
  static Hook python_signature("python_signature");
  return python_signature(self);
}

template <class Object>
PyTypeObject* define_callable(Module& module, const char* name, unsigned flags, descrgetfunc bind) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Object, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Object, dict), READONLY, nullptr},
      {},
  };
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}, property<signature>("__signature__"), {}};
  static PyMethodDef methods[] = {method<qualified_name>("__reduce__"), {}};
  flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  return module.type<Object>(
      name, flags,
      {slot(Py_tp_call, PyVectorcall_Call), slot(Py_tp_repr, print), slot(Py_tp_members, members),
       slot(Py_tp_getset, properties), slot(Py_tp_methods, methods), slot(Py_tp_descr_get, bind)});
}

}  // namespace

void define_operators(Module& module) {
  Operator::type = define_callable<Operator>(module, "rushlight._core.Operator", 0, nullptr);
  method_type = define_callable<Method>(module, "rushlight._core.Method", Py_TPFLAGS_METHOD_DESCRIPTOR, bind_method);
  module.def<make_operator>("make_operator");
  module.def<make_alias>("make_alias");
  module.def<make_method>("make_method");
  module.def<make_overridable>("make_overridable");
  module.def<bound_arguments<true>>("bound_arguments");
  module.def<bound_arguments<false>>("placed_arguments");
  module.def<running_operator>("running_operator");
}

}  // namespace rushlight
