// Arithmetic and elementary functions on complex numbers. The sign of a zero chooses the side of a branch cut.
#pragma once

#include "numbers.cuh"

#define COMPLEX_FUNCTION \
  template <Floating T>  \
  inline Complex<T>

COMPLEX_FUNCTION operator-(Complex<T> z) { return {-z.real, -z.imag}; }
COMPLEX_FUNCTION operator+(Complex<T> a, Complex<T> b) { return {a.real + b.real, a.imag + b.imag}; }
COMPLEX_FUNCTION operator-(Complex<T> a, Complex<T> b) { return {a.real - b.real, a.imag - b.imag}; }
COMPLEX_FUNCTION operator*(Complex<T> z, T factor) { return {z.real * factor, z.imag * factor}; }
COMPLEX_FUNCTION operator/(Complex<T> z, T divisor) { return {z.real / divisor, z.imag / divisor}; }
COMPLEX_FUNCTION operator*(Complex<T> a, Complex<T> b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

// Dividing through by the divisor's larger part avoids the overflow of its square.
COMPLEX_FUNCTION operator/(Complex<T> a, Complex<T> b) {
  if (b.real == 0 && b.imag == 0) return a / b.real;
  if (fabs(b.real) >= fabs(b.imag)) {
    T ratio = b.imag / b.real;
    return Complex<T>{a.real + a.imag * ratio, a.imag - a.real * ratio} / (b.real + b.imag * ratio);
  }
  T ratio = b.real / b.imag;
  return Complex<T>{a.real * ratio + a.imag, a.imag * ratio - a.real} / (b.real * ratio + b.imag);
}

template <Floating T>
inline bool operator==(Complex<T> a, Complex<T> b) {
  return a.real == b.real && a.imag == b.imag;
}

template <Floating T>
inline T abs(Complex<T> z) {
  return hypot(z.real, z.imag);
}

COMPLEX_FUNCTION conj(Complex<T> z) { return {z.real, -z.imag}; }
COMPLEX_FUNCTION times_i(Complex<T> z) { return {-z.imag, z.real}; }
COMPLEX_FUNCTION over_i(Complex<T> z) { return {z.imag, -z.real}; }

COMPLEX_FUNCTION sqrt(Complex<T> z) {
  if (fabs(z.imag) == INFINITY) return {INFINITY, z.imag};
  if (z.real == 0 && z.imag == 0) return {0, z.imag};
  T larger = sqrt(fabs(z.real) / 2 + abs(z / T(2))), smaller = fabs(z.imag) / (2 * larger);
  return {z.real < 0 ? smaller : larger, copysign(z.real < 0 ? larger : smaller, z.imag)};
}

COMPLEX_FUNCTION exp(Complex<T> z) {
  T size = exp(z.real);
  if (z.imag == 0) return {size, z.imag};
  if (z.real == INFINITY && !(fabs(z.imag) < INFINITY)) return {size, NAN};
  return size == 0 ? Complex<T>{} : Complex<T>{cos(z.imag), sin(z.imag)} * size;
}
COMPLEX_FUNCTION exp2(Complex<T> z) { return exp(z * T(0.6931471805599453)); }
COMPLEX_FUNCTION expm1(Complex<T> z) {
  T half_sine = sin(z.imag / 2);
  return {expm1(z.real) * cos(z.imag) - 2 * half_sine * half_sine, exp(z.real) * sin(z.imag)};
}

COMPLEX_FUNCTION log(Complex<T> z) { return {log(abs(z)), atan2(z.imag, z.real)}; }
COMPLEX_FUNCTION log2(Complex<T> z) { return log(z) * T(1.4426950408889634); }
COMPLEX_FUNCTION log10(Complex<T> z) { return log(z) * T(0.4342944819032518); }
COMPLEX_FUNCTION log1p(Complex<T> z) {
  auto [x, y] = z;
  return abs(z) < T(0.5) ? Complex<T>{log1p(x * (x + 2) + y * y) / 2, atan2(y, x + 1)} : log(Complex<T>{x + 1, y});
}

COMPLEX_FUNCTION pow(Complex<T> base, Complex<T> exponent) {
  if (exponent == Complex<T>{}) return {1, 0};
  return base == Complex<T>{} && exponent.real > 0 ? Complex<T>{} : exp(exponent * log(base));
}

COMPLEX_FUNCTION sinh(Complex<T> z) {
  return {sinh(z.real) * cos(z.imag), z.imag == 0 ? z.imag : cosh(z.real) * sin(z.imag)};
}
COMPLEX_FUNCTION cosh(Complex<T> z) {
  return {cosh(z.real) * cos(z.imag), z.imag == 0 ? z.imag : sinh(z.real) * sin(z.imag)};
}
COMPLEX_FUNCTION tanh(Complex<T> z) {
  T sine = sin(z.imag), cosine = cos(z.imag), rise = sinh(z.real);
  if (fabs(z.real) > 20) return {copysign(T(1), z.real), 4 * sine * cosine * exp(-2 * fabs(z.real))};
  return Complex<T>{rise * cosh(z.real), sine * cosine} / (rise * rise + cosine * cosine);
}
COMPLEX_FUNCTION sin(Complex<T> z) { return over_i(sinh(times_i(z))); }
COMPLEX_FUNCTION cos(Complex<T> z) { return cosh(times_i(z)); }
COMPLEX_FUNCTION tan(Complex<T> z) { return over_i(tanh(times_i(z))); }

// From the roots of the distances to the two branch points, which do not cancel.
COMPLEX_FUNCTION asin(Complex<T> z) {
  auto below = sqrt(Complex<T>{1 - z.real, -z.imag}), above = sqrt(Complex<T>{1 + z.real, z.imag});
  return {atan2(z.real, (below * above).real), asinh((conj(below) * above).imag)};
}
COMPLEX_FUNCTION acos(Complex<T> z) {
  auto below = sqrt(Complex<T>{1 - z.real, -z.imag}), above = sqrt(Complex<T>{1 + z.real, z.imag});
  return {2 * atan2(below.real, above.real), asinh((conj(above) * below).imag)};
}
COMPLEX_FUNCTION acosh(Complex<T> z) {
  auto below = sqrt(Complex<T>{z.real - 1, z.imag}), above = sqrt(Complex<T>{z.real + 1, z.imag});
  return {asinh((conj(below) * above).real), 2 * atan2(below.imag, above.real)};
}
COMPLEX_FUNCTION asinh(Complex<T> z) { return over_i(asin(times_i(z))); }
COMPLEX_FUNCTION atanh(Complex<T> z) { return (log1p(z) - log1p(-z)) / T(2); }
COMPLEX_FUNCTION atan(Complex<T> z) { return over_i(atanh(times_i(z))); }

#undef COMPLEX_FUNCTION
