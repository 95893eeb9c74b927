// Changes to the labels of a forest's features that leave its predictions as they are.
#pragma once

#include <string>
#include <vector>

#include "table/schema.h"
#include "trees/forest/forest.h"

namespace gradfold {

// Whether each label that is not forgotten is a whole number that an export can take as its code.
bool spell_codes(const std::vector<std::string>& labels);
// Whether each label is a number or a boolean as JSON writes them.
bool spell_values(const std::vector<std::string>& labels);

// Whether a categorical split sends a label that its feature does not know to the left.
bool unknown_goes_left(const Node& node, const Field& feature);

// Empties each label that every split and lookup treats as it treats an unknown one, so that a
// model does not carry text that it has no use for. The other labels keep their codes.
void forget_unused_labels(Schema& schema, const Forest& forest);

// Gives a feature these labels, among which is each that it knows. The forest and the lookups treat
// the new ones as they treated unknown ones; a new level of an ordered feature goes with the next
// known one above it.
void relabel(Schema& schema, Forest& forest, size_t feature, std::vector<std::string> labels);

}  // namespace gradfold
