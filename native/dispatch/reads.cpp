// `item` and `tolist`, which are offered to modes and subclasses as calls of operators are.
#include "dispatch/intercept.h"
#include "tensor/bind.h"

namespace rushlight {

namespace {

PyObject *item_method, *tolist_method;

template <auto read, PyObject*& method>
Ref<> offered(Tensor& tensor) {
  static Hook read_opaque("read_opaque");
  PyObject* self = &tensor;
  if (Ref<> answer = intercept(method, &self, 1, nullptr)) return answer;
  unsigned traits = traits_of(tensor);
  Ref<> answer = is_dispatched(traits) ? read_opaque(method, self) : Ref<>();
  return answer && answer != Py_NotImplemented ? answer : read(tensor);
}

}  // namespace

void define_reads(Module&) {
  add_method(Tensor::type, method<offered<item, item_method>>("item", "The only element, as a Python number."));
  add_method(Tensor::type,
             method<offered<to_list, tolist_method>>("tolist", "The elements, as nested lists of Python numbers."));
  item_method = attribute(reinterpret_cast<PyObject*>(Tensor::type), "item").release();
  tolist_method = attribute(reinterpret_cast<PyObject*>(Tensor::type), "tolist").release();
}

}  // namespace rushlight
