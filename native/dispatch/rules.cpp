// Records an operator's call as a node, and later runs the operator's derivative rules on what was saved.
#include "dispatch/intercept.h"
#include "dispatch/operator.h"
#include "tensor/bind.h"
#include "tensor/conjugation.h"
#include "tensor/writes.h"

namespace rushlight {
namespace {

bool is_saved(const Source& source) { return source.origin >= Source::kArgument; }

// Calls `visit(source, place)` for each value that the node's active rules save.
template <class Visit>
void for_each_saved(Node& node, Visit visit) {
  const std::vector<Rule>& rules = node.op->definition().rules;
  Index place = 0;
  for (size_t at = 0; at < rules.size(); ++at) {
    if (!(node.active_rules >> at & 1)) continue;
    for (const Source& source : rules[at].sources)
      if (is_saved(source)) visit(source, place++);
  }
}

Ref<> attribute_of(PyObject* value, PyObject* name) {
  if (is_tensor(value)) return own(PyObject_GetAttr(value, name));
  if (!PyTuple_Check(value)) return none();
  return make_tuple(Py_SIZE(value), [&](Index at) { return attribute_of(items(value)[at], name); });
}

void save_arguments(Node& node, const Arguments& arguments) {
  Tensor* target = node.op->definition().role == Role::kMutating ? if_tensor(arguments[0]) : nullptr;
  Arguments preserved;
  preserved.values = arguments.values;
  for_each_saved(node, [&](const Source& source, Index place) {
    node.lists.saved.push_back({nullptr, -1});
    if (source.origin == Source::kAttribute) node.save(place, attribute_of(arguments[source.index], source.attribute));
    if (source.origin != Source::kArgument) return;
    // The write that is about to happen must not count against the node's own inputs.
    Tensor* input = target ? if_tensor(preserved[source.index]) : nullptr;
    if (input && input->storage == target->storage) preserved.set(source.index, clone(*input));
    node.save(place, share(preserved[source.index]));
  });
}

Ref<> conform(Ref<> grad, Node::Edge edge) {
  static Hook conform_gradient("conform_gradient");
  Tensor* tensor = if_tensor(grad);
  if (!tensor) return grad;
  const Node::Output& form = edge.node->lists.outputs[edge.output_index];
  DimSpan shape = edge.node->output_shape(edge.output_index);
  DType dtype = form.takes_any_dtype ? tensor->dtype : form.dtype;
  if (tensor->dtype == dtype && tensor->device() == form.device && same(tensor->shape(), shape)) return grad;
  return conform_gradient(grad, make_size(shape), to_python(dtype), to_python(form.device));
}

// Gathers the gradients of one node's edges.
class Outflow {
 public:
  Outflow(Node& node, PyObject* wanted) : node_(node), grads_(own(PyList_New(node.lists.edges.size()))) {
    for (Index at = 0; at < size(); ++at) {
      PyList_SET_ITEM(grads_.get(), at, none().release());
      Node* target = node.lists.edges[at].node;
      needs_.push_back(target && (wanted == Py_None || checked(PySet_Contains(wanted, target))));
    }
  }

  Index size() const { return node_.lists.edges.size(); }
  bool needs(Index edge) const { return needs_[edge]; }
  Ref<> grads() const { return grads_; }

  const Slot& slot(Index edge) const { return node_.op->definition().slots[node_.lists.edges[edge].slot]; }
  Index first_edge(Index parameter) const {
    Index edge = 0;
    while (edge < size() && slot(edge).parameter != parameter) ++edge;
    return edge;
  }
  bool needs_parameter(Index parameter) const {
    for (Index edge = first_edge(parameter); edge < size() && slot(edge).parameter == parameter; ++edge)
      if (needs(edge)) return true;
    return false;
  }

  // `grads` is one gradient, or a sequence of them for consecutive edges.
  void put(Index edge, PyObject* grads) {
    if (is_tuple_or_list(grads)) {
      for (Index at = 0; at < Py_SIZE(grads); ++at) put(edge + at, share(items(grads)[at]));
    } else if (edge < size() && needs(edge)) {
      checked(PyList_SetItem(grads_, edge, conform(share(grads), node_.lists.edges[edge]).release()));
    }
  }

