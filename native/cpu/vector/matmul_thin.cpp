// GEMV and skinny GEMM: products that are bound by reading their factors, and so pack next to nothing.
#include "cpu/vector/folds.h"
#include "cpu/vector/matmul_methods.h"

namespace rushlight::cpu::ISA::methods {
namespace {

constexpr int kManyRows = 4;

template <class T, class Stored, int Few>
[[gnu::noinline]] void dot_micro_kernel(Rows<T> few, const char* const (&many)[kManyRows], Index depth,
                                        T (&dots)[kFewRows][kManyRows]) {
  // One row alone would leave too few sums to hide their latency, so it gets two sets.
  constexpr int kSets = Few == 1 ? 2 : 1;
  Vec<T> sets[kSets][Few][kManyRows] = {};
  auto step = [&](Index at, Index lanes, auto& sums) __attribute__((always_inline)) {
    Vec<T> lines[Few];
#pragma GCC unroll 4
    for (int row = 0; row < Few; ++row) lines[row] = load_some(few.data + row * few.pitch + at, lanes);
#pragma GCC unroll 4
    for (int other = 0; other < kManyRows; ++other) {
      Vec<T> line = load_some_wide(reinterpret_cast<const Stored*>(many[other]) + at, lanes);
#pragma GCC unroll 4
      for (int row = 0; row < Few; ++row) sums[row][other] = multiply_add(lines[row], line, sums[row][other]);
    }
  };
  Index done = 0;
  for (; done + kSets * kLanes<T> <= depth; done += kSets * kLanes<T>)
#pragma GCC unroll 2
    for (int set = 0; set < kSets; ++set) step(done + set * kLanes<T>, kLanes<T>, sets[set]);
  for (; done < depth; done += kLanes<T>) step(done, depth - done, sets[0]);
#pragma GCC unroll 4
  for (int row = 0; row < Few; ++row)
#pragma GCC unroll 4
    for (int other = 0; other < kManyRows; ++other)
      dots[row][other] =
          fold_lanes(kSets == 1 ? sets[0][row][other] : sets[0][row][other] + sets[kSets - 1][row][other], Sum{});
}

// The rows of B are read once, several at a time, and added to sums that stay in cache.
template <class T, class Stored>
void sum_rows(const Product<T>& product) {
  constexpr Index kTogether = 8, kBreadth = 4096, kWidth = kLanes<T>;
  Scratch factors((product.depth + kTogether) * sizeof(T)), buffer(kBreadth * sizeof(T));
  T* sums = buffer.as<T>();
  pack(product.a, 1, product.depth, factors.as<T>(), 0);
  for (Index first = 0; first < product.columns; first += kBreadth) {
    Index columns = std::min(kBreadth, product.columns - first),
          pitch = product.b.block.row_step / Index{sizeof(Stored)};
    std::fill_n(sums, round_up(columns, kWidth), T{});
    auto add_rows = [&]<int kCount>(Index done) {
      const Stored* rows = reinterpret_cast<Stored*>(product.b.block.from(done, first).data);
      Vec<T> weights[kCount];
      for (int row = 0; row < kCount; ++row) weights[row] = splat<Vec<T>>(factors.as<T>()[done + row]);
      each_vector<T>(columns, [&](Index at, Index lanes) __attribute__((always_inline)) {
        Vec<T> total = load(sums + at);
#pragma GCC unroll 8
        for (int row = 0; row < kCount; ++row)
          total = multiply_add(weights[row], load_some_wide(rows + row * pitch + at, lanes), total);
        store(sums + at, total);
      });
    };
    Index done = 0;
    for (; done + kTogether <= product.depth; done += kTogether) add_rows.template operator()<kTogether>(done);
    for (; done < product.depth; ++done) add_rows.template operator()<1>(done);
    for (Index at = 0; at < columns; ++at)
      product.out[first + at] = sums[at] * product.alpha + (product.accumulates ? product.out[first + at] : T{});
  }
}

}  // namespace

template <class T>
void multiply_by_dots(const Product<T>& product, bool has_few_rows) {
  constexpr Index kDepth = 4096;
  Factor few = product.a, many = product.b.transposed();
  Index few_count = product.rows, many_count = product.columns, few_pitch = product.out_pitch, many_pitch = 1;
  if (!has_few_rows) std::swap(few, many), std::swap(few_count, many_count), std::swap(few_pitch, many_pitch);
  Index row_bytes = staggered(std::min(kDepth, product.depth), sizeof(T)) * sizeof(T);
  Scratch few_buffer(few_count * row_bytes), many_buffer(kManyRows * row_bytes);
  for (Index done = 0; done < product.depth; done += kDepth) {
    Index depth = std::min(kDepth, product.depth - done);
    if (depth * many_count > kGrain) poll_signals();
    Rows<T> held = read_or_pack(few.from(0, done), few_count, depth, few_buffer.as<T>());
    for (Index first = 0; first < many_count; first += kManyRows) {
      Index count = std::min<Index>(kManyRows, many_count - first);
      Factor streamed = many.from(first, done);
      // Widening on the fly pays unless it would be done again and again.
      if (!is_readable<T>(streamed, depth) &&
          (few_count > kFewRows || !with_loadable<T>(streamed, depth, []<class> {}))) {
        pack(streamed, count, depth, many_buffer.as<T>(), row_bytes / sizeof(T));
        streamed = {{many_buffer.as(), row_bytes, sizeof(T)}, dtype_of<T>};
      }
      const char* lines[kManyRows];
      for (Index other = 0; other < kManyRows; ++other)
        lines[other] = streamed.block.from(std::min(other, count - 1), 0).data;
      for (Index row = 0; row < few_count; row += kFewRows) {
        T dots[kFewRows][kManyRows];
        with_constant<kFewRows>(few_count - row, [&]<int Few>() {
          with_loadable<T>(streamed, depth, [&]<class Stored>() {
            dot_micro_kernel<T, Stored, Few>({held.data + row * held.pitch, held.pitch}, lines, depth, dots);
          });
          for (Index at = 0; at < Few; ++at) {
            for (Index other = 0; other < count; ++other) {
              T& target = product.out[(row + at) * few_pitch + (first + other) * many_pitch];
              target = dots[at][other] * product.alpha + (product.accumulates || done ? target : T{});
            }
          }
        });
      }
    }
  }
}

template <class T>
bool multiply_by_rows(const Product<T>& product) {
  return with_loadable<T>(product.b, product.columns, [&]<class Stored>() { sum_rows<T, Stored>(product); });
}

template <class T>
void multiply_tiny(const Product<T>& product) {
  const auto [out, pitch, a, b, rows, columns, depth, alpha, accumulates, bias] = product;
  auto at = [](const Factor& factor, Index row, Index column) {
    return reinterpret_cast<T*>(factor.block.from(row, column).data);
  };
  for (Index row = 0; row < rows; ++row) {
    T* line = out + row * pitch;
    if (b.block.column_step == sizeof(T) && columns > 1) {
      for (Index column = 0; column < columns; column += kLanes<T>) {
        Vec<T> sum{};
        for (Index step = 0; step < depth; ++step)
          sum = multiply_add(splat<Vec<T>>(*at(a, row, step)), load_some(at(b, step, column), columns - column), sum);
        store_some(line + column, accumulates ? sum * alpha + load_some(line + column, columns - column) : sum * alpha,
                   columns - column);
      }
      continue;
    }
    for (Index column = 0; column < columns; ++column) {
      Index step = 0;
      Vec<T> sums{};
      for (; a.block.column_step == sizeof(T) && b.block.row_step == sizeof(T) && step + kLanes<T> <= depth;
           step += kLanes<T>)
        sums = multiply_add(load(at(a, row, step)), load(at(b, step, column)), sums);
      T sum = step ? fold_lanes(sums, Sum{}) : T{};
      for (; step < depth; ++step) sum += *at(a, row, step) * *at(b, step, column);
      line[column] = accumulates ? sum * alpha + line[column] : sum * alpha;
    }
  }
}

#define RUSHLIGHT_METHODS(T)                               \
  template void multiply_by_dots(const Product<T>&, bool); \
  template bool multiply_by_rows(const Product<T>&);       \
  template void multiply_tiny(const Product<T>&);
RUSHLIGHT_METHODS(float)
RUSHLIGHT_METHODS(double)
RUSHLIGHT_METHODS(int64_t)

}  // namespace rushlight::cpu::ISA::methods
