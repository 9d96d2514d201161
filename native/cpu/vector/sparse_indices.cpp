// The conversions between a row for each entry (COO), row pointers (CSR) and flat positions.
#include <atomic>

#include "cpu/families.h"
#include "cpu/sparse.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr TypeList<int32_t, int64_t> kIndexTypes;

// Both arrays have a line for each matrix of a batch. Returns how many there are.
Index check_batch(const Array& pointers, const Array& rows) {
  if (!rows.ndim() || !pointers.ndim() || !pointers.shape.back())
    fail(PyExc_RuntimeError, "expected at least one compressed index");
  Dims shape = rows.shape;
  shape.back() = pointers.shape.back();
  check_form(rows, rows.dtype, rows.shape);
  check_form(pointers, rows.dtype, shape);
  if (rows.dtype == DType::Int32 && std::max(rows.shape.back(), shape.back() - 2) > INT32_MAX)
    fail(PyExc_RuntimeError, "int32 cannot count ", rows.shape.back(), " elements in ", shape.back() - 1, " rows");
  return pointers.numel() / shape.back();
}

// Writes the pointers to the rows that start in a chunk. The last entry of a row leaves the pointer to the next one,
// and that of an empty row carries on.
template <class T>
void compress_chunk(T* pointers, const Indices& rows, Index first, Index count) {
  Index row[kSparseChunk + 2], signs = 0;
  row[0] = -1;
  rows.read(row + !first, first - !!first, count + !!first);
  if (first + count == rows.size()) row[++count] = rows.bound();
  for (Index at = 0; at < count; ++at) signs |= row[at + 1] - row[at];
  if (signs < 0) fail(PyExc_RuntimeError, "the sparse indices are not in order, though they must be");
  std::span<T> own(pointers + row[0] + 1, pointers + row[count] + 1);
  std::ranges::fill(own, 0);
  Index ended = std::lower_bound(row, row + count, row[count]) - row;
#pragma GCC unroll 4
  for (Index at = 0; at < ended; ++at) pointers[row[at] + 1] = first + at;
  for (T latest = 0; T& pointer : own) pointer = latest = std::max(latest, pointer);
}

void compress_rows(const Array& pointers, const Array& rows) {
  Index batch = check_batch(pointers, rows), size = pointers.shape.back(), entries = rows.shape.back();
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
  auto [first_row, count, starts, continues] = chunk;
  for (Index at = 0, first = chunk.first(); at < count; ++at) {
    T *to = expanded + (starts[at] - first), *end = expanded + (starts[at + 1] - first);
    do {
      for (Index lane = 0; lane < kGroup; lane += kLanes<T>) store(to + lane, splat<Vec<T>>(first_row + at));
    } while ((to += kGroup) < end);
  }
  std::copy_n(expanded, chunk.size(), rows + chunk.first());
}

void expand_rows(const Array& rows, const Array& pointers) {
  Index batch = check_batch(pointers, rows), entries = rows.shape.back();
  dispatch(kIndexTypes, rows.dtype, [&]<class T>() {
    for (Index line = 0; line < batch; ++line)
      RowPointers(pointers, line, pointers.shape.back(), entries).for_each_chunk(1, [&](const RowChunk& chunk) {
        expand_chunk(rows.as<T>() + line * entries, chunk);
      });
  });
}

// Returns how many columns there are.
Index check_coordinates(const Array& coordinates, const Dims& sizes) {
  check_matrix(coordinates);
  check_form(coordinates, coordinates.dtype, Dims{sizes.size(), coordinates.shape[1]});
  return coordinates.shape[1];
}

void flatten_chunk(Index* positions, const Array& coordinates, const Dims& sizes, Index first, Index count) {
  if (sizes.empty()) std::fill_n(positions, count, 0);
  for (Index dim = 0, along[kSparseChunk + 1]; dim < sizes.size(); ++dim) {
    Indices(coordinates, dim, coordinates.shape[1], sizes[dim]).read(dim ? along : positions, first, count);
    if (!dim) continue;
    for (Index at = 0, size = sizes[dim]; at < count; ++at) positions[at] = positions[at] * size + along[at];
  }
}

void flatten_coordinates(const Array& out, const Array& coordinates, const Dims& sizes) {
  Index entries = check_coordinates(coordinates, sizes), *positions = elements<Index>(out, entries);
  parallel_for(entries, sizes.size(), [&](Index begin, Index end) {
    for_each_chunk(begin, end, [&](Index first, Index count) {
      flatten_chunk(positions + first, coordinates, sizes, first, count);
    });
  });
}

void coordinates_rise(const Array& out, const Array& coordinates, const Dims& sizes) {
  Index entries = check_coordinates(coordinates, sizes);
  std::atomic<bool> rises = true;
  parallel_for(entries, sizes.size(), [&](Index begin, Index end) {
    for_each_chunk(begin, end, [&](Index first, Index count) {
      Index positions[kSparseChunk + 1], signs = 0;
      count += first + count < entries;
      flatten_chunk(positions, coordinates, sizes, first, count);
      for (Index at = 1; at < count; ++at) signs |= positions[at] - positions[at - 1] - 1;
      if (signs < 0) rises = false;
    });
  });
  *elements<Bool>(out, 1) = {rises};
}

// A two-pointer merge. Each step waits for the last, so it avoids branches rather than uses vectors.
void merge_positions(const Array& out, const Array& first, const Array& second) {
  const Index ends[] = {first.numel(), second.numel()};
  const int64_t *a = elements<int64_t>(first, ends[0]), *b = elements<int64_t>(second, ends[1]);
  int64_t *of_a = elements<int64_t>(out, ends[0] + ends[1] + 1), *of_b = of_a + ends[0];
  Index i = 0, j = 0, slot = 0;
  while (i < ends[0] && j < ends[1]) {
    const int64_t left = a[i], right = b[j];
    of_a[i] = of_b[j] = slot++;
    i += left <= right;
    j += right <= left;
  }
  while (i < ends[0]) of_a[i++] = slot++;
  while (j < ends[1]) of_b[j++] = slot++;
  of_b[j] = slot;
}

}  // namespace

RUSHLIGHT_KERNELS(sparse_indices) {
  module.def<compress_rows>("compress_rows");
  module.def<expand_rows>("expand_rows");
  module.def<flatten_coordinates>("flatten_coordinates");
  module.def<coordinates_rise>("coordinates_rise");
  module.def<merge_positions>("merge_positions");
}

}  // namespace rushlight::cpu::ISA
