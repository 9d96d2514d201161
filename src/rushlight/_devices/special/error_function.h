// The tails of the error function and of its inverse.
#pragma once

#include "special/fits.h"

namespace rushlight::special {

// erfc(x) * exp(x * x)
inline double erfcx(double x) {
  double inverse = 1 / (fabs(x) + 4), tail = kScaledErfc(inverse) * inverse;
  return x < 0 ? 2 * exp(x * x) - tail : tail;
}

// erfinv(x) / x, where w = -log(1 - x * x) is beyond the range of `kErfinvDouble`.
inline double erfinv_tail_ratio(double w) {
  if (w == INFINITY) return w;
  double log_w = log(w);
  return sqrt(w) * (log_w < 3.5 ? kErfinvTail(log_w) : kErfinvFarTail(log_w));
}

}  // namespace rushlight::special
