// The attributes of `Tensor` that show its history and its gradient.
#include "autograd/history.h"
#include "tensor/bind.h"

namespace rushlight {

namespace {

bool requires_grad(Tensor& tensor) { return tensor.requires_grad(); }
Ref<> grad_fn(Tensor& tensor) { return or_none(current_grad_fn(tensor)); }
bool is_leaf(Tensor& tensor) { return !current_grad_fn(tensor); }
Index output_nr(Tensor& tensor) { return current_grad_fn(tensor) ? tensor.output_index : 0; }

Ref<> grad(Tensor& tensor) {
  static Hook explain_missing_grad("explain_missing_grad");
  if (!tensor.grad && current_grad_fn(tensor)) explain_missing_grad(&tensor);
  return or_none(tensor.grad);
}

}  // namespace

void define_grad_attributes(Module&) {
  add_property(Tensor::type,
               property<requires_grad, set_requires_grad>("requires_grad", "Whether gradients flow to this tensor."));
  add_property(Tensor::type,
               property<grad, set_grad>("grad", "The gradient that backward passes have added up, or None."));
  add_property(Tensor::type, property<grad, set_grad>("_grad"));
  add_property(Tensor::type, property<grad_fn>("grad_fn", "The graph node that made this tensor, or None for a leaf."));
  add_property(Tensor::type, property<is_leaf>("is_leaf", "Whether the tensor has no history."));
  add_property(Tensor::type, property<output_nr>("output_nr", "Which result of its node this tensor is."));
}

}  // namespace rushlight
