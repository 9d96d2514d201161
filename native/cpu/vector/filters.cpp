// Packs the filters of a 2-d convolution, and chooses the method that applies them.
#include "cpu/vector/filters.h"

#include "cpu/epilogue.h"
#include "cpu/families.h"
#include "cpu/vector/matmul_fused.h"

namespace rushlight::cpu::ISA::filters {

// See `Layer` in `_devices/cpu/filters.py`.
struct Layer {
  Array packed;
  Dims shape, size, stride, padding, dilation;
  Index groups;
  Epilogue epilogue;
};

struct Layers {
  std::vector<Layer> each;
  void for_each_array(auto& visit) {
    for (Layer& layer : each) visit(layer.packed), layer.epilogue.for_each_array(visit);
  }
};

}  // namespace rushlight::cpu::ISA::filters

namespace rushlight {

template <>
struct Argument<cpu::ISA::filters::Layer> {
  std::span<PyObject* const> fields;
  Argument<Array> packed{fields[0]};
  Argument<cpu::Epilogue> epilogue{fields[7]};
  cpu::ISA::filters::Layer value{packed.value,       as_dims(fields[1]), as_dims(fields[2]),  as_dims(fields[3]),
                                 as_dims(fields[4]), as_dims(fields[5]), as_index(fields[6]), epilogue.value};
  explicit Argument(PyObject* object) : fields(fields_of(object, 8)) {}
};

template <>
struct Argument<cpu::ISA::filters::Layers> {
  Argument<std::vector<cpu::ISA::filters::Layer>> each;
  cpu::ISA::filters::Layers value{each.value};
  explicit Argument(PyObject* object) : each(object) {}
};

}  // namespace rushlight

