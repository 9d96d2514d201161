#include "cpu/plan.h"

#include <cstdlib>

namespace rushlight::cpu {
namespace {

constexpr Index kTransposedRows = 64, kTransposedArea = 8192;

bool lies_inside(const Axis& a, const Axis& b, Index operands) {
  for (Index at = 0; at < operands; ++at) {
    Index along_a = std::abs(a.step[at]), along_b = std::abs(b.step[at]);
    if (along_a && along_b && along_a != along_b) return along_a < along_b;
  }
  return false;
}

bool continues(const Axis& inner, const Axis& outer, Index operands) {
  for (Index at = 0; at < operands; ++at)
    if (outer.step[at] != inner.step[at] * inner.size) return false;
  return true;
}

// An axis along which some operand is contiguous although it strides along the first, or 0.
Index transposed_axis(const Plan& plan) {
  for (Index operand = 0; operand < plan.operands; ++operand) {
    Index size = itemsize(plan.dtype[operand]);
    for (Index at = 1; std::abs(plan.axes[0].step[operand]) > size && at < plan.axes.size(); ++at)
      if (plan.axes[at].step[operand] == size) return at;
  }
  return 0;
}

}  // namespace

Plan::Plan(DimSpan shape, std::span<const Array> first, std::span<const Array> rest)
    : operands(first.size() + rest.size()) {
  if (operands > kMaxOperands)
    fail(PyExc_RuntimeError, "a kernel takes at most ", kMaxOperands, " tensors, not ", operands);
  auto operand = [&](size_t at) -> const Array& { return at < first.size() ? first[at] : rest[at - first.size()]; };
  for (Index at = 0; at < operands; ++at) {
    if (!broadcasts_to(operand(at).shape, shape))
      fail(PyExc_RuntimeError, "the shape ", operand(at).shape, " does not broadcast to ", shape);
    data[at] = operand(at).data;
    dtype[at] = operand(at).dtype;
  }
  for (Index back = 1; back <= std::ssize(shape); ++back) {
    if (shape[shape.size() - back] == 1) continue;
    Axis& axis = axes.grow();
    axis.size = shape[shape.size() - back];
    for (Index at = 0; at < operands; ++at) {
      Index dim = operand(at).ndim() - back;
      axis.step[at] = dim >= 0 && operand(at).shape[dim] != 1 ? operand(at).strides[dim] * itemsize(dtype[at]) : 0;
    }
    for (Index at = axes.size() - 1; at > 0 && lies_inside(axes[at], axes[at - 1], operands); --at)
      std::swap(axes[at], axes[at - 1]);
  }
  for (Index at = axes.size() - 1; at > 0; --at) {
    if (!continues(axes[at - 1], axes[at], operands)) continue;
    axes[at - 1].size *= axes[at].size;
    axes.erase(at);
  }
  while (axes.size() < 2) add_unit_axis();
}

Index Plan::count() const {
  Index total = 1;
  for (const Axis& axis : axes) total *= axis.size;
  return total;
}

Index Plan::add_unit_axis() {
  axes.grow() = {1, {}};
  return axes.size() - 1;
}

Cursor::Cursor(const Plan& plan, Index first_axis, Index position)
    : counter(plan.axes.size(), 0), plan_(plan), first_axis_(first_axis) {
  std::copy_n(plan.data, plan.operands, data);
  for (Index at = first_axis; position && at < plan.axes.size(); position /= plan.axes[at++].size) {
    counter[at] = position % plan.axes[at].size;
    for (Index operand = 0; operand < plan.operands; ++operand)
      data[operand] += counter[at] * plan.axes[at].step[operand];
  }
}

Tiling::Tiling(const Plan& plan, Index row_axis, Index column_axis, Index most_rows, Index most_columns)
    : grid(plan),
      row(plan.axes[row_axis]),
      column(plan.axes[column_axis]),
      row_axis(row_axis),
      column_axis(column_axis),
      rows(std::clamp<Index>(row.size, 1, std::max<Index>(most_rows, 1))),
      columns(std::clamp<Index>(column.size, 1, std::max<Index>(most_columns, 1))) {
  for (auto [at, length] : {std::pair(row_axis, rows), std::pair(column_axis, columns)}) {
    grid.axes[at].size = ceil_div(grid.axes[at].size, length);
    for (Index operand = 0; operand < grid.operands; ++operand) grid.axes[at].step[operand] *= length;
  }
}

Tiling Tiling::for_streaming(const Plan& plan, Index area) {
  Index width = std::max<Index>(plan.axes[0].size, 1);
  Index row_axis = transposed_axis(plan);
  if (row_axis && width * plan.axes[row_axis].size >= 32) {
    Index rows = std::clamp<Index>(plan.axes[row_axis].size, 1, std::max(kTransposedRows, kTileArea / width));
    return {plan, row_axis, 0, rows, kTransposedArea / rows};
  }
  // Two short axes would make tiles too small to pay for themselves.
  row_axis = 1;
  for (Index at = 2; at < plan.axes.size() && width * plan.axes[row_axis].size < 64; ++at)
    if (plan.axes[at].size > plan.axes[row_axis].size) row_axis = at;
  return {plan, row_axis, 0, area / width, round_up(ceil_div(width, ceil_div(width, area)), 64)};
}

Lines::Lines(const Array& array, Index dim) {
  if (!array.is_contiguous()) fail(PyExc_RuntimeError, "the kernel expects a contiguous tensor");
  dim = wrap_dim(dim, array.ndim());
  for (Index at = 0; at < array.ndim(); ++at) (at < dim ? outer : at == dim ? length : inner) *= array.shape[at];
}

void check_form(const Array& array, DType dtype, DimSpan shape) {
  if (array.dtype != dtype || !same(array.shape, shape) || !array.is_contiguous())
    fail(PyExc_RuntimeError, "the kernel expects a contiguous tensor of ", dtype, " and shape ", shape, ", but got ",
         array.dtype, " of shape ", array.shape, " and strides ", array.strides);
}

}  // namespace rushlight::cpu
