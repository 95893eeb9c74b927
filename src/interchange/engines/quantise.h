// Rounding a net's tensors to integers.
#pragma once

#include <string>
#include <string_view>

#include "model/model_state.h"
#include "model/net_model.h"

namespace gradfold {

struct Exported {
  std::string bytes;
  std::vector<Score> errors = {};  // of rounding each tensor: the largest, and the root mean square
};

// Returns the tensor times `scale`, rounded to integers of `bytes` bytes, and appends to `errors`.
// Throws if a value does not fit.
std::vector<int32_t> quantise(const Parameter& tensor, double scale, size_t bytes,
                              std::vector<Score>& errors);
void set_from_integers(Parameter& tensor, std::span<const int32_t> integers, double scale);

// Each value takes `bytes` bytes, little-endian.
void append_integers(std::string& out, std::span<const int32_t> values, size_t bytes);
// `from` must be long enough.
void read_integers(std::string_view from, std::span<int32_t> values, size_t bytes);

// Throws if any 32 pieces could take a sum of the table's rows and its bias, times `scale`, past 16
// bits. `table` is a parameter of a chess net.
void check_accumulators(const Network& net, const Parameter& table, double scale);

// The positions on which an export is compared with its net: 2,000 from games of random moves.
std::vector<chess::Sample> probe_positions();
// Appends the errors of `values`, in engine units, against the net's own for the probes.
void add_evaluation_errors(const NetModel& net, std::span<const chess::Sample> probes,
                           std::span<const double> values, std::vector<Score>& errors);

}  // namespace gradfold
