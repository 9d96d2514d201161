// Elementary functions on vectors of floats. A lane's result never depends on the other lanes.
#pragma once

#include <numbers>

#include "cpu/vector/coefficients.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA::math {

// The floating-point format of V's lanes.
template <class V>
struct Format {
  using T = Lane<V>;
  using Limits = std::numeric_limits<T>;
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  using Bits = Vec<Word>;
  using Fit = Coefficients<T>;
  static constexpr int kMantissa = Limits::digits - 1, kBias = Limits::max_exponent - 1;
  static constexpr Word kSign = Word{1} << (8 * sizeof(T) - 1);
  // Adding this rounds to an integer, and leaves that integer in the low bits.
  static constexpr T kShifter = T{1.5} * (Word{1} << kMantissa);
  static constexpr T kInfinity = Limits::infinity();
  static constexpr T kLogOfMax = Limits::max_exponent * std::numbers::ln2_v<T>;
};

template <FloatVector V>
RUSHLIGHT_INLINE auto bits(V x) {
  return (typename Format<V>::Bits)x;
}
template <FloatVector V>
RUSHLIGHT_INLINE V abs(V x) {
  return (V)(bits(x) & ~Format<V>::kSign);
}
template <FloatVector V>
RUSHLIGHT_INLINE V copysign(V x, V sign) {
  return (V)(bits(abs(x)) | (bits(sign) & Format<V>::kSign));
}
// These two let NaN through.
template <FloatVector V>
RUSHLIGHT_INLINE V at_most(V x, Lane<V> limit) {
  return extreme<false>(splat<V>(limit), x);
}
template <FloatVector V>
RUSHLIGHT_INLINE V at_least(V x, Lane<V> limit) {
  return extreme<true>(splat<V>(limit), x);
}

// Even and odd terms go in separate chains, which halves the latency.
template <class V, size_t N>
RUSHLIGHT_INLINE V polynomial(V x, const Lane<V> (&coefficients)[N]) {
  V square = x * x, chains[2] = {splat<V>(coefficients[N - 1]), splat<V>(coefficients[N - 2])};
#pragma GCC unroll 32
  for (size_t used = 2; used < N; ++used)
    chains[used % 2] = multiply_add(chains[used % 2], square, splat<V>(coefficients[N - 1 - used]));
  return multiply_add(chains[N % 2], x, chains[1 - N % 2]);
}

// Recomputes the lanes in `hard` with a scalar function.
template <class V, class... Arguments>
RUSHLIGHT_INLINE V fix_up(V result, Mask<V> hard, auto function, Arguments... arguments) {
  if (any(hard)) [[unlikely]]
    return hard ? per_lane(function, arguments...) : result;
  return result;
}

// For a whole `n` within the normal exponents.
template <class V>
RUSHLIGHT_INLINE V power_of_two(V n) {
  using F = Format<V>;
  return (V)(bits(n + (F::kShifter + F::kBias)) << F::kMantissa);
}

// `x * 2**n` for any whole `n`.
template <class V>
RUSHLIGHT_INLINE V scale(V x, V n) {
  using F = Format<V>;
  n = at_least(at_most(n, 2 * F::kBias - 4), 4 - 2 * F::kBias);
  V half = (n * Lane<V>{0.5} + F::kShifter) - F::kShifter;
  return x * power_of_two(half) * power_of_two(n - half);
}

// exp(x) = 2**n * (1 + excess)
template <class V>
struct ExpParts {
  V n, excess;
};

template <class V>
RUSHLIGHT_INLINE V expm1_near_zero(V r) {
  return multiply_add(r * r, polynomial(r, Format<V>::Fit::kExp), r);
}

template <class V>
RUSHLIGHT_INLINE ExpParts<V> exp_parts(V x) {
  using F = Format<V>;
  V n = multiply_add(x, splat<V>(std::numbers::log2e), splat<V>(F::kShifter)) - F::kShifter;
  V r = multiply_add(n, splat<V>(-F::Fit::kLn2[1]), multiply_add(n, splat<V>(-F::Fit::kLn2[0]), x));
  return {n, expm1_near_zero(r)};
}

