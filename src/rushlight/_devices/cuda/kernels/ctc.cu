// The CTC loss and its gradient, by the forward-backward algorithm: it sums over all alignments of a target.
#include "atomics.cuh"
#include "faults.cuh"

template <class T>
struct Problem {
  const T* log_probs;
  const Index *targets, *lengths;
  T* tables;
  Index times, batch, classes, longest, pitch, blank;
};

template <class T>
inline T log_sum(T a, T b, T c) {
  T peak = fmax(fmax(a, b), c), shift = peak == -INFINITY ? 0 : peak;
  return log(exp(a - shift) + exp(b - shift) + exp(c - shift)) + shift;
}

// One sample, in one direction. Its states are the labels, with a blank before, between and after them. Backwards, both
// time and states run from the end.
template <class T>
struct Trellis {
  Problem<T> problem;
  Index sample;
  bool is_backwards;

  Index steps() const { return problem.lengths[sample]; }
  Index states() const { return 2 * problem.lengths[problem.batch + sample] + 1; }
  Index given_label(Index state) const {
    Index own = is_backwards ? states() - 1 - state : state;
    return own % 2 ? problem.targets[sample * problem.longest + own / 2] : problem.blank;
  }
  Index label(Index state) const { return least(most<Index>(given_label(state), 0), problem.classes - 1); }

  // The log-probability of arriving at each state, before its own label is read.
  T* arrivals(Index time) const {
    return problem.tables + ((is_backwards * problem.batch + sample) * problem.times + time) * problem.pitch;
  }

  // The same after it is read. Everything starts in the first state.
  T departure(Index time, Index state) const {
    if (time < 0 || state < 0) return state == 0 ? 0 : -INFINITY;
    Index row = (is_backwards ? steps() - 1 - time : time) * problem.batch + sample;
    return arrivals(time)[state] + problem.log_probs[row * problem.classes + label(state)];
  }
};

template <class T>
__global__ void walk_trellis(T* losses, Problem<T> problem, Fault fault) {
  const Trellis<T> own = {problem, blockIdx.x, blockIdx.y == 1};
  Index steps = own.steps(), states = own.states();
  for (Index state = threadIdx.x; state < states; state += blockDim.x)
    if (own.label(state) != own.given_label(state)) fault.report(own.given_label(state), problem.classes);
  for (Index time = 0; time < steps; ++time) {
    for (Index state = threadIdx.x; state < states; state += blockDim.x) {
      T skipping =
          state >= 2 && own.label(state) != own.label(state - 2) ? own.departure(time - 1, state - 2) : -INFINITY;
      own.arrivals(time)[state] = log_sum(own.departure(time - 1, state), own.departure(time - 1, state - 1), skipping);
    }
    __syncthreads();
  }
  if (!threadIdx.x && !own.is_backwards)
    losses[own.sample] =
        -log_sum<T>(own.departure(steps - 1, states - 1), own.departure(steps - 1, states - 2), -INFINITY);
}

// A block has one time of one sample. This is the gradient of the scores whose `log_softmax` the log-probabilities are.
template <class T>
__global__ void trellis_slopes(T* slopes, const T* losses, Problem<T> problem) {
  Index time = blockIdx.x / problem.batch, sample = blockIdx.x % problem.batch, start = blockIdx.x * problem.classes;
  const Trellis<T> ahead = {problem, sample, false}, behind = {problem, sample, true};
  Index steps = ahead.steps(), states = ahead.states();
  for (Index at = start + threadIdx.x; at < start + problem.classes; at += blockDim.x)
    slopes[at] = time >= steps ? 0 : losses[sample] == INFINITY ? NAN : exp(problem.log_probs[at]);
  __syncthreads();
  for (Index state = threadIdx.x; time < steps && state < states; state += blockDim.x) {
    T through = ahead.departure(time, state) + behind.arrivals(steps - 1 - time)[states - 1 - state];
    atomic_add(slopes + start + ahead.label(state), -exp(through + losses[sample]));
  }
}
