#include "fusion/deferral.h"

#include "fusion/evaluation.h"
#include "tensor/bind.h"

namespace rushlight {
namespace {

// On fewer elements, noting a CPU kernel costs more than fusing it saves.
Index fewest_elements = 16384;
constexpr size_t kMostPending = 4096;
// The steps that this thread has deferred and not yet materialised. Some may have been computed or dropped since.
thread_local std::vector<std::weak_ptr<Expression>> pending;

// The step that the tensor shows, if a kernel can go on from its value without storing it.
Expression* fusible(Tensor& tensor) {
  Expression* step = lazy_step(*tensor.storage);
  if (!step || !(step->cells == Cells::of(tensor))) return nullptr;
  return tensor.dtype == DType::Bool || tensor.dtype == step->computed ||
                 (step->computed == DType::Float32 && computed_as(tensor.dtype) == DType::Float32)
             ? step
             : nullptr;
}

// Computes this thread's pending steps, apart from what only a backward pass may want.
void materialize_pending() {
  ExpressionLock lock;
  Expressions steps;
  // A write that reads its own target keeps that alive, even when nobody is left to see it.
  for (auto& each : pending)
    if (auto step = each.lock(); step && step->destination && is_abandoned(*step->destination))
      step->destination->drop_lazy_step();
  for (auto& each : pending)
    if (auto step = each.lock(); step && step->destination && (!step->is_saved || step->overwrites()))
      steps.push_back(step);
  pending.clear();
  compute_together(std::move(steps));
}

void materialize(const std::vector<PyObject*>& results) {
  for (PyObject* result : results) {
    Expression* step = lazy_step(*as_tensor(result).storage);
    if (!step) continue;
    step->is_saved = false;
    pending.push_back(step->weak_from_this());
  }
  if (!pending.empty()) materialize_pending();
}

void compute_tensor(Tensor& tensor) {
  if (!lazy_step(*tensor.storage)) return;
  ExpressionLock lock;
  compute(*tensor.storage);
}

// Casts `source` to `dtype`, into `target` or a new tensor. None if that must be done at once.
Ref<> defer_copy(Tensor& source, DType dtype, PyObject* target) {
  Tensor* written = target == Py_None ? nullptr : &as_tensor(target);
  bool is_plain = category(dtype) == Category::Floating && category(source.dtype) != Category::Complex;
  if (!is_plain ||
      (written && (written->device() != source.device() || !broadcasts_to(source.shape(), written->shape()))))
    return none();
  Deferral copy{Py_None, 0, (written ? *written : source).shape(), source.device(), computed_as(dtype), dtype, dtype};
  copy.operands.push_back({&source, &source});
  return or_none(copy.note(written));
}

// Notes a linear layer, whose kernel may then take the operators after it as its epilogue. None if it must run at once.
Ref<> defer_linear(Tensor& input, Tensor& weight, PyObject* bias) {
  SmallVector<Tensor*, 3> operands{&input, &weight};
  if (bias != Py_None) operands.push_back(&as_tensor(bias));
  if (input.ndim < 2 || weight.ndim != 2 || !input.numel() || input.shape().back() != weight.shape()[1]) return none();
  Dims shape = input.shape();
  shape.back() = weight.shape()[0];
  check_shape(shape, input.dtype);
  if (product(shape) < fewest_elements || computed_as(input.dtype) != DType::Float32 || !input.is_contiguous() ||
      (bias != Py_None && !same(operands.back()->shape(), Dims{shape.back()})))
    return none();
  for (Tensor* each : operands)
    if (!each->is_cpu() || each->dtype != input.dtype || each->storage->is_hollow || each->storage->is_reachable())
      return none();

  Ref<Tensor> out = make_tensor(Storage::reserve(product(shape) * itemsize(input.dtype), Device::kCpu), input.dtype,
                                shape, contiguous_strides(shape), 0);
  ExpressionLock lock;
  auto step = std::make_shared<Expression>(Cells::of(*out));
  std::tie(step->trace, step->device, step->computed) = std::tuple(kProduct, Device::kCpu, DType::Float32);
  for (Tensor* each : operands) compute(*each->storage);
  for (Tensor* each : operands) step->add_operand(leaf_of(*each));
  step->assign_to(*out->storage);
  pending.push_back(step);
  if (pending.size() > kMostPending) materialize_pending();
  return out;
}

// As the kernel `reduce`, but on the expression behind `input`, if there is one.
void reduce_deferred(PyObject* name, PyObject* out, Tensor& input, PyObject* dims, PyObject* averages) {
  ExpressionLock lock;
  Expression* step = fusible(input);
  if (step && category(step->computed) == Category::Floating &&
      reduce(step->shared_from_this(), name, out, dims, averages))
    return;
  // Reading need not wait for other readers, as the kernel would.
  compute(*input.storage);
  Pin pin(input.storage);
  call(attribute(device_kernels(input.device()), "reduce"), name, out, pack(raw_view(*input.storage, Cells::of(input))),
       dims, Py_None, averages);
}

bool is_pending(Tensor& tensor) { return tensor.storage->is_pending; }
bool is_deferred(Tensor& tensor) { return lazy_step(*tensor.storage); }
Index swap_fewest_deferred(Index count) { return std::exchange(fewest_elements, std::max<Index>(count, 1)); }

}  // namespace

Ref<Tensor> Deferral::note(Tensor* target) const {
  bool touches_pending = target && target->storage->is_pending, reads_shared = false;
  if (target && target->storage->is_hollow) return {};
  for (Operand operand : operands) {
    if (operand.tensor && operand.tensor->storage->is_hollow) return {};  // The kernel will refuse it.
    touches_pending |= operand.tensor && operand.tensor->storage->is_pending;
    reads_shared |= operand.tensor && operand.tensor->storage->is_reachable();
  }
  bool is_small = device == Device::kCpu && product(shape) < fewest_elements;
  // Even a small kernel is noted if running it would make others run. Shared memory can change or be seen at any time.
  if (!product(shape) || (!touches_pending && (reads_shared || is_small))) return {};
  if (target && (target->storage->is_reachable() || may_overlap_itself(target->shape(), target->strides()))) return {};

  Ref<Tensor> out = share(target);
  if (!target) {
    std::vector<Array> layouts;
    layouts.reserve(operands.size());
    for (Operand operand : operands)
      if (operand.tensor) layouts.push_back(operand.tensor->layout());
    check_shape(shape, result);
    bool keeps_strides = trace == Py_None && is_dense(shape, layouts[0].strides);
    out = make_tensor(Storage::reserve(product(shape) * itemsize(result), device), result, shape,
                      keeps_strides ? layouts[0].strides : strides_like(shape, layouts), 0);
  }

  ExpressionLock lock;
  auto step = std::make_shared<Expression>(Cells::of(*out));
  std::tie(step->trace, step->cost, step->device, step->computed) = std::tie(trace, cost, device, computed);
  for (Operand operand : operands) {
    Expression* earlier = is_logic && operand.tensor ? fusible(*operand.tensor) : nullptr;
    if (earlier && category(earlier->computed) == Category::Floating) step->computed = earlier->computed;
  }
  for (Operand operand : operands) {
    if (!operand.tensor) continue;
    Expression* earlier = fusible(*operand.tensor);
    if (!earlier || !earlier->is_like(*step)) compute(*operand.tensor->storage);
  }
  if (Expression* earlier = lazy_step(*out->storage); earlier && !(earlier->cells == step->cells))
    compute(*out->storage);

  step->operands.reserve(operands.size());
  for (Operand operand : operands) {
    if (operand.tensor) {
      Expression* earlier = lazy_step(*operand.tensor->storage);
      step->add_operand(earlier ? earlier->shared_from_this() : leaf_of(*operand.tensor));
    } else {
      step->add_operand(std::make_shared<Expression>(Cells{of_numbers, {}, {}, 0}));
      step->operands.back()->number = share(operand.object);
    }
  }
  step->assign_to(*out->storage);
  pending.push_back(step);
  if (reads_shared) compute(*out->storage);
  else make_fit(step);
  if (pending.size() > kMostPending) materialize_pending();
  return out;
}

void Storage::materialize() {
  if (is_hollow && owner) {  // It was evicted.
    Scoped unrecorded(StorageObserver::current, nullptr);
    Ref<> refill = share(owner), made = call(refill);
    Storage& copy = *as_tensor(made).storage;
    if (copy.nbytes != nbytes || copy.device != device)
      fail(PyExc_RuntimeError, "expected ", nbytes, " bytes to refill with");
    const char* bytes = copy.bytes();
    if (!is_hollow) return;  // Another thread was faster.
    take_memory();
    std::memcpy(data, bytes, nbytes);
    is_hollow = false;
    return replace(owner, {});
  }
  if (is_hollow) fail(PyExc_RuntimeError, "this tensor wraps others, and has no memory of its own to read or write");
  ExpressionLock lock;
  compute(*this);
  for (Expressions readers = readers_of(*this); !readers.empty(); readers = readers_of(*this))
    compute_together(std::move(readers));
}

void define_deferral(Module& module) {
  module.def<swap_fewest_deferred>("swap_fewest_deferred");
  module.def<materialize>("materialize");
  module.def<compute_tensor>("compute");
  module.def<is_pending>("is_pending");
  module.def<is_deferred>("is_deferred");
  module.def<defer_copy>("defer_copy");
  module.def<defer_linear>("defer_linear");
  module.def<reduce_deferred>("reduce_deferred");
}

}  // namespace rushlight
