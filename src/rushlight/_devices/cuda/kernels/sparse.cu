// The indices of sparse tensors, and their products with dense matrices: SpMM and SDDMM.
#include "collectives.cuh"
#include "faults.cuh"

// Checks indices against the size of their dimension.
struct Bound {
  Index size;
  Fault fault;

  bool admits(Index index) const {
    if (index < 0 || index >= size) fault.report(index, size);
    return index >= 0 && index < size;
  }
};

// The row pointers of a batch of matrices, each a line of `rows + 1`.
struct RowPointers {
  const Index* pointers;
  Index rows, entries;
  Fault fault;

  // Where a row starts and ends. A bad one is empty.
  Array<Index, 2> operator[](Index row) const {
    Index first = pointers[row], end = pointers[row + 1];
    if (first >= 0 && first <= end && end <= entries && (row || !first) && (row + 1 < rows || end == entries))
      return {first, end};
    fault.report(entries, first, end);
    return {0, 0};
  }
};

// How many of some rising numbers are below `value`.
inline Index count_below(const Index* numbers, Index count, Index value) {
  Index low = 0;
  while (low < count) {
    Index middle = (low + count) / 2;
    if (numbers[middle] < value) low = middle + 1;
    else count = middle;
  }
  return low;
}

// In each line, a thread finds one pointer and checks one entry.
template <class T>
__global__ void compress_rows(T* pointers, const Index* rows, Index lines, Index entries, Bound bound, Fault unsorted) {
  Index each = most(entries, bound.size + 1), line = thread_number() / each, at = thread_number() % each;
  if (line >= lines) return;
  rows += line * entries;
  if (at <= bound.size) pointers[line * (bound.size + 1) + at] = count_below(rows, entries, at);
  if (at < entries && bound.admits(rows[at]) && at && rows[at - 1] > rows[at]) unsorted.report();
}

// In each line, a thread finds one entry's row and checks one row's pointers.
template <class T>
__global__ void expand_rows(T* rows, RowPointers given, Index lines) {
  Index each = most(given.entries, given.rows), line = thread_number() / each, at = thread_number() % each;
  if (line >= lines) return;
  given.pointers += line * (given.rows + 1);
  if (at < given.entries) rows[line * given.entries + at] = count_below(given.pointers + 1, given.rows - 1, at + 1);
  if (at < given.rows) given[at];
}

template <class T>
__global__ void append_coordinate(Index* positions, const T* coordinates, Index entries, Bound bound) {
  Index at = thread_number();
  if (at < entries) positions[at] = positions[at] * bound.size + (bound.admits(coordinates[at]) ? coordinates[at] : 0);
}

// A team of threads shares the entries behind one element of the result.
template <class T>
__global__ void multiply_compressed(Computed<T>* out, RowPointers pointers, const Index* columns,
                                    const Computed<T>* values, const T* dense, Index width, Bound bound, int team) {
  using Sum = Computed<T>;
  Index at = thread_number() / team, row = at / width, column = at - row * width;
  auto ends = row < pointers.rows ? pointers[row] : Array<Index, 2>{0, 0};
  // A plain sum starts from -0, so that a lone term keeps its sign.
  Sum total = values ? Sum{0} : -Sum{0};
  for (Index entry = ends[0] + threadIdx.x % team; entry < ends[1]; entry += team)
    if (Index named = columns[entry]; bound.admits(named))
      total += (values ? values[entry] : Sum{1}) * widen(dense[named * width + column]);
  total = team_sum(total, team);
  if (row < pointers.rows && threadIdx.x % team == 0) out[at] = total;
}

template <class T>
__global__ void find_extreme_terms(T* out, Index* winners, RowPointers pointers, const Index* columns, const T* values,
                                   const T* dense, Index width, Bound bound, bool largest) {
  Index at = thread_number(), row = at / width, column = at - row * width, winner = -1;
  if (row >= pointers.rows) return;
  auto ends = pointers[row];
  T best = 0;
  for (Index entry = ends[0]; entry < ends[1]; ++entry) {
    if (!bound.admits(columns[entry])) continue;
    T term = values[entry] * dense[columns[entry] * width + column];
    if (winner < 0 || (largest ? term > best : term < best) || term != term) best = term, winner = entry;
  }
  out[at] = best;
  if (winners) winners[at] = winner;
}

// A team of threads shares one dot product.
template <class T>
__global__ void sample_product(Computed<T>* out, const Index* rows, const Index* columns, const T* left, const T* right,
                               Index entries, Index width, Bound row_bound, Bound column_bound, int team) {
  Index entry = thread_number() / team;
  Computed<T> total = 0;
  if (entry < entries && row_bound.admits(rows[entry]) && column_bound.admits(columns[entry]))
    for (Index at = threadIdx.x % team; at < width; at += team)
      total += widen(left[rows[entry] * width + at]) * widen(right[columns[entry] * width + at]);
  total = team_sum(total, team);
  if (entry < entries && threadIdx.x % team == 0) out[entry] = total;
}
