#include "fusion/expression.h"

#include <unordered_map>

#include "cpu/plan.h"
#include "tensor/bind.h"

namespace rushlight {
namespace {

constexpr Index kMaxSteps = 96;

// A storage has one of these exactly while it is marked `is_pending`.
struct PendingUses {
  std::shared_ptr<Expression> lazy_step;
  SmallVector<Expression*, 2> leaves;
};
// Never destroyed: tensors may outlive static destructors.
auto& pending_uses = *new std::unordered_map<Storage*, PendingUses>;
uint64_t visits = 0;

PendingUses& uses_of(Storage& storage) {
  storage.is_pending = true;
  return pending_uses[&storage];
}

void release_if_idle(Storage& storage) {
  auto found = pending_uses.find(&storage);
  if (found->second.lazy_step || !found->second.leaves.empty()) return;
  pending_uses.erase(found);
  storage.is_pending = false;
}

template <class List>
void remove_newest(List& list, Expression* expression) {
  Index at = list.size() - 1;
  while (list[at] != expression) --at;
  list[at] = list.back();
  list.pop_back();
}

void collect_readers(Expression& read, uint64_t visit, Expressions& found) {
  for (Expression* user : read.users) {
    if (std::exchange(user->visit, visit) == visit) continue;
    if (user->destination) found.push_back(user->shared_from_this());
    else collect_readers(*user, visit, found);
  }
}

}  // namespace

bool Cells::operator==(const Cells& other) const {
  if (dtype != other.dtype || offset != other.offset || shape != other.shape) return false;
  for (Index dim = 0; dim < shape.size(); ++dim)
    if (shape[dim] > 1 && strides[dim] != other.strides[dim]) return false;
  return true;
}

Expression::~Expression() {
  if (memory) {
    remove_newest(uses_of(*memory).leaves, this);
    release_if_idle(*memory);
  }
  drop_operands();
}

void Expression::drop_operands() {
  for (auto& operand : operands) remove_newest(operand->users, this);
  std::exchange(operands, {});
}

void Expression::add_operand(std::shared_ptr<Expression> operand) {
  operand->users.push_back(this);
  operands.push_back(std::move(operand));
}

void Expression::assign_to(Storage& storage) {
  destination = &storage;
  if (auto earlier = std::exchange(uses_of(storage).lazy_step, shared_from_this())) earlier->destination = nullptr;
}

void Expression::move_to(Storage& storage) {
  auto alive = shared_from_this();
  memory = share(&storage);
  uses_of(storage).leaves.push_back(this);
  if (destination) destination->drop_lazy_step();
  drop_operands();
}

void Storage::drop_lazy_step() {
  std::shared_ptr<Expression> step = std::move(uses_of(*this).lazy_step);
  release_if_idle(*this);
  step->destination = nullptr;
}

Expression* lazy_step(Storage& storage) { return storage.is_pending ? uses_of(storage).lazy_step.get() : nullptr; }

bool is_abandoned(Storage& storage) { return Py_REFCNT(&storage) == uses_of(storage).leaves.size(); }

std::shared_ptr<Expression> leaf_of(Tensor& tensor) {
  Cells cells = Cells::of(tensor);
  // Only the newest few are searched, since a loop may take any number of slices.
  auto& leaves = uses_of(*tensor.storage).leaves;
  for (Index at = std::max<Index>(leaves.size() - 8, 0); at < leaves.size(); ++at)
    if (leaves[at]->cells == cells) return leaves[at]->shared_from_this();
  auto leaf = std::make_shared<Expression>(cells);
  leaf->move_to(*tensor.storage);
  return leaf;
}

Expressions readers_of(Storage& storage, const Expressions& spared) {
  Expressions found;
  if (!storage.is_pending) return found;
  ++visits;
  for (auto& step : spared) step->visit = visits;
  for (Expression* leaf : uses_of(storage).leaves) collect_readers(*leaf, visits, found);
  return found;
}

Graph::Graph(std::span<const std::shared_ptr<Expression>> roots) : visit_(++visits) {
  for (auto& root : roots) {
    add(*root);
    roots_.push_back(root.get());
  }
}

void Graph::add(Expression& expression) {
  if (std::exchange(expression.visit, visit_) == visit_) return;
  for (auto& operand : expression.operands) add(*operand);
  auto place_last = [&](auto& list) {
    expression.place = list.size();
    list.push_back(&expression);
  };
  if (expression.is_step()) return place_last(steps);
  if (expression.memory) return place_last(leaves);
  // Numbers are shared by identity, so that two which merely happen to be equal do not change the structure.
  auto twin = std::ranges::find_if(numbers, [&](Expression* other) {
    return other->number == expression.number && other->cells.dtype == expression.cells.dtype;
  });
  if (twin == numbers.end()) place_last(numbers);
  else expression.place = (*twin)->place;
}

bool Graph::fits() const {
  return steps.size() <= kMaxSteps && roots_.size() + leaves.size() + numbers.size() <= cpu::kMaxOperands;
}

Ref<> Graph::structure(bool is_stored) const {
  auto position = [&](const Expression& each) {
    return to_python(each.place + (each.memory ? 0 : leaves.size()) + (each.is_step() ? numbers.size() : 0));
  };
  auto describe_step = [&](Index at) {
    const Expression& step = *steps[at];
    return make_tuple(2 + step.operands.size(), [&](Index field) {
      return field == 0   ? share(step.trace)
             : field == 1 ? to_python(step.cells.dtype)
                          : position(*step.operands[field - 2]);
    });
  };
  return pack(is_stored, roots_[0]->device, roots_[0]->computed, leaves.size() + numbers.size(),
              make_tuple(steps.size(), describe_step),
              make_tuple(roots_.size(), [&](Index at) { return position(*roots_[at]); }));
}

}  // namespace rushlight
