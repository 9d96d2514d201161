// Flash attention in 16 bits, whose scores never leave the registers. See `flash_attention.py`.
#include "tiles.cuh"

// A matrix for each head of each sample. So many neighbouring heads share one.
template <class T>
struct Heads {
  T* data;
  Index sample_step, head_step, row_step, column_step, sharers;
};

template <class T, class Mask>
struct Problem {
  Heads<T> query, key, value;
  Heads<Mask> mask;
  Heads<Bool> keep;
  Index heads, queries, keys, width, is_causal;
  double scale, keep_scale;
};

// A block's work: some queries of one head against all its keys, or with `kByKey` the reverse.
template <class T, class Mask, bool kByKey>
struct Task {
  Task(const Problem<T, Mask>& problem) : problem(problem), queries(problem.queries), keys(problem.keys) {
    int parts = ((kByKey ? keys : queries) + kOwnRows - 1) / kOwnRows, part = blockIdx.x % parts;
    number = blockIdx.x / parts;
    // Under a causal mask, the longest tasks start first.
    own = (kByKey ? part : parts - 1 - part) * kOwnRows;
    start = kByKey && problem.is_causal ? own : 0;
    end = kByKey ? queries : problem.is_causal ? least(keys, own + kOwnRows) : keys;
    mask = matrix(problem.mask), keep = matrix(problem.keep);
  }

  template <class Element>
  Element* matrix(const Heads<Element>& all) const {
    int heads = problem.heads;
    return all.data + number / heads * all.sample_step + number % heads / static_cast<int>(all.sharers) * all.head_step;
  }
  Rows<T> rows(const Heads<T>& all, int count) const { return {matrix(all), all.row_step, count, int(problem.width)}; }

  // Calls `visit(element, query, key, the element's number)` for the scores with the tile that starts at `other`.
  template <int kHeight, class Visit>
  void each(Sums<kHeight>& scores, int other, Visit visit) const {
    scores.each([&](float& score, int half, int column, int at) {
      int row = own + upper_row() + 8 * half;
      visit(score, kByKey ? other + column : row, kByKey ? row : other + column, at);
    });
  }

  // Scales the scores and applies the masks. It returns a bit for each one whose weight is dropped.
  template <int kHeight>
  unsigned mark(Sums<kHeight>& scores, int other) const {
    float scale = problem.scale;
    each(scores, other, [&](float& score, int, int, int) { score *= scale; });
    int query_end = kByKey ? other + kHeight : own + kOwnRows, key_end = kByKey ? own + kOwnRows : other + kHeight;
    bool is_causal = problem.is_causal;
    if (query_end > queries || key_end > keys || (is_causal && key_end > (kByKey ? other : own)))
      each(scores, other, [&](float& score, int query, int key, int) {
        if (query >= queries || key >= keys || (is_causal && key > query)) score = -INFINITY;
      });
    auto read = [&](const auto* entries, const auto& all, int query, int key) {
      return widen(entries[least(query, queries - 1) * all.row_step + least(key, keys - 1) * all.column_step]);
    };
    if (mask)
      each(scores, other, [&](float& score, int query, int key, int) {
        auto mark = read(mask, problem.mask, query, key);
        if (score != -INFINITY) score = !is_same<Mask, Bool> ? score + mark : mark ? score : -INFINITY;
      });
    unsigned dropped = 0;
    if (keep)
      each(scores, other, [&](float, int query, int key, int at) {
        dropped |= unsigned{!read(keep, problem.keep, query, key)} << at;
      });
    return dropped;
  }

  const Problem<T, Mask>& problem;
  int queries, keys, number, own, start, end;
  const Mask* mask;
  const Bool* keep;
};

// While one block of a multiprocessor waits for its tiles, the others compute.
template <int kWidth>
constexpr int kBlocksEach = kWidth > 64 ? 2 : 3;

