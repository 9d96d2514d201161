#include "dispatch/pointwise.h"

#include <memory>

#include "cpu/elementwise.h"
#include "dispatch/intercept.h"
#include "fusion/deferral.h"
#include "tensor/bind.h"
#include "tensor/conjugation.h"
#include "tensor/dual.h"

namespace rushlight {
namespace {

using Use = Pointwise::Use;
constexpr Index kNotLiteral = 0, kLiteralChoices = 16;
constexpr Index kMaxParameters = 10;

// Which literal `value` is, counted from 1. None is the last.
Index literal_choice(const Pointwise::Parameter& parameter, PyObject* value) {
  auto literals = items(parameter.literals);
  if (value == Py_None) return literals.size() + 1;
  for (size_t at = 0; at < literals.size(); ++at)
    if (checked(PyObject_RichCompareBool(literals[at], value, Py_EQ))) return at + 1;
  if (parameter.use == Use::kOption)
    fail(PyExc_RuntimeError, parameter.name.get(), " must be one of ", parameter.literals.get(), ", not '", value, "'");
  return kNotLiteral;
}

// Everything about one call that its arguments decide.
struct Call {
  struct Operand {
    PyObject* object;
    Tensor* tensor;
    Use use;
    Scalar number;
  };

  Call(const Pointwise& pointwise, PyObject* const* arguments);
  Operand& add_operand(PyObject* object, Tensor* tensor, Use use) {
    Operand& operand = operands.grow();
    std::tie(operand.object, operand.tensor, operand.use) = std::tie(object, tensor, use);
    return operand;
  }

  SmallVector<Operand, kMaxParameters> operands;  // The arguments that reach the kernel.
  Dims choices, shape;
  Device device = Device::kCpu;
  DType common, computed, result;
  bool rounds_operands;  // A comparison in a short float must see them rounded to that type.
};

Call::Call(const Pointwise& pointwise, PyObject* const* arguments) {
  Promotion promotion;
  bool has_tensor = false;
  for (const Pointwise::Parameter& parameter : pointwise.parameters) {
    PyObject* value = *arguments++;
    if (Tensor* tensor = parameter.use == Use::kOption ? nullptr : if_tensor(value)) {
      if (parameter.use == Use::kOperand)
        promotion.add(tensor->dtype, tensor->ndim ? Promotion::kTensor : Promotion::kZeroDim);
      if (parameter.use == Use::kCondition && tensor->dtype != DType::Bool && tensor->dtype != DType::UInt8)
        fail(PyExc_RuntimeError, parameter.name.get(), " must be a bool tensor, not ", tensor->dtype);
      if (!tensor->is_cpu()) device = tensor->device();
      if (!has_tensor) shape.append(tensor->shape());
      else if (!same(shape, tensor->shape())) broadcast_into(shape, tensor->shape());
      has_tensor = true;
      choices.push_back(kNotLiteral);
      add_operand(value, tensor, parameter.use);
      continue;
    }
    choices.push_back(literal_choice(parameter, value));
    if (value == Py_None || (choices.back() != kNotLiteral && parameter.use != Use::kOperand)) continue;
    Scalar number = as_scalar(value);
    if (parameter.use == Use::kOperand) promotion.add(number.natural_dtype(), Promotion::kNumber);
    if (choices.back() == kNotLiteral) add_operand(value, nullptr, parameter.use).number = number;
  }
  if (!has_tensor && !(pointwise.result_flags & Pointwise::kOnNumbers))
    fail(PyExc_TypeError, "expected at least one tensor, but got only numbers");
  common = promotion.result();
  if (pointwise.result_flags & Pointwise::kFloating && !is_differentiable(common)) common = default_dtype;
  result = pointwise.result_flags & Pointwise::kBoolean ? DType::Bool
           : pointwise.result_flags & Pointwise::kReal  ? to_real(common)
                                                        : common;
  computed = computed_as(common);
  rounds_operands = result == DType::Bool && is_differentiable(common) && common != computed;
  for (Operand& operand : operands) {
    if (operand.tensor) continue;
    if (operand.use == Use::kCoefficient &&
        category(operand.number.dtype) > std::max(category(common), Category::Integer))
      fail(PyExc_RuntimeError, "the factor ", operand.object, " does not suit tensors of ", common);
    // So that a uint8 tensor is below 300, and not below 44.
    if (category(common) == Category::Integer && common != DType::UInt64 && !operand.number.fits(common)) {
      operand.number.check_fits(DType::Int64);
      computed = DType::Int64;
    }
  }
}

Pointwise::Variant find_variant(Pointwise& pointwise, const Call& call, PyObject* const* arguments) {
  static Hook specialize("specialize");
  DType traced = call.common == DType::Bool ? DType::Bool : call.computed;
  uint64_t key = static_cast<uint64_t>(call.device) * kDTypeCount + code(traced);
  for (Index choice : call.choices) key = key * kLiteralChoices + choice;
  for (const Pointwise::Variant& variant : pointwise.variants)
    if (variant.key == key) return variant;

  Ref<> literals = own(PyDict_New());
  for (Index at = 0; at < call.choices.size(); ++at) {
    const Pointwise::Parameter& parameter = pointwise.parameters[at];
    if (call.choices[at] == kNotLiteral) continue;
    PyObject* literal = arguments[at] == Py_None ? Py_None : items(parameter.literals)[call.choices[at] - 1];
    checked(PyDict_SetItem(literals, parameter.name, literal));
  }
  Ref<> made = specialize(pointwise.formula, to_python(call.device), to_python(traced), literals);
  return pointwise.variants.emplace_back(Pointwise::Variant{key, share(items(made)[0]), as_index(items(made)[1]),
                                                            as_bool(items(made)[2]), Py_NewRef(items(made)[3]),
                                                            as_index(items(made)[4])});
}

// The operands as arrays, pinned. Only the places in use are constructed, which matters on a few elements.
class Inputs {
 public:
  Inputs() {}
  ~Inputs() {
    std::destroy_n(arrays_, count_);
    std::destroy_n(pins_, pinned_);
  }
  std::span<const Array> arrays() const { return {arrays_, count_}; }

