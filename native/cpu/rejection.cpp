// Rejection sampling. The samplers work in double precision, element after element.
#include "cpu/families.h"
#include "cpu/mersenne_twister.h"
#include "cpu/plan.h"
#include "special/samplers.h"

namespace rushlight::cpu {
namespace {

void random_by_rejection(const Array& state, const Array& out, std::string_view law,
                         const std::vector<Array>& parameters) {
  if (parameters.size() != (law == "binomial" ? 2 : 1)) fail(PyExc_RuntimeError, "wrong parameters for '", law, "'");
  Index count = out.numel();
  double *values = elements<double>(out, count), *first = elements<double>(parameters.front(), count),
         *last = elements<double>(parameters.back(), count);
  auto fill = [&](auto sample) {
    Twister::draw_from(state, 64 * count, [&](Twister& twister) {
      SignalPoll poll;
      for (Index at = 0; at < count; ++at, poll.note(64)) values[at] = sample(twister, at);
    });
  };
  if (law == "poisson") {
    for (Index at = 0; at < count; ++at)
      if (!(first[at] >= 0)) fail(PyExc_RuntimeError, "the rate must not be negative, got ", first[at]);
    fill([=](Twister& twister, Index at) { return special::poisson(twister, first[at]); });
  } else if (law == "binomial") {
    fill([=](Twister& twister, Index at) { return special::binomial(twister, first[at], last[at]); });
  } else if (law == "gamma") {
    fill([=](Twister& twister, Index at) { return special::gamma(twister, first[at]); });
  } else {
    fail(PyExc_ValueError, "there is no sampler for '", law, "'");
  }
}

void gamma_sample_slopes(const Array& out, const Array& shapes, const Array& samples, const Array& gaps) {
  Index count = out.numel();
  double *slopes = elements<double>(out, count), *shape = elements<double>(shapes, count),
         *x = elements<double>(samples, count), *gap = elements<double>(gaps, count);
  parallel_for(count, 200, [=](Index begin, Index end) {
    for (Index at = begin; at < end; ++at) slopes[at] = special::gamma_slope(shape[at], x[at], gap[at]);
  });
}

}  // namespace

RUSHLIGHT_KERNELS(rejection) {
  module.def<random_by_rejection>("random_by_rejection");
  module.def<gamma_sample_slopes>("gamma_sample_slopes");
}

}  // namespace rushlight::cpu
