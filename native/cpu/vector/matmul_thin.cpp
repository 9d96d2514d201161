// GEMV and skinny GEMM: products that are bound by reading their factors, and so pack next to nothing.
#include "cpu/vector/folds.h"
#include "cpu/vector/matmul_arithmetic.h"
#include "cpu/vector/matmul_methods.h"

namespace rushlight::cpu::ISA::methods {
namespace {

constexpr int kManyRows = 4, kPrefetchBytes = 2048;

// Dot products of `Few` rows with `kManyRows` others, which stream from memory.
template <class Arithmetic, int Few, class T = typename Arithmetic::Sum>
[[gnu::noinline]] void dot_micro_kernel(Rows<typename Arithmetic::Activation> few, const char* const (&many)[kManyRows],
                                        Index depth, T (&dots)[kFewRows][kManyRows]) {
  // One row alone would leave too few sums to hide their latency, so it gets two sets.
  constexpr int kSets = Few == 1 ? 2 : 1, kStep = Arithmetic::kGroup * kLanes<T>;
  Vec<T> sets[kSets][Few][kManyRows] = {};
  auto step = [&](Index at, Index count, auto& sums) __attribute__((always_inline)) {
    Vec<T> lines[Few];
#pragma GCC unroll 4
    for (int row = 0; row < Few; ++row) lines[row] = Arithmetic::read(few.data + row * few.pitch + at, count);
#pragma GCC unroll 4
    for (int other = 0; other < kManyRows; ++other) {
      const auto* weights = reinterpret_cast<const typename Arithmetic::Weight*>(many[other]) + at;
      __builtin_prefetch(reinterpret_cast<const char*>(weights) + kPrefetchBytes);
      Vec<T> line = Arithmetic::read(weights, count);
#pragma GCC unroll 4
      for (int row = 0; row < Few; ++row)
        sums[row][other] = Arithmetic::add_product(lines[row], line, sums[row][other]);
    }
  };
  Index done = 0;
  for (; done + kSets * kStep <= depth; done += kSets * kStep)
#pragma GCC unroll 2
    for (int set = 0; set < kSets; ++set) step(done + set * kStep, kStep, sets[set]);
  for (; done < depth; done += kStep) step(done, depth - done, sets[0]);
#pragma GCC unroll 4
  for (int row = 0; row < Few; ++row)
#pragma GCC unroll 4
    for (int other = 0; other < kManyRows; ++other)
      dots[row][other] =
          fold_lanes(kSets == 1 ? sets[0][row][other] : sets[0][row][other] + sets[kSets - 1][row][other], Sum{});
}

// For a product whose A has few rows. The columns of its result are `column_pitch` apart.
template <class Arithmetic, class T>
void sum_dots(const Product<T>& product, Index column_pitch) {
  using Activation = typename Arithmetic::Activation;
  using Weight = typename Arithmetic::Weight;
  constexpr Index kDepth = 4096;
  Factor many = product.b.transposed();
  Index pitch = staggered(std::min(kDepth, product.depth), sizeof(Activation));
  Scratch few_buffer(product.rows * pitch * sizeof(Activation)), many_buffer(kManyRows * pitch * sizeof(Weight));
  // Rows that are read together lie far apart, so that each goes on from the last: memory is fastest in long streams.
  Index turns = ceil_div(product.columns, kManyRows);
  for (Index done = 0; done < product.depth; done += kDepth) {
    Index depth = std::min(kDepth, product.depth - done);
    if (depth * product.columns > 64 * kGrain) poll_signals();
    auto few = read_or_pack(product.a.from(0, done), product.rows, depth, few_buffer.as<Activation>());
    for (Index turn = 0; turn < turns; ++turn) {
      const char* lines[kManyRows];
      for (Index other = 0; other < kManyRows; ++other) {
        Factor line = many.from(std::min(turn + other * turns, product.columns - 1), done);
        lines[other] =
            reinterpret_cast<const char*>(read_or_pack(line, 1, depth, many_buffer.as<Weight>() + other * pitch).data);
      }
      for (Index row = 0; row < product.rows; row += kFewRows) {
        with_constant<kFewRows>(product.rows - row, [&]<int Few>() {
          T dots[kFewRows][kManyRows];
          dot_micro_kernel<Arithmetic, Few>({few.data + row * few.pitch, few.pitch}, lines, depth, dots);
          for (Index other = 0, column = turn; other < kManyRows && column < product.columns;
               ++other, column += turns) {
            for (Index at = 0; at < Few; ++at) {
              T& target = product.out[(row + at) * product.out_pitch + column * column_pitch];
              target = dots[at][other] * product.alpha + (product.accumulates || done ? target : T{});
            }
          }
        });
      }
    }
  }
}

// The rows of B are read once, several at a time, and added to sums that stay in cache.
template <class T, class Stored, bool kHasOneRow>
void sum_rows(const Product<T>& product) {
  constexpr Index kTogether = 8, kMostSums = 4096;
  const Index rows = kHasOneRow ? 1 : product.rows, pitch = product.b.block.row_step / Index{sizeof(Stored)};
  Index breadth = round_up(ceil_div(product.columns, ceil_div(product.columns * rows, kMostSums)), kLanes<T>);
  Scratch copied(rows * staggered(product.depth, sizeof(T)) * sizeof(T)), buffer(rows * breadth * sizeof(T));
  Rows<T> a = read_or_pack(product.a, rows, product.depth, copied.as<T>());
  T* sums = buffer.as<T>();
  SignalPoll poll;
  for (Index first = 0; first < product.columns; first += breadth) {
    Index columns = std::min(breadth, product.columns - first);
    std::fill_n(sums, rows * breadth, T{});
    auto add_rows = [&]<int kCount>(Index done) {
      const Stored* b = reinterpret_cast<Stored*>(product.b.block.from(done, first).data);
      T factors[kMostRowsToSum][kCount];
      for (Index row = 0; row < rows; ++row)
        for (int each = 0; each < kCount; ++each) factors[row][each] = a.data[row * a.pitch + done + each];
      each_vector<T>(columns, [&](Index at, Index lanes) __attribute__((always_inline)) {
        Vec<T> lines[kCount];
#pragma GCC unroll 8
        for (int each = 0; each < kCount; ++each) {
          lines[each] = load_some_wide(b + each * pitch + at, lanes);
          if constexpr (!kHasOneRow) __builtin_prefetch(b + (each + kCount) * pitch + at);
        }
        for (Index row = 0; row < rows; ++row) {
          T* place = sums + at * rows + row * kLanes<T>;
          Vec<T> total = load(place);
#pragma GCC unroll 8
          for (int each = 0; each < kCount; ++each)
            total = multiply_add(splat<Vec<T>>(factors[row][each]), lines[each], total);
          store(place, total);
        }
      });
    };
    Index done = 0;
    for (; done + kTogether <= product.depth; done += kTogether, poll.note(columns))
      add_rows.template operator()<kTogether>(done);
    for (; done < product.depth; ++done) add_rows.template operator()<1>(done);
    for (Index row = 0; row < rows; ++row) {
      T* out = product.out + row * product.out_pitch + first;
      for (Index at = 0; at < columns; at += kLanes<T>) {
        Vec<T> scaled = load(sums + at * rows + row * kLanes<T>) * product.alpha;
        store_some(out + at, product.accumulates ? scaled + load_some(out + at, columns - at) : scaled, columns - at);
      }
    }
  }
}

}  // namespace

template <class T>
void multiply_by_dots(const Product<T>& product, bool has_few_rows) {
  auto [out, pitch, a, b, rows, columns, depth, alpha, accumulates, bias] = product;
  Product<T> wide = has_few_rows ? product : Product<T>{out,  1,     b.transposed(), a.transposed(), columns,
                                                        rows, depth, alpha,          accumulates};
  Index column_pitch = has_few_rows ? 1 : pitch;
#ifdef RUSHLIGHT_PAIRS
  if constexpr (std::is_same_v<T, float>)
    if (a.dtype == DType::BFloat16 && b.dtype == DType::BFloat16 && Pairs::is_available())
      return sum_dots<Pairs>(wide, column_pitch);
#endif
  // With narrow vectors, widening on the fly pays only if it is done once.
  auto widening = [&]<class Stored>() { sum_dots<Widening<T, Stored>>(wide, column_pitch); };
  if ((kVectorBytes == 16 && wide.rows > kFewRows) || !with_loadable<T>(wide.b.transposed(), depth, widening))
    widening.template operator()<T>();
}

template <class T>
bool multiply_by_rows(const Product<T>& product) {
  return with_loadable<T>(product.b, product.columns, [&]<class Stored>() {
    product.rows == 1 ? sum_rows<T, Stored, true>(product) : sum_rows<T, Stored, false>(product);
  });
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
