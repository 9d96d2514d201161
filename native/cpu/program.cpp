#include "cpu/program.h"

#include <memory>

#include "cpu/families.h"

namespace rushlight::cpu {
namespace {

constexpr const char* kCapsuleName = "rushlight.program";
// Rows shorter than this are packed together, so that each call of a loop has enough to do.
constexpr Index kShortRow = 96;

bool has_loop(std::string_view expression, DType dtype) { return find_loop(expression, dtype); }

Ref<> make_program(DType dtype, Index outputs, Index inputs, const std::vector<Scalar>& constants, Index temporaries,
                   const std::vector<std::string_view>& expressions, const std::vector<Dims>& slots, Index work_each) {
  auto program = std::make_unique<Program>(Program{dtype, outputs, inputs, temporaries, work_each, {}, {}});
  program->constants.resize(constants.size() * program->strip_bytes());
  for (Index at = 0; at < std::ssize(constants) * Program::kStrip; ++at)
    constants[at / Program::kStrip].write(&program->constants[at * itemsize(dtype)], dtype);
  for (size_t at = 0; at < expressions.size(); ++at) {
    Loop loop = find_loop(expressions[at], dtype);
    if (!loop) fail(PyExc_NotImplementedError, "not implemented for ", dtype);
    program->steps.push_back({loop, slots.at(at)[0], DimSpan(slots[at]).subspan(1)});
  }
  auto destroy = [](PyObject* capsule) { delete &as_program(capsule); };
  return own(PyCapsule_New(program.release(), kCapsuleName, destroy));
}

}  // namespace

const Program& as_program(PyObject* capsule) {
  void* program = PyCapsule_GetPointer(capsule, kCapsuleName);
  if (!program) throw PythonError{};
  return *static_cast<Program*>(program);
}

void Program::run(char* const* operands, Index count, char* scratch) const {
  Index first_constant = outputs + inputs, size = itemsize(dtype);
  Index strip = steps.size() == 1 && constants.empty() ? count : kStrip;
  for (Index done = 0; done < count; done += strip) {
    auto address = [&](Index slot) -> char* {
      if (slot < first_constant) return operands[slot] + done * size;
      Index offset = (slot - first_constant) * strip_bytes();
      return offset < std::ssize(constants) ? const_cast<char*>(&constants[offset])
                                            : scratch + offset - constants.size();
    };
    for (const Step& step : steps) {
      const void* in[kMaxOperands];
      for (Index at = 0; at < step.in.size(); ++at) in[at] = address(step.in[at]);
      step.loop(address(step.out), in, std::min(strip, count - done));
    }
  }
}

Port::Port(const Tiling& tiling, Index operand, DType wanted, char* buffer)
    : operand_(operand),
      row_step_(tiling.row.step[operand]),
      column_step_(tiling.column.step[operand]),
      stored_dtype_(tiling.grid.dtype[operand]),
      wanted_(wanted),
      buffer_(buffer),
      buffered_from_(nullptr) {
  if (stored_dtype_ == DType::Bool && wanted == DType::UInt8) stored_dtype_ = wanted;
  bool may_have_gaps = tiling.columns >= kShortRow || tiling.rows == 1;
  is_direct_ = stored_dtype_ == wanted && (column_step_ == itemsize(wanted) || tiling.column.size == 1) &&
               (may_have_gaps || row_step_ == tiling.column.size * itemsize(wanted));
  repeats_one_row_ = may_have_gaps && row_step_ == 0;
}

Block Port::destination(const Tiling::Tile& tile) const {
  return is_direct_ ? stored(tile)
                    : Block{buffer_, repeats_one_row_ ? 0 : tile.columns * itemsize(wanted_), itemsize(wanted_)};
}

Block Port::load(const Tiling::Tile& tile) {
  Block rows = destination(tile);
  // A broadcast operand shows the same elements to tile after tile.
  bool is_buffered =
      buffered_from_ == tile.data[operand_] && buffered_columns_ == tile.columns && buffered_rows_ >= tile.rows;
  if (is_direct_ || is_buffered) return rows;
  transfer(rows, wanted_, stored(tile), stored_dtype_, repeats_one_row_ ? 1 : tile.rows, tile.columns);
  buffered_from_ = tile.data[operand_];
  buffered_rows_ = tile.rows;
  buffered_columns_ = tile.columns;
  return rows;
}

void Port::store(const Tiling::Tile& tile) const {
  if (!is_direct_) transfer(stored(tile), stored_dtype_, destination(tile), wanted_, tile.rows, tile.columns);
}

Evaluator::Evaluator(const Program& program, const Tiling& tiling, Index first_input)
    : program_(program),
      buffer_bytes_(buffer_bytes(tiling, program.dtype)),
      scratch_(program.inputs * buffer_bytes_ + program.scratch_bytes()) {
  for (Index at = 0; at < program.inputs; ++at)
    ports_[at] = Port(tiling, first_input + at, program.dtype, scratch_.as() + at * buffer_bytes_);
}

void Evaluator::run(const Tiling::Tile& tile, const Block* outputs) {
  Index count = program_.outputs + program_.inputs;
  char* data[kMaxOperands];
  Index pitch[kMaxOperands];
  bool is_flat = true;
  for (Index at = 0; at < count; ++at) {
    Block block = at < program_.outputs ? outputs[at] : ports_[at - program_.outputs].load(tile);
    data[at] = block.data;
    pitch[at] = block.row_step;
    is_flat &= block.row_step == tile.columns * itemsize(program_.dtype);
  }
  char* temporaries = scratch_.as() + program_.inputs * buffer_bytes_;
  if (is_flat) return program_.run(data, tile.rows * tile.columns, temporaries);
  for (Index row = 0; row < tile.rows; ++row) {
    program_.run(data, tile.columns, temporaries);
    for (Index at = 0; at < count; ++at) data[at] += pitch[at];
  }
}

RUSHLIGHT_KERNELS(program) {
  module.def<has_loop>("has_loop");
  module.def<make_program>("make_program");
}

}  // namespace rushlight::cpu
