#include "tensor/writes.h"

#include "tensor/bind.h"
#include "tensor/conjugation.h"

namespace rushlight {
namespace {

bool same_cells(const Array& a, const Array& b) {
  if (a.data != b.data || itemsize(a.dtype) != itemsize(b.dtype) || a.shape != b.shape) return false;
  for (Index dim = 0; dim < a.ndim(); ++dim)
    if (a.shape[dim] > 1 && a.strides[dim] != b.strides[dim]) return false;
  return true;
}

// Only the addresses count, so this is no access to the memory.
Array cells_of(Tensor& tensor) {
  tensor.storage->materialize_if_pending();
  return {tensor.storage->data + tensor.offset * itemsize(tensor.dtype), tensor.dtype, tensor.shape(),
          tensor.strides()};
}

bool is_disturbed(Tensor& input, Tensor& target, bool is_elementwise) {
  bool may_alias = input.storage == target.storage || (input.storage->is_shared && target.storage->is_shared);
  // The kernel gets a copy of whichever has signs to flip.
  if (!may_alias || !target.storage->data || (input.flags | target.flags) & kFlips) return false;
  Array read = cells_of(input), written = cells_of(target);
  if (!may_share_memory(read, written)) return false;
  if (!is_elementwise) return true;
  if (same_cells(read, written)) return false;
  if (is_dense(read.shape, read.strides) && is_dense(written.shape, written.strides) && read.numel() == written.numel())
    fail(PyExc_RuntimeError, "an input of shape ", read.shape,
         " shares memory with the tensor being written, in a different arrangement; clone() the input first");
  return true;
}

// Readies `targets` for a kernel that updates them element by element from `source`, which is copied if it overlaps
// one.
Ref<> begin_writes(PyObject* targets, Tensor& source, PyObject* writer) {
  bool overlaps = false;
  for_each_tensor(targets, [&](Tensor& target) {
    prepare_write(target, false);
    overlaps |= is_disturbed(source, target, false);
  });
  for_each_tensor(targets, [&](Tensor& target) { note_write(target, Py_NewRef(writer)); });
  return overlaps || source.flags & kFlips ? clone(source) : share<PyObject>(&source);
}

}  // namespace

void prepare_write(Tensor& target, bool may_fill_repeats) {
  for (Index dim = 0; dim < target.ndim && !may_fill_repeats; ++dim) {
    if (target.strides()[dim] == 0 && target.shape()[dim] > 1 && target.numel())
      fail(PyExc_RuntimeError, "cannot write to a tensor of shape ", target.shape(), " and strides ", target.strides(),
           ", since several of its elements share one cell; clone() it first");
  }
  target.storage->make_writable();
}

void separate_inputs(Tensor& target, Arguments& arguments, Index first, bool is_elementwise) {
  auto separated = [&](PyObject* value) {
    Tensor* input = if_tensor(value);
    return input && is_disturbed(*input, target, is_elementwise) ? clone(*input) : share(value);
  };
  for (Index at = first; at < arguments.values.size(); ++at) {
    PyObject* value = arguments[at];
    bool any_disturbed = false;
    for_each_tensor(value, [&](Tensor& input) { any_disturbed |= is_disturbed(input, target, is_elementwise); });
    if (!any_disturbed) continue;
    Ref<> several = is_tensor(value) ? Ref<>() : own(PySequence_Tuple(value));
    arguments.set(at, several
                          ? make_tuple(Py_SIZE(several.get()), [&](Index i) { return separated(items(several)[i]); })
                          : separated(value));
  }
}

void note_write(Tensor& target, PyObject* writer) {
  Version& version = target.version();
  ++version.count;
  version.last_writer = thread_state.running_name ? thread_state.running_name : writer;
}

Ref<> clone(Tensor& source) {
  static Hook clone_operator("clone");
  Scoped plain(thread_state.overrides_enabled, false);
  return clone_operator(&source);
}

void define_writes(Module& module) { module.def<begin_writes>("begin_writes"); }

}  // namespace rushlight
