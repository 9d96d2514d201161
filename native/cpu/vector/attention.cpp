// Flash attention, forward and backward: an online softmax over one block of queries and keys at a time.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/attention_products.h"
#include "cpu/vector/elementary.h"
#include "cpu/vector/folds.h"
#include "cpu/vector/matmul.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr Index kQueryBlock = 96, kKeyBlock = 256;

template <class T>
Factor factor_of(T* data, Index pitch) {
  return {MatrixView::of(data, pitch), dtype_of<T>};
}
template <class T>
T* row_of(const Factor& matrix, Index row) {
  return reinterpret_cast<T*>(matrix.block.from(row, 0).data);
}
template <class T>
Index pitch_of(const Factor& matrix) {
  return matrix.block.row_step / Index{sizeof(T)};
}

// `exp` for arguments that are not above zero, with no slow path for those far below it.
template <class V>
RUSHLIGHT_INLINE V decay(V x) {
  auto [n, excess] = math::exp_parts(x);
  V power = math::power_of_two(n);
  return x < 3 - math::Format<V>::kLogOfMax ? V{} : multiply_add(excess, power, power);
}

struct Problem {
  const Array &query, &key, &value, &statistics;
  const Maybe &mask, &keep;
  double scale, keep_scale;
  bool is_causal;
  Index batch_dims = statistics.ndim() - 2, heads = 1, queries = 0, keys = 0, depth = 0, value_depth = 0;

  void check() {
    if (std::min({statistics.ndim(), query.ndim(), key.ndim(), value.ndim()}) < 2)
      fail(PyExc_RuntimeError, "the kernel expects matrices");
    queries = query.shape[query.ndim() - 2], depth = query.shape[query.ndim() - 1];
    keys = key.shape[key.ndim() - 2], value_depth = value.shape[value.ndim() - 1];
    for (Index dim = 0; dim < batch_dims; ++dim) heads *= statistics.shape[dim];
    check_input(query, queries, depth), check_input(key, keys, depth), check_input(value, keys, value_depth);
    if (mask) check_input(*mask, queries, keys);
    if (keep) check_input(*keep, queries, keys);
    check_result(statistics, queries, 2);
  }
  void check_input(const Array& array, Index rows, Index columns) const {
    Index ndim = array.ndim();
    if (ndim < 2 || ndim > batch_dims + 2 || array.shape[ndim - 2] != rows || array.shape[ndim - 1] != columns ||
        (!array.numel() && heads && rows && columns))
      fail(PyExc_RuntimeError, "the kernel expects matrices of ", rows, " by ", columns, ", got the shape ",
           array.shape);
  }
  void check_result(const Array& array, Index rows, Index columns, bool may_be_short = false) const {
    check_input(array, rows, columns);
    if ((may_be_short ? computed_as(array.dtype) : array.dtype) != statistics.dtype ||
        array.numel() != heads * rows * columns ||
        (columns > 1 && array.numel() && array.strides[array.ndim() - 1] != 1))
      fail(PyExc_RuntimeError, "the kernel expects a result for every head, with contiguous rows of ",
           statistics.dtype);
  }

  // Where an array has fewer matrices along a dimension than the result, each serves several neighbouring heads.
  Factor matrix(const Array& array, Index head) const {
    Index size = itemsize(array.dtype), own = array.ndim() - 2;
    MatrixView block{array.data, array.strides[own] * size, array.strides[own + 1] * size};
    for (Index dim = batch_dims - 1; own--; head /= statistics.shape[dim--])
      block.data += head % statistics.shape[dim] * array.shape[own] / statistics.shape[dim] * array.strides[own] * size;
    return {block, array.dtype};
  }

  // Shorter blocks follow the diagonal more closely.
  Index query_block() const {
    return std::min<Index>(queries, is_causal && queries <= 512 ? kQueryBlock / 2 : kQueryBlock);
  }
  Index keys_seen_before(Index query) const { return is_causal ? std::min(keys, query) : keys; }
  Index work(Index rows) const { return (rows + 4) * keys * (depth + value_depth + 32) / 16 + 256; }
};