template <FloatVector V>
RUSHLIGHT_INLINE V exp(V x) {
  using F = Format<V>;
  if (any(abs(x) > F::kLogOfMax - 3)) [[unlikely]] {
    // Lanes that give zero skip the arithmetic, which is slow on subnormal numbers.
    auto vanishes = x < -(F::kLogOfMax + F::kMantissa);
    auto [n, excess] = exp_parts(vanishes ? V{} : at_most(x, F::kLogOfMax + 1));
    return vanishes ? V{} : scale(excess + 1, n);
  }
  auto [n, excess] = exp_parts(x);
  V power = power_of_two(n);
  return (excess + 1) * power;
}

template <FloatVector V>
RUSHLIGHT_INLINE V exp2(V x) {
  x = at_least(at_most(x, 2 * Format<V>::kBias), -2 * Format<V>::kBias);
  V n = (x + Format<V>::kShifter) - Format<V>::kShifter;
  return scale(expm1_near_zero((x - n) * std::numbers::ln2_v<Lane<V>>) + 1, n);
}

// For arguments whose exponential neither overflows nor underflows.
template <class V>
RUSHLIGHT_INLINE V moderate_expm1(V x) {
  auto [n, excess] = exp_parts(x);
  V power = power_of_two(n);
  return multiply_add(excess, power, power - 1);
}

template <FloatVector V>
RUSHLIGHT_INLINE V expm1(V x) {
  constexpr Lane<V> kLimit = Format<V>::kLogOfMax - 3;
  V result = copysign(moderate_expm1(at_least(x, -kLimit)), x);
  return fix_up(result, x > kLimit, [](auto lane) { return std::expm1(lane); }, x);
}

// log(x) = exponent * ln 2 + rest, for a positive normal x.
template <class V>
struct LogParts {
  V exponent, rest;
};

template <class V>
RUSHLIGHT_INLINE LogParts<V> log_parts(V x) {
  using F = Format<V>;
  using T = Lane<V>;
  // The mantissa is taken from sqrt(1/2) to sqrt(2).
  constexpr auto kLowest = std::bit_cast<typename F::Word>(std::numbers::sqrt2_v<T> / 2);
  auto shifted = bits(x) + (std::bit_cast<typename F::Word>(T{1}) - kLowest);
  V exponent = (V)((shifted >> F::kMantissa) + std::bit_cast<typename F::Word>(F::kShifter)) - (F::kShifter + F::kBias);
  V f = (V)((shifted & ((typename F::Word{1} << F::kMantissa) - 1)) + kLowest) - 1;
  V s = f / (f + 2), z = s * s;
  return {exponent, multiply_add(s, multiply_add(z, polynomial(z, F::Fit::kLog), -f), f)};
}

template <class V>
RUSHLIGHT_INLINE V with_log_parts(V x, auto join) {
  using F = Format<V>;
  if (any(~((x >= F::Limits::min()) & (x < F::kInfinity)))) [[unlikely]] {
    auto is_tiny = x < F::Limits::min();
    auto [exponent, rest] = log_parts(is_tiny ? x * Lane<V>{0x1p60} : x);
    V special = x == 0 ? splat<V>(-F::kInfinity) : x < 0 ? splat<V>(F::Limits::quiet_NaN()) : x;
    return (x > 0) & (x < F::kInfinity) ? join(is_tiny ? exponent - 60 : exponent, rest) : special;
  }
  auto [exponent, rest] = log_parts(x);
  return join(exponent, rest);
}

template <FloatVector V>
RUSHLIGHT_INLINE V log(V x) {
  return with_log_parts(x, [](V exponent, V rest) {
    return multiply_add(exponent, splat<V>(Format<V>::Fit::kLn2[0]),
                        multiply_add(exponent, splat<V>(Format<V>::Fit::kLn2[1]), rest));
  });
}

template <FloatVector V>
RUSHLIGHT_INLINE V log2(V x) {
  return with_log_parts(x,
                        [](V exponent, V rest) { return multiply_add(rest, splat<V>(std::numbers::log2e), exponent); });
}

