// Convolution of float32 images into ones with their channels last, by packed filters and with an epilogue.
// The direct, depthwise and Winograd methods read the same panels, so a weight is kept in one form only.
#pragma once

#include "cpu/convolution.h"
#include "cpu/program.h"
#include "cpu/vector/matmul_methods.h"

namespace rushlight::cpu::ISA::filters {

using V = Vec<float>;
using methods::with_constant;
inline constexpr Index kVector = kLanes<float>;
inline constexpr int kTileHeight = kRegisters == 32 ? 8 : 6;

// A panel holds the filters of one or two vectors of a group's outputs, as [input channel][tap][output]. Where groups
// are narrower than a vector, it holds a vector of them instead, as [tap][output within a group][input channel].
struct Panels {
  Panels(Index outputs, Index inputs, Index taps, Index groups);  // The channels are those of one group.
  Index floats_each() const { return depth * width; }

  Index narrow_group;  // The channels of each narrow group, or else zero.
  Index depth, width, per_group, count;
};

// The result, which is dense, and what is done to the sums on their way there.
struct Output {
  float* data;
  Index channels;
  const float *bias, *residual;  // Either may be null.
  float low, high;
  const Program* program;

  RUSHLIGHT_INLINE V bias_at(Index channel, Index count) const { return bias ? load_some(bias + channel, count) : V{}; }
  RUSHLIGHT_INLINE V clamped(V sums) const {
    return extreme<false>(splat<V>(high), extreme<true>(splat<V>(low), sums));
  }
  // Writes sums, which include the bias, from the element `at` on.
  RUSHLIGHT_INLINE void write(Index at, V sums) const {
    store(data + at, clamped(residual ? sums + load(residual + at) : sums));
  }
  // The same for `count` channels of a run of pixels, whose sums lie `pitch` apart in whole vectors.
  void write_ragged(Index at, const float* sums, Index pitch, Index pixels, Index count) const;
  // Runs the program on a block that has been written.
  void activate(Index first_pixel, Index pixels, Index first_channel, Index count) const;
};

struct Channels {
  Index first, count;
  Index end() const { return first + count; }
};

// Its `weight` has only a shape.
struct PackedConvolution : Convolution {
  Panels panels;
  const float* packed;
  bool is_matrix;  // Then it is pointwise, and `packed` is as the matrix product wants it.
  Output output;

  const float* panel(Index at) const { return packed + at * panels.floats_each(); }
  Channels outputs_of(Index panel) const {
    if (panels.narrow_group) return {panel * kVector, std::min(kVector, output.channels - panel * kVector)};
    Index each = weight.shape[kBatch], first = panel % panels.per_group * panels.width;
    return {panel / panels.per_group * each + first, std::min(panels.width, each - first)};
  }
  Channels inputs_of(Index panel) const {
    if (panels.narrow_group) return outputs_of(panel);
    return {panel / panels.per_group * weight.shape[kChannel], weight.shape[kChannel]};
  }
};

// Memory to fetch a little at a time, ahead of its use.
struct Upcoming {
  const char* data;
  Index step;
  RUSHLIGHT_INLINE void fetch() { __builtin_prefetch(std::exchange(data, data + step), 0, 2); }
};

// One step in depth of a register tile: `factor(row)` times the vectors at `weights`.
template <int Height, int Vectors>
RUSHLIGHT_INLINE void add_products(V (&sums)[Height][Vectors], const float* weights, auto factor) {
  V line[Vectors];
#pragma GCC unroll 8
  for (int vector = 0; vector < Vectors; ++vector) line[vector] = load(weights + vector * kVector);
#pragma GCC unroll 12
  for (int row = 0; row < Height; ++row) {
    V each = factor(row);
#pragma GCC unroll 8
    for (int vector = 0; vector < Vectors; ++vector)
      sums[row][vector] = multiply_add(each, line[vector], sums[row][vector]);
  }
}

// Convolutions of which each takes the result of the one before. Only the first input and the last result have memory.
using Chain = std::span<const PackedConvolution>;

void convolve_chain(Chain chain);
void convolve_pointwise(const PackedConvolution& convolution);
void convolve_directly(const PackedConvolution& convolution);
// These two are false if they do not apply, and another method must write all of the result.
bool convolve_depthwise(const PackedConvolution& convolution);
bool convolve_by_winograd(const PackedConvolution& convolution);

}  // namespace rushlight::cpu::ISA::filters
