// Turns a file's columns of text into numbers or dates, where that is what they spell.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/chunk_keeper.h"
#include "io/csv/csv_columns.h"
#include "table/schema.h"

namespace gradfold {

// What is known of a column before its values are looked at.
struct ColumnPlan {
  // The type that a model needs, or kCategory where any will do. If it is not set, stray words
  // among numbers or dates bring an error or a note.
  std::optional<FieldType> wanted;
  const Field* field = nullptr;  // the model's field, whose notation the values must keep to
  bool is_target = false;
  bool keeps_digits = false;  // whole numbers past 2^53 stay exact
  bool is_unnamed = false;
};

// `given` holds the file's decimal mark and words for missing, and its encoding and order of dates
// if the user said them.
std::vector<Column> settle_types(const Context& context, const std::vector<std::string>& names,
                                 std::vector<RawColumn> columns,
                                 const std::vector<ColumnPlan>& plans, const Notation& given,
                                 ChunkKeeper& keeper);

}  // namespace gradfold
