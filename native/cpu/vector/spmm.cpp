// Sparse matrices by dense ones (SpMM and SpMV), and dense products sampled at a sparse pattern (SDDMM).
#include "cpu/families.h"
#include "cpu/sparse.h"
#include "cpu/vector/conversions.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr auto kFactorTypes = kFloats + TypeList<Half, BFloat16, int64_t>{};
constexpr Index kLookAhead = 12;
// The most vectors of a row's result that are kept in registers.
constexpr int kWidestStrip = 8;

template <class Stored>
using Sum = std::conditional_t<ShortFloat<Stored>, float, Stored>;

// A chunk of indices, as the offsets of the rows that they name. Past its end it names the first row, for prefetching.
struct Offsets {
  RUSHLIGHT_INLINE Offsets(const Indices& indices, Index first, Index count, Index width) : source(indices) {
    indices.read(items, first, count);
    if (width != 1)
      for (Index at = 0; at < count; ++at) items[at] *= width;
    std::fill_n(items + count, 2 * kLookAhead, 0);
  }
  Index operator[](Index at) const { return items[at]; }

  const Indices& source;
  Index items[kSparseChunk + 2 * kLookAhead];
};

RUSHLIGHT_INLINE void prefetch(const auto* row, Index count) {
  for (Index at = 0; at < count; at += 64 / sizeof *row) __builtin_prefetch(row + at);
}

// Vectors have their lanes summed several at a time, which shares the shuffles.
template <class T>
constexpr int kGroup = std::min(kLanes<T>, 4);

template <class T>
RUSHLIGHT_INLINE void store_lane_sums(T* out, const Vec<T> (&vectors)[kGroup<T>], Index count) {
  auto add_neighbours = [](Vec<T> a, Vec<T> b) {
    return shuffle(a, b, [](int at) { return 2 * at; }) + shuffle(a, b, [](int at) { return 2 * at + 1; });
  };
  Vec<T> sums = add_neighbours(vectors[0], vectors[1]);
  if constexpr (kGroup<T> == 4) sums = add_neighbours(sums, add_neighbours(vectors[2], vectors[3]));
  for (int lanes = kLanes<T>; lanes > kGroup<T>; lanes /= 2) sums = add_neighbours(sums, sums);
  store_some(out, sums, std::min<Index>(count, kGroup<T>));
}

// Some neighbouring columns, as whole vectors of which the last may overlap the one before. With no vectors, it stands
// for fewer columns than one has.
template <class T, int kVectors>
struct Strip {
  static constexpr int kCount = std::max(kVectors, 1);
  Index size;

  RUSHLIGHT_INLINE Index offset(int vector) const {
    return vector + 1 < kVectors ? vector * kLanes<T> : size - kLanes<T>;
  }
  RUSHLIGHT_INLINE auto load(const auto* row, int vector) const {
    if constexpr (kVectors) return load_wide(row + offset(vector));
    else return load_some_wide(row, size);
  }
  template <class U>
  RUSHLIGHT_INLINE void store(U* row, int vector, Vec<U> value) const {
    if constexpr (kVectors) ISA::store(row + offset(vector), value);
    else store_some(row, value, size);
  }
  RUSHLIGHT_INLINE void for_each(auto visit) const {
#pragma GCC unroll 8
    for (int vector = 0; vector < kCount; ++vector) visit(vector);
  }
};

// Calls `visit(column, strip)` on strips that cover a row without overlapping.
template <class T, int kWidest>
RUSHLIGHT_INLINE void for_each_strip(Index width, auto visit) {
  for (Index column = 0, size; column < width; column += size) {
    Index left = width - column;
    size = left <= kWidest * kLanes<T> ? left : std::min<Index>(left / kLanes<T> - 1, kWidest) * kLanes<T>;
    Index vectors = size < kLanes<T> ? 0 : ceil_div(size, kLanes<T>);
    [&]<int... kVectors>(std::integer_sequence<int, kVectors...>) {
      ((vectors == kVectors ? visit(column, Strip<T, kVectors>{size}) : void()), ...);
    }(std::make_integer_sequence<int, kWidest + 1>{});
    if (column && column % (1024 * kLanes<T>) == 0) poll_signals();
  }
}

