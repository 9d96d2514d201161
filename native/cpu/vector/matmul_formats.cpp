// The table of weight formats, with their packing and their register-tiled micro-kernels.
#include "cpu/vector/matmul_formats.h"

#include "cpu/vector/matmul_arithmetic.h"

namespace rushlight::cpu::ISA::methods {
namespace {

constexpr Index kWidth = kPanelWidth<float>;

template <class Arithmetic, int Height, int Vectors>
[[gnu::noinline]] void micro_kernel(const RegisterTile& given) {
  constexpr Index kGroup = Arithmetic::kGroup, kVector = kGroup * kLanes<float>;
  // Enough for two strips to fetch a whole panel between them.
  constexpr Index kFetches = std::max<Index>(Vectors * kVector * sizeof(typename Arithmetic::Weight) / 128, 1);
  const auto* a = reinterpret_cast<const typename Arithmetic::Activation*>(given.a);
  const auto* panel = reinterpret_cast<const typename Arithmetic::Weight*>(given.panel);
  Index pitch = given.a_step / Index{sizeof *a}, steps = given.depth / kGroup;
  auto [first_run, runs, run_bytes, run_step] = given.upcoming;
  uint32_t steps_per_run = uint32_t(steps + runs - 1) / uint32_t(runs);
  Index fetch_step = std::min<uint32_t>(uint32_t(run_bytes) / uint32_t(steps_per_run * kFetches) + 1, 64);
  Vec<float> sums[Height][Vectors] = {};
  do {
    const char* upcoming = std::exchange(first_run, first_run + run_step);
    Index left = std::min<Index>(steps_per_run, steps);
    steps -= left;
    do {  // If it is unrolled, GCC spills the sums.
      Vec<float> line[Vectors];
#pragma GCC unroll 4
      for (int vector = 0; vector < Vectors; ++vector)
        line[vector] = Arithmetic::read(panel + vector * kVector, kVector);
      for (Index fetch = 0; fetch < kFetches; ++fetch, upcoming += fetch_step) __builtin_prefetch(upcoming, 0, 2);
#pragma GCC unroll 6
      for (int row = 0; row < Height; ++row) {
        Vec<float> factor = Arithmetic::broadcast(a + row * pitch);
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector)
          sums[row][vector] = Arithmetic::add_product(factor, line[vector], sums[row][vector]);
      }
      a += kGroup, panel += kGroup * kWidth;
    } while (--left);
  } while (steps);
  const RegisterTile tile = given;  // A copy, which the stores cannot change.
#pragma GCC unroll 6
  for (int row = 0; row < Height; ++row)
#pragma GCC unroll 4
    for (int vector = 0; vector < Vectors; ++vector) tile.finish(row, vector * kLanes<float>, sums[row][vector]);
}

// One row alone would leave too few sums to hide their latency, so it gets four sets.
template <class Arithmetic, int Vectors>
[[gnu::noinline]] void row_micro_kernel(const RegisterTile& tile) {
  constexpr Index kGroup = Arithmetic::kGroup, kVector = kGroup * kLanes<float>, kSets = 4;
  const auto* a = reinterpret_cast<const typename Arithmetic::Activation*>(tile.a);
  const auto* panel = reinterpret_cast<const typename Arithmetic::Weight*>(tile.panel);
  Vec<float> sums[kSets][Vectors] = {};
  auto add_step = [&](Index at, auto& own) __attribute__((always_inline)) {
    Vec<float> factor = Arithmetic::broadcast(a + at);
    for (size_t line = 0; line < Vectors * kVector * sizeof *panel; line += 64)
      __builtin_prefetch(reinterpret_cast<const char*>(panel + at * kWidth) + 4096 + line);
#pragma GCC unroll 4
    for (int vector = 0; vector < Vectors; ++vector)
      own[vector] = Arithmetic::add_product(factor, Arithmetic::read(panel + at * kWidth + vector * kVector, kVector),
                                            own[vector]);
  };
  Index done = 0;
  for (; done + kSets * kGroup <= tile.depth; done += kSets * kGroup)
#pragma GCC unroll 4
    for (int set = 0; set < kSets; ++set) add_step(done + set * kGroup, sums[set]);
  for (; done < tile.depth; done += kGroup) add_step(done, sums[0]);
#pragma GCC unroll 4
  for (int vector = 0; vector < Vectors; ++vector)
    tile.finish(0, vector * kLanes<float>, (sums[0][vector] + sums[1][vector]) + (sums[2][vector] + sums[3][vector]));
}

// There are micro-kernels for the multiples of `kFewest` vectors.
template <class Arithmetic, int kFewest>
void multiply_tile(const RegisterTile& tile) {
  with_constant<kMicroRows>(tile.rows, [&]<int Height>() {
    with_constant<kMicroVectors / kFewest>(ceil_div(tile.columns, kFewest * kLanes<float>), [&]<int Count>() {
      if constexpr (Height == 1) row_micro_kernel<Arithmetic, Count * kFewest>(tile);
      else micro_kernel<Arithmetic, Height, Count * kFewest>(tile);
    });
  });
}

using Square = Vec<float>[kLanes<float>];

// Swaps the blocks of `kSide` lanes that lie off the diagonal, and then those twice as large.
template <int kSide>
RUSHLIGHT_INLINE void swap_blocks(Square& lines) {
  constexpr int kCount = kLanes<float>;
  if constexpr (kSide < kCount) {
#pragma GCC unroll 16
    for (int at = 0; at < kCount; ++at) {
      if (at & kSide) continue;
      Vec<float> upper = lines[at], lower = lines[at + kSide];
      lines[at] = shuffle(upper, lower, [](int lane) { return lane & kSide ? kCount + lane - kSide : lane; });
      lines[at + kSide] = shuffle(upper, lower, [](int lane) { return lane & kSide ? kCount + lane : lane + kSide; });
    }
    swap_blocks<2 * kSide>(lines);
  }
}

RUSHLIGHT_INLINE void transpose(Square& lines) {
#pragma GCC unroll 8
  for (int round = 0; round < kLanes<float> / 2; ++round) {
    Vec<float>* four = lines + round / 2 * 4;
    Vec<float> a = four[0], b = four[1], c = four[2], d = four[3];
    four[0] = interleave<0>(a, c), four[1] = interleave<1>(a, c);
    four[2] = interleave<0>(b, d), four[3] = interleave<1>(b, d);
  }
  swap_blocks<4>(lines);
}

// Copies elements of four bytes. Columns that lie along the depth are transposed a square of whole vectors at a time.
void pack_words(MatrixView panel, MatrixView from, Index depth, Index columns) {
  constexpr Index kSide = kLanes<float>;
  if (from.row_step != 4 || std::min(depth, columns) < kSide)
    return transfer(panel, DType::Int32, from, DType::Int32, depth, columns);
  for (Index next_column = 0; next_column < columns; next_column += kSide) {
    for (Index next_step = 0; next_step < depth; next_step += kSide) {
      Index step = std::min(next_step, depth - kSide), column = std::min(next_column, columns - kSide);
      char *source = from.from(step, column).data, *target = panel.from(step, column).data;
      Square lines;
#pragma GCC unroll 16
      for (int at = 0; at < kSide; ++at, source += from.column_step) lines[at] = load(reinterpret_cast<float*>(source));
      transpose(lines);
#pragma GCC unroll 16
      for (int at = 0; at < kSide; ++at, target += panel.row_step) store(target, lines[at]);
    }
  }
}

void pack_rows(const Format& format, char* panel, const Factor& weight, Index depth, Index columns) {
  Index size = itemsize(format.dtype);
  if (columns < format.width) std::memset(panel, 0, format.panel_bytes(depth));
  MatrixView rows{panel, format.width * size, size};
  if (weight.dtype == DType::Float32) pack_words(rows, weight.block, depth, columns);
  else transfer(rows, format.dtype, weight.block, weight.dtype, depth, columns);
}

[[maybe_unused]] void pack_pairs(const Format& format, char* panel, const Factor& weight, Index depth, Index columns) {
  constexpr int kCount = kLanes<uint16_t>;
  const MatrixView& from = weight.block;
  MatrixView pairs{panel, 4 * format.width, 4};
  Index paired = 0, filled = columns < format.width ? 0 : depth / 2 * pairs.row_step;
  std::memset(panel + filled, 0, format.panel_bytes(depth) - filled);
  if (from.row_step == 2) {
    // The pairs exist already, and move as one.
    paired = depth / 2;
    pack_words(pairs, {from.data, 4, from.column_step}, paired, columns);
  } else if (from.column_step == 2) {
    for (; paired < depth / 2; ++paired) {
      for (Index column = 0; column < columns; column += kCount) {
        auto even = load_some(reinterpret_cast<uint16_t*>(from.from(2 * paired, column).data), columns - column),
             odd = load_some(reinterpret_cast<uint16_t*>(from.from(2 * paired + 1, column).data), columns - column);
        char* to = pairs.from(paired, column).data;
        store(to, shuffle(even, odd, [](int lane) { return lane / 2 + lane % 2 * kCount; }));
        store(to + kVectorBytes, shuffle(even, odd, [](int lane) { return (kCount + lane) / 2 + lane % 2 * kCount; }));
      }
    }
  }
  for (Index at = 2 * paired; at < depth; ++at)
    transfer({pairs.from(at / 2, 0).data + at % 2 * 2, 0, 4}, format.dtype, from.from(at, 0), format.dtype, 1, columns);
}

template <class Arithmetic, int kFewest>
constexpr Format format_of(decltype(Format::pack) pack) {
  return {.dtype = dtype_of<typename Arithmetic::Weight>,
          .activations = dtype_of<typename Arithmetic::Activation>,
          .is_available = Arithmetic::is_available,
          .width = kWidth,
          .group = Arithmetic::kGroup,
          .depth_unit = Arithmetic::kGroup,
          .pack = pack,
          .multiply = multiply_tile<Arithmetic, kFewest>,
          .height = kMicroRows,
          .column_unit = kFewest * kLanes<float>,
          .most_depth = 1024 * Arithmetic::kGroup,
          .block_bytes = 128 * 1024};
}

// Of those for one dtype, the fastest comes first.
constexpr Format kFormats[] = {
    format_of<Widening<float, float>, 1>(pack_rows),
#ifdef RUSHLIGHT_AMX
    {.dtype = DType::BFloat16,
     .activations = DType::BFloat16,
     .is_available = has_amx,
     .width = kAmxSide,
     .group = 2,
     .depth_unit = kAmxSide,
     .pack = pack_pairs,
     .multiply = multiply_by_amx,
     .height = kAmxSide,
     .column_unit = kAmxSide,
     .most_depth = 512,
     .block_bytes = 512 * 1024,
     .switch_unit = switch_amx},
#endif
#ifdef RUSHLIGHT_PAIRS
    format_of<Pairs, 2>(pack_pairs),
#endif
    format_of<Widening<float, BFloat16>, kMicroVectors>(pack_rows),
    format_of<Widening<float, Half>, kMicroVectors>(pack_rows),
};

}  // namespace

const Format& format_for(DType dtype) {
  for (const Format& format : kFormats)
    if (format.dtype == dtype && format.is_available()) return format;
  fail(PyExc_NotImplementedError, "a weight of ", dtype, " cannot be packed");
}

}  // namespace rushlight::cpu::ISA::methods
