#include "trees/forest/forest_labels.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"
#include "core/text.h"
#include "table/label_matcher.h"

namespace gradfold {
namespace {

bool lists_others(const Node& node, const Field& feature) {
  return !node.categories.empty() && node.categories.back() == feature.labels.size();
}

// By feature and by code: whether anything tells that label from an unknown one.
std::vector<std::vector<bool>> labels_in_use(const Schema& schema, const Forest& forest) {
  const size_t features = schema.features.size();
  std::vector<std::vector<bool>> used(features);
  for (size_t feature = 0; feature < features; ++feature)
    used[feature].resize(schema.features[feature].labels.size());
  for (const Tree& tree : forest.trees) {
    for (const Node& node : tree.nodes) {
      if (node.feature >= features) continue;
      std::vector<bool>& marks = used[node.feature];
      if (!unknown_goes_left(node, schema.features[node.feature])) {
        for (const uint32_t code : node.categories) {
          if (code < marks.size()) marks[code] = true;
        }
        continue;
      }
      for (uint32_t code = 0, next = 0; code < marks.size(); ++code) {
        const bool is_listed = next < node.categories.size() && node.categories[next] == code;
        is_listed ? void(++next) : void(marks[code] = true);
      }
    }
  }
  const UsedFeatures read(forest, features + schema.derived.size());
  for (const size_t index : read.features) {
    const size_t source = schema.source_of(index);
    if (index >= features || schema.features[index].ordered)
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
    letters.insert(likeness(labels[code]));
    if (const double value = label_value(labels[code]);
        !std::isnan(value) && !is_long_integer(labels[code]))
      values.insert(value + 0.0);
  }
  for (size_t code = 0; code < labels.size(); ++code) {
    used[code] = used[code] || letters.contains(likeness(labels[code])) ||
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
  for (const std::string& label : labels) {
    const bool stays = old.size() < known.size() && known[old.size()] == label;
    old.push_back(stays ? std::ssize(old) : codes.contains(label) ? codes[label] : -1);
  }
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
  if (lists_others(node, feature)) left.push_back(static_cast<uint32_t>(old.size()));
  node.categories = std::move(left);
}

}  // namespace

bool spell_codes(const std::vector<std::string>& labels) {
  constexpr int64_t kLargestCode = 100'000;  // LightGBM stores a bit for every code below it
  return std::ranges::all_of(labels, [](const std::string& label) {
    const int64_t code = parse_integer(label).value_or(-1);
    return label.empty() || (code >= 0 && code <= kLargestCode && std::to_string(code) == label);
  });
}

bool spell_values(const std::vector<std::string>& labels) {
  return std::ranges::all_of(labels, [](const std::string& label) {
    if (label.empty()) return true;
    const nlohmann::json value = nlohmann::json::parse(label, nullptr, false);
    return (value.is_number() || value.is_boolean()) && value.dump() == label;
  });
}

bool unknown_goes_left(const Node& node, const Field& feature) {
  return feature.foreign.unseen_is_missing ? node.missing_left : lists_others(node, feature);
}

void forget_unused_labels(Schema& schema, const Forest& forest) {
  std::vector<std::vector<bool>> used = labels_in_use(schema, forest);
  for (size_t feature = 0; feature < used.size(); ++feature) {
    Field& field = schema.features[feature];
    std::vector<std::string>& labels = field.labels;
    const bool were_text = field.labels_are_text || !spell_values(labels);
    const bool were_positions = field.codes_are_positions || !spell_codes(labels);
    if (std::ranges::count(used[feature], false) > 0 && !field.foreign.labels_may_move) {
      keep_lookalikes(labels, used[feature]);
      for (size_t code = 0; code < labels.size(); ++code) {
        if (!used[feature][code]) labels[code].clear();
      }
    }
    field.labels_are_text = were_text && spell_values(labels);
    field.codes_are_positions = were_positions && spell_codes(labels);
  }
}

void relabel(Schema& schema, Forest& forest, size_t feature, std::vector<std::string> labels) {
  Field& field = schema.features[feature];
  if (labels == field.labels) return;
  const std::vector<int64_t> old = old_codes(field.labels, labels);
  bool codes_move = false;
  for (int64_t code = 0; code < std::ssize(old); ++code)
    codes_move = codes_move || (old[code] >= 0 && old[code] != code);
  for (Tree& tree : forest.trees) {
    for (const LinearLeaf& leaf : tree.linear) {
      if (codes_move && std::ranges::count(leaf.features, feature) > 0) {
        fail(
            "the model's linear leaves multiply the positions of the levels of {}, so new levels "
            "must come after the old ones",
            quote(field.name));
      }
    }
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
