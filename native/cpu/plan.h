// The one loop planner. It broadcasts operands, orders dimensions by memory, merges them, and cuts them into tiles.
#pragma once

#include "cpu/threads.h"

namespace rushlight::cpu {

inline constexpr Index kMaxOperands = 16;

using Maybe = std::optional<Array>;

struct Axis {
  Index size;
  Index step[kMaxOperands];  // In bytes, for each operand.
};

struct Plan {
  // The earlier an operand, the more say it has in the order.
  Plan(DimSpan shape, std::span<const Array> first, std::span<const Array> rest = {});

  Index count() const;
  // Adds an outermost axis of one element, and returns its position.
  Index add_unit_axis();

  Index operands;
  char* data[kMaxOperands];
  DType dtype[kMaxOperands];
  SmallVector<Axis, 4> axes;  // Innermost first. There are at least two.
};

// Steps through the positions of a plan's axes from `first_axis` on.
class Cursor {
 public:
  Cursor(const Plan& plan, Index first_axis, Index position);
  void advance() {
    for (Index at = first_axis_; at < plan_.axes.size(); ++at) {
      const Axis& axis = plan_.axes[at];
      Index moves = ++counter[at] < axis.size ? 1 : 1 - std::exchange(counter[at], 0);
      for (Index operand = 0; operand < plan_.operands; ++operand) data[operand] += moves * axis.step[operand];
      if (moves == 1) return;
    }
  }

  char* data[kMaxOperands];
  Dims counter;

 private:
  const Plan& plan_;
  Index first_axis_;
};

// Rows of elements, with their distances in bytes.
struct MatrixView {
  char* data;
  Index row_step, column_step;

  // Contiguous rows, `pitch` elements apart.
  template <class T>
  static MatrixView of(const T* data, Index pitch) {
    return {reinterpret_cast<char*>(const_cast<T*>(data)), pitch * Index{sizeof(T)}, sizeof(T)};
  }
  MatrixView from(Index row, Index column) const {
    return {data + row * row_step + column * column_step, row_step, column_step};
  }
  MatrixView transposed() const { return {data, column_step, row_step}; }
};

// A pitch of an odd number of cache lines, so that rows do not compete for one set of the cache.
inline Index staggered(Index elements, Index item) { return (ceil_div(elements * item, 64) | 1) * 64 / item; }

// The elements in a tile: few enough that several operands' worth stays in the first-level cache. Where nothing is
// buffered, tiles are larger and so fewer.
inline constexpr Index kTileArea = 2048, kUnbufferedArea = 16384;

// A plan cut along two axes into tiles of at most `rows` by `columns`.
struct Tiling {
  struct Tile {
    char* const* data;
    Index rows, columns;
  };

  Tiling(const Plan& plan, Index row_axis, Index column_axis, Index rows, Index columns);
  // The cut that suits the caches when every element is visited once.
  static Tiling for_streaming(const Plan& plan, Index area = kTileArea);

  MatrixView block(const Tile& tile, Index operand) const {
    return {tile.data[operand], row.step[operand], column.step[operand]};
  }

  template <class Visit>
  void walk(Index begin, Index end, Visit visit) const {
    Cursor cursor(grid, 0, begin);
    for (Index at = begin; at < end; ++at, cursor.advance()) {
      if (at % 1024 == 1023) poll_signals();
      visit(Tile{cursor.data, std::min(rows, row.size - cursor.counter[row_axis] * rows),
                 std::min(columns, column.size - cursor.counter[column_axis] * columns)});
    }
  }

  Plan grid;  // Its elements are the tiles.
  Axis row, column;
  Index row_axis, column_axis, rows, columns;
};

// A contiguous array seen as lines along one dimension.
struct Lines {
  Lines(const Array& array, Index dim);
  Index outer = 1, length = 1, inner = 1;
};

// Raises unless the array is contiguous, with this dtype and shape.
void check_form(const Array& array, DType dtype, DimSpan shape);
inline void check_alike(const Array& a, const Array& b) {
  check_form(a, b.dtype, b.shape);
  check_form(b, b.dtype, b.shape);
}

// Raises unless the array holds `count` contiguous elements of T, in any shape.
template <class T>
T* elements(const Array& array, Index count) {
  check_form(array, dtype_of<T>, array.numel() == count ? DimSpan(array.shape) : DimSpan(&count, 1));
  return array.as<T>();
}
template <class T>
T* elements(const Maybe& array, Index count) {
  return array ? elements<T>(*array, count) : nullptr;
}

}  // namespace rushlight::cpu
