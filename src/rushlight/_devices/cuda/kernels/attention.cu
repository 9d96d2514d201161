// Turns a block of scores into weights, and back. A team of threads has a query's row. See `attention.py`.
#include "atomics.cuh"
#include "lines.cuh"

struct ScoreBlock {
  Lines lines;
  Index pitch, height, first_head, first_query, queries, is_causal;
};

// What each score has besides its value. Any of the three may be absent.
template <class T, class Mask, class Rows>
struct Masks {
  const Mask* mask;
  const Bool* keep;
  Computed<T>* of_mask;
  Rows rows;  // Its first operand only sets the order.
  Index mask_step, keep_step, of_mask_step;
};

template <class T, class Mask, class Rows>
struct Query {
  using Wide = Computed<T>;

  Query(const ScoreBlock& block, const Masks<T, Mask, Rows>& masks) : masks(masks), line(block.lines.own()) {
    Index head = line.number / block.height, query = block.first_query + line.number - head * block.height;
    number = (block.first_head + head) * block.queries + query;
    line.first = line.number * block.pitch;
    seen = block.is_causal ? least(query + 1, line.length) : line.length;
    starts = masks.rows.offsets(number);
  }

  // The scores from `position` on, with the mask applied.
  Array<Wide, kItems> read(const Wide* scores, Index position) const {
    Array<Wide, kItems> items = {};
    if (position < seen) items = line.read(scores, position);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane) {
      if (position + lane >= seen) {
        items[lane] = -INFINITY;
      } else if (masks.mask) {
        Mask entry = masks.mask[starts[1] + (position + lane) * masks.mask_step];
        if constexpr (is_same<Mask, Bool>) items[lane] = entry.byte ? items[lane] : -INFINITY;
        else items[lane] += widen(entry);
      }
    }
    return items;
  }

  bool keeps(Index key) const {
    return key < seen && (!masks.keep || masks.keep[starts[2] + key * masks.keep_step].byte);
  }

  const Masks<T, Mask, Rows>& masks;
  Line line;
  Index number, seen;
  Array<Index, 4> starts;
};

// `weights` may be `scores`.
template <class T, class Mask, class Rows>
__global__ void weigh(T* weights, Computed<T>* statistics, const Computed<T>* scores, ScoreBlock block,
                      const __grid_constant__ Masks<T, Mask, Rows> masks) {
  using Wide = Computed<T>;
  const Query<T, Mask, Rows> query(block, masks);
  const Line& line = query.line;
  ExponentialSum<Wide> sum;
  line.for_own_spans([&](Index position) {
    if (position < query.seen) sum.add(query.read(scores, position));
  });
  sum.share(line.team);
  Wide shift = sum.shift, share = sum.total == 0 ? 0 : 1 / sum.total;
  if (line.length && !line.member) statistics[2 * query.number] = shift, statistics[2 * query.number + 1] = share;
  line.for_own_spans([&](Index position) {
    auto items = query.read(scores, position);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane)
      items[lane] = query.keeps(position + lane) ? exp(items[lane] - shift) * share : 0;
    line.write(weights, position, items);
  });
}

// From the gradients of the kept weights, `pulls`, to those of the scores, `slopes`. Again results may replace inputs.
template <class T, class Mask, class Rows>
__global__ void weigh_backward(T* weights, T* slopes, const Computed<T>* scores, const Computed<T>* pulls,
                               const Computed<T>* statistics, const Computed<T>* overlaps, ScoreBlock block,
                               const __grid_constant__ Masks<T, Mask, Rows> masks) {
  using Wide = Computed<T>;
  const Query<T, Mask, Rows> query(block, masks);
  const Line& line = query.line;
  if (!line.length) return;
  Wide shift = statistics[2 * query.number], share = statistics[2 * query.number + 1], overlap = overlaps[query.number];
  line.for_own_spans([&](Index position) {
    Array<Wide, kItems> kept = {}, results = {};
    if (position < query.seen) {
      auto items = query.read(scores, position), own_pulls = line.read(pulls, position);
#pragma unroll
      for (int lane = 0; lane < kItems; ++lane) {
        Index key = position + lane;
        bool is_kept = query.keeps(key);
        Wide weight = exp(items[lane] - shift) * share, slope = weight * ((is_kept ? own_pulls[lane] : 0) - overlap);
        kept[lane] = is_kept ? weight : 0;
        results[lane] = slope;
        if (masks.of_mask && key < query.seen)
          atomic_add(masks.of_mask + query.starts[3] + key * masks.of_mask_step, slope);
      }
    }
    line.write(weights, position, kept);
    line.write(slopes, position, results);
  });
}
