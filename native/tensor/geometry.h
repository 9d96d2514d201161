// Arithmetic on shapes and strides. Strides count elements and may be negative.
#pragma once

#include <optional>

#include "tensor/dtype.h"

namespace rushlight {

inline constexpr Index kMaxDims = 64;

// A tensor as kernels see it. It is a plain value, so it can be used without the GIL.
struct Array {
  char* data;
  DType dtype;
  Dims shape, strides;

  Index ndim() const { return shape.size(); }
  Index numel() const;
  bool is_contiguous() const;
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

// The offsets of the first element in memory and of the one past the last.
struct Extent {
  Index begin, end;
};

inline Index product(DimSpan sizes) {
  Index count = 1;
  for (Index size : sizes) count *= size;
  return count;
}
inline Index Array::numel() const { return product(shape); }
// The predicate keeps so short a comparison from becoming a call of `memcmp`.
inline bool same(DimSpan a, DimSpan b) { return std::equal(a.begin(), a.end(), b.begin(), b.end(), std::equal_to()); }
inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
inline Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

// Raises unless a tensor can have this shape.
void check_shape(DimSpan shape, DType dtype);
// Counts a negative dimension from the end. A 0-d tensor accepts 0 and -1.
Index wrap_dim(Index dim, Index ndim);
// One bit for each of `dims`, which must not repeat.
uint64_t dim_mask(DimSpan dims, Index ndim);
// Widens `shape` to what it and `other` both broadcast to.
void broadcast_into(Dims& shape, DimSpan other);
bool broadcasts_to(DimSpan shape, DimSpan target);

Dims contiguous_strides(DimSpan shape);
// Gapless strides for `shape`, in the memory order of the arrays that broadcast to it. Earlier arrays decide first.
Dims strides_like(DimSpan shape, std::span<const Array> arrays);
// The strides that show the same elements in `new_shape`, if there are any.
std::optional<Dims> view_strides(DimSpan shape, DimSpan strides, DimSpan new_shape);

bool is_contiguous(DimSpan shape, DimSpan strides);
inline bool Array::is_contiguous() const { return rushlight::is_contiguous(shape, strides); }
// Contiguous after some permutation.
bool is_dense(DimSpan shape, DimSpan strides);
// False only when every element certainly has a cell of its own.
bool may_overlap_itself(DimSpan shape, DimSpan strides);
Extent extent(DimSpan shape, DimSpan strides);
bool may_share_memory(const Array& a, const Array& b);

}  // namespace rushlight
