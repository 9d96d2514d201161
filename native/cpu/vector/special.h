// The primitives beyond the elementary functions that have a vector form.
#pragma once

#include "cpu/vector/elementary.h"
#include "special/error_function.h"

namespace rushlight::cpu::ISA::math {

// The magnitudes of floats are in the order of their bits.
template <FloatVector V>
RUSHLIGHT_INLINE V nextafter(V from, V to) {
  auto start = bits(from == 0 ? copysign(from, to) : from);
  V stepped = (V)((from == 0) | ((to > from) == (from > 0)) ? start + 1 : start - 1);
  return (from != from) | (to != to) ? from + to : from == to ? to : stepped;
}

// `x * 2**n`, rounded once, for a whole `n` that fits an int.
template <FloatVector V>
RUSHLIGHT_INLINE V ldexp(V x, V n) {
  auto scalar = [](auto lane, auto power) {
    return power == power ? std::ldexp(lane, static_cast<int>(power)) : power;
  };
  return fix_up(x * power_of_two(n), ~(abs(n) < Format<V>::kBias), scalar, x, n);
}

// The exponent that `frexp` gives.
template <FloatVector V>
RUSHLIGHT_INLINE V binary_exponent(V x) {
  using F = Format<V>;
  V shifted = (V)((bits(abs(x)) >> F::kMantissa) + std::bit_cast<typename F::Word>(F::kShifter));
  auto has_one = (x != 0) & (abs(x) < F::kInfinity);
  return fix_up(
      has_one ? shifted - (F::kShifter + F::kBias - 1) : V{}, has_one & (abs(x) < F::Limits::min()),
      [](auto lane) { return std::logb(lane) + 1; }, x);
}

template <class V>
RUSHLIGHT_INLINE V evaluate(const auto& fit, V x) {
  return polynomial((x - fit.center) * fit.scale, fit.coefficients);
}

// The modified Bessel function of the first kind, over exp(abs(x)).
template <int kOrder>
[[gnu::noinline]] Vec<double> scaled_bessel_i(Vec<double> x) {
  using namespace special;
  auto size = abs(x), inverse = 1 / size, near = at_most(size, 8);
  auto series = kOrder ? near * evaluate(kI1Near, near * near) : evaluate(kI0Near, near * near);
  auto tail = kOrder ? evaluate(kI1Far, inverse) : evaluate(kI0Far, inverse);
  auto result = size < 8 ? series * exp(-near) : tail * square_root(inverse);
  return kOrder ? copysign(result, x) : result;
}
RUSHLIGHT_INLINE Vec<double> i0e(Vec<double> x) { return scaled_bessel_i<0>(x); }
RUSHLIGHT_INLINE Vec<double> i1e(Vec<double> x) { return scaled_bessel_i<1>(x); }
RUSHLIGHT_INLINE Vec<float> i0e(Vec<float> x) { return in_double(scaled_bessel_i<0>, x); }
RUSHLIGHT_INLINE Vec<float> i1e(Vec<float> x) { return in_double(scaled_bessel_i<1>, x); }

// erfinv(x) / x, where w = -log(1 - x * x). In w it is smooth, and the tails keep their digits.
template <FloatVector V>
RUSHLIGHT_INLINE V erfinv_ratio(V w) {
  V ratio;
  if constexpr (sizeof(Lane<V>) == 4) ratio = evaluate(special::kErfinvFloat, w);
  else ratio = evaluate(special::kErfinvDouble, w);
  return fix_up(ratio, w > 5, [](double lane) { return lane > 5 ? special::erfinv_tail_ratio(lane) : 0; }, w);
}

}  // namespace rushlight::cpu::ISA::math
