// Text in an ONNX graph: cutting it up, and reading it as a model reads labels, amounts and bags.
// The graph must allow text. Values may have any shape, and results have the same, unless it says
// otherwise.
#pragma once

#include <cstdint>
#include <string>

#include "interchange/onnx/onnx_graph.h"
#include "table/schema.h"

namespace gradfold {

// Cuts each text into `count` pieces, of which the last holds the rest. Those that it lacks are
// empty. An empty delimiter stands for any run of spaces, and drops those at the ends.
Texts add_pieces(OnnxGraph& graph, const std::string& texts, const std::string& delimiter,
                 size_t count);

// Puts `replacement` in place of the first `most` marks, and at the end for each that is absent.
std::string add_replaced(OnnxGraph& graph, const std::string& texts, const std::string& mark,
                         const std::string& replacement, size_t most);

// Adds whether each whole text matches a regular expression in RE2's syntax.
std::string add_matches(OnnxGraph& graph, const std::string& texts, const std::string& pattern);

// Adds the texts without spaces at their ends, and with ASCII letters in lower case.
std::string add_plain_texts(OnnxGraph& graph, const std::string& texts);

// Adds whether each of the plain texts means missing among the field's booleans, amounts or dates.
std::string add_is_missing(OnnxGraph& graph, const std::string& plain, const Field& field);

inline constexpr int64_t kMissingCode = -1;

// Adds the category's codes as int64, with kMissingCode for missing.
std::string add_label_codes(OnnxGraph& graph, const std::string& texts, const Field& field);

// Adds doubles: 1, 0, or NaN for missing. Any other text makes the run fail.
std::string add_booleans(OnnxGraph& graph, const std::string& texts, const Field& field);

// Adds doubles for texts such as "$1,200" or "40%", in the field's notation, which has a unit. Text
// that is neither such an amount nor missing makes the run fail.
std::string add_amounts(OnnxGraph& graph, const std::string& texts, const Field& field);

// Adds each row's items as read_bags gives them, as (rows, longest) of int64 where −1 pads. `texts`
// is (rows, 1); or, if the bag has no separator, (rows, longest) of items where empty texts pad.
std::string add_bag_items(OnnxGraph& graph, const std::string& texts, const Field& field);

}  // namespace gradfold
