#include "cpu/images.h"

#include "cpu/loops.h"

namespace rushlight::cpu {

PerAxis on_last_axes(DimSpan values, Index rest) {
  if (values.size() > std::size(kSpace)) fail(PyExc_RuntimeError, "the kernel takes at most 3 spatial dimensions");
  PerAxis all = {rest, rest, rest, rest, rest};
  std::ranges::copy(values, all.end() - values.size());
  return all;
}

Images Images::of(const Array& array) {
  if (array.ndim() < 2) fail(PyExc_RuntimeError, "the kernel expects a batch and channels, got ", array.shape);
  Images images{array.data, array.dtype, on_last_axes(DimSpan(array.shape).subspan(2), 1),
                on_last_axes(DimSpan(array.strides).subspan(2), 0)};
  for (int axis : {kBatch, kChannel}) images.shape[axis] = array.shape[axis], images.step[axis] = array.strides[axis];
  for (Index& step : images.step) step *= itemsize(array.dtype);
  return images;
}

static Images with_pixel_step(char* data, DType dtype, PerAxis shape, Index pixel, Index channel) {
  Images images{data, dtype, shape, {}};
  images.step[kChannel] = channel * itemsize(dtype);
  Index step = pixel * itemsize(dtype);
  for (int axis : {kWidth, kHeight, kDepth, kBatch}) images.step[axis] = std::exchange(step, step * shape[axis]);
  return images;
}

Images Images::planar(char* data, DType dtype, PerAxis shape, Index pitch) {
  return with_pixel_step(data, dtype, shape, 1, pitch);
}

Images Images::interleaved(char* data, DType dtype, PerAxis shape, Index pitch) {
  return with_pixel_step(data, dtype, shape, pitch, 1);
}

// A box is copied in about the time that a `Plan` takes to make, so this plans for itself.
void copy_images(const Images& to, const Images& from) {
  Run runs[5];
  char *target = to.data, *source = from.data;
  int count = 0;
  for (int axis = kWidth; axis >= 0; --axis) {
    Run run{to.shape[axis], to.step[axis], from.step[axis]};
    if (run.size <= 0) return;
    if (run.size == 1) continue;
    if (run.from < 0) {
      target += (run.size - 1) * run.to, source += (run.size - 1) * run.from;
      run.to = -run.to, run.from = -run.from;
    }
    int at = count++;
    for (; at && std::abs(runs[at - 1].to) > std::abs(run.to); --at) runs[at] = runs[at - 1];
    runs[at] = run;
  }
  for (int at = count - 1; at > 0; --at) {
    Run& inner = runs[at - 1];
    if (runs[at].to != inner.size * inner.to || runs[at].from != inner.size * inner.from) continue;
    inner.size *= runs[at].size;
    std::copy(runs + at + 1, runs + count, runs + at);
    runs[--count] = {};
  }
  // Columns run along the target's memory, and rows along the source's.
  for (int at = 2; at < count; ++at)
    if (runs[at].from < runs[1].from) std::swap(runs[1], runs[at]);
  auto& [columns, rows, inner, middle, outer] = runs;
  for (Index a = 0; a < outer.size; ++a) {
    for (Index b = 0; b < middle.size; ++b) {
      char *write = target + a * outer.to + b * middle.to, *read = source + a * outer.from + b * middle.from;
      if (to.dtype == from.dtype && itemsize(to.dtype) == 4 && try_to_move_stack(write, read, columns, rows, inner))
        continue;
      for (Index c = 0; c < inner.size; ++c)
        transfer({write + c * inner.to, rows.to, columns.to}, to.dtype,
                 {read + c * inner.from, rows.from, columns.from}, from.dtype, rows.size, columns.size);
    }
  }
}

DType window_dtype(DType dtype) {
  if (category(dtype) == Category::Complex) fail(PyExc_NotImplementedError, "not implemented for ", dtype);
  return category(dtype) == Category::Floating ? computed_as(dtype) : DType::Int64;
}

Boxes::Boxes(const PerAxis& shape, Index most_pixels) : shape_(shape), largest_(shape) {
  counts_[kChannel] = 1;
  for (int axis : {kWidth, kHeight, kDepth, kBatch}) {
    largest_[axis] = ceil_div(shape[axis], ceil_div(shape[axis], std::max<Index>(most_pixels, 1)));
    counts_[axis] = ceil_div(shape[axis], largest_[axis]);
    most_pixels /= shape[axis];
  }
}

Boxes::Box Boxes::operator[](Index at) const {
  Box box;
  for (int axis = kWidth; axis >= 0; at /= counts_[axis--]) {
    box.first[axis] = at % counts_[axis] * largest_[axis];
    box.shape[axis] = std::min(largest_[axis], shape_[axis] - box.first[axis]);
  }
  return box;
}

}  // namespace rushlight::cpu
