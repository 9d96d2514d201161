// The expressions that deferred operators build, and the record of which storages they involve.
#pragma once

#include <memory>
#include <vector>

#include "tensor/tensor.h"

namespace rushlight {

// Which cells of a storage hold a tensor's elements.
struct Cells {
  DType dtype;
  Dims shape, strides;
  Index offset;

  static Cells of(const Tensor& tensor) { return {tensor.dtype, tensor.shape(), tensor.strides(), tensor.offset}; }
  bool operator==(const Cells& other) const;
};

struct Expression;
using Expressions = std::vector<std::shared_ptr<Expression>>;

// A number, a leaf, which is what some memory holds now, or a step, which applies a formula to other expressions.
// The steps of one expression all have the same shape, and are computed in one dtype.
struct Expression : std::enable_shared_from_this<Expression> {
  explicit Expression(Cells cells) : cells(cells) {}
  ~Expression();

  bool is_step() const { return !operands.empty(); }
  // Whether it is to replace memory that exists, which other expressions may have yet to read.
  bool overwrites() const { return destination && destination->source != Storage::Source::kAbsent; }
  bool is_like(const Expression& other) const {
    return device == other.device && computed == other.computed && cells.shape == other.cells.shape;
  }
  void add_operand(std::shared_ptr<Expression> operand);
  // Makes it what `storage` is waiting for, in place of any earlier expression.
  void assign_to(Storage& storage);
  // Turns it into a leaf, and releases its destination.
  void move_to(Storage& storage);

  Cells cells;
  Ref<> number;
  Ref<Storage> memory;

  Expressions operands;
  PyObject* trace = Py_None;  // None copies the one operand.
  DType computed;
  Device device;
  Index cost = 0;                  // For each element, in additions.
  Storage* destination = nullptr;  // Null once no tensor shows this step's result.
  bool is_saved = false;           // A graph node holds it, for a backward pass that can compute it afresh.
  Index evaluations = 0;           // How often it has been computed without being stored.

  SmallVector<Expression*, 2> users;
  uint64_t visit = 0;
  Index place = 0;

 private:
  void drop_operands();
};

// A step with this for its trace is `linear` of its operands, which are leaves of shapes of their own.
inline PyObject* const kProduct = Py_Ellipsis;
inline bool is_product(const Expression* step) { return step->trace == kProduct; }

// The step that `storage` is waiting for, or null.
Expression* lazy_step(Storage& storage);
// Whether nothing but expressions can reach the storage.
bool is_abandoned(Storage& storage);
// The leaf for what the tensor's memory holds now.
std::shared_ptr<Expression> leaf_of(Tensor& tensor);
// On each way up from the storage's leaves that does not end in `spared`, the first step that has a destination.
Expressions readers_of(Storage& storage, const Expressions& spared = {});

// Everything that some steps are computed from, each thing once and after its operands.
class Graph {
 public:
  explicit Graph(std::span<const std::shared_ptr<Expression>> roots);
  explicit Graph(const std::shared_ptr<Expression>& root) : Graph(std::span(&root, 1)) {}

  Index size() const { return leaves.size() + steps.size(); }
  // Whether one kernel can compute it.
  bool fits() const;
  // What `fuse` takes: the same for any two graphs that differ only in their shapes and inputs.
  Ref<> structure(bool is_stored) const;

  SmallVector<Expression*, 16> leaves, numbers;
  SmallVector<Expression*, 64> steps;

 private:
  void add(Expression& expression);
  SmallVector<Expression*, 4> roots_;
  uint64_t visit_;
};

}  // namespace rushlight
