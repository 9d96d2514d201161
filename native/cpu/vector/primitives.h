// The primitives that formulas are traced into, as listed in `_formula/primitives.py`.
#pragma once

#include "cpu/loops.h"
#include "cpu/vector/complex.h"
#include "cpu/vector/conversions.h"
#include "cpu/vector/elementary.h"
#include "cpu/vector/special.h"

namespace rushlight::cpu::ISA::math {

#define RUSHLIGHT_UNARY(Constraint, name, value) \
  template <Constraint V>                        \
  RUSHLIGHT_INLINE auto name(V a) {              \
    return value;                                \
  }
#define RUSHLIGHT_BINARY(Constraint, name, value) \
  template <Constraint V>                         \
  RUSHLIGHT_INLINE auto name(V a, V b) {          \
    return value;                                 \
  }

RUSHLIGHT_UNARY(class, copy, a)
RUSHLIGHT_UNARY(class, neg, -a)
RUSHLIGHT_BINARY(class, add, a + b)
RUSHLIGHT_BINARY(class, sub, a - b)
RUSHLIGHT_BINARY(class, mul, times(a, b))
RUSHLIGHT_BINARY(class, div, a / b)
RUSHLIGHT_UNARY(IntegerVector, abs, a < 0 ? -a : a)
RUSHLIGHT_BINARY(RealVector, maximum, a != a ? a : extreme<true>(a, b))
RUSHLIGHT_BINARY(RealVector, minimum, a != a ? a : extreme<false>(a, b))

RUSHLIGHT_BINARY(class, eq, a == b)
RUSHLIGHT_BINARY(class, ne, a != b)
RUSHLIGHT_BINARY(RealVector, lt, a < b)
RUSHLIGHT_BINARY(RealVector, le, a <= b)
RUSHLIGHT_BINARY(class, both, a& b)
RUSHLIGHT_BINARY(class, either, a | b)

RUSHLIGHT_BINARY(IntegerVector, bit_and, a& b)
RUSHLIGHT_BINARY(IntegerVector, bit_or, a | b)
RUSHLIGHT_BINARY(IntegerVector, bit_xor, a ^ b)

RUSHLIGHT_UNARY(FloatVector, sqrt, square_root(a))
RUSHLIGHT_UNARY(FloatVector, round, to_integer<kToEven>(a))
RUSHLIGHT_UNARY(FloatVector, floor, to_integer<kDown>(a))
RUSHLIGHT_UNARY(FloatVector, ceil, to_integer<kUp>(a))
RUSHLIGHT_UNARY(FloatVector, trunc, to_integer<kTowardZero>(a))

// The nearest value that a short float holds. Only programs in float32 use these.
template <FloatVector V>
RUSHLIGHT_INLINE V as_bfloat16(V a) {
  using Words = Vec<uint32_t>;
  return a != a ? a : (V)(((Words)a + 0x7fff + ((Words)a >> 16 & 1)) & 0xffff0000);
}
template <FloatVector V>
RUSHLIGHT_INLINE V as_float16(V a) {
  // A number 2**13 times as large leaves room in their sum for just the digits that are kept.
  V size = abs(a), bounded = size > 0x1p16f ? splat<V>(0x1p16f) : size < 0x1p-14f ? splat<V>(0x1p-14f) : size;
  V large = (V)((Vec<uint32_t>)bounded & 0x7f800000) * 0x1p13f, rounded = size + large - large;
  return a != a ? a : copysign(rounded > 65504 ? splat<V>(INFINITY) : rounded, a);
}

template <class V>
RUSHLIGHT_INLINE V where(auto condition, V chosen, V otherwise) {
  return condition ? chosen : otherwise;
}

// A shift by a negative count, or by the whole width, moves every bit out.
template <IntegerVector V>
RUSHLIGHT_INLINE Mask<V> keeps_bits(V count) {
  return (count >= 0) & (count < static_cast<Lane<V>>(8 * sizeof(Lane<V>)));
}
RUSHLIGHT_BINARY(IntegerVector, shift_left, keeps_bits(b) ? a << (keeps_bits(b) ? b : V{}) : V{})
RUSHLIGHT_BINARY(IntegerVector, shift_right, keeps_bits(b) ? a >> (keeps_bits(b) ? b : V{}) : (V)(a < 0))

template <IntegerVector V>
RUSHLIGHT_INLINE V quotient(V a, V b) {
  if (any(b == 0)) fail(PyExc_RuntimeError, "ZeroDivisionError: integer division by zero");
  using T = Lane<V>;
  if constexpr (sizeof(T) <= 2 || std::is_same_v<T, int32_t>) {
    // Division in a float that holds both operands exactly is right after truncation, and has a vector instruction.
    using Exact = Vec<std::conditional_t<sizeof(T) <= 2, float, double>, kLanes<T>>;
    V flips = std::is_signed_v<T> ? (V)(b == static_cast<T>(-1)) : V{};
    Exact ratio = __builtin_convertvector(a, Exact) / __builtin_convertvector(flips ? -b : b, Exact);
    V whole = __builtin_convertvector(__builtin_convertvector(ratio, Vec<int32_t, kLanes<T>>), V);
    return flips ? -whole : whole;
  } else {
    if constexpr (std::is_same_v<T, int64_t>)
      if (!any(is_too_large_for_double(a) | is_too_large_for_double(b)))
        return truncate_to_int64(to_double(a) / to_double(b));
    // The most negative number over -1 would trap.
    return per_lane([](T x, T y) -> T { return std::is_signed_v<T> && y == static_cast<T>(-1) ? -x : x / y; }, a, b);
  }
}

template <IntegerVector V>
RUSHLIGHT_INLINE V pow(V base, V exponent) {
  V result = splat<V>(1), factor = base;
  for (V rest = exponent < 0 ? exponent & 1 : exponent; any(rest != 0); rest >>= 1, factor *= factor)
    result = (rest & 1) != 0 ? result * factor : result;
  return (exponent < 0) & (abs(base) != 1) ? V{} : result;
}

// Inside a formula a truth value is a mask. In memory it is 0 or 1.
template <class V>
RUSHLIGHT_INLINE V from_truth(auto mask) {
  return mask ? splat<V>(1) : V{};
}
RUSHLIGHT_UNARY(class, to_truth, a != V{})

}  // namespace rushlight::cpu::ISA::math