// The arguments of a product, for one chunk of its rows. `values` starts at the chunk's first entry.
template <class Stored, class T = Sum<Stored>>
struct RowProduct {
  const RowChunk& chunk;
  const Offsets& columns;
  const T* values;
  Index width;
  T zero;

  template <int kVectors>
  [[gnu::noinline]] void sum(T* out, const Stored* dense, Strip<T, kVectors> strip) const {
    using V = Vec<T>;
    auto [first_row, rows, starts, continues] = chunk;
    const Index *offsets = columns.items, first = chunk.first(), pitch = width;
    const T* scales = values;
    V zeros = splat<V>(zero);
    for (Index row = 0, at = 0; row < rows; ++row, out += pitch) {
      V sums[strip.kCount];
      strip.for_each([&](int vector) { sums[vector] = zeros; });
      for (Index end = starts[row + 1] - first; at < end; ++at) {
        prefetch(dense + offsets[at + kLookAhead], strip.kCount * kLanes<T>);
        const Stored* from = dense + offsets[at];
        V scale = splat<V>(scales[at]);
        strip.for_each([&](int vector) { sums[vector] = multiply_add(scale, strip.load(from, vector), sums[vector]); });
      }
      if (continues) strip.for_each([&](int vector) { sums[vector] += strip.load(out, vector); });
      // A narrow row may spill into the next ones, which are yet to be written.
      if (!kVectors && (rows - row) * pitch >= kLanes<T>) store(out, sums[0]);
      else strip.for_each([&](int vector) { strip.store(out, vector, sums[vector]); });
    }
  }

  // All terms are formed first, so that a row shorter than a vector is summed without a branch.
  [[gnu::noinline]] void sum_for_vector(T* out, const Stored* dense) const {
    using V = Vec<T>;
    auto [first_row, rows, starts, continues] = chunk;
    Index first = chunk.first(), count = chunk.size();
    T terms[kSparseChunk + kLanes<T>];
    constexpr int kHalf = kLanes<T> / 2, kStep = std::max(kHalf, 8);
    const T* scales = values;
    const Index* offsets = columns.items;
    const char* coming = columns.source.address(first + kSparseChunk);
    Index done = 0, pitch = columns.source.address(kStep) - columns.source.address(0);
    for (; done + kStep <= count; done += kStep, coming += pitch) {
      __builtin_prefetch(scales + done + kSparseChunk);
      __builtin_prefetch(coming);
#pragma GCC unroll 8
      for (Index part = 0; part < kStep; part += kHalf) {
        Index at = done + part;
        auto elements = [=](int lane) { return convert<T>(dense[offsets[at + lane]]); };
        store(terms + at, load<T, kHalf>(scales + at) * make_lanes<Vec<T, kHalf>>(elements));
      }
    }
    for (; done < count; ++done) terms[done] = scales[done] * convert<T>(dense[columns[done]]);
    store(terms + count, V{});
    T earlier = continues ? *out : 0;
    V zeros = splat<V>(zero);
    for (Index row = 0, end = 0; row < rows; row += kGroup<T>) {
      V sums[kGroup<T>];
#pragma GCC unroll 4
      for (int member = 0; member < kGroup<T>; ++member) {
        Index at = std::exchange(end, starts[std::min(row + member + 1, rows)] - first);
        V sum = zeros;
        for (; at + kLanes<T> < end; at += kLanes<T>) sum += load(terms + at);
        sums[member] = first_lanes<V>(end - at) ? sum + load(terms + at) : sum;
      }
      store_lane_sums(out + row, sums, rows - row);
    }
    if (continues) *out += earlier;
  }
};

