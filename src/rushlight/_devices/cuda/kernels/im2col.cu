// im2col and col2im, on contiguous images. The matrix has a row for each channel and tap, and a column for
// each sample and place. Where each channel is convolved alone, a kernel takes the weights and needs no such matrix.
#include "walk.cuh"

template <int kRank>
struct Shape {
  Divisor samples, channels;
  Index all_places, all_taps;
  struct {
    Divisor pixels, places, stride;
    Index taps, padding, dilation;
  } axes[kRank];
};

// Takes the innermost coordinate off a position.
template <class Offset>
inline Offset peel(Offset& position, const Divisor& length) {
  Offset whole = position;
  position = length.divide(whole);
  return whole - position * static_cast<Offset>(length.size);
}

// Calls `visit(element)` for each tap of a window, from the axis `kAxis` inwards.
template <int kAxis, class T, class Offset, int kRank, class Visit>
inline void for_taps(const T* images, Offset pixel, bool is_inside, const Array<Offset, kRank>& corner,
                     const Shape<kRank>& shape, Visit visit) {
  if constexpr (kAxis == kRank) {
    visit(is_inside ? images[pixel] : T{});
  } else {
    Offset size = shape.axes[kAxis].pixels.size, gap = shape.axes[kAxis].dilation, at = corner[kAxis];
    for (int taps = shape.axes[kAxis].taps; taps; --taps, at += gap) {
      bool fits = is_inside && at >= 0 && at < size;
      for_taps<kAxis + 1>(images, fits ? pixel * size + at : 0, fits, corner, shape, visit);
    }
  }
}

// A thread has one channel of one window. With `kWeighs`, `out` gets the convolved images.
template <class T, class Offset, int kRank, bool kWeighs>
__global__ void im2col(T* __restrict__ out, const T* __restrict__ images, const T* weight, const T* bias,
                       Shape<kRank> shape, Offset count) {
  if (thread_number() >= count) return;
  Offset rest = thread_number(), taps = shape.all_taps, pitch = shape.samples.size * shape.all_places;
  Array<Offset, kRank> corner;
#pragma unroll
  for (int axis = kRank - 1; axis >= 0; --axis)
    corner[axis] = peel(rest, shape.axes[axis].places) * shape.axes[axis].stride.size - shape.axes[axis].padding;
  if constexpr (kWeighs) {
    Offset plane = rest, channel = peel(rest, shape.channels);
    Computed<T> total = bias ? widen(bias[channel]) : 0;
    weight += channel * taps;
    for_taps<0>(images, plane, true, corner, shape, [&](T element) { total += widen(element) * widen(*weight++); });
    out[thread_number()] = convert<T>(total);
  } else {
    Offset sample = peel(rest, shape.samples), channel = rest, plane = sample * shape.channels.size + channel;
    T* cell = out + thread_number() + channel * (taps - 1) * pitch;
    for_taps<0>(images, plane, true, corner, shape, [&](T element) { *cell = element, cell += pitch; });
  }
}

// Calls `visit(row, column)` for each cell that stands for one pixel, from the axis `kAxis` inwards.
template <int kAxis, class Offset, int kRank, class Visit>
inline void for_cells(Offset row, Offset column, const Array<Offset, kRank>& pixel, const Shape<kRank>& shape,
                      Visit visit) {
  if constexpr (kAxis == kRank) {
    visit(row, column);
  } else {
    Offset taps = shape.axes[kAxis].taps, places = shape.axes[kAxis].places.size, gap = shape.axes[kAxis].dilation;
    for (Offset tap = 0, start = pixel[kAxis]; tap < taps && start >= 0; ++tap, start -= gap)
      if (Offset place = start; !peel(place, shape.axes[kAxis].stride) && place < places)
        for_cells<kAxis + 1>(row * taps + tap, column * places + place, pixel, shape, visit);
  }
}

// A thread has one channel of one pixel. With `kWeighs`, `input` holds convolved images.
template <class T, class Offset, int kRank, bool kWeighs>
__global__ void col2im(T* images, const T* input, const T* weight, const T* bias, Shape<kRank> shape, Offset count) {
  if (thread_number() >= count) return;
  Offset rest = thread_number(), pitch = shape.samples.size * shape.all_places;
  Array<Offset, kRank> pixel;
#pragma unroll
  for (int axis = kRank - 1; axis >= 0; --axis)
    pixel[axis] = peel(rest, shape.axes[axis].pixels) + shape.axes[axis].padding;
  Offset plane = rest, channel = peel(rest, shape.channels), sample = rest;
  Computed<T> total = bias ? widen(bias[channel]) : 0;
  for_cells<0>(channel, kWeighs ? plane : sample, pixel, shape, [&](Offset row, Offset column) {
    total += kWeighs ? widen(input[column]) * widen(weight[row]) : widen(input[row * pitch + column]);
  });
  images[thread_number()] = convert<T>(total);
}
