// Direct convolution. A box of the input is staged with its padding, and tables of offsets into it stand in for the
// matrix of patches, which is never built. The weights are packed into panels of a few vectors of output channels.
#include <numeric>

#include "cpu/families.h"
#include "cpu/images.h"
#include "cpu/loops.h"
#include "cpu/patches.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

// A panel of this many rows stays in the first-level cache, and a box of this many bytes in the second.
constexpr Index kPanelRows = 288, kStagedBytes = 160 * 1024;
alignas(64) constexpr char kZeros[256] = {};

// The input is zero outside its shape, so any size of output will do, and the padding may be negative.
struct Convolution {
  Images out, input;
  Images weight;  // Of the first group, with its output channels on the batch axis.
  Index groups, weight_group_step;
  PerAxis stride, padding, dilation;
};

// An odd number of cache lines, so that planes or pixels do not compete for one set of the cache.
Index spread(Index elements, Index item) {
  return elements * item < 256 ? elements : (ceil_div(elements * item, 64) | 1) * 64 / item;
}

// Lists where each element of `images` lies, taking every `every`th along the width.
void list_offsets(std::vector<Index>& offsets, const Images& images, Index every = 1) {
  auto& [data, dtype, shape, step] = images;
  offsets.resize(product(shape) / shape[kWidth] * ceil_div(shape[kWidth], every));
  Index* next = offsets.data();
  for (Index image = 0; image < shape[kBatch]; ++image)
    for (Index channel = 0; channel < shape[kChannel]; ++channel)
      for (Index z = 0; z < shape[kDepth]; ++z)
        for (Index y = 0; y < shape[kHeight]; ++y)
          for (Index x = 0; x < shape[kWidth]; x += every)
            *next++ = image * step[kBatch] + channel * step[kChannel] + z * step[kDepth] + y * step[kHeight] +
                      x * step[kWidth];
}

// How a convolution is cut: pixels into boxes, input channels into bundles, and a bundle's outputs into panels. A
// bundle is one group, or with `Lanes::kGroups`, as many groups of one channel as fill a panel.
class Cut : public Convolution {
 public:
  Cut(const Convolution& convolution, bool allows_pixel_lanes)
      : Convolution(convolution),
        dtype(window_dtype(out.dtype)),
        item(itemsize(dtype)),
        loops(patch_loops[code(dtype)]),
        width(loops.panel_width),
        depth(weight.shape[kChannel] * weight.area()),
        lanes(choose_lanes(allows_pixel_lanes)),
        bundles(lanes == Lanes::kGroups ? ceil_div(groups, width) : groups),
        panels(ceil_div(weight.shape[kBatch], width)),
        bundle_channels(lanes == Lanes::kGroups ? width : weight.shape[kChannel]),
        boxes(out.shape, box_pixels()) {
    for (int axis : kSpace) {
      if (weight.shape[axis] > 1 || padding[axis]) continue;
      input = input.slice(axis, 0, ceil_div(input.shape[axis], stride[axis]), stride[axis]);
      stride[axis] = 1;
    }
    PerAxis shape = reach(boxes.largest());
    shape[kChannel] = bundle_channels;
    check_shape(shape, dtype);
    Index pixels = product(shape) / bundle_channels;
    bool interleaves = lanes == Lanes::kGroups || (lanes == Lanes::kChannels && input.is_interleaved());
    Index pitch = interleaves && lanes == Lanes::kGroups ? width : spread(interleaves ? bundle_channels : pixels, item);
    staged_ = (interleaves ? Images::interleaved : Images::planar)(nullptr, dtype, shape, pitch);
    staged_bytes = (pitch * (interleaves ? pixels : bundle_channels) + loops.lanes) * item;
    Images window = staged_.slice(kBatch, 0, 1).slice(kChannel, 0, weight.shape[kChannel]);
    for (int axis : kSpace) window = window.slice(axis, 0, weight.shape[axis], dilation[axis]);
    list_offsets(taps, window);
  }

