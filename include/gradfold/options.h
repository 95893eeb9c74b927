#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "gradfold/api.h"

namespace gradfold {

/// Named settings, listed in docs/reference/options.md. Names and values are checked as they are
/// set.
///
///     Options options{{"target", "price"}, {"num_leaves", 63}, {"learning_rate", 0.05}};
class GRADFOLD_API Options {
 public:
  /// A whole number, a real number, text or a list. Text is parsed to the option's type.
  class Value {
   public:
    /// A whole number, or a boolean.
    template <std::integral T>
    Value(T number) : held_(static_cast<std::int64_t>(number)) {}
    /// A real number.
    Value(double number) : held_(number) {}
    /// Text, as the command would take it.
    Value(const char* text) : held_(std::string(text)) {}
    /// Text, as the command would take it.
    Value(std::string text) : held_(std::move(text)) {}
    /// A list, such as of column names.
    Value(std::vector<std::string> list) : held_(std::move(list)) {}

   private:
    friend struct Internals;
    std::variant<std::int64_t, double, std::string, std::vector<std::string>> held_;
  };

  Options() = default;
  /// Sets each pair of a name and a value, as set() does.
  Options(std::initializer_list<std::pair<std::string, Value>> settings);

  /// Sets one option. Throws if the name is unknown, or the value is outside its range.
  Options& set(const std::string& name, const Value& value);

 private:
  friend struct Internals;
  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace gradfold
