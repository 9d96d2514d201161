// Stream compaction. Each warp counts the true elements in its stretch, the counts are summed, and each warp writes.
#include "collectives.cuh"

constexpr int kStretch = 16 * kWarp;

// Calls `visit(position, its rank in the stretch)` for each true element, and returns how many there are.
template <class Visit>
inline int visit_selected(const Bool* mask, Index size, Visit visit) {
  int count = 0;
#pragma unroll 4
  for (int done = 0; done < kStretch; done += kWarp) {
    Index at = thread_number() / kWarp * kStretch + done + lane_number();
    bool is_marked = at < size && mask[at].byte;
    unsigned ballot = __ballot_sync(kAllLanes, is_marked);
    if (is_marked) visit(at, count + __popc(ballot & ((1u << lane_number()) - 1)));
    count += __popc(ballot);
  }
  return count;
}

// `counts` starts with a zero, so that its running sums are where each warp starts.
template <class Count>
__global__ void count_selected(Count* counts, const Bool* mask, Index size) {
  int count = visit_selected(mask, size, [](Index, int) {});
  if (lane_number() == 0) counts[1 + thread_number() / kWarp] = count;
  if (thread_number() == 0) counts[0] = 0;
}

template <class T>
__global__ void compress(T* out, const Index* starts, const Bool* mask, Index size, const T* input) {
  out += starts[thread_number() / kWarp];
  visit_selected(mask, size, [=](Index at, int rank) { out[rank] = input[at]; });
}

template <int kRank>
__global__ void list_coordinates(Index* out, const Index* starts, const Bool* mask, Index size,
                                 Array<Index, kRank> shape) {
  out += starts[thread_number() / kWarp] * kRank;
  visit_selected(mask, size, [=](Index at, int rank) {
#pragma unroll
    for (int dim = kRank - 1; dim > 0; at /= shape[dim--]) out[rank * kRank + dim] = at % shape[dim];
    out[rank * kRank] = at;
  });
}
