// QR by Householder reflections, and products with its Q. The matrices are transposed, so that each column is a
// contiguous line. Reflection `at` is `I - tau[at] * v @ v.mH`, where v is 1 at `at`, and after that the line `at`.
#include "cpu/families.h"
#include "cpu/vector/elimination.h"
#include "cpu/vector/folds.h"

namespace rushlight::cpu::ISA {
namespace {

// So many reflections at most are applied together, as matrix products.
constexpr Index kGroup = 32, kSliver = 8;

bool suits_products(Index reflections, Index lines, Index length) {
  return reflections >= kSliver / 2 && lines >= kSliver / 2 && lines * length >= 2048;
}

// The sum of `conj(a) * b`.
template <class T>
[[gnu::noinline]] T long_dot(const T* a, const T* b, Index count) {
  using R = RealOf<T>;
  using V = Vec<R>;
  constexpr int kWide = 4;
  V sums[kWide] = {}, turned[kWide] = {};
  auto add = [&](int vector, Index at, Index lanes) __attribute__((always_inline)) {
    V left = load_some(reinterpret_cast<const R*>(a) + at, lanes);
    V right = load_some(reinterpret_cast<const R*>(b) + at, lanes);
    sums[vector] = multiply_add(left, right, sums[vector]);
    if constexpr (ComplexNumber<T>) turned[vector] = multiply_add(times_i(left), right, turned[vector]);
  };
  Index at = 0, end = count * (sizeof(T) / sizeof(R));
  for (; at + kWide * kLanes<R> <= end; at += kWide * kLanes<R>)
    for (int vector = 0; vector < kWide; ++vector) add(vector, at + vector * kLanes<R>, kLanes<R>);
  for (; at < end; at += kLanes<R>) add(0, at, end - at);
  auto total = [](V* parts) { return fold_lanes((parts[0] + parts[1]) + (parts[2] + parts[3]), Sum{}); };
  if constexpr (ComplexNumber<T>) return {total(sums), total(turned)};
  else return total(sums);
}

template <class T>
RUSHLIGHT_INLINE T dot(const T* a, const T* b, Index count) {
  if (count > 3) return long_dot(a, b, count);
  T sum{};
  for (Index at = 0; at < count; ++at) sum += times(conjugate_if(true, a[at]), b[at]);
  return sum;
}

// Finds the reflection that leaves of `line` only a real first element. Stores its vector there, and returns its tau.
template <class T>
T annihilate(T* line, Index length) {
  using R = RealOf<T>;
  using Limits = std::numeric_limits<R>;
  if (std::imag(line[0]) == 0 && std::all_of(line + 1, line + length, [](T value) { return value == T{}; })) return {};
  R scale = 1, square = std::real(dot(line, line, length));
  if (square < Limits::min() / Limits::epsilon() || square > Limits::max()) {
    scale = pivot_size(line[find_pivot(line, length)]);
    divide_line<T>(line, length, scale);
    square = std::real(dot(line, line, length));
  }
  T head = line[0];
  R norm = -std::copysign(std::sqrt(square), std::real(head));
  divide_line(line + 1, length - 1, head - norm);
  line[0] = norm * scale;
  return (norm - head) / norm;
}

template <class T>
struct Reflections {
  Matrix<T> vectors;
  T* tau;
  Index count, length;

  Reflections part(Index first, Index most) const {
    return {vectors.from(first, first), tau + first, std::min(most, count - first), length - first};
  }

  [[gnu::noinline]] void apply_one(Index step, Matrix<T> targets, Index lines, bool is_adjoint) const {
    T scale = conjugate_if(is_adjoint, tau[step]);
    Matrix<T> tail = vectors.from(step, step + 1);
    for (Index line = 0, rest = length - step - 1; line < lines && scale != T{}; ++line) {
      T *target = targets[line] + step, amount = times(scale, *target + dot(tail.data, target + 1, rest));
      *target -= amount;
      subtract_rows(target + 1, rest, tail, &amount, 1);
    }
  }

