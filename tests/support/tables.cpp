#include "support/tables.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/fail.h"
#include "core/random.h"
#include "core/text.h"
#include "loss/pointwise.h"
#include "support/options.h"
#include "table/table_access.h"

namespace gradfold::testing {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

Column category_column(const std::string& name, size_t count, std::vector<int32_t> codes) {
  std::vector<std::string> labels;
  for (size_t code = 0; code < count; ++code) labels.push_back(fmt::format("{} {}", name, code));
  return {name, ColumnType::kCategory, {own_chunk(std::move(codes))}, labels};
}

}  // namespace

Table make_table(const Recipe& recipe) {
  uint64_t streams = 0;
  const auto stream = [&] { return Random(recipe.seed, Purpose::kBinSample, ++streams); };
  std::vector<double> signal(recipe.rows);
  std::vector<double> previous(recipe.rows, 1);
  std::vector<Column> columns;
  for (size_t feature = 0; feature < recipe.features; ++feature) {
    const Random draw = stream();
    const Random blank = stream();
    std::vector<double> values(recipe.rows);
    for (size_t row = 0; row < recipe.rows; ++row) {
      double value = 4 * draw.uniform(row) - 2;
      if (feature % 4 == 3) value = std::floor(value);  // a few levels
      signal[row] += value * previous[row] / static_cast<double>(feature + 1);
      previous[row] = value;
      values[row] = blank.uniform(row) < recipe.missing ? kMissing : value;
    }
    columns.emplace_back(fmt::format("x{}", feature), ColumnType::kNumber,
                         std::vector{own_chunk(std::move(values))});
  }
  for (const auto& [name, count] : {std::pair("few", 4), std::pair("many", 300)}) {
    if (!recipe.categories) break;
    const Random draw = stream();
    std::vector<int32_t> codes(recipe.rows);
    for (size_t row = 0; row < recipe.rows; ++row) {
      codes[row] = static_cast<int32_t>(draw.bits(row) % (count + 1)) - 1;
      signal[row] += (codes[row] + 3) % 3 - 1;
    }
    columns.push_back(category_column(name, count, std::move(codes)));
  }

  const Random noise = stream();
  const auto classes = static_cast<double>(recipe.classes);
  for (size_t row = 0; row < recipe.rows; ++row) {
    double& y = signal[row];
    if (recipe.classes == 2) {
      y = noise.uniform(row) < sigmoid(y + recipe.logit_shift) ? 1 : 0;
    } else {
      y += noise.uniform(row) - 0.5;
      if (recipe.classes > 2) y = std::floor(sigmoid(y) * classes);
    }
  }
  columns.emplace_back("y", ColumnType::kNumber, std::vector{own_chunk(std::move(signal))});
  if (recipe.weight_decades > 0) {
    const Random draw = stream();
    std::vector<double> weights(recipe.rows);
    for (size_t row = 0; row < recipe.rows; ++row) {
      weights[row] = portable_exp(draw.uniform(row) * recipe.weight_decades * portable_log(10));
    }
    columns.emplace_back("w", ColumnType::kNumber, std::vector{own_chunk(std::move(weights))});
  }
  Table table;
  add_columns(table, std::move(columns));
  return table;
}

Options options_for(const Recipe& recipe, Options options) {
  options.set("target", "y");
  options.set("objective", recipe.classes == 0   ? "regression"
                           : recipe.classes == 2 ? "binary"
                                                 : "multiclass");
  if (recipe.weight_decades > 0) options.set("weight", "w");
  return options;
}

Table table_of(const std::vector<std::pair<std::string, std::vector<double>>>& columns) {
  Table table;
  for (const auto& [name, values] : columns)
    add_columns(table, {Column(name, ColumnType::kNumber, {own_chunk(values)})});
  return table;
}

std::vector<double> values_of(const Table& table, const std::string& column) {
  std::vector<double> values(table.rows());
  column_at(table, require_name(table.names(), column, "column")).read(0, values);
  return values;
}

std::string as_csv(const Table& table) {
  std::string text = join(table.names(), ",") + "\n";
  for (size_t row = 0; row < table.rows(); ++row) {
    for (size_t index = 0; index < column_count(table); ++index) {
      const Column& column = column_at(table, index);
      double value = 0;
      column.read(row, {&value, 1});
      if (!std::isnan(value)) {
        text += column.has_labels()
                    ? fmt::format("\"{}\"", column.labels()[static_cast<size_t>(value)])
                    : format_number(value);
      }
      text += index + 1 < column_count(table) ? ',' : '\n';
    }
  }
  return text;
}

Table blending_table() {
  std::mt19937 random(3);
  std::string text = "a,b,c,d,day,shop,text,y\n";
  for (size_t row = 0; row < 120; ++row) {
    size_t sum = row % 2 * 300;
    for (int column = 0; column < 4; ++column) {
      const size_t value = random() % 1000;
      text += fmt::format("{},", value);
      sum += value;
    }
    text += fmt::format("2024-01-{:02},s{},it was {} on try {},{}\n", 1 + row / 5, row % 37,
                        row % 2 == 0 ? "poor" : "fine", row, sum);
  }
  return parse_csv(Context(1), "t.csv", text, {});
}

}  // namespace gradfold::testing
