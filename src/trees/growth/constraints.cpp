// Reads the options that constrain a tree's features.
#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "dataset/feature_lists.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {
namespace {

std::vector<int8_t> read_monotone(const TextList& items, const Schema& schema) {
  const FeatureList list{"monotone_constraints", "price:-1", "a direction is -1, 0 or 1",
                         [](double way) { return way == -1 || way == 0 || way == 1; }};
  std::vector<int8_t> directions;
  for (const double direction : list.read(items, schema, 0)) {
    const Field& field = schema.features[directions.size()];
    if (direction != 0 && field.is_categorical())
      fail_usage("monotone_constraints: {} is categorical, so it has no order", quote(field.name));
    directions.push_back(static_cast<int8_t>(direction));
  }
  directions.resize(directions.size() + schema.derived.size());
  return directions;
}

// What is derived from a feature has its factor.
std::vector<float> read_gain_factors(const TextList& items, const Schema& schema) {
  const FeatureList list{"feature_contri", "price:0.5", "a factor is a number up to 1e30",
                         [](double factor) { return factor <= 1e30; }};
  const std::vector<double> given = list.read(items, schema, 1);
  std::vector<float> factors(given.size() + schema.derived.size());
  for (size_t feature = 0; feature < factors.size(); ++feature)
    factors[feature] = static_cast<float>(std::max(given[schema.source_of(feature)], 0.0));
  return factors;
}

// Parses text such as "[a,b],[c]". What is derived from a feature joins its groups.
std::vector<std::vector<size_t>> read_interactions(std::string_view text, const Schema& schema) {
  const std::vector<std::string> names = schema.feature_names();
  const std::string_view whole = text = trim(text);
  if (text.starts_with("[[") && text.ends_with("]]")) text = text.substr(1, text.size() - 2);
  std::vector<std::vector<size_t>> groups;
  while (!text.empty()) {
    const size_t end = text.find(']');
    if (!text.starts_with('[') || end == std::string_view::npos || end == 1)
      fail_usage("interaction_constraints must be lists of features, as in [a,b],[b,c]; got {}",
                 quote(whole));
    std::vector<size_t>& group = groups.emplace_back();
    for (const std::string& name : split(text.substr(1, end - 1), ',')) {
      if (const auto feature = named_feature(schema, names, trim(name), "interaction_constraints"))
        group.push_back(*feature);
    }
    for (size_t index = 0; index < schema.derived.size(); ++index) {
      if (std::count(group.begin(), group.end(), schema.derived[index].source) > 0)
        group.push_back(names.size() + index);
    }
    std::sort(group.begin(), group.end());
    text = trim(text.substr(end + 1));
    if (text.starts_with(',')) text = trim(text.substr(1));
  }
  return groups;
}

}  // namespace

void TreeSettings::constrain(const Schema& schema) {
  if (monotone_constraints.is_set()) monotone = read_monotone(monotone_constraints, schema);
  if (!feature_contri->empty()) gain_factors = read_gain_factors(feature_contri, schema);
  if (interaction_constraints.is_set())
    interactions = read_interactions(*interaction_constraints, schema);
}

}  // namespace gradfold
