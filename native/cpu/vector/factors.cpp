// Recursive LU, Cholesky and triangular solves, in place. Each halves its problem until a sliver is left, so that
// nearly all the work is done by the matrix product.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/vector/elimination.h"
#include "cpu/vector/matmul.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr Index kSliver = 16, kTiny = 8;

Index first_half(Index size) { return round_up(size / 2, kSliver); }

struct Triangle {
  bool is_upper, has_unit_diagonal;
};

template <class T>
void substitute(Matrix<T> b, Coefficients<T> a, Index size, Index columns, Triangle triangle) {
  // An upper triangle, read backwards, is a lower one.
  if (triangle.is_upper) {
    a.block = {a.block.from(size - 1, size - 1).data, -a.block.row_step, -a.block.column_step};
    b = {b[size - 1], -b.pitch};
  }
  if constexpr (!ComplexNumber<T>) {
    if (columns <= kLanes<T>) {
      // Each row is one vector. They are held whole, since reading a part that was just stored stalls.
      Vec<T> solved[kSliver];
      for (Index row = 0; row < size; ++row) solved[row] = load_some(b[row], columns);
      for (Index row = 0; row < size; ++row) {
        Vec<T> rest = solved[row];
        for (Index at = 0; at < row; ++at) rest -= a(row, at) * solved[at];
        solved[row] = triangle.has_unit_diagonal ? rest : rest / a(row, row);
        store_some(b[row], solved[row], columns);
      }
      return;
    }
  }
  constexpr Index kStrip = 1024 / sizeof(T);
  alignas(T) char memory[kSliver * sizeof(T)];
  T* weights = reinterpret_cast<T*>(memory);
  for (Index first = 0; first < columns; first += kStrip) {
    Index count = std::min(kStrip, columns - first);
    for (Index row = 0; row < size; ++row) {
      for (Index at = 0; at < row; ++at) weights[at] = a(row, at);
      subtract_rows(b[row] + first, count, b.from(0, first), weights, row);
      if (!triangle.has_unit_diagonal) divide_line(b[row] + first, count, a(row, row));
    }
  }
}

template <class T>
[[gnu::noinline]] void solve(Matrix<T> b, Coefficients<T> a, Index size, Index columns, Triangle triangle) {
  if (size <= kSliver) return substitute(b, a, size, columns, triangle);
  Index half = first_half(size), starts[] = {0, half}, sizes[] = {half, size - half};
  int first = triangle.is_upper, second = !first;
  solve(b.from(starts[first], 0), a.from(starts[first], starts[first]), sizes[first], columns, triangle);
  subtract_product<T>(b.from(starts[second], 0), a.from(starts[second], starts[first]),
                      {b.from(starts[first], 0).block()}, sizes[second], columns, sizes[first]);
  solve(b.from(starts[second], 0), a.from(starts[second], starts[second]), sizes[second], columns, triangle);
}

template <class T>
class LowerUpper {
 public:
  LowerUpper(T* data, Index rows, Index columns, int32_t* pivots)
      : a_{data, columns}, rows_(rows), columns_(columns), pivots_(pivots) {}

  // Returns the position, from 1, of the first pivot that is zero, or 0.
  int32_t factor() {
    Index rank = std::min(rows_, columns_);
    if (rows_ <= kTiny && columns_ <= kTiny) {
      eliminate(rank);
    } else if (rank) {
      factor_columns(0, rank);
      if (columns_ > rank) solve<T>(a_.from(0, rank), {a_.block()}, rank, columns_ - rank, {false, true});
    }
    for (Index at = 0; at < rank; ++at)
      if (a_[at][at] == T{}) return at + 1;
    return 0;
  }

 private:
  void swap_in(Index row, Index pivot) {
    pivots_[row] = pivot + 1;
    if (pivot != row) std::swap_ranges(a_[row], a_[row] + columns_, a_[pivot]);
  }

  void eliminate(Index rank) {
    for (Index step = 0; step < rank; ++step) {
      swap_in(step, step + find_pivot(a_[step] + step, rows_ - step, columns_));
      T pivot = a_[step][step];
      for (Index row = step + 1; row < rows_ && pivot != T{}; ++row) {
        if constexpr (ComplexNumber<T>) divide_line(a_[row] + step, 1, pivot);
        else a_[row][step] /= pivot;
        T weight = a_[row][step];
        for (Index at = step + 1; at < std::min(columns_, kTiny); ++at) a_[row][at] -= times(weight, a_[step][at]);
      }
    }
  }

