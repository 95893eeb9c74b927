// The C interface checks its arguments, calls a RowServer, and turns exceptions into results.
#include "gradfold/c_api.h"

#include <array>
#include <cstdint>
#include <cstdio>
#include <new>
#include <type_traits>

#include "core/fail.h"
#include "core/platform/cpu_limits.h"
#include "core/text.h"
#include "model/row_server.h"

struct GradfoldModel : gradfold::RowServer {
  using RowServer::RowServer;
};

namespace gradfold {
namespace {

// The size is fixed, so that reporting an error cannot itself fail.
thread_local std::array<char, 4096> last_c_error{};

// Returns what `work` returns or, if it throws, null or −1.
template <class Work>
auto without_throwing(const Work& work) noexcept -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    std::snprintf(last_c_error.data(), last_c_error.size(), "out of memory");
  } catch (const std::exception& error) {
    std::snprintf(last_c_error.data(), last_c_error.size(), "%s", error.what());
  }
  if constexpr (std::is_pointer_v<decltype(work())>) {
    return nullptr;
  } else {
    return -1;
  }
}

template <class T>
T* not_null(T* pointer, const char* name) {
  if (pointer == nullptr) fail_usage("{} is NULL", name);
  return pointer;
}

template <class Work>
auto with_server(const GradfoldModel* model, const Work& work) noexcept {
  return without_throwing([&] { return work(*not_null<const RowServer>(model, "model")); });
}

size_t checked_index(size_t index, size_t count, const char* noun) {
  if (index >= count) fail_usage("there is no {} {}; the model has {}", noun, index, count);
  return index;
}

Output checked_output(int output) {
  if (output != GRADFOLD_VALUE && output != GRADFOLD_RAW)
    fail_usage("output must be GRADFOLD_VALUE or GRADFOLD_RAW; got {}", output);
  return output == GRADFOLD_RAW ? Output::kRaw : Output::kValue;
}

template <class T>
int predict_checked(const GradfoldModel* model, const T* rows, size_t count, size_t width,
                    int output, int threads, double* out, size_t out_size) noexcept {
  return with_server(model, [&](const RowServer& server) {
    constexpr bool kIsText = std::is_pointer_v<T>;
    const Output kind = checked_output(output);
    const size_t wanted = kIsText ? server.names().size() : server.row_size();
    const size_t outputs = server.model().outputs(kind);
    if (width != wanted)
      fail_usage("a row has {}, but the model takes {}", count_of(width, "value"), wanted);
    if (threads < 0 || threads > kMaxThreads)
      fail_usage("threads must be from 1 to {}, or 0 for all cores; got {}", kMaxThreads, threads);
    if (count > INT32_MAX) fail_usage("a call takes at most {} rows; got {}", INT32_MAX, count);
    if (out_size / outputs < count) {
      fail_usage("out has room for {}, but needs {} for each of {}", count_of(out_size, "value"),
                 outputs, count_of(count, "row"));
    }
    if (count == 0) return 0;
    if constexpr (kIsText) {
      server.predict_text(not_null(rows, "cells"), count, kind, threads, not_null(out, "out"));
    } else {
      server.predict(not_null(rows, "rows"), count, kind, threads, not_null(out, "out"));
    }
    return 0;
  });
}

}  // namespace
}  // namespace gradfold

using namespace gradfold;

const char* gradfold_version(void) { return GRADFOLD_VERSION; }

const char* gradfold_last_error(void) { return last_c_error.data(); }

GradfoldModel* gradfold_load(const char* path) {
  return without_throwing([&] { return new GradfoldModel(load(not_null(path, "path"))); });
}

GradfoldModel* gradfold_load_bytes(const void* bytes, size_t size) {
  return without_throwing([&] {
    if (size > PTRDIFF_MAX) fail_usage("{} bytes are more than memory can hold", size);
    return new GradfoldModel(
        load(std::span(static_cast<const std::byte*>(not_null(bytes, "bytes")), size)));
  });
}

void gradfold_free(GradfoldModel* model) { delete model; }

int64_t gradfold_feature_count(const GradfoldModel* model) {
  return with_server(model, [](const RowServer& server) { return std::ssize(server.names()); });
}

const char* gradfold_feature_name(const GradfoldModel* model, size_t feature) {
  return with_server(model, [&](const RowServer& server) {
    return server.names()[checked_index(feature, server.names().size(), "feature")].c_str();
  });
}

const char* gradfold_feature_type(const GradfoldModel* model, size_t feature) {
  return with_server(model, [&](const RowServer& server) {
    // The names are string literals, so each ends with a zero.
    return server.type_name(checked_index(feature, server.names().size(), "feature")).data();
  });
}

int64_t gradfold_row_size(const GradfoldModel* model) {
  return with_server(
      model, [](const RowServer& server) { return static_cast<int64_t>(server.row_size()); });
}

int64_t gradfold_output_count(const GradfoldModel* model, int output) {
  return with_server(model, [&](const RowServer& server) {
    return static_cast<int64_t>(server.model().outputs(checked_output(output)));
  });
}

int64_t gradfold_class_count(const GradfoldModel* model) {
  return with_server(model,
                     [](const RowServer& server) { return std::ssize(server.model().classes()); });
}

const char* gradfold_class_label(const GradfoldModel* model, size_t index) {
  return with_server(model, [&](const RowServer& server) {
    const std::vector<std::string>& classes = server.model().classes();
    return classes[checked_index(index, classes.size(), "class")].c_str();
  });
}

int gradfold_predict_text(const GradfoldModel* model, const char* const* cells, size_t row_count,
                          size_t feature_count, int output, int threads, double* out,
                          size_t out_size) {
  return predict_checked(model, cells, row_count, feature_count, output, threads, out, out_size);
}

int gradfold_encode(const GradfoldModel* model, size_t feature, const char* text, double* value) {
  return with_server(model, [&](const RowServer& server) {
    *not_null(value, "value") = server.encode(
        checked_index(feature, server.names().size(), "feature"), text != nullptr ? text : "");
    return 0;
  });
}

int gradfold_predict(const GradfoldModel* model, const double* rows, size_t row_count,
                     size_t row_size, int output, int threads, double* out, size_t out_size) {
  return predict_checked(model, rows, row_count, row_size, output, threads, out, out_size);
}

int gradfold_predict_float(const GradfoldModel* model, const float* rows, size_t row_count,
                           size_t row_size, int output, int threads, double* out, size_t out_size) {
  return predict_checked(model, rows, row_count, row_size, output, threads, out, out_size);
}

int gradfold_predict_row(const GradfoldModel* model, const double* row, size_t row_size, int output,
                         double* out, size_t out_size) {
  return predict_checked(model, row, 1, row_size, output, 1, out, out_size);
}
