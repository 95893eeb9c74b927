#pragma once

#include <cstdint>
#include <optional>

namespace gradfold {

// The numbers from `low` to `high`, inclusive.
struct Interval {
  double low = 0;
  double high = 0;

  bool holds(double value) const { return value >= low && value <= high; }
  bool operator==(const Interval&) const = default;
};

// LightGBM reads any value within this of zero as zero.
inline constexpr double kLightgbmZero = 1e-35F;

enum class Library : uint8_t { kNone, kLightgbm, kXgboost };

// Where the library that trained an imported model reads a feature otherwise than Gradfold does.
struct ForeignRules {
  // If set, a matrix holds this library's codes, which are truncated to whole numbers. To XGBoost,
  // an entry that a sparse matrix does not store is missing, and an unknown code is not.
  Library library = Library::kNone;
  // A value outside the labels is missing. If false it has the code labels.size().
  bool unseen_is_missing = true;
  // No label is a number, so any column of numbers holds codes.
  bool numbers_are_codes = false;
  // The file had no labels, so the labels here are the library's codes.
  bool labels_are_codes = false;
  // With no labels, the library reads a pandas categorical by the frame's own codes.
  bool takes_frame_codes = false;
  // LightGBM's file does not say whose labels these are, so a frame may show them to be another's.
  bool labels_may_move = false;
  std::optional<uint32_t> empty_label = {};  // the code of the empty text, if that is a category
  std::optional<Interval> missing = {};      // values or codes that mean missing

  bool operator==(const ForeignRules&) const = default;
};

}  // namespace gradfold
