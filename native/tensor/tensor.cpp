#include "tensor/tensor.h"

#include "tensor/bind.h"
#include "tensor/conjugation.h"
#include "tensor/dual.h"
#include "tensor/memory.h"
#include "tensor/traits.h"

namespace rushlight {
namespace {

void release(Version* version) {
  if (version && --version->references == 0) PyMem_Free(version);
}

int traverse(Tensor* tensor, visitproc visit, void* arg) {
  Py_VISIT(tensor->base);
  Py_VISIT(tensor->grad_fn);
  Py_VISIT(tensor->grad);
  Py_VISIT(tensor->dict);
  if (tensor->flags & kDual) Py_VISIT(own_tangents(*tensor));
  Py_VISIT(Py_TYPE(tensor));
  return 0;
}

int clear(Tensor* tensor) {
  if (tensor->flags & kDual) drop_tangents(*tensor);
  replace(tensor->base, {});
  Py_CLEAR(tensor->grad_fn);
  replace(tensor->grad, {});
  replace(tensor->dict, {});
  return 0;
}

// Freed tensors of the plain type, kept for the next ones.
Tensor* spares[64];
size_t spare_count = 0;

void free_tensor(Tensor* tensor) {
  PyTypeObject* type = Py_TYPE(tensor);
  if (tensor->weak_references) PyObject_ClearWeakRefs(tensor);
  clear(tensor);
  Py_XDECREF(tensor->storage);
  release(tensor->shared_version);
  if (tensor->ndim > Tensor::kInlineDims) delete[] tensor->heap_dims;
  if (type == Tensor::type && spare_count < std::size(spares) && kRecyclesMemory) spares[spare_count++] = tensor;
  else PyObject_GC_Del(tensor);
  Py_DECREF(type);
}

void destroy(Tensor* tensor) {
  PyObject_GC_UnTrack(tensor);
  if (!tensor->grad) return free_tensor(tensor);
  // A chain of `grad` attributes can be as long as the user likes.
  Py_TRASHCAN_BEGIN(tensor, destroy);
  free_tensor(tensor);
  Py_TRASHCAN_END;
}

PyObject* construct(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  static Hook hook("construct_tensor");
  return guarded([&] { return hook(reinterpret_cast<PyObject*>(type), arguments, or_none(keywords)).release(); });
}

bool is_capturing() { return thread_state.modes && thread_state.capture; }

// What the capture says of the tensor's layout. `reader` names one of its methods.
[[gnu::cold]] Ref<> captured(const char* reader, Tensor& tensor) {
  return call(attribute(thread_state.capture, reader), &tensor);
}

Py_ssize_t length(Tensor* tensor) {
  if (tensor->ndim && is_capturing()) return guarded([&] { return as_index(captured("length_of", *tensor)); });
  if (tensor->ndim) return tensor->shape()[0];
  PyErr_SetString(PyExc_TypeError, "a 0-d tensor has no len()");
  return -1;
}

PyObject* to_float(Tensor* tensor) {
  static Hook hook("tensor_to_float");
  bool is_plain = Py_IS_TYPE(tensor, Tensor::type) && !tensor->ndim && category(tensor->dtype) == Category::Floating &&
                  !tensor->flags && !thread_state.modes && !thread_state.dispatch_modes;
  return guarded([&] { return (is_plain ? item(*tensor) : hook(tensor)).release(); });
}

// `size` and `stride` give all of their values, or the one for `dim`.
template <bool kSizes>
PyObject* per_dimension(Tensor* tensor, PyObject* const* arguments, Py_ssize_t count, PyObject* names) {
  return guarded([&] {
    auto values = [&] { return kSizes ? tensor->shape() : tensor->strides(); };
    Index named = names ? Py_SIZE(names) : 0;
    if (count + named > 1 || (named && as_text(items(names)[0]) != "dim" && as_text(items(names)[0]) != "axis"))
      fail(PyExc_TypeError, kSizes ? "size" : "stride", "() takes one optional argument, dim");
    Ref<> symbolic = is_capturing() ? captured(kSizes ? "sizes_of" : "strides_of", *tensor) : Ref<>();
    if (count + named == 0 || arguments[0] == Py_None)
      return (symbolic ? std::move(symbolic) : kSizes ? make_size(values()) : to_python(values())).release();
    Index dim = as_index(arguments[0]);
    if (!tensor->ndim) fail(PyExc_IndexError, "dimension ", dim, " was asked of a tensor that has no dimensions");
    dim = wrap_dim(dim, tensor->ndim);
    return (symbolic ? own(PySequence_GetItem(symbolic, dim)) : to_python(values()[dim])).release();
  });
}

Ref<> shape(Tensor& tensor) { return is_capturing() ? captured("sizes_of", tensor) : make_size(tensor.shape()); }
Index ndim(Tensor& tensor) { return tensor.ndim; }
Ref<> numel(Tensor& tensor) { return is_capturing() ? captured("numel_of", tensor) : to_python(tensor.numel()); }
DType dtype(Tensor& tensor) { return tensor.dtype; }
Device device(Tensor& tensor) { return tensor.device(); }
bool is_cpu(Tensor& tensor) { return tensor.is_cpu(); }
bool is_row_major(Tensor& tensor) { return tensor.is_contiguous(); }
bool is_inference(Tensor& tensor) { return tensor.is_inference; }
Ref<> storage_offset(Tensor& tensor) {
  return is_capturing() ? captured("offset_of", tensor) : to_python(tensor.offset);
}
Ref<> untyped_storage(Tensor& tensor) { return share(tensor.storage); }
Ref<> base(Tensor& tensor) { return or_none(tensor.base); }
Index flips(Tensor& tensor) { return tensor.flags & kFlips; }
Index flags(Tensor& tensor) { return tensor.flags; }
void set_flags(Tensor& tensor, Index flags) { tensor.flags = flags; }
Index version(Tensor& tensor) { return tensor.version_count(); }

Index first_address(Tensor& tensor) { return tensor.numel() ? reinterpret_cast<Index>(tensor.data()) : 0; }

Index address(Tensor& tensor) {
  refuse_flips(tensor);
  return first_address(tensor);
}

Index data_ptr(Tensor& tensor) {
  if (tensor.storage->is_hollow && !tensor.storage->owner) return 0;
  tensor.storage->is_exposed = true;
  return first_address(tensor);
}

// A tensor of the class `type` that has a form and a device, but no memory.
Ref<Tensor> make_wrapper(PyObject* type, const Dims& shape, const Dims& strides, Index offset, DType dtype,
                         Device device) {
  auto* subclass = reinterpret_cast<PyTypeObject*>(type);
  if (!PyType_Check(type) || !PyType_IsSubtype(subclass, Tensor::type))
    fail(PyExc_TypeError, type, " is not a subclass of Tensor");
  if (shape.size() != strides.size())
    fail(PyExc_RuntimeError, "the shape ", shape, " does not match the strides ", strides);
  // A sparse tensor may have more elements than their bytes could be counted for.
  check_shape(shape, DType::Bool);
  Index end = extent(shape, strides).end;
  Index cells = end > 0 ? std::clamp<Index>(offset + end, 0, INT64_MAX / itemsize(dtype)) : 0;
  Ref<Storage> storage = Storage::reserve(cells * itemsize(dtype), device);
  storage->is_hollow = true;
  storage->data = nullptr;
  return make_tensor(storage, dtype, shape, strides, offset, subclass);
}

}  // namespace

Array Tensor::cpu_array() const {
  if (!is_cpu()) fail(PyExc_RuntimeError, "expected a tensor on the cpu, but this one is on ", device_object(device()));
  refuse_flips(*this);
  return array();
}

void Tensor::set_geometry(DimSpan shape, DimSpan strides, Index new_offset) {
  if (std::ssize(shape) > kMaxDims) check_shape(shape, dtype);
  Index* old = ndim > kInlineDims ? heap_dims : nullptr;
  Index* target = std::ssize(shape) > kInlineDims ? heap_dims = new Index[2 * shape.size()] : inline_dims;
  ndim = shape.size();
  for (Index dim = 0; dim < ndim; ++dim) {
    target[dim] = shape[dim];
    target[ndim + dim] = strides[dim];
  }
  offset = new_offset;
  delete[] old;
}

Version& Tensor::version() {
  if (shared_version) return *shared_version;
  void* memory = PyMem_Malloc(sizeof(Version));
  if (!memory) throw std::bad_alloc();
  return *(shared_version = new (memory) Version{1, 0, nullptr});
}

void Tensor::share_version_of(Tensor& other) {
  ++other.version().references;
  release(std::exchange(shared_version, other.shared_version));
}

bool has_spare_tensor() { return spare_count; }

Ref<Tensor> make_tensor(Storage* storage, DType dtype, DimSpan shape, DimSpan strides, Index offset,
                        PyTypeObject* type) {
  Ref<Storage> held = share(storage);
  auto fill = [&](Ref<Tensor> tensor, DimSpan own_shape, DimSpan own_strides) {
    tensor->storage = held.release();
    tensor->dtype = dtype;
    tensor->is_inference = thread_state.inference;
    tensor->set_geometry(own_shape, own_strides, offset);
    return tensor;
  };
  if (type != Tensor::type || !spare_count) {
    // Allocation can start the garbage collector, whose finalisers could change the tensor that these came from.
    Dims own_shape = shape, own_strides = strides;
    return fill(own<Tensor>(PyType_GenericAlloc(type, 0)), own_shape, own_strides);
  }
  // Freeing left the rest null.
  Tensor* spare = spares[--spare_count];
  spare->shared_version = nullptr;
  spare->accumulator = nullptr;
  spare->output_index = spare->ndim = spare->flags = spare->is_trainable_leaf = spare->is_untracked_view = 0;
  PyObject_GC_Track(PyObject_Init(spare, type));
  return fill(Ref<Tensor>::adopt(spare), shape, strides);
}

Ref<Tensor> view_storage(Storage& storage, DType dtype, const Dims& shape, const Dims& strides, Index offset) {
  if (shape.size() != strides.size())
    fail(PyExc_RuntimeError, "the shape ", shape, " does not match the strides ", strides);
  check_shape(shape, dtype);
  Extent span = extent(shape, strides);
  Index capacity = storage.nbytes / itemsize(dtype);
  if (offset < 0 || (span.end && (offset + span.begin < 0 || span.end > capacity - offset)))
    fail(PyExc_RuntimeError, "the shape ", shape, " with strides ", strides, " and offset ", offset,
         " reaches outside a storage of ", capacity, " elements");
  return make_tensor(&storage, dtype, shape, strides, offset);
}

Ref<Tensor> detach(Tensor& source) {
  static Hook detach_wrapper("detach_wrapper");
  Ref<Tensor> result = traits_of(source) & kDispatches && thread_state.dispatch_enabled
                           ? share(&as_tensor(detach_wrapper(&source)))
                           : alias(source, source.shape(), source.strides(), source.offset);
  result->share_version_of(source);
  result->is_inference = source.is_inference;
  if (!(traits_of(*result) & kDispatches)) copy_flips(*result, source);
  return result;
}

Ref<Tensor> empty_following(DimSpan shape, std::span<const Array> arrays, DType dtype, Device device) {
  check_shape(shape, dtype);
  return make_tensor(Storage::create(product(shape) * itemsize(dtype), device), dtype, shape,
                     strides_like(shape, arrays), 0);
}

Ref<Tensor> empty(const Dims& shape, DType dtype, Device device) { return empty_following(shape, {}, dtype, device); }

Ref<Tensor> empty_like(Tensor& source, DType dtype, Device device) {
  Array array = source.layout();
  if (!is_dense(array.shape, array.strides)) return empty_following(array.shape, {&array, 1}, dtype, device);
  check_shape(array.shape, dtype);
  return make_tensor(Storage::create(array.numel() * itemsize(dtype), device), dtype, array.shape, array.strides, 0);
}

void define_tensor(Module& module) {
  constexpr int kWithKeywords = METH_FASTCALL | METH_KEYWORDS;
  static PyMethodDef methods[] = {
      {"size", as_c_function(per_dimension<true>), kWithKeywords, "The shape, or the size of one dimension."},
      {"stride", as_c_function(per_dimension<false>), kWithKeywords, "The strides in elements, or one of them."},
      method<ndim>("dim", "The number of dimensions."),
      method<numel>("numel", "The number of elements."),
      method<data_ptr>("data_ptr", "The address of the first element."),
      method<address>("_address", "As `data_ptr`, for a use that ends before the next operator."),
      method<storage_offset>("storage_offset", "How many elements of the storage come before the first one."),
      method<untyped_storage>("untyped_storage", "The bytes that hold the elements."),
      method<is_inference>("is_inference", "Whether the tensor was made in inference mode."),
      {},
  };
  static PyGetSetDef properties[] = {
      property<shape>("shape", "The size of each dimension."),
      property<ndim>("ndim", "The number of dimensions."),
      property<dtype>("dtype", "The type of the elements."),
      property<device>("device", "Where the elements are held."),
      property<is_cpu>("is_cpu", "Whether the elements are in main memory."),
      property<is_row_major>("_is_row_major"),
      property<flags, set_flags>("_flags"),
      property<flips>("_flips"),
      property<base>("_base"),
      property<version>("_version"),
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr},
      {},
  };
  static PyMemberDef members[] = {
      {"__dictoffset__", T_PYSSIZET, offsetof(Tensor, dict), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Tensor, weak_references), READONLY, nullptr},
      {},
  };
  Tensor::type = module.type<Tensor>(
      "rushlight.Tensor", Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
      {slot(Py_tp_doc, "An array of numbers with one dtype, on one device, that can record its history."),
       slot(Py_tp_new, construct), slot(Py_tp_dealloc, destroy), slot(Py_tp_traverse, traverse),
       slot(Py_tp_clear, clear), slot(Py_nb_float, to_float), slot(Py_mp_length, length), slot(Py_sq_length, length),
       slot(Py_tp_methods, methods), slot(Py_tp_getset, properties), slot(Py_tp_members, members)});
  module.def<make_wrapper>("make_wrapper");
  module.def<empty>("empty");
  module.def<empty_like>("empty_like");
  module.def<view_storage>("view_storage");
  module.def<detach>("detach");
}

}  // namespace rushlight
