// Sums and maxima of windows.
#include "walk.cuh"

// A `Windows` of `interface.py`, and the input's axis.
struct Ruler {
  Index count, scale, start, end, divisor, step, length, stride;

  Index edge(Index window, Index shift) const {
    Index scaled = window * scale + shift;
    return divisor == 1 ? scaled : (scaled - (scaled < 0 ? divisor - 1 : 0)) / divisor;
  }
};

struct Window {
  Index first, end;
};

// Calls `visit(element, its position in the plane)` through a window, from the axis `kAxis` inwards.
template <int kAxis, class T, int kRank, class Visit>
inline void for_window(const T* data, Index position, const Array<Window, kRank>& window,
                       const Array<Ruler, kRank>& rulers, Visit visit) {
  if constexpr (kAxis == kRank) {
    visit(widen(*data), position);
  } else {
    const Ruler& ruler = rulers[kAxis];
    for (Index at = window[kAxis].first; at < window[kAxis].end; at += ruler.step)
      for_window<kAxis + 1>(data + at * ruler.stride, position * ruler.length + at, window, rulers, visit);
  }
}

// The walk's operands are the result, the positions, the input's plane, and the window's number along each axis.
template <class Result, class T, bool kTakesMax, class Steps>
__global__ void pool(Result* out, Index* positions, const T* input, Steps walk,
                     Array<Ruler, Steps::kOperands - 3> rulers) {
  constexpr int kRank = Steps::kOperands - 3;
  if (thread_number() >= walk.count) return;
  auto offsets = walk.offsets(thread_number());
  Array<Window, kRank> window;
  Index winner = 0;
#pragma unroll
  for (int axis = 0; axis < kRank; ++axis) {
    const Ruler& ruler = rulers[axis];
    Index first = ruler.edge(offsets[3 + axis], ruler.start);
    if (first < 0) first = ruler.step == 1 ? 0 : (first % ruler.step + ruler.step) % ruler.step;
    window[axis] = {first, least(ruler.edge(offsets[3 + axis], ruler.end), ruler.length)};
    winner = winner * ruler.length + least(first, ruler.length - 1);
  }
  Computed<T> result = kTakesMax ? bound<Computed<T>, false>() : 0;
  for_window<0>(input + offsets[2], 0, window, rulers, [&](Computed<T> value, Index position) {
    if (!kTakesMax) result += value;
    else if (value > result || value != value) result = value, winner = position;
  });
  out[offsets[0]] = convert<Result>(result);
  if (positions) positions[offsets[1]] = winner;
}
