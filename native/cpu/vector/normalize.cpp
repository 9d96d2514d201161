// Normalisation by mean and variance, forward and backward. One form covers layers, groups, instances and batches.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/plan.h"
#include "cpu/threads.h"
#include "cpu/vector/folds.h"

namespace rushlight::cpu::ISA {
namespace {

// The totals of some `factor`, and of `factor * deviation`.
struct Sums {
  double plain = 0, product = 0;
  void add(Sums other, double scale = 1) { plain += other.plain * scale, product += other.product * scale; }
};

template <class V>
struct Term {
  V factor, deviation;
};

// Totals `term(offset, lanes in use)` over runs `pitch` apart. Only short stretches are added up in T.
template <class T>
RUSHLIGHT_INLINE Sums sum_runs(Index runs, Index pitch, Index length, auto term) {
  constexpr Index kChains = 4, kStretch = 2048;
  Index runs_at_once = runs == 1 || length >= kStretch ? 1 : std::min<Index>(32, kStretch / length);
  Sums sums;
  for (Index first_run = 0; first_run < runs; first_run += runs_at_once) {
    for (Index first = 0; first < length; first += kStretch) {
      Vec<T> plain[kChains] = {}, product[kChains] = {};
      auto add = [&](Index chain, Index at, Index lanes) __attribute__((always_inline)) {
        auto [factor, deviation] = term(at, lanes);
        plain[chain] += factor;
        product[chain] = multiply_add(factor, deviation, product[chain]);
      };
      for (Index run = first_run; run < std::min(runs, first_run + runs_at_once); ++run) {
        Index at = run * pitch + first, end = at + std::min(kStretch, length - first);
        for (; at + kChains * kLanes<T> <= end; at += kChains * kLanes<T>)
#pragma GCC unroll 4
          for (Index chain = 0; chain < kChains; ++chain) add(chain, at + chain * kLanes<T>, kLanes<T>);
        for (; at < end; at += kLanes<T>) add(0, at, end - at);
      }
      sums.add({fold_lanes((plain[0] + plain[1]) + (plain[2] + plain[3]), Sum{}),
                fold_lanes((product[0] + product[1]) + (product[2] + product[3]), Sum{})});
    }
  }
  return sums;
}

// Both directions write `(input * scale - centre) * slope + shift`, and the backward one adds `grad * gain`.
template <class T>
struct Affine {
  T scale, centre, slope, shift, gain;
};

// The rows of the moments. The last two are the mean and one over the deviation of the elements times the scale.
enum Moment { kMean, kVariance, kScale, kCentre, kInverse, kMoments };

// The elements lie as [samples, rows, channels, inner]. A set, which shares its moments, is one group of channels in
// one sample.
struct Form {
  Form(const Dims& sizes, double eps, bool centres, bool measures) : eps(eps), centres(centres), measures(measures) {
    if (sizes.size() != 5 || std::ranges::min(sizes) < 1 || sizes[2] % sizes[4])
      fail(PyExc_RuntimeError, "the kernel cannot normalise in the form ", sizes);
    samples = sizes[0], rows = sizes[1], channels = sizes[2], inner = sizes[3], groups = sizes[4];
    sets = samples * groups, width = channels / groups, pitch = channels * inner, count = rows * width * inner;
    fraction = 1.0 / count;
  }
  double eps, fraction;
  bool centres, measures;
  Index samples, rows, channels, inner, groups, sets, width, pitch, count;
};

template <class T, bool kBackward>
struct Pass : Form {
  using V = Vec<T>;
  T *out, *moments;
  const T *input, *weight, *bias, *grad;
  // Backward: for each part of the samples, the gradients of the weight and then of the bias.
  T* parts = nullptr;

  bool is_by_lines() const { return rows == 1 && inner == 1; }
  Index samples_in_part() const { return is_by_lines() ? std::max<Index>(16, ceil_div(samples, 128)) : 1; }
  T weight_of(Index channel) const { return weight ? weight[channel] : 1; }
  T& moment(Moment row, Index set) const { return moments[row * sets + set]; }

  void run() const {
    if (is_by_lines()) by_lines();
    else if (inner < 4 * std::min<Index>(rows - 1, 16)) by_columns();
    else by_runs();
  }

  // Takes sums around the mean as it stands. Returns false if that was so far off that the variance has cancelled.
  bool finish_moments(Index set, Sums sums) const {
    double offset = centres ? sums.plain * fraction : 0, variance = sums.product * fraction - offset * offset;
    moment(kMean, set) += offset;
    moment(kVariance, set) = std::max(variance, 0.0);
    return !centres || (offset * offset <= 4 * variance && std::isfinite(variance));
  }

