// The files that a run's options name, and the check that writing them loses nothing.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/platform/overwrites.h"
#include "gradfold/model.h"
#include "options/fit_spec.h"

namespace gradfold {

// Fails now if an output would replace an input, another output or an earlier run's model, or if
// the report cannot be written. The options add the net's file and the starting model to the
// inputs, and the report, the checkpoint and the epochs' models to the outputs.
void check_run_files(const FitSpec& options, std::vector<std::string> inputs,
                     std::vector<OutputName> outputs = {});

inline constexpr const char* kCheckpointSuffix = "-checkpoint.gf";

// `stem` is the option `checkpoint`.
std::string checkpoint_path(const std::string& stem);
std::string epoch_path(const std::string& stem, int64_t epoch);

// Saves an epoch's model, under another name if its own holds other bytes. Returns the name.
std::string save_epoch(const Model& model, const std::string& stem, int64_t epoch);

// The files whose paths are `before`, a number and `after`, by their numbers.
std::map<int64_t, std::string> numbered_files(const std::string& before, const std::string& after);

}  // namespace gradfold
