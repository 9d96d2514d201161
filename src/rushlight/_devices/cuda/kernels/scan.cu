// Prefix scans: running sums, products and extremes. Totals are carried in double precision, as on the CPU.
#include "folds.cuh"
#include "lines.cuh"

// Adds numbers that are held as their logarithms.
template <class T>
struct LogSum {
  static T start() { return convert<T>(-INFINITY); }
  // A scan combines in a dozen places, and a copy of this in each takes seconds to compile.
  static __noinline__ T combine(T a, T b) {
    if constexpr (ComplexNumber<T>) {
      T lower = a.real > b.real ? b : a, higher = a.real > b.real ? a : b;
      if (lower.real == -INFINITY) return higher;
      return lower.real == INFINITY ? log(exp(a) + exp(b)) : higher + log1p(exp(lower - higher));
    } else {
      return a == b ? a + 0.6931471805599453 : math::maximum(a, b) + log1p(exp(-fabs(a - b)));
    }
  }
};

template <class T>
using Carried = Either<ComplexNumber<T>, Complex<double>, Either<Integer<T>, T, double>>;

template <template <class> class Fold, class T>
struct RunningTotal : Fold<Carried<T>> {
  using State = Carried<T>;
  T* out;

  static State take(T value, Index) { return convert<State>(value); }
  void write(Span<Index, kItems> span, const Array<State, kItems>& states) const {
    span.store(out, {convert<T>(states[0]), convert<T>(states[1]), convert<T>(states[2]), convert<T>(states[3])});
  }
};

template <bool kLargest, class T>
struct RunningExtreme : Leader<T, kLargest, true> {
  using State = Placed<T>;
  T* values;
  Index* positions;

  static State take(T value, Index position) { return {value, position}; }
  void write(Span<Index, kItems> span, const Array<State, kItems>& states) const {
    span.store(values, {states[0].value, states[1].value, states[2].value, states[3].value});
    span.store(positions, {states[0].position, states[1].position, states[2].position, states[3].position});
  }
};

// The grid's second axis cuts long lines into chunks. A first launch, without `kWrites`, finds the chunks' `totals`.
template <class Goal, class T, bool kWrites>
__global__ void scan(const T* input, Lines lines, Index chunk, void* totals, Goal goal) {
  using State = typename Goal::State;
  auto combine = [](State a, State b) { return Goal::combine(a, b); };
  Line line = lines.own();
  State carry = Goal::start();
  auto total_of = [&](int at) -> State& { return static_cast<State*>(totals)[at * lines.count + line.number]; };
  if (kWrites && blockIdx.y) {
    for (int at = line.member; at < blockIdx.y && line.length; at += line.team) carry = combine(carry, total_of(at));
    carry = team_reduce(carry, line.team, combine);
  }
  for (Index done = 0; done < chunk; done += line.team * kItems) {
    Index position = blockIdx.y * chunk + done + line.member * kItems;
    auto span = line.span(least(position, line.length));
    auto items = span.count ? line.read(input, position) : Array<T, kItems>{};
    Array<State, kItems> states;
    State own = kWrites ? Goal::start() : carry;
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane)
      states[lane] = own = lane < span.count ? combine(own, Goal::take(items[lane], position + lane)) : own;
    if constexpr (kWrites) {
      State before = team_scan(own, carry, line.team, combine);
#pragma unroll
      for (State& state : states.items) state = combine(before, state);
      goal.write(span, states);
    } else {
      carry = own;
    }
  }
  if constexpr (!kWrites) {
    carry = team_reduce(carry, line.team, combine);
    if (line.length && !line.member) total_of(blockIdx.y) = carry;
  }
}
