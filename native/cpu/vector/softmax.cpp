// Softmax and its logarithm, forward and backward.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/elementary.h"
#include "cpu/vector/folds.h"

namespace rushlight::cpu::ISA {
namespace {

// One contiguous line, with the lanes along it.
template <class T>
struct Along {
  static constexpr int kVectors = 1;
  Index first, length;

  // Calls `visit(offset, lanes in use, which vector of totals)`.
  RUSHLIGHT_INLINE void each(auto visit) const {
    each_vector<T>(length, [&](Index at, Index lanes) __attribute__((always_inline)) { visit(first + at, lanes, 0); });
  }
  // Gives each lane the total of its whole line.
  RUSHLIGHT_INLINE void join(Vec<T>* totals, auto operation) const {
    *totals = splat<Vec<T>>(fold_lanes(*totals, operation));
  }
};

// Lines side by side, one to a lane. Where they are too few to fill the vectors, several rows count as one, and each
// line recurs after `lines` lanes.
template <class T>
struct Abreast {
  static constexpr int kVectors = 8, kWidth = kVectors * kLanes<T>;
  Index first, end, pitch, width, lines;

  RUSHLIGHT_INLINE void each(auto visit) const {
    for (Index row = first; row < end; row += pitch)
      for (Index column = 0, columns = std::min(width, end - row); column < columns; column += kLanes<T>)
        visit(row + column, columns - column, column / kLanes<T>);
  }
  RUSHLIGHT_INLINE void join(Vec<T>* totals, auto operation) const {
    T* lanes = reinterpret_cast<T*>(totals);
    for (Index at = width - 1; at >= lines; --at) lanes[at - lines] = operation(lanes[at - lines], lanes[at]);
    for (Index at = lines; at < width; ++at) lanes[at] = lanes[at - lines];
  }
};

template <class T, class Visit>
void for_each_group(Lines lines, Visit visit) {
  constexpr Index kWidth = Abreast<T>::kWidth;
  auto [outer, length, inner] = lines;
  Index groups = ceil_div(inner, kWidth),
        rows = length >= 32 ? std::max<Index>(kWidth / std::max<Index>(inner, 1), 1) : 1;
  parallel_for(outer * groups, 4 * length * std::min(inner, kWidth) + 64, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      Index start = task / groups * length * inner, skipped = task % groups * kWidth,
            count = std::min(kWidth, inner - skipped);
      if (inner == 1) visit(Along<T>{start, length});
      else visit(Abreast<T>{start + skipped, start + length * inner, rows * inner, rows * count, count});
    }
  });
}

template <class T, bool kLog, class Group>
void forward(T* out, const T* in, Group group) {
  using V = Vec<T>;
  constexpr T kLowest = Max::kIdentity<T>;
  V peak[Group::kVectors], total[Group::kVectors] = {};
  std::ranges::fill(peak, splat<V>(kLowest));
  // A NaN need not win here: it spoils the total.
  auto larger = [](auto a, auto b) { return extreme<true>(a, b); };
  group.each(
      [&](Index at, Index lanes, int which) { peak[which] = larger(peak[which], load_some(in + at, lanes, kLowest)); });
  group.join(peak, larger);
  group.each([&](Index at, Index lanes, int which) __attribute__((always_inline)) {
    V shifted = load_some(in + at, lanes) - peak[which];
    V weight = lanes >= kLanes<T>      ? math::exp(shifted)
               : first_lanes<V>(lanes) ? math::exp(first_lanes<V>(lanes) ? shifted : V{})
                                       : V{};
    total[which] += weight;
    if (!kLog) store_some(out + at, weight, lanes);
  });
  group.join(total, Sum{});
  for (V& each : total) each = kLog ? math::log(each == 0 ? each + 1 : each) : 1 / each;
  group.each([&](Index at, Index lanes, int which) {
    store_some(
        out + at,
        kLog ? load_some(in + at, lanes) - peak[which] - total[which] : load_some(out + at, lanes) * total[which],
        lanes);
  });
}

template <class T, bool kLog, class Group>
void backward(T* out, const T* grad, const T* result, Group group) {
  using V = Vec<T>;
  V total[Group::kVectors] = {};
  group.each([&](Index at, Index lanes, int which) {
    total[which] += kLog ? load_some(grad + at, lanes) : load_some(grad + at, lanes) * load_some(result + at, lanes);
  });
  group.join(total, Sum{});
  group.each([&](Index at, Index lanes, int which) __attribute__((always_inline)) {
    V incoming = load_some(grad + at, lanes), value = load_some(result + at, lanes);
    store_some(out + at, kLog ? incoming - math::exp(value) * total[which] : (incoming - total[which]) * value, lanes);
  });
}

// Short lines would waste most lanes, so blocks of them are turned to lie abreast.
constexpr Index kShortLine = 40;

template <class T>
void turn_short_lines(T* out, const T* in, Lines lines, auto run) {
  constexpr Index kWidth = Abreast<T>::kWidth;
  parallel_for(ceil_div(lines.outer, kWidth), 4 * kWidth * lines.length, [=](Index begin, Index end) {
    alignas(64) T buffer[kWidth * kShortLine];
    MatrixView turned = MatrixView::of(buffer, kWidth).transposed();
    for (Index first = begin * kWidth; first < end * kWidth; first += kWidth) {
      Index count = std::min(kWidth, lines.outer - first);
      auto block = [&](const T* data) { return MatrixView::of(data + first * lines.length, lines.length); };
      loops.move[code(dtype_of<T>)](turned, block(in), count, lines.length);
      run(buffer, buffer, Abreast<T>{0, lines.length * kWidth, kWidth, count, count});
      loops.move[code(dtype_of<T>)](block(out), turned, count, lines.length);
    }
  });
}

void softmax(const Array& out, const Array& input, Index dim, bool is_log) {
  check_alike(out, input);
  if (!out.numel()) return;
  dispatch(kFloats, input.dtype, [&]<class T>() {
    auto run = [=]<class Group>(T* to, const T* from, Group group) {
      (is_log ? forward<T, true, Group> : forward<T, false, Group>)(to, from, group);
    };
    Lines lines(input, dim);
    if (lines.inner == 1 && lines.length <= kShortLine && lines.outer >= 32)
      turn_short_lines(out.as<T>(), input.as<T>(), lines, run);
    else for_each_group<T>(lines, [&](auto group) { run(out.as<T>(), input.as<T>(), group); });
  });
}

void softmax_backward(const Array& out, const Array& grad, const Array& result, Index dim, bool is_log) {
  check_alike(out, grad);
  check_alike(out, result);
  if (!out.numel()) return;
  dispatch(kFloats, out.dtype, [&]<class T>() {
    for_each_group<T>(Lines(out, dim), [&]<class Group>(Group group) {
      (is_log ? backward<T, true, Group> : backward<T, false, Group>)(out.as<T>(), grad.as<T>(), result.as<T>(), group);
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(softmax) {
  loops.softmax = softmax;
  def_replayable<softmax>(module, "softmax");
  module.def<softmax_backward>("softmax_backward");
}

}  // namespace rushlight::cpu::ISA
