// The loops of the primitives that have no vector form, as marked in `_formula/primitives.py`.
#include <numeric>

#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"
#include "special/bessel.h"
#include "special/error_function.h"
#include "special/incomplete_gamma.h"
#include "special/polynomials.h"

namespace rushlight::cpu {
namespace {

template <auto kFunction, class T, size_t... At>
void scalar_loop(void* out, const void* const* in, Index count, uint32_t uniform) {
  for (Index at = 0; at < count; ++at)
    static_cast<T*>(out)[at] = kFunction(static_cast<const T*>(in[At])[uniform >> At & 1 ? 0 : at]...);
}

template <auto kFunction, size_t kArity = 1, class... Types>
void add_scalar(std::string_view name, TypeList<Types...>) {
  [&]<size_t... At>(std::index_sequence<At...>) {
    (add_loop(name, dtype_of<Types>, scalar_loop<kFunction, Types, At...>), ...);
  }(std::make_index_sequence<kArity>{});
}

// Unlike `lgamma`, these do not write to a variable that all threads share.
constexpr auto kLogGamma = []<class T>(T x) {
  int sign;
  if constexpr (sizeof(T) == 4) return lgammaf_r(x, &sign);
  else return lgamma_r(x, &sign);
};

constexpr auto kGreatestDivisor = []<class T>(T a, T b) {
  auto size = [](T value) { return value < 0 ? -static_cast<uint64_t>(value) : static_cast<uint64_t>(value); };
  return std::gcd(size(a), size(b));
};

struct PollSignals {
  void operator()() const { poll_signals(); }
};

}  // namespace

RUSHLIGHT_KERNELS(special) {
  add_scalar<kGreatestDivisor, 2>("gcd", kIntegers);
  add_scalar<kLogGamma>("lgamma", kFloats);
  add_scalar<special::polygamma, 2>("polygamma", kFloats);
  add_scalar<special::zeta, 2>("zeta", kFloats);
  add_scalar<special::igamma, 2>("igamma", kFloats);
  add_scalar<special::igammac, 2>("igammac", kFloats);
  add_scalar<special::erfcx>("erfcx", kFloats);
  add_scalar<special::bessel_j0>("j0", kFloats);
  add_scalar<special::bessel_j1>("j1", kFloats);
  add_scalar<special::bessel_y0>("y0", kFloats);
  add_scalar<special::bessel_y1>("y1", kFloats);
  add_scalar<special::k0e>("k0e", kFloats);
  add_scalar<special::k1e>("k1e", kFloats);
  add_scalar<special::airy_ai>("airy_ai", kFloats);
  add_scalar<special::chebyshev, 3>("chebyshev", kFloats);
  add_scalar<special::hermite, 3>("hermite", kFloats);
  add_scalar<special::laguerre<PollSignals>, 2>("laguerre", kFloats);
  add_scalar<special::legendre<PollSignals>, 2>("legendre", kFloats);
}

}  // namespace rushlight::cpu
