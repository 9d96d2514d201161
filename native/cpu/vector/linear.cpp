// The kernels of a linear layer with an epilogue, and the packing of its weight.
#include "cpu/epilogue.h"
#include "cpu/families.h"
#include "cpu/vector/matmul_formats.h"
#include "cpu/vector/matmul_fused.h"

namespace rushlight::cpu::ISA {
namespace {

// Panels, groups of steps in depth, the columns of a panel, and the steps in a group.
Dims packed_shape(DType dtype, const Dims& shape) {
  if (shape.size() != 2 || shape[0] < 0 || shape[1] < 0)
    fail(PyExc_RuntimeError, "expected a weight of 2 dimensions, got the shape ", shape);
  const methods::Format& format = methods::format_for(dtype);
  return {ceil_div(shape[0], format.width), round_up(shape[1], format.depth_unit) / format.group, format.width,
          format.group};
}

void check_panels(const Array& panels, DType dtype, const Dims& shape) {
  if (panels.dtype != dtype || !same(panels.shape, packed_shape(dtype, shape)) || !panels.is_contiguous())
    fail(PyExc_RuntimeError, "panels of shape ", panels.shape, " do not hold a weight of ", dtype, " and shape ",
         shape);
}

void pack_matrix(const Array& panels, const Array& weight) {
  check_panels(panels, weight.dtype, weight.shape);
  if (weight.numel()) pack_weight(panels.data, factor_of(weight).transposed(), weight.shape[1], weight.shape[0]);
}

// All but the weight, of which it takes the dtype and the shape.
FusedProduct checked_product(const Array& out, const Array& input, DType dtype, const Dims& shape,
                             const Epilogue& epilogue) {
  auto& [bias, residual, low, high, program] = epilogue;
  if (input.ndim() != 2 || shape.size() != 2 || input.shape[1] != shape[1] ||
      !same(out.shape, Dims{input.shape[0], shape[0]}))
    fail(PyExc_RuntimeError, "an input of shape ", input.shape, " and a weight of shape ", shape, " do not give ",
         out.shape);
  if (out.numel() && out.shape[1] > 1 && out.strides[1] != 1)
    fail(PyExc_RuntimeError, "the kernel expects a result with contiguous rows");
  if (bias && !same(bias->shape, Dims{shape[0]}))
    fail(PyExc_RuntimeError, "a bias of shape ", bias->shape, " does not fit ", shape[0], " columns");
  if (residual && !same(residual->shape, out.shape))
    fail(PyExc_RuntimeError, "a residual of shape ", residual->shape, " does not fit a result of ", out.shape);
  for (DType each : {out.dtype, input.dtype, dtype, bias ? bias->dtype : dtype, residual ? residual->dtype : dtype})
    if (computed_as(each) != DType::Float32) fail(PyExc_NotImplementedError, "not implemented for ", each);
  if (program && (program->dtype != DType::Float32 || program->inputs != 1 || program->outputs != 1))
    fail(PyExc_RuntimeError, "an epilogue's program must map one float32 to another");
  FusedProduct product{factor_of(out), factor_of(input), {}, input.shape[0], shape[0], shape[1]};
  if (bias) product.bias = {{bias->data, 0, bias->strides[0] * itemsize(bias->dtype)}, bias->dtype};
  if (residual) product.residual = factor_of(*residual);
  product.low = low, product.high = high, product.program = program;
  return product;
}

void linear(const Array& out, const Array& input, const Array& weight, const Epilogue& epilogue) {
  FusedProduct product = checked_product(out, input, weight.dtype, weight.shape, epilogue);
  product.b = factor_of(weight).transposed();
  multiply_fused(product);
}

void packed_linear(const Array& out, const Array& input, const Array& panels, const Dims& shape,
                   const Epilogue& epilogue) {
  FusedProduct product = checked_product(out, input, panels.dtype, shape, epilogue);
  check_panels(panels, panels.dtype, shape);
  if (input.dtype != panels.dtype)
    fail(PyExc_RuntimeError, "a packed weight of ", panels.dtype, " takes no input of ", input.dtype);
  product.b = {{panels.data}, panels.dtype};
  product.is_packed = true;
  multiply_fused(product);
}

}  // namespace

RUSHLIGHT_KERNELS(linear) {
  module.def<packed_shape>("packed_shape");
  def_replayable<pack_matrix>(module, "pack_matrix");
  def_replayable<linear>(module, "linear");
  def_replayable<packed_linear>(module, "packed_linear");
}

}  // namespace rushlight::cpu::ISA
