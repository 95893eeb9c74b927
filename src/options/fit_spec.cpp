// Joins each declaration to its field, and with that works on all the fields at once.
#include "options/fit_spec.h"

#include <algorithm>
#include <type_traits>

#include "core/fail.h"
#include "core/internals.h"
#include "core/text.h"
#include "options/declarations.h"

namespace gradfold {
namespace {

template <class T>
Options::Value to_value(const T& value, std::string_view choices) {
  if constexpr (std::is_enum_v<T>) {
    return split(choices, ' ')[static_cast<size_t>(value)];
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else {
    return value;
  }
}

template <class T>
T from_value(const Options::Value& value, std::string_view choices) {
  const auto& held = Internals::held(value);
  if constexpr (std::is_enum_v<T>) {
    const TextList names = split(choices, ' ');
    return static_cast<T>(std::ranges::find(names, std::get<std::string>(held)) - names.begin());
  } else if constexpr (std::is_same_v<T, bool>) {
    return std::get<std::string>(held) == "true";
  } else {
    return static_cast<T>(std::get<std::conditional_t<std::is_integral_v<T>, int64_t, T>>(held));
  }
}

template <class T, auto kGroup, auto kField>
constexpr DeclaredOption declare(std::string_view name, std::string_view group, Declaration given) {
  using enum OptionType;
  return {given,
          name,
          group,
          std::is_same_v<T, bool>       ? kFlag
          : std::is_integral_v<T>       ? kInteger
          : std::is_floating_point_v<T> ? kReal
          : std::is_same_v<T, TextList> ? kList
                                        : kText,
          [](const FitSpec& options) { return (options.*kGroup.*kField).is_set(); },
          [](const FitSpec& options) { return (options.*kGroup.*kField).has_value(); },
          [](const FitSpec& options, std::string_view choices) {
            return to_value<T>(options.*kGroup.*kField, choices);
          },
          [](FitSpec& options, const Options::Value& value, std::string_view choices) {
            options.*kGroup.*kField = from_value<T>(value, choices);
          }};
}

std::vector<DeclaredOption> list_options() {
  using enum OptionScope;
  constexpr unsigned kTables = kTrees | kNets;
  constexpr unsigned kAll = kTrees | kAllNets;
  constexpr double kLargestInt = std::numeric_limits<int32_t>::max();
  std::vector<DeclaredOption> all;
#define CHOICES(...)
#define GROUP(Type, member)                   \
  {                                           \
    using Group = Type;                       \
    constexpr auto kGroup = &FitSpec::member; \
    const std::string_view group = #member;
#define OPTION(Type, name, fallback, ...) \
  all.push_back(declare<Type, kGroup, &Group::name>(#name, group, {__VA_ARGS__}));
#define END_GROUP }
#include "options/declarations.inc"
  return all;
}

}  // namespace

std::span<const DeclaredOption> declared_options() {
  static const std::vector<DeclaredOption> all = list_options();
  return all;
}

void check_family(const FitSpec& options, Family family) {
  const TextList of_nets{"", "regression", "binary", "multiclass", "classification", "sigmoid_mse"};
  if (family != kTrees && std::ranges::count(of_nets, *options.loss.objective) == 0)
    fail_usage("the objective {} is for trees; a network takes regression, binary or multiclass",
               *options.loss.objective);
  for (const DeclaredOption& option : declared_options()) {
    if (!option.is_set(options) || (option.families & family) != 0) continue;
    if (family == kTrees)
      fail_usage("{} is an option of networks; choose one with net (--net)", option.name);
    fail_usage("{} is an option of {}, and does not apply to this network; leave it out",
               option.name,
               option.families == kTrees       ? "trees"
               : option.families == kChessNets ? "chess nets"
                                               : "tables");
  }
}

FitSpec with_defaults(FitSpec options, const FitSpec& defaults) {
  for (const DeclaredOption& option : declared_options()) {
    if (option.is_set(defaults) && !option.is_set(options)) option.copy(defaults, options);
  }
  return options;
}

FitSpec stored_options(const FitSpec& options, Family family) {
  FitSpec stored;
  for (const DeclaredOption& option : declared_options()) {
    if (option.scope == OptionScope::kModel && (option.families & family) != 0 &&
        option.has_value(options))
      option.copy(options, stored);
  }
  return stored;
}

std::map<std::string, std::string> options_as_text(const FitSpec& options) {
  std::map<std::string, std::string> texts;
  for (const DeclaredOption& option : declared_options()) {
    if (option.is_set(options)) texts.emplace(option.name, option.text_in(options));
  }
  return texts;
}

TextList offset_names(const ColumnSpec& columns) {
  return *columns.init_score == TextList{"none"} ? TextList() : *columns.init_score;
}

}  // namespace gradfold
