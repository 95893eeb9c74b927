// Options that give each feature a number.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "options/fit_spec.h"
#include "table/schema.h"

namespace gradfold {

// The feature that an option names, or nothing for an empty column that a wide sparse table has
// lost. `names` are the schema's.
std::optional<size_t> named_feature(const Schema& schema, const std::vector<std::string>& names,
                                    std::string_view name, std::string_view option);

struct FeatureList {
  std::string_view option;
  std::string_view example;  // of a pair, for errors
  std::string_view rule;     // what `allows` asks of a number, in words
  bool (*allows)(double number);

  // Reads a number for each feature, or pairs such as name:number, which leave the other features
  // at `usual`. A plain list may also count the lost columns.
  std::vector<double> read(const TextList& items, const Schema& schema, double usual) const;
};

}  // namespace gradfold