// The scores of some queries and keys. Rows are padded to whole vectors.
template <class T>
struct Scores {
  using V = Vec<T>;
  static constexpr T kHidden = Max::kIdentity<T>;

  explicit Scores(const Problem& problem)
      : problem(problem),
        pitch(round_up(std::min(problem.keys, kKeyBlock), 32) + 16),
        area(problem.query_block() * pitch),
        memory((3 * area + problem.query_block() * problem.depth) * sizeof(T)) {}

  T* row(Index at) const { return memory.as<T>() + at * pitch; }
  T* spare_row(Index at) const { return row(at) + area; }
  // Holds the mask until the scores are computed, and then 1 for each weight that dropout keeps.
  T* mask_row(Index at) const { return row(at) + 2 * area; }

  // Chooses the queries.
  void start(Index own_head, Index own_first_query) {
    head = own_head, first_query = own_first_query;
    rows = std::min(problem.query_block(), problem.queries - first_query);
    queries = readable(problem.matrix(problem.query, head).from(first_query, 0), row(0) + 3 * area, problem.depth);
  }

  // Chooses the keys.
  void cover(Index own_first_key) {
    first_key = own_first_key;
    columns = std::min(kKeyBlock, problem.keys_seen_before(first_query + rows) - first_key);
    diagonal = problem.is_causal ? first_query + 1 - first_key : columns;
    if (problem.mask)
      mask = readable(problem.matrix(*problem.mask, head).from(first_query, first_key), mask_row(0), columns);
  }

  // Drops the last keys, if the mask hides them from all the queries. `peaks` has each query's highest score so far.
  void drop_hidden_keys(const T* peaks) {
    // Programs also hide keys by the lowest finite number. That holds only for a query that sees some other key.
    constexpr T kFaint = std::numeric_limits<T>::lowest() / 2;
    Index needed = 0;
    for (Index at = rows - 1; at >= 0 && needed < columns; --at) {
      const T* entries = mask.data + at * mask.pitch;
      Index end = std::clamp<Index>(diagonal + at, 0, columns);
      Index seen = length_above(entries, end, problem.mask->dtype == DType::Bool ? 0 : kFaint);
      if (!seen && problem.mask->dtype != DType::Bool && !(peaks[at] > kFaint))
        seen = length_above(entries, end, kHidden);
      needed = std::max(needed, seen);
    }
    columns = needed;
  }

  // How many entries are left without those at the end that are at most `limit`.
  static Index length_above(const T* entries, Index count, T limit) {
    while (count >= kLanes<T> && !any(~(load(entries + count - kLanes<T>) <= limit))) count -= kLanes<T>;
    while (count && entries[count - 1] <= limit) --count;
    return count;
  }

  void compute(Panels<T>& keys) {
    keys.hold(problem.matrix(problem.key, head), first_key, columns);
    keys.multiply({row(0), pitch, queries.data, queries.pitch, rows, static_cast<T>(problem.scale)});
    if (problem.mask) apply_mask();
    if (problem.keep)
      transfer(MatrixView::of(mask_row(0), pitch), dtype_of<T>,
               problem.matrix(*problem.keep, head).from(first_query, first_key).block, problem.keep->dtype, rows,
               columns);
  }

  // Hides what a query cannot see, and returns how many scores are left. Past their last vector come weights of zero.
  template <bool kHasSpare>
  RUSHLIGHT_INLINE Index trim(Index at) const {
    Index seen = std::clamp<Index>(diagonal + at, 0, columns), column = seen / kLanes<T> * kLanes<T>;
    if (column < seen) {
      store(row(at) + column, first_lanes<V>(seen - column) ? load(row(at) + column) : splat<V>(kHidden));
      column += kLanes<T>;
    }
    for (; column < columns; column += kLanes<T>) {
      store(row(at) + column, V{});
      if (kHasSpare) store(spare_row(at) + column, V{});
    }
    return seen;
  }

