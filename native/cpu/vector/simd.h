// Vectors as wide as the instruction set allows. Everything under `vector/` is compiled once for each set, in the
// namespace that `ISA` names, and so must have no static initialisers.
#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "python/small_vector.h"
#include "tensor/numbers.h"

#define RUSHLIGHT_INLINE [[gnu::always_inline]] inline

namespace rushlight::cpu::ISA {

#if defined(RUSHLIGHT_WIDE_VECTORS)
// AVX-512's geometry without its instructions, so that any machine can test the kernels at that width.
#undef __AVX2__
inline constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX512F__)
inline constexpr int kVectorBytes = 64, kRegisters = 32;
#define RUSHLIGHT_X86(name) _mm512_##name
#elif defined(__AVX2__)
inline constexpr int kVectorBytes = 32, kRegisters = 16;
#define RUSHLIGHT_X86(name) _mm256_##name
#elif defined(__aarch64__)
inline constexpr int kVectorBytes = 16, kRegisters = 32;
#else
inline constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

// A complex number stands as a vector of one lane.
template <class T>
inline constexpr int kLanes = ComplexNumber<T> ? 1 : kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(sizeof(T) * Lanes)));
};
template <ComplexNumber T, int Lanes>
struct VectorOf<T, Lanes> {
  using type = T;
};
template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorOf<T, Lanes>::type;

template <class V>
using Lane = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
template <class V>
inline constexpr int kLanesOf = sizeof(V) / sizeof(Lane<V>);
template <class V>
using Mask = decltype(V{} == V{});

template <class V>
concept FloatVector = std::is_floating_point_v<Lane<V>>;
template <class V>
concept IntegerVector = std::is_integral_v<Lane<V>>;
template <class V>
concept RealVector = FloatVector<V> || IntegerVector<V>;

template <class V>
RUSHLIGHT_INLINE V splat(auto value) {
  if constexpr (ComplexNumber<V>) return V(value);
  else return static_cast<Lane<V>>(value) - V{};
}

template <class T, int Lanes = kLanes<T>>
RUSHLIGHT_INLINE Vec<T, Lanes> load(const T* from) {
  if constexpr (ComplexNumber<T>) return {from->real(), from->imag()};
  Vec<T, Lanes> vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class T, class V>
RUSHLIGHT_INLINE void store(T* to, V vector) {
  // Part by part, since joining the two in memory first would stall the store.
  if constexpr (ComplexNumber<V>) to->real(vector.real()), to->imag(vector.imag());
  else std::memcpy(static_cast<void*>(to), &vector, sizeof vector);
}

// The vector whose lane `at` is `lane(at)`.
template <class V>
RUSHLIGHT_INLINE V make_lanes(auto lane) {
  return [&]<int... At>(std::integer_sequence<int, At...>) __attribute__((always_inline)) {
    return V{static_cast<Lane<V>>(lane(At))...};
  }(std::make_integer_sequence<int, kLanesOf<V>>{});
}

// The vector whose lane `at` is lane `source(at)` of `a` followed by `b`. `source` must capture nothing.
template <class V, class Source>
RUSHLIGHT_INLINE V shuffle(V a, V b, Source) {
  return [&]<int... At>(std::integer_sequence<int, At...>) __attribute__((always_inline)) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Source{}(At)...);
#else
    return __builtin_shuffle(a, b, Mask<V>{Source{}(At)...});
#endif
  }(std::make_integer_sequence<int, kLanesOf<V>>{});
}

// Within each 16 bytes: the first or the second halves of `a` and `b`, lane by lane in turn.
template <int kHalf, class V>
RUSHLIGHT_INLINE V interleave(V a, V b) {
  constexpr int kSide = 16 / sizeof(Lane<V>);
  return shuffle(a, b,
                 [](int at) { return at / kSide * kSide + (kHalf * kSide + at % kSide) / 2 + at % 2 * kLanesOf<V>; });
}

// Applies a scalar function, for what has no vector form.
template <class V, class... Others>
RUSHLIGHT_INLINE V per_lane(auto function, V first, Others... others) {
  V result{};
  for (int at = 0; at < kLanesOf<V>; ++at) result[at] = function(first[at], others[at]...);
  return result;
}

template <class V>
RUSHLIGHT_INLINE Mask<V> first_lanes(Index count) {
  return make_lanes<Mask<V>>([](int at) { return at; }) < splat<Mask<V>>(count);
}

#if defined(__AVX512F__)
RUSHLIGHT_INLINE __mmask64 first_bytes(Index count) { return _bzhi_u64(~uint64_t{0}, count); }
#endif

// Reads at most `count` elements. The other lanes hold `padding`.
template <class T>
RUSHLIGHT_INLINE Vec<T> load_some(const T* from, Index count, T padding = {}) {
  using V = Vec<T>;
  if (count >= kLanes<T> || kLanes<T> == 1) return load(from);
#if defined(__AVX512F__)
  if constexpr (!ComplexNumber<T>)
    return (V)_mm512_mask_loadu_epi8((__m512i)splat<V>(padding), first_bytes(count * sizeof(T)), from);
#elif defined(__AVX2__)
  if constexpr (sizeof(T) >= 4 && kLanes<T> > 1) {
    Mask<V> wanted = first_lanes<V>(count);
    return wanted ? (V)_mm256_maskload_ps(reinterpret_cast<const float*>(from), (__m256i)wanted) : splat<V>(padding);
  }
#endif
  V vector = splat<V>(padding);
  std::memcpy(static_cast<void*>(&vector), from, count * sizeof(T));
  return vector;
}

