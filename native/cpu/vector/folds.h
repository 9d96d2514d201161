// The operations of reductions, and the loops that walk and fold a run of elements.
#pragma once

#include "cpu/loops.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {

// The sum of the first or the second powers of the magnitudes of floats. Only zeros give a sum of zero.
Fold sum_of_powers(int order, DType dtype);

struct Itself {
  template <class V>
  RUSHLIGHT_INLINE V operator()(V value) const {
    return value;
  }
};

struct Sum {
  template <class T>
  static constexpr T kIdentity{0};
  template <class V>
  RUSHLIGHT_INLINE V operator()(V a, V b) const {
    return a + b;
  }
};

struct Prod {
  template <class T>
  static constexpr T kIdentity{1};
  template <class V>
  RUSHLIGHT_INLINE V operator()(V a, V b) const {
    return times(a, b);
  }
};

// NaN beats every number.
template <bool kLargest>
struct Extreme {
  template <class T, class Limits = std::numeric_limits<T>>
  static constexpr T kIdentity = Limits::has_infinity ? (kLargest ? -Limits::infinity() : Limits::infinity())
                                                      : (kLargest ? Limits::min() : Limits::max());
  template <class V>
  RUSHLIGHT_INLINE V operator()(V a, V b) const {
    return b != b ? b : extreme<kLargest>(b, a);
  }
  template <class T>
  RUSHLIGHT_INLINE static bool beats(T challenger, T holder) {
    return (holder == holder) & !(kLargest ? challenger <= holder : challenger >= holder);
  }
};
using Max = Extreme<true>;
using Min = Extreme<false>;

// Calls `visit(offset, lanes in use)`.
template <class T>
RUSHLIGHT_INLINE void each_vector(Index length, auto visit) {
  Index done = 0;
  for (; done + kLanes<T> <= length; done += kLanes<T>) visit(done, Index{kLanes<T>});
  if (done < length) visit(done, length - done);
}

// Folds `Term` of each element, which must leave the identity as it is.
template <class Operation, class Term = Itself, class T>
RUSHLIGHT_INLINE T fold_run(const T* values, Index count) {
  constexpr Operation combine;
  constexpr T kIdentity = Operation::template kIdentity<T>;
  constexpr Index kWidth = kLanes<T>;
  Vec<T> total = splat<Vec<T>>(kIdentity);
  Index done = 0;
  if (count >= 4 * kWidth) {
    Vec<T> chains[4] = {total, total, total, total};
    auto at = [&](int vector) { return Term{}(load(values + done + vector * kWidth)); };
    // Combining pairs first halves the length of the chains, and so their latency and their error.
    for (; done + 8 * kWidth <= count; done += 8 * kWidth)
      for (int chain = 0; chain < 4; ++chain)
        chains[chain] = combine(chains[chain], combine(at(2 * chain), at(2 * chain + 1)));
    if (done + 4 * kWidth <= count) {
      for (int chain = 0; chain < 4; ++chain) chains[chain] = combine(chains[chain], at(chain));
      done += 4 * kWidth;
    }
    total = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  }
  for (; done < count; done += kWidth)
    total = combine(total, Term{}(load_some(values + done, count - done, kIdentity)));
  return fold_lanes(total, combine);
}

}  // namespace rushlight::cpu::ISA
