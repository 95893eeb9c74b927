// How an imported model takes a categorical feature, which is as its own library would.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "table/column.h"
#include "table/schema.h"

namespace gradfold {

// Turns the numbers that the library would be given into those that the trees here test.
class ImportedCodes {
 public:
  explicit ImportedCodes(const Field& field);

  double operator()(double given) const;

  // The fewest categories that the training data can have had, for a feature without labels.
  size_t fewest_levels() const;

 private:
  ForeignRules rules_;
  bool is_categorical_;
  double labels_;
  double stray_;                                   // for a number that is no code
  std::vector<std::pair<double, double>> places_;  // sorted: the library's code, and the one here
};

// What each of a column's labels reads as.
struct LabelReading {
  std::vector<double> values;
  std::vector<bool> refused;
  std::string way_out = {};  // ends the error for one that is refused
};

// `listed` is the feature whose labels give the column its codes, or null if there is none.
LabelReading read_imported_labels(const Column& column, const Field& field, const Field* listed);

// The field's labels, with those that it forgot taken from a pandas categorical whose own list
// agrees with the rest.
std::vector<std::string> recalled_labels(const Field& field, const Column& column);

// `listed` for each feature, given the column that holds it. LightGBM hands its lists of labels to
// a frame's categoricals in order, which settles whose they are where its file did not.
std::vector<const Field*> listed_fields(const std::vector<Field>& features,
                                        const std::vector<const Column*>& columns);

}  // namespace gradfold
