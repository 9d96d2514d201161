// Storages that are mapped files. Unlike Python's `mmap`, they hold no descriptor.
#include <sys/mman.h>

#include <cerrno>
#include <map>

#include "tensor/bind.h"

namespace rushlight {
namespace {

struct Mapping {
  Index nbytes;
  Ref<> label;  // What Python knows of the file. It is released after the pages are.
};

// By address. Never destroyed: tensors may outlive static destructors.
auto* const mappings = new std::map<char*, Mapping>;

void unmap(PyObject* capsule) {
  auto entry = mappings->extract(static_cast<char*>(PyCapsule_GetPointer(capsule, nullptr)));
  munmap(entry.key(), entry.mapped().nbytes);
}

// Writes reach the file only if `is_shared`, and otherwise copy the pages that they touch.
Ref<Storage> map_file(Index descriptor, Index offset, Index nbytes, bool is_shared, PyObject* label) {
  if (offset < 0 || nbytes <= 0) fail(PyExc_ValueError, "cannot map ", nbytes, " bytes from byte ", offset);
  Index skipped = offset % getpagesize(), length = nbytes + skipped;
  void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, is_shared ? MAP_SHARED : MAP_PRIVATE | MAP_NORESERVE,
                     descriptor, offset - skipped);
  if (start == MAP_FAILED) own(PyErr_SetFromErrno(PyExc_OSError));
  auto* data = static_cast<char*>(start);
  (*mappings)[data] = {length, share(label)};
  return Storage::borrow(data + skipped, nbytes, own(PyCapsule_New(data, nullptr, unmap)), Device::kCpu, false);
}

// The label of the mapping that holds a storage, and the storage's distance from its first page; or None.
Ref<> find_mapping(Storage& storage) {
  if (storage.device != Device::kCpu || !storage.is_shared) return none();
  char* data = storage.bytes();
  auto after = mappings->upper_bound(data);
  if (after == mappings->begin()) return none();
  auto& [start, mapping] = *std::prev(after);
  Index offset = data - start;
  return offset < mapping.nbytes && storage.nbytes <= mapping.nbytes - offset ? pack(mapping.label, offset) : none();
}

}  // namespace

void define_mappings(Module& module) {
  module.def<map_file>("map_file");
  module.def<find_mapping>("find_mapping");
}

}  // namespace rushlight
