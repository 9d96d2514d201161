// The samplers that draw until a candidate is accepted. A `Source` has the functions `next_unit` and `next_normal`.
#pragma once

#include <math.h>

namespace rushlight::special {

// A candidate of transformed rejection (Hörmann, 1993): a uniform number bent into the shape of a bell.
struct Candidate {
  double value;
  double margin;  // The distance of the uniform number from the nearer end.
  double height;  // The second uniform number, which decides.

  template <class Source>
  Candidate(Source& source, double a, double b, double centre) {
    double u = next_unit(source) - 0.5;
    height = next_unit(source);
    margin = 0.5 - fabs(u);
    value = floor((2 * a / margin + b) * u + centre);
  }

  double log_height_under_hat(double a, double b, double area) const {
    return log(height * area / (a / (margin * margin) + b));
  }
};

constexpr double kLeastMeanForRejection = 10;

template <class Source>
double poisson(Source& source, double rate) {
  if (rate == 0 || rate == INFINITY) return rate;
  if (rate < kLeastMeanForRejection) {
    double arrivals = 0, limit = exp(-rate);
    for (double product = next_unit(source); product > limit; product *= next_unit(source)) ++arrivals;
    return arrivals;
  }
  double b = 0.931 + 2.53 * sqrt(rate), a = -0.059 + 0.02483 * b;
  double area = 1.1239 + 1.1328 / (b - 3.4), sure_height = 0.9277 - 3.6224 / (b - 2);
  while (true) {
    Candidate drawn(source, a, b, rate + 0.43);
    double k = drawn.value;
    if (drawn.margin >= 0.07 && drawn.height <= sure_height) return k;
    if (k < 0 || (drawn.margin < 0.013 && drawn.height > drawn.margin)) continue;
    if (drawn.log_height_under_hat(a, b, area) <= k * log(rate) - rate - lgamma(k + 1)) return k;
  }
}

template <class Source>
double binomial(Source& source, double trials, double chance) {
  if (trials <= 0 || chance <= 0) return 0;
  if (chance >= 1) return trials;
  if (!(trials * chance < INFINITY)) return trials * chance;
  if (chance > 0.5) return trials - binomial(source, trials, 1 - chance);
  if (trials * chance < kLeastMeanForRejection) {
    // The waits between successes are geometric.
    double successes = 0, used = 0, log_failure = log1p(-chance);
    while ((used += ceil(log(next_unit(source)) / log_failure)) <= trials) ++successes;
    return successes;
  }
  double deviation = sqrt(trials * chance * (1 - chance)), mode = floor((trials + 1) * chance);
  double b = 1.15 + 2.53 * deviation, a = -0.0873 + 0.0248 * b + 0.01 * chance;
  double area = (2.83 + 5.1 / b) * deviation, sure_height = 0.92 - 4.2 / b;
  auto log_orders = [=](double k) { return lgamma(k + 1) + lgamma(trials - k + 1); };
  while (true) {
    Candidate drawn(source, a, b, trials * chance + 0.5);
    double k = drawn.value;
    if (k < 0 || k > trials) continue;
    if (drawn.margin >= 0.07 && drawn.height <= sure_height) return k;
    double log_ratio = log_orders(mode) - log_orders(k) + (k - mode) * log(chance / (1 - chance));
    if (drawn.log_height_under_hat(a, b, area) <= log_ratio) return k;
  }
}

// The method of Marsaglia and Tsang (2000): the cube of a shifted normal number.
template <class Source>
double gamma(Source& source, double shape) {
  if (!(shape > 0)) return shape == 0 ? 0 : NAN;
  if (shape < 1) {
    double shrink = pow(1 - next_unit(source), 1 / shape);
    return shrink * gamma(source, shape + 1);
  }
  // A third in single precision gives the last digits that PyTorch has for the same seed.
  double centre = shape - 1.0f / 3, width = 1 / sqrt(9 * centre);
  while (true) {
    double normal = next_normal(source), root = 1 + width * normal;
    if (root <= 0) continue;
    double cube = root * root * root, square = normal * normal, height = 1 - next_unit(source);
    if (height < 1 - 0.0331 * square * square || log(height) < square / 2 + centre * (1 - cube + log(cube)))
      return centre * cube;
  }
}

// How fast a gamma sample `x` moves with its `shape` while its quantile stays. `gap` is log(x) - digamma(shape + 1).
inline double gamma_slope(double shape, double x, double gap) {
  if (!(shape > 0) || !(fabs(shape + x) < INFINITY)) return NAN;
  if (x == 0) return 0;
  if (shape > 4000) return (x == shape ? 1 : x * log1p((x - shape) / shape) / (x - shape)) * (1 + 1 / (6 * shape));
  if (x < shape + 3) {
    // The lower incomplete gamma function's series, and its derivative.
    double term = 1, harmonic = 0, total = gap;
    for (double next = shape + 1; term > 1e-17; ++next) {
      double inverse = 1 / next;
      term *= x * inverse;
      harmonic += inverse;
      total += term * (gap - harmonic);
    }
    return -x / shape * total;
  }
  // The upper one's continued fraction, and its derivative.
  double depth = ceil(28 + 3 * sqrt(shape)), fraction = x + 2 * depth + 1 - shape, change = -1;
  for (double n = depth; n > 0; --n) {
    double inverse = 1 / fraction, quotient = n * (shape - n) * inverse;
    change = (n - quotient * change) * inverse - 1;
    fraction = x + 2 * n - 1 - shape + quotient;
  }
  return x / fraction * (gap + 1 / shape - change / fraction);
}

}  // namespace rushlight::special
