#include "interchange/export_inputs.h"

#include <algorithm>
#include <numeric>

#include "core/text.h"
#include "trees/forest/forest_labels.h"

namespace gradfold {

size_t input_width(const Schema& schema) {
  return schema.sparse_width > 0 ? schema.sparse_width : schema.features.size();
}

size_t input_column(const Schema& schema, size_t feature) {
  if (schema.sparse_width == 0) return feature;
  return static_cast<size_t>(parse_integer(schema.features[feature].name).value_or(0));
}

bool takes_labels_as_codes(const Field& feature) {
  if (feature.foreign.library != Library::kNone) return feature.foreign.labels_are_codes;
  return !feature.codes_are_positions && spell_codes(feature.labels);
}

std::vector<int64_t> input_codes(const Field& feature) {
  const std::vector<std::string>& labels = feature.labels;
  std::vector<int64_t> codes(labels.size());
  if (takes_labels_as_codes(feature)) {
    std::ranges::transform(labels, codes.begin(), [](const std::string& label) {
      const int64_t code = parse_integer(label).value_or(kNoCode);
      return code >= 0 && code <= INT32_MAX ? code : kNoCode;
    });
    return codes;
  }
  std::vector<size_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  if (feature.ordered && feature.foreign.library == Library::kNone)
    std::ranges::stable_sort(
        order, {}, [&](size_t label) -> auto& { return labels[label]; });
  for (size_t place = 0; place < order.size(); ++place)
    codes[order[place]] = static_cast<int64_t>(place);
  return codes;
}

}  // namespace gradfold
