// The largest or smallest element of each line, with the position where it first occurs.
#include "cpu/families.h"
#include "cpu/plan.h"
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
  if (count < kLanes<T>) {
    // Counting the mismatches before the first match takes no branch that depends on the data.
    T extreme = fold_run<Order>(values, count);
    Index first = 0, is_before = 1;
    for (Index at = 0; at < count - 1; ++at) first += is_before &= (values[at] != extreme) & (values[at] == values[at]);
    best = values[position = first];
    return;
  }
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
void search_columns(const T* values, Index pitch, Index rows, Index columns, T* best, Index* positions) {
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

template <class Order, class T>
void search(const T* input, Lines lines, T* best, Index* positions) {
  auto [outer, length, inner] = lines;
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
  check_alike(values, {nullptr, input.dtype, positions.shape, positions.strides});
  if (positions.dtype != DType::Int64 || values.numel() != lines.outer * lines.inner || !lines.length)
    fail(PyExc_RuntimeError, "results of shape ", values.shape, " do not suit an input of shape ", input.shape);
  if (!values.numel()) return;
  dispatch(kFloats + TypeList<uint8_t, int32_t, int64_t, uint64_t>{}, input.dtype, [&]<class T>() {
    (largest ? search<Max, T> : search<Min, T>)(input.as<T>(), lines, values.as<T>(), positions.as<Index>());
  });
}

}  // namespace

RUSHLIGHT_KERNELS(extremes) { module.def<find_extremes>("find_extremes"); }

}  // namespace rushlight::cpu::ISA
