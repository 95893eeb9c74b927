#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "core/platform/memory.h"

namespace gradfold {

// An aligned array that is never initialised, and keeps its memory when it shrinks.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(size_t size) { reset(size); }
  Buffer(size_t size, T value) : Buffer(size) { std::fill_n(data_, size, value); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() { free_aligned(data_, capacity_ * sizeof(T)); }

  // Sets the size. The contents survive only if it fits the memory already held.
  void reset(size_t size) {
    if (size > capacity_) {
      *this = Buffer();
      data_ = static_cast<T*>(allocate_aligned(size, sizeof(T)));
      capacity_ = size;
    }
    size_ = size;
  }

  // Does what reset does, but allocates half as much again, for sizes that vary between uses.
  void reset_roomily(size_t size) {
    if (size > capacity_) reset(size + size / 2);
    size_ = size;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace gradfold
