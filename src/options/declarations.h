// The options by name, for whatever parses or lists them. They are declared in declarations.inc.
#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "gradfold/options.h"
#include "options/fit_spec.h"

namespace gradfold {

enum class OptionType { kInteger, kReal, kText, kList, kFlag };

enum class OptionScope {
  kModel,  // shapes the model, and is stored in its file
  kData,   // says how to read a table; what it decides is stored as the schema
  kRun,    // never changes a result, and is never stored
};

struct Declaration {
  OptionScope scope = OptionScope::kModel;
  unsigned families = kTrees;
  double low = 0;
  double high = std::numeric_limits<double>::max();
  bool above_low = false;         // `low` itself is out of range
  std::string_view choices = {};  // space-separated; "a=b" makes a another name for b
  std::string_view alias = {};
  bool is_size = false;          // a number of bytes, which may be written as 2G
  std::string_view python = {};  // the annotation, if Python takes more than the plain type
  std::string_view help = {};
};

// A declaration, with what follows from its field in FitSpec.
struct DeclaredOption : Declaration {
  std::string_view name;
  std::string_view group;  // the member of FitSpec that holds it
  OptionType type;
  bool (*is_set)(const FitSpec& options);
  bool (*has_value)(const FitSpec& options);
  Options::Value (*get)(const FitSpec& options, std::string_view choices);
  void (*put)(FitSpec& options, const Options::Value& checked, std::string_view choices);

  void copy(const FitSpec& from, FitSpec& to) const { put(to, get(from, choices), choices); }
  std::string text_in(const FitSpec& options) const;
  std::string default_text() const;  // empty if there is none
};

std::span<const DeclaredOption> declared_options();

// By name or alias. An unknown name is an error that suggests the nearest.
const DeclaredOption& find_option(std::string_view name);

// What the option accepts, as in "a whole number from 2 to 65535".
std::string describe_values(const DeclaredOption& option);

FitSpec parse_options(const Options& options);
// Throws unless the option exists and takes this value.
void set_option(FitSpec& options, std::string_view name, const Options::Value& value);

// A value as text that reads back as the same.
std::string value_as_text(const Options::Value& value);

}  // namespace gradfold
