// A loop from every dtype to every other.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {
namespace {

template <class To, class From>
void cast(void* out, const void* in, Index count) {
  auto* __restrict to = static_cast<To*>(out);
  auto* __restrict from = static_cast<const From*>(in);
  Index done = 0;
#ifdef __F16C__
  if constexpr (std::is_same_v<To, float> && std::is_same_v<From, Half>)
    for (; done + 8 <= count; done += 8)
      store(to + done, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done))));
  if constexpr (std::is_same_v<To, Half> && std::is_same_v<From, float>)
    for (; done + 8 <= count; done += 8)
      store(to + done, _mm256_cvtps_ph(_mm256_loadu_ps(from + done), _MM_FROUND_TO_NEAREST_INT));
#endif
  for (; done < count; ++done) to[done] = convert<To>(from[done]);
}

// Rare pairs go in two steps, which keeps the build short and the binary small.
template <class To, class Between, class From>
void cast_twice(void* out, const void* in, Index count) {
  constexpr Index kPiece = 256;
  alignas(64) char between[kPiece * sizeof(Between)];
  for (Index done = 0; done < count; done += kPiece) {
    Index length = std::min(kPiece, count - done);
    cast_loop(dtype_of<Between>, dtype_of<From>)(between, static_cast<const From*>(in) + done, length);
    cast_loop(dtype_of<To>, dtype_of<Between>)(static_cast<To*>(out) + done, between, length);
  }
}

template <class T>
void copy_bytes(void* out, const void* in, Index count) {
  if (count == 1) std::memcpy(out, in, sizeof(T));
  else std::memmove(out, in, count * sizeof(T));
}

template <class To, class From>
CastLoop choose_cast() {
  if constexpr (std::is_same_v<To, From> ||
                (std::is_integral_v<To> && std::is_integral_v<From> && sizeof(To) == sizeof(From)))
    return copy_bytes<To>;
  else if constexpr ((ShortFloat<To> || ShortFloat<From>) && !OneOf<float, To, From>)
    return cast_twice<To, float, From>;
  else if constexpr (OneOf<Complex32, To, From> && !OneOf<Complex64, To, From> && !OneOf<float, To, From>)
    return cast_twice<To, Complex64, From>;
  else if constexpr (ComplexNumber<To> && !ComplexNumber<From> && !std::is_floating_point_v<From>)
    return cast_twice<To, double, From>;
  else if constexpr (ComplexNumber<From> && std::is_integral_v<To>) return cast_twice<To, double, From>;
  else return cast<To, From>;
}

}  // namespace

RUSHLIGHT_KERNELS(casts) {
  for_each_type(kAllTypes, []<class To>() {
    for_each_type(kAllTypes,
                  []<class From>() { loops.cast[code(dtype_of<To>)][code(dtype_of<From>)] = choose_cast<To, From>(); });
  });
}

}  // namespace rushlight::cpu::ISA
