#include "autograd/history.h"

#include "tensor/arguments.h"
#include "tensor/bind.h"
#include "tensor/conjugation.h"
#include "tensor/dual.h"
#include "tensor/writes.h"

namespace rushlight {
namespace {

Ref<Node> record_between(Hook& operator_hook, Tensor& base, Tensor& view) {
  return record(as_operator(operator_hook.get()), {&base, &view});
}

// `set_` and `.data =` can leave a base with other memory than its views.
bool follows_base(Tensor& view) {
  if (view.base && view.base->storage != view.storage) unlink_view(view);
  return view.base && !view.is_untracked_view;
}

// Makes `target` show what `source` shows. Its history stays.
void assign(Tensor& target, Tensor& source) {
  if (target.requires_grad() && !is_differentiable(source.dtype))
    fail(PyExc_RuntimeError, "a tensor that requires gradients cannot take data of ", source.dtype);
  if (&target == &source) return;
  bool keeps_form =
      same(target.shape(), source.shape()) && target.dtype == source.dtype && target.device() == source.device();
  if (!keeps_form) target.accumulator = nullptr;
  if (target.storage != source.storage) drop_tangents(target);
  target.set_geometry(source.shape(), source.strides(), source.offset);
  target.dtype = source.dtype;
  copy_flips(target, source);
  replace(target.storage, share(source.storage));
}

// Turns `target` into `view`, a view of it, history included.
void become(Tensor& target, Tensor& view, PyObject* writer) {
  if (thread_state.grad_enabled && target.requires_grad()) check_history_allows_write(target);
  Ref<Node> node = share(current_grad_fn(view));
  assign(target, view);
  note_write(target, Py_NewRef(writer));
  if (node) set_history(target, *node, view.output_index);
}

void forget_history(Tensor& tensor) {
  if (tensor.base) fail(PyExc_RuntimeError, "a view cannot be detached in place; use detach()");
  tensor.is_trainable_leaf = false;
  drop_tangents(tensor);
  replace(tensor.grad_fn, {});
}

Ref<Tensor> alias_as(Tensor& source, PyObject* type) {
  auto* subclass = reinterpret_cast<PyTypeObject*>(type);
  if (!PyType_Check(type) || !PyType_IsSubtype(subclass, Tensor::type))
    fail(PyExc_TypeError, type, " is not a subclass of Tensor");
  Ref<Tensor> result =
      make_tensor(source.storage, source.dtype, source.shape(), source.strides(), source.offset, subclass);
  result->share_version_of(source);
  copy_flips(*result, source);
  return result;
}

// A tensor that shows what `data` does, and whose gradient goes to a result of `node`.
Ref<Tensor> with_history(Tensor& data, PyObject* node, Index output_index) {
  Node& target = as_instance<Node>(node);
  if (output_index < 0 || output_index >= target.lists.outputs.size() || !is_differentiable(data.dtype))
    fail(PyExc_RuntimeError, "a tensor of ", data.dtype, " cannot be result ", output_index, " of this node");
  Ref<Tensor> result = detach(data);
  set_history(*result, target, output_index);
  return result;
}

// Null unless `grad_dtype` was set. Few leaves have one, or hooks, so both are kept among their attributes.
PyObject* chosen_grad_dtype(Tensor& leaf) {
  static PyObject* const name = PyUnicode_InternFromString("_grad_dtype");
  return leaf.dict ? PyDict_GetItem(leaf.dict, name) : nullptr;
}

// Has a leaf's node, if it has one, follow those attributes.
void update_accumulator(Tensor& leaf) {
  static PyObject* const hooks_name = PyUnicode_InternFromString("_leaf_hooks");
  Ref<Node> node = share(leaf.accumulator);
  if (!node || !leaf.dict) return;
  PyObject* dtype = chosen_grad_dtype(leaf);
  Node::Output& form = node->lists.outputs[0];
  form.takes_any_dtype = dtype == Py_None;
  form.dtype = dtype && dtype != Py_None ? as_dtype(dtype) : leaf.dtype;
  replace(node->hooks, share(PyDict_GetItem(leaf.dict, hooks_name)));
}

// A wrapper's view is a view of it as far as autograd goes, whatever the two hold inside.
void share_hollow_storage(Tensor& view, Tensor& source) {
  if (!view.storage->is_hollow || !source.storage->is_hollow || &view == &source) return;
  replace(view.storage, share(source.storage));
  view.share_version_of(source);
}

Ref<> target_of(Tensor& tensor) { return or_none(gradient_target(tensor)); }

void count_write(Tensor& target, PyObject* writer) { note_write(target, Py_NewRef(writer)); }

// Whether nothing but `holder` can reach the memory of the tensor at `position` in it, so that it may be reused.
bool holds_alone(PyObject* holder, Index position) {
  if (!PyList_Check(holder) || position < 0 || position >= Py_SIZE(holder))
    fail(PyExc_TypeError, "expected a list and a position in it");
  Tensor* tensor = if_tensor(items(holder)[position]);
  if (!tensor || Py_REFCNT(tensor) != 1 || (tensor->base && Py_REFCNT(tensor->base) != 1)) return false;
  if (traits_of(*tensor) & kOpaque || thread_state.dispatch_modes) return false;
  return Py_REFCNT(tensor->storage) == (tensor->base ? 2 : 1) && !tensor->storage->is_shared &&
         is_dense(tensor->shape(), tensor->strides()) &&
         tensor->numel() * itemsize(tensor->dtype) == tensor->storage->nbytes;
}

}  // namespace

Node* current_grad_fn(Tensor& tensor) {
  static Hook view_of_base("view_of_base");
  if (!follows_base(tensor) || !tensor.base->requires_grad()) return tensor.grad_fn;
  if (tensor.grad_fn && tensor.grad_fn->view_version == tensor.version_count()) return tensor.grad_fn;
  attach_results(*record_between(view_of_base, *share(tensor.base), tensor), &tensor);
  return tensor.grad_fn;
}

Ref<Node> gradient_target(Tensor& tensor) {
  static Hook accumulator_type("AccumulateGrad");
  if (Node* node = current_grad_fn(tensor)) return share(node);
  if (!tensor.is_trainable_leaf) return {};
  if (tensor.accumulator) return share(tensor.accumulator);
  Ref<Node> node = Node::create(accumulator_type.get());
  node->take_sequence_number();
  node->describe_output(&tensor);
  node->lists.saved.push_back({Py_NewRef(&tensor), -1});
  tensor.accumulator = node;
  update_accumulator(tensor);
  return node;
}

void set_history(Tensor& tensor, Node& node, Index output_index) {
  static Hook history_changed("history_changed");
  Ref<Node> before = Ref<Node>::adopt(std::exchange(tensor.grad_fn, share(&node).release()));
  Index index_before = std::exchange(tensor.output_index, output_index);
  if (tensor.base) node.view_version = tensor.version_count();
  if (before && before->hooks) history_changed(&tensor, before, to_python(index_before));
}

void link_view(Tensor& view, Tensor& source) {
  replace(view.base, share(source.base ? source.base : &source));
  view.share_version_of(source);
  view.is_untracked_view = source.is_untracked_view || !thread_state.grad_enabled;
  view.is_inference = source.is_inference;
}

void unlink_view(Tensor& view) {
  view.is_untracked_view = false;
  replace(view.base, {});
}

void check_history_allows_write(Tensor& target) {
  if (target.is_untracked_view)
    fail(PyExc_RuntimeError,
         "a view that was taken with gradients off cannot be written while they are on; do both in one mode");
  if (target.is_trainable_leaf || (follows_base(target) && target.base->is_trainable_leaf))
    fail(PyExc_RuntimeError, target.base ? "a view of a leaf" : "a leaf", " tensor that requires gradients cannot be ",
         "changed by an in-place operation; write under torch.no_grad(), or to a clone");
}

void rebase_onto_view(Tensor& target) {
  static Hook write_to_base("write_to_base"), view_of_base("view_of_base");
  if (!follows_base(target)) return;
  Ref<Tensor> base = share(target.base);
  attach_results(*record_between(write_to_base, *base, target), base);
  attach_results(*record_between(view_of_base, *base, target), &target);
}

void set_requires_grad(Tensor& tensor, PyObject* value) {
  if (!PyBool_Check(value)) fail(PyExc_RuntimeError, "requires_grad must be True or False, not ", value);
  bool wanted = value == Py_True;
  if (current_grad_fn(tensor)) {
    if (!wanted) fail(PyExc_RuntimeError, "requires_grad can be switched off only on a leaf tensor; use detach()");
    return;
  }
  if (wanted && !is_differentiable(tensor.dtype))
    fail(PyExc_RuntimeError, "only floating-point and complex tensors can require gradients, not ", tensor.dtype);
  if (wanted) unlink_view(tensor);  // Its own views must follow it, and not the tensor that it came from.
  tensor.is_trainable_leaf = wanted;
}

void set_grad(Tensor& tensor, PyObject* value) {
  static Hook refuse_foreign("refuse_foreign");
  if (value == Py_None) return replace(tensor.grad, {});
  if (!is_tensor(value)) refuse_foreign(value);
  Tensor& grad = as_tensor(value);
  if (&grad == &tensor) fail(PyExc_RuntimeError, "a tensor cannot be its own gradient");
  PyObject* chosen = chosen_grad_dtype(tensor);
  if (chosen && chosen != Py_None && grad.dtype != as_dtype(chosen))
    fail(PyExc_RuntimeError, "a gradient of ", grad.dtype, " does not suit a tensor whose grad_dtype is ", chosen);
  if (!same(grad.shape(), tensor.shape()) || (!chosen && grad.dtype != tensor.dtype) ||
      grad.device() != tensor.device())
    fail(PyExc_RuntimeError, "a gradient of shape ", grad.shape(), ", ", grad.dtype, ", on ",
         device_object(grad.device()), " does not suit a tensor of shape ", tensor.shape(), ", ", tensor.dtype, ", on ",
         device_object(tensor.device()));
  replace(tensor.grad, share(&grad));
}

void define_history(Module& module) {
  module.def<assign>("assign");
  module.def<become>("become");
  module.def<forget_history>("forget_history");
  module.def<alias_as>("alias_as");
  module.def<target_of>("gradient_target");
  module.def<with_history>("with_history");
  module.def<update_accumulator>("update_accumulator");
  module.def<share_hollow_storage>("share_hollow_storage");
  module.def<count_write>("count_write");
  module.def<holds_alone>("holds_alone");
}

}  // namespace rushlight
