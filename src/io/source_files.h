// Every file that data is read from, so that no output replaces one.
#pragma once

#include <string>
#include <vector>

#include "gradfold/table.h"

namespace gradfold {

// Where the sizes of a LibSVM file's queries may be, in the order that they are looked for.
std::vector<std::string> query_files(const std::string& path);

// Adds the path, and a folder's pictures or positions or a file's query files, to `files`.
void add_source_files(std::vector<std::string>& files, const std::string& path);
// Adds the files that the table was read from.
void add_source_files(std::vector<std::string>& files, const Table& table);

// Records a file that the table was read from but that gave it no rows, such as images' labels.
void add_side_file(Table& table, const std::string& path);

}  // namespace gradfold