  [[gnu::noinline]] void apply_together(Matrix<T> targets, Index lines, bool is_adjoint) const {
    Index elements = (3 * count + 2 * lines) * count;
    Scratch memory(elements * sizeof(T));
    std::fill_n(memory.as<T>(), elements, T{});
    Matrix<T> front{memory.as<T>(), count}, overlaps = front.from(count, 0), mixing = overlaps.from(count, 0),
                                            dots = mixing.from(count, 0), amounts = dots.from(lines, 0);
    // The vectors' first elements share their place with R, so they are spelled out apart.
    for (Index at = 0; at < count; ++at) {
      front[at][at] = mixing[at][at] = 1;
      std::copy(vectors[at] + at + 1, vectors[at] + count, front[at] + at + 1);
    }
    Matrix<T> back = vectors.from(0, count);
    auto subtract_dots = [&](Matrix<T> out, Matrix<T> fronts, Matrix<T> backs, Index rows) {
      subtract_product<T>(out, {fronts.block()}, adjoint(front), rows, count, count);
      subtract_product<T>(out, {backs.block()}, adjoint(back), rows, count, length - count);
    };
    subtract_dots(overlaps, front, back, count);
    subtract_dots(dots, targets, targets.from(0, count), lines);
    // How much of its vector each reflection takes, given the dots, once those applied before it have had their turn.
    for (Index done = 0; done < count; ++done) {
      Index at = is_adjoint ? done : count - 1 - done, first = is_adjoint ? 0 : at + 1;
      for (T& overlap : std::span(overlaps[at], count)) overlap = -conjugate_if(true, overlap);
      subtract_rows(mixing[at], count, mixing.from(first, 0), overlaps[at] + first, done);
      T scale = conjugate_if(is_adjoint, tau[at]);
      for (T& weight : std::span(mixing[at], count)) weight = times(weight, scale);
    }
    subtract_product<T>(amounts, {dots.block()}, {mixing.block().transposed()}, lines, count, count);
    subtract_product<T>(targets, {amounts.block()}, {front.block()}, lines, count, count);
    subtract_product<T>(targets.from(0, count), {amounts.block()}, {back.block()}, lines, length - count, count);
  }

  // Multiplies each line by Q or its adjoint. If they are the identity's, a reflection leaves the earlier ones alone.
  void apply(Matrix<T> targets, Index lines, bool is_adjoint, bool is_identity = false) const {
    Index size = count > 2 * kGroup || !is_identity ? kGroup : kGroup / 2;
    if (!suits_products(count, lines, length)) size = 1;
    for (Index done = 0, groups = ceil_div(count, size); done < groups; ++done) {
      Index first = size * (is_adjoint ? done : groups - 1 - done), skipped = is_identity ? first : 0;
      if (size == 1) apply_one(first, targets.from(skipped, 0), lines - skipped, is_adjoint);
      else part(first, size).apply_together(targets.from(skipped, first), lines - skipped, is_adjoint);
    }
  }

  // Finds the reflections, and applies them to the rest of the `lines`.
  [[gnu::noinline]] void factor(Index lines) const {
    for (Index first = 0, size; first < count; first += size) {
      Index rest = lines - first;
      size = std::min(count - first, rest > kGroup ? kGroup : kSliver);
      if (!suits_products(size, rest - size, length - first)) {
        size = 1;
        tau[first] = annihilate(vectors[first] + first, length - first);
        apply_one(first, vectors.from(first + 1, 0), rest - 1, true);
        continue;
      }
      part(first, size).factor(size);
      part(first, size).apply_together(vectors.from(first + size, first), rest - size, true);
    }
  }
};

void factor_qr(const Array& matrices, const Array& tau) {
  Batched a = expect_matrices(matrices);
  Index lines = a.size(2), length = a.size(1), rank = std::min(lines, length);
  auto operands = {a, expect(tau, matrices.dtype, {rank})};
  dispatch(kFloats + kComplexes, matrices.dtype, [&]<class T>() {
    for_each_problem(operands, 2 * work_of(lines, length, rank), [&](char* const* data) {
      Reflections<T>{{reinterpret_cast<T*>(data[0]), length}, reinterpret_cast<T*>(data[1]), rank, length}.factor(
          lines);
    });
  });
}

void reflect(const Array& targets, const Array& packed, const Array& tau, bool is_adjoint, bool forms_q) {
  Batched b = expect_matrices(targets);
  Index lines = b.size(2), length = b.size(1), held = expect_matrices(packed).size(2);
  Index count = tau.ndim() ? std::min({tau.shape[tau.ndim() - 1], held, length, forms_q ? lines : held}) : 0;
  auto operands = {b, expect(packed, targets.dtype, {held, length}), expect(tau, targets.dtype, {count})};
  dispatch(kFloats + kComplexes, targets.dtype, [&]<class T>() {
    for_each_problem(operands, 2 * work_of(lines, length, count), [&](char* const* data) {
      Matrix<T> out{reinterpret_cast<T*>(data[0]), length}, vectors{reinterpret_cast<T*>(data[1]), length};
      if (forms_q) {
        std::fill_n(out.data, lines * length, T{});
        for (Index at = 0; at < std::min(lines, length); ++at) out[at][at] = 1;
      }
      Reflections<T>{vectors, reinterpret_cast<T*>(data[2]), count, length}.apply(out, lines, is_adjoint, forms_q);
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(householder) {
  module.def<factor_qr>("factor_qr");
  module.def<reflect>("reflect");
}

}  // namespace rushlight::cpu::ISA
