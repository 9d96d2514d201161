// Packed GEMM with a register-tiled micro-kernel. A block of B is packed into panels that stay in the second-level
// cache, a strip of A stays in the first, and a tile of the result stays in registers.
#include "cpu/vector/matmul_methods.h"

namespace rushlight::cpu::ISA::methods {
namespace {

template <class T>
struct Destination {
  T* data;
  Index pitch;
  T alpha;
  Rows<T> addend;  // Its data is null if there is none.
};

// With `kPacks` it also copies what it reads of `b` to `panel`, which costs next to nothing beside the arithmetic.
template <class T, int Height, int Vectors, bool kPacks = false>
[[gnu::noinline]] void micro_kernel(Rows<T> a, Rows<T> b, Index depth, const Destination<T>& out, Index columns,
                                    T* panel = nullptr) {
  using V = Vec<T>;
  V sums[Height][Vectors] = {};
  for (int row = 0; row < Height; ++row) __builtin_prefetch(out.data + row * out.pitch + columns - 1, 1);
#pragma GCC unroll 4
  for (Index at = 0; at < depth; ++at) {
    V line[Vectors];
#pragma GCC unroll 4
    for (int vector = 0; vector < Vectors; ++vector) line[vector] = load(b.data + at * b.pitch + vector * kLanes<T>);
    if constexpr (!kPacks && Height == kMicroRows)
      for (Index ahead = 0; ahead < Vectors * kLanes<T>; ahead += 64 / sizeof(T))
        __builtin_prefetch(b.data + at * b.pitch + 12 * kPanelWidth<T> + ahead);
    if constexpr (kPacks) {
      for (Index ahead = 0; ahead < kPanelWidth<T>; ahead += 64 / sizeof(T))
        __builtin_prefetch(b.data + at * b.pitch + 2 * kPanelWidth<T> + ahead, 0, 2);
#pragma GCC unroll 4
      for (int vector = 0; vector < Vectors; ++vector) store(panel + (at * Vectors + vector) * kLanes<T>, line[vector]);
    }
#pragma GCC unroll 6
    for (int row = 0; row < Height; ++row) {
      V factor = splat<V>(a.data[row * a.pitch + at]);
#pragma GCC unroll 4
      for (int vector = 0; vector < Vectors; ++vector)
        sums[row][vector] = multiply_add(factor, line[vector], sums[row][vector]);
    }
  }
  auto [first, pitch, alpha, addend] = out;
#pragma GCC unroll 6
  for (int row = 0; row < Height; ++row) {
#pragma GCC unroll 4
    for (int vector = 0; vector < Vectors; ++vector) {
      T* target = first + row * pitch + vector * kLanes<T>;
      Index lanes = vector < Vectors - 1 ? kLanes<T> : columns - vector * kLanes<T>;
      store_some(target,
                 addend.data ? multiply_add(sums[row][vector], splat<V>(alpha),
                                            load_some(addend.data + row * addend.pitch + vector * kLanes<T>, lanes))
                             : sums[row][vector] * alpha,
                 lanes);
    }
  }
}

template <class T>
void pack_panels(const Factor& b, Index depth, Index first_column, Index columns, T* panels) {
  constexpr Index kWidth = kPanelWidth<T>;
  Index column = first_column;
  with_loadable<T>(b, columns, [&]<class Stored>() {
    Index whole = columns / kWidth * kWidth;
    for (Index first = 0; first < depth && column < whole; first += 4)
      for (Index start = column; start < whole; start += kWidth)
        for (Index at = first; at < std::min(first + 4, depth); ++at) {
          __builtin_prefetch(b.block.from(at + 8, start).data);
          for (Index lane = 0; lane < kWidth; lane += kLanes<T>)
            store(panels + start * depth + at * kWidth + lane,
                  load_wide(reinterpret_cast<Stored*>(b.block.from(at, 0).data) + start + lane));
        }
    column = whole;
  });
  for (; column < columns; column += kWidth) {
    Index width = std::min(kWidth, columns - column);
    if (width < kWidth) std::fill_n(panels + column * depth, depth * kWidth, T{});
    pack(b.from(0, column), depth, width, panels + column * depth, kWidth);
  }
}

}  // namespace

template <class T>
void multiply_packed(const Product<T>& product, const Blocking<T>& blocking) {
  constexpr Index kWidth = kPanelWidth<T>;
  Index block_columns = round_up(ceil_div(product.columns, ceil_div(product.columns, blocking.columns)), kWidth);
  Scratch panels(blocking.depth * block_columns * sizeof(T)),
      strips(kPackedRows * staggered(blocking.depth, sizeof(T)) * sizeof(T));
  for (Index first_column = 0; first_column < product.columns; first_column += block_columns) {
    Index columns = std::min(block_columns, product.columns - first_column);
    Index whole = columns / kWidth * kWidth, unpacked = blocking.reads_b_in_place ? whole : 0;
    Index packed_late = blocking.packs_on_the_way && product.rows >= 2 * kMicroRows ? whole : 0;
    for (Index done = 0; done < product.depth; done += blocking.depth) {
      Index depth = std::min(blocking.depth, product.depth - done);
      Factor b = product.b.from(done, first_column);
      pack_panels(b, depth, unpacked + packed_late, columns, panels.as<T>());
      for (Index first_row = 0; first_row < product.rows; first_row += kPackedRows) {
        Index rows = std::min(kPackedRows, product.rows - first_row);
        if (first_row % (64 * kPackedRows) == 0 && (first_row || first_column || done)) poll_signals();
        Rows<T> a = read_or_pack(product.a.from(first_row, done), rows, depth, strips.as<T>());
        for (Index row = 0, height; row < rows; row += height) {
          // Two middling strips are faster than a full one and a sliver.
          height = rows - row > kMicroRows && rows - row < kMicroRows + 3 ? 4 : std::min<Index>(kMicroRows, rows - row);
          T* first = product.out + (first_row + row) * product.out_pitch + first_column;
          Rows<T> strip{a.data + row * a.pitch, a.pitch}, addend{nullptr, 0};
          if (done || product.accumulates) addend = {first, product.out_pitch};
          else if (product.bias) addend = {product.bias + first_column, 0};
          // The next strip is fetched a little with each panel.
          const char* next = reinterpret_cast<const char*>(strip.data + height * strip.pitch);
          Index fetched = 0, strip_bytes = depth * sizeof(T),
                portion = round_up(strip_bytes * kWidth / columns + 1, 64);
          with_constant<kMicroRows>(height, [&]<int Height>() {
            for (Index column = 0; column < columns; column += kWidth) {
              for (Index end = std::min(fetched + std::min<Index>(portion, 256), strip_bytes); fetched < end;
                   fetched += 64)
                for (int ahead = 0; ahead < Height; ++ahead)
                  __builtin_prefetch(next + ahead * strip.pitch * sizeof(T) + fetched, 0, 2);
              Destination<T> out{first + column,
                                 product.out_pitch,
                                 product.alpha,
                                 {addend.data ? addend.data + column : nullptr, addend.pitch}};
              Rows<T> in_place{reinterpret_cast<T*>(b.block.data) + column, b.block.row_step / Index{sizeof(T)}};
              T* panel = panels.as<T>() + column * depth;
              if (first_row + row == 0 && column < packed_late) {
                micro_kernel<T, kMicroRows, kMicroVectors, true>(strip, in_place, depth, out, kWidth, panel);
                continue;
              }
              with_constant<kMicroVectors>(ceil_div(columns - column, kLanes<T>), [&]<int Vectors>() {
                micro_kernel<T, Height, Vectors>(strip, column < unpacked ? in_place : Rows<T>{panel, kWidth}, depth,
                                                 out, columns - column);
              });
            }
          });
        }
      }
    }
  }
}

template void multiply_packed(const Product<float>&, const Blocking<float>&);
template void multiply_packed(const Product<double>&, const Blocking<double>&);
template void multiply_packed(const Product<int64_t>&, const Blocking<int64_t>&);

}  // namespace rushlight::cpu::ISA::methods