  struct Rows {
    const T* data;
    Index pitch;
  };
  // The queries' rows of `source` as contiguous T, which `spare` takes if they are not.
  Rows readable(Factor source, T* spare, Index width) const {
    if (source.dtype == dtype_of<T> && source.block.column_step == sizeof(T))
      return {row_of<T>(source, 0), pitch_of<T>(source)};
    bool is_repeated = !source.block.row_step;
    if (width)
      transfer(MatrixView::of(spare, width), dtype_of<T>, source.block, source.dtype, is_repeated ? 1 : rows, width);
    return {spare, is_repeated ? 0 : width};
  }

  void apply_mask() {
    bool is_boolean = problem.mask->dtype == DType::Bool;
    for (Index at = 0, count = columns; at < rows; ++at) {
      T* scores = row(at);
      const T* entries = mask.data + at * mask.pitch;
      for (Index column = 0; column < count; column += kLanes<T>) {
        V score = load(scores + column), entry = load_some(entries + column, count - column);
        store(scores + column, !is_boolean ? score + entry : entry != 0 ? score : splat<V>(kHidden));
      }
    }
  }

  const Problem& problem;
  Index pitch, area, head = 0, first_query = 0, first_key = 0, rows = 0, columns = 0, diagonal = 0;
  Rows queries{}, mask{};
  Scratch memory;
};

// The online softmax of a block of queries. Each step passes over all the rows, so that their latencies overlap.
template <class T>
struct Softmax {
  using V = Vec<T>;

  void start(Index rows) {
    std::fill_n(peaks, round_up(rows, kLanes<T>), std::numeric_limits<T>::lowest());
    std::fill_n(totals, round_up(rows, kLanes<T>), T{});
  }

  // Turns scores into weights relative to the peaks so far.
  void weigh(const Scores<T>& scores) {
    // A NaN need not win here: it spoils the total.
    auto larger = [](auto a, auto b) { return a > b ? a : b; };
    Index rows = scores.rows, seen[kQueryBlock];
    std::copy_n(peaks, round_up(rows, kLanes<T>), shrinks);
    for (Index row = 0; row < rows; ++row) {
      const T* own = scores.row(row);
      Index count = seen[row] = scores.template trim<false>(row), at = 0;
      V first = splat<V>(peaks[row]), second = first;
      for (; at + kLanes<T> < count; at += 2 * kLanes<T>)
        first = extreme<true>(load(own + at), first), second = extreme<true>(load(own + at + kLanes<T>), second);
      if (at < count) first = extreme<true>(load(own + at), first);
      peaks[row] = fold_lanes(extreme<true>(first, second), larger);
    }
    for (Index row = 0; row < rows; row += kLanes<T>)
      store(shrinks + row, decay(load(shrinks + row) - load(peaks + row)));
    for (Index row = 0; row < rows; ++row) {
      T *own = scores.row(row), *kept = scores.problem.keep ? scores.mask_row(row) : nullptr;
      V peak = splat<V>(peaks[row]), sums{};
#pragma GCC unroll 2
      for (Index at = 0, count = seen[row]; at < count; at += kLanes<T>) {
        V weights = decay(load(own + at) - peak);
        sums += weights;
        store(own + at, kept ? weights * load_some(kept + at, count - at) : weights);
      }
      totals[row] = totals[row] * shrinks[row] + fold_lanes(sums, Sum{});
    }
  }

  // `shrinks` rescales what the earlier blocks gave.
  alignas(64) T peaks[kQueryBlock], totals[kQueryBlock], shrinks[kQueryBlock];
};

