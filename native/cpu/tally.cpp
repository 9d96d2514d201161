// Counts into bins. Several times faster than a scatter, which has to allow for any layout.
#include "cpu/families.h"
#include "cpu/plan.h"

namespace rushlight::cpu {
namespace {

template <class T>
void add_up(T* totals, Index size, const Index* bins, Index count, auto weight) {
  for (Index at = 0; at < count; ++at) {
    Index bin = bins[at];
    if (bin < 0 || bin >= size) fail(PyExc_IndexError, "there is no bin ", bin, " among ", size);
    totals[bin] += weight(at);
  }
}

void tally(const Array& totals, const Array& bins, const std::optional<Array>& weights) {
  check_alike(bins, {nullptr, DType::Int64, bins.shape, bins.strides});
  check_alike(totals, {nullptr, weights ? weights->dtype : DType::Int64, totals.shape, totals.strides});
  if (!weights)
    return add_up(totals.as<Index>(), totals.numel(), bins.as<Index>(), bins.numel(), [](Index) { return 1; });
  check_alike(*weights, {nullptr, totals.dtype, bins.shape, bins.strides});
  dispatch(kFloats, totals.dtype, [&]<class T>() {
    add_up(totals.as<T>(), totals.numel(), bins.as<Index>(), bins.numel(),
           [values = weights->as<T>()](Index at) { return values[at]; });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(tally) { module.def<tally>("tally"); }

}  // namespace rushlight::cpu