namespace rushlight::cpu::ISA {

// The tail goes through the same vector code, so an element's value does not depend on its position.
template <class T, bool kIsCheap, class Formula, size_t... At>
void formula_loop(void* out, const void* const* in, Index count, uint32_t uniform) {
  const T* inputs[] = {static_cast<const T*>(in[At])...};
  const Index strides[] = {uniform >> At & 1 ? 0 : kLanes<T>...};
  T* output = static_cast<T*>(out);
  auto at = [&](int vector)
                __attribute__((always_inline)) { return Formula{}(load(inputs[At] + vector * kLanes<T>)...); };
  auto advance = [&](int vectors) __attribute__((always_inline)) {
    ((inputs[At] += vectors * strides[At]), ...);
    output += vectors * kLanes<T>;
    count -= vectors * kLanes<T>;
  };
  if constexpr (kIsCheap && std::is_floating_point_v<T>) {
    // So little arithmetic leaves the loop's own counting, and each load's wait for the last store, as the cost.
    static_assert(4 * kVectorBytes <= kUniformBytes);
    for (; count >= 4 * kLanes<T>; advance(4)) {
      Vec<T> results[] = {at(0), at(1), at(2), at(3)};
      for (int next = 0; next < 4; ++next) store(output + next * kLanes<T>, results[next]);
    }
  }
  for (; count >= kLanes<T>; advance(1)) store(output, at(0));
  if constexpr (kLanes<T> > 1)
    if (count > 0) store_some(output, Formula{}(load_some(inputs[At], count, T{1})...), count);
}

template <size_t Arity, bool kIsCheap, class... Types, class Formula>
void add_formula(std::string_view expression, TypeList<Types...>, Formula) {
  [&]<size_t... At>(std::index_sequence<At...>) {
    (add_loop(expression, dtype_of<Types>, formula_loop<Types, kIsCheap, Formula, At...>), ...);
  }(std::make_index_sequence<Arity>{});
}

}  // namespace rushlight::cpu::ISA
