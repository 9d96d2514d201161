#include "tensor/dtype.h"

#include "tensor/bind.h"

namespace rushlight {
namespace {

// The Python class `dtype` derives from this and adds the dtypes that only Python knows.
struct DTypeObject : PyObject {
  int code;
};

PyTypeObject* dtype_type;
PyObject* dtype_objects[kDTypeCount];

DType signed_integer(Index bytes) { return bytes <= 2 ? DType::Int16 : bytes == 4 ? DType::Int32 : DType::Int64; }

DType promote_integers(DType a, DType b) {
  if (is_unsigned(a) == is_unsigned(b)) return itemsize(a) > itemsize(b) ? a : b;
  if (is_unsigned(b)) std::swap(a, b);
  if (a == DType::UInt64)
    fail(PyExc_RuntimeError, "no dtype holds both ", a, " and ", b, "; convert one of them first");
  return signed_integer(std::max(2 * itemsize(a), itemsize(b)));
}

// `weak` counts only for its category.
DType yield_to(DType strong, DType weak) {
  if (category(weak) <= category(strong)) return strong;
  return category(strong) == Category::Floating ? to_complex(strong) : weak;
}

Ref<> register_dtype(PyObject* object, std::string_view name) {
  if (!is_dtype(object)) fail(PyExc_TypeError, "expected a dtype");
  for (int at = 0; at < kDTypeCount; ++at) {
    if (kDTypeFacts[at].name != name) continue;
    static_cast<DTypeObject*>(object)->code = at + 1;
    dtype_objects[at] = Py_NewRef(object);
  }
  return share(object);
}

DType get_default_dtype() { return default_dtype; }
void set_default_dtype(DType dtype) { default_dtype = dtype; }

}  // namespace

DType to_real(DType dtype) {
  if (category(dtype) != Category::Complex) return dtype;
  return dtype == DType::Complex32 ? DType::Float16 : dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

DType to_complex(DType dtype) {
  dtype = to_real(dtype);
  return dtype == DType::Float16 ? DType::Complex32 : dtype == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (category(a) < category(b)) std::swap(a, b);
  if (category(a) == Category::Complex && is_differentiable(b)) return to_complex(promote(to_real(a), to_real(b)));
  if (category(a) != category(b)) return a;
  if (category(a) == Category::Integer) return promote_integers(a, b);
  return std::max({a, b, DType::Float32});
}

DType Promotion::result() const {
  DType result = DType::Bool;
  for (Rank rank : {kNumber, kZeroDim, kTensor})
    if (seen_[rank]) result = yield_to(best_[rank], result);
  return result;
}

void describe(std::string& text, DType part) { text += std::string("torch.") + kDTypeFacts[code(part)].name; }

PyObject* dtype_object(DType dtype) { return dtype_objects[code(dtype)]; }

bool is_dtype(PyObject* object) { return PyObject_TypeCheck(object, dtype_type); }

DType as_dtype(PyObject* object) {
  if (!is_dtype(object)) fail(PyExc_TypeError, "expected a dtype, got ", type_name(object));
  int known = static_cast<DTypeObject*>(object)->code;
  if (!known) fail(PyExc_NotImplementedError, "not implemented for ", object);
  return static_cast<DType>(known - 1);
}

void define_dtypes(Module& module) {
  dtype_type = module.type<DTypeObject>("rushlight._core.DType", Py_TPFLAGS_BASETYPE, {});
  module.def<register_dtype>("register_dtype");
  module.def<promote>("promote_types");
  module.def<get_default_dtype>("get_default_dtype");
  module.def<set_default_dtype>("set_default_dtype");
}

}  // namespace rushlight
