// The container of every model file: safetensors, with a checksum in its metadata.
#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gradfold {

template <class T>
inline constexpr std::string_view kDtype = {};
template <>
inline constexpr std::string_view kDtype<double> = "F64";
template <>
inline constexpr std::string_view kDtype<float> = "F32";
template <>
inline constexpr std::string_view kDtype<int64_t> = "I64";
template <>
inline constexpr std::string_view kDtype<int32_t> = "I32";
template <>
inline constexpr std::string_view kDtype<uint32_t> = "U32";
template <>
inline constexpr std::string_view kDtype<uint8_t> = "U8";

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
    tensors_[name] = {std::string(kDtype<T>),
                      sizeof(T),
                      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)},
                      shape.empty() ? std::vector{values.size()} : shape};
  }

  const std::string& bytes_of(const std::string& name, std::string_view dtype) const;

  template <class T>
  std::vector<T> get(const std::string& name) const {
    const std::string& bytes = bytes_of(name, kDtype<T>);
    std::vector<T> values(bytes.size() / sizeof(T));
    if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
    return values;
  }

 private:
  struct Tensor {
    std::string dtype;
    size_t item_bytes = 0;
    std::string bytes;
    std::vector<size_t> shape = {};
  };

  std::map<std::string, std::string> metadata_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace gradfold