// Rows of a few entries, as a stencil's, leave vectors too empty to pay.
template <class Stored, class T>
[[gnu::noinline]] void sum_short_rows(T* out, RowChunk chunk, const Indices& columns, const T* values,
                                      const Stored* dense) {
  columns.one_by_one([=](auto column) {
    for (Index row = 0, at = chunk.first(); row < chunk.rows; ++row) {
      T sum = chunk.continues ? out[row] : 0;
      for (Index end = chunk.starts[row + 1]; at < end; ++at) sum += values[at] * convert<T>(dense[column(at)]);
      out[row] = sum;
    }
  });
}

template <class Stored, class T = Sum<Stored>>
void gather_rows(T* out, const RowPointers& pointers, const Indices& columns, const T* values, const Stored* dense,
                 Index width) {
  T ones[kSparseChunk];
  if (!values) std::fill_n(ones, std::min(kSparseChunk, columns.size()), 1);
  pointers.for_each_chunk(width / 4 + 4, [&](const RowChunk& chunk) {
    T* rows = out + chunk.first_row * width;
    if (width == 1 && values && columns.size() <= 6 * pointers.rows())
      return sum_short_rows(rows, chunk, columns, values, dense);
    Offsets offsets(columns, chunk.first(), chunk.size(), width);
    // A plain sum starts from -0, so that a lone term keeps its sign.
    RowProduct<Stored> product{chunk, offsets, values ? values + chunk.first() : ones, width, values ? T{0} : -T{0}};
    if (width == 1) return product.sum_for_vector(rows, dense);
    for_each_strip<T, OneOf<Stored, float, double> ? kWidestStrip : 4>(
        width, [&](Index column, auto strip) { product.sum(rows + column, dense + column, strip); });
  });
}

template <class Stored, class T = Sum<Stored>>
RUSHLIGHT_INLINE void add_scaled(T* to, const Stored* from, T value, Index width) {
  Vec<T> scale = splat<Vec<T>>(value);
  Index at = 0;
  for (; at + kLanes<T> <= width; at += kLanes<T>)
    store(to + at, multiply_add(scale, load_wide(from + at), load(to + at)));
  if (at < width)
    store_some(to + at, multiply_add(scale, load_some_wide(from + at, width - at), load_some(to + at, width - at)),
               width - at);
}

// Cuts the rows into ranges that have like numbers of entries, by a sample of those.
Dims balanced_ranges(const Indices& rows, Index ranges) {
  Dims sample(ranges > 1 ? 64 * ranges : 0, 0), bounds(ranges + 1, rows.bound());
  for (Index at = 0; at < sample.size(); ++at)
    sample[at] = std::clamp<Index>(rows.unchecked(rows.size() * at / sample.size()), 0, rows.bound());
  std::ranges::sort(sample);
  for (Index range = 0; range < ranges; ++range) bounds[range] = range ? sample[64 * range] : 0;
  return bounds;
}

// For entries in any order. Each thread owns some rows of the result, and picks their entries from all, in order.
template <class Stored, class T = Sum<Stored>>
void scatter_rows(T* out, const Indices& rows, const Indices& columns, const T* values, const Stored* dense,
                  Index width) {
  Index work = (rows.size() + rows.bound()) * (width / 4 + 2);
  Index owners = width > 1 && rows.size() ? std::clamp<Index>(work / (2 * kGrain), 1, thread_count()) : 1;
  Dims bounds = balanced_ranges(rows, owners);
  parallel_for(owners, work / owners, [&](Index begin, Index end) {
    Index low = bounds[begin] * width, size = bounds[end] * width - low;
    SignalPoll poll;
    for (Index at = 0; at < size; at += kGrain, poll.note(kGrain))
      std::fill_n(out + low + at, std::min(kGrain, size - at), 0);
    for_each_chunk(0, rows.size(), [&](Index first, Index count) {
      Offsets to(rows, first, count, width), from(columns, first, count, width);
      const T* scales = values + first;
      if (width == 1) {
        for (Index at = 0; at < count; ++at) out[to[at]] += scales[at] * convert<T>(dense[from[at]]);
        return;
      }
      uint16_t own[kSparseChunk + kLookAhead];
      Index found = 0, fetched = std::min<Index>(width, 512 / sizeof(T));
      for (Index at = 0; at < count; ++at) {
        own[found] = at;
        found += static_cast<uint64_t>(to[at] - low) < static_cast<uint64_t>(size);
      }
      std::fill_n(own + found, kLookAhead, count);
      for (Index at = 0; at < found; ++at) {
        prefetch(out + to[own[at + kLookAhead]], fetched);
        prefetch(dense + from[own[at + kLookAhead]], fetched);
        add_scaled(out + to[own[at]], dense + from[own[at]], scales[own[at]], width);
      }
      poll.note(found * width);
    });
  });
}

