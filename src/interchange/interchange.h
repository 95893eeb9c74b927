// What the importers of other libraries' trees have in common.
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <variant>
#include <vector>

#include "model/model_state.h"

namespace gradfold {

inline constexpr size_t kMostImportedOutputs = 1'000'000;

// Builds a tree by walking from `root`. describe(id) gives a leaf, or a node whose children are
// the source's ids. A leaf keeps its id as its number, or ~id if that is negative.
Tree copy_tree(int32_t root, const std::function<std::variant<Node, Leaf>(int32_t)>& describe);

// Features take the given names, or their positions if those names are the library's defaults.
std::vector<Field> imported_features(const std::vector<std::string>& names, size_t count,
                                     Library library);

// Returns a target with the classes 0 to `classes` − 1.
Field imported_target(size_t classes);

// Makes the codes in a categorical feature's splits its labels, where the file gives no labels.
void label_by_codes(ModelParts& model, size_t feature);

// Gives a categorical feature the labels of a JSON list, which is in code order.
void give_labels(Field& feature, const nlohmann::json& list);

std::string label_text(const nlohmann::json& label);

// Gives each of a LightGBM file's lists of labels to the feature that it fits best. The arguments
// are its feature_infos, its pandas_categorical, and its parameter categorical_feature.
void attach_lightgbm_labels(ModelParts& model, const std::vector<std::string>& infos,
                            std::string_view lists, std::string_view declared);

}  // namespace gradfold
