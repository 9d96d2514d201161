// The largest or smallest element of each line, with the position where it first occurs.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/folds.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr Index kPanel = 256;

// Finds the best block with vector folds, and then searches only that block.
template <class Order, class T>
void search_run(const T* values, Index count, T& best, Index& position) {
  constexpr Index kBlock = 256;
  position = 0;
  best = values[0];
  for (Index first = 0; first < count; first += kBlock) {
    T challenger = fold_run<Order>(values + first, std::min(kBlock, count - first));
    if (Order::beats(challenger, best)) best = challenger, position = first;
  }
  auto matches = [&](auto value) { return (value == best) | (value != value); };
  while (position + kLanes<T> < count && !any(matches(load(values + position)))) position += kLanes<T>;
  while (position + 1 < count && !matches(values[position])) ++position;
  best = values[position];
}

template <class Order, class T>
[[gnu::noinline]] void search_columns(const T* values, Index pitch, Index rows, Index columns, T* best,
                                      Index* positions) {
  using Row = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
  T leaders[kPanel];
  Row leading_rows[kPanel] = {};
  std::copy_n(values, columns, leaders);
  for (Row row = 1; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) {
      T challenger = values[row * pitch + column];
      bool wins = Order::beats(challenger, leaders[column]);
      leading_rows[column] = wins ? row : leading_rows[column];
      leaders[column] = wins ? challenger : leaders[column];
    }
  }
  std::copy_n(leaders, columns, best);
  std::copy_n(leading_rows, columns, positions);
}

// Few columns would waste most lanes, so several rows count as one, and their winners then compete.
template <class Order, class T>
void search_thin(const T* values, Index rows, Index columns, T* best, Index* positions) {
  Index together = kPanel / columns, whole = rows / together;
  T leaders[kPanel];
  Index leading_rows[kPanel];
  search_columns<Order>(values, together * columns, whole, together * columns, leaders, leading_rows);
  for (Index column = 0; column < columns; ++column) {
    Index first = leading_rows[column] * together;
    auto challenge = [&](Index row) {
      T holder = values[first * columns + column], challenger = values[row * columns + column];
      if (row < first ? !Order::beats(holder, challenger) : Order::beats(challenger, holder)) first = row;
    };
    for (Index row = 1; row < together; ++row) challenge(leading_rows[row * columns + column] * together + row);
    for (Index row = whole * together; row < rows; ++row) challenge(row);
    best[column] = values[first * columns + column];
    positions[column] = first;
  }
}

// So would short lines, so blocks of them are turned to lie abreast.
constexpr Index kShortLine = 32;

template <class Order, class T>
void search_short(const T* input, Index lines, Index length, T* best, Index* positions) {
  constexpr Index kLines = 128;
  parallel_for(ceil_div(lines, kLines), 2 * kLines * length, [=](Index begin, Index end) {
    alignas(64) T turned[kLines * kShortLine];
    for (Index first = begin * kLines; first < end * kLines; first += kLines) {
      Index count = std::min(kLines, lines - first);
      loops.move[code(dtype_of<T>)](MatrixView::of(turned, kLines).transposed(),
                                    MatrixView::of(input + first * length, length), count, length);
      search_columns<Order>(turned, kLines, length, count, best + first, positions + first);
    }
  });
}

template <class Order, class T>
void search(const T* input, Lines lines, T* best, Index* positions) {
  auto [outer, length, inner] = lines;
  if (inner == 1 && length <= kShortLine && outer >= 16)
    return search_short<Order>(input, outer, length, best, positions);
  Index panels = ceil_div(inner, kPanel), width = std::min(inner, kPanel), results = outer * inner;
  // Few long lines are cut into chunks, whose winners then compete.
  Index chunk = std::clamp<Index>(ceil_div(length, ceil_div(16, outer * panels)), kGrain / width, INT32_MAX),
        chunks = ceil_div(length, chunk);
  Scratch later_best((chunks - 1) * results * sizeof(T)), later_positions((chunks - 1) * results * sizeof(Index));
  parallel_for(chunks * outer * panels, std::min(chunk, length) * width + 8, [&](Index begin, Index end) {
    Index panel = begin % panels, line = begin / panels % outer, part = begin / panels / outer;
    for (Index task = begin; task < end; ++task) {
      const T* values = input + (line * length + part * chunk) * inner + panel * kPanel;
      Index rows = std::min(chunk, length - part * chunk), place = line * inner + panel * kPanel;
      T* found = (part ? later_best.as<T>() + (part - 1) * results : best) + place;
      Index* found_at = (part ? later_positions.as<Index>() + (part - 1) * results : positions) + place;
      if (inner == 1) search_run<Order>(values, rows, *found, *found_at);
      else if (inner < 16 && rows >= 2 * kPanel) search_thin<Order>(values, rows, inner, found, found_at);
      else search_columns<Order>(values, inner, rows, std::min(kPanel, inner - panel * kPanel), found, found_at);
      if (++panel < panels) continue;
      panel = 0;
      if (++line == outer) line = 0, ++part;
    }
  });
  for (Index at = 0; at < (chunks - 1) * results; ++at) {
    if (!Order::beats(later_best.as<T>()[at], best[at % results])) continue;
    best[at % results] = later_best.as<T>()[at];
    positions[at % results] = later_positions.as<Index>()[at] + (at / results + 1) * chunk;
  }
}

void find_extremes(const Array& values, const Array& positions, const Array& input, Index dim, bool largest) {
  Lines lines(input, dim);
  check_form(values, input.dtype, positions.shape);
  if (positions.dtype != DType::Int64 || values.numel() != lines.outer * lines.inner || !lines.length)
    fail(PyExc_RuntimeError, "results of shape ", values.shape, " do not suit an input of shape ", input.shape);
  if (!values.numel()) return;
  dispatch(kOrdered + TypeList<uint8_t>{}, input.dtype, [&]<class T>() {
    (largest ? search<Max, T> : search<Min, T>)(input.as<T>(), lines, values.as<T>(), positions.as<Index>());
  });
}

}  // namespace

RUSHLIGHT_KERNELS(extremes) { def_replayable<find_extremes>(module, "find_extremes"); }

}  // namespace rushlight::cpu::ISA