  void gather(Call& call) {
    for (Call::Operand& operand : call.operands) {
      if (!operand.tensor) {
        DType held = call.rounds_operands ? call.common : call.computed;
        Scalar(operand.number).write(operand.number.bytes, held);
        if (call.rounds_operands && call.device != Device::kCpu)
          replace(operand, read_element(operand.number.bytes, held));
        if (call.device == Device::kCpu && is_recording()) {
          Ref<Tensor> number = empty({}, held, Device::kCpu);
          std::memcpy(number->data(), operand.number.bytes, itemsize(held));
          replace(operand, number);
        }
        new (&arrays_[count_++]) Array{operand.number.bytes, held, {}, {}};
        continue;
      }
      Ref<Tensor> tensor = share(operand.tensor);
      if (call.rounds_operands && tensor->dtype != call.common) {
        tensor = empty_like(*operand.tensor, call.common, tensor->device());
        rushlight::call(attribute(device_kernels(tensor->device()), "copy"), tensor, operand.tensor);
        replace(operand, tensor);
      }
      // It may raise, and must not leave its place counted.
      Array array = is_recording() ? tensor->layout() : tensor->array();
      new (&arrays_[count_++]) Array(std::move(array));
      new (&pins_[pinned_++]) Pin(tensor->storage);
    }
  }

 private:
  // Other devices, and tapes, are handed the operands' objects.
  void replace(Call::Operand& operand, Ref<> rounded) { operand.object = rounded_.emplace_back(std::move(rounded)); }

