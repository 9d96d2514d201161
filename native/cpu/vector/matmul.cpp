// Chooses a method for each matrix product, and shares the work among threads.
#include "cpu/families.h"
#include "cpu/vector/matmul_fused.h"
#include "cpu/vector/matmul_methods.h"

namespace rushlight::cpu::ISA {
namespace {

using namespace methods;

// So little arithmetic that any packing or blocking would cost more.
template <class T>
bool is_tiny(const Product<T>& product) {
  if (product.a.dtype != dtype_of<T> || product.b.dtype != dtype_of<T> ||
      std::max({product.rows, product.columns, product.depth}) > 256)
    return false;
  return product.b.block.column_step == sizeof(T) && product.columns > 1
             ? product.rows * product.depth * ceil_div(product.columns, kLanes<T>) <= 160
             : product.rows * product.columns * (product.depth + 24) <= 512;
}

// Whether dot products beat the packed method when `few` rows meet the rows of `many`.
bool suits_dots(Index few, const Factor& many, Index depth, Index lanes) {
  return many.block.column_step == itemsize(many.dtype) && depth >= lanes && few <= most_rows_for_dots(depth);
}

// How a product is shared out. The cost is what one part has to multiply and pack, for each step in depth.
struct Split {
  Index row_parts = 1, column_parts = 1, cost = INT64_MAX;
};

template <class T>
Split split(const Product<T>& product, Index parts) {
  Index cost_of_a = is_readable<T>(product.a, product.depth) ? 4 : 16,
        cost_of_b = is_readable<T>(product.b, product.columns) ? 8 : 16;
  Split best;
  for (Index row_parts = 1; row_parts <= parts; ++row_parts) {
    Index height = ceil_div(product.rows, row_parts),
          breadth = round_up(ceil_div(product.columns, parts / row_parts), kPanelWidth<T>);
    Index cost = height * breadth + height * cost_of_a + breadth * cost_of_b;
    if (cost < best.cost) best = {row_parts, parts / row_parts, cost};
  }
  return best;
}

// Spare parts let a fast thread relieve a slow one, so there are as many as cost little more packing.
template <class T>
Split split_among_threads(const Product<T>& product, Index work) {
  Index parts = is_in_parallel_loop() ? 1 : std::clamp<Index>(work / kGrain, 1, thread_count());
  if (parts == 1) return {};
  Split fewest = split(product, parts);
  for (Index each : {8, 4})
    if (work > 64 * each * parts * kGrain)
      if (Split more = split(product, each * parts); each * more.cost <= 1.03 * fewest.cost) return more;
  return fewest;
}

template <class T>
Index work_of(const Product<T>& product) {
  // A thin product is bound by reading its factors, not by arithmetic.
  double work = (product.rows + 6.0) * (product.columns + 4.0) * product.depth / (1.5 * kLanes<T>);
  return static_cast<Index>(std::min(work, 1e15));
}

// Calls `body(out, a, b)` with the addresses of each three matrices in a batch.
void for_each_matrix(const Array& out, const Array& a, const Array& b, Index work_each, auto body) {
  if (out.ndim() == 2) return body(out.data, a.data, b.data);
  Array batches[] = {out, a, b};
  for (Array& batch : batches) batch.shape.resize(batch.ndim() - 2, 0);
  Plan plan(batches[0].shape, batches);
  auto run = [&](Index begin, Index end) {
    Cursor cursor(plan, 0, begin);
    for (Index at = begin; at < end; ++at, cursor.advance()) body(cursor.data[0], cursor.data[1], cursor.data[2]);
  };
  bool shares_out_evenly = plan.count() >= 8 * thread_count() || plan.count() % thread_count() == 0;
  if (shares_out_evenly || work_each < 4 * kGrain) parallel_for(plan.count(), work_each + 64, run);
  else run(0, plan.count());
}

// The same product, into a result of any float type. The bias has that type too.
FusedProduct as_fused(const Product<float>& product, Factor out) {
  auto [sums, pitch, a, b, rows, columns, depth, alpha, accumulates, bias] = product;
  return {.out = out,
          .a = a,
          .b = b,
          .rows = rows,
          .columns = columns,
          .depth = depth,
          .bias = {{MatrixView::of(bias, 0).data, 0, out.block.column_step}, out.dtype},
          .residual = accumulates ? out : Factor{},
          .alpha = alpha};
}

// The fused product has the kernels for bfloat16, and fetches a large weight ahead of packing it.
bool suits_fused(const Product<float>& product) {
  if (product.a.dtype == DType::BFloat16 && product.b.dtype == DType::BFloat16) return product.depth >= 16;
  return product.b.block.row_step == itemsize(product.b.dtype) && product.depth * product.columns >= 64 * 1024;
}

void multiply_arrays(const Array& out, const Array& a, const Array& b, Scalar alpha, bool accumulates,
                     const char* bias) {
  auto size = [](const Array& matrix, Index back) { return matrix.shape[matrix.ndim() - back]; };
  auto stride = [](const Array& matrix, Index back) { return matrix.strides[matrix.ndim() - back]; };
  if (std::min({out.ndim(), a.ndim(), b.ndim()}) < 2 || size(a, 1) != size(b, 2) || size(out, 2) != size(a, 2) ||
      size(out, 1) != size(b, 1))
    fail(PyExc_RuntimeError, "the shapes ", a.shape, " and ", b.shape, " do not multiply to ", out.shape);
  if (!out.numel()) return;
  if (size(out, 1) > 1 && stride(out, 1) != 1)
    fail(PyExc_RuntimeError, "the kernel expects a result with contiguous rows");
  dispatch(kFloats + TypeList<int64_t>{}, computed_as(out.dtype), [&]<class T>() {
    Product<T> first{out.as<T>(), stride(out, 2), factor_of(a),  factor_of(b), size(a, 2),
                     size(b, 1),  size(a, 1),     alpha.as<T>(), accumulates,  reinterpret_cast<const T*>(bias)};
    auto* method = out.ndim() > 2 && is_tiny(first) ? multiply_tiny<T> : multiply<T>;
    Factor result{{nullptr, stride(out, 2) * itemsize(out.dtype), itemsize(out.dtype)}, out.dtype};
    for_each_matrix(out, a, b, work_of(first), [&](char* out_data, char* a_data, char* b_data) {
      Product<T> each = first;
      each.out = reinterpret_cast<T*>(out_data), each.a.block.data = a_data, each.b.block.data = b_data;
      if constexpr (std::is_same_v<T, float>)
        if (result.dtype != DType::Float32)
          return multiply_fused(
              as_fused(each, {{out_data, result.block.row_step, result.block.column_step}, result.dtype}));
      method(each);
    });
  });
}

void matmul(const Array& out, const Array& a, const Array& b, Scalar alpha, bool accumulates) {
  multiply_arrays(out, a, b, alpha, accumulates, nullptr);
}

}  // namespace

template <class T>
void multiply(const Product<T>& product) {
  auto [out, pitch, a, b, rows, columns, depth, alpha, accumulates, bias] = product;
  if (!rows || !columns) return;
  if constexpr (std::is_same_v<T, float>)
    if (suits_fused(product))
      if (FusedProduct fused = as_fused(product, {MatrixView::of(out, pitch), DType::Float32}); suits_panels(fused))
        return multiply_fused(fused);
  if (bias && (rows <= 16 || columns <= kLanes<T> || !depth || is_tiny(product))) {
    // Only the packed method adds a bias itself.
    loops.move[code(dtype_of<T>)](MatrixView::of(out, pitch), MatrixView::of(bias, 0), rows, columns);
    return multiply<T>({out, pitch, a, b, rows, columns, depth, alpha, true});
  }
  if (!depth) {
    for (Index row = 0; row < rows && !accumulates; ++row) std::fill_n(out + row * pitch, columns, T{});
    return;
  }
  if (is_tiny(product)) return multiply_tiny(product);
  bool has_few_rows = rows <= columns;
  bool uses_dots = has_few_rows ? suits_dots(rows, b.transposed(), depth, kLanes<T>)
                                : columns <= kLanes<T> / 2 && suits_dots(columns, a, depth, kLanes<T>);
  if (!uses_dots && columns == 1 && rows > 1 && pitch == 1)
    return multiply<T>({out, rows, b.transposed(), a.transposed(), 1, rows, depth, alpha, accumulates});

  bool is_short = rows == 1 || (rows <= kMostRowsToSum && depth * columns >= 64 * 1024);
  bool sums_rows = is_short && columns >= 4 * kLanes<T> && b.block.column_step == itemsize(b.dtype);
  Blocking<T> blocking(product);
  // A weight that meets few rows seldom lies in the cache.
  Index work = work_of(product) * (uses_dots && has_few_rows ? 2 : 1);
  Split parts = split_among_threads(product, work);
  Index row_parts = parts.row_parts, column_parts = parts.column_parts;
  // Dot products take rows in groups, and how they add up depends on a group's size.
  Index height = round_up(ceil_div(rows, row_parts), uses_dots ? kFewRows : 1),
        breadth = round_up(ceil_div(columns, column_parts), uses_dots ? kLanes<T> : kPanelWidth<T>);
  parallel_for(row_parts * column_parts, work / (row_parts * column_parts), [&](Index begin, Index end) {
    for (Index part = begin; part < end; ++part) {
      Index row = part / column_parts * height, column = part % column_parts * breadth;
      if (row >= product.rows || column >= product.columns) continue;
      Product<T> share = product;
      share.out += row * product.out_pitch + column;
      share.bias += product.bias ? column : 0;
      share.a = product.a.from(row, 0);
      share.b = product.b.from(0, column);
      share.rows = std::min(height, product.rows - row);
      share.columns = std::min(breadth, product.columns - column);
      if (uses_dots) multiply_by_dots(share, has_few_rows);
      else if (!sums_rows || !multiply_by_rows(share)) multiply_packed(share, blocking);
    }
  });
}

template void multiply(const Product<float>&);
template void multiply(const Product<double>&);

RUSHLIGHT_KERNELS(matmul) {
  loops.matmul = multiply_arrays;
  def_replayable<matmul>(module, "matmul");
}

}  // namespace rushlight::cpu::ISA
