#include "dataset/feature_lists.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/fail.h"
#include "core/text.h"
#include "table/names.h"

namespace gradfold {

std::optional<size_t> named_feature(const Schema& schema, const std::vector<std::string>& names,
                                    std::string_view name, std::string_view option) {
  const int64_t position = parse_integer(name).value_or(-1);
  if (position >= 0 && std::cmp_less(position, schema.sparse_width) &&
      std::ranges::find(names, std::to_string(position)) == names.end())
    return std::nullopt;
  return require_name(names, name, option);
}

std::vector<double> FeatureList::read(const TextList& items, const Schema& schema,
                                      double usual) const {
  const auto number_in = [&](const std::string& item) {
    const std::optional<double> number = parse_number(trim(item.substr(item.rfind(':') + 1)));
    if (!number || !allows(*number)) fail_usage("{} holds {}, but {}", option, quote(item), rule);
    return *number;
  };
  const std::vector<std::string> names = schema.feature_names();
  std::vector<double> numbers(names.size(), usual);
  if (!items.empty() && items.size() == schema.sparse_width &&
      join(items, "").find(':') == std::string::npos) {
    for (size_t feature = 0; feature < names.size(); ++feature)
      numbers[feature] = number_in(items.at(parse_integer(names[feature]).value_or(0)));
    return numbers;
  }
  for (size_t index = 0; index < items.size(); ++index) {
    const size_t colon = items[index].rfind(':');
    if (colon == std::string::npos && items.size() != names.size()) {
      fail_usage("{} has {} for {}; give one for each, or pairs such as {}", option,
                 count_of(items.size(), "item"),
                 count_of(schema.sparse_width > 0 ? schema.sparse_width : names.size(), "feature"),
                 example);
    }
    const double number = number_in(items[index]);
    const std::optional<size_t> feature =
        colon == std::string::npos
            ? index
            : named_feature(schema, names, items[index].substr(0, colon), option);
    if (feature) numbers[*feature] = number;
  }
  return numbers;
}

}  // namespace gradfold
