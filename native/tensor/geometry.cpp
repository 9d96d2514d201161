#include "tensor/geometry.h"

#include <cstdlib>

namespace rushlight {
namespace {

struct Run {
  Index size, stride;
};

// The dimensions that have more than one element, by growing distance between elements.
SmallVector<Run, 6> runs_by_stride(DimSpan shape, DimSpan strides) {
  SmallVector<Run, 6> runs;
  for (Index dim = shape.size(); dim-- > 0;)
    if (shape[dim] > 1) runs.push_back({shape[dim], strides[dim]});
  std::sort(runs.begin(), runs.end(), [](Run a, Run b) { return std::abs(a.stride) < std::abs(b.stride); });
  return runs;
}

// Negative if dimension `a` of `shape` lies inside `b` in memory, positive if outside, zero if no array says.
int compare_dims(Index a, Index b, DimSpan shape, std::span<const Array> arrays) {
  for (const Array& array : arrays) {
    auto distance = [&](Index dim) -> Index {
      Index own = dim - (shape.size() - array.ndim());
      return own >= 0 && array.shape[own] == shape[dim] ? std::abs(array.strides[own]) : 0;
    };
    Index along_a = distance(a), along_b = distance(b);
    if (!along_a || !along_b) continue;
    if (along_a != along_b) return along_a < along_b ? -1 : 1;
    if (shape[a] > shape[b]) return 1;
  }
  return 0;
}

}  // namespace

void check_shape(DimSpan shape, DType dtype) {
  if (std::ssize(shape) > kMaxDims)
    fail(PyExc_RuntimeError, "a tensor can have at most ", kMaxDims, " dimensions, not ", std::ssize(shape));
  Index count = 1;
  bool overflows = false, is_empty = false;
  for (Index size : shape) {
    if (size < 0) fail(PyExc_RuntimeError, "the shape ", shape, " has a negative size");
    is_empty |= size == 0;
    overflows |= __builtin_mul_overflow(count, std::max<Index>(size, 1), &count);
  }
  if (overflows || (!is_empty && __builtin_mul_overflow(count, itemsize(dtype), &count)))
    fail(PyExc_RuntimeError, "the size of a tensor of shape ", shape, " overflows 64 bits");
}

Index wrap_dim(Index dim, Index ndim) {
  Index count = std::max<Index>(ndim, 1);
  if (dim < -count || dim >= count)
    fail(PyExc_IndexError, "dimension ", dim, " is out of range; expected one from ", -count, " to ", count - 1);
  return dim < 0 ? dim + count : dim;
}

uint64_t dim_mask(DimSpan dims, Index ndim) {
  uint64_t mask = 0;
  for (Index dim : dims) {
    uint64_t bit = uint64_t{1} << wrap_dim(dim, std::min(ndim, kMaxDims));
    if (mask & bit) fail(PyExc_RuntimeError, "dimension ", wrap_dim(dim, ndim), " appears more than once in ", dims);
    mask |= bit;
  }
  return mask;
}

void broadcast_into(Dims& shape, DimSpan other) {
  Index ndim = other.size();
  for (Index back = 1; back <= std::min(ndim, shape.size()); ++back) {
    Index ours = shape[shape.size() - back], theirs = other[ndim - back];
    if (ours != theirs && ours != 1 && theirs != 1)
      fail(PyExc_RuntimeError, "the shapes ", shape, " and ", other, " do not broadcast: sizes ", ours, " and ", theirs,
           " meet in dimension ", -back);
  }
  while (shape.size() < ndim) shape.insert(0, 1);
  for (Index back = 1; back <= ndim; ++back)
    if (other[ndim - back] != 1) shape[shape.size() - back] = other[ndim - back];
}

bool broadcasts_to(DimSpan shape, DimSpan target) {
  return shape.size() <= target.size() && std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                                                     [](Index size, Index goal) { return size == goal || size == 1; });
}