  // Fills in the rest of a set's moments from its mean and variance.
  void complete(Index set) const {
    // Within this, the backward pass can divide by the variance.
    constexpr double kLimit = sizeof(T) == 4 ? 0x1p60 : 0x1p600;
    double square = moment(kVariance, set) + eps;
    moment(kScale, set) = 1, moment(kCentre, set) = moment(kMean, set);
    moment(kInverse, set) = 1 / std::sqrt(static_cast<T>(square));
    if (measures && !(square > 1 / kLimit && square < kLimit)) [[unlikely]]
      measure_rescaled(set);
  }

  // Measures a set whose squares leave the range, by a power of two that brings its largest element near 1.
  [[gnu::noinline]] void measure_rescaled(Index set) const {
    const T* first = input + set / groups * rows * pitch + set % groups * width * inner;
    auto fold = [&](auto combine) {
      double total = 0;
      for (Index row = 0; row < rows; ++row)
        for (T value : std::span(first + row * pitch, width * inner)) total = combine(total, value);
      return total;
    };
    double peak = fold([](double most, double value) { return Max{}(most, std::abs(value)); });
    if (peak == 0 || !std::isfinite(peak)) return;
    constexpr int kReach = std::numeric_limits<T>::max_exponent - 2;
    double scale = std::ldexp(1.0, -std::clamp(std::ilogb(std::max(peak, std::sqrt(eps))), -kReach, kReach));
    // Starting from one of the elements makes the mean of equal ones exact.
    double centre = centres ? *first * scale : 0;
    if (centres) centre += fold([&](double total, double value) { return total + (value * scale - centre); }) / count;
    double variance = fraction * fold([&](double total, double value) {
                        return total + (value * scale - centre) * (value * scale - centre);
                      });
    moment(kMean, set) = centre / scale, moment(kVariance, set) = variance / scale / scale;
    // Without a variance only `eps` is left, which scaling could turn into zero.
    if (variance == 0) centre /= std::exchange(scale, 1);
    moment(kScale, set) = scale, moment(kCentre, set) = centre;
    moment(kInverse, set) = 1 / std::sqrt(variance + eps * scale * scale);
  }

  // The forward pass takes its sums before there is a scale.
  T centre_of(Index set) const { return moment(kBackward ? kCentre : kMean, set); }
  T scale_of(Index set) const { return kBackward ? moment(kScale, set) : 1; }

  RUSHLIGHT_INLINE Term<V> term(Index at, Index lanes, V scale, V centre) const {
    V value = load_some(input + at, lanes);
    V deviation = kBackward ? multiply_add(value, scale, -centre) : value - centre;
    if (lanes < kLanes<T>) deviation = first_lanes<V>(lanes) ? deviation : V{};
    return {kBackward ? load_some(grad + at, lanes) : deviation, deviation};
  }

  [[gnu::noinline]] Sums sum(Index set, Index first, Index length) const {
    return sum_runs<T>(rows, pitch, length,
                       [&, scale = splat<V>(scale_of(set)), centre = splat<V>(centre_of(set))](Index at, Index lanes)
                           __attribute__((always_inline)) { return term(first + at, lanes, scale, centre); });
  }

  void measure(Index set, Index first) const {
    if (measures) {
      moment(kMean, set) = 0;
      if (!finish_moments(set, sum(set, first, width * inner))) finish_moments(set, sum(set, first, width * inner));
    }
    complete(set);
  }

  // Before the weight and the bias. Backward, `weighted` holds the set's sums of the gradient times the weight.
  Affine<T> affine_of(Index set, Sums weighted) const {
    T scale = moment(kScale, set), centre = moment(kCentre, set), inverse = moment(kInverse, set);
    if (!kBackward) return {scale, centre, inverse, 0, 0};
    if (!measures) return {1, 0, 0, 0, inverse};
    double share = -inverse * fraction * scale;
    return {scale, centre, static_cast<T>(weighted.product * inverse * inverse * share),
            static_cast<T>(centres ? weighted.plain * share : 0), inverse * scale};
  }

  // Calls `use(channel, its affine map)` for a set's channels. Only the backward pass asks for `sums_of(channel)`.
  void for_each_channel(Index sample, Index group, auto sums_of, auto use) const {
    Index set = sample * groups + group, first = group * width;
    Sums weighted;
    if constexpr (kBackward) {
      T *part = parts + sample * 2 * channels, inverse = moment(kInverse, set);
      for (Index channel = first; channel < first + width; ++channel) {
        Sums sums = sums_of(channel);
        weighted.add(sums, weight_of(channel));
        part[channel] = sums.product * inverse, part[channels + channel] = sums.plain;
      }
    }
    Affine<T> shared = affine_of(set, weighted);
    for (Index channel = first; channel < first + width; ++channel) {
      Affine<T> own = shared;
      (kBackward ? own.gain : own.slope) *= weight_of(channel);
      if (bias) own.shift = bias[channel];
      use(channel, own);
    }
  }

