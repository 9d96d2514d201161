// Sums that stay in range. Each keeps scaled totals beside the plain one, so that no second pass has to wait for it.
#pragma once

#include "primitives.cuh"

// Times this, finite numbers have a finite sum.
constexpr float kShrink = 0x1p-64f;

template <class T>
struct LongSum {
  using Real = decltype(math::abs(T{}));
  T plain, shrunk;

  static LongSum of(T value) { return {value, value * Real(kShrink)}; }
  LongSum with(LongSum other) const { return {math::add(plain, other.plain), math::add(shrunk, other.shrunk)}; }
  T mean(Index count, Real scale = 1) const {
    if (math::abs(plain) < INFINITY) return plain * scale / Real(count);
    return shrunk * scale / (Real(count) * kShrink);
  }
};

// The mean of some elements times `scale`, which is a power of two that brings the largest near 1.
template <class T>
struct Location {
  T scale, centre;
};

template <class T>
struct Extent {
  LongSum<T> sum;
  T low, high;

  static Extent none() { return {{}, INFINITY, -INFINITY}; }
  static Extent of(T value) { return {LongSum<T>::of(value), value, value}; }
  Extent with(Extent other) const { return {sum.with(other.sum), fmin(low, other.low), fmax(high, other.high)}; }

  // Without `centres` the mean counts as zero. The scale suits `floor` too, as if that were an element.
  Location<T> locate(Index count, bool centres, T floor) const {
    constexpr int kReach = sizeof(T) == 4 ? 126 : 1022;
    if (centres && low == high && sum.shrunk == sum.shrunk) return {1, low};
    T peak = fmax(fmax(-low, high), floor);
    T scale = peak > 0 && peak < INFINITY ? ldexp(T(1), -least(most(ilogb(peak), -kReach), kReach)) : 1;
    return {scale, centres ? sum.mean(count, scale) : 0};
  }
};

// Blue's algorithm, for the norms of order 1 and 2.
template <class T, int kOrder>
struct PowerSum {
  static constexpr T kGrowth = sizeof(T) == 4 ? 0x1p96 : 0x1p768;
  static constexpr T kShortest = sizeof(T) == 4 ? 0x1p-42 : 0x1p-480, kLongest = sizeof(T) == 4 ? 0x1p50 : 0x1p480;
  T plain, shrunk, grown;

  static T power(T value) { return kOrder == 1 ? fabs(value) : value * value; }
  static T root(T total) { return kOrder == 1 ? total : sqrt(total); }
  static PowerSum of(T value) { return {power(value), power(value * (1 / kGrowth)), power(value * kGrowth)}; }
  PowerSum with(PowerSum other) const { return {plain + other.plain, shrunk + other.shrunk, grown + other.grown}; }

  // The norm times `scale`, which is 1 if the norm is ordinary, and otherwise brings it as near to 1 as it may.
  T length(T& scale) const {
    bool is_long = root(plain) > kLongest, is_short = root(plain) < kShortest && grown > 0;
    scale = is_long ? 1 / kGrowth : is_short ? kGrowth : 1;
    T found = root(is_long ? shrunk : is_short ? grown : plain);
    if (is_long ? found >= 1 : !is_short || found <= 1) return found;
    T step = ldexp(T(1), -ilogb(found));
    scale *= step;
    return found * step;
  }
};
