// Checked indices, and the conversions between a row for each entry (COO) and row pointers (CSR).
#include "cpu/sparse.h"

#include "cpu/families.h"

namespace rushlight::cpu {

Indices::Indices(const Array& array, Index line, Index size, Index bound)
    : data_(array.data + line * size * itemsize(array.dtype)),
      size_(size),
      bound_(bound),
      is_narrow_(array.dtype == DType::Int32) {
  check_form(array, is_narrow_ ? DType::Int32 : DType::Int64, array.shape);
  if (bound < 0) fail(PyExc_RuntimeError, "a dimension cannot have the size ", bound);
}

void Indices::refuse(const Index* copied) const {
  while (*copied >= 0 && *copied < bound_) ++copied;
  fail(PyExc_RuntimeError, "the sparse index ", *copied, " is out of range for a dimension of size ", bound_);
}

RowPointers::RowPointers(const Array& array, Index line, Index size, Index entries)
    : pointers_(array, line, size, entries + 1) {
  if (!size) fail(PyExc_RuntimeError, "expected at least one compressed index");
  if (pointers_.unchecked(0) != 0 || pointers_.unchecked(size - 1) != entries)
    fail(PyExc_RuntimeError, "compressed indices must run from 0 to the number of stored elements, ", entries,
         ", but they run from ", pointers_.unchecked(0), " to ", pointers_.unchecked(size - 1));
}

void RowPointers::read(Index* to, Index first_row, Index count) const {
  Index signs = pointers_.copy(to, first_row, count + 1) - 1;
  for (Index at = 0; at < count; ++at) signs |= to[at + 1] - to[at];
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

namespace {

constexpr TypeList<int32_t, int64_t> kIndexTypes;

// Both arrays have a line for each matrix of a batch. Returns how many there are.
Index check_batch(const Array& pointers, const Array& rows) {
  check_matrix(pointers);
  check_matrix(rows);
  check_form(rows, pointers.dtype, Dims{pointers.shape[0], rows.shape[1]});
  if (!pointers.shape[1]) fail(PyExc_RuntimeError, "expected at least one compressed index");
  if (rows.dtype == DType::Int32 && std::max(rows.shape[1], pointers.shape[1] - 2) > INT32_MAX)
    fail(PyExc_RuntimeError, "int32 cannot count ", rows.shape[1], " elements in ", pointers.shape[1] - 1, " rows");
  return rows.shape[0];
}

// Each entry that opens a row writes the pointer to it, and to the empty rows before it.
template <class T>
void compress_chunk(T* pointers, const Indices& rows, Index first, Index count) {
  Index row[kSparseChunk + 2], changes[kSparseChunk + 1], found = 0, signs = 0;
  row[0] = -1;
  rows.read(row + !first, first - !!first, count + !!first);
  if (first + count == rows.size()) row[++count] = rows.bound();
  for (Index at = 0; at < count; ++at) {
    changes[found] = at;
    found += row[at] != row[at + 1];
    signs |= row[at + 1] - row[at];
  }
  if (signs < 0) fail(PyExc_RuntimeError, "the sparse indices are not in order, though they must be");
  for (Index at : std::span(changes, found)) {
    pointers[row[at + 1]] = first + at;
    if (row[at + 1] - row[at] > 1) std::fill(pointers + row[at] + 1, pointers + row[at + 1], first + at);
  }
}

void compress_rows(const Array& pointers, const Array& rows) {
  Index batch = check_batch(pointers, rows), size = pointers.shape[1], entries = rows.shape[1];
  dispatch(kIndexTypes, rows.dtype, [&]<class T>() {
    for (Index line = 0; line < batch; ++line) {
      Indices given(rows, line, entries, size - 1);
      T* out = pointers.as<T>() + line * size;
      if (!entries) std::fill_n(out, size, 0);
      parallel_for(entries, 2, [&](Index begin, Index end) {
        for_each_chunk(begin, end, [&](Index first, Index count) { compress_chunk(out, given, first, count); });
      });
    }
  });
}

// Rows are written in groups of a fixed size, which the next row overwrites in part, so short ones cost no branch.
template <class T>
void expand_chunk(T* rows, const RowChunk& chunk) {
  constexpr Index kGroup = 16;
  T expanded[kSparseChunk + kGroup];
  for (Index at = 0; at < chunk.rows; ++at) {
    T *to = expanded + (chunk.starts[at] - chunk.first()), *end = expanded + (chunk.starts[at + 1] - chunk.first());
    do {
#pragma GCC unroll 16
      for (Index lane = 0; lane < kGroup; ++lane) to[lane] = chunk.first_row + at;
    } while ((to += kGroup) < end);
  }
  std::copy_n(expanded, chunk.size(), rows + chunk.first());
}

void expand_rows(const Array& rows, const Array& pointers) {
  Index batch = check_batch(pointers, rows), entries = rows.shape[1];
  dispatch(kIndexTypes, rows.dtype, [&]<class T>() {
    for (Index line = 0; line < batch; ++line)
      RowPointers(pointers, line, pointers.shape[1], entries).for_each_chunk(1, [&](const RowChunk& chunk) {
        expand_chunk(rows.as<T>() + line * entries, chunk);
      });
  });
}

void flatten_coordinates(const Array& out, const Array& coordinates, const Dims& sizes) {
  check_matrix(coordinates);
  Index entries = coordinates.shape[1], *positions = elements<Index>(out, entries);
  check_form(coordinates, coordinates.dtype, Dims{sizes.size(), entries});
  parallel_for(entries, sizes.size() + 1, [&](Index begin, Index end) {
    for_each_chunk(begin, end, [&](Index first, Index count) {
      Index along[kSparseChunk], *flat = positions + first;
      std::fill_n(flat, count, 0);
      for (Index dim = 0; dim < sizes.size(); ++dim) {
        Indices(coordinates, dim, entries, sizes[dim]).read(along, first, count);
        for (Index at = 0, size = sizes[dim]; at < count; ++at) flat[at] = flat[at] * size + along[at];
      }
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(sparse) {
  module.def<compress_rows>("compress_rows");
  module.def<expand_rows>("expand_rows");
  module.def<flatten_coordinates>("flatten_coordinates");
}

}  // namespace rushlight::cpu
