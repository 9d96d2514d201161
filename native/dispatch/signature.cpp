#include "dispatch/signature.h"

#include "tensor/bind.h"

namespace rushlight {
namespace {

constexpr const char* kExpected[] = {"anything",
                                     "a tensor",
                                     "a tuple or list of tensors",
                                     "a tensor or a number",
                                     "a number",
                                     "an integer",
                                     "an integer or a tuple of integers",
                                     "a real number",
                                     "True or False",
                                     "a string",
                                     "a dtype"};

// Most arguments already have the right form.
bool is_ready(PyObject* value, Kind kind) {
  switch (kind) {
    case Kind::kAny: return true;
    case Kind::kTensor: return is_tensor(value);
    case Kind::kTensors: return PyTuple_Check(value) && std::ranges::all_of(items(value), is_tensor);
    case Kind::kOperand: return Py_IS_TYPE(value, Tensor::type) || is_number(value) || is_tensor(value);
    case Kind::kNumber: return is_number(value);
    case Kind::kInt: return PyLong_CheckExact(value);
    case Kind::kInts:
      return PyTuple_Check(value) &&
             std::ranges::all_of(items(value), [](PyObject* one) { return PyLong_CheckExact(one); });
    case Kind::kFloat: return PyFloat_CheckExact(value);
    case Kind::kBool: return PyBool_Check(value);
    case Kind::kText: return PyUnicode_Check(value);
    case Kind::kDType: return is_dtype(value);
  }
  return false;
}

Ref<> unless_type_error(PyObject* result) {
  if (result || !PyErr_ExceptionMatches(PyExc_TypeError)) return own(result);
  PyErr_Clear();
  return {};
}

Ref<> as_plain_number(PyObject* value) {
  Ref<> operand = as_operand(value);
  Tensor* tensor = operand ? if_tensor(operand) : nullptr;
  if (!tensor) return operand;
  bool would_lose_gradient = thread_state.grad_enabled && tensor->requires_grad();
  return tensor->numel() == 1 && !would_lose_gradient ? item(*tensor) : Ref<>();
}

Ref<> as_integers(PyObject* value) {
  Ref<> given = own(is_tuple_or_list(value) ? PySequence_Tuple(value) : PyTuple_Pack(1, value));
  if (is_ready(given, Kind::kInts)) return given;
  bool all_convert = true;
  Ref<> integers = make_tuple(Py_SIZE(given.get()), [&](Index at) {
    Ref<> integer = unless_type_error(PyNumber_Index(items(given)[at]));
    all_convert &= integer != nullptr;
    return or_none(integer);
  });
  return all_convert ? integers : Ref<>();
}

// Null if `value` cannot serve.
Ref<> coerce(PyObject* value, Kind kind) {
  static Hook builtin_dtypes("builtin_dtypes");
  switch (kind) {
    case Kind::kTensors: {
      Ref<> tuple = is_tuple_or_list(value) ? own(PySequence_Tuple(value)) : Ref<>();
      return tuple && is_ready(tuple, kind) ? tuple : Ref<>();
    }
    case Kind::kOperand: return as_operand(value);
    case Kind::kNumber: return as_plain_number(value);
    case Kind::kInt: return PyBool_Check(value) ? Ref<>() : unless_type_error(PyNumber_Index(value));
    case Kind::kInts: return as_integers(value);
    case Kind::kFloat: {
      Ref<> number = as_plain_number(value);
      return number ? unless_type_error(PyNumber_Float(number)) : number;
    }
    case Kind::kBool: {
      Ref<> number = is_tensor(value) ? Ref<>() : as_plain_number(value);
      return number && PyLong_Check(number) ? to_python(as_bool(number)) : Ref<>();
    }
    case Kind::kDType: return PyType_Check(value) ? share(PyDict_GetItem(builtin_dtypes.get(), value)) : Ref<>();
    default: return {};
  }
}

std::string describe_types(PyObject* value) {
  std::string text = type_name(value);
  if (!is_tuple_or_list(value)) return text;
  for (Index at = 0; at < std::min<Index>(Py_SIZE(value), 8); ++at)
    text += std::string(at ? ", " : " of ") + type_name(items(value)[at]);
  return text;
}

}  // namespace

Ref<> as_operand(PyObject* object) {
  static Hook foreign_operand("foreign_operand");
  if (is_ready(object, Kind::kOperand)) return share(object);
  Ref<> operand = foreign_operand(object);
  return operand == Py_None ? Ref<>() : operand;
}

Signature::Signature(PyObject* description)
    : positional(as_index(attribute(description, "positional"))),
      gathers(as_bool(attribute(description, "gathers"))),
      is_variadic(as_bool(attribute(description, "is_variadic"))),
      takes_early_factor(as_bool(attribute(description, "takes_early_factor"))),
      positions(attribute(description, "positions")),
      keyword_only(attribute(description, "keyword_only")) {
  Ref<> described = attribute(description, "parameters");
  for (PyObject* parameter : items(described)) {
    parameters.push_back({attribute(parameter, "name"), static_cast<Kind>(as_index(attribute(parameter, "kind"))),
                          as_bool(attribute(parameter, "is_optional")),
                          as_bool(attribute(parameter, "is_required")) ? Ref<>() : attribute(parameter, "default")});
  }
}

[[gnu::always_inline]] inline void Signature::place(PyObject* const* given, Index count, PyObject* names,
                                                    Arguments& bound) const {
  Index total = parameters.size();
  bound.values.append({given, given + std::min(count, positional)});
  bound.values.resize(total + 1, nullptr);
  if (takes_early_factor && count == positional + 1 && !is_tensor(given[1])) {
    std::copy_n(given + 2, positional - 1, bound.values.begin() + 1);
    bound.values[total - 1] = given[1];
  } else if (count > positional - is_variadic) {
    if (!gathers && !is_variadic)
      fail(PyExc_TypeError, "takes at most ", positional, " positional arguments, but ", count, " were given");
    bound.set(positional - 1,
              make_tuple(count - positional + 1, [&](Index at) { return share(given[positional - 1 + at]); }));
  }
  for (Index at = 0; names && at < Py_SIZE(names); ++at) {
    PyObject* position = PyDict_GetItem(positions, items(names)[at]);
    if (!position) fail(PyExc_TypeError, "got an unexpected keyword argument '", items(names)[at], "'");
    if (std::exchange(bound.values[as_index(position)], given[count + at]))
      fail(PyExc_TypeError, "got two values for the argument '", items(names)[at], "'");
  }
  if (bound.values.back() != Py_None) bound.out = bound.values.back();
  bound.values.pop_back();
}

Ref<> Signature::placed(PyObject* const* given, Index count, PyObject* names) const {
  Arguments bound;
  place(given, count, names, bound);
  return make_tuple(parameters.size(),
                    [&](Index at) { return or_none(bound[at] ? bound[at] : parameters[at].fallback.get()); });
}

void Signature::bind(PyObject* const* given, Index count, PyObject* names, Arguments& bound) const {
  place(given, count, names, bound);
  for (Index at = 0, total = parameters.size(); at < total; ++at) {
    const Parameter& parameter = parameters[at];
    PyObject* value = bound[at];
    if (!value) {
      if (!parameter.fallback) fail(PyExc_TypeError, "the argument '", parameter.name.get(), "' is missing");
      bound.values[at] = parameter.fallback;
    } else if (!is_ready(value, parameter.kind) && !(value == Py_None && parameter.is_optional)) {
      Ref<> coerced = coerce(value, parameter.kind);
      if (!coerced)
        fail(PyExc_TypeError, "the argument '", parameter.name.get(), "' must be ",
             kExpected[static_cast<int>(parameter.kind)], ", not ", describe_types(value));
      bound.set(at, coerced);
    }
  }
}

}  // namespace rushlight
