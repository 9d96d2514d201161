// The geometry of the views that programs take most often. Operators in Python add the history.
#include "tensor/bind.h"
#include "tensor/conjugation.h"

namespace rushlight {
namespace {

// Hands the signs to be flipped on to a view. Of real cells, conjugation negates the odd ones, so a view that has only
// the real or only the imaginary parts is plain or negated.
Ref<Tensor> flipped_as(Tensor& input, Ref<Tensor> view) {
  if (!(input.flags & kFlips)) [[likely]]
    return view;
  copy_flips(*view, input);
  if (!(view->flags & kConjugated) || category(view->dtype) == Category::Complex) return view;
  for (Index dim = 0; dim < view->ndim; ++dim)
    if (view->shape()[dim] > 1 && view->strides()[dim] % 2) return view;
  view->flags ^= view->offset % 2 ? kFlips : +kConjugated;
  return view;
}

Ref<Tensor> view_with(Tensor& input, DimSpan shape, DimSpan strides, Index offset) {
  return flipped_as(input, alias(input, shape, strides, offset));
}

struct Layout {
  Dims shape, strides;
  Index offset;

  explicit Layout(Index offset) : offset(offset) {}
  explicit Layout(Tensor& tensor) : shape(tensor.shape()), strides(tensor.strides()), offset(tensor.offset) {}
  void add(Index size, Index stride) {
    shape.push_back(size);
    strides.push_back(stride);
  }
  Ref<Tensor> view_of(Tensor& tensor) const { return view_with(tensor, shape, strides, offset); }
};

Index wrap_position(Index position, Index size, Index dim) {
  if (position < -size || position >= size)
    fail(PyExc_IndexError, "index ", position, " is out of range for dimension ", dim, ", which has size ", size);
  return position < 0 ? position + size : position;
}

// Replaces the -1 in `shape`, if there is one, so that it holds `numel` elements.
Dims infer_shape(const Dims& shape, Index numel) {
  Dims inferred = shape;
  Index* unknown = std::find(inferred.begin(), inferred.end(), -1);
  if (unknown != inferred.end()) *unknown = 1;
  if (std::ranges::count(inferred, -1)) fail(PyExc_RuntimeError, "only one size of ", shape, " can be left to infer");
  check_shape(inferred, DType::Bool);
  Index known = product(inferred);
  if (unknown != inferred.end() && known) *unknown = numel / known;
  if (product(inferred) != numel || (unknown != inferred.end() && !known))
    fail(PyExc_RuntimeError, "the shape ", shape, " is invalid for ", numel, " elements");
  return inferred;
}

// None if the strides do not allow it.
Ref<> view_as_shape(Tensor& input, const Dims& wanted) {
  Dims shape = infer_shape(wanted, input.numel());
  std::optional<Dims> strides = view_strides(input.shape(), input.strides(), shape);
  return strides ? Ref<>(view_with(input, shape, *strides, input.offset)) : none();
}

Ref<Tensor> transpose(Tensor& input, Index dim0, Index dim1) {
  Layout layout(input);
  dim0 = wrap_dim(dim0, input.ndim);
  dim1 = wrap_dim(dim1, input.ndim);
  if (input.ndim) {
    std::swap(layout.shape[dim0], layout.shape[dim1]);
    std::swap(layout.strides[dim0], layout.strides[dim1]);
  }
  return layout.view_of(input);
}

Ref<Tensor> permute(Tensor& input, const Dims& order) {
  if (order.size() != input.ndim)
    fail(PyExc_RuntimeError, "the order ", order, " does not name every dimension of the shape ", input.shape());
  dim_mask(order, input.ndim);
  Layout layout(input.offset);
  for (Index dim : order)
    layout.add(input.shape()[wrap_dim(dim, input.ndim)], input.strides()[wrap_dim(dim, input.ndim)]);
  return layout.view_of(input);
}

Index stride_of_new_dim(Tensor& input, Index before) {
  return before < input.ndim ? input.shape()[before] * input.strides()[before] : 1;
}

Ref<Tensor> unsqueeze(Tensor& input, Index dim) {
  Layout layout(input);
  dim = wrap_dim(dim, input.ndim + 1);
  layout.shape.insert(dim, 1);
  layout.strides.insert(dim, stride_of_new_dim(input, dim));
  return layout.view_of(input);
}

Ref<Tensor> squeeze(Tensor& input, const std::optional<Dims>& dims) {
  uint64_t chosen = dims ? dim_mask(*dims, input.ndim) : ~uint64_t{0};
  Layout layout(input.offset);
  for (Index dim = 0; dim < input.ndim; ++dim)
    if (input.shape()[dim] != 1 || !(chosen >> dim & 1)) layout.add(input.shape()[dim], input.strides()[dim]);
  return layout.view_of(input);
}

Ref<Tensor> expand(Tensor& input, const Dims& sizes) {
  Index added = sizes.size() - input.ndim;
  Dims shape = sizes, strides(sizes.size(), 0);
  bool fits = added >= 0;
  for (Index dim = 0; fits && dim < input.ndim; ++dim) {
    Index size = input.shape()[dim];
    if (shape[added + dim] == -1) shape[added + dim] = size;
    if (shape[added + dim] == size) strides[added + dim] = input.strides()[dim];
    else fits = size == 1;
  }
  if (!fits) fail(PyExc_RuntimeError, "the shape ", input.shape(), " cannot be expanded to ", sizes);
  check_shape(shape, DType::Bool);
  for (Index dim = added - 1; dim >= 0 && input.ndim; --dim)
    if (shape[dim] == 1) strides[dim] = shape[dim + 1] * strides[dim + 1];
  return view_with(input, shape, strides, input.offset);
}

Index existing_dim(Tensor& input, Index dim) {
  if (!input.ndim) fail(PyExc_IndexError, "a 0-d tensor has no dimension ", dim);
  return wrap_dim(dim, input.ndim);
}

Ref<Tensor> select(Tensor& input, Index dim, Index position) {
  Layout layout(input);
  dim = existing_dim(input, dim);
  layout.offset += wrap_position(position, layout.shape[dim], dim) * layout.strides[dim];
  layout.shape.erase(dim);
  layout.strides.erase(dim);
  return layout.view_of(input);
}

Ref<Tensor> narrow(Tensor& input, Index dim, Index start, Index length) {
  Layout layout(input);
  dim = existing_dim(input, dim);
  Index size = layout.shape[dim];
  if (start != size) start = wrap_position(start, size, dim);
  if (length < 0 || length > size - start)
    fail(PyExc_RuntimeError, length, " elements from ", start, " do not fit in dimension ", dim, ", which has size ",
         size);
  if (length || layout.strides[dim] > 0) layout.offset += start * layout.strides[dim];
  layout.shape[dim] = length;
  return layout.view_of(input);
}

// Consecutive pieces. The last argument is the name of their node.
Ref<> pieces(Tensor& input, const Dims& sizes, Index dim, PyObject*) {
  Index start = 0;
  return make_tuple(sizes.size(),
                    [&](Index at) { return narrow(input, dim, std::exchange(start, start + sizes[at]), sizes[at]); });
}

// The shape with the dimensions from `first` to `last` as one.
Dims merged_shape(Tensor& input, Index first, Index last) {
  Index begin = wrap_dim(first, input.ndim), end = wrap_dim(last, input.ndim) + 1;
  if (begin >= end)
    fail(PyExc_RuntimeError, "start_dim ", first, " comes after end_dim ", last, " in the shape ", input.shape());
  if (!input.ndim) return {1};
  Dims shape = input.shape().first(begin);
  shape.push_back(product(input.shape().subspan(begin, end - begin)));
  shape.append(input.shape().subspan(end));
  return shape;
}

Ref<> transpose_matrix(Tensor& input) { return input.ndim <= 2 ? Ref<>(transpose(input, 0, -1)) : none(); }

std::span<PyObject* const> parts_of(PyObject* const& key) {
  return PyTuple_Check(key) ? items(key) : std::span(&key, 1);
}

// Whether `key` holds nothing but plain integers, slices of them, None and the ellipsis.
bool is_basic(PyObject* key) {
  auto is_bound = [](PyObject* bound) { return bound == Py_None || PyLong_CheckExact(bound); };
  return std::ranges::all_of(parts_of(key), [&](PyObject* part) {
    auto* slice = reinterpret_cast<PySliceObject*>(part);
    if (PySlice_Check(part)) return is_bound(slice->start) && is_bound(slice->stop) && is_bound(slice->step);
    return is_bound(part) || part == Py_Ellipsis;
  });
}

void apply_slice(PyObject* slice, Index size, Index stride, Layout& layout) {
  Py_ssize_t start, stop, step;
  checked(PySlice_Unpack(slice, &start, &stop, &step));
  Index length = PySlice_AdjustIndices(size, &start, &stop, step), stepped;
  if (length || (step > 0 && stride > 0)) layout.offset += start * stride;
  layout.add(length, __builtin_mul_overflow(stride, step, &stepped) ? stride : stepped);
}

// Hands a basic key straight to the operator for those.
Ref<> plain_subscript(PyObject* input, PyObject* key) {
  static Hook view("basic_index");
  return is_basic(key) ? view(input, key) : none();
}

Ref<Tensor> basic_index(Tensor& input, PyObject* key) {
  if (!is_basic(key)) fail(PyExc_TypeError, "expected a basic index");
  auto parts = parts_of(key);
  Index ellipses = std::ranges::count(parts, Py_Ellipsis);
  Index unnamed = input.ndim - (parts.size() - ellipses - std::ranges::count(parts, Py_None));
  if (unnamed < 0)
    fail(PyExc_IndexError, "too many indices (", input.ndim - unnamed, ") for a tensor of shape ", input.shape());
  Layout layout(input.offset);
  Index dim = 0;
  auto keep_unnamed = [&] {
    for (; unnamed > 0; --unnamed, ++dim) layout.add(input.shape()[dim], input.strides()[dim]);
  };
  for (PyObject* part : parts) {
    if (part == Py_Ellipsis) {
      keep_unnamed();
    } else if (part == Py_None) {
      layout.add(1, stride_of_new_dim(input, dim));
    } else if (PySlice_Check(part)) {
      apply_slice(part, input.shape()[dim], input.strides()[dim], layout);
      ++dim;
    } else {
      layout.offset += wrap_position(as_index(part), input.shape()[dim], dim) * input.strides()[dim];
      ++dim;
    }
  }
  keep_unnamed();
  return layout.view_of(input);
}

Ref<Tensor> restride(Tensor& input, const Dims& shape, const Dims& strides, Index offset) {
  return flipped_as(input, view_storage(*input.storage, input.dtype, shape, strides, offset));
}

// Between complex numbers and their parts.
Ref<Tensor> retype(Tensor& input, DType dtype, const Dims& shape, const Dims& strides, Index offset) {
  return flipped_as(input, view_storage(*input.storage, dtype, shape, strides, offset));
}

}  // namespace

void define_views(Module& module) {
  module.def<infer_shape>("infer_shape");
  module.def<view_as_shape>("view_as_shape");
  module.def<transpose>("transpose");
  module.def<permute>("permute");
  module.def<unsqueeze>("unsqueeze");
  module.def<squeeze>("squeeze");
  module.def<expand>("expand");
  module.def<select>("select");
  module.def<narrow>("narrow");
  module.def<pieces>("pieces");
  module.def<merged_shape>("merged_shape");
  module.def<transpose_matrix>("transpose_matrix");
  module.def<plain_subscript>("plain_subscript");
  module.def<is_basic>("is_basic");
  module.def<basic_index>("basic_index");
  module.def<restride>("restride");
  module.def<retype>("retype");
}

}  // namespace rushlight
