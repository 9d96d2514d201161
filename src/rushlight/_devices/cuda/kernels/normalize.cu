// Normalises contiguous lines. Only the first pass over a line reads memory; the others find it in the cache.
#include "lines.cuh"

// The parameters of the channels from `position` on.
template <class T>
inline Array<T, kItems> read_parameters(Line line, const T* data, Index position, T absent) {
  line.first = 0;
  return data ? line.read(data, position) : Array<T, kItems>{absent, absent, absent, absent};
}

// The mean of `term(element)` over a line.
template <class T, class Term>
inline Computed<T> mean_of(const Line& line, const T* input, Term term) {
  Computed<T> total = 0;
  line.for_own_spans([&](Index position) {
    auto items = line.read_wide(input, position);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane)
      if (lane < line.span(position).count) total += term(items[lane]);
  });
  return team_sum(total, line.team) / line.length;
}

template <class T, bool kCentres>
__global__ void normalize_lines(T* out, Computed<T>* moments, const T* input, const Computed<T>* weight,
                                const Computed<T>* bias, Lines lines, Computed<T> eps) {
  using Wide = Computed<T>;
  Line line = lines.own();
  Wide mean = kCentres ? mean_of(line, input, [](Wide x) { return x; }) : 0;
  Wide variance = mean_of(line, input, [=](Wide x) { return (x - mean) * (x - mean); });
  if (line.length && !line.member) moments[line.number] = mean, moments[lines.count + line.number] = variance;
  Wide scale = 1 / sqrt(variance + eps);
  line.for_own_spans([&](Index position) {
    auto items = line.read_wide(input, position);
    auto weights = read_parameters<Wide>(line, weight, position, 1);
    auto biases = read_parameters<Wide>(line, bias, position, 0);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane) items[lane] = (items[lane] - mean) * scale * weights[lane] + biases[lane];
    line.write(out, position, items);
  });
}

template <class T, bool kCentres>
__global__ void normalize_lines_backward(T* out, const T* grad, const T* input, const Computed<T>* means,
                                         const Computed<T>* scales, const Computed<T>* weight, Lines lines) {
  using Wide = Computed<T>;
  Line line = lines.own();
  Wide mean = line.length ? means[line.number] : 0, scale = line.length ? scales[line.number] : 0;
  // Calls `visit(lane, the weighted gradient, the standardised element)`.
  auto for_lanes = [&](Index position, auto visit) {
    auto grads = line.read_wide(grad, position), items = line.read_wide(input, position);
    auto weights = read_parameters<Wide>(line, weight, position, 1);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane) visit(lane, grads[lane] * weights[lane], (items[lane] - mean) * scale);
  };
  Wide tilt = 0, drift = 0;
  line.for_own_spans([&](Index position) {
    for_lanes(position, [&](int lane, Wide pull, Wide value) {
      if (lane < line.span(position).count) tilt += pull * value, drift += pull;
    });
  });
  tilt = team_sum(tilt, line.team) / line.length;
  drift = kCentres ? team_sum(drift, line.team) / line.length : 0;
  line.for_own_spans([&](Index position) {
    Array<Wide, kItems> results;
    for_lanes(position,
              [&](int lane, Wide pull, Wide value) { results[lane] = (pull - value * tilt - drift) * scale; });
    line.write(out, position, results);
  });
}
