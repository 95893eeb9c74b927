#pragma once

#include <fmt/format.h>

#include "gradfold/error.h"

namespace gradfold {

[[noreturn]] void throw_error(Error::Kind kind, fmt::string_view format, fmt::format_args args);

// Throws the error for bad data or a bad model.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(Error::Kind::kData, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(Error::Kind::kUsage, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail_file(fmt::format_string<Args...> format, Args&&... args) {
  throw_error(Error::Kind::kFile, format, fmt::make_format_args(args...));
}

}  // namespace gradfold
