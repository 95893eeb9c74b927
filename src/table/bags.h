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

// A field whose labels are the items in `min_count` or more rows, in byte order. With an empty
// `separator`, a text's items are its words in lower case, its signs, and its numbers' shapes.
Field infer_bag(const Column& column, const RowSet& rows, const std::string& separator,
                size_t min_count);

// Each row's items as positions in the field's labels. Any other item is labels.size().
IndexLists read_bags(const Column& column, const RowSet& rows, const Field& field);

}  // namespace gradfold
