// Norms and variances in the dtype's own range. Each kernel reports whether that was enough, and rescales nothing.
#include <atomic>

#include "cpu/families.h"
#include "cpu/reduce.h"
#include "cpu/vector/elementary.h"
#include "cpu/vector/folds.h"

namespace rushlight::cpu::ISA {
namespace {

// Norms between this and its reciprocal have squares that a gradient can be divided by.
template <class T>
constexpr T kLongest = sizeof(T) == 4 ? 0x1p50 : 0x1p480;
// Beside a deviation that is less than this share of the mean, the mean's rounding shows.
template <class T>
constexpr T kFaintest = sizeof(T) == 4 ? 0x1p-14 : 0x1p-28;

// Underflow does not show in a sum above this, of one square for each element that goes into a result.
template <class T>
T least_total(const Array& input, Index results) {
  T count = input.numel() / std::max<Index>(results, 1);
  return std::max(count * std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon(),
                  1 / kLongest<T> / kLongest<T>);
}

// Whether `misses(offset, lanes in use)` marks no lane. Those not in use count as zeros.
template <class T>
bool none_misses(Index count, auto misses) {
  std::atomic<bool> is_clean = true;
  parallel_for(count, 2, [&](Index begin, Index end) {
    Mask<Vec<T>> missed{};
    each_vector<T>(end - begin,
                   [&](Index at, Index lanes) __attribute__((always_inline)) { missed |= misses(begin + at, lanes); });
    if (any(missed)) is_clean = false;
  });
  return is_clean;
}

// Zero and NaN are what they are at any scale.
template <class V>
RUSHLIGHT_INLINE Mask<V> is_outside(V value, Lane<V> low, Lane<V> high) {
  return ((value > 0) & (value < low)) | (value > high);
}

// The results of a reduction are alike but for dimensions of size 1.
void copy_results(const Array& out, const Array& from) {
  check_form(out, out.dtype, out.numel() == from.numel() ? DimSpan(out.shape) : DimSpan(from.shape));
  cast_loop(out.dtype, from.dtype)(out.data, from.data, from.numel());
}

bool is_in_range(const Array& values, double low, double high) {
  bool is_clean;
  dispatch(kFloats, values.dtype, [&]<class T>() {
    const T* data = elements<T>(values, values.numel());
    is_clean = none_misses<T>(values.numel(), [&](Index at, Index lanes) {
      return is_outside(math::abs(load_some(data + at, lanes)), low, high);
    });
  });
  return is_clean;
}

bool norm(const Array& out, const Array& length, const Array& scale, const Array& input, const Dims& dims,
          Index order) {
  reduce(sum_of_powers(order, length.dtype), length.dtype, length, {&input, 1}, dims, nullptr);
  bool is_clean;
  dispatch(kFloats, length.dtype, [&]<class T>() {
    Index count = length.numel();
    T *lengths = elements<T>(length, count), *scales = elements<T>(scale, count);
    T shortest = std::sqrt(least_total<T>(input, count));
    is_clean = none_misses<T>(count, [=](Index at, Index lanes) __attribute__((always_inline)) {
      Vec<T> total = load_some(lengths + at, lanes), root = order == 1 ? total : square_root(total);
      store_some(lengths + at, root, lanes);
      store_some(scales + at, splat<Vec<T>>(1), lanes);
      return is_outside(root, shortest, kLongest<T>);
    });
  });
  copy_results(out, length);
  return is_clean;
}

bool spread(const Array& out, const Array& centre, const Array& deviation, const Array& scale, const Array& input,
            const Dims& dims, double freedom, bool takes_root) {
  DType dtype = centre.dtype;
  reduce(Reduction::kSum, centre, {&input, 1}, dims, nullptr, true);
  Program gap{.dtype = dtype, .outputs = 1, .inputs = 2, .work_each = 1, .is_one_loop = true};
  gap.steps.push_back({find_loop("sub", dtype), 0, {1, 2}});
  const Array operands[] = {input, centre};
  reduce(sum_of_powers(2, dtype), dtype, deviation, operands, dims, &gap);
  bool is_clean;
  dispatch(kFloats, dtype, [&]<class T>() {
    Index count = centre.numel();
    T *centres = elements<T>(centre, count), *deviations = elements<T>(deviation, count);
    T *scales = elements<T>(scale, count), divisor = freedom, least = least_total<T>(input, count);
    Scratch memory(count * sizeof(T));
    is_clean = none_misses<T>(count, [=, results = memory.as<T>()](Index at, Index lanes) {
      Vec<T> total = load_some(deviations + at, lanes), variance = total / divisor, root = square_root(variance);
      store_some(results + at, takes_root ? root : variance, lanes);
      store_some(deviations + at, root, lanes);
      store_some(scales + at, splat<Vec<T>>(1), lanes);
      return is_outside(total, least, kLongest<T> * kLongest<T>) |
             ((total > 0) & (root < math::abs(load_some(centres + at, lanes)) * kFaintest<T>));
    });
    copy_results(out, {memory.as(), dtype, centre.shape, centre.strides});
  });
  return is_clean;
}

}  // namespace

RUSHLIGHT_KERNELS(norms) {
  def_replayable<is_in_range>(module, "is_in_range");
  def_replayable<norm>(module, "norm");
  def_replayable<spread>(module, "spread");
}

}  // namespace rushlight::cpu::ISA
