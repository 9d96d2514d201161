// What the factorisations and solvers share: steps on rows, real or complex, and the walk over a batch.
#pragma once

#include "cpu/plan.h"
#include "cpu/threads.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {

template <class T>
using RealOf = decltype(std::real(T{}));

// Contiguous rows, `pitch` elements apart.
template <class T>
struct Matrix {
  T* data;
  Index pitch;
  T* operator[](Index row) const { return data + row * pitch; }
  Matrix from(Index row, Index column) const { return {data + row * pitch + column, pitch}; }
  MatrixView block() const { return MatrixView::of(data, pitch); }
};

template <class T>
RUSHLIGHT_INLINE T conjugate_if(bool conjugates, T value) {
  if constexpr (ComplexNumber<T>) return conjugates ? std::conj(value) : value;
  else return value;
}

// A matrix that is only read, in any layout.
template <class T>
struct Coefficients {
  MatrixView block;
  bool conjugates = false;
  T operator()(Index row, Index column) const {
    return conjugate_if(conjugates, *reinterpret_cast<T*>(block.from(row, column).data));
  }
  Coefficients from(Index row, Index column) const { return {block.from(row, column), conjugates}; }
};

template <class T>
Coefficients<T> adjoint(Matrix<T> matrix) {
  return {matrix.block().transposed(), true};
}

// out -= a @ b
template <class T>
void subtract_product(Matrix<T> out, Coefficients<T> a, Coefficients<T> b, Index rows, Index columns, Index depth);

// For a vector of real and imaginary parts in turn.
template <class V>
RUSHLIGHT_INLINE V times_i(V parts) {
  return make_lanes<V>([&](int at) { return parts[at ^ 1]; }) * make_lanes<V>([](int at) { return at % 2 ? 1 : -1; });
}

// The size by which pivots are chosen. It is LAPACK's, so that the pivots are too.
template <class T>
RUSHLIGHT_INLINE RealOf<T> pivot_size(T value) {
  if constexpr (ComplexNumber<T>) return std::abs(value.real()) + std::abs(value.imag());
  else return std::abs(value);
}

// The position of the first of the largest elements.
template <class T>
RUSHLIGHT_INLINE Index find_pivot(const T* line, Index count, Index step = 1) {
  Index best = 0;
  RealOf<T> largest = pivot_size(line[0]);
  for (Index at = 1; at < count; ++at)
    if (RealOf<T> size = pivot_size(line[at * step]); size > largest) best = at, largest = size;
  return best;
}

template <class T>
[[gnu::noinline]] void divide_line(T* line, Index count, T divisor) {
  if constexpr (ComplexNumber<T>) {
    RealOf<T> scale = pivot_size(divisor);
    T unit = divisor / scale, factor = std::conj(unit) / (unit.real() * unit.real() + unit.imag() * unit.imag());
    for (Index at = 0; at < count; ++at) line[at] = times(line[at], factor) / scale;
  } else {
    for (Index at = 0; at < count; ++at) line[at] /= divisor;
  }
}

// `subtract_rows` for `Vectors` vectors, of which the last has `lanes` real numbers.
template <class T, int Vectors>
RUSHLIGHT_INLINE void subtract_strip(T* line, Matrix<T> rows, const T* weights, Index depth, Index lanes) {
  using R = RealOf<T>;
  using V = Vec<R>;
  auto read = [&](const T* from, int vector) __attribute__((always_inline)) {
    return load_some(reinterpret_cast<const R*>(from) + vector * kLanes<R>, vector < Vectors - 1 ? kLanes<R> : lanes);
  };
  V sums[Vectors] = {}, turned[Vectors] = {};
  for (Index row = 0; row < depth; ++row) {
    for (int vector = 0; vector < Vectors; ++vector) {
      V part = read(rows[row], vector);
      sums[vector] = multiply_add(splat<V>(std::real(weights[row])), part, sums[vector]);
      if constexpr (ComplexNumber<T>)
        turned[vector] = multiply_add(splat<V>(weights[row].imag()), part, turned[vector]);
    }
  }
  for (int vector = 0; vector < Vectors; ++vector) {
    if constexpr (ComplexNumber<T>) sums[vector] += times_i(turned[vector]);
    store_some(reinterpret_cast<R*>(line) + vector * kLanes<R>, read(line, vector) - sums[vector],
               vector < Vectors - 1 ? kLanes<R> : lanes);
  }
}

