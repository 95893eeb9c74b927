// LightGBM's file lists the labels of a frame's category columns, but not which columns those were.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/text.h"
#include "interchange/interchange.h"
#include "model/file/json.h"

namespace gradfold {
namespace {

// A feature whose values in training could all have been codes.
struct Claimant {
  enum class Kind : uint8_t { kCategorical, kNumeric, kConstantCategorical, kConstant };

  size_t feature;
  Kind kind;
  double largest = -1;

  // Returns how unlikely the feature is to own a list of `levels` labels, or infinity if it cannot.
  // An ordered categorical is numeric in the file.
  double doubt(size_t levels) const {
    if (largest >= static_cast<double>(levels)) return HUGE_VAL;
    const bool fills = largest + 1 == static_cast<double>(levels);
    if (kind == Kind::kCategorical) return fills ? 0 : 2;
    if (kind == Kind::kNumeric) return fills ? 1 : 4;
    return kind == Kind::kConstantCategorical ? 2 : 3;
  }
};

std::vector<Claimant> claimants_among(const std::vector<std::string>& infos,
                                      std::string_view declared) {
  using enum Claimant::Kind;
  const std::vector<std::string> categoricals = split(declared, ',');
  std::vector<Claimant> claimants;
  for (size_t feature = 0; feature < infos.size(); ++feature) {
    std::string info = infos[feature];
    if (info == "none") {
      const bool is_declared = std::ranges::count(categoricals, std::to_string(feature)) > 0;
      claimants.push_back({feature, is_declared ? kConstantCategorical : kConstant});
      continue;
    }
    Claimant claimant{feature, info.front() == '[' ? kNumeric : kCategorical};
    std::erase_if(info, [](char c) { return c == '[' || c == ']'; });
    bool are_codes = true;
    for (const std::string& word : split(info, ':')) {
      const double value = parse_number(word).value_or(NAN);
      are_codes = are_codes && value >= 0 && value == std::floor(value);
      claimant.largest = std::max(claimant.largest, value);
    }
    if (are_codes || claimant.kind == kCategorical) claimants.push_back(claimant);
  }
  return claimants;
}

struct Owner {
  Claimant claimant;
  bool is_certain = true;
};

// Returns each list's owner, so that the total doubt is least. Lists come in the features' order.
std::vector<Owner> find_owners(const std::vector<size_t>& sizes,
                               const std::vector<Claimant>& claimants) {
  const size_t lists = sizes.size();
  const size_t shifts = claimants.size() + 1 - std::min(lists, claimants.size() + 1);
  // least[list][shift] is the doubt of the lists from `list` on, among the claimants from
  // list + shift on.
  std::vector least(lists + 1, std::vector(shifts + 1, HUGE_VAL));
  std::ranges::fill(least[lists], 0);
  const auto if_taken = [&](size_t list, size_t shift) {
    return claimants[list + shift].doubt(sizes[list]) + least[list + 1][shift];
  };
  for (size_t list = lists; list-- > 0;) {
    for (size_t shift = shifts; shift-- > 0;)
      least[list][shift] = std::min(if_taken(list, shift), least[list][shift + 1]);
  }
  if (std::isinf(least[0][0]))
    fail("the {} in its pandas_categorical cannot be matched to its features",
         count_of(lists, "list"));
  std::vector<Owner> owners;
  for (size_t list = 0, shift = 0, earliest = 0; list < lists; ++list) {
    while (if_taken(list, shift) > least[list][shift]) ++shift;
    while (std::isinf(if_taken(list, earliest))) ++earliest;
    owners.push_back(
        {claimants[list + shift], earliest == shift && std::isinf(least[list][shift + 1])});
  }
  return owners;
}

}  // namespace

void attach_lightgbm_labels(ModelParts& model, const std::vector<std::string>& infos,
                            std::string_view lists, std::string_view declared) {
  const nlohmann::json all = parse_json(lists.empty() ? "null" : lists);
  std::vector<size_t> sizes;
  for (const nlohmann::json& list : all) sizes.push_back(list.size());
  std::vector<Field>& features = model.schema.features;
  std::vector<bool> has_list(features.size());
  const std::vector<Owner> owners =
      sizes.empty() ? std::vector<Owner>() : find_owners(sizes, claimants_among(infos, declared));
  for (size_t list = 0; list < owners.size(); ++list) {
    const auto& [claimant, is_certain] = owners[list];
    Field& feature = features[claimant.feature];
    has_list[claimant.feature] = true;
    feature.type = FieldType::kCategory;
    feature.ordered = claimant.kind == Claimant::Kind::kNumeric;
    feature.foreign.labels_may_move = !is_certain;
    give_labels(feature, all.at(list));
  }
  for (size_t feature = 0; feature < features.size(); ++feature) {
    features[feature].foreign.takes_frame_codes =
        all.is_null() && features[feature].is_categorical();
    if (features[feature].is_categorical() && !has_list[feature]) label_by_codes(model, feature);
  }
}

}  // namespace gradfold
