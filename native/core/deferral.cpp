#include "core/deferral.h"

#include "core/bind.h"
#include "core/evaluation.h"

namespace rushlight {
namespace {

// On fewer elements, noting a CPU kernel costs more than fusing it saves.
Index fewest_elements = 16384;
constexpr size_t kMostOwed = 4096;
// What this thread has promised since it last settled. Some may have been computed or dropped since.
thread_local std::vector<std::weak_ptr<Expression>> owed;

// The step that the tensor shows, if a kernel can go on from its value without storing it.
Expression* fusible(Tensor& tensor) {
  Expression* step = promised(*tensor.storage);
  if (!step || !(step->cells == Cells::of(tensor))) return nullptr;
  return tensor.dtype == DType::Bool || tensor.dtype == step->computed ||
                 (step->computed == DType::Float32 && computed_as(tensor.dtype) == DType::Float32)
             ? step
             : nullptr;
}

// Computes what this thread owes, apart from what only a backward pass may want.
void settle_owed() {
  Turn turn;
  Expressions steps;
  // A write that reads its own target keeps that alive, even when nobody is left to see it.
  for (auto& each : owed)
    if (auto step = each.lock(); step && step->home && is_abandoned(*step->home)) step->home->break_promise();
  for (auto& each : owed)
    if (auto step = each.lock(); step && step->home && (!step->is_saved || step->overwrites())) steps.push_back(step);
  owed.clear();
  compute_together(std::move(steps));
}

void settle(const std::vector<PyObject*>& results) {
  for (PyObject* result : results) {
    Expression* step = promised(*as_tensor(result).storage);
    if (!step) continue;
    step->is_saved = false;
    owed.push_back(step->weak_from_this());
  }
  if (!owed.empty()) settle_owed();
}

void compute_tensor(Tensor& tensor) {
  if (!promised(*tensor.storage)) return;
  Turn turn;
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

// As the kernel `reduce`, but on the expression behind `input`, if there is one.
void reduce_deferred(PyObject* name, PyObject* out, Tensor& input, PyObject* dims, PyObject* averages) {
  Turn turn;
  Expression* step = fusible(input);
  if (step && category(step->computed) == Category::Floating &&
      reduce(step->shared_from_this(), name, out, dims, averages))
    return;
  // Reading need not wait for other readers, as the kernel would.
  compute(*input.storage);
  Pin pin(input.storage);
  call(attribute(device_kernels(input.device()), "reduce"), name, out,
       pack(unawaited(*input.storage, Cells::of(input))), dims, Py_None, averages);
}

bool is_awaited(Tensor& tensor) { return tensor.storage->is_awaited; }
bool is_deferred(Tensor& tensor) { return promised(*tensor.storage); }
Index swap_fewest_deferred(Index count) { return std::exchange(fewest_elements, std::max<Index>(count, 1)); }

}  // namespace

Ref<Tensor> Deferral::note(Tensor* target) const {
  bool touches_awaited = target && target->storage->is_awaited, reads_shared = false;
  for (Operand operand : operands) {
    touches_awaited |= operand.tensor && operand.tensor->storage->is_awaited;
    reads_shared |= operand.tensor && operand.tensor->storage->is_reachable();
  }
  bool is_small = device == Device::kCpu && product(shape) < fewest_elements;
  // Even a small kernel is noted if running it would make others run. Shared memory can change or be seen at any time.
  if (!product(shape) || (!touches_awaited && (reads_shared || is_small))) return {};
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

  Turn turn;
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
  if (Expression* earlier = promised(*out->storage); earlier && !(earlier->cells == step->cells))
    compute(*out->storage);

  step->operands.reserve(operands.size());
  for (Operand operand : operands) {
    if (operand.tensor) {
      Expression* earlier = promised(*operand.tensor->storage);
      step->add_operand(earlier ? earlier->shared_from_this() : leaf_of(*operand.tensor));
    } else {
      step->add_operand(std::make_shared<Expression>(Cells{of_numbers, {}, {}, 0}));
      step->operands.back()->number = share(operand.object);
    }
  }
  step->promise_to(*out->storage);
  owed.push_back(step);
  if (reads_shared) compute(*out->storage);
  else make_fit(step);
  if (owed.size() > kMostOwed) settle_owed();
  return out;
}

void Storage::settle() {
  if (is_hollow) fail(PyExc_RuntimeError, "this tensor wraps others, and has no memory of its own to read or write");
  Turn turn;
  compute(*this);
  for (Expressions readers = readers_of(*this); !readers.empty(); readers = readers_of(*this))
    compute_together(std::move(readers));
}

void define_deferral(Module& module) {
  module.def<swap_fewest_deferred>("swap_fewest_deferred");
  module.def<settle>("settle");
  module.def<compute_tensor>("compute");
  module.def<is_awaited>("is_awaited");
  module.def<is_deferred>("is_deferred");
  module.def<defer_copy>("defer_copy");
  module.def<reduce_deferred>("reduce_deferred");
}

}  // namespace rushlight
