#include "autograd/node.h"

#include "autograd/history.h"
#include "fusion/expression.h"
#include "tensor/arguments.h"
#include "tensor/bind.h"
#include "tensor/dual.h"
#include "tensor/writes.h"

namespace rushlight {

RUSHLIGHT_ARGUMENT(Node, Node&, as_instance<Node>(object));

namespace {

// What the packer made is held in a cell, which no argument ever is.
bool is_packed(const Node::Saved& saved) { return saved.value && PyCell_Check(saved.value); }

void take_saved(Node& node, References& references) {
  for (Node::Saved& saved : node.lists.saved) {
    Tensor* leaf = saved.value ? if_tensor(saved.value) : nullptr;
    if (leaf && leaf->accumulator == &node) leaf->accumulator = nullptr;
    references.push_back(saved.value);
  }
  for (Node::Guard& guard : node.lists.guards) references.push_back(guard.tensor);
  node.lists.saved.clear();
  node.lists.guards.clear();
  node.is_released = true;
}

int traverse(Node* node, visitproc visit, void* arg) {
  for (Node::Edge& edge : node->lists.edges) Py_VISIT(edge.node);
  for (Node::Saved& saved : node->lists.saved) Py_VISIT(saved.value);
  for (Node::Guard& guard : node->lists.guards) Py_VISIT(guard.tensor);
  Py_VISIT(node->hooks);
  Py_VISIT(node->metadata);
  Py_VISIT(Py_TYPE(node));
  return 0;
}

int clear(Node* node) {
  References references{std::exchange(node->hooks, nullptr), std::exchange(node->metadata, nullptr)};
  take_saved(*node, references);
  for (Node::Edge& edge : node->lists.edges) references.push_back(std::exchange(edge.node, nullptr));
  release_all(references);
  return 0;
}

void destroy(Node* node) {
  PyTypeObject* type = Py_TYPE(node);
  PyObject_GC_UnTrack(node);
  References references;
  take_saved(*node, references);  // First, so that no callback can find a dying accumulator.
  if (node->weak_references) PyObject_ClearWeakRefs(node);
  release_all(references);
  clear(node);
  node->lists.~Lists();
  PyObject_GC_Del(node);
  Py_DECREF(type);
}

PyObject* construct(PyTypeObject* type, PyObject*, PyObject*) {
  return guarded([&] { return static_cast<PyObject*>(Node::create(reinterpret_cast<PyObject*>(type)).release()); });
}

// Later nodes sort first.
PyObject* compare(Node* node, PyObject* other, int relation) {
  if (relation != Py_LT || !PyObject_TypeCheck(other, Node::type)) Py_RETURN_NOTIMPLEMENTED;
  return PyBool_FromLong(node->sequence > static_cast<Node*>(other)->sequence);
}

Ref<> next_functions(Node& node) {
  return make_tuple(node.lists.edges.size(), [&](Index at) {
    return pack(or_none(node.lists.edges[at].node), Index{node.lists.edges[at].output_index});
  });
}

Ref<> name(Node& node) { return attribute(reinterpret_cast<PyObject*>(Py_TYPE(&node)), "__name__"); }
Ref<> hooks(Node& node) { return or_none(node.hooks); }
void set_hooks(Node& node, PyObject* value) { replace(node.hooks, share(value)); }
bool was_compiled(Node& node) { return node.was_compiled; }
Index output_count(Node& node) { return node.lists.outputs.size(); }

Ref<> metadata(Node& node) {
  if (!node.metadata) replace(node.metadata, own(PyDict_New()));
  return share(node.metadata);
}

Ref<> output_form(Node& node, Index at) {
  if (at < 0 || at >= output_count(node)) fail(PyExc_IndexError, "the node has no result ", at);
  return pack(make_size(node.output_shape(at)), node.lists.outputs[at].dtype, node.lists.outputs[at].device);
}

// A node that saved no tensor can run again.
void release(Node& node) {
  if (node.lists.guards.empty() && std::ranges::none_of(node.lists.saved, is_packed)) return;
  References references;
  take_saved(node, references);
  release_all(references);
}

void connect_inputs(Node& node, const std::vector<PyObject*>& inputs) {
  for (PyObject* input : inputs) node.connect(input, 0);
  node.take_sequence_number();
}

void add_output(Node& node, PyObject* result, bool is_differentiable, bool was_written) {
  if (was_written) check_history_allows_write(as_tensor(result));
  if (!is_differentiable) return node.describe_output(result);
  node.adopt_output(result);
  if (was_written) rebase_onto_view(as_tensor(result));
}

void save_value(Node& node, PyObject* value, Index output_index) {
  node.lists.saved.push_back({nullptr, -1});
  node.save(node.lists.saved.size() - 1, share(value), output_index);
}

Ref<> saved_values(Node& node) {
  node.check_saved_tensors();
  return make_tuple(node.lists.saved.size(), [&](Index at) { return node.unpack(at); });
}

Index sequence(Node& node) { return node.sequence; }

// The operator, and which of its rules have saved their values, as bits.
Ref<> recorded_call(Node& node) {
  return pack(or_none(reinterpret_cast<PyObject*>(node.op)), static_cast<Index>(node.active_rules));
}

void check_place(Node& node, Index at) {
  node.check_saved_tensors();
  if (at < 0 || at >= node.lists.saved.size()) fail(PyExc_IndexError, "the node has no saved value ", at);
}

Ref<> saved_value(Node& node, Index at) {
  check_place(node, at);
  return node.unpack(at);
}

// Hands one saved value to `packer` after the event.
void repack(Node& node, Index at, PyObject* packer) {
  check_place(node, at);
  if (is_packed(node.lists.saved[at])) fail(PyExc_RuntimeError, "a saved tensor can have only one pair of hooks");
  Ref<> value = or_none(node.lists.saved[at].value);
  Scoped suspended(thread_state.packer, nullptr);
  Ref<> packed = own(PyCell_New(keeping_tangents(call(packer, value), value)));
  check_place(node, at);
  for_each_tensor(value, [&](Tensor& tensor) {
    Index guard = std::ranges::find(node.lists.guards, &tensor, &Node::Guard::tensor) - node.lists.guards.begin();
    if (guard == node.lists.guards.size()) return;
    node.lists.guards.erase(guard);
    Py_DECREF(&tensor);
  });
  replace(node.lists.saved[at].value, packed);
}

// The nodes that `roots` lead to, newest first, but with each leaf right after the last node that feeds it.
// Those older than `oldest`, if it is a node, are left out.
Ref<> backward_order(const std::vector<PyObject*>& roots, PyObject* oldest) {
  static uint64_t searches = 0;
  const uint64_t search = ++searches, least = oldest == Py_None ? 0 : as_instance<Node>(oldest).sequence;
  std::vector<Node*> inner, order;
  auto visit = [&](Node* node, bool wants_leaf, std::vector<Node*>& found) {
    if (node && node->sequence >= least && node->lists.edges.empty() == wants_leaf &&
        std::exchange(node->last_visit, search) != search)
      found.push_back(node);
  };
  for (PyObject* root : roots) visit(&as_instance<Node>(root), false, inner);
  for (size_t at = 0; at < inner.size(); ++at)
    for (Node::Edge edge : inner[at]->lists.edges) visit(edge.node, false, inner);
  std::ranges::sort(inner, {}, &Node::sequence);
  // From the end, a leaf's last feeder is the first to be met.
  for (Node* node : inner) {
    for (Index at = node->lists.edges.size(); at-- > 0;) visit(node->lists.edges[at].node, true, order);
    order.push_back(node);
  }
  for (size_t at = roots.size(); at-- > 0;) visit(static_cast<Node*>(roots[at]), true, order);
  return make_tuple(order.size(), [&](Index at) { return share(order.end()[-1 - at]); });
}

}  // namespace

Ref<Node> Node::create(PyObject* type) {
  auto* node_type = reinterpret_cast<PyTypeObject*>(type);
  if (!PyType_Check(type) || !PyType_IsSubtype(node_type, Node::type))
    fail(PyExc_TypeError, "expected a node type, got ", type);
  Ref<Node> node = own<Node>(PyType_GenericAlloc(node_type, 0));
  new (&node->lists) Lists;
  node->was_compiled = thread_state.defers;
  return node;
}

void Node::connect(PyObject* input, uint32_t slot) {
  Tensor* tensor = if_tensor(input);
  Ref<Node> target = tensor ? gradient_target(*tensor) : Ref<Node>();
  uint32_t output_index = target && tensor->grad_fn ? tensor->output_index : 0;
  lists.edges.push_back({target.release(), output_index, slot});
}

void Node::take_sequence_number() {
  static uint64_t next = 0;
  sequence = ++next;
}

void Node::describe_output(PyObject* result) {
  Tensor* tensor = if_tensor(result);
  if (!tensor) return lists.outputs.push_back({DType::Bool, Device::kCpu, 0, 0});
  lists.outputs.push_back({tensor->dtype, tensor->device(), tensor->ndim, lists.sizes.size()});
  lists.sizes.append(tensor->shape());
}

void Node::adopt_output(PyObject* result) {
  describe_output(result);
  Tensor* tensor = if_tensor(result);
  if (tensor && is_differentiable(tensor->dtype)) set_history(*tensor, *this, lists.outputs.size() - 1);
}

void Node::save(Index at, Ref<> value, int32_t output_index) {
  // A result holds its node, so the node holds only an alias of it.
  if (output_index >= 0 && is_tensor(value)) value = without_history(as_tensor(value));
  PyObject*& packer = thread_state.packer;
  bool is_for_packer = false;
  for_each_tensor(value, [&](Tensor& tensor) {
    if (Expression* step = lazy_step(*tensor.storage)) step->is_saved = true;
    if (packer) is_for_packer = true;
    else lists.guards.push_back({share(&tensor).release(), tensor.version_count()});
  });
  if (is_for_packer) {
    Ref<> pack = share(packer);
    Scoped suspended(packer, nullptr);
    value = own(PyCell_New(keeping_tangents(call(pack, value), value)));
  }
  lists.saved[at] = {value.release(), output_index};
}

Ref<> Node::unpack(Index at) {
  if (is_released) check_saved_tensors();
  Saved saved = lists.saved[at];
  Ref<> value = is_packed(saved) ? own(in_python(PyObject_CallNoArgs, PyCell_GET(saved.value))) : or_none(saved.value);
  Tensor* result = saved.output_index >= 0 && thread_state.grad_enabled ? if_tensor(value) : nullptr;
  if (!result || !is_differentiable(result->dtype)) return value;
  Ref<Tensor> attached = without_history(*result);
  set_history(*attached, *this, saved.output_index);
  return attached;
}

void Node::check_saved_tensors() {
  if (is_released)
    fail(PyExc_RuntimeError, "cannot go backward through ", name(*this).get(),
         " a second time: its saved tensors were freed by the first pass. Give that pass retain_graph=True");
  for (Guard guard : lists.guards) {
    if (guard.tensor->version_count() == guard.version) continue;
    PyObject* writer = guard.tensor->version().last_writer;
    Ref<> saver = maker ? own(PyUnicode_FromFormat("%U of %U()", name(*this).get(), maker)) : name(*this);
    fail(PyExc_RuntimeError, "a tensor of shape ", guard.tensor->shape(), " that ", saver.get(),
         " saved for its gradient has been modified by an inplace operation, ", writer ? writer : Py_None,
         "(): it is at version ", Index{guard.tensor->version_count()}, " but was saved at version ",
         Index{guard.version}, ". Write to a clone, or use the out-of-place form");
  }
}

void define_nodes(Module& module) {
  static PyMethodDef methods[] = {
      method<name>("name", "The name that the node prints under."),
      method<differentiate>("_differentiate"),
      method<release>("_release"),
      method<output_form>("_output_form"),
      method<connect_inputs>("_connect"),
      method<add_output>("_add_output"),
      method<save_value>("_save"),
      method<saved_values>("_saved"),
      method<saved_value>("_unpack"),
      method<repack>("_repack"),
      method<sequence>("_sequence_nr", "A number that is larger for a later node."),
      {},
  };
  static PyGetSetDef properties[] = {
      property<next_functions>("next_functions",
                               "For each input, the node that receives its gradient, and as which result."),
      property<recorded_call>("_recorded_call"),
      property<was_compiled>("_was_compiled"),
      property<output_count>("_output_count"),
      property<hooks, set_hooks>("_hooks"),
      property<metadata>("metadata", "A dict for whatever a program wants to keep with the node."),
      {},
  };
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Node, weak_references), READONLY, nullptr},
      {},
  };
  Node::type = module.type<Node>(
      "rushlight._core.Node", Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
      {slot(Py_tp_new, construct), slot(Py_tp_dealloc, destroy), slot(Py_tp_traverse, traverse),
       slot(Py_tp_clear, clear), slot(Py_tp_richcompare, compare), slot(Py_tp_hash, PyBaseObject_Type.tp_hash),
       slot(Py_tp_methods, methods), slot(Py_tp_getset, properties), slot(Py_tp_members, members)});
  module.def<backward_order>("backward_order");
}

}  // namespace rushlight
