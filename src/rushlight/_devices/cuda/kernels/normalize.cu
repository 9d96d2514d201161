// Normalises contiguous lines. Only the first pass over a line reads memory; the others find it in the cache.
#include "lines.cuh"
#include "ranges.cuh"

// The rows of the moments.
enum Moment { kMean, kVariance, kScale, kCentre, kInverse };

// The parameters of the channels from `position` on.
template <class T>
inline Array<T, kItems> read_parameters(Line line, const T* data, Index position, T absent) {
  line.first = 0;
  return data ? line.read(data, position) : Array<T, kItems>{absent, absent, absent, absent};
}

// Calls `visit` on this thread's elements of a line.
template <class T, class Visit>
inline void for_own_elements(const Line& line, const T* input, Visit visit) {
  line.for_own_spans([&](Index position) {
    auto items = line.read_wide(input, position);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane)
      if (lane < line.span(position).count) visit(items[lane]);
  });
}

template <class T, bool kCentres>
__global__ void normalize_lines(T* out, Computed<T>* moments, const T* input, const Computed<T>* weight,
                                const Computed<T>* bias, Lines lines, Computed<T> eps) {
  using Wide = Computed<T>;
  Line line = lines.own();
  auto extent = Extent<Wide>::none();
  for_own_elements(line, input, [&](Wide x) { extent = extent.with(Extent<Wide>::of(x)); });
  extent = team_reduce(extent, line.team, [](Extent<Wide> a, Extent<Wide> b) { return a.with(b); });
  Location<Wide> location = extent.locate(line.length, kCentres, sqrt(eps));
  Wide scale = location.scale, centre = location.centre, square = 0;
  for_own_elements(line, input, [&](Wide x) { square += (x * scale - centre) * (x * scale - centre); });
  square = team_sum(square, line.team) / line.length;
  Wide inverse = 1 / sqrt(square + eps * scale * scale);
  if (line.length && !line.member) {
    Wide own[] = {centre / scale, square / scale / scale, scale, centre, inverse};
    for (int row = kMean; row <= kInverse; ++row) moments[row * lines.count + line.number] = own[row];
  }
  line.for_own_spans([&](Index position) {
    auto items = line.read_wide(input, position);
    auto weights = read_parameters<Wide>(line, weight, position, 1);
    auto biases = read_parameters<Wide>(line, bias, position, 0);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane)
      items[lane] = (items[lane] * scale - centre) * inverse * weights[lane] + biases[lane];
    line.write(out, position, items);
  });
}

template <class T, bool kCentres>
__global__ void normalize_lines_backward(T* out, const T* grad, const T* input, const Computed<T>* moments,
                                         const Computed<T>* weight, Lines lines) {
  using Wide = Computed<T>;
  Line line = lines.own();
  auto moment = [&](Moment row) { return line.length ? moments[row * lines.count + line.number] : 0; };
  Wide scale = moment(kScale), centre = moment(kCentre), inverse = moment(kInverse);
  // Calls `visit(lane, the weighted gradient, the standardised element)`.
  auto for_lanes = [&](Index position, auto visit) {
    auto grads = line.read_wide(grad, position), items = line.read_wide(input, position);
    auto weights = read_parameters<Wide>(line, weight, position, 1);
#pragma unroll
    for (int lane = 0; lane < kItems; ++lane)
      visit(lane, grads[lane] * weights[lane], (items[lane] * scale - centre) * inverse);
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
    for_lanes(position, [&](int lane, Wide pull, Wide value) {
      results[lane] = (pull - value * tilt - drift) * inverse * scale;
    });
    line.write(out, position, results);
  });
}
