// Bincount: counts into bins. Several times faster than a scatter, which has to allow for any layout.
#include "cpu/families.h"
#include "cpu/plan.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

template <class T>
void add_up(T* totals, Index size, const Index* bins, Index count, auto weight) {
  run_serially(count, [=] {
    for (Index at = 0; at < count; ++at) {
      Index bin = bins[at];
      if (bin < 0 || bin >= size) fail(PyExc_IndexError, "there is no bin ", bin, " among ", size);
      totals[bin] += weight(at);
    }
  });
}

void bincount(const Array& totals, const Array& bins, const Maybe& weights) {
  check_form(bins, DType::Int64, bins.shape);
  check_form(totals, weights ? weights->dtype : DType::Int64, totals.shape);
  if (!weights)
    return add_up(totals.as<Index>(), totals.numel(), bins.as<Index>(), bins.numel(), [](Index) { return 1; });
  check_form(*weights, totals.dtype, bins.shape);
  dispatch(kFloats, totals.dtype, [&]<class T>() {
    add_up(totals.as<T>(), totals.numel(), bins.as<Index>(), bins.numel(),
           [values = weights->as<T>()](Index at) { return values[at]; });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(bincount) { module.def<bincount>("bincount"); }

}  // namespace rushlight::cpu
