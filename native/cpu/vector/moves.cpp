// Copies of a block of elements between any two layouts.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {
namespace {

template <class T>
void move_each(MatrixView to, MatrixView from, Index rows, Index columns) {
  if (columns < rows && columns < 8) {
    to = to.transposed();
    from = from.transposed();
    std::swap(rows, columns);
  }
  for (Index row = 0; row < rows; ++row) {
    char *target = to.from(row, 0).data, *source = from.from(row, 0).data;
#pragma GCC unroll 4
    for (Index column = 0; column < columns; ++column)
      std::memcpy(target + column * to.column_step, source + column * from.column_step, sizeof(T));
  }
}

// For rows of at least one vector. The last vector of a row overlaps the one before, instead of leaving a tail.
template <class T, int Lanes>
void write_rows(MatrixView to, MatrixView from, Index rows, Index columns, auto vector_at) {
  for (Index row = 0; row < rows; ++row) {
    T *target = reinterpret_cast<T*>(to.from(row, 0).data), *source = reinterpret_cast<T*>(from.from(row, 0).data);
    auto read = vector_at(source);
#pragma GCC unroll 2
    for (Index column = 0; column < columns - Lanes; column += Lanes) store(target + column, read(column));
    store(target + columns - Lanes, read(columns - Lanes));
  }
}

template <class T, int Lanes>
void move_rows(MatrixView to, MatrixView from, Index rows, Index columns) {
  using V = Vec<T, Lanes>;
  constexpr Index kSize = sizeof(T);
  if (columns < Lanes) {
    if constexpr (Lanes > 2) return move_rows<T, Lanes / 2>(to, from, rows, columns);
  } else if (from.column_step == kSize) {
    return write_rows<T, Lanes>(to, from, rows, columns,
                                [](T* source) { return [=](Index at) { return load<T, Lanes>(source + at); }; });
  } else if (from.column_step == 0) {
    return write_rows<T, Lanes>(to, from, rows, columns,
                                [](T* source) { return [same = splat<V>(*source)](Index) { return same; }; });
  } else if (from.column_step == 2 * kSize) {
    // The second load starts an element early, so that it ends on the last one wanted.
    return write_rows<T, Lanes>(to, from, rows, columns, [](T* source) {
      return [=](Index at) {
        return shuffle(load<T, Lanes>(source + 2 * at), load<T, Lanes>(source + 2 * at + Lanes - 1),
                       [](int lane) { return 2 * lane + (2 * lane >= Lanes); });
      };
    });
  } else if (from.column_step == -kSize) {
    return write_rows<T, Lanes>(to, from, rows, columns, [](T* source) {
      return [=](Index at) {
        return make_lanes<V>(
            [ahead = load<T, Lanes>(source - at - Lanes + 1)](int lane) { return ahead[Lanes - 1 - lane]; });
      };
    });
  }
  move_each<T>(to, from, rows, columns);
}

// Transposes in registers. Each 16 bytes of the vectors hold a square, whose rows are interleaved as often as it takes.
template <class T, int kSquares>
void move_transposed(MatrixView to, MatrixView from, Index rows, Index columns) {
  constexpr int kSide = 16 / sizeof(T), kWidth = kSquares * kSide;
  using V = Vec<T, kWidth>;
  if (rows < kSide) return move_each<T>(to, from, rows, columns);
  if (columns < kWidth) return (kSquares > 1 ? move_transposed<T, 1> : move_each<T>)(to, from, rows, columns);
  for (Index next_column = 0; next_column < columns; next_column += kWidth) {
    for (Index next_row = 0; next_row < rows; next_row += kSide) {
      Index row = std::min(next_row, rows - kSide), column = std::min(next_column, columns - kWidth);
      auto source = [&](int at) { return reinterpret_cast<T*>(from.data + (column + at) * from.column_step) + row; };
      // The processor cannot foresee so many short runs. Four steps cover a cache line of each of the next ones.
#pragma GCC unroll 8
      for (int at = 0; at < (kWidth + 3) / 4; ++at)
        __builtin_prefetch(source(kWidth + next_row / kSide % 4 * kWidth / 4 + at));
      V lines[kSide], mixed[kSide];
#pragma GCC unroll 16
      for (int at = 0; at < kSide; ++at) {
        if constexpr (kSquares == 1) lines[at] = load<T, kSide>(source(at));
#if defined(RUSHLIGHT_X86)
        else lines[at] = (V)_mm256_loadu2_m128i((__m128i*)source(at + kSide), (__m128i*)source(at));
#endif
      }
#pragma GCC unroll 4
      for (int round = 1; round < kSide; round *= 2) {
#pragma GCC unroll 8
        for (int at = 0; at < kSide / 2; ++at) {
          mixed[2 * at] = interleave<0>(lines[at], lines[at + kSide / 2]);
          mixed[2 * at + 1] = interleave<1>(lines[at], lines[at + kSide / 2]);
        }
#pragma GCC unroll 16
        for (int at = 0; at < kSide; ++at) lines[at] = mixed[at];
      }
#pragma GCC unroll 16
      for (int at = 0; at < kSide; ++at)
        store(reinterpret_cast<T*>(to.data + (row + at) * to.row_step) + column, lines[at]);
    }
  }
}

#if defined(RUSHLIGHT_X86)
constexpr int kMostSquares = 2;
#else
constexpr int kMostSquares = 1;
#endif

template <class T>
void move(MatrixView to, MatrixView from, Index rows, Index columns) {
  constexpr Index kSize = sizeof(T);
  if (to.column_step != kSize && to.row_step == kSize && rows > 1)
    return move<T>(to.transposed(), from.transposed(), columns, rows);
  if constexpr (kLanes<T> > 1) {
    if (to.column_step == kSize) {
      if (from.row_step == kSize && std::abs(from.column_step) > kSize)
        return move_transposed<T, kSize >= 4 ? kMostSquares : 1>(to, from, rows, columns);
      return move_rows<T, kLanes<T>>(to, from, rows, columns);
    }
  }
  move_each<T>(to, from, rows, columns);
}

}  // namespace

RUSHLIGHT_KERNELS(moves) {
  for (int at = 0; at < kDTypeCount; ++at)
    dispatch_by_size(kDTypeFacts[at].itemsize, [&]<class T>() { loops.move[at] = move<T>; });
}

}  // namespace rushlight::cpu::ISA