template <FloatVector V>
RUSHLIGHT_INLINE V log1p(V x) {
  V rounded = x + 1;
  V lost = (rounded > 0) & (rounded < Format<V>::kInfinity) ? (x - (rounded - 1)) / rounded : V{};
  return x == 0 ? x : log(rounded) + lost;
}

// Evaluates `function` on floats in double precision.
template <class... Floats>
RUSHLIGHT_INLINE Vec<float> in_double(auto function, Floats... arguments) {
  auto of_lanes = [&](int first) __attribute__((always_inline)) {
    auto widen = [=](Vec<float> x) { return make_lanes<Vec<double>>([=](int at) { return x[first + at]; }); };
    return function(widen(arguments)...);
  };
  Vec<double> low = of_lanes(0), high = of_lanes(kLanes<double>);
  return make_lanes<Vec<float>>(
      [=](int at) { return at < kLanes<double> ? low[at % kLanes<double>] : high[at % kLanes<double>]; });
}

// Powers of ten must come out exact, which takes more precision than the lanes have.
template <FloatVector V>
RUSHLIGHT_INLINE V log10(V x) {
  if constexpr (sizeof(Lane<V>) == 4) return in_double([](auto wide) { return log(wide) * std::numbers::log10e; }, x);
  else return per_lane([](double lane) { return std::log10(lane); }, x);
}

template <FloatVector V>
RUSHLIGHT_INLINE V pow(V x, V y) {
  auto scalar = [](auto base, auto exponent) { return std::pow(base, exponent); };
  if constexpr (sizeof(Lane<V>) == 8) {
    return per_lane(scalar, x, y);
  } else {
    // Every float is a normal double, so no lane needs the care that `log` and `exp` take.
    auto of_positive = [](Vec<double> base, Vec<double> exponent) __attribute__((always_inline)) {
      auto [twos, rest] = log_parts(base);
      Vec<double> logarithm = multiply_add(twos, splat<Vec<double>>(std::numbers::ln2), rest);
      auto [n, excess] = exp_parts(at_least(at_most(exponent * logarithm, 128), -128));
      return (excess + 1) * power_of_two(n);
    };
    V magnitude = in_double(of_positive, abs(x), y);
    if (!any(~((x > 0) & (x < INFINITY) & (abs(y) < INFINITY)))) return magnitude;
    auto is_whole = [](V value) { return to_integer<kTowardZero>(value) == value; };
    V of_negative = is_whole(y) ? (is_whole(y * 0.5f) ? magnitude : -magnitude) : splat<V>(NAN);
    auto is_ordinary = (abs(x) < INFINITY) & (abs(y) < INFINITY) & ((x != 0) | ((y > 0) & (bits(x) == 0)));
    return fix_up(x < 0 ? of_negative : x == 0 ? V{} : magnitude, ~is_ordinary, scalar, x, y);
  }
}

// x = quadrant * pi/2 + r, with the sine and cosine of r.
template <class V>
struct Angle {
  typename Format<V>::Bits quadrant;
  V sine, cosine;

  // Beyond this the reduction loses digits.
  static constexpr Lane<V> kLimit = sizeof(Lane<V>) == 4 ? 1e5 : 1e9;

  RUSHLIGHT_INLINE explicit Angle(V x) {
    using F = Format<V>;
    V shifted = multiply_add(x, splat<V>(2 * std::numbers::inv_pi), splat<V>(F::kShifter)), n = shifted - F::kShifter;
    quadrant = bits(shifted);
    for (auto part : F::Fit::kHalfPi) x = fused_multiply_add(n, splat<V>(-part), x);
    V z = x * x;
    sine = multiply_add(x * z, polynomial(z, F::Fit::kSin), x);
    cosine = multiply_add(z, polynomial(z, F::Fit::kCos), splat<V>(1));
  }
  RUSHLIGHT_INLINE V sine_after(int quarter_turns) const {
    auto turned = quadrant + quarter_turns;
    return (V)(bits((turned & 1) == 0 ? sine : cosine) ^ ((turned & 2) << (8 * sizeof(Lane<V>) - 2)));
  }
};