template <class T>
[[gnu::noinline]] void subtract_long_rows(T* line, Index count, Matrix<T> rows, const T* weights, Index depth) {
  constexpr Index kEach = kVectorBytes / sizeof(T), kParts = sizeof(T) / sizeof(RealOf<T>), kWide = 8 / kParts;
  Index at = 0;
  for (; at + kWide * kEach <= count; at += kWide * kEach)
    subtract_strip<T, kWide>(line + at, rows.from(0, at), weights, depth, kEach * kParts);
  for (; at + 2 * kEach <= count; at += 2 * kEach)
    subtract_strip<T, 2>(line + at, rows.from(0, at), weights, depth, kEach * kParts);
  for (; at < count; at += kEach)
    subtract_strip<T, 1>(line + at, rows.from(0, at), weights, depth, (count - at) * kParts);
}

// Takes from `line` the sum of `depth` rows, each times its weight.
template <class T>
RUSHLIGHT_INLINE void subtract_rows(T* line, Index count, Matrix<T> rows, const T* weights, Index depth) {
  if (!depth) return;
  if (count > 3) return subtract_long_rows(line, count, rows, weights, depth);
  for (Index at = 0; at < count; ++at) {
    T rest = line[at];
    for (Index row = 0; row < depth; ++row) rest -= times(weights[row], rows[row][at]);
    line[at] = rest;
  }
}

// An array whose last `rank` dimensions belong to one problem of a batch.
struct Batched {
  const Array& array;
  Index rank;
  Index size(Index back) const { return array.shape[array.ndim() - back]; }
  Index step(Index back) const { return array.strides[array.ndim() - back] * itemsize(array.dtype); }
};

// Raises unless the array has the dtype, and ends in the sizes, that a kernel expects.
inline Batched expect(const Array& array, DType dtype, std::initializer_list<Index> sizes, bool is_contiguous = true) {
  Index rank = sizes.size();
  if (array.dtype != dtype || array.ndim() < rank || (is_contiguous && !array.is_contiguous()) ||
      !std::equal(sizes.begin(), sizes.end(), array.shape.end() - rank))
    fail(PyExc_RuntimeError, "the kernel cannot take this tensor of ", array.dtype, " and shape ", array.shape);
  return {array, rank};
}

inline Batched expect_matrices(const Array& array) {
  if (array.ndim() < 2 || !array.is_contiguous())
    fail(PyExc_RuntimeError, "the kernel expects contiguous matrices, got the shape ", array.shape);
  return {array, 2};
}

inline Index work_of(Index rows, Index columns, Index depth) { return rows * columns * (2 + depth / 16); }

// Calls `body(data)` with the start of each operand, for each problem. The batches broadcast to the first's.
template <class Body>
void for_each_problem(std::initializer_list<Batched> operands, Index work_each, Body body) {
  std::vector<Array> batches;
  for (const Batched& operand : operands)
    batches.emplace_back(operand.array).shape.resize(operand.array.ndim() - operand.rank, 0);
  if (!product(batches[0].shape)) return;
  Plan plan(batches[0].shape, batches);
  auto run = [&](Index begin, Index end) {
    Cursor cursor(plan, 0, begin);
    for (Index at = begin; at < end; ++at, cursor.advance()) body(cursor.data);
  };
  // A few large problems each use the whole pool, through the matrix product.
  if (plan.count() < thread_count() && work_each > 64 * kGrain) run(0, plan.count());
  else parallel_for(plan.count(), work_each + 32, run);
}

}  // namespace rushlight::cpu::ISA
