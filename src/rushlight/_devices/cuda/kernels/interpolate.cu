// Resizing along one dimension, and sampling an image at a grid of points.
#include "atomics.cuh"
#include "walk.cuh"

template <class T, class Weight, class Offset>
__global__ void resample(T* out, const T* input, const Index* positions, const Weight* weights, Divisor inner,
                         Divisor length, Index input_length, Index taps, Offset count) {
  if (thread_number() >= count) return;
  Offset at = thread_number(), row = inner.divide(at), line = length.divide(row);
  const T* source = input + (line * input_length - row) * inner.size + at;
  Weight total = 0;
  for (Index tap = (row - line * length.size) * taps, end = tap + taps; tap < end; ++tap)
    if (weights[tap] != 0) total += weights[tap] * source[positions[tap] * inner.size];
  out[at] = convert<T>(Floating<T> ? total : least<Weight>(most<Weight>(total + Weight(0.5), 0), 255));
}

enum Padding { kZeros, kBorder, kReflection };

// A pixel of -1 is outside the image.
template <class T>
struct Tap {
  Index pixel;
  T weight;
};

// One axis of an image.
struct Ruler {
  Index size, order, padding, aligns_corners;

  template <class T>
  T low() const {
    return aligns_corners ? 0 : T(-0.5);
  }

  // Brings a position into the image, and keeps `slope` its derivative.
  template <class T>
  T confine(T x, T& slope) const {
    if (padding == kZeros) return x;
    if (T span = size - aligns_corners; padding == kReflection && span) {
      T distance = fabs(x - low<T>()), folded = distance - floor(distance / (2 * span)) * (2 * span);
      if ((x < low<T>()) != (folded > span)) slope = -slope;
      x = (folded > span ? 2 * span - folded : folded) + low<T>();
    }
    if (!(x > 0 && x < size - 1)) slope = 0;
    return x > 0 ? least<T>(x, size - 1) : 0;
  }

  template <int kTaps, class T>
  Array<Tap<T>, kTaps> locate(T coordinate) const {
    // Each tap's weight as a cubic in the distance past the pixel before the point, for 1, 2 and 4 taps.
    constexpr T kCubics[7][4] = {
        {1}, {1, -1}, {0, 1}, {0, -0.75, 1.5, -0.75}, {1, 0, -2.25, 1.25}, {0, 0.75, 1.5, -1.25}, {0, 0, -0.75, 0.75}};
    T slope = T(size - aligns_corners) / 2, x = (coordinate + 1) * slope + low<T>(), unused = 0;
    if (kTaps < 4) x = confine(x, slope);  // A cubic's taps are confined one by one.
    T before = kTaps == 1 ? rint(x) : floor(x);
    Array<Tap<T>, kTaps> taps;
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      T position = kTaps < 4 ? before + tap : confine(before + (tap - 1), unused), weight = 0;
#pragma unroll
      for (int power = kTaps - 1; power >= 0; --power) {
        T term = kCubics[kTaps - 1 + tap][power];
        for (int done = 0; done < order; ++done) term *= (power - done) * slope;
        if (power >= order) weight = power == kTaps - 1 ? term : weight * (x - before) + term;
      }
      taps[tap] = {position >= 0 && position <= size - 1 ? static_cast<Index>(position) : -1, weight};
    }
    return taps;
  }
};

// Calls `visit(pixel, weight)` for each corner around a point, from the axis `kAxis` down.
template <int kAxis, class T, int kTaps, int kRank, class Visit>
inline void for_corners(Tap<T> outer, const Array<Array<Tap<T>, kTaps>, kRank>& taps, const Array<Ruler, kRank>& rulers,
                        Visit visit) {
  if constexpr (kAxis < 0) {
    visit(outer.pixel, outer.weight);
  } else {
#pragma unroll
    for (Tap<T> tap : taps[kAxis].items) {
      Index pixel = outer.pixel < 0 || tap.pixel < 0 ? -1 : outer.pixel * rulers[kAxis].size + tap.pixel;
      for_corners<kAxis - 1>(Tap<T>{pixel, outer.weight * tap.weight}, taps, rulers, visit);
    }
  }
}

// A thread has one point, in every `parts`-th channel. The rulers run from the innermost axis, as coordinates do.
template <class T, int kRank, int kTaps, bool kTransposed>
__global__ void sample_grid(T* samples, T* image, const T* grid, Array<Ruler, kRank> rulers, Index batch,
                            Index channels, Index parts, Index points) {
  Index point = thread_number() % points, part = thread_number() / points, sample = part / parts;
  if (sample >= batch) return;
  Array<Array<Tap<T>, kTaps>, kRank> taps;
#pragma unroll
  for (int axis = 0; axis < kRank; ++axis)
    taps[axis] = rulers[axis].template locate<kTaps>(grid[(sample * points + point) * kRank + axis]);
  for (Index plane = sample * channels + part % parts; plane < (sample + 1) * channels; plane += parts) {
    T value = kTransposed ? samples[plane * points + point] : 0;
    for_corners<kRank - 1>(Tap<T>{plane, 1}, taps, rulers, [&](Index pixel, T weight) {
      if (!kTransposed) value += (pixel < 0 ? 0 : image[pixel]) * weight;
      else if (pixel >= 0) atomic_add(image + pixel, value * weight);
    });
    if (!kTransposed) samples[plane * points + point] = value;
  }
}
