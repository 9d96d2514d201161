// Distances between two sets of points, and their gradient. The lanes run across a panel of the second set.
#include <array>

#include "cpu/families.h"
#include "cpu/plan.h"
#include "cpu/threads.h"
#include "cpu/vector/elementary.h"
#include "cpu/vector/folds.h"

namespace rushlight::cpu::ISA {
namespace {

enum Norm { kCount, kManhattan, kEuclidean, kLargest, kAnyPower };

template <class V>
[[gnu::noinline]] V power(V base, Lane<V> exponent) {
  return math::pow(base, splat<V>(exponent));
}

// Takes the difference in one coordinate into a total.
template <Norm kNorm, class V>
RUSHLIGHT_INLINE V extend(V total, V gap, Lane<V> p) {
  if (kNorm == kCount) return total + (gap != gap ? gap : gap != 0 ? splat<V>(1) : V{});
  if (kNorm == kEuclidean) return multiply_add(gap, gap, total);
  if (kNorm == kLargest) return Max{}(total, math::abs(gap));
  return total + (kNorm == kManhattan ? math::abs(gap) : power(math::abs(gap), p));
}

// One coordinate's part of a distance's gradient. The Euclidean `grad` is already divided by the distance.
template <Norm kNorm, class V>
RUSHLIGHT_INLINE V pull(V gap, V grad, V distance, Lane<V> p) {
  if (kNorm == kEuclidean) return gap * grad;
  V directed = gap == 0 ? V{} : math::copysign(splat<V>(1), gap) * grad;
  if (kNorm == kManhattan) return directed;
  if (kNorm == kLargest) return math::abs(gap) == distance ? directed : V{};
  return directed * power((gap == 0) | (distance == 0) ? splat<V>(1) : math::abs(gap) / distance, p - 1);
}

template <Norm kNorm, class V>
RUSHLIGHT_INLINE V root(V total, Lane<V> p) {
  return kNorm == kEuclidean ? square_root(total) : kNorm == kAnyPower ? power(total, 1 / p) : total;
}

// The norms whose terms can leave the range although the distance does not.
template <Norm kNorm>
constexpr bool kTakesPowers = kNorm == kEuclidean || kNorm == kAnyPower;

struct Pairs {
  Pairs(const Array& table, const Array& a, const Array& b) : is_listed(table.ndim() == 1) {
    bool fits = a.ndim() == 3 && b.ndim() == 3 && a.shape[0] == b.shape[0] && a.shape[2] == b.shape[2];
    if (fits) batches = a.shape[0], rows = a.shape[1], columns = b.shape[1], depth = a.shape[2];
    Index count = is_listed ? rows * (rows - 1) / 2 : batches * rows * columns;
    if (!fits || table.numel() != count || (is_listed && (batches != 1 || rows != columns)) ||
        std::ranges::any_of(std::array{&table, &a, &b},
                            [&](const Array* each) { return !each->is_contiguous() || each->dtype != a.dtype; }))
      fail(PyExc_RuntimeError, "distances of shape ", table.shape, " do not suit points of ", a.shape, " and ",
           b.shape);
  }

  // Where a pair stands in the table. A list holds only those whose row is before their column.
  Index offset(Index batch, Index row, Index column) const {
    return is_listed ? row * (2 * rows - row - 3) / 2 + column - 1 : (batch * rows + row) * columns + column;
  }

  bool is_listed;
  Index batches = 0, rows = 0, columns = 0, depth = 0;
};

// A few points of the second set, stored coordinate by coordinate and padded with zeros.
template <class T>
struct Panel {
  static constexpr Index kVectors = 4, kWidth = kVectors * kLanes<T>;
  using Row = Vec<T>[kVectors];
  using LaneMasks = Mask<Vec<T>>[kVectors];

  // Whether `test(vector)` marks any lane of a row.
  RUSHLIGHT_INLINE static bool mark(LaneMasks& masks, const Row& row, auto test) {
    Mask<Vec<T>> all{};
    for (Index which = 0; which < kVectors; ++which) all |= masks[which] = test(row[which]);
    return any(all);
  }

