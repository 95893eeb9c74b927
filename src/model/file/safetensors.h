// The container of every model file: safetensors, with a checksum in its metadata.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace gradfold {

// The name of a number type in a safetensors header, such as "F32", "I64" or "U8".
template <class T>
std::string dtype_of() {
  const char kind = std::is_floating_point_v<T> ? 'F' : std::is_signed_v<T> ? 'I' : 'U';
  return kind + std::to_string(8 * sizeof(T));
}

template <class T>
auto narrower_than() {
  if constexpr (std::is_same_v<T, double>) return float{};
  if constexpr (std::is_same_v<T, int64_t>) return int32_t{};
  if constexpr (std::is_same_v<T, int32_t>) return int16_t{};
  if constexpr (std::is_same_v<T, int16_t>) return int8_t{};
  if constexpr (std::is_same_v<T, uint32_t>) return uint16_t{};
  if constexpr (std::is_same_v<T, uint16_t>) return uint8_t{};
}

// The type of the same kind and half the width, or void.
template <class T>
using Narrower = decltype(narrower_than<T>());

class TensorFile {
 public:
  // Errors say what is wrong, and leave it to the caller to name the file.
  static TensorFile parse(std::string_view bytes);
  std::string serialise() const;

  void set_metadata(const std::string& key, std::string value) {
    metadata_[key] = std::move(value);
  }
  const std::string& metadata(const std::string& key) const;

  bool has(const std::string& name) const { return tensors_.contains(name); }

  // Without a shape, the tensor has one dimension.
  template <class T>
  void put(const std::string& name, const std::vector<T>& values,
           const std::vector<size_t>& shape = {}) {
    tensors_[name] = {dtype_of<T>(),
                      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)},
                      shape.empty() ? std::vector{values.size()} : shape};
  }

  // Stores the values in the narrowest type of their kind that holds them all exactly.
  template <class T>
  void put_narrow(const std::string& name, const std::vector<T>& values) {
    if constexpr (!std::is_void_v<Narrower<T>>) {
      using Limits = std::numeric_limits<Narrower<T>>;
      const auto fits = [](T value) {
        return value >= Limits::lowest() && value <= Limits::max() &&
               static_cast<Narrower<T>>(value) == value;
      };
      if (std::ranges::all_of(values, fits))
        return put_narrow(name, std::vector<Narrower<T>>(values.begin(), values.end()));
    }
    put(name, values);
  }

  const std::string& bytes_of(const std::string& name, std::string_view dtype) const;

  // The tensor may have a narrower type of the same kind.
  template <class T>
  std::vector<T> get(const std::string& name) const {
    if constexpr (!std::is_void_v<Narrower<T>>) {
      if (item_bytes(name) < sizeof(T)) {
        const std::vector<Narrower<T>> narrow = get<Narrower<T>>(name);
        return {narrow.begin(), narrow.end()};
      }
    }
    const std::string& bytes = bytes_of(name, dtype_of<T>());
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
    return values;
  }

 private:
  size_t item_bytes(const std::string& name) const;  // SIZE_MAX if there is no such tensor

  struct Tensor {
    std::string dtype;
    std::string bytes;
    std::vector<size_t> shape = {};
  };

  std::map<std::string, std::string> metadata_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace gradfold
