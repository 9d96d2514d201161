// Gather and scatter: every kind of indexing by tensors comes down to these two. The operands of their layouts are the
// regular tensor, the indexed one, and the indices.
#include "atomics.cuh"
#include "folds.cuh"
#include "walk.cuh"

// A dimension of the indexed tensor, whose position an index tensor supplies.
struct Lookup {
  Index dim, size, stride, wraps;

  // Negative for an index that is out of range.
  Index place(Index index) const { return index >= size ? -1 : index < 0 && wraps ? index + size : index; }
};

// A mask of no dimensions leaves no indices, but an array may not be empty.
template <int kCount>
struct Selection {
  const Index* indices[most(kCount, 1)];
  Lookup lookups[most(kCount, 1)];

  // Moves the indexed tensor's span to where the indices say. False if one of them is out of range.
  template <class Spans>
  bool locate(Spans& spans, Fault fault) const {
#pragma unroll
    for (int at = 0; at < kCount; ++at) {
      Index index = indices[at][spans[2 + at].first], place = lookups[at].place(index);
      if (place < 0) return fault.report(index, lookups[at].dim, lookups[at].size), false;
      spans[1].first += place * lookups[at].stride;
    }
    return true;
  }
};

// Lets the check of the indices stop the one scatter that has the same `serial`.
struct AbortFlag {
  Index* latest;
  Index serial;
};

template <class Layout>
__global__ void check_indices(const Index* indices, Layout walk, Lookup lookup, AbortFlag abort_flag, Fault fault) {
  if (thread_number() >= walk.count) return;
  Index index = indices[walk.offsets(thread_number())[0]];
  if (lookup.place(index) >= 0) return;
  fault.report(index, lookup.dim, lookup.size);
  *abort_flag.latest = abort_flag.serial;
}

// An index out of range gives zeros.
template <class T, class Layout, int kCount>
__global__ void gather(T* out, const T* source, Layout packs, Selection<kCount> selection, Fault fault) {
  if (thread_number() >= packs.walk.count) return;
  auto spans = packs.spans(thread_number());
  using Pack = Array<T, Layout::kWidth>;
  spans[0].store(out, selection.locate(spans, fault) ? bit_cast<Pack>(spans[1].load(source)) : Pack{});
}

template <class T>
struct Assignment;

template <class T, class Layout, int kCount, template <class> class Fold>
__global__ void scatter(const T* values, T* target, Layout packs, Selection<kCount> selection, Fault fault,
                        AbortFlag abort_flag, Index threads) {
  if (thread_number() >= threads || *abort_flag.latest == abort_flag.serial) return;
  for (Index position = thread_number(); position < packs.walk.count; position += threads) {
    auto spans = packs.spans(position);
    if (!selection.locate(spans, fault)) continue;
    if constexpr (is_same<Fold<T>, Assignment<T>>) {
      spans[1].store(target, bit_cast<Array<T, Layout::kWidth>>(spans[0].load(values)));
    } else {
      auto value = widen(values[spans[0].first]);
      auto change = [=](T old) { return convert<T>(Fold<Computed<T>>::combine(widen(old), value)); };
      if constexpr (is_same<Fold<T>, Sum<T>>) atomic_add(target + spans[1].first, value);
      else if constexpr (sizeof(T) <= 8) atomic_update(target + spans[1].first, change);
      else target[spans[1].first] = change(target[spans[1].first]);  // No other thread comes here.
    }
  }
}

constexpr int kSharedBins = 2048;

// With few bins, each block counts in shared memory first, so that threads do not queue for the same totals.
template <class T, bool kIsFew>
__global__ void bincount(T* totals, Index size, const Index* bins, const T* weights, Index count, Fault fault) {
  __shared__ T own[kIsFew ? kSharedBins : 1];
  for (int bin = threadIdx.x; kIsFew && bin < size; bin += blockDim.x) own[bin] = 0;
  __syncthreads();
  for (Index at = thread_number(); at < count; at += thread_count()) {
    if (bins[at] < 0 || bins[at] >= size) fault.report(bins[at], size);
    else atomic_add((kIsFew ? own : totals) + bins[at], weights ? weights[at] : 1);
  }
  __syncthreads();
  for (int bin = threadIdx.x; kIsFew && bin < size; bin += blockDim.x)
    if (own[bin] != 0) atomic_add(totals + bin, own[bin]);
}
