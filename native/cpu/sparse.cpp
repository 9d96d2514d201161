#include "cpu/sparse.h"

namespace rushlight::cpu {

Indices::Indices(const Array& array, Index line, Index size, Index bound)
    : data_(array.data + line * size * itemsize(array.dtype)),
      size_(size),
      bound_(bound),
      is_narrow_(array.dtype == DType::Int32) {
  check_form(array, is_narrow_ ? DType::Int32 : DType::Int64, array.shape);
  if (bound < 0) fail(PyExc_RuntimeError, "a dimension cannot have the size ", bound);
}

void Indices::refuse(Index index) const {
  fail(PyExc_RuntimeError, "the sparse index ", index, " is out of range for a dimension of size ", bound_);
}

void Indices::refuse(const Index* copied) const {
  while (*copied >= 0 && *copied < bound_) ++copied;
  refuse(*copied);
}

RowPointers::RowPointers(const Array& array, Index line, Index size, Index entries)
    : pointers_(array, line, size, entries + 1) {
  if (!size) fail(PyExc_RuntimeError, "expected at least one compressed index");
  if (pointers_.unchecked(0) != 0 || pointers_.unchecked(size - 1) != entries)
    fail(PyExc_RuntimeError, "compressed indices must run from 0 to the number of stored elements, ", entries,
         ", but they run from ", pointers_.unchecked(0), " to ", pointers_.unchecked(size - 1));
}

void RowPointers::read(Index* to, Index first_row, Index count) const {
  pointers_.copy(to, first_row, count + 1);
  Index signs = to[0] | (entries() - to[count]);
  for (Index at = 0; at < count; ++at) signs |= to[at + 1] | (to[at + 1] - to[at]);
  if (signs >= 0) return;
  Index at = 0;
  while (at + 1 < count && 0 <= to[at] && to[at] <= to[at + 1] && to[at + 1] <= entries()) ++at;
  fail(PyExc_RuntimeError, "compressed indices must not fall, nor pass the number of stored elements, ", entries(),
       ", but ", to[at + 1], " follows ", to[at]);
}

// A bisection rises with `position` even where the pointers do not, so the ranges cover every row, and find the fault.
Index RowPointers::row_at(Index position) const {
  if (!position || position == rows() + entries()) return position ? rows() : 0;
  Index low = 0;
  for (Index high = rows(); low < high;) {
    Index middle = (low + high) / 2;
    if (pointers_.unchecked(middle) < position - middle) low = middle + 1;
    else high = middle;
  }
  return low;
}

void RowPointers::visit_chunks(Index work_each, void (*call)(void*, const RowChunk&), void* visit) const {
  share_out(work_each, [&](Index begin, Index end) {
    Index starts[kSparseChunk + 1];
    SignalPoll poll;
    auto pass_on = [&](const RowChunk& chunk) {
      call(visit, chunk);
      poll.note((chunk.rows + chunk.size()) * work_each);
    };
    for (Index row = begin; row < end; row += kSparseChunk) {
      Index count = std::min(kSparseChunk, end - row);
      read(starts, row, count);
      for (Index at = 0; at < count;) {
        Index whole = std::upper_bound(starts + at, starts + count + 1, starts[at] + kSparseChunk) - starts - at - 1;
        if (whole) pass_on({row + at, whole, starts + at, false});
        for (Index first = starts[at]; !whole && first < starts[at + 1]; first += kSparseChunk) {
          Index part[] = {first, std::min(first + kSparseChunk, starts[at + 1])};
          pass_on({row + at, 1, part, first > starts[at]});
        }
        at += std::max<Index>(whole, 1);
      }
    }
  });
}

void check_matrix(const Array& array) {
  if (array.ndim() != 2) fail(PyExc_RuntimeError, "the kernel expects a matrix, but got the shape ", array.shape);
  check_form(array, array.dtype, array.shape);
}

}  // namespace rushlight::cpu
