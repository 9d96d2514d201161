// The element types that C++ lacks, and conversion between any two element types.
#pragma once

#include <bit>
#include <complex>
#include <cstdint>
#include <type_traits>

namespace rushlight {

// Any byte may turn up in a bool tensor through `view(dtype)`, which the built-in type does not allow.
struct Bool {
  uint8_t byte;
};

struct Half {
  uint16_t bits;

  static Half from(float value) {
    uint32_t word = std::bit_cast<uint32_t>(value);
    uint32_t magnitude = word & 0x7fffffff;
    // Adding one half leaves a subnormal's rounded digits at the bottom of the float.
    uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) & 0x7ff;
    uint32_t normal = (magnitude - (112u << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    uint32_t finite = magnitude < (113u << 23) ? subnormal : normal;
    uint32_t beyond = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    return {static_cast<uint16_t>((magnitude < (143u << 23) ? finite : beyond) | ((word >> 16) & 0x8000))};
  }
  float widen() const {
    uint32_t shifted = static_cast<uint32_t>(bits & 0x7fff) << 13;
    uint32_t finite = std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112f);
    uint32_t magnitude = shifted >= (31u << 23) ? shifted | 0x7f800000 : finite;
    return std::bit_cast<float>(magnitude | static_cast<uint32_t>(bits & 0x8000) << 16);
  }
};

struct BFloat16 {
  uint16_t bits;

  static BFloat16 from(float value) {
    uint32_t word = std::bit_cast<uint32_t>(value);
    uint32_t rounded = (word + 0x7fff + ((word >> 16) & 1)) >> 16;
    return {static_cast<uint16_t>(value != value ? 0x7fc0 : rounded)};
  }
  float widen() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

struct Complex32 {
  using value_type = Half;
  Half parts[2];
  Half real() const { return parts[0]; }
  Half imag() const { return parts[1]; }
};
using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;

template <class T, class... Options>
concept OneOf = (std::is_same_v<T, Options> || ...);
template <class T>
concept ComplexNumber = OneOf<T, Complex32, Complex64, Complex128>;
template <class T>
concept ShortFloat = OneOf<T, Half, BFloat16>;

template <class To, class From>
[[gnu::always_inline]] inline To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Bool>) {
    return convert<To>(static_cast<uint8_t>(value.byte != 0));
  } else if constexpr (ShortFloat<From>) {
    return convert<To>(value.widen());
  } else if constexpr (ComplexNumber<To>) {
    using Part = typename To::value_type;
    if constexpr (ComplexNumber<From>) return To{convert<Part>(value.real()), convert<Part>(value.imag())};
    else return To{convert<Part>(value), Part{}};
  } else if constexpr (ComplexNumber<From>) {
    if constexpr (!std::is_same_v<To, Bool>) return convert<To>(value.real());
    else return {static_cast<uint8_t>(convert<Bool>(value.real()).byte | convert<Bool>(value.imag()).byte)};
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {value != 0};
  } else if constexpr (ShortFloat<To>) {
    return To::from(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && sizeof(To) < 4) {
    return static_cast<To>(static_cast<int32_t>(value));  // So that values beyond the range wrap.
  } else if constexpr (std::is_floating_point_v<From> && std::is_unsigned_v<To>) {
    return value < 0x1p63 ? static_cast<To>(static_cast<int64_t>(value)) : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace rushlight
