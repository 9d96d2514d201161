// The part of CUDA's device language that the kernels use, for a host compiler. It includes no system header, which
// keeps each compilation short.
#pragma once

#include "threads.h"

#define RUSHLIGHT_HARDWARE
#define __CUDA_ARCH__ 900
#define __global__
#define __device__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One block runs at a time. These are a kernel's only zeroed variables, so the double can fill them with garbage.
#define __shared__ static

#define __syncthreads() void(meet_block(0, __LINE__))
#define __syncthreads_count(vote) meet_block(bool(vote), __LINE__)
#define __syncthreads_or(vote) (meet_block(bool(vote), __LINE__) != 0)
inline void __syncwarp(unsigned mask = ~0u) { meet_warp(mask, 0); }
inline void __threadfence() {}
inline void __threadfence_system() {}

inline unsigned __shfl_sync(unsigned mask, unsigned value, int source) { return meet_warp(mask, value)[source & 31]; }

// The lanes of `mask` that gave `wanted`.
inline unsigned lanes_that_gave(unsigned mask, unsigned long long given, unsigned long long wanted) {
  const unsigned long long* values = meet_warp(mask, given);
  unsigned found = 0;
  for (int lane = 0; lane < 32; ++lane) found |= unsigned(values[lane] == wanted) << lane;
  return found & mask;
}
inline unsigned __ballot_sync(unsigned mask, int vote) { return lanes_that_gave(mask, vote != 0, 1); }
inline unsigned __match_any_sync(unsigned mask, unsigned value) { return lanes_that_gave(mask, value, value); }

// Threads take turns, so every update is atomic. Only the types that CUDA has are declared.
#define ATOMIC(name, T, ...)            \
  inline T name(T* element, T value) {  \
    T old = *element;                   \
    return *element = __VA_ARGS__, old; \
  }
#define INTEGER_ATOMICS(T)                        \
  ATOMIC(atomicAdd, T, old + value)               \
  ATOMIC(atomicMax, T, old < value ? value : old) \
  ATOMIC(atomicMin, T, value < old ? value : old) \
  ATOMIC(atomicOr, T, old | value)                \
  ATOMIC(atomicExch, T, value)                    \
  inline T atomicCAS(T* element, T expected, T value) { return __sync_val_compare_and_swap(element, expected, value); }
INTEGER_ATOMICS(int)
INTEGER_ATOMICS(unsigned)
INTEGER_ATOMICS(unsigned long long)
ATOMIC(atomicAdd, float, old + value)
ATOMIC(atomicAdd, double, old + value)

inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<__uint128_t>(a) * b >> 64;
}
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline float __expf(float x) { return __builtin_expf(x); }