  Panel(const Pairs& pairs, const T* points, Index number)
      : batch(number / ceil_div(pairs.columns, kWidth)),
        first(number % ceil_div(pairs.columns, kWidth) * kWidth),
        width(std::min(kWidth, pairs.columns - first)),
        memory(pairs.depth * sizeof(Row)) {
    points += (batch * pairs.columns + first) * pairs.depth;
    for (Index at = 0; at < pairs.depth; ++at)
      for (Index lane = 0; lane < kWidth; ++lane)
        memory.as<T>()[at * kWidth + lane] = lane < width ? points[lane * pairs.depth + at] : 0;
  }

  // The entries of `table` that pair these points with one of the first set.
  void read(Row& out, const Pairs& pairs, const T* table, Index row) const {
    T* lanes = reinterpret_cast<T*>(out);
    std::ranges::fill(out, Vec<T>{});
    if (!pairs.is_listed || row < first)
      return void(std::copy_n(table + pairs.offset(batch, row, first), width, lanes));
    for (Index column = first; column < first + width; ++column)
      if (column != row) lanes[column - first] = table[pairs.offset(0, std::min(row, column), std::max(row, column))];
  }

  // Measures in `units` of each pair's largest gap, so that no power leaves the range. Returns false, and leaves
  // `lengths` alone, if all the pairs that are `wanted` coincide.
  template <Norm kNorm>
  [[gnu::noinline]] bool measure_rescaled(Row& lengths, Row& units, const LaneMasks& wanted, const T* point,
                                          Index depth, T p) const {
    const Row* coordinates = memory.as<Row>();
    Row peaks = {}, totals = {};
    for (Index at = 0; at < depth; ++at)
      for (Index which = 0; which < kVectors; ++which)
        peaks[which] = extreme<true>(math::abs(coordinates[at][which] - point[at]), peaks[which]);
    Mask<Vec<T>> any_apart{};
    for (Index which = 0; which < kVectors; ++which) {
      Mask<Vec<T>> is_apart = wanted[which] & (peaks[which] > 0) & (peaks[which] <= std::numeric_limits<T>::max());
      units[which] = is_apart ? peaks[which] : splat<Vec<T>>(1);
      any_apart |= is_apart;
    }
    if (!any(any_apart)) return false;
    for (Index at = 0; at < depth; ++at)
      for (Index which = 0; which < kVectors; ++which)
        totals[which] = extend<kNorm>(totals[which], (coordinates[at][which] - point[at]) / units[which], p);
    for (Index which = 0; which < kVectors; ++which)
      lengths[which] = wanted[which] ? root<kNorm>(totals[which], p) : lengths[which];
    return true;
  }

