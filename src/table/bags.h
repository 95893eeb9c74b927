// Columns whose cells are bags of items: words of a text, or the items of a list.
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

// The items that `min_count` or more of the rows hold, in byte order. With an empty `separator`,
// the items of a text are its words, in lower case, its signs, and the shapes of its numbers.
Field infer_bag(const Column& column, const RowSet& rows, const std::string& separator,
                size_t min_count);

// Each row's items as positions in the field's labels. Any other item is labels.size().
IndexLists read_bags(const Column& column, const RowSet& rows, const Field& field);

}  // namespace gradfold
