// The ways to compute one thread's share of a product, and what they have in common.
#pragma once

#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/conversions.h"
#include "cpu/vector/matmul.h"

namespace rushlight::cpu::ISA::methods {

inline constexpr int kFewRows = kRegisters == 32 ? 4 : 3, kMicroRows = 6, kMicroVectors = kRegisters == 32 ? 4 : 2;
template <class T>
inline constexpr Index kPanelWidth = kMicroVectors * kLanes<T>;
inline constexpr Index kMostDepth = 256, kPackedBytes = 256 * 1024, kPackedRows = 8 * kMicroRows;

// Contiguous rows, `pitch` elements apart.
template <class T>
struct Rows {
  const T* data;
  Index pitch;
};

template <class T>
bool is_readable(const Factor& factor, Index columns) {
  return factor.dtype == dtype_of<T> && (factor.block.column_step == sizeof(T) || columns == 1);
}

template <class T>
Rows<T> pack(const Factor& factor, Index rows, Index columns, T* buffer, Index pitch) {
  transfer(MatrixView::of(buffer, pitch), dtype_of<T>, factor.block, factor.dtype, rows, columns);
  return {buffer, pitch};
}

template <class T>
Rows<T> read_or_pack(const Factor& factor, Index rows, Index columns, T* buffer) {
  if (is_readable<T>(factor, columns))
    return {reinterpret_cast<T*>(factor.block.data), factor.block.row_step / Index{sizeof(T)}};
  return pack(factor, rows, columns, buffer, staggered(columns, sizeof(T)));
}

// The most rows for which dot products beat packing the other factor.
inline Index most_rows_for_dots(Index depth) { return std::clamp<Index>(depth / 16, 1, 16); }

// Calls `body.operator()<Stored>()` if the factor's rows are contiguous, and their type loads as vectors of T.
template <class T>
RUSHLIGHT_INLINE bool with_loadable(const Factor& factor, Index columns, auto body) {
  if (factor.block.column_step != itemsize(factor.dtype) && columns > 1) return false;
  if (factor.dtype == dtype_of<T>) return body.template operator()<T>(), true;
  if constexpr (std::is_same_v<T, float>) {
    if (factor.dtype == DType::BFloat16) return body.template operator()<BFloat16>(), true;
    if (factor.dtype == DType::Float16) return body.template operator()<Half>(), true;
  }
  return false;
}

// Calls `body.operator()<count>()`, for a count from 1 to `Most`.
template <int Most>
RUSHLIGHT_INLINE void with_constant(Index count, auto body) {
  if constexpr (Most > 1)
    if (count < Most) return with_constant<Most - 1>(count, body);
  body.template operator()<Most>();
}

// How one product is cut. It depends on the whole product, never on a thread's share of it.
template <class T>
struct Blocking {
  explicit Blocking(const Product<T>& product) {
    // Packing B does not pay when B is used once, or when it fits in the first-level cache as it is.
    bool is_small = product.depth * std::abs(product.b.block.row_step) <= 24 * 1024;
    reads_b_in_place = is_readable<T>(product.b, product.columns) && (product.rows <= 2 * kMicroRows || is_small);
    // Walking down a panel is slow only if B has to come from main memory, or its rows compete for a few cache sets.
    packs_on_the_way = is_readable<T>(product.b, product.columns) && !reads_b_in_place &&
                       product.depth * product.columns * sizeof(T) <= 4 << 20 && product.b.block.row_step % 2048;
    Index most_depth =
        reads_b_in_place && !is_small ? std::clamp<Index>(4096 / product.columns, 12, kMostDepth) : kMostDepth;
    depth = ceil_div(product.depth, ceil_div(product.depth, most_depth));
    columns = std::max<Index>(kPackedBytes / (depth * sizeof(T)) / kPanelWidth<T>, 1) * kPanelWidth<T>;
  }
  bool reads_b_in_place, packs_on_the_way;
  Index depth, columns;
};

template <class T>
void multiply_packed(const Product<T>& product, const Blocking<T>& blocking);
// For a thin result whose long factor runs along the depth in memory. That factor is read once, as it lies.
template <class T>
void multiply_by_dots(const Product<T>& product, bool has_few_rows);
// For a few rows times a matrix with contiguous rows. False if their type does not load as T.
inline constexpr Index kMostRowsToSum = 8;
template <class T>
bool multiply_by_rows(const Product<T>& product);
// For factors of type T, with no packing or blocking.
template <class T>
void multiply_tiny(const Product<T>& product);

}  // namespace rushlight::cpu::ISA::methods
