#pragma once

#include <span>
#include <string_view>

#include "io/encoding.h"
#include "io/read_request.h"

namespace gradfold {

// Whether the first lines with features are a label and then index:value pairs.
bool looks_like_libsvm(std::string_view text);

// The columns are "label"; then "qid", if the lines have one or PATH.query lists the queries'
// sizes; and then the features, named by their indices. A schema gives exactly its own features,
// unless training goes on from it. Otherwise columns_worth_keeping chooses them.
Table parse_libsvm(const Context& context, std::span<const TextFile> files,
                   const ReadRequest& request = {});

}  // namespace gradfold
