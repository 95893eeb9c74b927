// Tells the words that mean missing from labels that are spelled the same, as Namibia's NA is.
#pragma once

#include <string>
#include <vector>

#include "io/csv/csv_columns.h"

namespace gradfold {

struct MissingWords {
  std::vector<std::string> listed;  // always missing
  std::vector<std::string> spared;  // never missing, unless they are listed
  char decimal = '.';
};

// Takes the words that mean missing out of a column's labels. If a model's labels are `known`, they
// tell which words are real labels. Otherwise the column's other labels do. A doubt in a target is
// an error, since its rows would be lost.
void drop_missing_words(RawColumn& column, const std::string& name, const MissingWords& words,
                        const std::vector<std::string>* known, bool is_target);

}  // namespace gradfold