template <class T, class Mask, int kWidth>
__global__ void __launch_bounds__(kTileThreads, kBlocksEach<kWidth>)
    attend(float* statistics, Heads<T> out, const __grid_constant__ Problem<T, Mask> problem) {
  constexpr int kHeight = 64;
  __shared__ Tile<T, kHeight, kWidth> key_tile, value_tile;
  const Task<T, Mask, false> task(problem);
  const Factor<T, kWidth> queries = task.rows(problem.query, task.queries).from(task.own);
  const Rows<T> keys = task.rows(problem.key, task.keys), values = task.rows(problem.value, task.keys);
  // The sums are kept relative to the highest score so far, or to zero while there is none.
  Array<float, 2> highest = {-INFINITY, -INFINITY}, shift = {}, total = {};
  Sums<kWidth> results;
  for (int other = task.start; other < task.end; other += kHeight) {
    __syncthreads();
    key_tile.load(keys.from(other));
    value_tile.load(values.from(other));
    __syncthreads();
    Sums<kHeight> scores;
    queries.template multiply<true>(scores, key_tile);
    unsigned dropped = task.mark(scores, other);
    Array<float, 2> higher = highest, decay;
    scores.each([&](float score, int half, int, int) { higher[half] = fmax(higher[half], score); });
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      higher[half] = team_reduce(higher[half], 4, [](float a, float b) { return fmax(a, b); });
      shift[half] = higher[half] == -INFINITY ? 0 : higher[half];
      decay[half] = __expf(highest[half] - shift[half]);
      total[half] *= decay[half];
    }
    highest = higher;
    scores.each([&](float& score, int half, int, int at) {
      total[half] += score = __expf(score - shift[half]);
      if (dropped >> at & 1) score = 0;
    });
    results.each([&](float& result, int half, int, int) { result *= decay[half]; });
    Factor<T, kHeight>(scores).template multiply<false>(results, value_tile);
  }
  Array<float, 2> scales;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    float sum = team_sum(total[half], 4), share = sum == 0 ? 0 : 1 / sum;
    scales[half] = share * static_cast<float>(problem.keep_scale);
    if (int query = task.own + upper_row() + 8 * half; query < task.queries && !left_column()) {
      float* own = statistics + 2 * (task.number * problem.queries + query);
      own[0] = shift[half], own[1] = share;
    }
  }
  results.store(task.rows(out, task.queries).from(task.own), scales);
}

// Writes the gradient of the queries to `out`, or with `kByKey` that of the keys, and that of the values too. Each half
// computes the scores for itself, so that no two blocks add to one element.
template <class T, class Mask, int kWidth, bool kByKey>
__global__ void __launch_bounds__(kTileThreads, kBlocksEach<kWidth>)
    attend_backward(const float* statistics, const float* overlaps, Heads<T> out, Heads<T> value_out, Heads<T> grad,
                    const __grid_constant__ Problem<T, Mask> problem) {
  constexpr int kHeight = 32;  // Higher tiles would need too many registers.
  struct Facts {
    float shift, share, overlap;
  };
  __shared__ Tile<T, kHeight, kWidth> scored_tile, pulled_tile;
  __shared__ Facts facts[kOwnRows];
  const Task<T, Mask, kByKey> task(problem);
  const Rows<T> queries = task.rows(problem.query, task.queries), grads = task.rows(grad, task.queries);
  const Rows<T> keys = task.rows(problem.key, task.keys), values = task.rows(problem.value, task.keys);
  const Factor<T, kWidth> scored = (kByKey ? keys : queries).from(task.own),
                          pulled = (kByKey ? values : grads).from(task.own);
  float scale = problem.scale, keep_scale = problem.keep_scale;
  Sums<kWidth> results, value_results;
  for (int other = task.start; other < task.end; other += kHeight) {
    __syncthreads();
    scored_tile.load((kByKey ? queries : keys).from(other));
    pulled_tile.load((kByKey ? grads : values).from(other));
    if ((kByKey || !other) && threadIdx.x < kOwnRows) {
      Index at =
          task.number * problem.queries + least<int>((kByKey ? other : task.own) + threadIdx.x, task.queries - 1);
      facts[threadIdx.x] = {statistics[2 * at], statistics[2 * at + 1], overlaps[at]};
    }
    __syncthreads();
    Sums<kHeight> weights, slopes;
    scored.template multiply<true>(weights, scored_tile);
    unsigned dropped = task.mark(weights, other);
    pulled.template multiply<true>(slopes, pulled_tile);
    weights.each([&](float& weight, int half, int column, int at) {
      Facts own = facts[kByKey ? column : upper_row() + 8 * half];
      float &slope = slopes.parts[at / 4][at % 4], whole = __expf(weight - own.shift) * own.share;
      bool is_dropped = dropped >> at & 1;
      slope = whole * ((is_dropped ? 0 : slope * keep_scale) - own.overlap);
      weight = is_dropped ? 0 : whole;
    });
    if (kByKey) Factor<T, kHeight>(weights).template multiply<false>(value_results, pulled_tile);
    Factor<T, kHeight>(slopes).template multiply<false>(results, scored_tile);
  }
  results.store(task.rows(out, kByKey ? task.keys : task.queries).from(task.own), {scale, scale});
  if (kByKey) value_results.store(task.rows(value_out, task.keys).from(task.own), {keep_scale, keep_scale});
}
