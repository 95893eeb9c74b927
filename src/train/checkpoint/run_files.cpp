#include "train/checkpoint/run_files.h"

#include <algorithm>
#include <filesystem>

#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/file_kinds.h"
#include "core/platform/files.h"
#include "core/text.h"
#include "model/file/model_file.h"
#include "nets/graph/graph.h"

namespace gradfold {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEpochInfix = "-epoch";
constexpr const char* kModelSuffix = ".gf";

std::optional<int64_t> number_between(std::string_view name, std::string_view before,
                                      std::string_view after) {
  if (name.size() <= before.size() + after.size() || !name.starts_with(before) ||
      !name.ends_with(after))
    return std::nullopt;
  const std::string_view digits =
      name.substr(before.size(), name.size() - before.size() - after.size());
  if (digits.starts_with('0') || !std::ranges::all_of(digits, is_digit)) return std::nullopt;
  return parse_integer(digits);
}

// Of the epochs that save_every asks for, those whose names a file or another output has already.
std::vector<std::string> taken_epoch_paths(const FitSpec& options,
                                           const std::vector<OutputName>& outputs) {
  const std::string stem = *options.outputs.checkpoint;
  const int64_t every = options.outputs.save_every;
  if (stem.empty() || every == 0) return {};
  std::map<int64_t, std::string> taken = numbered_files(stem + kEpochInfix, kModelSuffix);
  for (const OutputName& output : outputs) {
    if (const auto epoch =
            number_between(fs::path(output.path).filename().string(),
                           fs::path(stem + kEpochInfix).filename().string(), kModelSuffix))
      taken.emplace(*epoch, epoch_path(stem, *epoch));
  }
  std::vector<std::string> paths;
  for (const auto& [epoch, path] : taken) {
    if (epoch % every == 0 && (!options.net.epochs.is_set() || epoch <= options.net.epochs))
      paths.push_back(path);
  }
  return paths;
}

// A table or a model that Python has read into memory no longer knows its file, but its kind shows.
void check_report(const std::string& path) {
  const std::string start = peek_contents(path, kBytesThatTellKinds);
  const std::optional<FileKind> kind = identify_file(start);
  if (kind && (kind->content == Content::kModel || start.find('\0') != std::string::npos))
    fail_usage("the report would replace {}, which is {}; choose another name", path, kind->name);
  check_writable(path);
}

}  // namespace

void check_run_files(const FitSpec& options, std::vector<std::string> inputs,
                     std::vector<OutputName> outputs) {
  inputs.push_back(*options.sources.init_model);
  if (const std::string net = *options.sources.net; !find_preset(net)) inputs.push_back(net);
  const std::string report = *options.outputs.report;
  outputs.push_back({"the report", report});
  outputs.push_back({"the checkpoint", checkpoint_path(*options.outputs.checkpoint)});
  const std::vector<std::string> epochs = taken_epoch_paths(options, outputs);
  for (const std::string& path : epochs) outputs.push_back({"an epoch's model", path});
  check_overwrites(inputs, outputs);
  for (const std::string& path : epochs) {
    std::error_code absent;
    if (options.outputs.resume || !fs::exists(path, absent)) continue;
    fail_usage(
        "save_every would replace {}; go on with that run (--resume), remove its models, or start "
        "the names otherwise (--checkpoint)",
        path);
  }
  if (!report.empty()) check_report(report);
}

std::string checkpoint_path(const std::string& stem) {
  return stem.empty() ? "" : stem + kCheckpointSuffix;
}

std::string epoch_path(const std::string& stem, int64_t epoch) {
  return fmt::format("{}{}{}{}", stem, kEpochInfix, epoch, kModelSuffix);
}

std::string save_epoch(const Model& model, const std::string& stem, int64_t epoch) {
  const std::string bytes = serialise_model(model);
  std::string path = epoch_path(stem, epoch);
  std::error_code absent;
  for (int number = 1; fs::exists(path, absent); ++number) {
    if (peek_file(path, bytes.size() + 1) == bytes) return path;
    path = epoch_path(fmt::format("{}.{}", stem, number), epoch);
  }
  write_file(path, bytes);
  return path;
}

std::map<int64_t, std::string> numbered_files(const std::string& before, const std::string& after) {
  // With a digit, the last part of the path is a name, whatever `before` ends in.
  fs::path example = before + "0";
  std::string start = example.filename().string();
  start.pop_back();
  std::map<int64_t, std::string> files;
  std::error_code absent;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(example.replace_filename("."), absent)) {
    if (const auto number = number_between(entry.path().filename().string(), start, after))
      files[*number] = fmt::format("{}{}{}", before, *number, after);
  }
  return files;
}

}  // namespace gradfold
