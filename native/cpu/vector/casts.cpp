// A loop from every dtype to every other.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/vector/conversions.h"

namespace rushlight::cpu::ISA {
namespace {

// Casts as many leading elements as have a hand-made vector form, and returns their count.
template <class To, class From>
RUSHLIGHT_INLINE Index cast_vectors(To* to, const From* from, Index count) {
  [[maybe_unused]] constexpr int kFloats = kLanes<float>, kDoubles = kLanes<double>;
  Index done = 0;
  if constexpr (std::is_same_v<To, float> && ShortFloat<From>) {
#pragma GCC unroll 4
    for (; done + kFloats <= count; done += kFloats) store(to + done, load_wide(from + done));
  } else if constexpr (std::is_same_v<To, BFloat16> && std::is_same_v<From, float>) {
    for (; done + 2 * kFloats <= count; done += 2 * kFloats)
      store(to + done, to_bfloat16(load(from + done), load(from + done + kFloats)));
#if defined(RUSHLIGHT_X86)
  } else if constexpr (std::is_same_v<To, Half> && std::is_same_v<From, float>) {
#pragma GCC unroll 4
    for (; done + kFloats <= count; done += kFloats)
      store(to + done, RUSHLIGHT_X86(cvtps_ph)(load(from + done), _MM_FROUND_TO_NEAREST_INT));
  } else if constexpr (std::is_floating_point_v<To> && std::is_same_v<From, int64_t>) {
    for (; done + kDoubles <= count && !any(is_too_large_for_double(load(from + done))); done += kDoubles)
      store(to + done, __builtin_convertvector(to_double(load(from + done)), Vec<To, kDoubles>));
  } else if constexpr (std::is_same_v<To, int64_t> && std::is_floating_point_v<From>) {
    for (; done + kDoubles <= count; done += kDoubles) {
      auto wide = make_lanes<Vec<double>>([=](int at) { return from[done + at]; });
      if (any(~(wide * wide < 0x1p100))) break;
      store(to + done, truncate_to_int64(wide));
    }
#endif
  }
  return done;
}

template <class To, class From>
void cast(void* out, const void* in, Index count) {
  auto* __restrict to = static_cast<To*>(out);
  auto* __restrict from = static_cast<const From*>(in);
  for (Index done = cast_vectors(to, from, count); done < count; ++done) {
    // A comparison would become a branch.
    if constexpr (std::is_same_v<From, Bool>) to[done] = convert<To>((from[done].byte + 255) >> 8);
    else to[done] = convert<To>(from[done]);
  }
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
                  []<class From>() { cast_loops[code(dtype_of<To>)][code(dtype_of<From>)] = choose_cast<To, From>(); });
  });
}

}  // namespace rushlight::cpu::ISA
