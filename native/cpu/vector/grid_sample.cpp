// Grid sampling: interpolates an image at arbitrary points, one to a lane.
#include "cpu/families.h"
#include "cpu/threads.h"
#include "cpu/vector/elementary.h"

namespace rushlight::cpu::ISA {
namespace {

enum Padding : Index { kZeros, kBorder, kReflection };
constexpr Index kMostCorners = 16, kStrip = 256;

// Each tap's weight as a cubic in the distance past the pixel before the point, for 1, 2 and 4 taps.
constexpr double kWeights[7][4] = {
    {1}, {1, -1}, {0, 1}, {0, -0.75, 1.5, -0.75}, {1, 0, -2.25, 1.25}, {0, 0.75, 1.5, -1.25}, {0, 0, -0.75, 0.75}};

// The pixels that a vector of points reads. An offset of -1 is outside the image.
template <class T>
struct Corner {
  Mask<Vec<T>> offset;
  Vec<T> weight;
};

template <class T>
struct Ruler {
  using V = Vec<T>;
  using Offsets = Mask<V>;

  Ruler() = default;
  Ruler(Index size, Index stride, Index taps, Index padding, bool align_corners, Index order)
      : stride(stride),
        taps(taps),
        padding(padding),
        order(order),
        last(size - 1),
        low(align_corners ? 0 : -0.5),
        span(size - align_corners) {
    for (Index tap = 0; tap < taps; ++tap) {
      std::copy_n(kWeights[taps - 1 + tap], 4, cubics[tap]);
      for (Index done = 0; done < order; ++done)
        for (int power = 0; power < 4; ++power)
          cubics[tap][power] = power < 3 ? cubics[tap][power + 1] * (power + 1) : 0;
    }
  }

  // Brings positions into the image, and keeps `slope` their derivative.
  RUSHLIGHT_INLINE V confine(V x, V& slope) const {
    if (padding == kZeros) return x;
    if (padding == kReflection && span) {
      V distance = math::abs(x - low), folded = distance - to_integer<kDown>(distance / (2 * span)) * (2 * span);
      slope = (x < low) != (folded > span) ? -slope : slope;
      x = (folded > span ? 2 * span - folded : folded) + low;
    }
    slope = (x > 0) & (x < last) ? slope : V{};
    return x > 0 ? math::at_most(x, last) : V{};
  }

  RUSHLIGHT_INLINE void locate(V coordinate, Corner<T>* found) const {
    V slope = splat<V>(span / 2), x = (coordinate + 1) * slope + low, unused{};
    // A cubic's taps are confined one by one.
    if (taps < 4) x = confine(x, slope);
    V before = taps == 1 ? to_integer<kToEven>(x) : to_integer<kDown>(x), t = x - before;
    for (Index tap = 0; tap < taps; ++tap) {
      V position = taps < 4 ? before + T(tap) : confine(before + T(tap - 1), unused),
        weight = splat<V>(cubics[tap][taps - 1]);
      for (Index power = taps - 1; power--;) weight = multiply_add(weight, t, splat<V>(cubics[tap][power]));
      for (Index done = 0; done < order; ++done) weight *= slope;
      Offsets inside = (position >= 0) & (position <= last);
      found[tap] = {(__builtin_convertvector(inside ? position : V{}, Offsets) * Lane<Offsets>(stride)) | ~inside,
                    weight};
    }
  }

  Index stride, taps, padding, order;
  T last, low, span, cubics[4][4];
};

template <class T>
struct Sampler {
  using V = Vec<T>;
  T *samples, *image;
  const T* grid;
  Index channels, points, pixels, axes, corners = 1;
  Ruler<T> rulers[3] = {};

  void locate(const T* coordinates, Index lanes, Corner<T>* found) const {
    found[0] = {Mask<V>{}, splat<V>(1)};
    for (Index axis = 0, count = 1; axis < axes; count *= rulers[axis++].taps) {
      Corner<T> taps[4];
      rulers[axis].locate(make_lanes<V>([&](Index at) { return coordinates[std::min(at, lanes - 1) * axes + axis]; }),
                          taps);
      for (Index tap = rulers[axis].taps; tap--;)
        for (Index at = 0; at < count; ++at)
          found[tap * count + at] = {
              (found[at].offset + taps[tap].offset) | ((found[at].offset | taps[tap].offset) < 0),
              found[at].weight * taps[tap].weight};
    }
  }

