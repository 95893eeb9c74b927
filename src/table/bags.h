// Columns whose values are bags of items: the words of a text, or the items of a list.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "table/schema.h"

namespace gradfold {

// List i is indices[offsets[i]] up to indices[offsets[i + 1]].
struct IndexLists {
  std::vector<uint64_t> offsets{0};
  std::vector<uint32_t> indices;
};

// A text's words in lower case, and each of its other characters but spaces. Letters beyond ASCII
// count as parts of words, except the signs of Latin-1 and the characters from U+2000 on, which
// include those of scripts that have no spaces.
std::vector<std::string> split_words(std::string_view entry);

// A field whose labels are the items in `min_count` or more rows, in byte order. With an empty
// `separator`, a text's items are its words in lower case, its signs, and its numbers' shapes.
Field infer_bag(const Column& column, const RowSet& rows, const std::string& separator,
                size_t min_count);

// Each row's items as positions in the field's labels. Any other item is labels.size().
IndexLists read_bags(const Column& column, const RowSet& rows, const Field& field);

}  // namespace gradfold