  // Copies what `box` reads of a bundle to `buffer`, and lists where its windows begin.
  void stage(char* buffer, std::vector<Index>& corners, const Boxes::Box& box, Index bundle) const {
    Index first_channel = bundle * bundle_channels;
    Index channels = std::min(bundle_channels, input.shape[kChannel] - first_channel);
    Images from = input.slice(kBatch, box.first[kBatch], box.shape[kBatch]).slice(kChannel, first_channel, channels);
    Images to = staged_, windows = staged_;
    to.data = buffer;
    PerAxis wanted = reach(box.shape);
    bool has_zeros = channels < bundle_channels;
    for (int axis : kSpace) {
      Index origin = box.first[axis] * stride[axis] - padding[axis], first = std::max<Index>(origin, 0);
      Index count = std::min(origin + wanted[axis], input.shape[axis]) - first;
      has_zeros |= count < wanted[axis];
      from = from.slice(axis, first, count);
      to = to.slice(axis, first - origin, count);
      windows.step[axis] *= stride[axis];
    }
    if (has_zeros) std::memset(buffer, 0, staged_bytes);
    to.shape = from.shape;
    copy_images(to, from);
    windows.shape = box.shape;
    list_offsets(corners, windows.slice(kChannel, 0, 1), lanes == Lanes::kPixels ? loops.lanes : 1);
  }

  // The output channels of a panel. Panels are numbered through all the bundles.
  Images channels_of(const Images& images, Index panel) const {
    if (lanes == Lanes::kGroups) return images.slice(kChannel, panel * width, std::min(width, groups - panel * width));
    Index each = weight.shape[kBatch], first = panel % panels * width;
    return images.slice(kChannel, panel / panels * each + first, std::min(width, each - first));
  }

  Images weights_of(Index panel) const {
    Images part = weight;
    if (lanes == Lanes::kGroups) part.step[kBatch] = weight_group_step;
    else part.data += panel / panels * weight_group_step;
    Index first = (lanes == Lanes::kGroups ? panel : panel % panels) * width;
    return part.slice(kBatch, first, channels_of(out, panel).shape[kChannel]);
  }

  // Where `weights` lie in a panel that begins at `data`.
  Images packed(char* data, const Images& weights) const {
    Images panel{data, dtype, weights.shape, {item}};
    Index step = width * item;
    for (int axis = kWidth; axis > kBatch; --axis) panel.step[axis] = std::exchange(step, step * panel.shape[axis]);
    return panel;
  }

  void pack(char* data, const Images& weights) const {
    if (weights.shape[kBatch] < width) std::memset(data, 0, weights.shape[kChannel] * weights.area() * width * item);
    copy_images(packed(data, weights), weights);
  }

  // Calls `body(task, begin, end)` for each task and ranges of a bundle's panels, which are split if tasks are few.
  template <class Body>
  void share_out(Index tasks, Index boxes_each, Body body) const {
    Index threads = thread_count();
    Index splits = tasks >= 4 * threads ? 1 : std::min(panels, threads / std::gcd(tasks, threads));
    Index work = boxes_each * boxes.pixels() * (depth + 16) * ceil_div(weight.shape[kBatch], loops.lanes) / splits;
    parallel_for(tasks * splits, work, [&](Index begin, Index end) {
      Scratch staged(staged_bytes);
      std::vector<Index> corners;
      for (Index at = begin; at < end; ++at)
        body(staged.as(), corners, at / splits, at % splits * panels / splits, (at % splits + 1) * panels / splits);
    });
  }

  const DType dtype;
  const Index item;
  const PatchLoops& loops;
  const Index width, depth;
  const Lanes lanes;
  const Index bundles, panels, bundle_channels;
  const Boxes boxes;
  Index staged_bytes;
  std::vector<Index> taps;  // Where each element of a window lies, from its corner.