  RUSHLIGHT_INLINE void write(Index at, Index lanes, Affine<V> map) const {
    V value = multiply_add(multiply_add(load_some(input + at, lanes), map.scale, -map.centre), map.slope, map.shift);
    store_some(out + at, kBackward ? multiply_add(load_some(grad + at, lanes), map.gain, value) : value, lanes);
  }

  // Writes one run. `map(offset, lanes in use)` gives vectors of coefficients.
  RUSHLIGHT_INLINE void apply(Index first, Index length, auto map) const {
    if (!out) return;
    // Stores cannot alias a copy, so its pointers stay in registers.
    each_vector<T>(length, [=, own = *this](Index at, Index lanes)
                               __attribute__((always_inline)) { own.write(first + at, lanes, map(at, lanes)); });
  }

  static Affine<V> spread(Affine<T> map) {
    return {splat<V>(map.scale), splat<V>(map.centre), splat<V>(map.slope), splat<V>(map.shift), splat<V>(map.gain)};
  }

  // Each channel has long runs, with the lanes along them.
  void by_runs() const {
    parallel_for(sets, 3 * count + 64, [&](Index begin, Index end) {
      for (Index set = begin; set < end; ++set) {
        Index sample = set / groups * rows * pitch;
        if (!kBackward) measure(set, sample + set % groups * width * inner);
        for_each_channel(
            set / groups, set % groups, [&](Index channel) { return sum(set, sample + channel * inner, inner); },
            [&](Index channel, Affine<T> map) {
              for (Index row = 0; row < rows; ++row)
                apply(sample + row * pitch + channel * inner, inner,
                      [maps = spread(map)](Index, Index) { return maps; });
            });
      }
    });
  }

  // A set is one run, with a weight for each element.
  void by_lines() const {
    Index step = (kBackward ? samples_in_part() : 1) * groups;
    parallel_for(ceil_div(sets, step), step * (3 * count + 64), [&](Index begin, Index end) {
      if (kBackward) std::fill(parts + begin * 2 * channels, parts + end * 2 * channels, T{});
      for (Index set = begin * step; set < std::min(end * step, sets); ++set)
        line(set, groups == 1 ? 0 : set % groups * width, kBackward ? parts + set / step * 2 * channels : nullptr);
    });
  }

  void line(Index set, Index channel, T* part) const {
    auto weights = [from = weight, channel](Index at, Index lanes) __attribute__((always_inline)) {
      return from ? load_some(from + channel + at, lanes) : splat<V>(1);
    };
    Sums weighted;
    if constexpr (kBackward) {
      V scale = splat<V>(scale_of(set)), centre = splat<V>(centre_of(set)), inverse = splat<V>(moment(kInverse, set));
      T *of_weight = part + channel, *of_bias = of_weight + channels;
      weighted = sum_runs<T>(1, 0, width, [=, own = *this](Index at, Index lanes) __attribute__((always_inline)) {
        auto [incoming, deviation] = own.term(set * own.width + at, lanes, scale, centre);
        store_some(of_weight + at, multiply_add(incoming, deviation * inverse, load_some(of_weight + at, lanes)),
                   lanes);
        store_some(of_bias + at, incoming + load_some(of_bias + at, lanes), lanes);
        return Term<V>{incoming * weights(at, lanes), deviation};
      });
    } else {
      measure(set, set * width);
    }
    Affine<V> shared = spread(affine_of(set, weighted));
    apply(set * width, width, [=, shifts = bias](Index at, Index lanes) __attribute__((always_inline)) {
      Affine<V> own = shared;
      (kBackward ? own.gain : own.slope) *= weights(at, lanes);
      if (!kBackward && shifts) own.shift = load_some(shifts + channel + at, lanes);
      return own;
    });
  }

  // Rows of columns. `maps` and `totals` have a padded row for each coefficient and each kind of sum.
  struct Tile {
    Index first, rows, columns, padded;
    const T* maps;
    T* totals;
  };

