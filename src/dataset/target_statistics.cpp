#include "dataset/target_statistics.h"

#include <cmath>

#include "core/hash.h"
#include "dataset/row_turns.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr double kPriorRows = 5;  // the overall mean counts as this many rows

// A row's value in one column of the targets or, of several classes, whether it is that one.
double target_part(const Schema& schema, const Targets& targets, size_t part, size_t row) {
  const double value = targets.column(part)[row];
  return schema.target.labels.size() <= 2 ? value : value == static_cast<double>(part) ? 1 : 0;
}

}  // namespace

TargetStatistics::TargetStatistics(const Schema& schema, const LabelledRows& set, uint64_t seed,
                                   WordScoreStore& store)
    : derived_(schema.derived), own_values_(derived_.size()) {
  const std::vector<FieldReader> readers =
      feature_readers(*set.table, schema, set.columns.indices());
  for (Range run; run.end < derived_.size(); run.begin = run.end) {
    const size_t source = derived_[run.begin].source;
    while (run.end < derived_.size() && derived_[run.end].source == source) ++run.end;
    const Derived::Kind kind = derived_[run.begin].kind;
    if (kind == Derived::Kind::kLookup) look_up(schema, set, seed, run, readers[source]);
    if (kind == Derived::Kind::kWords) score_words(schema, set, run, store);
  }
}

void TargetStatistics::look_up(const Schema& schema, const LabelledRows& set, uint64_t seed,
                               Range derived, const FieldReader& reader) {
  const Targets& targets = set.targets.whole();
  const size_t rows = targets.rows();
  const size_t source = derived_[derived.begin].source;
  const size_t entries = schema.features[source].labels.size() + 1;
  std::vector<double> codes(set.rows.size());
  reader.read(set.rows, 0, codes);
  codes = set.targets.workers.gather(codes);
  const auto entry_of = [&](size_t row) {
    return std::isnan(codes[row]) ? 0 : static_cast<size_t>(codes[row]) + 1;
  };
  std::vector<double>& fractions = derived_[derived.begin].by_code = std::vector<double>(entries);
  for (size_t row = 0; row < rows; ++row) ++fractions[entry_of(row)];
  for (double& part : fractions) part /= static_cast<double>(rows);

  const RowTurns turns(targets, Random(seed, Purpose::kStatistics, source), order_,
                       !schema.trains_as_version_1());
  for (size_t part = 0; part + 1 < derived.size(); ++part) {
    const auto weighted = [&](size_t row) {
      return targets.weight(row) * target_part(schema, targets, part, row);
    };
    double total = 0;
    for (size_t row = 0; row < rows; ++row) total += weighted(row);
    std::vector<double> sums(entries, kPriorRows * total / static_cast<double>(rows));
    std::vector<double> weights(entries, kPriorRows * targets.mean_weight());
    auto next = turns.telling.begin();
    const auto tell_before = [&](double turn) {
      for (; next != turns.telling.end() && turns.tells[*next] < turn; ++next) {
        sums[entry_of(*next)] += weighted(*next);
        weights[entry_of(*next)] += targets.weight(*next);
      }
    };
    std::vector<double> own(rows);
    for (const uint32_t row : turns.asking) {
      tell_before(turns.asks[row]);
      own[row] = sums[entry_of(row)] / weights[entry_of(row)];
    }
    tell_before(HUGE_VAL);
    for (size_t entry = 0; entry < entries; ++entry) sums[entry] /= weights[entry];
    derived_[derived.begin + 1 + part].by_code = std::move(sums);
    keep_own_values(set, derived.begin + 1 + part, own);
  }
}

void TargetStatistics::score_words(const Schema& schema, const LabelledRows& set, Range derived,
                                   WordScoreStore& store) {
  const size_t source = derived_[derived.begin].source;
  const Table& table = *set.table;
  const Targets& targets = set.targets.whole();
  const uint64_t key = set.targets.workers.sum(
      Hash().add(std::array{source, set.rows.size()}).add(set.rows.list()).value);
  std::unique_lock lock(store.mutex);
  auto found = store.kept.find(key);
  if (found == store.kept.end()) {
    lock.unlock();
    const size_t column =
        match_columns(schema, table.names(), describe_table(table), set.columns.indices())[source];
    std::vector<WordScores> fitted = fit_word_scores(
        set, column_at(table, column), *schema.features[source].vocabulary, derived.size(),
        [&](size_t part, size_t row) { return target_part(schema, targets, part, row); },
        !schema.target.labels.empty());
    lock.lock();
    found = store.kept.emplace(key, std::move(fitted)).first;
  }
  for (size_t part = 0; part < derived.size(); ++part) {
    derived_[derived.begin + part].by_code = found->second[part].weights;
    keep_own_values(set, derived.begin + part, found->second[part].own);
  }
}

void TargetStatistics::keep_own_values(const LabelledRows& set, size_t derived,
                                       const std::vector<double>& all) {
  const std::vector<double> own = set.targets.workers.keep_own(all);
  own_values_[derived].assign(set.table->rows(), kMissing);
  for (size_t row = 0; row < own.size(); ++row) own_values_[derived][set.rows[row]] = own[row];
}

void TargetStatistics::attach(std::vector<FieldReader>& readers, bool own_table) const {
  for (size_t index = 0; index < derived_.size(); ++index)
    readers[readers.size() - derived_.size() + index].derive(
        derived_[index], own_table ? own_values_[index].data() : nullptr);
}

}  // namespace gradfold