// Returns the width.
Index check_product(const Array& out, const Array& dense) {
  check_matrix(out);
  check_matrix(dense);
  check_form(out, computed_as(dense.dtype), Dims{out.shape[0], dense.shape[1]});
  return out.shape[1];
}

RowPointers pointers_of(const Array& out, const Array& pointers, const Array& columns) {
  if (pointers.numel() != out.shape[0] + 1)
    fail(PyExc_RuntimeError, "expected ", out.shape[0] + 1, " compressed indices, got ", pointers.numel());
  return {pointers, columns.numel()};
}

void multiply_compressed(const Array& out, const Array& pointers, const Array& columns, const Maybe& values,
                         const Array& dense) {
  Index width = check_product(out, dense);
  dispatch(kFactorTypes, dense.dtype, [&]<class Stored>() {
    using T = Sum<Stored>;
    gather_rows(out.as<T>(), pointers_of(out, pointers, columns), Indices(columns, dense.shape[0]),
                elements<T>(values, columns.numel()), dense.as<Stored>(), width);
  });
}

void multiply_scattered(const Array& out, const Array& rows, const Array& columns, const Array& values,
                        const Array& dense) {
  Index width = check_product(out, dense);
  check_form(columns, columns.dtype, rows.shape);
  dispatch(kFactorTypes, dense.dtype, [&]<class Stored>() {
    using T = Sum<Stored>;
    scatter_rows(out.as<T>(), Indices(rows, out.shape[0]), Indices(columns, dense.shape[0]),
                 elements<T>(values, rows.numel()), dense.as<Stored>(), width);
  });
}

// As `RowProduct::sum`. `winners` gets the position of each largest term in the chunk, or -1 if an earlier one stands.
template <class T, int kVectors>
[[gnu::noinline]] void keep_largest(T* out, Lane<Mask<Vec<T>>>* winners, const T* dense, Strip<T, kVectors> strip,
                                    const Offsets& columns, const T* values, T sign, Index begin, Index end,
                                    bool continues) {
  using V = Vec<T>;
  V best[strip.kCount];
  Mask<V> places[strip.kCount];
  strip.for_each([&](int vector) {
    best[vector] = continues ? strip.load(out, vector) * sign : splat<V>(begin < end ? -INFINITY : 0 * sign);
    places[vector] = splat<Mask<V>>(continues || begin == end ? -1 : begin);
  });
  for (Index at = begin; at < end; ++at) {
    prefetch(dense + columns[at + kLookAhead], strip.kCount * kLanes<T>);
    V scale = splat<V>(values[at] * sign);
    strip.for_each([&](int vector) {
      V term = scale * strip.load(dense + columns[at], vector);
      Mask<V> wins = (term > best[vector]) | (term != term);
      best[vector] = wins ? term : best[vector];
      places[vector] = wins ? splat<Mask<V>>(at) : places[vector];
    });
  }
  strip.for_each([&](int vector) {
    strip.store(out, vector, best[vector] * sign);
    strip.store(winners, vector, places[vector]);
  });
}

