// Prefix scans: running sums, products and extremes. Totals are in double precision, so long lines do not drift.
#include <numbers>

#include "cpu/families.h"
#include "cpu/plan.h"
#include "cpu/threads.h"
#include "cpu/vector/folds.h"

namespace rushlight::cpu::ISA {
namespace {

template <class T>
using Carry = std::conditional_t<ComplexNumber<T>, Complex128, std::conditional_t<std::is_integral_v<T>, T, double>>;

// Adds numbers that are held as their logarithms.
struct LogSum {
  template <class T>
  static constexpr T kIdentity{-std::numeric_limits<double>::infinity()};
  double operator()(double a, double b) const {
    return a == b ? a + std::numbers::ln2 : (a > b ? a : b) + std::log1p(std::exp(-std::abs(a - b)));
  }
  Complex128 operator()(Complex128 a, Complex128 b) const {
    if (a.real() > b.real()) std::swap(a, b);
    if (a.real() == kIdentity<double>) return b;
    return std::isinf(a.real()) ? std::log(std::exp(a) + std::exp(b)) : b + std::log(1.0 + std::exp(a - b));
  }
};

// Calls `step(state, offset, position in the line)` on the elements of each line in turn.
template <class State, class Step>
void walk_lines(Lines lines, Index cost, State start, Step step) {
  constexpr Index kPanel = 256, kStretch = 4096;
  if (!lines.length) return;
  Index length = lines.length, inner = lines.inner, panels = ceil_div(inner, kPanel);
  parallel_for(lines.outer * panels, cost * length * std::min(inner, kPanel), [=](Index begin, Index end) {
    // Copies, which no store to a result can be taken to change.
    const Step own_step = step;
    const Index rows = length, pitch = inner;
    SignalPoll poll;
    auto each_row = [&](Index width, auto visit) __attribute__((always_inline)) {
      if (rows <= kStretch) {  // Between short lines the pool polls for signals.
        for (Index row = 0; row < rows; ++row) visit(row);
        return;
      }
      for (Index row = 0; row < rows;) {
        Index stop = std::min(rows, row + kStretch);
        for (poll.note((stop - row) * width * cost); row < stop; ++row) visit(row);
      }
    };
    if (pitch <= 4) {
      // Too few lines lie abreast to fill a vector, so three at a time hide each other's latency.
      auto first = [=](Index line) { return pitch == 1 ? line * rows : line / pitch * rows * pitch + line % pitch; };
      Index line = begin * pitch;
      for (; line + 3 <= end * pitch; line += 3) {
        State states[] = {start, start, start};
        const Index firsts[] = {first(line), first(line + 1), first(line + 2)};
        each_row(3, [&](Index row) {
          for (int which = 0; which < 3; ++which) own_step(states[which], firsts[which] + row * pitch, row);
        });
      }
      for (; line < end * pitch; ++line) {
        State state = start;
        each_row(1, [&, at = first(line)](Index row) { own_step(state, at + row * pitch, row); });
      }
      return;
    }
    State states[kPanel];
    for (Index task = begin; task < end; ++task) {
      Index first_column = task % panels * kPanel, columns = std::min(kPanel, pitch - first_column);
      std::fill_n(states, columns, start);
      each_row(columns, [&, at = task / panels * rows * pitch + first_column](Index row) {
        for (Index column = 0; column < columns; ++column) own_step(states[column], at + row * pitch + column, row);
      });
    }
  });
}

template <class Operation>
void scan_with(auto types, const Array& out, const Array& input, Index dim, Index cost) {
  dispatch(types, input.dtype, [&]<class T>() {
    walk_lines(Lines(input, dim), cost, Operation::template kIdentity<Carry<T>>,
               [to = out.as<T>(), from = input.as<T>()](Carry<T>& total, Index at, Index) {
                 to[at] = static_cast<T>(total = Operation{}(total, static_cast<Carry<T>>(from[at])));
               });
  });
}

void scan(std::string_view name, const Array& out, const Array& input, Index dim) {
  constexpr auto kTypes = TypeList<int64_t>{} + kFloats + kComplexes;
  check_alike(out, input);
  if (name == "sum") return scan_with<Sum>(kTypes, out, input, dim, 2);
  if (name == "prod") return scan_with<Prod>(kTypes, out, input, dim, 2);
  if (name == "logsumexp") return scan_with<LogSum>(kFloats + kComplexes, out, input, dim, 64);
  fail(PyExc_ValueError, "there is no scan for '", name, "'");
}

template <bool kLargest, class T>
void lead_lines(T* values, Index* positions, const T* input, Lines lines) {
  struct Leader {
    T value;
    Index position;
  };
  walk_lines(lines, 4, Leader{Extreme<kLargest>::template kIdentity<T>, 0}, [=](Leader& leader, Index at, Index row) {
    T value = input[at];
    bool leads = (kLargest ? value >= leader.value : value <= leader.value) | (value != value);
    values[at] = leader.value = leads ? value : leader.value;
    positions[at] = leader.position = leads ? row : leader.position;
  });
}

void scan_extremes(const Array& values, const Array& positions, const Array& input, Index dim, bool largest) {
  check_alike(values, input);
  check_form(positions, DType::Int64, input.shape);
  dispatch(kOrdered, input.dtype, [&]<class T>() {
    (largest ? lead_lines<true, T> : lead_lines<false, T>)(values.as<T>(), positions.as<Index>(), input.as<T>(),
                                                           Lines(input, dim));
  });
}

}  // namespace

RUSHLIGHT_KERNELS(scan) {
  def_replayable<scan>(module, "scan");
  def_replayable<scan_extremes>(module, "scan_extremes");
}

}  // namespace rushlight::cpu::ISA
