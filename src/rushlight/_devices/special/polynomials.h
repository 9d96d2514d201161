// Orthogonal polynomials. A degree is rounded toward zero, and a negative one gives 0.
#pragma once

#include "special/fit.h"

namespace rushlight::special {

// A high degree takes long, so the climb calls a `Pause` now and then, which may throw to end it.
struct NoPause {
  void operator()() const {}
};

// Climbs from 1 at degree 0 and `first` at degree 1. `next` takes a degree, its value, and the value before.
template <class Pause = NoPause, class Next>
double by_recurrence(double degree, double first, Next next) {
  if (!(fabs(degree) < INFINITY)) return NAN;
  if (degree < 1) return degree > -1;
  double before = 1, current = first;
  unsigned steps = 0;
  for (double k = 1; k + 1 <= degree && current == current; k += 1) {
    if (++steps % 4096 == 0) Pause{}();
    double following = next(k, current, before);
    before = current;
    current = following;
  }
  return current;
}

// The four kinds differ only in `first`, their polynomial of degree 1.
inline double chebyshev(double x, double degree, double first) {
  if (!(degree > 24))
    return by_recurrence(degree, first,
                         [x](double, double current, double before) { return 2 * x * current - before; });
  double n = trunc(degree), size = fabs(x), excess = x < 0 ? x - first : first - x, sign = x < 0 && is_odd(n) ? -1 : 1;
  if (size == 1) return sign * (1 + excess * n);
  double side = sqrt(fabs(1 - size)) * sqrt(1 + size);
  if (size < 1) return sign * (cos(n * acos(size)) + excess * sin(n * acos(size)) / side);
  return sign * cosh(n * acosh(size)) * (1 + excess * tanh(n * acosh(size)) / side);
}

// The weight is exp(-rate * x * x / 2): physicists take a rate of 2, and probabilists one of 1.
inline double hermite(double x, double degree, double rate) {
  return by_recurrence(degree, rate * x,
                       [=](double k, double current, double before) { return rate * (x * current - k * before); });
}

template <class Pause = NoPause>
double laguerre(double x, double degree) {
  return by_recurrence<Pause>(degree, 1 - x, [x](double k, double current, double before) {
    return ((2 * k + 1 - x) * current - k * before) / (k + 1);
  });
}

template <class Pause = NoPause>
double legendre(double x, double degree) {
  return by_recurrence<Pause>(degree, x, [x](double k, double current, double before) {
    return ((2 * k + 1) * x * current - k * before) / (k + 1);
  });
}

}  // namespace rushlight::special
