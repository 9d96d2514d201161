#include "dispatch/operator.h"

#include "autograd/history.h"
#include "cpu/threads.h"
#include "dispatch/intercept.h"
#include "dispatch/pointwise.h"
#include "tensor/bind.h"
#include "tensor/conjugation.h"
#include "tensor/dual.h"
#include "tensor/writes.h"

namespace rushlight {
namespace {

// The traits of all the tensors among the arguments. Raises if they lie on different devices.
[[gnu::always_inline]] inline unsigned survey(const Definition& definition, const Arguments& arguments) {
  unsigned traits = 0;
  Tensor* placed = nullptr;
  for (Index at : definition.tensor_parameters) {
    for_each_tensor(arguments[at], [&](Tensor& tensor) {
      traits |= traits_of(tensor) | (tensor.requires_grad() ? +kRequiresGrad : 0);
      if (definition.mixes_devices || (tensor.is_cpu() && !tensor.ndim)) return;
      if (placed && placed->device() != tensor.device())
        fail(PyExc_RuntimeError, "expected all tensors on one device, but found ", device_object(placed->device()),
             " and ", device_object(tensor.device()));
      placed = &tensor;
    });
  }
  return traits;
}

bool is_tracked(unsigned traits) { return traits & kRequiresGrad && thread_state.grad_enabled; }

Ref<> call_body(const Definition& definition, const Arguments& arguments) {
  const Signature& signature = definition.signature;
  auto is_default = [](PyObject* value, const Parameter& parameter) { return value == parameter.fallback; };
  if (definition.extras && std::equal(arguments.values.end() - definition.extras, arguments.values.end(),
                                      signature.parameters.end() - definition.extras, is_default))
    return own(in_python(PyObject_Vectorcall, definition.plain_body, arguments.values.data(), signature.positional,
                         definition.plain_keywords));
  PyObject* names = Py_SIZE(signature.keyword_only.get()) ? signature.keyword_only.get() : nullptr;
  if (!signature.is_variadic)
    return own(in_python(PyObject_Vectorcall, definition.body, arguments.values.data(), signature.positional, names));
  std::span<PyObject* const> values = arguments.values;
  Ref<> rest = own(PySequence_Tuple(values[signature.positional - 1]));
  SmallVector<PyObject*, 12> spread = values.first(signature.positional - 1);
  spread.append(items(rest));
  Index count = spread.size();
  spread.append(values.subspan(signature.positional));
  return own(in_python(PyObject_Vectorcall, definition.body, spread.data(), count, names));
}

// Calls a shortcut or a stand-in. Null if there is none, or if it declines.
Ref<> attempt(PyObject* function, const Arguments& arguments) {
  if (function == Py_None) return {};
  Ref<> result =
      own(in_python(PyObject_Vectorcall, function, arguments.values.data(), arguments.values.size(), nullptr));
  return result == Py_None ? Ref<>() : std::move(result);
}

// A tape would miss the kernels that shortcuts call. Those of views call none.
Ref<> take_shortcut(const Definition& definition, const Arguments& arguments) {
  return is_recording() && definition.role != Role::kView ? Ref<>() : attempt(definition.shortcut, arguments);
}

Ref<> as_tuple(const Arguments& arguments) {
  return make_tuple(arguments.values.size(), [&](Index at) { return share(arguments[at]); });
}

// Lets a hook serve the call. Null if it answers NotImplemented.
Ref<> ask(Hook& hook, Operator& op, const Arguments& arguments) {
  Ref<> results = hook(&op, as_tuple(arguments));
  return results == Py_NotImplemented ? Ref<>() : std::move(results);
}

Hook dispatch_operator("dispatch_operator");

// `depth` bounds the lists to look into, of which `f([a, b])` for `f(*tensors)` has two.
Ref<> hidden(PyObject* value, int depth) {
  static Hook plain_view("plain_view");
  if (Tensor* tensor = if_tensor(value)) return traits_of(*tensor) & kShadows ? plain_view(value) : share(value);
  if (!depth || (!PyTuple_CheckExact(value) && !PyList_CheckExact(value))) return share(value);
  Ref<> given = own(PySequence_Tuple(value));
  Ref<> parts = make_tuple(Py_SIZE(given.get()), [&](Index at) { return hidden(items(given)[at], depth - 1); });
  return PyList_CheckExact(value) ? own(PySequence_List(parts)) : parts;
}

// The call's arguments, but for the subclasses that `hide_subclasses` replaces.
struct PlainArguments : Arguments {
  explicit PlainArguments(const Arguments& given, Index first = 0) {
    values = given.values;
    hide_subclasses(*this, first);
  }
};

Ref<> run_primitive(Operator& op, const Arguments& arguments, unsigned traits, Tensor* target);

// Runs a primitive on copies of its conjugated and negated arguments, and stores back those that it writes.
Ref<> run_resolved(Operator& op, const Arguments& arguments, unsigned traits, Tensor* target) {
  std::vector<std::pair<Ref<Tensor>, Ref<Tensor>>> copies;
  auto copy_of = [&](PyObject* value) -> Ref<> {
    Tensor* tensor = if_tensor(value);
    if (!tensor || !(tensor->flags & kFlips)) return share(value);
    for (auto& [original, copy] : copies)
      if (original == tensor) return copy;
    return copies.emplace_back(share(tensor), resolved(*tensor)).second;
  };
  Arguments plain;
  plain.values = arguments.values;
  for (Index at = 0; at < plain.values.size(); ++at) {
    unsigned flags = 0;
    for_each_tensor(arguments[at], [&](Tensor& tensor) { flags |= tensor.flags; });
    if (!(flags & kFlips)) continue;
    Ref<> several = is_tensor(arguments[at]) ? Ref<>() : own(PySequence_Tuple(arguments[at]));
    plain.set(at, several ? make_tuple(Py_SIZE(several.get()), [&](Index i) { return copy_of(items(several)[i]); })
                          : copy_of(arguments[at]));
  }
  Ref<> results = run_primitive(op, plain, traits & ~kFlips, target ? if_tensor(plain[0]) : nullptr);
  for (auto& [original, copy] : copies) {
    if (original != target && !copy->version_count()) continue;
    store_resolved(*original, *copy);
    if (original != target) note_write(*original, op.name);
  }
  return results;
}

// A primitive's body is opaque: nothing inside it is recorded, intercepted or deferred.
[[gnu::always_inline]] inline Ref<> run_body(Operator& op, const Arguments& arguments, Tensor* target) {
  static Hook find_stand_in("find_stand_in");
  const Definition& definition = op.definition();
  if (definition.pointwise) return definition.pointwise->apply(arguments.values.data(), target, Fit::kRequired);
  ThreadState& state = arguments.state;
  Scoped unrecorded(state.grad_enabled, false), plain(state.overrides_enabled, false), direct(state.sees_opaque, false);
  Scoped unintercepted(state.modes, nullptr);
  if (state.defers) {
    if (!op.stand_in) op.stand_in = find_stand_in(&op).release();
    if (Ref<> result = attempt(op.stand_in, arguments)) return result;
  }
  if (Ref<> result = take_shortcut(definition, arguments)) return result;
  Scoped at_once(state.defers, false);
  Scoped inside(enclosing_primitive, &op);
  return call_body(definition, arguments);
}

// Takes the tensors' traits off one by one, on the way down to the body.
Ref<> run_primitive(Operator& op, const Arguments& arguments, unsigned traits, Tensor* target) {
  const Definition& definition = op.definition();
  if (traits & kDual) {
    Scoped primal_only(tangents_enabled, false);
    return run_primitive(op, arguments, traits & ~kDual, target);
  }
  if (is_dispatched(traits)) {
    if (Ref<> results = ask(dispatch_operator, op, arguments)) return results;
    Scoped unseen(thread_state.dispatch_enabled, false);
    return run_primitive(op, arguments, traits, target);
  }
  if (traits & kFlips && definition.role != Role::kView) return run_resolved(op, arguments, traits, target);
  if (traits & kShadows && !definition.takes_subclasses && !definition.pointwise) {
    Scoped unrecorded(thread_state.grad_enabled, false);
    return run_primitive(op, PlainArguments(arguments), traits & ~kShadows, target);
  }
  return run_body(op, arguments, target);
}

Ref<> run_mutating(Operator& op, Arguments& arguments, unsigned traits) {
  const Definition& definition = op.definition();
  Tensor& target = as_tensor(arguments[0]);
  const bool is_recorded = is_tracked(traits) && is_differentiable(target.dtype);
  if (is_recorded) check_history_allows_write(target);
  prepare_write(target, definition.may_fill_repeats);
  separate_inputs(target, arguments, 1, definition.is_elementwise);
  Ref<Node> node = is_recorded ? record(op, arguments) : Ref<Node>();
  const uint32_t version = target.version_count();
  cpu::Uninterrupted whole;
  try {
    run_primitive(op, arguments, traits, &target);
  } catch (const PythonError&) {
    // Unlike a refusal, an interrupt may come after some elements have changed.
    if (!PyErr_ExceptionMatches(PyExc_Exception)) note_write(target, op.name);
    throw;
  }
  // A mode that passed the call on has counted the write.
  if (!is_dispatched(traits) || target.version_count() == version) note_write(target, op.name);
  if (node) {
    attach_results(*node, &target);
    rebase_onto_view(target);
  }
  return share(&target);
}

// What a body returns may be an input, or a view of something that it made. The caller must get neither.
Ref<> own_results(const Arguments& arguments, Ref<> results, Role role) {
  if (is_tuple_or_list(results)) {
    return make_tuple(Py_SIZE(results.get()),
                      [&](Index at) { return own_results(arguments, share(items(results)[at]), role); });
  }
  Tensor* result = if_tensor(results);
  if (!result) return results;
  if (std::ranges::count(arguments.values, result)) results = detach(*result);
  result = static_cast<Tensor*>(results.get());
  if (role == Role::kView && result->storage == as_tensor(arguments[0]).storage)
    link_view(*result, as_tensor(arguments[0]));
  else unlink_view(*result);
  return results;
}

Ref<> run_composite(Operator& op, Arguments& arguments) {
  const Definition& definition = op.definition();
  unsigned traits = 0;
  for (Index at : definition.tensor_parameters)
    for_each_tensor(arguments[at], [&](Tensor& tensor) { traits |= traits_of(tensor); });
  if (definition.signature.is_variadic && PyTuple_Check(arguments[definition.signature.positional - 1]))
    for (PyObject* value : items(arguments[definition.signature.positional - 1]))
      for_each_tensor(value, [&](Tensor& tensor) { traits |= traits_of(tensor); });
  if ((traits || arguments.state.dispatch_modes) && is_dispatched(traits)) [[unlikely]]
    if (Ref<> results = ask(dispatch_operator, op, arguments)) return results;
  if (!(traits & kShadows)) {
    Ref<> results = take_shortcut(definition, arguments);
    return results ? results : call_body(definition, arguments);
  }
  // Such as `resize_` change the tensor itself, and such as `contiguous` may return it.
  PlainArguments plain(arguments, definition.is_inplace);
  Ref<> results = call_body(definition, plain);
  Index same = std::ranges::find(plain.values, results.get()) - plain.values.begin();
  return same < plain.values.size() ? share(arguments[same]) : results;
}

// With `is_primal`, the caller sees to the tangents.
Ref<> run(Operator& op, Arguments& arguments, bool is_primal = false) {
  const Definition& definition = op.definition();
  if (definition.role == Role::kComposite) return run_composite(op, arguments);
  unsigned traits = survey(definition, arguments);
  static Hook run_dual("run_dual");
  if (follows_tangents(traits) && !is_primal) [[unlikely]]
    if (Ref<> results = ask(run_dual, op, arguments)) return results;
  if (definition.role == Role::kMutating) return run_mutating(op, arguments, traits);
  Ref<Node> node = is_tracked(traits) ? record(op, arguments) : Ref<Node>();
  const bool is_plain = !(traits & ~kRequiresGrad) && !arguments.state.dispatch_modes;
  Ref<> results = is_plain ? run_body(op, arguments, nullptr) : run_primitive(op, arguments, traits, nullptr);
  if (!definition.pointwise || (!is_plain && is_dispatched(traits)))
    results = own_results(arguments, std::move(results), definition.role);
  if (is_primal) expect_tangents(results);
  if (node) attach_results(*node, results);
  return results;
}

Ref<> run_with_out(Operator& op, Arguments& arguments) {
  static Hook write_out("write_out"), refuse_dual_out("refuse_dual_out");
  const Definition& definition = op.definition();
  unsigned traits = survey(definition, arguments);
  bool has_history = traits & kRequiresGrad && (definition.role == Role::kComposite || !definition.slots.empty());
  bool needs_history = false;
  for_each_tensor(arguments.out, [&](Tensor& tensor) {
    traits |= traits_of(tensor);
    needs_history |= tensor.requires_grad() || (has_history && is_differentiable(tensor.dtype));
  });
  if (needs_history && thread_state.grad_enabled)
    fail(PyExc_RuntimeError, "out= cannot record gradients, but one of the tensors requires them");
  if (follows_tangents(traits) && (definition.role == Role::kComposite || !definition.slots.empty()))
    refuse_dual_out(as_tuple(arguments), arguments.out);
  Tensor* out = if_tensor(arguments.out);
  if (out && definition.dtype_parameter >= 0 && arguments[definition.dtype_parameter] == Py_None)
    arguments.values[definition.dtype_parameter] = dtype_object(out->dtype);
  if (!out || !definition.pointwise || traits & kOpaque || is_dispatched(traits))
    return write_out(run(op, arguments), arguments.out, &op);

  prepare_write(*out, false);
  separate_inputs(*out, arguments, 0, true);
  cpu::Uninterrupted whole;
  Ref<Tensor> result = definition.pointwise->apply(arguments.values.data(), out, Fit::kPreferred);
  if (result != out) return write_out(result, out, &op);
  note_write(*out, op.name);
  return result;
}

}  // namespace

Definition::Definition(PyObject* description)
    : signature(attribute(description, "signature")),
      role(static_cast<Role>(as_index(attribute(description, "role")))),
      body(attribute(description, "body")),
      shortcut(attribute(description, "shortcut")),
      plain_body(attribute(description, "plain_body")),
      extras(as_index(attribute(description, "extras"))),
      plain_keywords(own(PyTuple_GetSlice(signature.keyword_only, 0, Py_SIZE(signature.keyword_only.get()) - extras))),
      pointwise(Py_IS_TYPE(body.get(), Pointwise::type) ? static_cast<Pointwise*>(body.get()) : nullptr),
      node_type(attribute(description, "node_type")),
      result_type(attribute(description, "result_type")),
      overload(attribute(description, "overload")),
      dtype_parameter(as_index(attribute(description, "dtype_parameter"))),
      takes_subclasses(as_bool(attribute(description, "takes_subclasses"))),
      is_inplace(as_bool(attribute(description, "is_inplace"))),
      is_elementwise(as_bool(attribute(description, "is_elementwise"))),
      mixes_devices(as_bool(attribute(description, "mixes_devices"))),
      may_fill_repeats(as_bool(attribute(description, "may_fill_repeats"))) {
  for (Index at = 0; at < std::ssize(signature.parameters); ++at)
    if (signature.parameters[at].kind <= Kind::kOperand) tensor_parameters.push_back(at);
  Ref<> described_rules = attribute(description, "rules"), described_slots = attribute(description, "slots");
  for (PyObject* described : items(described_rules)) {
    auto fields = items(described);
    Rule& rule = rules.emplace_back(Rule{share(fields[0]), as_dims(fields[1]), {}});
    for (PyObject* source : items(fields[2]))
      rule.sources.push_back({static_cast<Source::Origin>(as_index(items(source)[0])), as_index(items(source)[1]),
                              share(items(source)[2])});
  }
  for (PyObject* described : items(described_slots))
    slots.push_back({as_index(items(described)[0]), as_index(items(described)[1])});
}

const Definition& Operator::definition() {
  static Hook describe_operator("describe_operator");
  if (!prepared) prepared = new Definition(describe_operator(this));
  return *prepared;
}

void hide_subclasses(Arguments& arguments, Index first) {
  const auto given = arguments.values;
  for (Index at = first; at < given.size(); ++at) {
    // A body may ask whether two of its arguments are the same tensor.
    if (Index same = std::ranges::find(given, given[at]) - given.begin(); same < at)
      arguments.values[at] = arguments[same];
    else arguments.set(at, hidden(given[at], 2));
  }
}

Ref<> run_primal(PyObject* op, const std::vector<PyObject*>& values) {
  Operator& primitive = as_instance<Operator>(op);
  if (values.size() != primitive.definition().signature.parameters.size())
    fail(PyExc_TypeError, "expected bound values");
  Arguments arguments;
  arguments.values = std::span<PyObject* const>(values);
  return run(primitive, arguments, true);
}

Ref<> bind_and_run(Operator& op, PyObject* const* given, Index count, PyObject* names) {
  const Definition& definition = op.definition();
  Arguments arguments;
  try {
    definition.signature.bind(given, count, names, arguments);
  } catch (const Error&) {
    if (definition.overload == Py_None) throw;
    return own(in_python(PyObject_Vectorcall, definition.overload, given, count, names));
  }
  Ref<> results = arguments.out ? run_with_out(op, arguments) : run(op, arguments);
  return definition.result_type != Py_None && PyTuple_Check(results) ? call(definition.result_type, results) : results;
}

}  // namespace rushlight
