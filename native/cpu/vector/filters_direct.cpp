// Direct convolution as an implicit GEMM on packed panels. A box of the input is staged with its padding, and strips of
// its pixels pass over a stretch of a panel that stays in the first-level cache.
#include "cpu/vector/filters.h"

namespace rushlight::cpu::ISA::filters {
namespace {

constexpr Index kMostDepth = 192, kBoxBytes = 256 * 1024, kBundleChannels = 128, kLeastHeight = 4;

// A stretch of one panel, for all the pixels of a box.
struct Pass {
  const char* image;
  DimSpan corners, taps;
  const float* weights;
  Index width;
  float* partial;  // Where the sums wait from one stretch to the next.
  bool is_first, is_last;
  Output output;
  Index first_pixel, first_channel, channels;
  Upcoming upcoming;
  alignas(64) float bias[2 * kVector];
};

// In a narrow group each lane meets its own input channel, so an output is spread over the lanes of its group in one of
// the vectors. This adds those lanes, and leaves all the outputs in the first vector.
template <int kSide, int Vectors>
RUSHLIGHT_INLINE void fold_groups(V (&sums)[Vectors]) {
  if constexpr (kSide > 0) {
#pragma GCC unroll 4
    for (int at = 0; at < kSide; ++at) {
      V a = sums[at], b = sums[at + kSide];
      sums[at] = shuffle(a, b, [](int lane) { return lane & kSide ? int{kVector} + lane : lane; }) +
                 shuffle(a, b, [](int lane) { return (lane & kSide ? int{kVector} + lane : lane) ^ kSide; });
    }
    fold_groups<kSide / 2>(sums);
  }
}

// For `count` pixels from `first` on. Spare rows repeat the last. The panel is `Width` vectors wide.
template <int Height, int Vectors, int Width, bool kIsNarrow>
[[gnu::noinline]] void micro_kernel(Pass& pass, Index first, Index count, float* partial) {
  constexpr int kResults = kIsNarrow ? 1 : Vectors;
  const char* corners[Height];
#pragma GCC unroll 8
  for (int row = 0; row < Height; ++row) {
    corners[row] = pass.image + pass.corners[first + std::min<Index>(row, count - 1)];
    asm("" : "+r"(corners[row]));  // Or GCC adds the image's address in the loop.
  }
  V sums[Height][Vectors] = {};
  const float* weights = pass.weights;
  Upcoming upcoming = pass.upcoming;
  const Index* tap = pass.taps.data();
  do {
    add_products(sums, weights, [&](int row) __attribute__((always_inline)) {
      const float* element = reinterpret_cast<const float*>(corners[row] + *tap);
      return kIsNarrow ? load(element) : splat<V>(*element);
    });
    weights += Width * kVector;
    if (!kIsNarrow) upcoming.fetch();
  } while (++tap != pass.taps.data() + pass.taps.size());
  pass.upcoming.data = upcoming.data;
  const float* start = pass.is_first ? pass.bias : partial;
  const Index start_pitch = pass.is_first ? 0 : 2 * kVector;
  auto for_each_sum = [&](auto body) __attribute__((always_inline)) {
#pragma GCC unroll 16
    for (int at = 0; at < Height * kResults; ++at)
      body(at / kResults, at % kResults * kVector, sums[at / kResults][at % kResults]);
  };
  if constexpr (kIsNarrow) {
#pragma GCC unroll 8
    for (int row = 0; row < Height; ++row) fold_groups<Vectors / 2>(sums[row]);
  }
  for_each_sum([&](int row, Index column, V& sum) { sum += load(start + row * start_pitch + column); });
  const Index at = (pass.first_pixel + first) * pass.output.channels + pass.first_channel;
  if (pass.is_last && count == Height && pass.channels == kResults * kVector) {
    const Output output = pass.output;
    if (output.residual)
      for_each_sum(
          [&](int row, Index column, V& sum) { sum += load(output.residual + at + row * output.channels + column); });
    for_each_sum([&](int row, Index column, V& sum) {
      store(output.data + at + row * output.channels + column, output.clamped(sum));
    });
  } else {
    for_each_sum([&](int row, Index column, V& sum) { store(partial + row * 2 * kVector + column, sum); });
    if (pass.is_last) pass.output.write_ragged(at, partial, 2 * kVector, count, pass.channels);
  }
}

template <int Vectors, int Width>
void multiply_wide(Pass& pass) {
  // Strips of about one height are faster than full ones and a sliver.
  const Index pixels = pass.corners.size(), strips = ceil_div(pixels, kTileHeight);
  const Index low = pixels / strips, high_strips = pixels % strips;
  pass.upcoming.step = std::min<Index>(ceil_div(Width * kVectorBytes, strips), 64);
  for (Index strip = 0, first = 0, count; strip < strips; ++strip, first += count) {
    count = low + (strip < high_strips);
    float* partial = pass.partial + strip * kTileHeight * 2 * kVector;
    if (count == kTileHeight) micro_kernel<kTileHeight, Vectors, Width, false>(pass, first, count, partial);
    else if (count > kLeastHeight) micro_kernel<kTileHeight - 1, Vectors, Width, false>(pass, first, count, partial);
    else micro_kernel<kLeastHeight, Vectors, Width, false>(pass, first, count, partial);
  }
}

template <int Group = kVector / 2>
void multiply_narrow(Pass& pass) {
  if constexpr (Group > 1)
    if (pass.width < Group * kVector) return multiply_narrow<Group / 2>(pass);
  constexpr int kHeight = std::min((kRegisters - 2 - Group) / Group, 8);
  for (Index first = 0, pixels = pass.corners.size(); first < pixels; first += kHeight)
    micro_kernel<kHeight, Group, Group, true>(pass, first, std::min<Index>(kHeight, pixels - first),
                                              pass.partial + first * 2 * kVector);
}

// A task is a box of the output's pixels and a run of panels.
class DirectConvolution : PackedConvolution {
 public:
  explicit DirectConvolution(const PackedConvolution& convolution)
      : PackedConvolution(convolution),
        bundle_groups_(std::clamp<Index>(kBundleChannels / weight.shape[kChannel], 1, groups)),
        boxes_(out.shape, box_pixels()),
        slabs_(dilation[kHeight] > boxes_.largest()[kHeight] * stride[kHeight] ? weight.shape[kHeight] : 1) {
    PerAxis shape = slab(0).reach(boxes_.largest());
    shape[kChannel] = bundle_groups_ * weight.shape[kChannel];
    check_shape(shape, DType::Float32);
    bool interleaves = panels.narrow_group || input.is_interleaved();
    Index pixels = product(shape) / shape[kChannel], pitch = spread(interleaves ? shape[kChannel] : pixels, 4);
    staged_ = (interleaves ? Images::interleaved : Images::planar)(nullptr, DType::Float32, shape, pitch);
    slab_bytes_ = staggered(pitch * (interleaves ? pixels : shape[kChannel]) + kVector, 4) * sizeof(float);
    Images window = staged_.slice(kBatch, 0, 1).slice(kChannel, 0, panels.narrow_group ? 1 : weight.shape[kChannel]);
    for (int axis : kSpace) window = window.slice(axis, 0, weight.shape[axis], dilation[axis]);
    if (slabs_ > 1) window.step[kHeight] = slab_bytes_;
    list_offsets(taps_, window);
  }

