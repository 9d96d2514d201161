// The primitives that `_devices/special` computes, in double precision as on the CPU.
#pragma once

#include "primitives.cuh"
#include "special/bessel.h"
#include "special/error_function.h"
#include "special/incomplete_gamma.h"
#include "special/polynomials.h"

namespace math {

namespace special = rushlight::special;
using special::airy_ai, special::chebyshev, special::erfcx, special::hermite, special::igamma, special::igammac,
    special::k0e, special::k1e, special::laguerre, special::legendre, special::polygamma, special::zeta;

UNARY(Floating, j0, special::bessel_j0(a))
UNARY(Floating, j1, special::bessel_j1(a))
UNARY(Floating, y0, special::bessel_y0(a))
UNARY(Floating, y1, special::bessel_y1(a))

inline double i0e(double x) {
  double size = fabs(x);
  return size < 8 ? special::kI0Near(x * x) * exp(-size) : special::kI0Far(1 / size) / sqrt(size);
}

inline double i1e(double x) {
  double size = fabs(x);
  return size < 8 ? x * special::kI1Near(x * x) * exp(-size) : copysign(special::kI1Far(1 / size) / sqrt(size), x);
}

template <Floating T>
inline T erfinv_ratio(T w) {
  if (w > 5) return special::erfinv_tail_ratio(w);
  if constexpr (sizeof(T) == 4) return special::kErfinvFloat(w);
  else return special::kErfinvDouble(w);
}

template <Integer T>
inline uint64_t gcd(T a, T b) {
  uint64_t larger = abs(a), smaller = abs(b);
  while (smaller) {
    uint64_t rest = larger % smaller;
    larger = smaller;
    smaller = rest;
  }
  return larger;
}

}  // namespace math
