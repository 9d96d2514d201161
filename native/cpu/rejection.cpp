// The samplers that draw until a candidate is accepted. They work in double precision, element after element.
#include "cpu/families.h"
#include "cpu/threads.h"
#include "cpu/twister.h"

namespace rushlight::cpu {
namespace {

// A candidate of transformed rejection (Hörmann, 1993): a uniform number bent into the shape of a bell.
struct Candidate {
  double value;
  double margin;  // The distance of the uniform number from the nearer end.
  double height;  // The second uniform number, which decides.

  Candidate(Twister& twister, double a, double b, double centre) {
    double u = next_unit(twister) - 0.5;
    height = next_unit(twister);
    margin = 0.5 - std::abs(u);
    value = std::floor((2 * a / margin + b) * u + centre);
  }

  double log_height_under_hat(double a, double b, double area) const {
    return std::log(height * area / (a / (margin * margin) + b));
  }
};

constexpr double kLeastMeanForRejection = 10;

double poisson(Twister& twister, double rate) {
  if (rate == 0 || std::isinf(rate)) return rate;
  if (rate < kLeastMeanForRejection) {
    double arrivals = 0, limit = std::exp(-rate);
    for (double product = next_unit(twister); product > limit; product *= next_unit(twister)) ++arrivals;
    return arrivals;
  }
  double b = 0.931 + 2.53 * std::sqrt(rate), a = -0.059 + 0.02483 * b;
  double area = 1.1239 + 1.1328 / (b - 3.4), sure_height = 0.9277 - 3.6224 / (b - 2);
  while (true) {
    Candidate drawn(twister, a, b, rate + 0.43);
    double k = drawn.value;
    if (drawn.margin >= 0.07 && drawn.height <= sure_height) return k;
    if (k < 0 || (drawn.margin < 0.013 && drawn.height > drawn.margin)) continue;
    if (drawn.log_height_under_hat(a, b, area) <= k * std::log(rate) - rate - std::lgamma(k + 1)) return k;
  }
}

double binomial(Twister& twister, double trials, double chance) {
  if (trials <= 0 || chance <= 0) return 0;
  if (chance >= 1) return trials;
  if (!std::isfinite(trials * chance)) return trials * chance;
  if (chance > 0.5) return trials - binomial(twister, trials, 1 - chance);
  if (trials * chance < kLeastMeanForRejection) {
    // The waits between successes are geometric.
    double successes = 0, used = 0, log_failure = std::log1p(-chance);
    while ((used += std::ceil(std::log(next_unit(twister)) / log_failure)) <= trials) ++successes;
    return successes;
  }
  double deviation = std::sqrt(trials * chance * (1 - chance)), mode = std::floor((trials + 1) * chance);
  double b = 1.15 + 2.53 * deviation, a = -0.0873 + 0.0248 * b + 0.01 * chance;
  double area = (2.83 + 5.1 / b) * deviation, sure_height = 0.92 - 4.2 / b;
  auto log_orders = [=](double k) { return std::lgamma(k + 1) + std::lgamma(trials - k + 1); };
  while (true) {
    Candidate drawn(twister, a, b, trials * chance + 0.5);
    double k = drawn.value;
    if (k < 0 || k > trials) continue;
    if (drawn.margin >= 0.07 && drawn.height <= sure_height) return k;
    double log_ratio = log_orders(mode) - log_orders(k) + (k - mode) * std::log(chance / (1 - chance));
    if (drawn.log_height_under_hat(a, b, area) <= log_ratio) return k;
  }
}

// The method of Marsaglia and Tsang (2000): the cube of a shifted normal number.
double gamma(Twister& twister, double shape) {
  if (!(shape > 0)) return shape == 0 ? 0 : NAN;
  if (shape < 1) {
    double shrink = std::pow(1 - next_unit(twister), 1 / shape);
    return shrink * gamma(twister, shape + 1);
  }
  // A third in single precision gives the last digits that PyTorch has for the same seed.
  double centre = shape - 1.0f / 3, width = 1 / std::sqrt(9 * centre);
  while (true) {
    double normal = next_normal(twister), root = 1 + width * normal;
    if (root <= 0) continue;
    double cube = root * root * root, square = normal * normal, height = 1 - next_unit(twister);
    if (height < 1 - 0.0331 * square * square || std::log(height) < square / 2 + centre * (1 - cube + std::log(cube)))
      return centre * cube;
  }
}

// How fast a gamma sample `x` moves with its `shape` while its quantile stays. `gap` is log(x) - digamma(shape + 1).
double gamma_slope(double shape, double x, double gap) {
  if (!(shape > 0) || !std::isfinite(shape + x)) return NAN;
  if (x == 0) return 0;
  if (shape > 4000) return (x == shape ? 1 : x * std::log1p((x - shape) / shape) / (x - shape)) * (1 + 1 / (6 * shape));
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
  double depth = std::ceil(28 + 3 * std::sqrt(shape)), fraction = x + 2 * depth + 1 - shape, change = -1;
  for (double n = depth; n > 0; --n) {
    double inverse = 1 / fraction, quotient = n * (shape - n) * inverse;
    change = (n - quotient * change) * inverse - 1;
    fraction = x + 2 * n - 1 - shape + quotient;
  }
  return x / fraction * (gap + 1 / shape - change / fraction);
}

double* doubles(const Array& array, const Array& model) {
  if (array.dtype != DType::Float64 || !array.is_contiguous() || array.shape != model.shape)
    fail(PyExc_RuntimeError, "the kernel expects contiguous tensors of ", DType::Float64, " and shape ", model.shape);
  return array.as<double>();
}

void random_by_rejection(const Array& state, const Array& out, std::string_view law,
                         const std::vector<Array>& parameters) {
  if (parameters.size() != (law == "binomial" ? 2 : 1)) fail(PyExc_RuntimeError, "wrong parameters for '", law, "'");
  Twister& twister = Twister::in(state);
  double *values = doubles(out, out), *first = doubles(parameters.front(), out),
         *last = doubles(parameters.back(), out);
  Index count = out.numel();
  if (law == "poisson") {
    for (Index at = 0; at < count; ++at)
      if (!(first[at] >= 0)) fail(PyExc_RuntimeError, "the rate must not be negative, got ", first[at]);
    for (Index at = 0; at < count; ++at) values[at] = poisson(twister, first[at]);
  } else if (law == "binomial") {
    for (Index at = 0; at < count; ++at) values[at] = binomial(twister, first[at], last[at]);
  } else if (law == "gamma") {
    for (Index at = 0; at < count; ++at) values[at] = gamma(twister, first[at]);
  } else {
    fail(PyExc_ValueError, "there is no sampler for '", law, "'");
  }
}

void gamma_sample_slopes(const Array& out, const Array& shapes, const Array& samples, const Array& gaps) {
  double *slopes = doubles(out, out), *shape = doubles(shapes, out), *x = doubles(samples, out),
         *gap = doubles(gaps, out);
  parallel_for(out.numel(), 200, [=](Index begin, Index end) {
    for (Index at = begin; at < end; ++at) slopes[at] = gamma_slope(shape[at], x[at], gap[at]);
  });
}

}  // namespace

RUSHLIGHT_KERNELS(rejection) {
  module.def<random_by_rejection>("random_by_rejection");
  module.def<gamma_sample_slopes>("gamma_sample_slopes");
}

}  // namespace rushlight::cpu