void find_extreme_terms(const Array& out, const Maybe& winners, const Array& pointers, const Array& columns,
                        const Array& values, const Array& dense, bool largest) {
  Index width = check_product(out, dense), *entries = elements<Index>(winners, out.numel());
  Indices named(columns, dense.shape[0]);
  dispatch(kFloats, dense.dtype, [&]<class T>() {
    const T* scales = elements<T>(values, named.size());
    pointers_of(out, pointers, columns).for_each_chunk(width / 2 + 3, [&](const RowChunk& chunk) {
      Index first = chunk.first();
      Offsets offsets(named, first, chunk.size(), width);
      for_each_strip<T, 4>(width, [&](Index column, auto strip) {
        for (Index row = 0; row < chunk.rows; ++row) {
          Lane<Mask<Vec<T>>> places[4 * kLanes<T>];
          Index start = (chunk.first_row + row) * width + column;
          keep_largest(out.as<T>() + start, places, dense.as<T>() + column, strip, offsets, scales + first,
                       T(largest ? 1 : -1), chunk.starts[row] - first, chunk.starts[row + 1] - first, chunk.continues);
          for (Index at = 0; entries && at < strip.size; ++at)
            entries[start + at] = places[at] >= 0 ? first + places[at] : chunk.continues ? entries[start + at] : -1;
        }
      });
    });
  });
}

template <class Stored, class T = Sum<Stored>>
[[gnu::noinline]] void dot_rows(T* out, const Stored* left, const Offsets& rows, const Stored* right,
                                const Offsets& columns, Index count, Index width) {
  using V = Vec<T>;
  for (Index first = 0; first < count; first += kGroup<T>) {
    V sums[kGroup<T>] = {};
    auto add_terms = [&](Index at, auto read) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int entry = 0; entry < kGroup<T>; ++entry) {
        __builtin_prefetch(right + columns[first + entry + kLookAhead] + at);
        sums[entry] =
            multiply_add(read(left + rows[first + entry] + at), read(right + columns[first + entry] + at), sums[entry]);
      }
    };
    Index at = 0;
    for (; at + kLanes<T> <= width; at += kLanes<T>) add_terms(at, [](const Stored* from) { return load_wide(from); });
    if (at < width) add_terms(at, [=](const Stored* from) { return load_some_wide(from, width - at); });
    store_lane_sums(out + first, sums, count - first);
  }
}

void sample_product(const Array& out, const Array& rows, const Array& columns, const Array& left, const Array& right) {
  check_matrix(left);
  check_matrix(right);
  Index width = left.shape[1];
  check_form(right, left.dtype, Dims{right.shape[0], width});
  check_form(columns, columns.dtype, rows.shape);
  Indices of_left(rows, left.shape[0]), of_right(columns, right.shape[0]);
  dispatch(kFactorTypes, left.dtype, [&]<class Stored>() {
    using T = Sum<Stored>;
    T* dots = elements<T>(out, of_left.size());
    parallel_for(of_left.size(), width / 4 + 4, [&](Index begin, Index end) {
      for_each_chunk(begin, end, [&, width](Index first, Index count) {
        Offsets row(of_left, first, count, width), column(of_right, first, count, width);
        const Stored *a = left.as<Stored>(), *b = right.as<Stored>();
        T* to = dots + first;
        if (width > 1) return dot_rows(to, a, row, b, column, count, width);
        for (Index at = 0; at < count; ++at) to[at] = width ? convert<T>(a[row[at]]) * convert<T>(b[column[at]]) : 0;
      });
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(spmm) {
  module.def<multiply_compressed>("multiply_compressed");
  module.def<multiply_scattered>("multiply_scattered");
  module.def<find_extreme_terms>("find_extreme_terms");
  module.def<sample_product>("sample_product");
}

}  // namespace rushlight::cpu::ISA
