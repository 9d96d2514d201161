// Tile programs: compiled loops applied one after another to a strip of elements that stays in cache.
#pragma once

#include <vector>

#include "cpu/loops.h"
#include "cpu/threads.h"
#include "python/bind.h"

namespace rushlight::cpu {

// Steps name their values by slot: first the outputs, then the inputs, the constants and the temporaries.
struct Program {
  struct Step {
    Loop loop;
    Index out;
    Dims in;
  };

  Index scratch_bytes() const { return temporaries * (strip_bytes + kUniformBytes); }
  // `operands` points at `count` contiguous elements of `dtype` for each output and input. `uniform` has a bit for each
  // input, as a loop takes it.
  void run(char* const* operands, uint32_t uniform, Index count, char* scratch) const {
    if (is_one_loop) steps[0].loop(operands[0], reinterpret_cast<const void* const*>(operands + 1), count, uniform);
    else run_strips(operands, uniform, count, scratch);
  }
  void run_strips(char* const* operands, uint32_t uniform, Index count, char* scratch) const;

  DType dtype;
  Index outputs, inputs, temporaries;
  Index work_each;
  Index strip_bytes;
  std::vector<char> constants;  // Each is uniform.
  std::vector<Step> steps;
  bool is_one_loop;  // From the inputs, in their order, to the output.
};

const Program& as_program(PyObject* capsule);

// One operand's way into and out of contiguous rows of another dtype.
class Port {
 public:
  Port() = default;
  Port(const Tiling& tiling, Index operand, DType wanted, char* buffer, bool may_be_uniform = false);
  bool is_uniform() const { return is_uniform_; }

  // The tile's elements, in place where their layout and dtype allow.
  MatrixView load(const Tiling::Tile& tile);
  MatrixView destination(const Tiling::Tile& tile) const;
  void store(const Tiling::Tile& tile) const;

 private:
  MatrixView stored(const Tiling::Tile& tile) const { return {tile.data[operand_], row_step_, column_step_}; }

  Index operand_, row_step_, column_step_;
  DType stored_dtype_, wanted_;
  bool is_direct_, is_uniform_, repeats_one_row_;
  char* buffer_;
  const char* buffered_from_;
  Index buffered_rows_, buffered_columns_;
};

// One thread's state for running a program over tiles.
class Evaluator {
 public:
  // The program's inputs are the tiling's operands from `first_input` on.
  Evaluator(const Program& program, const Tiling& tiling, Index first_input);
  void run(const Tiling::Tile& tile, const MatrixView* outputs);

 private:
  const Program& program_;
  Index buffer_bytes_;
  Scratch scratch_;
  Port ports_[kMaxOperands];
  uint32_t uniform_ = 0;
};

// Whether no operand has to pass through a buffer of a tile's size, which leaves tiles free to outgrow the cache.
bool needs_no_buffers(const Plan& plan, Index operands, DType dtype);

inline Index buffer_bytes(const Tiling& tiling, DType dtype) {
  return round_up(tiling.rows * tiling.columns * itemsize(dtype), 64);
}

}  // namespace rushlight::cpu

namespace rushlight {

RUSHLIGHT_ARGUMENT(const cpu::Program*, const cpu::Program*, object == Py_None ? nullptr : &cpu::as_program(object));

}  // namespace rushlight
