// Winograd's minimal filtering F(4x4, 3x3): 36 products for a tile of 16 outputs, where the direct method takes 144.
//
// Transformed filters would take four times the memory and its bandwidth, so they are made as they are needed, a few at
// a time in the first-level cache. The points 0, ±5/8, ±3/2 and infinity round less than the usual whole numbers.
#include <atomic>

#include "cpu/vector/filters.h"

namespace rushlight::cpu::ISA::filters {
namespace {

constexpr int kSide = 6, kOutputs = 4, kPoints = kSide * kSide;
constexpr Index kPanel = 2 * kVector;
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

// One row of the points, for `depth` channels of a panel, as [point][channel][output].
template <int Row>
void transform_filters(float* to, const float* filters, Index depth) {
  for (Index channel = 0; channel < depth; ++channel, filters += 9 * kPanel, to += kPanel) {
#pragma GCC unroll 2
    for (Index half = 0; half < kPanel; half += kVector) {
      auto column = [&](int x) __attribute__((always_inline)) {
        const float* top = filters + x * kPanel + half;
        return transform_filter(load(top), load(top + 3 * kPanel), load(top + 6 * kPanel))[Row];
      };
      auto points = transform_filter(column(0), column(1), column(2));
#pragma GCC unroll 6
      for (int point = 0; point < kSide; ++point) store(to + point * (kBlock * kPanel + kVector) + half, points[point]);
    }
  }
}

template <int Height>
RUSHLIGHT_INLINE void multiply_strip(float* totals, const float* inputs, const float* filters, Index depth,
                                     bool is_first, Upcoming& upcoming) {
  V sums[Height][2] = {};
  for (Index channel = 0; channel < depth; ++channel) {
    add_products(sums, filters + channel * kPanel,
                 [&](int row) __attribute__((always_inline)) { return splat<V>(inputs[row * kBlock + channel]); });
    upcoming.fetch();
  }
#pragma GCC unroll 16
  for (int at = 0; at < 2 * Height; ++at, totals += kVector)
    store(totals, is_first ? sums[at / 2][at % 2] : sums[at / 2][at % 2] + load(totals));
}

// A run of tiles. Their inputs lie as [block of channels][point][tile][channel], and their sums as
// [point][tile][output].
class Tiles {
 public:
  Tiles(const PackedConvolution& convolution, Index first, Index count)
      : convolution_(convolution),
        channels_(convolution.input.shape[kChannel]),
        first_(first),
        count_(count),
        input_pitch_(staggered(count * kBlock, sizeof(float))),
        sum_pitch_(staggered(count * kPanel, sizeof(float))),
        inputs_(ceil_div(channels_, kBlock) * kPoints * input_pitch_ * sizeof(float)),
        sums_(kPoints * sum_pitch_ * sizeof(float)) {}

  // False if a sum is not finite.
  bool run(Index begin, Index end) const {
    read_inputs();
    for (Index panel = begin; panel < end; ++panel) {
      poll_signals();
      multiply(panel);
      if (!write_outputs(panel)) return false;
    }
    const Output& output = convolution_.output;
    for (Index tile = 0; tile < count_ && output.program; ++tile) {
      Place place = place_of(tile);
      for (Index y = 0; y < place.rows; ++y)
        output.activate(place.pixel + y * convolution_.out.shape[kWidth], place.columns, begin * kPanel,
                        std::min(end * kPanel, output.channels) - begin * kPanel);
    }
    return true;
  }

 private:
  struct Place {
    Index image, top, left, pixel, rows, columns;
  };

  Place place_of(Index tile) const {
    const Index height = convolution_.out.shape[kHeight], width = convolution_.out.shape[kWidth];
    const Index down = ceil_div(height, kOutputs), across = ceil_div(width, kOutputs), row = (first_ + tile) / across;
    Index image = row / down, top = row % down * kOutputs, left = (first_ + tile) % across * kOutputs;
    return {image,
            top,
            left,
            (image * height + top) * width + left,
            std::min<Index>(kOutputs, height - top),
            std::min<Index>(kOutputs, width - left)};
  }

  [[gnu::noinline]] void read_inputs() const {
    const Images& input = convolution_.input;
    const Index channels = channels_, pitch = input_pitch_;
    Scratch zeros(channels * sizeof(float));
    std::fill_n(zeros.as<float>(), channels, 0.f);
    for (Index tile = 0; tile < count_; ++tile) {
      Place place = place_of(tile);
      const float* pixels[kSide][kSide];
      for (int row = 0; row < kSide; ++row) {
        for (int column = 0; column < kSide; ++column) {
          Index y = place.top + row - convolution_.padding[kHeight],
                x = place.left + column - convolution_.padding[kWidth];
          bool is_inside = y >= 0 && y < input.shape[kHeight] && x >= 0 && x < input.shape[kWidth];
          Index offset = place.image * input.step[kBatch] + y * input.step[kHeight] + x * input.step[kWidth];
          pixels[row][column] = is_inside ? reinterpret_cast<float*>(input.data + offset) : zeros.as<float>();
        }
      }
      for (Index channel = 0; channel < channels; channel += kVector) {
        // What the tile to the right adds.
        for (int at = 0; at < kSide * kOutputs; ++at)
          __builtin_prefetch(reinterpret_cast<const char*>(pixels[at / kOutputs][2 + at % kOutputs] + channel) +
                                 kOutputs * input.step[kWidth],
                             0, 2);
        std::array<V, kSide> rows[kSide];
#pragma GCC unroll 6
        for (int y = 0; y < kSide; ++y)
          rows[y] = transform_input([&](int x) __attribute__((always_inline)) {
            return load_some(pixels[y][x] + channel, channels - channel);
          });
        float* to = inputs_.as<float>() + channel / kBlock * kPoints * pitch + tile * kBlock + channel % kBlock;
#pragma GCC unroll 6
        for (int x = 0; x < kSide; ++x) {
          auto points = transform_input([&](int y) __attribute__((always_inline)) { return rows[y][x]; });
#pragma GCC unroll 6
          for (int y = 0; y < kSide; ++y) store(to + (y * kSide + x) * pitch, points[y]);
        }
      }
    }
  }

