// A Mersenne Twister (MT19937).
#pragma once

#include <cmath>
#include <numbers>
#include <utility>

#include "cpu/threads.h"
#include "tensor/bind.h"

namespace rushlight::cpu {
// Each file that includes this gets its own copy, compiled for that file's instruction set.
namespace {

// `_base/generators.py` reads and writes the same layout.
struct Twister {
  static constexpr Index kWords = 624, kLag = 397;
  uint32_t words[kWords];
  uint32_t used;
  uint32_t has_spare_normal;
  double spare_normal;

  static Twister& in(const Array& state) {
    if (state.numel() * itemsize(state.dtype) != sizeof(Twister) || !state.is_contiguous())
      fail(PyExc_RuntimeError, "not a generator's state");
    return *state.as<Twister>();
  }

  // Calls `draw(twister)` as one step, which no other thread's draws come between. The GIL sees to that for a short
  // one. A long one releases it and works on a copy, and is made again if the generator has moved on meanwhile.
  static void draw_from(const Array& state, Index work, auto draw) {
    Twister& shared = in(state);
    if (work >= 64 * kGrain) {
      Twister before = shared, own = shared;
      run_serially(work, [&] { draw(own); });
      if (!std::memcmp(&before, &shared, sizeof shared)) return void(shared = own);
    }
    draw(shared);
  }

  void twist() {
    auto mix = [](uint32_t own, uint32_t next, uint32_t far) {
      uint32_t joined = (own & 0x80000000) | (next & 0x7fffffff);
      return far ^ (joined >> 1) ^ (-(next & 1) & 0x9908b0df);
    };
    for (Index at = 0; at < kWords - kLag; ++at) words[at] = mix(words[at], words[at + 1], words[at + kLag]);
    for (Index at = kWords - kLag; at < kWords - 1; ++at)
      words[at] = mix(words[at], words[at + 1], words[at + kLag - kWords]);
    words[kWords - 1] = mix(words[kWords - 1], words[0], words[kLag - 1]);
    used = 0;
  }

  static uint32_t temper(uint32_t word) {
    word ^= word >> 11;
    word ^= (word << 7) & 0x9d2c5680;
    word ^= (word << 15) & 0xefc60000;
    return word ^ (word >> 18);
  }

  uint32_t take_one() {
    if (used >= kWords) twist();
    return temper(words[used++]);
  }

  void take(uint32_t* __restrict out, Index count) {
    while (count > 0) {
      if (used >= kWords) twist();
      Index run = std::min(count, kWords - used);
      const uint32_t* __restrict next = words + used;
      for (Index at = 0; at < run; ++at) out[at] = temper(next[at]);
      used += run;
      out += run;
      count -= run;
    }
  }

  // Calls `visit(position, word)` for `count` words. A 64-bit word is two draws, the high half first.
  template <class Word>
  void each(Index count, auto visit) {
    constexpr Index kPiece = 512, kDraws = sizeof(Word) / 4;
    uint32_t drawn[kPiece * kDraws];
    for (Index done = 0; done < count; done += kPiece) {
      Index length = std::min(kPiece, count - done);
      if (done && done % (256 * kPiece) == 0) poll_signals();
      take(drawn, length * kDraws);
      for (Index at = 0; at < length; ++at) {
        if constexpr (kDraws == 1) visit(done + at, drawn[at]);
        else visit(done + at, uint64_t{drawn[2 * at]} << 32 | drawn[2 * at + 1]);
      }
    }
  }
};

inline float unit_interval(uint32_t word) { return static_cast<int32_t>(word & 0xffffff) * 0x1p-24f; }
// In two parts, since narrow vector sets cannot convert 64-bit integers.
inline double unit_interval(uint64_t word) {
  return static_cast<int32_t>(word >> 27 & 0x3ffffff) * 0x1p-26 + static_cast<int32_t>(word & 0x7ffffff) * 0x1p-53;
}

template <class T>
using WordFor = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class T>
void fill_unit(Twister& twister, T* out, Index count) {
  twister.each<WordFor<T>>(count, [=](Index at, auto word) { out[at] = unit_interval(word); });
}

inline double next_unit(Twister& twister) {
  uint64_t high = twister.take_one();
  return unit_interval(high << 32 | twister.take_one());
}

inline double next_normal(Twister& twister) {
  if (std::exchange(twister.has_spare_normal, !twister.has_spare_normal)) return twister.spare_normal;
  double angle = 2 * std::numbers::pi * next_unit(twister);
  double radius = std::sqrt(-2 * std::log1p(-next_unit(twister)));
  twister.spare_normal = radius * std::sin(angle);
  return radius * std::cos(angle);
}

}  // namespace
}  // namespace rushlight::cpu
