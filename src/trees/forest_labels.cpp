#include "trees/forest_labels.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "core/unicode.h"
#include "data/label_matcher.h"

namespace gradfold {
namespace {

bool unknown_goes_left(const Node& node, const Field& feature) {
  return node.missing_left && feature.foreign.unseen_is_missing;
}

// By feature and by code: whether anything tells that label from an unknown one.
std::vector<std::vector<bool>> labels_in_use(const Schema& schema, const Forest& forest) {
  const size_t features = schema.features.size();
  std::vector<std::vector<bool>> used(features);
  for (size_t feature = 0; feature < features; ++feature)
    used[feature].resize(schema.features[feature].labels.size());
  std::vector<bool> is_split(features + schema.derived.size());
  for (const Tree& tree : forest.trees) {
    for (const Node& node : tree.nodes) {
      is_split[node.feature] = true;
      if (node.feature >= features) continue;
      std::vector<bool>& marks = used[node.feature];
      if (!unknown_goes_left(node, schema.features[node.feature])) {
        for (const uint32_t code : node.categories) marks[code] = true;
        continue;
      }
      for (uint32_t code = 0, next = 0; code < marks.size(); ++code) {
        const bool is_listed = next < node.categories.size() && node.categories[next] == code;
        is_listed ? void(++next) : void(marks[code] = true);
      }
    }
  }
  for (size_t index = 0; index < is_split.size(); ++index) {
    const size_t source = schema.source_of(index);
    if (is_split[index] && (index >= features || schema.features[index].ordered))
      used[source].assign(used[source].size(), true);
  }
  return used;
}

// A forgotten label would be taken for one like it that is kept, such as "a" for "A".
void keep_lookalikes(const std::vector<std::string>& labels, std::vector<bool>& used) {
  std::unordered_set<std::string> letters;
  std::unordered_set<double> values;
  for (size_t code = 0; code < labels.size(); ++code) {
    if (!used[code]) continue;
    letters.insert(folded(labels[code]));
    if (const double value = label_value(labels[code]);
        !std::isnan(value) && !is_long_integer(labels[code]))
      values.insert(value + 0.0);
  }
  for (size_t code = 0; code < labels.size(); ++code) {
    used[code] = used[code] || letters.contains(folded(labels[code])) ||
                 values.contains(label_value(labels[code]) + 0.0);
  }
}

// For each of `labels`, its position among `known`, or −1.
std::vector<int64_t> old_codes(const std::vector<std::string>& known,
                               const std::vector<std::string>& labels) {
  std::unordered_map<std::string_view, int64_t> codes;
  for (size_t code = 0; code < known.size(); ++code) codes.emplace(known[code], code);
  std::vector<int64_t> old;
  old.reserve(labels.size());
  for (const std::string& label : labels) old.push_back(codes.contains(label) ? codes[label] : -1);
  return old;
}

void recode_split(Node& node, const Field& feature, const std::vector<int64_t>& old) {
  if (feature.ordered) {
    double threshold = -0.5;
    for (size_t code = 0; code < old.size(); ++code) {
      if (old[code] >= 0 && static_cast<double>(old[code]) <= node.threshold)
        threshold = static_cast<double>(code) + 0.5;
    }
    if (std::isfinite(node.threshold)) node.threshold = threshold;
    return;
  }
  std::vector<uint32_t> left;
  for (uint32_t code = 0; code < old.size(); ++code) {
    if (old[code] < 0 ? unknown_goes_left(node, feature)
                      : std::ranges::binary_search(node.categories, old[code]))
      left.push_back(code);
  }
  node.categories = std::move(left);
}

}  // namespace

void forget_unused_labels(Schema& schema, const Forest& forest) {
  std::vector<std::vector<bool>> used = labels_in_use(schema, forest);
  for (size_t feature = 0; feature < used.size(); ++feature) {
    std::vector<std::string>& labels = schema.features[feature].labels;
    if (std::ranges::count(used[feature], false) == 0) continue;
    keep_lookalikes(labels, used[feature]);
    for (size_t code = 0; code < labels.size(); ++code) {
      if (!used[feature][code]) labels[code].clear();
    }
  }
}

void relabel(Schema& schema, Forest& forest, size_t feature, std::vector<std::string> labels) {
  Field& field = schema.features[feature];
  if (labels == field.labels) return;
  const std::vector<int64_t> old = old_codes(field.labels, labels);
  for (Tree& tree : forest.trees) {
    for (Node& node : tree.nodes) {
      if (node.feature == feature) recode_split(node, field, old);
    }
  }
  for (Derived& derived : schema.derived) {
    if (derived.source != feature || derived.kind != Derived::Kind::kLookup) continue;
    std::vector<double> by_code{derived.by_code.front()};
    for (const int64_t code : old) by_code.push_back(derived.by_code[code + 1]);
    derived.by_code = std::move(by_code);
  }
  field.labels = std::move(labels);
}

}  // namespace gradfold
