// The two products of attention's forward pass. They are too small to pay for a general product's planning and packing.
#pragma once

#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/conversions.h"
#include "cpu/vector/matmul.h"

namespace rushlight::cpu::ISA {

inline constexpr int kTileRows = 6, kTileVectors = kRegisters / 8;
template <class T>
inline constexpr Index kPanelWidth = kTileVectors * kLanes<T>;

// out = left @ right * scale, or else that product plus each row of `out` times its element of `shrinks`. It is written
// in whole vectors, and every sum runs down the depth in order.
template <class T>
struct BlockProduct {
  T* out;
  Index out_pitch;
  const T* left;
  Index left_pitch, rows;
  T scale = 1;
  const T* shrinks = nullptr;

  // `right` is one panel, which gives the columns from `column` on.
  void multiply(const T* right, Index right_pitch, Index depth, Index column, Index columns) const {
    static constexpr auto kTiles = []<int... At>(std::integer_sequence<int, At...>) {
      return std::array{&BlockProduct::tile<At / kTileVectors + 1, At % kTileVectors + 1>...};
    }(std::make_integer_sequence<int, kTileRows * kTileVectors>{});
    Index vectors = ceil_div(std::min(columns, kPanelWidth<T>), kLanes<T>);
    for (Index row = 0; row < rows; row += kTileRows) {
      Index height = std::min<Index>(kTileRows, rows - row);
      (this->*kTiles[(height - 1) * kTileVectors + vectors - 1])(right, right_pitch, depth, row, column);
    }
  }

 private:
  template <int kRows, int kVectors>
  void tile(const T* right, Index right_pitch, Index depth, Index first_row, Index column) const {
    using V = Vec<T>;
    V sums[kRows][kVectors];
#pragma GCC unroll 32
    for (int at = 0; at < kRows * kVectors; ++at) sums[at / kVectors][at % kVectors] = V{};
    const T* own = left + first_row * left_pitch;
    for (Index step = 0; step < depth; ++step, right += right_pitch) {
      V line[kVectors];
#pragma GCC unroll 4
      for (int at = 0; at < kVectors; ++at) line[at] = load(right + at * kLanes<T>);
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) {
        V factor = splat<V>(own[row * left_pitch + step]);
#pragma GCC unroll 4
        for (int at = 0; at < kVectors; ++at) sums[row][at] = multiply_add(factor, line[at], sums[row][at]);
      }
    }
    const BlockProduct block = *this;  // Stores cannot alias a copy.
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      T* to = block.out + (first_row + row) * block.out_pitch + column;
      V factor = splat<V>(block.shrinks ? block.shrinks[first_row + row] : block.scale);
#pragma GCC unroll 4
      for (int at = 0; at < kVectors; ++at, to += kLanes<T>)
        store(to, block.shrinks ? multiply_add(load(to), factor, sums[row][at]) : sums[row][at] * factor);
    }
  }
};

// Which rows of a matrix a buffer holds. They are converted when they are first asked for, so hidden ones never are.
class HeldRows {
 protected:
  explicit HeldRows(Index capacity) : capacity_(capacity) {}

  // Returns the first of the rows that is still to be converted. All from there to `end_` must be.
  Index advance(const Factor& source, Index first, Index count) {
    bool goes_on =
        source.block.data == source_ && first >= start_ && first <= end_ && first + count <= start_ + capacity_;
    if (!goes_on) source_ = source.block.data, start_ = end_ = first;
    place_ = first - start_, count_ = count;
    return std::exchange(end_, std::max(end_, first + count));
  }

  const char* source_ = nullptr;
  Index capacity_, start_ = 0, end_ = 0;
  Index place_ = 0, count_ = 0;  // The rows to multiply by.
};

// Keys or values, transposed into panels. The first row that is asked for must be a multiple of their width.
template <class T>
class Panels : HeldRows {
 public:
  Panels(Index capacity, Index depth)
      : HeldRows(capacity), depth_(depth), memory_(round_up(capacity, kWidth) * depth * sizeof(T)) {}