 private:
  Node& node_;
  Ref<> grads_;
  SmallVector<bool, 8> needs_;
};

// The value with recorded copies in place of its conjugated and negated tensors.
Ref<> without_flips(PyObject* value) {
  unsigned flags = 0;
  for_each_tensor(value, [&](Tensor& tensor) { flags |= tensor.flags; });
  if (!(flags & kFlips)) return share(value);
  Scoped recorded(thread_state.grad_enabled, true);  // A rule may ask which of its values require gradients.
  if (Tensor* tensor = if_tensor(value)) return clone(*tensor);
  Ref<> parts = make_tuple(Py_SIZE(value), [&](Index at) { return without_flips(items(value)[at]); });
  return PyList_Check(value) ? own(PySequence_List(parts)) : parts;
}

// `place` is where the rule's saved values start.
void run_rule(Node& node, const Rule& rule, Index place, PyObject* grads, Outflow& outflow) {
  Arguments values;
  values.values.resize(rule.sources.size(), nullptr);
  for (Index at = 0; at < values.values.size(); ++at) {
    switch (rule.sources[at].origin) {
      case Source::kGrad:
        if (items(grads)[0] == Py_None) return;
        values.values[at] = items(grads)[0];
        break;
      case Source::kGrads: values.values[at] = grads; break;
      case Source::kNeeds:
        values.set(at, make_tuple(rule.parameters.size(),
                                  [&](Index i) { return to_python(outflow.needs_parameter(rule.parameters[i])); }));
        break;
      default: values.set(at, node.unpack(place++));
    }
  }
  unsigned traits = 0;
  for (PyObject* value : values.values) for_each_tensor(value, [&](Tensor& tensor) { traits |= traits_of(tensor); });
  if (traits & kShadows) hide_subclasses(values);
  for (Index at = 0; traits & kFlips && at < values.values.size(); ++at) values.set(at, without_flips(values[at]));
  Scoped inside(enclosing_primitive, node.op);
  Scoped opaque(thread_state.sees_opaque, traits & kOpaque);
  Ref<> result =
      own(in_python(PyObject_Vectorcall, rule.function, values.values.data(), values.values.size(), nullptr));
  if (rule.parameters.size() == 1) return outflow.put(outflow.first_edge(rule.parameters[0]), result);
  for (Index at = 0; at < rule.parameters.size(); ++at)
    outflow.put(outflow.first_edge(rule.parameters[at]), own(PySequence_GetItem(result, at)));
}

void run_rules(Node& node, PyObject* grads, Outflow& outflow) {
  const Definition& definition = node.op->definition();
  uint64_t needed = 0;
  for (Index edge = 0; edge < outflow.size(); ++edge) {
    if (!outflow.needs(edge)) continue;
    const Slot& slot = outflow.slot(edge);
    if (slot.rule < 0)
      fail(PyExc_NotImplementedError, node.op->name, "() has no derivative with respect to '",
           definition.signature.parameters[slot.parameter].name.get(), "'; detach() it if no gradient should flow");
    needed |= uint64_t{1} << slot.rule;
  }
  if (needed) node.check_saved_tensors();
  Index place = 0;
  for (size_t at = 0; at < definition.rules.size(); ++at) {
    const Rule& rule = definition.rules[at];
    if (needed >> at & 1) run_rule(node, rule, place, grads, outflow);
    if (node.active_rules >> at & 1) place += std::ranges::count_if(rule.sources, is_saved);
  }
}

}  // namespace

Operator& as_operator(PyObject* object) { return as_instance<Operator>(object); }

Ref<Node> record(Operator& op, const Arguments& arguments) {
  const Definition& definition = op.definition();
  uint64_t active_rules = 0;
  bool is_needed = false;
  for (const Slot& slot : definition.slots) {
    for_each_tensor(arguments[slot.parameter], [&](Tensor& input) {
      is_needed |= input.requires_grad();
      if (input.requires_grad() && slot.rule >= 0) active_rules |= uint64_t{1} << slot.rule;
    });
  }
  if (!is_needed) return {};

  static Hook first_recorded("first_recorded");
  if (!definition.was_recorded) [[unlikely]] {
    first_recorded(&op);
    definition.was_recorded = true;
  }
  PyObject* namer = definition.node_type;
  Ref<Node> node = Node::create(PyType_Check(namer) ? share(namer)
                                                    : own(in_python(PyObject_Vectorcall, namer, arguments.values.data(),
                                                                    arguments.values.size(), nullptr)));
  node->op = &op;
  node->maker = thread_state.running_name ? thread_state.running_name : op.name;
  node->active_rules = active_rules;
  for (size_t at = 0; at < definition.slots.size(); ++at) {
    PyObject* input = arguments[definition.slots[at].parameter];
    if (!PyTuple_Check(input)) node->connect(input, at);
    else
      for (PyObject* element : items(input)) node->connect(element, at);
  }
  node->take_sequence_number();
  save_arguments(*node, arguments);
  return node;
}

void attach_results(Node& node, PyObject* results) {
  std::span<PyObject* const> each = PyTuple_Check(results) ? items(results) : std::span(&results, 1);
  for (PyObject* result : each) node.adopt_output(result);
  for_each_saved(node, [&](const Source& source, Index place) {
    if (source.origin != Source::kResult) return;
    // A mode or a wrapper may return anything.
    if (source.index >= std::ssize(each)) fail(PyExc_TypeError, "a __torch_dispatch__ returned too few results");
    node.save(place, share(each[source.index]), source.index);
  });
}

Ref<> differentiate(Node& node, PyObject* grads, PyObject* wanted) {
  static PyObject* const backward = PyUnicode_InternFromString("_backward");
  if (!PyList_Check(grads) || Py_SIZE(grads) != node.lists.outputs.size())
    fail(PyExc_TypeError, "expected a list of ", node.lists.outputs.size(), " gradients");
  Outflow outflow(node, wanted);
  if (!node.op) outflow.put(0, own(in_python(PyObject_CallMethodOneArg, &node, backward, grads)));
  else if (std::ranges::count(items(grads), Py_None) < Py_SIZE(grads)) run_rules(node, grads, outflow);
  return outflow.grads();
}

}  // namespace rushlight
