// Makes a tensor from nested Python lists.
#include "cpu/elementwise.h"
#include "tensor/bind.h"
#include "tensor/conjugation.h"

namespace rushlight {
namespace {

// Walks nested sequences, checks that they are rectangular, and collects their leaves in order.
class Flattener {
 public:
  explicit Flattener(PyObject* data) {
    measure(data);
    check_shape(shape, DType::Complex128);
    leaves.reserve(product(DimSpan(shape).first(list_depth_)));
    collect(data, 0);
  }

  Dims shape;
  std::vector<Ref<>> leaves;  // Numbers, and tensors that hold a run of elements.
  std::optional<DType> dtype;

 private:
  Index list_depth_ = 0;

  // A number, a tuple or list, or a tensor.
  static Ref<> classify(PyObject* value) {
    static Hook foreign_data("foreign_data");
    if (PyFloat_CheckExact(value) || PyLong_Check(value) || is_tuple_or_list(value) || PyComplex_CheckExact(value))
      return share(value);
    return foreign_data(value);
  }

  void measure(PyObject* data) {
    Ref<> value = classify(data);
    for (; is_tuple_or_list(value); value = classify(share(items(value)[0]))) {
      if (shape.size() == kMaxDims)
        fail(PyExc_ValueError, "the data contains itself, or is nested more than ", kMaxDims, " deep");
      shape.push_back(Py_SIZE(value.get()));
      ++list_depth_;
      if (!shape.back()) return;
      if (PyUnicode_Check(items(value)[0]))
        fail(PyExc_ValueError, "expected numbers, but found the string '", items(value)[0], "'");
    }
    if (Tensor* block = if_tensor(value)) shape.append(block->shape());
  }

  void collect(PyObject* data, Index depth) {
    Ref<> value = classify(data);
    if (is_tuple_or_list(value)) {
      if (depth == shape.size())
        fail(PyExc_TypeError, "expected a number at depth ", depth, ", but found a ", type_name(data));
      checked(PyErr_CheckSignals());  // A short list may repeat another any number of times.
      // The length is checked at every step, since reading an element can run code that changes it.
      for (Index at = 0; has_length(value, depth) && at < shape[depth]; ++at)
        collect(share(items(value)[at]), depth + 1);
      return;
    }
    Tensor* block = if_tensor(value);
    DimSpan expected = DimSpan(shape).subspan(depth);
    if (!same(block ? block->shape() : DimSpan(), expected)) {
      if (block && block->ndim)
        fail(PyExc_ValueError, "expected shape ", expected, " at depth ", depth, ", but found ", block->shape());
      fail(PyExc_TypeError, "expected a sequence of length ", shape[depth], " at depth ", depth, ", but found ", data);
    }
    DType own = block                 ? block->dtype
                : PyBool_Check(value) ? DType::Bool
                : PyLong_Check(value) ? DType::Int64
                                      : as_scalar(value).natural_dtype();
    if (dtype != own) dtype = promote(dtype.value_or(own), own);
    // An alias keeps the shape that was checked, whatever reading the later elements does to the tensor.
    leaves.push_back(block ? Ref<>(detach(*resolved(*block))) : std::move(value));
  }

  bool has_length(PyObject* sequence, Index depth) const {
    if (Py_SIZE(sequence) == shape[depth]) return true;
    fail(PyExc_ValueError, "expected a sequence of length ", shape[depth], " at depth ", depth,
         ", but found one of length ", Index{Py_SIZE(sequence)});
  }
};

void write_number(char* element, DType dtype, PyObject* number) {
  if (category(dtype) != Category::Complex && dtype != DType::Bool && PyComplex_CheckExact(number))
    fail(PyExc_TypeError, "cannot store the complex number ", number, " as ", dtype);
  bool is_widened = is_differentiable(dtype) && PyLong_Check(number);
  if (dtype == DType::Int64 && PyLong_Check(number)) as_index(number);  // Raises if it is too large.
  Scalar scalar = is_widened ? Scalar{DType::Float64, {.parts = {as_double(number), 0}}} : as_scalar(number);
  if (category(dtype) == Category::Integer) scalar.check_fits(dtype);
  scalar.write(element, dtype);
}

Ref<Tensor> from_data(PyObject* data, std::optional<DType> wanted) {
  Flattener flat(data);
  DType dtype = wanted.value_or(flat.dtype.value_or(default_dtype));
  Ref<Tensor> result = empty(flat.shape, dtype, Device::kCpu);
  char* next = result->data();
  for (PyObject* leaf : flat.leaves) {
    Tensor* block = PyFloat_CheckExact(leaf) || PyLong_Check(leaf) ? nullptr : if_tensor(leaf);
    if (block)
      cpu::copy({next, dtype, block->shape(), contiguous_strides(block->shape())}, Argument<Array>(block).value);
    else write_number(next, dtype, leaf);
    next += (block ? block->numel() : 1) * itemsize(dtype);
  }
  return result;
}

}  // namespace

void define_from_data(Module& module) { module.def<from_data>("from_data"); }

}  // namespace rushlight
