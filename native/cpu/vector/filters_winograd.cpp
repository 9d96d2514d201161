// Winograd's minimal filtering F(4x4, 3x3): 36 products for a tile of 16 outputs, where the direct method takes 144.
//
// Transformed filters would take four times the memory and its bandwidth, so they are made as they are needed, a few at
// a time in the first-level cache. The points 0, ±5/8, ±3/2 and infinity round less than the usual whole numbers.
#include <atomic>

#include "cpu/vector/filters.h"

namespace rushlight::cpu::ISA::filters {
namespace {

constexpr int kSide = 6, kOutputs = 4, kPoints = kSide * kSide;
constexpr Index kBlock = kVector == 16 ? 16 : 32;  // The channels that are multiplied at a time.
constexpr Index kMostTiles = 64, kMostBytes = 3 << 20;
constexpr double kNear = 0.625, kFar = 1.5;

RUSHLIGHT_INLINE V add_scaled(V sum, double factor, V value) { return multiply_add(splat<V>(factor), value, sum); }

RUSHLIGHT_INLINE std::array<V, kSide> transform_input(auto at) {
  constexpr double kA = kNear * kNear, kB = kFar * kFar;
  V d1 = at(1), d2 = at(2), d3 = at(3), d4 = at(4);
  V near_even = add_scaled(d4, -kB, d2), near_odd = add_scaled(d3, -kB, d1);
  V far_even = add_scaled(d4, -kA, d2), far_odd = add_scaled(d3, -kA, d1);
  return {add_scaled(add_scaled(d4, -kA - kB, d2), kA * kB, at(0)),
          add_scaled(near_even, kNear, near_odd),
          add_scaled(near_even, -kNear, near_odd),
          add_scaled(far_even, kFar, far_odd),
          add_scaled(far_even, -kFar, far_odd),
          add_scaled(add_scaled(at(5), -kA - kB, d3), kA * kB, d1)};
}

// The filter as a polynomial, at each point. Lagrange's denominators are left to the output's transform.
RUSHLIGHT_INLINE std::array<V, kSide> transform_filter(V g0, V g1, V g2) {
  V near = add_scaled(g0, kNear * kNear, g2), far = add_scaled(g0, kFar * kFar, g2);
  return {g0,
          add_scaled(near, kNear, g1),
          add_scaled(near, -kNear, g1),
          add_scaled(far, kFar, g1),
          add_scaled(far, -kFar, g1),
          g2};
}

RUSHLIGHT_INLINE std::array<V, kOutputs> transform_output(auto at) {
  constexpr double kA = kNear * kNear, kB = kFar * kFar, kN = 1 / (2 * kA * (kA - kB)), kF = 1 / (2 * kB * (kB - kA));
  V near_even = at(1) + at(2), near_odd = at(1) - at(2), far_even = at(3) + at(4), far_odd = at(3) - at(4);
  return {add_scaled(add_scaled(at(0) * float(1 / (kA * kB)), kN, near_even), kF, far_even),
          add_scaled(near_odd * float(kN * kNear), kF * kFar, far_odd),
          add_scaled(near_even * float(kN * kA), kF * kB, far_even),
          add_scaled(add_scaled(at(5), kN * kA * kNear, near_odd), kF * kB * kFar, far_odd)};
}

template <int Vectors>
using TransformedRow = V[kSide][kBlock * Vectors + 1];

// One row of the points, for `depth` channels of a panel that is `width` wide.
template <int Row, int Vectors>
void transform_filters(TransformedRow<Vectors>& to, const float* filters, Index width, Index depth) {
  for (Index channel = 0; channel < depth; ++channel, filters += 9 * width) {
#pragma GCC unroll 2
    for (int vector = 0; vector < Vectors; ++vector) {
      auto column = [&](int x) __attribute__((always_inline)) {
        const float* top = filters + x * width + vector * kVector;
        return transform_filter(load(top), load(top + 3 * width), load(top + 6 * width))[Row];
      };
      auto points = transform_filter(column(0), column(1), column(2));
#pragma GCC unroll 6
      for (int point = 0; point < kSide; ++point) to[point][channel * Vectors + vector] = points[point];
    }
  }
}

template <int Height, int Vectors>
RUSHLIGHT_INLINE void multiply_strip(V* totals, const float* inputs, const V* filters, Index depth, bool is_first,
                                     Upcoming& upcoming) {
  V sums[Height][Vectors] = {};
  for (Index channel = 0; channel < depth; ++channel) {
    add_products(sums, reinterpret_cast<const float*>(filters + channel * Vectors),
                 [&](int row) __attribute__((always_inline)) { return splat<V>(inputs[row * kBlock + channel]); });
    upcoming.fetch();
  }
#pragma GCC unroll 16
  for (int at = 0; at < Height * Vectors; ++at)
    totals[at] = is_first ? sums[at / Vectors][at % Vectors] : sums[at / Vectors][at % Vectors] + totals[at];
}

// A run of tiles. A group's inputs lie as [block of channels][point][tile][channel], and a panel's sums as
// [point][tile][output].
class Tiles {
 public:
  Tiles(const PackedConvolution& convolution, Index first, Index count)
      : convolution_(convolution),
        channels_(convolution.weight.shape[kChannel]),
        count_(count),
        input_pitch_(staggered(count * kBlock, sizeof(float))),
        sum_pitch_(2 * count + 1),
        inputs_(ceil_div(channels_, kBlock) * kPoints * input_pitch_ * sizeof(float)),
        sums_(kPoints * sum_pitch_ * sizeof(V)),
        zeros_(convolution.input.shape[kChannel] * sizeof(float)) {
    std::fill_n(zeros_.as<float>(), convolution.input.shape[kChannel], 0.f);
    for (Index at = 0; at < count; ++at) locate(tiles_[at], first + at);
  }

