// The special functions in this folder are plain scalar code on doubles, with no containers, so any device can run
// them.
#pragma once

#include <math.h>

namespace rushlight::special {

constexpr double kPi = 3.141592653589793, kEpsilon = 0x1p-53;

// A polynomial in `(x - center) * scale`, from the constant term on.
template <class T, int N>
struct Fit {
  T center, scale, coefficients[N];

  // The terms go in four separate chains, which quarters the latency.
  T operator()(T x) const {
    T t = (x - center) * scale, square = t * t, fourth = square * square, chains[4] = {};
#pragma GCC unroll 64
    for (int at = N - 1; at >= 0; --at)
      chains[at % 4] = at + 4 < N ? chains[at % 4] * fourth + coefficients[at] : coefficients[at];
    return chains[0] + (chains[1] * t + (chains[2] + chains[3] * t) * square);
  }
};

inline bool is_odd(double whole) { return floor(whole / 2) != whole / 2; }

}  // namespace rushlight::special