  void run() const {
    Index boxes = boxes_.count(), threads = is_in_parallel_loop() ? 1 : thread_count();
    Index splits = boxes >= 8 * threads ? 1 : std::min(panels.count, threads / std::gcd(boxes, threads));
    Index work = boxes_.pixels() * (panels.depth + 8) * (panels.count * panels.width / kVector) / splits;
    parallel_for(boxes * splits, work, [&](Index begin, Index end) {
      Stage stage{Scratch(slabs_ * slab_bytes_)};
      std::vector<Boxes::Box> filled(slabs_);
      for (Index task = begin; task < end; ++task)
        run_box(stage, filled, boxes_[task % boxes], task / boxes * panels.count / splits,
                (task / boxes + 1) * panels.count / splits);
    });
  }

 private:
  Index box_pixels() const {
    Index pixels =
        kBoxBytes / sizeof(float) / bundle_groups_ / weight.shape[kChannel] / stride[kHeight] / stride[kWidth];
    return std::clamp<Index>(pixels, 112, 448);
  }

  // Where a dilation leaves rows out, each row of the filters gets a slab of the input to itself.
  Convolution slab(Index at) const {
    Convolution part = *this;
    part.weight.shape[kHeight] /= slabs_;
    part.padding[kHeight] -= at * dilation[kHeight];
    return part;
  }

