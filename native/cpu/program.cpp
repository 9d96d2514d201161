#include "cpu/program.h"

#include <memory>
#include <ranges>

#include "cpu/families.h"

namespace rushlight::cpu {
namespace {

constexpr const char* kCapsuleName = "rushlight.program";
// Rows shorter than this are packed together, so that each call of a loop has enough to do.
constexpr Index kShortRow = 96, kLongRow = 1024;
constexpr Index kCacheForStrips = 24 * 1024;

bool has_loop(std::string_view expression, DType dtype) { return find_loop(expression, dtype); }

Ref<> make_program(DType dtype, Index outputs, Index inputs, const std::vector<Scalar>& constants, Index temporaries,
                   const std::vector<std::string_view>& expressions, const std::vector<Dims>& slots, Index work_each) {
  Index strip_bytes = std::clamp<Index>(kCacheForStrips / (temporaries + 3) / 256 * 256, 1024, 8192);
  auto program = std::make_unique<Program>(Program{dtype, outputs, inputs, temporaries, work_each, strip_bytes});
  program->constants.resize(constants.size() * kUniformBytes);
  for (size_t at = 0; at < program->constants.size(); at += itemsize(dtype))
    constants[at / kUniformBytes].write(&program->constants[at], dtype);
  for (size_t at = 0; at < expressions.size(); ++at) {
    Loop loop = find_loop(expressions[at], dtype);
    if (!loop) fail(PyExc_NotImplementedError, "not implemented for ", dtype);
    program->steps.push_back({loop, slots.at(at)[0], DimSpan(slots[at]).subspan(1)});
  }
  program->is_one_loop = slots.size() == 1 && std::ranges::equal(slots[0], std::views::iota(Index{0}, inputs + 1));
  auto destroy = [](PyObject* capsule) { delete &as_program(capsule); };
  return own(PyCapsule_New(program.release(), kCapsuleName, destroy));
}

}  // namespace

const Program& as_program(PyObject* capsule) {
  void* program = PyCapsule_GetPointer(capsule, kCapsuleName);
  if (!program) throw PythonError{};
  return *static_cast<Program*>(program);
}

void Program::run_strips(char* const* operands, uint32_t uniform, Index count, char* scratch) const {
  struct Value {
    char* data;
    bool is_uniform;
  };
  SmallVector<Value, 64> values;
  for (Index at = 0; at < outputs + inputs; ++at) values.push_back({operands[at], bool(uniform << outputs >> at & 1)});
  for (size_t at = 0; at < constants.size(); at += kUniformBytes)
    values.push_back({const_cast<char*>(&constants[at]), true});
  Index first_temporary = values.size();
  values.resize(first_temporary + temporaries, {});

  int shift = std::countr_zero<uint64_t>(itemsize(dtype));
  for (Index strip = strip_bytes >> shift; count > 0; count -= strip) {
    for (const Step& step : steps) {
      const void* in[kMaxOperands];
      uint32_t flags = 0;
      for (Index at = 0; at < step.in.size(); ++at) {
        in[at] = values[step.in[at]].data;
        flags |= values[step.in[at]].is_uniform << at;
      }
      Value& out = values[step.out];
      if (step.out >= first_temporary) {
        // What comes of uniform values alone is uniform too. It lies apart, since the next step may write the strip.
        out.is_uniform = flags + 1 == 1u << step.in.size();
        out.data =
            scratch + (step.out - first_temporary) * (strip_bytes + kUniformBytes) + out.is_uniform * strip_bytes;
      }
      // A uniform result may take its input's place, and so must read that element by element.
      if (out.is_uniform) step.loop(out.data, in, std::min(kUniformBytes >> shift, count), 0);
      else step.loop(out.data, in, std::min(strip, count), flags);
    }
    for (Index at = 0; at < outputs + inputs; ++at) values[at].data += values[at].is_uniform ? 0 : strip_bytes;
  }
}

bool needs_no_buffers(const Plan& plan, Index operands, DType dtype) {
  for (Index at = 0; at < operands; ++at)
    if (plan.axes[0].step[at] && (plan.dtype[at] != dtype || plan.axes[0].step[at] != itemsize(dtype))) return false;
  return plan.axes[0].size >= kLongRow;
}

// Whether a tile's rows are run one by one. They are run as one if they are short, or if that takes only the copying of
// a broadcast row, which is done once.
static bool runs_by_rows(const Tiling& tiling) {
  if (tiling.rows == 1 || tiling.columns >= kLongRow) return true;
  for (Index at = 0; at < tiling.grid.operands && tiling.columns >= kShortRow; ++at)
    if (tiling.row.step[at] && tiling.row.step[at] != tiling.column.size * tiling.column.step[at]) return true;
  return false;
}

Port::Port(const Tiling& tiling, Index operand, DType wanted, char* buffer, bool may_be_uniform)
    : operand_(operand),
      row_step_(tiling.row.step[operand]),
      column_step_(tiling.column.step[operand]),
      stored_dtype_(tiling.grid.dtype[operand]),
      wanted_(wanted),
      buffer_(buffer),
      buffered_from_(nullptr) {
  if (stored_dtype_ == DType::Bool && wanted == DType::UInt8) stored_dtype_ = wanted;
  bool by_rows = runs_by_rows(tiling);
  is_uniform_ =
      may_be_uniform && !column_step_ && (by_rows || !row_step_) && tiling.columns * itemsize(wanted) >= kUniformBytes;
  is_direct_ = stored_dtype_ == wanted && (column_step_ == itemsize(wanted) || tiling.column.size == 1) &&
               (by_rows || row_step_ == tiling.column.size * itemsize(wanted));
  repeats_one_row_ = (by_rows || is_uniform_) && !row_step_;
}

MatrixView Port::destination(const Tiling::Tile& tile) const {
  if (is_direct_) return stored(tile);
  return {buffer_,
          repeats_one_row_ ? 0
          : is_uniform_    ? kUniformBytes
                           : tile.columns * itemsize(wanted_),
          itemsize(wanted_)};
}

MatrixView Port::load(const Tiling::Tile& tile) {
  MatrixView rows = destination(tile);
  if (is_direct_) return rows;
  Index columns = is_uniform_ ? kUniformBytes / itemsize(wanted_) : tile.columns;
  // A broadcast operand shows the same elements to tile after tile.
  if (buffered_from_ == tile.data[operand_] && buffered_columns_ == columns && buffered_rows_ >= tile.rows) return rows;
  transfer(rows, wanted_, stored(tile), stored_dtype_, repeats_one_row_ ? 1 : tile.rows, columns);
  buffered_from_ = tile.data[operand_];
  buffered_rows_ = tile.rows;
  buffered_columns_ = columns;
  return rows;
}

void Port::store(const Tiling::Tile& tile) const {
  if (!is_direct_) transfer(stored(tile), stored_dtype_, destination(tile), wanted_, tile.rows, tile.columns);
}

Evaluator::Evaluator(const Program& program, const Tiling& tiling, Index first_input)
    : program_(program),
      buffer_bytes_(buffer_bytes(tiling, program.dtype)),
      scratch_(program.inputs * buffer_bytes_ + program.scratch_bytes()) {
  for (Index at = 0; at < program.inputs; ++at) {
    ports_[at] = Port(tiling, first_input + at, program.dtype, scratch_.as() + at * buffer_bytes_, true);
    uniform_ |= ports_[at].is_uniform() << at;
  }
}

void Evaluator::run(const Tiling::Tile& tile, const MatrixView* outputs) {
  Index count = program_.outputs + program_.inputs;
  char* data[kMaxOperands];
  Index pitch[kMaxOperands];
  bool is_flat = true;
  for (Index at = 0; at < count; ++at) {
    MatrixView block = at < program_.outputs ? outputs[at] : ports_[at - program_.outputs].load(tile);
    data[at] = block.data;
    pitch[at] = block.row_step;
    is_flat &= block.row_step == (uniform_ << program_.outputs >> at & 1 ? 0 : tile.columns * itemsize(program_.dtype));
  }
  char* temporaries = scratch_.as() + program_.inputs * buffer_bytes_;
  if (is_flat) return program_.run(data, uniform_, tile.rows * tile.columns, temporaries);
  for (Index row = 0; row < tile.rows; ++row) {
    program_.run(data, uniform_, tile.columns, temporaries);
    for (Index at = 0; at < count; ++at) data[at] += pitch[at];
  }
}

RUSHLIGHT_KERNELS(program) {
  module.def<has_loop>("has_loop");
  module.def<make_program>("make_program");
}

}  // namespace rushlight::cpu
