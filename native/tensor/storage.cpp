#include "tensor/storage.h"

#include <vector>

#include "tensor/bind.h"
#include "tensor/exchange.h"
#include "tensor/memory.h"

namespace rushlight {
namespace {

// Up to this size the bytes follow the object, in the same allocation.
constexpr Index kInlineBytes = 448;
// Below this size, copying costs less than finding out whether memory is a mapped file.
constexpr Index kLeastRemappedBytes = Index{4} << 20;

// A storage as it is allocated. Inline bytes follow, aligned for any element.
struct alignas(16) StorageObject : Storage {
  PyObject* weak_references;
};

struct DeviceEntry {
  PyObject* object;
  PyObject* kernels;
};
std::vector<DeviceEntry> devices;
bool default_device_was_set = false;

Index held = 0;  // The bytes of CPU memory that storages own, for the profiler.
Index held_bytes() { return held; }
bool is_held(Storage::Source source) {
  return source == Storage::Source::kInline || source == Storage::Source::kAllocator;
}

void register_device(PyObject* object, PyObject* kernels) {
  if (devices.size() > UINT8_MAX) fail(PyExc_RuntimeError, "too many devices");
  devices.push_back({Py_NewRef(object), Py_NewRef(kernels)});
}

void note_default_device() { default_device_was_set = true; }

Ref<Storage> new_storage(Index inline_bytes, Device device) {
  auto* storage = static_cast<StorageObject*>(PyObject_Malloc(sizeof(StorageObject) + inline_bytes));
  if (!storage) throw std::bad_alloc();
  std::memset(static_cast<void*>(storage), 0, sizeof(StorageObject));
  PyObject_Init(storage, Storage::type);
  storage->data = reinterpret_cast<char*>(storage + 1);
  storage->nbytes = inline_bytes;
  held += inline_bytes;
  storage->device = device;
  if (is_recording()) StorageObserver::current->created(*storage);
  return Ref<Storage>::adopt(storage);
}

void destroy(Storage* storage) {
  for (StorageObserver* each = StorageObserver::first; each; each = each->next) each->destroyed(*storage);
  if (storage->is_pending) storage->drop_lazy_step();
  if (static_cast<StorageObject*>(storage)->weak_references) PyObject_ClearWeakRefs(storage);
  if (is_held(storage->source)) held -= storage->nbytes;
  if (storage->source == Storage::Source::kAllocator) deallocate(storage->data, storage->nbytes);
  // The owner may be an array on another tensor's memory, and so on.
  if (storage->owner) {
    References owner{storage->owner};
    release_all(owner);
  }
  PyObject_Free(storage);
  Py_DECREF(Storage::type);
}

PyObject* construct(PyTypeObject*, PyObject* arguments, PyObject* keywords) {
  static Hook hook("construct_storage");
  return guarded([&] { return in_python(PyObject_Call, hook.get(), arguments, keywords); });
}

int export_buffer(Storage* storage, Py_buffer* view, int flags) {
  return guarded([&] {
    if (storage->device != Device::kCpu) fail(PyExc_BufferError, "only CPU storage can be read as a buffer");
    if (flags & PyBUF_WRITABLE) fix_in_place(*storage);
    char* bytes = storage->bytes();
    storage->is_shared = true;
    return PyBuffer_FillInfo(view, storage, bytes, storage->nbytes, storage->is_read_only, flags);
  });
}

// Makes the memory of `destination` the storage's own. The old memory is kept if anything may still point at it.
void repoint(Storage& storage, Storage& destination) {
  Ref<Storage> old = new_storage(0, storage.device);
  Ref<> owner = own(PyTuple_Pack(storage.is_shared || storage.pins ? 2 : 1, &destination, old.get()));
  old->nbytes = storage.nbytes;
  old->data = std::exchange(storage.data, destination.data);
  old->source = std::exchange(storage.source, Storage::Source::kOwner);
  old->owner = std::exchange(storage.owner, owner.release());
  storage.is_shared = destination.is_shared = true;
  storage.is_read_only = false;
}

// Carries the bytes over to the memory of `destination`, but not beneath a kernel, whose writes would be lost.
bool move_into(Storage& storage, Storage& destination, bool even_if_pinned) {
  char *from = storage.bytes(), *to = destination.bytes();
  if (storage.device != Device::kCpu || destination.device != Device::kCpu || destination.is_read_only ||
      destination.nbytes != storage.nbytes || &destination == &storage)
    fail(PyExc_RuntimeError, "expected other writable CPU memory of ", storage.nbytes, " bytes");
  if (storage.pins && !even_if_pinned) return false;
  std::memmove(to, from, storage.nbytes);
  repoint(storage, destination);
  return true;
}

// Frees the memory. When it is next needed, `refill` returns a tensor whose storage has the same bytes.
void evict(Storage& storage, PyObject* refill) {
  if (storage.source != Storage::Source::kAllocator || storage.owner || storage.pins || storage.is_pending ||
      storage.is_reachable())
    return;
  held -= storage.nbytes;
  deallocate(std::exchange(storage.data, nullptr), storage.nbytes);
  storage.source = Storage::Source::kAbsent;
  storage.owner = Py_NewRef(refill);
  storage.is_hollow = true;
}

Index nbytes(Storage& storage) { return storage.nbytes; }
Index data_ptr(Storage& storage) {
  storage.is_exposed = true;
  return storage.nbytes ? reinterpret_cast<Index>(storage.bytes()) : 0;
}
Device device(Storage& storage) { return storage.device; }
bool is_read_only(Storage& storage) { return storage.is_read_only; }
Ref<> owner(Storage& storage) { return or_none(storage.owner); }
bool resizable(Storage& storage) { return !storage.is_shared; }
void grow(Storage& storage, Index nbytes) { storage.grow(nbytes); }

}  // namespace

Observing::Observing(StorageObserver& observer) : Scoped(StorageObserver::current, &observer) {
  observer.next = std::exchange(StorageObserver::first, &observer);
}

Observing::~Observing() {
  StorageObserver** link = &StorageObserver::first;
  while (*link != StorageObserver::current) link = &(*link)->next;
  *link = StorageObserver::current->next;
}

PyObject* device_object(Device device) { return devices[static_cast<int>(device)].object; }
PyObject* device_kernels(Device device) { return devices[static_cast<int>(device)].kernels; }

Device as_device(PyObject* object) {
  static Hook resolve("resolve_device");
  if (object == Py_None && !default_device_was_set) return Device::kCpu;
  for (size_t at = 0; at < devices.size(); ++at)
    if (devices[at].object == object) return static_cast<Device>(at);
  return as_device(resolve(object));
}

void fix_in_place(Storage& storage) {
  // The library may only read, so a mapped file is not copied, but mapped anew with copy-on-write.
  if (storage.is_read_only && storage.device == Device::kCpu && storage.nbytes >= kLeastRemappedBytes) {
    static Hook map_privately("map_privately");
    Ref<> mapped = map_privately(&storage);
    if (mapped != Py_None && storage.is_read_only) repoint(storage, as_instance<Storage>(mapped));
  }
  storage.make_writable();
  storage.is_shared = true;
}

Ref<Storage> Storage::create(Index nbytes, Device device) {
  if (device == Device::kCpu && nbytes <= kInlineBytes) return new_storage(nbytes, device);
  Ref<Storage> storage = new_storage(0, device);
  storage->acquire(nbytes);
  return storage;
}

Ref<Storage> Storage::borrow(char* data, Index nbytes, PyObject* owner, Device device, bool is_read_only) {
  Ref<Storage> storage = new_storage(0, device);
  storage->data = data;
  storage->nbytes = nbytes;
  storage->owner = Py_NewRef(owner);
  storage->source = Source::kOwner;
  storage->is_shared = true;
  storage->is_read_only = is_read_only;
  return storage;
}

Ref<Storage> Storage::reserve(Index nbytes, Device device) {
  Ref<Storage> storage = new_storage(0, device);
  storage->nbytes = nbytes;
  storage->source = Source::kAbsent;
  return storage;
}

void Storage::acquire(Index new_nbytes) {
  if (device == Device::kCpu) {
    data = allocate(new_nbytes);
    source = Source::kAllocator;
    held += new_nbytes;
  } else {
    static PyObject *allocate = PyUnicode_InternFromString("allocate"),
                    *address = PyUnicode_InternFromString("address");
    Ref<> block = own(in_python(PyObject_CallMethodOneArg, device_kernels(device), allocate, to_python(new_nbytes)));
    data = reinterpret_cast<char*>(as_index(own(PyObject_GetAttr(block, address))));
    source = Source::kOwner;
    replace(owner, block);
  }
  nbytes = new_nbytes;
}

void Storage::grow(Index new_nbytes) {
  if (new_nbytes <= nbytes) return;
  bytes();
  if (is_shared)
    fail(PyExc_RuntimeError, "cannot enlarge memory that is shared with another library or process; clone the tensor");
  if (pins) fail(PyExc_RuntimeError, "cannot enlarge memory while another thread computes on it");
  move_to_new_memory(new_nbytes);
}

// On the CPU the old owner is kept, since a reader of read-only memory may still point at it.
void Storage::move_to_new_memory(Index new_nbytes) {
  auto [old_data, old_nbytes, old_source] = std::tuple(data, nbytes, source);
  Ref<> old_owner = share(owner);
  acquire(new_nbytes);
  is_read_only = false;
  if (device == Device::kCpu) std::memcpy(data, old_data, old_nbytes);
  else
    call(attribute(device_kernels(device), "copy_block"), owner, to_python(reinterpret_cast<Index>(old_data)),
         to_python(old_nbytes));
  if (is_held(old_source)) held -= old_nbytes;
  if (old_source == Source::kAllocator) deallocate(old_data, old_nbytes);
}

void define_memory(Module& module);
void define_mappings(Module& module);

void define_storage(Module& module) {
  define_memory(module);
  define_mappings(module);
  static PyMethodDef methods[] = {
      method<nbytes>("nbytes", "The size in bytes."),
      method<data_ptr>("data_ptr", "The address of the first byte."),
      method<resizable>("resizable", "Whether the memory may move."),
      method<grow>("_grow"),
      method<move_into>("_move_into"),
      {},
  };
  static PyGetSetDef properties[] = {property<device>("device", "The device that holds the bytes."),
                                     property<is_read_only>("_is_read_only"),
                                     property<owner>("_owner"),
                                     {}};
  static PyMemberDef members[] = {
      {"__weaklistoffset__", T_PYSSIZET, offsetof(StorageObject, weak_references), READONLY, nullptr}, {}};
  Storage::type = module.type<StorageObject>(
      "rushlight.UntypedStorage", 0,
      {slot(Py_tp_new, construct), slot(Py_tp_dealloc, destroy), slot(Py_bf_getbuffer, export_buffer),
       slot(Py_tp_methods, methods), slot(Py_tp_getset, properties), slot(Py_tp_members, members)});
  module.def<evict>("evict");
  module.def<held_bytes>("held_bytes");
  module.def<register_device>("register_device");
  module.def<note_default_device>("note_default_device");
}

}  // namespace rushlight
