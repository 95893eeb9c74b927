#include "cli/positions.h"

#include "chess/stream.h"
#include "cli/input.h"
#include "core/fail.h"
#include "core/text.h"
#include "interchange/engines/engine_nets.h"

namespace gradfold::cli {

bool is_chess_net(const Model& model) {
  return state_of(model).net && chess_features(state_of(model).net->network) != nullptr;
}

std::vector<double> predict_position_file(const Context& context, const Model& model,
                                          const Request& request) {
  const NetModel& net = *state_of(model).net;
  const std::unique_ptr<EngineNet> integers = request.quantised ? to_engine_net(net) : nullptr;
  std::vector<chess::Sample> samples;
  chess::for_each_record(context, chess::PositionFile(only_file(request.files)),
                         [&](const chess::Record& record) { samples.emplace_back(record); });
  if (!integers) return predict_positions(context, net, samples);
  std::vector<double> values(samples.size());
  for_each_slice(context, samples.size(), 256, [&](Range rows, size_t) {
    for (size_t row = rows.begin; row < rows.end; ++row)
      values[row] = integers->evaluate(samples[row]);
  });
  return values;
}

Json describe_positions(const Context& context, const std::string& path) {
  const chess::PositionFile file(path);
  std::array<size_t, 3> results{};
  size_t rows = 0;
  size_t checks = 0;
  size_t captures = 0;
  size_t unscored = 0;
  int64_t scores = 0;
  chess::for_each_record(context, file, [&](const chess::Record& record) {
    ++rows;
    ++results[record.result + 1];
    scores += chess::has_score(record) ? record.score : 0;
    unscored += chess::has_score(record) ? 0 : 1;
    checks += record.position.in_check() ? 1 : 0;
    captures += record.position.is_capture(record.move) ? 1 : 0;
  });
  Json result{{"kind", "chess positions"},
              {"format", chess::format_name(file.format)},
              {"rows", rows},
              {"checks", checks}};
  if (chess::keeps_moves(file.format)) result["captures"] = captures;
  if (file.format == chess::Format::kFens) return result;
  if (unscored > 0) result["unscored"] = unscored;
  result.update(
      {{"score_sum", scores}, {"wins", results[2]}, {"draws", results[1]}, {"losses", results[0]}});
  return result;
}

void convert_command(Context& context, const Request& request) {
  const std::optional<chess::Format> format = request.format.empty()
                                                  ? chess::format_of_suffix(request.output)
                                                  : chess::format_named(request.format);
  if (!format)
    fail_usage("the name {} does not tell the format; give it with --to", request.output);
  const chess::Filter filter(request.options.filters);
  chess::PositionWriter writer(request.output, *format);
  size_t filtered = 0;
  size_t unscored = 0;
  for (const std::string& path : request.files) {
    const chess::PositionFile file(path);
    if (file.format == chess::Format::kFens && !file.pieces.empty() &&
        *format != chess::Format::kFens)
      fail("{} holds no scored positions; give .binpack, .bin, .plain or bulletformat", path);
    chess::check_filter(file, filter);
    if (chess::keeps_moves(*format) && !chess::keeps_moves(file.format))
      note(context, fmt::format("{} holds no moves, so none are written", path));
    chess::for_each_record(context, file, [&](const chess::Record& record) {
      if (!chess::has_score(record) && chess::needs_scores(*format)) {
        ++unscored;
      } else if (filter.keeps(record)) {
        writer.add(record);
      } else {
        ++filtered;
      }
    });
  }
  writer.commit();
  if (unscored > 0) {
    note(context, fmt::format("left out {} with no score ({}), which bulletformat cannot mark",
                              count_of(unscored, "position"), chess::kNoScore));
  }
  note(context,
       fmt::format("wrote {} to {}{}", count_of(writer.records(), "position"), request.output,
                   filtered > 0 ? fmt::format("; the filters left out {}", filtered) : ""));
  if (request.json) print_json({{"rows", writer.records()}}, &request.stopwatch);
}

}  // namespace gradfold::cli
