// What a GPU needs on every launch, and Python would be too slow for: a key for the plan, and packed arguments.
#include "tensor/bind.h"
#include "tensor/casts.h"
#include "tensor/conjugation.h"

namespace rushlight {
namespace {

// The most that every CUDA driver accepts.
constexpr Index kMaxArgumentBytes = 4096;

// In the order of `Loaded` in `_devices/cuda/kernel.py`.
enum Field { kSetContext, kLaunch, kContext, kFunction, kDevice, kParameters };
// In the order of `Parameter` in the same file.
enum ParameterField { kSize, kIsPointer, kDType };

template <class Pointer = void*>
Pointer as_pointer(PyObject* address) {
  return reinterpret_cast<Pointer>(as_index(address));
}

// Equal for operands that one plan serves. A number counts as a 0-d tensor on the CPU, whatever its type.
Ref<> layout_key(PyObject* operands) {
  if (!is_tuple_or_list(operands)) fail(PyExc_TypeError, "expected a tuple or a list");
  SmallVector<Index, 64> words;
  for (PyObject* operand : items(operands)) {
    Tensor* tensor = if_tensor(operand);
    if (!tensor || (tensor->is_cpu() && !tensor->ndim)) {
      words.push_back(operand == Py_None ? -2 : -1);
      continue;
    }
    words.push_back(static_cast<Index>(tensor->device()) << 16 | code(tensor->dtype) << 8 | tensor->ndim);
    words.append(tensor->shape());
    words.append(tensor->strides());
  }
  return own(PyBytes_FromStringAndSize(reinterpret_cast<char*>(words.data()), words.size() * sizeof(Index)));
}

class Packer {
 public:
  explicit Packer(PyObject* device) : device_(device) {}

  void add(PyObject* value, std::span<PyObject* const> parameter) {
    Index size = as_index(parameter[kSize]), start = end_ = round_up(end_, 16);
    starts.push_back(bytes_ + start);
    if (parameter[kIsPointer] == Py_True) add_pointer(value, parameter[kDType]);
    else if (parameter[kDType] != Py_None) add_number(value, as_dtype(parameter[kDType]));
    else add_fields(value);
    if (end_ - start != size)
      fail(PyExc_TypeError, "argument ", starts.size(), " of the kernel has ", end_ - start, " bytes, not ", size);
  }

  SmallVector<void*, 24> starts;

 private:
  char* reserve(Index size) {
    if (end_ + size > kMaxArgumentBytes) fail(PyExc_RuntimeError, "the kernel's arguments are too large");
    return bytes_ + std::exchange(end_, end_ + size);
  }

  void add_pointer(PyObject* value, PyObject* dtype) {
    char* address = nullptr;
    if (value != Py_None) {
      Tensor& tensor = as_tensor(value);
      if (device_object(tensor.device()) != device_)
        fail(PyExc_RuntimeError, "expected all tensors on one device, but found ", device_, " and ",
             device_object(tensor.device()));
      if (dtype != Py_None && dtype != dtype_object(tensor.dtype))
        fail(PyExc_TypeError, "argument ", starts.size(), " of the kernel must be of ", dtype, ", not ", tensor.dtype);
      refuse_flips(tensor);
      address = tensor.data();
    }
    std::memcpy(reserve(sizeof address), &address, sizeof address);
  }

  void add_number(PyObject* value, DType dtype) {
    if (Tensor* tensor = if_tensor(value))
      return cast_loop(dtype, tensor->dtype)(reserve(itemsize(dtype)), tensor->cpu_array().data, 1);
    Scalar number = as_scalar(value);
    if (dtype == DType::Int32 && number.dtype == DType::Int64) number.check_fits(dtype);
    number.write(reserve(itemsize(dtype)), dtype);
  }

  // A structure is given as its bytes, or as its fields, which are all 64 bits wide.
  void add_fields(PyObject* value) {
    if (PyBytes_Check(value)) std::memcpy(reserve(Py_SIZE(value)), PyBytes_AS_STRING(value), Py_SIZE(value));
    else if (PyLong_Check(value)) add_number(value, DType::Int64);
    else if (PyFloat_Check(value)) add_number(value, DType::Float64);
    else if (!is_tuple_or_list(value)) add_pointer(value, Py_None);
    else
      for (PyObject* field : items(value)) add_fields(field);
  }

  alignas(16) char bytes_[kMaxArgumentBytes];
  Index end_ = 0;
  PyObject* device_;
};

struct Extents {
  explicit Extents(PyObject* given) {
    auto lengths = PyTuple_Check(given) ? items(given) : std::span<PyObject* const>(&given, 1);
    for (size_t at = 0; at < lengths.size(); ++at) {
      Index length = as_index(lengths[at]);
      if (at > 2 || length < 0 || length > INT32_MAX)
        fail(PyExc_RuntimeError, "a GPU cannot launch ", given, " at once");
      along[at] = length;
    }
  }
  unsigned along[3] = {1, 1, 1};
};

// Calls the driver through the addresses in `loaded`, and returns its status. An empty grid launches nothing.
Index launch(PyObject* loaded, PyObject* stream, PyObject* grid, PyObject* block, PyObject* arguments) {
  using SetContext = int (*)(void* context);
  using Launch = int (*)(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned shared,
                         void* stream, void** arguments, void** extra);
  auto fields = items(loaded), parameters = items(fields[kParameters]), values = items(arguments);
  if (values.size() != parameters.size())
    fail(PyExc_TypeError, "the kernel takes ", std::ssize(parameters), " arguments, not ", std::ssize(values));
  Packer packer(fields[kDevice]);
  for (size_t at = 0; at < values.size(); ++at) packer.add(values[at], items(parameters[at]));
  auto [blocks] = Extents(grid);
  auto [threads] = Extents(block);
  if (!blocks[0] || !blocks[1] || !blocks[2]) return 0;
  if (int status = as_pointer<SetContext>(fields[kSetContext])(as_pointer(fields[kContext]))) return status;
  return as_pointer<Launch>(fields[kLaunch])(as_pointer(fields[kFunction]), blocks[0], blocks[1], blocks[2], threads[0],
                                             threads[1], threads[2], 0, as_pointer(stream), packer.starts.data(),
                                             nullptr);
}

}  // namespace

void define_launches(Module& module) {
  module.def<layout_key>("layout_key");
  module.def<launch>("launch");
}

}  // namespace rushlight