namespace rushlight::cpu::ISA {
namespace filters {

Panels::Panels(Index outputs, Index inputs, Index taps, Index groups) {
  bool is_narrow = groups > 1 && inputs == outputs && inputs < kVector && kVector % inputs == 0;
  narrow_group = is_narrow ? inputs : 0;
  depth = is_narrow ? taps : inputs * taps;
  width = (is_narrow ? inputs : outputs > kVector ? 2 : 1) * kVector;
  per_group = ceil_div(outputs, width);
  count = is_narrow ? ceil_div(groups * outputs, kVector) : groups * per_group;
}

void Output::write_ragged(Index at, const float* sums, Index pitch, Index pixels, Index count) const {
  const Output own = *this;  // A copy, which the stores cannot change.
  for (Index channel = 0; channel < count; channel += kVector) {
    for (Index pixel = 0, place = at + channel; pixel < pixels; ++pixel, place += own.channels) {
      V total = load(sums + pixel * pitch + channel);
      if (own.residual) total += load_some(own.residual + place, count - channel);
      store_some(own.data + place, own.clamped(total), count - channel);
    }
  }
}

void Output::activate(Index first_pixel, Index pixels, Index first_channel, Index count) const {
  if (!program) return;
  Scratch scratch(program->scratch_bytes());
  if (count == channels) count *= std::exchange(pixels, 1);
  for (Index pixel = first_pixel; pixel < first_pixel + pixels; ++pixel) {
    char* sums = reinterpret_cast<char*>(data + pixel * channels + first_channel);
    char* operands[] = {sums, sums};
    program->run(operands, 0, count, scratch.as());
  }
}

void convolve_pointwise(const PackedConvolution& convolution) {
  const Output& output = convolution.output;
  const Index pixels = convolution.out.pixels(), depth = convolution.input.shape[kChannel];
  auto rows = [](const float* data, Index pitch) { return Factor{MatrixView::of(data, pitch), DType::Float32}; };
  multiply_fused({.out = rows(output.data, output.channels),
                  .a = rows(reinterpret_cast<float*>(convolution.input.data), depth),
                  .b = rows(convolution.packed, 0),
                  .rows = pixels,
                  .columns = output.channels,
                  .depth = depth,
                  .is_packed = true,
                  .bias = rows(output.bias, 0),
                  .residual = rows(output.residual, output.channels),
                  .low = output.low,
                  .high = output.high});
  output.activate(0, pixels, 0, output.channels);
}

}  // namespace filters

namespace {

using namespace filters;

Panels panels_for(DimSpan shape, Index groups) {
  if (shape.size() != 4 || std::ranges::min(shape) < 1 || groups < 1 || shape[0] % groups)
    fail(PyExc_RuntimeError, "filters of shape ", Dims(shape), " cannot be packed in ", groups, " groups");
  check_shape(shape, DType::Float32);
  return {shape[0] / groups, shape[1], shape[2] * shape[3], groups};
}

Dims filter_panels_shape(const Dims& shape, Index groups) {
  Panels panels = panels_for(shape, groups);
  return {panels.count, panels.depth, panels.width};
}

Panels checked_panels(const Array& packed, const Dims& shape, Index groups) {
  if (packed.dtype != DType::Float32 || !same(packed.shape, filter_panels_shape(shape, groups)) ||
      !packed.is_contiguous())
    fail(PyExc_RuntimeError, "panels of shape ", packed.shape, " do not hold filters of shape ", shape);
  return panels_for(shape, groups);
}

// Copies the weight into the panels, or back.
void move_filters(const Array& packed, const Array& weight, Index groups, bool packs) {
  const Panels panels = checked_panels(packed, weight.shape, groups);
  const Images all = Images::of(weight);
  const Index outputs = all.shape[kBatch] / groups, narrow = panels.narrow_group, item = sizeof(float);
  const Index tap = panels.width * item, row = all.shape[kWidth] * tap, bytes = panels.floats_each() * item;
  parallel_for(panels.count, panels.floats_each(), [&](Index begin, Index end) {
    for (Index at = begin; at < end; ++at) {
      Images own, panel{packed.data + at * bytes, DType::Float32};
      if (narrow) {
        // The unused axis of depth stands for the outputs within a group.
        own = all.slice(kBatch, at * kVector, std::min(kVector, all.shape[kBatch] - at * kVector) / narrow, narrow);
        own.shape[kDepth] = narrow, own.step[kDepth] = all.step[kBatch];
        panel.step = {narrow * item, item, kVector * item, row, tap};
      } else {
        Index first = at % panels.per_group * panels.width;
        own = all.slice(kBatch, at / panels.per_group * outputs + first, std::min(panels.width, outputs - first));
        panel.step = {item, all.area() * tap, 0, row, tap};
      }
      panel.shape = own.shape;
      if (packs && product(own.shape) < panels.floats_each()) std::memset(panel.data, 0, bytes);
      packs ? copy_images(panel, own) : copy_images(own, panel);
    }
  });
}

bool is_dense_float32(const Images& images) {
  Images dense = Images::interleaved(nullptr, DType::Float32, images.shape, images.shape[kChannel]);
  for (int axis = kBatch; axis <= kWidth; ++axis)
    if (images.shape[axis] > 1 && images.step[axis] != dense.step[axis]) return false;
  return images.dtype == DType::Float32;
}

Output checked_output(const Images& out, const Epilogue& epilogue) {
  auto& [bias, residual, low, high, program] = epilogue;
  const Index channels = out.shape[kChannel];
  if (bias && (bias->dtype != DType::Float32 || !same(bias->shape, Dims{channels}) || !bias->is_contiguous()))
    fail(PyExc_RuntimeError, "the kernel expects a contiguous bias of float32 for ", channels, " channels");
  if (residual && (Images::of(*residual).shape != out.shape || !is_dense_float32(Images::of(*residual))))
    fail(PyExc_RuntimeError, "the kernel expects a residual with the result's shape, dtype and layout");
  if (program && (program->dtype != DType::Float32 || program->inputs != 1 || program->outputs != 1))
    fail(PyExc_RuntimeError, "an epilogue's program must map one float32 to another");
  auto floats = [](const Maybe& array) { return array ? reinterpret_cast<float*>(array->data) : nullptr; };
  return {nullptr, channels, floats(bias), floats(residual), float(low), float(high), program};
}

// Its result has no memory yet.
PackedConvolution checked_convolution(const Images& input, const Layer& layer) {
  auto& [packed, shape, size, stride, padding, dilation, groups, epilogue] = layer;
  const bool is_matrix = packed.ndim() == 4;
  const Panels panels = is_matrix ? panels_for(shape, groups) : checked_panels(packed, shape, groups);
  if (size.size() != 2 || stride.size() != 2 || padding.size() != 2 || dilation.size() != 2 ||
      std::ranges::min(stride) < 1 || std::ranges::min(dilation) < 1 || input.shape[kChannel] != shape[1] * groups)
    fail(PyExc_RuntimeError, "filters of shape ", shape, " with the stride ", stride, ", the padding ", padding,
         " and the dilation ", dilation, " do not take ", input.shape[kChannel], " channels to the size ", size);
  const PerAxis out_shape = {input.shape[kBatch], shape[0], 1, size[0], size[1]};
  check_shape(out_shape, DType::Float32);
  if (is_matrix &&
      (packed.dtype != DType::Float32 || !packed.is_contiguous() || !is_dense_float32(input) ||
       packed.numel() != packed_size(DType::Float32, shape[1], shape[0]) || !same(size, DimSpan(input.shape).last(2)) ||
       std::max({groups, shape[2], shape[3], stride[0], stride[1]}) > 1 || padding[0] || padding[1]))
    fail(PyExc_RuntimeError, "a packed matrix serves only a plain pointwise convolution of float32 pixels");
  const Images out = Images::interleaved(nullptr, DType::Float32, out_shape, shape[0]);
  const Images weight{nullptr, DType::Float32, {shape[0] / groups, shape[1], 1, shape[2], shape[3]}};
  return {{out, input, weight, groups, 0, on_last_axes(stride, 1), on_last_axes(padding, 0), on_last_axes(dilation, 1)},
          panels,
          reinterpret_cast<float*>(packed.data),
          is_matrix,
          checked_output(out, epilogue)};
}

// Applies the layers one after another. The input may have any layout and dtype, and is zero outside its shape.
void convolve_packed(const Array& out, const Array& input, const Layers& layers) {
  std::vector<PackedConvolution> chain;
  for (const Layer& layer : layers.each)
    chain.push_back(checked_convolution(chain.empty() ? Images::of(input) : chain.back().out, layer));
  if (input.ndim() != 4 || chain.empty() || Images::of(out).shape != chain.back().out.shape)
    fail(PyExc_RuntimeError, "the layers do not take the shape ", input.shape, " to ", out.shape);
  if (!out.numel()) return;
  if (!is_dense_float32(Images::of(out)))
    fail(PyExc_RuntimeError, "the kernel expects a result of float32 with its channels last");
  PackedConvolution& last = chain.back();
  last.output.data = reinterpret_cast<float*>(out.data);
  if (chain.size() > 1 || last.is_matrix) convolve_chain(chain);
  else if (!convolve_depthwise(last) && !convolve_by_winograd(last)) convolve_directly(last);
}

}  // namespace

RUSHLIGHT_KERNELS(filters) {
  module.def<filter_panels_shape>("filter_panels_shape");
  def_replayable<move_filters>(module, "move_filters");
  def_replayable<convolve_packed>(module, "convolve_packed");
}

}  // namespace rushlight::cpu::ISA