  // Calls `visit(samples, plane of the image, corners, lanes in use)` for a strip of points in some channels.
  RUSHLIGHT_INLINE void each(Index sample, Index first, Index first_channel, Index end_channel, auto visit) const {
    Corner<T> found[kStrip / kLanes<T> * kMostCorners];
    Index count = std::min(kStrip, points - first);
    for (Index at = 0; at < count; at += kLanes<T>)
      locate(grid + (sample * points + first + at) * axes, count - at, found + at / kLanes<T> * corners);
    for (Index plane = sample * channels + first_channel; plane < sample * channels + end_channel; ++plane)
      for (Index at = 0; at < count; at += kLanes<T>)
        visit(samples + plane * points + first + at, image + plane * pixels, found + at / kLanes<T> * corners,
              count - at);
  }

  void read(Index batch) const {
    Index strips = ceil_div(points, kStrip);
    parallel_for(batch * strips, std::min(kStrip, points) * (channels + 2) * corners * 2, [&](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        each(task / strips, task % strips * kStrip, 0, channels,
             [&](T* out, const T* plane, Corner<T>* found, Index lanes) {
               V sum{};
               for (Corner<T>* corner = found; corner < found + corners; ++corner) {
                 Mask<V> inside = corner->offset >= 0, offsets = corner->offset & inside;
                 V values = make_lanes<V>([&](int at) { return plane[offsets[at]]; });
                 sum = multiply_add(inside ? values : V{}, corner->weight, sum);
               }
               store_some(out, sum, lanes);
             });
      }
    });
  }

  void add(Index batch) const {
    constexpr Index kChannels = 16;
    Index parts = ceil_div(channels, kChannels);
    parallel_for(batch * parts, points * std::min(kChannels, channels) * corners * 4, [&](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        for (Index first = 0, channel = task % parts * kChannels; first < points; first += kStrip) {
          poll_signals();
          each(task / parts, first, channel, std::min(channels, channel + kChannels),
               [&](const T* in, T* plane, Corner<T>* found, Index lanes) {
                 for (Corner<T>* corner = found; corner < found + corners; ++corner)
                   for (Index at = 0; at < std::min<Index>(lanes, kLanes<T>); ++at)
                     if (corner->offset[at] >= 0) plane[corner->offset[at]] += in[at] * corner->weight[at];
               });
        }
      }
    });
  }
};

void sample_grid(const Array& samples, const Array& image, const Array& grid, Index taps, Index padding,
                 bool align_corners, const Dims& orders, bool transposed) {
  Index axes = orders.size();
  bool fits = (axes == 2 || axes == 3) && (taps == 1 || taps == 2 || (taps == 4 && axes == 2));
  for (const Array* each : {&samples, &image, &grid})
    fits = fits && each->ndim() == axes + 2 && each->shape[0] == image.shape[0] && each->dtype == image.dtype &&
           each->is_contiguous();
  if (!fits || samples.shape[1] != image.shape[1] || grid.shape[axes + 1] != axes ||
      samples.numel() * axes != grid.numel() * image.shape[1])
    fail(PyExc_RuntimeError, "the kernel cannot sample ", image.shape, " at ", grid.shape, " to give ", samples.shape);
  if (!samples.numel()) return;
  Index batch = image.shape[0], channels = image.shape[1], pixels = image.numel() / (batch * channels);
  if (!pixels || pixels > INT32_MAX) fail(PyExc_RuntimeError, "cannot sample an image of ", pixels, " pixels");
  dispatch(kFloats, image.dtype, [&]<class T>() {
    Sampler<T> sampler{samples.as<T>(), image.as<T>(), grid.as<T>(), channels, samples.numel() / (batch * channels),
                       pixels,          axes};
    for (Index axis = 0, stride = 1; axis < axes; stride *= image.shape[axes + 1 - axis++]) {
      Index size = image.shape[axes + 1 - axis];
      if (size > Index{1} << std::numeric_limits<T>::digits)
        fail(PyExc_RuntimeError, image.dtype, " coordinates cannot tell ", size, " pixels apart");
      sampler.rulers[axis] = {size, stride, taps, padding, align_corners, orders[axis]};
      sampler.corners *= taps;
    }
    transposed ? sampler.add(batch) : sampler.read(batch);
  });
}

}  // namespace

RUSHLIGHT_KERNELS(grid_sample) { def_replayable<sample_grid>(module, "sample_grid"); }

}  // namespace rushlight::cpu::ISA
