#include "cpu/replay.h"

#include <map>
#include <numeric>

#include "cpu/families.h"
#include "cpu/threads.h"
#include "tensor/memory.h"
#include "tensor/traits.h"
#include "tensor/writes.h"

namespace rushlight::cpu {
namespace {

using Kind = Buffer::Kind;
constexpr char kCapsuleName[] = "rushlight.tape";

const Tape& as_tape(PyObject* capsule) {
  void* tape = PyCapsule_GetPointer(capsule, kCapsuleName);
  if (!tape) throw PythonError{};
  return *static_cast<Tape*>(tape);
}

bool fits(PyObject* object, const Boundary& form) {
  Tensor* tensor = if_tensor(object);
  return tensor && tensor->is_cpu() && !(traits_of(*tensor) & kOpaque) && !tensor->storage->is_hollow &&
         tensor->dtype == form.dtype && same(tensor->shape(), form.shape) && same(tensor->strides(), form.strides);
}

// Whether a written input shares memory with another, which it did not when the tape was recorded.
bool has_new_alias(const Tape& tape, std::span<PyObject* const> given) {
  return std::ranges::any_of(tape.written, [&](Index target) {
    for (size_t at = 0; at < given.size(); ++at)
      if (static_cast<Tensor*>(given[at])->storage == static_cast<Tensor*>(given[target])->storage &&
          tape.inputs[at].buffer != tape.inputs[target].buffer)
        return true;
    return false;
  });
}

Ref<> replay(PyObject* tape, const std::vector<PyObject*>& inputs) {
  Ref<> held = make_tuple(inputs.size(), [&](Index at) { return share(inputs[at]); });
  return as_tape(tape).replay(items(held));
}

Ref<> tape_size(PyObject* capsule) {
  const Tape& tape = as_tape(capsule);
  return pack(std::ssize(tape.steps), tape.arena_bytes);
}

}  // namespace

void Tape::lay_out() {
  std::vector<Buffer*> waiting;
  for (Buffer& buffer : buffers)
    if (buffer.kind == Kind::kTemporary) waiting.push_back(&buffer);
  std::ranges::stable_sort(waiting, {}, &Buffer::first_step);
  std::map<Index, Buffer*> alive;  // By offset.
  for (Buffer* buffer : waiting) {
    std::erase_if(alive, [&](auto& each) { return each.second->last_step < buffer->first_step; });
    Index size = round_up(buffer->nbytes + 1, 64);
    for (auto [offset, other] : alive) {
      if (offset - buffer->offset >= size) break;
      buffer->offset = offset + round_up(other->nbytes + 1, 64);
    }
    alive[buffer->offset] = buffer;
    arena_bytes = std::max(arena_bytes, buffer->offset + size);
  }
}

Ref<> Tape::replay(std::span<PyObject* const> given) const {
  static PyObject* const writer = PyUnicode_InternFromString("a plan");
  if (!std::ranges::equal(given, inputs, fits) || has_new_alias(*this, given)) return none();
  for (Index at : written) prepare_write(as_tensor(given[at]), true);
  std::vector<char*> addresses(buffers.size());
  std::vector<Ref<Storage>> storages(buffers.size());
  std::vector<Pin> pins;
  pins.reserve(buffers.size() + inputs.size());
  for (size_t at = 0; at < inputs.size(); ++at) {
    Tensor& tensor = as_tensor(given[at]);
    const Boundary& form = inputs[at];
    char* start = tensor.data() - form.offset * itemsize(form.dtype);
    if (storages[form.buffer] && addresses[form.buffer] != start) return none();  // They no longer share memory.
    addresses[form.buffer] = start;
    pins.emplace_back(storages[form.buffer] = share(tensor.storage));
  }
  Ref<Storage> arena = Storage::create(kRecyclesMemory ? arena_bytes : 0, Device::kCpu);
  for (size_t at = 0; at < buffers.size(); ++at) {
    const Buffer& buffer = buffers[at];
    if (buffer.kind == Kind::kInput) continue;
    if (buffer.kind == Kind::kTemporary && kRecyclesMemory) {
      addresses[at] = arena->data + buffer.offset;
    } else {
      storages[at] = buffer.constant ? buffer.constant : Storage::create(buffer.nbytes, Device::kCpu);
      addresses[at] = storages[at]->bytes();
      pins.emplace_back(storages[at]);
    }
    std::ranges::copy(buffer.initial, addresses[at]);
  }
  for (Index at : written) note_write(as_tensor(given[at]), writer);

  bool agrees = true;
  Uninterrupted whole(!written.empty());
  without_gil([&] {
    for (size_t at = 0; at < steps.size() && agrees; ++at) agrees = steps[at]->run(addresses.data());
  });
  if (!agrees) return none();
  return make_tuple(results.size(), [&](Index at) {
    auto& [buffer, dtype, shape, strides, offset] = results[at];
    Index shift = (addresses[buffer] - storages[buffer]->data) / itemsize(dtype);
    return make_tensor(storages[buffer], dtype, shape, strides, offset + shift);
  });
}

Ref<> as_object(std::unique_ptr<Tape> tape) {
  auto destroy = [](PyObject* capsule) { delete &as_tape(capsule); };
  Ref<> capsule = own(PyCapsule_New(tape.get(), kCapsuleName, destroy));
  return tape.release(), capsule;
}

RUSHLIGHT_KERNELS(replay) {
  module.def<replay>("replay");
  module.def<tape_size>("tape_size");
}

}  // namespace rushlight::cpu
