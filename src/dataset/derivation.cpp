#include "dataset/derivation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/text.h"
#include "dataset/description.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kMostPlainCategories = 32;
constexpr size_t kMostLookedUp = size_t{1} << 20;
constexpr size_t kMostMeans = 8;
constexpr double kPriorRows = 5;  // the overall mean counts as this many rows
constexpr double kDay = 86400;

std::vector<double> present_values(const FieldReader& reader, const LabelledRows& set) {
  std::vector<double> values(set.rows.size());
  reader.read(set.rows, 0, values);
  values = set.targets.workers.pool(std::move(values));
  std::erase_if(values, [](double value) { return std::isnan(value); });
  kernels::sort_values(values);
  return values;
}

// "id", "user_id", "RowID", "index", "Unnamed: 0" and the like.
bool is_identifier_name(const std::string& name) {
  const std::string lower = lower_case(name);
  for (const char* word :
       {"id", "index", "idx", "key", "rowname", "rownames", "row", "unnamed: 0"}) {
    if (!lower.ends_with(word)) continue;
    const size_t at = lower.size() - std::string_view(word).size();
    const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
    if (at == 0 || !is_lower(lower[at - 1]) || (is_lower(name[at - 1]) && !is_lower(name[at])))
      return true;
  }
  return false;
}

bool numbers_the_rows(Field field, size_t column, const LabelledRows& set) {
  if (field.type != FieldType::kNumber || !is_identifier_name(field.name)) return false;
  field.foreign.missing.reset();  // rows may count from 0, even under zero_as_missing
  const std::vector<double> values = present_values({*set.table, column, field}, set);
  return values.size() == set.targets.all_rows() &&
         std::adjacent_find(values.begin(), values.end()) == values.end() &&
         std::all_of(values.begin(), values.end(),
                     [](double value) { return value == std::floor(value); });
}

// The calendar parts whose cycle the times span more than once; within one cycle a part adds
// nothing.
std::vector<Derived::Kind> calendar_parts(const std::vector<double>& times) {
  using enum Derived::Kind;
  std::vector<Derived::Kind> parts;
  if (times.empty()) return parts;
  for (const auto& [kind, days] :
       {std::pair(kHour, 1), {kWeekday, 7}, {kDayOfMonth, 62}, {kDayOfYear, 366}, {kMonth, 366}}) {
    const Derived part{0, kind};
    const auto differs = [&](double time) { return part.of(time) != part.of(times.front()); };
    if (times.back() - times.front() > days * kDay &&
        std::any_of(times.begin(), times.end(), differs))
      parts.push_back(kind);
  }
  return parts;
}

size_t mean_count(const Schema& schema, const Targets& targets) {
  const size_t classes = schema.target.labels.size();
  return std::min(classes > 2 ? classes : targets.columns, kMostMeans);
}

}  // namespace

std::vector<bool> derive_features(const Context& context, const LabelledRows& set,
                                  const std::vector<FeatureColumn>& features,
                                  const std::vector<int8_t>& monotone, Schema& schema) {
  std::vector<bool> unused(schema.features.size());
  const size_t lookups = 1 + mean_count(schema, set.targets);
  std::vector<std::string> ignored;
  std::vector<std::string> dated;
  std::vector<std::string> looked_up;
  for (size_t feature = 0; feature < unused.size(); ++feature) {
    Field& field = schema.features[feature];
    const size_t column = features[feature].index;
    const bool has_room = schema.derived.size() + kMostMeans + 1 <= kMostDerived;
    if (field.is_categorical()) {
      std::vector<std::string> repeated = frequent_labels(column_at(*set.table, column), set.rows,
                                                          2, kMostLookedUp, set.targets.workers);
      if (repeated.empty() &&
          (unused.size() > 1 || set.targets.all_rows() >= kFewestRowsToHoldOut)) {
        unused[feature] = true;
        field.labels.clear();
        ignored.push_back(quote(field.name));
      } else if (repeated.size() > kMostPlainCategories && has_room) {
        unused[feature] = true;
        field.labels = std::move(repeated);
        schema.derived.insert(schema.derived.end(), lookups, {feature});
        looked_up.push_back(quote(field.name));
      }
      continue;
    }
    if (!monotone.empty() && monotone[feature] != 0) continue;
    const FieldReader reader(*set.table, column, field);
    if (field.type == FieldType::kTimestamp && has_room) {
      const std::vector<Derived::Kind> parts = calendar_parts(present_values(reader, set));
      for (const Derived::Kind kind : parts) schema.derived.push_back({feature, kind});
      if (!parts.empty()) dated.push_back(quote(field.name));
    } else if (unused.size() > 1 && set.targets.all_rows() >= kFewestRowsToHoldOut &&
               numbers_the_rows(field, column, set)) {
      unused[feature] = true;
      ignored.push_back(quote(field.name));
    }
  }
  for (const auto& [names, what] : {std::pair(&ignored, "ignoring the identifiers"),
                                    {&dated, "adding calendar features for"},
                                    {&looked_up, "using target statistics for"}}) {
    if (!names->empty())
      note(context,
           fmt::format("{} {} (derive_features turns this off)", what, join(*names, ", ")));
  }
  return unused;
}

