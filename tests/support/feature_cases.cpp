#include <cmath>

#include "core/random.h"
#include "support/options.h"
#include "support/tables.h"

namespace gradfold::testing {

SparseAndDense sparse_and_dense(size_t rows, size_t features, uint64_t seed) {
  const Random random(seed, Purpose::kWeights);
  std::vector<std::pair<std::string, std::vector<double>>> columns;
  std::vector<std::string> names;
  for (size_t feature = 0; feature < features; ++feature)
    columns.emplace_back(names.emplace_back(std::to_string(feature)), std::vector<double>(rows));
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> indices;
  std::vector<double> values;
  std::vector<double> y(rows);
  for (size_t row = 0, draw = 0; row < rows; ++row) {
    y[row] = random.uniform(draw++);
    for (size_t feature = features; feature-- > 0;) {
      // From dense to nearly empty; with flags, counts, both signs, stored zeros and missing
      // values.
      if (random.uniform(draw++) > 1.0 / static_cast<double>(feature + 1)) continue;
      const double u = random.uniform(draw++);
      const double value = feature % 3 == 0   ? 1
                           : feature % 3 == 1 ? std::floor(u * 4)
                           : u < 0.1          ? NAN
                                              : u - 0.5;
      indices.push_back(static_cast<int32_t>(feature));
      values.push_back(columns[feature].second[row] = value);
      y[row] += (std::isnan(value) ? 1 : value) * (static_cast<double>(feature % 7) - 3);
    }
    offsets.push_back(std::ssize(values));
  }
  Table sparse = table_of({{"y", y}});
  sparse.add_sparse(names, offsets, indices, values);
  columns.insert(columns.begin(), {"y", y});
  return {sparse, table_of(columns)};
}

std::vector<FeatureCase> feature_cases() {
  constexpr size_t kRows = 3000;
  const Table plain = make_table({.rows = kRows, .features = 4, .missing = 0.05});
  std::vector<std::pair<std::string, std::vector<double>>> columns;
  for (const std::string& name : plain.names()) columns.emplace_back(name, values_of(plain, name));
  const std::vector<double> y = values_of(plain, "y");
  const auto add = [&](const char* name, auto of_row) {
    std::vector<double>& values = columns.emplace_back(name, std::vector<double>()).second;
    for (size_t row = 0; row < kRows; ++row)
      values.push_back(of_row(y[row], static_cast<double>(row)));
  };
  add("grade", [](double value, double) { return std::min(4.0, std::floor(std::fabs(value))); });
  add("size", [](double value, double) { return 0.1 + value * value; });
  add("share", [](double value, double) { return 1 / (1 + value * value); });
  add("high", [](double value, double) { return value > 0 ? 1 : 0; });
  add("far", [](double value, double) { return std::fabs(value) > 1 ? 1 : 0; });
  add("query", [](double, double row) { return std::fmod(row, 97); });
  add("w", [](double, double row) { return 1 + std::fmod(row, 3); });
  add("time", [](double value, double row) {
    return (std::fmod(row, 4) == 0 ? -1 : 1) * std::ceil(9 * value * value + 1);
  });
  add("end", [](double value, double row) {
    return std::fmod(row, 4) == 0 ? HUGE_VAL : 0.1 + value * value + std::fmod(row, 2);
  });
  add("place", [](double, double row) { return std::fmod(row, 5); });
  const Table table = table_of(columns);

  std::vector<FeatureCase> cases;
  const auto with = [&](const char* name, const std::string& target, const Options& options) {
    const std::vector<std::string> drop{"y",     "grade", "size", "share", "high", "far",
                                        "query", "w",     "time", "end",   "place"};
    cases.push_back(
        {name, table,
         merged(options,
                {{"target", target}, {"drop", drop}, {"n_estimators", 4}, {"num_leaves", 7}})});
  };
  with("absolute", "y", {{"objective", "absolute"}, {"weight", "w"}, {"subsample", 0.6}});
  with("huber", "y", {{"objective", "huber"}, {"alpha", 0.5}});
  with("quantiles", "y",
       {{"objective", "quantile"}, {"alpha", "0.1,0.9"}, {"monotone_constraints", "x0:1"}});
  with("poisson", "grade", {{"objective", "poisson"}, {"init_score", "share"}});
  with("gamma", "size", {{"objective", "gamma"}});
  with("tweedie", "grade", {{"objective", "tweedie"}, {"tweedie_variance_power", 1.2}});
  with("cross entropy", "share", {{"objective", "cross_entropy"}});
  with("several outputs", "y,size", {});
  with("several labels", "high,far", {});
  with("ranking", "grade", {{"objective", "lambdarank"}, {"group", "query"}});
  with("positions", "grade",
       {{"objective", "lambdarank"},
        {"group", "query"},
        {"position", "place"},
        {"label_gain", "0,1,2,5,9"}});
  with("xendcg", "grade", {{"objective", "rank_xendcg"}, {"group", "query"}});
  with("mape", "size", {{"objective", "mape"}, {"reg_sqrt", true}});
  with("fair", "y", {{"objective", "fair"}, {"fair_c", 2}});
  with("one against the rest", "grade", {{"objective", "multiclassova"}, {"sigmoid", 0.7}});
  with("exposures", "share", {{"objective", "cross_entropy_lambda"}, {"weight", "w"}});
  with("cox", "time", {{"objective", "cox"}, {"weight", "w"}});
  with("aft", "size,end", {{"objective", "aft"}});
  with("class weights", "grade", {{"class_weight", "balanced"}});
  with("constraints", "y",
       {{"monotone_constraints", "1,-1,0,0"}, {"interaction_constraints", "[x0,x1],[x1,x2,x3]"}});
  with("bins", "y",
       {{"min_data_in_bin", 40},
        {"subsample_for_bin", 2000},
        {"max_bin_by_feature", "9,300,5,70"},
        {"weight", "w"}});
  with("missing zeros", "y", {{"zero_as_missing", true}});
  with("limited steps", "high",
       {{"path_smooth", 30}, {"max_delta_step", 1.2}, {"monotone_constraints", "x0:1"}});
  with("limited medians", "y",
       {{"objective", "absolute"}, {"path_smooth", 30}, {"max_delta_step", 0.8}});
  with("weighed gains", "y",
       {{"feature_contri", "0.3,1,2,0.7"},
        {"monotone_constraints", "x0:1"},
        {"monotone_penalty", 1.5}});
  with("goss", "high", {{"boosting_type", "goss"}, {"learning_rate", 0.6}});
  with("mvs", "high", {{"data_sample_strategy", "mvs"}, {"weight", "w"}});
  with("mvs under a mask", "grade",
       {{"objective", "multiclass"}, {"data_sample_strategy", "mvs"}, {"subsample", 0.6}});
  with("vector leaves", "grade",
       {{"objective", "multiclass"}, {"vector_leaves", true}, {"data_sample_strategy", "mvs"}});
  with("vector leaves of amounts", "y,size", {{"vector_leaves", true}, {"subsample", 0.6}});
  with("vector leaves in dart", "high,far",
       {{"vector_leaves", true}, {"boosting_type", "dart"}, {"drop_rate", 0.6}, {"skip_drop", 0}});
  with("a forest of vector leaves", "grade",
       {{"objective", "multiclass"}, {"vector_leaves", true}, {"boosting_type", "rf"}});
  with("dart", "y", {{"boosting_type", "dart"}, {"drop_rate", 0.6}, {"skip_drop", 0}});
  with("linear", "y", {{"linear_tree", true}, {"weight", "w"}, {"subsample", 0.6}});
  with("linear dart", "grade",
       {{"objective", "multiclass"},
        {"linear_tree", true},
        {"boosting_type", "dart"},
        {"drop_rate", 0.6},
        {"skip_drop", 0},
        {"uniform_drop", false},
        {"xgboost_dart_mode", true}});
  with("sampled classes", "high", {{"neg_bagging_fraction", 0.2}, {"pos_bagging_fraction", 0.3}});
  with("sampled queries", "grade",
       {{"objective", "lambdarank"},
        {"group", "query"},
        {"subsample", 0.5},
        {"bagging_by_query", true}});
  with("forest", "high", {{"boosting_type", "rf"}, {"colsample_bynode", 0.5}});
  with("depthwise", "y", {{"grow_policy", "depthwise"}, {"num_leaves", 25}, {"extra_trees", true}});
  cases.push_back({"sparse",
                   sparse_and_dense(kRows, 40, 1).sparse,
                   {{"target", "y"}, {"n_estimators", 3}, {"max_bin", 40}}});
  return cases;
}

}  // namespace gradfold::testing
