// What the importers and exporters share.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "model/model_state.h"

namespace gradfold {

// Builds a tree by walking from `root`. describe(id) gives a leaf, or a node whose children are
// the source's ids.
Tree copy_tree(int32_t root, const std::function<std::variant<Node, Leaf>(int32_t)>& describe);

// Features with the given names, or with positions if those are only `default_prefix` and a number.
std::vector<Field> imported_features(const std::vector<std::string>& names, size_t count,
                                     std::string_view default_prefix);

// The target of an imported model, with the classes 0 to `classes` − 1.
Field imported_target(size_t classes);

// For a categorical feature known only by its codes: makes those in its splits the labels.
void label_by_codes(ModelParts& model, size_t feature);

// If every label is a modest whole number, those numbers: exports then take the values as they
// are. Otherwise exports take positions in the list of labels.
std::optional<std::vector<uint32_t>> labels_as_codes(const Field& feature);

}  // namespace gradfold