template <FloatVector V>
RUSHLIGHT_INLINE V sin(V x) {
  return fix_up(
      x == 0 ? x : Angle<V>(x).sine_after(0), abs(x) > Angle<V>::kLimit, [](auto lane) { return std::sin(lane); }, x);
}

template <FloatVector V>
RUSHLIGHT_INLINE V cos(V x) {
  return fix_up(Angle<V>(x).sine_after(1), abs(x) > Angle<V>::kLimit, [](auto lane) { return std::cos(lane); }, x);
}

template <FloatVector V>
RUSHLIGHT_INLINE V tan(V x) {
  Angle<V> angle(x);
  return fix_up(
      x == 0 ? x : angle.sine_after(0) / angle.sine_after(1), abs(x) > Angle<V>::kLimit,
      [](auto lane) { return std::tan(lane); }, x);
}

// The angle of the point (x, y) in the first quadrant, mirrored into the second where `is_left`.
template <class V>
RUSHLIGHT_INLINE V upper_angle(V y, V x, Mask<V> is_left) {
  constexpr auto& kHalfPi = Format<V>::Fit::kHalfPi;
  using T = Lane<V>;
  auto is_steep = y > x;
  V lesser = is_steep ? x : y, greater = is_steep ? y : x;
  // Near the diagonal the angle is measured from there. Halving keeps the sum from overflowing.
  auto is_diagonal = lesser > greater * Format<V>::Fit::kAtanLimit;
  V shrink = greater > 1 ? splat<V>(0.5) : splat<V>(1);
  V t = (is_diagonal ? (lesser - greater) * shrink : lesser) /
        (is_diagonal ? lesser * shrink + greater * shrink : greater),
    z = t * t;
  V small = multiply_add(t * z, polynomial(z, Format<V>::Fit::kAtan), t);
  V sign = is_steep ^ is_left ? splat<V>(-1) : splat<V>(1);
  V quarters = (is_steep ? splat<V>(1) : is_left ? splat<V>(2) : V{}) + (is_diagonal ? sign * T{0.5} : V{});
  return multiply_add(quarters, splat<V>(kHalfPi[0]), multiply_add(quarters, splat<V>(kHalfPi[1]), sign * small));
}

template <FloatVector V>
RUSHLIGHT_INLINE V atan(V x) {
  return copysign(upper_angle(abs(x), splat<V>(1), Mask<V>{}), x);
}

template <FloatVector V>
RUSHLIGHT_INLINE V atan2(V y, V x) {
  auto has_no_ratio = (abs(x) == abs(y)) & ((x == 0) | (abs(x) == Format<V>::kInfinity));
  return fix_up(
      copysign(upper_angle(abs(y), abs(x), x < 0), y), has_no_ratio, [](auto a, auto b) { return std::atan2(a, b); }, y,
      x);
}

template <FloatVector V>
RUSHLIGHT_INLINE V asin(V x) {
  return copysign(upper_angle(abs(x), square_root((1 - x) * (1 + x)), Mask<V>{}), x);
}

template <FloatVector V>
RUSHLIGHT_INLINE V acos(V x) {
  return upper_angle(square_root((1 - x) * (1 + x)), abs(x), x < 0);
}

template <FloatVector V>
RUSHLIGHT_INLINE V tanh(V x) {
  V grown = moderate_expm1(2 * at_most(abs(x), 20));
  return copysign(grown / (grown + 2), x);
}

template <FloatVector V>
RUSHLIGHT_INLINE V sinh(V x) {
  V grown = moderate_expm1(abs(x));
  V result = copysign((grown + grown / (grown + 1)) / 2, x);
  return fix_up(result, abs(x) > Format<V>::kLogOfMax - 3, [](auto lane) { return std::sinh(lane); }, x);
}

template <FloatVector V>
RUSHLIGHT_INLINE V cosh(V x) {
  V grown = exp(abs(x));
  return fix_up((grown + 1 / grown) / 2, abs(x) > Format<V>::kLogOfMax - 3, [](auto lane) { return std::cosh(lane); },
                x);
}

