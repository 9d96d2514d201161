#include "cpu/elementwise.h"

#include "cpu/families.h"

namespace rushlight::cpu {
namespace {

constexpr Index kFewElements = 128;

// False unless each operand is flat or one number.
bool run_if_flat(const Program& program, const Array& out, std::span<const Array> inputs) {
  if (!is_small(program, out.numel()) || !out.is_contiguous()) return false;
  SmallVector<FlatOperand, kMaxOperands> flat;
  for (const Array& input : inputs) {
    if (input.ndim() && (input.shape != out.shape || !input.is_contiguous())) return false;
    flat.push_back({input.data, input.dtype, !input.ndim()});
  }
  return run_flat(program, out.numel(), {out.data, out.dtype}, flat);
}

// Tiles that are as large as buffers allow, and as leave each thread a few.
Tiling cut(const Plan& plan, bool is_unbuffered) {
  Index share = ceil_div(plan.count(), 4 * thread_count());
  return Tiling::for_streaming(plan, is_unbuffered ? std::clamp(share, kTileArea, kUnbufferedArea) : kTileArea);
}

void run_program(const Program* program, const std::vector<Array>& outputs, const std::vector<Array>& inputs) {
  if (!program) fail(PyExc_TypeError, "expected a program");
  elementwise(*program, outputs, inputs);
}

// Writes `start + step * position`, computed in double precision or in integers.
void fill_range(const Array& out, Scalar start, Scalar step) {
  if (!out.is_contiguous()) fail(PyExc_RuntimeError, "the kernel expects a contiguous tensor");
  auto fill_as = [&]<class T>(T first, T stride) {
    parallel_for(out.numel(), 2, [&](Index begin, Index end) {
      constexpr int kPiece = 512;
      T values[kPiece];
      for (; begin < end; begin += kPiece) {
        int count = std::min<Index>(kPiece, end - begin);
        for (int at = 0; at < count; ++at) values[at] = first + stride * (static_cast<T>(begin) + static_cast<T>(at));
        cast_loop(out.dtype, std::is_integral_v<T> ? DType::Int64 : DType::Float64)(
            out.data + begin * itemsize(out.dtype), values, count);
      }
    });
  };
  if (is_differentiable(start.dtype) || is_differentiable(step.dtype)) fill_as(start.as<double>(), step.as<double>());
  else fill_as(start.as<uint64_t>(), step.as<uint64_t>());
}

}  // namespace

bool run_flat(const Program& program, Index count, FlatOperand out, std::span<const FlatOperand> inputs) {
  Index size = itemsize(program.dtype);
  alignas(64) char buffers[kMaxOperands][kFewElements * sizeof(Complex128)], temporaries[32 * 1024];
  bool fits_buffer = count * size <= Index{sizeof buffers[0]};
  if (program.scratch_bytes() > Index{sizeof temporaries} || (out.dtype != program.dtype && !fits_buffer)) return false;
  char* data[kMaxOperands];
  data[0] = out.dtype == program.dtype ? out.data : buffers[0];
  uint32_t uniform = 0;
  for (size_t at = 1; at <= inputs.size(); ++at) {
    const FlatOperand& input = inputs[at - 1];
    data[at] = input.dtype == program.dtype && (!input.is_number || count == 1) ? input.data : buffers[at];
    if (data[at] == input.data) continue;
    if (!input.is_number && !fits_buffer) return false;
    uniform |= input.is_number << (at - 1);
    transfer({data[at], 0, size}, program.dtype, {input.data, 0, input.is_number ? 0 : itemsize(input.dtype)},
             input.dtype, 1, !input.is_number || count * size < kUniformBytes ? count : kUniformBytes / size);
  }
  program.run(data, uniform, count, temporaries);
  if (data[0] != out.data) cast_loop(out.dtype, program.dtype)(out.data, data[0], count);
  return true;
}

bool is_small(const Program& program, Index count) { return count * program.work_each <= kGrain / 4; }

void elementwise(const Program& program, std::span<const Array> outputs, std::span<const Array> inputs) {
  if (std::ssize(outputs) != program.outputs || std::ssize(inputs) != program.inputs ||
      program.outputs + program.inputs > kMaxOperands)
    fail(PyExc_RuntimeError, "the program takes ", program.outputs, " outputs and ", program.inputs, " inputs");
  if (!outputs[0].numel() || (outputs.size() == 1 && run_if_flat(program, outputs[0], inputs))) return;
  Uninterrupted in_place(std::ranges::find_first_of(outputs, inputs, {}, &Array::data, &Array::data) != outputs.end());
  Plan plan(outputs[0].shape, outputs, inputs);
  Tiling tiling = cut(plan, needs_no_buffers(plan, plan.operands, program.dtype));
  parallel_for(tiling.grid.count(), tiling.rows * tiling.columns * (2 * program.work_each + program.inputs) / 2,
               [&](Index begin, Index end) {
                 Evaluator evaluator(program, tiling, program.outputs);
                 Index bytes = buffer_bytes(tiling, program.dtype);
                 Scratch buffers(program.outputs * bytes);
                 Port ports[kMaxOperands];
                 for (Index at = 0; at < program.outputs; ++at)
                   ports[at] = Port(tiling, at, program.dtype, buffers.as() + at * bytes);
                 tiling.walk(begin, end, [&](const Tiling::Tile& tile) {
                   MatrixView destinations[kMaxOperands];
                   for (Index at = 0; at < program.outputs; ++at) destinations[at] = ports[at].destination(tile);
                   evaluator.run(tile, destinations);
                   for (Index at = 0; at < program.outputs; ++at) ports[at].store(tile);
                 });
               });
}

void copy(const Array& to, const Array& from) {
  Index count = to.numel();
  if (!count) return;
  if (count < kGrain && to.is_contiguous() && (!from.ndim() || (from.shape == to.shape && from.is_contiguous())))
    return transfer({to.data, 0, itemsize(to.dtype)}, to.dtype, {from.data, 0, from.ndim() ? itemsize(from.dtype) : 0},
                    from.dtype, 1, count);
  Uninterrupted whole;
  InOrder in_order(to);
  Plan plan(to.shape, {&to, 1}, {&from, 1});
  // An expanded tensor may be filled, and once is enough for each cell.
  for (Axis& axis : plan.axes)
    if (!axis.step[0]) axis.size = 1;
  Tiling tiling = cut(plan, true);
  parallel_for(tiling.grid.count(), 3 * tiling.rows * tiling.columns / 2, [&](Index begin, Index end) {
    tiling.walk(begin, end, [&](const Tiling::Tile& tile) {
      transfer(tiling.block(tile, 0), to.dtype, tiling.block(tile, 1), from.dtype, tile.rows, tile.columns);
    });
  });
}

void fill(const Array& to, Scalar value) {
  alignas(16) char element[sizeof(Complex128)];
  value.write(element, to.dtype);
  copy(to, {element, to.dtype, {}, {}});
}

void concatenate(const Array& out, const std::vector<Array>& parts, Index dim) {
  dim = wrap_dim(dim, out.ndim());
  Dims starts{0};
  for (const Array& part : parts) starts.push_back(starts.back() + (part.ndim() == out.ndim() ? part.shape[dim] : 0));
  if (starts.back() != out.shape[dim]) fail(PyExc_RuntimeError, "the parts do not fill the shape ", out.shape);
  auto copy_parts = [&](Index begin, Index end) {
    Array target = out;
    for (Index at = begin; at < end; ++at) {
      target.data = out.data + starts[at] * out.strides[dim] * itemsize(out.dtype);
      target.shape[dim] = starts[at + 1] - starts[at];
      if (target.shape[dim]) copy(target, parts[at]);
    }
  };
  // Large parts are threaded one by one; small ones are shared out whole, unless they interleave within cache lines.
  Index count = parts.size(), each = out.numel() / count;
  bool interleaves = out.shape[dim] * out.strides[dim] < 64 * count;
  if (each >= 2 * kGrain || interleaves) copy_parts(0, count);
  else parallel_for(count, each, copy_parts);
}

RUSHLIGHT_KERNELS(elementwise) {
  def_replayable<run_program>(module, "elementwise");
  def_replayable<copy>(module, "copy");
  def_replayable<fill>(module, "fill");
  def_replayable<fill_range>(module, "fill_range");
  def_replayable<concatenate>(module, "concatenate");
}

}  // namespace rushlight::cpu
