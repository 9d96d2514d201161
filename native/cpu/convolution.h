// Convolution by implicit GEMM. A box of the input is staged with its padding, and tables of offsets into it stand in
// for the im2col matrix, which is never built. The weights are packed into panels of a few vectors of output channels.
#pragma once

#include <numeric>
#include <vector>

#include "cpu/images.h"
#include "cpu/implicit_gemm.h"
#include "cpu/threads.h"

namespace rushlight::cpu {

// A panel of this many rows stays in the first-level cache, and a box of this many bytes in the second.
inline constexpr Index kPanelRows = 288, kStagedBytes = 160 * 1024;

// What a thread keeps from one box to the next, since most boxes are alike.
struct Stage {
  Scratch buffer;
  PerAxis box_shape = {};      // What the tables were made for.
  Boxes::Box filled = {};      // The part of the buffer outside which all is zero.
  std::vector<Index> corners;  // Where the windows begin in the buffer.
  std::vector<Index> targets;  // Where their sums lie in a box of the output.
};

// The input is zero outside its shape, so any size of output will do, and the padding may be negative.
struct Convolution {
  Images out, input;
  Images weight;  // Of the first group, with its output channels on the batch axis.
  Index groups, weight_group_step;
  PerAxis stride, padding, dilation;

  // The size of the input that a box of the output reads.
  PerAxis reach(PerAxis shape) const {
    for (int axis : kSpace)
      shape[axis] = (shape[axis] - 1) * stride[axis] + (weight.shape[axis] - 1) * dilation[axis] + 1;
    return shape;
  }

  // Copies what `box` reads of some channels into the `bytes` of `to`, which are zero outside the part that is
  // `filled`.
  void fill(Images to, Index bytes, Boxes::Box& filled, const Boxes::Box& box, Index first_channel,
            Index channels) const {
    Images from = input.slice(kBatch, box.first[kBatch], box.shape[kBatch]).slice(kChannel, first_channel, channels);
    char* const buffer = to.data;
    PerAxis wanted = reach(box.shape);
    PerAxis margin = {};
    for (int axis : kSpace) {
      Index origin = box.first[axis] * stride[axis] - padding[axis], first = std::max<Index>(origin, 0);
      Index count = std::min(origin + wanted[axis], input.shape[axis]) - first;
      margin[axis] = first - origin;
      from = from.slice(axis, first, count);
      to = to.slice(axis, margin[axis], count);
    }
    if (filled.first != margin || filled.shape != from.shape) std::memset(buffer, 0, bytes);
    filled = {margin, from.shape};
    to.shape = from.shape;
    copy_images(to, from);
  }

  // Where the windows of a box of that shape begin in `staged`.
  Images corners_of(Images staged, const PerAxis& shape) const {
    for (int axis : kSpace) staged.step[axis] *= stride[axis];
    staged.shape = shape;
    return staged.slice(kChannel, 0, 1);
  }
};

// The distance between planes or pixels.
inline Index spread(Index elements, Index item) { return elements * item < 256 ? elements : staggered(elements, item); }

// Lists where each element of `images` lies, taking every `every`th along the width. If a row has room,
// its last step is shortened, so that `every` elements from there stay inside it.
inline void list_offsets(std::vector<Index>& offsets, const Images& images, Index every = 1) {
  auto& [data, dtype, shape, step] = images;
  offsets.resize(product(shape) / shape[kWidth] * ceil_div(shape[kWidth], every));
  Index* next = offsets.data();
  Index last = std::max<Index>(shape[kWidth] - every, 0);
  for (Index image = 0; image < shape[kBatch]; ++image)
    for (Index channel = 0; channel < shape[kChannel]; ++channel)
      for (Index z = 0; z < shape[kDepth]; ++z)
        for (Index y = 0; y < shape[kHeight]; ++y)
          for (Index x = 0; x < shape[kWidth]; x += every)
            *next++ = image * step[kBatch] + channel * step[kChannel] + z * step[kDepth] + y * step[kHeight] +
                      std::min(x, last) * step[kWidth];
}

// How a convolution is cut: pixels into boxes, input channels into bundles, and a bundle's outputs into panels. A
// bundle is one group, or with `Lanes::kGroups`, as many groups of one channel as fill a panel.
class Cut : public Convolution {
 public:
  Cut(const Convolution& convolution, bool allows_pixel_lanes)
      : Convolution(convolution),
        dtype(window_dtype(out.dtype)),
        item(itemsize(dtype)),
        loops(implicit_gemm_loops[code(dtype)]),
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

  // Copies what `box` reads of a bundle.
  void fill(Stage& stage, const Boxes::Box& box, Index bundle) const {
    Index first_channel = bundle * bundle_channels;
    Index channels = std::min(bundle_channels, input.shape[kChannel] - first_channel);
    Images to = staged_;
    to.data = stage.buffer.as();
    Convolution::fill(to, staged_bytes, stage.filled, box, first_channel, channels);
    if (stage.box_shape == box.shape) return;
    stage.box_shape = box.shape;
    Index every = lanes == Lanes::kPixels ? loops.lanes : 1;
    list_offsets(stage.corners, corners_of(staged_, box.shape), every);
    list_offsets(stage.targets, box.of(out).slice(kChannel, 0, 1), every);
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

  // Copies a box's sums from where `ImplicitGemm` leaves them.
  void unload(const Images& to, char* tile, Index pitch) const {
    if (lanes != Lanes::kPixels) return copy_images(to, Images::interleaved(tile, dtype, to.shape, width));
    PerAxis shape = to.shape;
    Index length = shape[kWidth], whole = length / loops.lanes * loops.lanes, rest = length - whole;
    shape[kWidth] = round_up(length, loops.lanes);
    Images sums = Images::planar(tile, dtype, shape, pitch);
    copy_images(to.slice(kWidth, 0, whole), sums);
    copy_images(to.slice(kWidth, whole, rest), sums.slice(kWidth, whole ? shape[kWidth] - rest : 0, rest));
  }

  // Calls `body(stage, task, begin, end)` for each task and ranges of a bundle's panels, which are split if tasks are
  // few.
  template <class Body>
  void share_out(Index tasks, Index boxes_each, Body body) const {
    Index threads = thread_count();
    Index splits = tasks >= 4 * threads ? 1 : std::min(panels, threads / std::gcd(tasks, threads));
    Index work = boxes_each * boxes.pixels() * (depth + 16) * ceil_div(weight.shape[kBatch], loops.lanes) / splits;
    parallel_for(tasks * splits, work, [&](Index begin, Index end) {
      Stage stage{Scratch(staged_bytes)};
      for (Index at = begin; at < end; ++at)
        body(stage, at / splits, at % splits * panels / splits, (at % splits + 1) * panels / splits);
    });
  }

  const DType dtype;
  const Index item;
  const ImplicitGemmLoops& loops;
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
      bool suits_pixels = groups <= vector / 2 || (!out.is_interleaved() && out.shape[kWidth] >= vector);
      return allows_pixels && suits_pixels ? Lanes::kPixels : Lanes::kGroups;
    }
    // The time for one sum, by how well the lanes and registers are filled, and whether the sums must be transposed.
    auto cost = [&](Index along, double slowness, bool transposes) {
      return slowness * depth * round_up(along, vector) / along + (transposes ? 20 : 4);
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

  Images staged_;
};

}  // namespace rushlight::cpu
