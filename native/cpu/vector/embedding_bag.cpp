// Embedding bag: reduces bags of a table's rows without gathering them first.
#include "cpu/families.h"
#include "cpu/plan.h"
#include "cpu/threads.h"

namespace rushlight::cpu::ISA {
namespace {

constexpr Index kLookAhead = 8;

template <class T>
void add_row(T* __restrict total, const T* __restrict row, T scale, Index width) {
  for (Index at = 0; at < width; ++at) total[at] += scale * row[at];
}

template <class T>
void keep_larger(T* __restrict best, Index* __restrict winners, const T* __restrict row, Index place, Index width) {
  for (Index at = 0; at < width; ++at) {
    bool wins = (winners[at] < 0) | (row[at] > best[at]) | (row[at] != row[at]);
    best[at] = wins ? row[at] : best[at];
    winners[at] = wins ? place : winners[at];
  }
}

void reduce_bags(const Array& out, const Maybe& winners, const Array& table, const Array& indices, const Array& bounds,
                 const Maybe& scales, Index skipped) {
  if (out.ndim() != 2 || table.ndim() != 2) fail(PyExc_RuntimeError, "the kernel expects matrices");
  Index bags = out.shape[0], width = out.shape[1], rows = table.shape[0], count = indices.numel();
  check_form(out, table.dtype, out.shape);
  check_form(table, table.dtype, Dims{rows, width});
  check_form(indices, DType::Int64, Dims{count});
  check_form(bounds, DType::Int64, Dims{bags + 1});
  if (winners) check_form(*winners, DType::Int64, out.shape);
  if (scales) check_form(*scales, table.dtype, Dims{count});
  const Index *names = indices.as<Index>(), *starts = bounds.as<Index>();
  dispatch(kFloats, table.dtype, [&]<class T>() {
    parallel_for(bags, (count / std::max<Index>(bags, 1) + 1) * (width + 8), [&](Index begin, Index end) {
      for (Index bag = begin; bag < end; ++bag) {
        Index first = starts[bag], last = starts[bag + 1];
        if (first < 0 || first > last || last > count)
          fail(PyExc_RuntimeError, "bag ", bag, " runs from ", first, " to ", last, ", but there are ", count,
               " indices");
        T* total = out.as<T>() + bag * width;
        std::fill_n(total, width, 0);
        if (winners) std::fill_n(winners->as<Index>() + bag * width, width, -1);
        for (Index place = first; place < last; ++place) {
          Index name = names[place],
                coming = std::clamp<Index>(names[std::min(place + kLookAhead, count - 1)], 0, rows);
          if (name < 0 || name >= rows)
            fail(PyExc_RuntimeError, "index ", name, " is out of range for a table of ", rows, " rows");
          if (name == skipped) continue;
          for (Index at = 0; at < std::min<Index>(width, 128); at += 64 / sizeof(T))
            __builtin_prefetch(table.as<T>() + coming * width + at);
          const T* row = table.as<T>() + name * width;
          if (winners) keep_larger(total, winners->as<Index>() + bag * width, row, place, width);
          else add_row<T>(total, row, scales ? scales->as<T>()[place] : 1, width);
        }
      }
    });
  });
}

}  // namespace

RUSHLIGHT_KERNELS(embedding_bag) { def_replayable<reduce_bags>(module, "reduce_bags"); }

}  // namespace rushlight::cpu::ISA