  // Works on a transposed copy, in which the long columns are contiguous.
  void factor_sliver(Index first, Index width) {
    Index height = rows_ - first, pitch = round_up(height, 32) + 16;
    Scratch memory(width * pitch * sizeof(T));
    Matrix<T> lines{memory.as<T>(), pitch};
    MatrixView stored = a_.from(first, first).block().transposed();
    transfer(lines.block(), dtype_of<T>, stored, dtype_of<T>, width, height);
    for (Index step = 0; step < width; ++step) {
      T* line = lines[step];
      for (Index at = 1; at < step; ++at) subtract_rows(line + at, 1, lines.from(0, at), line, at);
      subtract_rows(line + step, height - step, lines.from(0, step), line, step);
      Index pivot = step + find_pivot(line + step, height - step);
      swap_in(first + step, first + pivot);
      for (Index other = 0; other < width; ++other) std::swap(lines[other][step], lines[other][pivot]);
      if (line[step] != T{}) divide_line(line + step + 1, height - step - 1, line[step]);
    }
    transfer(stored.transposed(), dtype_of<T>, lines.block().transposed(), dtype_of<T>, height, width);
  }

  [[gnu::noinline]] void factor_columns(Index first, Index width) {
    if (width <= kSliver) return factor_sliver(first, width);
    Index half = first_half(width), middle = first + half;
    factor_columns(first, half);
    solve<T>(a_.from(first, middle), {a_.from(first, first).block()}, half, width - half, {false, true});
    subtract_product<T>(a_.from(middle, middle), {a_.from(middle, first).block()}, {a_.from(first, middle).block()},
                        rows_ - middle, width - half, half);
    factor_columns(middle, width - half);
  }

  Matrix<T> a_;
  Index rows_, columns_;
  int32_t* pivots_;
};

// Takes `u.mH @ u` from the upper triangle of `out`, and spoils some of the lower one.
template <class T>
[[gnu::noinline]] void subtract_gram(Matrix<T> out, Matrix<T> u, Index size, Index depth) {
  if (size <= 6 * kSliver) return subtract_product<T>(out, adjoint(u), {u.block()}, size, size, depth);
  Index half = first_half(size);
  subtract_gram(out, u, half, depth);
  subtract_product<T>(out.from(0, half), adjoint(u), {u.from(0, half).block()}, half, size - half, depth);
  subtract_gram(out.from(half, half), u.from(0, half), size - half, depth);
}

// Returns the order of the first leading minor that is not positive, or 0.
template <class T>
[[gnu::noinline]] Index cholesky(Matrix<T> a, Index size) {
  if (size > 2 * kSliver) {
    Index half = first_half(size);
    if (Index failure = cholesky(a, half)) return failure;
    solve(a.from(0, half), adjoint(a), half, size - half, {false, false});
    subtract_gram(a.from(half, half), a.from(0, half), size - half, half);
    Index failure = cholesky(a.from(half, half), size - half);
    return failure ? half + failure : 0;
  }
  alignas(T) char memory[2 * kSliver * sizeof(T)];
  T* weights = reinterpret_cast<T*>(memory);
  for (Index row = 0; row < size; ++row) {
    for (Index at = 0; at < row; ++at) weights[at] = conjugate_if(true, a[at][row]);
    subtract_rows(a[row] + row, size - row, a.from(0, row), weights, row);
    RealOf<T> square = std::real(a[row][row]);
    if (!(square > 0)) return row + 1;
    a[row][row] = std::sqrt(square);
    divide_line(a[row] + row + 1, size - row - 1, a[row][row]);
  }
  return 0;
}

void factor_lu(const Array& matrices, const Array& pivots, const Array& info) {
  Batched a = expect_matrices(matrices);
  Index rows = a.size(2), columns = a.size(1), rank = std::min(rows, columns);
  auto operands = {a, expect(pivots, DType::Int32, {rank}), expect(info, DType::Int32, {})};
  dispatch(kFloats + kComplexes, matrices.dtype, [&]<class T>() {
    for_each_problem(operands, work_of(rows, columns, rank), [&](char* const* data) {
      LowerUpper<T> problem(reinterpret_cast<T*>(data[0]), rows, columns, reinterpret_cast<int32_t*>(data[1]));
      *reinterpret_cast<int32_t*>(data[2]) = problem.factor();
    });
  });
}

void factor_cholesky(const Array& matrices, const Array& info) {
  Index size = expect_matrices(matrices).size(1);
  auto operands = {expect(matrices, matrices.dtype, {size, size}), expect(info, DType::Int32, {})};
  dispatch(kFloats + kComplexes, matrices.dtype, [&]<class T>() {
    for_each_problem(operands, work_of(size, size, size / 2), [&](char* const* data) {
      Matrix<T> a{reinterpret_cast<T*>(data[0]), size};
      *reinterpret_cast<int32_t*>(data[1]) = cholesky(a, size);
      for (Index row = 1; row < size; ++row) std::fill_n(a[row], row, T{});
    });
  });
}

