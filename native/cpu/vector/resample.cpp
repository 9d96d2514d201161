// Multiplies the lines along one dimension by a sparse matrix. Every mode of interpolation is such a matrix.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/elementary.h"

namespace rushlight::cpu::ISA {
namespace {

// A few vectors' worth of a row. It holds `count` elements, which only a piece of one vector may be short of.
template <class T, int kVectors>
struct Piece {
  Vec<T> parts[kVectors];
  RUSHLIGHT_INLINE void read(const T* from, Index count) {
#pragma GCC unroll 4
    for (int part = 0; part < kVectors; ++part)
      parts[part] = load_some(from + part * kLanes<T>, count - part * kLanes<T>);
  }
  RUSHLIGHT_INLINE void write(T* to, Index count) const {
#pragma GCC unroll 4
    for (int part = 0; part < kVectors; ++part)
      store_some(to + part * kLanes<T>, parts[part], count - part * kLanes<T>);
  }
};

// One vector of bytes. Each part takes one byte of every word, so nothing moves between lanes.
template <int kVectors>
struct Piece<uint8_t, kVectors> {
  using Words = Vec<int32_t>;
  Vec<float> parts[4];
  RUSHLIGHT_INLINE void read(const uint8_t* from, Index count) {
    Words words = (Words)load_some(from, count);
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) parts[part] = __builtin_convertvector(words >> 8 * part & 255, Vec<float>);
  }
  RUSHLIGHT_INLINE void write(uint8_t* to, Index count) const {
    Words words{};
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part)
      words |= __builtin_convertvector(math::at_least(math::at_most(parts[part] + 0.5f, 255), 0), Words) << 8 * part;
    store_some(to, (Vec<uint8_t>)words, count);
  }
};

template <class E>
struct Matrix {
  using T = std::conditional_t<std::is_integral_v<E>, float, E>;
  static constexpr Index kPiece = 4 * kLanes<T>;
  const Index* positions;
  const T* weights;
  Index taps;

  template <int kVectors>
  RUSHLIGHT_INLINE void combine_piece(E* out, const E* in, Index row, Index width, Index count) const {
    constexpr int kParts = sizeof(Piece<E, kVectors>) / kVectorBytes;
    Piece<E, kVectors> sums, next;
    // Starting from minus zero keeps the sign of a zero that is merely copied.
    std::ranges::fill(sums.parts, splat<Vec<T>>(weights[row * taps] == 0 ? 0.0 : -0.0));
    for (Index tap = row * taps; tap < (row + 1) * taps; ++tap) {
      if (weights[tap] == 0) continue;
      next.read(in + positions[tap] * width, count);
#pragma GCC unroll 4
      for (int part = 0; part < kParts; ++part)
        sums.parts[part] = multiply_add(next.parts[part], splat<Vec<T>>(weights[tap]), sums.parts[part]);
    }
    sums.write(out, count);
  }

  // Writes the rows from `first` to `end` of one result. Its rows and those at `in` have `width` elements.
  [[gnu::noinline]] static void combine(Matrix matrix, E* out, const E* in, Index first, Index end, Index width) {
    Index whole = width / kPiece * kPiece;
    for (Index row = first; row < end; ++row) {
      for (Index at = 0; at < whole; at += kPiece)
        matrix.combine_piece<4>(out + row * width + at, in + at, row, width, kPiece);
      for (Index at = whole; at < width; at += kLanes<E>)
        matrix.combine_piece<1>(out + row * width + at, in + at, row, width, width - at);
    }
  }
};

template <class E>
void multiply_lines(E* out, const E* in, Lines to, Lines from, Matrix<E> matrix) {
  constexpr Index kSize = sizeof(E);
  Index inner = to.inner, in_count = from.length * inner, out_count = to.length * inner;
  if (inner >= kLanes<E> || to.outer < 4) {
    return parallel_for(to.outer * to.length, inner * matrix.taps + 8, [&](Index begin, Index end) {
      for (Index line = begin / to.length; line * to.length < end; ++line)
        matrix.combine(matrix, out + line * out_count, in + line * in_count,
                       std::max<Index>(begin - line * to.length, 0), std::min(end - line * to.length, to.length),
                       inner);
    });
  }
  // Short rows cannot fill a vector, so strips of lines are turned on their side.
  Index strip = std::min<Index>(to.outer, inner == 1 ? matrix.kPiece : kLanes<E>);
  parallel_for(ceil_div(to.outer, strip), strip * (in_count + out_count * matrix.taps), [&](Index begin, Index end) {
    Scratch source(in_count * strip * kSize), result(out_count * strip * kSize);
    for (Index first = begin * strip; first < std::min(end * strip, to.outer); first += strip) {
      Index lines = std::min(strip, to.outer - first);
      transfer(MatrixView::of(source.as<E>(), lines), dtype_of<E>,
               MatrixView::of(in + first * in_count, in_count).transposed(), dtype_of<E>, in_count, lines);
      matrix.combine(matrix, result.as<E>(), source.as<E>(), 0, to.length, inner * lines);
      transfer(MatrixView::of(out + first * out_count, out_count), dtype_of<E>,
               MatrixView::of(result.as<E>(), lines).transposed(), dtype_of<E>, lines, out_count);
    }
  });
}

void resample(const Array& out, const Array& input, Index dim, const Array& positions, const Array& weights) {
  Lines to(out, dim), from(input, dim);
  if (to.outer != from.outer || to.inner != from.inner || input.dtype != out.dtype || positions.dtype != DType::Int64 ||
      weights.dtype != promote(out.dtype, DType::Float32) || weights.ndim() != 2 || weights.shape[0] != to.length ||
      !weights.numel() || !same(positions.shape, weights.shape) || !out.is_contiguous() || !input.is_contiguous() ||
      !positions.is_contiguous() || !weights.is_contiguous())
    fail(PyExc_RuntimeError, "the kernel cannot resample ", input.shape, " to ", out.shape, " by weights of shape ",
         weights.shape);
  for (Index position : std::span(positions.as<Index>(), positions.numel()))
    if (position < 0 || position >= from.length)
      fail(PyExc_IndexError, "position ", position, " is not below ", from.length);
  if (!out.numel()) return;
  dispatch(kFloats + TypeList<uint8_t>{}, out.dtype, [&]<class E>() {
    multiply_lines<E>(out.as<E>(), input.as<E>(), to, from,
                      {positions.as<Index>(), weights.as<typename Matrix<E>::T>(), weights.shape[1]});
  });
}

}  // namespace

RUSHLIGHT_KERNELS(resample) { def_replayable<resample>(module, "resample"); }

}  // namespace rushlight::cpu::ISA
