#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <span>
#include <tuple>
#include <vector>

#include "gradfold/context.h"
#include "gradfold/table.h"
#include "gradfold/train.h"

namespace gradfold::python {

namespace nb = nanobind;

// A table, and the Python objects whose memory it views.
struct HeldTable {
  Table table;
  std::vector<nb::object> owners;
  std::string device = {};  // where its features are, or "" for the host
};

// A device's name and its cap on memory, which may be empty.
using DeviceChoice = std::pair<std::string, std::string>;

// Opening a device is slow, so each is kept for the life of the process.
std::shared_ptr<Device> open_device(const DeviceChoice& choice);  // null for the CPU
void choose_device(Context& context, const DeviceChoice& choice);

// A context for work done without the GIL, which Ctrl-C cancels with KeyboardInterrupt.
struct InterruptibleContext : Context {
  explicit InterruptibleContext(int threads, const DeviceChoice& device = {"cpu", ""});
};

template <class T>
using Array = nb::ndarray<T, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<T> span_of(const Array<T>& array) {
  return {array.data(), array.size()};
}

inline std::vector<double> copy_of(const Array<const double>& array) {
  return {array.data(), array.data() + array.size()};
}

using Bytes = nb::ndarray<nb::numpy, uint8_t>;
using Doubles = nb::ndarray<nb::numpy, double, nb::ndim<2>>;

// These two need the GIL, and return memory that is aligned and not initialised.
Bytes empty_bytes(size_t size);
Doubles new_matrix(size_t rows, size_t columns);

inline std::string as_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

inline std::vector<std::string> as_strings(const std::vector<nb::bytes>& list) {
  std::vector<std::string> strings;
  for (const nb::bytes& bytes : list) strings.push_back(as_string(bytes));
  return strings;
}

// Values arrive as text or lists of text, which the options' own declarations parse and check.
Options to_options(const nb::dict& given);

// Each is a set, a metric, its value, and whether higher is better.
using ScoreTuples = std::vector<std::tuple<std::string, std::string, double, bool>>;
ScoreTuples as_tuples(const std::vector<Score>& scores);

// A custom loss and custom metrics. Either may be None.
using Functions = std::pair<nb::object, nb::object>;
// `functions` must outlive the result.
Custom to_custom(const Functions& functions);

void bind_conv(nb::module_& module);
void bind_device_arrays(nb::module_& module);
void bind_fit(nb::module_& module);
void bind_graph_ops(nb::module_& module);
void bind_lightgbm(nb::module_& module);
void bind_net(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_stepper(nb::module_& module);
void bind_table(nb::module_& module);
void bind_model(nb::module_& module);

}  // namespace gradfold::python
