// Implicit GEMM, the inner loop of convolution: a product that reads one factor from an image, through two tables.
#pragma once

#include "cpu/plan.h"

namespace rushlight::cpu {

// What lies along the lanes of a vector.
enum class Lanes {
  kChannels,  // The panel's channels, which all meet one element of the image.
  kPixels,    // Neighbours in the image, which all meet one element of the panel.
  kGroups,    // The channels of both, each meeting its own.
};

// sums[place][channel] = start[channel] + the sum over `at` of image[places[place] + offsets[at]] * panel[at][channel]
//
// The tables are in bytes. Rows of `panel` and `sums` are as wide as a panel, except with `Lanes::kPixels`, where each
// channel has a row of `sums`, which holds a vector for each place.
struct ImplicitGemm {
  char* sums;
  Index channel_pitch;  // In elements, for `Lanes::kPixels`.
  const char* start;    // Null to add to what `sums` holds.
  const char* image;
  DimSpan places, offsets;
  const char* panel;
  Index channels;
  // If given, the sums go here instead: those of each place to `out + targets[place]`, `channel_step` bytes apart.
  char* out = nullptr;
  const Index* targets = nullptr;
  Index channel_step = 0;
};

// `sums` needs room for this many places beyond the last.
inline constexpr Index kSparePlaces = 8;

struct ImplicitGemmLoops {
  Index lanes, panel_width;
  void (*multiply)(Lanes lanes, const ImplicitGemm& product);
};
// For float32, float64 and int64. Filled at import.
inline ImplicitGemmLoops implicit_gemm_loops[kDTypeCount];

}  // namespace rushlight::cpu
