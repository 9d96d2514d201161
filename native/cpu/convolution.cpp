// Convolution, its transpose and the gradient of its weight.
#include "cpu/convolution.h"

#include <bit>

#include "cpu/families.h"
#include "cpu/loops.h"

namespace rushlight::cpu {
namespace {

// As long as the widest row of a panel.
alignas(64) constexpr char kZeros[256] = {};

void write_bias(const Images& out, const Maybe& bias) {
  if (bias) copy_images(out, {bias->data, bias->dtype, out.shape, {0, bias->strides[0] * itemsize(bias->dtype)}});
  else copy_images(out, {const_cast<char*>(kZeros), out.dtype, out.shape, {}});
}

void run_forward(const Convolution& convolution, const Maybe& bias) {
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

  auto run = [&](Stage& stage, Index task, Index begin, Index end) {
    // Tasks follow one another as the output does in memory.
    bool by_box = cut.out.is_interleaved() || cut.boxes.largest()[kBatch] > 1;
    Index bundle = by_box ? task % cut.bundles : task / cut.boxes.count();
    Boxes::Box box = cut.boxes[by_box ? task / cut.bundles : task % cut.boxes.count()];
    cut.fill(stage, box, bundle);
    Index places = std::ssize(stage.corners) + kSparePlaces, pitch = spread(places * cut.loops.lanes, cut.item);
    Scratch tile(row_bytes * (cut.lanes == Lanes::kPixels ? pitch : places));
    Scratch fresh(packs_ahead ? 0 : block * area * row_bytes);

    for (Index panel = bundle * cut.panels + begin; panel < bundle * cut.panels + end; ++panel) {
      Images out = cut.channels_of(box.of(cut.out), panel);
      // Whole vectors that lie in the output as they do in registers are written straight there.
      bool is_direct =
          out.dtype == cut.dtype &&
          (cut.lanes == Lanes::kPixels ? out.step[kWidth] == cut.item && out.shape[kWidth] >= cut.loops.lanes
                                       : out.is_interleaved() && out.shape[kChannel] == cut.width);
      for (Index first = 0; first < inputs; first += block) {
        poll_signals();
        Index count = std::min(block, inputs - first);
        if (!packs_ahead) cut.pack(fresh.as(), cut.weights_of(panel).slice(kChannel, first, count));
        char* weights = packs_ahead ? ahead.as() + (panel * cut.depth + first * area) * row_bytes : fresh.as();
        cut.loops.multiply(
            cut.lanes,
            {tile.as(), pitch, first ? nullptr : starts.as() + panel * row_bytes, stage.buffer.as(), stage.corners,
             DimSpan(cut.taps).subspan(first * area, count * area), weights, out.shape[kChannel],
             is_direct && first + count == inputs ? out.data : nullptr, stage.targets.data(), out.step[kChannel]});
      }
      if (!is_direct) cut.unload(out, tile.as(), pitch);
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
  auto run = [&](Stage& stage, Index task, Index begin, Index end) {
    Index part = task / cut.bundles, bundle = task % cut.bundles;
    Scratch tile(cut.boxes.pixels() * row_bytes);
    std::memset(tile.as(), 0, cut.boxes.pixels() * row_bytes);
    for (Index first = part * cut.boxes.count() / parts, at = first; at < (part + 1) * cut.boxes.count() / parts;
         ++at) {
      poll_signals();
      Boxes::Box box = cut.boxes[at];
      cut.fill(stage, box, bundle);
      for (Index panel = bundle * cut.panels + begin; panel < bundle * cut.panels + end; ++panel) {
        Images grad = cut.channels_of(box.of(cut.out), panel);
        copy_images(Images::interleaved(tile.as(), cut.dtype, grad.shape, cut.width), grad);
        cut.loops.multiply(cut.lanes,
                           {totals.as() + part * part_bytes + panel * panel_bytes, 0, at == first ? kZeros : nullptr,
                            stage.buffer.as(), cut.taps, stage.corners, tile.as(), grad.shape[kChannel]});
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
void run_phases(const Convolution& whole, const Convolution& phase, const Maybe& bias, int axis) {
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
  // Where windows are single pixels, rows that follow one another in memory are one long row.
  for (int axis : {kHeight, kDepth}) {
    auto is_plain = [&](int at) {
      return made.weight.shape[at] == 1 && made.stride[at] == 1 && !made.padding[at] &&
             made.out.shape[at] == made.input.shape[at];
    };
    auto follows = [&](const Images& images) {
      return images.step[axis] == images.shape[kWidth] * images.step[kWidth];
    };
    if (!is_plain(axis) || !is_plain(kWidth) || !follows(made.out) || !follows(made.input)) break;
    for (Images* images : {&made.out, &made.input}) images->shape[kWidth] *= std::exchange(images->shape[axis], 1);
  }
  made.weight.shape[kBatch] /= groups;
  made.weight_group_step = made.weight.shape[kBatch] * made.weight.step[kBatch];
  return made;
}

void check_bias(const Maybe& bias, const Array& out) {
  if (bias && (bias->ndim() != 1 || bias->shape[0] != out.shape[1]))
    fail(PyExc_RuntimeError, "a bias of shape ", bias->shape, " does not fit the shape ", out.shape);
}

void convolve(const Array& out, const Array& input, const Array& weight, const Maybe& bias, const Dims& stride,
              const Dims& padding, const Dims& dilation, Index groups) {
  Convolution convolution = describe_convolution(out, input, weight, stride, padding, dilation, groups);
  check_bias(bias, out);
  run_forward(convolution, bias);
}

void convolve_transposed(const Array& out, const Array& input, const Array& weight, const Maybe& bias,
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
  def_replayable<convolve>(module, "convolve");
  def_replayable<convolve_transposed>(module, "convolve_transposed");
  module.def<convolve_weight_gradient>("convolve_weight_gradient");
}

}  // namespace rushlight::cpu
