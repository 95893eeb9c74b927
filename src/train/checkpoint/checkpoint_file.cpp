#include "train/checkpoint/checkpoint_file.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "core/fail.h"
#include "core/file_bytes.h"
#include "core/parallel.h"
#include "core/platform/files.h"
#include "core/platform/process.h"
#include "train/checkpoint/run_files.h"

namespace gradfold {
namespace {

constexpr const char* kProcessKey = "state:process";

bool is_taken(const std::string& path) {
  std::error_code absent;
  return std::filesystem::exists(path, absent);
}

// A checkpoint's JSON header, whose checksum identifies it; or "" if the file is no checkpoint.
std::string checkpoint_header(const std::string& path) {
  uint64_t length = 0;
  const std::string start = peek_file(path, sizeof length);
  std::memcpy(&length, start.data(), start.size());
  std::error_code absent;
  if (start.size() < sizeof length || length > std::filesystem::file_size(path, absent)) return "";
  std::string header = peek_file(path, sizeof length + length);
  // Quotes inside values are escaped, so this can only be the key.
  return header.find(R"("state:digests":)") != std::string::npos ? header : "";
}

std::string aside_stem(const std::string& stem, int64_t number) {
  return fmt::format("{}.{}", stem, number);
}

std::map<int64_t, std::string> checkpoints_aside(const std::string& stem) {
  return numbered_files(stem + ".", kCheckpointSuffix);
}

// The usual path of the checkpoint, and then the paths of any that were set aside.
std::vector<std::string> checkpoint_names(const std::string& stem) {
  if (stem.empty()) return {};
  std::vector<std::string> names{checkpoint_path(stem)};
  for (const auto& [number, path] : checkpoints_aside(stem)) names.push_back(path);
  return names;
}

std::string find_checkpoint(const std::string& stem, const std::string& header) {
  for (const std::string& path : checkpoint_names(stem)) {
    if (!header.empty() && checkpoint_header(path) == header) return path;
  }
  return "";
}

}  // namespace

CheckpointFile::CheckpointFile(std::string stem)
    : stem_(std::move(stem)), path_(checkpoint_path(stem_)) {}

std::string CheckpointFile::open(const Context& context, bool resumes) {
  check_writable(path_);
  if (!is_taken(path_)) {
    if (resumes)
      note(
          context,
          fmt::format("there is no {} to resume from, so this run starts at the beginning", path_));
    return "";
  }
  const std::string header = checkpoint_header(path_);
  if (header.empty()) {
    fail_usage(
        "the checkpoint would replace {}, which is not a checkpoint or is damaged; rename that, or "
        "start the checkpoint's name otherwise (--checkpoint)",
        path_);
  }
  if (!resumes) {
    note(context,
         fmt::format("an earlier run left {}, which is kept (--resume goes on from it)", path_));
    return "";
  }
  own_header_ = header;
  return read_file(path_);
}

void CheckpointFile::write(const Context& context, TensorFile& file) {
  file.set_metadata(kProcessKey, std::to_string(process_id()));
  const std::string bytes = file.serialise();
  if (!own_header_.empty() && checkpoint_header(path_) != own_header_) {
    // A later fit may have set this fit's checkpoint aside. It is then written under its new name.
    if (const std::string moved = find_checkpoint(stem_, own_header_); !moved.empty())
      path_ = moved;
  }
  if (is_taken(path_) && (own_header_.empty() || checkpoint_header(path_) != own_header_)) {
    int64_t number = 1;
    while (is_taken(checkpoint_path(aside_stem(stem_, number)))) ++number;
    const std::string stem = aside_stem(stem_, number);
    std::error_code problem;
    std::filesystem::rename(path_, checkpoint_path(stem), problem);
    if (problem) fail_file("cannot set aside another run's {}: {}", path_, problem.message());
    note(context,
         fmt::format("set another run's {} aside as {} (--resume --checkpoint {} goes on from it)",
                     path_, checkpoint_path(stem), stem));
  }
  write_file(path_, bytes);
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  own_header_ = bytes.substr(0, sizeof length + length);
}

std::string CheckpointFile::ways_out() const {
  std::string text = "to start again, leave out --resume";
  if (const auto aside = checkpoints_aside(stem_); !aside.empty()) {
    const auto& [number, path] = *aside.rbegin();
    text += fmt::format(", or for the earlier run in {} add --checkpoint {}", path,
                        aside_stem(stem_, number));
  }
  return text;
}

CheckpointWatch::CheckpointWatch(const FitSpec& options)
    : stem_(*options.outputs.checkpoint), resumes_(options.outputs.resume) {
  for (const std::string& path : checkpoint_names(stem_))
    earlier_headers_.push_back(checkpoint_header(path));
}

std::string CheckpointWatch::written() const {
  const std::string mark = fmt::format(R"("{}":"{}")", kProcessKey, process_id());
  for (const std::string& path : checkpoint_names(stem_)) {
    // An earlier process may have had the same process id, as is usual in containers.
    const std::string header = checkpoint_header(path);
    if (header.find(mark) != std::string::npos && std::ranges::count(earlier_headers_, header) == 0)
      return path;
  }
  return "";
}

void CheckpointWatch::clean_up() const {
  if (stem_.empty()) return;
  std::error_code absent;
  std::filesystem::remove(written(), absent);
  const std::string earlier = find_checkpoint(stem_, earlier_headers_.front());
  if (resumes_) {
    std::filesystem::remove(earlier, absent);
  } else if (!is_taken(checkpoint_path(stem_))) {
    std::filesystem::rename(earlier, checkpoint_path(stem_), absent);
  }
}

}  // namespace gradfold