  // Calls `visit(first row, end row, column, lanes in use)`. A few rows share what a column keeps in registers.
  RUSHLIGHT_INLINE static void each_stack(Tile tile, auto visit) {
    constexpr Index kStack = 4;
    for (Index row = 0; row < tile.rows; row += kStack)
      each_vector<T>(tile.columns, [&](Index at, Index lanes) __attribute__((always_inline)) {
        visit(row, std::min(row + kStack, tile.rows), at, lanes);
      });
  }

  [[gnu::noinline]] static void sum_tile(Pass pass, Tile tile) {
    T *plains = tile.totals, *products = plains + tile.padded;
    for (T* totals : {plains, products}) std::fill_n(totals, round_up(tile.columns, kLanes<T>), T{});
    each_stack(tile, [&](Index row, Index end, Index at, Index lanes) __attribute__((always_inline)) {
      V scale = load(tile.maps + at), centre = load(tile.maps + tile.padded + at);
      V plain = load(plains + at), product = load(products + at);
      for (; row < end; ++row) {
        auto [factor, deviation] = pass.term(tile.first + row * pass.pitch + at, lanes, scale, centre);
        plain += factor, product = multiply_add(factor, deviation, product);
      }
      store(plains + at, plain), store(products + at, product);
    });
  }

  [[gnu::noinline]] static void apply_tile(Pass pass, Tile tile) {
    each_stack(tile, [&](Index row, Index end, Index at, Index lanes) __attribute__((always_inline)) {
      auto coefficient = [&](Index which) { return load(tile.maps + which * tile.padded + at); };
      Affine<V> map{coefficient(0), coefficient(1), coefficient(2), coefficient(3), coefficient(4)};
      for (; row < end; ++row) pass.write(tile.first + row * pass.pitch + at, lanes, map);
    });
  }

