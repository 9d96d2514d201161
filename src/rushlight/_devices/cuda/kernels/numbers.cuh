// The element types, and conversion between any two of them.
#pragma once

#include <math.h>

#include "hardware.cuh"

using int8_t = signed char;
using int16_t = short;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using Index = long long;

// Any byte may turn up in a bool tensor through `view(dtype)`, which the built-in type does not allow.
struct Bool {
  uint8_t byte;
};
struct Half {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};
template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T real, imag;
};

template <class T, int kSize>
struct Array {
  T items[kSize];
  constexpr T& operator[](int at) { return items[at]; }
  constexpr const T& operator[](int at) const { return items[at]; }
};

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <bool kFirst, class A, class B>
struct Choice {
  using Type = A;
};
template <class A, class B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool kFirst, class A, class B>
using Either = typename Choice<kFirst, A, B>::Type;

template <class T, class... Options>
concept OneOf = (is_same<T, Options> || ...);
template <class T>
concept Unsigned = OneOf<T, uint8_t, uint16_t, uint32_t, uint64_t>;
template <class T>
concept Integer = Unsigned<T> || OneOf<T, int8_t, int16_t, int, Index>;
template <class T>
concept Floating = OneOf<T, float, double>;
template <class T>
concept ShortFloat = OneOf<T, Half, BFloat16>;
template <class T>
concept ComplexNumber = OneOf<T, Complex<Half>, Complex<float>, Complex<double>>;

// The type in which arithmetic on `T` is done.
template <class T>
using Computed = Either<ShortFloat<T>, float,
                        Either<is_same<T, Complex<Half>>, Complex<float>, Either<is_same<T, Bool>, uint8_t, T>>>;

// Elements of any dtype, for code that only moves them. They take one access.
template <int kBytes>
struct alignas(kBytes) Bits {
  Either<kBytes == 1, uint8_t, Either<kBytes == 2, uint16_t, uint32_t>> words[(kBytes + 3) / 4];
};

template <class To, class From>
inline To bit_cast(const From& value) {
  return __builtin_bit_cast(To, value);
}

inline uint16_t round_to_bfloat(float value) {
#if __CUDA_ARCH__ >= 800
  return round_pair<true>(value, 0);
#else
  uint32_t word = bit_cast<uint32_t>(value);
  return value != value ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
#endif
}

template <class To, class From>
inline To convert(From value) {
  if constexpr (is_same<To, From>) {
    return value;
  } else if constexpr (is_same<From, Bool>) {
    return convert<To>(value.byte != 0);
  } else if constexpr (is_same<From, Half>) {
    return convert<To>(widen_half(value.bits));
  } else if constexpr (is_same<From, BFloat16>) {
    return convert<To>(bit_cast<float>(uint32_t{value.bits} << 16));
  } else if constexpr (ComplexNumber<To>) {
    using Part = decltype(To::real);
    if constexpr (ComplexNumber<From>) return {convert<Part>(value.real), convert<Part>(value.imag)};
    else return {convert<Part>(value), Part{}};
  } else if constexpr (ComplexNumber<From>) {
    if constexpr (is_same<To, Bool>) return {convert<Bool>(value.real).byte || convert<Bool>(value.imag).byte};
    else return convert<To>(value.real);
  } else if constexpr (is_same<To, Bool>) {
    return {value != 0};
  } else if constexpr (is_same<To, Half>) {
    return {round_to_half(static_cast<float>(value))};
  } else if constexpr (is_same<To, BFloat16>) {
    return {round_to_bfloat(static_cast<float>(value))};
  } else if constexpr (Floating<From> && Integer<To> && sizeof(To) < 4) {
    return static_cast<To>(static_cast<int>(value));  // So that values beyond the range wrap.
  } else if constexpr (Floating<From> && Unsigned<To>) {
    return value < From(0x1p63) ? static_cast<To>(static_cast<Index>(value)) : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
inline Computed<T> widen(T value) {
  return convert<Computed<T>>(value);
}

template <class T>
constexpr T least(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T most(T a, T b) {
  return a < b ? b : a;
}

// The value that no other is beyond, on the low or the high side.
template <class T, bool kIsHigh>
constexpr T bound() {
  constexpr uint64_t kTopBit = 1ULL << (8 * sizeof(T) - 1) % 64;
  if constexpr (Floating<T>) return kIsHigh ? INFINITY : -INFINITY;
  else return static_cast<T>((Unsigned<T> ? 0 : kTopBit) - kIsHigh);
}

// This thread's number in a launch of one dimension, and how many there are.
inline Index thread_number() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
inline Index thread_count() { return Index{gridDim.x} * blockDim.x; }