  void hold(const Factor& source, Index first, Index count) {
    Index missing = advance(source, first, count);
    if (missing == end_) return;
    auto fill = gather;
    if (source.block.column_step == itemsize(source.dtype)) {
      if (source.dtype == dtype_of<T>) fill = transpose<T>;
      if constexpr (std::is_same_v<T, float>) {
        if (source.dtype == DType::BFloat16) fill = transpose<BFloat16>;
        else if (source.dtype == dtype_of<Half>) fill = transpose<Half>;
      }
    }
    for (Index row = missing / kLanes<T> * kLanes<T>; row < end_; row += kLanes<T>) {
      T* to = memory_.as<T>() + (row - start_) / kWidth * kWidth * depth_ + row % kWidth;
      fill(to, source.from(row, 0), std::min<Index>(kLanes<T>, end_ - row), depth_);
    }
  }

  // By the transpose of the rows that are held.
  void multiply(const BlockProduct<T>& product) const {
    for (Index done = 0; done < count_; done += kWidth)
      product.multiply(memory_.as<T>() + (place_ + done) * depth_, kWidth, depth_, done, count_ - done);
  }

 private:
  static constexpr Index kWidth = kPanelWidth<T>;

  // These two fill one vector's columns of a panel. Those past `count` get values that cost no time.
  static void gather(T* to, const Factor& source, Index count, Index depth) {
    for (Index step = 0; step < depth; ++step) store(to + step * kWidth, Vec<T>{});
    if (depth) transfer(MatrixView::of(to, kWidth), dtype_of<T>, source.block.transposed(), source.dtype, depth, count);
  }

  template <class Stored>
  static void transpose(T* to, const Factor& source, Index count, Index depth) {
    constexpr int kSide = kLanes<T>;
    const MatrixView from = source.block;
    Index step = 0;
    for (; step + kSide <= depth; step += kSide) {
      Vec<T> lines[kSide], mixed[kSide];
#pragma GCC unroll 16
      for (int at = 0; at < kSide; ++at)
        lines[at] =
            at < count ? load_wide(reinterpret_cast<const Stored*>(from.data + at * from.row_step) + step) : Vec<T>{};
#pragma GCC unroll 4
      for (int round = 1; round < kSide; round *= 2) {
#pragma GCC unroll 8
        for (int at = 0; at < kSide / 2; ++at) {
          Vec<T> a = lines[at], b = lines[at + kSide / 2];
          mixed[2 * at] = shuffle(a, b, [](int lane) { return lane / 2 + lane % 2 * kSide; });
          mixed[2 * at + 1] = shuffle(a, b, [](int lane) { return (kSide + lane) / 2 + lane % 2 * kSide; });
        }
#pragma GCC unroll 16
        for (int at = 0; at < kSide; ++at) lines[at] = mixed[at];
      }
#pragma GCC unroll 16
      for (int at = 0; at < kSide; ++at) store(to + (step + at) * kWidth, lines[at]);
    }
    if (step < depth) gather(to + step * kWidth, source.from(0, step), count, depth - step);
  }

  Index depth_;
  Scratch memory_;
};

// Values as rows of whole vectors. A few queries read them where they lie, if they are that already.
template <class T>
class Values : HeldRows {
 public:
  Values(Index capacity, Index breadth, Index queries)
      : HeldRows(capacity),
        breadth_(breadth),
        padded_(round_up(breadth, kLanes<T>)),
        may_stay_(queries <= 4 * kTileRows && breadth == padded_),
        memory_(capacity * padded_ * sizeof(T)) {}

  void hold(const Factor& source, Index first, Index count) {
    if (may_stay_ && source.dtype == dtype_of<T> && source.block.column_step == sizeof(T)) {
      data_ = reinterpret_cast<T*>(source.from(first, 0).block.data), count_ = count;
      pitch_ = source.block.row_step / Index{sizeof(T)};
      return;
    }
    Index missing = advance(source, first, count), rows = end_ - missing;
    data_ = memory_.as<T>() + place_ * padded_, pitch_ = padded_;
    if (!rows || !breadth_) return;
    T* to = memory_.as<T>() + (missing - start_) * padded_;
    if (breadth_ < padded_) std::fill_n(to, rows * padded_, T{});
    transfer(MatrixView::of(to, padded_), dtype_of<T>, source.from(missing, 0).block, source.dtype, rows, breadth_);
  }

  // By the rows that are held.
  void multiply(const BlockProduct<T>& product) const {
    for (Index done = 0; done < breadth_; done += kPanelWidth<T>)
      product.multiply(data_ + done, pitch_, count_, done, breadth_ - done);
  }

 private:
  Index breadth_, padded_, pitch_ = 0;
  bool may_stay_;
  const T* data_ = nullptr;
  Scratch memory_;
};

}  // namespace rushlight::cpu::ISA
