#include "chess/mixing.h"
#include "chess/stream.h"
#include "chess/writer.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "core/fail.h"
#include "core/text.h"

namespace gradfold::cli {
namespace {

using chess::Format;
using chess::FormatSpec;

Format output_format(const Request& request) {
  if (!request.format.empty()) return chess::format_named(request.format);
  const std::string& name = request.output;
  if (name.ends_with(".gz") || name.ends_with(".zst"))
    fail_usage("convert does not compress; write to a name without .gz or .zst");
  const std::optional<Format> format = chess::format_of_suffix(name);
  if (!format) fail_usage("the name {} does not tell the format; give it with --to", name);
  return *format;
}

void check_source(const Context& context, const chess::PositionFile& file, Format format) {
  if (file.pieces.empty()) return;
  if (file.format == Format::kFens && format != Format::kFens)
    fail("{} holds no scored positions; give a format with scores or results", file.path);
  if (!chess::spec_of(format).has(FormatSpec::kMoves) || file.spec().has(FormatSpec::kMoves))
    return;
  if (format == Format::kViri)
    fail("{} holds no moves, which viriformat needs; write marlin or bullet", file.path);
  note(context, fmt::format("{} holds no moves, so none are written", file.path));
}

void note_losses(const Context& context, const chess::PositionWriter::Losses& losses,
                 Format format) {
  const std::string_view name = chess::spec_of(format).name;
  for (const auto& [count, lacking] : {std::pair(losses.unscored, "score"),
                                       {losses.unfinished, "result"},
                                       {losses.moveless, "move"}}) {
    if (count == 0) continue;
    note(context, fmt::format("left out {} with no {}, which the format {} cannot mark",
                              count_of(count, "position"), lacking, name));
  }
  if (losses.chess960 == 0) return;
  note(context, fmt::format("the format {} has no Chess960 castling, so {} lost such rights", name,
                            count_of(losses.chess960, "position")));
}

}  // namespace

void convert_command(Context& context, const Request& request) {
  const Format format = output_format(request);
  const chess::Filter filter(request.options.filters);
  const uint64_t seed = request.options.training.random_state;
  chess::PositionWriter writer(request.output, format);
  const std::vector<chess::PositionFile> files = chess::open_positions(context, request.files);
  for (const chess::PositionFile& file : files) {
    check_source(context, file, format);
    chess::check_filter(file, filter);
  }
  chess::Shuffler shuffler(context, request.options.chess.shuffle_buffer, seed);
  size_t filtered = 0;
  const auto take = [&](const chess::Record& record) {
    if (!filter.keeps(record)) {
      ++filtered;
    } else {
      request.shuffle ? shuffler.add(record) : writer.add(record);
    }
  };
  if (request.interleave) {
    chess::interleave(context, files, chess::spec_of(format).encoder != nullptr, seed, take);
  } else {
    for (const chess::PositionFile& file : files) chess::for_each_record(context, file, take);
  }
  shuffler.finish([&](const chess::Record& record) { writer.add(record); });
  writer.commit();
  note_losses(context, writer.losses(), format);
  note(context,
       fmt::format("wrote {} to {}{}", count_of(writer.records(), "position"), request.output,
                   filtered > 0 ? fmt::format("; the filters left out {}", filtered) : ""));
  if (request.json) print_json({{"rows", writer.records()}}, &request.stopwatch);
}

}  // namespace gradfold::cli
