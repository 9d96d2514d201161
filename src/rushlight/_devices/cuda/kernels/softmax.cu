// Online softmax. Each kernel passes over a line twice, and finds it in the cache the second time.
#include "lines.cuh"

template <class Element, bool kIsLog>
__global__ void softmax(Element* out, const Element* input, Lines lines) {
  using T = Computed<Element>;
  Line line = lines.own();
  ExponentialSum<T> sum;
  line.for_own_spans([&](Index position) { sum.add(line.read_wide(input, position), line.span(position).count); });
  sum.share(line.team);
  T correction = kIsLog ? log(sum.total) : 1 / sum.total;
  line.for_own_spans([&](Index position) {
    auto items = line.read_wide(input, position);
#pragma unroll
    for (T& item : items.items) item = kIsLog ? item - sum.highest - correction : exp(item - sum.highest) * correction;
    line.write(out, position, items);
  });
}

template <class Element, bool kIsLog>
__global__ void softmax_backward(Element* out, const Element* grad, const Element* result, Lines lines) {
  using T = Computed<Element>;
  Line line = lines.own();
  T total = 0;
  line.for_own_spans([&](Index position) {
    auto grads = line.read_wide(grad, position), results = kIsLog ? grads : line.read_wide(result, position);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane)
      if (lane < line.span(position).count) total += kIsLog ? grads[lane] : grads[lane] * results[lane];
  });
  total = team_sum(total, line.team);
  line.for_own_spans([&](Index position) {
    auto grads = line.read_wide(grad, position), results = line.read_wide(result, position);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane)
      grads[lane] = kIsLog ? grads[lane] - exp(results[lane]) * total : results[lane] * (grads[lane] - total);
    line.write(out, position, grads);
  });
}
