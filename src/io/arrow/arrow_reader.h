#pragma once

#include <vector>

#include "gradfold/context.h"
#include "io/chunk_keeper.h"
#include "table/column.h"

struct ArrowArrayStream;

namespace gradfold {

// Reads a stream of record batches. Numbers, times and dictionary codes stay in Arrow's buffers;
// strings become codes. The caller still releases the stream. A column of a type that has no
// meaning here fails only if it is read. With a keeper, each batch is copied into that and
// released.
std::vector<Column> read_arrow_stream(const Context& context, ArrowArrayStream& stream,
                                      ChunkKeeper* keeper = nullptr);

}  // namespace gradfold
