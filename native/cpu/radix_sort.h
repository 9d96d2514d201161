// Least-significant-digit radix sort.
#pragma once

#include <bit>
#include <numeric>

#include "cpu/threads.h"

namespace rushlight::cpu {

// Calls `visit(position)` for each of a line's, and polls for signals on the way along a long one.
[[gnu::always_inline]] inline void walk(Index count, auto visit) {
  for (Index at = 0; at < count;) {
    if (at) poll_signals();
    for (Index end = std::min(count, at + 16 * kGrain); at < end; ++at) visit(at);
  }
}

// Sorts stably by the unsigned `key(entry)`. Returns whichever buffer holds the result.
template <class Position, class E>
E* radix_sort(E* entries, E* spare, Index count, auto key) {
  decltype(key(*entries)) varying = 0;
  for (Index at = 0; at < count; ++at) varying |= key(entries[at]) ^ key(entries[0]);
  // The digits cover just the bits that vary, and are as wide as there are entries to pay for their counters.
  int low = varying ? std::countr_zero(varying) : 0, bits = std::bit_width(varying) - low;
  if (!bits) return entries;
  int passes = ceil_div(bits, count < 2048 ? 8 : 11), width = ceil_div(bits, passes), mask = (1 << width) - 1;
  Position counters[2][1 << 11], *starts = counters[0], *later = counters[1];
  std::fill_n(later, mask + 1, 0);
  for (Index at = 0; at < count; ++at) ++later[key(entries[at]) >> low & mask];
  for (int pass = 0; pass < passes; ++pass, low += width) {
    std::exclusive_scan(later, later + mask + 1, starts, Position{0});
    std::fill_n(later, mask + 1, 0);
    walk(count, [&](Index at) {
      E entry = entries[at];
      auto digits = key(entry) >> low;
      spare[starts[digits & mask]++] = entry;
      if (pass + 1 < passes) ++later[digits >> width & mask];
    });
    std::swap(entries, spare);
  }
  return entries;
}

}  // namespace rushlight::cpu
