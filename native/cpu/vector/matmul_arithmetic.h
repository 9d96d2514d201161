// The two ways in which a micro-kernel multiplies. A lane takes `kGroup` steps of the depth at once.
#pragma once

#include "cpu/vector/conversions.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace rushlight::cpu::ISA::methods {

// Weights are widened to T as they are loaded, for a fused multiply-add.
template <class T, class Stored>
struct Widening {
  using Sum = T;
  using Activation = T;
  using Weight = Stored;
  static constexpr Index kGroup = 1;

  static bool is_available() { return true; }
  RUSHLIGHT_INLINE static Vec<T> read(const auto* from, Index count) { return load_some_wide(from, count); }
  RUSHLIGHT_INLINE static Vec<T> broadcast(const T* from) { return splat<Vec<T>>(*from); }
  RUSHLIGHT_INLINE static Vec<T> add_product(Vec<T> a, Vec<T> b, Vec<T> sums) { return multiply_add(a, b, sums); }
};

#if defined(__AVX512F__) || (defined(__aarch64__) && defined(__linux__))
#define RUSHLIGHT_PAIRS
// Dot products of pairs of bfloat16, by AVX512-BF16 or Arm's BFDOT. Both take subnormal numbers as zero. They are
// written in assembly, so that the code around them needs no other target.
struct Pairs {
  using Sum = float;
  using Activation = BFloat16;
  using Weight = BFloat16;
  using V = Vec<float>;
  static constexpr Index kGroup = 2;

  RUSHLIGHT_INLINE static V read(const BFloat16* from, Index count) { return (V)load_some(&from->bits, count); }
  RUSHLIGHT_INLINE static V broadcast(const BFloat16* from) {
    uint32_t pair;
    std::memcpy(&pair, from, sizeof pair);
    return (V)splat<Vec<uint32_t>>(pair);
  }
#if defined(__AVX512F__)
  static bool is_available() { return __builtin_cpu_supports("avx512bf16"); }
  RUSHLIGHT_INLINE static V add_product(V a, V b, V sums) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
  }
#else
  static bool is_available() { return getauxval(AT_HWCAP2) >> 14 & 1; }  // HWCAP2_BF16, which old headers lack.
  RUSHLIGHT_INLINE static V add_product(V a, V b, V sums) {
    asm(".arch armv8.2-a+bf16\n\tbfdot %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(a), "w"(b));
    return sums;
  }
#endif
};
#endif

}  // namespace rushlight::cpu::ISA::methods
