#include "tensor/scalar.h"

#include <cfloat>
#include <cmath>

#include "tensor/casts.h"

namespace rushlight {
namespace {

double largest_finite(DType dtype) {
  switch (to_real(dtype)) {
    case DType::Float16: return 65504;
    case DType::BFloat16: return 0x1.fep127;
    case DType::Float32: return FLT_MAX;
    default: return DBL_MAX;
  }
}

}  // namespace

void Scalar::write(void* target, DType target_dtype) const { cast_loop(target_dtype, dtype)(target, bytes, 1); }

DType Scalar::natural_dtype() const {
  if (dtype == DType::Float64) return default_dtype;
  return dtype == DType::Complex128 ? to_complex(default_dtype) : dtype;
}

bool Scalar::fits(DType target) const {
  if (target == dtype || target == DType::Bool || dtype == DType::Bool) return true;
  if (dtype == DType::Complex128 && category(target) != Category::Complex && parts[1] != 0) return false;
  double value = as<double>();
  if (is_differentiable(target)) return !std::isfinite(value) || std::abs(value) <= largest_finite(target);
  if (dtype == DType::Int64 && itemsize(target) == 8) return integer >= 0;
  double limit = std::ldexp(1.0, 8 * itemsize(target) - !is_unsigned(target));
  return value >= (is_unsigned(target) ? 0 : -limit) && value < limit;
}

void Scalar::check_fits(DType target) const {
  if (fits(target)) return;
  // Small negative integers wrap, so that -1 can stand for all bits set.
  bool wraps = dtype == DType::Int64 && is_unsigned(target) && integer < 0 &&
               -static_cast<double>(integer) < std::ldexp(1.0, 8 * itemsize(target));
  if (!wraps) fail(PyExc_RuntimeError, "the value ", read_element(bytes, dtype).get(), " overflows ", target);
}

Scalar as_scalar(PyObject* number) {
  Scalar scalar;
  if (PyFloat_Check(number)) {
    scalar.dtype = DType::Float64;
    scalar.parts[0] = PyFloat_AS_DOUBLE(number);
  } else if (PyBool_Check(number)) {
    scalar.dtype = DType::Bool;
    scalar.bytes[0] = number == Py_True;
  } else if (PyLong_Check(number)) {
    int overflow;
    scalar.integer = PyLong_AsLongLongAndOverflow(number, &overflow);
    scalar.dtype = overflow ? DType::UInt64 : DType::Int64;
    if (overflow) scalar.integer = PyLong_AsUnsignedLongLong(number);
    if (overflow && PyErr_Occurred()) {
      PyErr_Clear();
      fail(PyExc_OverflowError, "the integer ", number, " does not fit in 64 bits");
    }
  } else if (PyComplex_Check(number)) {
    scalar.dtype = DType::Complex128;
    scalar.parts[0] = PyComplex_RealAsDouble(number);
    scalar.parts[1] = PyComplex_ImagAsDouble(number);
  } else {
    fail(PyExc_TypeError, "expected a number, got ", type_name(number));
  }
  return scalar;
}

Ref<> read_element(const char* element, DType dtype) {
  PyObject* number = nullptr;
  dispatch(kAllTypes, dtype, [&]<class T>() {
    T value;
    std::memcpy(&value, element, sizeof(T));
    if constexpr (std::is_same_v<T, Bool>) number = PyBool_FromLong(value.byte);
    else if constexpr (std::is_same_v<T, uint64_t>) number = PyLong_FromUnsignedLongLong(value);
    else if constexpr (std::is_integral_v<T>) number = PyLong_FromLongLong(value);
    else if constexpr (!ComplexNumber<T>) number = PyFloat_FromDouble(convert<double>(value));
    else number = PyComplex_FromDoubles(convert<double>(value.real()), convert<double>(value.imag()));
  });
  return own(number);
}

}  // namespace rushlight
