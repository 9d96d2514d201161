// Keeps each tensor's place in the graph right, across views and in-place writes.
#pragma once

#include "autograd/node.h"

namespace rushlight {

// A view's node is rebuilt here if its base has been written since.
Node* current_grad_fn(Tensor& tensor);
// The node that receives the tensor's gradient, or null.
Ref<Node> gradient_target(Tensor& tensor);
void set_history(Tensor& tensor, Node& node, Index output_index);

void link_view(Tensor& view, Tensor& source);
void unlink_view(Tensor& view);
void check_history_allows_write(Tensor& target);
// After a recorded write through `target`, gives its base, if it has one, a history that includes the write.
void rebase_onto_view(Tensor& target);

void set_requires_grad(Tensor& tensor, PyObject* value);
void set_grad(Tensor& tensor, PyObject* value);

}  // namespace rushlight