  // False if a sum is not finite.
  bool run(Index begin, Index end) const {
    for (Index panel = begin; panel < end; ++panel) {
      if (panel == begin || panel % convolution_.panels.per_group == 0)
        read_inputs(convolution_.inputs_of(panel).first);
      const Channels outputs = convolution_.outputs_of(panel);
      outputs.count > kVector ? multiply<2>(panel) : multiply<1>(panel);
      if (!write_outputs(outputs)) return false;
      if (count_ * channels_ > kGrain / 16 || panel % 64 == 63) poll_signals();
    }
    const Index first = convolution_.outputs_of(begin).first, count = convolution_.outputs_of(end - 1).end() - first;
    for (const Tile& tile : std::span(tiles_, convolution_.output.program ? count_ : 0))
      for (Index y = 0; y < tile.rows; ++y)
        convolution_.output.activate(tile.pixel + y * convolution_.out.shape[kWidth], tile.columns, first, count);
    return true;
  }

 private:
  struct Tile {
    Index pixel, rows, columns;  // Of the output.
    const float* inputs[kSide][kSide];
  };

  void locate(Tile& tile, Index at) const {
    const Images& input = convolution_.input;
    const Index height = convolution_.out.shape[kHeight], width = convolution_.out.shape[kWidth];
    const Index down = ceil_div(height, kOutputs), across = ceil_div(width, kOutputs);
    const Index image = at / across / down, top = at / across % down * kOutputs, left = at % across * kOutputs;
    tile.pixel = (image * height + top) * width + left;
    tile.rows = std::min<Index>(kOutputs, height - top), tile.columns = std::min<Index>(kOutputs, width - left);
    for (int row = 0; row < kSide; ++row) {
      for (int column = 0; column < kSide; ++column) {
        Index y = top + row - convolution_.padding[kHeight], x = left + column - convolution_.padding[kWidth];
        bool is_inside = y >= 0 && y < input.shape[kHeight] && x >= 0 && x < input.shape[kWidth];
        Index offset = image * input.step[kBatch] + y * input.step[kHeight] + x * input.step[kWidth];
        tile.inputs[row][column] = is_inside ? reinterpret_cast<float*>(input.data + offset) : zeros_.as<float>();
      }
    }
  }

  [[gnu::noinline]] void read_inputs(Index first_channel) const {
    const Index channels = channels_, pitch = input_pitch_;
    for (Index tile = 0; tile < count_; ++tile) {
      auto &pixels = tiles_[tile].inputs, &upcoming = tiles_[std::min(tile + 1, count_ - 1)].inputs;
      for (Index done = 0, channel = first_channel; done < channels; done += kVector, channel += kVector) {
        // The next tile shares its first two columns with this one.
        for (int at = 0; at < kSide * kOutputs; ++at)
          __builtin_prefetch(upcoming[at / kOutputs][2 + at % kOutputs] + channel, 0, 2);
        std::array<V, kSide> rows[kSide];
#pragma GCC unroll 6
        for (int y = 0; y < kSide; ++y)
          rows[y] = transform_input(
              [&](int x) __attribute__((always_inline)) { return load_some(pixels[y][x] + channel, channels - done); });
        float* to = inputs_.as<float>() + done / kBlock * kPoints * pitch + tile * kBlock + done % kBlock;
#pragma GCC unroll 6
        for (int x = 0; x < kSide; ++x) {
          auto points = transform_input([&](int y) __attribute__((always_inline)) { return rows[y][x]; });
#pragma GCC unroll 6
          for (int y = 0; y < kSide; ++y) store(to + (y * kSide + x) * pitch, points[y]);
        }
      }
    }
  }

