// Reads the options that constrain a tree's features.
#include <algorithm>

#include "core/fail.h"
#include "core/text.h"
#include "table/table_access.h"
#include "trees/growth/tree_settings.h"

namespace gradfold {
namespace {

std::vector<int8_t> read_monotone(const std::vector<std::string>& items, const Schema& schema) {
  const std::vector<std::string> names = schema.feature_names();
  std::vector<int8_t> directions(names.size() + schema.derived.size());
  for (size_t index = 0; index < items.size(); ++index) {
    const size_t colon = items[index].rfind(':');
    if (colon == std::string::npos && items.size() != names.size()) {
      fail_usage("monotone_constraints has {} for {}; give one for each, or pairs such as price:-1",
                 count_of(items.size(), "item"), count_of(names.size(), "feature"));
    }
    const size_t feature =
        colon == std::string::npos
            ? index
            : require_name(names, items[index].substr(0, colon), "monotone_constraints");
    const double direction = parse_number(trim(items[index].substr(colon + 1))).value_or(2);
    if (direction != -1 && direction != 0 && direction != 1)
      fail_usage("monotone_constraints holds {}, but a direction is -1, 0 or 1",
                 quote(items[index]));
    if (direction != 0 && schema.features[feature].is_categorical())
      fail_usage("monotone_constraints: {} is categorical, so it has no order",
                 quote(names[feature]));
    directions[feature] = static_cast<int8_t>(direction);
  }
  return directions;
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
    for (const std::string& name : split(text.substr(1, end - 1), ','))
      group.push_back(require_name(names, trim(name), "interaction_constraints"));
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
  if (interaction_constraints.is_set())
    interactions = read_interactions(*interaction_constraints, schema);
}

}  // namespace gradfold
