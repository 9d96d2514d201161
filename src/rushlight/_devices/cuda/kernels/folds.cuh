// The operations that reductions, scans and scatters combine elements with.
#pragma once

#include "primitives.cuh"

template <class T>
struct Sum {
  static T start() { return {}; }
  static T combine(T a, T b) { return math::add(a, b); }
};

template <class T>
struct Product {
  static T start() { return convert<T>(1); }
  static T combine(T a, T b) { return math::mul(a, b); }
};

template <class T>
struct Largest {
  static T start() { return bound<T, false>(); }
  static T combine(T a, T b) { return math::maximum(a, b); }
};

template <class T>
struct Smallest {
  static T start() { return bound<T, true>(); }
  static T combine(T a, T b) { return math::minimum(a, b); }
};

template <class T>
struct Placed {
  T value;
  Index position;
};

// An extreme and its position. NaN is the most extreme, and of equals the first or the last wins.
template <class T, bool kLargest, bool kLastWins>
struct Leader {
  static Placed<T> start() { return {bound<T, !kLargest>(), bound<Index, !kLastWins>()}; }
  static Placed<T> combine(Placed<T> a, Placed<T> b) {
    bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
    bool is_tie = a.value == b.value || (a_is_nan && b_is_nan);
    bool is_beyond = a_is_nan || (kLargest ? a.value > b.value : a.value < b.value);
    return (is_tie ? (a.position > b.position) == kLastWins : is_beyond) ? a : b;
  }
};
