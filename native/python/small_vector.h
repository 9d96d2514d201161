// A vector of plain values that stays off the heap while it is short.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <utility>

namespace rushlight {

using Index = int64_t;

template <class T, int Inline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  SmallVector() {}
  SmallVector(Index count, const T& value) { resize(count, value); }
  SmallVector(std::span<const T> values) { append(values); }
  SmallVector(std::initializer_list<T> values) { append({values.begin(), values.size()}); }
  SmallVector(const SmallVector& other) { append(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other);
    }
    return *this;
  }
  ~SmallVector() { release(); }

  Index size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }
  T& operator[](Index at) { return items_[at]; }
  const T& operator[](Index at) const { return items_[at]; }
  bool operator==(const SmallVector& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

  // Adds an element and leaves it for the caller to fill in.
  T& grow() {
    if (size_ == capacity_) spill();
    return items_[size_++];
  }
  void push_back(T value) { grow() = value; }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }
  void append(std::span<const T> values) {
    Index count = values.size();
    while (size_ + count > capacity_) spill();
    T* target = items_ + std::exchange(size_, size_ + count);
    // The barrier keeps this short loop from becoming a call.
    for (Index at = 0; at < count; ++at) {
      target[at] = values[at];
      asm("");
    }
  }
  void resize(Index count, const T& value) {
    const T filler = value;
    while (count > capacity_) spill();
    for (Index at = std::exchange(size_, count); at < count; ++at) {
      items_[at] = filler;
      asm("");
    }
  }
  void insert(Index at, T value) {
    grow();
    for (Index i = size_ - 1; i > at; --i) items_[i] = items_[i - 1];
    items_[at] = value;
  }
  void erase(Index at) {
    std::copy(begin() + at + 1, end(), begin() + at);
    --size_;
  }

 private:
  [[gnu::noinline]] void spill() {
    T* larger = static_cast<T*>(::operator new(sizeof(T) * capacity_ * 2));
    std::memcpy(larger, items_, sizeof(T) * size_);
    release();
    items_ = larger;
    capacity_ *= 2;
  }
  void release() {
    if (capacity_ > Inline) ::operator delete(items_);
  }

  T* items_ = reinterpret_cast<T*>(inline_);
  Index size_ = 0;
  Index capacity_ = Inline;
  alignas(T) char inline_[sizeof(T) * Inline];
};

using Dims = SmallVector<Index, 6>;
using DimSpan = std::span<const Index>;

}  // namespace rushlight