TargetStatistics::TargetStatistics(const Schema& schema, const LabelledRows& set, uint64_t seed)
    : derived_(schema.derived), own_values_(derived_.size()) {
  const Targets& targets = set.targets.whole();
  const Workers& workers = set.targets.workers;
  const size_t rows = targets.rows();
  const std::vector<FieldReader> readers =
      feature_readers(*set.table, schema, set.columns.indices());
  const double mean_weight = targets.mean_weight();
  std::vector<uint32_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> codes;
  const auto entry_of = [&](size_t row) {
    return std::isnan(codes[row]) ? 0 : static_cast<size_t>(codes[row]) + 1;
  };
  for (size_t first = 0; first < derived_.size(); ++first) {
    if (derived_[first].kind != Derived::Kind::kLookup) continue;
    const size_t source = derived_[first].source;
    const size_t entries = schema.features[source].labels.size() + 1;
    codes.resize(set.rows.size());
    readers[source].read(set.rows, 0, codes);
    codes = workers.gather(codes);
    shuffle(std::span(order), Random(seed, Purpose::kStatistics, source));
    std::vector<double>& fractions = derived_[first].by_code = std::vector<double>(entries);
    for (size_t row = 0; row < rows; ++row) ++fractions[entry_of(row)];
    for (double& part : fractions) part /= static_cast<double>(rows);

    for (size_t k = 0; k < mean_count(schema, targets); ++k) {
      const double* values = targets.column(k);
      const auto target_of = [&, by_class = schema.target.labels.size() > 2](size_t row) {
        return by_class ? (values[row] == static_cast<double>(k) ? 1 : 0) : values[row];
      };
      double total = 0;
      for (size_t row = 0; row < rows; ++row) total += targets.weight(row) * target_of(row);
      std::vector<double> sums(entries, kPriorRows * total / static_cast<double>(rows));
      std::vector<double> weights(entries, kPriorRows * mean_weight);
      std::vector<double> own(rows);
      for (const uint32_t row : order) {
        const size_t entry = entry_of(row);
        own[row] = sums[entry] / weights[entry];
        sums[entry] += targets.weight(row) * target_of(row);
        weights[entry] += targets.weight(row);
      }
      own = workers.keep_own(own);
      own_values_[++first].assign(set.table->rows(), kMissing);
      for (size_t row = 0; row < own.size(); ++row) own_values_[first][set.rows[row]] = own[row];
      for (size_t entry = 0; entry < entries; ++entry) sums[entry] /= weights[entry];
      derived_[first].by_code = std::move(sums);
    }
  }
}

void TargetStatistics::attach(std::vector<FieldReader>& readers, bool own_table) const {
  for (size_t index = 0; index < derived_.size(); ++index)
    readers[readers.size() - derived_.size() + index].derive(
        derived_[index], own_table ? own_values_[index].data() : nullptr);
}

}  // namespace gradfold
