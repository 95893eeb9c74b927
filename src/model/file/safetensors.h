// The container of every model file: safetensors, with a checksum in its metadata.
#pragma once

#include <cstdint>
#include <cstring>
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

  const std::string& bytes_of(const std::string& name, std::string_view dtype) const;

  template <class T>
  std::vector<T> get(const std::string& name) const {
    const std::string& bytes = bytes_of(name, dtype_of<T>());
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
    return values;
  }

 private:
  struct Tensor {
    std::string dtype;
    std::string bytes;
    std::vector<size_t> shape = {};
  };

  std::map<std::string, std::string> metadata_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace gradfold