// As in C++, the name without a suffix takes floats too.
#define UNARY_MATH(Result, name)                                        \
  inline Result(float) name(float x) { return __builtin_##name##f(x); } \
  extern "C" Result(double) name(double) noexcept;
#define SAME(T) T
#define WHOLE(T) int
#define MATH1(name) UNARY_MATH(SAME, name)
#define MATH2(name)                                                         \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  extern "C" double name(double, double) noexcept;
// clang-format off
MATH1(acos) MATH1(acosh) MATH1(asin) MATH1(asinh) MATH1(atan) MATH1(atanh) MATH1(ceil) MATH1(cos) MATH1(cosh) MATH1(erf)
MATH1(erfc) MATH1(exp) MATH1(exp2) MATH1(expm1) MATH1(fabs) MATH1(floor) MATH1(lgamma) MATH1(log) MATH1(log10)
MATH1(log1p) MATH1(log2) MATH1(nearbyint) MATH1(rint) MATH1(round) MATH1(sin) MATH1(sinh) MATH1(sqrt) MATH1(tan)
MATH1(tanh) MATH1(trunc) UNARY_MATH(WHOLE, ilogb)
MATH2(atan2) MATH2(copysign) MATH2(fmax) MATH2(fmin) MATH2(fmod) MATH2(hypot) MATH2(nextafter) MATH2(pow)
    // clang-format on
    inline float ldexp(float x, int power) {
  return __builtin_ldexpf(x, power);
}
extern "C" double ldexp(double, int) noexcept;
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
extern "C" double fma(double, double, double) noexcept;
inline float normcdf(float x) { return erfc(-0.7071067811865476 * x) / 2; }
inline double normcdf(double x) { return erfc(-0.7071067811865476 * x) / 2; }
inline float rsqrt(float x) { return 1 / sqrt(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline void sincospi(double x, double* sine, double* cosine) {
  *sine = sin(3.141592653589793 * x);
  *cosine = cos(3.141592653589793 * x);
}
inline void sincospif(float x, float* sine, float* cosine) {
  *sine = sin(3.141592653589793 * x);
  *cosine = cos(3.141592653589793 * x);
}

extern "C" float widen_half(unsigned short bits);
extern "C" unsigned short round_to_half(float value);

// The tensor cores, after the tables of fragments in the PTX manual.
template <bool kIsBFloat>
inline unsigned round_pair(float first, float second) {
  auto narrow = [](float value) -> unsigned {
    unsigned word = __builtin_bit_cast(unsigned, value);
    return !kIsBFloat ? round_to_half(value) : value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  };
  return narrow(first) | narrow(second) << 16;
}

template <bool kTransposes>
inline void load_squares(unsigned (&words)[4], const void* row) {
  struct alignas(16) Row {
    unsigned short items[8];
  };
  auto rows = reinterpret_cast<const Row* const*>(meet_warp(~0u, reinterpret_cast<unsigned long long>(row)));
  int group = threadIdx.x % 32 / 4, first = threadIdx.x % 4 * 2;
  for (unsigned& word : words) {
    word = kTransposes ? rows[first]->items[group] | rows[first + 1]->items[group] << 16
                       : rows[group]->items[first] | rows[group]->items[first + 1] << 16;
    rows += 8;
  }
}

template <bool kIsBFloat>
inline void multiply_squares(float (&sums)[4], const unsigned (&a)[4], unsigned b_left, unsigned b_right) {
  // Two squares side by side, as the 16 elements of one of their rows.
  auto share = [](unsigned left, unsigned right) { return meet_warp(~0u, left | 1ULL * right << 32); };
  auto unpack = [](float* items, const unsigned long long* lanes, int row) {
    for (int at = 0; at < 16; ++at) {
      unsigned short bits = lanes[4 * row + at % 8 / 2] >> (at / 8 * 32 + at % 2 * 16);
      items[at] = kIsBFloat ? __builtin_bit_cast(float, unsigned{bits} << 16) : widen_half(bits);
    }
  };
  float rows[2][16], columns[2][16];
  for (int half = 0; half < 2; ++half) unpack(rows[half], share(a[half], a[half + 2]), threadIdx.x % 32 / 4);
  const unsigned long long* b = share(b_left, b_right);
  for (int next = 0; next < 2; ++next) unpack(columns[next], b, threadIdx.x % 4 * 2 + next);
  for (int at = 0; at < 64; ++at) sums[at / 16] += rows[at / 32][at % 16] * columns[at / 16 % 2][at % 16];
}

template <auto kKernel, class Signature = decltype(kKernel)>
struct Entry;
template <auto kKernel, class... Parameters>
struct Entry<kKernel, void (*)(Parameters...)> {
  // Only in braces are the arguments taken in order.
  struct Call {
    Call(const Parameters&... arguments) { kKernel(arguments...); }
  };
  static void run(void** arguments) { Call{*static_cast<Parameters*>(*arguments++)...}; }
  static constexpr KernelEntry make(unsigned most_threads) {
    return {run, most_threads, sizeof...(Parameters), {sizeof(Parameters)...}};
  }
};
