#include "cli/positions.h"

#include <filesystem>
#include <set>

#include "chess/files.h"
#include "core/fail.h"
#include "core/text.h"
#include "interchange/engines/engine_nets.h"
#include "io/images/image_reader.h"

namespace gradfold::cli {
namespace {

// The sizes of score at which one band ends and the next begins.
constexpr std::array kScoreBands{0, 50, 100, 200, 400, 800, 1600, 3200, 10000, 32769};

struct PositionCounts {
  explicit PositionCounts(const chess::FeatureSet& net_features) : features(net_features) {}

  void add(const chess::Record& record) {
    ++rows;
    ++results[record.has_result ? record.result + 1 : 3];
    checks += record.position.in_check() ? 1 : 0;
    captures += record.position.is_capture(record.move) ? 1 : 0;
    const chess::Sample sample(record);
    ++kings[features.block(sample, sample.mover)];
    ++outputs[features.output_bucket(sample)];
    if (!chess::has_score(record)) return;
    ++scored;
    score_sum += record.score;
    ++bands[std::ranges::upper_bound(kScoreBands, std::abs(record.score)) - kScoreBands.begin() -
            1];
  }

  // One row for each count, which name(place) labels.
  Json grid(const char* key, std::span<const size_t> counts, const auto& name) const {
    Json lines = Json::array();
    for (const size_t count : counts) {
      const double share =
          static_cast<double>(count) / static_cast<double>(std::max<size_t>(rows, 1));
      lines.push_back(
          {{key, name(lines.size())}, {"rows", count}, {"percent", std::lround(100 * share)}});
    }
    return lines;
  }

  const chess::FeatureSet& features;
  size_t rows = 0;
  size_t checks = 0;
  size_t captures = 0;
  size_t scored = 0;
  int64_t score_sum = 0;
  std::array<size_t, 4> results{};  // lost, drawn, won and unknown
  std::array<size_t, kScoreBands.size() - 1> bands{};
  std::vector<size_t> kings = std::vector<size_t>(features.blocks());
  std::vector<size_t> outputs = std::vector<size_t>(features.settings().output_buckets);
};

}  // namespace

bool holds_positions(const std::string& path) {
  std::error_code absent;
  const bool has_images =
      std::filesystem::is_directory(path, absent) ? !pictures_in(path).empty() : holds_images(path);
  return !has_images && chess::detect_format(path);
}

bool is_chess_net(const Model& model) {
  return state_of(model).net && chess_features(state_of(model).net->network) != nullptr;
}

std::vector<double> predict_position_file(const Context& context, const Model& model,
                                          const Request& request) {
  const NetModel& net = *state_of(model).net;
  const std::unique_ptr<EngineNet> integers = request.quantised ? to_engine_net(net) : nullptr;
  std::vector<chess::Sample> samples;
  for (const chess::PositionFile& file : chess::open_positions(context, request.files))
    chess::for_each_record(context, file,
                           [&](const chess::Record& record) { samples.emplace_back(record); });
  if (!integers) return predict_positions(context, net, samples);
  std::vector<double> values(samples.size());
  for_each_slice(context, samples.size(), 256, [&](Range rows, size_t) {
    for (size_t row = rows.begin; row < rows.end; ++row)
      values[row] = integers->evaluate(samples[row]).to_mover;
  });
  return values;
}

Json describe_positions(const Context& context, const Request& request) {
  const Setting<std::string>& named = request.options.sources.net;
  const Blueprint net(load_graph(named.is_set() ? *named : "nnue-pairwise"));
  if (chess_features(net) == nullptr) fail_usage("--net must name a net with a chess layer");
  PositionCounts counts(*chess_features(net));
  std::set<std::string_view> formats;
  bool has_moves = true;
  for (const chess::PositionFile& file : chess::open_positions(context, request.files)) {
    formats.insert(file.spec().name);
    has_moves = has_moves && file.spec().has(chess::FormatSpec::kMoves);
    chess::for_each_record(context, file, [&](const chess::Record& record) { counts.add(record); });
  }
  Json result{{"kind", "chess positions"},
              {"format", join(std::vector<std::string>(formats.begin(), formats.end()), ", ")},
              {"rows", counts.rows},
              {"checks", counts.checks}};
  if (has_moves) result["captures"] = counts.captures;
  if (formats != std::set<std::string_view>{"fen"}) {
    const auto [losses, draws, wins, unfinished] = counts.results;
    if (counts.scored < counts.rows) result["unscored"] = counts.rows - counts.scored;
    if (unfinished > 0) result["unfinished"] = unfinished;
    result.update(
        {{"score_sum", counts.score_sum}, {"wins", wins}, {"draws", draws}, {"losses", losses}});
    result["scores"] = counts.grid("score_size", counts.bands, [](size_t band) {
      return fmt::format("{} to {}", kScoreBands[band], kScoreBands[band + 1] - 1);
    });
  }
  result["king_buckets"] = counts.grid("king_bucket", counts.kings, std::identity());
  result["output_buckets"] = counts.grid("output_bucket", counts.outputs, std::identity());
  return result;
}

}  // namespace gradfold::cli
