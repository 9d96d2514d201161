// `Size`: a tuple of integers that stays a Size when sliced, joined or repeated.
#include "tensor/bind.h"

namespace rushlight {
namespace {

PyTypeObject* size_type;

// Whether it is a size that records its arithmetic.
bool is_symbolic(PyObject* size) {
  static PyObject* const name = PyUnicode_InternFromString("_is_symbolic");
  return !PyLong_CheckExact(size) && _PyType_Lookup(Py_TYPE(size), name);
}

Ref<> blank_size(Index length) {
  Ref<> size = own(PyType_GenericAlloc(size_type, length));
#if PY_VERSION_HEX >= 0x030E0000
  reinterpret_cast<PyTupleObject*>(size.get())->ob_hash = -1;
#endif
  return size;
}

PyObject* from_iterable(PyObject* iterable) {
  return guarded([&] {
    Ref<> given = own(PySequence_Tuple(own(iterable)));
    if (std::ranges::none_of(items(given), is_symbolic)) return make_size(as_dims(given)).release();
    Ref<> size = blank_size(Py_SIZE(given.get()));
    for (Index at = 0; PyObject* each : items(given))
      PyTuple_SET_ITEM(size.get(), at++, (is_symbolic(each) ? share(each) : to_python(as_index(each))).release());
    return size.release();
  });
}

PyObject* construct(PyTypeObject*, PyObject* arguments, PyObject* keywords) {
  return from_iterable(in_python(PyObject_Call, reinterpret_cast<PyObject*>(&PyTuple_Type), arguments, keywords));
}

PyObject* subscript(PyObject* size, PyObject* key) {
  PyObject* found = PyTuple_Type.tp_as_mapping->mp_subscript(size, key);
  return PySlice_Check(key) ? from_iterable(found) : found;
}

PyObject* join(PyObject* left, PyObject* right) {
  if (!PyTuple_Check(left) || !PyTuple_Check(right)) Py_RETURN_NOTIMPLEMENTED;
  PyObject* joined = PyTuple_Type.tp_as_sequence->sq_concat(left, right);
  auto is_integer = [](PyObject* size) { return PyLong_Check(size) || is_symbolic(size); };
  return joined && std::ranges::all_of(items(joined), is_integer) ? from_iterable(joined) : joined;
}

PyObject* repeat(PyObject* size, Py_ssize_t count) {
  return from_iterable(PyTuple_Type.tp_as_sequence->sq_repeat(size, count));
}

PyObject* print(PyObject* size) {
  return guarded([&] { return PyUnicode_FromFormat("torch.Size(%R)", own(PySequence_List(size)).get()); });
}

void destroy(PyObject* size) {
  PyObject_GC_UnTrack(size);
  for (PyObject* element : items(size)) Py_XDECREF(element);
  PyObject_GC_Del(size);
  Py_DECREF(size_type);
}

Ref<> numel(PyObject* shape) {
  if (std::ranges::any_of(items(shape), is_symbolic))
    return call(attribute(own(PyImport_ImportModule("math")), "prod"), shape);
  const Dims sizes = as_dims(shape);
  Index count = 1;
  for (Index size : sizes)
    if (__builtin_mul_overflow(count, size, &count))
      fail(PyExc_RuntimeError, "the product of ", sizes, " overflows 64 bits");
  return to_python(count);
}

}  // namespace

Ref<> make_size(DimSpan sizes) {
  Dims held = sizes;
  Ref<> size = blank_size(held.size());
  for (Index at = 0; at < held.size(); ++at) PyTuple_SET_ITEM(size.get(), at, to_python(held[at]).release());
  return size;
}

void define_size(Module& module) {
  static PyMethodDef methods[] = {method<numel>("numel", "The product of the sizes."), {}};
  size_type = module.add_type(
      "rushlight.Size", 0, 0,
      {slot(Py_tp_doc, "The shape of a tensor."), slot(Py_tp_base, &PyTuple_Type), slot(Py_tp_new, construct),
       slot(Py_tp_dealloc, destroy), slot(Py_mp_subscript, subscript), slot(Py_nb_add, join),
       slot(Py_sq_repeat, repeat), slot(Py_tp_repr, print), slot(Py_tp_methods, methods)});
}

}  // namespace rushlight
