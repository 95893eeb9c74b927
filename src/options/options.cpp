#include "gradfold/options.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/fail.h"
#include "core/internals.h"
#include "core/text.h"
#include "options/option_specs.h"

namespace gradfold {
namespace {

using Value = Options::Value;
using List = std::vector<std::string>;

template <class T>
const T* held_as(const Value& value) {
  return std::get_if<T>(&Internals::held(value));
}

[[noreturn]] void refuse(const OptionSpec& spec, const std::string& text) {
  fail_usage("{} must be {}; got {}", spec.name, describe_values(spec), quote(text));
}

void check_range(const OptionSpec& spec, std::optional<double> number, const std::string& text) {
  if (!number || !(*number >= spec.low && *number <= spec.high) ||
      (spec.above_low && *number == spec.low)) {
    refuse(spec, text);
  }
}

std::string checked_choice(const OptionSpec& spec, const std::string& text) {
  if (spec.choices.empty()) return text;
  for (const std::string& choice : split(spec.choices, ' ')) {
    const List names = split(choice, '=');
    if (names.front() == lower_case(text)) return names.back();
  }
  refuse(spec, text);
}

// The value in the option's own type.
Value checked(const OptionSpec& spec, const Value& value) {
  const std::string text = value_as_text(value);
  switch (spec.type) {
    case OptionType::kInteger: {
      const std::optional<int64_t> whole = parse_integer(text);
      if (!whole) refuse(spec, text);
      check_range(spec, static_cast<double>(*whole), text);
      return *whole;
    }
    case OptionType::kReal:
      check_range(spec, parse_number(text), text);
      return *parse_number(text);
    case OptionType::kFlag: {
      const std::string word = lower_case(text);
      if (word == "true" || word == "yes" || word == "1") return "true";
      if (word == "false" || word == "no" || word == "0") return "false";
      refuse(spec, text);
    }
    case OptionType::kText:
      return checked_choice(spec, text);
    case OptionType::kList:
      break;
  }
  List items = held_as<List>(value) != nullptr ? *held_as<List>(value) : split(text, ',');
  for (std::string& item : items) item = checked_choice(spec, item);
  return items;
}

template <class T>
T get(const Options& options, std::string_view name) {
  const auto& values = Internals::values(options);
  if (const auto found = values.find(name); found != values.end()) {
    return std::get<T>(Internals::held(found->second));
  }
  const OptionSpec& spec = find_option(name);
  if (spec.fallback.empty()) return T{};
  const Value fallback = checked(spec, std::string(spec.fallback));
  return std::get<T>(Internals::held(fallback));
}

}  // namespace

std::string value_as_text(const Value& value) {
  if (const auto* whole = held_as<int64_t>(value)) return std::to_string(*whole);
  if (const auto* real = held_as<double>(value)) return format_number(*real);
  if (const auto* list = held_as<List>(value)) return join(*list, ",");
  return *held_as<std::string>(value);
}

Options::Options(std::initializer_list<std::pair<std::string, Value>> settings) {
  for (const auto& [name, value] : settings) set(name, value);
}

Options& Options::set(const std::string& name, const Value& value) {
  const OptionSpec& spec = find_option(name);
  values_.insert_or_assign(std::string(spec.name), checked(spec, value));
  return *this;
}

const OptionSpec& find_option(std::string_view name) {
  for (const OptionSpec& spec : option_specs()) {
    if (spec.name == name || (!name.empty() && spec.alias == name)) return spec;
  }
  List known;
  for (const OptionSpec& spec : option_specs()) known.emplace_back(spec.name);
  fail_usage("unknown option {}; {}", quote(name), suggest(name, known));
}

std::string describe_values(const OptionSpec& spec) {
  if (!spec.choices.empty()) {
    List names = split(spec.choices, ' ');
    std::erase_if(names,
                  [](const std::string& name) { return name.find('=') != std::string::npos; });
    return (spec.type == OptionType::kList ? "any of " : "one of ") + join(names, ", ");
  }
  if (spec.type == OptionType::kText) return "text";
  if (spec.type == OptionType::kFlag) return "true or false";
  if (spec.type == OptionType::kList) return "a comma-separated list";
  const bool bounded = spec.high < std::numeric_limits<int32_t>::max();
  return fmt::format("a {}number {} {}{}", spec.type == OptionType::kInteger ? "whole " : "",
                     spec.above_low ? "above" : "from", spec.low,
                     bounded ? fmt::format(" up to {}", spec.high) : std::string());
}

bool is_set(const Options& options, std::string_view name) {
  return Internals::values(options).contains(name);
}

int64_t get_integer(const Options& options, std::string_view name) {
  return get<int64_t>(options, name);
}

bool get_flag(const Options& options, std::string_view name) {
  return get<std::string>(options, name) == "true";
}

double get_real(const Options& options, std::string_view name) {
  return get<double>(options, name);
}

size_t get_bytes(const Options& options, std::string_view name) {
  return is_set(options, name) ? parse_bytes(get_text(options, name), name) : 0;
}

std::string get_text(const Options& options, std::string_view name) {
  return get<std::string>(options, name);
}

List get_list(const Options& options, std::string_view name) { return get<List>(options, name); }

void check_family(const Options& options, Family family) {
  const std::string objective = get_text(options, "objective");
  const List of_nets{"", "regression", "binary", "multiclass", "classification", "sigmoid_mse"};
  if (family != kTrees && std::find(of_nets.begin(), of_nets.end(), objective) == of_nets.end())
    fail_usage("the objective {} is for trees; a network takes regression, binary or multiclass",
               objective);
  for (const auto& [name, value] : Internals::values(options)) {
    const unsigned families = find_option(name).families;
    if ((families & family) != 0) continue;
    if (family == kTrees)
      fail_usage("{} is an option of networks; choose one with net (--net)", name);
    fail_usage("{} is an option of {}, and does not apply to this network; leave it out", name,
               families == kTrees       ? "trees"
               : families == kChessNets ? "chess nets"
                                        : "tables");
  }
}

Options with_defaults(Options options, const Options& defaults) {
  Internals::values(options).insert(Internals::values(defaults).begin(),
                                    Internals::values(defaults).end());
  return options;
}

Options resolved_model_options(const Options& options, Family family) {
  Options resolved;
  for (const OptionSpec& spec : option_specs()) {
    if (spec.scope != OptionScope::kModel || (spec.families & family) == 0) continue;
    const std::string name(spec.name);
    if (is_set(options, name)) {
      resolved.set(name, Internals::values(options).at(name));
    } else if (!spec.fallback.empty()) {
      resolved.set(name, std::string(spec.fallback));
    }
  }
  return resolved;
}

std::map<std::string, std::string> options_as_text(const Options& options) {
  std::map<std::string, std::string> texts;
  for (const auto& [name, value] : Internals::values(options)) texts[name] = value_as_text(value);
  return texts;
}

}  // namespace gradfold
