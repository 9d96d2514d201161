// The derivatives of the logarithm of the gamma function, and Hurwitz's zeta function.
#pragma once

#include "special/fits.h"

namespace rushlight::special {

// From here on the asymptotic series are accurate.
constexpr double kAsymptotic = 10;

inline bool is_gamma_pole(double x) { return x <= 0 && x == floor(x); }

inline double digamma_of_positive(double x) {
  // The reciprocals that the recurrence steps over are summed as one fraction.
  double numerator = 0, denominator = 1;
  for (; x < kAsymptotic; x += 1) {
    numerator = numerator * x + denominator;
    denominator *= x;
  }
  double inverse = 1 / x, square = inverse * inverse;
  return log(x) - inverse / 2 - square * kDigammaTail(square) - numerator / denominator;
}

inline double digamma(double x) {
  if (x == 0) return -1 / x;
  if (is_gamma_pole(x)) return NAN;
  return x < 0 ? digamma_of_positive(1 - x) - kPi / tan(kPi * (x - rint(x))) : digamma_of_positive(x);
}

inline double trigamma_of_positive(double x) {
  double numerator = 0, denominator = 1;
  for (; x < kAsymptotic; x += 1) {
    numerator = numerator * (x * x) + denominator;
    denominator *= x * x;
  }
  double inverse = 1 / x, square = inverse * inverse;
  return inverse + square / 2 + inverse * square * kTrigammaTail(square) + numerator / denominator;
}

inline double trigamma(double x) {
  if (is_gamma_pole(x)) return INFINITY;
  if (x > 0) return trigamma_of_positive(x);
  double cosecant = kPi / sin(kPi * (x - rint(x)));
  return cosecant * cosecant - trigamma_of_positive(1 - x);
}

// For s > 1 and q > 0: the first terms one by one, and the rest by the Euler-Maclaurin formula.
inline double zeta_of_positive(double s, double q) {
  if (q == INFINITY) return 0;
  double total = 0, term = pow(q, -s);
  for (; q < s + 8; q += 1, term = pow(q, -s)) {
    total += term;
    if (term * (1 + q / (s - 1)) <= kEpsilon * total) return total;
  }
  double rest = q / (s - 1) + 0.5, inverse = 1 / q, factor = s * inverse;
  for (double bernoulli : kEulerMaclaurin.coefficients) {
    rest += bernoulli * factor;
    factor *= (s + 1) * inverse * (s + 2) * inverse;
    s += 2;
  }
  return total + term * rest;
}

// The sum of (q + k) ** -s over k = 0, 1, 2, ...
inline double zeta(double s, double q) {
  if (s != s || q != q || s < 1) return NAN;
  if (s == 1 || is_gamma_pole(q)) return INFINITY;
  if (q > 0) return zeta_of_positive(s, q);
  if (s != floor(s)) return NAN;
  double negative_terms = zeta_of_positive(s, ceil(q) - q) - zeta_of_positive(s, 1 - q);
  return zeta_of_positive(s, q - floor(q)) + (is_odd(s) ? -negative_terms : negative_terms);
}

inline double polygamma(double x, double n) {
  if (n < 2) return n == 0 ? digamma(x) : trigamma(x);
  double factorial = 1;
  for (double k = 2; k <= n && factorial < INFINITY; k += 1) factorial *= k;
  return (is_odd(n) ? factorial : -factorial) * zeta(n + 1, x);
}

}  // namespace rushlight::special
