// The primitives on complex numbers, one at a time.
#pragma once

#include <numbers>

#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA::math {

// The library's routine is slow, and needed only where the square leaves the range.
template <ComplexNumber Z>
RUSHLIGHT_INLINE Z abs(Z z) {
  double x = z.real(), y = z.imag(), square = x * x + y * y;
  bool is_safe = (square > 0x1p-960 && square < INFINITY) || z == Z{};
  return is_safe ? static_cast<typename Z::value_type>(std::sqrt(square)) : std::abs(z);
}

#define RUSHLIGHT_FROM_STD(name) \
  template <ComplexNumber Z>     \
  RUSHLIGHT_INLINE Z name(Z z) { \
    return std::name(z);         \
  }
RUSHLIGHT_FROM_STD(conj)
RUSHLIGHT_FROM_STD(real)
RUSHLIGHT_FROM_STD(imag)
RUSHLIGHT_FROM_STD(sqrt)
RUSHLIGHT_FROM_STD(exp)
RUSHLIGHT_FROM_STD(log)
RUSHLIGHT_FROM_STD(log10)
RUSHLIGHT_FROM_STD(sin)
RUSHLIGHT_FROM_STD(cos)
RUSHLIGHT_FROM_STD(tan)
RUSHLIGHT_FROM_STD(asin)
RUSHLIGHT_FROM_STD(acos)
RUSHLIGHT_FROM_STD(atan)
RUSHLIGHT_FROM_STD(sinh)
RUSHLIGHT_FROM_STD(cosh)
RUSHLIGHT_FROM_STD(tanh)
RUSHLIGHT_FROM_STD(asinh)
RUSHLIGHT_FROM_STD(acosh)
RUSHLIGHT_FROM_STD(atanh)
#undef RUSHLIGHT_FROM_STD

// The real parts of `a` and `b`, as one number.
template <ComplexNumber Z>
RUSHLIGHT_INLINE Z join(Z a, Z b) {
  return {a.real(), b.real()};
}

template <ComplexNumber Z>
RUSHLIGHT_INLINE Z pow(Z base, Z exponent) {
  return exponent == Z{} ? Z{1} : std::pow(base, exponent);
}

template <ComplexNumber Z>
RUSHLIGHT_INLINE Z log2(Z z) {
  return std::log(z) * std::numbers::log2e_v<typename Z::value_type>;
}

template <ComplexNumber Z>
RUSHLIGHT_INLINE Z exp2(Z z) {
  return std::exp(z * std::numbers::ln2_v<typename Z::value_type>);
}

template <ComplexNumber Z>
RUSHLIGHT_INLINE Z expm1(Z z) {
  auto half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

template <ComplexNumber Z>
RUSHLIGHT_INLINE Z log1p(Z z) {
  auto [x, y] = std::pair(z.real(), z.imag());
  return std::abs(z) < 0.5 ? Z{std::log1p(x * (x + 2) + y * y) / 2, std::atan2(y, x + 1)} : std::log(Z{x + 1, y});
}

}  // namespace rushlight::cpu::ISA::math