Dims contiguous_strides(DimSpan shape) {
  Dims strides(shape.size(), 1);
  for (Index dim = strides.size() - 1; dim > 0; --dim) strides[dim - 1] = strides[dim] * std::max<Index>(shape[dim], 1);
  return strides;
}

Dims strides_like(DimSpan shape, std::span<const Array> arrays) {
  if (std::all_of(arrays.begin(), arrays.end(), [](const Array& array) { return array.is_contiguous(); }))
    return contiguous_strides(shape);
  Dims order;
  for (Index dim = shape.size(); dim-- > 0;) {
    Index place = order.size();
    order.push_back(dim);
    for (Index earlier = place - 1; earlier >= 0; --earlier) {
      int side = compare_dims(order[earlier], dim, shape, arrays);
      if (side < 0) break;
      if (side > 0) std::swap(order[earlier], order[std::exchange(place, earlier)]);
    }
  }
  Dims strides(shape.size(), 0);
  Index stride = 1;
  for (Index dim : order) strides[dim] = std::exchange(stride, stride * std::max<Index>(shape[dim], 1));
  return strides;
}

std::optional<Dims> view_strides(DimSpan shape, DimSpan strides, DimSpan new_shape) {
  if (product(shape) == 0 && same(shape, new_shape)) return Dims(strides);
  if (product(shape) == 0 || shape.empty()) return contiguous_strides(new_shape);
  // From the innermost outward, each evenly spaced run of old dimensions must split into whole new ones.
  Dims new_strides(new_shape.size(), 0);
  Index next = std::ssize(new_shape) - 1;
  for (Index dim = std::ssize(shape) - 1; dim >= 0;) {
    Index step = strides[dim], length = shape[dim];
    for (--dim; dim >= 0 && (shape[dim] == 1 || strides[dim] == length * step); --dim) length *= shape[dim];
    Index covered = 1;
    for (; next >= 0 && (covered < length || new_shape[next] == 1); --next) {
      new_strides[next] = covered * step;
      covered *= new_shape[next];
    }
    if (covered != length) return std::nullopt;
  }
  return new_strides;
}

bool is_contiguous(DimSpan shape, DimSpan strides) {
  Index expected = 1;
  bool in_order = true;
  for (Index dim = shape.size(); dim-- > 0; expected *= shape[dim])
    in_order &= shape[dim] == 1 || strides[dim] == expected;
  return in_order || expected == 0;
}

bool is_dense(DimSpan shape, DimSpan strides) {
  if (is_contiguous(shape, strides)) return true;
  Index expected = 1;
  for (Run run : runs_by_stride(shape, strides))
    if (run.stride != std::exchange(expected, expected * run.size)) return false;
  return true;
}

bool may_overlap_itself(DimSpan shape, DimSpan strides) {
  if (is_contiguous(shape, strides)) return false;
  Index reach = 0;
  for (Run run : runs_by_stride(shape, strides)) {
    if (std::abs(run.stride) <= reach) return true;
    reach += std::abs(run.stride) * (run.size - 1);
  }
  return false;
}

Extent extent(DimSpan shape, DimSpan strides) {
  if (product(shape) == 0) return {0, 0};
  Extent span{0, 1};
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    Index reach;
    Index& side = strides[dim] < 0 ? span.begin : span.end;
    if (__builtin_mul_overflow(strides[dim], shape[dim] - 1, &reach) || __builtin_add_overflow(side, reach, &side))
      fail(PyExc_RuntimeError, "the shape ", shape, " with strides ", strides, " overflows 64 bits");
  }
  return span;
}

bool may_share_memory(const Array& a, const Array& b) {
  Extent first = extent(a.shape, a.strides), second = extent(b.shape, b.strides);
  return first.end && second.end &&
         a.data + first.begin * itemsize(a.dtype) < b.data + second.end * itemsize(b.dtype) &&
         b.data + second.begin * itemsize(b.dtype) < a.data + first.end * itemsize(a.dtype);
}

}  // namespace rushlight
