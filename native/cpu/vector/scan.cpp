// Running sums and products. They are carried in double precision, so long lines do not drift.
#include "cpu/families.h"
#include "cpu/loops.h"
#include "cpu/threads.h"
#include "cpu/vector/folds.h"

namespace rushlight::cpu::ISA {
namespace {

template <class T>
using Carry = std::conditional_t<ComplexNumber<T>, Complex128, std::conditional_t<std::is_integral_v<T>, T, double>>;

template <class Operation, class T>
void scan_run(T* out, const T* in, Index count) {
  Carry<T> total = Operation::template kIdentity<Carry<T>>;
  for (Index at = 0; at < count; ++at)
    out[at] = static_cast<T>(total = Operation{}(total, static_cast<Carry<T>>(in[at])));
}

template <class Operation, class T>
void scan_lines(T* out, const T* in, Lines lines) {
  constexpr Index kPanel = 256;
  auto [outer, length, inner] = lines;
  Index panels = ceil_div(inner, kPanel);
  parallel_for(outer * panels, 2 * length * std::min(inner, kPanel), [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      if (inner == 1) {
        scan_run<Operation>(out + task * length, in + task * length, length);
        continue;
      }
      Index first_column = task % panels * kPanel, columns = std::min(kPanel, inner - first_column);
      Carry<T> totals[kPanel];
      std::fill_n(totals, columns, Operation::template kIdentity<Carry<T>>);
      for (Index row = 0, at = task / panels * length * inner + first_column; row < length; ++row, at += inner)
        for (Index column = 0; column < columns; ++column)
          out[at + column] =
              static_cast<T>(totals[column] = Operation{}(totals[column], static_cast<Carry<T>>(in[at + column])));
    }
  });
}

void scan(std::string_view name, const Array& out, const Array& input, Index dim) {
  check_alike(out, input);
  Reduction reduction = as_reduction(name);
  if (reduction != Reduction::kSum && reduction != Reduction::kProd)
    fail(PyExc_ValueError, "there is no scan for '", name, "'");
  dispatch(TypeList<int64_t>{} + kFloats + kComplexes, input.dtype, [&]<class T>() {
    (reduction == Reduction::kSum ? scan_lines<Sum, T> : scan_lines<Prod, T>)(out.as<T>(), input.as<T>(),
                                                                              Lines(input, dim));
  });
}

}  // namespace

RUSHLIGHT_KERNELS(scan) { module.def<scan>("scan"); }

}  // namespace rushlight::cpu::ISA
