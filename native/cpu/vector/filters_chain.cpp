// Depth-first execution of convolutions that feed one another, such as those of an inverted residual block. A band of
// rows passes through them all, and what lies between them stays in line buffers in the second-level cache.
#include "cpu/vector/filters.h"

namespace rushlight::cpu::ISA::filters {
namespace {

constexpr Index kBufferBytes = 384 * 1024;

Index floats_in_row(const Images& images) { return images.shape[kWidth] * images.shape[kChannel]; }

// The most rows of its input that `rows` of a result read.
Index rows_read(const PackedConvolution& layer, Index rows) {
  return std::min(layer.reach({1, 1, 1, rows, 1})[kHeight], layer.input.shape[kHeight]);
}

Index buffer_floats(const PackedConvolution& layer, Index rows) {
  return round_up(rows_read(layer, rows) * floats_in_row(layer.input), 16);
}

Index buffer_bytes(Chain chain, Index rows) {
  if (chain.size() == 1) return 0;
  return buffer_floats(chain.back(), rows) * sizeof(float) +
         buffer_bytes(chain.first(chain.size() - 1), rows_read(chain.back(), rows));
}

// One thread's way down one image.
class Pipeline {
 public:
  Pipeline(Chain chain, Index image, Index band_rows)
      : chain_(chain), image_(image), memory_(buffer_bytes(chain, band_rows)), buffers_(chain.size()) {
    float* next = memory_.as<float>();
    for (Index at = chain.size() - 1; at > 0; band_rows = rows_read(chain[at--], band_rows))
      buffers_[at].data = std::exchange(next, next + buffer_floats(chain[at], band_rows));
  }

  // Writes rows of a layer's result. Each call must begin below the one before.
  void produce(Index at, Index top, Index bottom, float* to) {
    PackedConvolution band = chain_[at];
    const Index origin = top * band.stride[kHeight] - band.padding[kHeight], height = band.input.shape[kHeight];
    const Index first = std::clamp<Index>(origin, 0, height);
    const Index end = std::clamp(origin + band.reach({1, 1, 1, bottom - top, 1})[kHeight], first, height);
    if (at) band.input.data = reinterpret_cast<char*>(read(at, first, end));
    else band.input = band.input.slice(kBatch, image_, 1).slice(kHeight, first, end - first);
    if (band.output.residual)
      band.output.residual += (image_ * band.out.shape[kHeight] + top) * floats_in_row(band.out);
    band.input.shape[kBatch] = band.out.shape[kBatch] = 1;
    band.input.shape[kHeight] = end - first, band.out.shape[kHeight] = bottom - top;
    band.padding[kHeight] = first - origin;
    band.output.data = to;
    if (band.is_matrix) convolve_pointwise(band);
    else if (!convolve_depthwise(band)) convolve_directly(band);
  }

 private:
  struct Buffer {
    float* data;
    Index first = 0, end = 0;  // The rows of a layer's input that it holds.
  };

  float* read(Index at, Index first, Index end) {
    Buffer& buffer = buffers_[at];
    const Index row = floats_in_row(chain_[at].input), kept = std::max<Index>(buffer.end - first, 0);
    if (kept) std::memmove(buffer.data, buffer.data + (first - buffer.first) * row, kept * row * sizeof(float));
    if (first + kept < end) produce(at - 1, first + kept, end, buffer.data + kept * row);
    buffer.first = first, buffer.end = end;
    return buffer.data;
  }

  const Chain chain_;
  const Index image_;
  const Scratch memory_;
  std::vector<Buffer> buffers_;
};

}  // namespace

void convolve_chain(Chain chain) {
  const PackedConvolution& last = chain.back();
  const Index height = last.out.shape[kHeight], rows = last.out.shape[kBatch] * height;
  Index most_rows = 1, work = 0;
  while (most_rows < height && buffer_bytes(chain, most_rows + 1) <= kBufferBytes) ++most_rows;
  for (const PackedConvolution& layer : chain)
    work += layer.out.pixels() * ceil_div(layer.out.shape[kChannel], kVector) * (layer.panels.depth + 16);
  // Rows where two tasks meet are computed by both, so tasks are long.
  const Index threads = thread_count(),
              tasks = std::min(rows, threads * std::max<Index>(last.out.shape[kBatch] / threads, 1));
  parallel_for(tasks, work / tasks, [&](Index begin, Index end) {
    for (Index row = begin * rows / tasks, stop = end * rows / tasks; row < stop;) {
      const Index image = row / height, bottom = std::min(stop - image * height, height);
      Pipeline pipeline(chain, image, most_rows);
      for (Index top = row % height, count; top < bottom; top += count, row += count) {
        poll_signals();
        count = ceil_div(bottom - top, ceil_div(bottom - top, most_rows));
        pipeline.produce(chain.size() - 1, top, top + count, last.output.data + row * floats_in_row(last.out));
      }
    }
  });
}

}  // namespace rushlight::cpu::ISA::filters
