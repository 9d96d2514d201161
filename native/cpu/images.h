// Batches of images with up to three spatial dimensions, and the boxes that convolution and pooling cut them into.
#pragma once

#include <array>

#include "cpu/plan.h"

namespace rushlight::cpu {

enum ImageAxis { kBatch, kChannel, kDepth, kHeight, kWidth };
inline constexpr ImageAxis kSpace[] = {kDepth, kHeight, kWidth};
using PerAxis = std::array<Index, 5>;

// Puts one value for each spatial dimension on the last axes, and `rest` on the others.
PerAxis on_last_axes(DimSpan values, Index rest);

struct Images {
  char* data;
  DType dtype;
  PerAxis shape, step;  // Steps are in bytes.

  // Missing spatial dimensions get a size of 1.
  static Images of(const Array& array);
  // No gaps within a plane, or within a pixel. `pitch` is the number of elements from one of those to the next.
  static Images planar(char* data, DType dtype, PerAxis shape, Index pitch);
  static Images interleaved(char* data, DType dtype, PerAxis shape, Index pitch);

  Index pixels() const { return shape[kBatch] * area(); }
  Index area() const { return shape[kDepth] * shape[kHeight] * shape[kWidth]; }
  bool is_interleaved() const { return shape[kChannel] > 1 && step[kChannel] == itemsize(dtype); }
  Images slice(int axis, Index first, Index count, Index stride = 1) const {
    Images part = *this;
    part.data += first * step[axis];
    part.shape[axis] = count;
    part.step[axis] *= stride;
    return part;
  }
};

// One dimension of a copy, with its steps in bytes.
struct Run {
  Index size = 1, to = 0, from = 0;
};

// Copies 4-byte elements if it has a fast way for their layout, and says whether it did. Set at import.
inline bool (*try_to_move_stack)(char* to, const char* from, const Run& columns, const Run& rows, const Run& blocks);

// Copies between any two layouts and dtypes, on the calling thread. The shape is that of `to`.
void copy_images(const Images& to, const Images& from);

// The dtype in which windows over `dtype` are summed and compared.
DType window_dtype(DType dtype);

// Cuts images into nearly equal boxes of at most `most_pixels`, each with all of the channels.
class Boxes {
 public:
  struct Box {
    PerAxis first, shape;
    Images of(Images images) const {
      for (int axis : {kBatch, kDepth, kHeight, kWidth}) images = images.slice(axis, first[axis], shape[axis]);
      return images;
    }
  };

  Boxes(const PerAxis& shape, Index most_pixels);
  Index count() const { return product(counts_); }
  const PerAxis& largest() const { return largest_; }
  Index pixels() const { return largest_[kBatch] * largest_[kDepth] * largest_[kHeight] * largest_[kWidth]; }
  Box operator[](Index at) const;

 private:
  PerAxis shape_, largest_, counts_;
};

// Rounds down, whatever the sign of `a`.
inline Index floor_div(Index a, Index b) { return a / b - (a % b < 0); }

}  // namespace rushlight::cpu
