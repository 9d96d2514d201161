// The formats of a packed weight, each with its micro-kernel.
#pragma once

#include "cpu/vector/matmul_methods.h"

namespace rushlight::cpu::ISA::methods {

// Memory to fetch ahead of its use: `count` runs of `bytes`, which start `step` bytes apart.
struct Prefetch {
  const char* data;
  Index count = 1, bytes = 0, step = 0;
};

// One call of a micro-kernel: out = clamp(alpha * a @ panel + bias + addend, low, high), in whole vectors.
struct RegisterTile {
  const char *a, *panel;
  Index a_step;  // From row to row, in bytes.
  Index rows, columns, depth;
  float* out;
  Index out_pitch;
  const float* bias;
  Rows<float> addend;  // Its data is null if there is none.
  float alpha, low, high;
  Prefetch upcoming;  // It is spread evenly over the call.

  RUSHLIGHT_INLINE void finish(Index row, Index column, Vec<float> sums) const {
    using V = Vec<float>;
    sums = multiply_add(sums, splat<V>(alpha), load(bias + column));
    if (addend.data) sums += load(addend.data + row * addend.pitch + column);
    store(out + row * out_pitch + column, extreme<false>(splat<V>(high), extreme<true>(splat<V>(low), sums)));
  }
};

// A weight is cut into panels of `width` columns. A panel runs down the depth, with `group` steps of each column side
// by side. Zeros fill the last panel, and the depth up to a multiple of `depth_unit`.
struct Format {
  DType dtype, activations;
  bool (*is_available)();
  Index width, group, depth_unit;
  void (*pack)(const Format& format, char* panel, const Factor& weight, Index depth, Index columns);
  void (*multiply)(const RegisterTile& tile);
  Index height, column_unit;      // A tile has at most `height` rows, and writes a multiple of `column_unit` columns.
  Index most_depth, block_bytes;  // How much of the weight to keep in the cache.
  // For a matrix unit, which is switched on for its work, and reads `height` rows however few there are.
  void (*switch_unit)(bool on) = nullptr;

  Index panel_bytes(Index depth) const { return round_up(depth, depth_unit) * width * itemsize(dtype); }
};

// The best that this processor has for a weight of that dtype.
const Format& format_for(DType dtype);

// A compiler that has the header comes with an assembler that knows the instructions.
#if defined(__AVX512F__) && defined(__linux__) && (__has_include(<amxtileintrin.h>) || __has_include(<amxintrin.h>))
#define RUSHLIGHT_AMX
inline constexpr Index kAmxSide = 32;
bool has_amx();
void switch_amx(bool on);
void multiply_by_amx(const RegisterTile& tile);
#endif

}  // namespace rushlight::cpu::ISA::methods