 private:
  Lanes choose_lanes(bool allows_pixels) const {
    Index channels = weight.shape[kBatch], vector = loops.lanes;
    allows_pixels &= stride[kWidth] == 1;
    if (channels == 1 && weight.shape[kChannel] == 1 && groups > 1) {
      bool suits_pixels = groups <= vector / 2 || (!out.is_interleaved() && out.shape[kWidth] >= 3 * vector);
      return allows_pixels && suits_pixels ? Lanes::kPixels : Lanes::kGroups;
    }
    // The time for one sum, by how well the lanes and registers are filled, and whether the sums must be transposed.
    auto cost = [&](Index along, double slowness, bool transposes) {
      return slowness * depth * round_up(along, vector) / along + (transposes ? 16 : 4);
    };
    double across_channels = cost(channels, channels <= vector ? 1.4 : 1, !out.is_interleaved());
    double across_pixels = cost(out.shape[kWidth],
                                channels == 1   ? 2.5
                                : channels == 2 ? 1.6
                                                : 1.15,
                                out.is_interleaved());
    return allows_pixels && across_pixels < across_channels ? Lanes::kPixels : Lanes::kChannels;
  }

  Index box_pixels() const {
    Index pixels = kStagedBytes / item / bundle_channels;
    for (int axis : kSpace) pixels /= weight.shape[axis] > 1 ? stride[axis] : 1;
    return std::clamp<Index>(pixels, 128, lanes == Lanes::kPixels ? 1024 : 400);
  }

  // The size of the input that a box of the output reads.
  PerAxis reach(PerAxis shape) const {
    for (int axis : kSpace)
      shape[axis] = (shape[axis] - 1) * stride[axis] + (weight.shape[axis] - 1) * dilation[axis] + 1;
    return shape;
  }

  Images staged_;
};

void write_bias(const Images& out, const std::optional<Array>& bias) {
  if (bias) copy_images(out, {bias->data, bias->dtype, out.shape, {0, bias->strides[0] * itemsize(bias->dtype)}});
  else copy_images(out, {const_cast<char*>(kZeros), out.dtype, out.shape, {}});
}

void run_forward(const Convolution& convolution, const std::optional<Array>& bias) {
  if (!product(convolution.out.shape)) return;
  if (!product(convolution.weight.shape)) return write_bias(convolution.out, bias);
  const Cut cut(convolution, true);
  const Index all_panels = cut.bundles * cut.panels, row_bytes = cut.width * cut.item, area = cut.weight.area();
  const Index inputs = cut.weight.shape[kChannel];
  const Index block = ceil_div(inputs, ceil_div(inputs, std::max<Index>(kPanelRows / area, 1)));

  Scratch starts(all_panels * row_bytes);
  std::memset(starts.as(), 0, all_panels * row_bytes);
  Scratch biases(cut.out.shape[kChannel] * cut.item);
  Images all_biases = Images::planar(biases.as(), cut.dtype, {1, cut.out.shape[kChannel], 1, 1, 1}, 1);
  write_bias(all_biases, bias);
  for (Index panel = 0; panel < all_panels; ++panel) {
    Images own = cut.channels_of(all_biases, panel);
    std::memcpy(starts.as() + panel * row_bytes, own.data, own.shape[kChannel] * cut.item);
  }

  // Weights that meet only a few boxes are packed as they are needed, and never leave the cache.
  const bool packs_ahead = cut.boxes.count() > 2;
  Scratch ahead(packs_ahead ? all_panels * cut.depth * row_bytes : 0);
  parallel_for(packs_ahead ? all_panels : 0, cut.depth * cut.width, [&](Index begin, Index end) {
    for (Index panel = begin; panel < end; ++panel)
      cut.pack(ahead.as() + panel * cut.depth * row_bytes, cut.weights_of(panel));
  });

  auto run = [&](char* staged, std::vector<Index>& corners, Index task, Index begin, Index end) {
    // Tasks follow one another as the output does in memory.
    bool by_box = cut.out.is_interleaved() || cut.boxes.largest()[kBatch] > 1;
    Index bundle = by_box ? task % cut.bundles : task / cut.boxes.count();
    Boxes::Box box = cut.boxes[by_box ? task / cut.bundles : task % cut.boxes.count()];
    cut.stage(staged, corners, box, bundle);
    Index places = std::ssize(corners) + kSparePlaces, pitch = spread(places * cut.loops.lanes, cut.item);
    Scratch tile(row_bytes * (cut.lanes == Lanes::kPixels ? pitch : places));
    Scratch fresh(packs_ahead ? 0 : block * area * row_bytes);
    PerAxis whole_vectors = box.shape;
    whole_vectors[kWidth] = round_up(box.shape[kWidth], cut.loops.lanes);
    Images sums = cut.lanes == Lanes::kPixels ? Images::planar(tile.as(), cut.dtype, whole_vectors, pitch)
                                              : Images::interleaved(tile.as(), cut.dtype, box.shape, cut.width);
    for (Index panel = bundle * cut.panels + begin; panel < bundle * cut.panels + end; ++panel) {
      Images out = cut.channels_of(box.of(cut.out), panel);
      for (Index first = 0; first < inputs; first += block) {
        Index count = std::min(block, inputs - first);
        if (!packs_ahead) cut.pack(fresh.as(), cut.weights_of(panel).slice(kChannel, first, count));
        char* weights = packs_ahead ? ahead.as() + (panel * cut.depth + first * area) * row_bytes : fresh.as();
        cut.loops.multiply(cut.lanes,
                           {tile.as(), pitch, first ? nullptr : starts.as() + panel * row_bytes, staged, corners,
                            DimSpan(cut.taps).subspan(first * area, count * area), weights, out.shape[kChannel]});
      }
      copy_images(out, sums);
    }
  };
  cut.share_out(cut.boxes.count() * cut.bundles, 1, run);
}

