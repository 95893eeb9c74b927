#pragma once

#include <stdexcept>
#include <string>

#include "gradfold/api.h"

namespace gradfold {

/// The one exception that Gradfold throws, std::bad_alloc aside. The message is a single line.
class GRADFOLD_API Error : public std::runtime_error {
 public:
  /// What went wrong, for callers that handle some failures and not others.
  enum class Kind {
    kData,       ///< a table, an array or a model is not what it must be
    kFile,       ///< a file cannot be read or written
    kUsage,      ///< an option or an argument is wrong
    kDevice,     ///< a device is absent, has failed or is out of memory
    kCancelled,  ///< Context::should_cancel returned true
  };

  /// `message` is what what() returns.
  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  /// Returns what went wrong.
  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace gradfold
