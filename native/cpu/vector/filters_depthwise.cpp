// Depthwise convolution of images with their channels last, read where they lie. A strip of a row's outputs stays in
// registers, so that each input is loaded once for all the taps of a filter's row.
#include "cpu/vector/filters.h"

namespace rushlight::cpu::ISA::filters {
namespace {

// A task is a band of rows, which share most of their input.
constexpr int kStrip = 7;
constexpr Index kBandRows = 8;

// The strip that begins at `column`, down a band and through a run of channels.
template <int Taps, int Stride, bool kIsAtEdge>
[[gnu::noinline]] void convolve_strip(const PackedConvolution& convolution, Index image, Index top, Index bottom,
                                      Index column, Index first_channel, Index end_channel) {
  constexpr int kReach = (kStrip - 1) * Stride + Taps;
  const Images& input = convolution.input;
  const Output output = convolution.output;
  const Index step = input.step[kWidth], row_step = input.step[kHeight], height = input.shape[kHeight];
  const Index left = column * Stride - convolution.padding[kWidth], rows = convolution.weight.shape[kHeight];
  const Index out_width = convolution.out.shape[kWidth], count = std::min<Index>(out_width - column, kStrip);
  uint32_t inside = 0;
  for (int at = 0; at < kReach; ++at) inside |= (left + at >= 0 && left + at < input.shape[kWidth]) << at;
  for (Index channel = first_channel; channel < end_channel; channel += kVector) {
    const Index channels = output.channels - channel;
    const char* corner = input.data + image * input.step[kBatch] + left * step + channel * sizeof(float);
    const V bias = output.bias_at(channel, channels);
    for (Index row = top; row < bottom; ++row) {
      V sums[kStrip];
#pragma GCC unroll 8
      for (V& sum : sums) sum = bias;
      const Index origin = row * convolution.stride[kHeight] - convolution.padding[kHeight];
      for (Index y = std::max<Index>(origin, 0), end = std::min(origin + rows, height); y < end; ++y) {
        const float* filter = convolution.panel(channel / kVector) + (y - origin) * Taps * kVector;
        V weights[Taps];
#pragma GCC unroll 8
        for (int tap = 0; tap < Taps; ++tap) weights[tap] = load(filter + tap * kVector);
        const char* pixel = corner + y * row_step;
#pragma GCC unroll 32
        for (int at = 0; at < kReach; ++at, pixel += step) {
          asm("" : "+r"(pixel));  // Or GCC keeps a table of offsets on the stack.
          const float* from = reinterpret_cast<const float*>(pixel);
          V value = !kIsAtEdge ? load(from) : inside >> at & 1 ? load_some(from, channels) : V{};
#pragma GCC unroll 8
          for (int tap = 0; tap < Taps; ++tap)
            if (int place = (at - tap) / Stride; at >= tap && (at - tap) % Stride == 0 && place < kStrip)
              sums[place] = multiply_add(value, weights[tap], sums[place]);
        }
      }
      Index at = ((image * convolution.out.shape[kHeight] + row) * out_width + column) * output.channels + channel;
      if (!kIsAtEdge || (count == kStrip && channels >= kVector)) {
#pragma GCC unroll 8
        for (int place = 0; place < kStrip; ++place) output.write(at + place * output.channels, sums[place]);
      } else {
        alignas(64) float spilled[kStrip][kVector];
#pragma GCC unroll 8
        for (int place = 0; place < kStrip; ++place) store(spilled[place], sums[place]);
        convolution.output.write_ragged(at, spilled[0], kVector, count, std::min(channels, kVector));
      }
    }
  }
}

template <int Taps, int Stride>
void convolve_band(const PackedConvolution& convolution, Index image, Index top, Index bottom, Index first, Index end) {
  const Index width = convolution.out.shape[kWidth];
  for (Index column = first; column < end; column += kStrip) {
    Index left = column * Stride - convolution.padding[kWidth];
    bool is_inside =
        left >= 0 && left + (kStrip - 1) * Stride + Taps <= convolution.input.shape[kWidth] && column + kStrip <= width;
    Index channels = convolution.output.channels, whole = is_inside ? channels / kVector * kVector : 0;
    if (whole) convolve_strip<Taps, Stride, false>(convolution, image, top, bottom, column, 0, whole);
    if (whole < channels) convolve_strip<Taps, Stride, true>(convolution, image, top, bottom, column, whole, channels);
    if (column % (1024 * kStrip) == 1023 * kStrip) poll_signals();
  }
}

}  // namespace

bool convolve_depthwise(const PackedConvolution& convolution) {
  const Index taps = convolution.weight.shape[kWidth], stride = convolution.stride[kWidth];
  if (convolution.panels.narrow_group != 1 || convolution.input.dtype != DType::Float32 ||
      !convolution.input.is_interleaved() || std::ranges::max(convolution.dilation) > 1 || stride > 2 ||
      (taps != 3 && taps != 5 && taps != 7))
    return false;
  auto run_band = convolve_band<3, 1>;
  with_constant<3>(taps / 2, [&]<int Half>() {
    run_band = stride == 1 ? convolve_band<2 * Half + 1, 1> : convolve_band<2 * Half + 1, 2>;
  });
  const Index height = convolution.out.shape[kHeight], width = convolution.out.shape[kWidth];
  // An image of one row is a sequence, which threads share out by pieces.
  const Index piece = height > 1 ? width : 8 * kStrip, pieces = ceil_div(width, piece);
  const Index work_each = std::min(piece, width) * convolution.panels.count * (convolution.panels.depth + 16);
  parallel_for(convolution.out.shape[kBatch] * height * pieces, work_each, [&](Index begin, Index end) {
    for (Index at = begin, count; at < end; at += count) {
      Index row = at / pieces, first = at % pieces * piece, columns = std::min(piece, width - first);
      count = std::min({kBandRows, end - at, height - row % height});
      run_band(convolution, row / height, row % height, row % height + count, first, first + columns);
      convolution.output.activate(row * width + first, count * columns, 0, convolution.output.channels);
    }
  });
  return true;
}

}  // namespace rushlight::cpu::ISA::filters