// Writes the first `count` lanes, in pieces of fixed size. A masked store is slow to read back, even with AVX-512.
template <class T, int Lanes = kLanes<T>>
RUSHLIGHT_INLINE void store_some(T* to, Vec<T, Lanes> vector, Index count) {
  if (count >= Lanes) return store(to, vector);
  if constexpr (Lanes > 1) {
    Vec<T, Lanes / 2> halves[2];
    std::memcpy(halves, &vector, sizeof vector);
    if (count < Lanes / 2) return store_some<T, Lanes / 2>(to, halves[0], count);
    store(to, halves[0]);
    store_some<T, Lanes / 2>(to + Lanes / 2, halves[1], count - Lanes / 2);
  }
}

// Combines the lanes pairwise.
template <class V>
RUSHLIGHT_INLINE auto fold_lanes(V vector, auto combine) {
  if constexpr (ComplexNumber<V>) {
    return vector;
  } else if constexpr (kLanesOf<V> == 2) {
    return combine(vector[0], vector[1]);
  } else {
    Vec<Lane<V>, kLanesOf<V> / 2> halves[2];
    std::memcpy(halves, &vector, sizeof vector);
    return fold_lanes(combine(halves[0], halves[1]), combine);
  }
}

template <class M>
RUSHLIGHT_INLINE bool any(M mask) {
#if defined(__AVX512F__)
  return _mm512_test_epi64_mask((__m512i)mask, (__m512i)mask);
#elif defined(__AVX2__)
  return _mm256_movemask_epi8((__m256i)mask);
#else
  return fold_lanes((Vec<uint64_t>)mask, [](auto a, auto b) { return a | b; });
#endif
}

// `a > b ? a : b` and `a < b ? a : b`, so that `b` is taken where either is NaN.
template <bool kLarger, class V>
RUSHLIGHT_INLINE V extreme(V a, V b) {
#if defined(RUSHLIGHT_X86)
  if constexpr (std::is_same_v<V, Vec<float>>)
    return kLarger ? RUSHLIGHT_X86(max_ps)(a, b) : RUSHLIGHT_X86(min_ps)(a, b);
  if constexpr (std::is_same_v<V, Vec<double>>)
    return kLarger ? RUSHLIGHT_X86(max_pd)(a, b) : RUSHLIGHT_X86(min_pd)(a, b);
#endif
  return kLarger ? (a > b ? a : b) : (a < b ? a : b);
}

// GCC fuses the steps of a complex product in some loops, whatever it is told, unless each is fenced in.
RUSHLIGHT_INLINE auto unfused(auto product) {
#if __has_builtin(__builtin_assoc_barrier)
  return __builtin_assoc_barrier(product);
#else
  return product;
#endif
}

// The built-in complex product calls a library routine to repair infinities, which stops a loop from vectorising.
template <class V>
RUSHLIGHT_INLINE V times(V a, V b) {
  if constexpr (ComplexNumber<V>)
    return {unfused(a.real() * b.real()) - unfused(a.imag() * b.imag()),
            unfused(a.real() * b.imag()) + unfused(a.imag() * b.real())};
  else return a * b;
}

// `a * b + c`, rounded once where the processor can.
template <class V>
RUSHLIGHT_INLINE V multiply_add(V a, V b, V c) {
#if defined(RUSHLIGHT_X86)
  if constexpr (std::is_same_v<V, Vec<float>>) return RUSHLIGHT_X86(fmadd_ps)(a, b, c);
  if constexpr (std::is_same_v<V, Vec<double>>) return RUSHLIGHT_X86(fmadd_pd)(a, b, c);
#elif defined(__aarch64__)
  if constexpr (std::is_same_v<V, Vec<float>>) return (V)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
  if constexpr (std::is_same_v<V, Vec<double>>) return (V)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
#endif
  return a * b + c;
}

// `a * b + c`, rounded once whatever it costs.
template <FloatVector V>
RUSHLIGHT_INLINE V fused_multiply_add(V a, V b, V c) {
#if defined(RUSHLIGHT_X86) || defined(__aarch64__)
  return multiply_add(a, b, c);
#else
  return per_lane([](auto x, auto y, auto z) { return std::fma(x, y, z); }, a, b, c);
#endif
}

template <FloatVector V>
RUSHLIGHT_INLINE V square_root(V x) {
#if defined(RUSHLIGHT_X86)
  if constexpr (sizeof(Lane<V>) == 4) return RUSHLIGHT_X86(sqrt_ps)(x);
  else return RUSHLIGHT_X86(sqrt_pd)(x);
#else
  return per_lane([](auto lane) { return std::sqrt(lane); }, x);
#endif
}

// In the order of the x86 rounding modes.
enum Rounding { kToEven, kDown, kUp, kTowardZero };

template <Rounding kMode, FloatVector V>
RUSHLIGHT_INLINE V to_integer(V x) {
#if defined(__AVX512F__)
  if constexpr (sizeof(Lane<V>) == 4) return _mm512_roundscale_ps(x, kMode | 8);
  else return _mm512_roundscale_pd(x, kMode | 8);
#elif defined(__AVX2__)
  if constexpr (sizeof(Lane<V>) == 4) return _mm256_round_ps(x, kMode | 8);
  else return _mm256_round_pd(x, kMode | 8);
#else
  return per_lane(
      [](auto lane) {
        return kMode == kToEven ? std::rint(lane)
               : kMode == kDown ? std::floor(lane)
               : kMode == kUp   ? std::ceil(lane)
                                : std::trunc(lane);
      },
      x);
#endif
}

}  // namespace rushlight::cpu::ISA