// The same product with the tables exchanged: the gradient of the output fills the panels, and the sums are weights.
void run_weight_gradient(const Convolution& convolution) {
  const Cut cut(convolution, false);
  const Index all_panels = cut.bundles * cut.panels, row_bytes = cut.width * cut.item;
  const Index panel_bytes = (cut.depth + kSparePlaces) * row_bytes, part_bytes = all_panels * panel_bytes;
  // Runs of boxes are summed apart, so that threads can share a small weight. Their number depends on sizes alone.
  const Index parts = std::bit_floor<uint64_t>(
      std::clamp<Index>(std::min(cut.boxes.count() / 2, (Index{2} << 20) / part_bytes), 1, 32));
  Scratch totals(parts * part_bytes);
  auto run = [&](char* staged, std::vector<Index>& corners, Index task, Index begin, Index end) {
    Index part = task / cut.bundles, bundle = task % cut.bundles;
    Scratch tile(cut.boxes.pixels() * row_bytes);
    std::memset(tile.as(), 0, cut.boxes.pixels() * row_bytes);
    for (Index first = part * cut.boxes.count() / parts, at = first; at < (part + 1) * cut.boxes.count() / parts;
         ++at) {
      Boxes::Box box = cut.boxes[at];
      cut.stage(staged, corners, box, bundle);
      for (Index panel = bundle * cut.panels + begin; panel < bundle * cut.panels + end; ++panel) {
        Images grad = cut.channels_of(box.of(cut.out), panel);
        copy_images(Images::interleaved(tile.as(), cut.dtype, grad.shape, cut.width), grad);
        cut.loops.multiply(cut.lanes,
                           {totals.as() + part * part_bytes + panel * panel_bytes, 0, at == first ? kZeros : nullptr,
                            staged, cut.taps, corners, tile.as(), grad.shape[kChannel]});
      }
    }
  };
  cut.share_out(parts * cut.bundles, cut.boxes.count() / parts, run);
  auto add = loops.fold[static_cast<int>(Reduction::kSum)][code(cut.dtype)].combine;
  parallel_for(all_panels, parts * cut.depth * cut.width, [&](Index begin, Index end) {
    for (Index panel = begin; panel < end; ++panel) {
      char* total = totals.as() + panel * panel_bytes;
      for (Index part = 1; part < parts; ++part) add(total, total + part * part_bytes, cut.depth * cut.width);
      Images weights = cut.weights_of(panel);
      copy_images(weights, cut.packed(total, weights));
    }
  });
}

