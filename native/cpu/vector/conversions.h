// Conversions of whole vectors, for which compilers find no good code by themselves.
#pragma once

#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {

// One vector of the type that `Stored` is computed in.
template <class Stored>
RUSHLIGHT_INLINE auto load_wide(const Stored* from) {
  if constexpr (!ShortFloat<Stored>) {
    return load(from);
  } else {
#if defined(RUSHLIGHT_X86)
    auto narrow = load<long long, kLanes<long long> / 2>(reinterpret_cast<const long long*>(from));
    if constexpr (std::is_same_v<Stored, Half>) return (Vec<float>)RUSHLIGHT_X86(cvtph_ps)(narrow);
    else return (Vec<float>)((Vec<uint32_t>)RUSHLIGHT_X86(cvtepu16_epi32)(narrow) << 16);
#else
    auto narrow = load<uint16_t, kLanes<float> >(&from->bits);
    if constexpr (std::is_same_v<Stored, BFloat16>)
      return (Vec<float>)(__builtin_convertvector(narrow, Vec<uint32_t>) << 16);
    else return make_lanes<Vec<float> >([=](int at) { return from[at].widen(); });
#endif
  }
}

// Reads at most `count` elements. The other lanes hold zero.
template <class Stored>
RUSHLIGHT_INLINE auto load_some_wide(const Stored* from, Index count) {
  if constexpr (!ShortFloat<Stored>) {
    return load_some(from, count);
  } else {
    if (count >= kLanes<float>) return load_wide(from);
    Stored padded[kLanes<float>] = {};
#if defined(__AVX512F__)
    store(padded, _mm256_maskz_loadu_epi8(first_bytes(count * sizeof(Stored)), from));
#else
    for (Index at = 0; at < count; ++at) padded[at] = from[at];
#endif
    return load_wide(padded);
  }
}

// Two vectors of floats as one of bfloat16.
RUSHLIGHT_INLINE Vec<uint16_t> to_bfloat16(Vec<float> first, Vec<float> second) {
  using Words = Vec<uint32_t>;
  auto rounded = [](Vec<float> x) {
    return x != x ? splat<Words>(0x7fc0) : ((Words)x + 0x7fff + ((Words)x >> 16 & 1)) >> 16;
  };
#if defined(RUSHLIGHT_X86) && !defined(__AVX512F__)
  return (Vec<uint16_t>)_mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)rounded(first), (__m256i)rounded(second)),
                                                 0xd8);
#else
  return shuffle((Vec<uint16_t>)rounded(first), (Vec<uint16_t>)rounded(second), [](int at) { return 2 * at; });
#endif
}

// Few instruction sets convert 64-bit integers. Below this size, adding a shifter puts one in a double's low bits.
inline constexpr int64_t kExactInDouble = int64_t{1} << 51;
inline constexpr double kIntegerShifter = 0x1.8p52;

RUSHLIGHT_INLINE auto is_too_large_for_double(Vec<int64_t> x) { return (Vec<uint64_t>)(x + kExactInDouble) >> 52 != 0; }
RUSHLIGHT_INLINE Vec<double> to_double(Vec<int64_t> x) {
  return (Vec<double>)(x + std::bit_cast<int64_t>(kIntegerShifter)) - kIntegerShifter;
}
RUSHLIGHT_INLINE Vec<int64_t> truncate_to_int64(Vec<double> x) {
  return (Vec<int64_t>)(to_integer<kTowardZero>(x) + kIntegerShifter) - std::bit_cast<int64_t>(kIntegerShifter);
}

}  // namespace rushlight::cpu::ISA
