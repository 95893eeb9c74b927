#pragma once

#include <span>
#include <string_view>

#include "io/encoding.h"
#include "io/read_request.h"

namespace gradfold {

// Whether the first lines with features are a label and then index:value pairs.
bool looks_like_libsvm(std::string_view text);

// The columns are "label", then "qid" if the lines have one or a file of query sizes lies beside
// this one as PATH.query, and then the features, named by their indices. With a schema they are
// its features and no others, unless training goes on from it.
// Otherwise they are those that columns_worth_keeping keeps.
Table parse_libsvm(const Context& context, std::span<const TextFile> files,
                   const ReadRequest& request = {});

}  // namespace gradfold
