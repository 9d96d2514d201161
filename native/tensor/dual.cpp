#include "tensor/dual.h"

#include <unordered_map>

#include "tensor/arguments.h"
#include "tensor/bind.h"

namespace rushlight {
namespace {

// Beside the tensors, so that plain ones are no larger and no copy or pickle meets a tangent. It owns the values.
auto& carriers = *new std::unordered_map<Tensor*, PyObject*>;

void set_tangents(Tensor& tensor, PyObject* tangents) {
  if (tangents == Py_None) return drop_tangents(tensor);
  Ref<> before = Ref<>::adopt(std::exchange(carriers[&tensor], Py_NewRef(tangents)));
  tensor.flags |= kDual;
}

// A view that was taken before its base had tangents finds them there.
Ref<> tangents_of(Tensor& tensor) {
  if (PyObject* tangents = own_tangents(tensor)) return share(tangents);
  return or_none(tensor.base && tensor.base->storage == tensor.storage ? own_tangents(*tensor.base) : nullptr);
}

bool may_have_tangents(PyObject* values) {
  unsigned traits = 0;
  if (!carriers.empty()) for_each_tensor(values, [&](Tensor& tensor) { traits |= traits_of(tensor); });
  return follows_tangents(traits);
}

Ref<> dual_tensors() {
  std::vector<Ref<>> found;
  for (auto [tensor, tangents] : carriers)
    if (Py_REFCNT(tensor)) found.push_back(share<PyObject>(tensor));
  return make_tuple(found.size(), [&](Index at) { return found[at]; });
}

}  // namespace

PyObject* own_tangents(Tensor& tensor) {
  auto found = tensor.flags & kDual ? carriers.find(&tensor) : carriers.end();
  return found == carriers.end() ? nullptr : found->second;
}

void drop_tangents(Tensor& tensor) {
  if (!(tensor.flags & kDual)) return;
  Ref<> before = Ref<>::adopt(own_tangents(tensor));
  carriers.erase(&tensor);
  tensor.flags &= ~kDual;
}

Ref<Tensor> without_history(Tensor& source) {
  Ref<Tensor> alias = detach(source);
  if (traits_of(source) & kDual) set_tangents(*alias, tangents_of(source));
  return alias;
}

void expect_tangents(PyObject* results) {
  for_each_tensor(results, [](Tensor& result) {
    if (is_differentiable(result.dtype) && !result.base) set_tangents(result, own(PyDict_New()));
  });
}

Ref<> keeping_tangents(Ref<> unpack, PyObject* value) {
  static Hook unpack_with_tangents("unpack_with_tangents");
  unsigned traits = 0;
  for_each_tensor(value, [&](Tensor& tensor) { traits |= traits_of(tensor); });
  return traits & kDual ? unpack_with_tangents(unpack, value) : unpack;
}

void define_duals(Module& module) {
  module.def<tangents_of>("tangents_of");
  module.def<set_tangents>("set_tangents");
  module.def<without_history>("without_history");
  module.def<run_primal>("run_primal");
  module.def<may_have_tangents>("may_have_tangents");
  module.def<dual_tensors>("dual_tensors");
}

}  // namespace rushlight
