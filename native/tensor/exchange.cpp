// Shares memory with other libraries, through the buffer protocol and DLPack.
#include "tensor/exchange.h"

#include "tensor/bind.h"
#include "tensor/conjugation.h"

namespace rushlight {
namespace {

Ref<Tensor> borrow_elements(char* first, DType dtype, const Dims& shape, const Dims& strides, PyObject* owner,
                            Device device, bool is_read_only) {
  check_shape(shape, dtype);
  Extent span = extent(shape, strides);
  Index size = itemsize(dtype);
  Ref<Storage> storage =
      Storage::borrow(first + span.begin * size, (span.end - span.begin) * size, owner, device, is_read_only);
  return make_tensor(storage, dtype, shape, strides, -span.begin);
}

Ref<Tensor> from_buffer(PyObject* exporter, DType dtype) {
  Ref<> memory = own(PyMemoryView_FromObject(exporter));
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(memory.get());
  if (buffer.itemsize != itemsize(dtype) || buffer.suboffsets)
    fail(PyExc_ValueError, "the buffer does not hold ", dtype);
  Dims shape, strides;
  for (int dim = 0; dim < buffer.ndim; ++dim) {
    if (buffer.strides[dim] % buffer.itemsize)
      fail(PyExc_ValueError, "a stride of ", Index{buffer.strides[dim]},
           " bytes is not a whole number of elements; copy the array");
    shape.push_back(buffer.shape[dim]);
    strides.push_back(buffer.strides[dim] / buffer.itemsize);
  }
  return borrow_elements(static_cast<char*>(buffer.buf), dtype, shape, strides, memory, Device::kCpu, buffer.readonly);
}

// For memory that another library describes by its address.
Ref<Tensor> borrow(Index address, DType dtype, const Dims& shape, const Dims& strides, PyObject* owner, Device device,
                   bool is_read_only) {
  if (shape.size() != strides.size())
    fail(PyExc_ValueError, "the shape ", shape, " does not match the strides ", strides);
  return borrow_elements(reinterpret_cast<char*>(address), dtype, shape, strides, owner, device, is_read_only);
}

// The structures of the DLPack protocol, version 1.
struct PackedTensor {
  void* data;
  int32_t device_type, device_id;
  int32_t ndim;
  uint8_t type_code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

struct LegacyPackage {
  static constexpr const char *kName = "dltensor", *kUsedName = "used_dltensor";
  PackedTensor tensor;
  void* context;
  void (*deleter)(LegacyPackage*);
};

struct VersionedPackage {
  static constexpr const char *kName = "dltensor_versioned", *kUsedName = "used_dltensor_versioned";
  uint32_t major, minor;
  void* context;
  void (*deleter)(VersionedPackage*);
  uint64_t flags;
  PackedTensor tensor;
};

constexpr int32_t kCpuDeviceType = 1, kCudaDeviceType = 2, kPinnedDeviceType = 3;
constexpr uint64_t kReadOnlyFlag = 1, kIsCopiedFlag = 2;

uint8_t type_code(DType dtype) {
  switch (category(dtype)) {
    case Category::Boolean: return 6;
    case Category::Integer: return is_unsigned(dtype) ? 1 : 0;
    case Category::Floating: return dtype == DType::BFloat16 ? 4 : 2;
    default: return 5;
  }
}

template <class Package>
struct Export {
  Package package;
  Array array;
  Ref<Storage> storage;