template <class T>
void forward(const Problem& problem, const Array& out) {
  Index height = problem.query_block(), blocks = ceil_div(problem.queries, height), breadth = problem.value_depth;
  Index pitch = round_up(breadth, kLanes<T>), most = problem.keys_seen_before(problem.queries);
  parallel_for(problem.heads * blocks, problem.work(height), [&](Index begin, Index end) {
    Scores<T> scores(problem);
    Softmax<T> softmax;
    Index capacity = blocks > 1 ? most : std::min(most, kKeyBlock);
    Panels<T> keys(capacity, problem.depth);
    Values<T> values(capacity, breadth, height);
    Scratch memory(height * pitch * sizeof(T));
    T* sums = memory.as<T>();
    for (Index task = begin; task < end; ++task) {
      // Long and short blocks take turns, so that causal work is shared evenly.
      Index head = task / blocks, turn = task % blocks, first = (turn % 2 ? blocks - 1 - turn / 2 : turn / 2) * height;
      scores.start(head, first);
      Index rows = scores.rows;
      softmax.start(rows);
      const T* shrinks = nullptr;
      for (Index key = 0; key < problem.keys_seen_before(first + rows); key += kKeyBlock) {
        scores.cover(key);
        if (problem.mask) scores.drop_hidden_keys(softmax.peaks);
        if (!scores.columns) continue;
        scores.compute(keys);
        softmax.weigh(scores);
        values.hold(problem.matrix(problem.value, head), key, scores.columns);
        values.multiply({sums, pitch, scores.row(0), scores.pitch, rows, 1, std::exchange(shrinks, softmax.shrinks)});
      }
      if (!shrinks) std::fill_n(sums, rows * pitch, T{});
      Factor results = problem.matrix(out, head).from(first, 0),
             statistics = problem.matrix(problem.statistics, head).from(first, 0);
      bool is_short = out.dtype != dtype_of<T>;
      for (Index row = 0; row < rows; ++row) {
        T share = softmax.totals[row] == 0 ? 0 : 1 / softmax.totals[row], factor = share * problem.keep_scale;
        row_of<T>(statistics, row)[0] = softmax.peaks[row], row_of<T>(statistics, row)[1] = share;
        T *own = sums + row * pitch, *result = is_short ? own : row_of<T>(results, row);
        each_vector<T>(breadth,
                       [&](Index at, Index lanes) { store_some(result + at, load(own + at) * factor, lanes); });
      }
      if (is_short && breadth)
        transfer(results.block, out.dtype, MatrixView::of(sums, pitch), dtype_of<T>, rows, breadth);
    }
  });
}

// Turns a row of scores into the weights that met the values, and those weights' gradients into the scores'.
template <class T>
void weigh_backward(T* scores, T* slopes, const T* kept, T keep_scale, Index columns, T peak, T share, T overlap) {
  for (Index at = 0; at < columns; at += kLanes<T>) {
    Vec<T> weights = decay(load(scores + at) - peak) * share;
    Vec<T> used = (kept ? weights * load_some(kept + at, columns - at) : weights) * keep_scale;
    store(scores + at, used);
    store(slopes + at, used * load_some(slopes + at, columns - at) - weights * overlap);
  }
}

struct Gradients {
  const Array &query, &key, &value;
  const Maybe& mask;
};

