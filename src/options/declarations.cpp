#include "options/declarations.h"

#include <optional>

#include "core/fail.h"
#include "core/internals.h"
#include "core/text.h"

namespace gradfold {
namespace {

using Value = Options::Value;

template <class T>
const T* held_as(const Value& value) {
  return std::get_if<T>(&Internals::held(value));
}

[[noreturn]] void refuse(const DeclaredOption& option, const std::string& text) {
  fail_usage("{} must be {}; got {}", option.name, describe_values(option), quote(text));
}

void check_range(const DeclaredOption& option, std::optional<double> number,
                 const std::string& text) {
  if (!number || !(*number >= option.low && *number <= option.high) ||
      (option.above_low && *number == option.low)) {
    refuse(option, text);
  }
}

std::string checked_choice(const DeclaredOption& option, const std::string& text) {
  if (option.choices.empty()) return text;
  for (const std::string& choice : split(option.choices, ' ')) {
    const TextList names = split(choice, '=');
    if (names.front() == lower_case(text)) return names.back();
  }
  refuse(option, text);
}

// The value in the option's own type.
Value checked(const DeclaredOption& option, const Value& value) {
  const std::string text = value_as_text(value);
  if (option.is_size) return parse_bytes(text, option.name);
  switch (option.type) {
    case OptionType::kInteger: {
      const std::optional<int64_t> whole = parse_integer(text);
      if (!whole) refuse(option, text);
      check_range(option, static_cast<double>(*whole), text);
      return *whole;
    }
    case OptionType::kReal:
      check_range(option, parse_number(text), text);
      return *parse_number(text);
    case OptionType::kFlag: {
      const std::string word = lower_case(text);
      if (word == "true" || word == "yes" || word == "1") return "true";
      if (word == "false" || word == "no" || word == "0") return "false";
      refuse(option, text);
    }
    case OptionType::kText:
      return checked_choice(option, text);
    case OptionType::kList:
      break;
  }
  TextList items =
      held_as<TextList>(value) != nullptr ? *held_as<TextList>(value) : split(text, ',');
  for (std::string& item : items) item = checked_choice(option, item);
  return items;
}

}  // namespace

std::string value_as_text(const Value& value) {
  if (const auto* whole = held_as<int64_t>(value)) return std::to_string(*whole);
  if (const auto* real = held_as<double>(value)) return format_number(*real);
  if (const auto* list = held_as<TextList>(value)) return join(*list, ",");
  return *held_as<std::string>(value);
}

Options::Options(std::initializer_list<std::pair<std::string, Value>> settings) {
  for (const auto& [name, value] : settings) set(name, value);
}

Options& Options::set(const std::string& name, const Value& value) {
  const DeclaredOption& option = find_option(name);
  values_.insert_or_assign(std::string(option.name), checked(option, value));
  return *this;
}

const DeclaredOption& find_option(std::string_view name) {
  for (const DeclaredOption& option : declared_options()) {
    if (option.name == name || (!name.empty() && option.alias == name)) return option;
  }
  TextList known;
  for (const DeclaredOption& option : declared_options()) known.emplace_back(option.name);
  fail_usage("unknown option {}; {}", quote(name), suggest(name, known));
}

std::string describe_values(const DeclaredOption& option) {
  if (!option.choices.empty()) {
    TextList names = split(option.choices, ' ');
    std::erase_if(names,
                  [](const std::string& name) { return name.find('=') != std::string::npos; });
    return (option.type == OptionType::kList ? "any of " : "one of ") + join(names, ", ");
  }
  if (option.is_size) return "a size";
  if (option.type == OptionType::kText) return "text";
  if (option.type == OptionType::kFlag) return "true or false";
  if (option.type == OptionType::kList) return "a comma-separated list";
  const bool bounded = option.high < std::numeric_limits<int32_t>::max();
  return fmt::format("a {}number {} {}{}", option.type == OptionType::kInteger ? "whole " : "",
                     option.above_low ? "above" : "from", option.low,
                     bounded ? fmt::format(" up to {}", option.high) : std::string());
}

std::string DeclaredOption::text_in(const FitSpec& options) const {
  return value_as_text(get(options, choices));
}

std::string DeclaredOption::default_text() const { return has_value({}) ? text_in({}) : ""; }

void set_option(FitSpec& options, std::string_view name, const Value& value) {
  const DeclaredOption& option = find_option(name);
  option.put(options, checked(option, value), option.choices);
}

FitSpec parse_options(const Options& options) {
  FitSpec parsed;
  for (const auto& [name, value] : Internals::values(options)) set_option(parsed, name, value);
  return parsed;
}

}  // namespace gradfold
