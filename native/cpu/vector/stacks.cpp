// Copies stacks of small blocks of 4-byte elements, between images in main memory and buffers in the cache.
#include "cpu/families.h"
#include "cpu/images.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr int kSide = kVectorBytes == 16 ? 4 : 8;
using Line = Vec<float, kSide>;

// Reads four elements from each of `kSide` lines. Shuffles stay within 16 bytes, where they are cheap.
RUSHLIGHT_INLINE void transpose_block(char* to, Index row_step, const char* from, Index column_step) {
  auto four = [&](int line) { return load<float, 4>(reinterpret_cast<const float*>(from + line * column_step)); };
#if defined(__AVX2__)
  auto read = [&](int line) { return _mm256_insertf128_ps(_mm256_castps128_ps256(four(line)), four(line + 4), 1); };
  auto low = [](Line a, Line b) { return _mm256_unpacklo_ps(a, b); };
  auto high = [](Line a, Line b) { return _mm256_unpackhi_ps(a, b); };
#else
  auto read = four;
  auto low = interleave<0, Line>, high = interleave<1, Line>;
#endif
  Line a = read(0), b = read(1), c = read(2), d = read(3);
  Line ac = low(a, c), bd = low(b, d), later_ac = high(a, c), later_bd = high(b, d);
  store(to, low(ac, bd));
  store(to + row_step, high(ac, bd));
  store(to + 2 * row_step, low(later_ac, later_bd));
  store(to + 3 * row_step, high(later_ac, later_bd));
}

// The inner loop follows the longer side, so that few lines of memory are open at once. It fetches the next ones.
void transpose(char* to, const char* from, Run columns, Run rows, Run blocks) {
  if (columns.size > rows.size && columns.from < rows.to) {
    for (Index block = 0; block < blocks.size; ++block, to += blocks.to, from += blocks.from) {
      for (Index next_row = 0; next_row < rows.size; next_row += 4) {
        Index row = std::min(next_row, rows.size - 4);
        for (Index next = 0; next < columns.size; next += kSide) {
          Index column = std::min(next, columns.size - kSide);
          char* target = to + row * rows.to + column * 4;
          __builtin_prefetch(target + (4 + next / kSide % 2) * rows.to, 1);
          __builtin_prefetch(target + (6 + next / kSide % 2) * rows.to, 1);
          transpose_block(target, rows.to, from + column * columns.from + row * 4, columns.from);
        }
      }
    }
    return;
  }
  for (Index next_column = 0; next_column < columns.size; next_column += kSide) {
    Index column = std::min(next_column, columns.size - kSide);
    for (Index block = 0; block < blocks.size; ++block) {
      for (Index next = 0; next < rows.size; next += 4) {
        Index row = std::min(next, rows.size - 4);
        const char* source = from + block * blocks.from + column * columns.from + row * 4;
        __builtin_prefetch(source + (kSide + next / 4 % 4) * columns.from);
        __builtin_prefetch(source + (kSide + 4 + next / 4 % 4) * columns.from);
        transpose_block(to + block * blocks.to + row * rows.to + column * 4, rows.to, source, columns.from);
      }
    }
  }
}

// The last piece of a row overlaps the one before, instead of leaving a tail.
template <Index Bytes>
void copy_rows(char* to, const char* from, Index bytes, Run rows, Run blocks) {
  for (Index block = 0; block < blocks.size; ++block, to += blocks.to, from += blocks.from) {
    for (Index row = 0; row < rows.size; ++row) {
      char* target = to + row * rows.to;
      const char* source = from + row * rows.from;
      auto copy = [&](Index at) { store(target + at, load<char, Bytes>(source + at)); };
      __builtin_prefetch(source + blocks.from);
      for (Index at = 0; at < bytes - Bytes; at += Bytes) copy(at);
      copy(bytes - Bytes);
    }
  }
}

bool try_to_move(char* to, const char* from, const Run& columns, const Run& rows, const Run& blocks) {
  if (columns.to != 4 || columns.size < 4) return false;
  if (columns.from == 4)
    (columns.size < kSide ? copy_rows<16> : copy_rows<4 * kSide>)(to, from, 4 * columns.size, rows, blocks);
  else if (rows.from == 4 && rows.size >= 4 && columns.size >= kSide) transpose(to, from, columns, rows, blocks);
  else return false;
  return true;
}

}  // namespace

RUSHLIGHT_KERNELS(stacks) { try_to_move_stack = try_to_move; }

}  // namespace rushlight::cpu::ISA
