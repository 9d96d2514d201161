// The bytes behind tensors, and the devices that hold them.
#pragma once

#include "python/python.h"

namespace rushlight {

// A position in the table of devices that Python has registered.
enum class Device : uint8_t { kCpu };

PyObject* device_object(Device device);
PyObject* device_kernels(Device device);
// Accepts whatever names a device. None is the default device.
Device as_device(PyObject* object);

struct Storage;

// Is told of the storages that its thread makes and reads, and of the end of any. The GIL guards the list.
struct StorageObserver {
  virtual void created(Storage& storage) = 0;
  virtual void accessed(Storage& storage) = 0;
  virtual void destroyed(Storage& storage) = 0;

  StorageObserver* next = nullptr;
  static inline StorageObserver* first = nullptr;
  static inline constinit thread_local StorageObserver* current = nullptr;
};

// Has an observer watch this thread until the end of the scope.
class Observing : Scoped<StorageObserver*> {
 public:
  explicit Observing(StorageObserver& observer);
  ~Observing();
};

// Whether this thread's kernels are being recorded. See `cpu/tape.h`.
inline bool is_recording() { return StorageObserver::first && StorageObserver::current; }

struct Storage : PyObject {
  enum class Source : uint8_t { kInline, kAllocator, kOwner, kAbsent };

  char* data;  // Reach it through `bytes`.
  Index nbytes;
  PyObject* owner;  // Keeps memory alive that is not ours.
  int32_t pins;     // Kernels that are using `data` now.
  Device device;
  Source source;
  bool is_shared : 1;     // Another library points at `data`, so it must never move.
  bool is_exposed : 1;    // The program has asked for its address, and may use that at any time.
  bool is_read_only : 1;  // The first write moves the bytes to memory of our own.
  bool is_hollow : 1;     // It belongs to a wrapper, and never has memory.
  bool is_pending : 1;    // A deferred kernel has yet to read or write it. See `fusion/deferral.h`.

  static inline PyTypeObject* type;
  static Ref<Storage> create(Index nbytes, Device device);
  static Ref<Storage> borrow(char* data, Index nbytes, PyObject* owner, Device device, bool is_read_only);
  // It has no memory until `take_memory`.
  static Ref<Storage> reserve(Index nbytes, Device device);

  // The only way to the memory. It may run kernels, and so release the GIL.
  char* bytes() {
    materialize_if_pending();
    if (is_recording()) [[unlikely]]
      StorageObserver::current->accessed(*this);
    return data;
  }
  void materialize_if_pending() {
    if (is_pending || is_hollow) [[unlikely]]
      materialize();
  }
  void take_memory() {
    if (source == Source::kAbsent) acquire(nbytes);
  }
  // Whether the bytes can be read or written without a call of `bytes`.
  bool is_reachable() const { return is_shared || is_exposed; }
  void drop_lazy_step();
  void grow(Index new_nbytes);
  void make_writable() {
    if (is_read_only) move_to_new_memory(nbytes);
  }

 private:
  void materialize();
  void acquire(Index new_nbytes);
  void move_to_new_memory(Index new_nbytes);
};

// Keeps a storage's memory in place while the GIL may be released.
class Pin {
 public:
  Pin() = default;
  explicit Pin(Storage* storage) : storage_(share(storage)) { ++storage->pins; }
  Pin(Pin&&) = default;
  Pin& operator=(Pin&& other) {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~Pin() {
    if (storage_) --storage_->pins;
  }

 private:
  Ref<Storage> storage_;
};

}  // namespace rushlight
