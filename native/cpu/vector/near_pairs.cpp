// Euclidean distances from a matrix product, mended by direct differences for the pairs where the product cancels.
#include "cpu/families.h"
#include "cpu/plan.h"
#include "cpu/threads.h"
#include "cpu/vector/elementary.h"
#include "cpu/vector/folds.h"

namespace rushlight::cpu::ISA {
namespace {

// A sum of squares above this lost nothing to underflow.
template <class T>
constexpr T kLeastSquare = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();

// Two batches of contiguous matrices, whose rows are points.
template <class T>
struct Points {
  Points(const Array& table, const Array& first, const Array& second) {
    if (table.ndim() != 3 || first.ndim() != 3 || table.dtype != dtype_of<T>)
      fail(PyExc_RuntimeError, "a table of shape ", table.shape, " does not suit points of ", first.shape);
    batches = table.shape[0], rows = table.shape[1], columns = table.shape[2], depth = first.shape[2];
    a = elements<T>(first, batches * rows * depth), b = elements<T>(second, batches * columns * depth);
  }

  Index batches, rows, columns, depth;
  const T *a, *b;
};

// The distance between two points is `length * unit`.
template <class T>
struct Distance {
  Distance(const T* a, const T* b, Index depth) {
    auto fold = [&](auto step) {
      Vec<T> total{};
      each_vector<T>(depth, [&](Index at, Index lanes) __attribute__((always_inline)) {
        total = step(total, load_some(a + at, lanes) - load_some(b + at, lanes));
      });
      return total;
    };
    T square = fold_lanes(fold([](Vec<T> total, Vec<T> gap) { return multiply_add(gap, gap, total); }), Sum{});
    if (square < kLeastSquare<T> || square > std::numeric_limits<T>::max()) {
      T peak = fold_lanes(fold([](Vec<T> most, Vec<T> gap) { return extreme<true>(math::abs(gap), most); }), Max{});
      if (peak > 0 && std::isfinite(peak)) {
        unit = peak;
        square = fold_lanes(fold([=](Vec<T> total, Vec<T> gap) { return total + gap / peak * (gap / peak); }), Sum{});
      }
    }
    length = std::sqrt(square);
  }

  T length, unit = 1;
};

void finish_distances(const Array& table, const Array& a, const Array& b, const Array& a_squares,
                      const Array& b_squares, double share) {
  dispatch(kFloats, table.dtype, [&]<class T>() {
    Points<T> points(table, a, b);
    Index lines = points.batches * points.rows, columns = points.columns, depth = points.depth;
    T *products = elements<T>(table, lines * columns), least_share = share;
    const T *of_a = elements<T>(a_squares, lines), *of_b = elements<T>(b_squares, points.batches * columns);
    parallel_for(lines, 4 * columns, [=](Index begin, Index end) {
      SignalPoll poll;
      for (Index line = begin; line < end; ++line) {
        Index first = line / points.rows * columns;
        T* out = products + line * columns;
        each_vector<T>(columns, [&](Index at, Index lanes) __attribute__((always_inline)) {
          Vec<T> sum = of_a[line] + load_some(of_b + first + at, lanes);
          Vec<T> square = sum - 2 * load_some(out + at, lanes);
          auto is_sound =
              (sum == 0) | ((square > sum * least_share + kLeastSquare<T>)&(square <= std::numeric_limits<T>::max()));
          store_some(out + at, square_root(square), lanes);
          if (!any(~is_sound)) return;
          for (Index lane = 0; lane < std::min<Index>(lanes, kLanes<T>); ++lane) {
            if (is_sound[lane]) continue;
            Distance<T> distance(points.a + line * depth, points.b + (first + at + lane) * depth, depth);
            out[at + lane] = distance.length * distance.unit;
            poll.note(depth);
          }
        });
      }
    });
  });
}

// Adds to `out` the direction from `a` to `b`, times `pull`.
template <class T>
[[gnu::noinline]] void add_pull(T* out, T pull, const T* a, const T* b, Index depth) {
  Distance<T> distance(a, b, depth);
  if (distance.length == 0) return;
  each_vector<T>(depth, [&](Index at, Index lanes) __attribute__((always_inline)) {
    Vec<T> gap = load_some(b + at, lanes) - load_some(a + at, lanes);
    if (distance.unit != 1) gap /= distance.unit;
    store_some(out + at, load_some(out + at, lanes) + gap / distance.length * pull, lanes);
  });
}

void add_near_pulls(const Array& out, const Array& pulls, const Array& a, const Array& b) {
  check_alike(out, b);
  dispatch(kFloats, out.dtype, [&]<class T>() {
    Points<T> points(pulls, a, b);
    Index rows = points.rows, columns = points.columns, depth = points.depth;
    bool is_transposed = !pulls.is_contiguous();
    Array stored = pulls;
    if (is_transposed) std::swap(stored.shape[1], stored.shape[2]), std::swap(stored.strides[1], stored.strides[2]);
    const T* table = elements<T>(stored, points.batches * rows * columns);
    // A task owns a band of the points of `b`.
    constexpr Index kBand = 128;
    Index bands = ceil_div(columns, kBand);
    parallel_for(points.batches * bands, rows * kBand, [&](Index begin, Index end) {
      SignalPoll poll;
      auto each_pull = [&](const T* run, Index count, auto visit) {
        each_vector<T>(count, [&](Index at, Index lanes) __attribute__((always_inline)) {
          if (!any(load_some(run + at, lanes) != 0)) return;
          for (Index place = at; place < at + lanes; ++place)
            if (run[place] != 0) visit(place, run[place]), poll.note(depth);
        });
      };
      for (Index task = begin; task < end; ++task) {
        Index batch = task / bands, first = task % bands * kBand, width = std::min(kBand, columns - first);
        const T* own = table + batch * rows * columns;
        auto add = [&](Index row, Index column, T pull) {
          Index target = (batch * columns + column) * depth;
          add_pull(out.as<T>() + target, pull, points.a + (batch * rows + row) * depth, points.b + target, depth);
        };
        if (is_transposed)
          for (Index column = first; column < first + width; ++column)
            each_pull(own + column * rows, rows, [&](Index row, T pull) { add(row, column, pull); });
        else
          for (Index row = 0; row < rows; ++row)
            each_pull(own + row * columns + first, width, [&](Index at, T pull) { add(row, first + at, pull); });
      }
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(near_pairs) {
  module.def<finish_distances>("finish_distances");
  module.def<add_near_pulls>("add_near_pulls");
}

}  // namespace rushlight::cpu::ISA
