#include <unordered_map>

#include "cpu/families.h"
#include "cpu/replay.h"

namespace rushlight::cpu {

using Kind = Buffer::Kind;

// Follows each storage from its making, through the kernels that use it, to its end.
class Recorder : public StorageObserver {
 public:
  void created(Storage& storage) override { known_[&storage] = {}; }
  void destroyed(Storage& storage) override { known_.erase(&storage); }
  void accessed(Storage& storage) override {
    auto found = known_.find(&root_of(storage));
    if (is_in_kernel || found == known_.end()) return;
    Entry& entry = found->second;
    entry.is_filled = true;
    is_spoilt |= entry.buffer >= 0 && tape->buffers[entry.buffer].kind != Kind::kConstant;
  }

  // The deferral of `compile` hands kernels its own views of a storage.
  static Storage& root_of(Storage& storage) {
    bool is_view =
        storage.owner && Py_IS_TYPE(storage.owner, Storage::type) && storage.source == Storage::Source::kOwner;
    return is_view ? root_of(*static_cast<Storage*>(storage.owner)) : storage;
  }

  Index buffer_of(Storage& storage, std::optional<Kind> kind = {}) {
    auto [found, is_older] = known_.try_emplace(&storage);
    Entry& entry = found->second;
    if (entry.buffer < 0) {
      bool is_borrowed = storage.source == Storage::Source::kOwner, is_constant = is_older || is_borrowed;
      is_spoilt |= is_borrowed && !is_older;  // Its owner, such as NumPy's LAPACK, works on it unseen.
      entry.buffer = tape->buffers.size();
      Buffer& buffer = tape->buffers.emplace_back(
          Buffer{kind.value_or(is_constant ? Kind::kConstant : Kind::kTemporary), storage.nbytes});
      if (buffer.kind == Kind::kConstant) buffer.constant = share(&storage);
      else if (entry.is_filled) buffer.initial.assign(storage.data, storage.data + storage.nbytes);
      else buffer.first_step = tape->steps.size();
    }
    tape->buffers[entry.buffer].last_step = tape->steps.size();
    return entry.buffer;
  }

  Boundary boundary_of(Tensor& tensor, std::optional<Kind> kind = {}) {
    is_spoilt |=
        !tensor.is_cpu() || tensor.flags || tensor.storage->is_hollow || &root_of(*tensor.storage) != tensor.storage;
    return {is_spoilt ? 0 : buffer_of(*tensor.storage, kind), tensor.dtype, tensor.shape(), tensor.strides(),
            tensor.offset};
  }

  // A later input may lie in a smaller storage, so a step must keep to the elements of one.
  void check_reach(const Array& array, Place place) {
    if (tape->buffers[place.buffer].kind != Kind::kInput) return;
    Extent own = extent(array.shape, array.strides);
    is_spoilt |= std::ranges::none_of(tape->inputs, [&](const Boundary& input) {
      if (input.buffer != place.buffer) return false;
      Extent whole = extent(input.shape, input.strides);
      Index item = itemsize(array.dtype), input_item = itemsize(input.dtype);
      return (input.offset + whole.begin) * input_item <= place.offset + own.begin * item &&
             place.offset + own.end * item <= (input.offset + whole.end) * input_item;
    });
  }

  std::unique_ptr<Tape> tape = std::make_unique<Tape>();
  bool is_in_kernel = false, is_spoilt = false;

 private:
  struct Entry {
    Index buffer = -1;
    bool is_filled = false;
  };
  std::unordered_map<Storage*, Entry> known_;
};

RecordedCall::RecordedCall(std::span<PyObject* const> arguments)
    : recorder_(*static_cast<Recorder*>(StorageObserver::current)) {
  recorder_.is_spoilt |= recorder_.is_in_kernel;  // A signal handler computes.
  for (PyObject* argument : arguments) gather(argument);
  recorder_.is_in_kernel = true;
}

RecordedCall::~RecordedCall() { recorder_.is_in_kernel = false; }

void RecordedCall::gather(PyObject* argument) {
  if (Tensor* tensor = if_tensor(argument)) {
    tensor->storage->materialize_if_pending();  // Those kernels come first.
    storages_.push_back(share(&Recorder::root_of(*tensor->storage)));
  } else if (is_tuple_or_list(argument)) {
    Ref<> parts = own(PySequence_Tuple(argument));
    for (PyObject* part : items(parts)) gather(part);
  } else if (PyUnicode_Check(argument) || PyCapsule_CheckExact(argument)) {
    recorder_.tape->held.push_back(share(argument));
  }
}

Place RecordedCall::place_of(const Array& array) {
  for (Storage* storage : storages_) {
    if (array.data < storage->data || array.data >= storage->data + storage->nbytes || !array.numel()) continue;
    Place place{recorder_.buffer_of(*storage), array.data - storage->data};
    recorder_.check_reach(array, place);
    return place;
  }
  recorder_.is_spoilt |= array.numel() > 0;
  return {recorder_.buffer_of(*storages_[0]), 0};
}

void RecordedCall::add(std::unique_ptr<Step> step) {
  // A replay that stops half way is repeated by Python, which must then find its inputs as they were.
  recorder_.is_spoilt |= step->answer && !recorder_.tape->written.empty();
  recorder_.tape->steps.push_back(std::move(step));
}

namespace {

// Calls `function`, which returns a tuple of tensors. Gives that, and a tape or None.
Ref<> record_tape(PyObject* function, const std::vector<PyObject*>& inputs, const Dims& written) {
  if (std::ranges::any_of(written, [&](Index at) { return at < 0 || at >= std::ssize(inputs); }))
    fail(PyExc_IndexError, "there are only ", std::ssize(inputs), " inputs");
  Recorder recorder;
  Tape& tape = *recorder.tape;
  tape.written = written;
  for (Index at : written) as_tensor(inputs[at]).storage->make_writable();
  for (PyObject* input : inputs) {
    as_tensor(input).storage->materialize_if_pending();
    tape.inputs.push_back(recorder.boundary_of(as_tensor(input), Kind::kInput));
  }
  Ref<> results;
  {
    Observing observing(recorder);
    results = own(PySequence_Tuple(call(function)));
  }
  for (PyObject* result : items(results)) {
    Index at = tape.results.emplace_back(recorder.boundary_of(as_tensor(result))).buffer;
    if (!recorder.is_spoilt && tape.buffers[at].kind == Kind::kTemporary) tape.buffers[at].kind = Kind::kResult;
  }
  if (recorder.is_spoilt) return pack(results, none());
  tape.lay_out();
  return pack(results, as_object(std::move(recorder.tape)));
}

// What `function` makes is a constant of the tape, such as weights that are packed on first use.
Ref<> unrecorded(PyObject* function) {
  Scoped paused(StorageObserver::current, nullptr);
  return call(function);
}

}  // namespace

RUSHLIGHT_KERNELS(tape) {
  module.def<record_tape>("record_tape");
  module.def<unrecorded>("unrecorded");
}

}  // namespace rushlight::cpu