  [[gnu::noinline]] void multiply(Index panel) const {
    alignas(64) float transformed[kSide][kBlock * kPanel + kVector];
    const Index strips = ceil_div(count_, kTileHeight), low = count_ / strips, high_strips = count_ % strips;
    const float* inputs = inputs_.as<float>();
    for (Index done = 0; done < channels_; done += kBlock) {
      const Index depth = std::min(kBlock, channels_ - done);
      const float* filters = convolution_.panel(panel) + done * 9 * kPanel;
      Upcoming upcoming{reinterpret_cast<const char*>(filters + depth * 9 * kPanel),
                        ceil_div(9 * kPanel * sizeof(float), kPoints * strips)};
      float* sums = sums_.as<float>();
      for (int row = 0; row < kSide; ++row) {
        with_constant<kSide>(row + 1, [&]<int Next>() { transform_filters<Next - 1>(transformed[0], filters, depth); });
        for (int column = 0; column < kSide; ++column, inputs += input_pitch_, sums += sum_pitch_) {
          for (Index strip = 0, tile = 0, height; strip < strips; ++strip, tile += height) {
            height = low + (strip < high_strips);
            with_constant<kTileHeight>(height, [&]<int Height>() __attribute__((always_inline)) {
              multiply_strip<Height>(sums + tile * kPanel, inputs + tile * kBlock, transformed[column], depth, !done,
                                     upcoming);
            });
          }
        }
      }
    }
  }

  [[gnu::noinline]] bool write_outputs(Index panel) const {
    const Output output = convolution_.output;
    const Index pitch = sum_pitch_, row_pitch = convolution_.out.shape[kWidth] * output.channels;
    V spoilt = {};
    for (Index tile = 0; tile < count_; ++tile) {
      const Place place = place_of(tile);
      for (Index half = 0; half < kPanel && panel * kPanel + half < output.channels; half += kVector) {
        const Index channel = panel * kPanel + half, channels = output.channels - channel;
        const float* sums = sums_.as<float>() + tile * kPanel + half;
        std::array<V, kOutputs> columns[kSide];
#pragma GCC unroll 6
        for (int x = 0; x < kSide; ++x)
          columns[x] = transform_output(
              [&](int y) __attribute__((always_inline)) { return load(sums + (y * kSide + x) * pitch); });
        const V bias = output.bias_at(channel, channels);
        for (Index y = 0; y < place.rows; ++y) {
          auto values = transform_output([&](int x) __attribute__((always_inline)) { return columns[x][y]; });
          spoilt = add_scaled(spoilt, 0, (values[0] + values[1]) + (values[2] + values[3]));
          Index at = place.pixel * output.channels + y * row_pitch + channel;
          for (V& value : values) value += bias;
          if (place.columns == kOutputs && channels >= kVector) {
            for (int x = 0; x < kOutputs; ++x, at += output.channels) {
              __builtin_prefetch(output.data + at + 2 * kOutputs * output.channels, 1);
              if (output.residual) __builtin_prefetch(output.residual + at + 2 * kOutputs * output.channels);
              output.write(at, values[x]);
            }
          } else {
            auto spilled = values;
            convolution_.output.write_ragged(at, reinterpret_cast<float*>(spilled.data()), kVector, place.columns,
                                             std::min(channels, kVector));
          }
        }
      }
    }
    return !any(spoilt != spoilt);
  }

  const PackedConvolution& convolution_;
  const Index channels_, first_, count_, input_pitch_, sum_pitch_;
  const Scratch inputs_, sums_;
};

// It depends on one image's size and not on the batch's, so that an image's result does not depend on the others.
bool is_worthwhile(const PackedConvolution& convolution, Index tiles_each) {
  const Images &input = convolution.input, &weight = convolution.weight;
  return weight.shape[kHeight] == 3 && weight.shape[kWidth] == 3 && convolution.groups == 1 &&
         std::ranges::max(convolution.stride) == 1 && std::ranges::max(convolution.dilation) == 1 &&
         input.dtype == DType::Float32 && input.is_interleaved() && input.shape[kChannel] >= 16 &&
         weight.shape[kBatch] > 16 && convolution.out.area() >= 8 * tiles_each + 12;
}

}  // namespace

// An infinity or a NaN would spread through its tile, so if any turns up, the direct method starts again.
bool convolve_by_winograd(const PackedConvolution& convolution) {
  const PerAxis& shape = convolution.out.shape;
  const Index tiles_each = ceil_div(shape[kHeight], kOutputs) * ceil_div(shape[kWidth], kOutputs);
  if (!is_worthwhile(convolution, tiles_each)) return false;
  const Index tiles = shape[kBatch] * tiles_each, channels = convolution.input.shape[kChannel];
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