// Input positions that are a stride apart meet the same taps, so each such phase is a convolution of stride 1.
void run_phases(const Convolution& whole, const Convolution& phase, const std::optional<Array>& bias, int axis) {
  if (axis > kWidth) return run_forward(phase, bias);
  Index stride = whole.stride[axis], dilation = whole.dilation[axis], size = whole.input.shape[axis];
  Index common = std::gcd(stride, dilation), tap_step = stride / common;
  for (Index first = 0; first < std::min(stride, size); ++first) {
    Index last_tap = whole.weight.shape[axis] - 1;
    auto shift = [&] { return last_tap * dilation - first - whole.padding[axis]; };
    while (last_tap >= 0 && shift() % stride) --last_tap;
    Convolution next = phase;
    next.out = phase.out.slice(axis, first, ceil_div(size - first, stride), stride);
    next.weight = phase.weight.slice(axis, last_tap, last_tap < 0 ? 0 : last_tap / tap_step + 1, -tap_step);
    next.stride[axis] = 1, next.padding[axis] = shift() / stride, next.dilation[axis] = dilation / common;
    run_phases(whole, next, bias, axis + 1);
  }
}

Convolution describe_convolution(const Array& output, const Array& input, const Array& weight, const Dims& stride,
                                 const Dims& padding, const Dims& dilation, Index groups) {
  Convolution made{Images::of(output),      Images::of(input),        Images::of(weight),       groups, 0,
                   on_last_axes(stride, 1), on_last_axes(padding, 0), on_last_axes(dilation, 1)};
  if (groups < 1 || std::ranges::min(made.stride) < 1 || std::ranges::min(made.dilation) < 1 ||
      output.shape[0] != input.shape[0] || output.shape[1] != weight.shape[0] || weight.shape[0] % groups ||
      input.shape[1] != weight.shape[1] * groups)
    fail(PyExc_RuntimeError, "the shapes ", input.shape, " and ", weight.shape, " do not convolve to ", output.shape);
  made.weight.shape[kBatch] /= groups;
  made.weight_group_step = made.weight.shape[kBatch] * made.weight.step[kBatch];
  return made;
}

void check_bias(const std::optional<Array>& bias, const Array& out) {
  if (bias && (bias->ndim() != 1 || bias->shape[0] != out.shape[1]))
    fail(PyExc_RuntimeError, "a bias of shape ", bias->shape, " does not fit the shape ", out.shape);
}

void convolve(const Array& out, const Array& input, const Array& weight, const std::optional<Array>& bias,
              const Dims& stride, const Dims& padding, const Dims& dilation, Index groups) {
  Convolution convolution = describe_convolution(out, input, weight, stride, padding, dilation, groups);
  check_bias(bias, out);
  run_forward(convolution, bias);
}

void convolve_transposed(const Array& out, const Array& input, const Array& weight, const std::optional<Array>& bias,
                         const Dims& stride, const Dims& padding, const Dims& dilation, Index groups) {
  Convolution whole = describe_convolution(input, out, weight, stride, padding, dilation, groups), reversed = whole;
  check_bias(bias, out);
  std::swap(reversed.out, reversed.input);
  std::swap(reversed.weight.shape[kBatch], reversed.weight.shape[kChannel]);
  std::swap(reversed.weight.step[kBatch], reversed.weight.step[kChannel]);
  run_phases(whole, reversed, bias, kDepth);
}

void convolve_weight_gradient(const Array& out, const Array& input, const Array& grad, const Dims& stride,
                              const Dims& padding, const Dims& dilation, Index groups) {
  Convolution convolution = describe_convolution(grad, input, out, stride, padding, dilation, groups);
  if (out.numel() && grad.numel()) run_weight_gradient(convolution);
  else write_bias(Images::of(out), std::nullopt);
}

}  // namespace

RUSHLIGHT_KERNELS(convolution) {
  module.def<convolve>("convolve");
  module.def<convolve_transposed>("convolve_transposed");
  module.def<convolve_weight_gradient>("convolve_weight_gradient");
}

}  // namespace rushlight::cpu