  // A consumer may let go from any thread.
  static void release(Package* package) {
    if (!Py_IsInitialized()) return;
    PyGILState_STATE state = PyGILState_Ensure();
    delete static_cast<Export*>(package->context);
    PyGILState_Release(state);
  }
};

template <class Package>
void release_package(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, Package::kName)) return;
  auto* package = static_cast<Package*>(PyCapsule_GetPointer(capsule, Package::kName));
  if (package->deleter) package->deleter(package);
}

template <class Package>
Ref<> export_package(Tensor& tensor, bool is_copied) {
  constexpr bool kHasFlags = std::is_same_v<Package, VersionedPackage>;
  refuse_flips(tensor);
  Dims place = as_dims(call(attribute(&tensor, "__dlpack_device__")));
  // Without flags, nothing tells a consumer not to write.
  if (kHasFlags) tensor.storage->is_shared = true;
  else fix_in_place(*share(tensor.storage));
  auto* made = new Export<Package>{{}, tensor.array(), share(tensor.storage)};
  Array& array = made->array;
  made->package.tensor = {array.data,
                          static_cast<int32_t>(place[0]),
                          static_cast<int32_t>(place[1]),
                          tensor.ndim,
                          type_code(array.dtype),
                          static_cast<uint8_t>(8 * itemsize(array.dtype)),
                          1,
                          array.shape.data(),
                          array.strides.data(),
                          0};
  made->package.context = made;
  made->package.deleter = Export<Package>::release;
  if constexpr (kHasFlags) {
    made->package.major = 1;
    made->package.flags = (made->storage->is_read_only ? kReadOnlyFlag : 0) | (is_copied ? kIsCopiedFlag : 0);
  }
  return own(PyCapsule_New(&made->package, Package::kName, release_package<Package>));
}

DType packed_dtype(const PackedTensor& packed) {
  for (int at = 0; at < kDTypeCount && packed.lanes == 1; ++at) {
    auto dtype = static_cast<DType>(at);
    if (type_code(dtype) == packed.type_code && 8 * itemsize(dtype) == packed.bits) return dtype;
  }
  fail(PyExc_BufferError, "no dtype matches DLPack type ", Index{packed.type_code}, " of ", Index{packed.bits},
       " bits");
}

template <class Package>
Ref<Tensor> import_package(PyObject* capsule) {
  auto* package = static_cast<Package*>(PyCapsule_GetPointer(capsule, Package::kName));
  bool is_read_only = false;
  if constexpr (std::is_same_v<Package, VersionedPackage>) {
    if (package->major != 1) fail(PyExc_BufferError, "DLPack version ", Index{package->major}, " is not supported");
    is_read_only = package->flags & kReadOnlyFlag;
  }
  const PackedTensor& packed = package->tensor;
  Device device = Device::kCpu;
  if (packed.device_type == kCudaDeviceType) device = as_device(to_python(Index{packed.device_id}));
  else if (packed.device_type != kCpuDeviceType && packed.device_type != kPinnedDeviceType)
    fail(PyExc_BufferError, "DLPack device type ", Index{packed.device_type}, " is not supported");
  DType dtype = packed_dtype(packed);
  Dims shape = DimSpan(packed.shape, packed.ndim);
  Dims strides = packed.strides ? Dims(DimSpan(packed.strides, packed.ndim)) : contiguous_strides(shape);
  Ref<> owner = own(PyCapsule_New(package, Package::kName, release_package<Package>));
  PyCapsule_SetName(capsule, Package::kUsedName);
  return borrow_elements(static_cast<char*>(packed.data) + packed.byte_offset, dtype, shape, strides, owner, device,
                         is_read_only);
}

Ref<> to_dlpack(Tensor& tensor, bool is_versioned, bool is_copied) {
  return is_versioned ? export_package<VersionedPackage>(tensor, is_copied)
                      : export_package<LegacyPackage>(tensor, is_copied);
}

Ref<Tensor> from_dlpack(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, VersionedPackage::kName)) return import_package<VersionedPackage>(capsule);
  if (PyCapsule_IsValid(capsule, LegacyPackage::kName)) return import_package<LegacyPackage>(capsule);
  fail(PyExc_RuntimeError, "from_dlpack(): expected a DLPack capsule that has not been used yet, got ", capsule);
}

}  // namespace

void define_exchange(Module& module) {
  module.def<from_buffer>("from_buffer");
  module.def<borrow>("borrow");
  module.def<fix_in_place>("fix_in_place");
  module.def<to_dlpack>("to_dlpack");
  module.def<from_dlpack>("from_dlpack");
}

}  // namespace rushlight
