// Multiplies the lines along one dimension by a sparse matrix. Every mode of interpolation is such a matrix.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/simd.h"

namespace rushlight::cpu::ISA {
namespace {

template <class T>
struct Tap {
  Index position;
  T weight;
};

// For each element of the result, the taps whose weight is not zero.
template <class T>
struct Matrix {
  Matrix(const Array& positions, const Array& weights, Index outputs, Index inputs, bool transposed)
      : starts(outputs + 2), taps(weights.numel()) {
    auto each = [&, width = weights.shape[1]](auto visit) {
      for (Index row = 0; row < weights.shape[0]; ++row) {
        for (Index at = row * width; at < (row + 1) * width; ++at) {
          Index column = positions.as<Index>()[at], to = transposed ? column : row, from = transposed ? row : column;
          if (weights.as<T>()[at] == 0) continue;
          if (column < 0 || to >= outputs || from >= inputs)
            fail(PyExc_IndexError, "a weight joins position ", from, " of ", inputs, " to ", to, " of ", outputs);
          visit(to, Tap<T>{from, weights.as<T>()[at]});
        }
      }
    };
    each([&](Index to, Tap<T>) { ++starts[to + 2]; });
    for (Index to = 0; to < outputs; ++to) starts[to + 2] += starts[to + 1];
    each([&](Index to, Tap<T> tap) { taps[starts[to + 1]++] = tap; });
  }

  // Writes one row of the result from the rows at `in`, all of `width` elements.
  RUSHLIGHT_INLINE void combine(T* out, const T* in, Index row, Index width) const {
    const Tap<T>*first = taps.data() + starts[row], *last = taps.data() + starts[row + 1];
    if (first == last) return void(std::fill_n(out, width, T{}));
    auto piece = [&]<int kVectors>(Index at, Index lanes) __attribute__((always_inline)) {
      Vec<T> sums[kVectors];
#pragma GCC unroll 4
      for (int part = 0; part < kVectors; ++part)
        sums[part] = load_some(in + first->position * width + at + part * kLanes<T>, lanes) * first->weight;
      for (const Tap<T>* tap = first + 1; tap < last; ++tap)
#pragma GCC unroll 4
        for (int part = 0; part < kVectors; ++part)
          sums[part] = multiply_add(load_some(in + tap->position * width + at + part * kLanes<T>, lanes),
                                    splat<Vec<T>>(tap->weight), sums[part]);
#pragma GCC unroll 4
      for (int part = 0; part < kVectors; ++part) store_some(out + at + part * kLanes<T>, sums[part], lanes);
    };
    Index at = 0;
    for (; at + 4 * kLanes<T> <= width; at += 4 * kLanes<T>) piece.template operator()<4>(at, kLanes<T>);
    for (; at < width; at += kLanes<T>) piece.template operator()<1>(at, width - at);
  }

  std::vector<Index> starts;
  std::vector<Tap<T>> taps;
};

template <class T>
void multiply_lines(T* out, const T* in, Lines to, Lines from, const Matrix<T>& matrix) {
  Index inner = to.inner, taps = matrix.taps.size() / to.length + 1;
  if (inner >= kLanes<T> || to.outer < kLanes<T> / 2) {
    return parallel_for(to.outer * to.length, inner * taps + 8, [&](Index begin, Index end) {
      for (Index at = begin, line = begin / to.length, row = begin % to.length; at < end; ++at) {
        matrix.combine(out + at * inner, in + line * from.length * inner, row, inner);
        if (++row == to.length) row = 0, ++line;
      }
    });
  }
  // Short rows cannot fill a vector, so strips of lines are turned on their side.
  Index strip = std::min<Index>(to.outer, (inner == 1 ? 4 : 1) * kLanes<T>), size = sizeof(T);
  Index in_count = from.length * inner, out_count = to.length * inner;
  parallel_for(ceil_div(to.outer, strip), strip * (in_count + out_count * taps), [&](Index begin, Index end) {
    Scratch source(in_count * strip * size), result(out_count * strip * size);
    for (Index first = begin * strip; first < std::min(end * strip, to.outer); first += strip) {
      Index lines = std::min(strip, to.outer - first);
      transfer({source.as(), lines * size, size}, dtype_of<T>, {(char*)(in + first * in_count), size, in_count * size},
               dtype_of<T>, in_count, lines);
      for (Index row = 0; row < to.length; ++row)
        matrix.combine(result.as<T>() + row * inner * lines, source.as<T>(), row, inner * lines);
      transfer({(char*)(out + first * out_count), out_count * size, size}, dtype_of<T>,
               {result.as(), size, lines * size}, dtype_of<T>, lines, out_count);
    }
  });
}

void resample(const Array& out, const Array& input, Index dim, const Array& positions, const Array& weights,
              bool transposed) {
  Lines to(out, dim), from(input, dim);
  if (to.outer != from.outer || to.inner != from.inner || input.dtype != out.dtype || weights.dtype != out.dtype ||
      positions.dtype != DType::Int64 || weights.ndim() != 2 || !same(positions.shape, weights.shape) ||
      !out.is_contiguous() || !input.is_contiguous() || !positions.is_contiguous() || !weights.is_contiguous())
    fail(PyExc_RuntimeError, "the kernel cannot resample ", input.shape, " to ", out.shape, " by weights of shape ",
         weights.shape);
  if (!out.numel()) return;
  dispatch(kFloats, out.dtype, [&]<class T>() {
    multiply_lines(out.as<T>(), input.as<T>(), to, from,
                   Matrix<T>(positions, weights, to.length, from.length, transposed));
  });
}

}  // namespace

RUSHLIGHT_KERNELS(resample) { module.def<resample>("resample"); }

}  // namespace rushlight::cpu::ISA