  void run_box(Stage& stage, std::span<Boxes::Box> filled, const Boxes::Box& box, Index begin, Index end) const {
    const Index bundle_channels = staged_.shape[kChannel], first_output = outputs_of(begin).first;
    if (stage.box_shape != box.shape) list_offsets(stage.corners, corners_of(staged_, stage.box_shape = box.shape));
    const Index pixels = stage.corners.size(), stretch = ceil_div(panels.depth, ceil_div(panels.depth, kMostDepth));
    Scratch partial((pixels + 8) * 2 * kVectorBytes);
    Pass pass{.corners = stage.corners, .width = panels.width, .partial = partial.as<float>(), .output = output};
    pass.first_pixel =
        (box.first[kBatch] * out.shape[kHeight] + box.first[kHeight]) * out.shape[kWidth] + box.first[kWidth];
    SignalPoll poll;
    for (Index at = begin; at < end; ++at) {
      const Index within = inputs_of(at).first % bundle_channels, first_input = inputs_of(at).first - within;
      if (at == begin || inputs_of(at - 1).first < first_input) {
        Index channels = std::min(bundle_channels, input.shape[kChannel] - first_input);
        Images to = staged_;
        for (Index each = 0; each < slabs_; ++each) {
          to.data = stage.buffer.as() + each * slab_bytes_;
          slab(each).fill(to, slab_bytes_, filled[each], box, first_input, channels);
        }
      }
      pass.image = stage.buffer.as() + within * staged_.step[kChannel];
      pass.first_channel = outputs_of(at).first, pass.channels = outputs_of(at).count;
      for (Index column = 0; column < pass.channels; column += kVector)
        store(pass.bias + column, output.bias_at(pass.first_channel + column, pass.channels - column));
      for (Index done = 0; done < panels.depth; done += stretch) {
        pass.taps = DimSpan(taps_).subspan(done, std::min(stretch, panels.depth - done));
        pass.weights = panel(at) + done * panels.width;
        pass.upcoming.data = reinterpret_cast<const char*>(pass.weights + pass.taps.size() * panels.width);
        pass.is_first = !done, pass.is_last = done + stretch >= panels.depth;
        if (panels.narrow_group) multiply_narrow(pass);
        else if (pass.channels > kVector) multiply_wide<2, 2>(pass);
        else panels.width > kVector ? multiply_wide<1, 2>(pass) : multiply_wide<1, 1>(pass);
        poll.note(pixels * stretch);
      }
    }
    output.activate(pass.first_pixel, pixels, first_output, outputs_of(end - 1).end() - first_output);
  }

  const Index bundle_groups_;  // Those that are staged together.
  const Boxes boxes_;
  const Index slabs_;
  Images staged_;
  Index slab_bytes_;
  std::vector<Index> taps_;  // Where each element of a window lies, from its corner.
};

}  // namespace

void convolve_directly(const PackedConvolution& convolution) { DirectConvolution(convolution).run(); }

}  // namespace rushlight::cpu::ISA::filters
