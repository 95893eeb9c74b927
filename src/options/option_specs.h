// Every option is declared once, in option_specs.cpp. The command's flags, the checks on values
// from C++ and Python, and docs/options.md all come from there.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gradfold/options.h"

namespace gradfold {

enum class OptionType { kInteger, kReal, kText, kList, kFlag };

enum class OptionScope {
  kModel,  // shapes the model, and is stored in its file
  kData,   // says how to read a table; what it decides is stored as the schema
  kRun,    // never changes a result, and is never stored
};

// What is being trained, as bits.
enum Family : unsigned { kTrees = 1, kNets = 2, kChessNets = 4 };
inline constexpr unsigned kAllNets = kNets | kChessNets;

struct OptionSpec {
  std::string_view name;
  OptionType type = OptionType::kText;
  OptionScope scope = OptionScope::kModel;
  unsigned families = kTrees;
  std::string_view fallback = {};  // the default; empty where it is inferred or absent
  double low = 0;
  double high = std::numeric_limits<double>::max();
  bool above_low = false;         // `low` itself is out of range
  std::string_view choices = {};  // space-separated; "a=b" makes a another name for b
  std::string_view alias = {};
  std::string_view help = {};
};

std::span<const OptionSpec> option_specs();

// By name or alias. An unknown name is an error that suggests the nearest.
const OptionSpec& find_option(std::string_view name);

// What the option accepts, as in "a whole number from 2 to 65535".
std::string describe_values(const OptionSpec& spec);

bool is_set(const Options& options, std::string_view name);

// The value that was set, or else the default.
int64_t get_integer(const Options& options, std::string_view name);
bool get_flag(const Options& options, std::string_view name);
double get_real(const Options& options, std::string_view name);
// A size such as 2G; 0 if it is unset.
size_t get_bytes(const Options& options, std::string_view name);
std::string get_text(const Options& options, std::string_view name);
std::vector<std::string> get_list(const Options& options, std::string_view name);

// Throws if an option is set that means nothing to this family.
void check_family(const Options& options, Family family);

// The family's model options alone, with defaults filled in: what a model file stores.
Options resolved_model_options(const Options& options, Family family);

// `options`, with whatever `defaults` sets besides.
Options with_defaults(Options options, const Options& defaults);

// A value as text that reads back as the same.
std::string value_as_text(const Options::Value& value);

// The options that are set, as text that Options::set reads back.
std::map<std::string, std::string> options_as_text(const Options& options);

}  // namespace gradfold
