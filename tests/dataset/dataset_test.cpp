#include <algorithm>
#include <cmath>
#include <thread>

#include "dataset/bin_store.h"
#include "dataset/description.h"
#include "support/checks.h"
#include "support/options.h"
#include "support/tables.h"
#include "table/table_access.h"
#include "train/problem.h"

namespace gradfold {
namespace {

using namespace testing;

std::vector<double> values_in(const std::vector<Score>& scores) {
  std::vector<double> values;
  values.reserve(scores.size());
  for (const Score& score : scores) values.push_back(score.value);
  return values;
}

Table with_column(Table table, const std::string& name, std::vector<double> values) {
  Column column(name, ColumnType::kNumber, {own_chunk(std::move(values))});
  if (const auto index = find_name(table.names(), name)) {
    replace_column(table, *index, std::move(column));
  } else {
    add_columns(table, {std::move(column)});
  }
  return table;
}

std::vector<bool> first_fold(const Table& table, const Options& options, size_t folds) {
  return Problem(Context(1), table, parse_options(options), {}).folds(folds, 0).front().held;
}

TEST(Dataset, GivesTheModelsOfItsTable) {
  const Context context(2);
  for (const auto& [name, table, options] : feature_cases()) {
    EXPECT_EQ(train(context, Dataset(context, table, options)).to_bytes(),
              train(context, table, options).to_bytes())
        << name;
  }
}

TEST(Dataset, GivesThemAlsoWhereAFitNeedsOtherBins) {
  const Context context(2);
  const Recipe recipe{.classes = 3, .missing = 0.1, .categories = true, .weight_decades = 1};
  const Table table = make_table(recipe);
  const Options roles = options_for(recipe, {});
  const Dataset dataset(context, table, roles);
  EXPECT_EQ(dataset.rows(), recipe.rows);
  EXPECT_EQ(dataset.feature_names().size(), recipe.features + 2);
  for (const Options& options :
       {Options{{"n_estimators", 3}, {"max_bin", 9}},
        Options{{"n_estimators", 3}, {"max_bin_by_feature", "x0:9"}},
        Options{{"n_estimators", 3}, {"min_data_in_bin", 90}},
        Options{{"n_estimators", 3}, {"subsample_for_bin", 90}},
        Options{{"n_estimators", 3}, {"class_weight", "0:0,1:5"}},
        Options{{"n_estimators", 3}, {"drop", "x0"}}, Options{{"learning_rate", 0.9}}}) {
    const Options all = merged(options, roles);
    EXPECT_EQ(train(context, dataset, options).to_bytes(), train(context, table, all).to_bytes());
    EXPECT_EQ(values_in(cross_validate(context, dataset, options, 2)),
              values_in(cross_validate(context, table, all, 2)));
  }
}

// Spoiling the caller's memory, as no real caller may, shows that no trees read it again.
TEST(Dataset, IsNotBinnedAgainByFitsOrTheirTrials) {
  const Context context(2);
  const Table made = make_table({});
  std::vector<double> x = values_of(made, "x0");
  const std::vector<double> y = values_of(made, "y");
  const Table table = Table().add("x", x).add("y", y);
  const Options roles{{"target", "y"},
                      {"max_bin", 50},
                      {"min_data_in_bin", 3},
                      {"subsample_for_bin", 1500},
                      {"zero_as_missing", true}};
  const Dataset dataset(context, table, roles);
  const std::vector<Options> fits{{{"n_estimators", 5}, {"subsample", 0.5}}, {{"effort", "fast"}}};
  std::vector<std::vector<std::byte>> expected;
  expected.reserve(fits.size());
  for (const Options& options : fits)
    expected.push_back(train(context, table, merged(options, roles)).to_bytes());
  std::ranges::reverse(x);
  for (size_t fit = 0; fit < fits.size(); ++fit) {
    EXPECT_EQ(train(context, dataset, fits[fit]).to_bytes(), expected[fit]);
    EXPECT_NE(train(context, table, merged(fits[fit], roles)).to_bytes(), expected[fit]);
  }
}

TEST(Dataset, ServesSeveralFitsAtOnce) {
  const Dataset dataset(Context(1), make_table({}), {{"target", "y"}, {"n_estimators", 5}});
  std::vector<std::byte> other;
  std::thread thread([&] { other = train(Context(1), dataset).to_bytes(); });
  const std::vector<std::byte> own = train(Context(1), dataset).to_bytes();
  thread.join();
  EXPECT_EQ(own, other);
}

TEST(BinStore, SharesTheBinsWithARunThatUsesFewerFeatures) {
  const Context context(1);
  const Table table = make_table({});
  const RowSet rows(table.rows());
  const Schema schema = choose_tree_schema(context, table, {{0}, {1}}, rows);
  BinStore store({&table, {}, rows});
  const auto both = store.get(context, schema, {255});
  const auto second = store.get(context, schema, {255}, {true, false});
  EXPECT_EQ(second->table.column<uint8_t>(1), both->table.column<uint8_t>(1));
  EXPECT_EQ(second->splittable, std::vector<size_t>{1});
  EXPECT_EQ(store.get(context, schema, {15})->bins[1].count, 16);
  EXPECT_EQ(store.get(context, schema, {255}), both);
}

// With so few values that every fold has them all, a fold's own edges are the whole table's.
Table with_few_values(Table table) {
  for (const std::string& name : table.names()) {
    const Column& column = column_at(table, *find_name(table.names(), name));
    if (!name.starts_with('x') || column.stored_rows()) continue;
    std::vector<double> values = values_of(table, name);
    for (double& value : values) value = std::clamp(std::round(4 * value), -2.0, 2.0);
    table = with_column(table, name, values);
  }
  return table;
}

Table sparse_flags() {
  std::mt19937 random(1);
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> indices;
  std::vector<double> y;
  std::vector<std::string> names(30);
  for (size_t column = 0; column < names.size(); ++column)
    names[column] = "x" + std::to_string(column);
  while (y.size() < 3000) {
    indices.push_back(static_cast<int32_t>(random() % names.size()));
    offsets.push_back(std::ssize(indices));
    y.push_back(indices.back() % 7 + static_cast<double>(random() % 100) / 50);
  }
  return with_column(Table().add_sparse(names, offsets, indices, std::vector<double>(y.size(), 1)),
                     "y", y);
}

TEST(View, TrainsAsATableOfItsRowsAlone) {
  std::vector<FeatureCase> cases = feature_cases();
  const Options plain{{"target", "y"}, {"n_estimators", 4}};
  cases.back() = {"sparse", sparse_flags(), plain};
  cases.push_back({"sparse sample", sparse_flags(), merged({{"subsample", 0.6}}, plain)});
  const Table tall = make_table({.rows = 110'000, .features = 4, .classes = 2});
  cases.push_back({"packed cells", tall, plain});
  cases.push_back({"columns", tall, merged({{"histogram_layout", "columns"}}, plain)});
  cases.push_back({"small sample", tall, merged({{"subsample", 0.2}}, plain)});
  const Context context(2);
  for (const auto& [name, given, options] : cases) {
    if (name == "class weights") continue;  // which cross-validation also scores by
    const Table table = with_few_values(given);
    const std::vector<bool> held = first_fold(table, options, 3);
    const auto only = [&, &options = options](bool is_held) {
      std::vector<double> weights(table.rows(), 1);
      if (parse_options(options).columns.weight.is_set()) weights = values_of(table, "w");
      for (size_t row = 0; row < held.size(); ++row) weights[row] *= held[row] == is_held ? 1 : 0;
      return with_column(table, "w", weights);
    };
    const Options weighted = merged({{"weight", "w"}}, options);
    EXPECT_EQ(
        cross_validate(context, table, options, 3).front().value,
        train(context, only(false), weighted).evaluate(context, only(true), weighted).front().value)
        << name;
  }
}

// The first fold's predictions, which a custom metric is the only way to see.
std::vector<double> held_out_predictions(const Table& table, const Options& options, size_t rows) {
  std::vector<double> first;
  const Custom spy{.loss = nullptr, .metrics = [&](const Custom::Rows& scored) {
                     if (first.empty() && scored.count == rows)
                       first.assign(scored.values.begin(), scored.values.end());
                     return std::vector<Score>();
                   }};
  cross_validate(Context(2), table, options, 2, spy);
  return first;
}

TEST(View, LearnsNothingFromTheTargetsOfHeldOutRows) {
  const Table made = make_table({.rows = 1500, .classes = 2, .categories = true});
  std::vector<double> groups(made.rows());
  for (size_t row = 0; row < groups.size(); ++row) groups[row] = static_cast<double>(row % 50);
  const Table table = with_column(made, "g", groups);  // so that the folds ignore the classes
  const Options roles{
      {"target", "y"}, {"group", "g"}, {"metric", "logloss"}, {"class_weight", "balanced"}};
  const std::vector<bool> held = first_fold(table, roles, 2);
  const size_t rows = std::ranges::count(held, true);
  std::vector<double> y = values_of(table, "y");
  for (size_t row = 0; row < y.size(); ++row) y[row] = held[row] ? (row % 5 == 0 ? 1 : 0) : y[row];
  // The automatic fit derives statistics of the target from the column "many".
  for (const Options& options : {roles, merged({{"n_estimators", 5}}, roles)}) {
    const std::vector<double> before = held_out_predictions(table, options, rows);
    EXPECT_EQ(before.size(), 2 * rows);
    EXPECT_EQ(held_out_predictions(with_column(table, "y", y), options, rows), before);
  }
}

}  // namespace
}  // namespace gradfold
