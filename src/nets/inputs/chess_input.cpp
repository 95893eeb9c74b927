#include "nets/inputs/chess_input.h"

#include "core/fail.h"
#include "core/text.h"
#include "loss/pointwise.h"

namespace gradfold {
namespace {

constexpr size_t kSliceRows = 256;

struct ChessFeatures : InputFeatures {
  explicit ChessFeatures(const chess::FeatureSettings& settings) : set(settings) {}

  Factoring factoring() const override { return set.factoring(); }
  NetLoss loss(size_t outputs, const FitSpec& options) const override {
    if (outputs != 1) fail("a chess net has one output, but the last layer gives {}", outputs);
    return chess_loss(options.chess);
  }

  chess::FeatureSet set;
};

const chess::FeatureSet& features_of(const Blueprint& net) {
  const chess::FeatureSet* features = chess_features(net);
  if (features == nullptr) fail("this net has no chess layer, so it cannot read positions");
  for (const InputSpec& input : net.inputs) {
    if (input.name.find('.') == std::string::npos)
      fail("layer {}: positions give a net no input but its chess layer", quote(input.name));
    if (input.features != nullptr && input.single)
      fail("{} is a list of features, and cannot pick a bucket", input.name);
  }
  return *features;
}

}  // namespace

std::unique_ptr<Layer> add_chess(Site& site) {
  if (site.blueprint.features) fail("a net has only one chess layer");
  const std::vector<int64_t> kings = site.settings.integers("king_buckets", 0, 63);
  const chess::FeatureSettings settings{site.settings.text("features", "chess768"),
                                        {kings.begin(), kings.end()},
                                        site.settings.flag("mirror", false),
                                        site.settings.count("output_buckets", 1, 32, 1)};
  auto features = std::make_unique<ChessFeatures>(settings);
  const std::string& name = site.name();
  for (const char* side : {".mover", ".other"})
    site.add_input(
        {.name = name + side, .range = features->set.size(), .features = features.get()});
  if (settings.output_buckets > 1) site.add_input({name + ".bucket", {}, settings.output_buckets});
  site.refuse_readers(fmt::format("name {0}.mover, {0}.other or {0}.bucket as its input", name));
  site.blueprint.features = std::move(features);
  return nullptr;
}

const chess::FeatureSet* chess_features(const Blueprint& net) {
  const auto* features = dynamic_cast<const ChessFeatures*>(net.features.get());
  return features != nullptr ? &features->set : nullptr;
}

ChessSpec at_final_wdl(ChessSpec options) {
  if (options.final_wdl.is_set()) options.wdl = *options.final_wdl;
  options.final_wdl = ChessSpec().final_wdl;
  options.wdl_schedule = ChessSpec().wdl_schedule;
  return options;
}

NetLoss chess_loss(const ChessSpec& options) {
  return NetLoss("sigmoid_mse", options.output_scale / options.eval_scale,
                 options.loss_power.value_or(2));
}

FitSpec net_options(const FitSpec& given, const GraphSpec& graph) {
  FitSpec options = with_defaults(given, graph.options);
  options.training.learning_rate.set_if_unset(0.001);
  const Family family = family_of(graph);
  check_family(options, family);
  if (family == kChessNets) options.chess.output_scale.set_if_unset(options.chess.eval_scale);
  return options;
}

ChessFeeds::ChessFeeds(const Blueprint& net, const ChessSpec& options)
    : features_(features_of(net)), options_(options) {}

const Feeds& ChessFeeds::in_order(const Context& context, std::span<const chess::Sample> samples) {
  const size_t rows = samples.size();
  offsets_.reset(rows + 1);
  counting_.reset(rows + 1);
  offsets_[0] = counting_[0] = 0;
  for (size_t row = 0, entries = 0; row < rows; ++row) {
    offsets_[row + 1] = entries += features_.active(samples[row]);
    counting_[row + 1] = row + 1;
  }
  mover_.reset(32 * rows);
  other_.reset(32 * rows);
  buckets_.reset(rows);
  targets_.reset(rows);
  for_each_slice(context, rows, kSliceRows, [&](Range slice, size_t) {
    for (size_t row = slice.begin; row < slice.end; ++row) {
      const chess::Sample& sample = samples[row];
      features_.list(sample, mover_.data() + offsets_[row], other_.data() + offsets_[row]);
      buckets_[row] = features_.output_bucket(sample);
      targets_[row] =
          static_cast<float>((1 - options_.wdl) * sigmoid(sample.score / options_.eval_scale) +
                             options_.wdl * (sample.result + 1) / 2);
    }
  });
  feeds_.rows = rows;
  feeds_.inputs = {{nullptr, offsets_.data(), mover_.data()},
                   {nullptr, offsets_.data(), other_.data()},
                   {nullptr, counting_.data(), buckets_.data()}};
  feeds_.targets = targets_.data();
  return feeds_;
}

const Feeds& ChessFeeds::grouped(const Context& context, std::span<const chess::Sample> samples) {
  keys_.reset(samples.size());
  sorted_.reset(samples.size());
  for_each_slice(context, samples.size(), kSliceRows, [&](Range slice, size_t) {
    for (size_t row = slice.begin; row < slice.end; ++row) {
      const chess::Sample& sample = samples[row];
      const uint32_t kings =
          features_.block(sample, sample.mover) << 6 | features_.block(sample, sample.mover ^ 1);
      keys_[row] = kings << 6 | sample.pieces;
    }
  });
  const Buffer<uint32_t>& order =
      sorter_.sort(context, keys_.data(), nullptr, samples.size(), (1 << 18) - 1).positions;
  for_each_slice(context, samples.size(), kSliceRows, [&](Range slice, size_t) {
    for (size_t row = slice.begin; row < slice.end; ++row) sorted_[row] = samples[order[row]];
  });
  return in_order(context, sorted_);
}

}  // namespace gradfold
