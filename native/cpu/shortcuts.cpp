// Whole operators, for the plain calls on the CPU where Python would cost more than the work. Each takes its operator's
// arguments. For any other call it returns None, and the operator's body, which also raises the errors, takes over.
#include "cpu/elementwise.h"
#include "cpu/families.h"
#include "cpu/reduce.h"
#include "tensor/shapes.h"

namespace rushlight::cpu {
namespace {

bool is_float(Tensor& tensor) { return tensor.is_cpu() && category(tensor.dtype) == Category::Floating; }
bool is_native_float(Tensor& tensor) { return is_float(tensor) && computed_as(tensor.dtype) == tensor.dtype; }
bool is_small(Tensor& tensor) { return tensor.is_cpu() && tensor.numel() && tensor.numel() <= kTileArea; }

// Casting from complex numbers warns.
bool is_small_and_real(Tensor& tensor) { return is_small(tensor) && category(tensor.dtype) != Category::Complex; }

Ref<> cast(Tensor& input, DType dtype) {
  Argument<Array> source(&input);
  Ref<Tensor> out = empty_like(input, dtype, Device::kCpu);
  copy(out->array(), source.value);
  return out;
}

Ref<> clone(Tensor& input, PyObject* format) {
  return format == Py_None && is_small(input) ? cast(input, input.dtype) : none();
}

Ref<> to_copy(Tensor& input, PyObject* dtype, PyObject* device, PyObject* format) {
  bool is_plain = format == Py_None && device == device_object(Device::kCpu) && is_small_and_real(input);
  return is_plain ? cast(input, as_dtype(dtype)) : none();
}

Ref<> copy_into(Tensor& input, PyObject* given, PyObject*) {
  Tensor* source = if_tensor(given);
  if (!source || !is_small(input) || !is_small_and_real(*source) || !broadcasts_to(source->shape(), input.shape()))
    return none();
  copy(Argument<Array>(&input).value, Argument<Array>(source).value);
  return share(&input);
}

Ref<> fill_with(Tensor& input, PyObject* value) {
  if (!is_number(value) || !is_small(input) || !as_scalar(value).fits(input.dtype)) return none();
  fill(input.array(), as_scalar(value));
  return share(&input);
}

template <Reduction kReduction, bool kAverages = false>
Ref<> reduce_over(Tensor& input, const std::optional<Dims>& dims, bool keepdim, PyObject* dtype) {
  if (dtype != Py_None || !is_native_float(input) || !is_small(input)) return none();
  Ref<Tensor> out = empty_reduced(input, dims, keepdim, input.dtype);
  Array values = input.array();
  reduce(kReduction, out->array(), {&values, 1}, dims, nullptr, kAverages);
  return out;
}

template <Reduction kReduction>
Ref<> reduce_all(Tensor& input) {
  return reduce_over<kReduction>(input, {}, false, Py_None);
}

Ref<> softmax(Tensor& input, Index dim, bool is_log) {
  if (!is_native_float(input) || !input.is_contiguous() || !is_small(input)) return none();
  Ref<Tensor> out = empty_like(input, input.dtype, Device::kCpu);
  loops.softmax(out->array(), Argument<Array>(&input).value, dim, is_log);
  return out;
}

// `a @ b + bias`, where `b` is a matrix or, if `drops_column`, stands for a vector.
Ref<> multiply(Tensor& input, Array b, bool drops_column, const Array* bias) {
  if (!input.ndim || input.shape().back() != b.shape[0] || !input.numel()) return none();
  if (input.ndim > 2 && !input.is_contiguous()) return none();
  Dims shape = input.shape();
  shape.back() = b.shape[1];
  if (drops_column) shape.pop_back();
  // Contiguous batches make one tall product.
  Argument<Array> a(&input);
  Index rows = input.numel() / b.shape[0];
  a.value.shape = {rows, b.shape[0]};
  if (input.ndim != 2) a.value.strides = {b.shape[0], input.ndim == 1 ? input.strides()[0] : 1};
  Ref<Tensor> out = empty(shape, a.value.dtype, Device::kCpu);
  Array result{out->data(), out->dtype, {rows, b.shape[1]}, {b.shape[1], 1}};
  bool is_row = bias && bias->dtype == out->dtype && bias->is_contiguous();
  if (bias && !is_row) copy(result, *bias);
  loops.matmul(result, a.value, b, Scalar{DType::Int64, {1}}, bias && !is_row, is_row ? bias->data : nullptr);
  return out;
}

Ref<> matmul(Tensor& input, Tensor& other) {
  if (!is_float(input) || !other.is_cpu() || other.dtype != input.dtype || !other.ndim || other.ndim > 2) return none();
  // A long dot product is a reduction, which is pairwise and threaded.
  if (input.ndim + other.ndim == 2 && !is_small(input)) return none();
  Argument<Array> b(&other);
  b.value.shape.resize(2, 1);
  b.value.strides.resize(2, 1);
  return multiply(input, b.value, other.ndim == 1, nullptr);
}

template <int kLeftDims, int kRightDims>
Ref<> matmul_of(Tensor& left, Tensor& right) {
  return left.ndim == kLeftDims && right.ndim == kRightDims ? matmul(left, right) : none();
}

Ref<> linear(Tensor& input, Tensor& weight, PyObject* given_bias) {
  Tensor* bias = if_tensor(given_bias);
  auto is_like_input = [&](Tensor& tensor, Index ndim) {
    return tensor.is_cpu() && tensor.dtype == input.dtype && tensor.ndim == ndim;
  };
  if (!is_float(input) || !is_like_input(weight, 2)) return none();
  if (bias && (!is_like_input(*bias, 1) || bias->shape()[0] != weight.shape()[0])) return none();
  Argument<Array> b(&weight);
  Argument<std::optional<Array>> addend(given_bias);
  std::swap(b.value.shape[0], b.value.shape[1]);
  std::swap(b.value.strides[0], b.value.strides[1]);
  return multiply(input, b.value, false, bias ? &*addend.value : nullptr);
}

// Whether the tuple holds only small contiguous tensors of one dtype.
bool are_plain_parts(PyObject* tensors) {
  return Py_SIZE(tensors) && std::ranges::all_of(items(tensors), [&](PyObject* part) {
           Tensor& tensor = as_tensor(part);
           return is_small(tensor) && tensor.is_contiguous() && tensor.dtype == as_tensor(items(tensors)[0]).dtype;
         });
}

// Each part fills a stretch of each of `rows` rows.
Ref<> join(Ref<Tensor> out, PyObject* tensors, Index dim) {
  Index rows = product(out->shape().first(dim)), size = itemsize(out->dtype), pitch = out->numel() / rows * size;
  Index filled = 0;
  for (PyObject* each : items(tensors)) {
    Tensor& part = as_tensor(each);
    char* data = part.data();
    Index columns = part.numel() / rows;
    // A finaliser or another thread may have changed the part since it was measured.
    if (part.dtype != out->dtype || !part.is_cpu() || !part.is_contiguous() || filled + columns * size > pitch)
      return none();
    loops.move[code(out->dtype)]({out->data() + filled, pitch, size}, {data, columns * size, size}, rows, columns);
    filled += columns * size;
  }
  return out;
}

Ref<> cat(PyObject* tensors, Index dim) {
  if (!std::ranges::all_of(items(tensors), [](PyObject* part) { return as_tensor(part).is_cpu(); })) return none();
  Ref<Tensor> out = empty_joined(tensors, dim);
  if (are_plain_parts(tensors)) return join(out, tensors, wrap_dim(dim, out->ndim));
  if (!out->is_contiguous()) return none();
  if (out->numel()) concatenate(out->array(), Argument<std::vector<Array>>(tensors).value, dim);
  return out;
}

Ref<> stack(PyObject* tensors, Index dim) {
  if (!are_plain_parts(tensors)) return none();
  Tensor& first = as_tensor(items(tensors)[0]);
  for (PyObject* part : items(tensors))
    if (!same(as_tensor(part).shape(), first.shape())) return none();
  Dims shape = first.shape();
  shape.insert(dim = wrap_dim(dim, first.ndim + 1), Py_SIZE(tensors));
  return join(empty(shape, first.dtype, Device::kCpu), tensors, dim);
}

// Picks by index tensors of one shape, in adjacent dimensions from `dim` on.
Ref<> pick(Tensor& input, Index dim, std::span<PyObject* const> indices, bool wraps) {
  Index end = dim + indices.size();
  if (!input.is_cpu() || !input.is_contiguous() || !input.numel() || indices.empty() || end > input.ndim) return none();
  for (PyObject* each : indices) {
    Tensor* index = if_tensor(each);
    if (!index || index->dtype != DType::Int64 || !is_small(*index) || !index->is_contiguous() ||
        !same(index->shape(), as_tensor(indices[0]).shape()))
      return none();
  }
  Index count = as_tensor(indices[0]).numel(), outer = product(input.shape().first(dim)),
        inner = product(input.shape().subspan(end)), bytes = inner * itemsize(input.dtype);
  if (outer > kGrain || inner > kGrain || outer * count * (inner + 8) > kGrain) return none();
  Index offsets[kTileArea];
  std::fill_n(offsets, count, 0);
  for (Index at = dim; at < end; ++at) {
    Index size = input.shape()[at];
    auto* positions = reinterpret_cast<const Index*>(as_tensor(indices[at - dim]).data());
    for (Index rank = 0; rank < count; ++rank) {
      Index position = positions[rank] + (wraps && positions[rank] < 0 ? size : 0);
      if (position < 0 || position >= size) return none();
      offsets[rank] = offsets[rank] * size + position;
    }
  }
  Dims shape = input.shape().first(dim);
  shape.append(as_tensor(indices[0]).shape());
  shape.append(input.shape().subspan(end));
  Index pitch = input.numel() / outer * itemsize(input.dtype);
  Argument<Array> source(&input);
  Ref<Tensor> out = empty(shape, input.dtype, Device::kCpu);
  char *to = out->data(), *from = source.value.data;
  for (Index row = 0; row < outer; ++row)
    for (Index rank = 0; rank < count; ++rank, to += bytes)
      std::memcpy(to, from + row * pitch + offsets[rank] * bytes, bytes);
  return out;
}

Ref<> index(Tensor& input, PyObject* indices) {
  if (!PyTuple_Check(indices)) return none();
  Index dim =
      std::ranges::find_if(items(indices), [](PyObject* each) { return each != Py_None; }) - items(indices).begin();
  return pick(input, dim, items(indices).subspan(dim), true);
}

Ref<> index_select(Tensor& input, Index dim, PyObject* index) {
  return as_tensor(index).ndim == 1 ? pick(input, wrap_dim(dim, input.ndim), {&index, 1}, false) : none();
}

}  // namespace

RUSHLIGHT_KERNELS(shortcuts) {
  module.def<reduce_over<Reduction::kSum>>("plain_sum");
  module.def<reduce_over<Reduction::kSum, true>>("plain_mean");
  module.def<reduce_all<Reduction::kMax>>("plain_max");
  module.def<reduce_all<Reduction::kMin>>("plain_min");
  module.def<clone>("plain_clone");
  module.def<to_copy>("plain_to_copy");
  module.def<copy_into>("plain_copy_");
  module.def<fill_with>("plain_fill_");
  module.def<softmax>("plain_softmax");
  module.def<matmul>("plain_matmul");
  module.def<matmul_of<2, 2>>("plain_mm");
  module.def<matmul_of<2, 1>>("plain_mv");
  module.def<matmul_of<1, 1>>("plain_dot");
  module.def<linear>("plain_linear");
  module.def<cat>("plain_cat");
  module.def<stack>("plain_stack");
  module.def<index>("plain_index");
  module.def<index_select>("plain_index_select");
}

}  // namespace rushlight::cpu