  Index batch, first, width;
  Scratch memory;
};

template <Norm kNorm, class T>
void measure(T* out, const T* a, const T* b, Pairs pairs, T p) {
  using P = Panel<T>;
  constexpr Index kBand = 256;
  Index bands = ceil_div(pairs.rows, kBand), depth = pairs.depth;
  Index tasks = pairs.batches * ceil_div(pairs.columns, P::kWidth) * bands;
  parallel_for(tasks, std::min(kBand, pairs.rows) * P::kWidth * (depth + 1), [=](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const P panel(pairs, b, task / bands);
      const auto* coordinates = panel.memory.template as<typename P::Row>();
      Index top = task % bands * kBand, rows = pairs.is_listed ? panel.first + panel.width - 1 : pairs.rows;
      SignalPoll poll;
      for (Index row = top; row < std::min(top + kBand, rows); ++row, poll.note(depth * P::kWidth)) {
        const T* point = a + (panel.batch * pairs.rows + row) * depth;
        typename P::Row totals = {}, results;
        for (Index at = 0; at < depth; ++at)
          for (Index which = 0; which < P::kVectors; ++which)
            totals[which] = extend<kNorm>(totals[which], coordinates[at][which] - point[at], p);
        for (Index which = 0; which < P::kVectors; ++which) results[which] = root<kNorm>(totals[which], p);
        if constexpr (kTakesPowers<kNorm>) {
          using Limits = std::numeric_limits<T>;
          auto is_lost = [](Vec<T> total) {
            return (total < Limits::min() / Limits::epsilon()) | (total > Limits::max());
          };
          typename P::LaneMasks lost;
          typename P::Row units;
          if (P::mark(lost, totals, is_lost) &&
              panel.template measure_rescaled<kNorm>(results, units, lost, point, depth, p))
            for (Index which = 0; which < P::kVectors; ++which) results[which] *= units[which];
        }
        Index skipped = pairs.is_listed ? std::max<Index>(row + 1 - panel.first, 0) : 0;
        std::copy_n(reinterpret_cast<T*>(results) + skipped, panel.width - skipped,
                    out + pairs.offset(panel.batch, row, panel.first + skipped));
      }
    }
  });
}

template <Norm kNorm, class T>
void differentiate(T* out, const T* grad, const T* distances, const T* a, const T* b, Pairs pairs, T p) {
  using P = Panel<T>;
  Index depth = pairs.depth, tasks = pairs.batches * ceil_div(pairs.columns, P::kWidth);
  parallel_for(tasks, pairs.rows * P::kWidth * (depth + 1), [=](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const P panel(pairs, b, task);
      Scratch sums(depth * sizeof(typename P::Row));
      std::fill_n(sums.as<T>(), depth * P::kWidth, T{0});
      auto *coordinates = panel.memory.template as<typename P::Row>(), *totals = sums.as<typename P::Row>();
      SignalPoll poll;
      for (Index row = 0; row < pairs.rows; ++row, poll.note(depth * P::kWidth)) {
        const T* point = a + (panel.batch * pairs.rows + row) * depth;
        typename P::Row weights, lengths, units;
        panel.read(weights, pairs, grad, row);
        panel.read(lengths, pairs, distances, row);
        bool is_rescaled = false;
        if constexpr (kTakesPowers<kNorm>) {
          // Within this, a gradient can be divided by the distance.
          constexpr T kLimit = sizeof(T) == 4 ? 0x1p50 : 0x1p500;
          auto is_extreme = [](Vec<T> length) { return ((length > 0) & (length < 1 / kLimit)) | (length > kLimit); };
          typename P::LaneMasks extremes;
          is_rescaled = P::mark(extremes, lengths, is_extreme) &&
                        panel.template measure_rescaled<kNorm>(lengths, units, extremes, point, depth, p);
        }
        for (Index which = 0; which < P::kVectors; ++which) {
          Vec<T> weight = weights[which], length = lengths[which];
          if (kNorm == kEuclidean) weight = length == 0 ? Vec<T>{} : weight / length;
          if (is_rescaled) [[unlikely]]
            for (Index at = 0; at < depth; ++at)
              totals[at][which] += pull<kNorm>((coordinates[at][which] - point[at]) / units[which], weight, length, p);
          else
            for (Index at = 0; at < depth; ++at)
              totals[at][which] += pull<kNorm>(coordinates[at][which] - point[at], weight, length, p);
        }
      }
      T* first = out + (panel.batch * pairs.columns + panel.first) * depth;
      for (Index lane = 0; lane < panel.width; ++lane)
        for (Index at = 0; at < depth; ++at) first[lane * depth + at] = sums.as<T>()[at * P::kWidth + lane];
    }
  });
}

// Calls `body.operator()<norm, T>()`, for a positive `p`.
void dispatch_norm(DType dtype, double p, auto body) {
  dispatch(kFloats, dtype, [&]<class T>() {
    if (p == 1) body.template operator()<kManhattan, T>();
    else if (p == 2) body.template operator()<kEuclidean, T>();
    else if (std::isinf(p)) body.template operator()<kLargest, T>();
    else body.template operator()<kAnyPower, T>();
  });
}

void distances(const Array& out, const Array& a, const Array& b, double p) {
  Pairs pairs(out, a, b);
  auto run = [&]<Norm kNorm, class T>() { measure<kNorm, T>(out.as<T>(), a.as<T>(), b.as<T>(), pairs, p); };
  if (p != 0) return dispatch_norm(a.dtype, p, run);
  dispatch(kFloats, a.dtype, [&]<class T>() { run.template operator()<kCount, T>(); });
}

void distances_backward(const Array& out, const Array& grad, const Array& result, const Array& a, const Array& b,
                        double p) {
  check_alike(out, b);
  check_alike(grad, result);
  Pairs pairs(result, a, b);
  dispatch_norm(a.dtype, p, [&]<Norm kNorm, class T>() {
    differentiate<kNorm, T>(out.as<T>(), grad.as<T>(), result.as<T>(), a.as<T>(), b.as<T>(), pairs, p);
  });
}

}  // namespace

RUSHLIGHT_KERNELS(distances) {
  def_replayable<distances>(module, "distances");
  module.def<distances_backward>("distances_backward");
}

}  // namespace rushlight::cpu::ISA