  // The channels lie side by side in many rows, with the lanes across them.
  void by_columns() const {
    constexpr Index kHeight = 128, kBreadth = 1024, kCoefficients = sizeof(Affine<T>) / sizeof(T);
    Index padded = round_up(pitch, kLanes<T>), bands = ceil_div(rows, kHeight), across = ceil_div(pitch, kBreadth);
    Scratch map_memory(samples * kCoefficients * padded * sizeof(T)),
        sum_memory(samples * bands * 2 * padded * sizeof(T));
    T *maps = map_memory.as<T>(), *totals = sum_memory.as<T>();
    std::fill_n(maps, samples * kCoefficients * padded, T{});
    auto set_map = [&](Index sample, Index channel, Affine<T> map) {
      T* to = maps + sample * kCoefficients * padded + channel * inner;
      for (T coefficient : {map.scale, map.centre, map.slope, map.shift, map.gain})
        std::fill_n(std::exchange(to, to + padded), inner, coefficient);
    };
    auto for_each_tile = [&](void (*visit)(Pass, Tile)) {
      parallel_for(
          samples * bands * across, std::min(kHeight, rows) * std::min(kBreadth, padded), [&](Index begin, Index end) {
            for (Index task = begin; task < end; ++task) {
              Index band = task / across, sample = band / bands, row = band % bands * kHeight,
                    column = task % across * kBreadth;
              visit(*this, {(sample * rows + row) * pitch + column, std::min(kHeight, rows - row),
                            std::min(kBreadth, pitch - column), padded, maps + sample * kCoefficients * padded + column,
                            totals + band * 2 * padded + column});
            }
          });
    };
    std::vector<Sums> sums(samples * channels);
    auto sum_channels = [&] {
      for (Index sample = 0; sample < samples; ++sample) {
        for (Index group = 0; group < groups; ++group) {
          T* to = maps + sample * kCoefficients * padded + group * width * inner;
          if (kBackward) std::fill_n(to, width * inner, scale_of(sample * groups + group));
          std::fill_n(to + padded, width * inner, centre_of(sample * groups + group));
        }
      }
      for_each_tile(sum_tile);
      std::ranges::fill(sums, Sums{});
      for (Index band = 0; band < samples * bands; ++band) {
        Sums* to = &sums[band / bands * channels];
        const T* from = totals + band * 2 * padded;
        for (Index at = 0; at < inner; ++at)
          for (Index channel = 0; channel < channels; ++channel)
            to[channel].add({from[channel * inner + at], from[padded + channel * inner + at]});
      }
    };
    auto finish_all_moments = [&] {
      sum_channels();
      bool is_precise = true;
      for (Index set = 0; set < sets; ++set) {
        Sums total;
        for (Index at = 0; at < width; ++at) total.add(sums[set * width + at]);
        is_precise &= finish_moments(set, total);
      }
      return is_precise;
    };

    if (kBackward) {
      sum_channels();
    } else if (measures) {
      std::fill_n(&moment(kMean, 0), sets, T{});
      if (!finish_all_moments()) finish_all_moments();
    }
    for (Index set = 0; set < sets && !kBackward; ++set) complete(set);
    for (Index sample = 0; sample < samples; ++sample)
      for (Index group = 0; group < groups; ++group)
        for_each_channel(
            sample, group, [&](Index channel) { return sums[sample * channels + channel]; },
            [&](Index channel, Affine<T> map) { set_map(sample, channel, map); });
    if (out) for_each_tile(apply_tile);
  }
};

// Lines of short floats are widened a few at a time, and so are parameters that are short too.
template <class Stored>
void normalize_short_lines(const Form& form, const Array& out, float* moments, const Array& input, const Maybe& weight,
                           const Maybe& bias) {
  if (form.pitch != form.channels || form.rows != 1)
    fail(PyExc_RuntimeError, "the kernel takes short floats only in lines");
  Index length = form.channels, total = form.samples * length, height = std::max<Index>(kTileArea / length, 1);
  Stored* results = elements<Stored>(out, total);
  const Stored* values = elements<Stored>(input, total);
  CastLoop widen = cast_loop(DType::Float32, input.dtype), narrow = cast_loop(input.dtype, DType::Float32);
  Scratch parameters(2 * length * sizeof(float));
  auto widened = [&](const Maybe& parameter, float* to) {
    if (!parameter || parameter->dtype != input.dtype) return elements<float>(parameter, length);
    return widen(to, elements<Stored>(parameter, length), length), to;
  };
  const float *weights = widened(weight, parameters.as<float>()),
              *shifts = widened(bias, parameters.as<float>() + length);
  parallel_for(form.samples, 4 * length + 64, [&](Index begin, Index end) {
    Scratch memory(height * length * sizeof(float));
    float* lines = memory.as<float>();
    for (Index first = begin; first < end; first += height) {
      Index count = std::min(height, end - first);
      Pass<float, false> pass{form, lines, moments + first * form.groups, lines, weights, shifts, nullptr};
      widen(lines, values + first * length, count * length);
      for (Index set = 0; set < count * form.groups; ++set) pass.line(set, set % form.groups * form.width, nullptr);
      narrow(results + first * length, lines, count * length);
    }
  });
}

void normalize(const Array& out, const Array& moments, const Array& input, const Maybe& weight, const Maybe& bias,
               const Dims& sizes, double eps, bool centres, bool measures) {
  Form form(sizes, eps, centres, measures);
  if (input.dtype == dtype_of<BFloat16> || input.dtype == dtype_of<Half>) {
    auto run = input.dtype == dtype_of<Half> ? normalize_short_lines<Half> : normalize_short_lines<BFloat16>;
    return run(form, out, elements<float>(moments, kMoments * form.sets), input, weight, bias);
  }
  dispatch(kFloats, input.dtype, [&]<class T>() {
    Index total = form.sets * form.count;
    Pass<T, false>{form,
                   elements<T>(out, total),
                   elements<T>(moments, kMoments * form.sets),
                   elements<T>(input, total),
                   elements<T>(weight, form.channels),
                   elements<T>(bias, form.channels),
                   nullptr}
        .run();
  });
}

void normalize_backward(const Maybe& out, const Array& affine_out, const Array& grad, const Array& moments,
                        const Array& input, const Maybe& weight, const Dims& sizes, double eps, bool centres,
                        bool measures) {
  Form form(sizes, eps, centres, measures);
  dispatch(kFloats, input.dtype, [&]<class T>() {
    Index total = form.sets * form.count, length = 2 * form.channels;
    Pass<T, true> pass{form,
                       elements<T>(out, total),
                       elements<T>(moments, kMoments * form.sets),
                       elements<T>(input, total),
                       elements<T>(weight, form.channels),
                       nullptr,
                       elements<T>(grad, total)};
    T* sums = elements<T>(affine_out, length);
    Index parts = ceil_div(form.samples, pass.samples_in_part());
    Scratch memory(parts * length * sizeof(T));
    pass.parts = memory.as<T>();
    pass.run();
    for (Index gap = 1; gap < parts; gap *= 2)
      for (T* part = pass.parts; part < pass.parts + (parts - gap) * length; part += 2 * gap * length)
        for (Index at = 0; at < length; ++at) part[at] += part[gap * length + at];
    std::copy_n(pass.parts, length, sums);
  });
}

}  // namespace

RUSHLIGHT_KERNELS(normalize) {
  def_replayable<normalize>(module, "normalize");
  module.def<normalize_backward>("normalize_backward");
}

}  // namespace rushlight::cpu::ISA
