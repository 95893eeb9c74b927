#include "cli/outputs.h"

#include <algorithm>
#include <filesystem>

#include "cli/input.h"
#include "core/fail.h"
#include "core/platform/files.h"
#include "io/source_files.h"
#include "train/checkpoint/run_files.h"

namespace gradfold::cli {

void name_checkpoint(Request& request) {
  const std::string& output = request.output;
  if (output.empty() || is_stream(output)) return;
  request.options.outputs.checkpoint.set_if_unset(
      output.substr(0, output.size() - (output.ends_with(".gf") ? 3 : 0)));
}

std::vector<std::string> input_files(const Request& request) {
  std::vector<std::string> inputs = request.valid_labels;
  inputs.insert(inputs.end(), {request.model, request.labels});
  for (const std::string& path : request.files) add_source_files(inputs, path);
  for (const std::string& path : expand_patterns(request.valid)) add_source_files(inputs, path);
  return inputs;
}

void check_outputs(Command command, const Request& request) {
  const std::vector<std::string> inputs = input_files(request);
  if (std::ranges::count(inputs, "-") > 1) fail_usage("standard input can be read only once");
  check_overwrites(inputs, {{"standard output", kStandardOutputPath}});
  check_run_files(request.options, inputs, {{"the output", request.output}});
  if (request.output.empty()) return;
  if (request.output_is_last_file && holds_bytes(request.output)) {
    fail_usage(
        "the last file, {}, exists and may be meant as an input; name the file to write with -o",
        request.output);
  }
  // Predicted images go into a folder.
  std::error_code absent;
  if (command != predict_command ||
      !(request.output.ends_with('/') || std::filesystem::is_directory(request.output, absent)))
    check_writable(request.output);
}

bool holds_bytes(const std::string& path) {
  std::error_code absent;
  const uintmax_t size = std::filesystem::file_size(path, absent);
  return !absent && size > 0 && !is_stream(path);
}

}  // namespace gradfold::cli
