// Products of bfloat16 on Intel's matrix unit, AMX. Its eight registers each hold 16 rows of 64 bytes: four keep a
// square of the result, and two each take a stretch of A and of B.
#include "cpu/vector/matmul_formats.h"

#ifdef RUSHLIGHT_AMX
#include <sys/syscall.h>
#include <unistd.h>

namespace rushlight::cpu::ISA::methods {
namespace {

constexpr Index kHalf = 16, kSide = kAmxSide, kStep = kAmxSide;

struct alignas(64) Registers {
  uint8_t palette = 1, reserved[15] = {};
  uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr Registers kRegisterShapes;

// The compiler's own intrinsics do not say that they touch memory.
template <int kRegister>
RUSHLIGHT_INLINE void fetch(const void* from, Index row_bytes) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" ::"r"(from), "r"(row_bytes), "i"(kRegister) : "memory");
}
template <int kRegister>
RUSHLIGHT_INLINE void put(void* to, Index row_bytes) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" ::"r"(to), "r"(row_bytes), "i"(kRegister) : "memory");
}
template <int kSums, int kA, int kB>
RUSHLIGHT_INLINE void add_product() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSums), "i"(kA), "i"(kB));
}

void multiply_square(Rows<BFloat16> a, const BFloat16* panel, Index depth, float (&sums)[kSide][kSide]) {
  asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
  for (Index at = 0; at < depth; at += kStep) {
    fetch<4>(a.data + at, 2 * a.pitch), fetch<6>(panel + at * kSide, 4 * kSide);
    add_product<0, 4, 6>();
    fetch<7>(panel + at * kSide + kSide, 4 * kSide);
    add_product<1, 4, 7>();
    fetch<5>(a.data + kHalf * a.pitch + at, 2 * a.pitch);
    add_product<2, 5, 6>(), add_product<3, 5, 7>();
  }
  constexpr Index kBytes = sizeof sums[0];
  put<0>(sums[0], kBytes), put<1>(sums[0] + kHalf, kBytes);
  put<2>(sums[kHalf], kBytes), put<3>(sums[kHalf] + kHalf, kBytes);
}

}  // namespace

bool has_amx() {
  // Linux lends the registers only to a process that asks.
  constexpr int kAskForState = 0x1023, kMatrixState = 18;
  static const bool is_granted = !syscall(SYS_arch_prctl, kAskForState, kMatrixState);
  return is_granted;
}

void switch_amx(bool on) {
  if (on) asm volatile("ldtilecfg %0" ::"m"(kRegisterShapes));
  else asm volatile("tilerelease");
}

void multiply_by_amx(const RegisterTile& given) {
  const RegisterTile tile = given;  // A copy, which the stores cannot change.
  alignas(64) float sums[kSide][kSide];
  multiply_square({reinterpret_cast<const BFloat16*>(tile.a), tile.a_step / 2},
                  reinterpret_cast<const BFloat16*>(tile.panel), tile.depth, sums);
  for (Index row = 0; row < tile.rows; ++row)
    for (Index column = 0; column < kSide; column += kHalf) tile.finish(row, column, load(sums[row] + column));
}

}  // namespace rushlight::cpu::ISA::methods
#endif
