// Reductions over any axes, of a tensor or of a formula's values. The order of operations depends only on the layout
// and the GPU's size.
#include "collectives.cuh"
#include "folds.cuh"
#include "formulas.cuh"
#include "ranges.cuh"

constexpr int kThreads = 256;

// A goal says how elements become a state, how states combine, and where a finished one goes.
template <template <class> class Fold, class T, class Out>
struct Total : Fold<T> {
  using State = T;
  Out* out;

  static State take(T value, Index) { return value; }
  void write(Index at, State total) const { out[at] = convert<Out>(total); }
};

// The fold of a state from `ranges.cuh`.
template <class Totals>
struct Gathering {
  using State = Totals;

  static State start() { return {}; }
  static State take(auto value, Index) { return State::of(value); }
  static State combine(State a, State b) { return a.with(b); }
};

template <class T, class Out>
struct Mean : Gathering<LongSum<T>> {
  Out* out;
  Index count;

  void write(Index at, LongSum<T> sum) const { out[at] = convert<Out>(sum.mean(count)); }
};

template <int kOrder, class T, class Out>
struct Norm : Gathering<PowerSum<T, kOrder>> {
  Out* out;
  T *length, *scale;

  void write(Index at, PowerSum<T, kOrder> sum) const {
    T factor, found = sum.length(factor);
    length[at] = found, scale[at] = factor, out[at] = convert<Out>(found / factor);
  }
};

template <class T>
struct Centre : Gathering<Extent<T>> {
  T *centre, *scale;
  Index count, centres;
  double floor;

  static Extent<T> start() { return Extent<T>::none(); }
  void write(Index at, Extent<T> extent) const {
    Location<T> location = extent.locate(count, centres, floor);
    centre[at] = location.centre, scale[at] = location.scale;
  }
};

template <bool kLargest, class Out>
struct FirstExtreme : Leader<Computed<Out>, kLargest, false> {
  using State = Placed<Computed<Out>>;
  Out* values;
  Index* positions;

  static State take(Computed<Out> value, Index position) { return {value, position}; }
  void write(Index at, State leader) const {
    values[at] = convert<Out>(leader.value);
    positions[at] = leader.position;
  }
};

// Loads now, and returns a function that computes later.
template <class Formula, int kWidth, class Spans, int... kAt, class... Inputs>
inline auto start_loading(const Spans& spans, Fault fault, Sequence<kAt...>, Inputs... inputs) {
  return [fault](auto... packs) {
    return [=] { return evaluate<Formula, kWidth, 0>(fault, packs...); };
  }(fetch(inputs, spans[kAt])...);
}

// Combines each lane's states over a team whose members are `kThreads / team` threads apart, into its first member.
template <class Goal, class State, int kWidth>
inline void combine_columns(Array<State, kWidth>& states, int team) {
  __shared__ State shared[kWidth][kThreads];
  for (int half = kThreads / 2; half >= kThreads / team; half /= 2) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane)
      if (threadIdx.x >= half && threadIdx.x < 2 * half) shared[lane][threadIdx.x] = states[lane];
    __syncthreads();
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane)
      if (threadIdx.x < half) states[lane] = Goal::combine(states[lane], shared[lane][threadIdx.x + half]);
  }
}

// Threads take spans along the axes that are innermost in memory, `packs`, and single steps along the `others`. With
// `kFoldsRows` the first are the reduced ones. The operands of both are the inputs and then the result.
//
// A `team` of threads shares each result. If the grid has a second axis, its blocks do too, and leave `partials`.
template <class Goal, class Formula, bool kFoldsRows, class Layout, class Others, class... Inputs>
__global__ void reduce(Layout packs, Others others, int team, Goal goal, void* partials, Fault fault,
                       Inputs... inputs) {
  using Offset = typename Layout::Offset;
  using State = typename Goal::State;
  constexpr int kWidth = Layout::kWidth, kOut = sizeof...(Inputs);
  int teams = kThreads / team, member = kFoldsRows ? threadIdx.x % team : threadIdx.x / teams;
  Offset kept = Offset(blockIdx.x) * teams + (kFoldsRows ? threadIdx.x / team : threadIdx.x % teams);
  bool is_used = kept < static_cast<Offset>(kFoldsRows ? others.count : packs.walk.count);
  Offset end = !is_used ? 0 : kFoldsRows ? packs.walk.count : others.count, stride = team * gridDim.y;

  auto spans_at = [&](Offset reduced) {
    auto spans = packs.spans(kFoldsRows ? reduced : kept);
    auto offsets = others.offsets(kFoldsRows ? kept : reduced);
#pragma unroll
    for (int at = 0; at <= kOut; ++at) spans[at].first += offsets[at];
    return spans;
  };
  Array<State, kWidth> states;
#pragma unroll
  for (int lane = 0; lane < kWidth; ++lane) states[lane] = Goal::start();
  auto absorb = [&](auto values, int count, Offset reduced) {
#pragma unroll
    for (int lane = 0; lane < kWidth; ++lane)
      if (lane < count)
        states[lane] =
            Goal::combine(states[lane], Goal::take(values[lane][0], kFoldsRows ? reduced * kWidth + lane : reduced));
  };
  // Two loads are under way at a time, which it takes to keep the memory busy.
  for (Offset first = blockIdx.y * team + member; first < end; first += 2 * stride) {
    Offset second = first + stride < end ? first + stride : first;
    auto near = spans_at(first), far = spans_at(second);
    auto near_values = start_loading<Formula, kWidth>(near, fault, count_to<kOut>(), inputs...);
    auto far_values = start_loading<Formula, kWidth>(far, fault, count_to<kOut>(), inputs...);
    absorb(near_values(), near[0].count, first);
    absorb(far_values(), second == first ? 0 : far[0].count, second);
  }

  if constexpr (kFoldsRows) {
#pragma unroll
    for (int lane = 1; lane < kWidth; ++lane) states[0] = Goal::combine(states[0], states[lane]);
    states[0] = team_reduce(states[0], team, [](State a, State b) { return Goal::combine(a, b); });
  } else {
    combine_columns<Goal>(states, team);
  }
  if (!is_used || member) return;
  auto span = spans_at(0)[kOut];
#pragma unroll
  for (int lane = 0; lane < (kFoldsRows ? 1 : kWidth); ++lane) {
    Index at = span.first + lane * span.step;
    if (lane >= span.count) break;
    if (gridDim.y == 1) goal.write(at, states[lane]);
    else static_cast<State*>(partials)[at * gridDim.y + blockIdx.y] = states[lane];
  }
}

template <class Goal>
__global__ void combine_partials(const void* partials, Index count, int length, int team, Goal goal) {
  using State = typename Goal::State;
  Index at = thread_number() / team;
  State state = Goal::start();
  for (int next = threadIdx.x % team; next < length && at < count; next += team)
    state = Goal::combine(state, static_cast<const State*>(partials)[at * length + next]);
  state = team_reduce(state, team, [](State a, State b) { return Goal::combine(a, b); });
  if (at < count && threadIdx.x % team == 0) goal.write(at, state);
}
