// An imported model reads a categorical feature as the library that trained it would.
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
  double stray_;                                   // the result for an unknown code
  std::vector<std::pair<double, double>> places_;  // sorted: (the library's code, Gradfold's)
};

// What each of a column's labels reads as.
struct LabelReading {
  std::vector<double> values;
  std::vector<bool> refused;
  std::string way_out = {};  // ends the error for a refused label
};

// `listed` is the feature whose labels give the column its codes, or null if there is none.
LabelReading read_imported_labels(const Column& column, const Field& field, const Field* listed);

// The field's labels. Blank ones are filled in from a pandas categorical that agrees on the rest.
std::vector<std::string> recalled_labels(const Field& field, const Column& column);

// For each feature, the field whose labels give its column codes, or null. LightGBM hands its lists
// of labels to a frame's categoricals in order, which settles any that its file left unclear.
std::vector<const Field*> listed_fields(const std::vector<Field>& features,
                                        const std::vector<const Column*>& columns);

}  // namespace gradfold
