// Bunch and Kaufman's factorisation of symmetric matrices that need not be definite, in LAPACK's format. The matrices
// come transposed, so that each column of the lower triangle is a contiguous row.
#include <numeric>

#include "cpu/families.h"
#include "cpu/vector/elimination.h"

namespace rushlight::cpu::ISA {
namespace {

// A 2x2 block of the diagonal factor, given by its lower triangle.
template <class T>
struct Pair {
  T first, below, second;
  bool is_hermitian;

  // Scaling by the corners, which are the largest elements, avoids overflow.
  [[gnu::noinline]] void solve(T* top, T* bottom, Index count) const {
    T above = conjugate_if(is_hermitian, below), p = first / above, q = second / below;
    divide_line(top, count, above);
    divide_line(bottom, count, below);
    T scale = T{1} / (times(p, q) - T{1});
    for (Index at = 0; at < count; ++at) {
      T x = top[at], y = bottom[at];
      top[at] = times(times(q, x) - y, scale), bottom[at] = times(times(p, y) - x, scale);
    }
  }
};

// Each column is brought up to date only when it is needed, from all those before it.
template <class T>
class Indefinite {
 public:
  Indefinite(Index size, bool is_hermitian)
      : size_(size),
        is_hermitian_(is_hermitian),
        pitch_(round_up(size, 32) + 16),
        memory_((3 * size + 1) * pitch_ * sizeof(T)),
        order_memory_(size * sizeof(Index)) {}

  int32_t factor(Matrix<T> out, int32_t* pivots) {
    constexpr RealOf<T> kBalance = 0.6403882032022076;  // (1 + sqrt(17)) / 8 bounds the growth of the elements best.
    for (Index row = 0; row < size_; ++row) std::copy_n(out[row], size_, input_[row]);
    std::fill_n(out.data, size_ * size_, T{});
    std::iota(order_, order_ + size_, 0);
    int32_t failure = 0;
    SignalPoll poll;
    for (Index step = 0, width; step < size_; step += width, poll.note(step * size_)) {
      T *line = scaled_[step], *rival = scaled_[step + 1];
      update(line, step, step);
      Index pivot = step + 1 < size_ ? step + 1 + find_pivot(line + step + 1, size_ - step - 1) : step;
      RealOf<T> diagonal = pivot_size(line[step]), largest = pivot_size(line[pivot]);
      width = 1;
      if (diagonal < kBalance * largest) {
        update(rival, pivot, step);
        T corner = std::exchange(rival[pivot], T{});
        RealOf<T> reach = std::max(largest, pivot_size(rival[step + find_pivot(rival + step, size_ - step)]));
        rival[pivot] = corner;
        if (diagonal > 0 && diagonal >= kBalance * largest * (largest / reach)) pivot = step;
        else if (pivot_size(corner) >= kBalance * reach) std::copy(rival + step, rival + size_, line + step);
        else width = 2;
      } else {
        pivot = step;
      }
      Index last = step + width - 1, rest = size_ - last - 1;
      std::swap(order_[last], order_[pivot]);
      for (Index row = 0; row <= last && pivot != last; ++row) {
        std::swap(scaled_[row][last], scaled_[row][pivot]);
        if (row < step) std::swap(lower_[row][last], lower_[row][pivot]);
      }
      for (Index row = step; row <= last; ++row) {
        std::copy(scaled_[row] + row, scaled_[row] + size_, out[row] + row);
        pivots[row] = width == 1 ? pivot + 1 : -pivot - 1;
      }
      if (width == 2)
        Pair<T>{line[step], conjugate_if(is_hermitian_, line[last]), rival[last], is_hermitian_}.solve(
            out[step] + last + 1, out[last] + last + 1, rest);
      else if (pivot_size(line[step]) > 0) divide_line(out[step] + last + 1, rest, line[step]);
      else if (!failure) failure = step + 1;
      for (Index row = step; row <= last; ++row) std::copy_n(out[row] + last + 1, rest, lower_[row] + last + 1);
    }
    return failure;
  }

 private:
  // Writes a column of what is left to factorise after `done` steps.
  [[gnu::noinline]] void update(T* line, Index column, Index done) {
    for (Index at = done, own = order_[column]; at < size_; ++at)
      line[at] = order_[at] >= own ? input_[own][order_[at]] : conjugate_if(is_hermitian_, input_[order_[at]][own]);
    for (Index at = 0; at < done; ++at) weights_[at] = conjugate_if(is_hermitian_, scaled_[at][column]);
    for (Index first = 0; first < done; first += 8)
      subtract_rows(line + done, size_ - done, lower_.from(first, done), weights_ + first,
                    std::min<Index>(8, done - first));
    if (is_hermitian_) line[column] = std::real(line[column]);
  }

