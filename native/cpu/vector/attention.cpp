// Flash attention, forward and backward: an online softmax over one block of queries and keys at a time.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/elementary.h"
#include "cpu/vector/folds.h"
#include "cpu/vector/matmul.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr Index kKeyBlock = 256;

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
  void check_result(const Array& array, Index rows, Index columns) const {
    check_input(array, rows, columns);
    if (array.dtype != statistics.dtype || array.numel() != heads * rows * columns ||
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
  Index query_block() const { return std::min<Index>(queries, is_causal && queries <= 512 ? 48 : 96); }
  Index keys_seen_before(Index query) const { return is_causal ? std::min(keys, query) : keys; }
  Index work(Index rows) const { return (rows + 4) * keys * (depth + value_depth + 32) / 16 + 256; }
};

// Keys or values, to multiply by their transpose. If several blocks of queries will, they are transposed once, into
// tiles so small that the product reads them in place.
template <class T>
class Transposed {
 public:
  Transposed(const Problem& problem, Index most, Index depth)
      : depth_(depth),
        width_(depth * sizeof(T) <= 384 ? 64 : 32),
        is_tiled_(problem.queries > problem.query_block()),
        tiles_(is_tiled_ ? round_up(most, width_) * depth * sizeof(T) : 0) {}

  void hold(Factor source, Index count) {
    bool is_held = source.block.data == source_.block.data && count == count_;
    source_ = source, count_ = count;
    if (is_held || !is_tiled_ || !depth_) return;
    for (Index first = 0; first < count; first += width_)
      transfer(tile(first).block, dtype_of<T>, source.from(first, 0).block.transposed(), source.dtype, depth_,
               std::min(width_, count - first));
  }

  void multiply_into(T* out, Index pitch, Factor left, Index rows, Index first, Index columns, T alpha) const {
    if (!is_tiled_)
      return multiply<T>({out, pitch, left, source_.from(first, 0).transposed(), rows, columns, depth_, alpha});
    for (Index done = 0; done < columns; done += width_)
      multiply<T>({out + done, pitch, left, tile(first + done), rows, std::min(width_, columns - done), depth_, alpha});
  }

 private:
  Factor tile(Index first) const { return factor_of(tiles_.as<T>() + first * depth_, width_); }
  Index depth_, width_, count_ = 0;
  bool is_tiled_;
  Scratch tiles_;
  Factor source_{};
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

  // `held` starts at the key `first_held`.
  void compute(Index head, Index first_query, Index first_key, const Transposed<T>& held, Index first_held) {
    rows = std::min(problem.query_block(), problem.queries - first_query);
    columns = std::min(kKeyBlock, problem.keys_seen_before(first_query + rows) - first_key);
    Factor queries = problem.matrix(problem.query, head).from(first_query, 0);
    if (queries.dtype != dtype_of<T>) queries = convert(queries, row(0) + 3 * area, problem.depth, problem.depth);
    held.multiply_into(row(0), pitch, queries, rows, first_key - first_held, columns, problem.scale);
    if (problem.mask) apply_mask(problem.matrix(*problem.mask, head).from(first_query, first_key));
    if (problem.keep)
      convert(problem.matrix(*problem.keep, head).from(first_query, first_key), mask_row(0), pitch, columns);
    diagonal = problem.is_causal ? first_query + 1 - first_key : columns;
  }

  // Hides what a query cannot see, and returns how many scores are left. Past their last vector come weights of zero.
  RUSHLIGHT_INLINE Index trim(Index at) const {
    Index seen = std::clamp<Index>(diagonal + at, 0, columns), column = seen / kLanes<T> * kLanes<T>;
    if (column < seen) {
      store(row(at) + column, first_lanes<V>(seen - column) ? load(row(at) + column) : splat<V>(kHidden));
      column += kLanes<T>;
    }
    for (; column < columns; column += kLanes<T>) store(row(at) + column, V{}), store(spare_row(at) + column, V{});
    return seen;
  }

  Factor convert(Factor source, T* to, Index to_pitch, Index width) const {
    if (width) transfer(MatrixView::of(to, to_pitch), dtype_of<T>, source.block, source.dtype, rows, width);
    return factor_of(to, to_pitch);
  }

  void apply_mask(Factor mask) {
    bool is_boolean = mask.dtype == DType::Bool;
    if (mask.dtype != dtype_of<T> || mask.block.column_step != sizeof(T))
      mask = convert(mask, mask_row(0), pitch, columns);
    for (Index at = 0, count = columns; at < rows; ++at) {
      T *scores = row(at), *entries = row_of<T>(mask, at);
      for (Index column = 0; column < count; column += kLanes<T>) {
        V score = load(scores + column), entry = load_some(entries + column, count - column);
        store(scores + column, !is_boolean ? score + entry : entry != 0 ? score : splat<V>(kHidden));
      }
    }
  }

  const Problem& problem;
  Index pitch, area, rows = 0, columns = 0, diagonal = 0;
  Scratch memory;
};

// Turns a row of scores into weights relative to the peak so far, and rescales what the earlier blocks gave.
template <class T>
void weigh(T* scores, const T* kept, Index columns, T& peak, T& total, T* out, Index out_count) {
  using V = Vec<T>;
  // A NaN need not win here: it spoils the total.
  auto larger = [](auto a, auto b) { return a > b ? a : b; };
  V peaks = splat<V>(peak), sums{};
  for (Index at = 0; at < columns; at += kLanes<T>) peaks = larger(load(scores + at), peaks);
  T old_peak = std::exchange(peak, fold_lanes(peaks, larger));
  peaks = splat<V>(peak);
  for (Index at = 0; at < columns; at += kLanes<T>) {
    V weights = decay(load(scores + at) - peaks);
    sums += weights;
    store(scores + at, kept ? weights * load_some(kept + at, columns - at) : weights);
  }
  if (out_count && old_peak != peak) {
    T shrink = decay(splat<V>(old_peak - peak))[0];
    total *= shrink;
    for (Index at = 0; at < out_count; ++at) out[at] *= shrink;
  }
  total += fold_lanes(sums, Sum{});
}

template <class T>
void forward(const Problem& problem, const Array& out) {
  Index height = problem.query_block(), blocks = ceil_div(problem.queries, height), breadth = problem.value_depth;
  parallel_for(problem.heads * blocks, problem.work(height), [&](Index begin, Index end) {
    Scores<T> scores(problem);
    Transposed<T> keys(problem, problem.keys_seen_before(problem.queries), problem.depth);
    for (Index task = begin; task < end; ++task) {
      // Long and short blocks take turns, so that causal work is shared evenly.
      Index head = task / blocks, turn = task % blocks, first = (turn % 2 ? blocks - 1 - turn / 2 : turn / 2) * height;
      Index rows = std::min(height, problem.queries - first);
      Factor results = problem.matrix(out, head).from(first, 0), values = problem.matrix(problem.value, head),
             statistics = problem.matrix(problem.statistics, head).from(first, 0);
      keys.hold(problem.matrix(problem.key, head), problem.keys_seen_before(problem.queries));
      for (Index row = 0; row < rows; ++row)
        row_of<T>(statistics, row)[0] = std::numeric_limits<T>::lowest(), row_of<T>(statistics, row)[1] = 0;
      for (Index key = 0; key == 0 || key < problem.keys_seen_before(first + rows); key += kKeyBlock) {
        if (problem.keys) scores.compute(head, first, key, keys, 0);
        for (Index row = 0; row < rows; ++row) {
          T* own = row_of<T>(statistics, row);
          weigh(scores.row(row), problem.keep ? scores.mask_row(row) : nullptr, scores.trim(row), own[0], own[1],
                row_of<T>(results, row), key ? breadth : 0);
        }
        multiply<T>({row_of<T>(results, 0), pitch_of<T>(results), factor_of(scores.row(0), scores.pitch),
                     values.from(key, 0), rows, breadth, scores.columns, 1, key > 0});
      }
      for (Index row = 0; row < rows; ++row) {
        T &total = row_of<T>(statistics, row)[1], *result = row_of<T>(results, row);
        total = total == 0 ? 0 : 1 / total;
        T factor = total * problem.keep_scale;
        for (Index at = 0; at < breadth; ++at) result[at] *= factor;
      }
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
    Transposed<T> keys(problem, kKeyBlock, depth), values(problem, kKeyBlock, breadth);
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
        keys.hold(own_keys, count);
        values.hold(problem.matrix(problem.value, head).from(key, 0), count);
        std::fill_n(of_keys, (depth + breadth) * pitch, T{});
        for (Index first = problem.is_causal ? key : 0; first < problem.queries; first += height) {
          scores.compute(head, first, key, keys, key);
          Index rows = scores.rows, columns = scores.columns;
          poll.note(rows * columns);
          values.multiply_into(scores.spare_row(0), pitch, incoming.from(first, 0), rows, 0, columns, 1);
          for (Index row = 0; row < rows; ++row) {
            T* own = row_of<T>(statistics, first + row);
            weigh_backward<T>(scores.row(row), scores.spare_row(row), problem.keep ? scores.mask_row(row) : nullptr,
                              problem.keep_scale, scores.trim(row), own[0], own[1], *row_of<T>(overlap, first + row));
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
  problem.check_result(out, problem.queries, problem.value_depth);
  if (problem.queries) dispatch(kFloats, out.dtype, [&]<class T>() { forward<T>(problem, out); });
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
