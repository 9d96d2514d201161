// Stream compaction by a boolean mask. The size of the result depends on the data, so these kernels allocate it.
#include <numeric>

#include "cpu/families.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

class MaskScan {
 public:
  explicit MaskScan(const Array& mask)
      : bytes_(mask.as<uint8_t>()), length_(mask.numel()), starts_(ceil_div(length_, kBlock) + 1, 0) {
    if (mask.dtype != DType::Bool || !mask.is_contiguous())
      fail(PyExc_RuntimeError, "the kernel expects a contiguous bool mask");
    parallel_for(blocks(), kBlock / 4, [&](Index begin, Index end) {
      for (Index block = begin; block < end; ++block) {
        uint16_t marked = 0;
        for (Index at = block * kBlock, stop = std::min(at + kBlock, length_); at < stop; ++at)
          marked += bytes_[at] != 0;
        starts_[block + 1] = marked;
      }
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  Index count() const { return starts_.back(); }

  // Calls `visit(rank, position)` for each mark.
  template <class Visit>
  void for_each(Visit visit) const {
    parallel_for(blocks(), 2 * kBlock, [&](Index begin, Index end) {
      uint16_t found[kBlock] = {};
      for (Index block = begin; block < end; ++block) {
        Index first = block * kBlock, length = std::min(kBlock, length_ - first), rank = starts_[block],
              marked = starts_[block + 1] - rank;
        for (Index at = 0, next = 0; marked && at < length; next += bytes_[first + at++] != 0) found[next] = at;
        for (Index at = 0; at < marked; ++at) visit(rank + at, first + std::min<Index>(found[at], length - 1));
      }
    });
  }

 private:
  static constexpr Index kBlock = 2048;
  Index blocks() const { return starts_.size() - 1; }

  const uint8_t* bytes_;
  Index length_;
  Dims starts_;
};

Ref<Tensor> nonzero(const Array& mask) {
  MaskScan scan(mask);
  Index ndim = mask.ndim();
  Ref<Tensor> result = empty({scan.count(), ndim}, DType::Int64, Device::kCpu);
  if (!ndim) return result;
  scan.for_each([&, coordinates = result->array().as<Index>()](Index rank, Index position) {
    for (Index dim = ndim - 1; dim > 0; position /= mask.shape[dim--])
      coordinates[rank * ndim + dim] = position % mask.shape[dim];
    coordinates[rank * ndim] = position;
  });
  return result;
}

Ref<Tensor> compress(const Array& input, const Array& mask) {
  if (input.shape != mask.shape || !input.is_contiguous())
    fail(PyExc_RuntimeError, "the kernel expects contiguous values, shaped as the mask");
  MaskScan scan(mask);
  Ref<Tensor> result = empty({scan.count()}, input.dtype, Device::kCpu);
  dispatch_by_size(itemsize(input.dtype), [&]<class T>() {
    scan.for_each([kept = result->array().as<T>(), values = input.as<T>()](Index rank, Index position) {
      kept[rank] = values[position];
    });
  });
  return result;
}

}  // namespace

RUSHLIGHT_KERNELS(mask) {
  module.def<nonzero>("nonzero");
  module.def<compress>("compress");
}

}  // namespace rushlight::cpu