  Index size_;
  bool is_hermitian_;
  Index pitch_;
  Scratch memory_, order_memory_;
  // The columns of L, and of L times D, with the rows in their present order.
  Matrix<T> input_{memory_.as<T>(), pitch_}, lower_ = input_.from(size_, 0), scaled_ = lower_.from(size_, 0);
  T* weights_ = scaled_[size_];
  Index* order_ = order_memory_.as<Index>();
};

template <class T>
void solve(Matrix<T> b, Matrix<T> factors, const int32_t* pivots, Index size, bool is_hermitian) {
  Index columns = b.pitch;
  auto swap_in = [&](Index row) {
    if (Index other = std::abs(pivots[row]) - 1; other != row) std::swap_ranges(b[row], b[row] + columns, b[other]);
  };
  SignalPoll poll;
  for (Index step = 0, last; step < size; step = last + 1, poll.note(size * columns)) {
    last = step + (pivots[step] < 0);
    swap_in(last);
    if (columns == 1)
      subtract_rows(b[last + 1], size - last - 1, factors.from(step, last + 1), b[step], last - step + 1);
    for (Index row = last + 1; row < size && columns > 1; ++row) {
      T weights[] = {factors[step][row], factors[last][row]};
      subtract_rows(b[row], columns, b.from(step, 0), weights, last - step + 1);
    }
    if (last == step) divide_line(b[step], columns, factors[step][step]);
    else
      Pair<T>{factors[step][step], factors[step][last], factors[last][last], is_hermitian}.solve(b[step], b[last],
                                                                                                 columns);
  }
  Scratch weights(size * sizeof(T));
  for (Index last = size - 1, step; last >= 0; last = step - 1, poll.note(size * columns)) {
    step = last - (pivots[last] < 0);
    for (Index row = step; row <= last; ++row) {
      for (Index at = last + 1; at < size; ++at) weights.as<T>()[at] = conjugate_if(is_hermitian, factors[row][at]);
      subtract_rows(b[row], columns, b.from(last + 1, 0), weights.as<T>() + last + 1, size - last - 1);
    }
    swap_in(last);
  }
}

void factor_ldl(const Array& matrices, const Array& pivots, const Array& info, bool is_hermitian) {
  Index size = expect_matrices(matrices).size(1);
  auto operands = {expect(matrices, matrices.dtype, {size, size}), expect(pivots, DType::Int32, {size}),
                   expect(info, DType::Int32, {})};
  dispatch(kFloats + kComplexes, matrices.dtype, [&]<class T>() {
    for_each_problem(operands, size * size * (4 + size / 16), [&](char* const* data) {
      *reinterpret_cast<int32_t*>(data[2]) =
          Indefinite<T>(size, is_hermitian)
              .factor({reinterpret_cast<T*>(data[0]), size}, reinterpret_cast<int32_t*>(data[1]));
    });
  });
}

void solve_ldl(const Array& sides, const Array& factors, const Array& pivots, bool is_hermitian) {
  Batched b = expect_matrices(sides);
  Index size = b.size(2), columns = b.size(1);
  auto operands = {b, expect(factors, sides.dtype, {size, size}), expect(pivots, DType::Int32, {size})};
  const int32_t* all = pivots.as<int32_t>();
  for (Index at = 0; at < pivots.numel(); at += 1 + (all[at] < 0))
    if (!all[at] || std::abs(Index{all[at]}) > size ||
        (all[at] < 0 && ((at + 1) % size == 0 || all[at + 1] != all[at])))
      fail(PyExc_RuntimeError, "pivots count from 1 to ", size, ", and negative ones come in equal pairs, but one is ",
           Index{all[at]});
  dispatch(kFloats + kComplexes, sides.dtype, [&]<class T>() {
    for_each_problem(operands, size * size * (2 + columns / 4), [&](char* const* data) {
      solve<T>({reinterpret_cast<T*>(data[0]), columns}, {reinterpret_cast<T*>(data[1]), size},
               reinterpret_cast<int32_t*>(data[2]), size, is_hermitian);
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(bunch_kaufman) {
  module.def<factor_ldl>("factor_ldl");
  module.def<solve_ldl>("solve_ldl");
}

}  // namespace rushlight::cpu::ISA