void solve_triangular(const Array& sides, const Array& matrices, bool is_upper, bool has_unit_diagonal) {
  Batched b = expect_matrices(sides);
  Index size = b.size(2), columns = b.size(1);
  Batched a = expect(matrices, sides.dtype, {size, size}, false);
  if (!sides.numel()) return;
  dispatch(kFloats + kComplexes, sides.dtype, [&]<class T>() {
    for_each_problem({b, a}, work_of(size, columns + 1, size),
                     [&, down = a.step(2), across = a.step(1)](char* const* data) {
                       solve<T>({reinterpret_cast<T*>(data[0]), columns}, {{data[1], down, across}}, size, columns,
                                {is_upper, has_unit_diagonal});
                     });
  });
}

void swap_rows(const Array& matrices, const Array& pivots, bool undoes) {
  Batched a = expect_matrices(matrices);
  Index rows = a.size(2), count = pivots.ndim() ? std::min(rows, pivots.shape[pivots.ndim() - 1]) : 0;
  Index bytes = a.size(1) * itemsize(matrices.dtype);
  auto operands = {a, expect(pivots, DType::Int32, {count})};
  for (int32_t pivot : std::span(pivots.as<int32_t>(), pivots.numel()))
    if (pivot < 1 || pivot > rows)
      fail(PyExc_RuntimeError, "pivots count from 1 to ", rows, ", but one is ", Index{pivot});
  for_each_problem(operands, count * (bytes / 16 + 2), [&](char* const* data) {
    Matrix<char> matrix{data[0], bytes};
    for (Index step = 0; step < count; ++step) {
      Index row = undoes ? count - 1 - step : step, other = reinterpret_cast<int32_t*>(data[1])[row] - 1;
      if (other != row) std::swap_ranges(matrix[row], matrix[row] + bytes, matrix[other]);
    }
  });
}

}  // namespace

template <class T>
void subtract_product(Matrix<T> out, Coefficients<T> a, Coefficients<T> b, Index rows, Index columns, Index depth) {
  using R = RealOf<T>;
  if constexpr (ComplexNumber<T>) {
    // Each number of `b` becomes the real 2x2 matrix that multiplies by it, and `a` is read as pairs of reals.
    constexpr Index kDepth = 192;
    Index most = std::min(depth, kDepth);
    bool is_in_place = a.block.column_step == sizeof(T);
    Scratch pairs_memory(2 * most * columns * sizeof(T)), packed_memory(is_in_place ? 0 : rows * most * sizeof(T));
    Matrix<T> pairs{pairs_memory.as<T>(), columns}, packed{packed_memory.as<T>(), most};
    R sign = a.conjugates ? -1 : 1;
    for (Index done = 0; done < depth; done += kDepth) {
      Index count = std::min(kDepth, depth - done);
      for (Index row = 0; row < count; ++row) {
        for (Index at = 0; at < columns; ++at) {
          T value = pairs[2 * row][at] = b(done + row, at);
          pairs[2 * row + 1][at] = {-sign * value.imag(), sign * value.real()};
        }
      }
      MatrixView left = a.block.from(0, done);
      if (!is_in_place)
        transfer(packed.block(), dtype_of<T>, std::exchange(left, packed.block()), dtype_of<T>, rows, count);
      left.column_step = sizeof(R);
      subtract_product<R>({reinterpret_cast<R*>(out.data), 2 * out.pitch}, {left},
                          {Matrix<R>{pairs_memory.as<R>(), 2 * columns}.block()}, rows, 2 * columns, 2 * count);
    }
  } else {
    multiply<T>({out.data, out.pitch, {a.block, dtype_of<T>}, {b.block, dtype_of<T>}, rows, columns, depth, -1, true});
  }
}

#define RUSHLIGHT_INSTANCE(T) \
  template void subtract_product(Matrix<T>, Coefficients<T>, Coefficients<T>, Index, Index, Index)
RUSHLIGHT_INSTANCE(float);
RUSHLIGHT_INSTANCE(double);
RUSHLIGHT_INSTANCE(std::complex<float>);
RUSHLIGHT_INSTANCE(std::complex<double>);

RUSHLIGHT_KERNELS(factors) {
  module.def<factor_lu>("factor_lu");
  module.def<factor_cholesky>("factor_cholesky");
  def_replayable<solve_triangular>(module, "solve_triangular");
  module.def<swap_rows>("swap_rows");
}

}  // namespace rushlight::cpu::ISA
