#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "dataset/targets.h"
#include "dataset/word_scores.h"
#include "table/field_reader.h"

namespace gradfold {

// The models of words that one fit has made, by the hash of their rows and column. Several runs
// train on the same rows, and may do so at once.
struct WordScoreStore {
  std::mutex mutex;
  std::map<uint64_t, std::vector<WordScores>> kept;
};

// The derived features that depend on the target. For each category of a feature with lookups: its
// fraction of the rows, and then smoothed means of the target, or of each of its first few classes
// or columns. For a text: scores of its words for the same.
class TargetStatistics {
 public:
  TargetStatistics(const Schema& schema, const LabelledRows& set, uint64_t seed,
                   WordScoreStore& store);

  const std::vector<Derived>& derived() const { return derived_; }

  // Points the readers of derived features at these statistics. In their `own_table`, a row that
  // they came from never sees its own target, or its group's: a mean is of the rows whose turns
  // come before its own.
  void attach(std::vector<FieldReader>& readers, bool own_table) const;

 private:
  void look_up(const Schema& schema, const LabelledRows& set, uint64_t seed, Range derived,
               const FieldReader& reader);
  void score_words(const Schema& schema, const LabelledRows& set, Range derived,
                   WordScoreStore& store);
  void keep_own_values(const LabelledRows& set, size_t derived, const std::vector<double>& all);

  std::vector<Derived> derived_;
  std::vector<uint32_t> order_;  // of rows or groups, shuffled again for each feature
  std::vector<std::vector<double>> own_values_;  // (derived features, the table's rows); or empty
};

}  // namespace gradfold
