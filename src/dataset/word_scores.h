// Linear models of the target on the hashed words of a column of text.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "dataset/targets.h"

namespace gradfold {

// Whether the column's values are phrases, too many of them distinct to be categories.
bool holds_text(const LabelCounts& counts);

// The commonest buckets among those in several distinct texts, or null if there are none.
std::shared_ptr<const Vocabulary> choose_vocabulary(const LabelCounts& counts);

struct WordScores {
  std::vector<double> weights;  // as Derived::by_code
  // By row of every worker: its score from weights that were fitted without it, or its group.
  std::vector<double> own;
};

// Fits `count` models to the set's rows, where target_of(model, row) is of every worker's rows.
// Targets that `are_classes` are 0 or 1.
std::vector<WordScores> fit_word_scores(const LabelledRows& set, const Column& column,
                                        const Vocabulary& vocabulary, size_t count,
                                        const std::function<double(size_t, size_t)>& target_of,
                                        bool are_classes);

}  // namespace gradfold
