// Sums and maxima of the rows of an embedding table, a bag of indices at a time.
#include "faults.cuh"

// A thread has one column of one bag.
template <class T>
__global__ void reduce_bags(T* out, Index* winners, const T* table, const Index* indices, const Index* bounds,
                            const T* scales, Index skipped, Index count, Index rows, Index width, Index places,
                            Fault bad_bag, Fault bad_index) {
  Index at = thread_number();
  if (at >= count) return;
  Index bag = at / width, column = at - bag * width, first = bounds[bag], end = bounds[bag + 1], winner = -1;
  if (first < 0 || first > end || end > places) {
    bad_bag.report(first, end, places);
    end = first;
  }
  T total = 0;
  for (Index place = first; place < end; ++place) {
    Index row = indices[place];
    if (row < 0 || row >= rows) {
      bad_index.report(row, rows);
    } else if (row != skipped) {
      T value = table[row * width + column];
      if (!winners) total += scales ? scales[place] * value : value;
      else if (winner < 0 || value > total || value != value) total = value, winner = place;
    }
  }
  out[at] = total;
  if (winners) winners[at] = winner;
}
