// A finished tape, with its temporaries laid out in one arena.
#pragma once

#include "cpu/tape.h"

namespace rushlight::cpu {

// The memory of one storage of the recorded run.
struct Buffer {
  enum class Kind : uint8_t { kTemporary, kResult, kInput, kConstant };
  Kind kind;
  Index nbytes;
  Index first_step = 0, last_step = 0;
  Index offset = 0;  // Of a temporary, in the arena.
  Ref<Storage> constant;
  std::vector<char> initial;  // What Python wrote to it before any kernel came.
};

// An input or a result.
struct Boundary {
  Index buffer;
  DType dtype;
  Dims shape, strides;
  Index offset;
};

struct Tape {
  // Gives each temporary its offset: the lowest at which it meets none that is alive at the same time.
  void lay_out();
  // None if the inputs do not have the recorded forms, or a kernel answers otherwise than it did.
  Ref<> replay(std::span<PyObject* const> given) const;

  std::vector<std::unique_ptr<Step>> steps;
  std::vector<Buffer> buffers;
  std::vector<Boundary> inputs, results;
  Dims written;             // Which inputs.
  std::vector<Ref<>> held;  // The names and programs that steps point into.
  Index arena_bytes = 0;
};

Ref<> as_object(std::unique_ptr<Tape> tape);

}  // namespace rushlight::cpu
