// Dates in an ONNX graph. Times are doubles of seconds since 1970, with NaN for missing.
#pragma once

#include <string>

#include "interchange/onnx/onnx_graph.h"
#include "table/derived.h"
#include "table/schema.h"

namespace gradfold {

// Reads texts as parse_timestamp does. One that is neither a date nor missing makes the run fail.
// The graph must allow text.
std::string add_timestamps(OnnxGraph& graph, const std::string& texts, const Field& field);

// Adds what Derived::of gives for a kind of the calendar, to the bit.
std::string add_calendar_part(OnnxGraph& graph, const std::string& seconds, Derived::Kind kind);

}  // namespace gradfold
