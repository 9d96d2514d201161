#include "tensor/conjugation.h"

#include "dispatch/operator.h"
#include "tensor/bind.h"

namespace rushlight {
namespace {

template <class... Tensors>
Ref<> call_unseen(Hook& hook, Tensors*... tensors) {
  ThreadState& state = thread_state;
  Scoped unrecorded(state.grad_enabled, false), undispatched(state.dispatch_enabled, false);
  Scoped unintercepted(state.modes, nullptr);
  return hook(tensors...);
}

Ref<> enclosing() { return or_none(enclosing_primitive); }

}  // namespace

Ref<Tensor> resolved(Tensor& tensor) {
  static Hook resolve_flips("resolve_flips");
  return tensor.flags & kFlips ? share(&as_tensor(call_unseen(resolve_flips, &tensor))) : share(&tensor);
}

void store_resolved(Tensor& tensor, Tensor& value) {
  static Hook store_flipped("store_flipped");
  tensor.storage->make_writable();
  call_unseen(store_flipped, &tensor, &value);
}

void define_conjugation(Module& module) { module.def<enclosing>("enclosing_primitive"); }

}  // namespace rushlight
