#include "tensor/traits.h"

#include "tensor/bind.h"

namespace rushlight {

unsigned subclass_traits(PyTypeObject* type) {
  static Hook describe_subclass("describe_subclass");
  static PyObject* const name = PyUnicode_InternFromString("__torch_dispatch__");
  // Python gives a class a new version tag whenever it or a base changes.
  static struct {
    unsigned version, traits;
  } known[64];
  auto entry = [&]() -> auto& { return known[type->tp_version_tag % std::size(known)]; };
  if (type->tp_version_tag && entry().version == type->tp_version_tag) return entry().traits;
  Ref<> answers = describe_subclass(reinterpret_cast<PyObject*>(type));
  unsigned traits = (as_bool(items(answers)[0]) ? +kDispatches : 0) | (as_bool(items(answers)[1]) ? +kShadows : 0);
  _PyType_Lookup(type, name);  // It assigns the tag.
  entry() = {type->tp_version_tag, traits};
  return traits;
}

}  // namespace rushlight
