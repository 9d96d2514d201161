// The tensor: one Python object that holds its geometry and its place in the graph.
#pragma once

#include "tensor/geometry.h"
#include "tensor/storage.h"

namespace rushlight {

struct Node;

// Counts the writes to a tensor. Views and detached aliases share one.
struct Version {
  uint32_t references, count;
  PyObject* last_writer;  // An operator's name, which lives for ever.
};

struct ThreadState {
  bool grad_enabled = true;
  bool inference = false;
  bool overrides_enabled = true;
  bool defers = false;  // Element-wise kernels are to be deferred; see `fusion/deferral.h`.
  bool dispatch_enabled = true;
  bool sees_opaque = false;            // A derivative rule is running on tensors that no kernel can take.
  PyObject* modes = nullptr;           // The stack of those above autograd.
  PyObject* dispatch_modes = nullptr;  // A tuple of those below it.
  PyObject* capture = nullptr;         // Answers reads of sizes, while it is among those modes.
  PyObject* packer = nullptr;          // Turns what a node saves into a function that gives it back.
  PyObject* running_name = nullptr;    // Of the outermost operator, for errors that are found after it has returned.
};
inline constinit thread_local ThreadState thread_state;

struct Tensor : PyObject {
  static constexpr Index kInlineDims = 4;

  Storage* storage;
  Index offset;
  union {  // The sizes, then the strides.
    Index inline_dims[2 * kInlineDims];
    Index* heap_dims;
  };
  Tensor* base;  // For a view, the tensor that owns the history. Never a view itself.
  Version* shared_version;
  Node* grad_fn;      // Read it through `autograd/history.h`, which brings a view's up to date.
  Node* accumulator;  // Borrowed: the node holds the leaf, and clears this when it dies.
  Tensor* grad;
  PyObject* dict;
  PyObject* weak_references;
  uint32_t output_index;
  DType dtype;
  uint8_t ndim;
  uint8_t flags;  // What makes its value more than its memory shows.
  bool is_trainable_leaf : 1;
  bool is_untracked_view : 1;  // Taken with gradients off, so it does not follow its base's history.
  bool is_inference : 1;

  static inline PyTypeObject* type;

  const Index* dims() const { return ndim <= kInlineDims ? inline_dims : heap_dims; }
  DimSpan shape() const { return {dims(), ndim}; }
  DimSpan strides() const { return {dims() + ndim, ndim}; }
  Index numel() const { return product(shape()); }
  Device device() const { return storage->device; }
  bool is_cpu() const { return device() == Device::kCpu; }
  bool is_contiguous() const { return rushlight::is_contiguous(shape(), strides()); }
  bool requires_grad() const { return is_trainable_leaf || grad_fn || (base && base->requires_grad()); }

  // The only way to the elements.
  char* data() const { return storage->bytes() + offset * itemsize(dtype); }
  Array array() const { return {data(), dtype, shape(), strides()}; }
  // As `array`, without the elements.
  Array layout() const { return {nullptr, dtype, shape(), strides()}; }
  // As `array`, but raises unless the elements can be read here.
  Array cpu_array() const;

  void set_geometry(DimSpan shape, DimSpan strides, Index new_offset);
  Version& version();
  uint32_t version_count() const { return shared_version ? shared_version->count : 0; }
  void share_version_of(Tensor& other);
};

inline bool is_tensor(PyObject* object) {
  // The size rules out numbers and tuples without a search.
  PyTypeObject* type = Py_TYPE(object);
  return type == Tensor::type || (type->tp_basicsize >= Index{sizeof(Tensor)} && PyType_IsSubtype(type, Tensor::type));
}
inline Tensor* if_tensor(PyObject* object) { return is_tensor(object) ? static_cast<Tensor*>(object) : nullptr; }
inline Tensor& as_tensor(PyObject* object) {
  if (!is_tensor(object)) fail(PyExc_TypeError, "expected a tensor, got ", type_name(object));
  return *static_cast<Tensor*>(object);
}

// These two trust the geometry.
Ref<Tensor> make_tensor(Storage* storage, DType dtype, DimSpan shape, DimSpan strides, Index offset,
                        PyTypeObject* type = Tensor::type);
inline Ref<Tensor> alias(Tensor& source, DimSpan shape, DimSpan strides, Index offset) {
  return make_tensor(source.storage, source.dtype, shape, strides, offset);
}

// Raises unless the geometry stays inside the storage.
Ref<Tensor> view_storage(Storage& storage, DType dtype, const Dims& shape, const Dims& strides, Index offset);
// The same elements and version, with no history. A wrapper makes that itself.
Ref<Tensor> detach(Tensor& source);
Ref<Tensor> empty(const Dims& shape, DType dtype, Device device);
// Laid out in the memory order of `arrays`.
Ref<Tensor> empty_following(DimSpan shape, std::span<const Array> arrays, DType dtype, Device device);
Ref<Tensor> empty_like(Tensor& source, DType dtype, Device device);

Ref<> make_size(DimSpan sizes);
Ref<> item(Tensor& tensor);
Ref<> to_list(Tensor& tensor);

}  // namespace rushlight
