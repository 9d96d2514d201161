// Bessel functions of orders 0 and 1, and the Airy function.
#pragma once

#include "special/fits.h"

namespace rushlight::special {

// From here on, the Bessel functions are computed as waves.
constexpr double kWaveStart = 5;

// For order 0 these are J and Y; for order 1 they are -Y and J.
struct Wave {
  double real, imaginary;
};

// exp(i * (x - pi / 4)) * (level + i * drift / x) * sqrt(2 / (pi * x))
template <class Level, class Drift>
Wave wave(double x, const Level& level, const Drift& drift) {
  if (x == INFINITY) return {0, 0};
  double inverse = 1 / x, p = level(inverse * inverse), q = drift(inverse * inverse) * inverse;
  double sum = sin(x) + cos(x), difference = sin(x) - cos(x), size = sqrt(inverse / kPi);
  return {(p * sum - q * difference) * size, (p * difference + q * sum) * size};
}

inline double bessel_j0(double x) {
  return fabs(x) < kWaveStart ? kJ0Near(x * x) : wave(fabs(x), kWave0Level, kWave0Drift).real;
}

inline double bessel_j1(double x) {
  if (fabs(x) < kWaveStart) return x * kJ1Near(x * x);
  return copysign(1.0, x) * wave(fabs(x), kWave1Level, kWave1Drift).imaginary;
}

inline double bessel_y0(double x) {
  if (x < kWaveStart) return kY0Near(x * x) + 2 / kPi * log(x) * kJ0Near(x * x);
  return wave(x, kWave0Level, kWave0Drift).imaginary;
}

inline double bessel_y1(double x) {
  if (x == 0) return -INFINITY;
  if (x < kWaveStart) return x * kY1Near(x * x) + 2 / kPi * (x * log(x) * kJ1Near(x * x) - 1 / x);
  return -wave(x, kWave1Level, kWave1Drift).real;
}

// The modified functions of the second kind, times exp(x).
inline double k0e(double x) {
  return x < 2 ? (kK0Near(x * x) + log(x) * kK0Logarithm(x * x)) * exp(x) : kK0Far(1 / x) / sqrt(x);
}

inline double k1e(double x) {
  if (x == 0) return INFINITY;
  return x < 2 ? (kK1Near(x * x) / x + x * log(x) * kK1Logarithm(x * x)) * exp(x) : kK1Far(1 / x) / sqrt(x);
}

inline double airy_ai(double x) {
  if (x >= -4 && x <= 2) return x < 0 ? kAiryLeft(x) : kAiryRight(x);
  double root = sqrt(fabs(x)), distance = 2 * fabs(x) * root / 3, inverse = 1 / distance, square = inverse * inverse;
  if (x > 0) return kAiryDecay(inverse) * exp(-distance) / sqrt(root);
  return kAiryAmplitude(square) * cos(distance - kPi / 4 + inverse * kAiryPhase(square)) / sqrt(root);
}

}  // namespace rushlight::special
