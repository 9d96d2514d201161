// Binary search in sorted rows.
#include "cpu/families.h"
#include "cpu/plan.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

// Runs several searches in step, so that their loads overlap.
template <Index kCount, class ComesBefore, class T>
void search_together(Index* out, const T* row, Index length, const T* values) {
  Index low[kCount] = {};
  for (Index span = length; span > 1; span -= span / 2)
#pragma GCC unroll 8
    for (Index at = 0; at < kCount; ++at)
      low[at] += -Index{ComesBefore{}(row[low[at] + span / 2 - 1], values[at])} & span / 2;
#pragma GCC unroll 8
  for (Index at = 0; at < kCount; ++at)
    out[at] = !length || values[at] != values[at] ? length : low[at] + ComesBefore{}(row[low[at]], values[at]);
}

template <class ComesBefore, class T>
void search_rows(Index* out, const T* rows, Index length, const T* values, Index count, Index per_row) {
  parallel_for(count, 16, [=](Index at, Index end) {
    for (Index row = at / per_row; at < end; ++row) {
      Index stop = std::min(end, (row + 1) * per_row);
      for (; at + 8 <= stop; at += 8)
        search_together<8, ComesBefore>(out + at, rows + row * length, length, values + at);
      for (; at < stop; ++at) search_together<1, ComesBefore>(out + at, rows + row * length, length, values + at);
    }
  });
}

void search_sorted(const Array& out, const Array& rows, const Array& values, bool right) {
  Lines sorted(rows, -1);
  check_form(out, DType::Int64, values.shape);
  if (!out.numel()) return;
  if (rows.dtype != values.dtype || !sorted.outer || values.numel() % sorted.outer)
    fail(PyExc_RuntimeError, "rows of shape ", rows.shape, " do not suit values of shape ", values.shape);
  dispatch(kOrdered, values.dtype, [&]<class T>() {
    (right ? search_rows<std::less_equal<>, T>
           : search_rows<std::less<>, T>)(out.as<Index>(), rows.as<T>(), sorted.length, values.as<T>(), values.numel(),
                                          values.numel() / sorted.outer);
  });
}

}  // namespace

RUSHLIGHT_KERNELS(search) { def_replayable<search_sorted>(module, "search_sorted"); }

}  // namespace rushlight::cpu
