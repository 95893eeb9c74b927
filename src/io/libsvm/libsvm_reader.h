#pragma once

#include <span>
#include <string>
#include <string_view>

#include "io/encoding.h"
#include "table/schema.h"

namespace gradfold {

// Whether the first lines with features are a label and then index:value pairs.
bool looks_like_libsvm(std::string_view text);

// The columns are "label", then "qid" if the lines have one or a file of query sizes lies beside
// this one as PATH.query, and then the features, named by their indices. With a schema they are
// its features and no others, unless the option init_model says that training goes on from it.
// Otherwise they are those that columns_worth_keeping keeps.
Table parse_libsvm(const Context& context, std::span<const TextFile> files,
                   const Schema* schema = nullptr, const Options& options = {});

}  // namespace gradfold
