// The options as typed data. The front ends parse them once, and everything else reads fields.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gradfold/ops.h"

namespace gradfold {

using TextList = std::vector<std::string>;

inline constexpr std::nullopt_t kNoDefault = std::nullopt;

// One option's value, which reads as a T. Until it is assigned it holds the default, or else T{}.
template <class T>
class Setting {
 public:
  explicit Setting(std::nullopt_t) {}
  explicit Setting(T fallback) : value_(std::move(fallback)), has_value_(true) {}

  Setting& operator=(T value) {
    value_ = std::move(value);
    has_value_ = is_set_ = true;
    return *this;
  }
  void set_if_unset(T value) {
    if (!is_set_) *this = std::move(value);
  }

  bool is_set() const { return is_set_; }
  bool has_value() const { return has_value_; }  // set, or by default
  T value_or(T other) const { return has_value_ ? value_ : other; }
  operator const T&() const { return value_; }
  const T& operator*() const { return value_; }
  const T* operator->() const { return &value_; }

 private:
  T value_{};
  bool has_value_ = false;
  bool is_set_ = false;
};

#define CHOICES(Type, ...) enum class Type { __VA_ARGS__ };
#define GROUP(Type, member) struct Type {
#define OPTION(Type, name, fallback, ...) Setting<Type> name{fallback};
// clang-format off
#define END_GROUP };
// clang-format on
#include "options/declarations.inc"

struct FitSpec {
  ColumnSpec columns;
  ReadingSpec reading;
  SourceSpec sources;
  LossSpec loss;
  TrainingSpec training;
  TreeSpec trees;
  NetSpec net;
  ChessSpec chess;
  FilterSpec filters;
  OutputSpec outputs;
};

// What is being trained, as bits.
enum Family : unsigned { kTrees = 1, kNets = 2, kChessNets = 4 };
inline constexpr unsigned kAllNets = kNets | kChessNets;

// Throws if an option is set that means nothing to this family.
void check_family(const FitSpec& options, Family family);

// What a model file stores: the options that shape this family's models, with defaults filled in.
FitSpec stored_options(const FitSpec& options, Family family);

// `options`, with whatever `defaults` sets besides.
FitSpec with_defaults(FitSpec options, const FitSpec& defaults);

// The options that are set, by name, as text that parses to the same.
std::map<std::string, std::string> options_as_text(const FitSpec& options);

// The columns that init_score names, where "none" names none.
TextList offset_names(const ColumnSpec& columns);

}  // namespace gradfold
