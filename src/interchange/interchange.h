// What the importers and exporters share.
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <variant>
#include <vector>

#include "model/model_state.h"

namespace gradfold {

// Builds a tree by walking from `root`. describe(id) gives a leaf, or a node whose children are
// the source's ids. A leaf keeps its id as its number, or ~id if that is negative.
Tree copy_tree(int32_t root, const std::function<std::variant<Node, Leaf>(int32_t)>& describe);

// Another library's objectives that have one link. Spaces separate their names.
using Objectives = std::pair<Link::Kind, std::string_view>;
// Returns the link of the objective `name`. Throws if it is not among `known`.
Link::Kind imported_link(const std::string& name, std::initializer_list<Objectives> known);

// Features with the given names, or with positions if those are only the library's defaults.
std::vector<Field> imported_features(const std::vector<std::string>& names, size_t count,
                                     Library library);

// The target of an imported model, with the classes 0 to `classes` − 1.
Field imported_target(size_t classes);

// For a categorical feature known only by its codes: makes those in its splits the labels.
void label_by_codes(ModelParts& model, size_t feature);

// For one whose labels are in this JSON list, in code order.
void give_labels(Field& feature, const nlohmann::json& list);

// A label in JSON, as text.
std::string label_text(const nlohmann::json& label);

}  // namespace gradfold