// Beyond this, x * x + 1 is x * x.
inline constexpr float kHuge = 0x1p28f;

template <FloatVector V>
RUSHLIGHT_INLINE V asinh(V x) {
  V size = abs(x), square = x * x;
  V result = log1p(size > kHuge ? size - 1 : size + square / (1 + square_root(1 + square)));
  return copysign(size > kHuge ? result + std::numbers::ln2_v<Lane<V>> : result, x);
}

template <FloatVector V>
RUSHLIGHT_INLINE V acosh(V x) {
  V above = x - 1;
  V result = log1p(x > kHuge ? above : above + square_root(above) * square_root(x + 1));
  return x > kHuge ? result + std::numbers::ln2_v<Lane<V>> : result;
}

template <FloatVector V>
RUSHLIGHT_INLINE V atanh(V x) {
  return copysign(log1p(2 * abs(x) / (1 - abs(x))) / 2, x);
}

// erfc(x) * exp(x * x), for x from 0 to where erfc underflows.
template <class V>
RUSHLIGHT_INLINE V scaled_tail(V x) {
  V inverse = 1 / (x + 2);
  return polynomial((x - 2) * inverse, Format<V>::Fit::kErfc) * inverse;
}

template <FloatVector V>
RUSHLIGHT_INLINE V erfc(V x) {
  V size = at_most(abs(x), Format<V>::Fit::kErfcLimit), square = size * size;
  V tail = scaled_tail(size);
  tail = multiply_add(tail, fused_multiply_add(-size, size, square), tail) * exp(-square);
  return x < 0 ? 2 - tail : tail;
}

template <FloatVector V>
RUSHLIGHT_INLINE V erf(V x) {
  using Fit = typename Format<V>::Fit;
  V size = at_most(abs(x), Fit::kErfLimit), square = size * size;
  V near_zero = multiply_add(size, polynomial(square, Fit::kErf), size);
  if constexpr (sizeof(Lane<V>) == 4)
    return copysign(size < 1 ? near_zero : -moderate_expm1(polynomial(size - 1, Fit::kLogErfc)), x);
  else return copysign(size < 1 ? near_zero : 1 - scaled_tail(size) * exp(-square), x);
}

// The chance that a standard normal number is below `x`, to an absolute error of about one rounding.
template <FloatVector V>
RUSHLIGHT_INLINE V normal_cdf(V x) {
  using F = Format<V>;
  if constexpr (sizeof(Lane<V>) == 8) {
    return 0.5 + 0.5 * erf(x * (std::numbers::sqrt2 / 2));
  } else {
    V size = at_most(abs(x), F::Fit::kNormalLimit);
    V logarithm = size * polynomial(size, F::Fit::kLogNormalTail), n = to_integer<kToEven>(logarithm);
    V rest = logarithm - n, half = power_of_two(n - 1);
    V tail = multiply_add(rest * half, polynomial(rest, F::Fit::kExp2), half);
    tail = size == F::Fit::kNormalLimit ? V{} : tail;
    return x < 0 ? tail : 1 - tail;
  }
}

template <FloatVector V>
RUSHLIGHT_INLINE V hypot(V x, V y) {
  using Limits = typename Format<V>::Limits;
  V square = multiply_add(x, x, y * y);
  auto is_safe = ((square > Limits::min() / Limits::epsilon()) & (square < Limits::max())) | ((x == 0) & (y == 0));
  return fix_up(square_root(square), ~is_safe, [](auto a, auto b) { return std::hypot(a, b); }, x, y);
}

template <FloatVector V>
RUSHLIGHT_INLINE V fmod(V x, V y) {
  V dividend = abs(x), divisor = abs(y), quotient = to_integer<kTowardZero>(dividend / divisor);
  V rest = fused_multiply_add(-quotient, divisor, dividend);
  auto is_exact = (quotient < Format<V>::kShifter / 4) & (divisor < Format<V>::kInfinity);
  return fix_up(
      copysign(rest < 0 ? rest + divisor : rest, x), ~is_exact, [](auto a, auto b) { return std::fmod(a, b); }, x, y);
}

}  // namespace rushlight::cpu::ISA::math
