// The singular values of tiny real matrices, by Jacobi's rotations. Calling LAPACK would cost more than the work.
#include <cmath>
#include <numeric>

#include "cpu/families.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

constexpr Index kMostElements = 64, kMostSweeps = 30;

double dot(const double* a, const double* b, Index length) { return std::inner_product(a, a + length, b, 0.0); }

// Turns two lines until they are orthogonal. False if they already were.
bool rotate(double* a, double* b, Index length, double tolerance) {
  double first = dot(a, a, length), second = dot(b, b, length), overlap = dot(a, b, length);
  if (!(overlap * overlap > tolerance * tolerance * first * second)) return false;
  double gap = (second - first) / 2;
  double tangent = overlap / (gap + std::copysign(std::sqrt(gap * gap + overlap * overlap), gap));
  double cosine = 1 / std::sqrt(1 + tangent * tangent), sine = cosine * tangent;
  for (Index at = 0; at < length; ++at)
    std::tie(a[at], b[at]) = std::pair(cosine * a[at] - sine * b[at], sine * a[at] + cosine * b[at]);
  return true;
}

// Once all the rows are orthogonal, their lengths are the values.
template <class T>
void find_values(T* values, const T* matrix, Index rows, Index length) {
  double lines[kMostElements], scale = std::numeric_limits<double>::min();
  for (T element : std::span(matrix, rows * length)) scale = std::max<double>(scale, std::abs(element));
  for (Index at = 0; at < rows * length; ++at) lines[at] = matrix[at] / scale;
  bool has_turned = true;
  for (Index sweep = 0; sweep < kMostSweeps && std::exchange(has_turned, false); ++sweep)
    for (Index row = 1; row < rows; ++row)
      for (Index other = 0; other < row; ++other)
        has_turned |= rotate(lines + other * length, lines + row * length, length, std::numeric_limits<T>::epsilon());
  for (Index row = 0; row < rows; ++row)
    values[row] = scale * std::sqrt(dot(lines + row * length, lines + row * length, length));
  std::sort(values, values + rows, std::greater{});
}

// The matrices are finite, and no taller than they are wide.
void tiny_singular_values(const Array& values, const Array& matrices) {
  Index ndim = matrices.ndim(), rows = ndim < 2 ? 0 : matrices.shape[ndim - 2],
        length = rows ? matrices.shape[ndim - 1] : 0;
  if (!length || rows * length > kMostElements || values.dtype != matrices.dtype || !values.is_contiguous() ||
      !matrices.is_contiguous() || values.numel() * length != matrices.numel())
    fail(PyExc_RuntimeError, "the kernel cannot take matrices of shape ", matrices.shape);
  dispatch(kFloats, values.dtype, [&]<class T>() {
    parallel_for(values.numel() / rows, 100 * rows * rows, [&](Index begin, Index end) {
      for (Index at = begin; at < end; ++at)
        find_values(values.as<T>() + at * rows, matrices.as<T>() + at * rows * length, rows, length);
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(jacobi_svd) { module.def<tiny_singular_values>("tiny_singular_values"); }

}  // namespace rushlight::cpu