template <class T>
void backward(const Problem& problem, Gradients out, const Array& grad, const Array& overlaps) {
  Index height = problem.query_block(), depth = problem.depth, breadth = problem.value_depth;
  auto run = [&](Index begin, Index end) {
    Scores<T> scores(problem);
    Panels<T> keys(std::min(problem.keys, kKeyBlock), depth), values(std::min(problem.keys, kKeyBlock), breadth);
    Scratch widened(height * breadth * sizeof(T));
    // The gradients of keys and values build up transposed, which spares transposing the scores.
    Index pitch = scores.pitch;
    Scratch memory((depth + breadth) * pitch * sizeof(T));
    T *of_keys = memory.as<T>(), *of_values = of_keys + depth * pitch;
    SignalPoll poll;
    Factor weights = factor_of(scores.row(0), pitch), slopes = factor_of(scores.spare_row(0), pitch);
    for (Index head = begin; head < end; ++head) {
      Factor queries = problem.matrix(problem.query, head), incoming = problem.matrix(grad, head),
             statistics = problem.matrix(problem.statistics, head), overlap = problem.matrix(overlaps, head),
             of_queries = problem.matrix(out.query, head);
      for (Index key = 0; key < problem.keys; key += kKeyBlock) {
        Index count = std::min(kKeyBlock, problem.keys - key);
        Factor own_keys = problem.matrix(problem.key, head).from(key, 0);
        std::fill_n(of_keys, (depth + breadth) * pitch, T{});
        for (Index first = problem.is_causal ? key : 0; first < problem.queries; first += height) {
          scores.start(head, first), scores.cover(key), scores.compute(keys);
          Index rows = scores.rows, columns = scores.columns;
          poll.note(rows * columns);
          auto pull = scores.readable(incoming.from(first, 0), widened.as<T>(), breadth);
          values.hold(problem.matrix(problem.value, head), key, columns);
          values.multiply({scores.spare_row(0), pitch, pull.data, pull.pitch, rows});
          for (Index row = 0; row < rows; ++row) {
            T* own = row_of<T>(statistics, first + row);
            weigh_backward<T>(scores.row(row), scores.spare_row(row), problem.keep ? scores.mask_row(row) : nullptr,
                              problem.keep_scale, scores.template trim<true>(row), own[0], own[1],
                              *row_of<T>(overlap, first + row));
          }
          T scale = problem.scale;
          multiply<T>(
              {of_values, pitch, incoming.from(first, 0).transposed(), weights, breadth, columns, rows, 1, true});
          multiply<T>({of_keys, pitch, queries.from(first, 0).transposed(), slopes, depth, columns, rows, scale, true});
          multiply<T>({row_of<T>(of_queries, first), pitch_of<T>(of_queries), slopes, own_keys, rows, depth, columns,
                       scale, key > 0});
          if (!out.mask) continue;
          Factor of_mask = problem.matrix(*out.mask, head).from(first, key);
          Index step = of_mask.block.column_step / Index{sizeof(T)};
          for (Index row = 0; row < rows; ++row) {
            T *to = row_of<T>(of_mask, row), *from = scores.spare_row(row);
            for (Index column = 0; column < columns; ++column) to[column * step] += from[column];
          }
        }
        for (auto [array, sums, width] : {std::tuple{&out.key, of_keys, depth}, {&out.value, of_values, breadth}})
          if (width)
            transfer(problem.matrix(*array, head).from(key, 0).block, dtype_of<T>,
                     MatrixView::of(sums, pitch).transposed(), dtype_of<T>, count, width);
      }
    }
  };
  // Heads that add to one mask's gradient take turns. Their products still use the pool.
  if (out.mask && out.mask->numel() < problem.heads * problem.queries * problem.keys) run(0, problem.heads);
  else parallel_for(problem.heads, 3 * problem.work(problem.queries), run);
}

void attend(const Array& out, const Array& statistics, const Array& query, const Array& key, const Array& value,
            const Maybe& mask, const Maybe& keep, double scale, double keep_scale, bool is_causal) {
  Problem problem{query, key, value, statistics, mask, keep, scale, keep_scale, is_causal};
  problem.check();
  problem.check_result(out, problem.queries, problem.value_depth, true);
  if (problem.queries) dispatch(kFloats, statistics.dtype, [&]<class T>() { forward<T>(problem, out); });
}

void attend_backward(const std::vector<Array>& outs, const Maybe& mask_out, const Array& grad, const Array& overlaps,
                     const Array& statistics, const Array& query, const Array& key, const Array& value,
                     const Maybe& mask, const Maybe& keep, double scale, double keep_scale, bool is_causal) {
  Problem problem{query, key, value, statistics, mask, keep, scale, keep_scale, is_causal};
  problem.check();
  if (outs.size() != 3 || !problem.queries || !problem.keys || (mask_out && mask_out->dtype != statistics.dtype))
    fail(PyExc_RuntimeError, "the kernel expects queries, keys, and gradients of ", statistics.dtype);
  problem.check_result(outs[0], problem.queries, problem.depth);
  problem.check_result(outs[1], problem.keys, problem.depth);
  problem.check_result(outs[2], problem.keys, problem.value_depth);
  problem.check_result(overlaps, problem.queries, 1);
  problem.check_input(grad, problem.queries, problem.value_depth);
  if (mask_out) problem.check_input(*mask_out, problem.queries, problem.keys);
  dispatch(kFloats, statistics.dtype,
           [&]<class T>() { backward<T>(problem, {outs[0], outs[1], outs[2], mask_out}, grad, overlaps); });
}

}  // namespace

RUSHLIGHT_KERNELS(attention) {
  def_replayable<attend>(module, "attend");
  module.def<attend_backward>("attend_backward");
}

}  // namespace rushlight::cpu::ISA