  template <int Vectors>
  [[gnu::noinline]] void multiply(Index panel) const {
    constexpr int kMostHeight = Vectors == 1 ? 12 : kTileHeight;
    TransformedRow<Vectors> transformed;
    const Index strips = ceil_div(count_, kMostHeight), low = count_ / strips, high_strips = count_ % strips;
    const Index width = convolution_.panels.width;
    const float* inputs = inputs_.as<float>();
    for (Index done = 0; done < channels_; done += kBlock) {
      const Index depth = std::min(kBlock, channels_ - done);
      const float* filters = convolution_.panel(panel) + done * 9 * width;
      Upcoming upcoming{reinterpret_cast<const char*>(filters + depth * 9 * width),
                        ceil_div(9 * width * sizeof(float), kPoints * strips)};
      V* sums = sums_.as<V>();
      for (int row = 0; row < kSide; ++row) {
        with_constant<kSide>(
            row + 1, [&]<int Next>() { transform_filters<Next - 1, Vectors>(transformed, filters, width, depth); });
        for (int column = 0; column < kSide; ++column, inputs += input_pitch_, sums += sum_pitch_) {
          for (Index strip = 0, tile = 0, height; strip < strips; ++strip, tile += height) {
            height = low + (strip < high_strips);
            with_constant<kMostHeight>(height, [&]<int Height>() __attribute__((always_inline)) {
              multiply_strip<Height, Vectors>(sums + tile * Vectors, inputs + tile * kBlock, transformed[column], depth,
                                              !done, upcoming);
            });
          }
        }
      }
    }
  }

  [[gnu::noinline]] bool write_outputs(Channels outputs) const {
    const Output output = convolution_.output;
    const Index pitch = sum_pitch_, row_pitch = convolution_.out.shape[kWidth] * output.channels;
    const V* sums = sums_.as<V>();
    V spoilt = {};
    for (const Tile& tile : std::span(tiles_, count_)) {
      for (Index channel = outputs.first; channel < outputs.end(); channel += kVector, ++sums) {
        const Index channels = std::min(outputs.end() - channel, kVector);
        std::array<V, kOutputs> columns[kSide];
#pragma GCC unroll 6
        for (int x = 0; x < kSide; ++x)
          columns[x] =
              transform_output([&](int y) __attribute__((always_inline)) { return sums[(y * kSide + x) * pitch]; });
        const V bias = output.bias_at(channel, channels);
        for (Index y = 0; y < tile.rows; ++y) {
          auto values = transform_output([&](int x) __attribute__((always_inline)) { return columns[x][y]; });
          spoilt = add_scaled(spoilt, 0, (values[0] + values[1]) + (values[2] + values[3]));
          Index at = tile.pixel * output.channels + y * row_pitch + channel;
          for (V& value : values) value += bias;
          if (tile.columns == kOutputs && channels == kVector) {
            for (int x = 0; x < kOutputs; ++x, at += output.channels) {
              __builtin_prefetch(output.data + at + 2 * kOutputs * output.channels, 1);
              if (output.residual) __builtin_prefetch(output.residual + at + 2 * kOutputs * output.channels);
              output.write(at, values[x]);
            }
          } else {
            auto spilled = values;
            convolution_.output.write_ragged(at, reinterpret_cast<float*>(spilled.data()), kVector, tile.columns,
                                             channels);
          }
        }
      }
    }
    return !any(spoilt != spoilt);
  }

  const PackedConvolution& convolution_;
  const Index channels_, count_, input_pitch_, sum_pitch_;  // The last is in vectors.
  const Scratch inputs_, sums_, zeros_;
  Tile tiles_[kMostTiles];
};

// It depends on one image's size, and not on the batch's.
bool is_worthwhile(const PackedConvolution& convolution, Index tiles_each) {
  const Images &input = convolution.input, &weight = convolution.weight;
  return weight.shape[kHeight] == 3 && weight.shape[kWidth] == 3 && std::ranges::max(convolution.stride) == 1 &&
         std::ranges::max(convolution.dilation) == 1 && input.dtype == DType::Float32 && input.is_interleaved() &&
         std::min(weight.shape[kChannel], weight.shape[kBatch]) >= 16 && convolution.out.area() >= 8 * tiles_each + 12;
}

}  // namespace

// An infinity or a NaN would spread through its tile, so if any turns up, the direct method starts again.
bool convolve_by_winograd(const PackedConvolution& convolution) {
  const PerAxis& shape = convolution.out.shape;
  const Index tiles_each = ceil_div(shape[kHeight], kOutputs) * ceil_div(shape[kWidth], kOutputs);
  if (!is_worthwhile(convolution, tiles_each)) return false;
  const Index tiles = shape[kBatch] * tiles_each, channels = convolution.weight.shape[kChannel];
  const Index panels = convolution.panels.count, threads = thread_count();
  Index runs = ceil_div(tiles, std::clamp<Index>(kMostBytes / (kPoints * channels * sizeof(float)), 16, kMostTiles));
  // Each run of tiles transforms all the filters, and each split of the panels all the inputs.
  Index splits = tiles >= threads * kMostTiles / 2 ? 1 : std::min(panels, threads / std::gcd(runs, threads));
  runs = std::min(tiles, round_up(runs * splits, threads) / splits);
  std::atomic<bool> is_finite = true;
  parallel_for(runs * splits, tiles / runs * kPoints * channels * 2 * panels / splits, [&](Index begin, Index end) {
    for (Index task = begin; task < end && is_finite; ++task) {
      Index run = task % runs, split = task / runs, first = run * tiles / runs;
      if (!Tiles(convolution, first, (run + 1) * tiles / runs - first)
               .run(split * panels / splits, (split + 1) * panels / splits))
        is_finite = false;
    }
  });
  return is_finite;
}

}  // namespace rushlight::cpu::ISA::filters
