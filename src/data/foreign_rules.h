#pragma once

namespace gradfold {

// Where the library that trained an imported model reads a feature otherwise than Gradfold does.
struct ForeignRules {
  // A value outside the labels is missing. If false it has the code labels.size().
  bool unseen_is_missing = true;
  // If no label is a number, a column of numbers holds codes.
  bool numbers_are_codes = false;

  bool operator==(const ForeignRules&) const = default;
};

}  // namespace gradfold
