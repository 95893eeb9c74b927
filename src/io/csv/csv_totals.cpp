#include "io/csv/csv_totals.h"

#include <algorithm>
#include <cmath>

#include "table/spellings.h"
#include "table/totals.h"

namespace gradfold {
namespace {

constexpr size_t kMostProbes = 8;
constexpr size_t kLabelsToJudgeBy = 8;

bool holds_amounts(const RawColumn& column, char decimal) {
  if (column.reading != Reading::kText) return column.reading == Reading::kInfer;
  const auto first =
      std::span(column.labels).first(std::min(column.labels.size(), kLabelsToJudgeBy));
  return std::ranges::any_of(
      first, [&](const std::string& label) { return parse_amount(label, decimal).has_value(); });
}

std::vector<double> read_amounts(const RawColumn& column, Range rows, char decimal) {
  std::vector<double> values(rows.size());
  if (values.empty()) return values;
  const bool is_text = column.reading == Reading::kText;
  Column("", is_text ? ColumnType::kText : ColumnType::kNumber, column.chunks, column.labels)
      .read(rows.begin, values);
  for (size_t row = 0; is_text && row < values.size(); ++row) {
    if (std::isnan(values[row])) continue;
    const auto amount = parse_amount(column.labels[static_cast<size_t>(values[row])], decimal);
    values[row] = amount ? amount->value : kMissing;
  }
  return values;
}

}  // namespace

std::vector<LabelUse> find_csv_totals(const Context& context, std::span<const CsvPart> parts,
                                      const CsvRules& rules, const RawTable& table) {
  // Workers that read pieces of the same file search it together.
  const Workers workers =
      rules.distribution == Distribution::kByPiece ? Workers(context, {}) : Workers();
  std::vector<const RawColumn*> columns;
  for (const RawColumn& column : table.columns) {
    if (holds_amounts(column, rules.decimal)) columns.push_back(&column);
  }
  std::vector<LabelUse> found;
  Range own{0, 0};
  for (size_t part = 0; part < parts.size(); ++part) {
    own = {own.end, own.end + table.rows[part]};
    const size_t rows = workers.sum(own.size());
    if (rows == 0 || rows > kMostRowsWithTotals) continue;
    const auto read = [&](size_t column) {
      return workers.pool(read_amounts(*columns[column], own, rules.decimal));
    };
    const size_t probes = std::min(
        columns.size(), std::clamp<size_t>(kMostRowsSearchedClosely / rows, 1, kMostProbes));
    std::vector<size_t> totals;
    for (size_t probe = 1; probe <= probes && totals.empty(); ++probe)
      totals = find_totals(read(columns.size() - probe), columns.size(), read);
    for (const size_t offset : row_offsets(parts[part], rules, totals))
      found.push_back({&parts[part].csv, offset, 1});
  }
  return found;
}

}  // namespace gradfold
