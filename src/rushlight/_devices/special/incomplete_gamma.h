// The regularised incomplete gamma functions. Whichever of the two is small is computed directly.
#pragma once

#include "special/gamma.h"

namespace rushlight::special {

// Within this relative distance of `a`, the fits in `x / a - 1` hold.
constexpr double kTransition = 0.4;

// r - 1 - log(r) for r = x / a, without the cancellation near 1.
inline double log_shortfall(double a, double x) {
  double excess = (x - a) / a;
  return fabs(excess) < kTransition ? excess * excess * kLogShortfall(excess) : excess - (log(x) - log(a));
}

// log(gamma(1 + a)) for `a` from 0 to 1.
inline double log_gamma_after_one(double a) { return a * (a - 1) * kLogGammaAfterOne(a); }

// x ** a * exp(-x) / gamma(a + 1)
inline double poisson_weight(double a, double x) {
  if (a >= kAsymptotic) return exp(-a * log_shortfall(a, x) - kStirling(1 / (a * a)) / a) / sqrt(2 * kPi * a);
  double exponent = a * log(x) - x, product = 1;
  for (; a > 1; a -= 1) product *= a;
  return exp(exponent - log_gamma_after_one(a)) / product;
}

inline double lower_by_series(double a, double x) {
  double total = 1, term = 1;
  for (double k = 1; term > kEpsilon * total; k += 1) total += term *= x / (a + k);
  return poisson_weight(a, x) * total;
}

// For a < 1 and small x, where the lower function is too near 1 to subtract.
inline double upper_by_series(double a, double x) {
  double log_leading = a * log(x) - log_gamma_after_one(a), total = 0, term = 1;
  for (double k = 1; fabs(term) > kEpsilon * fabs(total); k += 1) total += (term *= -x / k) / (a + k);
  return -expm1(log_leading) - a * exp(log_leading) * total;
}

// Legendre's continued fraction, summed as the differences between its convergents.
inline double upper_by_fraction(double a, double x) {
  double partial = x - a + 1, ratio = 1 / partial, step = ratio, total = step;
  for (double k = 1; fabs(step) > kEpsilon * total; k += 1) {
    double carried = k * (a - k) * ratio;
    ratio = 1 / ((partial += 2) + carried);
    total += step *= -carried * ratio;
  }
  return a * poisson_weight(a, x) * total;
}

// The uniform expansion for large `a` and nearby x, where the other methods would take about sqrt(a) steps.
inline double by_expansion(double a, double x, bool is_upper) {
  double excess = (x - a) / a, exponent = a * log_shortfall(a, x), sign = is_upper ? 1 : -1;
  double terms = kGammaTransition0(excess) + (kGammaTransition1(excess) + kGammaTransition2(excess) / a) / a;
  return erfc(sign * copysign(sqrt(exponent), excess)) / 2 + sign * exp(-exponent) / sqrt(2 * kPi * a) * terms;
}

inline double incomplete_gamma(double a, double x, bool is_upper) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == INFINITY))) return NAN;
  if (x == 0 || a == INFINITY) return is_upper;
  if (a == 0 || x == INFINITY) return !is_upper;
  if (a > 2000 && fabs(x - a) < kTransition * a) return by_expansion(a, x, is_upper);
  if (x > a + 2) return is_upper ? upper_by_fraction(a, x) : 1 - upper_by_fraction(a, x);
  if (!is_upper) return lower_by_series(a, x);
  return a < 1 ? upper_by_series(a, x) : 1 - lower_by_series(a, x);
}

inline double igamma(double a, double x) { return incomplete_gamma(a, x, false); }
inline double igammac(double a, double x) { return incomplete_gamma(a, x, true); }

}  // namespace rushlight::special