  std::vector<Ref<>> rounded_;
  union {
    Array arrays_[kMaxParameters];
  };
  union {
    Pin pins_[kMaxParameters];
  };
  size_t count_ = 0, pinned_ = 0;
};

void launch(const Call& call, PyObject* kernel, const Inputs& inputs, Tensor& out) {
  if (call.device == Device::kCpu && !is_recording()) {
    Pin pin(out.storage);
    Array output = out.cpu_array();
    return cpu::elementwise(cpu::as_program(kernel), {&output, 1}, inputs.arrays());
  }
  Ref<> operands = make_tuple(call.operands.size(), [&](Index at) { return share(call.operands[at].object); });
  static PyObject* elementwise = PyUnicode_InternFromString("elementwise");
  rushlight::call(own(PyObject_GetAttr(device_kernels(call.device), elementwise)), kernel, pack(share(&out)), operands);
}

bool is_flat(const Tensor& tensor, DimSpan shape) {
  return !tensor.flags && !tensor.storage->is_pending && !tensor.storage->is_hollow &&
         (!tensor.ndim || (same(tensor.shape(), shape) && tensor.is_contiguous()));
}

// The commonest small call needs no arrays and no pins, since no other code runs meanwhile. Null for any other.
Ref<Tensor> run_flat(Call& call, PyObject* kernel, Tensor* target) {
  const cpu::Program& program = cpu::as_program(kernel);
  Index count = product(call.shape);
  auto is_flat_operand = [&](const Call::Operand& each) { return !each.tensor || is_flat(*each.tensor, call.shape); };
  if (!count || !cpu::is_small(program, count) || !std::ranges::all_of(call.operands, is_flat_operand)) return {};
  // Only a spare can be had without starting the garbage collector, whose finalisers could change an operand.
  if (target ? !is_flat(*target, call.shape) : !has_spare_tensor()) return {};
  Ref<Tensor> out = target ? share(target) : empty(call.shape, call.result, Device::kCpu);
  SmallVector<cpu::FlatOperand, kMaxParameters> inputs;
  alignas(Scalar) char numbers[kMaxParameters][sizeof(Complex128)];
  for (Call::Operand& operand : call.operands) {
    if (Tensor* tensor = operand.tensor) {
      inputs.push_back({tensor->data(), tensor->dtype, !tensor->ndim});
    } else {
      operand.number.write(numbers[inputs.size()], call.computed);
      inputs.push_back({numbers[inputs.size()], call.computed, true});
    }
  }
  return cpu::run_flat(program, count, {out->data(), out->dtype}, inputs) ? out : Ref<Tensor>();
}

// Null if the kernel must run now.
Ref<Tensor> defer(const Call& call, const Pointwise::Variant& variant, Tensor* target) {
  if (variant.may_fail) return {};
  Deferral deferral{variant.trace,
                    variant.cost,
                    call.shape,
                    call.device,
                    call.computed,
                    call.result,
                    call.rounds_operands ? call.common : call.computed,
                    call.common == DType::Bool};
  for (const Call::Operand& operand : call.operands) {
    if (call.rounds_operands && operand.tensor && operand.tensor->dtype != call.common) return {};
    deferral.operands.push_back({operand.object, operand.tensor});
  }
  return deferral.note(target);
}

// Called directly, the object is a derivative rule. The fused kernel gives way to operators when those must be seen.
PyObject* call_as_rule(PyObject* self, PyObject* const* arguments, size_t flagged_count, PyObject* names) {
  Pointwise& pointwise = *static_cast<Pointwise*>(self);
  return guarded([&]() -> PyObject* {
    if (names || PyVectorcall_NARGS(flagged_count) != std::ssize(pointwise.parameters))
      fail(PyExc_TypeError, "expected ", std::ssize(pointwise.parameters), " positional arguments");
    auto needs_operators = [](PyObject* value) {
      Tensor* tensor = if_tensor(value);
      unsigned traits = tensor ? traits_of(*tensor) : 0;
      return traits & kFlips || follows_tangents(traits) || is_dispatched(traits);
    };
    if (may_call_kernels() && !thread_state.modes &&
        std::none_of(arguments, arguments + pointwise.parameters.size(), needs_operators))
      return pointwise.apply(arguments, nullptr, Fit::kRequired, true).release();
    return in_python(PyObject_Vectorcall, attribute(pointwise.formula, "unfused"), arguments,
                     PyVectorcall_NARGS(flagged_count), nullptr);
  });
}

// Like operators, these are never freed.
Ref<Pointwise> make_pointwise(PyObject* formula, Index result_flags, const std::vector<PyObject*>& parameters) {
  if (std::ssize(parameters) > kMaxParameters)
    fail(PyExc_ValueError, "a formula takes at most ", kMaxParameters, " parameters");
  Ref<Pointwise> pointwise = own<Pointwise>(PyType_GenericAlloc(Pointwise::type, 0));
  pointwise->vectorcall = call_as_rule;
  pointwise->formula = Py_NewRef(formula);
  pointwise->result_flags = result_flags;
  std::construct_at(&pointwise->parameters);
  std::construct_at(&pointwise->variants);
  for (PyObject* parameter : parameters) {
    pointwise->parameters.push_back({static_cast<Use>(as_index(attribute(parameter, "use"))),
                                     attribute(parameter, "name"),
                                     own(PySequence_Tuple(attribute(parameter, "literals")))});
    if (Py_SIZE(pointwise->parameters.back().literals.get()) + 2 > kLiteralChoices)
      fail(PyExc_ValueError, "too many literals");
  }
  return share(pointwise.release());
}

DType result_type(PyObject* operands) {
  Promotion promotion;
  Ref<> held = own(PySequence_Tuple(operands));
  for (PyObject* operand : items(held)) {
    if (Tensor* tensor = if_tensor(operand))
      promotion.add(tensor->dtype, tensor->ndim ? Promotion::kTensor : Promotion::kZeroDim);
    else promotion.add(as_scalar(operand).natural_dtype(), Promotion::kNumber);
  }
  return promotion.result();
}

}  // namespace

Ref<Tensor> Pointwise::apply(PyObject* const* arguments, Tensor* target, Fit fit, bool may_return_operand) {
  Call call(*this, arguments);
  if (target && !can_cast(call.result, target->dtype))
    fail(PyExc_RuntimeError, "a result of ", call.result, " cannot be stored in a tensor of ", target->dtype);
  if (target && (!same(target->shape(), call.shape) || target->device() != call.device)) {
    if (fit == Fit::kRequired)
      fail(PyExc_RuntimeError, "a result of shape ", call.shape, " on ", device_object(call.device),
           " cannot be stored in a tensor of shape ", target->shape(), " on ", device_object(target->device()));
    target = nullptr;
  }
  Variant variant = find_variant(*this, call, arguments);
  if (may_return_operand && variant.unchanged_operand >= 0) {
    Tensor* operand = call.operands[variant.unchanged_operand].tensor;
    if (operand && same(operand->shape(), call.shape)) return share(operand);
  }
  if (thread_state.defers)
    if (Ref<Tensor> deferred = defer(call, variant, target)) return deferred;
  if (call.device == Device::kCpu && !call.rounds_operands && !variant.may_fail && !is_recording())
    if (Ref<Tensor> result = run_flat(call, variant.kernel, target)) return result;
  Inputs inputs;
  inputs.gather(call);
  if (target && !variant.may_fail && !may_overlap_itself(target->shape(), target->strides())) {
    launch(call, variant.kernel, inputs, *target);
    return share(target);
  }
  Ref<Tensor> result = empty_following(call.shape, inputs.arrays(), call.result, call.device);
  launch(call, variant.kernel, inputs, *result);
  if (!target) return result;
  rushlight::call(attribute(device_kernels(call.device), "copy"), target, result);
  return share(target);
}

void define_pointwise(Module& module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Pointwise, vectorcall), READONLY, nullptr}, {}};
  Pointwise::type =
      module.type<Pointwise>("rushlight._core.Pointwise",
                             Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             {slot(Py_tp_call, PyVectorcall_Call), slot(Py_tp_members, members)});
  module.def<make_pointwise>("make_pointwise");
  module.def<result_type>("result_type");
}

}  // namespace rushlight
