// Tile programs: compiled loops applied one after another to a strip of elements that stays in cache.
#pragma once

#include <vector>

#include "cpu/loops.h"
#include "cpu/threads.h"

namespace rushlight::cpu {

// Steps name their values by slot: first the outputs, then the inputs, the constants and the temporaries.
struct Program {
  static constexpr Index kStrip = 512;

  struct Step {
    Loop loop;
    Index out;
    Dims in;
  };

  Index strip_bytes() const { return kStrip * itemsize(dtype); }
  Index scratch_bytes() const { return temporaries * strip_bytes(); }
  // `operands` points at `count` contiguous elements of `dtype` for each output and input.
  void run(char* const* operands, Index count, char* scratch) const;

  DType dtype;
  Index outputs, inputs, temporaries;
  Index work_each;
  std::vector<char> constants;  // A strip of each.
  std::vector<Step> steps;
};

const Program& as_program(PyObject* capsule);

// One operand's way into and out of contiguous rows of another dtype.
class Port {
 public:
  Port() = default;
  Port(const Tiling& tiling, Index operand, DType wanted, char* buffer);

  // The tile's elements, in place where their layout and dtype allow.
  Block load(const Tiling::Tile& tile);
  Block destination(const Tiling::Tile& tile) const;
  void store(const Tiling::Tile& tile) const;

 private:
  Block stored(const Tiling::Tile& tile) const { return {tile.data[operand_], row_step_, column_step_}; }

  Index operand_, row_step_, column_step_;
  DType stored_dtype_, wanted_;
  bool is_direct_, repeats_one_row_;
  char* buffer_;
  const char* buffered_from_;
  Index buffered_rows_, buffered_columns_;
};

// One thread's state for running a program over tiles.
class Evaluator {
 public:
  // The program's inputs are the tiling's operands from `first_input` on.
  Evaluator(const Program& program, const Tiling& tiling, Index first_input);
  void run(const Tiling::Tile& tile, const Block* outputs);

 private:
  const Program& program_;
  Index buffer_bytes_;
  Scratch scratch_;
  Port ports_[kMaxOperands];
};

inline Index buffer_bytes(const Tiling& tiling, DType dtype) {
  return round_up(tiling.rows * tiling.columns * itemsize(dtype), 64);
}

}  // namespace rushlight::cpu
