// Element types and the rules that promote them.
#pragma once

#include "python/python.h"
#include "tensor/numbers.h"

namespace rushlight {

// The enumerator, the C++ type, the Python name and the category of each dtype that kernels know.
#define RUSHLIGHT_DTYPES(X)                     \
  X(Bool, Bool, "bool", Boolean)                \
  X(UInt8, uint8_t, "uint8", Integer)           \
  X(Int8, int8_t, "int8", Integer)              \
  X(Int16, int16_t, "int16", Integer)           \
  X(Int32, int32_t, "int32", Integer)           \
  X(Int64, int64_t, "int64", Integer)           \
  X(UInt16, uint16_t, "uint16", Integer)        \
  X(UInt32, uint32_t, "uint32", Integer)        \
  X(UInt64, uint64_t, "uint64", Integer)        \
  X(Float16, Half, "float16", Floating)         \
  X(BFloat16, BFloat16, "bfloat16", Floating)   \
  X(Float32, float, "float32", Floating)        \
  X(Float64, double, "float64", Floating)       \
  X(Complex32, Complex32, "complex32", Complex) \
  X(Complex64, Complex64, "complex64", Complex) \
  X(Complex128, Complex128, "complex128", Complex)

enum class Category : uint8_t { Boolean, Integer, Floating, Complex };

enum class DType : uint8_t {
#define X(Name, Type, name, category) Name,
  RUSHLIGHT_DTYPES(X)
#undef X
};

struct DTypeFacts {
  const char* name;
  Index itemsize;
  Category category;
};

inline constexpr DTypeFacts kDTypeFacts[] = {
#define X(Name, Type, name, category) {name, sizeof(Type), Category::category},
    RUSHLIGHT_DTYPES(X)
#undef X
};
inline constexpr int kDTypeCount = std::size(kDTypeFacts);

template <class T>
inline constexpr DType dtype_of = T::is_not_an_element_type;
#define X(Name, Type, name, category) \
  template <>                         \
  inline constexpr DType dtype_of<Type> = DType::Name;
RUSHLIGHT_DTYPES(X)
#undef X

constexpr int code(DType dtype) { return static_cast<int>(dtype); }
constexpr Index itemsize(DType dtype) { return kDTypeFacts[code(dtype)].itemsize; }
constexpr Category category(DType dtype) { return kDTypeFacts[code(dtype)].category; }
constexpr bool is_differentiable(DType dtype) { return category(dtype) >= Category::Floating; }
constexpr bool can_cast(DType from, DType to) { return category(from) <= category(to); }
constexpr bool is_unsigned(DType dtype) {
  return dtype <= DType::UInt8 || (dtype >= DType::UInt16 && dtype <= DType::UInt64);
}

// The type in which arithmetic on `dtype` is done.
constexpr DType computed_as(DType dtype) {
  if (dtype == DType::Bool) return DType::UInt8;
  if (dtype == DType::Float16 || dtype == DType::BFloat16) return DType::Float32;
  return dtype == DType::Complex32 ? DType::Complex64 : dtype;
}

DType to_real(DType dtype);
DType to_complex(DType dtype);
DType promote(DType a, DType b);

inline DType default_dtype = DType::Float32;

// Finds the dtype of a result. Numbers yield to tensors of their category, and 0-d tensors to larger ones.
class Promotion {
 public:
  enum Rank { kTensor, kZeroDim, kNumber };
  void add(DType dtype, Rank rank) {
    best_[rank] = seen_[rank] && best_[rank] != dtype ? promote(best_[rank], dtype) : dtype;
    seen_[rank] = true;
  }
  DType result() const;

 private:
  DType best_[3] = {};
  bool seen_[3] = {};
};

template <class... Types>
struct TypeList {};
template <class... A, class... B>
constexpr TypeList<A..., B...> operator+(TypeList<A...>, TypeList<B...>) {
  return {};
}

inline constexpr TypeList<uint8_t, int8_t, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t> kIntegers;
inline constexpr TypeList<float, double> kFloats;
inline constexpr TypeList<Complex64, Complex128> kComplexes;
inline constexpr auto kReals = kIntegers + kFloats;
// Kernels that order elements take these, and operators widen the other dtypes to one of them.
inline constexpr auto kOrdered = TypeList<int32_t, int64_t, uint64_t>{} + kFloats;
inline constexpr auto kComputed = kReals + kComplexes;
inline constexpr auto kAllTypes = kComputed + TypeList<Bool, Half, BFloat16, Complex32>{};

void describe(std::string& text, DType part);

// Calls `body.operator()<T>()` for every type in the list.
template <class... Types, class Body>
void for_each_type(TypeList<Types...>, Body body) {
  (body.template operator()<Types>(), ...);
}

// Calls `body.operator()<T>()` for the type in the list that `dtype` names.
template <class... Types, class Body>
void dispatch(TypeList<Types...>, DType dtype, Body body) {
  if (!((dtype == dtype_of<Types> && (body.template operator()<Types>(), true)) || ...))
    fail(PyExc_NotImplementedError, "not implemented for ", dtype);
}

// Calls `body.operator()<T>()` with a type of `bytes` bytes, for code that only moves elements.
template <class Body>
void dispatch_by_size(Index bytes, Body body) {
  switch (bytes) {
    case 1: return body.template operator()<uint8_t>();
    case 2: return body.template operator()<uint16_t>();
    case 4: return body.template operator()<uint32_t>();
    case 8: return body.template operator()<uint64_t>();
    default: return body.template operator()<Complex128>();
  }
}

PyObject* dtype_object(DType dtype);
bool is_dtype(PyObject* object);
DType as_dtype(PyObject* object);

}  // namespace rushlight
