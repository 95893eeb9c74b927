// What the bindings of the segment operations share.
#pragma once

#include <optional>

#include "bindings.h"
#include "core/fail.h"
#include "ops/grouping.h"

namespace gradfold::python {

using Input = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Output = nb::ndarray<nb::c_contig, nb::device::cpu>;
template <class T>
using Maybe = std::optional<T>;

template <class T, class Given>
std::span<T> elements_of(const Given& array) {
  if (array.dtype() != nb::dtype<std::remove_const_t<T>>())
    fail_usage("an array has the wrong type");
  return {static_cast<T*>(array.data()), array.size()};
}

template <class T, class Given>
std::span<T> elements_of(const Maybe<Given>& array) {
  return array ? elements_of<T>(*array) : std::span<T>();
}

template <class T, class Given>
ops::Matrix<T> matrix_of(const Given& array) {
  if (array.ndim() != 2) fail_usage("an array has {} dimensions, not 2", array.ndim());
  return {elements_of<T>(array).data(), array.shape(0), array.shape(1)};
}

inline Maybe<ops::Indices> indices_of(const Maybe<Input>& array) {
  if (!array) return std::nullopt;
  return array->itemsize() == 4 ? ops::Indices(elements_of<const int32_t>(array))
                                : ops::Indices(elements_of<const int64_t>(array));
}

// `offsets` are int64 and `order` is int32, as PyTorch can hold them.
inline ops::GroupedEntries grouped_entries(const Input& offsets, const Input& order) {
  return {
      {reinterpret_cast<const uint64_t*>(elements_of<const int64_t>(offsets).data()),
       offsets.size()},
      {reinterpret_cast<const uint32_t*>(elements_of<const int32_t>(order).data()), order.size()}};
}

// Operations are short and frequent, so each Python thread keeps its context between them.
inline std::shared_ptr<const Context> context_for(int threads,
                                                  const DeviceChoice& device = {"cpu", ""}) {
  if (device.first != "cpu" || !device.second.empty()) {
    auto own = std::make_shared<Context>(threads);
    choose_device(*own, device);
    return own;
  }
  thread_local std::shared_ptr<const Context> context;
  if (!context || context->threads() != threads) context = std::make_shared<const Context>(threads);
  return context;
}

}  // namespace gradfold::python
