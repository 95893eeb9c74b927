#include "report/columns.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/text.h"
#include "nets/graph/image_settings.h"
#include "report/html.h"
#include "table/dates.h"
#include "table/field_reader.h"
#include "table/table_access.h"

namespace gradfold {
namespace {

constexpr size_t kFewestRowsToJudge = 30;
constexpr size_t kFewestGroupRows = 4;
constexpr size_t kMostGroups = 2000;

// Returns the positions of the values in ascending order, with NaN last.
std::vector<uint32_t> order_of(std::span<const double> values) {
  std::vector<uint32_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
    return std::isnan(values[b]) ? !std::isnan(values[a]) : values[a] < values[b];
  });
  return order;
}

// Measures how much the target varies. It uses ranks, so that a few huge values do not decide.
class Variation {
 public:
  Variation(const Targets& targets, size_t classes)
      : classes_(classes), values_(targets.column(0), targets.column(0) + targets.rows()) {
    const std::vector<uint32_t> order = order_of(values_);
    for (size_t first = 0, end = 0; classes == 0 && first < order.size(); first = end) {
      while (end < order.size() && targets.values[order[end]] == targets.values[order[first]])
        ++end;
      for (size_t at = first; at < end; ++at)
        values_[order[at]] = static_cast<double>(first + end) / 2;
    }
    overall_ = order.size() > 1 ? within(order) : 0;
  }

  // Groups the rows by `keys`, joining neighbours if they are numbers, and compares the variance
  // within the groups with that of all.
  std::optional<double> explained_by(std::span<const double> keys, bool are_numbers) const {
    if (keys.size() < kFewestRowsToJudge || !(overall_ > 0)) return std::nullopt;
    const std::vector<uint32_t> order = order_of(keys);
    const size_t fewest = are_numbers ? std::max(kFewestGroupRows, keys.size() / kMostGroups) : 1;
    const auto goes_on = [&](size_t first, size_t next) {
      return std::isnan(keys[order[next]])
                 ? std::isnan(keys[order[first]])
                 : keys[order[next]] == keys[order[next - 1]] || next - first < fewest;
    };
    double left = 0;
    for (size_t first = 0, end = 1; first < order.size(); first = end++) {
      while (end < order.size() && goes_on(first, end)) ++end;
      left += static_cast<double>(end - first) *
              (end - first > 1 ? within(std::span(order).subspan(first, end - first)) : overall_);
    }
    return std::max(0.0, 1 - left / (static_cast<double>(keys.size()) * overall_));
  }

 private:
  // Returns the rows' unbiased variance, so that small groups explain nothing by chance.
  double within(std::span<const uint32_t> rows) const {
    const auto count = static_cast<double>(rows.size());
    double sum = 0;
    double squares = 0;
    std::vector<double> counts(classes_);
    for (const uint32_t row : rows) {
      sum += values_[row];
      squares += classes_ > 0 ? 2 * counts[static_cast<size_t>(values_[row])]++ + 1
                              : values_[row] * values_[row];
    }
    return (classes_ > 0 ? count - squares / count : squares - sum * sum / count) / (count - 1);
  }

  size_t classes_;
  std::vector<double> values_;
  double overall_ = 0;
};

std::string describe_numbers(FieldType type, std::vector<double>& values) {
  if (values.empty()) return "";
  if (type == FieldType::kBoolean)
    return html::percent(static_cast<double>(std::ranges::count(values, 1)) /
                         static_cast<double>(values.size())) +
           " true";
  const auto spell = type == FieldType::kTimestamp ? format_timestamp : html::number;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return fmt::format("{} to {}, median {}", spell(std::ranges::min(values)),
                     spell(std::ranges::max(values)), spell(*middle));
}

ColumnSummary summarise(const Table& table, size_t index, const Field& field, const RowSet& sample,
                        const Variation& variation) {
  ColumnSummary summary{field.name, field.type};
  if (field.type == FieldType::kImage) summary.values = describe(field.shape);
  if (field.type == FieldType::kBag) summary.values = count_of(field.labels.size(), "item");
  if (field.type > FieldType::kCategory) return summary;
  const Column& column = column_at(table, index);
  const RowSet all(table.rows());
  const bool labelled = field.type == FieldType::kCategory;
  // A category is read as it stands, since the model takes a rare one for missing.
  const auto read = [&](const RowSet& rows) {
    std::vector<double> values(rows.size());
    labelled ? rows.read(column, 0, values)
             : FieldReader(table, index, field).read(rows, 0, values);
    return values;
  };
  summary.explains = variation.explained_by(read(sample), !labelled);
  std::vector<double> values = read(all);
  summary.missing = std::erase_if(values, [](double value) { return std::isnan(value); });
  if (!labelled) {
    summary.values = describe_numbers(field.type, values);
  } else if (const auto counts = count_labels(column, all); !counts.empty()) {
    const auto& [label, count] =
        *std::ranges::max_element(counts, {}, &std::pair<std::string, size_t>::second);
    // The page names no label that the model does not hold.
    summary.values =
        fmt::format("{} distinct, the commonest in {}", counts.size(), count_of(count, "row"));
    if (std::ranges::count(field.labels, label) > 0)
      summary.values =
          fmt::format("{} distinct, most often {} ({})", counts.size(), quote(label), count);
  }
  return summary;
}

}  // namespace

std::vector<ColumnSummary> summarise_columns(const Context& context, const ModelState& model,
                                             const Table& table,
                                             const std::vector<size_t>& features,
                                             const LabelledSample& sample) {
  const std::vector<size_t> columns =
      match_columns(model.schema, table.names(), describe_table(table), sample.set_aside);
  const Variation variation(sample.targets, model.schema.target.labels.size());
  std::vector<ColumnSummary> summaries(features.size());
  for_each_task(context, features.size(), [&](size_t index, size_t) {
    summaries[index] = summarise(table, columns[features[index]],
                                 model.schema.features[features[index]], sample.rows, variation);
  });
  return summaries;
}

}  // namespace gradfold
