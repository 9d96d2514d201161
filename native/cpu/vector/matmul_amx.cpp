// Products of bfloat16 on Intel's matrix unit, AMX. Its eight registers each hold 16 rows of 64 bytes: four keep a
// square of the result, and two each take a stretch of A and of B.
#include "cpu/vector/matmul_methods.h"

#ifdef RUSHLIGHT_AMX
#include <sys/syscall.h>
#include <unistd.h>

namespace rushlight::cpu::ISA::methods {
namespace {

constexpr Index kHalf = 16, kSide = 2 * kHalf, kStep = 32, kBlockDepth = 512, kBlockColumns = 512;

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

// The unit takes B with the elements of each two rows side by side. Zeros fill the depth up to a whole step.
void pack_pairs(const Factor& b, Index depth, Index columns, BFloat16* panel, BFloat16* spare) {
  Index paired = 0;
  if (b.block.row_step == sizeof(BFloat16)) {
    // The pairs exist already, and move as one.
    paired = depth / 2 * 2;
    transfer({reinterpret_cast<char*>(panel), 4 * kSide, 4}, DType::Int32, {b.block.data, 4, b.block.column_step},
             DType::Int32, depth / 2, columns);
  }
  Rows<BFloat16> rows =
      paired < depth ? read_or_pack(b.from(paired, 0), depth - paired, columns, spare) : Rows<BFloat16>{};
  auto row = [&](Index at) {
    return at < depth ? load_some(&rows.data[(at - paired) * rows.pitch].bits, columns) : Vec<uint16_t>{};
  };
  for (Index at = paired; at < round_up(depth, kStep); at += 2) {
    auto even = row(at), odd = row(at + 1);
    store(panel + at * kSide, shuffle(even, odd, [](int lane) { return lane / 2 + lane % 2 * int{kSide}; }));
    store(panel + at * kSide + kSide,
          shuffle(even, odd, [](int lane) { return int{kHalf} + lane / 2 + lane % 2 * int{kSide}; }));
  }
}

}  // namespace

bool suits_amx(const Product<float>& product) {
  if (product.a.dtype != DType::BFloat16 || product.b.dtype != DType::BFloat16 || product.rows <= kFewRows ||
      product.columns < kHalf || product.depth < kHalf)
    return false;
  // Linux lends the registers only to a process that asks.
  constexpr int kAskForState = 0x1023, kMatrixState = 18;
  static const bool is_granted = !syscall(SYS_arch_prctl, kAskForState, kMatrixState);
  return is_granted;
}

void multiply_by_amx(const Product<float>& product) {
  Index most_depth = std::min(kBlockDepth, round_up(product.depth, kStep)), pitch = staggered(most_depth, 2);
  Scratch panels(most_depth * std::min(kBlockColumns, round_up(product.columns, kSide)) * 2), strip(kSide * pitch * 2),
      spare(most_depth * staggered(kSide, 2) * 2);
  alignas(64) float sums[kSide][kSide];
  for (Index first_column = 0; first_column < product.columns; first_column += kBlockColumns) {
    Index columns = std::min(kBlockColumns, product.columns - first_column);
    for (Index done = 0; done < product.depth; done += kBlockDepth) {
      Index depth = std::min(kBlockDepth, product.depth - done), padded = round_up(depth, kStep);
      for (Index first_row = 0; first_row < product.rows; first_row += kSide) {
        Index rows = std::min(kSide, product.rows - first_row);
        if (first_row % (128 * kSide) == 0) {
          if (first_row || first_column || done) poll_signals();
          // A signal's handler may have used the unit and let go of it.
          asm volatile("ldtilecfg %0" ::"m"(kRegisterShapes));
        }
        for (Index row = 0; row < rows && depth < padded; ++row)
          store(strip.as<BFloat16>() + row * pitch + padded - kStep, Vec<uint16_t>{});
        Rows<BFloat16> a = pack(product.a.from(first_row, done), rows, depth, strip.as<BFloat16>(), pitch);
        for (Index column = 0; column < columns; column += kSide) {
          Index width = std::min(kSide, columns - column), start = first_column + column;
          BFloat16* panel = panels.as<BFloat16>() + column * padded;
          if (!first_row) pack_pairs(product.b.from(done, start), depth, width, panel, spare.as<BFloat16>());
          multiply_square(a, panel, padded, sums);
          for (Index row = 0; row < rows; ++row) {
            float* out = product.out + (first_row + row) * product.out_pitch + start;
            const float* addend = done || product.accumulates ? out : product.bias ? product.bias + start : nullptr;
            for (Index at = 0; at < width; at += kHalf) {
              Vec<float> scaled = load(sums[row] + at) * product.alpha;
              store_some(out + at, addend ? scaled + load_some(addend + at, width - at) : scaled, width - at);
            }
          }
        }
      }
    }
  }
  asm volatile("tilerelease");
}

}  // namespace rushlight::cpu::ISA::methods
#endif
